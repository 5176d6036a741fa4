"""Exact conversion of a Newton form to powers of x, in integers times powers of two."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from typing import TypeAlias

from polycv.core.arrays import Floats
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis

# The number `m * 2**e`, as `(m, e)`.
Dyadic: TypeAlias = tuple[int, int]
# The bits that are kept in a covariance root's integers, well beyond the 53 of a float.
GUARD_BITS = 128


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
