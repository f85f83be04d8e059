"""Rules for operations on single numbers: numba's implementations, with Python's checks."""

import math
import operator
from typing import Any

import numpy as np
from numba import types

from .backend import (
    Callee,
    Implementation,
    cast_arguments,
    emit_check,
    evaluate,
    get_cast,
    jit,
    resolve_builtin,
)
from .errors import InvalidTypeError, UnsupportedError
from .unions import BOOL, FLOAT, INT, NONE, NUMBERS, UnionType

OVERFLOW_MESSAGE = "an integer exceeded 64 bits; convert an operand with float()"
COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge
BITWISE = operator.and_, operator.or_, operator.xor
_REAL_FUNCTIONS = (
    "sqrt exp expm1 log log1p log2 log10 pow sin cos tan asin acos atan atan2 sinh cosh tanh asinh "
    "acosh atanh erf erfc gamma lgamma fabs copysign"
)
# The functions whose result is checked, as CPython's `math` does, and those that cannot fail.
CHECKED_MATH = {getattr(math, name): getattr(math, name) for name in _REAL_FUNCTIONS.split()}
CHECKED_MATH |= {math.cbrt: np.cbrt, math.exp2: np.exp2, math.fmod: np.fmod}
TOTAL_MATH = math.isnan, math.isinf, math.isfinite, math.degrees, math.radians, math.hypot
ROUNDING = int, round, math.floor, math.ceil, math.trunc
_LOGARITHMS = math.log, math.log1p, math.log2, math.log10, math.atanh


def describe_type(value_type: Any) -> str:
    """Name a numba type for a message."""
    value_type = types.unliteral(value_type)
    if isinstance(value_type, types.Array):
        return f"a {value_type.ndim}-dimensional {value_type.dtype} array"
    names = {INT: "an int", FLOAT: "a float", BOOL: "a bool", NONE: "None"}
    if isinstance(value_type, types.List | types.BaseTuple):
        return "a list" if isinstance(value_type, types.List) else "a tuple"
    return names.get(value_type, f"a value of type {value_type}")


def make_type_error(name: str, argument_types: Any) -> UnsupportedError:
    """Return the error for an operation that has no rule for these types."""
    construct = f"{name} on {' and '.join(map(describe_type, argument_types)) or 'no argument'}"
    element_types = [types.unliteral(getattr(it, "dtype", it)) for it in argument_types]
    if any(isinstance(it, types.Number) and it not in NUMBERS for it in element_types):
        return UnsupportedError(construct, "Use int64 or float64, or convert with int() or float()")
    return (InvalidTypeError if NONE in argument_types else UnsupportedError)(construct)


def is_number(value_type: Any) -> bool:
    """Whether a type is a real scalar of any width."""
    return isinstance(value_type, types.Integer | types.Float | types.Boolean)


def _check_overflow(instruction: str) -> Any:
    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        pair = getattr(builder, instruction)(*values)
        fits = builder.not_(builder.extract_value(pair, 1))
        emit_check(context, builder, fits, OverflowError, OVERFLOW_MESSAGE)
        return builder.extract_value(pair, 0)

    return Callee(lambda *_: Implementation(INT, emit))


_add, _subtract, _multiply = (
    _check_overflow(f"s{it}_with_overflow") for it in ("add", "sub", "mul")
)


@jit
def _floor_divide(a: int, b: int) -> int:
    return _subtract(0, a) if b == -1 else a // b


@jit
def _raise_integer(base: int, exponent: int) -> int:
    result = 1
    while exponent > 0:
        if exponent & 1:
            result = _multiply(result, base)
        exponent >>= 1
        if exponent:
            base = _multiply(base, base)
    return result


@jit
def _raise_float(base: float, exponent: float) -> float:
    result = math.pow(base, exponent)
    if not math.isfinite(result) and math.isfinite(base) and math.isfinite(exponent):
        if base == 0:
            raise ZeroDivisionError("zero to a negative power")
        if math.isnan(result):
            raise ValueError("a negative number to a fractional power is complex")
        raise OverflowError("the power is out of range")
    return result


@jit
def _shift_left(a: int, count: int) -> int:
    if count < 0:
        raise ValueError("negative shift count")
    if a != 0 and (count > 63 or (a << count) >> count != a):
        raise OverflowError(OVERFLOW_MESSAGE)
    return a << (count & 63)


@jit
def _shift_right(a: int, count: int) -> int:
    if count < 0:
        raise ValueError("negative shift count")
    return a >> (count if count < 63 else 63)


@jit
def _subtract_exactly(a: int, b: float) -> float:
    """Return a number with the sign of `a - b`, also where `a` is not exactly a float."""
    if a != b or abs(b) < 2.0**53:
        return a - b
    return -1.0 if b == 2.0**63 else float(a - int(b))


@jit
def _check_integer_range(x: float) -> float:
    if math.isnan(x):
        raise ValueError("cannot convert float NaN to integer")
    if not -(2.0**63) <= x < 2.0**63:
        raise OverflowError(OVERFLOW_MESSAGE)
    return x


@jit
def _check_math(result: float, x: float, y: float, has_poles_only: bool) -> float:
    if not math.isfinite(result):
        if math.isnan(result):
            if not (math.isnan(x) or math.isnan(y)):
                raise ValueError("math domain error")
        elif math.isfinite(x) and math.isfinite(y):
            if has_poles_only or x == 0:
                raise ValueError("math domain error")
            raise OverflowError("math range error")
    return result


_INTEGER_OPERATORS = {
    operator.add: _add, operator.sub: _subtract, operator.mul: _multiply,
    operator.floordiv: _floor_divide, operator.lshift: _shift_left, operator.rshift: _shift_right,
    operator.pow: _raise_integer,
}  # fmt: skip
_INTEGER_UNARY = {
    operator.neg: "subtract(0, a0)", operator.pos: "a0", operator.invert: "~a0",
    abs: "subtract(0, a0) if a0 < 0 else a0",
}  # fmt: skip


def select_binary(function: Any, is_python: bool, left: Any, right: Any) -> Implementation:
    """Implement an operator on two numbers.

    Args:
        is_python: Whether neither operand can be a NumPy scalar. NumPy adds two booleans as a
            logical or, and raises for an integer to a negative power.
    """
    given = left, right
    operands = left, right = types.unliteral(left), types.unliteral(right)
    name = f"the operator {function.__name__.rstrip('_')}"
    if function in (operator.eq, operator.ne) and NONE in operands:
        return evaluate(str(function(left, right)), *given)
    if function in COMPARISONS and all(isinstance(it, types.Integer) for it in operands):
        return resolve_builtin(function, *given)
    is_widened = FLOAT in operands and any(isinstance(it, types.Integer) for it in operands)
    if not (is_widened or all(it in NUMBERS for it in operands)):
        raise make_type_error(name, operands)
    if operands == (BOOL, BOOL) and function in BITWISE:
        return resolve_builtin(function, *given)
    if operands == (BOOL, BOOL) and not (is_python or function in COMPARISONS):
        raise UnsupportedError(
            "arithmetic on two booleans that may be NumPy's", "Apply int() first"
        )
    common = (FLOAT, FLOAT) if FLOAT in operands else (INT, INT)
    has_literal = any(abs(getattr(it, "literal_value", math.inf)) < 2**53 for it in given)
    if function in COMPARISONS and {*operands} == {INT, FLOAT} and not has_literal:
        expression = "f(difference(a0, a1), 0.0)" if left == INT else "f(0.0, difference(a1, a0))"
        return evaluate(expression, *given, f=function, difference=_subtract_exactly)
    if FLOAT in common and function in (*BITWISE, operator.lshift, operator.rshift):
        raise InvalidTypeError(f"{name} on a float")
    if function is operator.pow and FLOAT in common:
        implementation = _raise_float.select(*common)
    elif function is operator.pow and getattr(given[1], "literal_value", -1) < 0:
        if not is_python:
            raise UnsupportedError(
                "a power of integers that may be NumPy's", "Convert the base with float()"
            )
        implementation = evaluate(  # the result is a float if the exponent is negative
            "wrap(real(float(a0), float(a1))) if a1 < 0 else wrap(integer(a0, a1))", *common,
            wrap=get_cast(UnionType(INT, FLOAT)), real=_raise_float, integer=_raise_integer,
        )  # fmt: skip
    elif INT in common and function in _INTEGER_OPERATORS:
        implementation = _INTEGER_OPERATORS[function].select(*common)
    else:
        implementation = resolve_builtin(function, *common)
    return cast_arguments(implementation, given, common)


def select_unary(function: Any, is_python: bool, operand: Any) -> Implementation:
    """Implement `-`, `+`, `~` or `abs` on a number."""
    value_type = types.unliteral(operand)
    if value_type == FLOAT and function is operator.invert:
        raise InvalidTypeError("the operator ~ on a float")
    if value_type == FLOAT:
        return resolve_builtin(function, FLOAT)
    if value_type != INT and not (value_type == BOOL and is_python and function != operator.invert):
        raise make_type_error(f"the operator {function.__name__}", [operand])
    implementation = evaluate(_INTEGER_UNARY[function], INT, subtract=_subtract)
    return cast_arguments(implementation, [operand], [INT])


def select_function(function: Any, *given: Any) -> Implementation:
    """Implement a conversion or a function of `math` on numbers of any width."""
    arity = 2 if function.__name__ in ("pow", "atan2", "copysign", "fmod", "hypot") else 1
    if len(given) != arity or not all(map(is_number, given)):
        hint = "Use np.round(x, digits)" if function is round and len(given) == 2 else ""
        error = make_type_error(f"{function.__name__}()", given)
        raise UnsupportedError(error.construct, hint) if hint else error
    expected = [FLOAT] * arity
    if function is operator.index and isinstance(given[0], types.Float):
        raise InvalidTypeError("a float as an index or a count")
    if function in (*ROUNDING, operator.index) and not isinstance(given[0], types.Float):
        return get_cast(INT).select(*given)
    if function is float:
        return get_cast(FLOAT).select(*given)
    if function in ROUNDING:
        implementation = evaluate("f(check(a0))", FLOAT, f=function, check=_check_integer_range)
    elif function in TOTAL_MATH:
        implementation = resolve_builtin(function, *expected)
    else:
        arguments = "a0, a1" if arity == 2 else "a0"
        expression = f"check(f({arguments}), a0, a{arity - 1}, {function in _LOGARITHMS})"
        implementation = evaluate(
            expression, *expected, f=CHECKED_MATH[function], check=_check_math
        )
    return cast_arguments(implementation, given, expected)
