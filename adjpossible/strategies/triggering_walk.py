"""The edge-reinforced walk with triggering: Di Bona and others, Nature Communications (2025).

The network grows as it is explored. Its weights are in `urns["links"]`, as in `reinforced_walk.py`,
but a node has no urn until it is branched. `urns["crossed"][node]` has a ball of the node itself
and of each neighbour whose link with it has been crossed. `values["branched"]` lists the branched
nodes under the keys from 1, and has their number under 0.
"""

from ..support.validation import validate_integer
from .base import parameter
from .context import Draw, Turn, UrnView, World
from .reinforced_walk import get_source
from .trigger import Trigger
from .urn import Urn


class TreeWalk(Urn):
    """Each user walks from the root of a small tree, which a trigger may extend.

    Args:
        nu1: Initially the root, element 0, has `nu1 + 1` children, and so has each child.

    Raises:
        ValueError: `nu1` is not a non-negative integer.
    """

    nu1: int = parameter(validate_integer, fixed=True)

    def __init__(self, nu1: int) -> None:
        super().__init__(1)
        self.nu1 = nu1

    def fill(self, world: World) -> None:
        """Branch the root, and then its children."""
        first = branch_node(world, 0, self.nu1 + 1)
        for child in range(first, first + self.nu1 + 1):
            branch_node(world, child, self.nu1 + 1)

    def pick(self, turn: Turn) -> tuple[UrnView, int]:
        """Pick a neighbour of the user's current node, in proportion to the link's weight."""
        links = turn.world.urns["links"][max(turn.previous, 0)]
        return links, links.pick()


class Branching(Trigger):
    """A new node opens new nodes, and a new link opens new links.

    Args:
        nu1: A node gets `nu1 + 1` new neighbours when it is first reached.
        nu2: The first crossing of a link adds 1 to this many uncrossed links between the node
            reached and other branched nodes.

    Raises:
        ValueError: An argument is not a non-negative integer.
    """

    nu1: int = parameter(validate_integer)
    nu2: int = parameter(validate_integer)

    def __init__(self, nu1: int, nu2: int) -> None:
        self.nu1 = nu1
        self.nu2 = nu2

    def opens(self, draw: Draw) -> float:
        """Return the number of new neighbours of a node that is branched."""
        return self.nu1 + 1

    def shortcuts(self, draw: Draw) -> int:
        """Return the number of links that gain weight when a link is first crossed."""
        return self.nu2

    def expand(self, draw: Draw) -> None:
        """At a link's first crossing, branch its unbranched ends and add shortcuts."""
        if draw.count > 0:
            return
        source, node, crossed = get_source(draw), draw.element, draw.world.urns["crossed"]
        if crossed[node].balls(source) > 0:
            return
        for end in source, node:
            if crossed[end].total == 0:
                branch_node(draw.world, end, self.opens(draw))
        if source != node:
            crossed[source].add(node, 1)
            crossed[node].add(source, 1)
        self.add_shortcuts(draw)

    def add_shortcuts(self, draw: Draw) -> None:
        """Add 1 to links of the node reached, sampled uniformly with replacement."""
        node, world = draw.element, draw.world
        links, branched = world.urns["links"], world.values["branched"]
        crossed, branched_count = world.urns["crossed"][node], int(branched[0])
        remaining = self.shortcuts(draw) if crossed.total < branched_count else 0
        while remaining > 0:
            other = int(branched[1 + int(draw.rng.random() * branched_count)])
            if crossed.balls(other) == 0:
                links[node].add(other, 1)
                links[other].add(node, 1)
                remaining -= 1


def branch_node(world: World, node: int, children: float) -> int:
    """Link `node` to its parent and to `children` new nodes; return the first new id."""
    links = world.urns["links"][node]
    branched = world.values["branched"]
    parent = world.parent(node)
    if parent != -1:
        links.add(parent, 1)
    branched[0] += 1
    branched[int(branched[0])] = node
    world.urns["crossed"][node].add(node, 1)
    return links.open(children, node)
