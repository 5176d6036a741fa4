"""Scales, weighting and robust losses, for polynomials and formulas alike."""

import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.robust.norms import HuberT, TukeyBiweight
from statsmodels.robust.robust_linear_model import RLM

from polycv import InputError, compare, fit, fit_curve, plot, select_degree
from tests import reference, simulate
from tests.export.test_export import run_c

RANDOM = np.random.default_rng
X = np.geomspace(0.5, 50, 20)
Y = 3 * X**0.7 * RANDOM(0).lognormal(0, 0.02, 20)
SCALES = {"linear": lambda v: v, "log": np.log, "sqrt": np.sqrt, "reciprocal": lambda v: 1 / v}
LINES = [partial(fit, degree=1), partial(fit_curve, "a + b * x")]


def coefficients(model):
    return model.table()["value"]


@pytest.mark.parametrize("y_scale", SCALES)
@pytest.mark.parametrize("x_scale", SCALES)
def test_a_scaled_model_answers_in_the_callers_units(x_scale, y_scale):
    x, y, at = X[14:], Y[14:], X[15:-2]
    model = fit(x, y, 2, x_scale=x_scale, y_scale=y_scale)
    u, v = SCALES[x_scale], SCALES[y_scale]
    plain = fit(u(x), v(y), 2)
    assert_allclose(model.coefficients, plain.coefficients)
    assert_allclose(np.sort(v(np.array(model.interval(at))), axis=0), plain.interval(u(at)))
    guess, expected = model.invert(model(at)), plain.invert(plain(u(at)))
    assert_allclose(guess.x, at)
    assert_allclose(
        np.sort(u(np.array([guess.lower, guess.upper])), axis=0), [expected.lower, expected.upper]
    )
    slopes = (model(at * (1 + 1e-6)) - model(at * (1 - 1e-6))) / (2e-6 * at)
    assert_allclose(model.derivative()(at), slopes, rtol=1e-6)
    exec(model.to_source("python"), names := {})
    assert_allclose(names["polynomial"](at), model(at))


def test_the_formula_says_its_scales():
    assert fit([1, 4, 9], [1, 0.5, 1 / 3], 1, x_scale="sqrt", y_scale="reciprocal").formula == (
        "(1/y) = 1·sqrt(x)"
    )


def test_the_slope_of_a_power_law_carries_its_uncertainty():
    slope = fit(X, Y, 1, x_scale="log", y_scale="log").derivative()
    direct = fit_curve("a / b * x^b", X, Y, sigma=Y)
    lower, upper = slope.interval(1.0)
    assert (upper - lower) / 2 == pytest.approx(2.1 * direct.stderr["a"], rel=0.02)


@pytest.mark.parametrize("y_scale", ["linear", "log"])
def test_the_slope_of_a_chosen_scaled_model_allows_for_the_choice_and_can_be_read_back(y_scale):
    chosen = select_degree(X, Y, x_scale="log", y_scale=y_scale, weighting="1/x").model
    given = fit(X, Y, chosen.degree, x_scale="log", y_scale=y_scale, weighting="1/x")
    slope, at = chosen.derivative(), np.array([3.0, 10.0])
    assert_allclose(slope(at), given.derivative()(at))
    assert (np.diff(slope.interval(at), axis=0) > 0).all()
    assert slope._scaled.context.allowance.omitted(at).all()
    assert_allclose(slope.invert(slope(at), within=(2, 12)).x, at)
    assert type(slope).from_json(slope.to_json()).interval(3) == slope.interval(3)
    for refused in slope.derivative, slope.table, lambda: slope.interval(3, "prediction"):
        with pytest.raises(InputError, match=r"derivative|slope"):
            refused()


def test_sigma_is_carried_to_the_scale_of_y():
    model = fit(X, Y, 1, y_scale="log", sigma=0.1)
    assert_allclose(model.coefficients, fit(X, np.log(Y), 1, sigma=0.1 / Y).coefficients)


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("weighting", ["1/x", "1/x^2", "1/y", "1/y^2"])
def test_a_weighting_is_a_sigma_that_the_model_remembers(line, weighting):
    y = RANDOM(0).normal(2 * X + 1, 0.05 * X ** (power := 1 if "^" in weighting else 0.5))
    model = line(X, y, weighting=weighting)
    sigma = (lambda x: x**power) if "x" in weighting else (lambda x: model(x) ** power)
    expected = line(X, y, sigma=sigma(X)).interval(5, "prediction", sigma=sigma(5))
    assert_allclose(model.interval(5, "prediction"), expected, rtol=1e-6)


@pytest.mark.parametrize("weighting", ["1/y", "1/y^2"])
def test_weights_by_y_do_not_bias_the_curve(weighting):
    x = np.geomspace(1, 100, 7).repeat(1000)
    model = select_degree(x, RANDOM(0).normal(x, 0.1 * x), weighting=weighting).model
    assert model(50) == pytest.approx(50, rel=0.004)


def test_weights_by_y_settle_on_a_curve_that_misses_the_data():
    x = np.linspace(0, 8, 20)
    y = np.exp(-x)
    model = fit(x, y, 2, weighting="1/y")
    again = fit(x, y, 2, sigma=np.maximum(model(x), y.min() / 2) ** 0.5)
    assert_allclose(model.coefficients, again.coefficients, rtol=1e-3)


def test_copper():
    x, y = reference.columns("real/din38402_copper.csv")
    recovery = fit(x, y, 1, weighting="1/x^2").check(x, y).recovery.round()
    assert ((recovery >= 96) & (recovery <= 107)).all()


def test_cadmium_has_blanks():
    x, y = reference.columns("real/rl95_cadmium.csv")
    with pytest.raises(InputError, match=r'x at row 0 .*weighting="auto"'):
        fit(x, y, 1, weighting="1/x")
    result = select_degree(x, y, weighting="auto")
    assert (result.degree, result.model.weighting, result.notes) == (1, "auto", ())


@pytest.mark.slow
def test_auto_covers_at_every_level():
    random, levels, covered = RANDOM(0), np.array([0, 1, 3, 10, 30, 100.0]), []
    x, sd = levels.repeat(4), np.hypot(0.1, 0.04 * 2 * levels)
    for _ in range(400):
        model = fit(x, random.normal(2 * x, sd.repeat(4)), 1, weighting="auto")
        lower, upper = model.interval(levels, "prediction")
        new = random.normal(2 * levels, sd, (20, 6))
        covered.append(((lower < new) & (new < upper)).mean(axis=0))
    assert_allclose(np.mean(covered, axis=0), 0.94, atol=0.04)


def test_auto_leaves_even_noise_unweighted():
    random = RANDOM(0)
    models = [fit(X, random.normal(2 * X, 1), 1, weighting="auto") for _ in range(100)]
    assert sum(model.weighting is None for model in models) >= 90


def test_the_thermistor(tmp_path):
    celsius, r = reference.columns("real/ntc_103at.csv")
    model = fit(r, celsius + 273.15, 3, x_scale="log", y_scale="reciprocal")
    assert model.check(r, celsius + 273.15).largest_residual < 0.023
    assert_allclose(run_c(model.to_source("c", "curve"), r, tmp_path), celsius + 273.15, atol=0.023)


def test_the_scale_of_dnase_is_chosen():
    table = reference.table("dnase").query("run == 1")
    result = select_degree(table.conc, table.density, x_scale="auto")
    assert result.x_scale != "linear"
    assert result.model(11) == pytest.approx(1.657, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("n", [12, 40, 200])
def test_clean_polynomials_stay_linear(n):
    random = RANDOM(0)
    clean = (simulate.polynomial(random, n) for _ in range(150))
    scales = [select_degree(x + 1.1, y, x_scale="auto").x_scale for x, y, _ in clean]
    assert scales.count("linear") >= 0.95 * 150


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("loss", ["huber", "bisquare"])
def test_phones(line, loss):
    x, y = reference.columns("real/phones.csv")
    model = line(x, y, loss=loss)
    # The fit solves the M-estimator's equations, on the median of all but two residuals.
    scale = np.median(np.sort(np.abs(y - model(x)))[2:]) / 0.67449
    z = (y - model(x)) / scale
    pull = z.clip(-1.345, 1.345) if loss == "huber" else z * (1 - (z / 4.685) ** 2).clip(0) ** 2
    assert_allclose([pull.sum(), pull @ (x - x.mean()) / x.std()], 0, atol=1e-3)
    assert model.residual_sd == pytest.approx(scale, rel=1e-4)
    # statsmodels' line, on that scale, is this one. R's rlm takes the median of all the residuals
    # and stops early, so its published line must be near in the measure of their standard errors.
    norm = {"huber": HuberT(), "bisquare": TukeyBiweight()}[loss]
    peer = RLM(y, np.vander(x, 2, increasing=True), norm)
    expected = peer.fit(scale_est=lambda _, residuals: scale, conv="coefs", tol=1e-12, maxiter=999)
    assert_allclose(coefficients(model), expected.params, rtol=1e-4)
    published = np.array(reference.published("phones")[loss], float)
    assert (abs(coefficients(model) - published) < 0.2 * model.table()["standard_error"]).all()
    assert set(range(14, 20)) <= set(model.outliers) <= set(range(13, 21))


@pytest.mark.slow
def test_bisquare_finds_the_degree_among_gross_outliers():
    random, found = RANDOM(0), 0
    for _ in range(40):
        x, y, degree = simulate.polynomial(random, 100)
        y[:10] += random.choice([-1, 1], 10) * random.uniform(5, 30, 10)
        found += select_degree(x, y, loss="bisquare").degree == degree
    assert found >= 34


@pytest.mark.parametrize("outlier", [50, 1e30])
def test_outliers_are_the_callers_rows(outlier):
    y = 2 * np.arange(12.0)
    y[[2, 7]] = np.nan, outlier
    model = fit(range(12), y, 1, loss="bisquare", missing="drop")
    assert (model.outliers.tolist(), model(20)) == ([7], pytest.approx(40))
    assert plot(model, range(12), y).axes[0].lines[1].get_ydata().tolist() == [outlier]


@pytest.mark.parametrize(
    ("kind", "remedy", "name", "columns"),
    [
        ("outliers", {"loss": "bisquare"}, "phones", slice(None)),
        ("uneven-noise", {"weighting": "auto"}, "rl95_toluene", slice(None)),
        ("scale", {"x_scale": "auto"}, "ntc_103at", slice(None, None, -1)),
    ],
)
def test_the_remedy_of_a_note_helps(kind, remedy, name, columns):
    x, y = reference.columns(f"real/{name}.csv")[columns]
    before, after = select_degree(x, y, x_scale="linear"), select_degree(x, y, **remedy)
    [note] = [note for note in before.notes if note.kind == kind]
    assert next(iter(remedy)) in note.message
    assert kind not in [note.kind for note in after.notes]
    quiet = np.abs(y).argsort()[: len(y) // 3]
    wide, narrow = (np.median(np.diff(r.model.interval(x[quiet]), axis=0)) for r in (before, after))
    assert wide > 5 * narrow


@pytest.mark.parametrize("line", LINES)
def test_it_all_survives_json(line):
    y = np.where(np.arange(20) == 5, 99, Y)
    x_scale = "log" if line is LINES[0] else "linear"  # a formula has no scale of x
    model = line(X, y, x_scale=x_scale, y_scale="log", weighting="1/x", loss="huber")
    assert type(model).from_json(model.to_json()) == model
    assert json.loads(model.to_json())["outliers"] == [5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_scale": "log"}, "x at row 1 is 0.*'linear' or 'sqrt'"),
        ({"y_scale": "sqrt"}, "y at row 3 is -1.*y_scale='linear'"),
        ({"y_scale": "auto"}, "y_scale must be"),
        ({"x_scale": "auto"}, "select_degree"),
        ({"weighting": "1/x", "sigma": 1}, "not both"),
        ({"x_scale": "log", "through_origin": True}, "needs a zero"),
        ({"loss": "l1"}, "'huber'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit([None, 0, 1, 2], [1, 2, 3, -1], 1, missing="drop", **options)


def test_compare_refuses_weights_that_would_differ():
    with pytest.raises(InputError, match=r"loss='huber'.*do not compare"):
        compare(X, Y, {"line": 1}, loss="huber")


@pytest.mark.parametrize("n", [6, 8, 11])
def test_a_robust_choice_does_not_pass_through_most_points_and_disown_the_rest(n):
    y = RANDOM(n).normal(np.arange(n), 0.05) + 9 * (np.arange(n) == n // 2)
    model = select_degree(range(n), y, loss="bisquare").model
    assert (model.degree, model.residual_sd > 0.01) == (1, True)


def test_blanks_that_read_zero_are_not_free_of_noise():
    y = [0, 0, 0, 1.1, 0.9, 1, 2.1, 1.9, 2, 5.2, 4.9, 5, 10.3, 9.8, 10]
    model = fit(np.repeat([0, 1, 2, 5, 10], 3), y, 1, weighting="auto")
    assert 0.1 < model.limits().detection < 1


def test_rounded_readings_keep_the_noise_of_their_rounding():
    model = fit(range(1, 9), [10, 20, 30, 40, 50, 61, 69, 80], 1, loss="bisquare")
    assert (model.residual_sd > 0.2, len(model.outliers)) == (True, 0)


@pytest.mark.parametrize(("name", "outliers"), [("din38402_copper", 0), ("phones", 6)])
def test_a_robust_loss_with_a_model_of_the_noise(name, outliers):
    result = select_degree(
        *reference.columns(f"real/{name}.csv"), weighting="auto", loss="bisquare"
    )
    assert result.degree <= 2
    assert outliers <= len(result.model.outliers) <= outliers + 2


def test_a_robust_choice_does_not_disown_a_smooth_curve():
    x, y = reference.columns("real/its90_type_t.csv")
    assert np.abs(select_degree(x, y, loss="bisquare").residuals).max() < 0.02


@pytest.mark.slow
def test_the_robust_scale_does_not_collapse_on_few_points():
    random = RANDOM(0)
    models = [fit(range(8), random.normal(size=8), 3, loss="bisquare") for _ in range(200)]
    assert np.mean([len(model.outliers) > 0 for model in models]) <= 0.05


def test_robust_intervals_cover_on_few_points():
    random, x, covered = RANDOM(0), np.arange(6.0), []
    for _ in range(150):
        lower, upper = fit(x, random.normal(x), 1, loss="bisquare").interval(x, "prediction")
        covered.append((lower < (new := random.normal(x))) & (new < upper))
    assert np.mean(covered) > 0.9


@pytest.mark.slow
def test_a_flexible_robust_fit_that_disowns_whole_levels_does_not_overrule_the_scores():
    random, x, degrees = RANDOM(0), np.arange(12.0).repeat(5), []
    for _ in range(40):
        y = random.normal(x + random.normal(0, 0.5, 12).repeat(5), 0.1)
        result = select_degree(x, y, loss="bisquare")
        degrees.append(result.degree)
        assert "withstands" not in result.reason or result.degree < result.scores.argmin()
    assert np.median(degrees) == 1
