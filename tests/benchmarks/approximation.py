"""`approximate` beside a loop of linear programmes over the degrees, and as the points grow."""

import math
from functools import partial
from itertools import count

import numpy as np

from polycv import approximate
from tests.api.test_approximate import least_error
from tests.benchmarks.measure import heading, ms, race, ratio, row

MAX_ERROR = 2e-3


def table(points):
    """A sensor's table, in no order, with y rounded to three places."""
    x = np.random.default_rng(0).uniform(0, 5, points)
    return x, np.round(np.log1p(3 * x) + np.sin(x), 3)


def lowest_degree(x, y, max_error):
    return next(degree for degree in count() if least_error(x, y, degree) <= max_error)


def main():
    heading("`approximate`", "Degree", "Time", "vs a loop of `linprog`")
    for points in (30, 300, 3000):
        x, y = table(points)
        ours = partial(approximate, x, y, max_error=MAX_ERROR)
        theirs = partial(lowest_degree, x, y, MAX_ERROR)
        assert ours().degree == theirs()
        own, peer = race(ours, theirs)
        row(f"{points:,} rows", ours().degree, ms(own), ratio(peer / own, at_least=2))
    x = np.linspace(0, math.pi / 2, 1000)
    ours = partial(approximate, (0, math.pi / 2), math.sin, max_error=1e-5)
    own, peer = race(ours, lambda: lowest_degree(x, np.sin(x), 1e-5))
    row("`math.sin`; 1,000 points for the peer", ours().degree, ms(own), ratio(peer / own, 2))

    heading("Rows", "Time", "For each row, over that of 10,000")
    sizes = 10_000, 100_000, 1_000_000
    times = race(*(partial(approximate, *table(size), max_error=MAX_ERROR) for size in sizes))
    for size, time in zip(sizes, times, strict=True):
        row(f"{size:,}", ms(time), ratio(time / size / (times[0] / sizes[0]), at_most=1.5))
