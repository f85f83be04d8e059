import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import adjpossible as ap
from adjpossible.analysis import get_unordered_reason, why_withheld

DRAWS = np.random.default_rng(1).zipf(1.5, 3000)
CHUNKED_TAYLOR = partial(ap.taylor, chunks=10)
ORDER_ANALYZERS = [
    ap.heaps,
    CHUNKED_TAYLOR,
    ap.novelty_correlation,
    partial(ap.clustering, shuffles=19),
]


@pytest.mark.parametrize(
    ("data", "reason", "analyzers"),
    [
        (np.sort(DRAWS), "sorted", ORDER_ANALYZERS),
        (sorted(map(str, DRAWS), reverse=True), "sorted", ORDER_ANALYZERS),
        ([*np.sort(DRAWS), 1, 2], "sorted", ORDER_ANALYZERS),
        (range(3000), "all differ", ORDER_ANALYZERS[:3]),
        ([*range(3000), 7], "nearly all differ", ORDER_ANALYZERS[:3]),
        (DRAWS % 2, "5 distinct", ORDER_ANALYZERS[:3]),
    ],
)
def test_degenerate_data_is_withheld_with_reason(data, reason, analyzers):
    assert reason in why_withheld(data)
    for analyze in analyzers:
        result = analyze(data)
        assert reason in result.withheld
        assert result.withheld in result.summary() and "nan" not in repr(result)
        if hasattr(result, "exponent"):
            assert np.isnan([result.exponent, *result.interval]).all()
        else:
            assert result.significant is None and math.isnan(result.p_value)
        assert result.plot(Figure().subplots()).texts


def test_sorted_rows_keep_zipf_exponent():
    assert ap.zipf(np.sort(DRAWS)).exponent == ap.zipf(DRAWS).exponent
    assert ap.individuals(np.sort(DRAWS)).table["heaps"].isna().all()


def test_valid_data_and_models_are_not_withheld():
    assert why_withheld(DRAWS) is None
    assert why_withheld(ap.presets.simon(1, rng=1).run(200)) is None
    assert "100 draws" in why_withheld(DRAWS[:99])
    for urn in (8, 1, 1), (8, 4, 5), (1, 20, 5):
        for seed in range(30):
            assert (
                get_unordered_reason(list(ap.presets.triggering(*urn, rng=seed).run(300).history))
                is None
            )


@pytest.mark.parametrize("analyze", [*ORDER_ANALYZERS, ap.individuals, ap.links])
def test_order_analyzers_reject_counts(analyze):
    with pytest.raises(TypeError, match="order of the draws"):
        analyze(Counter(DRAWS.tolist()))
    assert why_withheld(ap.counts([500, 3])) == "Counts have no order."


def test_saturating_runs_have_no_taylor_exponent():
    result = ap.taylor([ap.presets.polya(1, 30, rng=seed).run(20_000) for seed in range(40)])
    assert "run out" in result.withheld
    assert ap.taylor([ap.presets.hoppe(10, rng=seed).run(3000) for seed in range(40)]).exponent > 0
