"""The numba types of a hook's values, and how they unify.

numba turns a variable that holds both integers and floats into a float. Python keeps each value's
type, which decides how it indexes, divides and overflows. `UnionType` does the same.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils, extending, imputils
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion

INT, FLOAT, BOOL, NONE = types.int64, types.float64, types.boolean, types.none
NUMBERS = INT, FLOAT, BOOL
TAGS = INT, FLOAT, BOOL, NONE  # a union's tag is an index of this tuple
UNDEFINED_TYPE = types.Dummy("undefined")  # of a variable before its first assignment


class UnionType(types.Type):
    """One of several scalar types, stored as a tag and 64 bits."""

    def __init__(self, *members: Any) -> None:
        self.members = tuple(member for member in TAGS if member in members)
        super().__init__(" or ".join(map(str, self.members)))

    def can_convert_from(self, context: Any, other: Any) -> Any:
        is_subset = {*get_members(types.unliteral(other))} <= {*self.members}
        return Conversion.safe if is_subset else None


@extending.register_model(UnionType)
class _UnionModel(extending.models.StructModel):
    def __init__(self, manager: Any, union: UnionType) -> None:
        super().__init__(manager, union, [("tag", INT), ("bits", INT)])


def get_members(value_type: Any) -> tuple[Any, ...]:
    """Return the types that a value can have at run time."""
    return value_type.members if isinstance(value_type, UnionType) else (value_type,)


def unify_types(*value_types: Any) -> Any:
    """Return the type that holds a value of any of these types unchanged, or None."""
    return get_typing_context().unify_types(*value_types)


class _TypingContext(type(cpu_target.typing_context)):  # type: ignore[misc]
    def unify_pairs(self, first: Any, second: Any) -> Any:
        if first in (second, UNDEFINED_TYPE, types.undefined):
            return second
        if second in (UNDEFINED_TYPE, types.undefined):
            return first
        first, second = (it.literal_type if isinstance(it, types.Literal) else it
                         for it in (first, second))  # fmt: skip
        members = {*get_members(first), *get_members(second)}
        if len(members) == 1:
            return first
        if members <= {*TAGS}:
            return UnionType(*members)
        if any(isinstance(it, types.Number | types.Boolean | types.NoneType) for it in members):
            return None
        return first.unify(self, second) or second.unify(self, first)


def get_typing_context() -> Any:
    """Return numba's typing context, with unification into `UnionType`."""
    context = object.__new__(_TypingContext)
    context.__dict__ = vars(cpu_target.typing_context)
    return context


@imputils.lower_cast(types.Number, UnionType)
@imputils.lower_cast(types.Boolean, UnionType)
@imputils.lower_cast(types.NoneType, UnionType)
def _cast_to_union(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    source, union = types.unliteral(source), context.make_helper(builder, target)
    union.tag = cgutils.intp_t(TAGS.index(source))
    if source == FLOAT:
        union.bits = builder.bitcast(value, cgutils.intp_t)
    elif source != NONE:
        union.bits = context.cast(builder, value, source, INT)
    return union._getvalue()


@imputils.lower_constant(UnionType)
def _lower_constant(context: Any, builder: Any, union: UnionType, constant: Any) -> Any:
    member = context.typing_context.resolve_value_type(constant)
    value = context.get_constant_generic(builder, member, constant)
    return _cast_to_union(context, builder, member, union, value)


@imputils.lower_cast(UnionType, UnionType)
def _widen_union(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return value


@imputils.lower_cast(types.Dummy, types.Any)
def _cast_undefined(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if source != UNDEFINED_TYPE:
        raise NotImplementedError(f"Cannot cast {source} to {target}.")
    return context.get_constant_null(target)


def emit_switch(
    context: Any, builder: Any, union: UnionType, value: Any, emit_case: Callable[[Any, Any], None]
) -> None:
    """Emit `emit_case(member type, member value)` for each member, in a branch on the tag."""
    tag, bits = cgutils.unpack_tuple(builder, value, 2)
    end, blocks = (
        builder.append_basic_block(),
        [builder.append_basic_block() for _ in union.members],
    )
    switch = builder.switch(tag, blocks[0])
    for member, block in zip(union.members, blocks, strict=True):
        switch.add_case(cgutils.intp_t(TAGS.index(member)), block)
        builder.position_at_end(block)
        if member == FLOAT:
            emit_case(member, builder.bitcast(bits, context.get_value_type(FLOAT)))
        elif member == NONE:
            emit_case(member, context.get_dummy_value())
        else:
            emit_case(member, context.cast(builder, bits, INT, member))
        builder.branch(end)
    builder.position_at_end(end)
