"""The search reaches parameters of any size, x far from zero, and limits at infinity."""

import numpy as np
import pytest

from polycv import ConvergenceError, fit, fit_curve, fit_each

X = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(0).normal(0, 0.02, 40)


def kinds(found):
    return {note.kind for note in found.notes}


@pytest.mark.parametrize("constant", [1.38e-23, 1.38e23, 1e-70])
@pytest.mark.parametrize("start", [None, [1, 1]])
def test_arrhenius_in_any_unit(constant, start):
    x, y = range(300, 381, 20), [1.1, 2, 3.3, 5.4, 8.1]
    found = fit_curve(f"A*exp(-E/({constant}*x))", x, y, start=start)
    assert found.parameters["E"] / constant == pytest.approx(3.937e-20 / 1.38e-23, rel=1e-3)
    assert (found.sse, found.notes) == (pytest.approx(0.00623, rel=1e-3), ())


@pytest.mark.parametrize("first", [1800, -7200])
def test_logistic_growth_over_years(first):
    y = [5.3, 9.6, 17.1, 31.4, 50.2, 76, 105.7, 131.7]
    found = fit_curve("c/(1+a*exp(-b*x))", first + 20 * np.arange(8), y)
    assert (found.parameters["c"], found.sse) == pytest.approx((183.63, 1.2186), rel=1e-4)


def test_a_sine_on_julian_days():
    y = 2 * np.sin(2 * np.pi * X / 1.3 + 1) + 5 * NOISE
    far, near = fit_curve("sine", 2_459_000 + X, y), fit_curve("sine", X, y)
    assert far.sse == pytest.approx(near.sse, rel=1e-4)
    assert far.parameters["frequency"] == pytest.approx(near.parameters["frequency"], rel=1e-4)


def fast_decay(curves=1):
    """Counts that halve in 1.4 steps. From year zero, their amplitude would be 1e435."""
    means = 50 + 1000 * np.exp(-0.5 * np.arange(25))
    return np.random.default_rng(0).poisson(means[:, None], (25, curves)).squeeze()


@pytest.mark.parametrize(
    ("f", "first", "options"),
    [
        ("exponential", 1990, {}),
        ("b * 2^(x/d) + c", 1_700_000_000, {}),
        (lambda x, a, k, c: a * np.exp(k * x) + c, 1990, {"start": [1, -0.01, 1]}),
        ("exponential", 1990, {"y_scale": "log"}),
        ("exponential", 1990, {"weighting": "poisson"}),
        ("exponential", 1990, {"weighting": "1/y"}),
        ("exponential", 1990, {"sigma": 10, "sigma_x": 0.01}),
    ],
)
def test_a_curve_that_float64_cannot_hold_is_refused(f, first, options):
    with pytest.raises(ConvergenceError, match=f"subtract an origin such as {first} from x$"):
        fit_curve(f, first + np.arange(25), fast_decay(), **options)


@pytest.mark.parametrize("options", [{}, {"y_scale": "log"}])
def test_many_curves_that_float64_cannot_hold_are_refused(options):
    x, y = 1990 + np.arange(25), fast_decay(2)
    fits = fit_each("exponential", x, y, **options)
    assert ["subtract an origin" in reason for reason in fits.failures.values()] == [True, True]
    with pytest.raises(ConvergenceError, match="subtract an origin"):
        fit_each("exponential", x, y, shared=["k"], **options)


def test_a_formula_whose_shape_rests_on_zero_keeps_its_poor_fit():
    found = fit_curve("power", 1990 + X, np.sqrt(X) + NOISE)
    assert found.converged
    assert found.sse > 2 * fit_curve("power", X, np.sqrt(X) + NOISE).sse


def test_a_cubic_that_rounding_hides_says_to_subtract_an_origin():
    cubic = "a+b*x+c*x^2+d*x^3", 60_000 + X / 10, (X / 5 - 1) ** 3 + NOISE
    with pytest.raises(ConvergenceError, match="subtract an origin such as 60000"):
        fit_curve(*cubic)
    assert "origin" in kinds(fit_curve(*cubic, require_convergence=False))


@pytest.mark.parametrize(
    ("name", "x", "y", "most"),
    [
        ("4pl", 0.01 / 2.0 ** np.arange(8), [3, 5, 29, 63, 57, 54, 77, 100], 797.9),
        ("5pl", [0, *0.05 * 2.0 ** np.arange(7)], [265, 107, 104, 71, 61, 59, 36, 44], 306.9),
    ],
)
def test_a_missing_plateau_gives_a_noted_curve(name, x, y, most):
    found = fit_curve(name, x, y)
    assert found.converged
    assert found.sse <= most
    assert "undetermined" in kinds(found)


def test_rounding_in_the_formula_is_not_fitted_to_the_noise():
    x, y = X + 1, (X + 1) ** 1.5 + 5 * NOISE
    found = fit_curve("a + b * (1 - 1 / (1 + (x / m)^h))", x, y)
    assert (np.diff(found(np.linspace(5, 5.01, 50))) > 0).all()


@pytest.mark.slow
def test_a_missing_plateau_on_long_data():
    x = np.random.default_rng(0).uniform(0, 10, 100_000)
    y = x**0.7 + np.random.default_rng(1).normal(0, 0.1, len(x))
    assert fit_curve("4pl", x, y).sse <= np.sum((y - x**0.7) ** 2)


@pytest.mark.parametrize("start", [None, [2, 3, 0.1, 0.5, 0, 0]])
def test_redundant_parameters_stay_near_their_start(start):
    y = 3 * np.exp(-0.5 * X) + 1 + 0.1 * X + NOISE
    found, *again = (fit_curve("a*b*exp(-k*x+d)+c+g*x", X, y, start=start) for _ in range(3))
    assert found.sse == pytest.approx(fit_curve("a*exp(-k*x)+c+g*x", X, y).sse)
    assert all(0.1 < abs(found.parameters[name]) < 10 for name in "abd")
    assert again == [found, found]


@pytest.mark.slow
def test_many_collinear_parameters():
    x = np.linspace(0, 1, 200)
    y = np.sin(5 * x) + np.random.default_rng(0).normal(0, 0.1, 200)
    found = fit_curve("+".join(f"a{i}*x^{i}" for i in range(60)), x, y)
    assert found.sse < np.sum((y - np.sin(5 * x)) ** 2)
    assert found.evaluations < 10_000


@pytest.mark.slow
@pytest.mark.parametrize("ranges", [None, {"a0": (-5, 5), "a1": (None, 1e3)}])
@pytest.mark.parametrize(("seed", "count", "terms"), [(1, 200, 60), (2, 150, 40), (4, 300, 50)])
def test_a_linear_formula_is_as_close_as_any_that_it_holds(seed, count, terms, ranges):
    x = np.linspace(0, 1, count)
    y = np.sin(5 * x) + np.random.default_rng(seed).normal(0, 0.1, count)
    found = fit_curve("+".join(f"a{i}*x^{i}" for i in range(terms)), x, y, ranges=ranges)
    assert found.sse < fit(x, y, 15).sse


def test_like_terms_and_plateaus_come_in_one_order():
    def falling(x, bottom, top, middle, hill):
        return bottom + (top - bottom) / (1 + (x / middle) ** hill)

    for middle in (2, 3, 5):
        found = fit_curve(falling, X + 1, falling(X + 1, -2, 9, middle, 3))
        assert list(found.parameters.values()) == pytest.approx([-2, 9, middle, 3])
        found = fit_curve("a*exp(-k*x) + b*exp(-r*x)", X, np.exp(-X / 4) + middle * np.exp(-2 * X))
        assert list(found.parameters.values()) == pytest.approx([middle, 2, 1, 0.25])


def test_a_bounded_amplitude_takes_the_peak_and_not_the_deeper_dip():
    y = np.exp(-4 * (X - 2) ** 2) - 3 * np.exp(-4 * (X - 7) ** 2) + NOISE
    found = fit_curve("h * exp(-4 * (x - m)^2)", X, y, ranges={"h": (0, None)})
    assert found.parameters == pytest.approx({"h": 1, "m": 2}, rel=0.03)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a, k: a * np.exp(-k * x) / np.exp(-k * x).sum(),
        lambda x, a, k: a * np.cumsum(np.exp(-k * x)),
        lambda x, a, k: a * np.exp(-max(k, 0.01) * x),
    ],
)
def test_functions_that_do_not_broadcast(f):
    assert fit_curve(f, X, f(X, 3, 0.4)).parameters == pytest.approx({"a": 3, "k": 0.4})


def test_a_wave_on_even_x_is_never_taken_for_its_alias():
    for frequency in np.linspace(0.2, 1.6, 8):
        found = fit_curve("sine", X, np.sin(2 * np.pi * frequency * X + 1) + 5 * NOISE)
        assert found.parameters["frequency"] == pytest.approx(frequency, abs=0.02)


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_a_peak_is_found_though_the_first_guesses_all_miss_it(seed, monkeypatch):
    def peak(x, height, centre, width, base):
        return height * np.exp(-(((x - centre) / width) ** 2) / 2) + base

    seeded = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda _: seeded(seed))
    found = fit_curve(peak, 650 + 2.5 * X, peak(X, 1, 2, 0.8, 2) + NOISE)
    assert found.parameters["centre"] == pytest.approx(655, abs=0.1)
