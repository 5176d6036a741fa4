"""Every released format opens, and gives the answers that it gave when it was written."""

from pathlib import Path

import pytest

from polycv import CurveFit, Polynomial, Spline, Surface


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


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format_2_shared", [5.0450876, 8.77177237, 0.0155912006, 15.5427642]),
        ("format_2_auto", [6.29806607, 7.6003571, 0.0171566754, 15.5290924]),
        ("format_3_spread", [6.36701403, 7.74881138, 0.0209071693, 15.648401]),
        ("format_3_auto", [6.30059929, 7.59814074, 0.0171313673, 15.5268929]),
    ],
)
def test_the_noise_of_a_stored_model(name, expected):
    model = Polynomial.from_json(stored(name))
    upper = model.invert(30, replicates=3).upper
    assert [*model.interval(3, "prediction"), model.stderr[1], upper] == pytest.approx(expected)
    assert Polynomial.from_json(model.to_json()) == model


def test_a_formula_of_format_3_on_a_scale():
    model = CurveFit.from_json(stored("format_3_curve"))
    assert model(10) == pytest.approx(100 * 10 / 14, rel=0.02)
    assert model.interval(10, "prediction") == pytest.approx((67.5026439, 74.9102885))


def test_a_surface_of_format_3_with_slopes_by_category():
    model = Surface.from_json(stored("format_3_surface"))
    assert model.terms == ("1", "kind v", "a", "a*kind v")
    assert model.interval({"a": 1, "kind": "v"}) == pytest.approx((3.98466996, 4.03234307))
    assert model({"a": 1, "kind": "w"}, unseen="average") == pytest.approx(3, rel=0.02)


def test_a_shifted_logarithm_of_format_4():
    model = Polynomial.from_json(stored("format_4_logarithm"))
    assert model.table()["term"][1] == "log(x + 1)"
    assert model.interval(400) == pytest.approx((1.9234696, 1.988515))


def test_a_spline_of_format_4():
    model = Spline.from_json(stored("format_4_spline"))
    assert model.effective_dof == pytest.approx(5.9045578)
    assert model.interval(4.5) == pytest.approx((3.9538832, 4.8263817))


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("counts", CurveFit, [1.3261045, 3.8936204, 0.70014787]),
        ("shared", CurveFit, [23.652491, 24.229628, 3.2780172]),
        ("monotone", Polynomial, [10.976936, 11.908757, 2.3696191]),
        ("sigma_x", Polynomial, [11.203861, 12.135801, 2.6123202]),
        ("finding", Spline, [11.709316, 12.099506, 5.220678]),
    ],
)
def test_the_uncertainty_of_a_model_of_format_4(name, kind, expected):
    model = kind.from_json(stored(f"format_4_{name}"))
    assert [*model.interval(4.5), model.table()["upper"][1]] == pytest.approx(expected)


def test_an_approximation_of_format_4():
    model = Polynomial.from_json(stored("format_4_approximation"))
    assert model.max_error == pytest.approx(7.0685e-6, rel=1e-4)
    assert model(1) == pytest.approx(0.84147098, abs=model.max_error)
