"""Sweeps: the table, seeds, failures and resumption."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import adjpossible as ap
from adjpossible.experiments import FailedRunWarning, checkpoint
from adjpossible.support.hashing import compute_digest


def build(rng, rho=8, nu=4):
    return ap.presets.triggering(rho, nu, rng=rng)


def measure(model):
    return {"distinct": model.distinct, "seed": model.seed % 10**9}


def run_sweep(**changes):
    defaults = {"build": build, "grid": {"nu": [2, 4]}, "runs": 3, "draws": 200, "measure": measure}
    return ap.sweep(**defaults | {"rng": 1} | changes)


@pytest.fixture
def executed_models(monkeypatch):
    """The models that have run."""
    models, run = [], ap.UrnModel.run
    monkeypatch.setattr(ap.UrnModel, "run", lambda m, *a, **k: models.append(m) or run(m, *a, **k))
    return models


def test_table_has_one_row_and_seed_per_run():
    table = run_sweep(grid={"rho": [8, 3], "nu": [2, 4]}, runs=2)
    assert list(table) == ["rho", "nu", "replicate", "distinct", "seed"]
    assert table.iloc[:3, :3].to_numpy().tolist() == [[8, 2, 0], [8, 2, 1], [8, 4, 0]]
    assert table["seed"].nunique() == 8
    assert not set(run_sweep(rng=2)["seed"]) & set(run_sweep()["seed"])


def test_extended_grid_preserves_results_for_equal_values():
    old = run_sweep(grid={"rho": 8, "nu": [0.3, 2]})
    new = run_sweep(grid={"nu": np.array([5, 2.0, 0.1 * 3]), "rho": [np.int8(1), 8.0]}, runs=4)
    assert len(old.merge(new.round(9), on=["rho", "nu", "replicate", "seed"])) == len(old)


@pytest.mark.parametrize(
    ("measure_function", "columns", "rows"),
    [
        (lambda m: np.int64(m.distinct), ["value"], 6),
        (lambda m: pd.Series({"a": 1.5, "b": np.nan}), ["a", "b"], 6),
        (lambda m: {"nu": m.trigger.nu, "curve": np.arange(3)}, ["curve"], 6),
        (lambda m: pd.DataFrame({"t": [1, 2], "d": [1, 1]}), ["t", "d"], 12),
    ],
)
def test_measure_result_types_round_trip(measure_function, columns, rows, tmp_path):
    table = run_sweep(measure=measure_function, out=tmp_path)
    assert (list(table), len(table)) == (["nu", "replicate", *columns], rows)
    assert_frame_equal(run_sweep(measure=measure_function, out=tmp_path), table)


def test_lambdas_and_strategies_reach_process_pool(processes):
    grid = {"trigger": [ap.ConstantTrigger(2), ap.ConstantTrigger(5)], "get_users": lambda rng: 4}
    sweep = partial(
        run_sweep,
        build=lambda rng, trigger, get_users: ap.UrnModel(
            trigger=trigger, users=get_users(rng), rng=rng
        ),
        grid=grid,
        measure=lambda model: {"seed": model.seed % 10**9, "process": os.getpid()},
    )
    local, remote = sweep(), sweep(executor=processes)
    assert list(local["seed"]) == list(remote["seed"])
    assert os.getpid() not in set(remote["process"])


def test_failed_run_is_reported_and_retried(tmp_path, executed_models):
    with pytest.warns(FailedRunWarning, match=r"3 of 9 runs failed.*nu=-1, replicate 0: Param"):
        table = run_sweep(grid={"nu": [2, -1, 4]}, out=tmp_path)
    assert list(table["error"].notna()) == list(table["nu"] == -1)
    assert list(table["seed"].dropna()) == list(run_sweep()["seed"])
    executed_models.clear()
    corrected = run_sweep(
        build=lambda rng, nu: build(rng, 8, abs(nu)), grid={"nu": [2, -1]}, out=tmp_path
    )
    assert "error" not in corrected
    assert sorted(model.trigger.nu for model in executed_models) == [1, 1, 1, 2, 2, 2]


def test_unpicklable_error_does_not_break_pool(processes):
    class UnpicklableError(Exception):
        def __init__(self, prefix, suffix):
            super().__init__(prefix + suffix)

    def fail_for_small_nu(model):
        if model.trigger.nu == 2:
            raise UnpicklableError("too ", "small")
        return 1

    with pytest.warns(FailedRunWarning, match="3 of 6.*UnpicklableError: too small"):
        run_sweep(measure=fail_for_small_nu, executor=processes)


def test_resume_executes_only_missing_runs(tmp_path, executed_models):
    seed = run_sweep(out=tmp_path / "new", rng=None).attrs["seed"]
    executed_models.clear()
    extended = run_sweep(out=tmp_path / "new", rng=None, grid={"nu": [2, 3, 4]}, runs=4)
    assert len(executed_models) == 6
    assert_frame_equal(extended, run_sweep(rng=seed, grid={"nu": [2, 3, 4]}, runs=4))


def test_state_modified_by_runs_does_not_invalidate_store(tmp_path):
    calls = []
    for _ in range(2):
        run_sweep(measure=lambda model: calls.append(1) or model.distinct, out=tmp_path)
    assert len(calls) == 6


def test_truncated_line_repeats_only_its_run(tmp_path, executed_models):
    expected = run_sweep(out=tmp_path)
    lines = tmp_path / "runs.jsonl"
    lines.write_bytes(lines.read_bytes()[:-9])
    for _ in range(2):
        assert_frame_equal(run_sweep(out=tmp_path), expected)
    assert len(executed_models) == 7


@pytest.mark.parametrize(
    "change",
    [
        {"rng": 2},
        {"draws": 201},
        {"grid": {"rho": [2, 4]}},
        {"build": partial(build, rho=3)},
        {"build": lambda rng, nu: build(rng, 8 if nu == 2 else 3, nu), "runs": 1},
        {"measure": lambda model: model.distinct},
        {"measure": lambda model: 1 / 0},
    ],
)
def test_different_study_is_rejected_and_store_is_preserved(change, tmp_path):
    expected = run_sweep(out=tmp_path)
    with pytest.raises(ValueError, match="belongs to another study"):
        run_sweep(out=tmp_path, **change)
    assert_frame_equal(run_sweep(out=tmp_path), expected)


def test_changed_variable_invalidates_store(tmp_path):
    settings = {"rho": 8}
    sweep = partial(run_sweep, build=lambda rng, nu: build(rng, settings["rho"], nu), out=tmp_path)
    sweep()
    settings["rho"] = 2
    with pytest.raises(ValueError, match="another study"):
        sweep()


def test_foreign_directory_is_not_modified(tmp_path):
    (notes := tmp_path / "study.txt").write_text("mine")
    for out in tmp_path, notes:
        with pytest.raises(FileExistsError, match=r"has no study\.json"):
            run_sweep(out=out)
    notes.rename(tmp_path / "study.json")
    with pytest.raises(ValueError, match="not a sweep header"):
        run_sweep(out=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_interrupt_stores_only_finished_runs(tmp_path):
    def interrupt_at_nu_4(model):
        if model.trigger.nu == 4:
            raise KeyboardInterrupt
        return measure(model)

    with ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt):
        run_sweep(measure=interrupt_at_nu_4, out=tmp_path, executor=executor)
    assert len((tmp_path / "runs.jsonl").read_text().splitlines()) == 3
    assert_frame_equal(run_sweep(out=tmp_path), run_sweep())


def test_edit_that_changes_one_run_is_detected(tmp_path):
    seeds = run_sweep(runs=10)["seed"]
    run_sweep(runs=10, measure=lambda model: model.seed % 10**9 >= 0, out=tmp_path)
    for seed in seeds[[0, 4, 19]]:
        edited = partial(lambda seed, model: model.seed % 10**9 != seed, seed)
        for _ in range(2):  # the runs that matched do not validate the others
            with pytest.raises(ValueError, match="another study"):
                run_sweep(runs=10, measure=edited, out=tmp_path)


def test_verifying_some_runs_does_not_validate_others(tmp_path):
    first = set(run_sweep(runs=1)["seed"])
    run_sweep(measure=lambda model: True, out=tmp_path)
    edited = partial(run_sweep, measure=lambda model: model.seed % 10**9 in first, out=tmp_path)
    assert edited(runs=1)["value"].all()
    with pytest.raises(ValueError, match="another study"):
        edited()


@pytest.mark.parametrize(("same_code", "repeated"), [(False, 6), (True, 0)])
def test_equivalent_edit_is_verified_once_unless_same_code(
    same_code, repeated, tmp_path, executed_models
):
    expected = run_sweep(out=tmp_path)
    edited = partial(run_sweep, measure=lambda model: measure(model), out=tmp_path)
    assert_frame_equal(edited(same_code=same_code), expected)
    assert_frame_equal(edited(), expected)
    assert_frame_equal(run_sweep(out=tmp_path, grid={"nu": [2.0, np.int8(4)]}), expected, False)
    assert len(executed_models) == 6 + repeated


def test_new_version_repeats_runs(tmp_path, executed_models, monkeypatch):
    run_sweep(out=tmp_path)
    monkeypatch.setattr(checkpoint, "__version__", "99")
    run_sweep(out=tmp_path)
    assert len(executed_models) == 12


def test_graphs_with_different_weights_are_distinct_points():
    graphs = [nx.Graph([(0, 1, {"weight": weight})]) for weight in (1, 2)]
    table = run_sweep(build=lambda rng, graph: build(rng), grid={"graph": graphs})
    assert table["seed"].nunique() == 6


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_sweep_resumes_after_kill(tmp_path):
    script = """
import os, time, adjpossible as ap
def measure(model):
    print(model.trigger.nu, flush=True)
    time.sleep(600 * (model.trigger.nu == 4 and os.path.exists("hang")))
    return model.seed % 10**9
build = lambda rng, nu: ap.presets.triggering(8, nu, rng=rng)
ap.sweep(build, {"nu": [2, 4]}, 3, 200, measure, 1, out="out").to_csv("table.csv")
"""
    command, lines = [sys.executable, "-uc", script], tmp_path / "out/runs.jsonl"
    (tmp_path / "hang").touch()
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            lines.exists() and lines.read_text().count("\n") == 3
        ):
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    (tmp_path / "hang").unlink()
    assert "".join(subprocess.check_output(command, cwd=tmp_path, text=True).split()) == "444"
    assert list(pd.read_csv(tmp_path / "table.csv")["value"]) == list(run_sweep()["seed"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"nu": []}}, "no point"),
        ({"grid": {"nu": [2, 2.0]}}, "twice"),
        ({"runs": 1e12}, "runs need at least"),
        ({"grid": {"nu": range(10**12)}}, "runs need at least"),
        ({"grid": dict.fromkeys("abcdef", range(100))}, "runs need at least"),
        ({"grid": [2, 4]}, "grid must be"),
        ({"grid": {"replicate": [1]}}, "Rename"),
        ({"grid": {"mu": [1]}}, "Every run failed.*'mu'"),
        ({"measure": "distinct"}, "function of a model"),
        ({"measure": lambda model: None}, "returned None"),
        ({"measure": ap.heaps}, "not a Heaps"),
        ({"measure": lambda model: {"nu": 0.5}}, "already a column"),
    ],
)
def test_invalid_arguments_create_no_files(change, message, tmp_path):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        run_sweep(out=tmp_path / "out", **change)
    assert not list(tmp_path.iterdir())


def test_digest_depends_on_value_not_identity():
    def values():
        np.random.random()
        plain = [None, True, 1, "1", 1.5, 2**70, 2**70 + 1, (1, 2), (2, 1), {"a": 1}, {"b", "c"}]
        callables = [stats.expon(1), stats.expon(2), np.sin, np.cos, lambda: 1, lambda: 2]
        closures = map(lambda n: lambda: n, (1, 2))
        urns = [ap.Urn(3), ap.Urn(4), ap.Urn, ap.SemanticUrn, nx.path_graph(3), nx.star_graph(2)]
        return [*plain, *callables, *closures, *urns, np.arange(2000), np.arange(2000) % 1999]

    first = list(map(compute_digest, values()))
    assert first == list(map(compute_digest, values()))
    assert len(set(first)) == len(first)
