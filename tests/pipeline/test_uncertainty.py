"""Standard errors on data that once misled the description of the noise, and published ones."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.datasets import sunspots

from polycv import InputError, Polynomial, fit, fit_curve, fit_surface, select_degree
from tests import reference

RANDOM = np.random.default_rng


def kinds(model):
    return [note.kind for note in model.notes]


@pytest.mark.parametrize(
    ("x", "y", "degree"),
    [
        (np.arange(1, 14).repeat(2), np.tile([4, 6], 13), 0),
        (np.arange(308, 326).repeat(10), np.tile(np.arange(10), 18), 0),
        (np.arange(1, 13).repeat(2), 2 * np.arange(1, 13).repeat(2) + np.tile([0.1, -0.1], 12), 1),
    ],
)
@pytest.mark.parametrize("bend", [0, 1e-3])
def test_means_that_fit_too_well_leave_the_textbook_intervals(x, y, degree, bend):
    y = y + bend * np.sin(x / 2)
    chosen, even = select_degree(x, y).model, fit(x, y, degree, weighting="even")
    for model in chosen, Polynomial.from_json(chosen.to_json()), fit(x, y, degree):
        assert_allclose(model.stderr, even.stderr)
        assert_allclose(np.diff(model.interval(x), axis=0), np.diff(even.interval(x), axis=0), 1e-3)
        assert kinds(model) == []


@pytest.mark.parametrize(
    "call",
    [
        partial(fit, degree=1, through_origin=True),
        partial(fit, degree=1, through_origin=True, weighting="auto"),
        lambda x, y: select_degree(x, y, [1], through_origin=True).model,
        partial(fit_curve, "k*x"),
        lambda x, y: fit_curve("1 + k*x", x, np.add(y, 1)),
        lambda x, y: fit_curve("1 + k*x", x, np.add(y, 1), weighting="auto"),
    ],
)
def test_a_row_that_is_met_by_construction_says_nothing_of_the_noise(call):
    model = call([0, 2, 4, 6, 8, 10], [0, 0.104, 0.196, 0.305, 0.394, 0.503])
    assert model.limits().decision == pytest.approx(0.3, rel=0.05)
    assert kinds(model) == []


def test_replicated_blanks_of_zero_are_no_evidence_either():
    x = np.arange(0, 12, 2).repeat(3)
    draws = RANDOM(0).normal(x, 0.1 * (x > 0), (40, len(x)))
    assert sum(bool(fit(x, y, 1, through_origin=True).notes) for y in draws) <= 3


def test_trendless_correlated_noise_seldom_has_a_significant_slope():
    draws = lfilter([1], [1, -0.7], RANDOM(0).normal(size=(200, 120)))[:, 20:]
    tables = [fit(range(100), y, 1).table() for y in draws]
    assert np.mean([table["lower"][1] * table["upper"][1] > 0 for table in tables]) <= 0.1


def test_a_slope_has_the_limits_of_the_derivative():
    data = sunspots.load_pandas().data
    line = fit(data.YEAR, data.SUNACTIVITY, 1)
    table = line.table()
    assert_allclose(line.derivative().interval(1800), [table["lower"][1], table["upper"][1]])
    assert line.stderr[1] > 1.3 * fit(data.YEAR, data.SUNACTIVITY, 1, weighting="even").stderr[1]


@pytest.mark.slow
def test_the_parameters_of_a_decay_of_counts_are_covered():
    t, truth, held = np.linspace(0, 15, 60), np.array([60, 2.2, 1]), []
    for counts in RANDOM(0).poisson(60 * np.exp(-t / 2.2) + 1, (200, len(t))):
        table = fit_curve("a*exp(-x/tau) + c", t, counts, start=truth).table()
        held.append((table["lower"] <= truth) & (truth <= table["upper"]))
    assert np.mean(held, axis=0).min() >= 0.88


def test_a_slight_change_in_the_noise_gets_no_note():
    x = np.linspace(0, 1, 2000)
    draws = RANDOM(0).normal(100 + 15 * x, 1 + 0.15 * x, (10, len(x)))
    messages = [note.message for y in draws for note in fit(x, y, 1).notes]
    assert not any(f"about {ratio} times" in text for text in messages for ratio in (1, 1.0, 1.1))


@pytest.mark.parametrize("seed", range(8))
def test_weights_that_a_note_names_change_the_curve(seed):
    x = np.linspace(-1, 2, 80)
    y = RANDOM(seed).normal(x + seed / 4, 0.05 * np.exp(x))
    [note] = [note for note in fit(x, y, 1).notes if note.kind == "uneven-noise"]
    assert "with sigma" in note.message or fit(x, y, 1, weighting="auto").weighting == "auto"


def test_the_thermometer_of_the_gum():
    t, correction = reference.columns("real/gum_h3.csv")
    for model in fit(t, correction, 1), fit_curve("a + b*(x - 20)", t, correction):
        assert (round(model(30), 4), round(model.stderr_at(30), 4)) == (-0.1494, 0.0041)


def test_the_uncertainty_of_a_value_is_in_the_units_of_y():
    x = np.arange(1.0, 11)
    y = np.exp(RANDOM(0).normal(x / 3, 0.01))
    model, at = fit(x, y, 1, y_scale="log"), np.array([[2.0, np.nan, 12.0]])
    assert_allclose(model.stderr_at(at), model(at) * fit(x, np.log(y), 1).stderr_at(at))
    assert isinstance(model.stderr_at(2), float)


def test_a_surface_has_the_same_account():
    X = RANDOM(0).uniform(0, 10, (200, 2))
    plane = fit_surface(X, RANDOM(1).normal(total := 1 + X.sum(axis=1), 0.05 * total), 1)
    table = plane.table(level=0.8)
    assert plane.stderr_at([0, 0]) == pytest.approx(plane.stderr[0])
    assert_allclose(plane.interval([0, 0], level=0.8), [table["lower"][0], table["upper"][0]])
    assert "Standard errors allow for uneven noise" in str(plane)


def test_a_level_is_a_fraction():
    with pytest.raises(InputError, match="level"):
        fit([1, 2, 3], [1, 2, 4], 1).table(95)
