"""Compare a run with the reference implementation: equal worlds, and picks of the exact law."""

import copy
import math
from collections import deque
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from scipy import stats

import adjpossible as ap
from adjpossible.engine.binding import Binding
from adjpossible.engine.compiler import CompilationFailure
from adjpossible.engine.views import BoundUrn, BoundWorld
from tests.model.reference import NEW_ELEMENT

SIGNIFICANCE_LEVEL = 1e-4  # the suite makes a few hundred such tests
BIN_EDGES = np.array(
    [0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 1]
)  # finer in the tails


class ImpossiblePickError(Exception):
    pass


class PickChecker:
    """Tests that the randomized probability integral transform of the picks is uniform.

    It orders the elements by id, by count, by probability, and by probability per ball, which is
    sensitive to weights.
    """

    def __init__(self):
        self.rng, self.quantiles = np.random.default_rng(0), []

    def record_pick(self, probabilities, urn, choice):
        if choice not in probabilities:
            raise ImpossiblePickError(choice)
        ids, weights, balls = (
            list(probabilities),
            np.array(list(probabilities.values())),
            urn.contents(),
        )
        per_ball = weights / [balls.get(element, 1e-3) for element in ids]
        table = np.array(
            [ids, [urn.counts.get(element, 0) for element in ids], weights, per_ball]
        ).T
        chosen = table[ids.index(choice)]
        ties = abs(table - chosen) <= 1e-9 * abs(chosen)
        below = (table < chosen) & ~ties
        self.quantiles.append(weights @ below + self.rng.random() * (weights @ ties))
        return choice

    def compute_p_value(self):
        counts = [np.histogram(column, BIN_EDGES)[0] for column in np.transpose(self.quantiles)]
        return min(
            stats.chisquare(histogram, histogram.sum() * np.diff(BIN_EDGES)).pvalue
            for histogram in counts
        )


def apply_events(reference, events, checker=None):
    """Apply `events`, which must all be default picks, to the reference implementation."""
    for user, element, round_ in events[["user", "element", "round"]].to_numpy().tolist():
        choice = element if element < reference.elements else NEW_ELEMENT
        reference.choose = lambda *distribution, choice=choice: (
            checker.record_pick(*distribution, choice) if checker else choice
        )
        reference.draw(user, round_)


@contextmanager
def interpret_hooks():
    """Interpret the hooks of the models that run inside the block."""
    failure = CompilationFailure("", "", 0, "", "", is_missing_name=True)
    hook = mock.Mock(failure=failure, attribute_names={"label"})
    with mock.patch.object(Binding, "compile", lambda *_: hook):
        yield


@contextmanager
def record_picks():
    """Interpret hooks and record the result of every pick in them, which the history lacks."""
    picks = deque()

    def wrap_operation(operation):
        def run(view, *arguments):
            picks.append(operation.run(view, *arguments))
            return picks[-1]

        return run

    with (
        interpret_hooks(),
        mock.patch.object(BoundUrn, "pick", wrap_operation(BoundUrn.pick)),
        mock.patch.object(BoundWorld, "_pick_default", wrap_operation(BoundWorld._pick_default)),
    ):
        yield picks


def run_with_reference(reference, build, draws, checker):
    """Run a model with any hooks, apply the same picks to `reference`, and return the model."""
    with record_picks() as picks:
        model = build()
        reference.rng = copy.deepcopy(model._runner.engine.generator)
        events = model.run(draws).datacollector.events

    def choose(probabilities, urn):
        choice = picks.popleft()
        return checker.record_pick(
            probabilities, urn, choice if choice < reference.elements else NEW_ELEMENT
        )

    reference.choose = choose
    reference.rules["urn"].fill(reference)
    for row in events.itertuples():
        rule = reference.get_strategy(row.user, "urn")
        is_simon = isinstance(rule, ap.SimonUrn)
        if is_simon:
            reference.rng.random()  # its probabilities include this Bernoulli trial
        if type(rule).pick is ap.Urn.pick or (is_simon and row.element >= reference.elements):
            picks.appendleft(row.element)
        urn, element = reference.draw(row.user, row.round)
        assert (urn.key, element) == (getattr(row, "source", -1), row.element)
    assert not picks
    return model


def assert_same_urn(urn, reference):
    def close(value):
        return pytest.approx(value, rel=1e-9, abs=1e-290)

    contents = reference.contents()
    assert {element: n for element, n in urn.contents().items() if n > 1e-280} == close(
        {element: n for element, n in contents.items() if n > 1e-280}
    )
    assert (urn.total, urn.key, urn.draws) == (
        close(reference.total),
        reference.key,
        reference.draws,
    )
    elements = sorted(reference.opened | reference.touched | {0})[: reference.world.elements]
    for element in elements[:: math.ceil(len(elements) / 25) or 1]:
        assert urn.balls(element) == close(contents.get(element, 0))
        assert urn.count(element) == reference.count(element)


def assert_same_world(world, reference):
    totals = "draws", "distinct", "elements"
    assert [getattr(world, name) for name in totals] == [
        getattr(reference, name) for name in totals
    ]
    for user, urn in reference.users_urns.items():
        assert_same_urn(world.urn_of(user), urn)
    for name, urns in reference.urns.items():
        assert set(world.urns[name]) <= set(urns)
        for key in list(urns)[:: math.ceil(len(urns) / 12) or 1]:
            assert_same_urn(world.urns[name][key], urns[key])
    for name, values in reference.values.items():
        assert {key: world.values[name][key] for key in values} == pytest.approx(values)
    assert list(map(world.discovered, range(reference.distinct))) == list(reference.counts)
    elements = range(0, reference.elements, math.ceil(reference.elements / 300) or 1)
    for field in "parent", "count":
        assert [*map(getattr(world, field), elements)] == [
            *map(getattr(reference, field), elements)
        ]
    labels = {(world.label(element), reference.label(element)) for element in elements}
    assert len(labels) == len(dict(labels)) == len(set(dict(labels).values()))
