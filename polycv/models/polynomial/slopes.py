"""The slope of a fitted polynomial, with its uncertainty."""

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from polycv.core.arrays import all_finite
from polycv.core.lstsq.design import TOO_UNEVEN
from polycv.core.lstsq.disagreement import Disagreement
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import leja
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.omitted import NextTerms


@np.errstate(all="ignore")
def differentiate(fit: Fit) -> Fit:
    """Return the fit's slope, with its uncertainty, in a basis of its own.

    A slope can differ by many orders of magnitude between nodes. Weighting the choice of new nodes
    by its size keeps it accurate where it is small.
    """
    fit.check_slope()
    basis = fit.basis
    x = fit.marks if basis.degree < 2 else basis.nodes
    slopes = basis.slopes(x)
    sizes = np.abs(slopes).sum(axis=0)
    if not all_finite(sizes):
        raise NumericalError(TOO_UNEVEN)
    weights = sizes.min() / sizes if basis.degree else None
    lower, picks = leja(x, weights, max(basis.degree - 1, 0))
    values = slopes[:, picks].T @ np.column_stack((fit.coefficients, fit.root))
    solved = solve_triangular(lower.columns(x[picks]).T, values, lower=True, check_finite=False)
    if not all_finite(solved):
        raise NumericalError("the slope is too large for float64; rescale x or y")
    coefficients, root, zeros = solved[:, 0], solved[:, 1:], np.zeros(len(picks))
    return attrs.evolve(fit, basis=lower, coefficients=coefficients, remainders=zeros, root=root)


def next_slopes(omitted: NextTerms | Disagreement) -> NextTerms | Disagreement:
    """Return the slopes of the terms, or the rivals, that a choice passed over."""
    if isinstance(omitted, Disagreement):
        return omitted.slopes()
    return attrs.evolve(omitted, terms=differentiate(omitted.terms))
