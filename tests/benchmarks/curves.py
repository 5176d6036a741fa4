"""Many curves of 200 points, and many groups, with degrees 0 to 9 and 10 folds."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

from polycv import select_degree, select_each, select_groups
from tests.benchmarks import peers
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row, wave

DEGREES = range(10)
SAMPLE = 200


def numpy_loop(x, Y, folds):
    scores = np.zeros((Y.shape[1], len(DEGREES)))
    for train, test in folds:
        known, wanted = Y[train], Y[test]
        for degree in DEGREES:
            fitted = np.vander(x[test], degree + 1) @ np.polyfit(x[train], known, degree)
            scores[:, degree] += np.mean((fitted - wanted) ** 2, axis=0) / 10
    return scores


def own_loop(pairs):
    return [select_degree(x, y, DEGREES, missing="drop").degree for x, y in pairs]


def beside_a_loop(name, call, pairs, floor):
    """The loop is timed on a sample of the curves."""
    step = len(pairs) // SAMPLE
    assert call().degree[::step].tolist() == own_loop(pairs[::step])
    ours, loop = race(call, partial(own_loop, pairs[::step]), enough=1.5)
    row(name, ms(ours), ratio(loop * step / ours, floor))


def noisy_waves(x, count):
    Y = np.sin(np.outer(x, np.linspace(0, 4, count)))
    return Y + np.random.default_rng(1).normal(0, 0.1, Y.shape)


def main():
    (x, _), random, folds = wave(200), np.random.default_rng(2), peers.splits(200, 10, 0)
    heading(
        "Curves without gaps", "Time", "vs NumPy loop", "Memory over Y's", "`stderr` over the fit"
    )
    for count, floor, most in [(100, None, None), (10_000, 7, 5), (40_000, None, None)]:
        Y = noisy_waves(x, count)
        same_folds = select_each(x, Y[:, :100], DEGREES, folds=10).scores
        assert_allclose(same_folds, numpy_loop(x, Y[:, :100], folds), rtol=1e-6)
        each = partial(select_each, x, Y, DEGREES, missing="drop")
        ours, numpy = race(each, partial(numpy_loop, x, Y, folds), enough=1.5)
        memory = ratio(peak_bytes(each) / Y.nbytes, at_most=most)
        [with_errors] = race(lambda each=each: each().stderr, enough=1.5)
        errors = ratio(with_errors / ours - 1, at_most=1)
        row(f"{count:,}", ms(ours), ratio(numpy / ours, floor), memory, errors)

    heading("2,000 curves", "Time", "vs a loop of `select_degree`")
    Y = noisy_waves(x, 2000)
    each, columns = partial(select_each, x, Y, DEGREES, missing="drop"), [(x, y) for y in Y.T]
    beside_a_loop("no gaps", each, columns, 20)
    Y[random.integers(0, 200, (3, 2000)), np.arange(2000)] = np.nan
    beside_a_loop("three random gaps in each", each, columns, 5)
    groups = [wave(n, seed) for seed, n in enumerate(random.integers(15, 61, 2000))]
    by = np.arange(2000).repeat([len(x) for x, _ in groups])
    grouped = partial(select_groups, *np.concatenate(groups, axis=1), by, DEGREES)
    beside_a_loop("groups of 15 to 60 points", grouped, groups, 4)

    heading("The same groups, with", "Time over the default's")
    x, y = np.concatenate(groups, axis=1)
    plain = partial(select_groups, x + 2, y, by)
    for name, call in {
        "`folds=5`": partial(plain, folds=5),
        "irregular ties in x": partial(select_groups, (x + 2).round(1), y, by),
        '`x_scale="log"`': partial(plain, x_scale="log"),
        "`through_origin`": partial(plain, through_origin=True),
    }.items():
        default, case = race(plain, call, enough=1.5)
        row(name, ratio(case / default, at_most=2.5))
