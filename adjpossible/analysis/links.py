"""The growth and structure of the network of who drew what (as in Ubaldi et al. 2021)."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from ..errors import InsufficientDataError
from ..events import Column, History, Tally, as_history, group_rows
from ..support import validation
from ..support.jit import compile_cached
from . import plotting
from .heaps import Heaps, fit_growth
from .result import Result, format_exponent
from .sources import as_single_source
from .validation import why_withheld
from .window import MIN_DRAWS, Window, get_log_spaced_integers

_BIPARTITE_REASON = (
    "The network of sources and elements is bipartite, so it has no triangles and no clustering "
    "coefficient."
)


@dataclass(frozen=True, eq=False, repr=False)
class Links(Result):
    """The undirected network whose links join a draw's source and its element.

    Attributes:
        table: `t` and the number of distinct `links`, log-spaced from 1 to the last draw.
        degrees: One row per `node`, by descending `degree`, with its local `clustering`
            coefficient. A bipartite network has `kind` instead: "source" or "element".
        links: The number of distinct links.
        exponent: The exponent of links ∝ t^exponent, fitted as for Heaps' law.
        clustering: The mean local clustering coefficient, with 0 for nodes of degree 0 or 1.
        bipartite: Whether sources and elements are disjoint sets of nodes, like users and songs.
        withheld: Why `exponent` is NaN, or else why `clustering` is NaN, or None.
    """

    table: pd.DataFrame
    degrees: pd.DataFrame
    links: int
    exponent: float
    clustering: float
    bipartite: bool
    withheld: str | None
    _growth: Heaps | None

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval for the mean exponent of such runs, as for Heaps' law."""
        return self._growth.interval if self._growth else (math.nan, math.nan)

    def summary(self) -> list[str]:
        """Return the findings as plain-text sentences, the headline first."""
        degree = self.degrees["degree"]
        growth = ". ".join(format_exponent("link", self._growth or self)).removesuffix(".")
        return [
            f"{self.links:,} distinct links among {len(degree):,} nodes, "
            f"in {self.table['t'].iloc[-1]:,} draws",
            f"{growth}.",
            f"The mean degree is {degree.mean():.3g}, and the maximum is {degree.max():,}.",
            _BIPARTITE_REASON
            if self.bipartite
            else f"The clustering coefficient is {self.clustering:.3f}, with a source and an "
            "element of the same name as one node.",
        ]

    def plot(self, ax: Axes | None = None, label: str = "data") -> Axes:
        """Plot the number of distinct links against time, with its fit.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            label: The name of the data in the legend.

        Returns:
            The axes.
        """
        if self._growth:
            return self._growth.plot(ax, label)
        ax = plotting.prepare_axes(ax, "draws $t$", "distinct links $D(t)$")
        plotting.plot_points(ax, self.table["t"], self.table["links"], label)
        plotting.annotate_withheld(ax, self.withheld)
        return plotting.add_legend(ax, "upper left")

    def plot_degrees(self, ax: Axes | None = None, label: str = "data") -> Axes:
        """Plot the complementary cumulative distribution of the degrees, for each kind of node.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            label: The name of the data in the legend, unless the network is bipartite.

        Returns:
            The axes.
        """
        ax = plotting.prepare_axes(ax, "degree $k$", "share of nodes with $k$ or more")
        degree = self.degrees["degree"]
        kinds = degree.groupby(self.degrees["kind"] + "s") if self.bipartite else [(label, degree)]
        for name, degrees in kinds:
            survival = degrees.value_counts(normalize=True).sort_index(ascending=False).cumsum()
            plotting.plot_points(ax, survival.index, survival, name)
        return plotting.add_legend(ax, "lower left")

    def plot_clustering(self, ax: Axes | None = None, label: str = "data") -> Axes:
        """Plot the mean clustering coefficient against the degree, in logarithmic bins.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            label: The name of the data in the legend.

        Returns:
            The axes.
        """
        ax = plotting.prepare_axes(ax, "degree $k$", "clustering $C(k)$", log="x")
        if self.bipartite:
            plotting.annotate_withheld(ax, _BIPARTITE_REASON)
            return ax
        nodes = self.degrees[self.degrees["degree"] > 1][["degree", "clustering"]]
        means = nodes.groupby(np.floor(np.log10(nodes["degree"]) * 8)).mean()
        plotting.plot_points(ax, means["degree"], means["clustering"], label)
        ax.set_ylim(bottom=0)
        return plotting.add_legend(ax, "upper right")


def links(source: Any, *, bipartite: bool | None = None, window: Window | None = None) -> Links:
    """Measure the network that links each draw's `source` column, or else its user, to its element.

    Args:
        source: A model, its data collector, or a log read with `user=`.
        bipartite: True if sources and elements are disjoint sets of nodes, False if equal names
            are one node. By default it is inferred from the names, and the summary reports it.
        window: The first and last time of the fit. By default, the last two decades.

    Returns:
        The growth of the links, the degrees and the clustering coefficients.

    Raises:
        InsufficientDataError: If the draws have neither sources nor several users.
    """
    history = as_history(as_single_source(source))
    if not len(history) or (history.source is None and len(history.user.names) < 2):
        raise InsufficientDataError(
            "Too little data: links need draws by several users, or a model that draws from "
            "named urns. Read a log with user= set to the column of users."
        )
    network = _build_network(
        history, None if bipartite is None else validation.validate_boolean("bipartite", bipartite)
    )
    degree, triangles = _count_degrees_and_triangles(network)
    nodes = pd.DataFrame({"node": network.node_names, "degree": degree})
    if network.is_bipartite:
        nodes["kind"] = np.where(nodes.index < network.source_count, "source", "element")
    else:
        nodes["clustering"] = 2 * triangles / np.maximum(degree * (degree - 1.0), 1)

    tally, growth = replace(network.tally, rerun=history.tally.rerun), None
    if tally.draws >= MIN_DRAWS or window:
        compute_tally = partial(_compute_link_tally, is_bipartite=network.is_bipartite)
        growth = fit_growth(tally, tally, compute_tally, "links", window, order=2)
        # A link is a pair of endpoints, so it inherits the error of the elements' growth.
        growth = replace(growth, _element_tally=history.tally)
    times = growth.table["t"] if growth else get_log_spaced_integers(1, tally.draws)
    withheld = growth.withheld if growth else why_withheld(tally)
    return Links(
        pd.DataFrame({"t": times, "links": tally.distinct(times)}),
        nodes.sort_values("degree", ascending=False, kind="stable", ignore_index=True),
        len(tally.counts),
        growth.exponent if growth else math.nan,
        math.nan if network.is_bipartite else float(nodes["clustering"].mean()),
        network.is_bipartite,
        withheld or (_BIPARTITE_REASON if network.is_bipartite else None),
        growth,
    )


class _Network(NamedTuple):
    """The distinct links of a history, in order of first use."""

    node_names: np.ndarray  # the sources come first
    source_count: int
    is_bipartite: bool
    endpoints: np.ndarray  # shape (2, link count)
    tally: Tally  # with the links as its elements


def _compute_link_tally(model: Any, is_bipartite: bool) -> Tally:
    return _build_network(as_history(model), is_bipartite).tally


def _build_network(history: History, is_bipartite: bool | None) -> _Network:
    origin, element, rows = history.source or history.user, history.element, None
    if history.source and -1 in origin.names:  # a draw from a user's own urn has no link
        rows = np.flatnonzero(origin.values() != -1)
        element = element.take(rows)
    origin = origin.take(slice(None) if rows is None else rows)
    source_count = len(origin.names)
    # One column of a log may have been read as numbers, and the other as text.
    is_numeric = {origin.names.dtype.kind, element.names.dtype.kind} <= set("iuf")
    all_names = [names if is_numeric else _convert_to_text(names) for _, names in (origin, element)]
    element_nodes = Column.from_items(np.concatenate(all_names)).codes[source_count:]
    if is_bipartite is None:
        is_model = history.clock is not None and history.clock.name == "round"
        has_model_users = is_model and not history.source
        is_bipartite = has_model_users or not _has_shared_nodes(origin, element, element_nodes)
    if is_bipartite:
        element_nodes = np.arange(len(element_nodes)) + source_count
    node_names = np.concatenate(
        [origin.names, element.names[element_nodes >= source_count]],
        dtype=None if is_numeric else object,
    )
    tails, heads = origin.codes.astype(np.int64), element_nodes[element.codes]
    keys = np.minimum(tails, heads) * len(node_names) + np.maximum(tails, heads)
    key_tally = History(Column.from_items(keys)).tally
    first_times = key_tally.first_times if rows is None else rows[key_tally.first_times - 1] + 1
    tally = Tally(len(history), key_tally.elements, key_tally.counts, first_times)
    endpoints = np.array(np.divmod(key_tally.elements, len(node_names)))
    return _Network(node_names, source_count, is_bipartite, endpoints, tally)


def _convert_to_text(names: np.ndarray) -> np.ndarray:
    return np.array(list(map(str, names.tolist())), object)


def _has_shared_nodes(origin: Column, element: Column, element_nodes: np.ndarray) -> bool:
    """Return whether an element with the name of a source is the same node as that source."""
    sizes = len(origin.names), len(element.names)
    is_shared = element_nodes < sizes[0]
    if is_shared.sum() <= 0.1 * min(sizes):
        return False
    is_numeric = all(map(str.isdigit, _convert_to_text(element.names[is_shared])))
    if not is_numeric or is_shared.sum() >= 0.99 * max(sizes):
        return True
    # User 7 and film 7 may share an id by coincidence. Then there are self-loops, and the
    # reciprocity is no higher than in a random graph with these degrees.
    node_count = sum(sizes)
    keys = pd.unique(origin.codes.astype(np.int64) * node_count + element_nodes[element.codes])
    tails, heads = np.divmod(keys, node_count)
    out_degree, in_degree = (np.bincount(nodes, minlength=node_count) for nodes in (tails, heads))
    reciprocated = pd.Index(heads * node_count + tails)[tails != heads].isin(keys).sum()
    expected = np.minimum(out_degree[heads] * (in_degree[tails] / len(keys)), 1).sum()
    return bool((tails != heads).all() or reciprocated > 2 * expected + 3 * expected**0.5)


def _count_degrees_and_triangles(network: _Network) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's degree and number of triangles, ignoring self-loops."""
    endpoints = network.endpoints[:, network.endpoints[0] != network.endpoints[1]]
    degrees = np.bincount(endpoints.ravel(), minlength=len(network.node_names))
    if network.is_bipartite:
        return degrees, np.zeros_like(degrees)
    # Orienting each link towards the higher degree keeps the out-degree of hubs small.
    is_oriented = degrees[endpoints[0]] <= degrees[endpoints[1]]
    tails, heads = np.where(is_oriented, endpoints, endpoints[::-1])
    rows, ends = group_rows(tails, len(degrees))
    return degrees, _count_triangles(np.append(0, ends), heads[rows].astype(np.int32))


@compile_cached
def _count_triangles(offsets: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Count each node's triangles in an oriented graph in CSR format."""
    node_count = len(offsets) - 1
    triangles, predecessor = np.zeros(node_count, np.int64), np.full(node_count, -1, np.int32)
    for first in range(node_count):
        successors = heads[offsets[first] : offsets[first + 1]]
        for second in successors:
            predecessor[second] = first
        for second in successors:
            for third in heads[offsets[second] : offsets[second + 1]]:
                if predecessor[third] == first:
                    triangles[first] += 1
                    triangles[second] += 1
                    triangles[third] += 1
    return triangles
