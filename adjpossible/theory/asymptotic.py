"""The laws of the urn as t → ∞. Equation numbers are those of Tria et al. (2020)."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import integrate, special

from ..errors import ParameterError
from ..events import Parameters
from ..support.text import make_printable
from ..support.validation import validate_number
from .two_color_urn import compute_max_distinct, parse_urn


class LeadingTerm(NamedTuple):
    """`factor` × t^`power` × (ln t)^`log_power`. `factor` is None if no formula is known."""

    factor: float | None
    power: float = 0
    log_power: float = 0

    def __call__(self, t: Any) -> Any:
        if self.factor is None:
            raise ParameterError(
                f"No formula is known for c in {self}. theory.distinct computes the exact value."
            )
        t = np.asarray(t, float)
        return self.factor * t**self.power * np.log(t) ** self.log_power

    def __str__(self) -> str:
        terms = ["c" if self.factor is None else f"{self.factor:.6g}"]
        for base, power in ("t", self.power), ("(ln t)", self.log_power):
            if power:
                terms.append(base if power == 1 else f"{base}^{power:.4g}")
        return " ".join(terms)


@dataclass(frozen=True, repr=False)
class Limits:
    """The urn's laws as t → ∞. An exponent is None if its law does not hold or is unknown.

    Attributes:
        parameters: The urn.
        regime: A description of the regime.
        heaps: The exponent of D against t, ignoring logarithmic factors.
        zipf: The exponent of frequency against rank.
        taylor: The exponent of D's standard deviation against its mean, ignoring logarithmic
            factors.
        heaps_bounds: The lower and upper bound of the Heaps exponent. They differ in a semantic
            urn.
    """

    parameters: Parameters
    regime: str
    heaps: float | None
    zipf: float | None
    taylor: float | None
    heaps_bounds: tuple[float, float] = (0, 1)
    _terms: tuple[LeadingTerm, LeadingTerm] | None = None  # of the mean and the standard deviation
    _eta: float = 1

    @property
    def zipf_bounds(self) -> tuple[float, float] | None:
        """The lower and upper bound of the Zipf exponent: ρ/ν and ρ/(νη) in a semantic urn."""
        rho, nu, *_ = self.parameters
        if self.zipf is not None:
            return self.zipf, self.zipf
        if nu <= 0 or rho == 0:
            return None
        return rho / nu, rho / (nu * self._eta) if self._eta else math.inf

    @property
    def mean(self) -> LeadingTerm | None:
        """The leading term of the mean of D(t). It can be printed, or called with t."""
        if self._has_limit_distribution:
            return LeadingTerm(self.moment(1), self.heaps_bounds[0])
        return self._terms and self._terms[0]

    @property
    def std(self) -> LeadingTerm | None:
        """The leading term of D(t)'s standard deviation. It can be printed, or called with t."""
        if self._has_limit_distribution:
            variance = max(self.moment(2) - self.moment(1) ** 2, 0)
            return LeadingTerm(math.sqrt(variance), self.heaps_bounds[0])
        return self._terms and self._terms[1]

    def moment(self, order: float) -> float:
        """Compute a moment of the limit of D(t) / t^(ν/ρ), by equation 17.

        Args:
            order: The order of the moment, above 0.

        Returns:
            The limit of the mean of (D(t) / t^(ν/ρ))^`order`.

        Raises:
            ParameterError: Unless the urn is plain and 0 < ν < ρ.
        """
        if not self._has_limit_distribution:
            raise ParameterError("moment requires a plain urn with 0 < nu < rho.")
        return _compute_limit_moment(self.parameters, validate_number("order", order, above=True))

    def density(self, x: Any) -> Any:
        """Compute the density of the limit of D(t) / t^(ν/ρ), by equation 6.

        Args:
            x: A number or an array.

        Returns:
            The tilted Mittag-Leffler density at `x`.

        Raises:
            ParameterError: Unless the urn is a Poisson–Dirichlet process, with `first` = ρ − ν − 1.
        """
        rho, nu, _, first = self.parameters
        if not (self._has_limit_distribution and math.isclose(first + 1 + nu, rho)):
            raise ParameterError(
                "density requires 0 < nu < rho and first = rho - nu - 1. "
                "Use moment(order) or theory.sample_distinct."
            )
        return _compute_limit_density(self.parameters, np.asarray(x, float))

    @property
    def _has_limit_distribution(self) -> bool:
        return self._terms is None and self.taylor == 1

    def __repr__(self) -> str:
        lines = [f"As t → ∞: {self.regime}"]
        for name, bounds in [
            ("Heaps", self.heaps_bounds),
            ("Zipf", self.zipf_bounds),
            ("Taylor", None if self.taylor is None else (self.taylor,)),
        ]:
            if bounds:
                values = " to ".join(dict.fromkeys(f"{bound:.4g}" for bound in bounds))
                lines.append(f"  {name + ' exponent':<17}{values}")
        if mean := self.mean:
            lines += [f"  mean of D(t)     {mean}", f"  std of D(t)      {self.std}"]
        return make_printable("\n".join(lines))


def limits(
    rho: float, nu: float, n0: float, first: float | None = None, eta: float | None = None
) -> Limits:
    """Compute the Heaps, Zipf and Taylor laws as t → ∞ (Tria et al. 2020, equations 6 to 14).

    Convergence is slow, so compare a run with `distinct` at the same t.

    Args:
        rho: The copies added when an element is drawn again.
        nu: A novelty adds `nu + 1` elements, so -1 is the urn without triggering.
        n0: The initial number of elements.
        first: The copies added at an element's first draw. By default, `rho`.
        eta: The semantic urn's weight of unrelated elements. Below 1, only bounds are known.

    Returns:
        The regime, the exponents and the leading terms of D(t).

    Raises:
        ParameterError: If a parameter is out of range.

    Example:
        >>> ap.theory.limits(rho=8, nu=4, n0=5).zipf
        2.0
    """
    urn = parse_urn(rho, nu, n0, first)
    eta = 1.0 if eta is None else validate_number("eta", eta, 0, 1)
    plain = _compute_plain_limits(urn)
    assert plain.heaps is not None
    low = high = plain.heaps
    if eta == 1 or urn.first == -1:
        return replace(plain, heaps_bounds=(low, high))
    if eta == 0 or (urn.nu > 0 and urn.rho > 0):
        low = min(urn.nu * eta / urn.rho, 1.0) if eta else 0.0
    regime = f"semantic triggering (η = {eta:g}), at most {plain.regime}"
    return Limits(urn, regime, high if low == high else None, None, None, (low, high), _eta=eta)


def _compute_plain_limits(urn: Parameters) -> Limits:
    rho, nu, n0, first = urn
    first_weight = first + 1

    def build_limits(
        regime: str, zipf: float | None, taylor: float | None, mean: LeadingTerm, std: LeadingTerm
    ) -> Limits:
        return Limits(urn, regime, float(mean.power), zipf, taylor, _terms=(mean, std))

    if nu < 0:
        terms = LeadingTerm(compute_max_distinct(urn)), LeadingTerm(0)
        return build_limits("saturation (ν < 0): the possible runs out", None, None, *terms)
    if first_weight == 0:
        terms = LeadingTerm(1, 1), LeadingTerm(0)
        return build_limits("linear growth: every draw is new", 0.0, None, *terms)
    if nu == rho == 0:  # the waiting time for a novelty is geometric, with a mean linear in D
        factor = math.sqrt(2 * n0 / first_weight)
        terms = LeadingTerm(factor, 0.5), LeadingTerm(math.sqrt(factor / 3), 0.25)
        return build_limits("square-root growth (ν = ρ = 0)", None, 0.5, *terms)
    if nu == 0:  # equations 13 and 14
        terms = LeadingTerm(n0 / rho, 0, 1), LeadingTerm(math.sqrt(n0 / rho), 0, 0.5)
        return build_limits("logarithmic growth (ν = 0)", None, 0.5, *terms)
    if math.isclose(nu, rho):  # equations 7 and 8
        terms = LeadingTerm(rho / first_weight, 1, -1), LeadingTerm(None, 1, -2)
        return build_limits("almost linear growth, as t / ln t (ν = ρ)", 1.0, 1.0, *terms)
    if nu < rho:  # equation 6
        return Limits(urn, "sublinear growth (ν < ρ)", nu / rho, rho / nu, 1.0)
    rate = (nu - rho) / (nu - rho + first_weight)  # equation 9
    if math.isclose(nu, 2 * rho):  # equation 11
        case, std = "ν = 2ρ", LeadingTerm(math.sqrt(rate * (1 - rate)), 0.5, 0.5)
    elif nu > 2 * rho:  # equation 10
        case, std = "ν > 2ρ", LeadingTerm(math.sqrt(rate * (1 - rate) * nu / (nu - 2 * rho)), 0.5)
    elif n0 + nu < 2 * rho:
        # The limit in equation 12 has infinite variance. Runs with one element at time
        # t^(1 − ρ/ν) lag by a fraction of t, and are frequent enough to dominate the variance.
        case = "ρ < ν < 2ρ − N0, where rare slow runs dominate the variance"
        std = LeadingTerm(None, 1 - (1 - rho / nu) * (n0 + nu) / (2 * rho))
    else:  # equation 12
        case, std = "ρ < ν < 2ρ", LeadingTerm(None, rho / nu)
    return build_limits(f"linear growth ({case})", rho / nu, std.power, LeadingTerm(rate, 1), std)


def _compute_limit_moment(urn: Parameters, order: float) -> float:
    """Evaluate equation 17, with its inner integral as an incomplete beta function."""
    alpha, weight, tilt = urn.nu / urn.rho, (urn.first + 1) / urn.rho, urn.n0 / urn.nu
    shape = 1 - alpha, weight + alpha
    log_scale = np.log(weight) + special.betaln(*shape)

    def compute_log_integrand(log_x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            log_beta = np.log(special.betainc(*shape, special.expit(log_x)))
        log_inner = log_scale + alpha * log_x + log_beta
        log_sum = np.logaddexp(-weight * np.logaddexp(0, log_x), log_inner)
        return order * alpha * log_x - (tilt + order) * log_sum

    grid = np.linspace(-60, 60, 241)
    mode = grid[np.argmax(compute_log_integrand(grid))]
    halves = integrate.tanhsinh(
        compute_log_integrand, [-np.inf, mode], [mode, np.inf], log=True, minlevel=5
    )
    log_prefactor = special.gammaln([tilt + order, tilt, order * alpha]) @ [1, -1, -1]
    return float(np.exp(log_prefactor + special.logsumexp(halves.integral.real)))


def _compute_limit_density(urn: Parameters, x: np.ndarray) -> np.ndarray:
    """Evaluate the Mittag-Leffler density tilted by x^(N0/ν), by Kanter's (1975) integral."""
    alpha, tilt = urn.nu / urn.rho, urn.n0 / urn.nu
    beta = 1 - alpha
    # The grid of angles in (0, π) is densest at both ends, where the integrand has its maxima.
    grid, step = np.linspace(-25, 25, int(500 / beta), retstep=True)
    angle, supplement = np.pi * special.expit(grid), np.pi * special.expit(-grid)
    log_ratio = alpha * np.log(np.sin(alpha * angle)) - np.log(
        np.sin(np.minimum(angle, supplement))
    )
    log_kanter = log_ratio / beta + np.log(np.sin(beta * angle))
    log_weights = np.log(angle * supplement * step / np.pi**2 / beta)
    log_weights += special.gammaln(1 + tilt * alpha) - special.gammaln(1 + tilt)

    def evaluate_density(point: float) -> float:
        if point <= 0:
            return 0.0
        exponent = np.minimum(log_kanter + np.log(point) / beta, 700)
        return np.exp(exponent - np.exp(exponent) + log_weights + (tilt - 1) * np.log(point)).sum()

    return np.vectorize(evaluate_density, otypes=[float])(x)[()]
