"""Cliffs: long data, many folds, awkward x, other solvers and other calls."""

from functools import partial

import numpy as np

from polycv import cv_degree, fit_poly, poly_mse
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row, wave
from tests.spreads import sample

MILLION = 1_000_000


def job(x, y, k=10, degrees=range(10), **options):
    return partial(cv_degree, x, y, degrees, k, 0, **options)


def main():
    x, y = wave(MILLION)
    heading("A million points", "Time", "vs plain")
    cases = {
        "ten million points": (job(*wave(10 * MILLION)), 25),
        "sorted x": (job(np.sort(x), y), 4),
        **{
            f"{spread} x": (job(*sample(spread, MILLION)), 4)
            for spread in ("clusters", "tight clusters", "cauchy", "log-normal", "one far")
        },
        "12 distinct x": (job(np.round(5.6 * x + 0.5), y), 4),
        "99.9% one x": (job(np.where(np.abs(x) < 0.999, 0, x), y), 4),
        "noise-free sin(3x)": (job(x, np.sin(3 * x)), None),
        "an exact cubic": (job(x, x**3), None),
        "degrees 0..30": (job(x, y, degrees=range(31)), None),
        "Python lists": (job(x.tolist(), y.tolist()), None),
        "numpy-lstsq": (job(x, y, solver="numpy-lstsq"), 3),
        "elimination": (job(x, y, solver="elimination"), 3),
    }
    for name, (call, limit) in cases.items():
        plain, case = race(job(x, y), call)
        row(name, ms(case), ratio(case / plain, at_most=limit))

    heading("Points, folds", "Time", "Bytes per point")
    for n, k in [(10 * MILLION, 10), *((100_000, k) for k in (100, 10_000, 50_000))]:
        call = job(*wave(n), k)
        row(f"{n:,}, {k:,}", ms(*race(call)), f"{peak_bytes(call) / n:.0f}")

    heading("Call", "Time", "vs NumPy")
    w = fit_poly(x, y, 9)
    ours, theirs = race(lambda: fit_poly(x, y, 9), lambda: np.polyfit(x, y, 9))
    row("`fit_poly`, degree 9, a million points", ms(ours), ratio(theirs / ours, 3))
    ours, theirs = race(lambda: poly_mse(w, x, y), lambda: np.mean((np.polyval(w, x) - y) ** 2))
    row("`poly_mse`, the same", ms(ours), ratio(theirs / ours))
