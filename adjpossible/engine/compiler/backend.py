"""Type and lower Python functions with numba, into the one library of a hook.

Generated code calls nothing but `Callee` objects. Each chooses an `Implementation` from the types
of its arguments, or declines. So numba only ever compiles operations that a rule has accepted.
"""

import itertools
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from numba import types
from numba.core import (
    cgutils,
    compiler,
    errors,
    extending,
    funcdesc,
    ir,
    lowering,
    postproc,
    rewrites,
    typeinfer,
)
from numba.core.registry import cpu_target

from .errors import InvalidTypeError, Location, UnsupportedError
from .unions import (
    UNDEFINED_TYPE,
    UnionType,
    emit_switch,
    get_members,
    get_typing_context,
    unify_types,
)

MAX_TYPE_COMBINATIONS = 256  # of the unions among the arguments of one call
_serial_numbers = itertools.count()


class Implementation(NamedTuple):
    """An operation for known argument types. `emit(context, builder, values)` generates it."""

    result_type: Any
    emit: Callable[[Any, Any, list[Any]], Any]


class Callee:
    """A function for compiled code to call. `select(*argument types)` implements it."""

    def __init__(
        self, select: Callable[..., Implementation], location: Location | None = None
    ) -> None:
        self._select, self.location = cache(select), location
        self._numba_type_ = _CalleeType(self)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("Only compiled code can call a Callee.")

    def select(self, *argument_types: Any) -> Implementation:
        try:
            return self._select(*argument_types)
        except UnsupportedError as error:
            error.location = error.location or self.location
            raise


class _CalleeType(types.Dummy):
    def __init__(self, callee: Callee) -> None:
        super().__init__(f"callee {next(_serial_numbers)}")
        self.callee = callee


extending.register_model(_CalleeType)(extending.models.OpaqueModel)


def expand_unions(select: Callable[..., Implementation], *argument_types: Any) -> Implementation:
    """Implement a call for each combination of the members of its union arguments."""
    if not any(isinstance(it, UnionType) for it in argument_types):
        return select(*argument_types)
    combinations = list(itertools.product(*map(get_members, argument_types)))
    if len(combinations) > MAX_TYPE_COMBINATIONS:
        raise UnsupportedError("too many arguments that can be either int or float")
    cases, invalid = {}, {}
    for combination in combinations:
        try:
            cases[combination] = select(*combination)
        except InvalidTypeError as error:
            invalid[combination] = error
    if not cases:
        raise next(iter(invalid.values()))
    result_type = unify_types(*(case.result_type for case in cases.values()))
    if result_type is None:
        raise UnsupportedError(
            "an array or a list whose type depends on whether a variable holds an int or a float",
            "Convert the variable with float()",
        )

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        result = cgutils.alloca_once_value(builder, context.get_constant_null(result_type))

        def emit_rest(chosen: tuple[Any, ...], unpacked: list[Any]) -> None:
            if chosen in invalid:
                message = f"{invalid[chosen].construct} is not valid"
                emit_check(context, builder, cgutils.false_bit, TypeError, message)
            elif chosen in cases:
                value = cases[chosen].emit(context, builder, unpacked)
                builder.store(
                    context.cast(builder, value, cases[chosen].result_type, result_type), result
                )
            elif isinstance(union := argument_types[len(chosen)], UnionType):
                emit_switch(
                    context, builder, union, values[len(chosen)],
                    lambda member, value: emit_rest((*chosen, member), [*unpacked, value]),
                )  # fmt: skip
            else:
                emit_rest((*chosen, union), [*unpacked, values[len(chosen)]])

        emit_rest((), [])
        return builder.load(result)

    return Implementation(result_type, emit)


def emit_check(context: Any, builder: Any, condition: Any, error: type, message: str) -> None:
    """Emit code that raises `error(message)` unless `condition` holds."""
    with cgutils.if_unlikely(builder, builder.not_(condition)):
        context.call_conv.return_user_exc(builder, error, (message,))


def cast_arguments(
    implementation: Implementation, given_types: Any, expected_types: Any
) -> Implementation:
    """Adapt an implementation for `expected_types` to arguments of `given_types`."""

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        triples = zip(values, given_types, expected_types, strict=True)
        return implementation.emit(context, builder, [context.cast(builder, *it) for it in triples])

    return Implementation(implementation.result_type, emit)


@cache
def get_cast(target_type: Any) -> Callee:
    """Return a runtime function that casts a number to `target_type`, without checks."""
    identity = Implementation(target_type, lambda _, __, values: values[0])
    return Callee(partial(expand_unions, lambda it: cast_arguments(identity, [it], [target_type])))


def resolve_builtin(function: Any, *argument_types: Any) -> Implementation:
    """Return numba's own implementation of `function`."""
    context = cpu_target.typing_context
    function_type = context.resolve_value_type(function)
    signature = context.resolve_function_type(function_type, argument_types, {})

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        return context.get_function(function_type, signature)(builder, values)

    implementation = Implementation(signature.return_type, emit)
    return cast_arguments(implementation, argument_types, signature.args)


def jit(function: Callable[..., Any]) -> Any:
    """Declare a function of the compiler's runtime. It has numba's semantics, without checks."""
    return Callee(lambda *given: TypedFunction(function, given, cpu_target.typing_context).call)


class TypedFunction:
    """A function after type inference. It is lowered into each library that calls it.

    Args:
        typing_context: By default the one that unifies into unions.
        result_type: By default it is inferred.
        locations: For generated code, the user's line that each of its lines stands for. Such a
            function takes the hook's memory first, and records there the line at which it raises.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        argument_types: tuple[Any, ...],
        typing_context: Any = None,
        result_type: Any = None,
        locations: list[Location | None] | None = None,
        name: str = "",
    ) -> None:
        self.locations, self._ir = locations, compiler.run_frontend(function)
        state = SimpleNamespace(func_ir=self._ir, typemap=None, calltypes=None)
        rewrites.rewrite_registry.apply("before-inference", state)  # constant raises and indexes
        inferer = _Inferer(typing_context or get_typing_context(), self._ir)
        typemap, inferred_type, call_types = inferer.infer(argument_types, result_type, locations)
        postproc.PostProcessor(self._ir).run(emit_dels=True)
        self.name = name or f"hook_function_{next(_serial_numbers)}"
        self.descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            self._ir, typemap, result_type or inferred_type, call_types,
            mangler=lambda name, *_, **__: self.name + ".env" * name.startswith(".NumbaEnv"),
            inline=False, noalias=False, abi_tags=[],
        )  # fmt: skip
        self.call = Implementation(self.descriptor.restype, self._emit_call)

    def lower(self, context: Any) -> None:
        """Add the function to the context's active library, unless it is there already."""
        library = context.active_code_library
        if self.name not in library.lowered_functions:
            library.lowered_functions.add(self.name)
            _Lower(context, library, self.descriptor, self._ir, self.locations).lower()

    def _emit_call(self, context: Any, builder: Any, values: list[Any]) -> Any:
        self.lower(context)
        signature = self.descriptor.restype(*self.descriptor.argtypes)
        return context.call_internal(builder, self.descriptor, signature, values)


class _Inferer(typeinfer.TypeInferer):
    """numba retries a call until the types settle, so a rule's verdict counts only at the end."""

    def __init__(self, context: Any, function_ir: Any) -> None:
        super().__init__(context, function_ir, errors.WarningsFixer(errors.NumbaWarning))
        self._failures: dict[Any, UnsupportedError] = {}

    def infer(self, argument_types: Any, result_type: Any, locations: Any) -> Any:
        for index, name in enumerate(self.func_ir.arg_names):
            self.seed_argument(name, index, argument_types[index])
        if result_type is not None:
            self.seed_return(result_type)
        try:
            self.build_constraint()
            self.propagate()
            return self.unify()
        except errors.NumbaError as error:
            for failure in self._failures.values():
                raise failure from None
            if locations is None:
                raise UnsupportedError("arguments that numba does not support here") from error
            failure = UnsupportedError(
                "a variable or a list whose values have incompatible or unknown types",
                "Keep to numbers in it, or use another variable for each type",
            )
            line = getattr(error.loc, "line", None) or self.func_ir.loc.line
            failure.location = locations[line - 1]
            raise failure from error

    def resolve_call(self, function_type: Any, argument_types: Any, keyword_types: Any) -> Any:
        if getattr(function_type, "typing_key", None) == "list.append":
            # numba's own template would unify an int with a float list's elements as a float.
            elements = function_type.this
            element_type = self.context.unify_pairs(elements.dtype, argument_types[0])
            if element_type is None:
                raise errors.TypingError("incompatible element")
            return types.none(element_type).replace(recvr=elements.copy(dtype=element_type))
        if not isinstance(function_type, _CalleeType):
            return super().resolve_call(function_type, argument_types, keyword_types)
        self._failures.pop(function_type, None)
        try:
            return function_type.callee.select(*argument_types).result_type(*argument_types)
        except UnsupportedError as failure:
            if UNDEFINED_TYPE not in argument_types:
                self._failures[function_type] = failure
            raise errors.TypingError(failure.construct) from None


class _Lower(lowering.Lower):
    def __init__(
        self, context: Any, library: Any, descriptor: Any, ir: Any, locations: Any
    ) -> None:
        super().__init__(context, library, descriptor, ir, metadata={})
        self._locations = locations

    def lower_call(self, result_type: Any, call: Any) -> Any:
        function_type = self.typeof(call.func.name)
        if not isinstance(function_type, _CalleeType):
            return super().lower_call(result_type, call)
        implementation = function_type.callee.select(*(self.typeof(it.name) for it in call.args))
        values = [self.loadvar(argument.name) for argument in call.args]
        value = implementation.emit(self.context, self.builder, values)
        return self.context.cast(self.builder, value, implementation.result_type, result_type)

    def lower_inst(self, instruction: Any) -> None:
        builder, line = self.builder, instruction.loc.line
        first_block, block_count = builder.block, len(self.function.blocks)
        try:
            super().lower_inst(instruction)
        except UnsupportedError as error:
            error.location = error.location or (self._locations and self._locations[line - 1])
            raise
        if self._locations and self._locations[line - 1] and not isinstance(instruction, ir.Return):
            last_block = builder.block
            for block in first_block, *self.function.blocks[block_count:]:
                if block.is_terminated and block.terminator.opname.startswith("ret"):
                    builder.position_before(block.terminator)
                    self._record_failed_line(line)
            builder.position_at_end(last_block)

    def _record_failed_line(self, line: int) -> None:
        """Keep the innermost line: a caller does not replace what its callee has recorded."""
        builder = self.builder
        word = builder.inttoptr(self.fnargs[0], cgutils.intp_t.as_pointer())
        recorded = builder.load(word)
        is_unset = cgutils.is_null(builder, recorded)
        builder.store(builder.select(is_unset, cgutils.intp_t(line), recorded), word)


@cache
def compile_expression(expression: str, argument_count: int, **names: Any) -> Any:
    """Return a runtime function that evaluates `expression` of `a0`, `a1`, and so on."""
    parameters = ", ".join(f"a{index}" for index in range(argument_count))
    return jit(eval(f"lambda {parameters}: {expression}", {"__name__": __name__, **names}))


def evaluate(expression: str, *argument_types: Any, **names: Any) -> Implementation:
    """Implement an expression of the arguments `a0`, `a1`, and so on, with numba's semantics."""
    return compile_expression(expression, len(argument_types), **names).select(*argument_types)
