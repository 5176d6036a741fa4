"""Ready-made formulas keep their meaning and their digits."""

import re
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from polycv import FORMULAS, InputError, fit_curve
from polycv.core.dataset import Dataset
from polycv.models.formula.ready import library
from polycv.models.formula.ready.start import quick_fit
from polycv.models.formula.search import ladder
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.spec import read_spec
from polycv.models.formula.text import parse
from tests import reference
from tests.benchmarks.search import READY_MADE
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
    x, y = np.arange(1.0, 6), np.array([1.1, 1.8, 3.2, 3.7, 4.6])
    curve = fit_curve("michaelis-menten", x, y)
    km = {name: column[1] for name, column in curve.table(method="wald").items()}
    assert km["value"] < 2 * km["standard_error"]
    assert km["lower"] == 0 < km["value"] < km["upper"]

    # At km = 0 the curve is a constant, which the data rules out, so the profile stops short of it.
    lower = curve.table()["lower"][1]
    [sse] = np.linalg.lstsq((x / (lower + x))[:, None], y)[1]
    cut = np.sum((y - curve(x)) ** 2) * (1 + t.ppf(0.975, 3) ** 2 / 3)
    assert 0 < lower < km["value"]
    assert sse == pytest.approx(cut, rel=1e-3)


THEOPH_HOURS = [0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37]
THEOPH_LEVELS = np.array([0.74, 2.84, 6.57, 10.5, 9.66, 8.58, 8.36, 7.47, 6.89, 5.94, 3.28])


@pytest.mark.parametrize("sign", [1, -1])
def test_absorption_is_faster_than_elimination(sign):
    found = fit_curve("one-compartment", THEOPH_HOURS, sign * THEOPH_LEVELS).parameters
    assert np.log(2) / found["ke"] == pytest.approx(12.85, abs=0.005)
    assert found["ka"] > found["ke"]


def test_ranges_can_ask_for_slow_absorption():
    curve = fit_curve("one-compartment", THEOPH_HOURS, THEOPH_LEVELS, ranges={"ka": (0, 0.5)})
    assert np.log(2) / curve.parameters["ka"] == pytest.approx(12.85, abs=0.005)


@pytest.mark.parametrize("origin", [0, 100, -1e6])
def test_half_a_peak_is_found_far_from_zero(origin):
    x = np.array([127, 164, 265, 311, 387, 421, 501, 591, 651, 736, 887, 891]) / 1000 + origin
    y = [3.129, 3.179, 2.923, 2.693, 2.4, 2.318, 2.205, 2.189, 2.186, 2.18, 2.181, 2.179]
    assert np.sum((fit_curve("gaussian", x, y)(x) - y) ** 2) == pytest.approx(0.00019, abs=1e-5)


def test_one_flank_is_tried_as_a_peak_and_as_a_dip():
    x = np.arange(1, 16)  # NIST's Rat43
    y = [16.08, 33.83, 65.8, 97.2, 191.55, 326.2, 386.87, 520.53, 590.03, 651.92, 724.93]
    y += [699.56, 689.96, 637.56, 717.41]
    peak = fit_curve("lorentzian", x, y, start=[800, 12, 6, -100])
    dip = fit_curve("lorentzian", x, y, start=[-800, 2, 5, 800])
    assert peak.parameters["height"] > 0 > dip.parameters["height"]
    assert_allclose(fit_curve("lorentzian", x, y)(x), peak(x), rtol=1e-4)


def sample(name):
    f, truth = READY_MADE[name]
    x = np.linspace(0.1, 10, 60)
    return x, np.random.default_rng(1).normal(f(x, *truth), 0.002 * np.ptp(f(x, *truth))), truth


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_starts_itself_in_any_units_and_order(name, monkeypatch):
    x, y, truth = sample(name)
    expected = fit_curve(name, x, y, start=truth)(x)
    monkeypatch.delattr(ladder, "Sweep")  # the general search
    rows = np.random.default_rng(0).permutation(len(x))
    for x_unit, y_unit in (1, 1), (1e-9, -1e7), (1e8, 1e-12):
        curve = fit_curve(name, x[rows] * x_unit, y[rows] * y_unit)
        assert_allclose(curve(x * x_unit) / y_unit, expected, atol=1e-5)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("holds_offset", [False, True])
def test_a_quick_fit_comes_close_to_the_least_squares(name, holds_offset):
    x, y, truth = sample(name)
    ready, ranges = library.READY_MADE[name], None
    if holds_offset and ready.offset:
        y = y - truth[parse(ready.text).names.index(ready.offset)]
        ranges = {ready.offset: (0, 0)}
    spec = read_spec(x, name, None, ranges, None, None)
    problem = Problem(spec.formula, Dataset(x, y[None], None), spec.ranges, Budget())
    _, sse = quick_fit(problem, ready)
    least = np.sum((fit_curve(name, x, y, ranges=ranges)(x) - y) ** 2)
    assert sse * problem.unit**2 == pytest.approx(least, rel=0.01)
