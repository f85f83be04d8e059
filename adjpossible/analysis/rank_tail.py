"""Estimators of power-law tails: of the rank plot, and of the distribution of counts."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from .waring import WaringFit
from .window import fit_log_slope, get_log_spaced_integers

MIN_FREQUENT_COUNT = 10  # below it, sampling noise and a finite vocabulary bend the rank plot
MIN_TAIL_ELEMENTS = 100
# A threshold on the estimate's own relative error would select runs that overestimate ν/ρ, and
# bias the reported exponent by up to 50%. The score, singletons × ln²(mean count), is
# nearly independent of that error.
MIN_INFORMATION_SCORE = 600


class TailEstimate(NamedTuple):
    """An estimate of Zipf's exponent.

    Attributes:
        exponent: The negated slope of the rank plot's tail. It may be negative for method "urn".
        window: The first and last rank over which the plot is nearest to that slope.
        method: "line" if the whole plot is straight, "urn" for the fitted ρ/ν, "slope" for a
            local slope, and "curve" for a local slope where the fitted urn has a steeper tail.
        withheld: Why the estimate is too unreliable to report, or None.
    """

    exponent: float
    window: tuple[int, int]
    method: Literal["line", "urn", "slope", "curve"]
    withheld: str | None = None


def estimate_tail(ranked: np.ndarray, fit: WaringFit) -> TailEstimate:
    """Estimate Zipf's exponent from the descending counts `ranked`, to which `fit` was fitted."""
    last_rank = _get_last_rank(ranked, MIN_FREQUENT_COUNT)
    # Sorting steepens the end of a finite vocabulary, so the line uses only its first half.
    line_window = 1, max(min(last_rank, len(ranked) // 2), 10)
    line_exponent = fit_rank_slope(ranked, line_window, correct_noise=True)
    concentration = compute_concentration(ranked)
    follows_urn = _matches_fit(fit, concentration if concentration > 0.3 else 0.1)
    decades = [
        (round(end / 10), end)
        for end in get_log_spaced_integers(10, _get_last_rank(ranked, 3), 12).tolist()
    ]
    slope_ratios = np.array([fit_rank_slope(ranked, decade) for decade in decades]) * fit.growth
    reaches_urn_slope = follows_urn and slope_ratios.max() > 0.6 and slope_ratios.min() < 2

    # The head of an urn's plot is straight by chance only if it is flat.
    if _is_straight(ranked, line_window) and (line_exponent > 0.7 or not reaches_urn_slope):
        return TailEstimate(line_exponent, line_window, "line")

    withheld = None
    if len(ranked) < MIN_TAIL_ELEMENTS:
        withheld = (
            f"At least {MIN_TAIL_ELEMENTS} distinct elements are required to estimate the tail "
            f"of the rank plot, and there are {len(ranked)}."
        )
    window = get_local_window(ranked)
    if not follows_urn or (slope_ratios.min() >= 2 and last_rank >= 20):
        return TailEstimate(fit_rank_slope(ranked, window), window, "slope", withheld)
    # Broad data such as film ratings: the local slope is precise, and the urn's is extrapolated.
    is_broad = last_rank >= 500 and concentration < 0.06
    if is_broad and not reaches_urn_slope and fit.growth < 10 * fit.growth_standard_error:
        return TailEstimate(fit_rank_slope(ranked, window), window, "curve")
    nearest = np.argmin(abs(slope_ratios - 1) - 0.02 * np.arange(len(decades)))  # prefer the tail
    withheld = withheld or _get_imprecision_reason(ranked, fit)
    return TailEstimate(1 / (fit.growth or 1e-9), decades[nearest], "urn", withheld)


def get_local_window(ranked: np.ndarray) -> tuple[int, int]:
    """Return the last 1.5 decades of ranks that have frequent counts."""
    last_rank = _get_last_rank(ranked, MIN_FREQUENT_COUNT)
    return max(round(last_rank / 10**1.5), 1), last_rank


def fit_rank_slope(
    ranked: np.ndarray, window: tuple[int, int], correct_noise: bool = False
) -> float:
    """Return the negated slope of ln count against ln rank, over log-spaced ranks in `window`.

    On a straight plot, sorting adds 1/(2 · exponent) to each count. `correct_noise` subtracts it.
    """
    ranks = get_log_spaced_integers(*window)
    counts = ranked[ranks - 1]
    exponent = abs(float(fit_log_slope(ranks, counts)))
    if correct_noise:
        return abs(float(fit_log_slope(ranks, counts - 0.5 / max(exponent, 0.6))))
    return exponent


def compute_concentration(counts: np.ndarray) -> float:
    """Return the square root of the probability that two random draws are the same element."""
    return math.sqrt(np.square(counts / counts.sum()).sum())


def fit_count_tail(counts: np.ndarray, element_counts: np.ndarray) -> tuple[float, int]:
    """Fit a power law to the large counts of a spectrum (Clauset, Shalizi and Newman 2009).

    Returns:
        The exponent, and the xmin that minimizes the Kolmogorov-Smirnov distance.
    """
    tail_sizes = np.cumsum(element_counts[::-1])[::-1]
    starts = np.flatnonzero(tail_sizes[:-1] >= 10)
    mean_logs = np.cumsum((element_counts * np.log(counts))[::-1])[::-1] / tail_sizes
    exponents = _fit_zeta_exponents(counts[starts], mean_logs[starts])

    def compute_distance(start: np.ndarray, rows: np.ndarray) -> np.ndarray:
        exponent = exponents[start]
        survival = special.zeta(exponent, counts[rows]) / special.zeta(exponent, counts[start])
        return np.abs(survival - tail_sizes[rows] / tail_sizes[start]).max(axis=-1)

    # The distance at 12 rows is a lower bound, which prunes most candidates.
    sample_rows = np.rint(np.geomspace(starts + 1, len(counts), 12, axis=1)).astype(int) - 1
    lower_bounds = compute_distance(starts[:, None], sample_rows)
    min_distance, best = np.inf, 0
    for start in np.argsort(lower_bounds):
        if lower_bounds[start] > min_distance:
            break
        distance = float(compute_distance(start, np.arange(start, len(counts))))
        if distance < min_distance:
            min_distance, best = distance, start
    return float(exponents[best]), int(counts[best])


def _fit_zeta_exponents(xmins: np.ndarray, mean_logs: np.ndarray) -> np.ndarray:
    """Solve the likelihood equation of a discrete power law for each xmin, by bisection."""
    low, high = np.ones(len(xmins)), 600 / np.log(xmins + 1)  # zeta underflows above that
    for _ in range(22):
        middle = np.sqrt(low * high)
        expected = np.log(special.zeta(middle, xmins) / special.zeta(middle + 1e-6, xmins)) / 1e-6
        low, high = np.where(expected > mean_logs, (middle, high), (low, middle))
    return high


def _get_last_rank(ranked: np.ndarray, min_count: int) -> int:
    """Return the number of elements with at least `min_count` draws, or 10 if that is larger."""
    return max(int(np.count_nonzero(ranked >= min_count)), 10)


def _is_straight(ranked: np.ndarray, window: tuple[int, int]) -> bool:
    """Return whether the frequent counts lie on one line, within their Poisson noise."""
    last_rank = _get_last_rank(ranked, MIN_FREQUENT_COUNT)
    # A few noisy counts fit a line whatever the process.
    if ranked[0] < 100 or (last_rank < 40 and ranked[-1] < MIN_FREQUENT_COUNT):
        return False
    ranks = get_log_spaced_integers(1, last_rank, 30)
    counts = ranked[ranks - 1]
    errors = np.sqrt(1 / counts + 1e-4)
    chi_square = np.polyfit(np.log(ranks), np.log(counts), 1, w=1 / errors, full=True)[1].sum()
    overall = fit_rank_slope(ranked, window)
    curvature = fit_rank_slope(ranked, (max(window[1] // 5, 1), window[1])) - overall
    # Sorting smooths the noise, so a true line has a much smaller χ² than its degrees of freedom.
    fits_line = special.chdtrc(len(ranks) - 2, chi_square) > 0.5
    return bool(fits_line and curvature < 0.15 * overall + 0.05)


def _matches_fit(fit: WaringFit, tolerance: float) -> bool:
    """Return whether all ranks match the fit within a relative `tolerance` plus sampling noise."""
    observed, expected = fit.survival_counts
    return bool(np.all(abs(observed - expected) <= tolerance * expected + 3 * expected**0.5 + 1))


def _get_imprecision_reason(ranked: np.ndarray, fit: WaringFit) -> str | None:
    """Return why the fitted ρ/ν cannot be reported, or None."""
    score = np.count_nonzero(ranked == 1) * math.log(ranked.mean()) ** 2
    is_precise = fit.growth >= (6 if len(ranked) >= 400 else 10) * fit.growth_standard_error
    if score < MIN_INFORMATION_SCORE and not is_precise:
        return (
            f"{len(ranked):,} distinct elements in {ranked.sum():,} draws are too few to estimate "
            "the tail of the rank plot. A longer run or a larger sample is required."
        )
    if not fit.growth >= 0.5 * fit.growth_standard_error:
        return "The counts show no power-law tail: they fit an urn without triggering (ν ≤ 0)."
    return None
