"""What scales, weighting and robust losses cost."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose

from polycv import fit, select_degree
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave

NORMS = {"huber": sm.robust.norms.HuberT, "bisquare": sm.robust.norms.TukeyBiweight}


def rlm(x, y, loss):
    return sm.RLM(y, np.vander(x, 4), NORMS[loss]()).fit()


def first_interval(x, y):
    return fit(x, y, 3).interval(0.5)


def main():
    heading("`fit` and its first interval", "Even noise", "Uneven noise", "`fit` alone")
    for n in (24, 1_000_000):
        x, y = wave(n)
        uneven = np.random.default_rng(0).normal(2 + x, 0.02 * np.exp(2 * x))
        calls = (partial(first_interval, x, values) for values in (y, uneven))
        row(f"{n:,} points", *map(ms, race(*calls, partial(fit, x, y, 3))))

    heading("Robust cubic", "Time", "vs statsmodels' `RLM`")
    for n in (100, 1_000_000):
        x, y = wave(n)
        y[::20] += 5
        for loss in NORMS:
            ours, theirs = partial(fit, x, y, 3, loss=loss), partial(rlm, x, y, loss)
            assert_allclose(ours()(x), theirs().fittedvalues, atol=0.02)
            mine, other = race(ours, theirs)
            row(f"{n:,} points, {loss}", ms(mine), ratio(other / mine, 2))

    options = {"x_scale": "log"}, {"y_scale": "log"}, {"weighting": "1/x^2"}
    heading("Time over the plain call's", *(f"`{k}={v!r}`" for o in options for k, v in o.items()))
    for n in (100, 1_000_000):
        x, y = np.add(wave(n), 4)
        for call in (partial(fit, x, y, 3), partial(select_degree, x, y)):
            plain, *others = race(call, *(partial(call, **o) for o in options), enough=2)
            ratios = (ratio(other / plain, at_most=1.3) for other in others)
            row(f"`{call.func.__name__}`, {n:,} points", *ratios)
