"""Error bars, ticks and labels."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from polycv import fit_curve, fit_each, fit_groups, fit_surface, plot, select_degree

DOSE, DEAD = [1, 2, 3, 4, 5, 6], pd.Series([0, 0, 1, 4, 3, 4], name="dead")
QUANTAL = "1 / (1 + (ld50/x)^b)"


def bars(result):
    """Return the ends of each set of bars, as (points, ends, x and y)."""
    [axes] = plot(result, panel="fit").axes
    lines = [line for line in axes.lines if line.get_gid() == "error bars"]
    return [line.get_xydata().reshape(-1, 3, 2)[:, :2] for line in lines]


@pytest.mark.parametrize("x_scale", ["linear", "log", "sqrt", "reciprocal"])
@pytest.mark.parametrize("y_scale", ["linear", "log", "sqrt", "reciprocal"])
def test_bars_are_drawn_and_fit_the_panel_on_every_scale(x_scale, y_scale):
    y = [2.1, 2.9, 4.2, 4.9, 6.1, 7.0]
    result = select_degree(DOSE, y, [1], sigma=0.2, sigma_x=0.1, x_scale=x_scale, y_scale=y_scale)
    up, across = bars(result)
    assert_allclose(up[..., 1], np.add.outer(y, [-0.2, 0.2]))
    [axes] = plot(result, panel="fit").axes
    for ends, (low, high) in (up[..., 1], axes.get_ylim()), (across[..., 0], axes.get_xlim()):
        assert low <= ends.min() < ends.max() <= high


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_have_bars_of_their_sigma_x(zone):
    dates = pd.Series(pd.date_range("2024-01-01", periods=6, freq="10D", tz=zone))
    up, across = bars(select_degree(dates, DOSE, [1], sigma=0.5, sigma_x=pd.Timedelta(days=2)))
    assert_allclose(up[..., 1], np.add.outer(DOSE, [-0.5, 0.5]))
    assert_allclose(across[..., 0], np.add.outer(date2num(dates), [-2, 2]))


def test_the_bars_of_counts_hold_only_possible_values():
    [shares] = bars(fit_curve(QUANTAL, DOSE, DEAD, trials=4))
    assert (shares[..., 1].min(), shares[..., 1].max()) == (0, 1)
    [counts] = bars(fit_curve("a * x", DOSE, DEAD, weighting="poisson"))
    assert counts[..., 1].min() == 0
    assert counts[..., 1].max() > DEAD.max()


def test_the_axis_of_y_says_what_it_shows():
    def name(result):
        return plot(result).axes[0].get_ylabel()

    assert name(fit_curve(QUANTAL, DOSE, DEAD, trials=4)) == "dead / trials"
    assert name(fit_groups("a * x", DOSE, DEAD, list("uvuvuv"))) == "dead"
    assert name(fit_each("a * x", DOSE, pd.DataFrame({"u": DEAD, "v": DEAD}))) == "y"


@pytest.mark.parametrize("count", [7, 14])
def test_six_curves_are_drawn_from_first_to_last(count):
    [axes] = plot(fit_each("a * x", DOSE, np.outer(DOSE, range(1, count + 1)))).axes
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert (len(set(names)), names[0], names[-1]) == (6, "0", str(count - 1))


def test_contours_give_times_their_units_and_ticks_that_do_not_overlap():
    days = np.random.default_rng(0).integers(150, size=(2, 20))
    start = pd.Timestamp("2024-05-01", tz="UTC")
    times = {"sown": start + pd.to_timedelta(days[0], "D"), "soak": pd.to_timedelta(days[1], "D")}
    figure = plot(fit_surface(pd.DataFrame(times), days.prod(axis=0), 2))
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("sown (UTC)", "soak (days)")
    boxes = [text.get_window_extent() for text in axes.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_a_reciprocal_axis_keeps_the_limits_that_the_caller_set():
    axes = Figure().add_subplot(xlim=(0.8, 20))
    result = select_degree(DOSE, [2.1, 2.9, 4.2, 4.9, 6.1, 7.0], [1], x_scale="reciprocal")
    plot(result, panel="fit", ax=axes)
    assert axes.get_xlim() == (0.8, 20)


@pytest.mark.parametrize("sigma", [0.5, 1, 1.5, 2.5])
def test_long_bars_never_take_a_reciprocal_axis_through_infinity(sigma):
    result = select_degree(
        DOSE, [2.1, 2.9, 4.2, 4.9, 6.1, 7], [1], y_scale="reciprocal", sigma=sigma
    )
    low, high = plot(result, panel="fit").axes[0].get_ylim()
    assert low < 2.1 - sigma < 7 + sigma < high
