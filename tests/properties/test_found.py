"""Calls that once broke one of the properties, each reduced to a small case."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import polycv
from polycv.sklearn import PolynomialCV
from tests.properties.cases import attempt

pytestmark = pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")

ROWS = np.random.default_rng(0).normal(size=(30, 2))
X, Y = ROWS[:, 0], np.sin(ROWS).sum(axis=1)
LINES = {
    "polynomial": lambda y: polycv.fit(X, y, 1),
    "surface": lambda y: polycv.fit_surface(ROWS[:, :1], y, 1),
    "formula": lambda y: polycv.fit_curve("a + b*x", X, y),
}


@pytest.mark.parametrize("fit", LINES.values(), ids=LINES)
@pytest.mark.parametrize(("factor", "variance"), [(1e200, np.inf), (1e-200, 0)])
def test_a_covariance_beyond_float64_is_refused_or_rounded(fit, factor, variance):
    covariance = attempt(getattr, fit(Y * factor), "covariance")
    assert covariance is None or covariance.diagonal().tolist() == [variance] * 2


@pytest.mark.parametrize("fit", [LINES["polynomial"], LINES["formula"]])
@pytest.mark.parametrize("standards", [X, 0 * X])
def test_a_check_that_can_read_no_standard(fit, standards):
    check = fit(Y).check(standards, Y + 100)
    assert "ok" not in check.status
    assert "above" in str(check)


def test_a_check_of_readings_above_the_peak():
    check = polycv.fit(X, -(X**2) + Y / 100, 2).check(X, Y + 100)
    assert np.isnan(check.recovery).all()
    assert "none" in str(check)


def test_the_spread_of_huge_fold_scores():
    plain, huge = (PolynomialCV([1], 3).fit(ROWS, y).cv_results_ for y in (Y, Y * 1e150))
    assert_allclose(huge["std_test_score"], plain["std_test_score"] * 1e300)


def test_a_gradient_beyond_the_pole_of_its_scale():
    surface = polycv.fit_surface(ROWS, 1 / (9 + ROWS.sum(axis=1)), 1, y_scale="reciprocal")
    inside, beyond = surface.gradient([[0, 0], [-50, -50]])
    assert_allclose(inside, -1 / 81)
    assert not np.isfinite(beyond).any()


def test_a_surface_prints_with_coefficients_beyond_float64():
    assert "degree 3" in str(polycv.fit_surface(ROWS * 1e-150, Y, 3))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_export_beyond_the_pole_of_its_scale(sign):
    model = polycv.fit([1, 2, 3], sign / np.array([3, 2, 1]), 1, y_scale="reciprocal")
    exec(model.to_source("python"), names := {})
    assert_allclose(names["polynomial"](np.array([2.0, 9.0])), [sign / 2, sign * np.inf])
