"""Views of a run's graphs: the trigger tree, and the links between sources and elements."""

import math
from collections import Counter

import networkx as nx
import numpy as np

from ..analysis.plotting import BLUE, ORANGE
from ..model import UrnModel
from .layout import ROOT, TreeLayout
from .svg import (
    DARK_ORANGE,
    EDGE_COLOUR,
    GRID_COLOUR,
    HIGHLIGHT_COLOUR,
    encode_dots,
    encode_polyline,
    encode_segments,
    render_card,
    render_highlight,
    render_path,
    render_svg,
    render_text,
)
from .view import View

MAX_UNDRAWN_CHILDREN = 12  # shown around one node
MAX_LINKS = 600
_WIDTH, _FOOTER_HEIGHT, _LINK_COLOUR = 400, 54, "#7d8fa5"


class Tree(View):
    """The first discoveries with their undrawn children, and a bar for the whole run."""

    name, title = "tree", "The adjacent possible"
    description = (
        "A first draw (blue) opens new elements (orange), which may be drawn in turn. "
        "Lines show what opened what."
    )

    def __init__(self, model: UrnModel, tall: bool = False) -> None:
        super().__init__(model)
        self._height, self.max_nodes = (610, 150) if tall else (270, 50)
        self._layout = TreeLayout(_WIDTH, self._height - _FOOTER_HEIGHT, self.max_nodes)

    def render(self) -> str:
        graph = self.model.trigger_graph(first=self.max_nodes)
        parents = {child: parent for parent, child in graph.edges}
        positions, n0 = self._layout.positions, self.model.urn.n0
        if 0 < n0 <= 30:  # more edges from the root would hide the tree
            parents = dict.fromkeys(graph, ROOT) | parents
        for node in graph:
            if node not in positions:  # its parent may be drawn only later
                self._layout.add_node(
                    node, parents[node] if parents.get(node) in positions else None
                )

        edge_ends = [positions[node] for edge in parents.items() for node in edge]
        parts = [render_path(encode_segments(_to_points(edge_ends)), EDGE_COLOUR, 1)]
        initial_count = min(graph.graph["undrawn_at_start"], 2 * MAX_UNDRAWN_CHILDREN)
        undrawn = _space_around(positions[ROOT], 9, initial_count)
        max_count = max([count for _, count in graph.nodes(data="count")] + [100])
        latest = self.latest_element
        for node, attributes in graph.nodes(data=True):
            position, count = positions[node], attributes["count"]
            radius = 2.6 + 9 * (math.log(count) / math.log(max_count)) ** 2
            undrawn += _space_around(
                position, radius, min(attributes["undrawn"], MAX_UNDRAWN_CHILDREN)
            )
            parts.append(
                f'<circle cx="{position.real:.0f}" cy="{position.imag:.0f}" r="{radius:.1f}" '
                f'fill="{BLUE}"><title>Element {node}: first drawn at '
                f"t = {attributes['first_time']:,}, {count:,} in all; "
                f"{attributes['undrawn']:,} undrawn children</title></circle>"
            )
            if node == latest:
                parts.append(render_highlight(position.real, position.imag, radius + 9))
        if latest is not None and latest not in graph:  # it has a position in this frame only
            parent = self.model.world.parent(latest)
            position = self._layout.find_position(parent if parent in positions else None)
            parts.append(render_path(encode_dots(_to_points([position])), BLUE, 5))
            parts.append(render_highlight(position.real, position.imag, 8))
        parts.append(
            render_path(encode_dots(_to_points(undrawn)), ORANGE, 3.8, 'class="ap-frontier"')
        )
        if n0 > 0:
            root = positions[ROOT]
            parts += [
                render_path(encode_dots(_to_points([root])), "#232b36", 20),
                render_text(
                    root.real, root.imag + 3.5, "N0", "middle", 'fill="#fff" font-size="9"'
                ),
            ]
        parts += self._render_footer(graph)
        headline = f"first {len(graph)} discoveries" if len(graph) < self.model.distinct else ""
        svg = render_svg(parts, self.title, _WIDTH, self._height)
        return render_card(self.title, self.description, headline, svg, self.describe_latest_draw())

    def _render_footer(self, graph: nx.DiGraph) -> list[str]:
        drawn, undrawn = self.model.distinct, graph.graph["undrawn"]
        y, left, right = self._height - _FOOTER_HEIGHT, 8, _WIDTH - 8
        drawn_width = (right - left) * drawn / max(drawn + undrawn, 1)
        background = ORANGE if undrawn else GRID_COLOUR
        bold = 'font-size="13" font-weight="600"'
        return [
            f'<rect x="{left}" y="{y + 8}" width="{right - left}" height="7" fill="{background}"/>',
            f'<rect x="{left}" y="{y + 8}" width="{drawn_width:.1f}" height="7" fill="{BLUE}"/>',
            render_text(left, y + 33, f"● {drawn:,} drawn", "start", f'{bold} fill="{BLUE}"'),
            render_text(left, y + 49, "larger if drawn more often"),
            render_text(
                right, y + 33, f"● {undrawn:,} possible", "end", f'{bold} fill="{DARK_ORANGE}"'
            ),
            render_text(right, y + 49, "opened, but not yet drawn", "end"),
        ]


class Links(View):
    """The first nodes that were reached, and how often each link between them was used.

    Attributes:
        link_counts: The number of draws on each link between the shown nodes.
    """

    name, title = "links", "The network so far"
    description = (
        "A dot for each node reached, and a line for each link used, thicker with each use. "
        "The latest step is red."
    )

    def __init__(self, model: UrnModel, tall: bool = False) -> None:
        super().__init__(model)
        self._height, self.max_nodes = (560, 150) if tall else (250, 50)
        self.link_counts: Counter[tuple[int, int]] = Counter()
        self._layout = TreeLayout(_WIDTH, self._height, self.max_nodes)
        self._nodes: list[int] = []
        self._counted_draws = 0

    def render(self) -> str:
        history = self.model.history
        if not len(history) or history.source is None:
            svg = render_svg([], self.title, _WIDTH, self._height)
            return render_card(self.title, self.description, "", svg)
        columns = history.source, history.element
        new_links = np.column_stack(
            [names[codes[self._counted_draws :]] for codes, names in columns]
        )
        self._add_nodes(new_links)
        self._count_links(new_links)
        self._counted_draws = len(history)

        points = {node: (z.real, z.imag) for node, z in self._layout.positions.items()}
        node_counts: Counter[int] = Counter()
        paths: dict[int, str] = {}
        log_max_count = math.log(max([*self.link_counts.values(), 50]))
        for link, count in self.link_counts.most_common(MAX_LINKS):
            level = round(6 * math.log(count) / log_max_count)
            paths[level] = paths.get(level, "") + encode_polyline([points[node] for node in link])
            node_counts.update(dict.fromkeys(link, count))
        parts = [
            render_path(
                path, _LINK_COLOUR, 0.6 + level**2 / 10, f'opacity="{0.35 + level / 10:.2f}"'
            )
            for level, path in sorted(paths.items())
        ]
        source, element = (int(names[codes[-1]]) for codes, names in columns)
        if element not in self._nodes:  # it has a position in this frame only
            position = self._layout.find_position(source if source in self._nodes else ROOT)
            points[element] = position.real, position.imag
        if source in self._nodes:
            latest_link = encode_polyline([points[source], points[element]])
            parts.append(render_path(latest_link, HIGHLIGHT_COLOUR, 2.5))
        for node in self._nodes:
            x, y = points[node]
            radius = 2.6 + 5 * (math.log(node_counts[node] or 1) / log_max_count) ** 2
            parts.append(
                f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius:.1f}" fill="{BLUE}">'
                f"<title>Node {node}</title></circle>"
            )
        parts.append(render_highlight(*points[element], 10))
        prefix = "first " if len(self._nodes) == self.max_nodes else ""
        headline = f"{prefix}{len(self._nodes)} nodes, {len(self.link_counts):,} links"
        svg = render_svg(parts, self.title, _WIDTH, self._height)
        return render_card(self.title, self.description, headline, svg, self.describe_latest_draw())

    def _add_nodes(self, links: np.ndarray) -> None:
        """Lay out the new nodes in rows of source and element. A user's own urn is source -1."""
        if not (free_count := self.max_nodes - len(self._nodes)):
            return
        nodes, first_indexes = np.unique(links, return_index=True)
        for index in np.sort(first_indexes[~np.isin(nodes, [*self._nodes, -1])])[:free_count]:
            node, neighbour = links.item(index), links.item(index ^ 1)  # the row's other column
            self._layout.add_node(node, neighbour if neighbour in self._nodes else None)
            self._nodes.append(node)

    def _count_links(self, links: np.ndarray) -> None:
        nodes = np.sort(self._nodes)
        indexes = nodes.searchsorted(links[np.isin(links, nodes).all(axis=1)])
        counts = np.bincount(indexes.min(axis=1) * len(nodes) + indexes.max(axis=1))
        for code in np.flatnonzero(counts).tolist():
            low, high = divmod(code, len(nodes))
            self.link_counts[nodes.item(low), nodes.item(high)] += counts.item(code)


def _space_around(centre: complex, node_radius: float, count: int) -> list[complex]:
    """Return `count` evenly spaced positions on a circle around a node."""
    radius = max(node_radius + 4.2, count * 0.75)
    return [centre + radius * 1j ** (3 + 4 * index / count) for index in range(count)]


def _to_points(positions: list[complex]) -> list[tuple[float, float]]:
    return [(position.real, position.imag) for position in positions]
