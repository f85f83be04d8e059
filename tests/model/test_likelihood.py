"""`log_likelihood`, compared with products of the reference implementation's probabilities."""

import dataclasses
import math
import os
import random
from types import SimpleNamespace

import numpy as np
import pytest

import adjpossible as ap
from tests.model.cases import ALL_CASES, INDIVIDUAL, Fading, Fatigue, Tread, build_model, make_case
from tests.model.reference import ReferenceWorld
from tests.model.replay import apply_events


def test_log_likelihood_matches_hand_computed_values():
    model = ap.presets.triggering(rho=2, nu=1, n0=3, first=0.5)
    probabilities = [1, 4 / 5.5, 1.5 / 8, 3.5 / 10, 5 / 12]
    assert model.log_likelihood(list("abaac")) == pytest.approx(np.log(probabilities).sum())
    assert model.draws == 0
    assert ap.presets.simon(0.25).log_likelihood(list("abab")) == pytest.approx(
        np.log(0.25 * 0.75 / 2 * 0.75 / 3)
    )
    assert ap.presets.polya(n0=2).log_likelihood(list("abc")) == -math.inf
    with pytest.raises(ValueError, match="without weights"):
        ap.presets.semantic().log_likelihood([1])


def test_log_likelihood_agrees_with_fit_and_prefers_the_true_hook():
    source = ap.UrnModel(reinforcement=Fatigue(9), rng=1).run(50_000)
    fitted = ap.fit(source)
    assert fitted.model().log_likelihood(source) == pytest.approx(fitted.log_likelihood, rel=1e-10)
    assert source.log_likelihood(source) > fitted.log_likelihood + 10


class Scorer:
    """Records each draw's log-probability: of its element, or of any novelty."""

    def __init__(self):
        self.logs = []

    def record_pick(self, probabilities, urn, choice):
        new = sum(p for element, p in probabilities.items() if not urn.count(element))
        self.logs.append(math.log(probabilities[choice] if urn.count(choice) else new))
        return choice


class Echo(ap.Reinforcement):
    def reinforce(self, draw):
        draw.urn.add(draw.element, 2 + draw.user)
        if draw.previous >= 0:
            draw.urn.add(draw.previous, -0.5 if draw.round % 2 else 1.5)


class Cooling(ap.Reinforcement):
    def copies(self, draw):
        return 8 / (1 + draw.round / 20)


class Followers(ap.Reinforcement):
    """Keys a named urn by element id, which is independent of the ids' values."""

    def reinforce(self, draw):
        followers = draw.world.urns["followers"][draw.previous]
        draw.urn.add(draw.element, 1 + followers.balls(draw.element))
        followers.add(draw.element, 0.1)


class FilledUrn(ap.Urn):
    def fill(self, world):
        world.urn_of(1).open(7)


UNEVEN_USERS = [{"activity": 3}, {"activity": 1}, {"activity": 2}]
NAMES = (
    "plain", "fractions", "polya", "shared", "individual", "private", "simon", "simon individual",
    "pairs",
)  # fmt: skip
EXACT_CASES = {name: ALL_CASES[name] for name in NAMES} | {
    "fatigue": make_case(ap.Urn(6), reinforcement=Fatigue(9), **INDIVIDUAL),
    "echo": make_case(ap.Urn(3), reinforcement=Echo(), users=2),
    "tread": make_case(ap.Urn(3), reinforcement=Tread(), **INDIVIDUAL),
    "followers": make_case(ap.Urn(3), reinforcement=Followers(), users=2),
    "fill": make_case(FilledUrn(3)),
    "fading polya": make_case(ap.Urn(90), reinforcement=Fading(1, 0.99), trigger=ap.NoTrigger()),
    "active users": make_case(ap.Urn(5), reinforcement=Cooling(), crowd=[{"activity": 5}] * 4),
    "uneven users": make_case(ap.Urn(5), reinforcement=Cooling(), crowd=UNEVEN_USERS),
    "fractional activity": make_case(
        ap.Urn(5), reinforcement=Cooling(), crowd=[{"activity": 0.4}] * 2
    ),
}


@pytest.mark.parametrize("name", EXACT_CASES)
def test_likelihood_matches_the_reference_with_and_without_a_prefix(name):
    case, scorer = EXACT_CASES[name], Scorer()
    source = build_model(case, 1).run(300)
    reference = ReferenceWorld(**case)
    reference.rules["urn"].fill(reference)
    apply_events(reference, source.datacollector.events, scorer)
    model, history = build_model(case, 2), source.history
    assert model.has_likelihood
    assert model.log_likelihood(source) == pytest.approx(sum(scorer.logs), rel=1e-10)
    for split in 0, 1, 100, 300:
        rest = model.log_likelihood(history[split:], after=history[:split])
        assert rest == pytest.approx(sum(scorer.logs[split:]), rel=1e-10)
    if len(source.agents) == 1:
        assert model.log_likelihood(list(history)) == model.log_likelihood(source)


def read_without_rounds(source, **columns):
    events = source.datacollector.events.assign(**columns)
    return ap.read_events(events, element="element", user="user")


@pytest.mark.parametrize("name", sorted(EXACT_CASES.keys() - {"fractional activity"}))
def test_likelihood_is_independent_of_element_names(name):
    source = build_model(EXACT_CASES[name], 1).run(300)
    elements = source.datacollector.events.element
    for names in "e" + elements.astype(str), (elements * 7919) % 10007:
        renamed = read_without_rounds(source, element=names)
        assert source.log_likelihood(renamed) == pytest.approx(source.log_likelihood(source))


def test_hook_that_reads_a_column_missing_from_the_data_raises():
    source = build_model(EXACT_CASES["fractional activity"], 1).run(300)
    with pytest.raises(ValueError, match="rounds, which the data do not show"):
        source.log_likelihood(read_without_rounds(source))
    source = build_model(EXACT_CASES["echo"], 1).run(300)
    with pytest.raises(ValueError, match="user ids"):
        source.log_likelihood(
            read_without_rounds(source, user=lambda rows: "u" + rows.user.astype(str))
        )
    for model in source, ap.presets.recency(users=2):
        with pytest.raises(ValueError, match="who made each draw"):
            model.log_likelihood(list(source.history))


class BoostFirstChild(ap.Trigger):
    def expand(self, draw):
        if draw.count == 0:
            draw.urn.add(draw.urn.open(10, draw.element), 20)


class InheritedDepth(ap.Trigger):
    def expand(self, draw):
        if draw.count == 0:
            depth = draw.world.values["depth"]
            first = draw.urn.open(2 + depth[draw.element] % 3, draw.element)
            depth[first] = depth[draw.element] + 1


class Rule(ap.Reinforcement):
    def __init__(self, function):
        self.function, self.generator = function, np.random.default_rng(0)

    def copies(self, draw):
        return self.function(self, draw)


UNOBSERVED_RULES = {
    "one special id": lambda _, draw: 2 + (draw.element == 0),
    "label": lambda _, draw: 2 + draw.world.label(draw.element) % 2,
    "rare draw.rng": lambda _, draw: 2 + (draw.rng.random() < 1e-9),
    "rare attribute generator": lambda self, _: 2 + (self.generator.random() < 1e-9),
    "rare random module": lambda *_: 2 + (random.random() < 1e-9),
    "rare np.random": lambda *_: 2 + (np.random.random() < 1e-9),
    "other randomness": lambda *_: 2 + os.urandom(1)[0] % 2,
    "urn.pick": lambda _, draw: 2 + (draw.urn.pick() == draw.element),
}
INEXACT_NAMES = (
    "semantic", "weights", "graph", "walk", "recommended", "gossip", "fading", "swelling", "crowd",
    "bursts", "own hooks",
)  # fmt: skip
INEXACT_CASES = (
    {name: ALL_CASES[name] for name in INEXACT_NAMES}
    | {name: make_case(ap.Urn(500), reinforcement=Rule(f)) for name, f in UNOBSERVED_RULES.items()}
    | {
        cls.__name__: make_case(ap.Urn(5), trigger=cls())
        for cls in (BoostFirstChild, InheritedDepth)
    }
)


@pytest.mark.filterwarnings("ignore::adjpossible.InterpretedWarning")
@pytest.mark.parametrize("name", INEXACT_CASES)
def test_inexact_likelihood_raises_even_on_short_data(name):
    model = build_model(INEXACT_CASES[name], 1)
    assert not model.has_likelihood
    with pytest.raises(ValueError, match="no exact likelihood"):
        model.log_likelihood([1, 1])


def test_dependence_that_starts_after_the_trial_run_raises():
    rule = Rule(lambda _, draw: 2 + (draw.time > 2000) * (draw.element % 2))
    model = build_model(make_case(ap.Urn(50), reinforcement=rule), 1).run(3000)
    with pytest.raises(ValueError, match="element ids"):
        model.log_likelihood(model)


def test_scripted_model_has_no_likelihood():
    class Scripted(ap.UrnModel):
        def step(self):
            super().step()

    modified = ap.UrnModel()
    modified.world.urn_of(1).add(0, 50)
    for model in Scripted(), modified:
        assert not model.has_likelihood
        with pytest.raises(ValueError, match="no exact likelihood"):
            model.log_likelihood([1, 2])
    with pytest.raises(ValueError, match=r"Walk\.chance"):
        build_model(ALL_CASES["walk"], 1).log_likelihood([1, 2])


def test_fractional_parameters_are_scored_in_a_common_space():
    source = build_model(ALL_CASES["private"], 1).run(300)
    common = build_model(ALL_CASES["private"], 1, space="common", users=1)
    assert common.log_likelihood(source) == source.log_likelihood(source)


@dataclasses.dataclass(slots=True)
class Box:
    counts: np.ndarray


CONTAINERS = {
    "array": (lambda counts: counts, lambda held: held),
    "tuple": (lambda counts: (1, counts), lambda held: held[1]),
    "list": (lambda counts: [[counts]], lambda held: held[0][0]),
    "dict": (lambda counts: {"counts": counts}, lambda held: held["counts"]),
    "dataclass": (Box, lambda held: held.counts),
    "namespace": (lambda counts: SimpleNamespace(counts=counts), lambda held: held.counts),
}


@dataclasses.dataclass(slots=True)
class CountingReinforcement(ap.Reinforcement):
    held: object
    find: object

    def copies(self, draw):
        counts = self.find(self.held)
        counts[0] += 1
        return 1 + counts[0] / 10


@pytest.mark.filterwarnings("ignore::adjpossible.InterpretedWarning")
@pytest.mark.parametrize("holder", CONTAINERS)
def test_replay_and_rerun_do_not_mutate_strategy_state(holder):
    counts, (hold, find) = np.zeros(1), CONTAINERS[holder]
    model = ap.UrnModel(reinforcement=CountingReinforcement(hold(counts), find), rng=1)
    assert model.log_likelihood(list("abaca")) == model.log_likelihood(list("abaca"))
    assert counts[0] == 0
    if rerun := model.run(200).tally.rerun:
        assert list(rerun(1).run(200).history) == list(model.history)
    assert counts[0] == 200
