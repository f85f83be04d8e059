"""The edge-reinforced walk: Iacopini, Milojević and Latora, Phys. Rev. Lett. 120, 048301 (2018).

Each node has the urn `urns["links"][node]`, whose balls of a neighbour are that link's weight.
"""

from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np
lazy import networkx as nx

from ..errors import ParameterError, ParameterTypeError
from ..support.validation import validate_number
from .base import parameter
from .context import Draw, Turn, UrnView
from .reinforcement import Reinforcement
from .urn import Urn


class GraphWalk(Urn):
    """Each user walks on a graph, following a link with probability proportional to its weight.

    Element i is the graph's i-th node. Every link starts at weight 1, which is added to a node's
    urn when a walker first leaves the node.

    Args:
        graph: An undirected networkx graph. Later changes to it have no effect.
        start: The node that walkers start on. The default is a random node that has a link.

    Raises:
        TypeError: `graph` is not a networkx graph.
        ValueError: `graph` is directed, a multigraph or without links, or `start` has no link.
    """

    def __init__(self, graph: nx.Graph, start: Hashable = None) -> None:
        _validate_graph(graph, start)
        super().__init__(len(graph))
        rows = [row for _, row in graph.adjacency()]
        neighbours: Any = chain.from_iterable(rows)
        if list(graph) != list(range(len(graph))):
            neighbours = map(
                dict(zip(graph, range(len(graph)), strict=True)).__getitem__, neighbours
            )
        degrees = np.fromiter(map(len, rows), np.int64, len(rows))
        # CSR format: node i's neighbours are _neighbours[_offsets[i] : _offsets[i + 1]].
        self._offsets = np.concatenate([[0], degrees.cumsum()])
        self._neighbours = np.fromiter(neighbours, np.int32, self._offsets[-1])
        self._starts = degrees.nonzero()[0] if start is None else np.r_[list(graph).index(start)]
        if len(self._starts) == 0:
            raise ParameterError("graph has no links; a walk needs at least one.", "graph")
        for array in self._offsets, self._neighbours, self._starts:
            array.flags.writeable = False

    def pick(self, turn: Turn) -> tuple[UrnView, int]:
        """Pick a neighbour of the user's current node."""
        node = turn.previous
        if node == -1:
            node = self._starts[turn.rng.integers(len(self._starts))]
        links, initialized = turn.world.urns["links"][node], turn.world.values["links laid"]
        if node < self.n0 and not initialized[node]:  # a trigger may have added nodes
            initialized[node] = 1
            for index in range(self._offsets[node], self._offsets[node + 1]):
                links.add(self._neighbours[index], 1)
        return links, links.pick()


def _validate_graph(graph: Any, start: Hashable) -> None:
    if not isinstance(graph, nx.Graph):
        raise ParameterTypeError(
            f"graph must be a networkx graph, not a {type(graph).__name__}.", "graph"
        )
    if graph.is_directed() or graph.is_multigraph():
        raise ParameterError(
            "The graph must be undirected, with at most one link between two nodes. "
            "Pass networkx.Graph(graph).",
            "graph",
        )
    if start is not None and start not in graph:
        raise ParameterError(f"start must be a node of the graph, not {start!r}.", "start")
    if start is not None and not graph[start]:
        raise ParameterError(
            f"start={start!r} is disconnected; choose a node that has a link.", "start"
        )


class LinkReinforcement(Reinforcement):
    """A crossed link gains weight in both directions.

    Args:
        rho: The weight that it gains. Override `copies` to vary it.

    Raises:
        ValueError: `rho` is negative.
    """

    rho: float = parameter(validate_number)

    def __init__(self, rho: float) -> None:
        self.rho = rho

    def copies(self, draw: Draw) -> float:
        """Return `rho`."""
        return self.rho

    def reinforce(self, draw: Draw) -> None:
        """Add `copies(draw)` balls of each end of the link to the other's urn."""
        source, gain = get_source(draw), self.copies(draw)
        draw.urn.add(draw.element, gain)
        if draw.element != source:
            draw.world.urns["links"][draw.element].add(source, gain)


def get_source(draw: Draw) -> int:
    """Return the element whose urn the draw counts in."""
    source = draw.urn.key
    if source == -1:
        raise ValueError(
            "this strategy needs draws from an element's urn, but the draw is from a user's "
            "urn. Use it with a GraphWalk, a TreeWalk or a SocialUrn"
        )
    return source
