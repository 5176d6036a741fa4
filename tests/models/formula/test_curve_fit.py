"""A fitted formula can do what a polynomial can."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import CurveFit, InputError, fit, fit_curve
from polycv.models import storage
from tests import reference
from tests.export.test_export import run_c

X = np.linspace(0, 10, 30)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, 30)
DOSE = np.append(0, np.geomspace(0.1, 100, 10)).repeat(2)
RESPONSE = 9 - 8 / (1 + (DOSE / 3) ** 1.5) + np.random.default_rng(0).normal(0, 0.1, 22)


@pytest.fixture(scope="module")
def logistic():
    return fit_curve("4pl", DOSE, RESPONSE)


def test_a_line_as_a_formula_is_the_polynomial():
    curve, line = fit_curve("a + b * x", X, Y), fit(X, Y, 1)
    assert_allclose(curve.covariance, line.covariance)
    assert_allclose(curve.interval(X, "prediction"), line.interval(X, "prediction"))
    assert_allclose(curve.table()["lower"], line.table()["lower"])
    ours, theirs = curve.invert([3, 15]), line.invert([3, 15])
    assert_allclose((ours.lower, ours.stderr), (theirs.lower, theirs.stderr))


def test_ryegrass():
    table, case = reference.table("ryegrass"), reference.published("ryegrass")
    found = fit_curve("4pl", table.conc, table.rootl)
    assert found.parameters == pytest.approx({k: float(case[k]) for k in found.parameters}, 1e-4)
    assert found.residual_sd == pytest.approx(float(case["residual_sd"]))


def test_dnase():
    table, case = reference.table("dnase").query("run == 1"), reference.published("dnase")
    found = fit_curve(case["model"], np.log(table.conc), table.density, weighting="even")
    for name, value in found.parameters.items():
        assert [value, found.stderr[name]] == pytest.approx(np.array(case[name], float), abs=1e-5)


def test_samples_are_read_from_a_logistic(logistic):
    assert_allclose(logistic.invert(logistic([0.5, 3, 40])).x, [0.5, 3, 40])
    assert logistic.invert(logistic(500), within=(0, None)).x == pytest.approx(500)


def test_a_pole_is_no_solution():
    curve = fit_curve("a / (x - b)", X, 1 / (X - 4.2))
    assert curve.invert([-2, 2]).x == pytest.approx([3.7, 4.7])


@pytest.mark.slow
def test_intervals_cover_at_their_level():
    random, truth = np.random.default_rng(0), 3 * np.exp(-X / 4)
    fits = (
        fit_curve("a * exp(-x / t)", X, random.normal(truth, 0.1), start=[3, 4]) for _ in range(400)
    )
    bands = np.array([found.interval(X) for found in fits])
    assert 0.92 < np.mean((bands[:, 0] < truth) & (truth < bands[:, 1])) < 0.98


def test_text_survives_json(logistic):
    assert CurveFit.from_json(logistic.to_json()) == logistic


def test_a_function_must_be_passed_again():
    def line(x, a, b):
        return a + b * x

    found = fit_curve(line, X, Y)
    assert CurveFit.from_json(found.to_json(), line) == found
    with pytest.raises(InputError, match="pass it as f"):
        CurveFit.from_json(found.to_json())
    with pytest.raises(InputError, match="fit the formula as text"):
        found.to_source("c")


def test_stored_text_is_held_to_the_same_grammar(logistic):
    body = json.loads(logistic.to_json()) | {"formula": "a * open(x)"}
    del body["checksum"]
    with pytest.raises(InputError, match="open is none of"):
        CurveFit.from_json(storage.dump("CurveFit", body))


def test_python(logistic):
    exec(logistic.to_source("python"), names := {})
    assert_allclose(names["curve"](DOSE), logistic(DOSE))


@pytest.mark.parametrize(("c_type", "rtol"), [("double", 1e-14), ("float", 1e-5)])
def test_c(logistic, c_type, rtol, tmp_path):
    source = logistic.to_source("c", c_type=c_type)
    assert_allclose(run_c(source, DOSE, tmp_path), logistic(DOSE), rtol=rtol)


def test_excel_binds_a_minus_as_arithmetic_does():
    curve = fit_curve("a * exp(-x^2) + ln(x)", X + 1, Y, ranges={"a": (2, 2)})
    assert curve.to_source("excel") == "=2*EXP(-(A1^2))+LN(A1)"


def test_defaults_that_are_held_are_listed():
    def line(x, a, b=2.0):
        return a + b * x

    assert "not fitted: b = 2.0" in str(fit_curve(line, X, Y))
    assert "not fitted" not in str(fit_curve(line, X, Y, start=[1, 1]))
    with pytest.raises(InputError, match="its defaults hold a = 1, so name those to fit"):
        fit_curve(lambda x, a=1: a * x, X, Y)


@pytest.mark.parametrize("f", ["a * log(-1 - x)", "a * exp(1000 * x)", "a * x^b"])
@pytest.mark.parametrize("limit", [1, 50])
def test_a_failed_fit_prints(f, limit):
    found = fit_curve(f, X, Y, max_evaluations=limit, require_convergence=False)
    assert found.converged or "not-converged" in str(found) + found._repr_html_()
    assert found.table()["value"].tolist() == list(found.parameters.values())
    assert CurveFit.from_json(found.to_json()).parameters == found.parameters


@pytest.mark.parametrize("seed", [None, 1, 5])
def test_a_reading_at_a_jump_is_ambiguous(seed):
    x = np.array([0, 1, 2, 4, 8, 16, 32, 64.0]).repeat(2)
    y = np.where(x > 5, 10.0, 1.0)
    if seed:  # no point lies part of the way up
        y += np.random.default_rng(seed).normal(0, 0.02, 16) + 0.2 * (x == 8) - 0.2 * (x == 4)
    curve = fit_curve("4pl", x, y)
    assert curve.invert([3, 5.5, 9], outside="flag").status.tolist() == ["ambiguous"] * 3
    with pytest.raises(InputError, match="where the curve jumps"):
        curve.invert(5)
