"""Heaps' law: the growth of the number of distinct elements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from ..errors import InsufficientDataError
from ..events import Column, History, Parameters, Tally, as_history, as_tally
from ..support import validation
from . import plotting
from .reruns import compute_rerun_margin, get_bimodal_eta
from .result import Result, format_exponent
from .sequence_intervals import compute_heaps_margins, compute_tuple_margins, estimate_eta
from .sources import as_single_source, shuffle_simultaneous_events
from .validation import get_degeneracy_reason
from .window import (
    Window,
    fit_log_slope,
    get_log_spaced_integers,
    get_table_times,
    get_window_times,
)
lazy from .. import theory


@dataclass(frozen=True, eq=False, repr=False)
class Heaps(Result):
    """The growth of D(t), the number of distinct elements in the first t draws.

    Attributes:
        table: `t` and `distinct`, log-spaced from 1 to the last draw.
        exponent: The least-squares slope of ln D against ln t over the window.
        window: The first and last time of the fit.
        order: The number of consecutive draws that form one counted item.
        withheld: Why `exponent` is NaN, or None.
    """

    table: pd.DataFrame
    exponent: float
    window: tuple[int, int]
    order: int
    withheld: str | None
    _tally: Tally
    _element_tally: Tally  # equal to _tally at order 1
    _compute_tally: Callable[[Any], Tally]  # computes the equivalent of _tally for a rerun
    _item_name: str
    _eta: float

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval for the mean exponent of such runs, at this length and window.

        It is computed on first access, by rerunning a model.
        """
        if self.withheld:
            return math.nan, math.nan
        if self._rerun_margin is None:
            margins = self._compute_sequence_margins(self._eta)
        else:
            margins = np.full(2, self._rerun_margin)
            if (eta := get_bimodal_eta(self._element_tally)) < 1:
                margins = np.maximum(margins, self._compute_sequence_margins(eta))
        lower, upper = margins.tolist()
        return max(self.exponent - lower, 0.0), self.exponent + min(upper, 1)

    def summary(self) -> list[str]:
        """Return the findings as plain-text sentences, the headline first."""
        draw_count, distinct = self.table.iloc[-1]
        size = f"{distinct:,} distinct {self._item_name} among {draw_count:,}"
        if self.withheld:
            return [*format_exponent("Heaps", self), f"{size}."]
        return [
            *format_exponent("Heaps", self),
            f"{size}, fitted from t = {self.window[0]:,} to {self.window[1]:,}.",
            "The interval is for the mean exponent of such runs, from running the model again."
            if self._rerun_margin is not None
            else "The interval is for the mean exponent of such data, from this one sequence.",
        ]

    def plot(self, ax: Axes | None = None, label: str = "data") -> Axes:
        """Plot D(t) and its fit, with the exact mean and standard deviation for a plain urn.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            label: The name of the data in the legend.

        Returns:
            The axes.
        """
        ax = plotting.prepare_axes(ax, "draws $t$", f"distinct {self._item_name} $D(t)$")
        plotting.plot_points(ax, self.table["t"], self.table["distinct"], label, self.exponent)
        if self._tally.parameters:
            _plot_exact_moments(ax, self._tally.parameters, self._tally.draws)
        times = self._fit_times
        plotting.plot_power_law(ax, times, self._tally.distinct(times), self.exponent)
        plotting.annotate_withheld(ax, self.withheld)
        return plotting.add_legend(ax, "upper left")

    def _compute_sequence_margins(self, eta: float) -> np.ndarray:
        if self.order == 1:
            return compute_heaps_margins(self._tally, self._fit_times, eta)
        return compute_tuple_margins(
            self._tally, self._element_tally, self.order, self._fit_times, eta
        )

    @cached_property
    def _rerun_margin(self) -> float | None:
        times = self._fit_times
        return compute_rerun_margin(
            self._element_tally,
            lambda model: fit_log_slope(times, self._compute_tally(model).distinct(times)),
        )

    @property
    def _fit_times(self) -> np.ndarray:
        return self.table["t"][self.table["t"].between(*self.window)].to_numpy()


def heaps(source: Any, order: int = 1, *, window: Window | None = None) -> Heaps:
    """Measure Heaps' law, D(t) ∝ t^exponent.

    Args:
        source: A model, its data collector, a reader's result, or a list of items.
        order: 2 counts distinct pairs of consecutive draws, 3 triples, and so on. Draws with the
            same timestamp are shuffled before tuples are formed.
        window: The first and last time of the fit. By default, the last two decades.

    Returns:
        The table of D(t) and the fitted exponent.

    Raises:
        InsufficientDataError: If there are fewer than 100 draws.
        ParameterError: If `window` is not within the draws.

    Example:
        >>> model = ap.presets.triggering(rho=4, nu=3, n0=4, rng=1).run(100_000)
        >>> round(ap.heaps(model).exponent, 1)
        0.7
    """
    source, order = as_single_source(source), validation.validate_integer("order", order, 1)
    compute_tally = partial(_compute_tuple_tally, order=order)
    item_name = {1: "elements", 2: "pairs", 3: "triples"}.get(order, f"{order}-tuples")
    tally, eta = compute_tally(source), estimate_eta(source)
    return fit_growth(tally, as_tally(source), compute_tally, item_name, window, order, eta)


def fit_growth(
    tally: Tally,
    element_tally: Tally,
    compute_tally: Callable[[Any], Tally],
    item_name: str,
    window: Window | None,
    order: int = 1,
    eta: float = 1,
) -> Heaps:
    """Fit Heaps' law to any items that `compute_tally` counts in a run, such as pairs or links."""
    fit_times = get_window_times(tally.draws, window)
    times = get_table_times(tally.draws, fit_times)
    withheld = get_degeneracy_reason(element_tally)
    return Heaps(
        pd.DataFrame({"t": times, "distinct": tally.distinct(times)}),
        math.nan if withheld else float(fit_log_slope(fit_times, tally.distinct(fit_times))),
        (int(fit_times[0]), int(fit_times[-1])),
        order,
        withheld,
        tally,
        element_tally,
        compute_tally,
        item_name,
        eta,
    )


def _plot_exact_moments(ax: Axes, parameters: Parameters, draw_count: int) -> None:
    times = get_log_spaced_integers(1, draw_count, 50)
    exact = theory.distinct(times, *parameters, quick=True)
    ax.plot(times, exact.mean, "--", color=plotting.ORANGE, label="exact mean ± std")
    low = np.maximum(exact.mean - exact.std, 1)
    plotting.plot_band(ax, times, low, exact.mean + exact.std, plotting.ORANGE)


def _compute_tuple_tally(source: Any, order: int) -> Tally:
    """Count the overlapping tuples of `order` consecutive draws."""
    if order == 1:
        return as_tally(source)
    history = shuffle_simultaneous_events(as_history(source))
    if order > len(history):
        raise InsufficientDataError(
            f"Too little data: order is {order}, but there are {len(history)} draws.", "order"
        )
    codes, names = tuples = history.element
    for offset in range(1, order):
        tuples = Column.from_items(tuples.codes[:-1].astype(np.int64) * len(names) + codes[offset:])
    return History(tuples).tally
