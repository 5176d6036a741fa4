"""Profile limits, derived quantities and derivatives."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from polycv import FORMULAS, CurveFit, InputError, fit, fit_curve
from polycv.models.formula.text import parse
from tests import reference

DAYS, DEMAND = [1, 2, 3, 4, 5, 7], [8.3, 10.3, 19, 16, 15.6, 19.8]
X = np.linspace(1, 10, 20)
NOISE = np.random.default_rng(0).normal(0, 0.05, 20)
DOSES = np.geomspace(0.1, 100, 20)


@pytest.fixture(scope="module")
def oxygen():
    return fit_curve("A*(1-exp(-k*x))", DAYS, DEMAND)


def limits(table):
    return np.column_stack((table["lower"], table["upper"]))


def cut(curve, level=0.95):
    return curve.sse * (1 + stats.t.ppf((1 + level) / 2, curve.dof) ** 2 / curve.dof)


def test_the_oxygen_demand_of_bates_and_watts(oxygen):
    assert_allclose(limits(oxygen.table()), [[14.05, 38.46], [0.1314, 1.808]], rtol=2e-4)
    wald = oxygen.table(method="wald")
    assert_allclose(limits(wald)[1], [-0.0327, 1.0949], atol=1e-4)
    assert (oxygen.table()["method"][0], wald["method"][0]) == ("profile", "wald")


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_a_fit_held_at_a_limit_reaches_the_cut(level):
    table = reference.table("ryegrass")
    curve = fit_curve("4pl", table.conc, table.rootl)
    for name, ends in zip(curve.parameters, limits(curve.table(level)), strict=True):
        for end in ends:
            held = fit_curve("4pl", table.conc, table.rootl, ranges={name: (end, end)})
            assert held.sse == pytest.approx(cut(curve, level), rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"sigma": X}, {"sigma": 0.1, "absolute_sigma": True}, {"weighting": "1/x"}],
    ids=str,
)
@pytest.mark.parametrize("size", [1e-150, 1, 1e150])
def test_a_linear_model_has_walds_limits(options, size):
    y = size * (0.01 + X + NOISE)
    options = options | ({"sigma": size * options["sigma"]} if "sigma" in options else {})
    curve, line = fit_curve("a + b*x", X, y, **options), fit(X, y, 1, **options)
    assert_allclose(limits(curve.table()), limits(line.table()), rtol=1e-4)
    at_five = curve.derived("a + 5b")
    assert_allclose((at_five.lower, at_five.upper), line.interval(5), rtol=1e-5)


def test_many_rows_have_limits_near_walds():
    x = np.linspace(0, 5, 1500)
    curve = fit_curve("exponential", x, np.random.default_rng(0).normal(3 * np.exp(-x) + 1, 0.05))
    assert_allclose(limits(curve.table()), limits(curve.table(method="wald")), rtol=1e-4)


def test_correlated_noise_widens_the_cut():
    x, shocks = np.linspace(0, 5, 200), np.random.default_rng(0).normal(0, 0.02, 219)
    y = 3 * np.exp(-x) + np.convolve(shocks, np.ones(20), "valid") / 4
    curve = fit_curve("a * exp(-k*x)", x, y)
    textbook = fit_curve("a * exp(-k*x)", x, y, weighting="even")
    assert (np.diff(limits(curve.table())) > 2 * np.diff(limits(textbook.table()))).all()
    assert_allclose(limits(curve.table()), limits(curve.table(method="wald")), rtol=5e-3)


def test_limits_keep_to_the_ranges():
    table = fit_curve("a + b*x + c", X, X + NOISE, ranges={"a": (0, 0.02), "c": (0, 0)}).table()
    assert limits(table)[[0, 2]].tolist() == [[0, 0.02], [0, 0]]


def test_an_exact_fit_keeps_to_the_ranges_too():
    table = fit_curve("4pl", DOSES, np.full(20, 3.0)).table()
    assert limits(table)[2].tolist() == [0, math.inf]


def test_only_the_ratio_is_known_far_below_saturation():
    y = 2 * X + 0.002 * X**2 + NOISE
    curve = fit_curve("michaelis-menten", X, y, weighting="even")
    table, ratio = curve.table(), curve.derived("vmax / km")
    assert table["upper"].tolist() == [math.inf, math.inf]
    for name, end in zip(curve.parameters, table["lower"], strict=True):
        held = fit_curve(curve.formula, X, y, ranges={name: (end, end)})
        assert held.sse == pytest.approx(cut(curve), rel=1e-3)
    assert 1.99 < ratio.lower < ratio.value < ratio.upper < 2.04


def test_redundant_parameters_have_no_limits():
    table = fit_curve("a + b + c*x", X, 1 + X + NOISE, start=[1, 1, 1]).table()
    assert limits(table)[:2].tolist() == [[-math.inf, math.inf]] * 2
    assert np.isfinite(limits(table)[2]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "x", "truth", "noise"),
    [
        ("4pl", np.geomspace(0.01, 3, 8).repeat(2), [5, 100, 10, 1.2], 1.5),
        ("michaelis-menten", np.linspace(0.5, 6, 8), [100, 50], 0.4),
        ("logistic", np.linspace(0, 7, 12), [100, 0.5, 10], 0.6),
    ],
)
def test_limits_cover_where_a_plateau_is_missing(name, x, truth, noise):
    samples = np.random.default_rng(1).normal(parse(FORMULAS[name])(x, *truth), noise, (25, len(x)))
    lower, upper = np.array([limits(fit_curve(name, x, y).table()) for y in samples]).T
    truth = np.array(truth)[:, None]
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.9
    assert name == "logistic" or lower[-1].min() >= 0


def test_a_function_of_single_numbers_has_the_same_limits(oxygen):
    curve = fit_curve(lambda x, A, k: A * (1 - math.exp(-k * x)), DAYS, DEMAND, start=[20, 0.5])
    assert_allclose(limits(curve.table()), limits(oxygen.table()), rtol=1e-4)


def test_limits_are_found_on_first_use_and_kept():
    calls = []
    curve = fit_curve(lambda x, a, b: calls.append(1) or a * x**b, X, X + NOISE, start=[1, 1])
    fitted = len(calls)
    curve.table()["lower"][:] = 0
    profiled = len(calls)
    assert curve.table()["lower"].all()
    assert fitted < profiled == len(calls)


def test_json_keeps_the_usual_limits(oxygen):
    opened = CurveFit.from_json(oxygen.to_json())
    for model in (opened, CurveFit.from_json(opened.to_json()), pickle.loads(pickle.dumps(opened))):
        assert_allclose(limits(model.table()), limits(oxygen.table()), rtol=0)
    assert opened.table(0.9)["method"].tolist() == ["wald", "wald"]
    wald = opened.derived("k")
    assert wald.method == "wald"
    assert_allclose((wald.lower, wald.upper), limits(oxygen.table(method="wald"))[1])


@pytest.mark.parametrize(
    "quantity", ["LN(2)/k", lambda k: math.log(2) / k, lambda **p: np.log(2) / p["k"]]
)
def test_a_half_life_has_the_limits_of_its_rate(oxygen, quantity):
    found, k = oxygen.derived(quantity), oxygen.parameters["k"]
    assert found.value == pytest.approx(math.log(2) / k)
    assert found.stderr == pytest.approx(found.value * oxygen.stderr["k"] / k)
    assert_allclose((found.upper, found.lower), math.log(2) / limits(oxygen.table())[1], rtol=1e-4)


def test_a_product_has_the_limits_that_it_has_as_a_parameter(oxygen):
    found, table = oxygen.derived("A*k"), fit_curve("r/k*(1-exp(-k*x))", DAYS, DEMAND).table()
    assert_allclose((found.lower, found.upper), limits(table)[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ("A * x", "no parameter 'x'"),
        (lambda rate: rate, "no parameter 'rate'"),
        ("2 * pi", "uses none"),
        ("log(-k)", "finite"),
        (lambda A, k: [A, k], "one finite number"),
        ("open(k)", "none of the functions"),
    ],
)
def test_bad_quantities(oxygen, quantity, message):
    with pytest.raises(InputError, match=message):
        oxygen.derived(quantity)


@pytest.mark.parametrize(
    ("name", "truth"),
    [("4pl", [9, 1, 3, 1.5]), ("5pl", [1, 9, 3, 2, 0.4]), ("michaelis-menten", [8, 3])],
)
@pytest.mark.parametrize("percent", [10, 50, 90])
def test_effective_doses(name, truth, percent):
    curve = fit_curve(name, DOSES, parse(FORMULAS[name])(DOSES, *truth) + NOISE)
    dose, wanted = (
        curve.effective_dose(percent),
        curve(0) + (curve(1e40) - curve(0)) * percent / 100,
    )
    assert dose.value == pytest.approx(optimize.brentq(lambda x: curve(x) - wanted, 0, 1e3))
    assert 0 < dose.lower < dose.value < dose.upper
    assert dose.upper - dose.lower == pytest.approx(4.25 * dose.stderr, rel=0.1)


def test_effective_doses_that_have_no_meaning(oxygen):
    with pytest.raises(InputError, match="use derived or invert"):
        oxygen.effective_dose(50)
    for percent in (0, 100):
        with pytest.raises(InputError, match="percent"):
            fit_curve("michaelis-menten", DAYS, DEMAND).effective_dose(percent)


@pytest.mark.parametrize("f", ["a * exp(-k*x)", lambda x, a, k: a * np.exp(-k * x)])
@pytest.mark.parametrize("scale", ["linear", "log"])
def test_derivatives(f, scale):
    curve = fit_curve(f, X, 5 * np.exp(-X / 3) * (1 + NOISE), y_scale=scale, weighting="even")
    slope, k = curve.derivative(), curve.parameters["k"]
    assert_allclose(slope(X), -k * curve(X), rtol=1e-8)
    assert_allclose(slope.derivative()(X), k * k * curve(X), rtol=1e-4)
    at_two, (lower, upper) = curve.derived("-k * a * exp(-2k)"), slope.interval(2)
    assert (upper - lower) / 2 == pytest.approx(stats.t.ppf(0.975, 18) * at_two.stderr, rel=1e-3)
    assert slope.invert(slope(2)).x == pytest.approx(2)
    assert CurveFit.from_json(slope.to_json(), None if slope.formula else f)(2) == slope(2)
    assert "Derivative" in str(slope)
    with pytest.raises(InputError, match="not measured"):
        slope.interval(2, "prediction")


def test_a_quantity_of_a_parameter_that_ran_away_is_unknown():
    curve = fit_curve("a*(1 - exp(-k*x))", 1950 + np.arange(6.0), [2.2, 1.9, 2.1, 2.05, 2, 1.9])
    assert curve.derived("a/k").stderr == np.inf


def least_deviance(deviance, start, i, value):
    def held(rest):
        return deviance(np.insert(rest, i, value))

    options = {"xatol": 1e-7, "fatol": 1e-9}
    return optimize.minimize(held, np.delete(start, i), method="Nelder-Mead", options=options).fun


PEAK = [0, 0, 1, 0, 1, 2, 7, 4, 11, 15, 16, 10, 9, 1, 1, 1, 0, 0, 0, 0]
TRIALS = np.array([49, 50, 48, 46, 49, 50])


@pytest.mark.parametrize(
    ("text", "x", "y", "trials"),
    [
        ("a * exp(-0.5 * ((x - m) / s)^2)", np.arange(20.0), PEAK, None),
        ("a * exp(-0.5 * ((x - m) / s)^2) + c", np.arange(20.0), PEAK, None),
        ("a * exp(-k * x)", np.arange(8.0), [9, 4, 4, 0, 1, 0, 0, 0], None),
        ("1 / (1 + (d / x)^b)", [1, 2.6, 3.8, 5.1, 7.7, 10.2], [0, 6, 16, 24, 42, 44], TRIALS),
    ],
)
def test_the_limits_of_counts_cut_the_deviance(text, x, y, trials):
    options = {"weighting": "poisson"} if trials is None else {"trials": trials}
    curve = fit_curve(text, x, y, ranges={"c": (0, None)} if "c" in text else None, **options)

    def deviance(point):
        if text.endswith("c") and point[-1] < 0:
            return 1e9
        mean = parse(text)(np.array(x), *point)
        law = stats.poisson if trials is None else stats.binom
        return -2 * law.logpmf(y, *([mean] if trials is None else [trials, mean])).sum()

    table = curve.table()
    for i, ends in enumerate(limits(table)):
        for end in ends[ends != 0]:
            start = table["value"] + 0.01
            rise = least_deviance(deviance, start, i, end) - deviance(table["value"])
            assert rise == pytest.approx(stats.chi2.ppf(0.95, 1), rel=5e-3)


def test_overdispersion_widens_the_cut_of_the_deviance():
    y = np.random.default_rng(0).negative_binomial(20, 20 / (20 + 2000 * np.exp(-X / 5)))
    curve = fit_curve("a * exp(-k*x)", X, y, weighting="poisson")
    assert curve.sse > 5 * curve.dof
    assert_allclose(limits(curve.table()), limits(curve.table(method="wald")), rtol=0.03)


@pytest.mark.parametrize("held", [0.0, 0.5])
def test_a_quantity_of_held_parameters_has_no_width(held):
    y = [8.6, 4.4, 2.6, 1.4, 1.0]
    twice = fit_curve("a*exp(-k*x) + c", range(5), y, ranges={"c": (held, held)}).derived("2*c")
    assert twice.lower == twice.value == twice.upper == 2 * held


def test_a_faint_second_derivative_has_an_integral():
    x = np.arange(1.0, 31)
    slope = fit_curve("a*x^2 + b", x, 1e-4 * x**2 + 10 + 1e-5 * np.sin(9 * x)).derivative()
    area = slope.derivative().integral(1, 30)
    assert area.value == pytest.approx(slope(30) - slope(1), rel=1e-2)
