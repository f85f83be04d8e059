"""Each NumPy function that compiles agrees with NumPy on empty, extreme and mismatched arrays."""

import math

import numpy as np
import pytest

from tests.compiler.harness import Runner, capture_outcome, compile_hook, is_allowed, make_strategy

ARRAYS = [[], [2.5], [3.0, -1.0, 3.0], [0.0, 1.0, 2.5, 7.0], [1.0, math.nan, 0.0], [math.inf, 1.0]]
EXPRESSIONS = [
    *(f"np.{name}(a)" for name in str.split(
        "sum mean prod std min max argmin argmax any all cumsum sort diff count_nonzero linalg.norm"
        " median"
    )),
    "special.logsumexp(a) if len(a) else 0.0",
    "a + b", "a % b", "a @ b", "np.outer(a, b)", "np.where(a > 1, a, b)", "np.maximum(a, b)",
    "np.searchsorted(np.sort(a), b)", "np.interp(1.5, np.sort(a), b)", "np.round(a, 1)",
    "a[b > 0]", "a[np.arange(len(b)) - 2]", "a[1 : len(b) - 3 : len(b) - 2]", "assign(a, b)",
    "np.arange(0, len(a), len(b) - 2)", "np.arange(0.5, len(a), len(b) - 2.5)",
    "np.linspace(0, 1, len(a) - 2)", "np.full(len(a) - 2, 1.5)", "rng.choice(a, p=b / b.sum())",
]  # fmt: skip
HELPERS = """
def assign(a, b):
    a = a.copy()
    a[1:] = b
    return a
def summarize(result):
    total = 0.0
    for value in np.ones(1) * result:
        total = 2 * total + np.sum(value) + 1
    return total
"""


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_edge_cases_match_numpy(expression):
    body = f"a, b = self.arrays[t], self.arrays[n]\nreturn summarize({expression})"
    strategy = make_strategy(body, HELPERS, arrays=[np.array(it) for it in ARRAYS])
    hook, runner, differences = compile_hook(strategy), Runner(), []
    for i in range(len(ARRAYS)):
        for j in range(len(ARRAYS)):
            actual, _ = capture_outcome(runner.run_compiled, hook, i, j)
            expected, warned = capture_outcome(runner.run_interpreted, strategy, i, j)
            if not is_allowed(actual, expected, warned):
                differences.append((ARRAYS[i], ARRAYS[j], actual, expected))
    assert hook.failure is None
    assert differences == []
