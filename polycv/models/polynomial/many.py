"""Many polynomials at once, each in a Newton form of its own."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.newton import LEVEL_ROUNDING


@attrs.frozen(eq=False)
class NewtonForms:
    """Arrays with a row for each term or node, and a column for each polynomial or for them all.

    `ends` has the lowest and the highest x of their data.
    """

    nodes: Floats
    scales: Floats
    coefficients: Floats
    ends: Floats

    @classmethod
    def of(cls, basis: NewtonBasis, coefficients: Floats, ends: Floats) -> Self:
        """Give a column to whatever lacks one."""
        arrays = basis.nodes, basis.scales, coefficients, ends
        return cls(*(array if array.ndim > 1 else array[:, None] for array in arrays))

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Return an array (polynomials, points), which is NaN outside each one's range."""
        low, high = self.ends[..., None]
        x = np.where((low <= x) & (x <= high), x, np.nan)
        values: Floats = self.coefficients[-1, :, None] + 0 * x
        for j in reversed(range(len(self.nodes))):
            values *= (x - self.nodes[j, :, None]) * self.scales[j, :, None]
            values += self.coefficients[j, :, None]
        return values

    @np.errstate(all="ignore")
    def powers(self, origin: float) -> Floats:
        """Return the coefficients of the powers of `x + origin`, as (powers, polynomials)."""
        powers = self.coefficients.copy()
        for j in reversed(range(len(self.nodes))):
            powers[j + 1 :] *= self.scales[j]
            powers[j:-1] -= powers[j + 1 :] * (self.nodes[j] + origin)
        return powers

    @np.errstate(all="ignore")
    def are_lost(self, powers: Floats, origin: float, share: float) -> Flags:
        """Mark those that rounded `powers` can miss by more than a `share` of their variation."""
        reach, sizes = np.abs(self.ends + origin).max(axis=0), np.abs(self.coefficients)
        terms = np.polynomial.polynomial.polyval(reach, np.abs(powers), tensor=False)
        allowed = share * sizes[1:].max(axis=0, initial=0.0) + LEVEL_ROUNDING * sizes[0]
        are_lost: Flags = ~(EPSILON / 2 * terms <= allowed)
        return are_lost
