"""Tests of whether a given urn with triggering could have produced a sequence or its counts."""

import numpy as np
lazy from scipy.special import chdtrc

from ..events import Counts, History, Parameters, Tally
from ..support.jit import compile_cached
from .likelihood import CountsLikelihood

MAX_PERIODS = 10
MAX_COHORTS = 5
MAX_TESTED_COUNT = 5
COUNT_BIN_STARTS = np.array([1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 200])


def compute_sequence_p_value(tally: Tally, urn: Parameters, free_count: int) -> float:
    """Test by χ² the times of the novelties, and the counts of early and late elements."""
    terms = np.concatenate([_score_novelty_rates(tally, urn), _score_repeat_counts(tally, urn)])
    return float(chdtrc(max(len(terms) - free_count, 1), terms.sum()))


def compute_counts_p_value(data: Counts, point: np.ndarray, free_count: int) -> float:
    """Test by χ² the number of elements with each count, at `point` = (`nu`, `n0`, `first`)."""
    probabilities = CountsLikelihood(data).compute_count_probabilities(point, COUNT_BIN_STARTS[-1])
    cumulative = np.append(0, probabilities.cumsum())[COUNT_BIN_STARTS - 1]
    expected = data.distinct * np.diff(cumulative, append=1)
    observed = np.histogram(data.counts, np.append(COUNT_BIN_STARTS, np.inf))[0]
    is_large = expected >= 5
    expected, observed = (
        np.append(row[is_large], row[~is_large].sum()) for row in (expected, observed)
    )
    degrees_of_freedom = np.count_nonzero(expected >= 5) - min(free_count, 2) - 1
    statistic = np.sum((observed - expected) ** 2 / expected.clip(5))
    return float(chdtrc(max(degrees_of_freedom, 1), statistic))


def score_immediate_repeats(history: History, point: np.ndarray) -> float:
    """Return the z-score of the number of draws that repeat the previous draw, at `point`."""
    nu, n0, first = map(float, point)
    return _score_immediate_repeats(
        history.element.codes, len(history.element.names), nu, n0, first
    )


@compile_cached
def _score_immediate_repeats(
    codes: np.ndarray, element_count: int, nu: float, n0: float, first: float
) -> float:
    counts = np.zeros(element_count, np.int64)
    distinct, excess, variance = 0, 0.0, 1.0
    for time in range(1, len(codes)):
        previous = codes[time - 1]
        distinct += counts[previous] == 0
        counts[previous] += 1
        total = max(n0 + nu * distinct, 0.0) + time + first * distinct
        probability = (counts[previous] + first) / total
        excess += (codes[time] == previous) - probability
        variance += probability * (1 - probability)
    return excess / np.sqrt(variance)


def _score_novelty_rates(tally: Tally, urn: Parameters) -> np.ndarray:
    """Return a squared z-score for each period. The periods have equal numbers of novelties."""
    rho, nu, n0, first = urn
    distinct = np.arange(1, len(tally.counts) + 1)
    gaps = np.diff(tally.first_times, append=tally.draws)
    undrawn = (n0 + nu * distinct).clip(0)
    total = undrawn + rho * (tally.first_times - distinct) + (first + 1) * distinct
    later_draws = np.log1p(rho * (gaps - 1).clip(0) / (total + rho / 2)) / rho
    expected = undrawn * (np.minimum(gaps, 1) / total + later_draws)
    variance = expected * (1 - expected / gaps.clip(1))
    period = (distinct - 1) * min(MAX_PERIODS, len(distinct) // 20 + 1) // len(distinct)
    excess = np.bincount(period, (distinct < len(distinct)) - expected)
    return excess**2 / np.bincount(period, variance).clip(1)


def _score_repeat_counts(tally: Tally, urn: Parameters) -> np.ndarray:
    """Return a squared z-score for the number of elements in each cohort with each small count.

    Given the number of repeats since its first draw, an element's own repeats are approximately
    negative binomial.
    """
    distinct, shape = np.arange(1, len(tally.counts) + 1), (urn.first + 1) / urn.rho
    repeats = np.diff(tally.first_times, append=tally.draws + 1) - 1
    drawn_weight = tally.first_times - distinct + shape * distinct
    exposure = np.log1p(repeats / drawn_weight)[::-1].cumsum()[::-1].clip(1e-12, 30)
    cohort = (distinct - 1) * min(MAX_COHORTS, len(distinct) // 50 + 1) // len(distinct)
    probability, survival, terms = np.exp(-shape * exposure), np.ones(len(distinct)), []
    for count in range(1, MAX_TESTED_COUNT + 1):
        hazard = (tally.counts >= count) * (probability / survival.clip(1e-12)).clip(0, 1)
        variance = np.bincount(cohort, hazard * (1 - hazard))
        excess = np.bincount(cohort, (tally.counts == count) - hazard)
        terms.append(excess[variance > 3] ** 2 / variance[variance > 3])
        survival = survival - probability
        probability = probability * -np.expm1(-exposure) * (shape + count - 1) / count
    return np.concatenate(terms)
