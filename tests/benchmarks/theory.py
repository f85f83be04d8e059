"""The run time of the exact theory, after compilation."""

from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from adjpossible import theory

URNS = [(8, 4, 5), (4, 4, 5), (3, 4, 1), (2, 4, 5), (1, 3, 1), (1, 0, 10), (3, -1, 1000), (0, 2, 9)]


def measure(quick: bool, data: Path | None):
    def measure_seconds(function, *arguments, **options):
        return min(
            repeat(partial(function, *arguments, **options), number=1, repeat=2 if quick else 4)
        )

    for power in (6, 9):
        times = np.geomspace(1, 10**power, 100)
        slowest = max(measure_seconds(theory.distinct, times, *urn) for urn in URNS)
        yield f"distinct at 100 times up to 1e{power}, slowest regime", slowest, "s", "under 1"
    law_seconds = measure_seconds(lambda: theory.distinct(10**6, 8, 4, 5).law)
    yield "the law of D(1e6), ρ=8, ν=4", law_seconds, "s", ""
    sample_seconds = measure_seconds(theory.sample_distinct, 10**12, 4, 1, 5, runs=100, rng=0)
    yield "sample_distinct, 100 runs to 1e12, ρ=4, ν=1", sample_seconds, "s", "under 1"
