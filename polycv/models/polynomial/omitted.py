"""The terms that a choice of degree passed over, for which its intervals allow."""

import attrs
import numpy as np

from polycv.core.arrays import Floats, read_only
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.uncertainty import unit_errors
from polycv.core.record import Record
from polycv.models.polynomial.basis import in_newton_basis
from polycv.models.polynomial.fit import Fit

# The shares of the first and second terms after a chosen degree that count as the uncertainty of
# the choice. With them 95% intervals cover 95% on smooth curves, and widen by less than a third on
# true polynomials.
OMITTED_SHARES = (1.0, 0.85)
# Between the points, the omitted terms are capped at this many times their size at the data. Their
# larger swings in a gap of x are why they were rejected, and say nothing of the true curve.
MAX_SWING = 3.0


@attrs.frozen(eq=False)
class NextTerms(Record):
    """Orthogonal terms, held as the columns of the covariance root of `terms`.

    Their size at the data is measured at the `peaks` of x. Formats 2 and 3 store none.
    """

    terms: Fit
    peaks: Floats | None = None

    def __call__(self, x: Floats) -> Floats:
        """Return the root of the sum of their squares."""
        terms = self.terms
        sizes = unit_errors(terms, x, None)[1]
        at_data = unit_errors(terms, terms.marks if self.peaks is None else self.peaks, None)[1]
        is_inside = (terms.low < x) & (x < terms.high)
        return np.where(is_inside, np.minimum(sizes, MAX_SWING * at_data.max()), sizes)


@np.errstate(all="ignore")
def next_terms(wider: FullFactor, degree: int, fit: Fit, levels: Floats) -> NextTerms | None:
    """Return the next orthogonal terms after `degree`, if `wider` has any. x has these `levels`."""
    top = min(degree + len(OMITTED_SHARES), wider.design.basis.degree)
    if top <= degree:
        return None
    basis = wider.design.basis.up_to(top)
    terms = wider.terms(basis.width(degree), basis.width(top))
    newton, [root] = in_newton_basis(basis, terms * OMITTED_SHARES[: top - degree])
    zeros = read_only(np.zeros(top + 1))
    omitted = Fit(newton, zeros, zeros, root, 0.0, 0.0, fit.count, fit.low, fit.high)
    largest = levels[unit_errors(omitted, levels, None)[1].argmax()]
    return NextTerms(omitted, np.array([fit.low, largest, fit.high]))
