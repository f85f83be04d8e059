"""The CPU time of the analyzers, relative to one `pandas.factorize`."""

import time
import timeit
import tracemalloc
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import adjpossible as ap
from adjpossible.events import Column, as_tally

ANALYZERS = {  # each with its goal, in calls of factorize
    "heaps": (lambda draws: ap.heaps(draws).interval, 3),
    "zipf": (lambda draws: ap.zipf(draws).interval, 5),
    "taylor": (lambda draws: ap.taylor(draws, chunks=50), 5),
    "taylor, shuffled within": (lambda draws: ap.taylor(draws, 50, "within", rng=1), 5),
    "taylor, shuffled globally": (lambda draws: ap.taylor(draws, 50, "global", rng=1), 5),
    "clustering": (lambda draws: ap.clustering(draws, rng=1), 25),
    "novelty_correlation, 19 reshuffles": (lambda draws: ap.novelty_correlation(draws, 19), 100),
}


def measure_seconds(function, *arguments, repeat=3):
    timer = timeit.Timer(lambda: function(*arguments), timer=time.process_time)
    return min(timer.repeat(repeat, 1))


def simulate_tally(urn, draws, rng):
    return as_tally(ap.presets.triggering(*urn, rng=rng, record=False).run(draws))


def measure_single_sources(quick):
    length = 1_000_000 if quick else 5_000_000
    for urn in [(8, 4, 5)] if quick else [(8, 4, 5), (4, 3, 4), (3, 4, 5)]:
        draws = ap.presets.triggering(*urn, rng=1).run(length).history.element.values()
        draws = draws.astype(np.int64)
        baseline = measure_seconds(pd.factorize, draws)
        for name, (analyze, goal) in ANALYZERS.items():
            row_name, full_seconds = f"{name}, urn {urn}", measure_seconds(analyze, draws)
            yield row_name, full_seconds / baseline, "× factorize", f"≤ {goal}"
            if urn == (4, 3, 4):
                tenth_seconds = measure_seconds(analyze, draws[: length // 10])
                yield (
                    f"{row_name}, ten times the draws",
                    full_seconds / tenth_seconds,
                    "× the time",
                    "about 10",
                )


def measure_ensembles(quick):
    count, draws = (50, 100_000) if quick else (500, 1_000_000)
    for urn in (8, 4, 5), (1, 5, 6):
        runs = [simulate_tally(urn, draws, seed) for seed in range(5)] * (count // 5)
        for shuffle in "within", "global":
            row_name = f"taylor, {count} runs of {draws:,}, urn {urn}, {shuffle}"
            yield (
                row_name,
                measure_seconds(ap.taylor, runs, None, shuffle, repeat=1),
                "s",
                "seconds",
            )
    tracemalloc.start()
    ap.taylor(runs, shuffle="global")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield "taylor, peak memory", peak / 1e6, "MB", "< 2000"
    users = 5_000 if quick else 100_000
    model = ap.UrnModel(users=users, sharing="individual", rng=1).run(100 * users)
    yield f"individuals, {users:,} users", measure_seconds(ap.individuals, model), "s", "seconds"


def measure_links(quick):
    calls, rng = 10**5 if quick else 10**6, np.random.default_rng(1)
    callers, callees = (rng.pareto(1, (2, calls)) * 1000).astype(np.int64)
    history = ap.History(Column.from_items(callees), source=Column.from_items(callers))
    yield f"links, {calls:,} calls", measure_seconds(ap.links, history), "s", "< 1"
    start = history[: calls // 10]
    pairs = list(zip(start.source.values().tolist(), start, strict=True))
    networkx_seconds = measure_seconds(lambda: nx.average_clustering(nx.Graph(pairs)), repeat=1)
    yield (
        f"links, {len(pairs):,} calls",
        networkx_seconds / measure_seconds(ap.links, start),
        "× networkx",
        "≥ 2",
    )


def measure(quick: bool, data: Path | None):
    yield from measure_single_sources(quick)
    yield from measure_ensembles(quick)
    yield from measure_links(quick)
