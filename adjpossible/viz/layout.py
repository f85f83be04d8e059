"""Node positions for the views that show a graph."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import shortest_path

MAX_RING_NODES, MAX_NETWORK_NODES = 200, 120
ROOT = -1  # represents the initial urn, as the parent of the first n0 elements
_MARGIN = 14


class TreeLayout:
    """An incremental layout: a new node goes to free space near its parent, and never moves.

    Attributes:
        positions: Each node's position, as a complex number.
    """

    def __init__(self, width: float, height: float, capacity: int) -> None:
        self.positions = {ROOT: complex(width / 2, height / 2)}
        self._spacing = math.sqrt(width * height / capacity)
        size = np.array([width, height]) - 2 * _MARGIN
        points = _MARGIN + size * np.random.default_rng(0).random((25 * capacity, 2))
        self._candidates = points @ [1, 1j]
        self._centre_distances = abs(self._candidates - self.positions[ROOT]) - 8
        self._clearances = self._centre_distances.copy()
        self._edges: list[tuple[complex, complex]] = []

    def add_node(self, node: int, parent: int | None) -> None:
        """Fix the position of `node`, which has an edge to `parent` unless that is None."""
        self.positions[node] = position = self.find_position(parent)
        self._clearances = np.minimum(self._clearances, abs(self._candidates - position))
        if parent is not None:
            self._edges.append((self.positions[parent], position))

    def find_position(self, parent: int | None) -> complex:
        """Return a position that is clear of other nodes, near `parent`, with few crossings."""
        node_count = len(self.positions)
        preferred_gap = self._spacing * (0.75 + 2.5 / math.sqrt(node_count + 3))  # larger at first
        scores = 2.5 * np.minimum(self._clearances, 0.7 * self._spacing)
        scores += 0.4 * np.minimum(self._clearances, preferred_gap)
        # Without a bias to the centre, a fast-growing branch ends up in a corner.
        scores -= self._centre_distances * 0.7 / (node_count + 15)
        if parent is not None:
            scores -= 0.1 * abs(self._candidates - self.positions[parent])
        best = np.argpartition(-scores, 60)[:60]
        candidates, scores = self._candidates[best], scores[best]
        if parent is not None and self._edges:
            crossings = self._count_crossings(self.positions[parent], candidates[:, None])
            scores -= 0.1 * self._spacing * crossings
        return complex(candidates[scores.argmax()])

    def _count_crossings(self, origin: complex, targets: np.ndarray) -> np.ndarray:
        def separates(start: Any, end: Any, first: Any, second: Any) -> np.ndarray:
            rotation = np.conj(end - start)
            return (rotation * (first - start)).imag * (rotation * (second - start)).imag < -1e-6

        starts, ends = np.array(self._edges).T
        crossed = separates(origin, targets, starts, ends) & separates(
            starts, ends, origin, targets
        )
        return crossed.sum(axis=1)


def compute_network_layout(
    graph: nx.Graph, nodes: Sequence[Hashable], width: float, height: float
) -> tuple[dict[Hashable, np.ndarray], list[Hashable]]:
    """Return positions in a box centred on the origin, and the subset of `nodes` to show."""
    order = list(graph)
    if len(order) > 3 and sum(graph.has_edge(*pair) for pair in pairwise(order)) > 0.7 * len(order):
        # A ring, or a small world: a ring with shortcuts.
        angles = np.linspace(0, 2 * np.pi, len(order), endpoint=False)
        points = np.column_stack([np.sin(angles) * width, -np.cos(angles) * height]) / 2
        stride = math.ceil(len(nodes) / MAX_RING_NODES)
        return dict(zip(order, points, strict=True)), list(nodes[::stride])
    # Ties in degree are broken at random, or only one corner of a lattice would be shown.
    shuffled = [nodes[index] for index in np.random.default_rng(0).permutation(len(nodes))]
    hubs = sorted(shuffled, key=lambda node: -graph.degree(node))[:MAX_NETWORK_NODES]
    points = _embed_by_distance(graph, hubs) * [width, height]
    return dict(zip(hubs, points, strict=True)), hubs


def _embed_by_distance(graph: nx.Graph, nodes: list[Hashable]) -> np.ndarray:
    """Return points in a unit square whose distances approximate those of `nodes` in `graph`."""
    node_indexes = {node: index for index, node in enumerate(graph)}
    indexes = [node_indexes[node] for node in nodes]
    adjacency = nx.adjacency_matrix(graph, weight=None)
    hops = shortest_path(adjacency, directed=False, unweighted=True, indices=indexes)[:, indexes]
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    distances = {index: dict(enumerate(row)) for index, row in enumerate(hops.tolist())}
    points = np.array(list(nx.kamada_kawai_layout(nx.empty_graph(len(nodes)), distances).values()))
    points -= points.mean(axis=0)
    if len(points) > 1:  # make the principal axis horizontal
        points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) / np.maximum(high - low, 1e-9)
