"""The world's operations, through hooks and from a script."""

import random
import subprocess
import sys
import time

import adjpossible as ap
from tests.compiler.harness import execute_cell

MEMORY_SCRIPT = """
import adjpossible as ap
from tests.benchmarks._peak import get_peak_memory

class Filled(ap.Urn):
    def fill(self, world):
        for element in range(self.n0):
            world.urns["further"][element % self.urns].add(element, 1)
            assert world.urns["unused"][element].total + world.values["unused"][element] == 0

def filled(elements):
    urn = Filled(elements)
    urn.urns = {urns}
    return ap.UrnModel(urn=urn).run(1)

compiled = filled(200_000)
before = get_peak_memory()
filled({elements}).world.urns["further"][0].total
print((get_peak_memory() - before) / {elements})
"""
NEW_HOOKS_SCRIPT = """
class Walk(ap.Urn):
    def fill(self, world):
        for node in range(self.n0):
            world.urns["links"][node].add((node + 1) % self.n0, {number})

    def pick(self, turn):
        links = turn.world.urns["links"][max(turn.previous, 0)]
        return links, links.pick()

class Tread(ap.Reinforcement):
    def reinforce(self, draw):
        draw.urn.add(draw.element, {number})
        draw.world.urns["links"][draw.element].add(draw.urn.key, 1)

class Pairs(ap.ConstantTrigger):
    def expand(self, draw):
        super().expand(draw)
        draw.world.values["visits"][draw.element] += {number}

ap.UrnModel(urn=Walk(10), reinforcement=Tread(), trigger=Pairs(0)).run(10)
"""


class Forgets(ap.ConstantReinforcement):
    def reinforce(self, draw):
        draw.urn.scale(0.99)
        super().reinforce(draw)


def time_call(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def measure(quick, data):
    durations = [
        # A different constant each time, so that the disk cache has none of the hooks.
        time_call(execute_cell, NEW_HOOKS_SCRIPT.format(number=random.random()), {"ap": ap})
        for _ in range(2)
    ]
    yield "compiling a model with all four new hooks", durations[1], "s", "under 3"

    part = 10**5 if quick else 10**6
    for rho in 8, 1:  # with few novelties, and with most draws new
        model = ap.UrnModel(reinforcement=Forgets(rho), rng=0).run(10_000)
        first, *_, last = (time_call(model.run, part) / part * 1e9 for _ in range(10))
        yield f"an urn scaled at each draw, ρ={rho}: the first tenth", first, "ns a draw", ""
        yield f"the last tenth of {10 * part:.0e} draws", last, "ns a draw", "the same"

    urn = model.world.urns["script"][0]
    adding = time_call(lambda: [urn.add(element % 10, 1) for element in range(part)])
    yield "add, from a script", adding / part * 1e6, "µs", ""

    elements = 10**6 if quick else 4 * 10**6
    for each in 4, 20, 1000, elements:
        script = MEMORY_SCRIPT.format(urns=elements // each, elements=elements)
        used = float(subprocess.check_output([sys.executable, "-c", script]))
        yield f"an element in a named urn of {each:,}", used, "bytes", "under 80"
