"""Formulas as text are arithmetic, and nothing else."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from polycv import ConvergenceError, Curve, CurveFit, InputError, compare, fit_curve
from polycv.models.formula.text import parse, parse_stored

X = np.linspace(0.5, 4, 12)
DECAY = 2 * math.exp(-9)


@pytest.mark.parametrize(
    ("text", "names", "value"),
    [
        ("y = b * x^2 + a", "b a", 2 * 9 + 3),
        ("-x**a", "a", -9),
        ("a**x**2", "a", 2**9),
        ("IF(x < a, 1, b) + ifelse(x >= 3, a, 0)", "a b", 5),
        ("np.where(x ≤ a + 1, b*x, 0)", "a b", 9),
        ("K*x + k", "K k", 9),
        ("t½ * x", "t½", 6),
        ("\n a * x\n", "a", 6),
        ("=a*EXP(-(x^2))*x^-a", "a", 2 * math.exp(-9) / 9),
        ("a^-x * b", "a b", 3 / 8),
        ("a / b / x", "a b", 2 / 9),
        ("a - b - x", "a b", -4),
        ("max(τ, x) + ln(pi) + 1e-3", "τ", 3 + math.log(math.pi) + 1e-3),
        ("f(x) = a*exp(-b*x)", "a b", DECAY),  # gnuplot
        ("y ~ a * exp(-b * t)", "a b", DECAY),  # R
        ("=A*EXP(-B*x)", "A B", DECAY),  # Excel
        ("=POWER(x,a)*PI()", "a", 9 * math.pi),
        ("Y=Span*exp(-K*X)", "Span K", DECAY),  # Prism
        ("@(s) a.*exp(-b.*s)./s.^2", "a b", DECAY / 9),  # MATLAB
        ("2.*a.^x", "a", 16),
        ("a*np.exp(-b*x) + math.sin(numpy.pi) + np.log(np.e)", "a b", DECAY + 1),
        ("np.maximum(a, np.arctan(x))", "a", 2),
        ("v(S) = Vmax*S/(Km+S)", "Vmax Km", 1),
        ("f(t) = x * t", "x", 6),
        ("t * x + T", "t T", 9),
        ("a × x² − b · x⁻¹", "a b", 17),
        ("2x^2 + 3(x - a) + (x - a)(x + a)", "a", 18 + 3 + 5),
        ("a*cos(2πx)", "a", 2),
        ("lambda * x + µ", "lambda µ", 9),
        ("µ * x + μ", "µ", 8),
        ("pow(x, a) + erf(x) + erfc(x) + log1p(expm1(x))", "a", 13),
        ("a * e^x", "a", 2 * math.exp(3)),
        ("2e^(-(a*x)) + 2e-1x", "a", 2 * math.exp(-6) + 0.6),
        ("a + e * x", "a e", 2 + 3 * 3),
        ("e^b / (e^b + x^b)", "e b", 8 / 35),
        ("e^x + e^b", "e b", 16),
        ("a * (x - dx)", "a dx", 0),
        ("Abs * x + Max", "Abs Max", 9),
    ],
)
def test_meaning(text, names, value):
    formula = parse(text)
    assert formula.names == tuple(names.split())
    assert formula(3.0, *[2.0, 3.0][: len(formula.names)]) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * os.exp(x)", "character 7: '.' is not allowed"),
        ("a^2 * open(x)", "character 7: open is none of"),
        ("a(x + 1)", r"write \* for a product"),
        ("a * x[i]", "character 6"),
        ("a * x # b", "character 7"),
        ("a if x else b", "operator is missing"),
        ("a * (x", "not closed"),
        ("a * x +", "ends too soon"),
        ("Y=Slope*log(X)+c", "base 10 in Prism"),
        ("=a*log(x)+b", "base 10 in Excel"),
        ("a*Log(x)", "write log10 or ln"),
        ("=-x^2*a+b", r"\(-x\)\^2 in Excel"),
        ("=a*EXP(-(x-m)^2)", r"\(-x\)\^2 in Excel"),
        ("a*x.^b.^2", "add brackets"),
        ("a^-x^2", "add brackets"),
        ("Y=A*exp(-K*X)+B*(1-exp(-k*X))", "one parameter in Prism"),
        ("Y=Vmax*X/(Km+x)", "in one case"),
        ("gaussian + b*x", "names a ready-made formula; write it out as height"),
        ("4pl + b*x", "names a ready-made formula"),
        ("y ~ a*x/(b+y)", "y is on both sides"),
        ("a*x + 1d3", "Fortran"),
        ("a*x + 1d-3", "Fortran"),
        ("a*x^(2L)", "Fortran or R"),
        ("½*a*x", r"write \(1/2\)"),
        ("a*x\n-b", "several lines"),
        ("(x < a)*b", r"IF\(x < a, p, q\)"),
        ("IF(x = a, 1, b)", "a condition compares"),
        ("IF(x < a, b)", "takes 3"),
        ("0,5 * a * x", "decimals with a point"),
        ("1e999 * a * x", "too large"),
        ("exp * x", "exp is a function"),
        ("a * exp(x, 2)", "takes 1"),
        ("y = a*x^2 + bx", r"bx is ambiguous; write b\*x"),
        ("a*exp(-kt) + t", r"write k\*t"),
        ("a*sin(Pi*x)", "Pi is ambiguous"),
        ("a + 1/2x", r"could mean \(1/2\)"),
        ("a*e^2x", r"could mean \(a\^2\)"),
        ("=a*LOG(x)", "base 10 in Excel"),
        ("log(y) = a + b*x", "y_scale"),
        ("a * exp(-s)", "has no x"),
        ("f(s) = a * x", "has no s"),
        ("2 * x", "no parameters"),
        ("4-pl", "'4pl'"),
        ("-" * 500 + "a*x", "nests"),
        ("(" * 900 + "a*x" + ")" * 900, "nests"),
        ("exp(" * 300 + "a*x" + ")" * 300, "nests"),
        ("a+" * 900 + "x", "nests"),
        ("a+" * 5000 + "x", "limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_point_at_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        fit_curve(text, [1, 2, 3], [1, 2, 3])


def test_huge_powers_are_floats():
    with pytest.raises(ConvergenceError, match="NaN or infinite"):
        fit_curve("a * x + 9**9**9**9", [1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize("where", [{"start": {"bx": 1}}, {"ranges": {"bx": (0, 9)}}])
def test_a_name_that_is_given_is_a_parameter(where):
    curve = fit_curve("x + bx", X, X + 2, **where)
    assert CurveFit.from_json(curve.to_json()).parameters == pytest.approx({"bx": 2})


@pytest.mark.parametrize("f", ["µ * x", "μ * x", lambda x, μ: μ * x])
@pytest.mark.parametrize("name", ["µ", "μ"])
def test_either_mu_names_the_parameter(f, name):
    assert fit_curve(f, X, 2 * X, start={name: 1}).table()["value"] == pytest.approx([2])


def test_the_variable_may_be_the_name_of_the_column():
    curve = fit_curve("t * dose", pd.Series(X, name="dose"), 2 * X)
    assert curve.parameters == pytest.approx({"t": 2})
    assert CurveFit.from_json(curve.to_json()) == curve
    assert curve.to_source("excel") == "=2*A1"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_columns_of_a_frame_go_by_name(frame):
    table, y = frame({"v": X**2, "note": ["text"] * 12, "u": X}), 2 * X + 3 * X**2
    both, one = fit_curve("a*u + b*v", table, y), fit_curve("a*u + b*u^2", table, y)
    for curve in (both, one, CurveFit.from_json(both.to_json())):
        assert curve.parameters == pytest.approx({"a": 2, "b": 3})
        assert_allclose(curve(frame({"u": [1, 2], "w": [0, 0], "v": [1, 4]})), [5, 16])
    models = {"u": "a*u", "both": Curve("a*u + b*v", start=[1, 1])}
    assert compare(table, y, models, folds=3).best == "both"
    with pytest.raises(InputError, match="in place of x"):
        fit_curve("a*x + b*u", table, y)
    with pytest.raises(InputError, match="several x"):
        both.to_source("c")


def test_columns_without_names_are_refused():
    with pytest.raises(InputError, match="without names"):
        fit_curve("a*x", np.column_stack((X, X)), X)


def test_parsing_on_threads_leaves_the_warning_filters_alone():
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(parse, [f"a{i} * exp(x)" for i in range(400)]))
    assert [each.names for each in found] == [(f"a{i}",) for i in range(400)]
    assert warnings.filters == before


@pytest.mark.parametrize(("text", "meant"), [("y=mx+b", r"m\*x"), ("a*exp(-kt)", r"k\*t")])
def test_a_variable_that_is_only_in_a_product_without_a_sign(text, meant):
    with pytest.raises(InputError, match=f"write {meant}"):
        fit_curve(text, [1, 2, 3], [1, 2, 4])


def test_a_ready_made_name_in_any_case():
    x, y = [1, 2, 4, 8], [10, 15, 20, 24]
    assert fit_curve("Michaelis-Menten", x, y) == fit_curve("michaelis-menten", x, y)


def test_a_stored_formula_keeps_the_meaning_that_it_was_fitted_with():
    assert parse_stored("Y=a^X^2*log(X)", ("X",), ["a"])(3.0, 2.0) == pytest.approx(
        512 * math.log(3)
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_line_that_reaches_a_plateau(seed):
    x = np.linspace(0, 10, 40)
    y = 1 + 2 * np.minimum(x, 6.1) + np.random.default_rng(seed).normal(0, 0.2, 40)
    typed = fit_curve("Y=IF(X<X0, a+b*X, a+b*X0)", x, y)
    assert typed.sse == pytest.approx(fit_curve("a + b*min(x, k)", x, y).sse)
    assert CurveFit.from_json(typed.to_json()) == typed


def test_a_step_is_put_in_the_right_gap():
    y = np.where(X[7] > X, 1.0, 4.0) + np.random.default_rng(0).normal(0, 0.1, len(X))
    assert X[6] < fit_curve("IF(x < at, p, q)", X, y).parameters["at"] <= X[7]
