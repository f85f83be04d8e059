"""Every operation on single numbers gives Python's value and type, or raises where Python does."""

import inspect
import itertools
import math

import numpy as np
import pytest

from adjpossible.engine.compiler.distributions import _DISTRIBUTIONS
from tests.compiler.harness import Runner, capture_outcome, compile_hook, is_allowed, make_strategy

PYTHON_VALUES = [
    0, 1, -1, 2, -7, 63, 64, 2**53 + 1, -(2**63), 2**63 - 1, True, False,
    0.0, -0.0, 0.5, -2.5, 0.1, 2.0, 2.0**53, 2.0**63, 1e308, 5e-324, math.inf, math.nan,
]  # fmt: skip
NUMPY_VALUES = [
    *map(np.int64, (0, 3, -2, 2**62)),
    *map(np.float64, (0, -0.0, -1.5, 2, 1e308, math.inf, math.nan)),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", "^", ">>", "<", "==", ">="]
PYTHON_EXPRESSIONS = [
    *(f"a {sign} b" for sign in OPERATORS),
    *(f"{name}(a, b)" for name in ["max", "min", "math.log", "math.gcd", "math.pow", "math.fmod"]),
    "a ** b if isinstance(b, float) or -99 < b < 99 else 0", "a << b if b < 99 else 0",
    "math.comb(a, b) if b < 99 else 0", "math.hypot(a, b)",
    "-a", "+a", "not a", "(5, 6, 7)[a]", "[5, 6.5][a]", "len(range(a)) if a < 2**62 else 0",
    *(f"{name}(a)" for name in ["abs", "int", "float", "round", "bool"]),
    *(f"math.{name}(a)"
      for name in str.split("floor ceil trunc sqrt exp log log1p atanh acos gamma lgamma isinf")),
]  # fmt: skip
NUMPY_EXPRESSIONS = [
    *(f"a {sign} b" for sign in OPERATORS), "float(a) ** b",
    *(f"np.{name}(a, b)" for name in str.split("add maximum minimum less hypot logical_and")),
    *(f"np.{name}(a)"
      for name in str.split("exp log sqrt floor sign square abs round isnan float64 int64")),
]  # fmt: skip
# The hook records the result's type and last digits, which the float that it returns has lost.
HOOK = """
a, b = self.values[t], self.values[n]
result = {}
notes = draw.world.values["notes"]
notes[0] = isinstance(result, float)
notes[1] = 0 if isinstance(result, float) else int(result) % 1009
return result
"""


def list_differences(body, values, index_pairs, draws_samples=False):
    strategy, runners = make_strategy(body, values=values), (Runner(), Runner())
    hook, differences = compile_hook(strategy), []
    assert hook.failure is None, str(hook.failure)
    for i, j in index_pairs:
        actual, _ = capture_outcome(runners[0].run_compiled, hook, i, j)
        expected, warned = capture_outcome(runners[1].run_interpreted, strategy, i, j)
        is_equal = is_allowed(actual, expected, warned)
        if "64 bits" in str(actual) and not isinstance(expected, Exception) and not warned:
            is_equal = max(abs(expected), abs(float(values[i])), abs(float(values[j]))) >= 2**63
        elif isinstance(values[j], np.generic) and (
            "zero" in str(actual) or "negative" in str(actual)
        ):
            is_equal = values[j] <= 0  # these raise for NumPy's numbers as for Python's
        elif draws_samples and not isinstance(actual, Exception):
            is_equal = repr(actual) == repr(expected)
        elif not isinstance(actual, Exception):
            notes = [dict(runner.model.world.values["notes"]) for runner in runners]
            is_equal &= notes[0] == notes[1]
        if not is_equal:
            differences.append((values[i], values[j], actual, expected))
    return differences


@pytest.mark.parametrize(
    ("expression", "values"),
    [(it, PYTHON_VALUES) for it in PYTHON_EXPRESSIONS]
    + [(it, NUMPY_VALUES) for it in NUMPY_EXPRESSIONS],
    ids=lambda it: it if isinstance(it, str) else type(it[0]).__name__,
)
def test_edge_cases_match_python(expression, values):
    is_binary = " b" in expression
    pairs = itertools.product(range(len(values)), range(len(values) if is_binary else 1))
    assert list_differences(HOOK.format(expression), values, pairs) == []


@pytest.mark.parametrize("name", [it for it in _DISTRIBUTIONS if it != "triangular"])
def test_distributions_give_numpys_samples_and_errors(name):
    values = [0.0, -0.0, -1.0, 0.3, 1.0, 2.5, 40.0, 1e19, math.nan]
    values += [math.inf] * (name != "zipf")  # for which NumPy itself would not return
    count = len(inspect.signature(_DISTRIBUTIONS[name]).parameters)
    arguments = ", ".join(["self.values[t]", "self.values[n]"][:count])
    pairs = itertools.product(range(len(values)), range(len(values) if count == 2 else 1))
    assert list_differences(f"rng.{name}({arguments})", values, pairs, draws_samples=True) == []
