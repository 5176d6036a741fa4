"""Products, inverses and noise for fits of many columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv.core.dataset import Dataset
from polycv.core.lstsq.wide import combine, gram_matrix, invert_triangle
from polycv.core.noise import likelihood
from polycv.core.noise.loss import weighted_values
from polycv.core.noise.weighting import candidate_spreads

RANDOM = np.random.default_rng


@pytest.mark.parametrize("density", [1.0, 0.005])
def test_products_are_those_of_whole_matrices(density):
    random = RANDOM(0)
    columns = random.normal(size=(300, 200)) * (random.random((300, 200)) < density)
    triangle = np.triu(random.normal(size=(300, 300)))
    assert_allclose(gram_matrix(np.hsplit(columns, [70]), 300), columns @ columns.T, atol=1e-11)
    assert_allclose(combine(triangle, columns), triangle.T @ columns, atol=1e-11)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("width", [1, 32, 33, 150])
def test_a_triangle_is_inverted_in_place(width, order):
    upper = np.linalg.qr(RANDOM(1).normal(size=(2 * width, width)), "r")
    inverse = upper.copy(order)
    invert_triangle(inverse)
    assert_allclose(inverse @ upper, np.eye(width), atol=1e-13)
    upper[-1, -1] = 0.0
    invert_triangle(upper)
    assert np.isnan(upper).any()


@pytest.mark.parametrize("likeness", [1.0, 1e-6])
@pytest.mark.parametrize("unit", [1.0, 1e200])
def test_a_wide_weighted_fit_is_least_squares(likeness, unit):
    random = RANDOM(2)
    columns, y = random.normal(size=(40, 300)), random.normal(size=300)
    columns[1] = columns[0] + likeness * columns[1]
    sigma = random.uniform(1, 9, 300)
    expected = np.linalg.lstsq((columns / sigma).T, y / sigma)[0] @ columns
    values = weighted_values(columns, Dataset(np.arange(300.0), y[None] * unit, sigma))
    assert_allclose(values / unit, expected, atol=1e-7)


@pytest.mark.parametrize("growth", [0.0, 1.0, 30.0])
def test_passing_over_strong_spreads_keeps_the_likeliest(growth, monkeypatch):
    random = RANDOM(3)
    x = np.linspace(0, 1, 400)
    residuals = random.normal(0, 1 + growth * x)
    evidence = likelihood.Evidence.of_rows(x, x**2, random.normal(size=(30, 400)), residuals)
    spreads = candidate_spreads(x, x**2)
    spread, gain = evidence.likeliest(spreads)
    monkeypatch.setattr(likelihood, "MAX_PRODUCT", 1)
    assert evidence.likeliest(spreads) == (spread, pytest.approx(gain, abs=1e-7))
