"""Exported formulas compile, run, and give the model's values."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from polycv import InputError, PolycvError, fit_curve
from polycv.core.arithmetic import FUNCTIONS
from tests.export.test_export import run_c

X = np.linspace(0.11, 0.93, 9)
UNARY = sorted(set(FUNCTIONS) - {"min", "max"})


def grow(inner):
    return st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^", "**"]), inner),
        st.builds("{}({})".format, st.sampled_from([*UNARY, "-"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    )


expressions = st.recursive(
    st.sampled_from(["x", "x", "1", "2.5", "1e-3", "pi"]), grow, max_leaves=6
)


def run_python(model, x):
    exec(model.to_source("python"), names := {})
    with np.errstate(all="ignore"):
        return names["curve"](x)


@pytest.mark.slow
@settings(max_examples=25)
@given(expressions)
def test_random_formulas(tmp_path_factory, expression):
    text = f"a*x - {expression} + 1"
    try:
        model = fit_curve(text, X, np.cos(X), start=[1])
    except PolycvError:
        assume(False)  # the formula has no value on these x
    assert_allclose(run_python(model, X), model(X), rtol=1e-9, atol=1e-12)
    compiled = run_c(model.to_source("c"), X, tmp_path_factory.mktemp("c"))
    assert_allclose(compiled, model(X), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("c_type", ["double", "float"])
def test_a_number_that_is_added(c_type, tmp_path):
    model = fit_curve("a*log(x+1)", X, 3 * np.log1p(X))
    assert_allclose(run_python(model, X), 3 * np.log1p(X))
    compiled = run_c(model.to_source("c", c_type=c_type), X, tmp_path)
    assert_allclose(compiled, 3 * np.log1p(X), rtol=1e-5)


@pytest.mark.parametrize("x", [np.int16(200), np.array([200], np.uint8), 200])
def test_narrow_integers_do_not_overflow(x):
    assert_allclose(run_python(fit_curve("x*x*a+b", X, 2 * X * X + 1), x), 80_001)


def test_every_name_in_math_h_is_refused():
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    header = subprocess.check_output(["cc", "-E", "-"], input="#include <math.h>", text=True)
    declared = set(re.findall(r"extern [\w ]+ ([a-z]\w*) \(", header))
    model = fit_curve("a*exp(x)", X, np.exp(X))
    for name in declared | {"y1", "gamma", "round", "NAN", "M_PI"}:
        with pytest.raises(InputError, match="reserved"):
            model.to_source("c", name)


def test_a_power_stays_a_power_in_the_equation():
    assert fit_curve("a*x**b", X, X**2).equation("·") == "y = a·x^b"


def test_conditions(tmp_path):
    y = np.where(X < 0.5, 2 * X, np.where(X >= 0.8, 7.0, 3.0))
    model = fit_curve("1 + IF(x + 1 < 1.5, a*x - 1, IF(-x <= -0.8, b, c))", X, y)
    assert_allclose(run_python(model, X), y)
    assert_allclose(run_c(model.to_source("c"), X, tmp_path), y)
    assert model.to_source("excel") == "=1+IF(A1+1<1.5,2*A1-1,IF(-A1<=-0.8,6,2))"
