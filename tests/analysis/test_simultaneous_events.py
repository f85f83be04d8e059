"""The order of draws within a timestamp is not evidence."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import adjpossible as ap
from adjpossible.events import Column

TESTS = [partial(ap.clustering, shuffles=19), partial(ap.novelty_correlation, shuffles=19)]


def make_history(events, clock_name="timestamp"):
    columns = (Column.from_items(events[name]) for name in ("file", "user", "directory"))
    return ap.History(*columns, events["time"].rename(clock_name))


def make_commits(rng, user_count=3, session_length=1):
    """Return 120 commits of several files. Those of a session share a user and a directory."""
    rows = []
    for time in range(120):
        if time % session_length == 0:
            user, directory = rng.integers(user_count), rng.zipf(1.4)
        files = np.unique(rng.integers(6, size=rng.geometric(0.2)))
        rows += [(time, user, directory, f"{directory}/{file}") for file in files]
    return pd.DataFrame(rows, columns=["time", "user", "directory", "file"])


@pytest.mark.parametrize("user_count", [1, 3])
@pytest.mark.parametrize("run_test", TESTS)
def test_independent_commits_have_nominal_false_positive_rate(run_test, user_count):
    rng = np.random.default_rng(1)
    logs = [make_commits(rng, user_count) for _ in range(60)]
    positive_count = sum(run_test(make_history(log), rng=rng).significant for log in logs)
    assert positive_count <= stats.binom.ppf(0.999, 60, 0.05)
    # A model's round is not a timestamp, so the same rows then count as a sequence.
    assert sum(run_test(make_history(log, "round"), rng=rng).significant for log in logs[:10]) > 7


def test_correlation_between_commits_is_detected():
    rng = np.random.default_rng(1)
    assert ap.clustering(make_history(make_commits(rng, 3, 5)), shuffles=19, rng=1).significant
    is_new = np.repeat(rng.random(100) < 0.3, 15)  # 5 commits of 3 files
    files = np.where(is_new, np.arange(1500) + 20, rng.integers(20, size=1500))
    log = pd.DataFrame({"time": np.arange(1500) // 3, "user": 0, "directory": 0, "file": files})
    result = ap.novelty_correlation(make_history(log), rng=1)
    assert result.significant and result.ratio > 3


def test_statistics_ignore_order_within_timestamp():
    log = make_commits(np.random.default_rng(1))
    log["time"] //= 2  # several users per timestamp
    shuffled = log.sample(frac=1, random_state=1).sort_values("time", kind="stable")

    def measure(history):
        clustering = ap.clustering(history, shuffles=2, rng=1)
        assert clustering.plot_intervals(Figure().subplots()).lines
        correlation = ap.novelty_correlation(history, shuffles=1, rng=1)
        pairs = ap.heaps(history, order=2)
        return [*clustering.entropy["data"], correlation.after_novelty, *pairs.table["distinct"]]

    assert measure(make_history(shuffled)) == pytest.approx(measure(make_history(log)))


def test_repeating_each_draw_within_its_timestamp_leaves_clustering_unchanged():
    items = np.random.default_rng(1).zipf(1.5, 300)
    log = pd.DataFrame({"time": range(300), "user": 0, "directory": items, "file": items})
    expected = ap.clustering(items, shuffles=200, rng=1)
    result = ap.clustering(make_history(log.loc[log.index.repeat(2)]), shuffles=200, rng=1)
    assert result.entropy["data"].tolist() == pytest.approx(expected.entropy["data"].tolist())
    assert result.mean_entropy == pytest.approx(expected.mean_entropy, abs=0.015)


@pytest.mark.parametrize("run_test", TESTS)
def test_one_timestamp_per_user_is_withheld(run_test):
    log = make_commits(np.random.default_rng(1))
    result = run_test(make_history(log.assign(user=log["time"])))
    assert result.withheld and result.significant is None
