"""The least-squares step: judge each factor's conditioning, scale it, and hand it to the solver."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.linalg.lapack import dtrtri

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.lstsq.solver import CheckedSolver

# Up to this condition ten digits survive, so a fold is solved in the design that all folds share.
MAX_SHARED_CONDITION = 1e6
# Past this condition even a design made for the rows has failed.
MAX_CONDITION = 1e12


@attrs.frozen(eq=False)
class FactorStack:
    """A stack of triangular factors [R | Qᵀy], with what it takes to judge and solve them.

    `lengths` are the lengths of the columns, `inverse` is R⁻¹, and `condition` is ‖R⁻¹‖_F after
    the columns are scaled to unit length, or NaN if R is singular.
    """

    factors: Floats
    lengths: Floats
    inverse: Floats
    condition: Floats

    @classmethod
    def of(cls, factors: Floats) -> Self:
        """Measure each of `factors`."""
        width, columns = factors.shape[1] - 1, factors.mT
        lengths = np.sqrt(np.vecdot(columns, columns))
        inverse = columns[:, :width, :width].copy().mT
        for i in range(len(inverse)):
            # The arguments ask for an upper triangle to be inverted in place.
            if dtrtri(inverse[i], False, False, True)[1]:
                inverse[i] = np.nan
        scaled = (inverse.mT * lengths[:, None, :width]).reshape(len(factors), -1)
        condition = np.sqrt(np.vecdot(scaled, scaled))
        # A column so small that its square underflows has lost its digits.
        if np.count_nonzero(lengths) < lengths.size:
            condition[lengths[:, :width].min(axis=1) == 0] = np.nan
        return cls(factors, lengths, inverse, condition)

    def only(self, kept: Flags | Indexes | slice) -> Self:
        """Return some of the factors."""
        return type(self)(
            self.factors[kept], self.lengths[kept], self.inverse[kept], self.condition[kept]
        )

    def solve(
        self, solver: CheckedSolver, widths: Sequence[int], b: Floats | None = None
    ) -> Floats:
        """Return coefficients as (factors, widths, curves, columns). `b` stands in for Qᵀy."""
        width = self.inverse.shape[1]
        lengths = self.lengths[:, None, :width]
        a = self.factors[:, :width, :width] / lengths
        b = self.factors[:, :width, width:].copy() if b is None else b
        return solver(a, b, widths).mT / lengths[:, None]
