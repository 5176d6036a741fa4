"""What is derived from a fitted polynomial: its slope, and the terms that a choice omitted."""

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from polycv.core.arrays import Floats, all_finite, read_only
from polycv.core.inverse import Sampled
from polycv.core.lstsq.design import TOO_UNEVEN
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.uncertainty import unit_errors
from polycv.core.record import Record
from polycv.core.scales import Scale
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import in_newton_basis, leja
from polycv.models.polynomial.fit import Fit

# How much of each term after a chosen degree counts as that choice's uncertainty. These make 95%
# intervals cover 95% on smooth curves, and widen them by less than a third on true polynomials.
OMITTED_SHARES = (1.0, 0.85)
# Between the points, the omitted terms are capped at this many times their size at the data. Their
# larger swings in a gap of x are why they were rejected, and say nothing of the true curve.
MAX_SWING = 3.0


@attrs.frozen(eq=False)
class NextTerms(Record):
    """Orthogonal terms, held as the columns of the covariance root of `terms`."""

    terms: Fit

    def __call__(self, x: Floats) -> Floats:
        """Return the root of the sum of their squares."""
        terms = self.terms
        sizes = unit_errors(terms, x, None)[1]
        at_data = unit_errors(terms, terms.marks, None)[1]
        is_inside = (terms.low < x) & (x < terms.high)
        return np.where(is_inside, np.minimum(sizes, MAX_SWING * at_data.max()), sizes)


@np.errstate(all="ignore")
def next_terms(wider: FullFactor, degree: int, fit: Fit) -> NextTerms | None:
    """Return the next orthogonal terms after `degree`, if `wider` has any."""
    top = min(degree + len(OMITTED_SHARES), wider.design.basis.degree)
    if top <= degree:
        return None
    basis = wider.design.basis.up_to(top)
    terms = wider.terms(basis.width(degree), basis.width(top))
    newton, [root] = in_newton_basis(basis, terms * OMITTED_SHARES[: top - degree])
    zeros = read_only(np.zeros(top + 1))
    return NextTerms(Fit(newton, zeros, zeros, root, 0.0, 0.0, fit.count, fit.low, fit.high))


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


def next_slopes(omitted: NextTerms) -> NextTerms:
    """Return the slopes of the terms that a choice passed over."""
    return NextTerms(differentiate(omitted.terms))


@attrs.frozen(eq=False)
class ScaledSlope(Sampled):
    """dy/dx in the caller's units, of a polynomial `fit` on scales. That is no polynomial."""

    fit: Fit
    x_scale: Scale
    y_scale: Scale
    marks: Floats

    @property
    def root(self) -> Floats:
        return self.fit.root

    def __call__(self, x: Floats) -> Floats:
        return self.linearise(x)[0]

    @np.errstate(all="ignore")
    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the slopes and their gradient in the coefficients, by the chain rule."""
        u, basis = self.x_scale.forward(x), self.fit.basis
        fitted, slopes = self.fit(u), basis.slopes(u)
        slope = self.fit.coefficients @ slopes
        y, stretch = self.y_scale.back(fitted), self._stretch(x, fitted)
        # A change in the fitted value also changes how much y's scale stretches the slope.
        restretch = self.y_scale.bend / (y * self.y_scale.slope(y)) if self.y_scale.bend else 0.0
        return slope * stretch, (slopes + basis.columns(u) * slope * restretch) * stretch

    def omitted(self, slopes: NextTerms, x: Floats) -> Floats:
        """Return the size in the caller's units of the `slopes` of omitted terms."""
        u = self.x_scale.forward(x)
        return slopes(u) * np.abs(self._stretch(x, self.fit(u)))

    def _stretch(self, x: Floats, fitted: Floats) -> Floats:
        return self.x_scale.slope(x) / self.y_scale.slope(self.y_scale.back(fitted))
