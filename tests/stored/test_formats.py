"""Every released format opens, and gives the answers that it gave when it was written."""

from pathlib import Path

import pytest

from polycv import CurveFit, Polynomial, Surface


def stored(name):
    return Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8")


def test_a_polynomial_of_format_2():
    model = Polynomial.from_json(stored("format_2_polynomial"))
    assert (model.degree, model.y_scale, model.outliers.tolist()) == (1, "log", [4])
    assert model.interval(10, "prediction") == pytest.approx((18.3890506, 21.9818568))


def test_a_formula_of_format_2():
    model = CurveFit.from_json(stored("format_2_curve"))
    assert model.weighting == "1/y^2"
    assert model.interval(10, "prediction") == pytest.approx((18.7723042, 21.4585023))


def test_a_surface_of_format_2():
    model = Surface.from_json(stored("format_2_surface"))
    assert model.terms == ("1", "kind v", "a", "b", "a^2", "a*b", "b^2")
    assert model.interval({"b": 1.5, "a": 0.5, "kind": "v"}) == pytest.approx(
        (7.1591535, 7.4363151)
    )


def test_format_2_without_a_treatment():
    model = Polynomial.from_json(stored("format_2_untreated"))
    assert model.interval(0.3) == pytest.approx((0.42963247, 0.81434349))
