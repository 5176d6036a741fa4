"""select_each gives what a loop over select_degree gives."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

from polycv import (
    Blocked,
    Grouped,
    Hashed,
    LeaveOneOut,
    PolycvError,
    select_degree,
    select_each,
    select_groups,
)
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
        used = x[~np.isnan(alone.fitted)]
        inside = (used.min() <= x) & (x <= used.max())
        expected = np.where(inside, alone.model(x), np.nan)
        assert_allclose(result.fitted[:, curve], expected, atol=rounding)
        assert_allclose(own.model.interval(used), alone.model.interval(used), 1e-6, rounding)
        assert_allclose(own.table()["aic"], alone.table()["aic"], rtol=1e-6)
        assert_allclose(own.model(x[known]), alone.model(x[known]), atol=rounding)


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
        ([1, 2, 3, -1], {"y_scale": "log"}, "curve 'b'.*row 3"),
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


def with_gaps(Y, gaps=2):
    rows = np.random.default_rng(1).random(Y.shape).argsort(axis=0)[:gaps]
    np.put_along_axis(Y, rows, np.nan, axis=0)
    return Y


@pytest.mark.slow
@pytest.mark.parametrize("spread", ["uniform", "years", "dilutions", "three far", "tight clusters"])
def test_gaps_of_its_own_in_every_column(spread, solver):
    x, Y = curves(spread, count=5)
    check_against_a_loop(x, with_gaps(Y), missing="drop", solver=solver)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"degrees": [4, 1, 2], "rule": "paired"},
        {"sigma": np.linspace(1, 9, 300)},
        {"x_scale": "reciprocal"},
        {"weighting": "1/x"},
        {"loss": "huber", "x_scale": "auto"},
    ],
)
def test_gaps_with_options_drift_and_an_outlier(options):
    random = np.random.default_rng(0)
    x = random.permutation(np.linspace(1, 4, 300))
    Y = x[:, None] + random.normal(0, 0.1, (300, 4))
    Y[x.argsort(), :2] += random.normal(0, 0.05, (300, 2)).cumsum(axis=0)
    Y[7, 3] += 5
    check_against_a_loop(x, with_gaps(Y), missing="drop", **options)


def test_curves_that_cannot_be_fitted_are_listed():
    table = pd.DataFrame({"a": [1.0, 3, 5, 7], "empty": np.nan, "one": [1, None, None, None]})
    result = select_each(range(4), table, missing="drop")
    assert result.degree.tolist() == [1, -1, -1]
    assert "every row" in result.failures["empty"]
    assert "only 1" in result.failures["one"]
    assert_allclose(result.coefficients, [[1, 2], [np.nan] * 2, [np.nan] * 2])
    assert np.isnan(result.fitted[:, 1:]).all()
    assert pd.DataFrame(result.table()).points.tolist() == [4, 0, 1]
    with pytest.raises(PolycvError, match="curve 'one' of Y has no fit"):
        result["one"]


def test_any_dimensions_and_xarray():
    x, Y = curves(n=12, count=36)
    flat, cube = select_each(x, Y), np.moveaxis(Y.reshape(12, 12, 3), 0, 1)
    array = xr.DataArray(cube, {"time": x, "band": list("rgb")}, ("row", "time", "band"))
    for result in (
        select_each(x, cube, axis=-2),
        select_each(x, array, axis="time"),
        select_each(array.time, array),
    ):
        assert (result.degree == flat.degree.reshape(12, 3)).all()
        assert_allclose(result.fitted[2, :, 1], flat.fitted[:, 7])
        assert_allclose(result.residuals, cube - result.fitted)
        assert_allclose(result[2, 1].scores, result.scores[2, 1])
    assert result.named((2, "g")) == result[2, 1]
    with pytest.raises(PolycvError, match="'depth', but Y has the dimensions"):
        select_each(x, array, axis="depth")


@pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")
def test_fertility_by_country(capsys):
    table = sm.datasets.fertility.load_pandas().data.set_index("Country Name").iloc[:, 3:]
    result = select_each(table.columns.astype(int), table, axis=1, missing="drop", progress=True)
    assert 0.5 < np.nanmin(result.fitted) < np.nanmax(result.fitted) < 10
    assert "American Samoa" in result.failures
    noted = sum("correlated-residuals" in notes for notes in result.table()["notes"])
    assert not noted or f"{noted} correlated-residuals" in " ".join(str(result).split())
    assert "219/219" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [1, 2])
def test_groups_equal_a_loop(replicates):
    random = np.random.default_rng(0)
    sizes = random.choice([1, 3, 7, 15, 16, 40], 30)
    by = np.repeat([f"g{i:02}" for i in range(30)], sizes * replicates)
    x = random.uniform(0, 2, sizes.sum()).repeat(replicates)
    table = pd.DataFrame({"by": by, "t": x, "v": x**2 + random.normal(0, 0.1, len(x))})
    table = table.assign(sigma=random.uniform(1, 2, len(x))).sample(frac=1, random_state=0)
    table.loc[::37, "v"] = np.nan
    result = select_groups(table.t, table.v, table.by, sigma=table.sigma, missing="drop")
    assert list(result.names) == sorted(set(by))
    for place, (label, group) in enumerate(table.groupby("by")):
        if label in result.failures:
            assert group.v.count() < 2
            continue
        alone = select_degree(group.t, group.v, sigma=group.sigma, missing="drop")
        assert (result[label].picks, result[label].notes) == (alone.picks, alone.notes)
        assert_allclose(result[label].scores, alone.scores, rtol=1e-6)
        assert_allclose(result.coefficients[place, : alone.degree + 1], alone.model.coefficients)
        assert_allclose(result.residuals[table.by == label], alone.residuals, atol=1e-9)


def test_groups_by_several_columns():
    table = pl.DataFrame({"site": ["b"] * 4 + ["a"] * 5, "depth": [1] * 8 + [None]})
    x, y = [0, 1, 2, 3] * 2 + [9], [0, 1, 2, 3, 5, 5, 5, 5, 9]
    result = select_groups(x, y, table, missing="drop")
    assert (result.names, result["b", 1].degree) == ((("a", 1), ("b", 1)), 1)
    assert_allclose(result.fitted, [*y[:8], np.nan], atol=1e-12)
    with pytest.raises(PolycvError, match="row 8 is missing"):
        select_groups(x, y, table)
    with pytest.raises(PolycvError, match="each group's own rows"):
        select_groups(x, y, table["site"], folds=Grouped(x))


def test_a_groups_answer_ignores_the_sigma_of_the_others():
    random = np.random.default_rng(0)
    x = np.sort(random.uniform(size=(12, 30))).repeat(2, axis=1)
    y = random.normal(size=x.shape) + random.normal(size=x.shape).cumsum(axis=1) * (x[:, :1] < 0.03)
    sigma = random.uniform(1, 2, x.shape) * 10.0 ** np.arange(12)[:, None]
    result = select_groups(x.ravel(), y.ravel(), np.arange(12).repeat(60), sigma=sigma.ravel())
    for own, *data, spread in zip(result, x, y, sigma, strict=True):
        alone = select_degree(*data, sigma=spread)
        assert (own.picks, own.reason, own.notes) == (alone.picks, alone.reason, alone.notes)
        assert_allclose(own.model.interval(0.5), alone.model.interval(0.5))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(pd.date_range("2021", periods=3, tz="Asia/Tokyo")),
        pl.Series(pd.date_range("2021", periods=3).date.tolist()),
        pd.Series(pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi"], ordered=True)),
        pd.Series([7, 8, 9]),
    ],
)
def test_labels_come_back_as_they_were_given(labels):
    rows = np.arange(3).repeat(5)
    by = labels[rows].reset_index(drop=True) if isinstance(labels, pd.Series) else labels[rows]
    result = select_groups(np.arange(15), np.arange(15) ** rows, by)
    assert list(result.names) == labels.to_list()
    assert result.named(labels[1]).degree == 1
    assert pd.DataFrame(result.table()).name.dtype != object


def test_keys_that_are_no_positions():
    x, Y = curves(count=4)
    coordinates = {"lat": [0.5, 1.5], "band": ["r", "g"]}
    array = xr.DataArray(Y.reshape(-1, 2, 2), coordinates, ("time", "lat", "band"))
    result = select_each(x, array)
    assert result[1.5, "r"] == result[1, 0]
    assert select_groups(x, x, x > x.mean())[True].degree == 1
    with pytest.raises(PolycvError, match="cannot be sliced"):
        result[0, :]
    with pytest.raises(PolycvError, match="Dataset"):
        select_each(x, array.to_dataset(name="a"))


def test_coefficients_have_all_the_digits_of_each_model():
    x = np.arange(21.0)
    y = sum(x**power for power in range(6))
    assert_allclose(select_each(x, np.column_stack([y] * 9)).coefficients, np.ones((9, 6)), 1e-9)


def test_groups_refuse_a_splitter_that_numbers_the_whole_table():
    x = np.arange(20.0)
    with pytest.raises(PolycvError, match="each group's own rows"):
        select_groups(x, x**2, x % 2, folds=PredefinedSplit(x // 5))
