"""The source code of an approximation keeps to the error that it states, or is refused."""

import re

import numpy as np
import pytest

from polycv import NumericalError, approximate
from tests.export.test_export import run_c

CASES = {
    "sine": (np.sin, (0, np.pi / 2), {"degree": 5}),
    "years": (lambda x: np.exp((x - 2000) / 20), (1990, 2030), {"max_error": 1e-3}),
    "doses": (np.cbrt, (1e-4, 10), {"max_error": 1e-3, "relative": True, "x_scale": "log"}),
    "roots": (lambda x: np.cos(np.sqrt(x)), (0, 9), {"max_error": 1e-4, "x_scale": "sqrt"}),
    "reciprocals": (np.log, (2, 9), {"max_error": 1e-4, "x_scale": "reciprocal"}),
    "degree 30": (lambda x: 1 / (1 + 25 * x * x), (-1, 1), {"max_error": 1.5e-3}),
}


def stated(source):
    return float(re.search(r"rounding it is at most (\S+)\. ", source)[1])


@pytest.mark.parametrize("c_type", ["float", "double"])
@pytest.mark.parametrize("case", CASES)
def test_compiled_c_keeps_to_its_comment(case, c_type, tmp_path):
    function, ends, options = CASES[case]
    model = approximate(ends, function, **options)
    source = model.to_source("c", "curve", c_type=c_type)
    x = np.append(np.random.default_rng(0).uniform(*ends, 20_000), ends)
    units = function(x) if options.get("relative") else 1
    worst = (np.abs(run_c(source, x, tmp_path) - function(x)) / units).max()
    assert worst <= stated(source) <= options.get("max_error", 1.1 * model.max_error)
    assert stated(source) < 1.1 * worst


def test_a_table_is_judged_at_its_rows(tmp_path):
    x = np.arange(-20.0, 21, 2)
    y = np.where(x, np.sinh(x / 9), 0.1) + 0.05
    source = approximate(x, y, max_error=0.3, relative=True).to_source("c", "curve", c_type="float")
    assert np.abs(run_c(source, x, tmp_path) / y - 1).max() <= stated(source) <= 0.3


@pytest.mark.parametrize(
    ("function", "ends", "options"),
    [
        (np.sin, (0, 1), {"max_error": 1e-8}),
        (np.sin, (0, 1), {"degree": 8}),
        (lambda x: np.sin((x - 1.7e9) / 1000), (1.7e9, 1.7e9 + 3600), {"max_error": 1e-3}),
        (lambda x: 1e40 * np.exp(x), (0, 1), {"max_error": 1e-3, "relative": True}),
    ],
)
def test_float_is_refused_if_it_would_break_the_error(function, ends, options):
    model = approximate(ends, function, **options)
    with pytest.raises(NumericalError, match=r'float rounding could take.*c_type="double"'):
        model.to_source("c", c_type="float")
    assert stated(model.to_source("c")) == pytest.approx(model.max_error, rel=1e-2)


def test_a_degree_that_only_just_meets_the_error_is_told_to_leave_room():
    tight = approximate((0, np.pi / 2), np.sin, max_error=7.1e-6)
    with pytest.raises(NumericalError, match=r"max_error just below 7\.0685e-06"):
        tight.to_source("c", c_type="float")
    roomy = approximate((0, np.pi / 2), np.sin, max_error=7e-6)
    assert stated(roomy.to_source("c", c_type="float")) < 7e-6


def test_python_is_the_model_itself_where_others_would_round_too_much():
    model = approximate((0, 1), np.exp, degree=12)
    model = approximate((0, 1), np.exp, max_error=model.max_error * 1.2)
    for language in ("c", "excel"):
        with pytest.raises(NumericalError, match="export it as Python"):
            model.to_source(language)
    exec(model.to_source("python"), names := {})
    x = np.linspace(0, 1, 10_001)
    assert np.abs(names["polynomial"](x) - np.exp(x)).max() <= model.max_error
    assert "The largest error anywhere in that range is" in names["polynomial"].__doc__


def test_excel_keeps_to_the_error():
    model = approximate((0, 1), np.exp, max_error=1e-11)
    x = np.linspace(0, 1, 10_001)
    values = eval(model.to_source("excel")[1:].replace("^", "**"), {"A1": x})
    assert np.abs(values - np.exp(x)).max() <= 1e-11


@pytest.mark.parametrize("language", ["c", "python", "excel"])
def test_exact_and_tied_errors_export(language):
    assert approximate([0, 1, 2], [0.1, 0.2, 0.3], degree=1).to_source(language)
    assert "0.5" in approximate([0, 1, 2], [0, 1, 0], max_error=0.5).to_source(language)


def test_a_derivative_states_no_error():
    source = approximate((0, 1), np.exp, degree=4).derivative().to_source("c")
    assert "error" not in source
