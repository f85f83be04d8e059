"""Changes to a model either take effect or raise."""

import copy
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import adjpossible as ap
from tests.model.cases import ALL_CASES, Gossip, build_model, is_same_run, make_case
from tests.model.reference import ReferenceWorld
from tests.model.replay import SIGNIFICANCE_LEVEL, PickChecker, apply_events


@pytest.mark.parametrize(
    ("role", "name"),
    [("reinforcement", "nu"), ("urn", "eta"), ("trigger", "rho"), ("urn", "N0"), ("trigger", "n0")],
)
def test_unknown_strategy_parameter_raises(role, name):
    model = ap.UrnModel(users=2)
    for owner in model, next(iter(model.agents)):
        with pytest.raises(AttributeError, match=f"no parameter '{name}'"):
            setattr(getattr(owner, role), name, 1)


@pytest.mark.parametrize("name", ["rho", "nu", "n0", "eta", "sharing", "space", "record"])
def test_assigning_parameter_to_model_or_user_raises(name):
    model = ap.UrnModel()
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, 1)
    if name in ("rho", "nu", "n0", "eta"):
        with pytest.raises(AttributeError, match=name):
            setattr(next(iter(model.agents)), name, 1)


def test_subclass_can_store_parameters_as_attributes():
    class Subclass(ap.UrnModel):
        def __init__(self, rho):
            super().__init__(reinforcement=ap.ConstantReinforcement(rho))
            self.rho = rho

    assert Subclass(3).run(5).rho == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model.urn, "n0", 99),
        lambda model: setattr(model.urn, "group_size", 2),
        lambda model: setattr(model, "urn", ap.SemanticUrn(99, 0.5)),
    ],
)
def test_initial_elements_can_change_until_first_draw(change):
    model = ap.UrnModel(rng=1)
    assert model.world.elements == 10
    change(model)
    assert is_same_run(model.run(50), ap.UrnModel(urn=model.urn, rng=1).run(50))
    model = ap.UrnModel(rng=1).run(50)
    change(model)
    with pytest.raises(ValueError, match="cannot change from"):
        model.run(1)
    model.urn = ap.Urn(10)
    assert is_same_run(model.run(50), ap.UrnModel(rng=1).run(100))


def test_assigning_user_n0_raises():
    with pytest.raises(AttributeError, match=r"model\.urn\.n0"):
        next(iter(ap.UrnModel(users=2).agents)).urn.n0 = 99


def test_changing_user_strategy_affects_only_that_user():
    model, shared = ap.UrnModel(users=2, rng=1), ap.ConstantReinforcement(5)
    ap.Explorer.create_agents(model, 2, reinforcement=shared)
    ap.Explorer(model, reinforcement=shared, trigger=ap.ConstantTrigger(1))
    ap.Explorer(model, reinforcement=model.reinforcement)
    expected = [8, 8, 5, 5, 5, 8]
    for index, user in list(enumerate(model.agents))[::-1]:
        user.reinforcement.rho = expected[index] = 20 + index
        assert [other.reinforcement.rho for other in model.agents] == expected
    assert model.reinforcement.rho == 8
    drawn = model.run(1).history.user.values()[0]
    assert model.world.urn_of(1).balls(next(iter(model.history))) == 1 + expected[drawn - 1]


def rewire_graph(graph):
    graph.remove_edge(0, 1)
    graph.add_edge(0, 3)


EDITS = {
    "cleared": (nx.DiGraph.clear_edges, None),
    "rewired": (rewire_graph, None),
    "a node removed": (lambda graph: graph.remove_node(1), None),
    "reweighted": (lambda graph: graph[0][1].update(tie=0), "tie"),
    "rewired with weights": (rewire_graph, "tie"),
}


@pytest.mark.parametrize("method", ["run", "step", "draw", "copy", "load"])
@pytest.mark.parametrize("name", EDITS)
def test_graph_edit_takes_effect_in_next_round(name, method, tmp_path):
    (edit, weight), graph = EDITS[name], nx.DiGraph()
    graph.add_weighted_edges_from([(0, 1, 3), (1, 2, 1), (2, 3, 2)], "tie")
    case = make_case(ap.Urn(2), 1, 2, sharing=graph, weight=weight, space="private")
    model, reference, checker = build_model(case, 1).run(120), ReferenceWorld(**case), PickChecker()
    apply_events(reference, model.datacollector.events)
    edit(graph)
    reference.neighbour_weights = {
        node + 1: {
            other + 1: data.get(weight, 1) for other, data in graph.adj.get(node, {}).items()
        }
        for node in range(4)
    }
    model.save(tmp_path / "run")
    model = {"copy": copy.deepcopy(model), "load": ap.load(tmp_path / "run")}.get(method, model)
    users = itertools.cycle(model.agents)
    while model.draws < 240:
        {"step": model.step, "draw": next(users).draw}.get(method, lambda: model.run(120))()
    apply_events(reference, model.datacollector.events[120:], checker)
    assert checker.compute_p_value() > SIGNIFICANCE_LEVEL


def test_incremental_edge_sync_matches_full_sync():
    model = ap.UrnModel(sharing=nx.path_graph(3), space="private", rng=1).run(30)
    for node in range(3, 12):
        model.sharing.add_edge(node, node // 2)
        ap.Explorer(model)
        copied = copy.deepcopy(model)
        assert is_same_run(model.run(40), copied.run(40))


@pytest.mark.parametrize("weight", [-1, float("nan"), "heavy", None])
def test_invalid_edge_weight_error_names_edge(weight):
    graph = nx.Graph([("a", "b", {"tie": weight})])
    with pytest.raises(ValueError, match="from 'a' to 'b' has tie="):
        ap.UrnModel(sharing=graph, weight="tie").run(1)


def test_too_many_users_raises():
    with pytest.raises(ValueError, match=r"at most 8,388,606 users"):
        ap.UrnModel(users=10**7)


class CollectingModel(ap.UrnModel):
    """Assigns a collector as in Mesa's tutorial."""

    def __init__(self, at_start=False, in_step=False, rng=None, seed=None):
        super().__init__(users=3, rng=1)
        self.in_step = in_step
        self.datacollector = mesa.DataCollector(
            {"total": lambda model: model.draws}, {"mine": "draws"}, tables={"notes": ["round"]}
        )
        if at_start:
            self.datacollector.collect(self)

    def step(self):
        super().step()
        self.datacollector.add_table_row("notes", {"round": self.steps})
        if self.in_step:
            self.datacollector.collect(self)


COLLECTION_OPTIONS = {"at_start": [False, True], "in_step": [False, True]}


@pytest.mark.parametrize(
    ("at_start", "in_step"), list(itertools.product(*COLLECTION_OPTIONS.values()))
)
def test_assigned_collector_collects_once_per_step_and_is_saved(at_start, in_step, tmp_path):
    model = CollectingModel(at_start, in_step)
    for _ in range(4):
        model.step()
    model.save(tmp_path / "run")
    rounds = list(range(not at_start, 5))
    for run in model, ap.load(tmp_path / "run"), model.fork():
        table = run.datacollector.get_model_vars_dataframe()
        assert list(table.index) == rounds and list(table.total) == [3 * n for n in rounds]
        assert list(run.datacollector.get_agent_vars_dataframe().mine) == list(np.repeat(rounds, 3))
        assert list(run.datacollector.get_table_dataframe("notes")["round"]) == [1, 2, 3, 4]
        assert len(run.datacollector.events) == 12


@pytest.mark.parametrize("period", [1, 2, -1])
def test_batch_run_aligns_model_and_agent_rows(period):
    plain = {"users": 3, "agent_reporters": [{"mine": "draws"}]}
    for cls, parameters in (CollectingModel, COLLECTION_OPTIONS), (ap.UrnModel, plain):
        options = {"max_steps": 5, "data_collection_period": period, "display_progress": False}
        rows = pd.DataFrame(mesa.batch_run(cls, parameters, **options))
        assert rows.Step.max() >= 4 and (rows.draws == 3 * rows.Step).all()
        assert (rows.mine == rows.Step).all()
        assert period == -1 or rows.Step.min() == 0
        assert cls is ap.UrnModel or (rows.total == rows.draws).all()


@pytest.mark.parametrize("name", ["plain", "individual", "simon", "walk", "crowd on a graph"])
@pytest.mark.parametrize("draws", [0, 101])
def test_fork_shares_history_and_diverges(name, draws):
    model = build_model(ALL_CASES[name], 1).run(draws)
    past = model.datacollector.events
    fork, same_seed_fork, other = (model.fork(seed).run(200) for seed in (5, 5, 6))
    assert is_same_run(fork, same_seed_fork) and not is_same_run(fork, other)
    assert list(fork.history)[:draws] == list(past.element)
    assert is_same_run(model.run(200), build_model(ALL_CASES[name], 1).run(draws + 200))
    assert not is_same_run(fork, model)


def test_forks_follow_exact_distribution_of_current_rules():
    case, checker = make_case(ap.SemanticUrn(5, 0.3), users=2), PickChecker()
    model, reference = build_model(case, 1).run(101), ReferenceWorld(**case)
    apply_events(reference, model.datacollector.events)
    model.reinforcement.rho = 0.2
    for seed in range(100):
        apply_events(
            copy.deepcopy(reference), model.fork(seed).run(4).datacollector.events[101:], checker
        )
    assert checker.compute_p_value() > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("name", ALL_CASES)
def test_rerun_rebuilds_model(name):
    model = build_model(ALL_CASES[name], 1).run(100)
    assert is_same_run(model.tally.rerun(1).run(100), model)


CHANGES = {
    "rho": lambda model: setattr(model.reinforcement, "rho", 1),
    "a user": lambda model: ap.Explorer(model, node=model.sharing.add_edge(0, 9) or 9),
    "activity": lambda model: setattr(next(iter(model.agents)), "activity", 3),
    "removed": lambda model: next(iter(model.agents)).remove(),
    "edges": lambda model: model.sharing.clear_edges(),
    "world": lambda model: model.world.urn_of(1).add(0, 100),
}


@pytest.mark.parametrize("change", CHANGES)
def test_rerun_uses_rules_of_recorded_draws(change, tmp_path):
    model = ap.UrnModel(sharing=nx.path_graph(3), rng=1).run(99)
    model.save(tmp_path / "unchanged")
    assert is_same_run(ap.load(tmp_path / "unchanged").tally.rerun(1).run(99), model)
    CHANGES[change](model)
    model.save(tmp_path / "run")
    for run in model, copy.deepcopy(model):  # every draw so far followed the initial rules
        assert is_same_run(run.tally.rerun(1).run(99), model)
    assert ap.load(tmp_path / "run").tally.rerun is None  # the files have only the current rules
    assert model.run(9).tally.rerun is None


def test_rerun_uses_graph_at_first_draw():
    model = ap.UrnModel(sharing=nx.path_graph("abc"), rng=1)
    assert model.world.draws == 0
    model.sharing.add_edge("a", "c")
    rerun = model.run(99).tally.rerun
    model.sharing.clear_edges()
    assert is_same_run(rerun(1).run(99), model) and rerun(1).agents.get("node") == list("abc")


def test_concurrent_run_from_second_thread_raises():
    entered, released = threading.Event(), threading.Event()

    def block_reporter(model):
        entered.set()
        assert released.wait(60)

    model = ap.UrnModel(model_reporters={"wait": block_reporter}, rng=1)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(model.run, 500)
        assert entered.wait(60)
        for operation in model.step, next(iter(model.agents)).draw, lambda: model.run(1):
            with pytest.raises(RuntimeError, match="Another thread"):
                operation()
        released.set()
        assert is_same_run(running.result(), ap.UrnModel(rng=1).run(500))


@pytest.mark.parametrize("reinforcement", [ap.ConstantReinforcement(1), Gossip(0.1)])
def test_other_threads_can_read_and_modify_running_model(reinforcement):
    model = ap.UrnModel(reinforcement=reinforcement, users=3, sharing="individual", rng=1).run(9)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(model.run, 300_000)
        while not running.done():
            history, tally = model.history, model.tally
            assert tally.counts.sum() == tally.draws and history.element.codes.max() >= 0
            model.world.urns["further"][model.draws].add(0, 1)
            assert model.world.urn_of(2).pick() < model.world.elements
            ap.Explorer(model).remove()
        running.result()
    assert len(copy.deepcopy(model).history) == 300_009
