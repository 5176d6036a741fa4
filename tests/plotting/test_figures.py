import io
import pickle
import sys

import dask.array as da
import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from nbclient import NotebookClient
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


def drawn(result, *points, **options):
    figure = plot(result, *points, **options)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return figure.axes


def test_selection_has_scores_fit_with_band_and_residuals():
    result = select_degree(pd.Series(X, name=AWKWARD), Y, sigma=0.1)
    scores, curve, residuals = drawn(result)
    assert scores.get_title() == f"Degree {result.degree} is chosen"
    assert (len(curve.collections), curve.get_xlabel()) == (1, AWKWARD)  # one band
    assert [line.get_gid() for line in curve.lines].count("error bars") == 1
    assert np.abs(residuals.lines[0].get_ydata()).max() == np.abs((Y - result.model(X)) / 0.1).max()


@pytest.mark.slow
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
        (-np.geomspace(1e-9, 1e-3, 20), "symlog"),
    ],
)
def test_dilution_series_are_drawn_in_logarithms(x, scale):
    _, curve, residuals = drawn(select_degree(x, np.cos(np.arange(len(x))), [0, 1]))
    assert curve.get_xscale() == residuals.get_xscale() == scale


def test_both_bands_are_shown():
    assert len(drawn(select_degree(X, Y), panel="fit")[0].collections) == 2


def test_one_panel_on_the_callers_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert plot(select_degree(X, Y), panel="residuals", ax=right) is figure
    assert (left.get_title(), right.get_title()) == ("", "Residuals")


def test_an_unknown_panel_names_the_others():
    with pytest.raises(PolycvError, match="'scores', 'fit', 'residuals'"):
        plot(select_degree(X, Y), panel="search")


def test_a_model_with_its_points():
    curve, _ = drawn(fit(X, Y, 3), [*X, None], [*Y, 0])
    assert sorted(curve.lines[0].get_ydata()) == sorted(Y)


def test_y_over_decades_is_drawn_in_logarithms():
    x = np.geomspace(0.01, 100, 13)
    assert drawn(fit(x, 40 * x, 1), x, 40 * x)[0].get_yscale() == "log"


def test_notes_are_written_under_the_panels():
    assert "highest-degree" in plot(select_degree(X, Y, [0, 1])).get_supxlabel()


@pytest.mark.slow
@pytest.mark.parametrize("first", ["0001-01-01", "9999-11-22"])
def test_the_ends_of_the_calendar(first):
    days = np.datetime64(first) + np.arange(40).astype("timedelta64[D]")
    assert "days since" in drawn(select_degree(days, Y))[1].get_xlabel()


@pytest.mark.slow
def test_times_are_drawn_in_utc_as_labelled():
    hours = pd.date_range("2024-01-01 03:00", periods=40, freq="5min", tz="UTC")
    with matplotlib.rc_context({"timezone": "Asia/Tokyo"}):
        ticks = [tick.get_text() for tick in drawn(fit(hours, Y, 1))[0].get_xticklabels()]
    assert "04:00" in ticks


def test_figures_do_not_pile_up():
    plot(fit(X, Y, 1))
    assert not pyplot.get_fignums()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_notebook_shows_each_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    sources = [
        "import polycv; r = polycv.select_degree(*polycv.make_wave(40, 0)); polycv.plot(r)",
        "figure = polycv.plot(r)",
        "polycv.plot(r.model)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, kernel_name="python3").execute()
    pictures = [sum("image/png" in o.get("data", {}) for o in c.outputs) for c in notebook.cells]
    assert pictures == [1, 1, 1]
