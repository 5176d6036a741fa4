"""How often the limits of coefficients hold, and what scales, weights and robust losses cost."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from polycv import fit, fit_curve, select_degree
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave

NORMS = {"huber": sm.robust.norms.HuberT, "bisquare": sm.robust.norms.TukeyBiweight}


TRUTH = np.array([0.1, 1, -0.004])
STANDARDS = np.repeat([0.5, 1, 2, 5, 10, 20, 50], 3)
CALLS = {
    "fit": partial(fit, degree=2),
    "select_degree": lambda x, y: select_degree(x, y, x_scale="linear").model,
    "fit_curve": partial(fit_curve, "a + b*x + c*x^2", start=[0, 1, 0]),
}


def spaced(levels, replicates=1):
    return np.linspace(0.5, 50, levels).repeat(replicates)


# Each job's x, and its noise about the true y.
JOBS = {
    "even, 21 standards": (STANDARDS, lambda r, y: r.normal(0, 0.5, 21)),
    "even, 20 points": (spaced(20), lambda r, y: r.normal(0, 0.5, 20)),
    "even, 100 points": (spaced(100), lambda r, y: r.normal(0, 0.5, 100)),
    "relative, 21 standards": (STANDARDS, lambda r, y: r.normal(0, 0.05 * y)),
    "relative, 40 points": (spaced(40), lambda r, y: r.normal(0, 0.05 * y)),
    "counts, 80 points": (spaced(80), lambda r, y: r.poisson(20 * y) / 20 - y),
    "serial, 120 points": (spaced(120), lambda r, y: lfilter([0.4], [1, -0.6], r.normal(size=120))),
    "shared, 8 × 4": (spaced(8, 4), lambda r, y: r.normal(r.normal(0, 0.5, 8).repeat(4), 0.125)),
}


def table_cover(call, x, noise, draws=400):
    """Return how often the least covered coefficient is within its limits, where it is listed."""
    random, truth = np.random.default_rng(0), np.polyval(TRUTH[::-1], x)
    held = np.full((draws, len(TRUTH)), np.nan)
    for own in held:
        table = call(x, truth + noise(random, truth)).table()
        for term, (true, low, high) in enumerate(
            zip(TRUTH, table["lower"], table["upper"], strict=False)
        ):
            own[term] = low <= true <= high
    return np.nanmean(held, axis=0).min()


def rlm(x, y, loss):
    return sm.RLM(y, np.vander(x, 4), NORMS[loss]()).fit()


def first_interval(x, y):
    return fit(x, y, 3).interval(0.5)


def main():
    heading("Least cover of the 95% limits in `table()` (≥ 88%)", *(f"`{name}`" for name in CALLS))
    for job, (x, noise) in JOBS.items():
        covers = (table_cover(call, x, noise) for call in CALLS.values())
        row(job, *(f"{cover:.0%}{'' if cover >= 0.88 else ', missed'}" for cover in covers))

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
