import numpy as np
import pytest
from scipy import integrate, special, stats

import adjpossible as ap
from adjpossible import theory
from adjpossible.support.text import make_printable


@pytest.mark.parametrize(
    ("urn", "regime", "exponents"),
    [
        ((8, 4, 5), "sublinear", (0.5, 2, 1)),
        ((4, 4, 5), "t / ln t", (1, 1, 1)),
        ((3, 4, 5), "ρ < ν < 2ρ", (1, 0.75, 0.75)),
        ((2, 4, 5), "ν = 2ρ", (1, 0.5, 0.5)),
        ((1, 5, 6), "ν > 2ρ", (1, 0.2, 0.5)),
        ((1, 0, 10), "logarithmic", (0, None, 0.5)),
        ((3, -1, 10), "saturation", (0, None, None)),
        ((3, 1, 10, -1), "every draw", (1, 0, None)),
    ],
)
def test_regime_and_exponents(urn, regime, exponents):
    result = theory.limits(*urn)
    assert (result.heaps, result.zipf, result.taylor) == exponents
    assert regime in result.regime
    assert make_printable(result.regime) in repr(result)


@pytest.mark.parametrize(
    "urn",
    [(8, 4, 5), (3, 2, 0.3, -0.5), (10, 4, 1e4, 30), (1, 5, 6), (0, 2, 1, 1), (0, 0, 3, 2)],
)
def test_leading_terms_match_exact_moments(urn):
    limit, exact = theory.limits(*urn), theory.distinct(1e14, *urn)
    assert limit.mean(1e14) == pytest.approx(exact.mean, rel=1e-3)
    assert limit.std(1e14) == pytest.approx(exact.std, rel=1e-3)


def test_logarithmic_terms_match_exact_increments():
    times = np.array([1e9, 1e12])
    limit, exact = theory.limits(2, 0, 10), theory.distinct(times, 2, 0, 10)
    assert np.diff(exact.mean) == pytest.approx(np.diff(limit.mean(times)), rel=1e-3)
    assert np.diff(exact.std**2) == pytest.approx(np.diff(limit.std(times) ** 2), rel=1e-3)
    limit, exact = theory.limits(2, 4, 5), theory.distinct(times, 2, 4, 5)
    increments = [np.diff(std**2 / times) for std in (exact.std, limit.std(times))]
    assert increments[0] == pytest.approx(increments[1], rel=1e-3)
    limit, exact = theory.limits(4, 4, 5), theory.distinct(times, 4, 4, 5)
    waiting_times = [np.diff(times / mean) for mean in (exact.mean, limit.mean(times))]
    assert waiting_times[0] == pytest.approx(
        waiting_times[1], rel=0.06
    )  # the remainder is equation 8's ln ln t


@pytest.mark.parametrize(("n0", "taylor"), [(5, 3 / 4), (0.2, 0.825)])
def test_rare_slow_runs_raise_taylor_exponent(n0, taylor):
    exact = theory.distinct([1e10, 1e13], 3, 4, n0)
    assert theory.limits(3, 4, n0).taylor == pytest.approx(taylor)
    assert np.diff(np.log(exact.std)) / np.diff(np.log(exact.mean)) == pytest.approx(taylor, 0.005)


def test_moments_match_equation_17():
    moments = [theory.limits(8, 4, 5, first).moment(q) for first in (8, 3) for q in (1, 2)]
    assert moments == pytest.approx([1.19245, 1.74240, 1.904075, 4.5], abs=5e-6)


@pytest.mark.parametrize(("alpha", "theta"), [(0.02, 0.05), (0.1, 30), (0.5, 1), (0.95, 2e3)])
def test_poisson_dirichlet_limit_distribution(alpha, theta):
    limit = theory.limits(1, alpha, theta, -alpha)
    for q in (0.5, 1, 2):
        expected = special.poch(theta / alpha, q) / special.poch(theta, q * alpha)
        assert limit.moment(q) == pytest.approx(expected, rel=1e-6)
    mean, std = limit.mean.factor, limit.std.factor
    x = np.linspace(max(mean - 15 * std, 0), mean + 15 * std, 600)
    sums = integrate.simpson(limit.density(x) * [x**0, x], x=x)
    assert sums == pytest.approx([1, mean], rel=1e-4)


def test_formulas_raise_outside_their_regime():
    with pytest.raises(ValueError, match="first = rho - nu - 1"):
        theory.limits(8, 4, 5).density(1)
    with pytest.raises(ValueError, match="nu < rho"):
        theory.limits(4, 4, 5).moment(1)
    with pytest.raises(ValueError, match="exact value"):
        theory.limits(3, 4, 5).std(1e6)
    with pytest.raises(ValueError, match="eta"):
        theory.limits(3, 4, 5, eta=2)


def test_semantic_bounds():
    result = theory.limits(9, 6, 100, eta=0.6)
    assert result.heaps is result.mean is None
    assert result.heaps_bounds == pytest.approx((0.4, 2 / 3))
    assert result.zipf_bounds == pytest.approx((1.5, 2.5))
    assert theory.limits(8, 10, 11, eta=0.3).heaps_bounds == (0.375, 1)
    assert theory.limits(9, 6, 100, eta=1) == theory.limits(9, 6, 100)


@pytest.mark.parametrize("urn", [(8, 10, 11, 0.3), (8, 10, 11, 0.9), (2, 4, 5, 0.7)])
def test_semantic_zipf_bounds_overlap_simulated_intervals(urn):
    low, high = theory.limits(*urn[:3], eta=urn[3]).zipf_bounds
    runs = [ap.zipf(ap.presets.semantic(*urn, rng=seed).run(200_000)) for seed in range(9)]
    assert sum(run.interval[1] >= low and run.interval[0] <= high for run in runs) >= 7
    if urn[3] > 0.5:  # with a lower eta, dominated runs make the intervals too wide
        assert (
            min(run.interval[1] for run in runs) < 1
        )  # the reciprocal Heaps bounds would exclude this


@pytest.mark.parametrize("urn", [(8, 0, 5), (8, -1, 5), (0, 4, 5)])
@pytest.mark.parametrize("eta", [0, 0.5])
def test_semantic_zipf_bounds_require_triggering_and_reinforcement(urn, eta):
    assert theory.limits(*urn, eta=eta).zipf_bounds is None


@pytest.mark.parametrize(
    ("rule", "exponents"),
    [
        ((0.1,), (1, 0.9, 0.5)),
        ((0.5, 0.5), (0.5, 2, 0.5)),
        ((0.5, 1), (0, None, 0.5)),
        ((0.5, 2), (0, None, None)),
        ((0,), (0, None, None)),
        ((1,), (1, None, None)),
    ],
)
def test_simon_exponents(rule, exponents):
    result = theory.simon(*rule)
    assert (result.heaps, result.zipf, result.taylor) == pytest.approx(exponents)


def test_simon_moments_match_simulation():
    runs = [ap.presets.simon(0.5, 0.3, rng=seed).run(2000).distinct for seed in range(200)]
    for decay, is_correct in (0.3, True), (0.31, False):
        exact = theory.simon(0.5, decay)
        squares = np.sum(((runs - exact.mean(2000)) / exact.std(2000)) ** 2)
        assert (0.001 < stats.chi2.sf(squares, 200) < 0.999) == is_correct
    assert exact.mean([0, 1]).tolist() == [0, 1]


def test_random_nu_matches_simulation():
    generator = np.random.default_rng(0)
    runs = np.ravel(
        [
            theory.sample_distinct(3000, 1, generator.random(), 100, rng=generator)
            for _ in range(2000)
        ]
    )
    result = theory.random_nu(3000, 1, stats.uniform(0, 1), 100)
    assert abs(runs.mean() - result.mean) < 4 * result.std / 2000**0.5
    assert runs.std() == pytest.approx(result.std, rel=0.05)
    assert result.predicted_mean == pytest.approx(2999 / np.log(3000))
    assert "ln mean" in repr(result)


def test_random_nu_above_rho_has_taylor_exponent_1():
    result = theory.random_nu([1e7, 1e8], 1, [3, 5, 5], 100)
    assert result.mean == pytest.approx(result.predicted_mean, rel=2e-3)
    assert result.std == pytest.approx(result.predicted_std, rel=1e-2)
    assert theory.random_nu(100, 4, [3, 5], 100).predicted_mean is None
    with pytest.raises(TypeError, match="fixed nu"):
        theory.random_nu(100, 4, 3, 100)


def test_polya_formulas():
    polya = theory.polya(rho=3, n0=1000)
    assert polya.distinct(1e6) == pytest.approx(930.672, abs=1e-3)
    assert polya.tail_frequency(polya.distinct(1e6)) == pytest.approx(1e-6)
    assert polya.rank(polya.frequency(200)) == pytest.approx(200)
    assert polya.rank(1e-3) == pytest.approx(1000 * integrate.quad(polya.density, 1e-3, 1)[0], 0.01)
    counts = ap.presets.polya(rho=3, n0=1000, rng=0).run(10**6).tally.counts
    for frequency in (1e-4, 1e-3, 5e-3):
        expected = polya.rank(frequency)
        assert abs(np.sum(counts > frequency * 10**6) - expected) < 4 * expected**0.5
