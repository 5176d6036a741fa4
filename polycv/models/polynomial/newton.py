"""A polynomial in Newton form, and its exact conversion to powers of x."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeAlias, cast

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, Floats, blocks
from polycv.core.record import Lazy, Record, lazy
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis

# The number `m * 2**e`, as `(m, e)`.
Dyadic: TypeAlias = tuple[int, int]
# Well beyond the 53 bits that survive in a float.
GUARD_BITS = 128
# Evaluating a polynomial rounds its constant term a few times over.
LEVEL_ROUNDING = 8 * EPSILON
# Coefficients absorb their scales if they stay within this factor of 1, which a C float holds.
MAX_FOLDED = 1e25


def dyadic(value: float) -> Dyadic:
    """Return `value` exactly."""
    numerator, denominator = value.as_integer_ratio()
    return numerator, 1 - denominator.bit_length()


def aligned(values: Sequence[Dyadic]) -> tuple[list[int], int]:
    """Return `values` as multiples of one power of two, at most 1, and its exponent."""
    lowest = min([0, *(e for _, e in values)])
    return [m << e - lowest for m, e in values], lowest


def exact_sum(a: float, b: float) -> Dyadic:
    """Return `a + b` with no rounding."""
    (m, e), (n, f) = dyadic(a), dyadic(b)
    return (m + (n << f - e), e) if e < f else ((m << e - f) + n, f)


def expand(basis: NewtonBasis, coefficients: Sequence[Dyadic], origin: float = 0) -> list[Dyadic]:
    """Multiply out a Newton form into powers of `x + origin`, lowest first."""
    # In steps of 2**grain every node is whole, and the scales move into the coefficients.
    (offset, *nodes), grain = aligned(list(map(dyadic, [origin, *basis.nodes.tolist()])))
    terms, shift = [coefficients[0]], 0
    for (m, e), scale in zip(coefficients[1:], basis.scales.tolist(), strict=True):
        shift += grain + math.frexp(scale)[1] - 1
        terms.append((m, e + shift))
    powers, lowest = aligned(terms)
    for start in reversed(range(len(nodes))):
        root = nodes[start] + offset
        for j in range(start, len(nodes)):
            powers[j] -= root * powers[j + 1]
    return [(m, lowest - j * grain) for j, m in enumerate(powers)]


def power_root(
    basis: NewtonBasis, root: Floats, noise: float, origin: int = 0
) -> list[tuple[list[int], int]]:
    """Return a covariance root times `noise` in powers: for each, some integers and an exponent."""
    m, e = dyadic(noise)
    columns = [
        expand(basis, [(n * m, f + e) for n, f in map(dyadic, column)], origin)
        for column in root.T.tolist()
    ]
    rows = []
    for row, exponent in map(aligned, zip(*columns, strict=True)):
        # Nothing cancels from here on, so further bits would only cost time.
        excess = max(max(map(int.bit_length, row)) - GUARD_BITS, 0)
        rows.append(([n >> excess for n in row], exponent + excess))
    return rows


def power_errors(basis: NewtonBasis, root: Floats, noise: float, origin: int = 0) -> list[Dyadic]:
    """Return the lengths of the rows of `power_root`, which are standard errors."""
    return [
        (math.isqrt(sum(m * m for m in row) << 2 * GUARD_BITS), exponent - GUARD_BITS)
        for row, exponent in power_root(basis, root, noise, origin)
    ]


def power_covariance(
    basis: NewtonBasis, root: Floats, noise: float, origin: int
) -> list[list[float]]:
    """Return the covariance of the coefficients of powers."""
    rows = power_root(basis, root, noise, origin)
    return [
        to_floats(
            [(sum(map(operator.mul, row, other)), e + f) for other, f in rows],
            [other is row for other, _ in rows],
            "covariance",
        )
        for row, e in rows
    ]


def rounded(value: Dyadic) -> float:
    """Return the nearest float, which may be zero or infinite."""
    m, e = value
    try:
        return m / (1 << -e) if e < 0 else float(m << e)
    except OverflowError:
        return math.inf if m > 0 else -math.inf


def to_floats(values: Iterable[Dyadic], needed: Iterable[bool], what: str) -> list[float]:
    """Round one value per power of x. None may overflow, and none that is `needed` underflow."""
    floats = []
    for power, ((m, e), matters) in enumerate(zip(values, needed, strict=True)):
        value = rounded((m, e))
        if math.isinf(value) or (matters and m and abs(value) < sys.float_info.min):
            size = Context().multiply(m, Context().power(Decimal(2), e))
            raise NumericalError(
                f"the {what} of x^{power} is about {size:.1e}, which float64 cannot hold; "
                "rescale x or y"
            )
        floats.append(value)
    return floats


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
            points, out, value = x[block], values[block], cast(Any, last)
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
