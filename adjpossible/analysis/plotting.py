"""Plot style and helpers. Importing this module does not load matplotlib."""

import textwrap
from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.lines import Line2D

# The Okabe-Ito palette, which is safe for color vision deficiencies.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
GREY, BLACK = "#999999", "#222222"
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE)


def prepare_axes(ax: Axes | None, xlabel: str, ylabel: str, log: str = "xy") -> Axes:
    """Label `ax`, or the axes of a new figure, and make the axes named in `log` logarithmic."""
    if ax is None:
        _, ax = plt.subplots(figsize=(5.6, 4.2), layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if "x" in log:
        ax.set_xscale("log")
    if "y" in log:
        ax.set_yscale("log")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, location: Any = "best") -> Axes:
    """Add a legend to `ax` and return `ax`."""
    ax.legend(loc=location, frameon=False, fontsize="small")
    return ax


def plot_points(ax: Axes, x: Any, y: Any, name: str, exponent: float = np.inf) -> None:
    """Plot a data series in the next unused color. The legend shows a finite `exponent`."""
    label = escape_label(name, 60)
    if np.isfinite(exponent):
        label += f", slope {exponent:.3f}".replace("-", "−")
    series_count = sum(line.get_gid() == "data" for line in ax.lines)
    color = PALETTE[series_count % len(PALETTE)]
    ax.plot(x, y, "o", markersize=3, color=color, label=label, gid="data")


def plot_power_law(ax: Axes, x: Any, y: Any, exponent: float, **style: Any) -> None:
    """Plot a power law through the geometric mean of `x` and `y`."""
    end_x = np.array([np.min(x), np.max(x)], float)
    end_y = np.exp(np.log(y).mean() + exponent * (np.log(end_x) - np.log(x).mean()))
    line = Line2D(end_x, end_y, **{"color": BLACK, "linewidth": 1.2, **style})
    ax.add_artist(line)  # unlike ax.plot, this does not change the axis limits


def plot_band(ax: Axes, x: Any, low: Any, high: Any, color: str, label: str | None = None) -> None:
    """Shade the area between `low` and `high`."""
    ax.fill_between(x, low, high, color=color, alpha=0.22, linewidth=0, label=label)


def annotate_withheld(ax: Axes, reason: str | None, side: str = "right") -> None:
    """Write the `reason` for a withheld estimate, if there is one, in a lower corner of `ax`."""
    if reason:
        text = textwrap.fill(escape_label(reason, 300), 40)
        box = {"facecolor": "white", "edgecolor": GREY, "alpha": 0.85}
        x = 0.97 if side == "right" else 0.03
        ax.text(x, 0.04, text, transform=ax.transAxes, ha=side, size="small", bbox=box)


def escape_label(name: Any, width: int = 30) -> str:
    """Convert `name` to one line of at most `width` characters that matplotlib shows verbatim."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    if len(text) > width:
        text = text[: width - 1] + "…"
    # A dollar sign starts mathtext, and a legend drops labels that start with an underscore.
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def get_log_spaced_indices(length: int, max_count: int = 300) -> np.ndarray:
    """Return up to `max_count` log-spaced row indices of a table with `length` rows."""
    return np.unique(np.rint(np.geomspace(1, length, max_count)).astype(int)) - 1
