"""`find_curve`: what it picks, what it says, and what its winner can do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from polycv import (
    FORMULAS,
    CurveFit,
    PolycvError,
    Polynomial,
    Spline,
    find_curve,
    fit,
    fit_curve,
    plot,
    select_degree,
)

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(3).normal(size=60)
PEAK = 1 + 5 * np.exp(-0.5 * ((X - 4) / 0.3) ** 2) + 0.1 * NOISE
DECAY = 5 * np.exp(-X / 3 + 0.05 * NOISE)
WIGGLE = np.abs(X - 3) + np.sin(2 * X) + 0.1 * NOISE


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("constant", np.full(60, 3.0)),
        ("constant", np.zeros(60)),
        ("line", 2 * X),
        ("cubic", X**3 - X),
        ("degree 5", (X - 4) ** 5 + X),
        ("exponential without offset", np.exp(-X)),
        ("michaelis-menten", 3 * X / (2 + X)),
        ("sigmoid", np.tanh(X - 5)),
        ("sine", 2 + np.sin(12 * X)),
    ],
)
def test_an_exact_curve_gets_its_simplest_name(name, y):
    result = find_curve(X, y)
    assert result.best == name
    assert "to rounding" in result.reason
    assert_allclose(result.fitted, y, atol=1e-7 * np.abs(y).max())


@pytest.mark.parametrize(
    ("first", "difference", "y_scale"),
    [
        (1990, "x - 1990", "log"),
        (1e9, "x - 1000000000", "linear"),
        (-7200.5, "x + 7200.5", "log"),
    ],
)
def test_an_exponential_far_from_zero_counts_from_the_first_x(first, difference, y_scale):
    y = 5 + 100 * np.exp(-X / 2) + 0.2 * NOISE
    near, far = (find_curve(x, y, y_scale=y_scale).model for x in (X, first + X))
    assert far.formula == f"a * exp(k * ({difference})) + c"
    assert far.parameters == pytest.approx(near.parameters, rel=1e-5)
    assert_allclose(CurveFit.from_json(far.to_json())(first + X), near(X), rtol=1e-5)


def test_the_winner_is_the_fit_of_its_formula():
    result, named = find_curve(X, PEAK), fit_curve("gaussian", X, PEAK)
    assert result.best == "gaussian"
    assert result.model.converged
    assert result.model.parameters == pytest.approx(named.parameters, rel=1e-5)
    assert result.model.stderr == pytest.approx(named.stderr, rel=1e-3)


def test_noise_mostly_gets_a_constant():
    random = np.random.default_rng(0)
    found = [find_curve(random.uniform(0, 1, 15), random.normal(size=15)) for _ in range(20)]
    assert sum(result.best == "constant" for result in found) >= 17


@pytest.mark.parametrize("y", [PEAK, DECAY, WIGGLE, X + NOISE])
def test_units_and_order_change_nothing(y):
    order = np.random.default_rng(0).permutation(60)
    first, second = find_curve(X, y), find_curve(37 * X[order], -1e-5 * y[order])
    assert (first.best, first.close) == (second.best, second.close)
    assert_allclose(second.fitted / -1e-5, first.fitted[order], atol=1e-4)
    assert_allclose(second.model.stderr_at(37 * X) / 1e-5, first.model.stderr_at(X), rtol=0.01)


@pytest.mark.parametrize(
    "x",
    [pd.date_range("2020-01-01", periods=60), np.arange(1960, 2020), 1.7e9 + X, -X, X * 1e200],
)
def test_any_axis_gives_the_same_peak(x):
    assert_allclose(find_curve(x, PEAK).model(x), find_curve(X, PEAK).fitted, atol=1e-4)


def test_a_formula_of_huge_integers_states_its_origin():
    model = find_curve(2**62 + np.arange(60), PEAK).model
    assert f"counted from {2**62}" in model.equation()


@pytest.mark.parametrize("years", [10, 30])
def test_seasons_are_noise(years):
    time = np.arange(12 * years) / 12
    noise = np.random.default_rng(1).normal(0, 0.3, len(time))
    result = find_curve(time, 5 + time / years + 3 * np.sin(2 * np.pi * time) + noise)
    assert np.abs(result.fitted - 5 - time / years).max() < 0.6


def test_drift_is_noise():
    shocks, drift = np.random.default_rng(2).normal(0, 0.1, 400), [0.0]
    for shock in shocks[1:]:
        drift.append(0.9 * drift[-1] + shock)
    x = np.linspace(0, 1, 400)
    assert np.abs(find_curve(x, 1 + 3 * x + drift).fitted - 1 - 3 * x).max() < 0.25


def test_an_outlier_is_noted_and_is_no_peak():
    result = find_curve(X, 2 + 0.1 * NOISE + 5 * (np.arange(60) == 20))
    assert result.best == "constant"
    assert "outliers" in [note.kind for note in result.notes]


@pytest.mark.parametrize("pole", [0.01, 4.1])
def test_no_winner_has_a_pole(pole):
    y = 1 / (X - pole)
    curve = find_curve(X, y).model(np.linspace(0, 10, 20_001))
    assert np.abs(curve).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize(
    "options",
    [{"sigma": DECAY}, {"weighting": "1/y^2"}, {"weighting": "auto"}, {"y_scale": "sqrt"}],
)
def test_options_mean_what_they_do_for_a_named_formula(options):
    result = find_curve(X, DECAY, **options)
    assert result.best == "exponential without offset"
    named = fit_curve("exponential", X, DECAY, ranges={"c": (0, 0)}, **options)
    assert_allclose(result.fitted, named(X), rtol=1e-4)


def test_a_stated_sigma_keeps_a_bend_within_it_straight():
    y = 1 + X + 0.002 * X**2 + 0.001 * NOISE
    assert find_curve(X, y, sigma=0.5).best != "line"
    assert find_curve(X, y, sigma=0.5, absolute_sigma=True).best == "line"


def test_replicates_at_three_x_can_show_a_bend():
    x = np.repeat([1, 2, 3], 4)
    y = (x - 2) ** 2 + 0.01 * NOISE[:12]
    assert find_curve(x, y).best == "quadratic"


def test_dropped_rows_keep_their_places():
    y = np.where(np.arange(60) == 7, np.nan, PEAK)
    result = find_curve(X, y, missing="drop")
    assert np.flatnonzero(np.isnan(result.fitted)).tolist() == [7]
    assert_allclose(result.fitted + result.residuals, y)
    assert "59 points (1 dropped)" in str(result)


def test_long_data_is_fitted_on_all_its_rows():
    random = np.random.default_rng(0)
    x = np.exp(random.normal(size=20_000))
    y = 3 * x / (2 + x) + random.normal(0, 0.1, len(x))
    model = find_curve(x, y).model
    assert model.parameters == pytest.approx(fit_curve("michaelis-menten", x, y).parameters, 1e-5)


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ([], [], {}),
        ([1], [1], {}),
        ([1, 2, 3], [1, 2], {}),
        ([1, 2, 3], [1, np.nan, 2], {}),
        (["a", "b"], [1, 2], {}),
        (np.ones((4, 2)), np.ones(4), {}),
        ([1, 2, 3], [1, 0, 2], {"y_scale": "log"}),
        ([1, 2, 3], [1, 3, 2], {"sigma": -1}),
        ([1, 2, 3], [1, 3, 2], {"weighting": "poisson"}),
    ],
)
def test_bad_input_gets_the_errors_of_select_degree(x, y, options):
    with pytest.raises(PolycvError) as theirs:
        select_degree(x, y, **options)
    with pytest.raises(theirs.type) as ours:
        find_curve(x, y, **options)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize(
    ("x", "y", "name"), [([0, 1], [1, 2], "constant"), ([1, 1, 1], [1, 2, 3], "constant")]
)
def test_the_least_data_still_gets_a_curve(x, y, name):
    assert str(find_curve(x, y)).startswith(name)


@pytest.mark.parametrize(
    ("kind", "x", "y", "y_scale"),
    [
        (Polynomial, X, 5 + X + NOISE, "linear"),
        (Polynomial, X, DECAY, "log"),
        (CurveFit, X, DECAY, "sqrt"),
        (Spline, X + 5, WIGGLE, "linear"),
        (Spline, np.exp(X), WIGGLE, "linear"),
    ],
)
def test_a_winner_keeps_its_bands_when_stored(kind, x, y, y_scale):
    result = find_curve(x, y, y_scale=y_scale)
    assert type(result.model) is kind
    assert "def " in result.model.to_source("python")
    assert pickle.loads(pickle.dumps(result)) == result
    for model in (result.model, result.model.derivative()):
        band = model.interval(x + 0.5)
        assert np.isfinite(band).all()
        assert_array_equal(kind.from_json(model.to_json()).interval(x + 0.5), band)


def test_bands_allow_for_close_rivals():
    y = 5 + X + NOISE
    result, named = find_curve(X, y), fit(X, y, 1)
    assert result.best == "line"
    assert (result.model.stderr_at(X) > named.stderr_at(X)).all()
    assert (result.model.derivative().stderr_at(X) > named.derivative().stderr_at(X)).all()
    assert_allclose(find_curve(X, y, weighting="even").model.interval(X), named.interval(X))


def test_the_report_agrees_with_the_table():
    result = find_curve(X, pd.Series(5 + X + NOISE, name="<b>"))
    table = result.table()
    assert table["model"][0] == result.best
    assert tuple(table["model"][table["difference"] < 4][1:]) == result.close
    assert set(FORMULAS) - {"gaussian", "lorentzian"} <= set(table["model"])
    assert table["residual_sd"][0] == pytest.approx(result.model.residual_sd)
    assert result.close[0] in str(result)
    assert "<b>" not in result._repr_html_()
    labels = plot(result).axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == table["model"][:8].tolist()


@pytest.mark.parametrize("shape", [np.exp(-(((X - 4) / 0.2) ** 2)), X > 4])
def test_select_degree_says_when_no_polynomial_follows(shape):
    reason = select_degree(X, shape + 0.01 * NOISE).reason
    assert "No polynomial follows" in reason
    assert "find_curve" in reason
    assert "find_curve" not in select_degree(X, shape + 0.01 * NOISE, [0, 1]).reason


@pytest.mark.parametrize("y", [NOISE, X + NOISE, np.sin(X), X + 0.01 * NOISE + 9 * (X[20] == X)])
def test_select_degree_is_content_with_noise_and_outliers(y):
    assert "find_curve" not in select_degree(X, y).reason
