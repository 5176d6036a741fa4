"""The fit to all the rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, all_finite, blocks, product_rows
from polycv.core.lstsq.design import MAX_ENTRY, TOO_UNEVEN, Design, TooFewDistinctX, capped
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import Source
from polycv.core.lstsq.stack import MAX_CONDITION, MAX_SHARED_CONDITION, FactorStack
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class FullFactor:
    """A few `rows` that stand for all the data, in a design that was made for it all.

    For a stack of curves, `rows` has a matrix for each.
    """

    design: Design
    rows: Floats

    @cached_property
    def stack(self) -> FactorStack:
        """The triangular factor, as a stack of one or of one for each curve."""
        width, rows = self.design.width, self.rows.reshape(-1, *self.rows.shape[-2:])
        is_reduced = rows.shape[1] == width + 1
        return FactorStack.of(rows if is_reduced else reduce(rows.copy(), width))

    @property
    def _projected(self) -> Floats:
        """Qᵀy and the residual norm, as an array (curves, columns + 1)."""
        width = self.design.width
        return self.stack.factors[:, :, width:].mT.reshape(-1, width + 1)

    def squares(self, widths: Sequence[int]) -> Floats:
        """Return the sum of squared residuals at each of `widths`, as an array (curves, widths)."""
        from_the_end: Floats = np.square(self._projected[:, ::-1]).cumsum(axis=1)
        return from_the_end[:, ::-1].take(widths, axis=1)

    def terms(self, curve: int, start: int, stop: int) -> Floats:
        """Return what each column from `start` to `stop` adds to a curve's fit, as coefficients."""
        terms: Floats = (
            self.stack.inverse[0, :stop, start:stop] * self._projected[curve, start:stop]
        )
        return terms * self.design.extent.unit.item(curve)

    def values(self, x: Floats, widths: Sequence[int]) -> Floats:
        """Return the fits at `x` in the design's unit, as an array (curves, widths, points)."""
        terms = self._projected[:, :-1, None] * self._orthonormal(x)
        values: Floats = terms.cumsum(axis=1).take(np.subtract(widths, 1), axis=1)
        return values + self.design.centre[:, None, None]

    def _orthonormal(self, x: Floats) -> Floats:
        columns: Floats = self.stack.inverse.mT @ capped(self.design.basis.columns(x)).swapaxes(
            0, -2
        )
        return columns

    def leverage(self, x: Floats, widths: Sequence[int]) -> Floats:
        """Return vᵀ(VᵀV)⁻¹v at `x`, as an array (1 or curves, widths, points)."""
        nested = np.greater.outer(widths, range(self.design.width)).astype(np.float64)
        leverage: Floats = nested @ np.fmin(np.square(self._orthonormal(x)), MAX_ENTRY)
        return leverage

    def up_to(self, degree: int) -> "FullFactor":
        """Return the same for a lower degree."""
        if degree == self.design.basis.degree:
            return self
        design = self.design.up_to(degree)
        kept = self.rows[..., : design.width], self.rows[..., self.design.width :]
        return FullFactor(design, np.concatenate(kept, axis=-1))


def factor_all(source: Source, degree: int, known: FullFactor | None = None) -> FullFactor:
    """Reduce all the rows in the first design that suits them. A `known` factor saves the pass."""

    def attempts() -> Iterator[FullFactor]:
        if known is not None and degree <= known.design.basis.degree:
            yield known.up_to(degree)
        for design in source.designs(degree):
            yield FullFactor(design, source.factor(design))

    for full in attempts():
        if full.stack.condition[0] <= MAX_SHARED_CONDITION:
            break
    if not full.stack.condition[0] <= MAX_CONDITION:
        raise NumericalError(TOO_UNEVEN)
    return full


@attrs.frozen(eq=False)
class Solutions:
    """Each curve's fit at its own degree. `coefficients` is (curves, columns), padded with zeros.

    They are for the design's columns, and in its unit of y.
    """

    full: FullFactor
    degrees: Indexes
    coefficients: Floats
    solver: CheckedSolver

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Return the fitted values at `x`, as an array (curves, points)."""
        design = self.full.design
        values = np.empty((len(self.degrees), x.shape[-1]))
        for block in blocks(x.shape[-1], product_rows(self.coefficients.size)):
            columns = design.basis.columns(x[..., block])
            if columns.ndim == 3:  # a stack, in which each curve has its own
                values[:, block] = np.einsum("cw,wcr->cr", self.coefficients, capped(columns))
                continue
            values[:, block] = self.coefficients @ columns
            if not all_finite(values[:, block]):
                # An unused column that overflows must not spoil a curve of lower degree.
                values[:, block] = self.coefficients @ capped(columns)
        values *= design.extent.unit[:, None]
        return values

    def in_callers_units(
        self, curve: int, residual_norm: float | None = None
    ) -> tuple[Floats, Floats, float, float]:
        """Return one curve's coefficients, their covariance root, and its residual and total norms.

        A refined `residual_norm`, in the design's unit, replaces the factor's.
        """
        design, stack = self.full.design, self.full.stack
        width, least = design.basis.width(int(self.degrees[curve])), design.extent.least_sigma
        projected = stack.factors[0, :, design.width + curve].tolist()
        left = math.hypot(*projected[width:]) if residual_norm is None else residual_norm
        total = math.hypot(*(projected[1:] if design.basis.has_constant else projected))
        unit = design.extent.unit.item(curve)
        if not all_finite(coefficients := self.coefficients[curve, :width] * unit):
            raise NumericalError("the fitted values are too large for float64; rescale y")
        # A norm that underflows must not pass for an exact fit.
        left = left and max(left * unit / least, math.ulp(0.0))
        return coefficients, stack.inverse[0, :width, :width] * least, left, total * unit / least


@np.errstate(all="ignore")
def solve_all(
    source: Source, degrees: Sequence[int], solver: CheckedSolver, known: FullFactor | None = None
) -> Solutions:
    """Fit each curve of `source` at its entry of `degrees`."""
    distinct = sorted(set(degrees))
    try:
        full = factor_all(source, distinct[-1], known)
    except TooFewDistinctX as shortage:
        raise source.terms.refusal(shortage, distinct[-1]) from None
    solved = full.stack.solve(solver, full.design.widths(distinct))
    by_degree = solved.swapaxes(1, 3).reshape(len(degrees), len(distinct), -1)
    coefficients = by_degree[np.arange(len(degrees)), list(map(distinct.index, degrees))]
    coefficients[:, 0] += full.design.centre
    return Solutions(full, np.array(degrees), coefficients, solver)


@np.errstate(all="ignore")
def widen(source: Source, known: FullFactor, degree: int) -> FullFactor:
    """Return a factor that reaches `degree`, or as near to it as the rows allow."""
    while degree > known.design.basis.degree:
        try:
            return factor_all(source, degree)
        except TooFewDistinctX as shortage:
            degree = shortage.highest
        except NumericalError:
            degree -= 1
    return known
