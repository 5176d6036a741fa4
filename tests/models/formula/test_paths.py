"""A fit and its band do not depend on the path that the search took, nor on where it stopped."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import CurveFit, fit_curve


def noise(count, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, count)


@pytest.mark.parametrize("f", ["a*exp(-k*x)+c", "exponential"])
@pytest.mark.parametrize("rate", [0.3, 0.35])
def test_a_band_far_from_zero_is_the_band_near_it(f, rate):
    x = np.arange(15.0)
    y = 3 * np.exp(-rate * x) + noise(15, 0.01)
    near, far = (
        np.ptp(fit_curve(f, u, y, weighting="even").interval(u), axis=0) for u in (x, x + 1950)
    )
    assert_allclose(far, near, rtol=1e-3)


def test_a_runaway_stops_while_its_band_is_finite():
    x = 1950 + np.arange(8.0)
    y = [3.69, 1.95, 1.27, 0.97, 0.74, 0.41, 0.37, 0.53]
    curve = fit_curve("bi-exponential", x, y, require_convergence=False)
    assert np.isfinite(curve.interval(x)).all()


def test_an_undetermined_parameter_has_no_standard_error():
    x = np.arange(21.0)
    curve = fit_curve("power", x, 1 - x / 100 + noise(21, 0.05))
    [note] = [note for note in curve.notes if note.kind == "undetermined"]
    assert "determine b" in note.message
    assert np.isfinite(curve.stderr["a"])
    assert curve.stderr["b"] == np.inf


def test_close_rates_do_not_cancel():
    x = np.linspace(1, 10, 12)
    held = {"ke": (0.3, 0.3), "ka": (0.3 + 1e-13, 0.3 + 1e-13)}
    y = x * np.exp(-0.3 * x)
    assert_allclose(fit_curve("one-compartment", x, y, ranges=held)(x), y, rtol=1e-9)


def test_a_stored_curve_knows_where_it_jumps():
    """JSON holds no points, and its marks of x are far coarser than these."""
    x = np.arange(1.0, 201)
    y = np.where(x > 100, 2.0, 1.0) + np.where(x % 2, 0.01, -0.01)
    curve = fit_curve("4pl", x, y)
    for each in curve, CurveFit.from_json(curve.to_json()):
        assert each.invert(1.5, outside="flag").status == "ambiguous"
    assert json.loads(curve.to_json())["jumps"] == [100, 101]
