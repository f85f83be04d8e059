"""The speed of `fit` and `forecast`, and the coverage of a fit's intervals."""

from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

import adjpossible as ap


def compare_halves(book):
    """For each parameter, whether fits to two halves differ by less than their intervals allow."""
    first, second = (ap.fit(half).table for half in (book[:100_000], book[100_000:200_000]))
    allowed = np.hypot(first["high"] - first["low"], second["high"] - second["low"]) / 2
    return (abs(first["estimate"] - second["estimate"]) < allowed).set_axis(first["parameter"])


def measure_coverage(run_count, draws):
    urns = {
        "the default urn": (ap.UrnModel, (0.5, 1.25, 0.125)),
        "Poisson–Dirichlet": (ap.presets.poisson_dirichlet, (0.5, 1, -0.5)),
        "Dirichlet": (partial(ap.presets.dirichlet, 30), (0, 30, 0)),
        "ρ=2, ν=4": (partial(ap.presets.triggering, 2, 4, 10), (2, 5, 0.5)),
    }
    for name, (build, truth) in urns.items():
        runs = [build(rng=seed).run(draws) for seed in range(run_count)]
        for form, sources in ("sequence", runs), ("counts", map(ap.counts, runs)):
            intervals = np.array([list(ap.fit(source).intervals.values()) for source in sources])
            covered = (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])
            label = f"fit, {name}, {draws:,} draws as {form}: lowest coverage of a parameter"
            yield label, 100 * covered.mean(0).min(), "%", "at least 88"


def measure(quick: bool, data: Path | None):
    for length in 1000, 5000:
        yield from measure_coverage(5 if quick else 100, length)

    def time_call(function, *arguments):
        return min(repeat(lambda: function(*arguments), number=1, repeat=2 if quick else 3))

    draws = 500_000 if quick else 5_000_000
    for rho, nu in (8, 4), (5, 4), (2, 4):
        model = ap.presets.triggering(rho, nu, 100, rng=0).run(draws)
        sequence = model.history.element.values().astype("int64")
        label, unit = f"{draws:,} draws, ρ={rho}, ν={nu}", "× factorize"
        factorize, fit_time = time_call(pd.factorize, sequence), time_call(ap.fit, sequence)
        yield f"fit, {label}", fit_time / factorize, unit, "at most 25"
        summary_time = time_call(lambda items: repr(ap.fit(items)), sequence)
        yield f"fit with its intervals and summary, {label}", summary_time / factorize, unit, ""
        yield (
            f"forecast, {label}",
            time_call(ap.forecast, sequence, 10 * draws) / factorize,
            unit,
            "",
        )
        counts = ap.counts(model)
        yield f"fit to counts, {label}", time_call(ap.fit, counts), "s", ""
        yield f"forecast from counts, {label}", time_call(ap.forecast, counts, 10 * draws), "s", ""
    semantic = ap.presets.semantic(9, 6, 100, eta=0.6, rng=0).run(50_000)
    for at in 5 * 10**5, 10**12:
        duration = min(repeat(lambda at=at: ap.forecast(semantic, at), number=1, repeat=1))
        yield f"forecast of a semantic urn, from 50,000 draws to {at:.0e}", duration, "s", ""
    longer, shorter = (time_call(ap.fit, model.history[:end]) for end in (draws, draws // 10))
    yield "fit, ten times the draws", longer / shorter, "× the time", "about 10"
    if data:
        words = list(ap.read_text(data / "david-copperfield.txt"))
        book = time_call(lambda: repr(ap.fit(words)))
        yield "fit with its intervals, David Copperfield", book, "s", "under 1"
        paths = sorted((data / "books").iterdir())[: 10 if quick else None]
        fractions = pd.DataFrame(compare_halves(ap.read_text(path)) for path in paths).mean()
        for name, fraction in fractions.items():
            yield f"books whose halves agree on {name}", 100 * fraction, "%", "90 to 99"
