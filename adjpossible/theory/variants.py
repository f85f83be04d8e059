"""Results for related processes: Pólya's urn, Simon's model, and the urn with a random ν."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import gammaincc, gammainccinv
lazy from scipy.stats import beta

from ..errors import ParameterError, ParameterTypeError
from ..support.text import make_printable
from ..support.validation import validate_number
from .asymptotic import limits
from .exact import distinct
from .moments import compute_mixture_moments
from .two_color_urn import parse_times

QUADRATURE_NODES = 32
MAX_SUMMED_TERMS = 10**4  # later terms of a power sum are approximated by an integral


@dataclass(frozen=True)
class Polya:
    """Closed formulas for the urn without triggering. Each method takes a number or an array.

    Attributes:
        rho: The copies added at each draw.
        n0: The number of elements.
    """

    rho: float
    n0: float

    def distinct(self, t: Any) -> Any:
        """Return D(`t`) in continuous time, which is close to `theory.distinct(nu=-1).mean`."""
        return -self.n0 * np.expm1(-np.log1p(self.rho * np.asarray(t, float) / self.n0) / self.rho)

    def density(self, frequency: Any) -> Any:
        """Return the beta density of an element's relative `frequency` as t → ∞."""
        return beta.pdf(frequency, 1 / self.rho, (self.n0 - 1) / self.rho)

    def rank(self, frequency: Any) -> Any:
        """Return the number of elements above a relative `frequency` that is well below 1."""
        return self.n0 * gammaincc(1 / self.rho, self._compute_rate() * np.asarray(frequency))

    def frequency(self, rank: Any) -> Any:
        """Return the relative frequency at `rank`. This is the inverse of the method `rank`."""
        return gammainccinv(1 / self.rho, np.asarray(rank) / self.n0) / self._compute_rate()

    def tail_frequency(self, rank: Any) -> Any:
        """Return the frequency at a large `rank`, as 1 over the time at which D reaches `rank`."""
        undrawn = (1 - np.asarray(rank) / self.n0) ** self.rho
        return self.rho / self.n0 * undrawn / (1 - undrawn)

    def _compute_rate(self) -> float:
        """Return the rate of the gamma approximation to the beta distribution."""
        if self.n0 <= self.rho + 1:
            raise ParameterError("The frequency-rank formula requires n0 well above rho + 1.", "n0")
        return (self.n0 - 1) / self.rho - 1


def polya(rho: float, n0: float) -> Polya:
    """Return the Heaps curve and the frequency distribution of Pólya's urn.

    Args:
        rho: The copies added at each draw, above 0.
        n0: The number of elements, above 1.

    Returns:
        The formulas for these parameters.

    Raises:
        ParameterError: If a parameter is out of range.
    """
    return Polya(validate_number("rho", rho, above=True), validate_number("n0", n0, 1, above=True))


@dataclass(frozen=True)
class Simon:
    """The exact D(t) of Simon's model, and its exponents as t → ∞.

    An exponent is None if its law does not hold. The attributes are the arguments of `simon`.
    """

    p: float
    decay: float
    rho: float
    first: float

    def mean(self, t: Any) -> Any:
        """Return the mean of D(t), where `t` is a number of draws or a list of them."""
        times = parse_times("t", t)
        return (times > 0) + self.p * _compute_power_sum(times, self.decay)

    def std(self, t: Any) -> Any:
        """Return the standard deviation of D(t), where `t` is a number of draws or a list."""
        times = parse_times("t", t)
        probability_sum = self.p * _compute_power_sum(times, self.decay)
        square_sum = self.p**2 * _compute_power_sum(times, 2 * self.decay)
        return np.sqrt(np.maximum(probability_sum - square_sum, 0))

    @property
    def heaps(self) -> float:
        """The exponent of D against t, ignoring logarithmic factors."""
        return max(1 - self.decay, 0) if self.p else 0.0

    @property
    def taylor(self) -> float | None:
        """The exponent of D's standard deviation against its mean."""
        has_growing_variance = self.p and self.decay <= 1 and (self.p, self.decay) != (1, 0)
        return 0.5 if has_growing_variance else None

    @property
    def zipf(self) -> float | None:
        """The exponent of frequency against rank."""
        if not (self.heaps and self.taylor and self.rho and self.first > -1):
            return None
        if self.decay:
            return 1 / self.heaps
        # A count grows as t to the power of the fraction of balls that repeats add.
        repeat_balls = (1 - self.p) * self.rho
        return repeat_balls / (repeat_balls + self.p * (self.first + 1))


def simon(p: float, decay: float = 0, rho: float = 1, first: float | None = None) -> Simon:
    """Return the theory of Simon's model (1955), where draw t is new with probability p·t^-decay.

    Args:
        p: The probability of a new element.
        decay: The exponent with which that probability falls.
        rho: The copies added when an element is drawn again.
        first: The copies added at an element's first draw. By default, Simon's `rho - 1`.

    Returns:
        The moments of D(t) and the exponents.

    Raises:
        ParameterError: If a parameter is out of range.
    """
    rho = validate_number("rho", rho)
    first = validate_number("first", rho - 1 if first is None else first, -1)
    return Simon(validate_number("p", p, 0, 1), validate_number("decay", decay), rho, first)


def _compute_power_sum(times: np.ndarray, power: float) -> Any:
    """Return the sum of k^-power from k = 2 to each of `times`."""
    partial_sums = np.cumsum(np.arange(1.0, MAX_SUMMED_TERMS + 1) ** -power) - 1
    head = partial_sums[np.clip(times, 1, MAX_SUMMED_TERMS) - 1]
    start, end = MAX_SUMMED_TERMS + 0.5, np.maximum(times, MAX_SUMMED_TERMS) + 0.5
    if math.isclose(power, 1):
        return head + np.log(end / start)
    return head + (end ** (1 - power) - start ** (1 - power)) / (1 - power)


@dataclass(frozen=True, eq=False, repr=False)
class RandomNu:
    """D(t) over runs with a random ν. Values are numbers for one time, and arrays for a list.

    Attributes:
        t: The numbers of draws.
        mean: The mean of D(t). It is exact for each ν, and averaged over ν by quadrature.
        std: The standard deviation of D(t), computed in the same way.
        predicted_mean: The paper's mean as t → ∞. For ν < ρ it is the mean of t^(ν/ρ), without
            the prefactor, so only its slope is comparable. None if ν spans both sides of ρ.
        predicted_std: The paper's standard deviation, with the same limitations.
        regime: A description of the paper's prediction for Taylor's law.
    """

    t: Any
    mean: Any
    std: Any
    predicted_mean: Any
    predicted_std: Any
    regime: str

    @property
    def table(self) -> pd.DataFrame:
        """One row per time: `t`, `mean`, `std`, `predicted_mean` and `predicted_std`."""
        names = "t", "mean", "std", "predicted_mean", "predicted_std"
        return pd.DataFrame({name: getattr(self, name) for name in names}, range(np.size(self.t)))

    def __repr__(self) -> str:
        return make_printable(f"D(t) with a random {self.regime}\n{self.table}")


def random_nu(t: Any, rho: float, nu: Any, n0: float, first: float | None = None) -> RandomNu:
    """Compute the moments of D(t) for a quenched random ν (Tria et al. 2020, section 6.1).

    Args:
        t: A number of draws, or a list of them.
        rho: The copies added when an element is drawn again.
        nu: A continuous SciPy distribution, such as `scipy.stats.uniform(0, 1)`, or a list of
            equally likely values. Each run samples it once.
        n0: The initial number of elements.
        first: The copies added at an element's first draw. By default, `rho`.

    Returns:
        The exact moments and the paper's asymptotic ones.

    Raises:
        ParameterTypeError: If `nu` is neither a distribution nor a list of different numbers.
    """
    values, weights = _get_quadrature(nu)
    results = [distinct(t, rho, value, n0, first) for value in values]
    times = results[0].t
    mean, variance = compute_mixture_moments(
        weights, [result.mean for result in results], [result.std**2 for result in results]
    )
    if values.min() > rho:
        regime = "ν > ρ: std ∝ mean"
        terms = [limits(rho, value, n0, first).mean for value in values]
        predicted = compute_mixture_moments(weights, [term(times) for term in terms if term])
    elif values.min() > 0 and values.max() < rho:
        regime = "ν < ρ: std ∝ mean" + " × √(ln mean)" * hasattr(nu, "pdf")
        predicted = compute_mixture_moments(weights, [times ** (value / rho) for value in values])
    else:
        return RandomNu(times, mean, variance**0.5, None, None, "ν that spans several regimes")
    return RandomNu(times, mean, variance**0.5, predicted[0], predicted[1] ** 0.5, regime)


def _get_quadrature(nu: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return values of ν and their unnormalized weights."""
    if hasattr(nu, "pdf") and hasattr(nu, "ppf"):
        nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_NODES)
        return nu.ppf((nodes + 1) / 2), weights
    values, counts = np.unique(np.ravel(nu), return_counts=True)
    if len(values) < 2 or values.dtype.kind not in "iuf":
        raise ParameterTypeError(
            "nu must be a continuous distribution, such as scipy.stats.uniform(0, 1), or a list "
            "of different numbers. For one fixed nu, use theory.distinct.",
            "nu",
        )
    return values, counts
