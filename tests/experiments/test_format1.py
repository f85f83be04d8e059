"""Sweep directories written by 0.1.0 load completely and resume."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from pandas.testing import assert_frame_equal

import adjpossible as ap
from adjpossible.experiments import EarlierVersionWarning, read_sweep
from adjpossible.support.hashing import DigestHasher

FIXTURE_DIRECTORY = Path(__file__).parent / "format-1"
pytestmark = [pytest.mark.filterwarnings("ignore::adjpossible.experiments.EarlierVersionWarning")]


@pytest.fixture
def fixture_script(tmp_path, monkeypatch):
    shutil.copytree(FIXTURE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return SimpleNamespace(**runpy.run_path("study.py"))


def run_network_sweep(fixture_script, **changes):
    defaults = {
        "build": fixture_script.build,
        "grid": fixture_script.GRID,
        "runs": 3,
        "draws": 300,
        "measure": fixture_script.measure,
    }
    return ap.sweep(**defaults | changes, out="network")


def read_stored_column(name, column):
    lines = map(json.loads, (FIXTURE_DIRECTORY / name / "runs.jsonl").read_text().splitlines())
    runs = sorted((str(line["point"]), line["replicate"], line["rows"]) for line in lines)
    return [rows[0][column] for *_, rows in runs]


def test_format1_sweep_loads_and_resumes(fixture_script, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(EarlierVersionWarning, match="6 of these 6"):
        patch.delattr(ap.UrnModel, "run")
        table = run_network_sweep(fixture_script, same_code=True)
    assert list(table) == ["trigger", "sharing", "replicate", "distinct", "many"]
    assert list(table["distinct"]) == read_stored_column("network", "distinct")
    assert table.attrs["seed"] == 1
    with pytest.warns(EarlierVersionWarning, match="6 of these 10"):
        extended = run_network_sweep(fixture_script, runs=5)
    assert_frame_equal(extended[extended["replicate"] < 3].reset_index(drop=True), table)
    assert_frame_equal(run_network_sweep(fixture_script, runs=5), extended)
    lines = Path("network/runs.jsonl").read_text()
    assert lines.startswith((FIXTURE_DIRECTORY / "network/runs.jsonl").read_text())


@pytest.mark.parametrize("opened_before", [False, True])
def test_changed_code_requires_same_code(fixture_script, opened_before):
    if opened_before:
        run_network_sweep(fixture_script, same_code=True)
    before = Path("network/runs.jsonl").read_bytes()
    with pytest.raises(ValueError, match="same_code=True"):
        run_network_sweep(fixture_script, measure=lambda model: fixture_script.measure(model))
    assert Path("network/runs.jsonl").read_bytes() == before
    table = run_network_sweep(
        fixture_script, measure=lambda model: fixture_script.measure(model), same_code=True
    )
    assert list(table["distinct"]) == read_stored_column("network", "distinct")


def test_redefined_measure_cannot_be_extended(fixture_script):
    study = fixture_script.plain, {"rho": [6, 8.5]}
    table = ap.sweep(*study, 2, 5000, fixture_script.exponent, out="zipf", same_code=True)
    assert list(table["value"]) == read_stored_column("zipf", "value")
    with pytest.raises(ValueError, match="zipf was defined differently"):
        ap.sweep(*study, 3, 5000, fixture_script.exponent, out="zipf")


@pytest.mark.parametrize(
    ("strategy", "name"),
    [
        (ap.Urn(10), "df18bfc1ba43c1324f3c08e13f64b163"),
        (ap.SemanticUrn(10, eta=0.6), "7089ed8e77259e1151e7e100d4f4495d"),
        (ap.SimonUrn(0.1, decay=0), "51a8a720f87f571d16cddaa83b02dd5b"),
        (ap.ConstantReinforcement(8), "b3a56375e89bb8482de0d8379a979dd2"),
        (ap.NoTrigger(), "ba0d85f35cb25f8052fb7f369eecaa23"),
    ],
)
def test_point_ids_of_strategies_are_stable(strategy, name):
    """An id hashes the names of the class and of its attributes."""
    assert DigestHasher(include_edge_data=False).hash({"x": strategy}) == name


def test_newer_format_raises(fixture_script):
    header = Path("network/study.json")
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 99}))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        run_network_sweep(fixture_script)


def test_read_sweep_returns_each_format1_run_once(fixture_script):
    before = Path("network/runs.jsonl").read_bytes()
    table = read_sweep("network")
    assert Path("network/runs.jsonl").read_bytes() == before
    assert list(table) == ["trigger", "sharing", "replicate", "distinct", "many"]
    assert list(table["distinct"]) == read_stored_column("network", "distinct")
    run_network_sweep(fixture_script, same_code=True)
    assert_frame_equal(read_sweep("network"), table)
