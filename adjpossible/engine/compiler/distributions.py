"""The hooks' random generator. It runs NumPy's own C code, so a seed gives Python's numbers."""

import ctypes
import inspect
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, extending

from ..native.functions import emit_c_call
from .arrays import as_array
from .backend import Callee, Implementation, evaluate, get_cast, jit
from .errors import MissingNameError, UnsupportedError
from .scalars import is_number, make_type_error, select_function
from .sequences import check_writable
from .unions import FLOAT, INT, NONE

_MAX_POISSON_MEAN = 2**63 - 10 * math.sqrt(2**63)


class _GeneratorType(types.Type):
    """The address of a `bitgen_t`."""


GENERATOR = _GeneratorType("Generator")
extending.register_model(_GeneratorType)(extending.models.OpaqueModel)


@jit
def _is_scale(x: float) -> bool:
    return x != x or math.copysign(1.0, x) > 0


@jit
def _is_shape(x: float) -> bool:
    return not x <= 0


_to_integer = Callee(lambda it: select_function(int, it))

# From the parameters of `Generator.<name>`: whether NumPy accepts them, and the C arguments.
_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "random": lambda: (True, ()),
    "standard_normal": lambda: (True, ()),
    "standard_exponential": lambda: (True, ()),
    "standard_cauchy": lambda: (True, ()),
    "uniform": lambda low=0.0, high=1.0: (
        _is_scale(high - low) and math.isfinite(high - low), (low, high - low)
    ),
    "normal": lambda loc=0.0, scale=1.0: (_is_scale(scale), (loc, scale)),
    "laplace": lambda loc=0.0, scale=1.0: (_is_scale(scale), (loc, scale)),
    "logistic": lambda loc=0.0, scale=1.0: (_is_scale(scale), (loc, scale)),
    "gumbel": lambda loc=0.0, scale=1.0: (_is_scale(scale), (loc, scale)),
    "lognormal": lambda mean=0.0, sigma=1.0: (_is_scale(sigma), (mean, sigma)),
    "exponential": lambda scale=1.0: (_is_scale(scale), (scale,)),
    "rayleigh": lambda scale=1.0: (_is_scale(scale), (scale,)),
    "gamma": lambda shape, scale=1.0: (_is_scale(shape) and _is_scale(scale), (shape, scale)),
    "standard_gamma": lambda shape: (_is_scale(shape), (shape,)),
    "weibull": lambda a: (_is_scale(a), (a,)),
    "pareto": lambda a: (_is_shape(a), (a,)),
    "power": lambda a: (_is_shape(a), (a,)),
    "chisquare": lambda df: (_is_shape(df), (df,)),
    "standard_t": lambda df: (_is_shape(df), (df,)),
    "beta": lambda a, b: (_is_shape(a) and _is_shape(b), (a, b)),
    "f": lambda dfnum, dfden: (_is_shape(dfnum) and _is_shape(dfden), (dfnum, dfden)),
    "wald": lambda mean, scale: (_is_shape(mean) and _is_shape(scale), (mean, scale)),
    "triangular": lambda left, mode, right: (
        not (left > mode or mode > right or left == right), (left, mode, right)
    ),
    "poisson": lambda lam=1.0: (0 <= lam <= _MAX_POISSON_MEAN, (lam,)),
    "geometric": lambda p: (0 < p <= 1, (p,)),
    "logseries": lambda p: (0 <= p < 1, (p,)),
    "zipf": lambda a: (a > 1, (a,)),
    "binomial": lambda n, p: (n >= 0 and 0 <= p <= 1, (p, n)),
    "negative_binomial": lambda n, p: (
        n > 0 and 0 < p <= 1 and not (1 - p) / p * (n + 10 * math.sqrt(n)) > _MAX_POISSON_MEAN,
        (n, p),
    ),
    "integers": lambda low, high: (low < high, (low, high - low - 1, 0, False)),
}  # fmt: skip
_DISCRETE = "poisson", "geometric", "logseries", "zipf", "binomial", "negative_binomial", "integers"
_SYMBOLS = {"random": "standard_uniform", "integers": "bounded_uint64"}


@cache
def link_distributions() -> None:
    """NumPy exports its distributions from this extension module, for callers such as numba."""
    library = ctypes.CDLL(inspect.getfile(np.random._generator))
    for name in *_DISTRIBUTIONS, "interval":
        function = getattr(library, f"random_{_SYMBOLS.get(name, name)}")
        binding.add_symbol(f"adjpossible.{name}", ctypes.cast(function, ctypes.c_void_p).value)


def _declare_c_function(name: str) -> Callee:
    result_type = INT if name in (*_DISCRETE, "interval") else FLOAT

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        arguments = [
            builder.zext(it, cgutils.int32_t) if it.type == cgutils.bool_t else it
            for it in cgutils.unpack_tuple(builder, values[1])
        ]
        if name == "binomial":  # a binomial_t, in which it would cache its constants
            arguments += [
                cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, 32), zfill=True)
            ]
        result = context.get_value_type(result_type)
        return emit_c_call(builder, f"adjpossible.{name}", result, values[0], *arguments)

    return Callee(lambda *_: Implementation(result_type, emit))


@cache
def _get_sampler(name: str, has_size: bool) -> Callee:
    call, dtype = _declare_c_function(name), INT if name in _DISCRETE else FLOAT
    message = f"the parameters of rng.{name} are outside their range"

    def sample(rng: Any, checked: Any, size: None) -> Any:
        if not checked[0]:
            raise ValueError(message)
        return call(rng, checked[1])

    def sample_array(rng: Any, checked: Any, size: int) -> Any:
        if not checked[0]:
            raise ValueError(message)
        samples = np.empty(size, dtype)
        for index in range(size):
            samples[index] = call(rng, checked[1])
        return samples

    return jit(sample_array if has_size else sample)


_sample_integer, _sample_uniform = _get_sampler("integers", False), _get_sampler("random", False)
_sample_interval = _declare_c_function("interval")


@jit
def _choose_index(rng: Any, count: int, p: None) -> int:
    if count <= 0:
        raise ValueError("rng.choice needs at least one option")
    return _sample_integer(rng, (True, (0, count - 1, 0, False)), None)


@jit
def _choose_weighted_index(rng: Any, count: int, p: Any) -> int:
    total, is_valid = 0.0, len(p) == count
    for probability in p:
        total, is_valid = total + probability, is_valid and probability >= 0
    if not (is_valid and abs(total - 1) <= 2**-26):
        raise ValueError("p must hold a probability for each option, and sum to 1")
    point, cumulative = _sample_uniform(rng, (True, ()), None), 0.0
    for index in range(count - 1):
        cumulative += p[index]
        if cumulative / total > point:
            return index
    return count - 1


@jit
def _shuffle(rng: Any, elements: Any) -> Any:
    for index in range(len(elements) - 1, 0, -1):
        other = _sample_interval(rng, (index,))
        elements[index], elements[other] = elements[other], elements[index]
    return elements


def select_generator_method(name: str, keywords: tuple[str, ...], *given: Any) -> Implementation:
    """Implement a method of the generator, which is the first argument."""
    if not hasattr(np.random.Generator, name):
        raise MissingNameError(f"rng.{name}")
    types_by_name = {f"a{index}": types.unliteral(it) for index, it in enumerate(given)}
    _, *names = types_by_name
    count = len(names) - len(keywords)
    try:
        arguments = inspect.signature(getattr(np.random.Generator, name)).bind(
            None, *names[:count], **dict(zip(keywords, names[count:], strict=True))
        ).arguments  # fmt: skip
    except TypeError as error:
        raise UnsupportedError(f"rng.{name} with invalid arguments ({error})") from None
    arguments = {key: it for key, it in arguments.items() if types_by_name.get(it, NONE) != NONE}
    if name in _DISTRIBUTIONS:
        expression, functions = _format_sample(name, arguments, types_by_name)
    else:
        expression, functions = _format_selection(name, arguments, types_by_name), {}
    if not expression:
        raise make_type_error(f"rng.{name}()", given[1:])
    return evaluate(
        expression, *given, np=np, as_array=as_array, to_float=get_cast(FLOAT),
        to_integer=_to_integer, choose=_choose_index, choose_weighted=_choose_weighted_index,
        shuffle=_shuffle, **functions,
    )  # fmt: skip


def _format_sample(name: str, arguments: dict[str, str], given: dict[str, Any]) -> tuple[str, Any]:
    size = arguments.pop("size", "None")
    if name == "integers" and "high" not in arguments:
        arguments |= {"low": "0", "high": arguments.get("low", "0")}
    parameters = inspect.signature(_DISTRIBUTIONS[name]).parameters
    are_numbers = all(is_number(given.get(it, INT)) for it in arguments.values())
    if arguments.keys() - parameters.keys() or not are_numbers or given.get(size, INT) != INT:
        return "", {}
    values = [
        f"to_{'integer' if name == 'integers' or (name, key) == ('binomial', 'n') else 'float'}"
        f"({arguments.get(key, parameter.default)})"
        for key, parameter in parameters.items()
    ]
    functions = {"sample": _get_sampler(name, size != "None"), "check": _get_check(name)}
    return f"sample(a0, check({', '.join(values)}), {size})", functions


@cache
def _get_check(name: str) -> Callee:
    return jit(_DISTRIBUTIONS[name])


def _format_selection(name: str, arguments: dict[str, str], given: dict[str, Any]) -> str:
    options = arguments.pop("a", None) or arguments.pop("x", "")
    p = arguments.pop("p", "")
    if name not in ("choice", "shuffle", "permutation") or arguments or not options:
        return ""
    is_count = given[options] == INT
    for vector in [options] * (not is_count) + [p] * bool(p):
        if getattr(as_array.select(given[vector]).result_type, "ndim", 0) != 1:
            return ""
    if name == "shuffle":
        check_writable(given[options])
        return f"(shuffle(a0, {options}), None)[1]"
    if name == "permutation":
        return (
            f"shuffle(a0, {f'np.arange({options})' if is_count else f'as_array({options}).copy()'})"
        )
    count = options if is_count else f"len({options})"
    index = f"choose_weighted(a0, {count}, as_array({p}))" if p else f"choose(a0, {count}, None)"
    return index if is_count else f"as_array({options})[{index}]"
