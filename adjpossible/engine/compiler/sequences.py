"""Rules for indexing and changing lists, tuples and arrays.

A list attribute has numba's `reflected` flag, which here marks a list that a hook may only read.
"""

import operator
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types

from .arrays import as_array, is_array, select_numpy
from .backend import (
    Callee,
    Implementation,
    cast_arguments,
    evaluate,
    expand_unions,
    get_cast,
    jit,
    resolve_builtin,
)
from .errors import InvalidTypeError, UnsupportedError
from .scalars import describe_type, is_number, make_type_error, select_binary, select_function
from .unions import BOOL, FLOAT, INT, NONE, unify_types

STATE_HINT = "Keep what changes during a run in world.values"


def check_writable(container: Any) -> None:
    """Decline a change of a list attribute or of a read-only array."""
    if getattr(container, "reflected", False):
        raise UnsupportedError("a change of a list attribute", STATE_HINT)
    if isinstance(container, types.Array) and not (container.mutable and is_array(container)):
        raise UnsupportedError("a change of an array that is read-only or narrower than 64 bits")


def _check_fits(container: Any, element_type: Any) -> None:
    check_writable(container)
    if unify_types(container.dtype, element_type) != container.dtype:
        raise UnsupportedError(f"{describe_type(element_type)} in a list of {container.dtype}")


def _copy_as_local(implementation: Implementation) -> Implementation:
    """The result is a new list, which the hook may change."""
    return implementation._replace(result_type=implementation.result_type.copy(reflected=False))


def select_iterable(value_type: Any) -> Implementation:
    """Return a sequence in a form that numba can iterate over, and index at run time."""
    if isinstance(value_type, types.List | types.UniTuple | types.Array):
        return evaluate("a0", value_type)
    element_type = unify_types(*value_type) if isinstance(value_type, types.Tuple) else None
    if element_type is None:
        raise make_type_error("iteration", [value_type])
    uniform = types.UniTuple(element_type, len(value_type))
    return cast_arguments(evaluate("a0", uniform), [value_type], [uniform])


_as_iterable = Callee(select_iterable)


def select_slice(*given: Any) -> Implementation:
    """Build a slice of integers and None."""
    expected = [
        it if it == NONE else select_function(operator.index, it).result_type for it in given
    ]
    return cast_arguments(resolve_builtin(slice, *expected), given, expected)


def _check_indexes(container: Any, indexes: tuple[Any, ...], is_python: bool) -> list[Any]:
    """Return the types to cast basic indexes to."""
    is_array_type = isinstance(container, types.Array)
    for index in indexes:
        if isinstance(index, types.Float) or (index == NONE and not is_array_type):
            raise InvalidTypeError(f"{describe_type(index)} as an index")
        is_boolean = isinstance(index, types.Boolean) and is_python and not is_array_type
        if not (isinstance(index, types.Integer | types.SliceType) or is_boolean):
            raise make_type_error("indexing", [container, index])
    if not 0 < len(indexes) <= getattr(container, "ndim", 1):
        raise make_type_error("indexing", [container, *indexes])
    return [INT if is_number(index) else index for index in indexes]


@jit
def _take(array: Any, indexes: Any) -> Any:
    for index in indexes:
        if not -len(array) <= index < len(array):
            raise IndexError("index is out of bounds")
    return array[indexes]


@jit
def _take_masked(array: Any, mask: Any) -> Any:
    if len(mask) != len(array) and len(mask):
        raise IndexError("the boolean index does not match the array")
    return array[np.nonzero(mask)[0]]


def select_getitem(is_python: bool, container: Any, *indexes: Any) -> Implementation:
    """Implement `container[indexes]`. `is_python` says that no index is a NumPy scalar."""
    first = indexes[0] if len(indexes) == 1 else None
    match container, first:
        case types.BaseTuple(count=count), types.IntegerLiteral(literal_value=index) if (
            -count <= index < count
        ):
            return evaluate(f"a0[{index}]", container, first)
        case types.Array(), types.Array(ndim=1, dtype=types.Integer() | types.Boolean() as dtype):
            return (_take_masked if dtype == BOOL else _take).select(container, first)
    select_iterable(container)
    expected = [container, *_check_indexes(container, indexes, is_python)]
    subscript = ", ".join(f"a{index + 1}" for index in range(len(indexes)))
    result = evaluate(f"as_iterable(a0)[{subscript}]", *expected, as_iterable=_as_iterable)
    if isinstance(container, types.List) and isinstance(first, types.SliceType):
        result = _copy_as_local(result)
    return cast_arguments(result, [container, *indexes], expected)


@jit
def _assign_array(target: Any, source: Any) -> None:
    for axis in range(1, source.ndim + 1):
        if source.shape[-axis] != 1 and source.shape[-axis] != target.shape[-axis]:
            raise ValueError("could not broadcast the values into the array")
    target[:] = source.copy()  # the two may overlap


@jit
def _fill_array(target: Any, value: Any) -> None:
    target[:] = value


@jit
def _set_element(container: Any, index: Any, value: Any) -> None:
    container[index] = value


def select_setitem(is_python: bool, container: Any, value: Any, *indexes: Any) -> Implementation:
    """Implement `container[indexes] = value`."""
    if not isinstance(container, types.List | types.Array):
        raise make_type_error("item assignment", [container])
    check_writable(container)
    expected = [container, value, *_check_indexes(container, indexes, is_python)]
    subscript = ", ".join(f"a{index + 2}" for index in range(len(indexes)))
    is_element = expected[2:] == [INT] * getattr(container, "ndim", 1)
    convert, expression = get_cast(container.dtype), f"set_element(a0, ({subscript}), convert(a1))"
    if isinstance(container, types.List) and is_element:
        _check_fits(container, value)
    elif isinstance(container, types.Array) and is_number(value):
        if container.dtype == INT:
            convert = Callee(lambda it: select_function(int, it))
        expression = expression if is_element else f"fill(a0[{subscript}], convert(a1))"
    else:
        source = as_array.select(value).result_type
        target = select_getitem(is_python, container, *indexes).result_type
        if not (is_array(source) and is_array(target) and source.ndim <= target.ndim):
            raise make_type_error("item assignment", [container, *indexes, value])
        if (source.dtype, target.dtype) == (FLOAT, INT):
            raise UnsupportedError("an assignment of several floats to an integer array")
        expression = f"assign(a0[{subscript}], as_array(a1))"
    implementation = evaluate(
        expression, *expected, set_element=_set_element, convert=convert, fill=_fill_array,
        assign=_assign_array, as_array=as_array,
    )  # fmt: skip
    return cast_arguments(implementation, [container, value, *indexes], expected)


@jit
def _replace_contents(array: Any, result: Any) -> Any:
    _assign_array(array, result)
    return array


@cache
def _get_concatenation(element_type: Any) -> Callee:
    cast = get_cast(element_type)

    def concatenate(first: Any, second: Any) -> Any:
        elements = []
        for element in first:
            elements.append(cast(element))
        for element in second:
            elements.append(cast(element))
        return elements

    return jit(concatenate)


_multiply = Callee(lambda *given: select_binary(operator.mul, True, *given))


@jit
def _repeat_list(elements: Any, count: int) -> Any:
    _multiply(_multiply(len(elements), count), 16)  # numba would let the size in bytes wrap
    return elements * (count if len(elements) else 0)


def select_operator(function: Any, is_in_place: bool, left: Any, right: Any) -> Implementation:
    """Implement an operator of which at least one operand is a list or an array."""
    if isinstance(left, types.Array) and is_in_place:
        check_writable(left)
        operate = Callee(lambda *given: select_numpy(function, (), *given))
        result = operate.select(left, right).result_type
        is_safe = result.dtype == left.dtype and result.ndim == left.ndim
        if is_safe and function is not operator.matmul:
            return evaluate("f(a0, g(a0, a1))", left, right, f=_replace_contents, g=operate)
    elif isinstance(left, types.Array) or isinstance(right, types.Array):
        if not (is_in_place and isinstance(left, types.List)):
            return select_numpy(function, (), left, right)
    elif isinstance(left, types.List) and isinstance(right, types.List):
        if function is operator.add and is_in_place:
            _check_fits(left, right.dtype)
            extend = _get_concatenation(left.dtype)
            return evaluate("(a0.extend(f(a1[:0], a1)), a0)[1]", left, right, f=extend)
        if function is operator.add and (element_type := unify_types(left.dtype, right.dtype)):
            return _get_concatenation(element_type).select(left, right)
        if function in (operator.eq, operator.ne) and not (left.reflected and right.reflected):
            return evaluate(f"f(a0, a1) == {function is operator.eq}", left, right, f=_are_equal)
    elif (
        function is operator.mul and not is_in_place and INT in map(types.unliteral, (left, right))
    ):
        expression = "f(a0, a1)" if isinstance(left, types.List) else "f(a1, a0)"
        if isinstance(left, types.List) or isinstance(right, types.List):
            return _copy_as_local(evaluate(expression, left, right, f=_repeat_list))
    raise make_type_error(f"the operator {function.__name__}", [left, right])


_is_equal = Callee(partial(expand_unions, partial(select_binary, operator.eq, True)))
_is_less = Callee(partial(expand_unions, partial(select_binary, operator.lt, True)))


@jit
def _sort_list(elements: Any, reverse: bool) -> None:
    """Shell sort, since numba's own sort cannot compare unions."""
    gap = len(elements) // 2
    while gap:
        for index in range(gap, len(elements)):
            element = elements[index]
            while index >= gap and _is_less(element, elements[index - gap]):
                elements[index] = elements[index - gap]
                index -= gap
            elements[index] = element
        gap = 1 if gap == 2 else gap * 5 // 11
    for element in elements:
        if len(elements) > 1 and not _is_equal(element, element):
            raise ValueError("a list that contains NaN has no order")
    if reverse:
        elements.reverse()


@jit
def _are_equal(first: Any, second: Any) -> bool:
    is_equal = len(first) == len(second)
    for index in range(len(first)):
        is_equal = is_equal and _is_equal(first[index], second[index])
    return is_equal


@jit
def _find_element(elements: Any, value: Any) -> int:
    for index in range(len(elements)):
        if _is_equal(elements[index], value):
            return index
    raise ValueError("the value is not in the list")


@jit
def _count_elements(elements: Any, value: Any) -> int:
    count = 0
    for element in elements:
        count += _is_equal(element, value)
    return count


# By a method's name and its keywords, with "" for each positional argument.
_LIST_METHODS = {
    ("copy",): "a0.copy()",
    ("index", ""): "find(a0, a1)",
    ("count", ""): "count(a0, a1)",
    ("clear",): "a0.clear()",
    ("reverse",): "a0.reverse()",
    ("pop",): "a0.pop()",
    ("pop", ""): "a0.pop(to_index(a1))",
    ("insert", "", ""): "a0.insert(to_index(a1), cast(a2))",
    ("remove", ""): "(a0.pop(find(a0, a1)), None)[1]",
    ("sort",): "sort(a0, False)",
    ("sort", "reverse"): "sort(a0, bool(a1))",
}
_to_index = Callee(partial(select_function, operator.index))


def select_list_method(name: str, keywords: tuple[str, ...], *given: Any) -> Implementation:
    """Implement a method of a list. numba types `append` itself, to infer the element type."""
    elements = given[0]
    expression = _LIST_METHODS.get((name, *[""] * (len(given) - 1 - len(keywords)), *keywords))
    if expression is None:
        raise make_type_error(f"list.{name}()", given)
    if name not in ("copy", "index", "count"):
        _check_fits(elements, given[2] if name == "insert" else elements.dtype)
    implementation = evaluate(
        expression, *given, find=_find_element, count=_count_elements, sort=_sort_list,
        to_index=_to_index, cast=get_cast(elements.dtype),
    )  # fmt: skip
    return _copy_as_local(implementation) if name == "copy" else implementation
