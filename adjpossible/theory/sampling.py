"""Exact samples of D(t), by sampling the waiting times between novelties."""

import math
from typing import Any

import numpy as np

from ..errors import ParameterError
from ..events import Parameters
from ..support.jit import compile_cached
from ..support.memory import check_memory
from ..support.validation import Seed, resolve_seed, validate_integer
from .exact import distinct
from .two_color_urn import MAX_TIME, compute_max_distinct, compute_weights, parse_times, parse_urn

STEPS_PER_CALL = 2_000_000  # Python handles Ctrl-C between calls
MAX_NOVELTIES = 10**11


def sample_distinct(
    times: Any,
    rho: float,
    nu: float,
    n0: float,
    first: float | None = None,
    runs: int = 1,
    rng: Seed = None,
) -> np.ndarray:
    """Sample D(t) exactly, in time proportional to D rather than to t.

    Args:
        times: Numbers of draws, in any order. They are rounded to integers.
        rho: The copies added when an element is drawn again.
        nu: A novelty adds `nu + 1` elements.
        n0: The initial number of elements.
        first: The copies added at an element's first draw. By default, `rho`.
        runs: The number of independent runs.
        rng: A seed or a generator.

    Returns:
        An array with one row per run and one column per time.

    Raises:
        ParameterError: If a parameter is out of range, or the runs would take hours.
        MemoryError: If the result does not fit in memory.
    """
    urn, runs = parse_urn(rho, nu, n0, first), validate_integer("runs", runs, 1)
    sorted_times, indices = np.unique(parse_times("times", times).ravel(), return_inverse=True)
    if runs * int(sorted_times[-1]) > MAX_NOVELTIES:
        novelty_count = runs * distinct(sorted_times[-1], *urn, quick=True).mean
        if novelty_count > MAX_NOVELTIES:
            raise ParameterError(
                f"These runs have about {novelty_count:.1g} novelties, which would take hours. "
                "Use fewer runs or smaller times, or theory.distinct for the mean and the std.",
                "runs",
            )
    check_memory(16 * runs * len(indices), f"{runs:,} runs need", "Use fewer runs.")
    generator, max_distinct = (
        np.random.default_rng(resolve_seed(rng)),
        float(compute_max_distinct(urn)),
    )
    samples = np.empty((runs, len(sorted_times)), np.int64)
    state = 0, 0, 0, 0
    while state[0] < runs:
        state = _fill_samples(urn, max_distinct, sorted_times, samples, generator, state)
    return samples[:, indices]


@compile_cached
def _fill_samples(
    urn: Parameters,
    max_distinct: float,
    times: np.ndarray,
    samples: np.ndarray,
    rng: np.random.Generator,
    state: tuple[int, int, int, int],
) -> tuple[int, int, int, int]:
    """Resume from `state` for up to `STEPS_PER_CALL` steps, and return the new state."""
    run, column, draws, distinct_count = state
    for _ in range(STEPS_PER_CALL):
        undrawn, drawn = compute_weights(urn, draws, distinct_count)
        if distinct_count >= max_distinct:
            step, is_novelty = MAX_TIME + 1, False
        elif 15 * undrawn > drawn:  # where novelties are frequent, single draws are cheaper
            step, is_novelty = 1, rng.random() * (undrawn + drawn) < undrawn
        else:
            step, is_novelty = _sample_waiting_time(urn.rho, undrawn, drawn, rng), True
        draws += step
        while column < len(times) and times[column] < draws:
            samples[run, column] = distinct_count
            column += 1
        distinct_count += is_novelty
        if column == len(times):
            run, column, draws, distinct_count = run + 1, 0, 0, 0
            if run == len(samples):
                break
    return run, column, draws, distinct_count


@compile_cached
def _sample_waiting_time(rho: float, undrawn: float, drawn: float, rng: np.random.Generator) -> int:
    """Sample the number of draws up to and including the next novelty.

    Between novelties the urn is a Pólya urn, so the waiting time is beta-geometric.
    """
    probability = rng.beta(undrawn / rho, drawn / rho) if rho else undrawn / (undrawn + drawn)
    rate = max(-math.log1p(-probability), 1e-300)
    return int(min(rng.standard_exponential() / rate, MAX_TIME)) + 1
