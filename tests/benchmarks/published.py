"""The published models through `run`, with the history kept, as speed over a C program's."""

import gc
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import networkx as nx

import adjpossible as ap

DRAWS = 10**6
# The C program's arguments, and whether novelties are few or many.
CASES = [
    ("walk", 10, 5, 7, "few"),
    ("walk", 10, 10, 15, "some"),
    ("walk", 10, 15, 15, "many"),
    ("social", 21, 7, 0, "few"),
    ("social", 5, 5, 0, "many"),
]


def time_call(call):
    gc.collect()
    start = time.process_time()
    call()
    return time.process_time() - start


def build_model(kind, rho, nu, nu2, seed):
    if kind == "walk":
        return ap.presets.triggering_walk(rho, nu, nu2, rng=seed)
    return ap.presets.social(rho, nu, "fixed", rng=seed)


def compare_with_c(runs):
    if not shutil.which("cc"):
        print("skipped: the baseline needs a C compiler, cc", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as directory:
        program, source = Path(directory, "published"), Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O3", "-march=native", source, "-o", program], check=True)
        ratios = []
        for *case, novelties in CASES:
            build_model(*case, 0).run(1000)
            measured, reference_values = [], []
            for seed in range(runs):
                command = [str(word) for word in (program, *case, DRAWS, seed)]
                reference_values.append(float(subprocess.check_output(command).split()[0]))
                measured.append(time_call(partial(build_model(*case, seed).run, DRAWS)))
            ratios.append(median(reference_values) / median(measured))
            description = "{}, ρ={}, ν={}".format(*case) + f", ν₂={case[3]}" * (case[0] == "walk")
            unit = f"× ({median(measured) / DRAWS * 1e9:.0f} ns a draw)"
            yield f"{description}: {novelties} novelties", ratios[-1], unit, "0.5"
        yield "geometric mean", geometric_mean(ratios), "×", "1"


def measure_peak_memory():
    script = f"""
import adjpossible as ap
from tests.benchmarks._peak import get_peak_memory
ap.presets.social(5, 5, "fixed", rng=0).run({DRAWS})
print(get_peak_memory())
"""
    return int(subprocess.check_output([sys.executable, "-c", script]))


def measure(quick, data):
    yield from compare_with_c(3 if quick else 7)
    if sys.platform == "linux":
        yield "peak memory, 1e6 calls at ρ=ν=5", measure_peak_memory() / 1e9, "GB", "under 1"

    ap.presets.reinforced_walk(nx.cycle_graph(3)).run(1)
    start = time.process_time()
    graph = nx.watts_strogatz_graph(10**5 if quick else 10**6, 4, 0.1, seed=0)
    building = time.process_time() - start
    starting = time_call(lambda: ap.presets.reinforced_walk(graph).run(1))
    yield f"starting a walk on {len(graph):,} nodes", building / starting, "× building them", "1"

    others = {
        "edge-reinforced walk, ρ=2": partial(ap.presets.reinforced_walk, graph, 2),
        "social urns, weighted, ρ=ν=5": ap.presets.social,
        "social urns, caller, ρ=21, ν=7": partial(ap.presets.social, 21, 7, "caller"),
        "two interacting processes": partial(
            ap.presets.interacting, [[0.4, 0.1], [0.1, 0.3]], [[0.7, 0.4], [0.3, 0.6]]
        ),
        "short memory": ap.presets.recency,
    }
    for description, preset in others.items():
        preset().run(1000)
        yield (
            description,
            time_call(partial(preset(rng=0).run, DRAWS)) / DRAWS * 1e9,
            "ns a draw",
            "",
        )
