"""Columns of labels, in their many types and with their usual slips."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from polycv import InputError, fit, fit_surface, select_groups

Y = [1.0, 5.0] * 4


@pytest.mark.parametrize(
    "text", ["kr 10,5#", "CAD 1#", "#. Mai 2024", "2024-01-0# 10:00 CET", "1h 3#min", "ca. 1.#"]
)
def test_amounts_and_times_as_text(text):
    with pytest.raises(InputError, match="numbers as text"):
        fit_surface({"c": [text.replace("#", digit) for digit in "12"] * 4}, Y, 0)


@pytest.mark.parametrize("text", ["LOT #", "v1.#", "A-1-#", "(0, #]", "1 to #", "Lot 1 rep #"])
def test_numbered_labels(text):
    surface = fit_surface({"c": [text.replace("#", digit) for digit in "12"] * 4}, Y, 0)
    assert len(surface.categories["c"]) == 2


@pytest.mark.parametrize("twin", ["A b ", " A b", "A  b", "A\xa0b"])
def test_labels_that_differ_in_spaces(twin):
    labels = ["A b", twin] * 4
    with pytest.raises(InputError, match="only in their spaces"):
        fit_surface({"c": labels}, Y, 0)
    with pytest.raises(InputError, match="only in their spaces"):
        select_groups(range(8), Y, labels)
    assert len(fit_surface({"c": pd.Categorical(labels)}, Y, 0).terms) == 2


DAYS = pd.Series(pd.to_datetime(["2024-01-05", "2024-02-01"] * 4))


@pytest.mark.parametrize(
    "times", [DAYS, DAYS.dt.date, DAYS.dt.tz_localize("Asia/Tokyo"), DAYS - DAYS[0]]
)
def test_categories_of_times_match_plain_times(times):
    surface = fit_surface({"day": times.astype("category")}, Y, 0)
    for plain in times, times.tolist(), times.to_numpy(), pa.array(times):
        assert_allclose(surface({"day": plain}), Y)


def test_a_day_is_one_category_in_every_type():
    surface = fit_surface({"day": DAYS.astype("category")}, Y, 0)
    for day in datetime.date(2024, 2, 1), np.datetime64("2024-02-01", "ns"), "2024-02-01":
        assert surface({"day": day}) == pytest.approx(5)


@pytest.mark.parametrize("gap", [np.nan, None, ""])
def test_an_empty_column_is_named(gap):
    with pytest.raises(InputError, match="no value in column 'b' of X"):
        fit_surface(pd.DataFrame({"a": range(8), "b": gap}), Y, 1, missing="drop")
    with pytest.raises(InputError, match="no value in y"):
        fit(range(8), [np.nan] * 8, 1, missing="drop")


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["a", "b"])])
def test_arrow_views_of_text(kind):
    table = pa.table(pl.DataFrame({"c": pl.Series(["a", "b"] * 4, dtype=kind)}))
    for by in table, table["c"], table["c"].chunk(0):
        assert list(select_groups(range(8), Y, by).names) == ["a", "b"]
    assert_allclose(fit_surface(table, Y, 0)(table), Y)
