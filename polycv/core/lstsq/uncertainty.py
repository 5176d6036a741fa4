"""How noise in y carries into a fit's values, coefficients and derivative."""

import sys
from collections.abc import Iterator
from operator import mul

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from polycv.core.arrays import BLOCK, Floats, all_finite, blocks
from polycv.core.lstsq.fit import Fit
from polycv.core.polynomial.basis import TOO_UNEVEN, leja
from polycv.core.polynomial.newton import NewtonForm
from polycv.core.polynomial.powers import power_errors, power_root, to_floats
from polycv.errors import NumericalError

# A matrix product of up to this many multiplications stays in the cache, and on one thread.
PRODUCT = 240_000
FEWEST = 128


def quantile(level: float, dof: int | None) -> float:
    """Return the half-width of a central interval: Student's t, or the normal one with no `dof`."""
    from scipy.special import ndtri, stdtrit  # slow to import, and not needed until now

    tail = (1 - level) / 2
    return -float(ndtri(tail) if dof is None else stdtrit(dof, tail))


@np.errstate(all="ignore")
def spread(fit: Fit, x: Floats, sigma: Floats | None) -> Floats:
    """Return the fitted values' standard errors for unit noise, joined with new points' `sigma`."""
    errors = np.empty(len(x))
    for block, _, part in _predictions(fit, x, sigma, 1.0):
        errors[block] = part
    return errors


@np.errstate(all="ignore")
def band(fit: Fit, x: Floats, sigma: Floats | None, factor: float) -> tuple[Floats, Floats]:
    """Return the fitted values, less and plus `factor` times their `spread`."""
    lower, upper = np.empty(len(x)), np.empty(len(x))
    for block, values, half in _predictions(fit, x, sigma, factor):
        np.subtract(values, half, out=lower[block])
        np.add(values, half, out=upper[block])
    return lower, upper


def _predictions(
    fit: Fit, x: Floats, sigma: Floats | None, factor: float
) -> Iterator[tuple[slice, Floats, Floats]]:
    size = np.abs(fit.root).max() or 1.0
    weights = np.concatenate((fit.form.coefficients[None], fit.root.T / size))
    for block in blocks(len(x), min(PRODUCT // weights.size + FEWEST, 2 * BLOCK)):
        products = weights @ fit.form.basis.columns(x[block])
        values = products[0].copy()
        products[0] = 0.0 if sigma is None else sigma[block] / size
        errors = np.sqrt(np.einsum("cr,cr->r", products, products)) * (size * factor)
        if not all_finite(errors):
            # So far out that the columns overflow, nothing is known.
            lost = ~np.isfinite(errors + values)
            values[lost], errors[lost] = 0.0, np.inf
        yield block, values, errors


def coefficient_errors(fit: Fit, noise: float, origin: int) -> list[float]:
    """Return the standard errors of the coefficients of powers."""
    errors = power_errors(fit.form.basis, fit.root, noise, origin)
    return to_floats(errors, [True] * len(errors), "standard error")


def coefficient_covariance(fit: Fit, noise: float, origin: int) -> list[list[float]]:
    """Return the covariance of the coefficients of powers."""
    rows = power_root(fit.form.basis, fit.root, noise, origin)
    return [
        to_floats(
            [(sum(map(mul, row, other)), e + f) for other, f in rows],
            [other is row for other, _ in rows],
            "covariance",
        )
        for row, e in rows
    ]


def check_slope(fit: Fit) -> None:
    """Refuse a fit whose typical slope float64 cannot hold."""
    if variation := fit.form.variation:
        slope = variation * fit.form.basis.scales.item(0)
        if not sys.float_info.min < slope < sys.float_info.max:
            raise NumericalError("the slope is beyond the range of float64; rescale x or y")


@np.errstate(all="ignore")
def differentiate(fit: Fit) -> Fit:
    """Return the fit's slope, with its uncertainty, in a basis of its own.

    A slope can differ by many orders of magnitude between nodes. Weighting the choice of new nodes
    by its size keeps it accurate where it is small.
    """
    check_slope(fit)
    basis = fit.form.basis
    x = basis.landmarks(fit.low, fit.high) if basis.degree < 2 else basis.nodes
    slopes = basis.slopes(x)
    sizes = np.abs(slopes).sum(axis=0)
    if not all_finite(sizes):
        raise NumericalError(TOO_UNEVEN)
    weights = sizes.min() / sizes if basis.degree else None
    lower, picks = leja(x, weights, max(basis.degree - 1, 0), False)
    values = slopes[:, picks].T @ np.column_stack((fit.form.coefficients, fit.root))
    solved = solve_triangular(lower.columns(x[picks]).T, values, lower=True, check_finite=False)
    if not all_finite(solved):
        raise NumericalError("the slope is too large for float64; rescale x or y")
    form = NewtonForm(lower, solved[:, 0], np.zeros(len(picks)))
    return attrs.evolve(fit, form=form, root=solved[:, 1:])
