"""Monotone polynomials: their time beside that of the free fit."""

from functools import partial

import numpy as np

from polycv import fit, select_degree
from tests.benchmarks.measure import heading, ms, race, ratio, row


def main():
    heading("A noisy step", "Monotone", "Over the free fit")
    for count in 100, 10_000, 1_000_000:
        random = np.random.default_rng(count)
        x = random.uniform(0, 1, count)
        y = np.tanh(8 * (x - 0.4)) + random.normal(0, 0.1, count)
        for name, call in {
            "fit, degree 7": partial(fit, degree=7),
            "select": select_degree,
        }.items():
            held, free = race(partial(call, x, y, monotone="increasing"), partial(call, x, y))
            row(f"{name}, {count:,} points", ms(held), ratio(held / free))
