"""A polynomial in Newton form, and its conversion to powers of x."""

import math
import sys
from collections.abc import Iterable
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, Floats, blocks
from polycv.core.basis import Basis
from polycv.core.record import Record
from polycv.errors import NumericalError

# Well past the 32 digits that a coefficient and its remainder hold between them.
ARITHMETIC = Context(prec=57, Emin=MIN_EMIN, Emax=MAX_EMAX)


@attrs.frozen(eq=False)
class NewtonForm(Record):
    """Coefficients on a basis. `remainders` holds the digits that float64 had no room for."""

    basis: Basis
    coefficients: Floats
    remainders: Floats

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Evaluate at the 1-D `x` by nested multiplication."""
        *inner, last = self.coefficients.tolist()
        steps = list(zip(self.basis.nodes.tolist(), self.basis.scales.tolist(), inner, strict=True))
        values = np.full(len(x), last)
        scratch = np.empty(min(len(x), 2 * BLOCK))
        for block in blocks(len(x), 2 * BLOCK):
            points, value = x[block], values[block]
            step = scratch[: len(points)]
            for node, scale, coefficient in reversed(steps):
                np.subtract(points, node, out=step)
                step *= scale
                value *= step
                value += coefficient
        return values

    def powers(self, origin: int = 0) -> list[Decimal]:
        """Return the coefficients of the powers of `x + origin`, lowest first."""
        with localcontext(ARITHMETIC):
            parts = zip(self.coefficients.tolist(), self.remainders.tolist(), strict=True)
            return expand(self.basis, [Decimal(a) + Decimal(b) for a, b in parts], origin)


def expand(basis: Basis, coefficients: list[Decimal], origin: int = 0) -> list[Decimal]:
    """Multiply out a Newton form, from the innermost bracket. Call it under `ARITHMETIC`."""
    powers = coefficients[-1:]
    steps = zip(basis.nodes.tolist(), basis.scales.tolist(), coefficients, strict=False)
    for node, scale, coefficient in reversed(list(steps)):
        root, factor = Decimal(node) + origin, Decimal(scale)
        scaled = [power * factor for power in powers]
        powers = [a - root * b for a, b in zip([coefficient, *scaled], scaled, strict=False)]
        powers.append(scaled[-1])
    return powers


def term_sizes(powers: Iterable[Decimal], reach: float) -> list[float]:
    """Return the size of each term where |x| is `reach`."""
    with localcontext(ARITHMETIC):
        size, x, sizes = Decimal(1), Decimal(reach), []
        for power in powers:
            sizes.append(float(abs(power) * size))
            size *= x
        return sizes


def to_floats(values: Iterable[Decimal], needed: Iterable[bool], what: str) -> list[float]:
    """Round one value per power of x. None may overflow, and none that is `needed` underflow."""
    floats = []
    for power, (value, matters) in enumerate(zip(values, needed, strict=True)):
        rounded = float(value)
        if math.isinf(rounded) or (matters and abs(rounded) < sys.float_info.min):
            raise NumericalError(
                f"the {what} of x^{power} is about {value:.1e}, which float64 cannot hold; "
                "rescale x or y"
            )
        floats.append(rounded)
    return floats


def round_powers(
    form: NewtonForm, low: float, high: float, origin: int = 0
) -> tuple[list[float], float]:
    """Return float64 coefficients of powers, and how far their rounding can move the curve."""
    powers = form.powers(origin)
    sizes = term_sizes(powers, max(abs(low + origin), abs(high + origin)))
    negligible = EPSILON * max(map(abs, form.coefficients.tolist()))
    rounded = to_floats(powers, [size > negligible for size in sizes], "coefficient")
    return rounded, EPSILON / 2 * sum(sizes[1:])
