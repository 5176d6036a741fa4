"""select_each gives what a loop over select_degree gives."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from polycv import Blocked, Grouped, Hashed, LeaveOneOut, PolycvError, select_degree, select_each
from tests.spreads import sample


def curves(spread="uniform", n=40, count=8):
    x, _ = sample(spread, n)
    random, u = np.random.default_rng(0), 2 * (x - x.min()) / np.ptp(x) - 1
    Y = np.polynomial.legendre.legvander(u, 3)[:, np.arange(count) % 4]
    return x, (Y + random.normal(0, 0.05, Y.shape)) * 10.0 ** random.integers(-100, 100, count)


def check_against_a_loop(x, Y, **options):
    result, known = select_each(x, Y, **options), ~np.isnan(x)
    for curve, y in enumerate(Y.T):
        alone = select_degree(x, y, **options)
        own = result[curve]
        assert (own.picks, own.notes, own.reason) == (alone.picks, alone.notes, alone.reason)
        assert_allclose(own.fold_scores, alone.fold_scores, rtol=1e-6)
        assert (result.degree[curve], result.dropped[curve]) == (alone.degree, alone.dropped)
        width = len(alone.candidates)
        assert result.candidates[:width] == alone.candidates
        assert_allclose(result.scores[curve, :width], alone.scores, rtol=1e-6)
        assert_allclose(result.standard_errors[curve, :width], alone.standard_errors, rtol=1e-6)
        assert np.isinf(result.scores[curve, width:]).all()
        rounding = 1e-10 * np.nanmax(np.abs(y))
        assert_allclose(result.fitted[known, curve], alone.model(x[known]), atol=rounding)
        assert_allclose(own.model(x[known]), alone.model(x[known]), atol=rounding)


@pytest.mark.parametrize("spread", ["years", "dilutions", "three far", "tight clusters"])
def test_awkward_x(spread, solver):
    check_against_a_loop(*curves(spread), solver=solver)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"folds": LeaveOneOut(), "degrees": [3, 0, 1], "rule": "min"},
        {"folds": Blocked(5, gap=1), "sigma": np.linspace(1, 9, 40)},
        {"folds": Grouped([None, *np.arange(39) % 6]), "through_origin": True},
        {"folds": Hashed(3), "sigma": np.append(np.ones(39), np.nan)},
    ],
)
def test_gaps_that_differ_by_column(options):
    x, Y = curves()
    x[11] = Y[3, [1, 4]] = Y[5:9, 2] = Y[9:, 7] = np.nan
    check_against_a_loop(x, Y, missing="drop", **options)


@pytest.mark.parametrize(("n", "count"), [(30, 70), (9000, 3)])
def test_many_curves_and_long_ones(n, count):
    check_against_a_loop(*curves(n=n, count=count), folds=3)


def test_exact_curves_on_repeated_rows():
    x = np.arange(6000) % 3
    assert select_each(x, np.transpose([0 * x, x - 1, 7 * x, x * x]), folds=2).degree.tolist() == [
        0,
        1,
        1,
        2,
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names(frame):
    x = np.arange(12)
    result = select_each(
        x, frame({"flat": [4.0] * 12, "<ramp>": [None, *range(11)]}), missing="drop"
    )
    assert result.names == ("flat", "<ramp>")
    assert [each.degree for each in result] == [0, 1]
    assert result["<ramp>"] == result[-1]
    assert result[1].model.formula == "<ramp> = -1 + 1·x"
    assert "&lt;ramp&gt;" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(KeyError, match="'other'"):
        result["other"]


@pytest.mark.xfail(reason="each batch keeps a sorted copy beside the copy of Y")
def test_memory_stays_near_the_size_of_y():
    x, Y = curves(n=200, count=2000)
    tracemalloc.start()
    select_each(x, Y, range(10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * Y.nbytes


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ([1, 2, None, 4], {}, "curve 'b' of Y at row 2 is missing"),
        ([1, 2, np.inf, 4], {"missing": "drop"}, "curve 'b' of Y at row 2 is inf"),
        ([1, None, None, None], {"missing": "drop"}, "curve 'b'.*only 1"),
        ([np.nan] * 4, {"missing": "drop"}, "curve 'b'.*every row"),
        ([1, 2, 3, None], {"missing": "drop", "degrees": [2]}, "curve 'b'.*degree 2"),
        (list("abcd"), {}, "curve 'b'.*text"),
    ],
)
def test_errors_name_the_curve(column, options, message):
    with pytest.raises(PolycvError, match=message):
        select_each(range(4), pd.DataFrame({"a": [1.0, 2, 3, 5], "b": column}), **options)


@pytest.mark.parametrize("shape", [(4,), (3, 4), (4, 0)])
def test_wrong_shapes(shape):
    with pytest.raises(PolycvError, match="Y has shape"):
        select_each(range(4), np.ones(shape))


def test_numbers_as_names_masked_rows_and_dead_rows():
    x, Y = curves(count=2)
    result = select_each(x, pd.DataFrame(Y, columns=[400, 0]))
    assert (400 in result, result.named(400), result.named(0)) == (True, result[0], result[1])
    masked = np.ma.masked_array(Y, np.arange(80).reshape(40, 2) < 2)
    sigma = np.minimum(np.arange(40), 1)
    assert select_each(x, list(masked), sigma=sigma, missing="drop").dropped.tolist() == [1, 1]
    with pytest.raises(PolycvError, match="collect"):
        select_each(x, pl.DataFrame(Y).lazy())


def test_many_small_folds():
    check_against_a_loop(*curves(n=700, count=3), degrees=range(4), folds=300)
