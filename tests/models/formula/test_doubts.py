"""The search is not fooled by rounding, kinks, equivalent solutions or chance."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import voigt_profile

from polycv import fit_curve


def notes(found):
    return {note.kind: note.message for note in found.notes}


def test_a_yield_curve_is_not_fitted_to_rounding_error():
    text = "b0+b1*(1-exp(-x/tau))/(x/tau)+b2*((1-exp(-x/tau))/(x/tau)-exp(-x/tau))"
    y = [6.29, 6.32, 6.01, 5.91, 5.85, 5.78, 5.84, 5.74]
    found = fit_curve(text, [0.25, 0.5, 1, 2, 3, 5, 7, 10], y)
    assert np.abs(np.diff(found(np.linspace(1, 1.01, 50)), 2)).max() < 1e-4
    assert found.sse < 0.02


def test_a_break_on_a_point():
    found = fit_curve("a+b*x+c*max(x-k,0)", range(1, 9), [0.8, 2.6, 4.8, 7, 6.6, 7.4, 7.4, 7.8])
    assert (found.parameters["k"], found.sse) == pytest.approx((4, 0.282909), rel=1e-5)


def broken_line(breaks, seed):
    """Return the sums of squares of a fit and of a scan."""
    random, x = np.random.default_rng(seed), np.arange(1.0, 21)
    knots = np.linspace(1, 20, breaks + 2)[1:-1] + random.uniform(-1.5, 1.5, breaks)
    turns = random.uniform(0.5, 2, breaks) * (-1) ** np.arange(breaks)
    y = np.maximum(x[:, None] - knots, 0) @ turns + random.normal(0, 0.5, len(x))
    places = np.array([*combinations(np.arange(2, 19.1, 0.5), breaks)])
    hinges = np.maximum(x[:, None] - places[:, None], 0)
    lines = np.broadcast_to(np.vander(x, 2), (len(places), len(x), 2))
    basis = np.linalg.qr(np.concatenate((lines, hinges), axis=2))[0]
    text = "a+b*x" + "".join(f"+c{i}*max(x-k{i},0)" for i in range(breaks))
    return fit_curve(text, x, y).sse, y @ y - ((y @ basis) ** 2).sum(axis=1).max()


@pytest.mark.parametrize("breaks", [1, 2, 3])
def test_broken_lines_reach_a_scan(breaks):
    for seed in range(2):
        sse, scanned = broken_line(breaks, seed)
        assert sse <= scanned * (1 + 1e-6)


def test_a_market_size_is_positive():
    y = [840, 1470, 2110, 4000, 7590, 10950, 10530, 9470, 7790, 5890]
    found = fit_curve("M*((P+Q)^2/P)*exp(-(P+Q)*x)/(1+Q/P*exp(-(P+Q)*x))^2", range(1, 11), y)
    assert found.parameters == pytest.approx({"M": 67981, "P": 0.00659, "Q": 0.638}, rel=1e-3)
    assert "another-solution" not in notes(found)


def test_several_signs_change_at_once():
    def peak(x, area, centre, sd, gamma):
        return area * voigt_profile(x - centre, sd, gamma)

    x = np.linspace(0, 10, 60)
    for seed in range(3):
        y = peak(x, 5, 4, 0.6, 0.4) + np.random.default_rng(seed).normal(0, 0.01, 60)
        assert [*fit_curve(peak, x, y).parameters.values()] == pytest.approx([5, 4, 0.6, 0.4], 0.1)


def test_rates_that_can_swap_are_noted():
    text = "4.02*ke*ka/(Cl*(ka-ke))*(exp(-ke*t)-exp(-ka*t))"
    t = [0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37]
    y = [0.74, 2.84, 6.57, 10.5, 9.66, 8.58, 8.36, 7.47, 6.89, 5.94, 3.28]
    message = notes(fit_curve(text, t, y))["another-solution"]
    assert "= 0.05395" in message
    assert "ranges=" in message
    chosen = fit_curve(text, t, y, ranges={"ke": (None, 0.9)})
    assert np.log(2) / chosen.parameters["ke"] == pytest.approx(12.85, abs=0.01)
    assert "another-solution" not in notes(chosen)


@pytest.mark.parametrize("text", ["gaussian", "h*exp(-(x-m)^2/(2*s^2))+c"])
def test_a_short_peak_far_from_zero(text):
    x = np.array([127, 164, 265, 311, 387, 421, 501, 591, 651, 736, 887, 891]) / 1000
    y = [3.129, 3.179, 2.923, 2.693, 2.4, 2.318, 2.205, 2.189, 2.186, 2.18, 2.181, 2.179]
    assert fit_curve(text, 100 + x, y).sse == pytest.approx(fit_curve(text, x, y).sse, rel=1e-4)


def is_called_chance(name, seed):
    random = np.random.default_rng(seed)
    found = fit_curve(name, np.sort(random.uniform(0, 100, 46)), random.normal(size=46))
    return "no-better-than-mean" in notes(found)


@pytest.mark.parametrize("name", ["sine", "gaussian"])
def test_a_fit_to_noise_is_called_chance(name):
    assert sum(is_called_chance(name, seed) for seed in range(5)) >= 4


def test_a_clear_wave_is_not_called_chance():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, 46)
    assert "no-better-than-mean" not in notes(
        fit_curve("sine", x, 2 * np.sin(x / 3) + random.normal(size=46))
    )


def test_a_peak_that_runs_away_keeps_its_band():
    x = np.linspace(0, 10, 20)
    y = 5 - np.exp(x / 3) - np.exp(x - 8) + np.random.default_rng(1).normal(0, 0.3, 20)
    assert (np.ptp(fit_curve("gaussian", x, y).interval(x), axis=0) > 0.05).all()


@pytest.mark.parametrize("seed", [2, 47])
def test_parameters_that_run_away_together_give_a_noted_curve(seed):
    random = np.random.default_rng(seed)
    x = np.linspace(-0.3, 0.2, random.integers(7, 15))
    skew, smile, twist = random.uniform(0, [1, 1.5, 4])
    y = 0.04 - skew * x + smile * x**2 - twist * x**3 + random.normal(0, 0.001, len(x))
    assert "undetermined" in notes(fit_curve("a+b*(rho*(x-m)+sqrt((x-m)^2+s^2))", x, y))


@pytest.mark.parametrize("seed", range(3))
def test_a_wave_in_small_units_is_not_taken_for_its_alias(seed):
    x = np.linspace(0, 1e-3, 107)
    y = 16 * np.sin(2 * np.pi * 13700 * x + 1) + np.random.default_rng(seed).normal(44, 1, 107)
    found = fit_curve(lambda x, a, f, p, c: a * np.sin(2 * np.pi * f * x + p) + c, x, y)
    assert found.parameters["f"] == pytest.approx(13700, rel=0.01)
