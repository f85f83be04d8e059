"""`History`, `Counts` and the conversions to them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjpossible.events import Column, History, as_counts, as_history, as_tally, counts

ITEMS = st.one_of(st.integers(0, 5), st.sampled_from(["a", "b", "1", (1, 2), (1,)]))


@given(st.lists(st.tuples(st.integers(1, 3), ITEMS), min_size=1), st.slices(12))
def test_slicing_and_by_user_preserve_draws(draws, rows):
    users, items = zip(*draws, strict=True)
    history = History(Column.from_items(items), Column.from_items(users))
    assert list(history[rows]) == list(items[rows])
    assert history[rows].tally.counts.sum() == len(items[rows])
    assert history.novelty.tolist() == [draw not in draws[:row] for row, draw in enumerate(draws)]
    assert {user: list(user_history) for user, user_history in history.by_user().items()} == {
        user: [item for owner, item in draws if owner == user] for user in set(users)
    }


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("a text", "read_text"),
        (pd.DataFrame(), "read_events"),
        ({1}, "in order"),
        ([[1]], "hashable"),
    ],
)
def test_non_sequence_raises_with_hint(source, hint):
    with pytest.raises(TypeError, match=hint):
        as_history(source)


WORDS = list("abracadabra")


@pytest.mark.parametrize(
    "data",
    [
        WORDS,
        Counter(WORDS),
        Counter(WORDS).values(),
        dict(Counter(WORDS)),
        pd.Series(WORDS).value_counts(),
        pd.Series(WORDS).map(ord).value_counts(sort=False),
        pd.DataFrame({"word": WORDS}).groupby("word").size(),
        pd.DataFrame({"word": WORDS, "other": 1}).value_counts(),
        counts([5, 2, 0, 2, 1.0, 1]),
        counts(spectrum={1: 2, 5: 1, 2: 2, 9: 0}),
        counts(pd.Series([3, 2, 2, 1, 1, 2], list("abrcda"))),
    ],
)
def test_count_containers_convert_to_counts(data):
    assert sorted(as_counts(data).counts) == [1, 1, 2, 2, 5]
    if data is not WORDS:
        with pytest.raises(TypeError, match="order of the draws"):
            as_tally(data)


@pytest.mark.parametrize(
    "data",
    [pd.Series(Counter(WORDS)), dict(Counter(WORDS)).values(), [40, 9, 5, 3, 2, 2] + [1] * 20],
)
def test_ambiguous_integers_raise(data):
    with pytest.raises(TypeError, match=r"counts\(data\)"):
        as_counts(data)
    assert counts(data).distinct == len(data)


@pytest.mark.parametrize("index", [None, [7, 3, 9], pd.date_range("2020", periods=3, name="day")])
def test_integer_series_is_a_sequence(index):
    assert list(as_history(pd.Series([4, 2, 4], index, name="item"))) == [4, 2, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either"),
        ({"data": WORDS}, "Counter"),
        ({"data": [1, None]}, "missing"),
        ({"data": [1, -1]}, "not -1"),
        ({"data": [1, np.nan]}, "not nan"),
        ({"data": pd.Series(WORDS).value_counts(normalize=True)}, "proportions"),
        ({"data": "counts.txt"}, "read_counts"),
        ({"spectrum": [1, 2]}, "must map a count"),
        ({"spectrum": {1: 10**12}}, "the limit is"),
    ],
)
def test_invalid_counts_raise(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        counts(**arguments)


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 2, float("nan"), 1],
        np.array([1, np.nan, 2, np.nan, 1]),
        pd.Series([1, pd.NA, 2, pd.NA, 1], dtype="Int64"),
        pd.Series([1, None, 2, None, 1], dtype="category"),
        Counter([1, None, 2, None, 1]),
    ],
)
def test_missing_values_are_dropped_with_warning(data):
    with pytest.warns(UserWarning, match="2 missing values"):
        result = as_counts(data)
    assert (result.elements.tolist(), result.counts.tolist()) == ([1, 2], [2, 1])
    assert result.notes
