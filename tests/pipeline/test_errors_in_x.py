"""`sigma_x`, against published values, closed forms and ODRPACK."""

import datetime
import pickle

import numpy as np
import odrpack
import pandas as pd
import pytest
from numpy.polynomial.polynomial import polyfit, polyval
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

from polycv import (
    ConvergenceError,
    CurveFit,
    InputError,
    InputTypeError,
    Polynomial,
    fit,
    fit_curve,
    select_degree,
)

# Pearson's points (1901), with York's weights (1966).
X = np.array([0.0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4])
Y = np.array([5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5])
SIGMA_X = np.array([1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1]) ** -0.5
SIGMA = np.array([1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]) ** -0.5
YORK = {"sigma": SIGMA, "sigma_x": SIGMA_X, "absolute_sigma": True}


def measured(f, true_x, sigma_x, sigma, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(true_x, sigma_x), random.normal(f(true_x), sigma)


def peer(f, x, y, start, sigma_x, sigma, **options):
    weights = {"weight_x": sigma_x**-2.0, "weight_y": sigma**-2.0}
    tight = {"sstol": 1e-15, "partol": 1e-15, "maxit": 500, "diff_scheme": "central"}
    return odrpack.odr_fit(f, x, y, np.array(start, float), **weights, **tight, **options)


def cubic(x):
    return x**3 - 2 * x


def test_york_line_has_its_published_values():
    line = fit(X, Y, 1, **YORK)
    curve = fit_curve("a + b*x", X, Y, **YORK)
    chosen = select_degree(X, Y, **YORK).model
    for model in line, curve, chosen:
        table = model.table()
        assert_allclose(table["value"], [5.47991, -0.480533], rtol=1e-6)
        assert model.sse == pytest.approx(11.866, abs=5e-4)
    for model in line, curve:
        assert_allclose(model.table()["standard_error"], [0.29497, 0.057985], rtol=5e-6)
    assert "distances in both x and y" in str(line)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("count", [25, 9000])
def test_gentle_polynomials_agree_with_odrpack(degree, count):
    sigma_x, sigma = np.random.default_rng(1).uniform(0.03, 0.1, (2, count))
    truth = [1, 2, 0.3, -0.05][: degree + 1]
    x, y = measured(lambda x: polyval(x, truth), np.linspace(0, 5, count), sigma_x, sigma)
    theirs = peer(polyval, x, y, truth, sigma_x, sigma)
    ours = fit(x, y, degree, sigma=sigma, sigma_x=sigma_x)
    assert_allclose(ours.coefficients, theirs.beta, rtol=1e-6)
    assert_allclose(ours.stderr, theirs.sd_beta, rtol=1e-4)
    assert ours.sse == pytest.approx(theirs.sum_square, rel=1e-9)


@pytest.mark.parametrize(
    ("f", "truth"),
    [
        (lambda x, a, k, c: a * np.exp(-k * x) + c, [10, 0.5, 1]),
        (lambda x, top, km: top * x / (km + x), [10, 2]),
        (lambda x, top, mid, width: top / (1 + np.exp((mid - x) / width)), [10, 4, 0.7]),
    ],
)
def test_gentle_formulas_agree_with_odrpack(f, truth):
    x, y = measured(lambda x: f(x, *truth), np.linspace(0.5, 8, 30), 0.1, 0.1)
    theirs = peer(lambda x, beta: f(x, *beta), x, y, truth, 0.1, 0.1)
    ours = fit_curve(f, x, y, sigma=0.1, sigma_x=0.1)
    assert_allclose(list(ours.parameters.values()), theirs.beta, rtol=1e-6)
    assert_allclose(list(ours.stderr.values()), theirs.sd_beta, rtol=1e-4)
    assert ours.sse == pytest.approx(theirs.sum_square, rel=1e-9)


def test_strongly_curved_fits_are_as_low_as_odrpack():
    ratios = []
    for seed in range(60):
        x, y = measured(cubic, np.linspace(-2, 2, 30), 0.2, 0.05, seed)
        theirs = peer(polyval, x, y, polyfit(x, y, 3), 0.2, 0.05)
        ratios.append(fit(x, y, 3, sigma=0.05, sigma_x=0.2).sse / theirs.sum_square)
    assert np.mean(np.array(ratios) <= 1 + 1e-6) >= 0.95


def test_a_line_is_the_same_with_x_and_y_exchanged():
    slope = fit(Y, X, 1, sigma=SIGMA_X, sigma_x=SIGMA).coefficients[1]
    assert 1 / slope == pytest.approx(fit(X, Y, 1, **YORK).coefficients[1], rel=1e-7)


def test_an_all_but_exact_y_gives_the_regression_of_x_on_y():
    slope = fit(X, Y, 1, sigma=1e-14, sigma_x=1).coefficients[1]
    assert 1 / slope == pytest.approx(polyfit(Y, X, 1)[1], rel=1e-7)


def test_a_line_through_the_origin_is_the_first_singular_vector():
    direction = np.linalg.svd(np.column_stack((X, Y)))[2][0]
    line = fit(X, Y, 1, sigma=1, sigma_x=1, through_origin=True)
    assert_allclose(line.coefficients, [0, direction[1] / direction[0]], rtol=1e-6)


def test_zero_means_an_exact_x():
    assert fit(X, Y, 2, sigma=SIGMA, sigma_x=0) == fit(X, Y, 2, sigma=SIGMA)
    plain = select_degree(X, Y, sigma=SIGMA)
    assert_array_equal(select_degree(X, Y, sigma=SIGMA, sigma_x=0).scores, plain.scores)
    is_exact = np.arange(10) % 3 == 0
    ours = fit(X, Y, 2, sigma=SIGMA, sigma_x=np.where(is_exact, 0, SIGMA_X))
    theirs = peer(polyval, X, Y, [5, -0.5, 0], SIGMA_X, SIGMA, fix_x=is_exact)
    assert_allclose(ours(X), polyval(X, theirs.beta), rtol=1e-6)


def test_exact_data_is_fitted_exactly():
    x = np.arange(12.0)
    chosen = select_degree(x, cubic(x), sigma=0.1, sigma_x=0.1)
    assert_allclose(chosen.model.coefficients, [0, -2, 0, 1], atol=1e-9)
    assert fit([1, 2], [3, 5], 1, sigma=1, sigma_x=1)(3) == pytest.approx(7)
    curve = fit_curve("a * b^x", x, 3 * 0.5**x, sigma=0.1, sigma_x=0.1)
    assert curve.parameters == pytest.approx({"a": 3, "b": 0.5})


@pytest.mark.parametrize(
    ("origin", "x_unit", "y_unit", "common"),
    [(2000, 1, 1, 1), (0, -1e-9, 1e12, 1), (1.7e9, 60, -1, 1), (0, 1, 1, 1e-120), (0, 1, 1, 1e9)],
)
def test_origins_units_and_order_change_nothing(origin, x_unit, y_unit, common):
    x, y = measured(cubic, np.linspace(-2, 2, 30), 0.05, 0.1)
    order = np.random.default_rng(0).permutation(30)
    plain = select_degree(x, y, range(5), sigma=0.1, sigma_x=0.05)
    moved_x = origin + x_unit * x
    sigmas = {"sigma": 0.1 * abs(y_unit) * common, "sigma_x": 0.05 * abs(x_unit) * common}
    moved = select_degree(moved_x[order], y_unit * y[order], range(5), **sigmas)
    assert moved.degree == plain.degree == 3
    assert_allclose(np.divide(moved.model(moved_x), y_unit), plain.model(x), atol=1e-6)
    assert_allclose(moved.model.stderr_at(moved_x) / abs(y_unit), plain.model.stderr_at(x), 1e-5)


def test_held_out_points_are_scored_by_their_distance():
    rows = np.arange(10)
    folds = [(rows[rows % 2 != side], rows[rows % 2 == side]) for side in (0, 1)]
    scores = select_degree(X, Y, [1], folds=folds, **YORK).fold_scores[:, 0]
    for score, (train, test) in zip(scores, folds, strict=True):
        line = fit(X[train], Y[train], 1, sigma=SIGMA[train], sigma_x=SIGMA_X[train])
        squares = (Y - line(X)) ** 2 / (SIGMA**2 + (line.coefficients[1] * SIGMA_X) ** 2)
        assert score == pytest.approx(squares[test].mean(), rel=1e-3)


@pytest.mark.parametrize("y_unit", [1, -1e6])
def test_a_curve_gains_nothing_by_folding_through_the_points(y_unit):
    # By its distances alone, a quartic that zigzags through this line wins.
    x, y = measured(lambda x: x, np.linspace(-1, 1, 15), 0.15, 0.05, seed=20)
    chosen = select_degree(x, y_unit * y, sigma=0.05 * abs(y_unit), sigma_x=0.15)
    assert chosen.degree == 1
    assert "folding steeply" in chosen.reason


def test_default_folds_follow_the_rows_in_any_order():
    order = np.random.default_rng(0).permutation(10)
    shuffled = select_degree(X[order], Y[order], [1, 2], sigma=SIGMA[order], sigma_x=SIGMA_X[order])
    assert_allclose(shuffled.scores, select_degree(X, Y, [1, 2], **YORK).scores, rtol=1e-9)


def test_scales_carry_both_sigmas():
    x, y = measured(lambda x: 3 * x**1.5, np.geomspace(1, 100, 12), 0.1, 0.5)
    ours = fit(x, y, 1, sigma=0.5, sigma_x=0.1, x_scale="log", y_scale="log")
    by_hand = fit(np.log(x), np.log(y), 1, sigma=0.5 / y, sigma_x=0.1 / x)
    assert_allclose(ours.coefficients, by_hand.coefficients, rtol=1e-9)
    curve = fit_curve("a * x^b", x, y, sigma=0.5, sigma_x=0.1, y_scale="log")
    theirs = peer(lambda x, p: np.log(p[0] * x ** p[1]), x, np.log(y), [3, 1.5], 0.1, 0.5 / y)
    assert_allclose(list(curve.parameters.values()), theirs.beta, rtol=1e-6)


def test_the_default_scale_of_doses_is_the_logarithm():
    doses = np.geomspace(0.01, 100, 15)
    x, y = measured(np.log, doses, 0.03 * doses, 0.02)
    chosen = select_degree(x, y, sigma=0.02, sigma_x=0.03 * x)
    assert (chosen.degree, chosen.x_scale) == (1, "log")
    assert chosen.model.sse == pytest.approx(fit(np.log(x), y, 1, sigma=0.02, sigma_x=0.03).sse)
    assert "log" in chosen.reason


def test_dates_take_durations():
    dates = np.datetime64("2024-01-01T00") + (X * 240).round().astype("timedelta64[h]")
    in_days = fit(10 * X, Y, 1, sigma=SIGMA, sigma_x=1.5)
    for spread in np.timedelta64(36, "h"), datetime.timedelta(1.5), [pd.Timedelta("36h")] * 10:
        assert_allclose(fit(dates, Y, 1, sigma=SIGMA, sigma_x=spread)(dates), in_days(10 * X))
    with pytest.raises(InputTypeError, match="pass durations"):
        fit(dates, Y, 1, sigma=SIGMA, sigma_x=1.5)


def test_a_missing_sigma_x_drops_its_row_and_the_rest_are_kept_for_plots():
    gappy = np.where(np.arange(10) == 4, np.nan, SIGMA_X)
    with pytest.raises(InputError, match="sigma_x at row 4 is missing"):
        fit(X, Y, 1, sigma=SIGMA, sigma_x=gappy)
    x, y, sigma, sigma_x = np.delete([X, Y, SIGMA, SIGMA_X], 4, axis=1)
    chosen = select_degree(X, Y, [1], sigma=SIGMA, sigma_x=gappy, missing="drop")
    curve = fit_curve("a + b*x", X, Y, sigma=SIGMA, sigma_x=gappy, missing="drop")
    assert_allclose(chosen.model(x), fit(x, y, 1, sigma=sigma, sigma_x=sigma_x)(x))
    for result in chosen, curve:
        assert result.dropped == 1
        assert_array_equal(result.view().data.sigma_x, sigma_x)
    for view, model in (chosen.view(), chosen.model), (curve.view(), curve):
        assert np.square(view.distances).sum() == pytest.approx(model.sse)


def test_profile_limits_are_where_the_distances_reach_the_cut():
    curve = fit_curve("a * exp(b*x)", X, Y, **YORK)
    table = curve.table()
    assert set(table["method"]) == {"profile"}
    for limit in table["lower"][1], table["upper"][1]:
        held = fit_curve("a * exp(b*x)", X, Y, ranges={"b": (limit, limit)}, **YORK)
        assert held.sse - curve.sse == pytest.approx(chi2.ppf(0.95, 1), rel=0.01)


def test_the_inverse_covers_the_whole_range_and_survives_storage():
    for model in fit(X, Y, 1, **YORK), fit_curve("a + b*x", X, Y, **YORK):
        kind = Polynomial if isinstance(model, Polynomial) else CurveFit
        for copy in kind.from_json(model.to_json()), pickle.loads(pickle.dumps(model)):
            assert copy == model
            assert str(copy) == str(model)
            found = copy.invert(model([0.001, 7.399]), sigma=0.1)
            assert_allclose(found.x, [0.001, 7.399])
            assert_allclose(found.stderr, np.hypot(0.1, model.stderr_at(found.x)) / 0.480533, 1e-5)


def test_check_and_the_notes_read_distances():
    x = np.linspace(1, 6, 6).repeat(4)
    sigma_x = 0.02 * x
    y = np.random.default_rng(0).normal(3 * x, np.hypot(0.05, 3 * sigma_x))
    line = fit(x, y, 1, sigma=0.05, sigma_x=sigma_x, absolute_sigma=True)
    assert not line.notes
    both = np.hypot(0.05, line.coefficients[1] * sigma_x)
    expected = fit(x, y, 1, sigma=both).check(x, y, sigma=both).lack_of_fit
    assert line.check(x, y, sigma=0.05, sigma_x=sigma_x).lack_of_fit.f == pytest.approx(expected.f)
    understated = fit(x, y, 1, sigma=0.01, sigma_x=sigma_x / 5, absolute_sigma=True)
    assert [note.kind for note in understated.notes] == ["chi-squared"]


@pytest.mark.parametrize("decimals", [0, 9])
def test_errors_in_x_do_not_pass_for_a_wrong_shape(decimals):
    # Two methods measure the same samples, perhaps to whole units.
    true_x = np.random.default_rng(1).uniform(0, 20, 600)
    x, y = np.round(measured(lambda x: x, true_x, 3, 3), decimals)
    sigmas = {"sigma": 3, "sigma_x": 3}
    textbook = fit(x, y, 1, weighting="even", **sigmas).stderr
    chosen = select_degree(x, y, [1], **sigmas)
    assert "stretches" not in str(chosen)
    for model in fit(x, y, 1, **sigmas), fit_curve("a + b*x", x, y, **sigmas), chosen.model:
        assert not model.notes
        assert_allclose(model.table()["standard_error"], textbook, rtol=1e-4)


def test_a_wrong_shape_still_shows_through_errors_in_x():
    x, y = measured(np.square, np.linspace(0, 4, 200), 0.2, 0.2)
    notes = fit(x, y, 1, sigma=0.2, sigma_x=0.2).notes
    assert "correlated-residuals" in [note.kind for note in notes]


def test_a_foot_may_rest_on_the_end_of_a_curve():
    x = np.array([0.01, 0.3, 1, 2, 3, 4])
    y = np.array([0.2, 2.2, 2.9, 3.9, 4.4, 5.1])
    curve = fit_curve("a * sqrt(x) + b", x, y, sigma=0.3, sigma_x=0.1)
    feet = np.linspace(0, 2.3, 200_001)[:, None] ** 2

    def squares(a, b):
        up = (a * np.sqrt(feet) + b - y) / 0.3
        return (((feet - x) / 0.1) ** 2 + up**2).min(axis=0).sum()

    a, b = curve.parameters.values()
    assert curve.sse == pytest.approx(squares(a, b), rel=1e-4)
    assert all(squares(a + da, b + db) > curve.sse for da in (-0.01, 0.01) for db in (-0.01, 0.01))


def test_every_step_goes_through_the_solver():
    calls = []

    def solver(a, b):
        calls.append(a.shape)
        return np.linalg.lstsq(a, b)[0]

    assert_allclose(fit(X, Y, 1, solver=solver, **YORK)(X), fit(X, Y, 1, **YORK)(X))
    assert len(calls) > 3


def test_lines_under_very_uneven_sigmas_reach_the_lowest_minimum():
    slopes = np.tan(np.linspace(-1.57, 1.57, 2001))[:, None]
    for seed in range(40):
        sigma_x, sigma = np.random.default_rng(seed + 100).lognormal(-1, 1, (2, 10))
        x, y = measured(lambda x: x, np.linspace(0, 3, 10), sigma_x, sigma, seed)
        weights = 1 / (sigma**2 + (slopes * sigma_x) ** 2)
        misses = y - slopes * x
        misses -= np.average(misses, axis=1, weights=weights, keepdims=True)
        least = (weights * misses**2).sum(axis=1).min()
        assert fit(x, y, 1, sigma=sigma, sigma_x=sigma_x).sse <= least * (1 + 1e-9)


def test_symmetric_points_do_not_hold_a_line_at_its_worst():
    # The level line is stationary, but the nearest one is vertical.
    x, y = [-1, 1, -1, 1, 0], [-9, -9, 9, 9, 0]
    with pytest.raises(ConvergenceError, match="vertical"):
        fit(x, y, 1, sigma=1, sigma_x=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "sigma_x needs sigma"),
        ({"sigma": 1, "sigma_x": -1}, "sigma_x at row 0 is -1.0, but must be finite and not neg"),
        ({"sigma": 1, "sigma_x": np.inf}, "must be finite"),
        ({"sigma": 1, "sigma_x": [1, 2]}, "sigma_x has 2"),
        ({"sigma": 1, "loss": "huber"}, "sigma_x cannot be used with loss='huber'"),
        ({"weighting": "auto"}, "sigma_x cannot be used with weighting='auto'"),
    ],
)
def test_what_is_not_supported_is_refused(options, message):
    options = {"sigma_x": 0.1} | options
    for call in (
        lambda: fit(X, Y, 1, **options),
        lambda: select_degree(X, Y, **options),
        lambda: fit_curve("a + b*x", X, Y, **options),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_refusals_that_only_some_functions_need():
    for call, degrees in (fit, 1), (select_degree, [1]):
        with pytest.raises(InputError, match="sigma_x cannot be used with monotone"):
            call(X, Y, degrees, monotone="decreasing", **YORK)
    for options in {"weighting": "poisson"}, {"trials": 10}:
        with pytest.raises(InputError, match="sigma_x cannot be used with counts"):
            fit_curve("a + b*x", X, Y.round(), sigma_x=0.1, **options)
    with pytest.raises(InputError, match="max_evaluations"):
        fit_curve("a + b*x", X, Y, max_evaluations=1000, **YORK)
    with pytest.raises(InputError, match="single x"):
        fit_curve(lambda x, a: a * x[0] * x[1], [X, X], Y, **YORK)
    with pytest.raises(InputError, match="cannot carry the sigma_x of x at row 0"):
        fit(X, Y, 1, x_scale="sqrt", **YORK)


def test_noise_is_a_constant_whether_or_not_the_line_is_tried():
    x, y = measured(np.zeros_like, np.linspace(-1, 1, 12), 0.2, 0.05, seed=113)
    for degrees in range(5), [0, 2, 3, 4]:
        assert select_degree(x, y, degrees, sigma=0.05, sigma_x=0.2).degree == 0
