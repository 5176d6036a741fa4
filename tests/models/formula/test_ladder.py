"""fit_curve finds the true minimum from a poor start, or from none."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from polycv import FORMULAS, Curve, compare, fit, fit_curve
from polycv.models.formula.text import parse
from tests import nist, reference

ONES = [1, 1, 1]
X = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(0).normal(0, 0.02, 40)


def values(found):
    return list(found.parameters.values())


def kinds(found):
    return [note.kind for note in found.notes]


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def test_a_cubic_over_calendar_years():
    x = np.arange(1990.0, 2021)
    y = 0.1 * (x - 2000) ** 3 + np.random.default_rng(0).normal(size=31)
    found = fit_curve(lambda x, a, b, c, d: a + b * x + c * x**2 + d * x**3, x, y, start=[1] * 4)
    assert (found.sse, found.notes) == (pytest.approx(fit(x, y, 3).sse), ())


def test_puromycin_has_no_pole():
    table = reference.table("puromycin").query("state == 'treated'")
    found = fit_curve("vmax * x / (km + x)", table.conc, table.rate, start=[1, 1])
    assert values(found) == pytest.approx([212.684, 0.064121], rel=1e-5)


def test_an_exponential_that_overflows_at_the_start():
    y = [3173, 2391, 1726, 1388, 1057, 786, 598, 443, 339, 263]
    found = fit_curve("a*exp(b*x)+c", range(50, 591, 60), y, start=ONES)
    assert values(found) == pytest.approx([3976.27, -0.00476859, 29.393], rel=2e-5)


def test_a_redundant_parameter():
    y = [0.0903, -0.0782, -0.3501, -0.6952, -1.1068, -1.6047, -2.1962]
    found = fit_curve("a*exp(r*(x+s))+c", range(0, 55, 9), y, start=[1] * 4)
    assert values(found)[1::2] == pytest.approx([0.0233, 1.036], rel=2e-3)
    assert np.isinf(list(found.stderr.values())).tolist() == [True, False, True, False]


def test_a_frequency_in_another_valley():
    x = np.linspace(0, 100, 300)
    assert values(fit_curve("sin(w*x)", x, np.sin(1.759 * x), start=[1.5])) == pytest.approx(
        [1.759]
    )


def test_stranded_folds_do_not_decide_a_comparison():
    x = np.linspace(0, 1e4, 50)
    y = decay(x, 3, 5e-4, 1) + np.random.default_rng(0).normal(0, 0.05, 50)
    for model in (Curve(decay, start=ONES), Curve(decay), "exponential"):
        assert compare(x, y, {"decay": model, "quadratic": 2}).best == "decay"


@pytest.mark.parametrize(
    ("f", "truth"),
    [
        (lambda x, a, b: a * math.pow(x + 1, b), [2, 0.5]),
        (lambda x, a, b: b if x < a else b + x - a, [4.2, 1]),
        (lambda x, a, b: a * math.exp(b * b * x), [2, 0.4]),
        (lambda x, a: a, [3]),
    ],
)
def test_models_written_for_single_numbers(f, truth):
    found = fit_curve(f, X, [f(x, *truth) for x in X], start=np.full(len(truth), 30))
    assert values(found) == pytest.approx(truth)
    assert found(2.0) == pytest.approx(f(2.0, *truth))


def test_a_model_that_reads_columns_by_name():
    frame = pd.DataFrame({"u": X, "v": np.cos(X)})
    found = fit_curve(lambda t, a, b: a * t["u"] + b * t.v, frame, 2 * X + 3 * np.cos(X))
    assert found(frame[:1]) == pytest.approx([3])


def test_a_range_of_one_value_holds_its_parameter():
    found = fit_curve(decay, X, decay(X, 2, 0.5, 4) + NOISE, ranges={"c": (4, 4)})
    assert (found.parameters["c"], found.stderr["c"], found.dof, found.notes) == (4, 0, 38, ())


@pytest.mark.parametrize("limit", [1, 25, 200])
def test_the_limit_counts_every_call(limit):
    calls = []

    def counted(x, a, b, c):
        calls.append(1)
        return decay(x, a, b, c)

    found = fit_curve(counted, X, np.cos(X), max_evaluations=limit, require_convergence=False)
    assert len(calls) == found.evaluations == limit


def test_y_all_zero():
    found = fit_curve(decay, X, 0 * X, start=ONES)
    assert found.sse < 1e-25
    assert any("determine b" in note.message for note in found.notes)


def test_a_true_pole_is_noted():
    assert kinds(fit_curve("a / (x - b)", X, 1 / (X - 4.2) + NOISE)) == ["pole"]


def test_a_fit_no_better_than_the_mean_is_noted():
    assert "no-better-than-mean" in kinds(fit_curve("a * x", X, 5 + NOISE))


def test_a_sine_has_a_positive_amplitude_and_a_small_phase():
    found = fit_curve("sine", X, 3 * np.sin(2 * np.pi * 0.4 * X - 2.5) + 1)
    assert values(found) == pytest.approx([3, 0.4, -2.5, 1])


@pytest.mark.parametrize("name", FORMULAS)
def test_ready_made_formulas(name):
    formula = parse(FORMULAS[name])
    truth = {"exponential": [2, -0.4, 1], "sine": [2, 0.3, 1, 5], "5pl": [1, 9, 3, 2, 0.5]}
    truth["one-compartment"] = [2, 0.3, 1.5]
    truth["bi-exponential"] = [8, 2.5, 3, 0.3, 1]
    truth = truth.get(name, [2, 4.5, 1.5, 3][: len(formula.names)])
    with np.errstate(divide="ignore"):  # a dose of zero
        y = formula(X, *truth)
    assert values(fit_curve(name, X, y)) == pytest.approx(truth)


def test_the_same_input_gives_the_same_answer():
    assert fit_curve("gaussian", X, np.cos(X)) == fit_curve("gaussian", X, np.cos(X))


def test_long_data_is_finished_on_all_its_rows():
    x = np.random.default_rng(0).uniform(0, 10, 20_000)
    y = decay(x, 3, 0.5, 1) + np.random.default_rng(1).normal(0, 0.1, len(x))
    point, covariance = curve_fit(decay, x, y, ONES)
    found = fit_curve(decay, x, y)
    assert_allclose(values(found), point, rtol=1e-6)
    assert_allclose(found.covariance, covariance, rtol=1e-3)


@pytest.mark.slow
def test_nist_with_no_start():
    missed = [p.name for p in nist.problems() if fit_curve(p.f, p.x, p.y).sse > p.enough]
    assert len(missed) <= 1, missed
