"""A fitted model's own calls, beside NumPy and statsmodels."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import newton

from polycv import fit
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave


def compare(name, ours, theirs, peer, floor):
    assert_allclose(ours(), theirs(), atol=1e-8)
    mine, other = race(ours, theirs)
    row(name, ms(mine), peer, ratio(other / mine, floor))


def band(ols, degree, at):
    return ols.get_prediction(np.vander(at, degree + 1)).conf_int(obs=True).T


def inverse(model, readings, method):
    return model.invert(readings, method=method).x


def main():
    x, y = wave(200)
    y += 9 * x
    heading("Call", "Time", "Peer", "vs peer")
    model, numpy = fit(x, y, 3), np.polynomial.Polynomial.fit(x, y, 3)
    compare(
        "predict, one point", partial(model, 0.3), partial(numpy, 0.3), "`numpy.polynomial`", 0.67
    )
    for n in (20, 10_000, 1_000_000):
        data = *wave(n), 3
        ours, theirs = race(partial(fit, *data), partial(np.polyfit, *data))
        against = ratio(theirs / ours, 0.2 if n == 20 else None)
        row(f"`fit`, {n:,} points, degree 3", ms(ours), "`numpy.polyfit`", against)
    for n, degree in [(100, 3), (1_000_000, 1), (1_000_000, 3), (1_000_000, 9)]:
        at, case, long = wave(n, 1)[0] * 0.9, f"{n:,} points, degree {degree}", n > 100
        model = fit(x, y, degree, weighting="even")  # the textbook intervals, as the peer gives
        numpy = np.polynomial.Polynomial.fit(x, y, degree)
        ols, readings = sm.OLS(y, np.vander(x, degree + 1)).fit(), model(at)
        compare(
            f"predict, {case}",
            partial(model, at),
            partial(numpy, at),
            "`numpy.polynomial`",
            1 if long else None,
        )
        interval = partial(model.interval, at, "prediction")
        compare(
            f"`interval`, {case}",
            interval,
            partial(band, ols, degree, at),
            "statsmodels",
            2 if long else None,
        )
        if degree == 3:
            solve = partial(newton, lambda x, f=numpy, r=readings: f(x) - r, 0 * at, numpy.deriv())
            for method in ("inversion", "wald"):
                ours = partial(inverse, model, readings, method)
                compare(
                    f"`invert`, {case}, {method}", ours, solve, "SciPy's `newton`, x only", None
                )
