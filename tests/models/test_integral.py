"""The area under a curve, and the inverse of the curve itself."""

import math

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from polycv import CurveFit, InputError, fit, fit_curve, select_degree

X = np.linspace(1, 10, 20)
NOISE = np.random.default_rng(0).normal(0, 0.02, 20)
Y = 5 * np.exp(-X / 3) + NOISE


def figures(derived):
    return attrs.astuple(derived)[:4]


def test_a_polynomial_has_the_area_of_its_coefficients():
    model = fit(X, Y, 3)
    moments = (7.0 ** np.arange(1, 5) - (-2.0) ** np.arange(1, 5)) / np.arange(1, 5)
    area = model.integral(-2, 7)
    assert area.value == pytest.approx(moments @ model.coefficients, rel=1e-11)
    assert area.stderr**2 == pytest.approx(moments @ model.covariance @ moments)
    assert_allclose(
        figures(model.integral(7, -2)), [-area.value, area.stderr, -area.upper, -area.lower]
    )
    assert figures(model.integral(3, 3)) == (0, 0, 0, 0)


@pytest.mark.parametrize("x_scale", ["linear", "log", "sqrt", "reciprocal"])
@pytest.mark.parametrize("y_scale", ["linear", "log"])
def test_scales(x_scale, y_scale):
    model = select_degree(X, Y, x_scale=x_scale, y_scale=y_scale).model
    assert model.integral(1, 9).value == pytest.approx(integrate.quad(model, 1, 9)[0])
    assert model.integral(4, 4.0001).stderr == pytest.approx(1e-4 * model.stderr_at(4), rel=1e-3)
    assert model.derivative().integral(2, 5).value == pytest.approx(model(5) - model(2))


def test_dates_count_in_the_unit_of_the_model():
    days = np.datetime64("2020-01-01") + np.arange(20)
    area = fit(days, Y, 2).integral(days[2], days[9])
    assert_allclose(figures(area), figures(fit(range(20), Y, 2).integral(2, 9)))
    decay = fit_curve("a * exp(-k*x)", days, Y)
    assert decay.integral(days[0], math.inf).value == pytest.approx(decay.derived("a/k").value)


@pytest.mark.parametrize(
    ("f", "y", "ends", "exact"),
    [
        ("a * exp(-k*x)", Y, (0, math.inf), "a / k"),
        (lambda x, a, k: a * math.exp(-k * x), Y, (0, math.inf), "a / k"),
        ("a * x^-b", 5 / X**1.5 + NOISE, (1, math.inf), "a / (b - 1)"),
        ("a * x^-b", 5 / X**0.5 + NOISE, (0, 1), "a / (1 - b)"),
        (
            "a / (1 + ((x - m)/w)^2)",
            1 / (1 + (X - 4) ** 2) + NOISE,
            (-math.inf, math.inf),
            "pi*a*w",
        ),
        ("a * exp(k*x) / (1 + exp(k*x))^2", Y, (0, math.inf), "a / k / 2"),
    ],
)
def test_a_formula_has_the_limits_of_its_exact_area(f, y, ends, exact):
    curve = fit_curve(f, X, y)
    assert_allclose(figures(curve.integral(*ends)), figures(curve.derived(exact)), rtol=1e-4)


def test_stored_and_empty_areas_of_a_formula():
    curve = fit_curve("a * exp(-k*x)", X, Y)
    stored = CurveFit.from_json(curve.to_json()).integral(0, 5)
    assert_allclose(figures(stored), figures(curve.integral(0, 5)), rtol=1e-3)
    assert figures(curve.integral(2, 2)) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("f", "ends"),
    [
        ("exponential", (0, math.inf)),
        ("a * exp(-k*x)", (-math.inf, 0)),
        ("a / x", (1, math.inf)),
        ("a / x", (0, 1)),
        ("a / (x - 0.3)", (0, 1)),
        ("a * sqrt(x)", (-1, 1)),
    ],
)
def test_an_integral_that_diverges_is_refused(f, ends):
    with pytest.raises(InputError, match="diverges"):
        fit_curve(f, X, Y).integral(*ends)


def test_a_constant_that_stopped_at_zero_must_be_held_there():
    text = "a * exp(-k*x) + c"
    with pytest.raises(InputError, match="as soon as a parameter moves"):
        fit_curve(text, X, Y - 0.1, ranges={"c": (0, None)}).integral(0, math.inf)
    held = fit_curve(text, X, Y - 0.1, ranges={"c": (0, 0)})
    assert_allclose(figures(held.integral(0, math.inf)), figures(held.derived("a/k")), rtol=1e-4)


def test_a_formula_fitted_in_logarithms_reaches_infinity():
    curve = fit_curve("a * exp(-k*x)", X, Y, y_scale="log")
    assert_allclose(figures(curve.integral(0, math.inf)), figures(curve.derived("a/k")), rtol=1e-4)
    assert curve.derivative().integral(0, math.inf).value == pytest.approx(-curve(0))


def test_bad_ends():
    model = fit(X, Y, 1, x_scale="log")
    assert model.integral(0, 1).value == pytest.approx(-np.diff(model.coefficients).item())
    for low, message in [(-1, "no value"), ([1, 2], "one value"), (math.nan, "missing")]:
        with pytest.raises(InputError, match=message):
            model.integral(low, 3)


def test_endless_replicates_read_the_curve_itself():
    for model in (fit(X, Y, 3, sigma=0.02), fit_curve("a * exp(-k*x)", X, Y, sigma=0.02)):
        found = model.invert(2.0, replicates=math.inf)
        assert model.interval(found.lower)[0] == pytest.approx(2)
        assert model.interval(found.upper)[1] == pytest.approx(2)


@pytest.mark.parametrize("centre", [1234.5, 3711.0, 8000.3])
def test_a_narrow_peak_on_a_background_is_in_the_area(centre):
    x = np.arange(10_000.0)
    y = 1 + 1000 * np.exp(-0.5 * (x - centre) ** 2)
    start = {"height": 900, "centre": centre, "width": 1.2, "base": 1}
    area = fit_curve("gaussian", x, y, start=start).integral(0, 9999)
    assert area.value == pytest.approx(9999 + 1000 * math.sqrt(math.tau), rel=1e-8)


@pytest.mark.parametrize("place", [4.004, 5.5, 7.996])
def test_a_break_beside_a_point_has_its_exact_area(place):
    x = np.arange(11.0)
    curve = fit_curve("a + b*max(x - t, 0)", x, 1 + 2 * np.maximum(x - place, 0))
    assert curve.integral(0, 10).value == pytest.approx(10 + (10 - place) ** 2, rel=1e-8)
