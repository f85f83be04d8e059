"""Models through `run`, as speed over a C program's plain urn with the same ρ, ν and N0."""

import gc
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import networkx as nx

import adjpossible as ap


class Novelty(ap.Reinforcement):
    def __init__(self, rho):
        self.rho = rho

    def copies(self, draw):
        return self.rho * (1 + 1 / (1 + draw.count))


class Random(ap.Trigger):
    def __init__(self, nu):
        self.nu = nu

    def opens(self, draw):
        return 1 + draw.rng.poisson(self.nu)


class Forgetful(ap.Urn):
    def weight(self, candidate, last):
        return 1.0 if candidate.idle < 1000 else 0.5


def iterate_variants(rho, nu, n0):
    """Yield each model's name, its goal, and its differences from the plain urn."""
    yield "plain urn", 4, {}
    yield "Reinforcement subclass", 3, {"reinforcement": Novelty(rho)}
    yield "Trigger subclass", 2, {"trigger": Random(nu)}
    yield "1,000 users on one urn", 2.5, {"users": 1000}
    for eta in 0.01, 0.6:
        yield f"semantic urn, η={eta}", 2, {"urn": ap.SemanticUrn(n0, eta)}
    yield "weight hook", 1.25, {"urn": Forgetful(n0)}
    yield "10,000 individual urns", 0.5, {"users": 10_000, "sharing": "individual"}
    yield "10,000-node network", 0.25, {"sharing": nx.barabasi_albert_graph(10_000, 3, seed=0)}
    yield "10,000-node star", 0.25, {"sharing": nx.star_graph(9_999)}


def measure(quick, data):
    if not shutil.which("cc"):
        print("skipped: the baseline needs a C compiler, cc", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "baseline")
        source = Path(__file__).with_name("baseline.c")
        subprocess.run(["cc", "-O3", "-march=native", source, "-o", program], check=True)

        def measure_speed(rho, nu, n0, draws, **changes):
            """The median of runs that take turns with the baseline, after one to compile."""
            plain = {
                "urn": ap.Urn(n0),
                "reinforcement": ap.ConstantReinforcement(rho),
                "trigger": ap.ConstantTrigger(nu),
            }
            measured, reference_values = [], []
            ap.UrnModel(**plain | changes, rng=0).run(300_000)
            for seed in range(1, 8 if draws <= 10**6 else 4):
                command = [str(value) for value in (program, rho, nu, n0, draws, seed)]
                reference_values.append(float(subprocess.check_output(command).split()[0]))
                gc.collect()
                model = ap.UrnModel(**plain | changes, rng=seed)
                start = time.perf_counter()
                model.run(draws)
                measured.append(time.perf_counter() - start)
                del model
            nanoseconds = median(measured) / draws * 1e9
            return median(reference_values) / median(measured), f"× ({nanoseconds:.3g} ns a draw)"

        for rho, nu in (8, 1), (8, 4), (5, 4), (7, 9), (2, 4), (1, 5):
            for power in (6,) if quick else (6, 7):
                description = f"plain urn, ρ={rho}, ν={nu}, 1e{power} draws"
                yield description, *measure_speed(rho, nu, nu + 1, 10**power), "4"
        for rho, nu in (8, 4), (6, 4), (2, 4):
            for name, goal, changes in iterate_variants(rho, nu, 500):
                draws = 10**6 if quick else 4 * 10**6
                yield (
                    f"{name}, ρ={rho}, ν={nu}",
                    *measure_speed(rho, nu, 500, draws, **changes),
                    f"{goal}",
                )
