from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import adjpossible as ap
from adjpossible.events import Column


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=100, max_size=200))
def test_probabilities_match_reference(draws):
    users, elements = zip(*draws, strict=True)
    history = ap.History(Column.from_items(elements), Column.from_items(users))
    result = ap.novelty_correlation(history, shuffles=2, rng=1)
    steps = [
        step
        for user_history in history.by_user().values()
        for step in pairwise(user_history.novelty)
    ]
    for was_new, probability in (True, result.after_novelty), (False, result.after_repeat):
        following = [is_new for previous, is_new in steps if previous == was_new]
        assert probability == pytest.approx(
            np.mean(following) if following else np.nan, nan_ok=True
        )
    assert list(history) == list(elements)


def make_independent_history(rng):
    """Return users with different activities, each drawing from a fixed distribution."""
    users = rng.permutation(np.repeat(range(30), np.geomspace(5, 400, 30).astype(int)))
    exponents = rng.uniform(1.1, 2.5, 30)
    return ap.History(
        Column.from_items(rng.zipf(exponents[users]) + 3 * users), Column.from_items(users)
    )


def test_false_positive_rate_is_nominal():
    rng = np.random.default_rng(1)
    results = [ap.novelty_correlation(make_independent_history(rng), 19, rng) for _ in range(600)]
    positive_count = sum(result.significant for result in results)
    assert stats.binomtest(positive_count, 600, 0.05).pvalue > 0.001
    assert np.mean([result.ratio for result in results]) == pytest.approx(1, abs=0.02)
    # The unstratified probabilities are confounded by users and time.
    assert np.mean([result.after_novelty / result.after_repeat for result in results]) > 1.3


def test_correlated_novelties_are_detected():
    rng, items, is_new = np.random.default_rng(1), [0], False
    for time in range(1, 20_000):
        is_new = rng.random() < (0.3 if is_new else 0.1)
        items.append(time if is_new else items[rng.integers(time)])
    result = ap.novelty_correlation(items, rng=1)
    assert (result.significant, result.p_value) == (True, 0.01)
    assert result.ratio == pytest.approx(3, rel=0.15)
    assert ap.novelty_correlation(items, shuffles=18).significant is None


def test_users_without_repeats_are_withheld():
    history = ap.History(
        Column.from_items([*range(100)] * 3), Column.from_items(np.repeat(range(3), 100))
    )
    assert "repeats" in ap.novelty_correlation(history).withheld
    with pytest.raises(ValueError, match="Too little data"):
        ap.novelty_correlation([1, 2, 1])
