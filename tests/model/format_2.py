"""Generates `format-2/world`, which has rows in every table. Do not change its classes."""

import sys
from contextlib import suppress

import networkx as nx

import adjpossible as ap


class Paths(ap.Urn):
    def pick(self, turn):
        paths = turn.world.urns["paths"][turn.previous]
        return (paths, paths.pick()) if paths.total and turn.round % 2 else super().pick(turn)


class Wears(ap.Reinforcement):
    def __init__(self, stop=0):
        self.stop = stop

    def reinforce(self, draw):
        if draw.world.draws + 1 == self.stop:
            raise ValueError("stopped")
        draw.world.values["seen"][draw.element] += 0.5
        draw.world.urns["paths"][draw.previous].add(draw.element, 1.5)
        if draw.user == 1:
            draw.urn.scale(0.9)
        draw.urn.add(draw.element, 3)


def get_case(stop=0):
    graph = nx.DiGraph([(0, 1, {"tie": 2.5}), (1, 2), (2, 0, {"tie": 0.5})])
    strategies = {"urn": Paths(4), "reinforcement": Wears(stop), "trigger": ap.ConstantTrigger(1)}
    return strategies | {"sharing": graph, "weight": "tie"}


def run_until_hook_error():
    """Return a model with 61 draws, and one more that a hook's exception interrupted."""
    model = ap.UrnModel(**get_case(stop=62), rng=1)
    with suppress(ap.HookError):
        model.run(100)
    model.reinforcement.stop = 0
    return model


if __name__ == "__main__":
    run_until_hook_error().save(sys.argv[1])
