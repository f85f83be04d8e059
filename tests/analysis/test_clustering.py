from collections import Counter, defaultdict
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import adjpossible as ap
from adjpossible.events import Column

sequences = st.lists(st.integers(0, 8), min_size=10, max_size=80)


def compute_entropy(positions, draw_count):
    k, first = len(positions), positions[0]
    parts = Counter((position - first) * k // (draw_count - first) for position in positions)
    return stats.entropy(list(parts.values())) / np.log(k)


def compute_reference(*runs):
    entropies, intervals = defaultdict(list), Counter()
    for items in runs:
        for label in set(items):
            positions = [position for position, item in enumerate(items) if item == label]
            intervals.update(np.diff(positions).tolist())
            if len(positions) > 1:
                entropies[len(positions)].append(compute_entropy(positions, len(items)))
    means = {k: np.mean(values) for k, values in entropies.items()}
    return means, {interval: count / intervals.total() for interval, count in intervals.items()}


def get_column(table, name):
    return table.set_index(table.columns[0])[name].to_dict()


@given(st.lists(sequences, min_size=1, max_size=3))
def test_source_and_pooled_ensemble_match_reference(runs):
    result = ap.clustering(runs if len(runs) > 1 else runs[0], shuffles=2, rng=1)
    entropies, intervals = compute_reference(*runs)
    assert get_column(result.entropy, "data") == pytest.approx(entropies)
    assert get_column(result.intervals.query("data > 0"), "data") == pytest.approx(intervals)
    assert result.entropy["k"].is_monotonic_increasing
    assert result.intervals[["data", "global", "local"]].sum().tolist() == pytest.approx([1] * 3)


def test_reshuffle_means_match_enumeration():
    items = "bcdaaa"
    result = ap.clustering(list(items), shuffles=4000, rng=1)
    entropies = [compute_reference(order)[0][3] for order in permutations(items)]
    error = 4 * np.std(entropies) / 4000**0.5
    assert result.entropy["global"].item() == pytest.approx(np.mean(entropies), abs=error)
    assert result.entropy["local"].item() == pytest.approx(1)  # only one placement is possible
    assert np.mean(entropies) < 1 - 2 * error


def test_local_intervals_match_exact_distribution():
    items = [*range(1, 11), 0, 0, 0, 0, *range(11, 40)]
    local = ap.clustering(items, shuffles=3000, rng=1).intervals.set_index("l")["local"]
    intervals = Counter(
        interval
        for later_positions in combinations(range(1, 33), 3)
        for interval in np.diff([0, *later_positions])
    )
    exact = pd.Series(intervals).sort_index() / intervals.total()
    assert (local.cumsum() - exact.cumsum()).abs().max() < 1.95 / 9000**0.5


def test_labels_accept_mapping_function_or_sequence():
    items = np.random.default_rng(1).integers(0, 60, 500)
    expected = ap.clustering(items // 6, rng=1).entropy
    for labels in {n: n // 6 for n in range(60)}, lambda n: n // 6, items // 6, list(items // 6):
        pd.testing.assert_frame_equal(ap.clustering(items, labels, rng=1).entropy, expected)


def test_semantic_urn_is_significant_and_permutations_are_not():
    model = ap.presets.semantic(9, 6, 100, 0.1, rng=1).run(100_000)
    result = ap.clustering(model, shuffles=39, rng=1)
    assert (result.significant, result.p_value) == (True, 1 / 40)
    assert ap.clustering(model, rng=1).significant is None
    assert "untested" in repr(ap.clustering(model, shuffles=18, rng=1))
    rng, labels = np.random.default_rng(1), model.history.label.codes[:500]
    results = [ap.clustering(rng.permutation(labels), shuffles=19, rng=rng) for _ in range(100)]
    assert sum(test.significant for test in results) <= stats.binom.ppf(0.999, 100, 0.05)


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ([], {}, ValueError, "Too little data"),
        (range(100), {}, ValueError, "Too little data"),
        ([1, 2, 1], {"labels": {1: "a"}}, ValueError, "no entry for the element 2"),
        ([1, 2, 1], {"labels": [1, 2]}, ValueError, "2 labels for 3 draws"),
        ([1, 2, 1], {"labels": "abc"}, TypeError, "mapping"),
        ([1, 2, 1], {"shuffles": 0}, ValueError, "shuffles"),
    ],
)
def test_invalid_input_raises(source, options, error, message):
    with pytest.raises(error, match=message):
        ap.clustering(source, **options)


@pytest.mark.parametrize(("parts", "expected"), [(1, 0), (2, np.log(2) / np.log(600))])
def test_entropy_of_large_bin_counts(parts, expected):
    items = np.zeros((600, 700), int)
    items[:parts, : 600 // parts] = 1
    entropy = ap.clustering(items.ravel(), rng=1).entropy.set_index("k")["data"]
    assert entropy[600] == pytest.approx(expected, rel=1e-9, abs=0)


def make_history(elements, users):
    return ap.History(Column.from_items(elements), Column.from_items(users))


def test_per_user_reshuffle_means_match_enumeration():
    items, users = list("abaccabc"), [1, 1, 1, 1, 2, 1, 2, 2]
    result = ap.clustering(make_history(items, users), shuffles=3000, rng=1).entropy.set_index("k")
    user_rows = [[row for row, user in enumerate(users) if user == user_id] for user_id in (1, 2)]
    orders = []
    for first, second in product(*map(permutations, user_rows)):
        order = np.empty(8, object)
        order[[*first, *second]] = [items[row] for row in user_rows[0] + user_rows[1]]
        orders.append(compute_reference(list(order))[0][3])
    assert result["global"][3] == pytest.approx(np.mean(orders), abs=4 * np.std(orders) / 3000**0.5)
    # User 1 drew "a" twice more, and user 2 drew "c" twice after user 1 had drawn it.
    a = [
        compute_entropy([0, *later_positions], 8)
        for later_positions in combinations([1, 2, 3, 5], 2)
    ]
    c = [
        compute_entropy([3, *later_positions], 8) for later_positions in combinations([4, 6, 7], 2)
    ]
    assert result["local"][3] == pytest.approx((np.mean(a) + np.mean(c)) / 2, abs=0.01)


def test_different_user_preferences_are_not_significant():
    rng, users = np.random.default_rng(1), np.repeat(range(10), 60)
    logs = [make_history(rng.zipf(1.5, 600) % 15 + 10 * users, users) for _ in range(60)]
    positive_count = sum(
        ap.clustering(history, shuffles=19, rng=rng).significant for history in logs
    )
    assert positive_count <= stats.binom.ppf(0.999, 60, 0.05)
    assert ap.clustering(list(logs[0]), shuffles=19, rng=1).significant  # a list has no users
    bursts = make_history(np.repeat(logs[0].element.codes, 3), np.repeat(users, 3))
    assert ap.clustering(bursts, shuffles=19, rng=1).significant


def test_mean_entropy_equals_mean_of_plot():
    result = ap.clustering(ap.presets.semantic(8, 10, 11, 0.3, rng=1).run(20_000), rng=1)
    heights = [line.get_ydata().mean() for line in result.plot(Figure().subplots()).lines]
    assert heights == pytest.approx(list(result.mean_entropy.values()))


def test_element_without_label_is_own_label():
    items = [1, 2, 3, 1, 2, 3, 4, 4]
    result = ap.clustering(items, {1: "a", 2: "a", 3: None, 4: None}, rng=1)
    assert result.entropy["k"].tolist() == [2, 4]
    assert get_column(result.entropy, "data") == pytest.approx(compute_reference("aabaabcc")[0])
