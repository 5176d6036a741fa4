"""Dates and durations as x, however they are held."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from polycv import InputError, InputTypeError, Polynomial, fit, plot, select_degree
from tests import reference

DAYS = np.arange(0, 300, 7)
Y = 5 + 0.1 * DAYS - 2e-4 * DAYS**2 + np.random.default_rng(0).normal(0, 0.1, len(DAYS))
DATES = np.datetime64("2021-01-01") + DAYS.astype("timedelta64[D]")
UTC = pd.Series(DATES).dt.tz_localize("UTC")
FORMS = [
    *(DATES.astype(f"datetime64[{unit}]") for unit in ("D", "h", "s", "ns")),
    DATES.tolist(),
    DATES.astype("datetime64[s]").tolist(),
    pd.DatetimeIndex(DATES),
    pd.Series(DATES).astype("timestamp[us][pyarrow]"),
    pd.Series(DATES).astype("date32[pyarrow]"),
    UTC.dt.tz_convert("Europe/Berlin"),
    pa.array(UTC.dt.tz_convert("Asia/Tokyo")),
    UTC.dt.tz_convert("Asia/Tokyo").tolist(),
    pl.Series(DATES),
    pl.Series(DATES.astype("datetime64[ms]")).dt.replace_time_zone("UTC"),
    DAYS.astype("timedelta64[D]"),
    pd.to_timedelta(DAYS, unit="D"),
    [dt.timedelta(days=int(day)) for day in DAYS],
    pl.Series(DAYS.astype("timedelta64[D]").astype("timedelta64[us]")),
]


@pytest.mark.parametrize("x", FORMS)
def test_every_form_gives_the_fit_in_days(x):
    result, plain = select_degree(x, Y), select_degree(DAYS, Y)
    assert_allclose(result.scores, plain.scores, rtol=1e-12)
    assert_allclose(result.model.coefficients, plain.model.coefficients, rtol=1e-12)
    assert_allclose(result.model(x), plain.model(DAYS), rtol=1e-13)
    assert result.model(x[3]) == pytest.approx(plain.model(21))
    assert result.model.unit == "days"
    assert Polynomial.from_json(result.model.to_json()) == result.model


def test_model_states_its_origin_and_answers_in_dates():
    model = fit(DATES, 2.0 * DAYS + np.resize([0.1, -0.1], len(DAYS)), 1)
    assert model.origin == np.datetime64("2021-01-01")
    assert "days since 2021-01-01" in str(model)
    guess = model.invert(model(dt.datetime(2021, 3, 1, 12)), within=(DATES[0], DATES[-1]))
    assert guess.x == np.datetime64("2021-03-01T12")
    assert guess.lower < guess.x - guess.stderr < guess.x < guess.upper


def test_nanoseconds_and_millennia():
    stamps = np.datetime64("2024-05-01T12:00", "ns") + np.arange(20).astype("timedelta64[ns]")
    assert fit(stamps, 3.0 * np.arange(20), 1).coefficients == pytest.approx([0, 3], abs=1e-20)
    years = np.arange("0500", "3000", 100, dtype="datetime64[Y]")
    assert fit(years, np.arange(25.0), 1)(dt.date(1000, 1, 1)) == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize("hold", [np.array, pd.Series, pl.Series, np.ndarray.tolist])
def test_missing_dates(hold):
    x = DATES.astype("datetime64[us]")
    x[5] = "NaT"
    with pytest.raises(InputError, match="x at row 5"):
        fit(hold(x), Y, 2)
    assert fit(hold(x), Y, 2, missing="drop").dropped == 1


def test_ambiguous_times_are_refused():
    with pytest.raises(InputTypeError, match="fitted to dates"):
        fit(DATES, Y, 1)(5)
    with pytest.raises(InputTypeError, match="fitted to zoned dates"):
        fit(UTC, Y, 1)(DATES)
    with pytest.raises(InputError, match="dates have none"):
        fit(DATES, Y, 1, through_origin=True)
    with pytest.raises(InputError, match="vary in length"):
        fit(DAYS.astype("timedelta64[M]"), Y, 1)


def test_co2_from_pandas_and_polars():
    path = reference.path("real/co2_weekly.csv")
    frames = pd.read_csv(path, parse_dates=["date"]), pl.read_csv(path, try_parse_dates=True)
    first, second = (select_degree(f["date"], f["co2"], missing="drop") for f in frames)
    assert first == second
    assert first.dropped == 59
    assert first.model(dt.date(1980, 1, 1)) == pytest.approx(337.5, abs=1)
    assert plot(first).axes[1].get_ylabel() == "co2"


def test_times_never_wrap_around():
    minutes = np.datetime64("2020-01-01T00:00", "ns") + np.arange(30) * np.timedelta64(1, "m")
    model = fit(minutes, 1e-8 * np.arange(30), 1)
    assert model.invert(2, within=(DATES[0], np.datetime64("2500"))).x > np.datetime64("2400")
    for late in (dt.datetime(2300, 1, 1), np.datetime64("2300-01-01")):
        with pytest.raises(InputError, match="mixes units"):
            model([late, minutes[0]])


def test_a_frame_of_one_zoned_column():
    frame = pl.DataFrame({"when": DATES.astype("datetime64[ms]")})
    frame = frame.with_columns(pl.col("when").dt.replace_time_zone("Asia/Tokyo"))
    assert fit(frame, Y, 2) == fit(frame["when"], Y, 2) != fit(frame["when"].to_list(), Y, 2)
    assert fit(frame["when"].to_list(), Y, 2).origin == np.datetime64("2020-12-31T15")
