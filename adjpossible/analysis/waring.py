"""The distribution of an element's count in the urn with triggering, fitted by maximum likelihood.

Let every ball be drawn at rate 1/ρ in continuous time. Elements are then discovered at a rate
proportional to exp(growth · time), with growth = ν/ρ, and the count of an element of a given age
is negative binomial. The mixture over ages is the Waring distribution, truncated because no
element is older than the run. Without the truncation, a large N0 would be fitted as a large ν.
"""

import math
from functools import cached_property

import numpy as np
from scipy import special

from ..support.optimize import (
    Objective,
    Optimum,
    compute_root_deviance,
    find_profile_bound,
    maximize_nelder_mead,
)

MIN_FIT_ELEMENTS = 10
MAX_GROWTH = 1000


def can_fit_waring(counts: np.ndarray, element_counts: np.ndarray) -> bool:
    """Return whether a spectrum has enough data to identify the three parameters."""
    return bool(element_counts.sum() >= MIN_FIT_ELEMENTS and len(counts) >= 3)


class WaringFit:
    """The truncated Waring distribution, fitted to a spectrum.

    Args:
        counts: The counts that occur, in ascending order.
        element_counts: The number of elements with each count.

    Attributes:
        growth: ν/ρ. The counts have a power-law tail only if it is positive.
        weight: (ρ̃ + 1)/ρ, the weight of an element after its first draw.
        age: The duration of the run in continuous time.
    """

    def __init__(self, counts: np.ndarray, element_counts: np.ndarray) -> None:
        self._spectrum = counts, element_counts
        # Merging counts that differ by under 5% bounds the cost and loses little information.
        _, bins = np.unique(np.floor(np.log(counts) * 20), return_inverse=True)
        self._bin_sizes = np.bincount(bins, element_counts)
        log_count_sums = np.bincount(bins, element_counts * np.log(counts))
        self._bin_counts = np.exp(log_count_sums / self._bin_sizes)

        def evaluate_point(point: np.ndarray) -> float:
            growth_plus_weight, weight, cutoff = np.exp(point)
            return self._compute_log_likelihood(growth_plus_weight - weight, weight, cutoff)

        # The likelihood is flat in a large cutoff, so a first pass keeps the cutoff at 1.
        initial = _maximize_locally(
            lambda point: evaluate_point(np.append(point, 0)), np.array([0.5, 0]), 0.5, 0.1
        )
        self._optimum = _maximize_locally(evaluate_point, np.append(initial.point, 0), 0.1, 1e-3)
        growth_plus_weight, self.weight, self._cutoff = np.exp(self._optimum.point).tolist()
        self.growth = growth_plus_weight - self.weight
        self.age = self._compute_age(self.weight, self._cutoff)

    @cached_property
    def growth_standard_error(self) -> float:
        """The standard error of `growth`, from one point of its profile likelihood."""
        step = 0.3 * max(self.growth, 0.2)
        distance = compute_root_deviance(self._compute_profile_loss(max(self.growth, 0) - step))
        return step / max(distance, 1e-3)

    @cached_property
    def growth_interval(self) -> tuple[float, float]:
        """The 95% profile-likelihood interval of `growth`, clipped to [0, inf]."""
        estimate = max(self.growth, 0)
        if self.growth < 0 and compute_root_deviance(self._compute_profile_loss(0)) > 1.96:
            return 0.0, 0.0
        step = 4 * (estimate + 0.1) * (estimate + 1) / math.sqrt(self._bin_sizes.sum())
        limit = max(MAX_GROWTH, estimate)
        low, high = (
            find_profile_bound(self._compute_profile_loss, estimate, end, step, tolerance=0.03)
            for end in (0, limit)
        )
        return low, high if high < limit else math.inf

    @cached_property
    def survival_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The observed and the expected numbers of elements above 0 and above log-spaced counts."""
        counts, element_counts = self._spectrum
        total, edge_count = element_counts.sum(), int(2.5 * np.log(counts[-1])) + 4
        edges = np.unique(np.geomspace(1, counts[-1], edge_count).round())
        cumulative = np.append(0, element_counts.cumsum())[counts.searchsorted(edges, "right")]
        expected = total * np.append(1, self._compute_survival(edges))
        return np.append(total, total - cumulative), expected

    def compute_p_value(self) -> float:
        """Return the p-value of a G-test of the fit, or NaN if there are too few elements."""
        observed, expected = self.survival_counts
        edges = [0]
        for index, rank in enumerate(expected):  # merge classes until each expects 5 elements
            if 5 <= rank <= expected[edges[-1]] - 5:
                edges.append(index)
        if len(edges) <= 4:
            return math.nan
        class_sizes = -np.diff([observed[edges], expected[edges]], append=0)
        return float(special.chdtrc(len(edges) - 4, 2 * special.rel_entr(*class_sizes).sum()))

    def _compute_survival(self, counts: np.ndarray) -> np.ndarray:
        """Return the probability that an element's count exceeds each of `counts`."""
        growth, weight, upper_limit = self.growth or 1e-9, self.weight, -np.expm1(-self.age)
        log_untruncated = special.betaln(counts, weight + growth) - special.betaln(counts, weight)
        with np.errstate(over="ignore", invalid="ignore"):  # occurs for near-uniform counts
            mass = np.exp(log_untruncated) * special.betainc(counts, weight + growth, upper_limit)
            mass -= np.exp(-growth * self.age) * special.betainc(counts, weight, upper_limit)
            return np.clip(np.nan_to_num(mass / -np.expm1(-growth * self.age)), 0, 1)

    def _compute_profile_loss(self, growth: float) -> float:
        """Return the loss of log-likelihood when the growth is fixed at `growth`."""
        weight = max(self.weight * (1 + growth) / (1 + max(self.growth, 0)), -2 * growth)

        def evaluate_point(point: np.ndarray) -> float:
            weight, cutoff = np.exp(point)
            if weight + growth <= 0:
                return -math.inf
            return self._compute_log_likelihood(growth, weight, cutoff)

        optimum = _maximize_locally(evaluate_point, np.log([weight, self._cutoff]), 0.1, 0.01)
        return self._optimum.value - optimum.value

    def _compute_age(self, weight: float, cutoff: float) -> float:
        """Return the age at which an element's mean count is `cutoff` times the largest count."""
        return np.log1p(cutoff * self._bin_counts[-1] / weight)

    def _compute_log_likelihood(self, growth: float, weight: float, cutoff: float) -> float:
        counts, age = self._bin_counts, self._compute_age(weight, cutoff)
        truncation = special.betainc(counts, weight + growth, -np.expm1(-age))
        log_masses = (
            special.betaln(counts, weight + growth)
            - special.betaln(counts, weight)
            + np.log(np.maximum(truncation, 1e-300) / (counts + weight - 1))
        )
        log_normalizer = np.log(age * special.exprel(-abs(growth) * age)) - min(growth, 0) * age
        return self._bin_sizes @ (log_masses - log_normalizer)


def _maximize_locally(
    function: Objective, start: np.ndarray, step: float, tolerance: float
) -> Optimum:
    bounds = [(min(value, 0) - 9, max(value, 0) + 9) for value in start]
    return maximize_nelder_mead(function, start, -step, bounds, tolerance)
