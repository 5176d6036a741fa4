"""Partitioned data gives the scores that it gives in memory."""

import os
import sys
from contextlib import contextmanager

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import polycv.dask
from polycv import Hashed, KFold, PolycvError, select_degree
from tests import reference, simulate
from tests.spreads import SPREADS, sample
from tests.test_packaging import ROOT, run


@pytest.fixture(autouse=True)
def nothing_is_fetched(monkeypatch):
    """Send short data down the route of long data."""
    monkeypatch.setattr("polycv.dask.select.MAX_FETCHED_ROWS", 0)


def check(result, x, y, **options):
    expected = select_degree(x, y, **options)
    assert (result.candidates, result.picks) == (expected.candidates, expected.picks)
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
    result = polycv.dask.select_degree(da.from_array(x, 400_001), da.from_array(y), folds=10)
    check(result, x, y, folds=Hashed(10))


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
    assert result.model.coefficients == pytest.approx(polycv.fit(x, y, 1, **options).coefficients)


def test_two_passes():
    x, y = sample("uniform", 1000)
    reads = []
    counted = da.from_array(y, 100).map_blocks(lambda b: reads.append(1) or b, meta=y[:0])
    polycv.dask.select_degree(da.from_array(x, 100), counted)
    assert len(reads) == 20


@contextmanager
def local_cluster(folder):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=folder,
        ) as cluster,
        Client(cluster),
    ):
        yield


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
    with local_cluster(tmp_path):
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


def lazily(x, y, chunk, **options):
    return polycv.dask.select_degree(da.from_array(x, chunk), da.from_array(y, chunk), **options)


@pytest.mark.slow
@pytest.mark.parametrize("levels", [2, 3, 7, 40, 30_000, None])
def test_neither_partitions_nor_order_matter(levels):
    random = np.random.default_rng(0)
    x = random.integers(0, levels, 50_000) / levels if levels else random.uniform(0, 1, 50_000)
    y, order = 3 * x * x + random.normal(0, 0.1, len(x)), random.permutation(len(x))
    one, other = lazily(x, y, 20_000), lazily(x[order], y[order], 7001)
    assert one.degree == other.degree == (1 if levels == 2 else 2)
    assert_allclose(one.scores, other.scores, rtol=1e-9)
    assert_allclose(one.model.stderr, polycv.fit(x, y, one.degree).stderr, rtol=1e-6)


def test_few_levels_score_as_leave_one_out():
    x = np.arange(30) % 3
    y = np.cos(np.arange(30))
    expected = select_degree(x, y, folds=polycv.LeaveOneOut()).scores
    assert_allclose(lazily(x, y, 7).scores, expected)


def test_replicates_that_share_an_error_get_the_answer_in_memory():
    x, y = simulate.replicated_line(np.random.default_rng(3), shared=1)
    check(lazily(x, y, 7), x, y)


def test_slow_drift_among_many_levels_gets_stretches():
    x = np.arange(40_000.0)
    y = x / 4000 + np.sin(x / 200) + np.random.default_rng(0).normal(0, 0.1, len(x))
    result = lazily(x, y, 15_000)
    assert (result.degree, "stretches" in str(result)) == (1, True)


GRAPH = """
import sys, dask, dask.dataframe as dd, numpy as np, pandas as pd, polycv.dask
from tests.dask.test_select import local_cluster

def square(part):
    return part.assign(y=part.y + part.x**2)

if __name__ == "__main__":
    polycv.dask.select.MAX_FETCHED_ROWS = 0
    x = np.random.default_rng(0).uniform(-1, 1, 600)
    table = pd.DataFrame({"x": x, "y": np.cos(np.arange(600) ** 2) / 9, "id": range(600)})
    frame = dd.from_pandas(table, 4)
    frame = frame[["id", "x"]].merge(frame[["id", "y"]], on="id").shuffle("id")
    frame = frame.map_partitions(square).map_partitions(lambda part: part.assign(y=part.y + 1))
    expected = polycv.select_degree(x, table.y + x**2 + 1)
    for place in (local_cluster, lambda _: dask.config.set(scheduler="processes")):
        with place(sys.argv[1]):
            result = polycv.dask.select_degree(frame.x, frame.y)
        np.testing.assert_allclose(result.scores, expected.scores)
        print("degree", result.degree)
"""


@pytest.mark.slow
def test_lambdas_main_functions_merges_and_shuffles_on_other_processes(tmp_path):
    (script := tmp_path / "job.py").write_text(GRAPH)
    assert run(sys.executable, script, tmp_path, cwd=tmp_path, path=ROOT).count("degree 2") == 2


@pytest.mark.slow
def test_correlation_between_near_neighbours_among_many_levels():
    x = np.linspace(0, 1, 400_000)
    y = x + lfilter([0.1], [1, -0.8], np.random.default_rng(0).normal(size=len(x)))
    result, expected = lazily(x, y, 100_000), select_degree(x, y)
    assert result.degree == expected.degree == 1
    assert_allclose(result.model.stderr, expected.model.stderr, rtol=0.1)


def test_scales_and_a_fixed_weighting():
    x, y = sample("log-normal", 300)
    options = {"x_scale": "log", "y_scale": "reciprocal", "weighting": "1/y"}
    check(lazily(x, y + 3, 70, **options), x, y + 3, **options)
