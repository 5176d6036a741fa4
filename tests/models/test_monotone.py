"""Monotone polynomials, against a general constrained solver."""

import numpy as np
import pytest
from numpy.polynomial import legendre
from scipy.optimize import minimize

from polycv import InputError, KFold, NumericalError, Polynomial, fit, select_degree

VOLTS = [3.27, 3.61, 3.69, 3.71, 3.73, 3.75, 3.77, 3.79, 3.80, 3.82, 3.84, 3.85, 3.87, 3.91, 3.95]
VOLTS = np.array([*VOLTS, 3.98, 4.02, 4.08, 4.11, 4.15, 4.20])
CHARGE = np.arange(0.0, 101, 5)


def rising_by_scipy(x, y, degree):
    """Return the least-squares curve whose slope is held on a fine grid."""
    low, high = x.min(), x.max()

    def columns(at):
        return legendre.legvander(2 * (at - low) / (high - low) - 1, degree)

    q, r = np.linalg.qr(columns(x))
    slopes = legendre.legval(np.linspace(-1, 1, 1000), legendre.legder(np.eye(degree + 1))).T
    slopes = slopes @ np.linalg.inv(r)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    target = q.T @ y
    held = {"type": "ineq", "fun": lambda c: slopes @ c, "jac": lambda c: slopes}
    found = minimize(
        lambda c: np.sum((c - target) ** 2),
        target,
        jac=lambda c: 2 * (c - target),
        constraints=held,
        tol=1e-12,
    )
    return lambda at: columns(at) @ np.linalg.solve(r, found.x)


def assert_rises(model, x, sign=1):
    marks = np.unique(x)
    values = sign * model(np.linspace(marks[:-1], marks[1:], 400).T.ravel())
    assert np.diff(values).min() >= -1e-13 * np.abs(values).max()


@pytest.mark.parametrize("degree", [2, 3, 5, 8, 12])
def test_the_battery_gets_the_least_squares_of_a_rising_curve(degree):
    model = fit(VOLTS, CHARGE, degree, monotone="increasing")
    best = np.sum((rising_by_scipy(VOLTS, CHARGE, degree)(VOLTS) - CHARGE) ** 2)
    assert model.sse == pytest.approx(best, rel=1e-3)
    assert model.sse == pytest.approx(np.sum((model(VOLTS) - CHARGE) ** 2))
    assert_rises(model, VOLTS)
    readings = np.linspace(model(3.27), model(4.2), 300)[1:-1]
    assert set(model.invert(readings, outside="flag").status) == {"ok"}


def test_the_chosen_curve_follows_the_battery():
    result = select_degree(VOLTS, CHARGE, monotone="increasing")
    assert_rises(result.model, VOLTS)
    assert np.abs(result.residuals).max() < 5
    assert "not-monotone" not in [note.kind for note in result.notes]
    assert "held increasing" in str(result.model)


def test_folds_are_scored_under_the_constraint():
    folds = [(np.delete(np.arange(21), test), test) for test in ([2, 9, 16], [5, 12, 19])]
    result = select_degree(VOLTS, CHARGE, [4], folds=folds, monotone="increasing")
    errors = [
        rising_by_scipy(VOLTS[train], CHARGE[train], 4)(VOLTS[test]) - CHARGE[test]
        for train, test in folds
    ]
    assert result.scores[0] == pytest.approx(np.mean(np.square(errors)), rel=2e-3)


def test_intervals_are_those_of_the_free_fit():
    held, free = fit(VOLTS, CHARGE, 4, monotone="increasing"), fit(VOLTS, CHARGE, 4)
    stored = Polynomial.from_json(held.to_json())
    for kind in "confidence", "prediction":
        lower, upper = stored.interval(VOLTS, kind)
        assert (lower + upper) / 2 == pytest.approx(held(VOLTS))
        assert upper - lower == pytest.approx(np.diff(free.interval(VOLTS, kind), axis=0)[0])


@pytest.mark.parametrize(
    "options",
    [
        {"x_scale": "reciprocal"},
        {"y_scale": "reciprocal"},
        {"x_scale": "reciprocal", "y_scale": "reciprocal"},
        {"x_scale": "auto"},
        {"weighting": "1/y"},
        {"loss": "huber"},
        {"through_origin": True},
        {"folds": KFold(3, repeats=2), "sigma": 1 + CHARGE / 50, "solver": "numpy-lstsq"},
    ],
    ids=str,
)
def test_the_direction_is_that_of_the_callers_x_and_y(options):
    model = select_degree(VOLTS, CHARGE + 50, monotone="increasing", **options).model
    assert_rises(model, VOLTS)
    assert model(4.2) - model(3.27) > 60


@pytest.mark.parametrize(("x_unit", "y_unit"), [(-1, 1), (1e-9, -1e12), (-1e6, -1e-8)])
def test_signs_and_units_change_nothing(x_unit, y_unit):
    x = np.repeat(np.geomspace(0.01, 300, 10), 2)
    y = x / (1 + x) + np.random.default_rng(0).normal(0, 0.02, 20)
    way = "increasing" if x_unit * y_unit > 0 else "decreasing"
    own = select_degree(x, y, monotone="increasing")
    other = select_degree(x * x_unit, y * y_unit, monotone=way)
    assert (own.x_scale, other.degree) == ("log", own.degree)
    assert other.fitted / y_unit == pytest.approx(own.fitted, abs=1e-5)


def test_a_fit_that_is_monotone_already_is_the_free_one():
    x = np.arange(-4.0, 5)
    held = fit(x, x**3, 3, monotone="increasing")
    assert held.coefficients.tolist() == fit(x, x**3, 3).coefficients.tolist()


@pytest.mark.parametrize("degree", [1, 3])
def test_the_wrong_direction_gives_a_constant_and_a_note(degree):
    model = fit(VOLTS, CHARGE, degree, monotone="decreasing")
    assert model(VOLTS) == pytest.approx(50)
    assert model.notes[0].kind == "no-better-than-mean"


def test_a_direction_must_be_named():
    with pytest.raises(InputError, match="'increasing', 'decreasing'"):
        fit(VOLTS, CHARGE, 2, monotone=True)


@pytest.mark.parametrize("degree", range(15, 21))
def test_a_degree_that_rounding_defeats_is_never_passed_off_as_a_constant(degree):
    lower = fit(VOLTS, CHARGE, 12, monotone="increasing")
    try:
        sse = fit(VOLTS, CHARGE, degree, monotone="increasing").sse
    except NumericalError as error:
        assert "lower degree" in str(error)  # noqa: PT017
    else:
        assert sse < 1.1 * lower.sse


def test_a_constraint_that_the_points_contradict_is_noted_and_widens_the_bands():
    x = np.linspace(0, 2.6, 50)
    y = np.random.default_rng(0).normal(np.sin(x), 0.02)
    chosen = select_degree(x, y, monotone="increasing")
    assert "if it were free to turn" in chosen.reason
    for model in chosen.model, fit(x, y, 4, monotone="increasing"):
        assert [note.kind for note in model.notes] == ["not-monotone"]
        lower, upper = model.interval(x, "prediction")
        assert np.mean((lower < y) & (y < upper)) >= 0.9


@pytest.mark.parametrize("count", [12, 200])
def test_noise_on_a_plateau_does_not_contradict_the_constraint(count):
    x = np.linspace(0, 1, count)
    for seed in range(30):
        y = np.random.default_rng(seed).normal(x**4, 0.05)
        assert "not-monotone" not in [n.kind for n in fit(x, y, 6, monotone="increasing").notes]


def test_an_exact_curve_that_just_levels_off_has_no_note():
    x = np.linspace(-1, 1, 21)
    assert not fit(x, x**3, 5, monotone="increasing").notes
