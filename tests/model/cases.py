"""Models that together cover every code path of the engine."""

import networkx as nx
import numpy as np

import adjpossible as ap


class Fatigue(ap.Reinforcement):
    def __init__(self, rho):
        self.rho = rho

    def copies(self, draw):
        return self.rho / (1 + draw.count) ** 0.3


class Bursts(ap.Reinforcement):
    def copies(self, draw):
        return 500.0 if draw.time % 97 == 0 else 0.01 * (draw.element % 7)


class Uneven(ap.Trigger):
    def opens(self, draw):
        return (1, 5, 0, 2)[draw.distinct % 4] + (draw.element % 11 == 3) * 9


class Forgetful(ap.Urn):
    def weight(self, candidate, last):
        kin = candidate.label == last.label or candidate.parent == last.id
        return (1.0 if kin else 0.4) / (1 + 0.2 * candidate.idle) / (1 + candidate.id % 2)


class Picky(ap.Urn):
    """Rejects almost every proposal, so that picks fall back to the full scan."""

    def weight(self, candidate, last):
        return 1e-9 * (1 + candidate.id % 3) * (1 + (candidate.count == 0))


def make_case(urn, rho=2, nu=1, first=None, **others):
    strategies = {
        "urn": urn,
        "reinforcement": ap.ConstantReinforcement(rho, first),
        "trigger": ap.ConstantTrigger(nu),
    }
    return strategies | others


RING = nx.DiGraph([(0, 1), (1, 2), (2, 0), (0, 2), (3, 0), (1, 1)])
STAR = nx.star_graph(6)
INDIVIDUAL = {"users": 3, "sharing": "individual"}

CASES = {
    "plain": make_case(ap.Urn(3), 4, 2),
    "linear": make_case(ap.Urn(3), 5, 6),
    "fractions": make_case(ap.Urn(2.5), 1, 0.6, -0.6),
    "polya": make_case(ap.Urn(40.5), 0.05, trigger=ap.NoTrigger()),
    "shared": make_case(ap.Urn(5), 4, 2, users=3),
    "own hooks": make_case(ap.Urn(6), reinforcement=Fatigue(9), trigger=Uneven()),
    "bursts": make_case(ap.Urn(20), reinforcement=Bursts()),
    "semantic": make_case(ap.SemanticUrn(7, 0.2), 2, 2),
    "semantic 2014": make_case(ap.SemanticUrn(7, 0.3, children=False), 1, 1, -0.5, users=2),
    "semantic one group": make_case(ap.SemanticUrn(150, 0.5, group_size=150), 1, 0),
    "semantic closed": make_case(ap.SemanticUrn(6, 0), 1, 2),
    "semantic individual": make_case(ap.SemanticUrn(5, 0.3), trigger=Uneven(), **INDIVIDUAL),
    "weights": make_case(Forgetful(5), 4, 1, users=2),
    "scan": make_case(Picky(4), 6, 1),
    "individual": make_case(ap.Urn(4), 3, 2, **INDIVIDUAL),
    "private": make_case(ap.Urn(3.5), 3, 1.5, space="private", **INDIVIDUAL),
    "simon": make_case(ap.SimonUrn(0.4, 0.2), 1, first=0),
    "simon individual": make_case(ap.SimonUrn(0.1), 2, **INDIVIDUAL),
    "simon graph": make_case(ap.SimonUrn(0.05), 1, sharing=RING),
    "graph": make_case(ap.Urn(3), 9, 1, sharing=RING),
    "graph opened": make_case(ap.Urn(3), 9, 1, sharing=RING, visible="opened"),
    "graph private": make_case(ap.Urn(3), 12, 1, sharing=RING, space="private"),
    "star": make_case(ap.Urn(6), 20, trigger=Uneven(), sharing=STAR),
    "graph semantic": make_case(ap.SemanticUrn(4, 0.2), 6, 1, sharing=RING),
    "graph scan": make_case(Picky(3), 30, 1, sharing=nx.path_graph(3)),
}


class Walk(ap.Urn):
    """Each element has an urn of links. Where it is empty, the user goes back to its own."""

    def fill(self, world):
        for element in range(4):
            world.urns["links"][element].add((element + 1) % 4, 1.5)

    def pick(self, turn):
        links = turn.world.urns["links"][turn.previous]
        if links.total == 0 or turn.rng.random() < 0.3:
            return super().pick(turn)
        return links, links.pick()


class Tread(ap.Reinforcement):
    def reinforce(self, draw):
        draw.urn.add(draw.element, 2)
        if draw.previous >= 0:
            draw.world.urns["links"][draw.element].add(draw.previous, 0.7)


class Recommends(ap.Urn):
    """Offers what was discovered early, whether or not the user's urn has it."""

    def fill(self, world):
        world.urn_of(1).add(1, 2.5)
        world.urn_of(1).add(world.new(0, 2), 0.5)

    def pick(self, turn):
        world = turn.world
        if world.distinct and turn.round % 3 == 0:
            return turn.urn, world.discovered(int(turn.rng.random() ** 2 * world.distinct))
        return super().pick(turn)


class Visits(ap.SemanticUrn):
    """Now and then draws from the first user's urn, and counts there."""

    def pick(self, turn):
        if turn.round % 4 == 0:
            host = turn.world.urn_of(1)
            return host, host.pick()
        return super().pick(turn)


class Fading(ap.ConstantReinforcement):
    def __init__(self, rho, factor):
        super().__init__(rho)
        self.factor = factor

    def reinforce(self, draw):
        draw.urn.scale(self.factor)
        super().reinforce(draw)


class Gossip(ap.Reinforcement):
    """Tells the first user of the element. A rival loses some of its balls."""

    def __init__(self, loss):
        self.loss = loss

    def reinforce(self, draw):
        fitness = draw.world.values["fitness"]
        if draw.world.count(draw.element) == 0:
            fitness[draw.element] = fitness[draw.world.parent(draw.element)] + draw.rng.random()
        draw.urn.add(draw.element, 1 + fitness[draw.element])
        draw.world.urn_of(1).add(draw.element, 0.5)
        rival = draw.urn.pick()
        if rival != draw.element and self.loss:
            draw.urn.add(rival, -self.loss * draw.urn.balls(rival))


class Pairs(ap.ConstantTrigger):
    """A pair that is new opens an element too, so an element may have several sets of children."""

    def expand(self, draw):
        super().expand(draw)
        seen = draw.world.values["pairs"]
        pair = draw.previous * 2**40 + draw.element
        if draw.count > 0 and seen[pair] == 0 and draw.time % 3 == 0:
            seen[pair] = draw.urn.open(1, draw.element)


WEIGHTED = nx.MultiDiGraph([(0, 1), (2, 0), (3, 3)])
WEIGHTED.add_weighted_edges_from(
    [(0, 1, 4), (1, 2, 0.05), (1, 3, 9), (3, 0, 0), (2, 1, 2.5)], "tie"
)
CROWD = [
    {},
    {"urn": Walk(1), "reinforcement": Tread(), "activity": 1.5},
    {"urn": ap.SemanticUrn(1, 0.1), "trigger": Pairs(2)},
    {"urn": ap.SimonUrn(0.2), "reinforcement": Fatigue(3), "activity": 0.5},
]
PRIVATE = INDIVIDUAL | {"space": "private"}

# Cases with `fill`, `pick`, `reinforce` or `expand`. `crowd` lists each user's keywords.
WORLD_CASES = {
    "walk": make_case(Walk(4), reinforcement=Tread()),
    "walk private": make_case(Walk(4), reinforcement=Tread(), trigger=Pairs(0), **PRIVATE),
    "walk fading": make_case(Walk(4), reinforcement=Fading(2, 0.9), users=2),
    "walk on a graph": make_case(Walk(4), 6, 0, sharing=RING),
    "recommended": make_case(Recommends(3), 3, first=-1, users=2),
    "recommended individual": make_case(Recommends(3), 3, **INDIVIDUAL),
    "recommended fractions": make_case(Recommends(2.5), 2, 0.6, -0.5, **PRIVATE),
    "visits": make_case(Visits(4, 0.2), 3, **INDIVIDUAL),
    "visits on a graph": make_case(Visits(4, 0.4), 9, sharing=RING, space="private"),
    "fading": make_case(ap.Urn(5), reinforcement=Fading(2, 0.97)),
    "fading fractions": make_case(ap.Urn(3.5), nu=0.3, reinforcement=Fading(1, 0.8)),
    "swelling": make_case(ap.Urn(5), reinforcement=Fading(1, 1.002), **INDIVIDUAL),
    "fading semantic": make_case(ap.SemanticUrn(5, 0.2), reinforcement=Fading(1, 0.98)),
    "fading scan": make_case(Picky(4), reinforcement=Fading(3, 0.9)),
    "fading on a graph": make_case(ap.Urn(3), reinforcement=Fading(30, 0.9), sharing=RING),
    "gossip": make_case(ap.Urn(4), reinforcement=Gossip(0.4), **INDIVIDUAL),
    "gossip semantic": make_case(ap.SemanticUrn(4, 0.2), reinforcement=Gossip(0), **INDIVIDUAL),
    "gossip weights": make_case(Forgetful(4), reinforcement=Gossip(2), users=2),
    "gossip on a graph": make_case(ap.Urn(3), nu=0, reinforcement=Gossip(0.4), sharing=RING),
    "pairs": make_case(ap.Urn(3), 5, trigger=Pairs(0.5)),
    "pairs semantic": make_case(ap.SemanticUrn(4, 0.1), 3, trigger=Pairs(1)),
    "edge weights": make_case(ap.Urn(3), 3, sharing=WEIGHTED, weight="tie", space="private"),
    "edge weights scan": make_case(Picky(3), 40, sharing=WEIGHTED, weight="tie", visible="opened"),
    "crowd": make_case(Walk(4), 4, crowd=CROWD),
    "crowd individual": make_case(Walk(4), 4, crowd=CROWD, sharing="individual"),
    "crowd on a graph": make_case(Walk(4), 9, crowd=CROWD, sharing=WEIGHTED, weight="tie"),
}
ALL_CASES = CASES | WORLD_CASES


def build_model(case, rng, **others):
    keywords = case | others
    crowd = keywords.pop("crowd", [])
    model = ap.UrnModel(**keywords | ({"users": 0} if crowd else {}), rng=rng)
    for own in crowd:
        ap.Explorer(model, **own)
    return model


def is_same_run(one, other):
    return one.datacollector.events.equals(other.datacollector.events)


def get_elements(model):
    return np.asarray(model.history.element.values())
