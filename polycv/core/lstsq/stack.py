"""The least-squares step: judge each factor's conditioning, scale it, and hand it to the solver."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.linalg.lapack import dtrtri

from polycv.core.arrays import Flags, Floats
from polycv.core.lstsq.solver import CheckedSolver

# Up to this condition ten digits survive, so a fold is solved in the design that all folds share.
MAX_SHARED_CONDITION = 1e6
# Past this condition even a design made for the rows has failed.
MAX_CONDITION = 1e12


@attrs.frozen(eq=False)
class FactorStack:
    """A stack of factors, with what it takes to judge and solve them.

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
        width = factors.shape[1] - 1
        lengths = np.sqrt(np.vecdot(factors.mT, factors.mT))
        inverse = factors[:, :width, :width].copy()
        for r in inverse:
            # Seen in column-major order R is lower triangular, and is inverted in place.
            if dtrtri(r.T, lower=True, overwrite_c=True)[1]:
                r.fill(np.nan)
        unit = (inverse * lengths[:, :width, None]).reshape(len(factors), -1)
        condition = np.sqrt(np.vecdot(unit, unit))
        # A column so small that its square underflows has lost its digits.
        if np.count_nonzero(lengths) < lengths.size:
            condition[lengths[:, :width].min(axis=1) == 0] = np.nan
        return cls(factors, lengths, inverse, condition)

    def only(self, kept: Flags) -> Self:
        """Return the systems marked in `kept`."""
        return type(self)(*(field[kept] for field in attrs.astuple(self, recurse=False)))

    def solve(
        self, solver: CheckedSolver, widths: Sequence[int], b: Floats | None = None
    ) -> Floats:
        """Return coefficients of shape (factors, width, widths, curves). `b` stands in for Qᵀy."""
        width = self.inverse.shape[1]
        lengths = self.lengths[:, :width]
        a = self.factors[:, :width, :width] / lengths[:, None, :]
        b = self.factors[:, :width, width:].copy() if b is None else b
        return solver(a, b, widths).swapaxes(1, 2) / lengths[:, :, None, None]
