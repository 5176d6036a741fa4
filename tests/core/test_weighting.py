"""Models of how the size of the noise changes along a curve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import fit
from polycv.core.noise.weighting import NoiseModel, Spread, candidate_spreads

X = np.array([1.0, 4.0, 9.0])
Y = np.array([-2.0, 3.0, 8.0])


@pytest.mark.parametrize(
    ("weighting", "variance"),
    [("1/x", X), ("1/x^2", X**2), ("1/y", abs(Y)), ("1/y^2", Y**2), ("auto", 1 + (0.5 * Y) ** 2)],
)
def test_a_weight_is_the_inverse_of_a_variance(weighting, variance):
    assert_allclose(NoiseModel(weighting, 0.5).sigma(X, Y) ** 2, variance)


def test_a_trend_in_the_noise_stops_at_the_ends_of_the_data():
    x = np.array([-5.0, 0, 1, 2, 50])
    assert_allclose(Spread(0, np.log(4), 0, 2).sigma(x, x), [1, 1, 2, 4, 4])


def test_candidate_spreads_start_even_and_ignore_units():
    def sigmas(x, y):
        return np.array([spread.sigma(x, y) for spread in candidate_spreads(x, y)])

    assert (sigmas(X, Y)[0] == 1).all()
    assert_allclose(sigmas(1e6 * X + 5, -1e-9 * Y), sigmas(X, Y))


@pytest.mark.parametrize("growth", [0, 1])
def test_prediction_intervals_follow_the_residuals(growth):
    x = np.linspace(1, 10, 1000)
    y = 2 * x + np.random.default_rng(0).normal(0, 0.1 * x**growth)
    at = np.array([2.0, 9.0])
    lower, upper = fit(x, y, 1).interval(at, "prediction")
    assert_allclose((upper - lower) / 2, 1.96 * 0.1 * at**growth, rtol=0.15)
