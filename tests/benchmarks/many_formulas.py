"""One formula on many curves with no start, beside loops that are given the true parameters."""

from contextlib import suppress
from functools import partial

import numpy as np
import xarray as xr
from scipy.optimize import curve_fit

from polycv import compare, fit_curve, fit_each, fit_groups
from tests.benchmarks.measure import heading, ms, peak_bytes, race, ratio, row

# The loops are timed, and the minima checked, on this many curves.
SAMPLE = 300


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def dose_response(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (x / ec50) ** hill)


def peak(x, height, centre, width, base):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + base


def sizes(random, low, high, count):
    return low * (high / low) ** random.random(count)


def measured(random, f, x, truth, noise):
    truth = np.array(truth)
    return f, x, random.normal(f(x, *truth[..., None]), noise[:, None]), truth.T


def pixels(random, count=100_000, x=None):
    a = sizes(random, 50, 2000, count)
    truth = a, sizes(random, 3, 80, count), random.uniform(0, 100, count)
    x = np.linspace(0, 100, 32) if x is None else x
    return measured(random, decay, x, truth, a / sizes(random, 10, 100, count))


def ragged(random, count=5000):
    x = np.sort(random.uniform(0, 100, (count, 60)))
    is_kept = random.random(x.shape).argsort(axis=1) < random.integers(8, 61, (count, 1))
    return pixels(random, count, np.where(is_kept, x, np.nan))


def compounds(random, count=5000):
    """15% are flat, and a quarter lack a plateau."""
    kind, top = random.random(count), random.normal(100, 5, count)
    bottom = np.where(kind < 0.15, top, random.normal(0, 5, count))
    ec50 = np.where(kind > 0.75, sizes(random, 2e-6, 3e-5, count), sizes(random, 5e-9, 1e-6, count))
    truth = bottom, top, ec50, sizes(random, 0.6, 2.5, count)
    doses = np.geomspace(5e-10, 1e-5, 10).repeat(2)
    return measured(random, dose_response, doses, truth, random.uniform(2, 8, count))


def spectra(random, count=10_000):
    height, centre = sizes(random, 10, 1000, count), random.uniform(420, 580, count)
    truth = height, centre, sizes(random, 2, 30, count), random.uniform(0, 50, count)
    noise = height / sizes(random, 4, 50, count)
    return measured(random, peak, np.linspace(400, 600, 100), truth, noise)


def our_call(f, x, y):
    if x.ndim == 1:
        return partial(fit_each, f, x, y, axis=1)
    is_kept = ~np.isnan(x)
    return partial(fit_groups, f, x[is_kept], y[is_kept], is_kept.nonzero()[0])


def points(x, y):
    """Return the points of each curve of the sample."""
    pairs = zip(np.broadcast_to(x, y.shape)[:SAMPLE], y[:SAMPLE], strict=True)
    return [(u[~np.isnan(u)], v[~np.isnan(u)]) for u, v in pairs]


def loop(f, curves, truth):
    sse = np.full(len(curves), np.inf)
    for i, (x, y) in enumerate(curves):
        with suppress(RuntimeError):
            sse[i] = np.sum(curve_fit(f, x, y, truth[i], full_output=True)[2]["fvec"] ** 2)
    return sse


def by_xarray(f, x, y, truth):
    names = f.__code__.co_varnames[1 : f.__code__.co_argcount]
    starts = {n: xr.DataArray(truth[:SAMPLE, i], dims="curve") for i, n in enumerate(names)}
    y = xr.DataArray(y[:SAMPLE], dims=("curve", "point"))
    x = xr.DataArray(x[:SAMPLE], dims=y.dims) if x.ndim > 1 else xr.DataArray(x, dims="point")
    return partial(y.curvefit, x, f, "point", p0=starts, errors="ignore")


def time_beside_loops(make, target):
    f, x, y, truth = make(np.random.default_rng(0))
    call, curves, share = our_call(f, x, y), points(x, y), SAMPLE / len(y)
    looped = partial(loop, f, curves, truth)
    ours, scipy, xarray = race(call, looped, by_xarray(f, x, y, truth), rounds=3)
    sse = np.asarray(call().sse)[:SAMPLE]
    known = np.fmin(looped(), [fit_curve(f, *curve).sse for curve in curves])
    row(
        f"{len(y):,} {make.__name__}",
        ms(ours),
        ratio(scipy / share / ours, at_least=target),
        ratio(xarray / share / ours),
        f"{np.mean(sse <= known * (1 + 1e-4)):.1%}",
        f"{peak_bytes(call) / 1e6:.0f} MB",
    )


def share_noted_as_flat():
    f, x, y, truth = compounds(np.random.default_rng(1), 2000)
    fits, flat = our_call(f, x, y)(), np.flatnonzero(truth[:, 0] == truth[:, 1]).tolist()
    return np.mean([any(n.kind == "no-better-than-mean" for n in fits[i].notes) for i in flat])


def main():
    heading("Curves", "Time", "vs `curve_fit`", "vs `curvefit`", "At the lowest SSE", "Peak memory")
    for make, target in ((pixels, 15), (compounds, 5), (spectra, 2), (ragged, 3)):
        time_beside_loops(make, target)

    heading("Also", "Result")
    row("flat compounds that are noted as such", f"{share_noted_as_flat():.0%}")
    calls = (our_call(*pixels(np.random.default_rng(2), n)[:3]) for n in (30_000, 300_000))
    few, many = race(*calls, rounds=2)
    row("time for 300,000 pixels over that for 30,000", ratio(many / few, at_most=12))
    f, x, y, _ = pixels(np.random.default_rng(3), 1)
    folds, one = race(
        partial(compare, x, y[0], {"f": f, "line": 1}), partial(fit_curve, f, x, y[0])
    )
    row("`compare` of a decay and a line", ms(folds))
    row("the same, in fits of the decay", ratio(folds / one))
