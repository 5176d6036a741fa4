"""Many fitted polynomials in flat arrays, with a column for each."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike, read_only
from polycv.core.lstsq.fit import FullFactor, Solutions
from polycv.core.scales import LINEAR, Scale
from polycv.models.info import DataInfo
from polycv.models.polynomial.basis import NewtonBasis, in_newton_basis
from polycv.models.polynomial.coefficients import estimate_powers, may_cancel
from polycv.models.polynomial.fit import Fit


@np.errstate(all="ignore")
def textbook_errors(full: FullFactor, widths: Indexes, origin: float) -> Floats:
    """Return the standard errors of the powers of `x + origin` under unit noise, by curve.

    The inverse of a triangular factor is nested, so a fit's covariance root is its first columns.
    """
    design = full.design
    inverses = np.moveaxis(full.stack.inverse, 0, -1) * design.extent.least_sigma
    basis, [root] = in_newton_basis(design.basis, inverses)
    powers = estimate_powers(
        list(basis.nodes), list(basis.scales), list(root), [0.0] * len(root), origin
    )[0]
    by_width = np.hypot.accumulate(np.abs(powers), axis=1)  # (powers, widths, factors)
    factors = np.arange(len(widths)) % by_width.shape[2]
    errors: Floats = by_width[:, widths - 1, factors].T
    return errors


@attrs.frozen(eq=False)
class Polynomials:
    """Newton forms that are padded with zeros to one degree, on the `scales` of their x and y.

    `errors` bounds the rounding of the `coefficients`, and `ends` has the range of each one's x.
    """

    basis: NewtonBasis
    coefficients: Floats
    errors: Floats
    ends: Floats
    scales: Sequence[tuple[Scale, Scale]]

    @classmethod
    @np.errstate(all="ignore")
    def of_solutions(cls, solutions: Solutions, ends: Floats, info: DataInfo) -> Self:
        """Take the solver's answers for a batch."""
        design = solutions.full.design.up_to(max(solutions.degrees))
        coefficients = solutions.coefficients[:, : design.width].T * design.extent.unit
        is_used = np.arange(design.width)[:, None] < design.widths(solutions.degrees)
        errors = np.where(is_used, solutions.full.rounding_errors()[:, : design.width].T, 0.0)
        basis, (coefficients, errors) = in_newton_basis(design.basis, coefficients, errors)
        scales = [(info.x_scale, info.y_scale)] * errors.shape[1]
        return cls(basis, coefficients, errors, ends, scales)

    @classmethod
    def of_fit(cls, fit: Fit, info: DataInfo) -> Self:
        """Take a single fit, whose rounding is not known."""
        coefficients, ends = fit.coefficients[:, None], np.array([fit.low, fit.high])
        errors = np.full(coefficients.shape, np.inf)
        return cls(fit.basis, coefficients, errors, ends, [(info.x_scale, info.y_scale)])

    @classmethod
    def gather(cls, parts: Sequence[tuple[Indexes, "Polynomials"]], count: int) -> Self:
        """Put each part in its places among `count`. A place that none fills has NaN."""
        degree = max((part.basis.degree for _, part in parts), default=0)
        nodes, steps = newton = np.zeros((2, degree, count))
        coefficients, errors = np.zeros((2, degree + 1, count))
        coefficients[0] = np.nan
        ends, scales = np.full((2, count), np.nan), [(LINEAR, LINEAR)] * count
        for places, part in parts:
            own = part.basis.nodes, part.basis.scales, part.coefficients, part.errors, part.ends
            for flat, values in zip((nodes, steps, coefficients, errors, ends), own, strict=True):
                flat[: len(values), places] = values if values.ndim > 1 else values[:, None]
            for place, pair in zip(places.tolist(), part.scales, strict=True):
                scales[place] = pair
        return cls(NewtonBasis(*read_only(newton)), coefficients, errors, ends, scales)

    @np.errstate(all="ignore")
    def __call__(self, curves: Indexes, x: Floats, extrapolates: bool) -> Floats:
        """Evaluate each of `curves` at its row of `x`, or give NaN outside its own range."""
        values = np.empty(x.shape)
        for same in alike(self.scales[curve] for curve in curves.tolist()):
            own = curves[same]
            (x_scale, y_scale), (low, high) = self.scales[own[0]], self.ends[:, own, None]
            u = x_scale.forward(x[same])
            basis = NewtonBasis(self.basis.nodes[:, own], self.basis.scales[:, own])
            scaled = np.einsum("wc,wcr->cr", self.coefficients[:, own], basis.columns(u))
            is_wanted = np.isfinite(u) if extrapolates else (low <= u) & (u <= high)
            values[same] = np.where(
                is_wanted & ~x_scale.refuses(x[same]), y_scale.back(scaled), np.nan
            )
        return values

    @np.errstate(all="ignore")
    def powers(self, origin: float) -> tuple[Floats, Flags, Flags]:
        """Return the coefficients of the powers of `x + origin`, as (polynomials, powers).

        Also mark the polynomials whose coefficients are precise, and those whose terms cancel.
        """
        nodes, steps, terms = list(self.basis.nodes), list(self.basis.scales), self.coefficients
        powers, is_precise = estimate_powers(nodes, steps, list(terms), list(self.errors), origin)
        reach = np.abs(self.ends + origin).max(axis=0)
        variation = np.abs(terms[1:]).max(axis=0, initial=0)
        return np.array(powers).T, is_precise, may_cancel(powers, reach, variation, terms[0])
