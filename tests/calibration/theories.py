"""Theories that the tests and the benchmarks fit."""

import adjpossible as ap


class CoolingReinforcement(ap.Reinforcement):
    def __init__(self, rho, half_life):
        self.rho, self.half_life = rho, half_life

    def copies(self, draw):
        return self.rho / (1 + draw.time / self.half_life)


def build_cooling(rng, rho=8, half_life=2000):
    return ap.UrnModel(urn=ap.Urn(100), reinforcement=CoolingReinforcement(rho, half_life), rng=rng)


def build_plain(rng, n0=100, **parameters):
    return ap.presets.triggering(n0=n0, **parameters, rng=rng)


def build_semantic(rng, n0=100, **parameters):
    return ap.presets.semantic(n0=n0, **parameters, rng=rng)


def build_simon(rng, **parameters):
    return ap.presets.simon(**parameters, rng=rng)


def build_social(rng, **parameters):
    return ap.presets.social(**parameters, rng=rng)
