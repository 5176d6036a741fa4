"""Ready-made formulas keep their meaning and their digits."""

import re
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import FORMULAS, InputError, fit_curve
from polycv.models.formula.text import parse
from tests import reference
from tests.export.test_export import run_c
from tests.export.test_export_formulas import run_python

DOSES = np.array([0, 2.048, 5.12, 12.8, 32, 80, 200, 500])
PLATE = [0.356, 0.37, 0.362, 0.395, 0.342, 0.345, 0.441, 0.474]
PLATE += [0.585, 0.6, 0.855, 0.868, 1.413, 1.621, 3.067, 3.252]
EXTREMES = {
    "usual": (1, 9, 30, 1.5, 0.5),
    "no top": (0.35, 2e15, 1e19, 0.9, 3),
    "no bottom": (4e12, 3, 1e-15, 0.7, 1),
    "Gompertz": (0.35, 9, 100, 0.9, 1e13),
    "a corner": (9, 1, 30, 900, 1e-3),
}


def held(name, values):
    ranges = [(value, value) for value in values[: 4 + (name == "5pl")]]
    return fit_curve(name, DOSES, DOSES, ranges=ranges)


def exact(x, y0, yinf, ec50, hill, asymmetry=1):
    with localcontext(prec=80):
        x, y0, yinf, ec50, hill, s = map(Decimal, (x, y0, yinf, ec50, hill, asymmetry))
        return float(y0 + (yinf - y0) * (1 - (1 + (x / ec50) ** hill * (2 ** (1 / s) - 1)) ** -s))


def run_excel(formula, x):
    """Evaluate with Python's floats, which raise where Excel shows an error."""
    names = {name.upper(): getattr(np, name) for name in ("exp", "tanh", "abs")}
    code = formula[1:].replace("^", "**").replace("A1=0", "A1==0")
    code = re.sub(r"^IF\((A1==0),([^,]+),(.*)\)$", r"\2 if \1 else \3", code)
    with np.errstate(all="raise", under="ignore"):
        return eval(code, names | {"A1": x, "LN": np.log, "MAX": max, "IF": np.where})


@pytest.mark.slow
@pytest.mark.parametrize("case", EXTREMES)
@pytest.mark.parametrize("name", ["4pl", "5pl"])
def test_nothing_cancels_or_overflows(name, case, tmp_path):
    curve = held(name, EXTREMES[case])
    expected = [exact(x, *curve.parameters.values()) for x in DOSES]
    assert_allclose(curve(DOSES), expected, rtol=1e-12)
    assert_allclose(run_python(curve, DOSES), expected, rtol=1e-12)
    assert_allclose(run_c(curve.to_source("c", c_type="float"), DOSES, tmp_path), expected, 2e-5)


@pytest.mark.parametrize("case", ["usual", "no top", "Gompertz"])
@pytest.mark.parametrize("name", ["4pl", "5pl"])
def test_excel_keeps_the_digits_and_the_blank(name, case):
    curve = held(name, EXTREMES[case])
    found = [run_excel(curve.to_source("excel"), x) for x in DOSES]
    assert_allclose(found, curve(DOSES), rtol=1e-10)


def test_nested_functions_that_excel_lacks_are_refused_before_they_grow():
    curve = fit_curve("a * " + "log1p(" * 60 + "x" + ")" * 60, DOSES, DOSES)
    with pytest.raises(InputError, match="too long"):
        curve.to_source("excel")


@pytest.mark.parametrize("name", ["4pl", "5pl"])
def test_the_text_is_the_function_that_is_evaluated(name):
    stable, as_written = parse(FORMULAS[name]), parse(f"y = {FORMULAS[name]}")
    point = EXTREMES["usual"][: len(stable.names)]
    assert_allclose(stable(DOSES[1:], *point), as_written(DOSES[1:], *point), rtol=1e-13)
    assert stable(30.0, *point) == pytest.approx(5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["4pl", "5pl"])
def test_a_plate_without_a_plateau_is_smooth(name, tmp_path):
    curve = fit_curve(name, DOSES.repeat(2), PLATE, weighting="auto")
    readings = np.linspace(0.38, 0.44, 7)
    found = curve.invert(readings)
    assert_allclose(curve(found.x), readings, rtol=1e-10)
    assert (found.upper - found.lower > 2).all()
    compiled = run_c(curve.to_source("c", c_type="float"), found.x, tmp_path)
    assert_allclose(compiled, readings, rtol=1e-5)


def test_the_ec50_of_a_5pl_is_half_way():
    table = reference.table("lepidium")
    assert fit_curve("5pl", table.conc, table.weight).parameters["ec50"] == pytest.approx(
        3.66, 1e-3
    )


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("lorentzian", lambda x: 7 / (1 + ((x - 4) / 0.6) ** 2) + 1),
        ("gompertz", lambda x: 90 * np.exp(-12 * np.exp(-0.7 * x))),
        ("bi-exponential", lambda x: 8 * np.exp(-2.5 * x) + 3 * np.exp(-0.3 * x) + 0.5),
    ],
)
def test_peaks_growth_and_decays_need_no_start(name, truth):
    x = np.linspace(0, 10, 40)
    assert_allclose(fit_curve(name, x, truth(x))(x + 0.1), truth(x + 0.1), rtol=1e-6, atol=1e-8)


def test_limits_stay_within_a_parameters_range():
    curve = fit_curve("michaelis-menten", [1, 2, 3, 4, 5], [1.1, 1.8, 3.2, 3.7, 4.6])
    km = {name: column[1] for name, column in curve.table().items()}
    assert km["value"] < 2 * km["standard_error"]
    assert km["lower"] == 0 < km["value"] < km["upper"]
