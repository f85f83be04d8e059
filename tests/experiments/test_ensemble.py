"""Ensembles: seeds, executors, memory and errors."""

import gc
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adjpossible as ap
from adjpossible.events import Column, Tally, as_tally
from adjpossible.experiments import ensembles, workers
from adjpossible.experiments.ensembles import CompressedTally


def build_plain_model(rng):
    return ap.presets.triggering(8, 4, 5, rng=rng)


def list_histories(runs):
    return [list(run.history) for run in runs]


@pytest.fixture
def no_stored_histories(monkeypatch):
    monkeypatch.setattr(ensembles, "MAX_HISTORY_BYTES", 0)


def test_runs_match_exact_moments_and_reject_wrong_model():
    distinct = np.array([run.distinct for run in ap.ensemble(build_plain_model, 400, 2000, rng=1)])
    expected, wrong = ap.theory.distinct(2000, 8, 4, 5), ap.theory.distinct(2000, 8, 4.5, 5)
    assert (
        abs(distinct.mean() - expected.mean)
        < 4 * expected.std / 20
        < abs(distinct.mean() - wrong.mean)
    )
    assert distinct.std() == pytest.approx(expected.std, rel=0.15)


def test_seed_reproduces_ensemble_and_prefix():
    runs = ap.ensemble(build_plain_model, 5, 200)
    assert list_histories(ap.ensemble(build_plain_model, 3, 200, runs.seed)) == list_histories(
        runs[:3]
    )
    assert (
        len({tuple(run.history) for run in [*runs, *ap.ensemble(build_plain_model, 5, 200)]}) == 10
    )


def test_runs_are_independent_of_executor(processes):
    def collect_events(executor):
        nu = 3
        runs = ap.ensemble(
            lambda rng: ap.presets.triggering(rng.uniform(2, 9), nu, users=3, rng=rng),
            4, 300, 7, executor,
        )  # fmt: skip
        return pd.concat([run.events.assign(rho=run.parameters.rho) for run in runs])

    expected = collect_events(None)
    assert expected["rho"].nunique() == 4
    with ThreadPoolExecutor(3) as threads:
        for executor in threads, processes, threads:
            pd.testing.assert_frame_equal(collect_events(executor), expected)


def test_analyzers_give_equal_results_without_stored_histories(monkeypatch):
    def analyze():
        runs = ap.ensemble(lambda rng: ap.presets.semantic(5, 4, users=4, rng=rng), 4, 2000, 2)
        shuffled = [ap.taylor(runs, shuffle=s, rng=1).table for s in (None, "within", "global")]
        per_run = [
            ap.heaps(runs[1], 2).table,
            ap.zipf(runs[2]).table,
            ap.individuals(runs[-1]).table,
        ]
        return [
            *shuffled,
            *per_run,
            ap.clustering(runs, rng=1).entropy,
            runs[0].by_user()[2].events,
        ]

    stored = analyze()
    monkeypatch.setattr(ensembles, "MAX_HISTORY_BYTES", 0)
    for table, expected in zip(analyze(), stored, strict=True):
        pd.testing.assert_frame_equal(table, expected)


def test_taylor_does_not_retain_or_repeat_models(no_stored_histories, monkeypatch):
    models = []
    runs = ap.ensemble(
        lambda rng: models.append(weakref.ref(m := build_plain_model(rng))) or m, 6, 500, 1
    )
    gc.collect()
    assert [model() for model in models] == [None] * 6
    monkeypatch.delattr(ap.UrnModel, "run")
    for shuffle in None, "within", "global":
        assert ap.taylor(runs, shuffle=shuffle).runs == 6


def test_large_models_are_freed_after_each_run(monkeypatch):
    monkeypatch.setattr(workers, "MIN_DRAWS_FOR_GC", 0)
    monkeypatch.setattr(workers, "LARGE_MODEL_BYTES", 0)
    monkeypatch.setattr("os.process_cpu_count", lambda: 1)
    alive, counts = weakref.WeakSet(), []

    def build(rng):
        counts.append(len(alive))
        alive.add(model := build_plain_model(rng))
        return model

    ap.sweep(build, {}, 4, 100, lambda model: model.distinct)
    assert counts == [0] * 4
    assert gc.get_freeze_count() == 0


def test_repeated_run_uses_original_loop_variable(no_stored_histories):
    results = []
    for nu in 2, 6:
        results.append(ap.ensemble(lambda rng: ap.presets.triggering(8, nu, rng=rng), 1, 300))  # noqa: B023
    assert [runs[0].model().trigger.nu for runs in results] == [2, 6]


def test_member_rerun_uses_its_sampled_rules(processes):
    def build(rng):
        return ap.presets.triggering(rng.uniform(2, 9), rng=rng)

    for executor in None, processes:
        for run in ap.ensemble(build, 2, 200, 1, executor):
            for source in run, run.history:
                first, same, other = map(as_tally(source).rerun, (5, 5, 6))
                assert (first.draws, first.reinforcement.rho) == (0, run.parameters.rho)
                first, same, other = list_histories(
                    model.run(200) for model in (first, same, other)
                )
                assert first == same != other


def test_member_retains_source_column(processes):
    class SourceColumnModel(ap.UrnModel):
        @property
        def history(self):
            element = super().history.element
            return ap.History(element, source=Column.from_items(range(self.draws)))

    [run] = ap.ensemble(lambda rng: SourceColumnModel(rng=rng), 1, 50, 1, processes)
    assert list(run.events["source"]) == list(range(50))


def test_irreproducible_run_raises(no_stored_histories):
    lock, seeds = threading.Lock(), iter(range(9))

    def build(rng):
        with lock:
            return ap.UrnModel(sharing=nx.gnm_random_graph(9, 12, next(seeds)), rng=rng)

    with pytest.raises(ValueError, match="seed=rng"):
        ap.clustering(ap.ensemble(build, 1, 500, 1))


def test_unrecorded_runs_raise_when_history_is_required():
    runs = ap.ensemble(lambda rng: ap.UrnModel(record=False, rng=rng), 5, 1000, 1)
    assert ap.taylor(runs).runs == 5
    with pytest.raises(ValueError, match="record=True"):
        ap.clustering(runs)


def test_failure_names_run_and_retains_finished_runs():
    nus = iter([4, 4, -3])
    with ThreadPoolExecutor(1) as first, pytest.raises(ValueError, match="nu must") as caught:
        ap.ensemble(lambda rng: ap.presets.triggering(8, next(nus), 5, rng=rng), 3, 100, 1, first)
    assert "run 2" in caught.value.__notes__[0]
    assert list_histories(caught.value.finished) == list_histories(
        ap.ensemble(build_plain_model, 2, 100, 1)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"build": ap.UrnModel()}, "function that returns a model"),
        ({"build": lambda rng: None}, "must return an UrnModel"),
        ({"build": lambda rng: ap.UrnModel(rng=1)}, "ignored its rng"),
        ({"build": lambda rng: ap.UrnModel()}, "ignored its rng"),
        ({"runs": 0}, "runs must"),
        ({"runs": 1e9}, "1,000,000,000 runs need at least"),
        ({"draws": 1.5}, "draws must"),
        ({"executor": ThreadPoolExecutor}, "get_executor"),
    ],
)
def test_invalid_arguments_raise(change, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        ap.ensemble(**{"build": build_plain_model, "runs": 2, "draws": 10} | change)


def test_progress_bar_is_optional(capsys):
    ap.ensemble(build_plain_model, 3, 10)
    assert not capsys.readouterr().err
    ap.ensemble(build_plain_model, 3, 10, progress=True)
    assert "/3" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_interrupt_stops_active_runs_without_main_guard(tmp_path):
    (script := tmp_path / "study.py").write_text(
        "import signal, adjpossible as ap\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "ap.UrnModel().run(10**5)\n"
        "def build(rng):\n"
        "    print(flush=True)\n"
        "    return ap.presets.polya(record=False, rng=rng)\n"
        "ap.ensemble(build, 100, 10**12)\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2**62), st.integers(1, 2**40), st.integers(1, 2**40))))
def test_tally_compression_round_trips(rows):
    elements, counts, gaps = np.array(rows, np.int64).reshape(-1, 3).T
    tally = CompressedTally(Tally(9, elements, counts, gaps.cumsum())).decompress()
    assert np.array_equal(
        [tally.elements, tally.counts, tally.first_times], [elements, counts, gaps.cumsum()]
    )


@pytest.mark.parametrize("processes", [1, 2])
def test_mesa_batch_run(processes):
    triggers = [ap.ConstantTrigger(2), ap.ConstantTrigger(9)]
    rows = mesa.batch_run(
        ap.UrnModel,
        {"trigger": triggers, "users": 3},
        max_steps=20,
        number_processes=processes,
        display_progress=False,
        rng=[1, 2],
    )
    assert len({(row["trigger"].nu, row["rng"]) for row in rows}) == len(rows) == 4
    for row in rows:
        model = ap.UrnModel(trigger=row["trigger"], users=3, rng=row["rng"]).run(row["draws"])
        assert row["draws"] >= 60
        assert row["distinct"] == model.distinct
