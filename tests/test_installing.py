"""The package as a user gets it: from a git URL, without extras, outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
USER_SCRIPT = """
import adjpossible as ap

class Fatigue(ap.Reinforcement):
    def copies(self, draw: ap.Draw) -> float:
        return 8 / (1 + draw.count)

class Careless(ap.Trigger):
    def opens(self, draw: ap.Draw) -> str:  # type: ignore[override]
        return draw.tyme  # type: ignore[attr-defined, no-any-return]

model: ap.UrnModel = ap.UrnModel(reinforcement=Fatigue(), rng=1).run(100)
exponent: float = ap.heaps(model).exponent
ap.UrnModel(shareing="shared")  # type: ignore[arg-type]
"""


def run_command(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs packages; set CI=true to run it")
def test_a_wheel_from_a_git_url_works_without_a_writable_cache(tmp_path):
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    run_command(python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}")
    [wheel] = tmp_path.glob("*.whl")
    assert "adjpossible/py.typed" in zipfile.ZipFile(wheel).namelist()
    run_command(python, "-m", "pip", "install", "--no-compile", wheel)

    # A file in place of each cache directory stops even root from writing there.
    [package] = (tmp_path / "venv").glob("lib/*/site-packages/adjpossible")
    for directory in {file.parent for file in package.rglob("*.py")}:
        (directory / "__pycache__").touch()
    (tmp_path / "home").touch()
    inherited = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    options = {"cwd": tmp_path, "env": inherited | {"HOME": str(tmp_path / "home")}}
    command = python.with_name("adjpossible")
    assert json.loads(run_command(command, "simulate", "--draws", "20000", "--json", **options))
    run_command(command, "analyze", ROOT / "docs" / "model.md", **options)
    assert list(tmp_path.glob("*.html"))
    failure = subprocess.run([command, "viz"], capture_output=True, text=True, **options)
    assert failure.returncode != 0 and "[viz]" in failure.stderr

    (tmp_path / "script.py").write_text(USER_SCRIPT)
    strict = "--strict", "--python-executable", python
    run_command(sys.executable, "-m", "mypy", *strict, "script.py", cwd=tmp_path)
