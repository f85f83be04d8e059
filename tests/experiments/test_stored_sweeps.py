"""Point ids, `read_sweep`, and user code that relies on Python 3.15."""

import runpy
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import adjpossible as ap
from adjpossible.experiments import read_sweep
from adjpossible.support.hashing import compute_digest
from tests.compiler.harness import execute_cell

FORMAT2_DIRECTORY = Path(__file__).parent / "format-2"


def build(rng, nu):
    return ap.presets.triggering(8, nu() if callable(nu) else nu, rng=rng)


def get_seed(model):
    return model.seed % 10**9


def test_read_sweep_returns_table_without_modifying_directory(tmp_path):
    expected = ap.sweep(build, {"nu": [np.int64(2), 10]}, 3, 50, get_seed, rng=1, out=tmp_path)
    log = tmp_path / "runs.jsonl"
    log.write_bytes(contents := log.read_bytes() + b'{"point": {"nu"')
    assert_frame_equal(table := read_sweep(tmp_path), expected)
    assert (table.attrs["seed"], log.read_bytes()) == (1, contents)
    with pytest.raises(FileNotFoundError, match=r"no study\.json"):
        read_sweep(tmp_path / "absent")


def test_lambda_digest_depends_on_source_only():
    function = lambda x: x + 1  # noqa: E731
    others = [lambda x: x - 1, lambda x: x + 2, lambda x: lambda x: x + 1, lambda x: x + 1]
    digests = list(map(compute_digest, others))
    assert len(set(digests)) == 4
    assert compute_digest(function) == digests[-1] == compute_digest(others[2](0))
    assert digests[-1] == "ae9b23638b04c99e94c23f4bc658a9d3"  # seeds derive from it
    # Python compiles a call on a name differently if the module imports that name.
    first, second = (
        execute_cell(f"{header}\nf = lambda x: np.sqrt(x)\n", {"np": np})["f"]
        for header in ("import numpy as np", "")
    )
    assert first.__code__.co_code != second.__code__.co_code
    assert compute_digest(first) == compute_digest(second)


def test_lambdas_without_source_are_distinct_points():
    grid = {"nu": eval("[lambda: 2, lambda: 3]")}
    assert ap.sweep(build, grid, 2, 10, get_seed, rng=1)["value"].nunique() == 4


@pytest.mark.parametrize("same_code", [False, True])
def test_format2_sweep_with_lambdas_resumes(same_code, tmp_path, monkeypatch):
    out = shutil.copytree(FORMAT2_DIRECTORY / "lambdas", tmp_path / "out")
    study = runpy.run_path(str(FORMAT2_DIRECTORY / "study.py"))
    stored = read_sweep(out)
    grid = study["GRID"] | {"get_nu": [lambda rho: 1, *reversed(study["GRID"]["get_nu"])]}
    sweep = partial(ap.sweep, study["build"], grid, 3, 100, study["measure"], out=out)
    table = sweep(same_code=same_code)
    assert len(stored) == len(table.merge(stored, on=["rho", "replicate", "nu", "seed"])) == 8
    assert list(table["nu"]) == [point.get_nu(point.rho) for point in table.itertuples()]
    assert len(read_sweep(out)) == len(table) == 18
    monkeypatch.delattr(ap.UrnModel, "run")
    assert_frame_equal(sweep(), table)


def test_lazy_imports_and_deferred_annotations_reach_process_pool(processes):
    source = """
import dataclasses
import adjpossible as ap
lazy import absent, wsgiref.headers, wsgiref.util
lazy from math import tau

@dataclasses.dataclass
class Settings:
    nu: Undefined

def build(rng: Undefined, nu):
    assert wsgiref.headers.Headers and wsgiref.util.guess_scheme or absent
    return ap.presets.triggering(tau, Settings(nu).nu, rng=rng)
"""
    exec(source, namespace := {"__name__": "__main__"})
    measure = lambda model: model.reinforcement.rho  # noqa: E731
    table = ap.sweep(namespace["build"], {"nu": 2}, 1, 10, measure, executor=processes)
    assert list(table["value"]) == [2 * np.pi]
