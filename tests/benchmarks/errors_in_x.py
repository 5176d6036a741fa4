"""`sigma_x` beside `odrpack`: the time of a fit, and how low its minimum is."""

from functools import partial

import numpy as np
import odrpack
from numpy.polynomial.polynomial import polyfit, polyval
from numpy.testing import assert_allclose

from polycv import fit, fit_curve, select_degree
from tests.benchmarks.measure import heading, ms, race, ratio, row

DRAWS = 200
TIGHT = {"sstol": 1e-15, "partol": 1e-15, "maxit": 500}


def standards(f, true_x, sigma_x, sigma, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(true_x, sigma_x)
    return x, random.normal(f(true_x), sigma), {"sigma": sigma, "sigma_x": sigma_x}


def peer(f, x, y, start, sigma, sigma_x, **options):
    return odrpack.odr_fit(f, x, y, start, weight_x=sigma_x**-2, weight_y=sigma**-2, **options)


def peer_polynomial(x, y, degree, **options):
    return peer(polyval, x, y, polyfit(x, y, degree), **options)


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def time_polynomial(count, degree):
    truth = partial(polyval, c=[1, 2, 0.3, -0.02][: degree + 1])
    sigma_x, sigma = np.random.default_rng(1).uniform(0.03, 0.1, (2, count))
    x, y, sigmas = standards(truth, np.linspace(0, 5, count), sigma_x, sigma)
    calls = [partial(f, x, y, degree, **sigmas) for f in (fit, peer_polynomial)]
    assert_allclose(calls[0]().sse, calls[1]().sum_square, rtol=1e-6)
    ours, theirs = race(*calls)
    target = 2 if count >= 100_000 else None
    row(f"`fit`, {count:,} points, degree {degree}", ms(ours), ratio(theirs / ours, target))


def main():
    heading("With `sigma_x`", "Time", "vs `odrpack`")
    for count in 20, 1000, 100_000:
        for degree in 1, 3:
            time_polynomial(count, degree)
    truth = np.array([10, 0.5, 1])
    for count in 1000, 100_000:
        x, y, sigmas = standards(lambda x: decay(x, *truth), np.linspace(0, 8, count), 0.05, 0.1)
        ours, theirs = race(
            partial(fit_curve, decay, x, y, start=truth, **sigmas),
            partial(peer, lambda x, beta: decay(x, *beta), x, y, truth, **sigmas),
        )
        row(f"`fit_curve` from a start, {count:,} points", ms(ours), ratio(theirs / ours))
    x, y, sigmas = standards(np.square, np.linspace(0, 5, 30), 0.05, 0.1)
    row("`select_degree`, 30 points", ms(*race(partial(select_degree, x, y, **sigmas))), "")

    heading("χ² of x³ − 2x, 30 points", "Lower than `odrpack`'s", "The same", "Higher")
    for sigma_x in 0.1, 0.2, 0.3:
        shares = []
        for seed in range(DRAWS):
            true_x = np.linspace(-2, 2, 30)
            x, y, sigmas = standards(lambda x: x**3 - 2 * x, true_x, sigma_x, 0.05, seed)
            theirs = peer_polynomial(x, y, 3, **sigmas, **TIGHT)
            shares.append(fit(x, y, 3, **sigmas).sse / theirs.sum_square)
        counts = np.histogram(shares, [0, 1 - 1e-6, 1 + 1e-6, np.inf])[0]
        row(f"`sigma_x={sigma_x}`", *(f"{count / DRAWS:.1%}" for count in counts))
