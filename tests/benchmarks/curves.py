"""select_each on curves of 200 points, with degrees 0 to 9 and 10 folds."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

from polycv import select_degree, select_each
from tests.benchmarks import peers
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row, wave

DEGREES = range(10)


def numpy_loop(x, Y):
    scores = np.zeros((Y.shape[1], len(DEGREES)))
    for train, test in peers.splits(len(x), 10, 0):
        known, wanted = Y[train], Y[test]
        for degree in DEGREES:
            fitted = np.vander(x[test], degree + 1) @ np.polyfit(x[train], known, degree)
            scores[:, degree] += np.mean((fitted - wanted) ** 2, axis=0) / 10
    return scores


def own_loop(x, Y):
    return [select_degree(x, y, DEGREES).degree for y in Y.T]


def main():
    x, _ = wave(200)
    heading("Curves", "Time", "vs a loop of `select_degree`", "vs NumPy loop", "Memory over Y's")
    for count, floors in [(100, [None] * 3), (10_000, (20, 5, 4)), (40_000, [None] * 3)]:
        Y = np.sin(np.outer(x, np.linspace(0, 4, count)))
        Y += np.random.default_rng(1).normal(0, 0.1, Y.shape)
        each = partial(select_each, x, Y, DEGREES)
        assert_allclose(each().scores, numpy_loop(x, Y), rtol=1e-6)
        ours, loop, numpy = race(each, partial(own_loop, x, Y), partial(numpy_loop, x, Y))
        memory = ratio(peak_bytes(each) / Y.nbytes, at_most=floors[2])
        row(
            f"{count:,}",
            ms(ours),
            ratio(loop / ours, floors[0]),
            ratio(numpy / ours, floors[1]),
            memory,
        )
