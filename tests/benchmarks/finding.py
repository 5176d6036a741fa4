"""`find_curve` beside `select_degree` and SciPy's smoothing spline, in error, cover and time."""

from functools import partial

import numpy as np
from scipy.interpolate import make_smoothing_spline

from polycv import find_curve, select_degree
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row
from tests.benchmarks.splines import SHAPES, sample

CURVES = SHAPES | {
    "a plateau": lambda x: x / (0.05 + x),
    "a line": lambda x: 1 + x,
    "no formula": lambda x: np.abs(3 * x - 1) + np.sin(9 * x) / 2,
}
SAMPLES = 20
NOISE_SAMPLES = 200


def judge(shape, count, seed):
    """Return the error over that of each peer, and the share of x at which the band holds."""
    x, y = sample(shape, count, seed)
    model, truth = find_curve(x, y).model, shape(x)
    peers = select_degree(x, y, x_scale="linear").model, make_smoothing_spline(x, y)
    ours, *theirs = (np.mean((curve(x) - truth) ** 2) for curve in (model, *peers))
    lower, upper = model.interval(x)
    return *(ours / np.array(theirs)), np.mean((lower <= truth) & (truth <= upper))


def main():
    heading("60 points of", "Error over `select_degree`'s", "Over SciPy's spline's", "Cover")
    for name, shape in CURVES.items():
        runs = np.array([judge(shape, 60, seed) for seed in range(SAMPLES)])
        errors = np.exp(np.log(runs[:, :2]).mean(axis=0))
        row(name, *map(ratio, errors), f"{runs[:, 2].mean():.0%}")

    heading("Pure noise", "Gets a constant")
    for count in (12, 100):
        found = [find_curve(*sample(np.zeros_like, count, seed)) for seed in range(NOISE_SAMPLES)]
        row(f"{count} points", f"{np.mean([each.best == 'constant' for each in found]):.0%}")

    heading("A peak", "Time", "vs `make_smoothing_spline`")
    for count in (12, 50, 400):
        x, y = sample(CURVES["a peak"], count, 0)
        ours, theirs = race(partial(find_curve, x, y), partial(make_smoothing_spline, x, y))
        row(f"{count} points", ms(ours), ratio(theirs / ours))

    heading("A million points of", "Time", "In times of `select_degree`", "Memory, bytes a row")
    for name in ("a line", "a peak", "no formula"):
        x, y = sample(CURVES[name], 1_000_000, 0)
        ours, degree = race(partial(find_curve, x, y), partial(select_degree, x, y), rounds=2)
        memory = peak_bytes(partial(find_curve, x, y)) / len(x)
        row(name, ms(ours), ratio(ours / degree, at_most=20), f"{memory:.0f}")
