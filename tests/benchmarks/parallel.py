"""polycv.dask on generated rows, in partitions of two million, on local worker processes."""

import os
import resource
import time
from unittest import mock

import dask.array as da
from distributed import Client, LocalCluster

import polycv.dask
from tests.benchmarks.measure import heading, row


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def seconds(n):
    random = da.random.default_rng(0)
    x = random.uniform(-1, 1, n, chunks=2_000_000)
    y = x * x * x - x + random.normal(0, 0.3, n, chunks=2_000_000)
    start = time.perf_counter()
    polycv.dask.select_degree(x, y, range(10))
    return time.perf_counter() - start


# A cluster leaves its workers' allocator settings in the environment, and they slow later parts.
@mock.patch.dict(os.environ)
def main():
    heading("Rows", "Workers", "Time", "Million rows a second", "Peak MB of a worker")
    for n, workers in [(20_000_000, 1), (80_000_000, 1), (80_000_000, 2)]:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
            seconds(4_000_000)
            taken, peak = seconds(n), max(client.run(peak_megabytes).values())
        row(f"{n:,}", workers, f"{taken:.1f} s", f"{n / taken / 1e6:.1f}", peak)
    print(f"\nThe client peaked at {peak_megabytes()} MB.")
