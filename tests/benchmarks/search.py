"""The searches' own cost beside SciPy's, and their results on NIST's nonlinear problems."""

import time
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy import optimize

from polycv import fit_curve, grid_search, nelder_mead
from tests import nist
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave

# Each ready-made formula as a user of `curve_fit` would write it, and its true parameters.
READY_MADE = {
    "exponential": (lambda x, a, k, c: a * np.exp(k * x) + c, (2, -0.4, 1)),
    "bi-exponential": (
        lambda x, a, k, b, m, c: a * np.exp(-k * x) + b * np.exp(-m * x) + c,
        (8, 2.5, 3, 0.3, 1),
    ),
    "one-compartment": (
        lambda x, a, ke, ka: a * (np.exp(-ke * x) - np.exp(-ka * x)),
        (9, 0.2, 1.5),
    ),
    "power": (lambda x, a, b: a * x**b, (2, 0.7)),
    "michaelis-menten": (lambda x, v, k: v * x / (k + x), (5, 2)),
    "hyperbola": (lambda x, a, b, k: a + (b - a) * x / (k + x), (1, 5, 2)),
    "4pl": (lambda x, a, b, m, h: a + (b - a) / (1 + (m / x) ** h), (1, 9, 3, 2)),
    "5pl": (
        lambda x, a, b, m, h, s: b + (a - b) * (1 + (x / m) ** h * (2 ** (1 / s) - 1)) ** -s,
        (1, 9, 3, 3, 0.5),
    ),
    "logistic": (lambda x, a, r, m: a / (1 + np.exp(-r * (x - m))), (9, 1.2, 4)),
    "sigmoid": (lambda x, a, b, r, m: a + (b - a) / (1 + np.exp(-r * (x - m))), (2, 9, 1.2, 4)),
    "gompertz": (lambda x, a, r, m: a * np.exp(-np.exp(-r * (x - m))), (9, 0.8, 4)),
    "gaussian": (lambda x, a, m, w, c: a * np.exp(-0.5 * ((x - m) / w) ** 2) + c, (7, 4, 0.8, 1)),
    "lorentzian": (lambda x, a, m, w, c: a / (1 + ((x - m) / w) ** 2) + c, (7, 4, 0.8, 1)),
    "sine": (lambda x, a, f, p, c: a * np.sin(2 * np.pi * f * x + p) + c, (2, 0.3, 1, 5)),
}


def valley(p):
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(p.tolist()))


def bowl(p):
    return (p[0] - 0.3) ** 2 + (p[1] + 0.2) ** 2


def by_polycv(problem, start):
    found = fit_curve(problem.f, problem.x, problem.y, start=start, require_convergence=False)
    return list(found.parameters.values())


def by_simplex(problem, start):
    return optimize.minimize(partial(sse, problem), start, method="Nelder-Mead").x


def by_curve_fit(problem, start):
    with suppress(RuntimeError):
        return optimize.curve_fit(problem.f, problem.x, problem.y, start)[0]
    return start


def sse(problem, point):
    return np.sum((problem.f(problem.x, *point) - problem.y) ** 2)


def run_nist(method, jitter):
    random, solved, calls, began = np.random.default_rng(7), 0, [], time.perf_counter()
    for problem in nist.problems():
        f = problem.f
        problem.f = lambda x, *p, f=f: calls.append(1) or f(x, *p)
        for start in (problem.start1, problem.start2):
            point = method(problem, start * random.lognormal(0, jitter, len(start)))
            solved += sse(problem, point) <= problem.enough
    return solved, f"{len(calls):,}", ms(time.perf_counter() - began)


def time_from_starts():
    ratios, found = [], 0
    for problem in nist.problems():
        found += sse(problem, by_polycv(problem, None)) <= problem.enough
        for start in (problem.start1, problem.start2):
            calls = (partial(method, problem, start) for method in (by_polycv, by_curve_fit))
            ours, theirs = race(*calls, rounds=4, turn=0.005)
            ratios.append(ours / theirs)
    heading("`fit_curve`", "Result")
    row("NIST's 27 problems solved with no start", found)
    row("median time over `curve_fit`'s on the 54 runs", ratio(np.median(ratios), at_most=3))
    x = wave(1_000_000)[0]
    data = decay, x, np.random.default_rng(1).normal(decay(x, 2, 1.5, 1), 0.1)
    ours, theirs = race(
        partial(fit_curve, *data, start=[1] * 3), partial(optimize.curve_fit, *data)
    )
    row("the same at a million points", ratio(ours / theirs, at_most=0.5))


def time_ready_made():
    heading("No start, over `curve_fit`'s time with a good one", "40 points", "1,000", "100,000")
    for name, (f, truth) in READY_MADE.items():
        ratios = []
        for count in (40, 1000, 100_000):
            x = np.linspace(0.1, 10, count)
            y = np.random.default_rng(1).normal(f(x, *truth), 0.01 * np.ptp(f(x, *truth)))
            peer = partial(optimize.curve_fit, f, x, y, 1.1 * np.array(truth))
            ours, theirs = race(partial(fit_curve, name, x, y), peer, rounds=4, turn=0.005)
            ratios.append(ratio(ours / theirs, at_most=10))
        row(f'`"{name}"`', *ratios)


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def main():
    time_ready_made()

    heading("Nelder-Mead's cost per evaluation", "polycv", "As a share of SciPy's")
    for k in (2, 3, 4):
        start = np.full(k, -1.2)
        ours = partial(nelder_mead, valley, start)
        options = {"xatol": 1e-10, "fatol": np.inf, "maxfev": 10**5}
        theirs = partial(optimize.minimize, valley, start, method="Nelder-Mead", options=options)
        mine, other, objective = race(ours, theirs, partial(valley, start))
        mine, other = mine / ours().evaluations - objective, other / theirs().nfev - objective
        row(f"{k} parameters", f"{mine * 1e6:.1f} µs", ratio(mine / other, at_most=0.5))

    heading("Grid of 500 × 500", "Time", "vs `scipy.optimize.brute`")
    grid = partial(grid_search, bowl, [(-1, 1)] * 2, 500)
    brute = partial(optimize.brute, bowl, [(-1, 1)] * 2, Ns=500, finish=None)
    scalar, vectorized, theirs = race(grid, partial(grid, vectorized=True), brute)
    row("scalar objective", ms(scalar), ratio(theirs / scalar, 1))
    row("vectorized objective", ms(vectorized), ratio(theirs / vectorized, 30))

    heading("54 NIST runs", "Solved", "Evaluations", "Time", "Solved from other starts")
    methods = {
        "`fit_curve`": by_polycv,
        "SciPy's Nelder-Mead": by_simplex,
        "`curve_fit`": by_curve_fit,
    }
    try:
        for name, method in methods.items():
            row(name, *run_nist(method, 0), run_nist(method, 0.2)[0])
        time_from_starts()
    except pytest.skip.Exception as reason:
        print(reason)
