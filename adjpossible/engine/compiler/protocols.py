"""Python's protocols on translation-time values: attributes, items, operators and iteration."""

import operator
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any

from ..views import get_namespace_id
from . import library, rules
from .captures import MISSING, Read, probe_attribute, probe_call
from .emitter import Emitter
from .errors import MissingNameError, UnsupportedError
from .scalars import COMPARISONS
from .values import (
    BoundMethod,
    Captured,
    CapturedList,
    Choice,
    Closure,
    Iterator,
    Range,
    Super,
    Value,
    Variable,
)

STRICT_ZIP = sentinel("STRICT_ZIP")
RANDOM_HINT = "Use draw.rng or turn.rng, which follow the model's seed"
_HINTS_BY_MODULE = {
    "random": RANDOM_HINT,
    "numpy.random": RANDOM_HINT,
    "scipy.stats": "Use draw.rng for samples, and scipy.special for distribution functions",
    "pandas": "Store its .to_numpy() in __init__",
    "adjpossible.model": "Read the run through draw.world",
}


def get_hint(module: str) -> str:
    """Return what to write in place of an object or a function from this module."""
    hints = (hint for name, hint in _HINTS_BY_MODULE.items() if module.lstrip("_").startswith(name))
    return next(hints, "")


def _list_sorted_values(mapping: Any) -> list[Any]:
    return [mapping[key] for key in sorted(mapping)]


def _list_values(mapping: Any) -> list[Any]:
    return list(mapping.values())


def _get_entry(mapping: Any, key: Any) -> Any:
    return mapping.get(key, MISSING)


def _get_elements(sequence: Value) -> tuple[Value, ...]:
    return sequence.elements if isinstance(sequence, CapturedList) else sequence


def _is_literal(value: Value) -> bool:
    return value is None or type(value) in (int, float, bool, str)


class Protocols(Emitter):
    """Each method resolves an operation during translation if it can, and else emits it."""

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        raise NotImplementedError

    def iterate_generator(self, generator: Iterator, names: list[str], consume: Any) -> None:
        raise NotImplementedError

    # Captured values

    def read_capture(self, make_probe: Any, owners: Iterable[Captured], key: Any) -> Value:
        """Capture a value from outside the hook."""
        owners = tuple(owners)
        index = self.program.captures.add(Read(make_probe, tuple(it.index for it in owners), key))
        value = Captured(index)
        match self.get_description(value):
            case "constant", constant, *_:
                return constant
            case "alias", first_index:
                return Captured(first_index)
            case "data", _, _, contains_numpy:
                self.program.uses_numpy |= contains_numpy
            case "sequence", cls, length:
                elements = tuple(
                    self.derive_capture(value, operator.getitem, it) for it in range(length)
                )
                return elements if cls is tuple else CapturedList(elements)
            case ("method",):
                instance = self.derive_capture(value, getattr, "__self__")
                return BoundMethod(self.derive_capture(value, getattr, "__func__"), instance)
            case ("property",):
                return self.call(self.derive_capture(value, getattr, "fget"), owners[0])
            case "opaque", module, construct:
                hint = "Copy the numbers or arrays that the hook needs to attributes in __init__"
                raise UnsupportedError(construct, get_hint(module) or hint)
        return value

    def derive_capture(self, owner: Value, function: Callable[..., Any], *constants: Any) -> Value:
        """Capture `function(owner, *constants)`. The compiler's own library needs no capture."""
        if isinstance(owner, Captured):
            return self.read_capture(probe_call, [owner], (function, *constants))
        return function(owner, *constants)

    def find_attribute(self, owner: Value, name: str) -> Value:
        """Return an attribute, or MISSING."""
        if isinstance(owner, Choice):
            return self.distribute_choice(owner, lambda it: self.get_attribute(it, name))
        if isinstance(owner, Super):
            return self.read_capture(probe_attribute, [owner.instance, owner.cls], name)
        if self.get_description(owner)[0] in ("object", "class", "function"):
            return self.read_capture(probe_attribute, [owner], name)
        if isinstance(owner, ModuleType):
            return getattr(owner, name)
        if type(owner) is tuple or not self.is_storable(owner):
            raise UnsupportedError(f"the attribute {name} of {self.describe_value(owner)}")
        self.program.attribute_names.add(name)
        return self.apply_rule(rules.ATTRIBUTE, name, owner, is_python=True)

    def get_attribute(self, owner: Value, name: str) -> Value:
        if (value := self.find_attribute(owner, name)) is MISSING:
            raise MissingNameError(f"the undefined attribute {name}")
        return value

    # Truth and operators

    def get_truth(self, value: Value) -> bool | Variable:
        """Return `bool(value)`."""
        if isinstance(value, Choice):
            return self.distribute_choice(value, self.get_truth)
        if _is_literal(value):
            return bool(value)
        if isinstance(value, tuple | CapturedList | Range) or self._is_collection(value):
            return self.compare(operator.gt, self.get_length(value), 0)
        if self.get_description(value)[0] == "object":
            special = (self.find_attribute(value, it) for it in ("__bool__", "__len__"))
            if all(it is MISSING for it in special):
                return True
        if self.get_description(value)[0] == "function" or isinstance(value, Closure | BoundMethod):
            return True
        return self.apply_rule(rules.TRUTH, None, value, is_python=True)

    def emit_branch(self, condition: Value, if_true: Callable[[], Any], if_false: Any) -> Value:
        truth = self.get_truth(condition)
        if isinstance(truth, bool):
            return if_true() if truth else if_false()
        return self.emit_switch([truth.name], [if_true, if_false])

    def negate(self, value: Value) -> Value:
        truth = self.get_truth(value)
        return not truth if isinstance(truth, bool) else self.emit_value(f"not {truth.name}", True)

    def apply_binary(
        self, function: Any, left: Value, right: Value, is_in_place: bool = False
    ) -> Value:
        """Apply a binary operator."""
        if isinstance(left, Choice):
            return self.distribute_choice(
                left, lambda it: self.apply_binary(function, it, right, is_in_place)
            )
        if isinstance(right, Choice):
            return self.distribute_choice(
                right, lambda it: self.apply_binary(function, left, it, is_in_place)
            )
        operand_types = {type(left), type(right)}
        if function is operator.add and operand_types in ({str}, {tuple}):
            return left + right
        is_total = function in (operator.add, operator.sub, operator.mul)
        if operand_types == {int} and (is_total or (function is operator.pow and 0 <= right < 999)):
            return function(left, right)
        is_python = self.is_python(left) and self.is_python(right)
        return self.apply_rule(
            rules.BINARY, (function, is_in_place), left, right, is_python=is_python
        )

    def apply_unary(self, function: Any, operand: Value) -> Value:
        if type(operand) is int:
            return function(operand)
        return self.apply_rule(rules.UNARY, function, operand, is_python=self.is_python(operand))

    def compare(self, function: Any, left: Value, right: Value) -> Value:
        """Apply a comparison, `is` or `in`."""
        if isinstance(left, Choice):
            return self.distribute_choice(left, lambda it: self.compare(function, it, right))
        if isinstance(right, Choice):
            return self.distribute_choice(right, lambda it: self.compare(function, left, it))
        if function is operator.contains:
            return self._contains(right, left)
        if function is operator.is_:
            return self._is_identical(left, right)
        operands = left, right
        is_equality = function in (operator.eq, operator.ne)
        if {*map(type, operands)} in ({str}, {int}) and function in COMPARISONS:
            return function(left, right)
        if is_equality and all(_is_literal(it) or isinstance(it, type | Enum) for it in operands):
            return function(left, right)
        is_number = any(self.get_description(it)[2:3] in ((int,), (float,)) for it in operands)
        if is_equality and is_number and str in map(type, operands):
            return function is operator.ne
        return self.apply_binary(function, left, right)

    def _is_identical(self, left: Value, right: Value) -> Value:
        left, right = (right, left) if isinstance(left, bool | None) else (left, right)
        if isinstance(right, bool | None):
            if isinstance(left, Variable):
                return self.apply_rule(rules.IDENTITY, right, left, is_python=True)
            return left is right
        kinds = "class", "function", "object"
        if all(
            isinstance(it, type | Enum) or self.get_description(it)[0] in kinds
            for it in (left, right)
        ):
            return left == right
        raise UnsupportedError(
            "`is` on values other than None, booleans, classes and enum members", "Use =="
        )

    def _contains(self, container: Value, element: Value) -> Value:
        if isinstance(container, tuple | CapturedList):
            elements = _get_elements(container)
            return bool(elements) and self.emit_branch(
                self.compare(operator.eq, elements[0], element),
                lambda: True,
                lambda: self._contains(elements[1:], element),
            )
        if isinstance(container, Range):
            index = self.convert_index(element)
            bounds = container.start, container.stop, container.step
            return self.apply_rule(
                rules.RANGE, "a0 in range(a1, a2, a3)", index, *bounds, is_python=True
            )
        if self._is_collection(container):
            if _is_literal(element):
                return self.derive_capture(container, operator.contains, element)
            index = self.call(library.find_key, self.derive_capture(container, sorted), element)
            return self.compare(operator.ge, index, 0)
        return self.call(library.contains, container, element)

    # Items

    def _is_collection(self, value: Value) -> bool:
        return self.get_description(value)[0] in ("mapping", "set")

    def get_length(self, value: Value) -> Value:
        if isinstance(value, Choice):
            return self.distribute_choice(value, self.get_length)
        if isinstance(value, tuple | CapturedList | str):
            return len(_get_elements(value))
        if isinstance(value, Range):
            bounds = value.start, value.stop, value.step
            return self.apply_rule(rules.RANGE, "len(range(a0, a1, a2))", *bounds, is_python=True)
        if self._is_collection(value):
            return self.get_length(self.derive_capture(value, list))
        return self.apply_rule(rules.LENGTH, None, value, is_python=True)

    def convert_index(self, value: Value) -> Value:
        if type(value) is int:
            return value
        return self.apply_rule(rules.MATH, operator.index, value, is_python=True)

    def get_item(self, container: Value, key: Value) -> Value:
        if isinstance(container, Choice):
            return self.distribute_choice(container, lambda it: self.get_item(it, key))
        if isinstance(key, Choice):
            return self.distribute_choice(key, lambda it: self.get_item(container, it))
        if self.get_description(container)[0] == "mapping":
            return self.look_up(container, key)
        if isinstance(container, tuple | CapturedList):
            return self._get_static_item(container, key)
        if isinstance(key, str):  # the name of urns or values, whose number differs by process
            number = self.read_capture(probe_call, [], (get_namespace_id, key))
            return self.apply_rule(rules.GETITEM, True, container, number)
        return self.apply_rule(rules.GETITEM, False, container, *self.convert_key(key))

    def look_up(self, mapping: Value, key: Value, *default: Value) -> Value:
        """Return `mapping[key]`, or `mapping.get(key, default)`."""
        if isinstance(key, Choice):
            return self.distribute_choice(key, lambda it: self.look_up(mapping, it, *default))
        if not (_is_literal(key) or (type(key) is tuple and all(map(_is_literal, key)))):
            keys, values = (
                self.derive_capture(mapping, sorted),
                self.derive_capture(mapping, _list_sorted_values),
            )
            return self.call(library.get_value, keys, values, key, *default)
        value = self.derive_capture(mapping, _get_entry, key)
        if value is MISSING and not default:
            self.emit_raise(KeyError, key)
        return default[0] if value is MISSING else value

    def call_mapping_method(self, mapping: Value, name: str, *arguments: Value) -> Value:
        if name == "get" and len(arguments) in (1, 2):
            return self.look_up(mapping, *(*arguments, None)[:2])
        if name not in ("keys", "values", "items") or arguments:
            raise UnsupportedError(f"the method {name}() of a dict", rules.sequences.STATE_HINT)
        keys, values = (
            self.derive_capture(mapping, list),
            self.derive_capture(mapping, _list_values),
        )
        return {"keys": keys, "values": values, "items": Iterator(zip, (keys, values))}[name]

    def convert_key(self, key: Value) -> list[Value]:
        """Return the run-time indexes that a subscript consists of."""
        return [
            self.apply_rule(rules.SLICE, None, *it.arguments) if isinstance(it, Iterator) else it
            for it in (key if type(key) is tuple and key else (key,))
        ]

    def _get_static_item(self, container: Any, key: Value) -> Value:
        elements = _get_elements(container)
        if isinstance(key, Iterator) and all(type(it) in (int, type(None)) for it in key.arguments):
            part = elements[slice(*key.arguments)]
            return part if container is elements else CapturedList(part)
        if type(key) is int and -len(elements) <= key < len(elements):
            return elements[key]
        if not self.is_python(key):  # NumPy's booleans are no indexes, so let the rule decide
            key = self.apply_binary(operator.rshift, key, 0)
        index = self.convert_index(key)
        is_valid = self.apply_rule(rules.RANGE, "-a1 <= a0 < a1", index, len(elements))
        self.emit_branch(
            is_valid, lambda: None, lambda: self.emit_raise(IndexError, "index out of range")
        )
        return self._choose_option(
            self.apply_rule(rules.RANGE, "a0 % a1", index, len(elements)), elements
        )

    def _choose_option(self, index: Variable, options: tuple[Value, ...]) -> Value:
        if not options:
            self.terminate_path("raise RuntimeError")  # never reached
        choice = Choice(Variable(index.name, True), options)
        return self.distribute_choice(choice, lambda option: option)

    def unpack(self, value: Value, count: int) -> tuple[Value, ...]:
        if isinstance(value, Choice):
            return self.distribute_choice(value, lambda it: self.unpack(it, count))
        if isinstance(value, tuple | CapturedList):
            elements = _get_elements(value)
            if len(elements) != count:
                self.emit_raise(
                    ValueError, f"expected {count} values to unpack, got {len(elements)}"
                )
            return elements
        names = [self.program.make_name() for _ in range(count)]
        source = self.apply_rule(rules.UNPACKABLE, None, value).name
        self.emit(f"{''.join(f'{name}, ' for name in names)}= {source}")
        return tuple(map(Variable, names))

    # Iteration

    def iterate(
        self,
        iterable: Value,
        names: list[str],
        consume: Callable[[Value], Any],
        finish: Callable[[], Any] = lambda: None,
    ) -> None:
        """Write a `for` loop whose body, `consume`, assigns the locals in `names`."""
        if isinstance(iterable, Choice):
            self.distribute_choice(iterable, lambda it: self.iterate(it, names, consume, finish))
        elif isinstance(iterable, Iterator) and isinstance(iterable.function, Closure):
            self.iterate_generator(iterable, names, consume)
            finish()
        elif isinstance(iterable, Iterator) and iterable.function is STRICT_ZIP:
            check = partial(self.call, library.check_equal_lengths, *iterable.arguments)
            plain = Iterator(zip, iterable.arguments)
            self.iterate(plain, names, consume, lambda: (check(), finish()))
        else:
            source, convert = self._plan_iteration(iterable)
            element = Variable(self.program.make_name())
            header = f"for {element.name} in {source}:"
            self.emit_loop(header, names, lambda: consume(convert(element)), finish)

    def _plan_iteration(self, iterable: Value) -> tuple[str, Callable[[Variable], Value]]:
        """Return what numba iterates over, and how to get the hook's element from numba's."""
        match iterable:
            case Range(start, stop, step):
                bounds = ", ".join(map(self.format_value, (start, stop, step)))
                return f"range({bounds})", lambda it: Variable(it.name, True)
            case CapturedList(elements) | (tuple() as elements):
                return f"range({len(elements)})", lambda it: self._choose_option(it, elements)
            case Iterator(function, (sequence,)) if function is reversed:
                return self._plan_iteration(self._reverse(sequence))
            case Iterator(function, arguments) if function is zip:
                sources, converters = zip(*map(self._plan_iteration, arguments), strict=True)
                return f"zip({', '.join(sources)})", lambda it: tuple(
                    convert(part)
                    for convert, part in zip(converters, self.unpack(it, len(sources)), strict=True)
                )
            case Iterator():
                raise UnsupportedError(
                    "a generator or a strict zip inside zip() or enumerate()", "Make it a list"
                )
        if self.get_description(iterable)[0] == "mapping":
            return self._plan_iteration(self.derive_capture(iterable, list))
        return self.apply_rule(rules.ITERABLE, None, iterable).name, lambda it: it

    def _reverse(self, sequence: Value) -> Value:
        if not isinstance(sequence, Range):
            return self.get_item(sequence, Iterator(slice, (None, None, -1)))
        before = self.apply_binary(operator.sub, sequence.start, sequence.step)
        span = self.apply_binary(operator.mul, self.get_length(sequence), sequence.step)
        step = self.apply_binary(operator.sub, 0, sequence.step)
        return Range(self.apply_binary(operator.add, before, span), before, step)
