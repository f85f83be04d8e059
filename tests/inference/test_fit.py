"""`fit` on sequences."""

import math
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import adjpossible as ap
from adjpossible.errors import InsufficientDataError


def compute_log_likelihood(sequence, nu, n0, first):
    """Equations 1 and 2 of Tria et al. (2020), evaluated draw by draw."""
    counts, total = Counter(), 0
    for time, element in enumerate(sequence):
        undrawn = max(n0 + nu * len(counts), 0)
        weight = counts[element] + first if element in counts else undrawn
        total += math.log(weight / (undrawn + time + first * len(counts)))
        counts[element] += 1
    return total


@pytest.fixture(scope="module")
def run():
    return ap.presets.triggering(rho=8, nu=4, n0=100, rng=1).run(20_000)


@given(st.floats(0, 5), st.floats(0.01, 1e7), st.floats(-0.99, 1e4), st.integers(0, 99))
def test_likelihood_is_product_of_draw_probabilities(nu, n0, first, seed):
    sequence = np.random.default_rng(seed).zipf(2.5, 2000).tolist()
    result = ap.fit(sequence, nu=nu, n0=n0, first=first)
    assert result.log_likelihood == pytest.approx(
        compute_log_likelihood(sequence, nu, n0, first), abs=1e-6
    )
    assert result.aic == -2 * result.log_likelihood


@pytest.mark.parametrize("fixed", [{}, {"nu": 0.3}, {"n0": 2}, {"first": 1, "nu": -0.01}])
def test_maximum_matches_nelder_mead(run, fixed):
    result = ap.fit(run, **fixed)

    def compute_cost(values):
        try:
            return -ap.fit(
                run, **fixed, **dict(zip(result.free, values, strict=True))
            ).log_likelihood
        except ValueError:
            return math.inf

    start = [1.3 * getattr(result, name) for name in result.free]
    other = optimize.minimize(compute_cost, start, method="Nelder-Mead")
    assert result.log_likelihood == pytest.approx(-other.fun, abs=1e-4)
    assert {name: getattr(result, name) for name in fixed} == fixed


@pytest.mark.parametrize(
    ("preset", "options", "truth"),
    [
        ("triggering", {"rho": 8, "nu": 4, "n0": 100}, (0.5, 12.5, 0.125)),
        ("triggering", {"rho": 2, "nu": 4, "n0": 50, "first": 0}, (2, 25, -0.5)),
        ("polya", {"rho": 3, "n0": 600}, (-1 / 3, 200, 1 / 3)),
        ("dirichlet", {"theta": 30}, (0, 30, 0)),
    ],
)
def test_intervals_cover_true_value_and_exclude_wrong_value(preset, options, truth):
    covered_count = wrong_covered_count = 0
    for seed in range(40):
        result = ap.fit(getattr(ap.presets, preset)(**options, rng=seed).run(10_000))
        low, high = np.transpose(list(result.intervals.values()))
        covered_count += np.sum((low <= truth) & (truth <= high))
        wrong_covered_count += low[2] <= truth[2] + 1 <= high[2]
    assert covered_count >= 106  # of 120: the 0.1% quantile at 95% coverage
    assert wrong_covered_count <= 4


def test_interval_ends_match_likelihood_ratio_threshold(run):
    result = ap.fit(run)
    for name, ends in result.intervals.items():
        for end in ends:
            loss = result.log_likelihood - ap.fit(run, **{name: end}).log_likelihood
            assert 2 * loss == pytest.approx(3.84, abs=0.03)


def test_special_cases_are_nested():
    run = ap.presets.poisson_dirichlet(0.4, 20, rng=0).run(50_000)
    full, balanced, dirichlet = (
        ap.fit(run, name) for name in ("triggering", "poisson_dirichlet", "dirichlet")
    )
    assert full.log_likelihood >= balanced.log_likelihood > dirichlet.log_likelihood + 20
    assert balanced.first == -balanced.nu == pytest.approx(-0.4, abs=0.06)
    assert [len(result.free) for result in (full, balanced, dirichlet)] == [3, 2, 1]
    assert dirichlet.aic == pytest.approx(ap.fit(run, nu=0, first=0).aic)


def test_david_copperfield_estimates_match_reference(data):
    book = ap.read_text(data / "david-copperfield.txt")
    result, balanced = ap.fit(book), ap.fit(book, "poisson_dirichlet")
    assert (result.nu, result.n0, result.first) == pytest.approx((0.49125, 214.0, -0.31501), 1e-4)
    assert result.log_likelihood == pytest.approx(-2_213_251.43, abs=0.01)
    assert (balanced.nu, balanced.n0) == pytest.approx((0.41319, 361.44), 1e-4)
    assert "do not fit" in repr(result)


@pytest.mark.parametrize(("rho", "nu"), [(8, 4), (3, -1), (0.25, -1)])
def test_fitted_model_has_same_likelihood_and_growth(rho, nu):
    trigger = ap.NoTrigger() if nu < 0 else ap.ConstantTrigger(nu)
    model = ap.UrnModel(
        urn=ap.Urn(900), reinforcement=ap.ConstantReinforcement(rho), trigger=trigger, rng=0
    )
    result = ap.fit(model.run(5000))
    assert result.model().log_likelihood(model) == pytest.approx(result.log_likelihood)
    exact = ap.theory.distinct(5000, *result.parameters)
    assert abs(result.model(rng=1).run(5000).distinct - exact.mean) < 4 * exact.std


@pytest.mark.parametrize("elements", [50, 5000])
def test_ratios_are_unbounded_without_reinforcement(elements):
    result = ap.fit(np.random.default_rng(0).integers(0, elements, 5000))
    assert result.intervals["nu"][0] == -math.inf
    assert result.intervals["first"][1] == math.inf
    assert "no clear reinforcement" in repr(result)


@given(st.lists(st.integers(0, 6), max_size=30), st.integers(0, 150), st.booleans())
def test_arbitrary_sequence_gives_consistent_fit(start, tail, balanced):
    sequence = start + [0, 1] * 50 + list(range(tail))
    result = ap.fit(sequence, "poisson_dirichlet" if balanced else "triggering")
    assert result.log_likelihood >= ap.fit(sequence, "dirichlet").log_likelihood - 1e-4
    assert (result.table["low"] <= result.table["estimate"]).all()
    assert (result.table["estimate"] <= result.table["high"]).all()
    assert "nan" not in repr(result)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "Too little data"),
        ([1, 2, 1], "Too little data"),
        (Counter("abracadabra"), "Too little data"),
        ([0] * 200, "two different"),
        (range(200), "all differ"),
        (Counter(range(200)), "all differ"),
    ],
)
def test_insufficient_data_withholds_fit(source, message):
    result = ap.fit(source)
    assert message in result.withheld
    assert result.summary() == [f"No fit. {result.withheld}"]
    assert np.isnan([result.nu, result.aic, result.p_value, *result.intervals["n0"]]).all()
    assert message in result._repr_html_()
    plt.close(result.plot().figure)
    with pytest.raises(InsufficientDataError, match=message):
        result.model()


def test_intervals_are_computed_lazily(run):
    assert not {"intervals", "p_value", "_refit_margins"} & set(vars(ap.fit(run)))


def test_misfit_widens_intervals_to_cover_estimates():
    def sample_topic_sequence(seed):
        """Each block of 500 draws has its own weights, so the draws are overdispersed."""
        generator = np.random.default_rng(seed)
        weights = generator.gamma(0.1, size=(16, 3000)) / np.arange(1, 3001)
        return np.concatenate([generator.choice(3000, 500, p=row / row.sum()) for row in weights])

    def count_covered(fits):
        ends = np.array([result.intervals["first"] for result in fits])
        return np.sum((ends[:, 0] <= center) & (center <= ends[:, 1]))

    histories = [ap.events.as_history(sample_topic_sequence(seed)) for seed in range(40)]
    fits = [ap.fit(history) for history in histories]
    center = np.mean([result.first for result in fits])
    assert count_covered(fits) >= 33  # the 0.1% quantile at 95% coverage
    assert count_covered(ap.fit(history.tally) for history in histories) < count_covered(fits)
    assert "widened" in repr(fits[0])


def test_misfit_of_model_widens_intervals_by_reruns(run):
    result, counts_result = (ap.fit(source, "dirichlet") for source in (run, ap.counts(run)))
    assert np.ptp(result.intervals["n0"]) > 2 * np.ptp(counts_result.intervals["n0"])
    assert "distrust" in repr(counts_result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"process": "pitman"}, "poisson_dirichlet"),
        ({"process": "dirichlet", "nu": 0.5}, "nu = 0"),
        ({"process": "poisson_dirichlet", "nu": 1}, "below 1"),
        ({"process": "poisson_dirichlet", "first": 0}, "not free"),
        ({"nu": -1, "n0": 5}, "runs out"),
        ({"first": -1}, "first"),
    ],
)
def test_invalid_fixed_values_raise(run, options, message):
    with pytest.raises(ValueError, match=message):
        ap.fit(run, **options)


@pytest.mark.parametrize("law", ["heaps", "zipf"])
def test_plot_shows_data_over_simulations(run, law):
    result = ap.fit(run)
    ax = result.plot(law=law)
    assert len(ax.lines) > 10
    assert run.distinct in ax.lines[-1].get_xydata()[-1]
    assert "rho = 1" in result._repr_html_()
    assert "do not fit" not in repr(result)
    plt.close(ax.figure)
