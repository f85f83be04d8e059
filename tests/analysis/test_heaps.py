import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adjpossible as ap


@given(st.lists(st.integers(0, 40), min_size=103, max_size=400), st.integers(1, 3))
def test_table_and_exponent_match_reference(items, order):
    tuples = list(zip(*(items[offset:] for offset in range(order)), strict=False))
    result = ap.heaps(items, order=order)
    times = result.table["t"]
    assert (times.iloc[0], times.iloc[-1]) == (1, len(tuples))
    assert result.table["distinct"].tolist() == [len(set(tuples[:t])) for t in times]
    window = np.unique(np.rint(np.geomspace(len(tuples) / 100, len(tuples), 101))).astype(int)
    expected = np.polyfit(np.log(window), np.log([len(set(tuples[:t])) for t in window]), 1)[0]
    if not result.withheld:
        assert result.exponent == pytest.approx(expected, abs=1e-9)
        low, high = result.interval
        assert 0 <= low <= result.exponent <= high <= result.exponent + 1


def test_window_selects_fit_range():
    items = list(range(500)) + [0] * 9500
    assert ap.heaps(items, window=(10, 500)).exponent == pytest.approx(1)
    assert ap.heaps(items, window=(500, 1e4)).exponent == 0


def test_all_source_types_give_same_result():
    model = ap.UrnModel(rng=1).run(5000)
    items = list(model.history)
    unrecorded = ap.UrnModel(rng=1, record=False).run(5000)
    assert repr(ap.heaps(unrecorded)) == repr(ap.heaps(model.history)) == repr(ap.heaps(model))
    for source in model.datacollector, items, iter(items), pd.Series(items).astype(str):
        assert ap.heaps(source).exponent == ap.heaps(model).exponent
    with pytest.raises(ValueError, match="record"):
        ap.heaps(unrecorded, order=2)


def test_bursts_of_novelties_widen_interval():
    rng = np.random.default_rng(1)
    smooth, bursty = rng.random(50_000) < 0.1, np.repeat(rng.random(2_500) < 0.1, 20)
    widths = [np.ptp(ap.heaps(np.cumsum(is_new) * is_new).interval) for is_new in (smooth, bursty)]
    assert widths[1] > 2 * widths[0]


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ([], {}, ValueError, "at least 100 draws"),
        (range(99), {}, ValueError, "at least 100 draws"),
        (range(3), {"order": 5}, ValueError, "Too little data"),
        (range(200), {"order": 0}, ValueError, "order"),
        (range(200), {"window": (1, 300)}, ValueError, "only 200 draws"),
        (range(200), {"window": (50, 10)}, ValueError, "from low to high"),
        (range(200), {"window": (0, 10)}, ValueError, "at least 1"),
        (range(200), {"window": 10}, TypeError, "pair"),
        ("some text", {}, TypeError, "read_text"),
        ([[1, 2], [3]], {}, TypeError, "one sequence"),
    ],
)
def test_invalid_input_raises(source, options, error, message):
    with pytest.raises(error, match=message):
        ap.heaps(source, **options)


@pytest.mark.parametrize("analyze", [ap.heaps, ap.zipf, ap.individuals])
def test_ensemble_is_rejected_as_single_source(analyze):
    with pytest.raises(TypeError, match="one sequence"):
        analyze([ap.UrnModel(rng=seed).run(1) for seed in range(120)])
