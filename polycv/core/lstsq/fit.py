"""The fit to all the rows."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, Indexes, all_finite, blocks, leading, product_rows
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import MAX_ENTRY, TOO_UNEVEN, Design, Source, TooFewDistinctX, capped
from polycv.core.lstsq.solver import MAX_CONDITION, MAX_SHARED_CONDITION, CheckedSolver, FactorStack
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class FullFactor:
    """The factor of all the rows: a `stack` of one, or of one for each curve of a padded batch."""

    design: Design
    stack: FactorStack

    @classmethod
    def of(cls, design: Design, factors: Floats) -> Self:
        """Measure one factor, or a stack of them."""
        return cls(design, FactorStack.of(factors if factors.ndim == 3 else factors[None]))

    def only(self, curves: Indexes, data: Dataset) -> "FullFactor":
        """Return the factor of some of the curves, whose rows are `data`."""
        design, factors = self.design.only(curves, data), self.stack.factors
        if len(factors) > 1:
            return FullFactor(design, self.stack.only(curves))
        return FullFactor.of(design, factors[..., np.r_[: design.width, design.width + curves]])

    @property
    def _projected(self) -> Floats:
        """Qᵀy and the residual norm, as an array (curves, columns + 1)."""
        width = self.design.width
        return self.stack.factors[:, :, width:].mT.reshape(-1, width + 1)

    def squares(self, widths: Sequence[int]) -> Floats:
        """Return the sum of squared residuals at each of `widths`, as an array (curves, widths)."""
        from_the_end: Floats = np.square(self._projected[:, ::-1]).cumsum(axis=1)
        return from_the_end[:, ::-1].take(widths, axis=1)

    def terms(self, start: int, stop: int) -> Floats:
        """Return what columns `start` to `stop` each add to one curve's fit, as coefficients."""
        terms: Floats = self.stack.inverse[0, :stop, start:stop] * self._projected[0, start:stop]
        return terms * self.design.extent.unit.item()

    def predict(
        self, x: Floats, widths: Sequence[int], valued: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Return the fits at `x[valued]` in the design's unit, and the leverages at all of `x`.

        Both are (curves, widths, points), but curves that share x share one row of leverages.
        """
        columns = capped(self.design.basis.columns(x))
        orthonormal = capped(self.stack.inverse.mT @ columns.swapaxes(0, -2))
        used = leading(self.design.width, tuple(widths))
        values = (used * self._projected[:, None, :-1]) @ orthonormal[..., valued]
        values += self.design.centre[:, None, None]
        return values, used @ np.fmin(np.square(orthonormal), MAX_ENTRY)

    def rounding_errors(self) -> Floats:
        """Bound the rounding errors of any fit's coefficients, as an array (curves, columns).

        A backward-stable solve acts like a change in y of up to ε·condition·‖y‖, which reaches a
        coefficient through its row of R⁻¹. The result is in the caller's units of y.
        """
        stack, width = self.stack, self.design.width
        change = (stack.lengths[:, width:] * stack.condition[:, None]).reshape(-1, 1)
        change *= (2 * EPSILON * self.design.extent.unit)[:, None]
        errors: Floats = change * np.sqrt(np.vecdot(stack.inverse, stack.inverse))
        return errors


def factor_all(source: Source, degree: int, known: FullFactor | None = None) -> FullFactor:
    """Reduce all the rows in the first design that suits them. A `known` factor saves the pass."""

    def attempts() -> Iterator[FullFactor]:
        if known is not None and degree == known.design.basis.degree:
            yield known
        for design in source.designs(degree):
            yield FullFactor.of(design, source.factor(design))

    for full in attempts():
        if all(condition <= MAX_SHARED_CONDITION for condition in full.stack.condition.tolist()):
            return full
    if not full.stack.condition.max() <= MAX_CONDITION:
        raise NumericalError(TOO_UNEVEN)
    return full


@attrs.frozen(eq=False)
class Solutions:
    """Each curve's fit at its own degree. `coefficients` is (curves, columns), padded with zeros.

    They are for the design's columns, and in its unit of y.
    """

    full: FullFactor
    degrees: Sequence[int]
    coefficients: Floats
    solver: CheckedSolver

    @classmethod
    def of(
        cls, full: FullFactor, degrees: Sequence[int], centred: Floats, solver: CheckedSolver
    ) -> Self:
        """Add the design's centre of y back to the solver's coefficients, which are used up."""
        centred[:, 0] += full.design.centre
        return cls(full, degrees, centred, solver)

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values at `x`, as an array (curves, points)."""
        design = self.full.design.up_to(max(self.degrees))
        coefficients = self.coefficients[:, : design.width]
        values = np.empty((len(coefficients), x.shape[-1]))
        for block in blocks(x.shape[-1], product_rows(coefficients.size)):
            columns = design.basis.columns(x[..., block])
            if len(values) > 1:  # a column that overflows must not spoil a curve of lower degree
                columns = capped(columns)
            if columns.ndim == 3:  # a padded batch, in which each curve has its own columns
                values[:, block] = np.einsum("cw,wcr->cr", coefficients, columns)
            else:
                values[:, block] = coefficients @ columns
        values *= design.extent.unit[:, None]
        return values

    def in_callers_units(
        self, residual_norm: float | None = None
    ) -> tuple[Floats, Floats, float, float]:
        """Return one curve's coefficients, their covariance root, and its residual and total norms.

        A refined `residual_norm`, in the design's unit, replaces the factor's.
        """
        design, stack = self.full.design, self.full.stack
        width, least = design.basis.width(self.degrees[0]), design.extent.least_sigma
        projected = stack.factors[0, :, design.width].tolist()
        left = math.hypot(*projected[width:]) if residual_norm is None else residual_norm
        total = math.hypot(*(projected[1:] if design.basis.has_constant else projected))
        unit = design.extent.unit.item()
        if not all_finite(coefficients := self.coefficients[0, :width] * unit):
            raise NumericalError("the fitted values are too large for float64; rescale y")
        # A norm that underflows must not pass for an exact fit.
        left = left and max(left * unit / least, math.ulp(0.0))
        return coefficients, stack.inverse[0, :width, :width] * least, left, total * unit / least


def solve_factor(full: FullFactor, degrees: Sequence[int], solver: CheckedSolver) -> Solutions:
    """Fit each curve at its entry of `degrees`."""
    distinct = sorted(set(degrees))
    solved = full.stack.solve(solver, full.design.widths(distinct))
    if len(distinct) == 1:
        return Solutions.of(full, degrees, solved.reshape(len(degrees), -1), solver)
    by_curve = solved.swapaxes(1, 2).reshape(len(degrees), len(distinct), -1)
    places = np.searchsorted(distinct, degrees)
    return Solutions.of(full, degrees, by_curve[np.arange(len(degrees)), places], solver)


@np.errstate(all="ignore")
def solve_all(source: Source, degrees: Sequence[int], solver: CheckedSolver) -> Solutions:
    """Reduce the rows of `source`, and fit each curve at its entry of `degrees`."""
    try:
        return solve_factor(factor_all(source, max(degrees)), degrees, solver)
    except TooFewDistinctX as shortage:
        raise source.terms.refusal(shortage, max(degrees)) from None


@np.errstate(all="ignore")
def widen(source: Source, known: FullFactor | None, degree: int) -> FullFactor:
    """Return a factor that reaches `degree`, or as near to it as the rows allow."""
    while degree > (known.design.basis.degree if known else 0):
        try:
            return factor_all(source, degree)
        except TooFewDistinctX as shortage:
            degree = shortage.highest
        except NumericalError:
            degree -= 1
    return known or factor_all(source, 0)
