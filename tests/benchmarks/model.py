"""A fitted model's own calls, beside NumPy and statsmodels."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import newton
from scipy.stats import t

from polycv import fit
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave


def compare(name, ours, theirs, peer, floor):
    assert_allclose(ours(), theirs(), atol=1e-8)
    mine, other = race(ours, theirs)
    row(name, ms(mine), peer, ratio(other / mine, floor))


def band(ols, degree, at):
    return ols.get_prediction(np.vander(at, degree + 1)).conf_int(obs=True).T


def by_newton(numpy, readings):
    return newton(lambda x: numpy(x) - readings, 0 * readings, numpy.deriv())


def ends_by_newton(numpy, ols, readings):
    """Solve for where the upper and the lower edge of the prediction band meet each reading."""
    covariance, quantile = ols.cov_params()[::-1, ::-1], t.ppf(0.975, ols.df_resid)
    # The band's variance is itself a polynomial, which is the quickest way to evaluate it.
    rows = (np.polynomial.Polynomial(np.pad(row, (i, 0))) for i, row in enumerate(covariance))
    variance, x = sum(rows) + ols.scale, by_newton(numpy, readings)

    def end(side):
        return newton(lambda x: numpy(x) + side * quantile * np.sqrt(variance(x)) - readings, x)

    return end(1), end(-1)


def ends(model, readings):
    found = model.invert(readings)
    return found.lower, found.upper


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
            1,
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
            ours, theirs = (
                lambda m=model, r=readings: m.invert(r).x,
                partial(by_newton, numpy, readings),
            )
            compare(f"`invert`, {case}, x only", ours, theirs, "SciPy's `newton`", 1)
            readings = model(at * 2 / 3)  # nearer the ends, the peer does not converge
            ours, theirs = (
                partial(ends, model, readings),
                partial(ends_by_newton, numpy, ols, readings),
            )
            compare(f"`invert`, {case}, with intervals", ours, theirs, "SciPy's `newton`", 1)
