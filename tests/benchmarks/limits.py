"""Profile limits: their time beside a fit's and beside lmfit's, and how often they cover."""

from functools import partial

import attrs
import lmfit
import numpy as np
from numpy.testing import assert_allclose

from polycv import FORMULAS, fit_curve
from polycv.models.formula.text import parse
from tests.benchmarks.measure import heading, ms, race, ratio, row

WITHOUT_A_PLATEAU = {
    "4pl": (np.geomspace(0.01, 3, 8).repeat(2), [5, 100, 10, 1.2], 1.5),
    "michaelis-menten": (np.linspace(0.5, 6, 8), [100, 50], 0.4),
    "logistic": (np.linspace(0, 7, 12), [100, 0.5, 10], 0.6),
}
SAMPLES = 200


def dose_response(x, y0, yinf, ec50, hill):
    return yinf + (y0 - yinf) / (1 + (x / ec50) ** hill)


def peak(x, height, centre, width, base):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + base


def limits(curve):
    table = attrs.evolve(curve).table()  # a copy, as a model keeps its limits
    return np.column_stack((table["lower"], table["upper"]))


def time_beside_lmfit(label, f, x, truth):
    y = np.random.default_rng(0).normal(f(x, *truth), 3)
    curve = fit_curve(f, x, y)
    result = lmfit.Model(f).fit(y, x=x, **curve.parameters)
    theirs = partial(lmfit.conf_interval, result, result, sigmas=[0.95])
    assert_allclose(limits(curve), [(low[1], high[1]) for low, _, high in theirs().values()], 1e-2)
    ours, search, peer = race(partial(limits, curve), partial(fit_curve, f, x, y), theirs)
    row(label, ms(ours), ratio(ours / search), ratio(peer / ours, at_least=1))


def main():
    heading("`table()`, four parameters", "Time", "In fits with no start", "vs `conf_interval`")
    for count in (16, 300, 10_000):
        x = np.geomspace(0.1, 300, count)
        time_beside_lmfit(f"doses, {count:,} points", dose_response, x, [100, 5, 5, 1])
    time_beside_lmfit("a peak, 100 points", peak, np.linspace(0, 10, 100), [40, 4, 1, 10])

    heading("With a plateau missing", "Least cover of profile limits", "Of Wald's")
    for name, (x, truth, noise) in WITHOUT_A_PLATEAU.items():
        y = np.random.default_rng(2).normal(
            parse(FORMULAS[name])(x, *truth), noise, (SAMPLES, len(x))
        )
        curves, covers = [fit_curve(name, x, each) for each in y], []
        for method in ("profile", "wald"):
            tables = [curve.table(method=method) for curve in curves]
            holds = [(table["lower"] <= truth) & (truth <= table["upper"]) for table in tables]
            covers.append(f"{np.mean(holds, axis=0).min():.0%}")
        row(f'`"{name}"`', *covers)
