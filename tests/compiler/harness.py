"""Run a `copies` hook both compiled and in Python, on a draw with chosen fields."""

import linecache
import math
import textwrap
import warnings
from collections import Counter
from itertools import count

import numba
import numpy as np
from scipy import special

import adjpossible as ap
from adjpossible.engine.binding import make_interpreted_call
from adjpossible.engine.compiler import CompiledHook
from adjpossible.engine.hooks import call_hook
from adjpossible.engine.native.functions import routine
from adjpossible.engine.world.layout import INTERPRETED, HookPointer, Rules, State

COMPARISON_COUNTS = Counter()
DRAWS = (1, 0), (2, 1), (7, 3), (100, 5), (12345, 70)  # time and count
BODY_LINE = 3  # of the first line of a body that `make_strategy` is given
_file_numbers = count()


@routine
def _call_copies(state: State, rules: Rules, repeat_count: int) -> float:
    result = 0.0
    for _ in range(repeat_count):
        result = call_hook.copies(state, rules)
        state.draw.time += 1
    return result


class Runner:
    """A small run whose current draw can be set. The run has drawn 20 times."""

    def __init__(self):
        self.model = ap.UrnModel(rng=1).run(20)
        self.engine = self.model._runner.engine

    def call(self, pointer, time, count, repeat_count=1):
        state, rules = self.engine.state, Rules()
        self.engine.generator.bit_generator.state = np.random.PCG64(time).state
        state.draw.time, state.draw.count, rules.hooks.copies = time, count, pointer
        try:
            return _call_copies(state, rules, repeat_count)
        finally:
            state.active_hook = 0

    def run_compiled(self, hook, time=1, count=0, repeat_count=1):
        assert hook.failure is None, str(hook.failure)
        return self.call(HookPointer(hook.address, hook.memory_address), time, count, repeat_count)

    def run_interpreted(self, strategy, time=1, count=0):
        function = make_interpreted_call(strategy, "copies", self.engine, self.engine.generator)
        return self.call(HookPointer(INTERPRETED, id(function)), time, count)


def compile_hook(strategy):
    return CompiledHook(strategy, "copies")


def run_hook(hook, *arguments, **keywords):
    return Runner().run_compiled(hook, *arguments, **keywords)


def execute_cell(source, namespace):
    """Execute source as a notebook does, which registers it with `linecache`."""
    name = f"<cell {next(_file_numbers)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)
    return namespace


def make_strategy(body, helpers="", **attributes):
    """A strategy whose hook has this body or returns this expression, given `t`, `n`, `rng`."""
    body = textwrap.dedent(body).strip()
    body = body if "return" in body else f"return {body}"
    head = "def copies(self, draw):\n    t, n, rng = draw.time, draw.count, draw.rng\n"
    source = f"{head}{textwrap.indent(body, '    ')}\n{textwrap.dedent(helpers)}\n"
    modules = {"np": np, "math": math, "special": special, "numba": numba}
    copies = execute_cell(source, {"__name__": "notebook", **modules})["copies"]
    strategy = type("Custom", (ap.Reinforcement,), {"copies": copies})()
    vars(strategy).update(attributes)
    return strategy


def capture_outcome(function, *arguments):
    """Return a call's value or exception, and whether NumPy warned during it."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments)
        except Exception as error:
            result = error
    return result, any(it.category is RuntimeWarning for it in caught)


def is_allowed(actual, expected, numpy_warned):
    """The contract: Python's value up to the last digits, or an error where it is allowed."""
    if isinstance(actual, Exception):
        return isinstance(expected, Exception) or numpy_warned or "64 bits" in str(actual)
    if isinstance(expected, Exception):
        return False
    return repr(actual) == repr(expected) or math.isclose(actual, expected, rel_tol=1e-12)


def find_difference(make, draws=DRAWS):
    """Return how the strategy that `make` builds differs when compiled, or None."""
    strategies, runners = (make(), make()), (Runner(), Runner())
    hook = compile_hook(strategies[0])
    if hook.failure:
        return hook.failure
    for draw in draws:
        actual, _ = capture_outcome(runners[0].run_compiled, hook, *draw)
        expected, warned = capture_outcome(runners[1].run_interpreted, strategies[1], *draw)
        COMPARISON_COUNTS["errors" if isinstance(expected, Exception) else "values"] += 1
        if not is_allowed(actual, expected, warned):
            return f"at (t, n) = {draw}: compiled {actual!r}, Python {expected!r}"
        if isinstance(actual, Exception) and not isinstance(expected, Exception):
            return None  # an allowed error, after which the two states differ
        samples = {runner.engine.generator.random() for runner in runners}
        if len(samples) > 1 and not isinstance(actual, Exception):
            return f"at (t, n) = {draw}: the generators differ"
        for name, array in vars(strategies[0]).items():
            other = vars(strategies[1])[name]
            if isinstance(array, np.ndarray) and not np.allclose(array, other, 1e-12, 0, True):
                return f"at (t, n) = {draw}: self.{name} is {array}, and in Python {other}"
    return None
