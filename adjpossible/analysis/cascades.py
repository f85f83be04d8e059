"""Cascades in the trigger graph: the depth of discoveries and the sizes of their subtrees."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import networkx as nx
lazy from matplotlib.axes import Axes

from ..errors import DataError, InsufficientDataError, ParameterTypeError
from ..support import validation
from . import plotting
from .result import Result

_NODE_DEFAULTS = {"count": 1, "first_time": 0, "discoverer": -1}


@dataclass(frozen=True, eq=False, repr=False)
class Cascades(Result):
    """The cascade of each discovery: the element itself and its drawn descendants.

    Attributes:
        table: One row per drawn element, largest cascade first: `element`, `parent` (−1 for a
            root), `depth` (0 for a root), `children` (drawn), `undrawn` (children, if the graph
            has them), `cascade` (its size), `count`, `first_time` and `discoverer`.
        sizes: Each `cascade` size that occurs, and the number of `elements` that have it.
        generations: Each `depth`, and the number of drawn `elements` at that depth.
        depth: The number of edges in the longest chain of discoveries.
    """

    table: pd.DataFrame
    sizes: pd.DataFrame
    generations: pd.DataFrame
    depth: int
    _parent_rows: np.ndarray  # -1 for a root

    def summary(self) -> list[str]:
        """Return the findings as plain-text sentences, the headline first."""
        table, root_count = self.table, int(np.sum(self._parent_rows < 0))
        top_rows = table[table["depth"] > 0].head(3)
        top = ", ".join(f"{row.element} ({row.cascade:,})" for row in top_rows.itertuples())
        return [
            f"{len(table):,} discoveries in {root_count:,} tree{'s' * (root_count != 1)}, "
            f"to a depth of {self.depth:,}",
            f"The largest tree has {table['cascade'].iloc[0]:,}, and the mean depth is "
            f"{table['depth'].mean():.1f}.",
            *([f"The triggered elements with the largest cascades: {top}."] if top else []),
        ]

    def plot(self, ax: Axes | None = None, elements: int = 30) -> Axes:
        """Plot the subtree of the elements with the largest cascades.

        A marker's size shows the element's count, and an edge's width its cascade. At a root or a
        leaf, "+n" is the number of descendants that are not shown.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            elements: The number of elements to show.

        Returns:
            The axes.
        """
        rows = self.table.head(validation.validate_integer("elements", elements, 1))
        parents = self._parent_rows[: len(rows)]
        depth, cascade, count = (rows[name].to_numpy() for name in ("depth", "cascade", "count"))
        y = _compute_y_positions(parents)
        children = np.flatnonzero(parents >= 0)
        hidden_counts = cascade - 1 - np.bincount(parents[children], cascade[children], len(rows))
        xlabel = "depth in the trigger tree"
        if len(rows) < len(self.table):
            xlabel += f"\n{len(rows):,} of {len(self.table):,} elements; +n: descendants not shown"
        ax = plotting.prepare_axes(ax, xlabel, "", log="")

        for child, parent in zip(children, parents[children], strict=True):
            ax.plot(
                depth[[parent, parent, child]],
                y[[parent, child, child]],
                color=plotting.GREY,
                linewidth=0.5 + 2.5 * np.sqrt(cascade[child] / cascade[0]),
            )
        ax.scatter(depth, y, 8 + 110 * np.sqrt(count / count.max()), plotting.BLUE, zorder=3)
        if y.max() < 40 and depth.max() < 20:  # in a larger tree, the labels would overlap
            _label_nodes(ax, rows["element"], hidden_counts, np.column_stack([depth, y]), parents)
        padding = 0.6 + depth.max() * 0.17  # for the labels
        ax.set(yticks=[], xlim=(-padding, depth.max() + padding), ylim=(y.max() + 1, -1))
        ax.spines["left"].set_visible(False)
        ax.set_xticks(range(0, depth.max() + 1, depth.max() // 12 + 1))
        return ax

    def plot_sizes(self, ax: Axes | None = None) -> Axes:
        """Plot the complementary cumulative distribution of the cascade sizes.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        ax = plotting.prepare_axes(ax, "cascade size $s$", "share of elements with $s$ or more")
        survival = self.sizes["elements"][::-1].cumsum()[::-1] / len(self.table)
        plotting.plot_points(ax, self.sizes["cascade"], survival, "data")
        return ax


def cascades(source: Any) -> Cascades:
    """Measure the cascades of discoveries in a trigger graph.

    Args:
        source: A model, or the result of its `trigger_graph()`.

    Returns:
        The table of elements, and the distributions of cascade size and depth.

    Raises:
        InsufficientDataError: If no element has been drawn.
        DataError: If the graph is not a forest.
        ParameterTypeError: If `source` is neither a model nor a directed graph.
    """
    graph = source.trigger_graph() if hasattr(source, "trigger_graph") else source
    if not isinstance(graph, nx.DiGraph):
        raise ParameterTypeError(
            "source must be a model or a networkx.DiGraph from parent to child, not a "
            f"{type(source).__name__}. A sequence of draws does not record triggering.",
            "source",
        )
    node_rows = {node: row for row, node in enumerate(graph)}
    parents, depths = [-1] * len(graph), [0] * len(graph)
    queue = [node for node, degree in graph.in_degree if not degree]
    for node in queue:  # breadth-first search: the loop appends to the queue
        row = node_rows[node]
        for child in graph.successors(node):
            if parents[node_rows[child]] >= 0:
                raise DataError(f"A trigger graph must be a forest, but {child!r} has two parents.")
            parents[node_rows[child]], depths[node_rows[child]] = row, depths[row] + 1
            queue.append(child)
    if len(queue) < len(graph):
        raise DataError("A trigger graph must be a forest, but this one has a cycle.")

    nodes = pd.DataFrame({"element": np.fromiter(graph, object), "depth": depths})
    for name, default in _NODE_DEFAULTS.items():
        nodes[name] = [value for _, value in graph.nodes(data=name, default=default)]
    is_drawn = (nodes["first_time"] >= 0).to_numpy()
    if not is_drawn.any():
        raise InsufficientDataError(
            "Too little data: the graph has no drawn element. Run the model first."
        )
    sizes = [*is_drawn.astype(int).tolist(), 0]  # the extra entry is the roots' parent, index -1
    for row in map(node_rows.__getitem__, reversed(queue)):
        sizes[parents[row]] += sizes[row]
    return _build_result(nodes.assign(cascade=sizes[:-1]), np.array(parents), is_drawn)


def _build_result(nodes: pd.DataFrame, parents: np.ndarray, is_drawn: np.ndarray) -> Cascades:
    nodes["parent"] = np.where(parents < 0, -1, nodes["element"].to_numpy()[parents])
    for name, mask in ("children", is_drawn), ("undrawn", ~is_drawn):
        nodes[name] = np.bincount(parents[mask & (parents >= 0)], minlength=len(nodes))
    table = nodes[is_drawn].sort_values(["cascade", "first_time"], ascending=[False, True])
    columns = ["element", "parent", "depth", "children", "undrawn", "cascade", *_NODE_DEFAULTS]
    sizes, generations = (
        table.groupby(name).size().reset_index(name="elements") for name in ("cascade", "depth")
    )
    return Cascades(
        table[columns].infer_objects().reset_index(drop=True),
        sizes,
        generations,
        int(table["depth"].max()),
        table.index.get_indexer(parents[table.index]),
    )


def _compute_y_positions(parents: np.ndarray) -> np.ndarray:
    """Give each leaf its own y, and each parent that of its first child. Parents come first."""
    leaf_counts = np.zeros(len(parents) + 1, int)  # the extra entry is the roots' parent
    for row in reversed(range(len(parents))):
        leaf_counts[row] = max(leaf_counts[row], 1)
        leaf_counts[parents[row]] += leaf_counts[row]
    y, next_child_y = np.zeros((2, len(parents) + 1))
    for row, parent in enumerate(parents):
        y[row] = next_child_y[row] = next_child_y[parent]
        next_child_y[parent] += leaf_counts[row]
    return y[:-1]


def _label_nodes(
    ax: Axes, names: pd.Series, hidden_counts: np.ndarray, xy: np.ndarray, parents: np.ndarray
) -> None:
    for row, (name, hidden_count) in enumerate(zip(names, hidden_counts, strict=True)):
        add_label = partial(
            ax.annotate, xy=xy[row], textcoords="offset points", size=6.5, va="center"
        )
        label = plotting.escape_label(name, 12)
        suffix = f"+{hidden_count:,.0f}" if hidden_count else ""
        if parents[row] < 0:
            add_label(f"{label} {suffix}", xytext=(-7, 0), ha="right")
        elif row in parents:
            add_label(label, xytext=(0, 8), ha="center")
        else:
            add_label(f"{label} {suffix}", xytext=(7, 0))
