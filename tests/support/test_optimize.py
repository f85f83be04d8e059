"""The optimizers and the profile-likelihood search, on functions with known answers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from adjpossible.support.optimize import Optimum, find_profile_bound, maximize_in_unit_cube


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_maximum_of_ill_conditioned_quadratic_is_found(seed):
    rng = np.random.default_rng(seed)
    center, matrix = rng.uniform(-0.2, 1.2, 3), rng.normal(size=(3, 3)) * [[3], [30], [1000]]

    def evaluate(point):
        assert ((point >= 0) & (point <= 1)).all()
        return -np.sum((matrix @ (point - center)) ** 2) / 2

    start = rng.random(3)
    optimum = maximize_in_unit_cube(evaluate, Optimum(start, evaluate(start)), 0.01)
    assert optimum.value > -lsq_linear(matrix, matrix @ center, (0, 1), "bvls").cost - 0.05


def test_maximum_of_nonsmooth_function_is_found():
    def evaluate(point):
        return -100 * np.abs(point - [0.3, 0.6]).sum()

    start = np.array([0.9, 0.1])
    assert maximize_in_unit_cube(evaluate, Optimum(start, evaluate(start)), 0.01).value > -0.1


@given(st.floats(1e-3, 100), st.floats(1e-4, 1e3), st.sampled_from([-50, 50]))
def test_profile_bound_of_normal_likelihood_is_exact(error, step, limit):
    bound = find_profile_bound(lambda value: (value / error) ** 2 / 2, 0, limit, step)
    assert bound == pytest.approx(math.copysign(min(1.96 * error, 50), limit), rel=0.002)


def test_profile_bound_at_discontinuity_is_on_accepted_side():
    bound = find_profile_bound(lambda value: 0 if value < 0.3 else math.inf, 0, 1, 0.01)
    assert 0.3 - 1e-6 < bound < 0.3
