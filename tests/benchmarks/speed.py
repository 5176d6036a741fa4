"""cv_degree beside its peers on degrees 0 to 9 and the same folds, and select_degree too."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

from polycv import cv_degree, select_degree
from tests.benchmarks import peers
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave

DEGREES = range(10)
PEERS = peers.scikit_learn, peers.numpy_loop, peers.cvmatrix
FLOORS = {
    (24, 4): (130, 2.5, 1.5),
    (300, 10): (200, 5, 2),
    (2000, 10): (None, None, 1.5),
    (10_000, 10): (None, None, 2),
    (100_000, 10): (70, 50, 5),
    (1_000_000, 10): (100, 100, 10),
}


def main():
    heading("Points, folds", "polycv", "vs scikit-learn", "vs NumPy loop", "vs cvmatrix")
    for (n, k), floors in FLOORS.items():
        # Agreement is checked on a shorter run of the same kind, which also warms each peer.
        check = *wave(min(n, 100_000)), DEGREES, k, 0
        for peer in PEERS:
            assert_allclose(peer(*check), cv_degree(*check)[0], rtol=1e-6)
        problem = *wave(n), DEGREES, k, 0
        ours, *theirs = race(*(partial(call, *problem) for call in (cv_degree, *PEERS)))
        row(f"{n:,}, {k}", ms(ours), *map(ratio, [t / ours for t in theirs], floors))

    x, y = wave(100_000)
    calls = (
        lambda: cv_degree(x, y, DEGREES, len(x), 0)[0],
        lambda: peers.ridge_leave_one_out(x, y, DEGREES),
    )
    assert_allclose(*(call() for call in calls), rtol=1e-6)
    ours, theirs = race(*calls)
    row("100,000, leave-one-out", ms(ours), ratio(theirs / ours, 4), "", "")

    heading("Points", "Default `select_degree`", "vs scikit-learn", "vs NumPy loop", "vs cvmatrix")
    for n in (24, 300, 10_000, 1_000_000):
        x, y = wave(n)
        rivals = (partial(peer, x, y, range(11), 10, 0) for peer in PEERS)
        ours, *theirs = race(partial(select_degree, x, y), *rivals)
        row(f"{n:,}", ms(ours), *(ratio(t / ours) for t in theirs))

    heading("Points", 'Default over `x_scale="linear"`, even x', "skewed x")
    for n in (24, 300, 10_000, 1_000_000):
        x, y = wave(n)
        skewed = np.exp(3 * x)
        cells = []
        for points, most in ((x + 2, y), None), ((skewed, x + y / 10), 2):
            calls = (partial(select_degree, *points, x_scale=scale) for scale in (None, "linear"))
            default, plain = race(*calls)
            cells.append(ratio(default / plain, at_most=most))
        row(f"{n:,}", *cells)
