"""Maximization of log-likelihoods, and profile-likelihood intervals."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq, lsq_linear, minimize

type Objective = Callable[[np.ndarray], float]

NORMAL_QUANTILE = 1.96  # the 97.5% quantile of the standard normal distribution


class Optimum(NamedTuple):
    """The best point of a search, the objective's value there, and its Hessian if known."""

    point: np.ndarray
    value: float
    hessian: np.ndarray | None = None


def maximize_newton(
    function: Objective,
    compute_derivatives: Callable[[Optimum], tuple[np.ndarray, np.ndarray]],
    start: Optimum,
    *,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    max_step: float,
    min_curvature: float,
    tolerance: float,
    max_iterations: int = 200,
) -> tuple[Optimum, bool]:
    """Maximize `function` by Newton's method; return `(optimum, converged)`.

    Likelihoods have long, thin ridges. On those, SciPy's trust-region methods fail, and its
    methods without a Hessian stop early or need ten times as many evaluations.

    Args:
        function: The objective. It may return -inf.
        compute_derivatives: Returns the gradient and the Hessian at the point that `function`
            was last called with, or at `start`.
        start: The initial point and its value.
        bounds: The lower and upper bound of every coordinate.
        max_step: The longest step along an eigenvector of the Hessian.
        min_curvature: The lower bound on the magnitude of the Hessian's eigenvalues.
        tolerance: The gain in `function` below which the search stops.
        max_iterations: The maximum number of Newton steps.
    """
    best, (low, high) = start, bounds
    for _ in range(max_iterations):
        gradient, hessian = compute_derivatives(best)
        if not np.isfinite(hessian).all():
            break
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        slopes = gradient @ eigenvectors
        # Magnitudes make every step an ascent direction, also near a saddle point.
        curvatures = np.maximum(abs(eigenvalues), abs(slopes) / max_step).clip(min_curvature)
        step = eigenvectors @ (slopes / curvatures)
        limits = low - best.point, high - best.point
        if np.any((step < limits[0]) | (step > limits[1])):
            roots = np.sqrt(curvatures)
            step = lsq_linear((eigenvectors * roots).T, slopes / roots, limits, "bvls").x
        predicted_gain = gradient @ step / 2
        while not (value := function(point := (best.point + step).clip(low, high))) > best.value:
            step /= 3
            if gradient @ step < tolerance / 10:
                return best._replace(hessian=hessian), predicted_gain < 10 * tolerance
        # A small gain that equals the prediction shows a quadratic, whose maximum this is.
        is_quadratic = predicted_gain < 1 and abs(value - best.value - predicted_gain) < tolerance
        best = Optimum(point, value, hessian)
        if predicted_gain < tolerance or is_quadratic:
            return best, True
    return best, False


def maximize_nelder_mead(
    function: Objective,
    start_point: np.ndarray,
    steps: float | np.ndarray,
    bounds: Sequence[tuple[float, float]],
    tolerance: float,
) -> Optimum:
    """Maximize `function` within `bounds`, from a simplex with edges `steps` at `start_point`."""
    simplex = np.vstack([start_point, start_point + steps * np.eye(len(start_point))])
    result = minimize(
        lambda point: -function(point),
        start_point,
        method="Nelder-Mead",
        bounds=bounds,
        options={"initial_simplex": simplex, "xatol": math.inf, "fatol": tolerance},
    )
    return Optimum(result.x, -result.fun)


def maximize_in_unit_cube(function: Objective, start: Optimum, tolerance: float) -> Optimum:
    """Maximize `function` on [0, 1]^n without analytic derivatives.

    Newton's method uses finite differences. Nelder-Mead takes over where the function is not
    smooth or is -inf nearby.
    """
    widths = np.full(len(start.point), 1e-4)

    def compute_derivatives(current: Optimum) -> tuple[np.ndarray, np.ndarray]:
        gradient, hessian = _compute_finite_differences(function, current, widths)
        # The next differences use steps that are small relative to the width of the maximum.
        widths[:] = (0.03 / np.sqrt(abs(hessian.diagonal()) + 1e-9)).clip(1e-8, 1e-3)
        return gradient, hessian

    best, converged = maximize_newton(
        function,
        compute_derivatives,
        start,
        bounds=(0, 1),
        max_step=0.3,
        min_curvature=0.1,
        tolerance=tolerance,
        max_iterations=60,
    )
    if converged:
        return best
    steps, bounds = np.where(best.point < 0.5, 0.05, -0.05), [(0, 1)] * len(best.point)
    return maximize_nelder_mead(function, best.point, steps, bounds, tolerance / 100)


def compute_root_deviance(loss: float) -> float:
    """Convert a loss of log-likelihood to a distance in standard errors."""
    return math.sqrt(2 * max(loss, 0))


def find_profile_bound(
    compute_loss: Callable[[float], float],
    estimate: float,
    limit: float,
    step: float,
    *,
    max_step: float = math.inf,
    tolerance: float = 0.003,
) -> float:
    """Return one end of a 95% profile-likelihood interval, or `limit` if the interval reaches it.

    Args:
        compute_loss: Returns the maximum log-likelihood minus the profile log-likelihood at a
            value of the parameter. It may be discontinuous or infinite.
        estimate: The maximum-likelihood value of the parameter.
        limit: The finite end of the parameter's domain towards which to search.
        step: The expected distance from `estimate` to the bound.
        max_step: The longest step of the search for a bracket.
        tolerance: The permitted error of the bound, in standard errors.
    """
    excesses = {estimate: -NORMAL_QUANTILE}

    def compute_excess(value: float) -> float:
        if value not in excesses:
            excess = min(compute_root_deviance(compute_loss(value)), 10) - NORMAL_QUANTILE
            excesses[value] = 0.0 if abs(excess) < tolerance else excess
        return excesses[value]

    inner = estimate
    while inner != limit:
        outer = limit if abs(limit - inner) <= step else inner + math.copysign(step, limit - inner)
        if (excess := compute_excess(outer)) >= 0:
            brentq(compute_excess, inner, outer, xtol=1e-7 * min(abs(outer - inner) * 1e3, 1))
            break
        # The root deviance is nearly linear in the parameter.
        factor = min(max(NORMAL_QUANTILE / (excess + NORMAL_QUANTILE + 1e-9), 1.02), 5)
        inner, step = outer, min((factor - 1) * abs(outer - estimate), max_step)
    # At a discontinuity, brentq's root may lie on the rejected side.
    accepted = (value for value, excess in excesses.items() if excess <= 0)
    return max(accepted, key=lambda value: abs(value - estimate))


def _compute_finite_differences(
    function: Objective, current: Optimum, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and the Hessian from evaluations inside the unit cube."""
    center, steps = current.point.clip(widths, 1 - widths), np.diag(widths)
    value = current.value if (center == current.point).all() else function(center)
    forward, backward = (
        np.array([function(center + sign * step) for step in steps]) for sign in (1, -1)
    )
    with np.errstate(invalid="ignore"):
        hessian = np.diag(forward + backward - 2 * value)
        for i, j in itertools.combinations(range(len(widths)), 2):
            diagonal_value = function(center + steps[i] + steps[j])
            hessian[i, j] = hessian[j, i] = diagonal_value - forward[i] - forward[j] + value
        hessian /= np.outer(widths, widths)
        return (forward - backward) / (2 * widths) + hessian @ (current.point - center), hessian
