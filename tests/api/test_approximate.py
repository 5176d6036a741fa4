"""The polynomial of the lowest degree that meets a stated error."""

import math
import pickle
import re

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from polycv import InputError, Polynomial, approximate, fit, plot
from tests import reference


def least_error(x, y, degree, relative=False):
    """The same problem as a linear programme."""
    units = np.abs(y) if relative else np.ones(len(y))
    columns = chebvander(2 * (x - x.min()) / np.ptp(x) - 1, degree) / units[:, None]
    ones = np.ones((len(x), 1))
    rows = np.block([[columns, -ones], [-columns, -ones]])
    cost = np.append(np.zeros(degree + 1), 1)
    return linprog(cost, rows, np.append(y / units, -y / units), bounds=(None, None)).fun


@pytest.fixture(scope="module")
def sine():
    return approximate((0, math.pi / 2), math.sin, degree=5)


def test_the_sine(sine):
    assert sine.max_error == pytest.approx(7.0685e-6, abs=5e-11)
    assert approximate((0, math.pi / 2), np.sin, max_error=7.07e-6).degree == 5
    assert approximate((0, math.pi / 2), np.sin, max_error=7.06e-6).degree == 6


def test_a_thermocouple():
    celsius, millivolts = reference.columns("real/its90_type_k.csv")
    kept = celsius >= -200
    model = approximate(millivolts[kept], celsius[kept], max_error=0.5)
    assert (model.degree, model.notes) == (13, ())
    assert model.max_error == np.abs(model(millivolts[kept]) - celsius[kept]).max()


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("scatter", [0, 1e-3, 0.05, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_unsorted_replicates_agree_with_a_linear_programme(seed, scatter, relative):
    random = np.random.default_rng(seed)
    x = random.choice(random.uniform(0, 3, 25), 70)
    y = (2 + np.sin(3 * x) + scatter * random.uniform(-1, 1, 70)) * (-1) ** seed
    for degree in (0, 1, 4, 9):
        model = approximate(x, y, degree=degree, relative=relative)
        assert model.max_error == pytest.approx(least_error(x, y, degree, relative), abs=2e-7)
        assert model == approximate(x[::-1], y[::-1], degree=degree, relative=relative)


@pytest.mark.parametrize("seed", range(4))
def test_a_higher_degree_is_never_worse_on_ties(seed):
    y = np.random.default_rng(seed).integers(1, 4, 150)
    model = approximate(np.geomspace(1e-5, 1, 150), y, degree=25)
    assert (model.degree, model.max_error) == (25, pytest.approx(1))


def test_replicates_set_a_floor():
    x = np.arange(8.0).repeat(2)
    y = x**2 + np.tile([-0.25, 0.25], 8)
    model = approximate(x, y, max_error=0.26)
    assert (model.degree, model.max_error) == (2, pytest.approx(0.25))
    with pytest.raises(InputError, match=r"rows at x = 0 differ.* 0\.25"):
        approximate(x, y, max_error=0.2)


@pytest.mark.parametrize("degree", [0, 1, 3, 7])
def test_exact_polynomials(degree):
    exact = np.polynomial.Polynomial(np.arange(1.0, degree + 2))
    x = np.linspace(-1, 1, 21)
    for given in ((x, exact(x)), ((-1, 1), exact)):
        assert_allclose(approximate(*given, max_error=1e-10).coefficients, exact.coef)
        assert approximate(*given, degree=degree + 3).max_error < 1e-12


@pytest.mark.parametrize("power", [2, 5, 8])
def test_even_and_odd_functions_gain_at_every_other_degree(power):
    least = 2.0 ** (1 - power)  # Chebyshev's theorem
    for degree in (power - 2, power - 1):
        model = approximate((-1, 1), lambda x: x**power, degree=degree)
        assert model.max_error == pytest.approx(least, rel=1e-8)
    assert approximate((-1, 1), lambda x: x**power, max_error=least * 1.01).degree == power - 2


@pytest.mark.parametrize(
    ("function", "ends", "options"),
    [
        (lambda x: math.sqrt(abs(x - 0.3)), (0, 1), {"degree": 9}),
        (lambda x: 1.0 if x > 0.3 else 0.0, (0, 1), {"degree": 4}),
        (math.sqrt, (0, 1), {"max_error": 0.01}),
        (lambda x: 1 / (1 + 25 * x * x), (-1, 1), {"max_error": 1e-3}),
        (math.exp, (0, 1), {"max_error": 1e-14}),
        (math.exp, (-8, 8), {"max_error": 1e-5, "relative": True}),
        (lambda x: x / (1 + x), (1e-3, 1e3), {"max_error": 1e-3, "x_scale": "log"}),
        (math.log, (2, 9), {"max_error": 1e-6, "x_scale": "reciprocal"}),
        (lambda year: math.exp((year - 2000) / 10), (1990, 2030), {"max_error": 1e-9}),
        (lambda x: 3, (0, 1), {"max_error": 1e-9}),
    ],
)
def test_the_error_holds_between_any_points(function, ends, options):
    model = approximate(ends, function, **options)
    x = np.append(np.random.default_rng(0).uniform(*ends, 50_000), [*ends, 0.3]).clip(*ends)
    y = np.array([function(each) for each in x.tolist()])
    worst = (np.abs(model(x) - y) / (y if options.get("relative") else 1)).max()
    assert worst <= model.max_error <= options.get("max_error", math.inf)
    assert model.max_error == pytest.approx(worst, rel=1e-3, abs=5e-15)


def test_years_dates_and_dilutions():
    steps = np.arange(40)
    y = np.sin(steps / 6)
    plain = approximate(steps, y, max_error=1e-7)
    days = np.datetime64("2024-01-01") + steps
    for x in (1990 + steps, days, 17 * 10**17 + steps):
        model = approximate(x, y, max_error=1e-7)
        assert (model.degree, model.max_error) == (plain.degree, pytest.approx(plain.max_error))
    doses = 3.0 ** -np.arange(14)
    for scale in ("linear", "log"):
        model = approximate(doses, np.sqrt(doses), max_error=1e-3, relative=True, x_scale=scale)
        assert_allclose(model(doses), np.sqrt(doses), rtol=1e-3)
        assert [note.kind for note in model.notes] == (["swings"] if scale == "linear" else [])


def test_a_function_of_dates():
    start, end = np.datetime64("2024-01-01"), np.datetime64("2024-01-31")
    model = approximate(
        (start, end), lambda day: np.sin((day - start) / np.timedelta64(9, "D")), degree=5
    )
    same = approximate((0, 30), lambda day: np.sin(day / 9), degree=5)
    assert model.max_error == pytest.approx(same.max_error)


def test_the_best_error_is_given_if_no_degree_will_do():
    with pytest.raises(InputError, match=r"no degree up to 40.*best is 0\.00700\d*, at degree 40"):
        approximate((-1, 1), abs, max_error=1e-4)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2, 4], {}, "either max_error"),
        ([1, 2, 3], [1, 2, 4], {"max_error": 1, "degree": 1}, "either max_error"),
        ([1, 2, 3], [1, 2, 4], {"max_error": 0}, "above 0"),
        ([1, 2, 2], [1, 2, 4], {"degree": 2}, "needs 3 distinct"),
        ([1, 2, 3], [1, None, 4], {"degree": 1}, "row 1 is missing"),
        ([1, 2, 3], [1, 2, 4], {"degree": 1, "x_scale": "auto"}, "x_scale must be"),
        ([1, 2, 3], [1, 0, 4], {"degree": 1, "relative": True}, "row 1 is 0"),
        ([1, 1, 3], [1, -1, 4], {"degree": 1, "relative": True}, "both signs"),
        ((0, 1), math.sin, {"degree": 1, "relative": True}, "0 at or near x = 0,"),
        ((1, 4), math.sin, {"degree": 1, "relative": True}, r"0 at or near x = 3\.1415"),
        ((0, 1), lambda x: (x - 0.3) ** 2, {"degree": 1, "relative": True}, r"near x = 0\.3"),
        ((0, 1), math.log, {"degree": 1}, "raised ValueError.* at x = 0"),
        ((0, 1), np.log, {"degree": 1}, "is -inf at x = 0"),
        ((0, 1), np.exp, {"degree": 1, "x_scale": "log"}, "cannot take"),
        ((0, 1), np.exp, {"degree": 1, "missing": "drop"}, "rows of a table"),
        ((1, 0), np.exp, {"degree": 1}, "low below high"),
        ([0, 1, 2], np.exp, {"degree": 1}, "low below high"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(InputError, match=message):
        approximate(x, y, **options)


def test_incomplete_rows_are_counted():
    model = approximate([0, 1, 2, 3], [0, 1, 0, None], max_error=0.5, missing="drop")
    assert (model.degree, model.max_error, model.dropped) == (0, 0.5, 1)


def test_it_is_a_polynomial(sine):
    assert fit([0, 1], [0, 1], 1).max_error is None
    assert sine.derivative().max_error is None
    assert sine.derivative()(0.5) == pytest.approx(math.cos(0.5), abs=1e-4)
    assert sine.invert(0.5).x == pytest.approx(math.pi / 6, abs=1e-5)
    assert list(sine.invert([0.5]).table()) == ["reading", "x", "status"]
    assert sine.check([0.5], [math.sin(0.5)]).recovery == pytest.approx(100, abs=0.01)
    assert list(sine.table()) == ["term", "value"]
    area = sine.integral(math.pi / 2, 0)
    assert area.value == pytest.approx(-1, abs=1e-5)
    assert pickle.loads(pickle.dumps(area)) == area
    assert repr(area.value) in str(area)


def test_the_report_states_the_error_and_keeps_to_it():
    model = approximate((0, 1), np.exp, max_error=1e-8)
    stated = float(re.search(r"largest error anywhere in that range is (\S+)\.$", str(model))[1])
    assert model.max_error <= stated < model.max_error * 1.0001
    x = np.linspace(0, 1, 1001)
    printed = eval(model.equation().removeprefix("y = ").replace("^", "**"))
    assert np.abs(printed - np.exp(x)).max() < 1.02 * stated


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.interval(1),
        lambda model: model.interval(1, "prediction", sigma=1),
        lambda model: model.derivative().interval(1),
        lambda model: model.stderr,
        lambda model: model.covariance,
        lambda model: model.stderr_at(1),
        lambda model: model.r_squared,
        lambda model: model.sse,
        lambda model: model.limits(),
        lambda model: model.invert(0.5).lower,
        lambda model: model.invert(0.5, replicates=3),
        lambda model: model.integral(0, 1).stderr,
    ],
)
def test_it_has_no_statistics(sine, ask):
    for model in (sine, Polynomial.from_json(sine.to_json())):
        with pytest.raises(InputError, match="approximate, which takes y as exact"):
            ask(model)


def test_it_is_stored_with_its_error(sine):
    for copy in (Polynomial.from_json(sine.to_json()), pickle.loads(pickle.dumps(sine))):
        assert copy == sine
        assert str(copy) == str(sine)
        assert copy.to_source("c", c_type="float") == sine.to_source("c", c_type="float")


def test_the_plot_has_the_error_between_its_bounds(sine):
    x = np.linspace(0, math.pi / 2, 5000)
    for figure in (plot(sine), plot(Polynomial.from_json(sine.to_json()), x, np.sin(x))):
        curve, lower, upper = (line.get_ydata() for line in figure.axes[1].lines)
        assert (lower[0], upper[0]) == (-sine.max_error, sine.max_error)
        assert (curve.min(), curve.max()) == pytest.approx((lower[0], upper[0]), rel=1e-6)
