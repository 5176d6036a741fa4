import io
import pickle
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.optimize import rosen

import polycv.dask
from polycv import (
    Curve,
    MissingExtraError,
    PolycvError,
    compare,
    fit,
    fit_curve,
    grid_search,
    nelder_mead,
    plot,
    select_degree,
    select_each,
)
from tests.spreads import sample

X, Y = sample("uniform", 40)
AWKWARD = r"$\oops{$"


def drawn(result):
    figure = plot(result)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    pyplot.close(figure)
    return figure.axes


def test_selection_has_scores_fit_with_band_and_residuals():
    result = select_degree(pd.Series(X, name=AWKWARD), Y, sigma=0.1)
    scores, curve, residuals = drawn(result)
    assert scores.get_title() == f"Degree {result.degree} is chosen"
    assert (len(curve.collections), curve.get_xlabel()) == (1, AWKWARD)
    assert np.abs(residuals.lines[0].get_ydata()).max() == np.abs((Y - result.model(X)) / 0.1).max()


def test_huge_scores_do_not_set_the_scale():
    assert drawn(select_degree(X, X + 1e-6 * Y))[0].get_yscale() == "log"
    result = select_degree(np.append(X, 30), np.append(Y, 0), folds=10, rule="paired")
    assert result.scores[-1] > 1e12 * result.scores[0]
    assert drawn(result)[0].get_ylim()[1] < 1e4 * result.scores[0]


def test_long_data_is_thinned_but_keeps_its_outliers():
    x, y = sample("uniform", 200_000)
    y[777] = 50
    shown = drawn(select_degree(x, y))[1].lines[0].get_ydata()
    assert len(shown) < 20_000
    assert shown.max() == 50


def wave(x, a, b):
    return a * np.sin(b * x)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "panels"),
    [
        (lambda: select_degree([1, 2, 3], [0, 0, 0]), 3),
        (lambda: select_degree(range(20), range(20)), 3),
        (lambda: select_degree(np.arange(40).astype("timedelta64[s]"), Y), 3),
        (lambda: polycv.dask.select_degree(da.from_array(X), da.from_array(Y)), 2),
        (lambda: fit([1, 2], [1, 2], 1), 1),
        (lambda: select_each(X, pd.DataFrame({AWKWARD: Y, "_b": -Y})), 2),
        (lambda: fit_curve(wave, X, Y, start=[1, 2]), 2),
        (lambda: fit_curve(lambda x, a: a * x.sum(1), np.c_[X, X], Y, start=[1]), 2),
        (lambda: compare(X, Y, {AWKWARD: Curve(wave, start=[1, 2]), "p": 3, "q": 90}), 2),
        (lambda: nelder_mead(rosen, [-1, 1], trace=True), 2),
        (lambda: pickle.loads(pickle.dumps(nelder_mead(rosen, [-1, 1], trace=True))), 1),
        (lambda: grid_search(rosen, [(-2, 2)] * 2, 9, vectorized=True), 2),
    ],
)
def test_every_result_draws(make, panels):
    assert len(drawn(make())) == panels


def test_what_cannot_be_drawn(monkeypatch):
    with pytest.raises(PolycvError, match="cannot plot a tuple"):
        plot((1, 2))
    with pytest.raises(PolycvError, match="2 parameters"):
        plot(nelder_mead(rosen, [1, 1, 1]))
    monkeypatch.delitem(sys.modules, "polycv.plotting.figures")
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(MissingExtraError, match=r"polycv\[plot\]"):
        plot(fit([1, 2], [1, 2], 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.geomspace(1e-9, 1e-3, 20), "log"),
        (np.append(0, np.geomspace(1e-9, 1e-3, 20)), "symlog"),
        (np.linspace(1e-9, 1e-3, 20), "linear"),
        (-np.geomspace(1e-9, 1e-3, 20), "linear"),
    ],
)
def test_dilution_series_are_drawn_in_logarithms(x, scale):
    _, curve, residuals = drawn(select_degree(x, np.cos(np.arange(len(x))), [0, 1]))
    assert curve.get_xscale() == residuals.get_xscale() == scale
