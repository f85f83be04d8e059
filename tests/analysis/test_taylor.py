import weakref
from collections import Counter
from collections.abc import Sequence
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import adjpossible as ap
from adjpossible.analysis.taylor import remove_sample, sample_shuffled_curve
from adjpossible.events import as_history


def sample_words(seed, draws=400):
    return np.random.default_rng(seed).zipf(1.5, draws)


def test_table_matches_equation_16_after_truncation():
    runs = [sample_words(seed, draws) for seed, draws in enumerate([500, 400, 600, 300, 450])]
    result = ap.taylor(runs)
    curves = np.array([[len(set(run[:t])) for t in result.table["t"]] for run in runs])
    assert result.table["t"].iloc[-1] == 300
    assert result.table["mean"].tolist() == pytest.approx(curves.mean(axis=0))
    assert result.table["std"].tolist() == pytest.approx(curves.std(axis=0))
    fitted = result.table.query("t >= 3 and std > 0")
    slope = np.polyfit(np.log(fitted["mean"]), np.log(fitted["std"]), 1)[0]
    assert result.exponent == pytest.approx(slope)


def test_accepts_chunks_dicts_arrays_and_iterators():
    sequence = sample_words(1, 2003)
    chunks_array = sequence[:2000].reshape(5, 400)
    expected = ap.taylor(list(chunks_array)).table
    for sources in (
        chunks_array,
        dict(enumerate(chunks_array)),
        iter(chunks_array),
        [tuple(row) for row in chunks_array],
    ):
        pd.testing.assert_frame_equal(ap.taylor(sources).table, expected)
    pd.testing.assert_frame_equal(ap.taylor(sequence, chunks=5).table, expected)


def test_within_shuffle_follows_truncation_and_keeps_counts():
    runs = [sample_words(seed, 600 - 50 * seed) for seed in range(5)]
    shuffled, unshuffled = ap.taylor(runs, shuffle="within", rng=1), ap.taylor(runs)
    assert shuffled.table.iloc[-1].tolist() == unshuffled.table.iloc[-1].tolist()
    assert shuffled.exponent != unshuffled.exponent
    assert shuffled.exponent == ap.taylor(runs, shuffle="within", rng=1).exponent


@pytest.mark.parametrize("make_name", [int, str, lambda n: -n, lambda n: n * 10**9])
def test_global_shuffle_matches_elements_by_name(make_name):
    def compute_final_mean(offset):
        runs = [
            [make_name(offset * run + (n + run) % 100) for n in range(200)] for run in range(20)
        ]
        runs[::2] = map(np.array, runs[::2])
        return ap.taylor(runs, shuffle="global", rng=1).table["mean"].iloc[-1]

    for offset, elements in (0, 100), (100, 2000):
        exact = elements * stats.hypergeom.sf(0, 4000, 4000 // elements, 200)
        assert compute_final_mean(offset) == pytest.approx(exact, rel=0.03)


def compute_p_value(sample, distribution):
    observed = Counter(sample)
    if not set(observed) <= set(distribution):
        return 0
    expected = np.array(list(distribution.values())) / sum(distribution.values()) * len(sample)
    return stats.chisquare([observed[outcome] for outcome in distribution], expected).pvalue


def test_sampled_curve_matches_permutation_distribution():
    def enumerate_outcomes(balls):
        return Counter(
            tuple(len(set(order[:t])) for t in (2, 3, 5)) for order in permutations(balls)
        )

    rng, counts, times = np.random.default_rng(1), np.array([3, 1, 2, 1]), np.array([2, 3, 5])
    sample = [tuple(sample_shuffled_curve(counts, times, rng)) for _ in range(4000)]
    assert compute_p_value(sample, enumerate_outcomes("aaabccd")) > 0.001
    assert compute_p_value(sample, enumerate_outcomes("aaaabcd")) < 1e-6


def test_successive_samples_match_permutation_distribution():
    def enumerate_outcomes(balls):
        orders = permutations(balls)
        return Counter(
            (tuple(Counter(sorted(order[:3])).values()), len(set(order[3:6]))) for order in orders
        )

    rng, pools = np.random.default_rng(1), np.tile([3, 1, 2, 1], (4000, 1))
    sample = [
        (tuple(remove_sample(pool, 3, rng)), len(remove_sample(pool, 3, rng))) for pool in pools
    ]
    assert (pools.sum(axis=1) == 1).all()
    assert compute_p_value(sample, enumerate_outcomes("aaabccd")) > 0.001
    assert compute_p_value(sample, enumerate_outcomes("aaabbcd")) < 1e-6


def test_large_samples_are_hypergeometric():
    rng = np.random.default_rng(1)
    sample = [remove_sample(np.array([3000, 7000]), 4000, rng)[0] for _ in range(2000)]
    distribution = stats.hypergeom(10_000, 3000, 4000)
    assert np.mean(sample) == pytest.approx(
        distribution.mean(), abs=4 * distribution.std() / 2000**0.5
    )
    assert np.std(sample) == pytest.approx(
        distribution.std(), rel=0.07
    )  # with replacement: 29% more


@pytest.mark.parametrize("shuffle", [None, "within", "global"])
def test_members_are_read_one_at_a_time(shuffle):
    live_members = weakref.WeakSet()

    class LazyEnsemble(Sequence):
        def __len__(self):
            return 20

        def __getitem__(self, index):
            assert len(live_members) <= 1
            live_members.add(member := as_history(sample_words(range(20)[index])))
            return member

    assert ap.taylor(LazyEnsemble(), shuffle=shuffle).runs == 20


@pytest.mark.parametrize("urn", [(8, 4, 5), (3, 4, 5), (1, 5, 6)])
def test_interval_covers_exact_slope(urn):
    times = np.arange(1, 1001)
    curves = ap.theory.sample_distinct(times, *urn, runs=4000, rng=1)
    runs = (np.diff(curves, prepend=0) * (curves - 1)).reshape(200, 20, -1)  # repeats are all 0
    low, high = np.array([ap.taylor(ensemble).interval for ensemble in runs]).T
    exact = ap.theory.distinct(np.unique(np.rint(np.geomspace(10, 1000, 101))), *urn)
    expected = np.polyfit(np.log(exact.mean), np.log(exact.std), 1)[0]
    assert 0.90 <= np.mean((low <= expected) & (expected <= high)) <= 0.99
    assert np.mean((low <= expected + 0.15) & (expected + 0.15 <= high)) < 0.90


def test_accepts_unrecorded_models():
    def make_runs(record):
        return [ap.UrnModel(rng=seed, record=record).run(2000) for seed in range(5)]

    assert repr(ap.taylor(make_runs(False))) == repr(ap.taylor(make_runs(True)))


@pytest.mark.parametrize(
    ("sources", "options", "error", "message"),
    [
        ([], {}, ValueError, "at least 3 runs"),
        ([sample_words(1), sample_words(2)], {}, ValueError, "at least 3 runs"),
        ([sample_words(1)] * 5, {}, ValueError, "different seeds"),
        ([sample_words(1), sample_words(2), []], {}, ValueError, "at least 100 draws"),
        (sample_words(1), {}, TypeError, "chunks="),
        (["a.txt", "b.txt", "c.txt"], {}, TypeError, "read_text"),
        (sample_words(1), {"chunks": 1}, ValueError, "chunks"),
        (sample_words(1), {"chunks": 1000}, ValueError, "Too little data"),
        ([sample_words(1)] * 3, {"chunks": 3}, TypeError, "one source"),
        ([sample_words(1)] * 3, {"shuffle": True}, ValueError, "'within' or 'global'"),
    ],
)
def test_invalid_input_raises(sources, options, error, message):
    with pytest.raises(error, match=message):
        ap.taylor(sources, **options)
