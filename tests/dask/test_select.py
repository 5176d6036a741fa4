"""Partitioned data gives the scores that it gives in memory."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import polycv.dask
from polycv import Hashed, KFold, PolycvError, select_degree
from tests import reference
from tests.spreads import SPREADS, sample


def check(result, x, y, **options):
    expected = select_degree(x, y, **({"folds": Hashed(10), "rule": "paired"} | options))
    assert (result.candidates, result.degree) == (expected.candidates, expected.degree)
    assert_allclose(result.fold_scores, expected.fold_scores, rtol=1e-6)
    known = x[pd.notna(x)]
    assert_allclose(result.model(known), expected.model(known), rtol=1e-6, atol=1e-12)
    assert (result.dropped, result.model.origin) == (expected.dropped, expected.model.origin)
    assert result.model.sse == pytest.approx(expected.model.sse)


@pytest.mark.slow
@pytest.mark.parametrize("spread", SPREADS)
def test_awkward_x_in_uneven_partitions(spread):
    x, y = sample(spread, 300)
    chunks = ((0, 1, 7, 0, 150, 2, 3, 37, 99, 1),)
    check(polycv.dask.select_degree(da.from_array(x, chunks), da.from_array(y, 64)), x, y)


@pytest.mark.slow
def test_hard_cases(solver):
    for case in reference.hard_cases():
        x, y = np.array(case["xs"]), np.array(case["ys"])
        options = {"degrees": case["degrees"], "folds": Hashed(6, 1), "solver": solver}
        check(
            polycv.dask.select_degree(da.from_array(x, 17), da.from_array(y, 17), **options),
            x,
            y,
            **options,
        )


def test_partitions_longer_than_a_slab():
    x, y = sample("uniform", 600_000)
    x.sort()
    check(polycv.dask.select_degree(da.from_array(x, 400_001), da.from_array(y)), x, y)


def test_parquet_with_dates_sigma_and_gaps(tmp_path):
    random = np.random.default_rng(0)
    when = pd.date_range("2020-01-01", periods=400, freq="7h", tz="Europe/Paris")
    table = pd.DataFrame(
        {"when": when, "level": np.sin(np.arange(400) / 99), "u": random.uniform(1, 9, 400)}
    )
    table["level"] += random.normal(0, table["u"] / 50)
    table.loc[[0, *range(80, 170)], "level"] = table.loc[300, "u"] = None
    table.loc[[7, 399], "when"] = None
    dd.from_pandas(table, 10).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    result = polycv.dask.select_degree(lazy["when"], lazy["level"], sigma=lazy["u"], missing="drop")
    check(result, table["when"], table["level"], sigma=table["u"], missing="drop")
    assert result.model.formula.startswith("level = ")


def test_a_fold_that_loses_every_row_and_huge_integers():
    x, y = 17 * 10**17 + np.arange(30), np.cos(np.arange(30) / 5)
    y[Hashed(3).split(polycv.Dataset(y, y))[0].test(1)] = np.nan
    options = {"degrees": [1, 2], "folds": Hashed(3), "missing": "drop"}
    check(
        polycv.dask.select_degree(da.from_array(x, 7), da.from_array(y, 7), **options),
        x,
        y,
        **options,
    )


def test_few_points_through_the_origin():
    x, y = np.array([0, 0, 0, 1, 2, 3.0]), np.array([0, 0.1, 0, 2, 4.1, 6])
    options = {"through_origin": True, "sigma": 0.5}
    result = polycv.dask.select_degree(da.from_array(x, 2), da.from_array(y, 2), **options)
    check(result, x, y, folds=Hashed(6), **options)


def test_two_passes():
    x, y = sample("uniform", 1000)
    reads = []
    counted = da.from_array(y, 100).map_blocks(lambda b: reads.append(1) or b, meta=y[:0])
    polycv.dask.select_degree(da.from_array(x, 100), counted)
    assert len(reads) == 20


def die_once(block, flag, block_id=None):
    """Kill the worker the second time that it reads this block, which is in the second pass."""
    if block_id == (5,):
        with flag.open("a") as file:
            file.write("x")
        if flag.read_text() == "xx":
            os._exit(1)
    return block


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_cluster_that_loses_a_worker(tmp_path):
    x, y = sample("uniform", 5000)
    fragile = da.from_array(y, 400).map_blocks(die_once, tmp_path / "flag", meta=y[:0])
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster),
    ):
        result = polycv.dask.select_degree(da.from_array(x, 400), fragile)
    assert (tmp_path / "flag").read_text().startswith("xxx")
    check(result, x, y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": KFold(3)}, "use Hashed"),
        ({"folds": 99}, "k from 2 to 40"),
        ({"y": np.ones(40)}, "Dask array"),
        ({"y": da.ones(39)}, "y has 39"),
        ({"y": da.ones((40, 2))}, "single column"),
        ({"y": da.where(da.arange(40) == 23, np.nan, 1)}, "y at row 23 is missing"),
        ({"y": da.full(40, np.nan), "missing": "drop"}, "nothing to fit"),
        ({"sigma": da.arange(40) - 31.0, "missing": "drop"}, "sigma at row 0"),
        ({"x": da.arange(40, chunks=7) % 3, "degrees": [5]}, "degrees up to 2"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(PolycvError, match=message):
        polycv.dask.select_degree(**({"x": da.arange(40, chunks=7), "y": da.ones(40)} | change))


@pytest.mark.slow
@pytest.mark.parametrize(
    "derive",
    [
        lambda t: t[["id", "x"]].merge(t[["id", "y"]], on="id"),
        lambda t: t.set_index("group"),
        lambda t: t[t.y > -0.5],
        lambda t: t.assign(y=t.y + 0 * t.id),
    ],
)
def test_columns_of_derived_frames_stay_paired(derive, tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, 600)
    table = pd.DataFrame({"x": x, "y": x**3, "id": x.argsort(), "group": np.arange(600) % 7})
    dd.from_pandas(table, 6).to_parquet(tmp_path)
    frame = derive(dd.read_parquet(tmp_path))
    result = polycv.dask.select_degree(frame["x"], frame["y"], sigma=frame["y"].std())
    assert_allclose(result.model.coefficients, [0, 0, 0, 1], atol=1e-14)


def test_a_frame_is_read_once_in_each_pass_and_must_share_its_index():
    table, reads = pd.DataFrame({"x": np.arange(40.0), "y": 1.0}), []
    frame = dd.from_pandas(table, 4).map_partitions(lambda p: reads.append(1) or p, meta=table[:0])
    polycv.dask.select_degree(frame["x"], frame["y"], sigma=frame["y"])
    assert len(reads) == 8
    with pytest.raises(PolycvError, match="different pandas indexes"):
        polycv.dask.select_degree(frame["x"], dd.from_pandas(table.set_axis(range(1, 41))["y"], 4))


def test_the_index_serves_as_x():
    x, y = pd.date_range("2024", periods=60), sample("uniform", 60)[1]
    lazy = dd.from_pandas(pd.DataFrame({"y": y}, index=x), 3)
    check(polycv.dask.select_degree(lazy.index, lazy["y"]), x, y)


@pytest.mark.parametrize(
    "call",
    [
        select_degree,
        polycv.select_each,
        lambda x, y: polycv.fit(x.to_dask_array(), y.to_dask_array(), 1),
        lambda x, y: polycv.cv_degree(x, y, [1], 2, 0),
        lambda x, y: polycv.fit_curve(lambda x, a: a * x, x, y, start=[1]),
        lambda x, y: polycv.Grouped(x),
    ],
)
def test_calls_for_memory_refuse_lazy_columns_whose_rows_could_be_mispaired(call):
    lazy = dd.from_pandas(pd.DataFrame({"x": range(20), "y": range(20)}), 4).shuffle("x")
    with pytest.raises(PolycvError, match=r"lazy Dask .*compute\(\)"):
        call(lazy["x"], lazy["y"])
