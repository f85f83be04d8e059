"""Each scenario from the command line: with --quick, and otherwise at full size too."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(quick, data):
    for script in sorted((Path(__file__).parents[2] / "scenarios").glob("[!_]*.py")):
        if "real" in script.stem and data is None:
            continue
        for size in [["--quick"]] if quick else [["--quick"], []]:
            with tempfile.TemporaryDirectory() as out:
                options = [*size, "--out", out, *(["--data", data] if data else [])]
                start = time.perf_counter()
                subprocess.run([sys.executable, script, *options], check=True, capture_output=True)
                taken = time.perf_counter() - start
            goal = "< 20" if size else "< 60" if script.stem == "tria2020_fig1_taylor" else ""
            yield " ".join([script.stem, *size]), taken, "s", goal
