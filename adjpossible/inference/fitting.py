"""`fit`: the maximum-likelihood urn with triggering for a sequence or its counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from .. import theory
from ..analysis import plotting
from ..errors import ParameterError
from ..events import Counts, History, Parameters, Tally, as_tally
from ..strategies import ConstantReinforcement, ConstantTrigger, DwindlingTrigger, Urn
from ..support import validation
from ..support.optimize import Optimum
from .estimation import MAX_LOSS, PARAMETER_NAMES, UrnEstimator
from .goodness_of_fit import compute_counts_p_value, compute_sequence_p_value
from .parameter_fit import ParameterFit
from .validation import find_withholding_reason, parse_source
lazy from ..model import UrnModel

PROCESSES = {
    "triggering": "Urn with triggering",
    "poisson_dirichlet": "Poisson–Dirichlet process (α = nu, θ = n0)",
    "dirichlet": "Dirichlet process (θ = n0)",
}
LOWER_BOUNDS = {"nu": -math.inf, "n0": 0.0, "first": -1.0}
SIGNIFICANCE_LEVEL = 0.01  # of the goodness-of-fit test
# The likelihood of counts has a curved ridge, on which the usual threshold covers only 80 to 92%.
# This is half the 95% quantile of χ² with 2 degrees of freedom.
COUNTS_MAX_LOSS = 3.0
REFIT_COUNT = 8
REFIT_T_QUANTILE = 2.365  # the 97.5% quantile of Student's t with REFIT_COUNT - 1 degrees
MAX_PLOTTED_DRAWS = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ParameterFit):
    """The result of `fit`, scaled to ρ = 1 because data determine only ratios to ρ.

    Attributes:
        nu: ν / ρ. It is negative if the adjacent possible shrinks.
        n0: N0 / ρ.
        first: (ρ̃ + 1) / ρ − 1.
        log_likelihood: The natural logarithm of the sequence's probability. For counts, of the
            mean probability of the sequences with those counts.
        process: The `process` argument of `fit`.
        free: The names of the estimated parameters.
        withheld: Why the data are insufficient for a fit, whose numbers are then NaN; else None.
        intervals: Each free parameter's 95% profile-likelihood interval, widened if the
            goodness-of-fit test rejects the urn.
        table: One row per `parameter`, with `estimate`, `low`, `high` and `free`.
    """

    nu: float
    n0: float
    first: float
    log_likelihood: float
    process: str
    free: tuple[str, ...]
    withheld: str | None
    _fixed: dict[str, float]
    _data: Tally | Counts
    _history: History | None
    _notes: list[str]

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Of two fits to the same data, the lower is better."""
        return 2 * len(self.free) - 2 * self.log_likelihood

    @property
    def parameters(self) -> Parameters:
        """`rho`, `nu`, `n0` and `first` of an equivalent urn. `rho` is 1 unless `nu` < −1."""
        rho = 1 / max(1.0, -self.nu)
        first = self.first if rho == 1 else (self.first + 1) * rho - 1
        return Parameters(rho, max(self.nu, -1.0), self.n0 * rho, first)

    @cached_property
    def p_value(self) -> float:
        """The p-value of a χ² test of the novelty rate and of the elements' counts."""
        if self.withheld:
            return math.nan
        if isinstance(self._data, Counts):
            return compute_counts_p_value(self._data, self._point, len(self.free))
        return compute_sequence_p_value(self._data, self.parameters, len(self.free))

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The data's `distinct` at log-spaced `t`, with the fitted urn's `mean` and `std`."""
        self._require_estimates()
        tally = as_tally(self._data)
        times = plotting.get_log_spaced_indices(tally.draws, 120) + 1
        table = theory.distinct(times, *self.parameters, quick=True).table
        table.insert(1, "distinct", tally.distinct(times))
        return table

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The result's DataFrames, by name."""
        return {"table": self.table} | ({"curve": self.curve} if self._has_curve else {})

    def model(self, rng: validation.Seed = None, **options: Any) -> UrnModel:
        """Create a model with the fitted parameters.

        Args:
            rng: The model's seed.
            **options: Other arguments of `UrnModel`.

        Returns:
            A model that has made no draws.

        Raises:
            InsufficientDataError: If the fit is withheld.
        """
        self._require_estimates()
        rho, nu, n0, first = self.parameters
        return UrnModel(
            urn=Urn(n0),
            reinforcement=ConstantReinforcement(rho, first),
            trigger=ConstantTrigger(nu) if nu >= 0 else DwindlingTrigger(nu),
            rng=rng,
            **options,
        )

    def summary(self) -> list[str]:
        """Return the result as sentences of plain text, the headline first."""
        if self.withheld:
            return [f"No fit. {self.withheld}"]
        lines = [
            f"{PROCESSES[self.process]}, fitted to {self._data.draws:,} draws",
            *self._describe_estimates(),
            f"Log-likelihood {self.log_likelihood:,.2f}, AIC {self.aic:,.2f}.",
            "Only ratios to rho are identifiable, so these are scaled to rho = 1.",
            *self._notes,
        ]
        if math.isinf(self.intervals.get("first", (0, 0))[1]):
            lines.append("The data show no clear reinforcement: rho may be 0, the ratios infinite.")
        test = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        if self.p_value >= SIGNIFICANCE_LEVEL:
            tested = "novelty rate and the counts" if self._has_curve else "counts"
            return [*lines, f"A test of the {tested} finds no misfit ({test})."]
        is_widened = self._refit_margins is not None
        consequence = "the intervals are widened" if is_widened else "distrust the intervals"
        return [*lines, f"The data do not fit this urn ({test}), so {consequence}."]

    def plot(
        self, ax: Axes | None = None, law: str | None = None, rng: validation.Seed = 0
    ) -> Axes:
        """Plot the data over simulations of the fitted urn.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            law: "heaps" for D(t), with an inset of its ratio to the urn's mean, or "zipf" for
                count against rank. The default is "heaps" for a sequence and "zipf" for counts.
            rng: The seed of the simulations.

        Returns:
            The axes.
        """
        law = law or ("heaps" if self._has_curve else "zipf")
        if validation.validate_choice("law", law, ("heaps", "zipf")) == "heaps":
            return _plot_growth(ax, self.curve, self.parameters, rng)
        generator, draws = np.random.default_rng(validation.resolve_seed(rng)), self._data.draws
        run_count = 0 if self.withheld else min(10, MAX_PLOTTED_DRAWS // draws)
        runs = (self.model(generator, record=False).run(draws) for _ in range(run_count))
        return _plot_ranks(ax, self._data.counts, [run.tally.counts for run in runs])

    def _get_estimates(self) -> dict[str, float]:
        return {"nu": self.nu, "n0": self.n0, "first": self.first}

    def _get_free_names(self) -> tuple[str, ...]:
        return self.free

    def _get_extra_columns(self) -> dict[str, list[Any]]:
        return {"free": [name in self.free for name in PARAMETER_NAMES]}

    def _compute_interval(self, name: str) -> tuple[float, float]:
        optimum = Optimum(self._point, self.log_likelihood)
        is_irregular = isinstance(self._data, Counts) and self.process == "triggering"
        max_loss = COUNTS_MAX_LOSS if is_irregular and len(self.free) > 1 else MAX_LOSS
        (low, high), _ = self._estimator.find_interval(optimum, name, max_loss)
        if self._refit_margins is not None:
            center = math.asinh(getattr(self, name))
            margin = self._refit_margins[PARAMETER_NAMES.index(name)]
            low = min(low, max(math.sinh(center - margin), LOWER_BOUNDS[name]))
            high = max(high, math.sinh(center + margin))
        return low, high

    @property
    def _has_curve(self) -> bool:
        return isinstance(self._data, Tally) and not self.withheld

    @property
    def _point(self) -> np.ndarray:
        return np.array([self.nu, self.n0, self.first])

    @cached_property
    def _estimator(self) -> UrnEstimator:
        return UrnEstimator.from_data(self._data, self._fixed, self.process != "triggering")

    @cached_property
    def _refit_margins(self) -> np.ndarray | None:
        """If the urn is rejected, the 95% margins of asinh(estimate), from repeated fits."""
        data, history = self._data, self._history
        if isinstance(data, Counts) or not self.p_value < SIGNIFICANCE_LEVEL:
            return None
        if data.rerun:
            replicates = (data.rerun(seed).run(data.draws).tally for seed in range(REFIT_COUNT))
        elif history is not None:
            # Overlapping halves of one sequence vary about as much as independent sequences.
            half = np.arange(data.draws // 2)
            starts = np.arange(REFIT_COUNT) * data.draws // REFIT_COUNT
            halves = (history.element.take((start + half) % data.draws) for start in starts)
            replicates = (History(column).tally for column in halves)
        else:
            return None
        points = [fit(replicate, self.process, **self._fixed)._point for replicate in replicates]
        margins = REFIT_T_QUANTILE * np.arcsinh(points).std(0, ddof=1)
        return margins if np.isfinite(margins).all() else None


def fit(
    source: Any,
    process: str = "triggering",
    *,
    nu: float | None = None,
    n0: float | None = None,
    first: float | None = None,
) -> Fit:
    """Fit the urn with triggering by maximum likelihood, scaled to ρ = 1.

    Args:
        source: A model, a `History`, a list of elements in order, or counts.
        process: "triggering", or a special case: "poisson_dirichlet" ties `first` to −`nu`, and
            "dirichlet" fixes both at 0.
        nu: A fixed value for ν / ρ.
        n0: A fixed value for N0 / ρ.
        first: A fixed value for (ρ̃ + 1) / ρ − 1.

    Returns:
        The estimates. If the data are insufficient, they are NaN and `withheld` is the reason.

    Raises:
        ParameterError: If the fixed values conflict with `process`, or give the data
            probability 0.

    Example:
        ```python
        result = ap.fit(ap.presets.triggering(rho=8, nu=4, rng=1).run(100_000))
        result.nu, result.intervals["nu"]  # near 4 / 8
        ```
    """
    is_balanced = validation.validate_choice("process", process, tuple(PROCESSES)) != "triggering"
    source, notes = parse_source(source)
    data = source if isinstance(source, Counts) else as_tally(source)
    distinct = len(data.counts)
    fixed = _parse_fixed_values(process, nu, n0, first, distinct)
    optimum = Optimum(np.full(3, math.nan), math.nan)
    if not (withheld := find_withholding_reason(data)):
        singleton_fraction = np.mean(data.counts == 1).clip(0.05, 0.95)  # approximates nu below 1
        start = np.array([singleton_fraction, distinct**0.5, -singleton_fraction * is_balanced])
        optimum = UrnEstimator.from_data(data, fixed, is_balanced).maximize_likelihood(start)
    free = tuple(name for name in PARAMETER_NAMES[: 3 - is_balanced] if name not in fixed)
    nu, n0, first = (optimum.point + 0.0).tolist()  # the sum turns -0.0 into 0.0
    history = source if isinstance(source, History) else None
    value = float(optimum.value)
    return Fit(nu, n0, first, value, process, free, withheld, fixed, data, history, notes)


def _parse_fixed_values(
    process: str, nu: float | None, n0: float | None, first: float | None, distinct: int
) -> dict[str, float]:
    fixed = {
        name: validation.validate_number(name, value, LOWER_BOUNDS[name], above=True)
        for name, value in zip(PARAMETER_NAMES, (nu, n0, first), strict=True)
        if value is not None
    }
    if process != "triggering" and first is not None:
        raise ParameterError(f"first is not free with process={process!r}; omit first.", "first")
    if process == "dirichlet" and fixed.setdefault("nu", 0.0) != 0:
        raise ParameterError(
            f"process='dirichlet' requires nu = 0; got nu={nu}. Use process='poisson_dirichlet'.",
            "nu",
        )
    if process == "poisson_dirichlet" and fixed.get("nu", 0) >= 1:
        raise ParameterError(
            f"process='poisson_dirichlet' requires nu below 1; got nu={nu}. "
            "Use process='triggering'.",
            "nu",
        )
    if fixed.get("n0", math.inf) + fixed.get("nu", 0) * (distinct - 1) <= 0:
        raise ParameterError(
            f"An urn with nu={nu} and n0={n0} runs out of undrawn elements before the data's "
            f"{distinct:,}. Increase or omit nu or n0.",
            "n0",
        )
    return fixed


def _plot_growth(
    ax: Axes | None, curve: pd.DataFrame, urn: Parameters, rng: validation.Seed
) -> Axes:
    """Plot D(t). The inset shows the misfit that logarithmic axes hide."""
    ax = plotting.prepare_axes(ax, "draws $t$", "distinct elements $D(t)$")
    times, distinct, mean, _ = curve.to_numpy().T
    runs = theory.sample_distinct(times, *urn, runs=20, rng=rng)
    plot_runs(ax, [(times, run) for run in runs], f"{len(runs)} runs of the fitted urn")
    plotting.plot_points(ax, times, distinct, "data")
    inset = ax.inset_axes((0.58, 0.09, 0.4, 0.27), xscale="log")
    inset.plot(times, (runs / mean).T, color=plotting.ORANGE, alpha=0.45, linewidth=0.6)
    inset.plot(times, distinct / mean, color=ax.lines[-1].get_color(), linewidth=1.5)
    inset.set_title("ratio to the fitted mean", fontsize="x-small", pad=3)
    inset.tick_params(labelsize="x-small")
    return plotting.add_legend(ax, "upper left")


def _plot_ranks(ax: Axes | None, counts: np.ndarray, run_counts: list[np.ndarray]) -> Axes:
    ax = plotting.prepare_axes(ax, "rank", "count")
    curves = list(map(compute_rank_curve, run_counts))
    plot_runs(ax, curves, f"{len(curves)} runs of the fitted urn")
    if len(counts):
        plotting.plot_points(ax, *compute_rank_curve(counts), "data")
        plotting.add_legend(ax, "upper right")
    return ax


def compute_rank_curve(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return log-spaced ranks and the count at each."""
    rows = plotting.get_log_spaced_indices(len(counts))
    return rows + 1, np.sort(counts)[::-1][rows]


def plot_runs(ax: Axes, curves: list[tuple[np.ndarray, np.ndarray]], label: str) -> None:
    """Draw the curves of simulated runs, with one legend entry."""
    for index, (x, y) in enumerate(curves):
        entry = None if index else label
        ax.plot(x, y, color=plotting.ORANGE, alpha=0.45, linewidth=0.8, label=entry)
