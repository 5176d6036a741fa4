"""Standard errors, intervals, inverses and derivatives."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from polycv import InputError, PolycvError, fit
from tests import oracle, reference
from tests.reference import as_printed
from tests.spreads import SPREADS, sample

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", *(f"Wampler{i}" for i in range(1, 6))]


def published(name):
    return reference.answers("real/published.json")[name]


@pytest.mark.parametrize("name", NIST)
def test_nist_to_ten_digits(name, solver):
    case = reference.answers("nist-linear/certified.json")[name]
    x, y = reference.columns(f"nist-linear/{name}.csv")
    options = {"through_origin": not case["intercept"], "weighting": "even"}
    model = fit(x, y, case["degree"], solver=solver, **options)
    rounding = 1e-15 * y.max() * (float(case["residual_sd"]) == 0)
    assert_allclose(model.stderr[case["powers"]], np.array(case["sd"], float), 1e-10, rounding)
    assert_allclose(model.residual_sd, float(case["residual_sd"]), 1e-10, rounding)
    assert_allclose(model.r_squared, float(case["r2"]), 1e-10)


@pytest.mark.parametrize("name", ["iso28037_equal", "iso28037_unequal"])
def test_iso_28037(name):
    x, y, sigma = reference.columns(f"real/{name}.csv")
    model, case = fit(x, y, 1, sigma=sigma, absolute_sigma=True), published(name)
    found = [*model.coefficients, *model.stderr, model.covariance[0, 1], model.sse]
    assert found == list(
        map(as_printed, [*case["weights"], *case["sd"], case["cov"], case["chi2"]])
    )


def test_gum_thermometer():
    t, b = reference.columns("real/gum_h3.csv")
    model, case = fit(t - 20, b, 1), published("gum_h3")
    at_30 = model(10), np.sqrt([1, 10] @ model.covariance @ [1, 10])
    found = [*model.coefficients, *model.stderr, model.sse, *at_30]
    assert found == list(
        map(as_printed, [*case["weights"], *case["sd"], case["rss"], *case["at_30"]])
    )


def test_massart_and_din():
    model = fit(*reference.columns("real/massart97ex1.csv"), 1)
    for case in published("massart97ex1")["inverse"]:
        guess = model.invert(float(case["y"][0]), replicates=len(case["y"]), method="wald")
        assert [guess.x, guess.stderr, guess.upper - guess.x] == list(
            map(as_printed, case["chemcal"])
        )
    guess = fit(*reference.columns("real/din32645.csv"), 1).invert(3500, level=0.99, method="wald")
    assert guess.x - guess.lower == as_printed(published("din32645")["inverse"][0]["half_width"])


@pytest.mark.parametrize("absolute", [False, True])
def test_covariance_is_scipys(absolute):
    x, y = sample("uniform", 30)
    sigma = np.linspace(0.1, 0.5, 30)
    options = {"sigma": sigma, "absolute_sigma": absolute}
    _, expected = curve_fit(lambda x, a, b, c: a + b * x + c * x * x, x, y, **options)
    assert_allclose(fit(x, y, 2, weighting="even", **options).covariance, expected, rtol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_match_statsmodels_and_ignore_a_shift(weighted):
    x, at = np.arange(40) / 16, np.array([-1, 0.5, 1, 2, 4])
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 40)
    sigma, new = (1 + x, 1 + at**2) if weighted else (None, None)
    ols = sm.WLS(y, np.vander(x, 4), weights=sigma**-2 if weighted else 1).fit()
    expected = ols.get_prediction(np.vander(at, 4), weights=new**-2 if weighted else 1)
    for shift in (0, 1e9):
        model = fit(x + shift, y, 3, sigma=sigma)
        for kind in ("confidence", "prediction"):
            found = model.interval(at + shift, kind, 0.9, new)
            assert_allclose(found, expected.conf_int(kind == "prediction", 0.1).T, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("absolute", [False, True])
def test_intervals_cover_at_their_level(absolute):
    random, x, covered = np.random.default_rng(0), np.linspace(0, 1, 7), []
    for _ in range(600):
        y = 3 * x + x * x + random.normal(0, 0.02, 7)
        model = fit(x, y, 2, sigma=0.02, absolute_sigma=absolute)
        reading = 1.75 + random.normal(0, 0.02)
        guess = model.invert(reading, level=0.9, sigma=0.02)
        intervals = (model.interval(0.5, kind, 0.9, 0.02) for kind in ("confidence", "prediction"))
        checks = zip((*intervals, (guess.lower, guess.upper)), (1.75, reading, 0.5), strict=True)
        covered.append([lower <= truth <= upper for (lower, upper), truth in checks])
    assert_allclose(np.mean(covered, axis=0), 0.9, atol=0.035)


def test_no_degrees_of_freedom():
    model = fit([0, 1], [1, 3], 1)
    for ask in ("stderr", "covariance", "residual_sd", "interval(0)", "invert(2)"):
        with pytest.raises(InputError, match="degrees of freedom"):
            eval(f"model.{ask}")
    assert "1 + 2*x" in str(model)
    known = fit([0, 1], [1, 3], 1, sigma=0.5, absolute_sigma=True)
    assert known.interval(0) == pytest.approx((1 - 0.979982, 1 + 0.979982), abs=1e-6)


def test_answers_have_the_shape_of_the_question():
    x, y = sample("uniform", 30)
    model, grid = fit(x, y + 9 * x, 2), np.linspace(-0.5, 0.5, 6).reshape(2, 3)
    assert {type(v) for v in (model(0), *model.interval(0), model.invert(0).stderr)} == {float}
    assert model(grid).shape == model.interval(grid)[1].shape == (2, 3)
    assert_allclose(model.invert(model(grid)).x, grid)
    assert model([]).shape == model.invert([]).x.shape == (0,)


@pytest.mark.slow
@pytest.mark.parametrize("spread", SPREADS)
def test_invert_finds_every_solution(spread):
    x, y = sample(spread, 40)
    model, marks = fit(x, y, 5), np.unique(x)
    probe = np.unique(np.linspace(marks[:-1], marks[1:], 400))
    for reading in np.quantile(y, [0.3, 0.8]):
        [crossings] = np.diff(model(probe) > reading).nonzero()
        if len(crossings) > 1:
            with pytest.raises(InputError, match=f"has {len(crossings)} solutions"):
                model.invert(reading)
        for low, high in zip(probe[crossings], probe[crossings + 1], strict=True):
            found = model.invert(reading, within=(low, high)).x
            step = 4 * np.spacing(found) + 1e-9 * (high - low)
            assert (model(found - step) - reading) * (model(found + step) - reading) <= 0


def test_invert_names_none_or_several():
    x = np.linspace(-2, 2, 9)
    model = fit(x, x * x, 2)
    with pytest.raises(InputError, match=r"1 at position 1 has 2 solutions .*: -1, 1; .*within"):
        model.invert([0, 1])
    with pytest.raises(InputError, match=r"no solution for x from -2 to 2.*widen"):
        model.invert(9)
    assert model.invert([1, 9, 1e10], within=(0, np.inf)).x == pytest.approx([1, 3, 1e5])
    assert model.invert(4, within=(-2, 0)).x == -2
    assert model.invert(1e10, within=(None, 0)).x == pytest.approx(-1e5)


def test_invert_accepts_the_ends_of_the_range():
    x = np.linspace(0.1, 0.7, 7)
    assert_allclose(fit(x, 0.3 * x + 0.1, 1).invert(0.3 * x + 0.1).x, x)


@pytest.mark.parametrize("spread", SPREADS)
def test_derivative_is_exact(spread):
    x, y = sample(spread, 40)
    w = oracle.weights(x, y, 6)
    exact = [float(sum(j * c * Fraction(v) ** (j - 1) for j, c in enumerate(w) if j)) for v in x]
    assert_allclose(fit(x, y, 6).derivative()(x), exact, rtol=1e-8)


def test_derivatives_carry_their_uncertainty():
    model = fit(*sample("uniform", 40), 3)
    slope = model.derivative()
    assert_allclose(slope.coefficients, model.coefficients[1:] * [1, 2, 3])
    assert_allclose(slope.stderr, model.stderr[1:] * [1, 2, 3])
    assert slope(slope.invert(0, within=(0, 1)).x) == pytest.approx(0, abs=1e-14)
    assert slope.derivative().derivative().derivative().coefficients.tolist() == [0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ("plain([1, float('inf')])", "position 1 is infinite"),
        ("plain('1')", "text"),
        ("plain.interval(1, 'both')", "kind must be"),
        ("plain.interval(1, level=95)", "between 0 and 1"),
        ("plain.interval(1, 'prediction', sigma=2)", "had no sigma"),
        ("weighted.interval(1, 'prediction')", "pass its sigma"),
        ("weighted.interval([1, 2, 3], 'prediction', sigma=[1, 2])", "shape"),
        ("weighted.invert(2)", "pass its sigma"),
        ("plain.invert(2, replicates=0)", "positive"),
        ("plain.invert(2, replicates=1.5)", "whole"),
        ("plain.invert(2, within=(3, 1))", "low below high"),
        ("plain.derivative().invert(1)", "constant"),
        ("plain.derivative().interval(1, 'prediction')", "not measured"),
    ],
)
def test_bad_questions(ask, message):
    data = [0, 1, 2, 3], [0, 1, 2.5, 3], 1
    with pytest.raises(PolycvError, match=message):
        eval(ask, {"plain": fit(*data), "weighted": fit(*data, sigma=1)})


@pytest.mark.slow
def test_rounding_makes_no_turning_points_and_hides_none():
    for n in range(5, 40):
        x = np.linspace(0, 10, n)
        assert_allclose(fit(x, x + x**3, 3).invert(x + x**3).x, x, atol=1e-11)
        hill = fit(x, np.sin(x / 3) + 0.01 * np.cos(n * x), 2)
        top = hill.derivative().invert(0).x
        assert hill.invert(hill(top)).x == pytest.approx(top, rel=1e-6)


def test_one_standard_and_the_origin():
    model = fit([10, 10, 10], [4.9, 5, 5.1], 1, through_origin=True)
    assert model.invert([2.5, 5]).x == pytest.approx([5, 10])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_slopes_beyond_float64(scale):
    model = fit(np.arange(9) * scale, np.arange(9) / scale, 1)
    for ask in (model.derivative, lambda: model.invert(1 / scale)):
        with pytest.raises(PolycvError, match="rescale"):
            ask()


@pytest.mark.parametrize("sign", [1, -1])
def test_an_export_follows_the_model_past_the_pole_of_a_reciprocal(sign):
    model = fit([1, 2, 3, 4], sign * np.array([1 / 3, 1 / 2, 1, 50]), 1, y_scale="reciprocal")
    exported = {}
    exec(model.to_source("python"), exported)
    assert exported["polynomial"](9) == model(9) == sign * np.inf
    assert exported["polynomial"](2) == pytest.approx(model(2))
