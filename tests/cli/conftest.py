import gc
import json
from typing import NamedTuple

import numpy as np
import pytest

from adjpossible.cli import main


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # so that the command's own setting is undone
    yield tmp_path
    gc.unfreeze()


@pytest.fixture
def run_command(capsys):
    def run(line, *arguments, rank=False):
        if line.startswith("analyze") and not (rank or "compare" in line):
            line += " --no-compare"  # the ranking takes longer than all other analyses
        status = main([*line.split(), *map(str, arguments)])
        return CommandResult(status, *capsys.readouterr())

    return run


@pytest.fixture
def run_json(run_command):
    """Run a command without plots, and return its JSON."""

    def run(line, *arguments, **options):
        no_report = " --no-report" if line.startswith(("analyze", "fit")) else ""
        result = run_command(f"{line} --json --no-figure{no_report}", *arguments, **options)
        assert result.status == 0, result.stderr
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return run


@pytest.fixture
def run_failing(run_command, directory):
    """Run a command that must fail without writing a file, and return its one-line error."""

    def run(line, *arguments):
        paths_before = set(directory.rglob("*"))
        status, stdout, stderr = run_command(line, *arguments)
        assert status and not stdout and len(stderr.splitlines()) == 1, stderr
        assert stderr.startswith("adjpossible: error: ") and "ADJPOSSIBLE_TRACEBACK" not in stderr
        assert set(directory.rglob("*")) == paths_before
        return stderr

    return run


@pytest.fixture
def write_book(directory):
    def write(filename, length=2000, seed=0):
        ranks = np.random.default_rng(seed).zipf(1.5, length)
        words = [str(rank).translate(str.maketrans("0123456789", "abcdefghij")) for rank in ranks]
        (directory / filename).parent.mkdir(exist_ok=True)
        (directory / filename).write_text(" ".join(words))
        return words

    return write
