"""What is settled when a process starts: the cost of the import, and OpenBLAS's settings."""

import compileall
import os
import subprocess
import sys

import numpy as np

import polycv
from tests.benchmarks.measure import heading, ms, ratio, row

IMPORT = """
from time import perf_counter
start = perf_counter()
import attrs, numpy, scipy.linalg
base = perf_counter() - start
import polycv
print((perf_counter() - start) / base)
"""
SIZES = 300, 10_000, 1_000_000
JOBS = f"""
from tests.benchmarks.measure import race, wave
from tests.benchmarks.scaling import job
print(*race(*(job(*wave(n)) for n in {SIZES})))
"""
KERNELS = {
    "detected": {},
    "Haswell": {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_L2_SIZE": "512"},
}


def run(code, **settings):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    output = subprocess.check_output([sys.executable, "-c", code], env=plain | settings)
    return list(map(float, output.split()))


def main():
    # An installed package has its bytecode, which a clone may lack.
    compileall.compile_dir(polycv.__path__[0], quiet=1)
    cost = np.median([run(IMPORT) for _ in range(15)])
    print(f"\n`import polycv` against its dependencies alone: {ratio(cost, at_most=1.3)}")

    heading("OpenBLAS kernels", "Threads", *(f"{n:,} points" for n in SIZES))
    cases = [(kernels, threads) for kernels in KERNELS for threads in "12"]
    rounds = [[run(JOBS, OPENBLAS_NUM_THREADS=t, **KERNELS[k]) for k, t in cases] for _ in range(3)]
    for case, times in zip(cases, np.min(rounds, axis=0), strict=True):
        row(*case, *map(ms, times))
