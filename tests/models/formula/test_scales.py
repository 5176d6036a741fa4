"""A formula states y in terms of x, whatever the scale on which it is fitted."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from polycv import CurveFit, InputError, compare, fit, fit_curve
from tests.export.test_export_formulas import run_python

X = np.array([1, 2, 4, 8, 16, 32.0])
Y = np.array([16.5, 28.9, 44.1, 62, 75.6, 86.9])
SCALES = {"log": np.log, "sqrt": np.sqrt, "reciprocal": np.reciprocal}
# Each model with the answers that it gave when format 2 was the newest.
FORMAT_2 = json.loads(Path(__file__).with_name("format_2_curves.json").read_text("utf-8"))


def saturation(x, vmax, km):
    return vmax * x / (km + x)


@pytest.mark.parametrize("f", ["michaelis-menten", saturation])
@pytest.mark.parametrize("scale", SCALES)
def test_y_scale_transforms_both_sides(f, scale):
    curve, on_scale = fit_curve(f, X, Y, y_scale=scale), SCALES[scale]
    point, covariance = curve_fit(
        lambda x, a, b: on_scale(saturation(x, a, b)), X, on_scale(Y), [100, 5]
    )
    assert_allclose(list(curve.parameters.values()), point, rtol=1e-6)
    assert_allclose(curve.covariance, covariance, rtol=1e-4)
    assert_allclose(curve([-1, 3]), saturation(np.array([-1, 3]), *point), rtol=1e-6)
    assert curve.invert(curve(3)).x == pytest.approx(3)
    assert CurveFit.from_json(curve.to_json(), None if curve.formula else f) == curve


def test_text_and_code_state_y():
    curve = fit_curve("michaelis-menten", X, Y, y_scale="log")
    assert curve.equation() == "y = vmax * x / (km + x)"
    assert_allclose(run_python(curve, X), curve(X))


@pytest.mark.parametrize("size", [1e-12, 1e9])
@pytest.mark.parametrize("scale", SCALES)
def test_y_of_any_size_on_a_scale(size, scale):
    curve = fit_curve("exponential", X, size * (50 * np.exp(-X / 4) + 2), y_scale=scale)
    assert curve.parameters == pytest.approx({"a": 50 * size, "k": -0.25, "c": 2 * size}, 1e-6, 0)


def test_doses_are_passed_as_they_are():
    with pytest.raises(InputError, match="pass plain doses"):
        fit_curve("4pl", X, Y, x_scale="log")
    with pytest.raises(InputError, match="pass the doses"):
        fit_curve("4pl", np.log10(X * 1e-6), Y)


def test_compare_puts_only_polynomials_on_the_scale_of_x():
    scales = {"x_scale": "log", "y_scale": "log"}
    result = compare(X, Y, {"saturation": "michaelis-menten", "line": 1}, **scales)
    alone = fit_curve("michaelis-menten", X, Y, y_scale="log")
    assert result.best == "saturation"
    assert result.models["saturation"].parameters == pytest.approx(alone.parameters)
    assert_allclose(result.models["saturation"](X), alone(X))
    assert_allclose(result.models["line"](X), fit(X, Y, 1, **scales)(X))


@pytest.mark.parametrize("kind", FORMAT_2)
def test_format_2_gives_the_answers_that_it_gave(kind):
    case = FORMAT_2[kind]
    f = (lambda x, a, b: a + b * np.sqrt(x)) if kind == "function" else None
    opened = CurveFit.from_json(case["model"], f)
    for model in (opened, CurveFit.from_json(opened.to_json(), f)):
        assert model.equation() == case["equation"]
        assert_allclose(model([1.5, 50]), case["values"], rtol=1e-14)
        assert_allclose(model.interval(10, "prediction"), case["interval"], rtol=1e-9)
        assert_allclose(model.invert(60).x, case["inverse"], rtol=1e-9)
        assert_allclose(model.table()["lower"], case["lower"], rtol=1e-12)
        if f is None:
            assert_allclose(run_python(model, [1.5, 50]), case["values"], rtol=1e-12)
