"""Units, masks, labels and nulls of other libraries' arrays are never silently lost."""

import datetime as dt

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import unyt
import xarray as xr
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked

from polycv import Grouped, InputError, InputTypeError, NumericalError, compare, fit, select_degree

X = np.arange(5.0)
LINE = fit(X, 2 * X, 1)
GAP = X == 2
SPOILED = np.where(GAP, -999, 2 * X)
MM = pint.UnitRegistry().mm
STAMPS = [17 * 10**17 + 100 * i for i in range(5)]


@pytest.mark.parametrize(
    "x",
    [
        X * u.mm,
        X * unyt.mm,
        X * MM,
        list(X * u.mm),
        list(X * unyt.mm),
        list(X * MM),
        Column(X, unit="mm"),
        np.ma.array(X * u.mm, mask=GAP),
        xr.DataArray(X * MM),
        pd.Series(list(X * MM), dtype=object),
    ],
)
@pytest.mark.parametrize(
    "call", [lambda x: fit(x, X, 1), lambda x: fit(X, X, 1, sigma=x), LINE, LINE.invert]
)
def test_quantities_are_refused(x, call):
    with pytest.raises(InputTypeError, match="to_value"):
        call(x)


def test_a_unit_that_is_only_a_label_is_no_quantity():
    assert fit(xr.DataArray(X, attrs={"units": "mm"}), 2 * X, 1) == LINE


@pytest.mark.parametrize(
    "y",
    [
        Masked(SPOILED, GAP),
        list(Masked(SPOILED, GAP)),
        MaskedColumn(SPOILED, mask=GAP),
        list(np.ma.array(SPOILED, mask=GAP)),
        pa.array(SPOILED, mask=GAP),
        pa.array(SPOILED, mask=GAP).dictionary_encode(),
        pa.table({"y": pa.array(SPOILED.astype(int), mask=GAP)}),
        pd.Series([0, 2, None, 6, 8], dtype="category"),
        pd.array([0, 2, None, 6, 8], dtype="Float64"),
        pd.Series([0, 2, None, 6, 8], dtype="double[pyarrow]"),
    ],
)
def test_masks_and_nulls_are_missing(y):
    model = fit(X, y, 1, missing="drop")
    assert (*model.coefficients, model.dropped) == pytest.approx((0, 2, 1))


def test_coordinates_must_agree():
    x = xr.DataArray(X, coords={"site": list("abcde")})
    assert fit(x, 2 * x, 1) == LINE
    with pytest.raises(InputError, match="different pandas indexes or xarray coordinates"):
        fit(x, 2 * x[::-1], 1)


def test_coordinates_that_are_no_index_must_agree_too():
    x = xr.DataArray(X, dims="row", coords={"site": ("row", list("abcde"))})
    with pytest.raises(InputError, match="xarray coordinates"):
        fit(x, 2 * x[::-1], 1)


def test_a_null_in_a_dictionary_is_no_group():
    assert Grouped(pa.array(["b", None, "a"]).dictionary_encode()).codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "make",
    [pa.array, lambda v: pl.DataFrame({"t": v}), lambda v: pd.DataFrame({"t": pd.array(v)})],
)
def test_huge_integers_beside_a_null_stay_exact(make):
    column = make([*STAMPS, None])
    assert fit(column, [*X, 0], 1, missing="drop")(STAMPS) == pytest.approx(X)
    assert len(set(Grouped(column).codes.tolist())) == 6


def test_a_zone_is_kept_and_comes_back():
    times = pd.date_range("2024-01-01", periods=5, tz="Asia/Tokyo")
    model = fit(pa.table({"t": times}), 5 * X, 1)
    assert model.invert(10).x == times[2]
    assert model(model.invert([10, 12]).x) == pytest.approx([10, 12])


def test_durations_of_a_million_years():
    ages = [dt.timedelta(days=10**8 * i) for i in range(5)]
    assert fit(ages, X, 1).invert(4).x / np.timedelta64(1, "D") == pytest.approx(4e8)


@pytest.mark.parametrize("degree", [0, 1])
def test_a_missing_x_predicts_nan(degree):
    model = fit(X, X + np.cos(X), degree)
    for values in (model(pl.Series([1.0, None])), *model.interval([1, None], "prediction")):
        assert np.isnan(values).tolist() == [False, True]


def test_a_norm_that_underflows_is_no_exact_fit():
    with pytest.raises(NumericalError, match="too small"):
        fit(X, 1e-160 * np.cos(X), 1, sigma=1e200).interval(5)


@pytest.mark.parametrize("result", [LINE, select_degree(X, X), compare(X, X * X, {"a": 0, "b": 1})])
def test_reports_print_in_any_code_page(result):
    assert str(result).isascii()
