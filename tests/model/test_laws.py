"""The engine's randomness, against exact laws. Each harness must also reject a wrong model."""

import json
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import adjpossible as ap
from tests.model.cases import (
    CASES,
    RING,
    WORLD_CASES,
    Fading,
    Visits,
    build_model,
    is_same_run,
    make_case,
)
from tests.model.reference import ReferenceWorld, canonicalize, compute_start_distribution
from tests.model.replay import (
    SIGNIFICANCE_LEVEL,
    ImpossiblePickError,
    PickChecker,
    apply_events,
    assert_same_world,
    run_with_reference,
)

PAIR = {"users": 2, "sharing": "individual"}
STARTS = [
    make_case(ap.Urn(2), 2, 1),
    make_case(ap.Urn(2), 2, 1, -0.5),
    make_case(ap.Urn(3, group_size=3), 1, trigger=ap.NoTrigger()),
    make_case(ap.SemanticUrn(3, 0.2), 1),
    make_case(ap.SemanticUrn(3, 0.2, children=False), 1),
    make_case(ap.SemanticUrn(3, 0.2), 1, users=2),
    make_case(ap.Urn(2), 1, **PAIR),
    make_case(ap.Urn(2), 1, space="private", **PAIR),
    make_case(ap.Urn(2), 1, sharing=nx.DiGraph([(0, 1)]), space="private"),
    make_case(ap.Urn(2), 1, sharing=nx.Graph([(0, 1)])),
]


def compute_start_p_value(model, distribution, runs=2000):
    counts = Counter()
    for seed in range(runs):
        history = ap.UrnModel(**model, rng=seed).run(4).history
        counts[
            canonicalize(zip(history.user.codes, history, history.label.codes, strict=True))
        ] += 1
    if not set(counts) <= set(distribution):
        return 0
    observed = np.array([counts[start] for start in distribution])
    expected = runs * np.array(list(distribution.values()))
    rare = expected < 5
    if rare.any():
        observed = np.append(observed[~rare], observed[rare].sum())
        expected = np.append(expected[~rare], expected[rare].sum())
    return stats.chisquare(observed, expected).pvalue


@pytest.mark.parametrize("model", STARTS, ids=range(len(STARTS)))
def test_first_draws_match_exact_distribution(model):
    assert (
        compute_start_p_value(model, compute_start_distribution(ReferenceWorld(**model)))
        > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(("model", "wrong"), [(3, 4), (6, 7)])
def test_first_draws_reject_wrong_model(model, wrong):
    assert (
        compute_start_p_value(
            STARTS[model], compute_start_distribution(ReferenceWorld(**STARTS[wrong]))
        )
        < SIGNIFICANCE_LEVEL
    )


def test_reference_matches_independent_distributions(data):
    file = data.parent / "expected" / "first-draws.json"
    if not file.exists():
        pytest.skip("no expected/first-draws.json beside the data folder")
    for model, distribution in zip(STARTS, json.loads(file.read_text()).values(), strict=True):
        assert dict(compute_start_distribution(ReferenceWorld(**model))) == pytest.approx(
            distribution, abs=1e-10
        )


def compute_replay_p_value(case, reference_case, draws=500, runs=6):
    checker = PickChecker()
    for seed in range(runs):
        try:
            apply_events(
                ReferenceWorld(**reference_case),
                build_model(case, seed).run(draws).datacollector.events,
                checker,
            )
        except ImpossiblePickError:
            return 0
    return checker.compute_p_value()


@pytest.mark.parametrize("name", CASES)
def test_every_draw_matches_exact_probabilities(name):
    assert compute_replay_p_value(CASES[name], CASES[name]) > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("plain", {"reinforcement": ap.ConstantReinforcement(4, first=0)}),
        ("semantic", {"urn": ap.SemanticUrn(7, 0.4)}),
        ("graph private", {"visible": "opened"}),
        ("graph", {"sharing": RING.reverse()}),
    ],
)
def test_per_draw_check_rejects_wrong_model(name, change):
    assert compute_replay_p_value(CASES[name], CASES[name] | change) < SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("name", WORLD_CASES)
def test_world_hooks_match_reference_compiled_and_interpreted(name):
    case, checker = WORLD_CASES[name], PickChecker()
    for seed in range(5):
        reference = ReferenceWorld(**case)
        slow = run_with_reference(reference, partial(build_model, case, seed), 400, checker)
        fast = build_model(case, seed).run(400)
        assert fast.compiled and is_same_run(fast, slow)
    assert_same_world(fast.world, reference)
    assert checker.compute_p_value() > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("edge weights", {"weight": None}),
        ("fading", {"reinforcement": Fading(2, 0.99)}),
        ("visits", {"urn": Visits(4, 0.5)}),
    ],
)
def test_world_hook_check_rejects_wrong_model(name, change):
    case, checker = WORLD_CASES[name], PickChecker()
    for seed in range(5):
        run_with_reference(
            ReferenceWorld(**case | change), partial(build_model, case, seed), 400, checker
        )
    assert checker.compute_p_value() < SIGNIFICANCE_LEVEL


def compute_class_scores(history, rho, nu, n0, first):
    """How many standard deviations new, once-seen and often-seen draws are from their chances."""
    codes = history.element.codes
    order = np.argsort(codes, kind="stable")
    count = np.empty(len(codes), int)
    count[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])

    def before(values):
        return np.cumsum(values) - values

    distinct = before(count == 0)
    total = n0 + rho * np.arange(len(codes)) + (first + nu + 1 - rho) * distinct
    once = (first + 1) * (distinct - before(count == 1))
    often = before((count == 19) * (first + 1 + 19 * rho) + (count > 19) * rho)
    classes = (count == 0, n0 + nu * distinct), (count == 1, once), (count > 19, often)
    return [
        (is_in_class.sum() - (balls / total).sum())
        / np.sqrt((balls / total * (1 - balls / total)).sum())
        for is_in_class, balls in classes
    ]


@pytest.mark.parametrize(
    "parameters", [(8, 4, 5, 8), (4, 3, 50, 1), (2, 4, 5, 2), (1, 0.7, 9.5, -0.7), (3, 300, 1, 900)]
)
def test_long_run_matches_transition_probabilities(parameters):
    history = ap.presets.triggering(*parameters, rng=1).run(2_000_000).history
    assert np.abs(compute_class_scores(history, *parameters)).max() < 4
    rho, nu, n0, first = parameters
    assert np.abs(compute_class_scores(history, rho, nu, n0, first + 0.3 * (first + 1))).max() > 4


def compute_moment_scores(values, mean, std):
    values = np.asarray(values, float)
    squares = (values - mean) ** 2
    return (
        abs(values.mean() - mean) / std * np.sqrt(len(values)),
        abs(squares.mean() - std**2) / stats.sem(squares),
    )


@pytest.mark.parametrize(
    ("t", "rho", "nu", "n0", "first", "mean", "std"),
    [
        (200_000, 8, 4, 1, None, 354.163, 235.335),
        (200_000, 8, 4, 5, None, 533.120, 253.061),
        (200_000, 8, 4, 100, None, 2107.142, 267.949),
        (1_000, 8, 4, 100, 3, 202.233, 28.073),
        (100_000, 4, 4, 5, None, 9084.998, 1471.548),
        (100_000, 3, 4, 5, None, 21921.524, 1128.931),
        (100_000, 2, 4, 5, None, 40245.655, 445.096),
        (100_000, 1, 5, 6, None, 66681.849, 191.933),
        (100_000, 1, 0.5, 10, -0.5, 2005.245, 311.090),
        (100_000, 1, 0, 10, 0, 92.613, 9.061),
        (1_000_000, 3, None, 1000, None, 930.718, 7.930),
    ],
)
def test_distinct_count_matches_exact_moments(t, rho, nu, n0, first, mean, std):
    trigger = ap.NoTrigger() if nu is None else ap.ConstantTrigger(nu)
    model = make_case(ap.Urn(n0), rho, first=first, trigger=trigger, record=False)
    values = [ap.UrnModel(**model, rng=seed).run(t).distinct for seed in range(150)]
    assert max(compute_moment_scores(values, mean, std)) < 4
    assert compute_moment_scores(values, mean + 0.7 * std, std)[0] > 4


def test_each_group_of_mixed_population_matches_its_moments():
    class Scaled(ap.Reinforcement):
        def copies(self, draw):
            return 3

    model = ap.UrnModel(urn=ap.Urn(5), users=0, sharing="individual", space="private", rng=2)
    kinds = {
        (8, 4, 2): {"activity": 2},
        (3, 4, 1): {"reinforcement": Scaled()},
        (8, 1.5, 1): {"trigger": ap.ConstantTrigger(1.5)},
    }
    groups = {
        kind: ap.Explorer.create_agents(model, 400, **overrides)
        for kind, overrides in kinds.items()
    }
    model.run(500 * 1600)
    assert model.compiled
    for (rho, nu, activity), users in groups.items():
        exact, values = ap.theory.distinct(500 * activity, rho, nu, 5), users.get("distinct")
        assert max(compute_moment_scores(values, exact.mean, exact.std)) < 4
        wrong = ap.theory.distinct(500 * activity, rho, nu + 0.5, 5)
        assert compute_moment_scores(values, wrong.mean, wrong.std)[0] > 4


@pytest.mark.parametrize(
    ("edges", "held", "opened"),
    [
        ("01 02 03", [1014, 120, 120, 120], [1008, 120, 120, 120]),
        ("01 12 23", [1609, 1077, 501, 120], [1469, 1032, 498, 120]),
        ("01 12 23 31", [2244, 2236, 2236, 2236], [1901, 1895, 1895, 1895]),
        ("01 12 23 13", [1801, 1268, 506, 120], [1668, 1241, 501, 120]),
        ("01 13 30 12", [2400, 2440, 120, 2353], [2073, 2119, 120, 2014]),
    ],
)
def test_small_graphs_match_independent_simulations(edges, held, opened):
    graph = nx.empty_graph(4, nx.DiGraph)
    graph.add_edges_from(tuple(map(int, edge)) for edge in edges.split())

    def scores(visible, reference, runs=100):
        model = make_case(ap.Urn(4), 6, 3, sharing=graph, space="private", visible=visible)
        values = np.array(
            [
                ap.UrnModel(**model, rng=seed).run(40_000).agents.get("distinct")
                for seed in range(runs)
            ]
        )
        error = values.std(axis=0) * np.sqrt(1 / runs + 1 / 600)  # the reference has 600 runs
        return [np.abs((values.mean(axis=0) - means) / error).max() for means in reference]

    right, wrong = scores("held", [held, opened])
    assert right < 4
    assert scores("opened", [opened])[0] < 4
    assert wrong > 4 or edges == "01 02 03"  # leaves show the same under both rules


def test_turn_order_and_fractional_activity_are_unbiased():
    model = ap.UrnModel(users=3, rng=3).run(18_000)
    orders = Counter(map(tuple, model.history.user.values().reshape(-1, 3)))
    assert len(orders) == 6
    assert stats.chisquare(list(orders.values())).pvalue > SIGNIFICANCE_LEVEL

    model = ap.UrnModel(rng=3)
    user = ap.Explorer(model, activity=1.3)
    model.run(20_000)
    extra, rounds = user.draws - model.steps, model.steps
    assert (
        stats.binomtest(extra, rounds, 0.3).pvalue
        > SIGNIFICANCE_LEVEL
        > stats.binomtest(extra, rounds, 0.35).pvalue
    )
