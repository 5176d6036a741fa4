"""Exact conversion of a Newton form to powers of x.

Every float is an integer times a power of two, so the conversion can be done in integers, and
each result rounded once.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from typing import TypeAlias

from polycv.core.basis import Basis
from polycv.errors import NumericalError

# The number `m * 2**e`, as `(m, e)`.
Dyadic: TypeAlias = tuple[int, int]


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


def expand(basis: Basis, coefficients: Sequence[Dyadic], origin: int = 0) -> list[Dyadic]:
    """Multiply out a Newton form into powers of `x + origin`, lowest first.

    The exponents depend on the coefficients only through a shift that is the same for all powers.
    """
    # In steps of 2**grain every node is whole, and the scales move into the coefficients.
    nodes, grain = aligned(list(map(dyadic, basis.nodes.tolist())))
    terms, shift = [coefficients[0]], 0
    for (m, e), scale in zip(coefficients[1:], basis.scales.tolist(), strict=True):
        shift += grain + math.frexp(scale)[1] - 1
        terms.append((m, e + shift))
    powers, lowest = aligned(terms)
    for start in reversed(range(len(nodes))):
        root = nodes[start] + (origin << -grain)
        for j in range(start, len(nodes)):
            powers[j] -= root * powers[j + 1]
    return [(m, lowest - j * grain) for j, m in enumerate(powers)]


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
