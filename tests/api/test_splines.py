"""`fit_spline`: its fit against independent answers, and all that a `Spline` shares."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from polycv import (
    Curve,
    InputError,
    InputTypeError,
    LeaveOneOut,
    Spline,
    available_solvers,
    compare,
    fit,
    fit_spline,
    plot,
)
from tests.export.test_export import run_c

GRID = np.linspace(-1, 11, 49)


def noisy(shape=np.sin, count=80, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    x = np.linspace(0, 10, count) + random.uniform(-1, 1, count) / count
    return x, shape(x) + random.normal(0, noise, count)


def rising(x):
    return 2 + x + 0.8 * np.sin(x)


def test_it_is_the_textbook_reml_fit_with_bayesian_errors():
    x, y = noisy()
    sigma = np.linspace(1, 2, len(x))
    spline = fit_spline(x, y, sigma=sigma, weighting="even")
    knots = np.quantile(x, np.linspace(0, 1, 28))
    basis = BSpline(np.r_[[x[0]] * 3, knots, [x[-1]] * 3], np.eye(30), 3)
    nodes, weights = np.polynomial.legendre.leggauss(2)
    halves = np.diff(knots)[:, None] / 2
    bends = basis((knots[:-1, None] + halves * (1 + nodes)).ravel(), 2)
    penalty = bends.T * (halves * weights).ravel() @ bends
    a, b = basis(x) / sigma[:, None], y / sigma

    def deviance(log_lambda):
        normal = a.T @ a + np.exp(log_lambda) * penalty
        squares = b @ b - b @ a @ np.linalg.solve(normal, a.T @ b)
        return (len(x) - 2) * np.log(squares) + np.linalg.slogdet(normal)[1] - 28 * log_lambda

    best = minimize_scalar(deviance, bounds=(-10, 5)).x
    inverse = np.linalg.inv(a.T @ a + np.exp(best) * penalty)
    assert_allclose(spline(x), basis(x) @ inverse @ a.T @ b, atol=1e-3)
    assert spline.effective_dof == pytest.approx(np.trace(inverse @ a.T @ a), rel=0.01)
    errors = np.sqrt(np.diag(basis(x) @ inverse @ basis(x).T)) * spline.residual_sd
    assert_allclose(spline.stderr_at(x), errors, rtol=0.01)
    assert spline.sse == pytest.approx(np.sum(((y - spline(x)) / sigma) ** 2))


def test_the_band_covers():
    covers = []
    for seed in range(40):
        x, y = noisy(seed=seed)
        lower, upper = fit_spline(x, y).interval(x)
        covers.append((lower < np.sin(x)) & (np.sin(x) < upper))
    assert 0.93 < np.mean(covers) < 0.99


@pytest.mark.parametrize("count", [3, 4, 12, 80, 3000])
@pytest.mark.parametrize(("a", "b"), [(-1, 1), (1e-100, -1e120), (1e100, 1e-120)])
def test_sign_units_and_order_change_nothing(count, a, b):
    x, y = noisy(count=count)
    order = np.random.default_rng(1).permutation(count)
    plain, other = fit_spline(x, y), fit_spline(a * x[order], b * y[order])
    assert_allclose(np.sort(np.divide(other.interval(a * GRID), b), 0), plain.interval(GRID), 1e-6)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_solvers_agree(noise):
    x, y = noisy(noise=noise)
    for solver in available_solvers():
        assert_allclose(fit_spline(x, y, solver=solver)(GRID), fit_spline(x, y)(GRID), atol=1e-8)


def test_the_solver_gives_the_fit():
    x, y = noisy()
    halved = fit_spline(x, y, solver=lambda a, b: np.linalg.lstsq(a, b)[0] / 2)
    assert_allclose(2 * (halved(x) - y.mean()), fit_spline(x, y)(x) - y.mean(), atol=1e-9)


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
@pytest.mark.parametrize("count", [5, 30, 300])
def test_exact_polynomials(degree, count):
    x = np.linspace(1990, 2020, count)
    spline, between = fit_spline(x, 0.1 + (x - 2000) ** degree), x[1:] - 0.05
    assert_allclose(spline(between), 0.1 + (between - 2000) ** degree, atol=1e-7)
    assert degree > 1 or spline.effective_dof == pytest.approx(2, abs=1e-3)
    assert not spline.notes


def test_an_exact_wave_is_no_season():
    x = np.linspace(0, 100, 800)
    assert_allclose(fit_spline(x, np.sin(x))(x), np.sin(x), atol=1e-3)


def test_few_distinct_x():
    assert fit_spline([1, 3], [2, 6])(5) == pytest.approx(10)
    x, y = [1, 1, 3, 3], [1.9, 2.1, 5.8, 6.2]
    assert fit_spline(x, y).interval(2) == pytest.approx(fit(x, y, 1).interval(2))
    assert fit_spline([0, 1, 2], [0, 2, 1])(1) == pytest.approx(1, abs=0.01)
    bent = fit_spline([0, 0, 1, 1, 2, 2], [0, 0.02, 2, 2.02, 1, 1.02])
    assert bent(1) == pytest.approx(2.01, abs=0.01)
    with pytest.raises(InputError, match="2 distinct x"):
        fit_spline([1, 1, 1], [1, 2, 3])
    with pytest.raises(InputError, match="constant"):
        fit_spline(range(9), [0.1] * 9).invert(0.1)


@pytest.mark.parametrize("count", [120, 360, 5000])
@pytest.mark.parametrize("errors", ["seasons", "drift"])
def test_correlated_errors_are_left_alone(count, errors):
    x, y = noisy(lambda x: 0 * x, count, noise=0.3)
    y = (
        lfilter([1], [1, -0.8], y)
        if errors == "drift"
        else y + np.sin(np.arange(count) * np.pi / 6)
    )
    spline = fit_spline(x, y + x)
    assert spline.effective_dof < 6
    assert_allclose(spline(x), x, atol=0.7)
    if count < 1000:
        assert 'weighting="even"' in spline.notes[0].message
        assert fit_spline(x, y + x, weighting="even").effective_dof > 15


@pytest.mark.parametrize("shape", [lambda x: np.sin(3.5 * x), lambda x: np.exp(-50 * (x - 4) ** 2)])
def test_waves_and_narrow_peaks_are_followed(shape):
    x, y = noisy(shape, 400, noise=0.02)
    assert_allclose(fit_spline(x, y)(x), shape(x), atol=0.06)


def test_the_default_scale():
    x = np.geomspace(0.01, 1000, 15)
    noise = np.random.default_rng(0).normal(0, 0.01, 15)
    doses = fit_spline(x, np.log(x) + noise)
    assert doses.x_scale == "log"
    assert fit_spline(-x, np.log(x) + noise)(-3) == pytest.approx(doses(3))
    assert doses.derivative()(3) == pytest.approx(1 / 3, rel=0.02)
    assert fit_spline(x, x + noise).x_scale == "linear"
    assert fit_spline(x, np.log(x) + noise, x_scale="linear").x_scale == "linear"
    with pytest.raises(InputError, match="no scales"):
        doses.to_scipy()


def test_weights_and_losses():
    x, y = noisy(rising)
    y[30] += 8
    for loss in ("huber", "bisquare"):
        robust = fit_spline(x, y, loss=loss)
        assert robust.outliers.tolist() == [30]
        assert_allclose(robust(x), rising(x), atol=0.2)
    assert "row 30" in fit_spline(x, y).notes[0].message
    x, noise = noisy(lambda x: 0 * x, 30, noise=0.05)
    y = np.exp(x / 2) * (1 + noise)
    assert "uneven-noise" in [note.kind for note in fit_spline(x, y).notes]
    for weighting in ("auto", "1/y^2"):
        weighted = fit_spline(x, y, weighting=weighting)
        assert weighted.weighting == weighting
        assert_allclose(weighted(x), np.exp(x / 2), rtol=0.15)


def test_an_absolute_sigma_is_not_fitted_away():
    x, y = noisy(noise=0)
    assert fit_spline(x, y, sigma=10, absolute_sigma=True).effective_dof < 2.1
    precise = fit_spline([1, 2, 3, 4], [1, 3, 2, 5], sigma=0.01, absolute_sigma=True)
    assert precise.interval(2) == pytest.approx((2.98, 3.02), abs=1e-3)


def test_calculus_and_scipy():
    spline = fit_spline(*noisy())
    theirs = spline.to_scipy()
    far = np.append(GRID, [-50, 50])
    assert_allclose(theirs(far), spline(far), atol=1e-9)
    assert_allclose(theirs(far, 1), spline.derivative()(far), atol=1e-9)
    assert_allclose(theirs(far, 2), spline.derivative().derivative()(far), atol=1e-9)
    assert spline.integral(-1, 7).value == pytest.approx(theirs.integrate(-1, 7))
    assert spline(50) - spline(40) == pytest.approx(spline(40) - spline(30))
    with pytest.raises(InputError, match="up to the second"):
        spline.derivative().derivative().derivative()


def test_as_a_calibration():
    x, y = noisy(rising, 12)
    x, y = x.repeat(3), y.repeat(3) + np.random.default_rng(1).normal(0, 0.2, 36)
    spline = fit_spline(x, y)
    found = spline.invert(spline(6.0))
    assert found.x == pytest.approx(6)
    assert spline.interval(found.lower, "prediction")[1] == pytest.approx(spline(6.0))
    assert spline.check(x, y).lack_of_fit.p > 0.01
    assert 0 < spline.limits().decision < 1
    table = spline.table()
    assert table["value"][:2] == pytest.approx([spline.effective_dof, spline(x[0])])
    assert f"{spline.effective_dof:.1f} effective degrees" in str(spline)
    assert plot(spline, x, y).axes


def test_dates_and_gaps():
    days = np.datetime64("2024-01-01") + np.arange(80)
    y = noisy()[1]
    y[5] = np.nan
    dated, plain = (fit_spline(x, y, missing="drop") for x in (days, np.arange(80)))
    assert_allclose(dated(days), plain(np.arange(80)), atol=1e-9)
    assert (dated.dropped, dated.unit) == (1, "days")
    assert np.isnan(plain(np.nan))


@pytest.mark.parametrize("scales", [{}, {"x_scale": "log", "y_scale": "sqrt"}])
def test_export_and_storage(scales, tmp_path):
    x, y = noisy(rising)
    spline, at = fit_spline(x + 2, y, **scales), GRID + 2
    space = {}
    exec(spline.to_source("python"), space)
    assert_allclose(space["spline"](at), spline(at), rtol=1e-12)
    assert_allclose(run_c(spline.to_source("c", "curve"), at, tmp_path), spline(at), rtol=1e-12)
    for model in spline, spline.derivative():
        assert Spline.from_json(model.to_json()) == model == pickle.loads(pickle.dumps(model))


def test_excel():
    spline = fit_spline(*noisy())
    formula = spline.to_source("excel")[1:].replace("^", "**")
    for x in GRID:
        assert eval(formula, {"MIN": min, "MAX": max, "A1": x}) == pytest.approx(spline(x))
    with pytest.raises(InputError, match="too long a formula for Excel"):
        fit_spline(*noisy(count=400, noise=0)).to_source("excel")


def test_memory_does_not_grow_with_rows_times_knots():
    x, y = noisy(count=100_000)
    fit_spline(x[:50], y[:50])  # so that imports are not counted
    tracemalloc.start()
    spline = fit_spline(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * x.nbytes
    assert_allclose(spline(x), np.sin(x), atol=0.02)


def test_compare_names_the_models_of_a_list():
    def line(x, a, b):
        return a + b * x

    x, y = noisy(count=30)
    models = [2, "spline", "a * x", line, Curve(line, start=[0, 1]), lambda x, a: a + 0 * x]
    result = compare(x, y, models)
    assert result.names == ("degree 2", "spline", "a * x", "line", "line (2)", "function")
    assert result.scores == compare(x, y, dict(zip(result.names, models, strict=True))).scores
    assert result.best == "spline"
    assert_allclose(result.models["spline"](x), fit_spline(x, y)(x))
    with pytest.raises(InputTypeError, match="must be a list"):
        compare(x, y, "spline")


def test_compare_refits_a_spline_on_each_fold():
    x, y = noisy(count=12)
    misses = [fit_spline(np.delete(x, i), np.delete(y, i))(x[i]) - y[i] for i in range(12)]
    scores = compare(x, y, ["spline"], folds=LeaveOneOut()).fold_scores["spline"]
    assert_allclose(np.sort(scores), np.sort(np.square(misses)))


def row_of_peaks(x):
    return sum(np.exp(-16 * (x - centre) ** 2) for centre in (1, 2.8, 5, 6.3, 8.5))


@pytest.mark.parametrize("shape", [row_of_peaks, lambda x: np.exp(-0.4 * x) * np.sin(6 * x)])
def test_a_row_of_peaks_or_a_dying_wave_is_no_season(shape):
    x, y = noisy(shape, 100, noise=0.03)
    assert_allclose(fit_spline(x, y)(x), shape(x), atol=0.15)


@pytest.mark.parametrize("count", [100, 1500])
@pytest.mark.parametrize("cycles", [8, 12])
def test_a_clean_wave_is_the_curve(cycles, count):
    def wave(x):
        return np.sin(2 * np.pi * cycles * x / 10)

    x, y = noisy(wave, count, noise=0.06)
    assert np.std(fit_spline(x, y)(x) - wave(x)) < 0.06


def test_a_clean_wave_on_a_strong_trend_is_a_season():
    x, y = noisy(lambda x: 3 * x + np.sin(2.4 * np.pi * x), 144, noise=0.06)
    assert_allclose(fit_spline(x, y)(x), 3 * x, atol=0.5)


def test_a_wave_that_slows_down_is_no_drift():
    def doppler(x):
        return np.sqrt(np.abs(x * (10 - x))) / 10 * np.sin(21 * np.pi / (x + 0.5))

    x, y = noisy(doppler, 300, noise=0.02)
    assert_allclose(fit_spline(x, y)(x[60:-3]), doppler(x[60:-3]), atol=0.06)


def errors_of(kind, random):
    """Return x, and errors about the line y = x that a spline is apt to follow."""
    if kind == "shared":
        shared = random.normal(0, 0.1, 8).repeat(4)
        return np.arange(8.0).repeat(4), shared + random.normal(0, 0.025, 32)
    if kind == "relative":
        x = 2.0 ** np.arange(8)
        return x, x * random.normal(0, 0.02, 8)
    return np.arange(40.0), lfilter([1], [1, -0.6], random.normal(size=40))


@pytest.mark.parametrize("kind", ["shared", "relative", "serial"])
def test_the_band_covers_errors_that_the_spline_follows(kind):
    random, covers = np.random.default_rng(0), []
    for _ in range(30):
        x, errors = errors_of(kind, random)
        lower, upper = fit_spline(x, x + errors).interval(x)
        covers.append((lower < x) & (x < upper))
    assert np.mean(covers) > 0.85


def test_a_widened_band_is_reported_and_stored_and_moves_no_curve():
    x, errors = errors_of("shared", np.random.default_rng(1))
    y = np.sin(x) + errors
    spline, even = fit_spline(x, y), fit_spline(x, y, weighting="even")
    assert_allclose(spline(x), even(x))
    assert (spline.stderr_at(x) > 2 * even.stderr_at(x)).all()
    assert "errors that the curve may have followed" in str(spline)
    assert_allclose(Spline.from_json(spline.to_json()).interval(GRID), spline.interval(GRID))
    assert_allclose(fit_spline(-x, y * 1e90).stderr_at(-x), spline.stderr_at(x) * 1e90, rtol=1e-6)
    for rivals in ["spline"], ["spline", 0]:
        assert_allclose(compare(x, y, rivals).models["spline"].interval(x), spline.interval(x))
    jittered = fit_spline(x + np.linspace(0, 1e-9, len(x)), y)
    assert (jittered.stderr_at(x) > 2 * even.stderr_at(x)).all()
