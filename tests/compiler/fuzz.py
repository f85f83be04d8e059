"""Random hooks. `python -m tests.compiler.fuzz SECONDS [SEED]` fuzzes at length."""

import math
import random
import re
import sys
import textwrap
import time
from collections import Counter

import numpy as np

from adjpossible.engine.compiler import CompilationFailure
from tests.compiler.cases import make_attributes
from tests.compiler.harness import COMPARISON_COUNTS, find_difference, make_strategy

NUMPY = re.compile(r"np\.|\bA\b|row|self\.(w|k|p|grid|mask|codes|mean)\b|integers|choice")
ATOMS = [
    "t",
    "n",
    "x",
    "y",
    "x",
    "y",
    "t",
    "n",
    "self.u",
    "self.v",
    "self.rho",
    "self.eta",
    "self.on",
    "self.mean",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-2",
    "7",
    "0.5",
    "-0.0",
    "2.5",
    "0.1",
    "True",
    "1e17",
    "self.mask[1]",
    "int(self.codes[0])",
    "self.w[3]",
    "self.k[2]",
    "self.options['rho']",
]
NUMBERS = [
    *(f"(N {sign} N)" for sign in str.split("+ - * / // % + - * < <= == != > and or")),
    *(f"{name}(N)"
      for name in str.split("abs int float round bool math.floor math.ceil math.tanh")),
    *(f"np.{name}(N)" for name in str.split("exp log1p sqrt abs floor sign tanh isnan float64")),
    *(f"{name}(N, N)" for name in str.split("min max np.minimum np.maximum math.atan2 helper")),
    *(f"A.{name}()" for name in str.split("sum mean max min argmax argmin any all prod std")),
    "(-N)", "(not N)", "(N if N else N)", "(N < N < N)", "(N ** (N % 3))", "(N ** -1)", "(y := N)",
    "(int(N) >> I)", "(I << I)", "(I & I)", "(I ^ ~I)", "math.sqrt(abs(N))", "math.log(N)",
    "np.round(N, 2)", "np.clip(N, N, N)", "np.where(N, N, N) * 1", "isinstance(N, int)",
    "isinstance(N, float)", "L[I]", "A[I]", "len(L)", "len(A)", "sum(L)", "max(L)", "(N in L)",
    "(L == L)", "(1 if L else 0)", "(N, N, N)[I]", "self.grid[I, I]", "sum(z * N for z in L)",
    "any(z > N for z in A)", "np.dot(A, self.p)", "np.searchsorted(np.sort(A), N)", "own.pop()",
    "np.interp(N, self.k, self.w[:6])", "rng.poisson(N)", "rng.binomial(I, N)", "rng.normal(N, N)",
    "rng.integers(I, N)", "rng.choice(L)", "rng.random()", "rng.gamma(N)", "draw.urn.balls(I)",
    "self.by_count.get(N, N)", "special.expit(N)", "np.linalg.norm(A)", "min(L, key=abs)",
]  # fmt: skip
LISTS = [
    "[N, N]", "(L + L)", "(L * I)", "L[I:]", "L[I:I:-1]", "[N + z for z in L]", "sorted(L)",
    "[z for z in range(I, I) if z != N]", "list(A)", "[p * q for p, q in zip(L, A)]",
]  # fmt: skip
ARRAYS = [
    *(f"(A {sign} N)" for sign in ["+", "*", "/", "//", "%", ">", "=="]),
    "(N - A)", "(A * A)", "(A ** 2)", "(A ** 0.5)", "(0.9 ** A)", "(-A)", "np.exp(A)", "np.abs(A)",
    "A[::-1]", "A[I:]", "np.array(L)", "np.cumsum(A)", "np.full(3, N)", "np.arange(I)",
    "np.where(A > N, A, N)", "np.maximum(A, N)", "self.p[A > N]", "np.sort(A)", "self.grid[:, I]",
]  # fmt: skip
GRAMMAR = {
    "N": (ATOMS, NUMBERS),
    "I": (["0", "1", "-1", "2", "n % 3", "t % 2", "-(n % 2)"], ["(int(N) % 3)", "(I + I)"]),
    "L": (["own", "own", "self.a", "self.b", "[t, n]"], LISTS),
    "A": (["row", "self.p", "self.k[:3]", "self.mask", "self.w[2:5]"], ARRAYS),
}
SIMPLE = [
    "x = N", "y = N", "x += N", "x, y = y, N", "own.append(N)", "own = list(L)", "own[I] = N",
    "row = A", "row[I] = N", "row *= N", "row[:] = A", "self.k[I] += N", "own += L", "late = N",
    "if N: x = late", "if N: return N",
]  # fmt: skip
BLOCKS = [
    "if N:\nB", "if N:\nB\nelse:\nB", "for x in range(I + 2):\nB", "for y in list(L):\nB",
    "for x, y in enumerate(A):\nB\n    if N: break\nelse:\nB",
    "for _ in range(3):\n    if N: continue\nB",
]  # fmt: skip
HELPER = "def helper(a, b=2):\n    if a > b:\n        return a - b\n    return b * 2"
VALUES = [0, 1, -3, 8, 0.25, -1.5, 2**53 + 1, 1e300, math.inf, np.int64(4), False]


def _expand_template(choose, template, depth):
    """Replace each capital letter by a random production of its nonterminal."""
    text = ""
    for letter in template:
        if letter == "B":
            text += textwrap.indent(_generate_block(choose, depth - 1), "    ")
        elif letter in GRAMMAR:
            simple, compound = GRAMMAR[letter]
            options = compound if depth > 0 and choose(range(3)) else simple
            text += _expand_template(choose, choose(options), depth - 1)
        else:
            text += letter
    return text


def _generate_block(choose, depth):
    options = [BLOCKS if depth > 1 and not choose(range(3)) else SIMPLE for _ in range(3)]
    templates = map(choose, options[: choose([1, 2, 3])])
    return "\n".join(_expand_template(choose, template, depth) for template in templates)


def generate_hook(seed):
    """Return a hook's body, and values for `self.u` and `self.v`. Odd seeds use no NumPy."""
    choose = random.Random(seed).choice
    choose_plain = lambda options: choose([it for it in options if not NUMPY.search(str(it))])  # noqa: E731
    start = "x, y, own = t, 0.5, [1, n]\nif n != 3: late = 1"
    end = "return N + x + y + sum(own)"
    if seed % 2:
        choose_option = choose_plain
    else:
        choose_option, start, end = choose, start + "\nrow = np.ones(3)", end + " + row.sum()"
    lines = start, _generate_block(choose_option, 2), _expand_template(choose_option, end, 2)
    return "\n".join(lines), choose(VALUES), choose(VALUES)


def check_hook(seed):
    """Fail if the hook differs when compiled. Returns its `CompilationFailure`, if any."""
    body, u, v = generate_hook(seed)
    found = find_difference(lambda: make_strategy(body, HELPER, **make_attributes(), u=u, v=v))
    is_declined = isinstance(found, CompilationFailure) and "fails on" not in found.construct
    assert found is None or is_declined, f"seed {seed}: {found}\nu={u!r}, v={v!r}\n{body}"
    return found


if __name__ == "__main__":
    outcomes = Counter()
    seed = int(sys.argv[2]) if sys.argv[2:] else 0
    while time.process_time() < float(sys.argv[1]):
        try:
            failure = check_hook(seed := seed + 1)
            outcomes[failure.construct if failure else "equal"] += 1
        except AssertionError as error:
            outcomes["different"] += 1
            print(error, end="\n\n", flush=True)
    print(f"{outcomes.total()} hooks:", outcomes.most_common(20), dict(COMPARISON_COUNTS))
