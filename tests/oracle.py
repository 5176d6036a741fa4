"""The definitions, written plainly: refit on every fold, in raw powers and exact fractions.

`rational=False` uses 300-digit decimals, for cases where fractions would take minutes.
"""

import decimal
import math
import random
from fractions import Fraction

import numpy as np

DIGITS = decimal.Context(prec=300, Emin=-(10**6), Emax=10**6)


def contract_folds(n, k, seed):
    rows = list(range(n))
    random.Random(seed).shuffle(rows)
    return complements(n, [rows[i::k] for i in range(k)])


def complements(n, tests):
    return [(np.setdiff1d(np.arange(n), test), np.asarray(test)) for test in tests]


def _rows(x, y, sigma, top, first, rational):
    number = Fraction if rational else decimal.Decimal
    sigma = np.ones(len(x)) if sigma is None else sigma
    rows = []
    for xi, yi, si in zip(*(np.asarray(v).tolist() for v in (x, y, sigma)), strict=True):
        powers = [number(xi) ** j if j else number(1) for j in range(first, top + 1)]
        rows.append([value / number(si) for value in (*powers, number(yi))])
    return np.array(rows, dtype=object)


def _nested_fits(rows):
    """Gauss-Jordan on the normal equations. After step j the first j + 1 unknowns are solved."""
    system = rows[:, :-1].T @ rows
    fits = []
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system = system - np.outer(system[:, j], pivot)
        system[j] = pivot
        fits.append(system[: j + 1, -1])
    return fits


def _float(value):
    return float(value) if abs(value) < 1e308 else math.inf


def weights(x, y, degree, sigma=None, through_origin=False, rational=True):
    with decimal.localcontext(DIGITS):
        fit = _nested_fits(_rows(x, y, sigma, degree, int(through_origin), rational))[-1]
        return [0] * through_origin + list(fit)


def predictions(x, y, degree, at):
    w = weights(x, y, degree)
    return np.array([float(sum(c * Fraction(v) ** j for j, c in enumerate(w))) for v in at])


def fold_scores(x, y, degrees, folds, sigma=None, through_origin=False, rational=True):
    with decimal.localcontext(DIGITS):
        rows = _rows(x, y, sigma, max(degrees), int(through_origin), rational)
        table = []
        for train, test in folds:
            fits = _nested_fits(rows[train])
            chosen = [fits[degree - through_origin] for degree in degrees]
            residuals = [rows[test, : len(w)] @ w - rows[test, -1] for w in chosen]
            table.append([_float(r @ r / len(r)) for r in residuals])
    return np.array(table)


def scores(x, y, degrees, k, seed, rational=True):
    folds = contract_folds(len(x), k, seed)
    return fold_scores(x, y, degrees, folds, rational=rational).mean(axis=0)


def float_fold_scores(x, y, degrees, folds):
    """The same in floats, for long, well-spread data."""
    fit = np.polynomial.Chebyshev.fit
    return np.array(
        [
            [np.mean((fit(x[train], y[train], d)(x[test]) - y[test]) ** 2) for d in degrees]
            for train, test in folds
        ]
    )
