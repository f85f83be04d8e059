"""The command from start to exit, beside the time that Python takes to import its libraries."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

LIBRARIES = "import matplotlib.figure, mesa, numba, pandas, scipy.optimize"
SCRIPT = """import adjpossible as ap
def build(rng, nu, n0): return ap.presets.triggering(rho=1, nu=nu, n0=n0, rng=rng)
ranges = {"nu": (0.1, 2), "n0": (1, 1000)}
"""
MODELS = (
    "--model reinforced_walk --graph small-world --nodes 10000",
    "--model triggering_walk",
    "--model social",
    "--model interacting --gamma 0.5,0.1;0.2,0.4 --w 0.7,0.2;0.3,0.8",
    "--model recency",
    "--sharing karate --weight weight",
)


def time_python(directory, *arguments, repeats=3, environment=None):
    """Return the shortest of `repeats` runs. The first may compile."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=directory,
            env=os.environ | (environment or {}),
            check=True,
            capture_output=True,
        )
        durations.append(time.perf_counter() - start)
    return min(durations)


def write_inputs(directory, draws):
    rng = np.random.default_rng(1)
    ranks = pd.Series(rng.zipf(1.7, draws)).astype(str)
    words = ranks.str.translate(str.maketrans("0123456789", "abcdefghij"))
    (directory / "text.txt").write_text(" ".join(words))
    log = {"user": rng.integers(1000, size=draws), "time": rng.permutation(draws), "item": words}
    pd.DataFrame(log).to_csv(directory / "log.csv", index=False)


def measure(quick, data):
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)

        def time_command(line, *arguments, **options):
            return time_python(directory, "-m", "adjpossible", *line.split(), *arguments, **options)

        yield "adjpossible --help", time_command("--help"), "s", "no numba, Mesa or pandas import"
        yield "importing the libraries alone", time_python(directory, "-c", LIBRARIES), "s", ""
        later = time_command("simulate --seed 1")
        yield "a second simulate", later, "s", "no compilation"
        cold = {"NUMBA_CACHE_DIR": str(directory / "empty")}
        first = time_command("simulate --seed 1", repeats=1, environment=cold)
        yield "the first simulate", first, "s", ""
        yield "the first simulate over a later one", first / later, "×", "≤ 5"
        yield "simulate --json --no-figure", time_command("simulate --json --no-figure"), "s", ""
        (directory / "mine.py").write_text(SCRIPT)
        for draws in [10**5] if quick else [10**4, 10**5, 10**6, 10**7]:
            write_inputs(directory, draws)
            for label, line in {
                "analyze a text": "analyze text.txt",
                "analyze --no-compare a text": "analyze text.txt --no-compare",
                "analyze a log": "analyze log.csv --element item --user user --time time",
                "fit a script's urn to a text": "fit mine.py text.txt",
            }.items():
                if draws < 10**7 or line.startswith("analyze"):
                    yield f"{label} of {draws:,} draws", time_command(line, repeats=2), "s", ""
            if draws == 10**4:
                durations = time_command("analyze text.txt --compare", repeats=1)
                yield f"analyze --compare a text of {draws:,} draws", durations, "s", ""
        if data:
            book = data.resolve() / "david-copperfield.txt"
            yield "analyze David Copperfield", time_command("analyze", book), "s", ""
        sizes = ["--draws 1e4"] if quick else ["--draws 1e4", "--draws 1e6"]
        lines = [f"{model} {size}" for model in MODELS for size in sizes]
        if not quick:
            lines += "--draws 1e8", "--eta 0.5", "--sharing scale-free --users 1000"
        for line in lines:
            yield f"simulate {line}", time_command(f"simulate --seed 1 {line}", repeats=2), "s", ""
