"""`fit_spline` beside SciPy's `make_smoothing_spline`, in time and in error against the truth."""

from functools import partial

import numpy as np
from scipy.interpolate import make_smoothing_spline

from polycv import fit_spline, select_degree
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row, wave

SHAPES = {
    "a wave": lambda x: np.sin(7 * x),
    "a peak": lambda x: np.exp(-(((x - 0.4) / 0.05) ** 2)),
    "a step": lambda x: np.tanh((x - 0.5) / 0.04),
    "a decay": lambda x: np.exp(-5 * x),
}
SAMPLES = 10


def sample(shape, count, seed):
    """SciPy needs x in order, and fails where two are very close, so x is a jittered grid."""
    random = np.random.default_rng(seed)
    x = (np.arange(count) + random.uniform(0, 0.8, count)) / count
    return x, shape(x) + random.normal(0, 0.1, count)


def error_ratio(shape, count):
    """Return the geometric mean of our squared error over SciPy's."""
    ratios = []
    for seed in range(SAMPLES):
        x, y = sample(shape, count, seed)
        ours, theirs = (fit(x, y)(x) - shape(x) for fit in (fit_spline, make_smoothing_spline))
        ratios.append(ours @ ours / (theirs @ theirs))
    return np.exp(np.log(ratios).mean())


def main():
    heading("`fit_spline`", "Time", "vs `make_smoothing_spline`", "Error over its")
    for count in (200, 1000):
        for name, shape in SHAPES.items():
            x, y = sample(shape, count, 0)
            calls = partial(fit_spline, x, y), partial(make_smoothing_spline, x, y)
            ours, theirs = race(*calls, rounds=4)
            error = ratio(error_ratio(shape, count), at_most=1)
            row(f"{name}, {count:,} points", ms(ours), ratio(theirs / ours, at_least=10), error)

    heading("Long data", "Time", "In times of `select_degree`", "Peak memory, bytes a row")
    for count in (100_000, 1_000_000):
        x, y = wave(count)
        ours, degree = race(partial(fit_spline, x, y), partial(select_degree, x, y), rounds=3)
        memory = peak_bytes(partial(fit_spline, x, y)) / count
        row(f"{count:,} points", ms(ours), ratio(ours / degree), f"{memory:.0f}")
