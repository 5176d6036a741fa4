"""Group labels and column names as pandas, polars and Arrow hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import polycv

# Each group's y is its place among the categories, of which the last is unused.
PLACES = np.array([1, 0, 2] * 4)
X = np.arange(12.0)


def dictionary(categories, ordered=True):
    return pa.DictionaryArray.from_arrays(PLACES, categories, ordered=ordered)


def in_pandas(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


HOLDERS = {
    "arrow": lambda array: array,
    "chunks": lambda array: pa.chunked_array([array[:5], array[5:]]),
    "table": lambda array: pa.table({"dose": array}),
    "pandas": lambda array: array.to_pandas(),
    "pandas frame": lambda array: array.to_pandas().to_frame(),
    "arrow in pandas": in_pandas,
    "arrow chunks in pandas": lambda array: in_pandas(pa.chunked_array([array[:5], array[5:]])),
    "arrow in a pandas frame": lambda array: in_pandas(array).to_frame(),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("categories", [[30, 10, 20, 5], ["low", "mid", "high", "top"]])
@pytest.mark.parametrize("ordered", [True, False])
def test_groups_follow_the_order_of_their_categories(hold, categories, ordered):
    result = polycv.select_groups(X, PLACES, hold(dictionary(categories, ordered)), [0])
    assert list(result.names) == (categories[:3] if ordered else sorted(categories[:3]))
    assert_allclose(result.coefficients[:, 0], list(map(categories.index, result.names)), atol=1e-9)


def test_each_of_several_columns_keeps_its_order():
    doses = ["low", "mid", "high"]
    by = {"site": ["b"] * 6 + ["a"] * 6, "dose": dictionary(doses)}
    in_polars = pl.DataFrame(pa.table(by)).cast({"dose": pl.Enum(doses)})
    for table in (pa.table(by), pa.table(by).to_pandas(), in_polars):
        result = polycv.select_groups(X, PLACES, table, [0])
        assert list(result.names) == [(site, dose) for site in "ab" for dose in doses]
        assert_allclose(result.coefficients[:, 0], [0, 1, 2] * 2, atol=1e-9)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        lambda labels: pd.Categorical(labels, ordered=True),
        lambda labels: pl.DataFrame({"site": labels, "depth": [1] * 12}),
    ],
)
def test_blank_text_is_a_missing_label(hold):
    by = hold(["a", "b"] * 5 + ["", " \t"])
    result = polycv.select_groups(X, X, by, missing="drop")
    assert len(result) == 2
    assert np.isnan(result.fitted).nonzero()[0].tolist() == [10, 11]
    with pytest.raises(polycv.InputError, match=r"row 10 is missing.*blank"):
        polycv.select_groups(X, X, by)


def test_blank_text_makes_no_fold():
    folds = polycv.Grouped(["a", "b", "c", ""] * 3)
    assert polycv.select_degree(X, X, folds=folds, missing="drop").model.dropped == 3


@pytest.mark.parametrize("name", ["dims", "data_vars", "coords", "columns", "units", "mask"])
def test_pandas_labels_are_not_taken_for_attributes(name):
    frame = pd.DataFrame({name: X, "other": X**2})
    assert polycv.select_each(X, frame).degree.tolist() == [1, 2]
    assert polycv.select_degree(frame[[name]], frame["other"]).degree == 2
    assert_allclose(polycv.fit_surface(frame, X + 1, 1)(frame), X + 1)
    labelled = frame.rename(index={3: name}).astype("Float64")
    assert polycv.select_degree(labelled[name], labelled["other"]).degree == 2


@pytest.mark.parametrize("hold", [pa.table, pa.record_batch])
def test_arrow_columns_may_share_a_name(hold):
    table = hold([X, X**2], names=["a", "a"])
    assert polycv.select_each(X, table).degree.tolist() == [1, 2]
    with pytest.raises(polycv.InputError, match=r"2 columns \('a', 'a'\)"):
        polycv.fit(table, X, 1)
    with pytest.raises(polycv.InputError, match="'a'"):
        polycv.fit_surface(table, X, 1)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("site", r"pass table\['site'\]"),
        (3, "must be a list or an array"),
        (np.ones((12, 2)), r"has shape \(12, 2\)"),
        ([[1]] * 12, "must be numbers, text, dates or tuples"),
        (pd.DataFrame(index=X), "has 0 columns"),
    ],
)
def test_what_cannot_label_rows(by, message):
    with pytest.raises(polycv.PolycvError, match=message):
        polycv.select_groups(X, X, by)


@pytest.mark.parametrize("hold", [lambda codes: pd.array(codes, "Int64"), pl.Series, pa.array])
def test_a_null_among_integer_categories_is_not_category_0(hold):
    surface = polycv.fit_surface({"site": pd.Categorical(PLACES)}, PLACES, 0)
    assert_allclose(surface({"site": hold([2, None, 0])}), [2, np.nan, 0], atol=1e-9)


@pytest.mark.parametrize("hold", [xr.DataArray, lambda labels: xr.DataArray(pd.Series(labels))])
def test_text_in_an_xarray_is_categories(hold):
    sites = {"site": hold(np.array(["a", "b", "c"])[PLACES])}
    assert_allclose(polycv.fit_surface(sites, PLACES, 0)(sites), PLACES, atol=1e-9)
