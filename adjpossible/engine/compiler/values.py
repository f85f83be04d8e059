"""What stands for a Python value during translation.

Only a `Variable` exists at run time. Everything else is resolved by the translator: the classes
below, tuples of values, and literals, built-in functions and NumPy's, which stand for themselves.
"""

import ast
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type Value = Any
UNDEFINED = sentinel("UNDEFINED")  # the value of a local variable before its first assignment


@dataclass(frozen=True)
class Variable:
    """A variable of the generated code. `is_python` says that it cannot be a NumPy scalar."""

    name: str
    is_python: bool = False


@dataclass(frozen=True)
class Captured:
    """A value from outside the hook, by its index in `Captures`."""

    index: int


@dataclass(frozen=True)
class CapturedList:
    """A list from outside the hook whose elements are captured one by one."""

    elements: tuple[Value, ...]


@dataclass(frozen=True)
class BoundMethod:
    function: Value
    instance: Value


@dataclass(frozen=True)
class Super:
    cls: Captured
    instance: Captured


@dataclass(frozen=True)
class Closure:
    """A function or a generator expression, with the values of the enclosing variables it uses.

    Attributes:
        owner: The outermost function, whose globals and cells it reads.
    """

    node: ast.AST
    owner: Value
    variables: tuple[tuple[str, Value], ...] = ()


@dataclass(frozen=True)
class Choice:
    """One of several values that cannot be stored in a variable, such as strategies or strings."""

    selector: Variable
    options: tuple[Value, ...]


@dataclass(frozen=True)
class Range:
    start: Value
    stop: Value
    step: Value


@dataclass(frozen=True)
class Iterator:
    """A call of `zip`, `enumerate` or `reversed`, or a generator's closure and first iterable."""

    function: Value
    arguments: tuple[Value, ...]


@dataclass(frozen=True)
class Deferred:
    """A call that Python makes only if the hook raises: an exception, or a part of its message."""

    function: Value
    arguments: tuple[Value, ...]


_COMPOUND = CapturedList, BoundMethod, Closure, Choice, Range, Iterator, Deferred


def map_leaves(value: Value, convert: Callable[[Value], Value]) -> Value:
    """Return a copy of a value with `convert` applied to each part that has no parts itself."""
    if type(value) is tuple:
        return tuple(map_leaves(element, convert) for element in value)
    if isinstance(value, _COMPOUND):
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
        return type(value)(*(map_leaves(part, convert) for part in parts))
    return convert(value)


def list_variables(value: Value) -> list[Variable]:
    """Return the variables in a value, in order."""
    leaves: list[Value] = []
    map_leaves(value, leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, Variable)]


def rename_variables(value: Value, make_name: Callable[[], str]) -> Value:
    """Return a copy of a value in which each variable has the name that `make_name` gives."""
    return map_leaves(
        value, lambda it: Variable(make_name(), it.is_python) if isinstance(it, Variable) else it
    )


def evaluate_deferred(value: Value, numbers: dict[Variable, Any], captured: list[Any]) -> Any:
    """Return the Python object that a value stands for, given the values of its variables."""
    match value:
        case Variable():
            return numbers[value]
        case Captured(index):
            return captured[index]
        case Choice(selector, options):
            return evaluate_deferred(options[numbers[selector]], numbers, captured)
        case Deferred(function, arguments):
            function, *arguments = evaluate_deferred((function, *arguments), numbers, captured)
            return function(*arguments)
        case CapturedList(elements):
            return list(evaluate_deferred(elements, numbers, captured))
        case tuple():
            return tuple(evaluate_deferred(element, numbers, captured) for element in value)
    return value
