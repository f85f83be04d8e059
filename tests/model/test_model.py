"""The Mesa model: rounds, users, tables and errors."""

import _thread
import contextlib
import gc
import io
import itertools
import math
import signal
import subprocess
import sys
import threading
import weakref

import mesa
import networkx as nx
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mesa.experimental.scenarios import Scenario

import adjpossible as ap
from adjpossible.support import memory
from tests.model.cases import CASES, Fatigue, get_elements, is_same_run, make_case


@given(
    st.sampled_from(list(CASES)), st.integers(0, 2**70), st.lists(st.integers(-1, 300), max_size=8)
)
def test_history_is_independent_of_chunking(name, seed, chunks):
    chunked = ap.UrnModel(**CASES[name], rng=seed)
    for draws in chunks:
        chunked.step() if draws < 0 else chunked.run(draws)
    assert is_same_run(chunked, ap.UrnModel(**CASES[name], rng=seed).run(chunked.draws))


@pytest.mark.parametrize(
    "model",
    [
        make_case(ap.Urn(5), 8, 4),
        make_case(ap.Urn(5), 2, 9),
        make_case(ap.SemanticUrn(5, 0.7), 2, 4),
        make_case(ap.Urn(5), 2, 4, users=300, sharing="individual"),
        make_case(ap.Urn(5), 8, 4, sharing=nx.barabasi_albert_graph(300, 2, seed=1)),
    ],
)
def test_long_run_is_independent_of_chunking_recording_and_fast_paths(model):
    expected = ap.UrnModel(**model, rng=1).run(400_000)
    # A subclass disables the fast paths of the built-in strategies.
    subclassed = type("Same", (ap.ConstantReinforcement,), {})(model["reinforcement"].rho)
    chunked = ap.UrnModel(**model | {"reinforcement": subclassed}, record=False, rng=1)
    for _ in range(100):
        chunked.run(4000)
    for column in "elements", "counts", "first_times":
        assert np.array_equal(getattr(chunked.tally, column), getattr(expected.tally, column))
    assert np.array_equal(np.bincount(expected.history.element.codes), expected.tally.counts)


@pytest.mark.parametrize("name", CASES)
def test_events_match_trigger_graph(name):
    model = ap.UrnModel(**CASES[name], rng=4).run(500)
    events, graph = model.datacollector.events, model.trigger_graph()
    assert list(events) == ["time", "round", "user", "element", "label", "novelty", "innovation"]
    assert events.innovation.equals(~events.duplicated("element"))
    assert events.novelty.equals(~events.duplicated(["user", "element"]))
    assert events["round"].tolist() == [row // len(model.agents) + 1 for row in range(500)]
    counts = events.element.value_counts()
    assert dict(graph.nodes(data=True)) == {
        row.element: {
            "label": row.label, "count": counts[row.element], "first_time": row.time,
            "discoverer": row.user,
        }
        for row in events[events.innovation].itertuples()
    }  # fmt: skip
    times = graph.nodes(data="first_time")
    assert all(times[parent] < times[child] for parent, child in graph.edges)
    possible = model.trigger_graph(possible=True)
    assert nx.utils.graphs_equal(possible.subgraph(graph).copy(), graph)
    nx.write_graphml(possible, io.BytesIO())
    start = model.trigger_graph(first=9)
    assert list(start) == list(graph)[:9]
    for node, undrawn in start.nodes(data="undrawn"):
        assert undrawn == possible.out_degree(node) - graph.out_degree(node)
    novelties = events.groupby("user").novelty.sum().to_dict()
    assert {user.unique_id: user.distinct for user in model.agents} == novelties


def test_trigger_graph_includes_undrawn_elements():
    model = ap.presets.triggering(nu=2, n0=7, rng=1).run(300)
    graph = model.trigger_graph(possible=True)
    assert len(graph) == 7 + 3 * model.distinct
    assert [graph.nodes[first]["label"] for first in range(7)] == [0, 0, 0, 1, 1, 1, 2]
    for node, attributes in graph.nodes(data=True):
        assert graph.out_degree(node) == (3 if attributes["count"] else 0)
        assert len({graph.nodes[child]["label"] for child in graph[node]}) <= 1
        assert (attributes["first_time"] == attributes["discoverer"] == -1) == (
            attributes["count"] == 0
        )


def test_undrawn_elements_use_no_memory():
    model = ap.presets.triggering(nu=10**6, n0=10**11, rng=1).run(10_000)
    assert len(set(get_elements(model))) == model.distinct > 9_900
    individual = ap.presets.triggering(n0=10**9, users=1000, sharing="individual", rng=1).run(5000)
    assert individual.distinct > 4990


def test_urn_can_become_semantic_during_run():
    model = ap.presets.triggering(2, 2, 30, rng=1).run(2000)
    model.urn = ap.SemanticUrn(30, eta=0, children=False)
    events, graph = model.run(200).datacollector.events[1999:], model.trigger_graph()
    for before, after in zip(events.itertuples(), events[1:].itertuples(), strict=False):
        assert after.label == before.label or graph.has_edge(after.element, before.element)


@pytest.mark.parametrize(
    "rng", [None, np.uint8(3), np.random.SeedSequence(5), np.random.default_rng(5)]
)
def test_seed_reproduces_run(rng):
    model = ap.UrnModel(users=2, rng=rng).run(200)
    assert is_same_run(model, ap.UrnModel(users=2, rng=model.seed).run(200))
    assert not is_same_run(model, ap.UrnModel(users=2, rng=model.seed + 1).run(200))


def test_reporter_rows_are_indexed_by_round():
    model = ap.UrnModel(
        users=3,
        model_reporters={"rate": lambda m: m.distinct / m.draws},
        agent_reporters={"mine": "draws"},
    )
    model.step()
    model.run(3001)
    model.step()
    model.step()
    table = model.datacollector.get_model_vars_dataframe()
    assert (table.draws == 3 * table.index).all()
    assert table.index.is_unique
    assert list(table.index[[0, -2, -1]]) == [1, 1002, 1003] and len(table) < 40
    assert model.steps == model.time == 1003
    agents = model.datacollector.get_agent_vars_dataframe().reset_index()
    assert (agents.mine == agents.Step).all() and len(agents) == 3 * len(table)
    assert isinstance(model.datacollector, mesa.DataCollector)


def test_running_false_stops_run():
    def stop(model):
        model.running = model.draws < 100

    assert ap.UrnModel(model_reporters={"stop": stop}).run(10**6).draws == 100


def test_scheduled_event_executes_during_run():
    model, observed_draws = ap.UrnModel().run(10), []

    def record_draws():
        observed_draws.append(model.draws)

    model.schedule_event(record_draws, at=25.5)
    model.run(90).run_for(5)
    assert (observed_draws, model.draws) == ([25], 105)


def test_scenario_provides_seed():
    scenario = Scenario(rng=5, density=0.3)
    model = ap.UrnModel(scenario=scenario)
    assert (model.seed, model.scenario.density) == (5, 0.3)
    assert ap.UrnModel(scenario=Scenario(), rng=6).seed == 6
    with pytest.raises(ValueError, match="seed once"):
        ap.UrnModel(scenario=scenario, rng=6)


def test_new_user_joins_next_round_and_removal_is_immediate():
    model = ap.UrnModel(users=3, sharing="individual", rng=1).run(4)
    new_user = ap.Explorer(model, activity=2)
    pending_users = [user for user in model.agents if user.draws == 1]
    pending_users[0].remove()
    model.step()
    model.step()
    turns = model.datacollector.events.groupby("round").user.agg(sorted)
    remaining = sorted({1, 2, 3} - {pending_users[0].unique_id})
    assert turns.tolist() == [[1, 2, 3], remaining, [*remaining, 4, 4]]
    assert new_user.draws == 2
    with pytest.raises(ValueError, match="removed"):
        pending_users[0].draw()


def test_rounds_without_a_draw_are_counted():
    stepped, run = (ap.UrnModel(users=0, rng=1) for _ in range(2))
    for model in stepped, run:
        ap.Explorer(model, activity=0.004)
    rounds = []
    while len(rounds) < 30:
        stepped.step()
        rounds += [stepped.steps] * (stepped.draws - len(rounds))
    assert run.run(30).datacollector.events["round"].tolist() == rounds


def test_users_are_assigned_to_nodes():
    graph = nx.DiGraph([("a", (1, 2)), ((1, 2), (1, 2))])
    graph.add_node(frozenset())
    model = ap.UrnModel(sharing=graph, space="private", rng=1).run(3000)
    assert model.agents.get("node") == ["a", (1, 2), frozenset()]
    with pytest.raises(ValueError, match="Add a node"):
        ap.Explorer(model)
    graph.add_edge("new", frozenset())
    assert ap.Explorer(model).node == "new"
    discovered = {
        user: {e for e in draws if e >= 10} for user, draws in model.run(4000).by_user().items()
    }
    assert (
        discovered[1] & discovered[2]
        and discovered[3] & discovered[4]
        and not (discovered[1] | discovered[2]) & (discovered[3] | discovered[4])
    )


def test_removed_neighbour_is_not_visible():
    model = ap.UrnModel(sharing=nx.DiGraph([(0, 1)]), space="private", rng=1).run(2000)
    list(model.agents)[1].remove()
    before = model.by_user()
    after = model.run(2000).datacollector.events[2000:]
    assert not (set(before[2]) - set(before[1]) - set(range(10))) & set(after.element)


class DoubleDrawExplorer(ap.Explorer):
    def step(self):
        self.draw()
        self.draw()


def test_scripted_user_matches_equivalent_activity():
    scripted, plain = (ap.UrnModel(users=1, rng=1) for _ in range(2))
    DoubleDrawExplorer.create_agents(scripted, 2)
    ap.Explorer.create_agents(plain, 2, activity=2)
    for requested in range(7, 200, 7):
        assert requested <= scripted.run(7).draws <= requested + 1
    assert is_same_run(scripted, plain.run(scripted.draws))
    assert scripted.steps == plain.steps


def test_run_calls_overridden_step():
    class RisingRhoModel(ap.UrnModel):
        def step(self):
            self.reinforcement.rho = 1 + self.steps
            super().step()

    class ManualStepModel(ap.UrnModel):
        def step(self):
            self.agents.shuffle_do("step")

    for cls in RisingRhoModel, ManualStepModel:
        model = cls(users=3, rng=1)
        assert [model.run(10).draws for _ in range(3)] == [12, 21, 30]
        assert model.datacollector.events["round"].tolist() == np.repeat(range(1, 11), 3).tolist()
        assert model.datacollector.get_model_vars_dataframe().draws[10] == 30
    assert RisingRhoModel().run(5).reinforcement.rho == 6


def test_run_without_possible_draw_raises():
    class IdleModel(ap.UrnModel):
        def step(self):
            pass

    with pytest.raises(ValueError, match="Total Explorer activity"):
        ap.UrnModel(users=0).run(1)
    with pytest.raises(ValueError, match="Total Explorer activity"):
        ap.Explorer(ap.UrnModel(users=0), activity=1e-20).model.run(1)
    with pytest.raises(ValueError, match="would not end"):
        IdleModel(users=1000).run(1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in a finalizer
def test_interrupt_at_any_call_leaves_resumable_run():
    def interrupt(frame, event, _):  # Python checks for signals around calls
        if event in ("call", "c_return") and next(calls) == call_index:
            raise KeyboardInterrupt

    model = make_case(ap.SemanticUrn(5, 0.5), users=3, sharing="individual")
    expected = ap.UrnModel(**model, rng=1).run(300)
    for call_index in itertools.count():
        chunked, calls = ap.UrnModel(**model, rng=1), itertools.count()
        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            chunked.step()
            sys.setprofile(None)  # raising unsets it too
        assert is_same_run(chunked.run(300 - chunked.draws), expected)
        if next(calls) <= call_index:
            break
    assert call_index > 100


@pytest.fixture
def default_sigint_handler():
    """A process that a shell starts in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_interrupt_preserves_history_and_run_resumes(default_sigint_handler):
    def interrupt(model):
        if model.steps == 1000:
            threading.Timer(0.001, _thread.interrupt_main).start()

    model = ap.UrnModel(users=7, model_reporters={"interrupt": interrupt}, rng=1)
    with pytest.raises(KeyboardInterrupt):
        model.run(10**8)
    assert 7000 <= len(model.history) < 10**8
    assert np.array_equal(
        get_elements(model.run(9)), get_elements(ap.UrnModel(users=7, rng=1).run(model.draws))
    )


def test_progress_bar_requires_terminal(monkeypatch, capsys):
    monkeypatch.setattr("adjpossible.model.runner.PROGRESS_DELAY_SECONDS", 0)
    ap.UrnModel().run(1000)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ap.UrnModel().run(1000)
    assert "draws" in capsys.readouterr().err


def test_unrecorded_run_supports_tally_analyzers_only():
    model = ap.UrnModel(record=False, rng=1).run(50_000)
    assert ap.heaps(model).exponent == ap.heaps(ap.UrnModel(rng=1).run(50_000)).exponent
    assert len(model.trigger_graph()) == len(ap.zipf(model).table) == model.distinct
    with pytest.raises(ValueError, match="record=False"):
        ap.clustering(model)


@pytest.mark.parametrize("parameters", [{}, {"rho": 1, "nu": 5, "record": False}])
def test_oversized_run_raises_before_first_draw(parameters):
    model = ap.presets.triggering(**parameters)
    with pytest.raises(MemoryError, match="record=False"):
        model.run(10**13)
    assert model.draws == 0


@pytest.mark.parametrize("model", [{}, {"reinforcement": Fatigue(3), "sharing": nx.path_graph(3)}])
def test_unreferenced_model_is_freed(model):
    reference = weakref.ref(ap.UrnModel(**model).run(100))
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ap.Urn(0), "n0 must be .* above 0"),
        (lambda: ap.Urn("3"), "n0 must be a number"),
        (lambda: ap.Urn(3, group_size=1.5), "group_size must be an integer"),
        (lambda: ap.SemanticUrn(3, 1.1), "eta .* at most 1"),
        (lambda: ap.SimonUrn(math.nan), "p must be a finite"),
        (lambda: ap.ConstantReinforcement(-1), "rho .* at least 0"),
        (lambda: ap.ConstantReinforcement(1, -2), "first .* at least -1"),
        (lambda: ap.ConstantTrigger(math.inf), "nu must be a finite"),
        (lambda: ap.UrnModel(trigger=ap.NoTrigger), r"Write NoTrigger\("),
        (lambda: ap.UrnModel(urn=ap.NoTrigger()), "instance of Urn"),
        (lambda: ap.UrnModel(trigger=ap.Trigger()), "must define opens"),
        (lambda: ap.UrnModel(shareing="individual"), "shareing.*Did you mean 'sharing'"),
        (lambda: ap.UrnModel(seed=1), "seed.*rng"),
        (lambda: ap.UrnModel(rho=1), "rho.*ConstantReinforcement"),
        (lambda: ap.UrnModel(sharing="indvidual"), "'individual'"),
        (lambda: ap.UrnModel(space="public"), "'common' or 'private'"),
        (lambda: ap.UrnModel(record="no"), "True or False"),
        (lambda: ap.UrnModel(users=-1), "users"),
        (lambda: ap.UrnModel(rng=1.5), "rng must be"),
        (lambda: ap.UrnModel().run(0.5), "draws must be an integer"),
        (lambda: ap.UrnModel(sharing=nx.Graph()), "empty"),
        (lambda: ap.UrnModel(sharing=nx.path_graph(3), users=1), "3 nodes"),
        (lambda: ap.UrnModel(urn=ap.SemanticUrn(2.5, 0.5)), "n0 must be an integer"),
        (lambda: ap.presets.dirichlet(0.5, users=2, sharing="individual"), "n0 must be an integer"),
        (lambda: ap.presets.poisson_dirichlet(1, 1), "alpha"),
        (lambda: ap.Explorer(ap.UrnModel(), activity=-1), "activity"),
    ],
)
def test_invalid_parameter_error_names_cause(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_import_does_not_load_plotting_browser_or_dask():
    script = (
        "import sys, adjpossible as ap; ap.heaps(ap.UrnModel().run(10_000));"
        "print({'matplotlib', 'solara', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_memory_exhaustion_preserves_draws(monkeypatch):
    model = ap.UrnModel(reinforcement=Fatigue(1), rng=1)
    gc.collect()
    limit = psutil.Process().memory_info().rss + 250e6
    monkeypatch.setattr(
        memory,
        "get_available_bytes",
        lambda: limit - psutil.Process().memory_info().rss,
    )
    with pytest.raises(MemoryError, match="draws so far are kept"):
        model.run(10**7)
    assert model.tally.counts.sum() == len(model.history) > 10**6
