"""Compiled hooks follow changes, say where they failed, and cannot crash or hang the process."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.compiler.harness import BODY_LINE, Runner, compile_hook, make_strategy, run_hook

SUM = "self.rho + self.array[-1] + self.items[0] + self.table['a'] + self.by_count[n] + X + get()"
HELPERS = "X = 0.0\ndef get(value=0.0): return value"


def make_summing_strategy():
    tables = {"table": {"a": 0.0}, "by_count": {0: 0.0}}
    return make_strategy(SUM, HELPERS, rho=8.0, array=np.zeros(2), items=[0.0], **tables)


@pytest.mark.parametrize(
    ("change", "recompiles"),
    [
        (lambda it: setattr(it, "rho", 9.0), False),
        (lambda it: setattr(it, "array", np.ones(9)), False),
        (lambda it: it.items.insert(0, 1.0), False),
        (lambda it: it.table.update(a=1.0), False),
        (lambda it: it.by_count.update({-1: 5.0, 0: 1.0}), False),
        (lambda it: it.copies.__globals__.update(X=1.0), False),
        (lambda it: setattr(it.copies.__globals__["get"], "__defaults__", (1.0,)), False),
        (lambda it: setattr(it, "rho", 9), True),
        (lambda it: it.copies.__globals__.update(get=lambda: 1), True),
        (lambda it: setattr(it, "array", np.ones(1, int)), True),
        (lambda it: setattr(type(it), "copies", lambda self, draw: 9), True),
        (lambda it: setattr(it, "copies", lambda draw: 9), True),
    ],
)
def test_a_change_is_noticed_and_recompiles_only_for_new_types(change, recompiles):
    strategy = make_summing_strategy()
    before = compile_hook(strategy)
    assert (run_hook(before), before.is_stale()) == (8, False)
    change(strategy)
    after = compile_hook(strategy)
    assert (before.is_stale(), after.is_stale(), run_hook(after)) == (True, False, 9)
    assert (after.address != before.address) == recompiles


def test_an_array_can_be_resized_in_place():
    strategy = make_summing_strategy()
    hook = compile_hook(strategy)
    strategy.array.resize(10**6, refcheck=False)
    strategy.array[-1] = 1
    assert run_hook(hook) == 9
    strategy.array.resize((1000, 1000), refcheck=False)
    assert hook.is_stale()


def test_defining_a_missing_attribute_is_noticed():
    strategy = make_strategy("self.late")
    hook = compile_hook(strategy)
    strategy.late = 3
    assert hook.is_stale()
    assert run_hook(compile_hook(strategy)) == 3


@pytest.mark.parametrize("start", ["", "x = {}\n"], ids=["compiled", "declined"])
def test_attribute_names_include_those_of_helpers(start):
    hook = compile_hook(make_strategy(f"{start}return f(draw)", "def f(d): return d.urn.balls(0)"))
    assert {"balls", "time"} <= hook.attribute_names
    assert "label" not in hook.attribute_names


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("return 1 / n", ZeroDivisionError, "zero"),
        ("return math.log(n)", ValueError, "domain"),
        ("return max([t][:n])", ValueError, "empty"),
        ("return np.ones(3)[10**9 * t]", IndexError, "bounds"),
        ("return np.ones(3)[np.arange(5)].sum()", IndexError, "bounds"),
        ("return [1, 2][t + 1]", IndexError, "range"),
        ("return np.ones(10**15)[0]", MemoryError, ""),
        ("return len([0] * 10**14)", MemoryError, ""),
        ("return len([0, 1] * (t * 2**62))", OverflowError, "64 bits"),
        ("return (t + 2**62) * 4", OverflowError, "64 bits"),
        ("return draw.rng.poisson(-t)", ValueError, "rng.poisson"),
        ("return 1 + helper(draw, t, n)", RecursionError, "depth"),
        ("raise KeyError(f'no {t / 3:.2f} at {n!r}')", KeyError, "no 0.33 at 0"),
    ],
)
def test_an_error_names_the_innermost_line(statement, error, message):
    hook = compile_hook(
        make_strategy("helper(draw, t, n)", f"def helper(draw, t, n):\n {statement}")
    )
    with pytest.raises(error, match=message or None):
        run_hook(hook)
    assert hook.pop_failed_location()[1] == BODY_LINE + 2
    assert hook.pop_failed_location() is None


def test_returning_none_raises():
    with pytest.raises(TypeError, match="must return a number"):
        run_hook(compile_hook(make_strategy("if n: return 1")))


def test_recursion_cannot_overflow_the_stack():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10**9)
    try:
        hook = compile_hook(
            make_strategy("f(t)", "def f(k): return math.sin(f(k - 1)) if k else 1")
        )
    finally:
        sys.setrecursionlimit(limit)
    assert 0 < run_hook(hook, 2000) < 1
    with pytest.raises(RecursionError):
        run_hook(hook, 10**8)


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
@pytest.mark.parametrize(
    "body",
    [
        "while rng.random() >= n: t += 1\nreturn t",
        "while True: pass\nreturn t",
        "f(200)",
        "max(range(10**18))",
    ],
)
def test_ctrl_c_ends_an_endless_hook(body):
    hook = compile_hook(make_strategy(body, "def f(k): return k and f(k - 1) + f(k - 1)"))
    runner = Runner()
    runner.run_compiled(compile_hook(make_summing_strategy()))
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        runner.run_compiled(hook)


def test_memory_is_freed():
    body = """
    kept, elements = np.ones(50_000), [0.5] * 50_000
    for k in range(t):
        kept = split(kept[::-1])[k % 2]
        elements = elements[::-1] if k else list(self.items) + elements
    return float(kept[0])
    """
    hook = compile_hook(make_strategy(body, "def split(a): return a + 1, a * 1", items=[1.5]))
    runner = Runner()
    runner.run_compiled(hook)
    before = psutil.Process().memory_info().rss
    assert runner.run_compiled(hook, 300) == 151
    for _ in range(300):
        runner.run_compiled(hook)
    assert psutil.Process().memory_info().rss - before < 20e6  # a leak would be 120 MB or more


def test_threads_share_the_machine_code():
    def run(rho):
        hook = compile_hook(make_strategy("sum([self.rho] * 9) + self.a[0]", rho=rho, a=[1]))
        return hook.address, run_hook(hook, repeat_count=300)

    with ThreadPoolExecutor(4) as threads:
        addresses, results = zip(*threads.map(run, range(8)), strict=True)
    assert len(set(addresses)) == 1
    assert results == tuple(9 * rho + 1 for rho in range(8))
