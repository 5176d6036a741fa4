"""A polynomial in Newton form."""

import operator
import sys
from functools import cached_property
from itertools import accumulate

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, Floats, blocks
from polycv.core.record import Lazy, Record, lazy
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.powers import Dyadic, exact_sum, expand

# The relative error of a polynomial's constant term, which evaluation rounds a few times over.
LEVEL_ROUNDING = 8 * EPSILON
# Coefficients absorb their scales if they stay within this factor of 1, which a C float holds.
MAX_FOLDED = 1e25


@attrs.frozen(eq=False)
class NewtonForm(Record):
    """Coefficients on a basis. Adding `remainders` gives the digits that their powers of x need."""

    basis: NewtonBasis
    coefficients: Floats
    _remainders: Lazy[Floats] = attrs.field(converter=lazy)

    @property
    def remainders(self) -> Floats:
        """Corrections at the level of rounding, which may be worked out only now."""
        return self._remainders()

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Evaluate at the 1-D `x` by nested multiplication."""
        last, steps = self.brackets
        if not steps:
            return np.where(np.isnan(x), x, last)
        values = np.empty(len(x))
        for block in blocks(len(x), 2 * BLOCK):
            points = x[block]
            out = values[block]
            value: Floats | float = last
            for node, scale, coefficient in steps:
                step = points - node if node else points
                value = np.multiply(step if scale == 1 else step * scale, value, out)
                value += coefficient
        return values

    @property
    def variation(self) -> float:
        """Roughly how far the polynomial moves over the points that it was fitted to."""
        return max(map(abs, self.coefficients.tolist()[1:]), default=0.0)

    def tolerance(self, share: float) -> float:
        """Return `share` of the variation, plus the rounding of the polynomial's level."""
        return float(share * self.variation + LEVEL_ROUNDING * abs(self.coefficients.item(0)))

    @np.errstate(all="ignore")
    def slope(self, x: Floats) -> Floats:
        return self.coefficients @ self.basis.slopes(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values and the first two derivatives, by the product rule on each bracket."""
        last, steps = self.brackets
        values, slopes, half_bends = np.full(len(x), last), np.zeros(len(x)), np.zeros(len(x))
        for node, scale, coefficient in steps:
            step = x - node
            for higher, lower in (half_bends, slopes), (slopes, values):
                higher *= step
                higher += lower
            values *= step
            if scale != 1:
                for each in values, slopes, half_bends:
                    each *= scale
            values += coefficient
        return values, slopes, 2 * half_bends

    @cached_property
    def brackets(self) -> tuple[float, list[tuple[float, float, float]]]:
        """The innermost coefficient, and each bracket's node, scale and coefficient.

        The scales are powers of two, so moving them into the coefficients changes no digit.
        """
        coefficients, scales = self.coefficients.tolist(), self.basis.scales.tolist()
        folded = list(map(operator.mul, coefficients, accumulate(scales, operator.mul, initial=1)))
        if all(1 / MAX_FOLDED < abs(coefficient) < MAX_FOLDED for coefficient in folded):
            coefficients, scales = folded, [1.0] * len(scales)
        *outer, last = coefficients
        return last, list(zip(self.basis.nodes.tolist(), scales, outer, strict=True))[::-1]

    def powers(self, origin: float = 0) -> list[Dyadic]:
        """Return the exact coefficients of the powers of `x + origin`, lowest first."""
        parts = map(exact_sum, self.coefficients.tolist(), self.remainders.tolist())
        return expand(self.basis, list(parts), origin)

    def check_slope(self) -> None:
        """Refuse a polynomial whose typical slope float64 cannot hold."""
        if variation := self.variation:
            slope = variation * self.basis.scales.item(0)
            if not sys.float_info.min < slope < sys.float_info.max:
                raise NumericalError("the slope is beyond the range of float64; rescale x or y")
