"""Batching, cancellation and shared state on different executors."""

import pickle
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import adjpossible as ap
from adjpossible.experiments import FailedRunWarning, workers


class PicklingExecutor(Executor):
    """Runs each task at once, through pickle. It cancels the tasks with the given indexes."""

    def __init__(self, cancelled=()):
        self.task_count, self.cancelled = 0, cancelled

    def submit(self, function, *arguments):
        future = Future()
        if self.task_count in self.cancelled:
            future.cancel()
        else:
            future.set_result(function(*pickle.loads(pickle.dumps(arguments))))
        self.task_count += 1
        return future


def build(rng, nu=4):
    return ap.presets.triggering(8, nu, rng=rng)


def run_sweep(runs, executor=None, measure=lambda model: model.seed % 10**9, **options):
    return ap.sweep(build, {"nu": [2, 4]}, runs, 10, measure, 1, executor, **options)


def test_short_runs_are_batched_and_slow_batches_are_split(monkeypatch):
    expected = run_sweep(40)
    assert_frame_equal(run_sweep(40, executor := PicklingExecutor()), expected)
    assert executor.task_count == 8
    monkeypatch.setattr(workers, "MAX_TASK_SECONDS", -1)
    assert_frame_equal(run_sweep(40, executor := PicklingExecutor()), expected)
    assert executor.task_count == 80


def test_cancelled_run_is_a_failed_run_and_is_retried(tmp_path):
    with pytest.warns(FailedRunWarning, match="1 of 6 runs.*executor cancelled"):
        table = run_sweep(3, PicklingExecutor({1}), out=tmp_path)
    assert list(table["error"].notna()) == [False, True, False, False, False, False]
    assert_frame_equal(run_sweep(3, out=tmp_path), run_sweep(3))
    with pytest.raises(workers.RunCancelledError):  # not mistaken for another study
        run_sweep(3, PicklingExecutor({0}), lambda model: model.seed % 1000**3 + 0, out=tmp_path)
    with pytest.raises(workers.RunCancelledError) as caught:
        ap.ensemble(build, 3, 10, 1, PicklingExecutor({2}))
    assert len(caught.value.finished) == 2


RHOS = [2, 2, 2, 3, 2, 5, 8, 2, 13, 21]  # the first builds change nothing
SHARED_STRATEGY, SHARED_ARRAY, RHO = ap.ConstantReinforcement(2), np.array([2.0]), 2


class ArrayReinforcement(ap.Reinforcement):
    def __init__(self, values):
        self.values = values

    def copies(self, draw):
        return self.values[0]


class ClassAttributeReinforcement(ap.Reinforcement):
    rho = 2

    def copies(self, draw):
        return self.rho


class GlobalReinforcement(ap.Reinforcement):
    def copies(self, draw):
        return RHO


def modify_shared_strategy(rho, strategy):
    SHARED_STRATEGY.rho = rho
    return SHARED_STRATEGY


def modify_grid_value(rho, strategy):
    strategy.rho = rho
    return strategy


def modify_shared_array(rho, strategy):
    SHARED_ARRAY.fill(rho)
    return ArrayReinforcement(SHARED_ARRAY)


def modify_class_attribute(rho, strategy):
    ClassAttributeReinforcement.rho = rho
    return ClassAttributeReinforcement()


def modify_global(rho, strategy):
    global RHO
    RHO = rho
    return GlobalReinforcement()


def run_threaded_sweep(reinforcement, thread_count):
    def build(rng, index, strategy):
        return ap.UrnModel(reinforcement=reinforcement(RHOS[index], strategy), rng=rng)

    def measure(model):
        time.sleep(0.005)  # while other threads build
        return model.run(500).distinct

    grid = {"index": range(len(RHOS)), "strategy": ap.ConstantReinforcement(2)}
    with ThreadPoolExecutor(thread_count) as executor:
        return list(ap.sweep(build, grid, 1, 500, measure, 1, executor)["value"])


@pytest.mark.parametrize(
    "modify_state",
    [
        modify_shared_strategy,
        modify_grid_value,
        modify_shared_array,
        modify_class_attribute,
        modify_global,
    ],
)
def test_build_that_modifies_shared_state_gives_serial_results(modify_state):
    assert run_threaded_sweep(modify_state, 4) == run_threaded_sweep(modify_state, 1)


def test_unmodified_shared_state_keeps_runs_concurrent():
    barrier, strategy, graph = (
        threading.Barrier(2, timeout=60),
        ArrayReinforcement(np.ones(1)),
        nx.path_graph(3),
    )

    def build(rng):
        return ap.UrnModel(reinforcement=strategy, trigger=trigger, sharing=graph, rng=rng)

    trigger = ap.ConstantTrigger(3)
    with ThreadPoolExecutor(2) as executor:
        table = ap.sweep(build, {}, 4, 100, lambda model: barrier.wait(), 1, executor)
    assert sorted(table["value"]) == [0, 0, 1, 1]
