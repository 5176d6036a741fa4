"""Error bars, ticks and labels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.dates import date2num
from numpy.testing import assert_allclose

from polycv import fit_curve, plot, select_degree

DOSE, DEAD = [1, 2, 3, 4, 5, 6], pd.Series([0, 0, 1, 4, 3, 4], name="dead")
QUANTAL = "1 / (1 + (ld50/x)^b)"


def bars(result):
    """Return the ends of each set of bars, as (points, ends, x and y)."""
    [axes] = plot(result, panel="fit").axes
    return [np.array(c.get_segments()) for c in axes.collections if isinstance(c, LineCollection)]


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
