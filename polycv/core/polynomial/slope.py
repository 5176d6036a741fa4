"""The derivative of a fitted polynomial."""

import sys

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from polycv.core.arrays import all_finite
from polycv.core.lstsq.design import TOO_UNEVEN
from polycv.core.polynomial.fit import Fit
from polycv.core.polynomial.newton import NewtonForm
from polycv.core.polynomial.nodes import leja
from polycv.errors import NumericalError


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
    lower, picks = leja(x, weights, max(basis.degree - 1, 0))
    values = slopes[:, picks].T @ np.column_stack((fit.form.coefficients, fit.root))
    solved = solve_triangular(lower.columns(x[picks]).T, values, lower=True, check_finite=False)
    if not all_finite(solved):
        raise NumericalError("the slope is too large for float64; rescale x or y")
    form = NewtonForm(lower, solved[:, 0], np.zeros(len(picks)))
    return attrs.evolve(fit, form=form, root=solved[:, 1:])
