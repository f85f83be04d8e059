"""The model's overhead relative to Mesa's, and its memory use."""

import gc
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import mesa
from mesa.time import Schedule

import adjpossible as ap
from tests.compiler.harness import execute_cell


class EmptyModel(mesa.Model):
    def __init__(self):
        super().__init__(rng=0)
        self.draws = self.distinct = 0
        self.datacollector = mesa.DataCollector({"draws": "draws", "distinct": "distinct"})

    def step(self):
        self.datacollector.collect(self)


class InterpretedReinforcement(ap.Reinforcement):
    def __init__(self):
        self.settings = {"rho": 8}

    def copies(self, draw):
        try:  # a try block is not compiled
            return self.settings["rho"]
        except KeyError:
            return 0


class EmptyAgent(mesa.Agent):
    def step(self):
        pass


class DrawingExplorer(ap.Explorer):
    def step(self):
        self.draw()


def measure_scripted_draw_ratio(user_count):
    """Return the CPU time of a scripted draw over that of an empty agent step in `shuffle_do`."""
    empty_model, model = mesa.Model(rng=0), ap.UrnModel(users=0, rng=0)
    EmptyAgent.create_agents(empty_model, user_count)
    DrawingExplorer.create_agents(model, user_count)
    model.run(100 * user_count)
    timings = [
        min(timeit.repeat(function, timer=time.process_time, number=50_000 // user_count, repeat=5))
        for function in (model.step, lambda: empty_model.agents.shuffle_do("step"))
    ]
    return timings[0] / timings[1]


def measure_event_ratio():
    """Return the CPU time of 10^6 draws with an event every 1,000 rounds over that without."""

    def run_model(interval):
        model = ap.UrnModel(users=10, rng=0)
        model.schedule_recurring(model.__repr__, Schedule(interval))
        model.run(10**6)

    timings = [
        min(timeit.repeat(partial(run_model, interval), timer=time.process_time, number=1))
        for interval in (1000, 10**9)
    ]
    return timings[0] / timings[1]


def measure_seconds(function, number=1, repeat=5):
    return min(timeit.repeat(function, gc.enable, number=number, repeat=repeat)) / number


def measure_memory(model, draws):
    """Return a new process's peak bytes, the part added by the run, and the distinct count."""
    script = f"""
import adjpossible as ap
from tests.benchmarks._peak import get_peak_memory
ap.UrnModel().run(100)
before = get_peak_memory()
model = ap.presets.{model}.run({draws})
print(get_peak_memory(), get_peak_memory() - before, model.distinct)
"""
    return map(int, subprocess.check_output([sys.executable, "-c", script]).split())


def measure(quick, data):
    model = ap.UrnModel(rng=0).run(100)
    ratio = measure_seconds(model.step, 20_000) / measure_seconds(EmptyModel().step, 20_000)
    yield "step() over an empty Mesa step with the same two reporters", ratio, "×", "under 3"
    for user_count in 10, 10_000:
        label = f"Explorer.step that calls draw(), over an empty agent step: {user_count:,} agents"
        yield label, measure_scripted_draw_ratio(user_count), "×", "≤ 8"
    yield "run() with an event every 10,000 draws, over none", measure_event_ratio(), "×", ""
    elapsed = measure_seconds(lambda: ap.UrnModel(rng=0).run(10).datacollector.events, 100)
    yield "build, run ten draws, read the events", elapsed * 1e3, "ms", "under 1"

    def compile_new_hook():
        namespace = {"ap": ap}
        body = f"def copies(self, draw): return {timeit.default_timer()} / (1 + draw.count) ** 0.1"
        execute_cell(f"class New(ap.Reinforcement):\n {body}", namespace)
        ap.UrnModel(reinforcement=namespace["New"]()).run(1)

    yield "compiling a subclass", measure_seconds(compile_new_hook), "s", ""
    with warnings.catch_warnings(action="ignore"):
        interpreted_model = ap.UrnModel(reinforcement=InterpretedReinforcement())
        assert not interpreted_model.compiled
    yield (
        "an interpreted hook",
        measure_seconds(lambda: interpreted_model.run(10**5)) * 10,
        "µs a draw",
        "",
    )

    users = 10_000 if quick else 100_000
    baseline = measure_seconds(lambda: mesa.Agent.create_agents(mesa.Model(rng=0), users), repeat=3)
    elapsed = measure_seconds(
        lambda: ap.UrnModel(users=users, sharing="individual").run(100 * users), repeat=3
    )
    yield (
        f"{users:,} users, 100 draws each, over as many empty agents",
        elapsed / baseline,
        "×",
        "under 15",
    )
    peak, _, _ = measure_memory(f"triggering(users={users}, sharing='individual')", 100 * users)
    yield "the same, peak memory", peak / 1e6, "MB", "under 2,000"

    draws = 10**7 if quick else 10**8
    for users in 1, 100:
        _, added, _ = measure_memory(f"triggering(8, 2, users={users})", draws)
        yield f"history, {users} on one urn", added / draws, "bytes a draw", "8"
    for preset in "triggering(2, 4, record=False)", "semantic(2, 4, eta=0.9, record=False)":
        _, added, distinct = measure_memory(preset, 10**7)
        yield preset, added / distinct, "bytes an element", "about 100"
    peak, _, _ = measure_memory("triggering(8, 4, 5, record=False)", 10 * draws)
    yield f"{10 * draws:.0e} draws with record=False, peak", peak / 1e6, "MB", "under 500"

    model = ap.UrnModel(rng=0).run(draws // 10)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run")
        yield (
            f"save {model.draws:.0e} draws",
            measure_seconds(lambda: model.save(path, True), repeat=2),
            "s",
            "",
        )
        yield "load them", measure_seconds(lambda: ap.load(path), repeat=2), "s", ""
    yield (
        "their log_likelihood",
        measure_seconds(lambda: model.log_likelihood(model), repeat=2),
        "s",
        "",
    )
    yield (
        "their events table",
        measure_seconds(lambda: model.datacollector.events, repeat=2),
        "s",
        "",
    )
