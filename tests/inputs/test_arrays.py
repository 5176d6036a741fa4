"""Data as people hold it is accepted, and bad data is refused with its cause."""

import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from polycv import PolycvError, cv_degree, fit_poly, make_wave, poly_mse
from tests import oracle

X = list(range(0, 24, 2))
Y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
GOOD = {"xs": X, "ys": Y, "degrees": [0, 1, 2], "k": 3, "seed": 0}

HOLDERS = [
    tuple,
    *(lambda v, t=t: np.array(v, t) for t in ("i1", "u8", "f2", "f4", ">f8", "g", object)),
    lambda v: np.repeat(np.array(v, float), 2)[::2],
    lambda v: np.array(v[::-1], float)[::-1],
    lambda v: np.array(v)[:, None],
    lambda v: [[item] for item in v],
    lambda v: [Decimal(item) for item in v],
    lambda v: [Fraction(item) for item in v],
    np.ma.array,
    pd.Series,
    pd.Index,
    pd.DataFrame,
    *(lambda v, t=t: pd.Series(v, dtype=t) for t in ("Int64", "category", "float64[pyarrow]")),
    pl.Series,
    lambda v: pl.DataFrame({"v": v}),
    lambda v: pl.Series(v).cast(pl.Decimal(10, 2)),
]


@pytest.mark.parametrize("hold", HOLDERS)
def test_containers_give_the_same_result(hold):
    assert cv_degree(hold(X), hold(Y), [0, 1, 2], 3, 0) == cv_degree(**GOOD)
    assert poly_mse(hold([1, 2]), hold(X), hold(Y)) == poly_mse([1, 2], X, Y)


def test_ranges_and_numpy_integers():
    result = cv_degree(range(0, 24, 2), Y, np.arange(3, dtype="u1"), np.int8(3), np.uint64(0))
    assert result == cv_degree(**GOOD)
    assert type(result[1]) is int


def test_integer_x_does_not_overflow():
    x = np.arange(0, 100_000, 2000, dtype=np.int32)
    y = np.sin(x / 3e4).astype(np.float32)
    assert_allclose(fit_poly(x, y, 4), np.array(oracle.weights(x, y, 4), float), rtol=1e-13)


@pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")
@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pl.Series])
def test_nanosecond_stamps_are_not_merged(hold):
    stamps = [1_700_000_000_000_000_001 + x for x in X]
    assert_allclose(cv_degree(**GOOD | {"xs": hold(stamps)})[0], cv_degree(**GOOD)[0])
    expected = np.array(oracle.weights(stamps, Y, 2), float)
    assert_allclose(fit_poly(hold(stamps), Y, 2), expected, rtol=1e-13)


def test_stamps_that_no_origin_resolves():
    with pytest.raises(ValueError, match="subtract an origin"):
        fit_poly([x + 10**18 * (x > 10) for x in X], Y, 3)


def test_callers_arrays_are_untouched(solver):
    x, y = np.array(X, float), np.array(Y, float)
    cv_degree(x, y, [2, 1], 3, 0, solver=solver)
    assert (x.tolist(), y.tolist()) == (X, Y)
    assert x.flags.writeable


def at_row_4(value, values=Y):
    return [*values[:4], value, *values[5:]]


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"ys": Y[:5]}, ValueError, "xs has 12 values, but ys has 5"),
        ({"xs": [], "ys": []}, ValueError, "xs is empty"),
        ({"ys": at_row_4(np.nan)}, ValueError, "ys at row 4 is missing"),
        ({"xs": at_row_4(None)}, ValueError, "xs at row 4 is missing"),
        ({"ys": at_row_4(pd.NA)}, ValueError, "ys at row 4 is missing"),
        ({"ys": pd.Series(at_row_4(None), dtype="Int64")}, ValueError, "ys at row 4 is missing"),
        ({"xs": pl.Series(at_row_4(None))}, ValueError, "xs at row 4 is missing"),
        ({"ys": np.ma.masked_equal(at_row_4(-999), -999)}, ValueError, "ys at row 4 is missing"),
        ({"xs": at_row_4(-np.inf)}, ValueError, "xs at row 4 is -inf"),
        ({"ys": at_row_4(10**400)}, ValueError, "ys .*too large"),
        ({"xs": at_row_4(10**400)}, ValueError, "xs .*too large"),
        ({"ys": at_row_4("5")}, TypeError, "ys at row 4 is '5', which is text"),
        ({"xs": pd.Series(map(str, X))}, TypeError, "xs at row 0 .*text"),
        ({"xs": "abc"}, TypeError, "xs is 'abc', which is text"),
        ({"ys": at_row_4(2j)}, TypeError, "ys at row 4 .*complex"),
        ({"xs": np.array(X, "M8[D]")}, TypeError, "xs holds dates"),
        ({"xs": [datetime.timedelta(x) for x in X]}, TypeError, "xs holds durations"),
        ({"xs": set(X)}, TypeError, "pass a list"),
        ({"xs": iter(X)}, TypeError, "pass a list"),
        ({"xs": 3.0}, TypeError, "single value"),
        ({"xs": np.ones((12, 2))}, ValueError, r"xs has shape \(12, 2\)"),
        ({"xs": at_row_4([1, 2])}, ValueError, "xs is ragged"),
        ({"xs": range(10**12)}, ValueError, "than the limit"),
        ({"xs": pd.Series(X), "ys": pd.Series(Y, X)}, ValueError, "different pandas indexes"),
        ({"k": 1}, ValueError, "k.* at least 2, not 1"),
        ({"k": 13}, ValueError, "k=13.*use k from 2 to 12"),
        ({"k": 2.5}, TypeError, "k.* must be an integer, not 2.5"),
        ({"degrees": []}, ValueError, "degrees is empty"),
        ({"degrees": [1, 2, 1]}, ValueError, "degrees lists 1 twice"),
        ({"degrees": [-1]}, ValueError, "degrees must be from 0 to 100, not -1"),
        ({"degrees": range(10**15)}, ValueError, "from 0 to 100, not 101"),
        ({"degrees": [1.5]}, TypeError, "degrees must be an integer, not 1.5"),
        ({"degrees": [True]}, TypeError, "integer, not True"),
        ({"degrees": 3}, TypeError, r"such as range\(10\)"),
        ({"degrees": [9]}, ValueError, "only 8 remain when fold .*use degrees up to 7"),
        ({"degrees": [50]}, ValueError, "use degrees up to 7"),
        ({"seed": None}, TypeError, "seed is None"),
        ({"seed": "0"}, TypeError, "seed must be an integer"),
        ({"solver": "qr"}, ValueError, "'elimination', 'numpy-lstsq', 'scipy-qr'"),
        ({"solver": None}, TypeError, "solver must be a name"),
    ],
)
def test_bad_input(change, kind, message):
    with pytest.raises(kind, match=message) as caught:
        cv_degree(**GOOD | change)
    assert isinstance(caught.value, PolycvError)


@pytest.mark.parametrize("repeats", [8, 3000])
def test_repeated_x_names_the_highest_degree(repeats):
    x = np.repeat([1, 2, 3], repeats)
    with pytest.raises(ValueError, match="has only 3; use degrees up to 2"):
        cv_degree(x, np.arange(len(x)), range(3, 8), 4, 0)


def test_the_highest_degree_named_suits_every_fold():
    x = np.append(np.repeat([1.0, 2.0], 20), [3, 4, 5, 6, 7])
    for seed in range(10):
        highest = min(len(set(x[train])) for train, _ in oracle.contract_folds(45, 4, seed)) - 1
        with pytest.raises(ValueError, match=f"up to {highest},"):
            cv_degree(x, x, range(7), 4, seed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_poly([1, 1], [1, 2], 1), "use degrees up to 0"),
        (lambda: poly_mse([], X, Y), "w is empty"),
        (lambda: poly_mse([1, np.nan], X, Y), r"w\[1\]"),
        (lambda: make_wave(-1, 0), "n must be"),
        (lambda: make_wave(5, None), "seed is None"),
    ],
)
def test_bad_input_to_the_other_functions(call, message):
    with pytest.raises(PolycvError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_poly(range(50), 17 * 10**17 + 10 * np.arange(50), 1), "ys .* subtract"),
        (lambda: fit_poly(range(10**30), [1], 0), "xs has more rows"),
        (lambda: fit_poly(np.ma.zeros(3, dtype="f8,f8"), [1, 2, 3], 0), "xs has the fields"),
        (lambda: poly_mse(np.poly1d([2, 7]), [1], [9]), "highest power first"),
        (lambda: fit_poly([1, 2], [1, 2], 1, solver=np.linalg.lstsq), "returned a tuple"),
    ],
)
def test_near_misses_are_named(call, message):
    with pytest.raises(PolycvError, match=message):
        call()


def test_wide_polars_integers():
    assert fit_poly(pl.Series([1, 2, 3], dtype=pl.Int128), [3, 5, 7], 1) == [1, 2]


def test_the_text_that_spoils_a_column_is_the_one_named():
    with pytest.raises(PolycvError, match="row 3 is '<LOD', which is text"):
        fit_poly(range(5), pd.Series(["2.0", None, "4.2", "<LOD", "6"]), 1)
