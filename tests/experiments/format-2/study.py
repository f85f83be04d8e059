"""The sweep in this directory, as adjpossible 0.2.0 wrote it on Python 3.14. Do not edit."""

import adjpossible as ap

GRID = {"get_nu": [lambda rho: rho / 2, lambda rho: rho / 4], "rho": [8, 12]}


def build(rng, get_nu, rho):
    return ap.presets.triggering(rho, get_nu(rho), rng=rng)


def measure(model):
    return {"nu": model.trigger.nu, "seed": model.seed % 10**9}


if __name__ == "__main__":
    ap.sweep(build, GRID, 2, 100, measure, rng=3, out="lambdas")
