import runpy
import sys
import warnings
from pathlib import Path

import pytest

SCENARIO_DIRECTORY = Path(__file__).parents[2] / "scenarios"


@pytest.fixture(autouse=True)
def _isolate_scenario(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SCENARIO_DIRECTORY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)


@pytest.fixture
def run(monkeypatch):
    """Run a scenario with --quick in this process, which saves its imports."""

    def run(name, *options):
        script = str(SCENARIO_DIRECTORY / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, "--quick", *map(str, options)])
        runpy.run_path(script, run_name="__main__")

    return run
