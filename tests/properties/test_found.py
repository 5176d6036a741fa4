"""Calls that once broke one of the properties, each reduced to a small case."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import polycv
from polycv.core.dataset import Dataset
from polycv.models.formula.search.jacobian import differentiate_in
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.spec import read_formula
from polycv.sklearn import PolynomialCV
from tests.properties.cases import attempt, draw_valid, generator
from tests.properties.refusals import BEYOND_FLOAT64

pytestmark = pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")

ROWS = np.random.default_rng(0).normal(size=(30, 2))
X, Y = ROWS[:, 0], np.sin(ROWS).sum(axis=1)
LINES = {
    "polynomial": lambda y: polycv.fit(X, y, 1),
    "surface": lambda y: polycv.fit_surface(ROWS[:, :1], y, 1),
    "formula": lambda y: polycv.fit_curve("a + b*x", X, y),
}


@pytest.mark.parametrize("fit", LINES.values(), ids=LINES)
@pytest.mark.parametrize(("factor", "variance"), [(1e200, np.inf), (1e-200, 0)])
def test_a_covariance_beyond_float64_is_refused_or_rounded(fit, factor, variance):
    covariance = attempt([BEYOND_FLOAT64], getattr, fit(Y * factor), "covariance")
    assert covariance is None or covariance.diagonal().tolist() == [variance] * 2


@pytest.mark.parametrize("fit", [LINES["polynomial"], LINES["formula"]])
@pytest.mark.parametrize("standards", [X, 0 * X])
def test_a_check_that_can_read_no_standard(fit, standards):
    check = fit(Y).check(standards, Y + 100)
    assert "ok" not in check.status
    assert "above" in str(check)


def test_a_check_of_readings_above_the_peak():
    check = polycv.fit(X, -(X**2) + Y / 100, 2).check(X, Y + 100)
    assert np.isnan(check.recovery).all()
    assert "none" in str(check)


def test_the_spread_of_huge_fold_scores():
    plain, huge = (PolynomialCV([1], 3).fit(ROWS, y).cv_results_ for y in (Y, Y * 1e150))
    assert_allclose(huge["std_test_score"], plain["std_test_score"] * 1e300)


def test_a_gradient_beyond_the_pole_of_its_scale():
    surface = polycv.fit_surface(ROWS, 1 / (9 + ROWS.sum(axis=1)), 1, y_scale="reciprocal")
    inside, beyond = surface.gradient([[0, 0], [-50, -50]])
    assert_allclose(inside, -1 / 81)
    assert not np.isfinite(beyond).any()


def test_a_surface_prints_with_coefficients_beyond_float64():
    assert "degree 3" in str(polycv.fit_surface(ROWS * 1e-150, Y, 3))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_export_beyond_the_pole_of_its_scale(sign):
    model = polycv.fit([1, 2, 3], sign / np.array([3, 2, 1]), 1, y_scale="reciprocal")
    exec(model.to_source("python"), names := {})
    assert_allclose(names["polynomial"](np.array([2.0, 9.0])), [sign / 2, sign * np.inf])


@pytest.mark.parametrize("seed", range(8))
def test_a_sine_never_fits_noise_by_the_rounding_of_its_phase(seed):
    random = np.random.default_rng(seed)
    x, y = 1950.0 + np.arange(21), random.normal(2, 0.4, 21)
    model = polycv.fit_curve("sine", x * 1e12, y)
    amplitude, frequency, phase, offset = model.parameters.values()
    assert abs(phase) <= np.pi
    # With whole turns taken out exactly, the angles have no rounding that could fit the noise.
    turns = np.array([float(Fraction(frequency) * Fraction(at) % 1) for at in x * 1e12])
    exact = amplitude * np.sin(2 * np.pi * turns + phase) + offset
    assert model.sse == pytest.approx(np.sum((y - exact) ** 2), rel=1e-8)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_a_parameter_at_zero_has_its_error_in_any_units(unit):
    x, y = np.arange(1.0, 9), np.array([2.3, 2.1, 2.2, 1.9, 2.0, 2.1, 1.8, 1.9])
    curve = polycv.fit_curve("michaelis-menten", x * unit, y)
    line = polycv.fit(1 / x, y, 1)  # the formula's tangent at km = 0
    slope_error = line.stderr[1] / line.residual_sd * curve.residual_sd
    assert curve.stderr["km"] == pytest.approx(slope_error / y.mean() * unit, rel=1e-4)


def test_a_parameter_at_the_edge_of_float64_has_no_error_of_zero():
    years = 1950.0 + np.arange(12)
    y = 3.5 - 3.4 * np.exp(-0.4 * np.arange(12)) + np.resize([0.02, -0.02], 12)
    curve = polycv.fit_curve("bi-exponential", years, y, y_scale="log", require_convergence=False)
    assert min(curve.stderr.values()) > 0


def test_a_runaway_under_a_robust_loss_is_not_searched_in_every_round():
    case, robust = draw_valid(generator(0, "fit_curve", "sign of y"), "fit_curve", ["y_scale"])
    assert (case.options["f"], case.options["loss"]) == ("5pl", "huber")
    assert robust.evaluations < 5 * case.without("loss").run().evaluations


def test_a_difference_of_decays_has_a_positive_amplitude():
    hours = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    level = 11 * (np.exp(-0.08 * hours) - np.exp(-1.6 * hours)) + np.resize([0.05, -0.05], 11)
    for text in ("A*(exp(-ke*x) - exp(-ka*x))", "A*(-exp(-ka*x) + exp(-ke*x))"):
        found = polycv.fit_curve(text, hours, level).parameters
        assert found == pytest.approx({"A": 11, "ke": 0.08, "ka": 1.6}, rel=0.03)


def test_a_robust_scale_that_swings_still_settles():
    x, y = [1, 1, 1, 2, 2, 2, 3, 3], [3.387, 3.122, 3.56, 0.776, 0.716, 0.735, 0.338, 0.34]
    fits = [polycv.fit(x, y, 2, loss="bisquare", solver=s) for s in polycv.available_solvers()]
    assert_allclose([model(1) for model in fits], fits[0](1), rtol=1e-6)


@pytest.mark.parametrize("base", [1e5, 1e7])
def test_a_small_peak_on_a_large_baseline_keeps_its_errors(base):
    x = np.linspace(0, 10, 60)
    y = np.exp(-((x - 5) ** 2) / 2) + np.random.default_rng(0).normal(0, 0.02, 60)
    plain, raised = (polycv.fit_curve("gaussian", x, y + shift) for shift in (0, base))
    assert raised.stderr == pytest.approx(plain.stderr, rel=1e-2)


@pytest.mark.parametrize("ends", [(-20, 4), (None, 0)])
def test_a_phase_with_a_range_is_wrapped(ends):
    x = np.linspace(0, 10, 60)
    found = polycv.fit_curve("a*sin(w*x + c)", x, np.sin(1.3 * x + 5), ranges={"c": ends})
    assert found.parameters == pytest.approx({"a": 1, "w": 1.3, "c": 5 - 2 * np.pi})


@pytest.mark.parametrize("middle", np.arange(70, 80.0))
def test_a_parameter_without_effect_near_zero_is_no_phase(middle):
    x = np.linspace(50, 105, 18)
    y = 340 - 200 / (1 + (middle / x) ** 24) + np.resize([3, -3], 18)
    assert polycv.fit_curve("4pl", x, y).parameters["ec50"] == pytest.approx(middle, rel=0.01)


def test_a_float_export_with_a_pole_in_its_range():
    model = polycv.fit(range(5), [9, 1, 0.4, 0.3, 0.1], 1, y_scale="reciprocal")
    assert np.isinf(model(0))
    assert "float rounding adds" in model.to_source("c", c_type="float")


def test_auto_weights_for_a_fit_that_passes_its_pole():
    random = generator(215, "estimator", "columns")
    case, regressor = draw_valid(random, "estimator")
    assert (case.options["y_scale"], case.options["weighting"]) == ("reciprocal", "auto")
    assert np.isfinite(regressor.predict(case.x)).any()


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("loss", ["huber", "bisquare"])
def test_an_exact_robust_fit_has_the_band_of_its_sigma(loss, count):
    known = {"x": X[:count], "y": X[:count] ** 2, "degree": 2, "sigma": 0.1, "absolute_sigma": True}
    robust, plain = (polycv.fit(**known, loss=each).interval(X) for each in (loss, "squared"))
    assert_allclose(np.subtract(*robust), np.subtract(*plain), rtol=1e-3)  # weights are nearly 1


@pytest.mark.parametrize("f", ["a + b*x", lambda x, a, b: a + b * x], ids=["text", "function"])
def test_many_curves_predict_at_no_x(f):
    assert polycv.fit_each(f, X, ROWS)([]).shape == (0, 2)
    assert polycv.fit_groups(f, X, Y, by=np.arange(30) % 3)([]).shape == (0, 3)


@pytest.mark.parametrize("f", ["1 / (1 + exp(-rate*(x - middle)))", "logistic"])
def test_counts_in_a_batch_do_not_leap_onto_a_plateau(f):
    x, successes = np.arange(1.0, 9), np.array([2, 0, 0, 1, 0, 3, 1, 11])
    alone = polycv.fit_curve(f, x, successes, trials=20)
    together = polycv.fit_each(f, x, np.column_stack([successes, 2 * x]), trials=20)
    assert_allclose(together[0](x), alone(x), rtol=1e-4)


def test_a_shared_fit_says_when_its_model_has_no_value():
    with pytest.raises(polycv.ConvergenceError, match="NaN or infinite wherever it was tried"):
        polycv.fit_each("a*sqrt(x) + b", X, ROWS, shared=["a"])


def test_a_refusal_lists_only_some_of_many_solutions():
    x = np.linspace(0.25, 20.25, 200)
    wave = polycv.fit_curve("a*sin(2*pi*x)", x, np.sin(2 * np.pi * x))
    with pytest.raises(polycv.InputError, match=r"40 solutions .*: 0\.5, 1, .*, 5 and 30 more;"):
        wave.invert(0)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (0.3, 0), (1, 273.15), (1, 1950)])
def test_a_break_on_a_point_has_the_same_errors_for_any_x(unit, origin):
    f, x = "IF(x < t, a + b*(x - t), a)", np.arange(12.0)
    y = [-4.7, -3.5, -3.8, -2.0, -0.7, 0.4, 0.2, 0.4, 0.1, 0.2, 0.1, -0.3]
    plain, moved = (polycv.fit_curve(f, at, y) for at in (x, x * unit + origin))
    assert plain.parameters["t"] == pytest.approx(5)
    assert moved.stderr["t"] / unit == pytest.approx(plain.stderr["t"], rel=1e-4)


def test_shared_parameters_that_run_away_together_are_noted():
    doses = np.arange(1.0, 9)
    rising = np.outer(doses**3 / 100, [1, 1.3]) + np.random.default_rng(1).normal(0, 0.1, (8, 2))
    fits = polycv.fit_each("4pl", doses, rising.round(1), shared=["ec50", "yinf"])
    assert "undetermined" in fits.table()["notes"][0]
    assert_allclose(fits.fitted, rising, atol=0.3)


@pytest.mark.parametrize("seed", [2, 5])
def test_an_own_parameter_that_runs_away_in_a_shared_fit_is_undetermined(seed):
    x = np.arange(1.0, 11)
    limit = np.outer(1 - np.exp(-((x / 5) ** 3)), [1, 2])  # that of an infinite asymmetry
    table = (limit + np.random.default_rng(seed).normal(0, 0.03, (10, 2))).round(2)
    fits = polycv.fit_each("5pl", x, table, shared=["y0"])
    assert np.isinf(fits.stderr["asymmetry"]).all()


def test_a_batch_of_counts_takes_a_dose_of_zero_quietly():
    dose, dead = [0, 1, 2, 4, 8], np.array([[0, 0], [2, 1], [5, 3], [8, 6], [9, 9]])
    fits = polycv.fit_each("1 / (1 + (ld50/x)^b)", dose, dead, trials=10)
    alone = polycv.fit_curve("1 / (1 + (ld50/x)^b)", dose, dead[:, 0], trials=10)
    assert fits[0].parameters == pytest.approx(alone.parameters, rel=1e-4)


@pytest.mark.parametrize("successes", [0, 20])
@pytest.mark.parametrize("f", ["1 / (1 + (ld50/x)^b)", "1 / (1 + exp(-b*(x - ld50)))"])
def test_trials_that_all_end_alike_determine_no_dose(f, successes):
    dose = np.arange(1.0, 6)
    curve = polycv.fit_curve(f, dose, [successes] * 5, trials=20)
    assert_allclose(curve(dose), successes / 20, atol=1e-6)
    assert curve.stderr["ld50"] == np.inf


def test_a_constant_that_no_float_holds_is_refused_even_where_it_has_no_effect():
    curve = polycv.fit_curve("a*x + b + x / 1e60", X, Y)
    with pytest.raises(polycv.NumericalError, match="overflows a C float"):
        curve.to_source("c", c_type="float")


@pytest.mark.parametrize("options", [{"y_scale": "log"}, {"weighting": "poisson"}])
def test_a_batch_places_a_break_as_a_single_fit_does_under_any_noise(options):
    random, f = np.random.default_rng(0), "IF(x <= t, a + b*(x - t), a + c*(x - t))"
    x = np.sort(random.uniform(0, 10, 15))
    curves = random.poisson(20 + 8 * x, (6, 15))
    for y, together in zip(curves, polycv.fit_each(f, x, curves.T, **options), strict=True):
        alone = polycv.fit_curve(f, x, y, **options)
        assert together.parameters == pytest.approx(alone.parameters, rel=1e-4)
        assert together.stderr == pytest.approx(alone.stderr, rel=1e-3)


@pytest.mark.parametrize("rule", ["one-se", "paired"])
def test_the_better_of_two_equally_simple_models_wins_in_either_order(rule):
    x = np.arange(1950.0, 1990)
    y = x / 10 + np.random.default_rng(0).normal(0, 1, 40)
    models = [1, "a*log(x) + b", 4]
    lowest = polycv.compare(x, y, models[:2], rule="min").best
    for listed in models, models[::-1]:
        assert polycv.compare(x, y, listed, rule=rule).best == lowest


def test_a_parameter_at_the_edge_of_underflow_has_a_derivative():
    ranges, point = np.array([[-np.inf, np.inf]]), np.array([5e-324])
    problem = Problem(read_formula("1 + a*x"), Dataset(X, Y), ranges, Budget())
    with np.errstate(all="ignore"):
        found = differentiate_in(problem, point, problem.values(point), 0, careful=True)
    assert_allclose(found[0], X * problem.weights)


@pytest.mark.parametrize("unit", [1, 0.3, 7, 11])
def test_weights_that_differ_by_rounding_are_even(unit):
    x = np.arange(1950.0, 1962)
    y = unit * np.array([0.19, 1.27, 2.13, 2.4, 2.71, 2.84, 2.98, 3.19, 3.35, 3.29, 3.38, 3.45])
    sigmas = {"sigma": 0.1 * unit, "sigma_x": 0.069}
    curve, line = polycv.fit_curve("a*x + b", x, y, **sigmas), polycv.fit(x, y, 1, **sigmas)
    assert_allclose(curve.stderr_at(x), line.stderr_at(x), rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_a_peak_that_starts_at_zero_is_a_rival_in_any_units(unit):
    x = np.arange(90.0)
    y = 0.3 + 3 * np.exp(-x / 22) + np.random.default_rng(0).normal(0, 0.05, 90)
    plain, restated = polycv.find_curve(x, y), polycv.find_curve(x * unit, y)
    assert restated.close == plain.close
    assert_allclose(restated.model.stderr_at(x * unit), plain.model.stderr_at(x), rtol=1e-3)


def test_a_decay_with_no_plateau_before_it_is_fitted_in_any_order():
    x = np.arange(1.0, 14).repeat(3)
    for seed in 0, 16, 35, 36:
        random = np.random.default_rng(seed)
        at = random.permutation(x)
        y = 0.3 + 3 * np.exp(-at / 3) + random.normal(0, 0.05, len(x))
        curve = polycv.fit_curve("IF(x > t, a*exp(-k*(x - t)), a)", at, y)
        assert curve.sse == pytest.approx(polycv.fit_curve("a*exp(-k*x)", at, y).sse)
        assert curve.stderr["t"] == np.inf
