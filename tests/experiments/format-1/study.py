"""The two sweeps in this folder, as adjpossible 0.1.0 wrote them on Python 3.11. Do not edit."""

import networkx as nx

import adjpossible as ap

THRESHOLD = 40
GRID = {"trigger": [ap.ConstantTrigger(2), ap.ConstantTrigger(4)], "sharing": nx.path_graph(3)}


class Fatigue(ap.Reinforcement):
    def copies(self, draw):
        return 8 / (1 + draw.count) ** 0.1


def build(rng, trigger, sharing):
    return ap.UrnModel(reinforcement=Fatigue(), trigger=trigger, sharing=sharing, rng=rng)


def measure(model):
    return {"distinct": model.distinct, "many": model.distinct > THRESHOLD}


def plain(rng, rho):
    return ap.presets.triggering(rho, rng=rng)


def exponent(model):
    return ap.zipf(model).exponent


if __name__ == "__main__":
    ap.sweep(build, GRID, 3, 300, measure, rng=1, out="network")
    ap.sweep(plain, {"rho": [6, 8.5]}, 2, 5000, exponent, rng=2, out="zipf")
