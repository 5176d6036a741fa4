"""A polynomial in Newton form, and its conversion to powers of x."""

import sys

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, Floats, Lazy, Record, blocks, lazy
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.powers import Dyadic, dyadic, exact_sum, expand, rounded, to_floats

# Evaluating a polynomial rounds its constant term a few times over.
LEVEL_ROUNDING = 8 * EPSILON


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
        last, steps = self.brackets()
        if not steps:
            return np.where(np.isnan(x), x, last)
        values = np.empty(len(x))
        scratch = np.empty(min(len(x), 2 * BLOCK))
        for block in blocks(len(x), 2 * BLOCK):
            points, value = x[block], values[block]
            value.fill(last)
            for node, scale, coefficient in steps:
                step = np.subtract(points, node, out=scratch[: len(points)]) if node else points
                value *= step if scale == 1 else step * scale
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
    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the derivatives at the 1-D `x`."""
        last, steps = self.brackets()
        values, slopes = np.full(len(x), last), np.zeros(len(x))
        for block in blocks(len(x)):
            value, slope = values[block], slopes[block]
            for node, scale, coefficient in steps:
                step = x[block] - node
                slope *= step
                slope += value
                value *= step
                if scale != 1:
                    slope *= scale
                    value *= scale
                value += coefficient
        return values, slopes

    def brackets(self) -> tuple[float, list[tuple[float, float, float]]]:
        """Return the innermost coefficient, and each bracket's node, scale and coefficient."""
        *outer, last = self.coefficients.tolist()
        nodes, scales = self.basis.nodes.tolist(), self.basis.scales.tolist()
        return last, list(zip(nodes, scales, outer, strict=True))[::-1]

    def powers(self, origin: float = 0) -> list[Dyadic]:
        """Return the exact coefficients of the powers of `x + origin`, lowest first."""
        parts = map(exact_sum, self.coefficients.tolist(), self.remainders.tolist())
        return expand(self.basis, list(parts), origin)


def round_powers(
    form: NewtonForm, low: float, high: float, origin: float = 0
) -> tuple[list[float], list[float]]:
    """Return float64 coefficients of the powers of `x + origin`, and each term's largest size."""
    powers = form.powers(origin)
    reach, bits = dyadic(max(abs(low + origin), abs(high + origin)))
    sizes = [rounded((abs(m) * reach**j, e + bits * j)) for j, (m, e) in enumerate(powers)]
    negligible = EPSILON * max(map(abs, form.coefficients.tolist()))
    floats = to_floats(powers, [size > negligible for size in sizes], "coefficient")
    return floats, sizes


@np.errstate(all="ignore")
def cancellation_ratio(
    form: NewtonForm, low: float, high: float, origin: float, sizes: list[float], share: float
) -> float:
    """Return the worst ratio of the terms, whose largest `sizes` are given, to the tolerance.

    Weights can make the variation tiny beside the far end of the curve, so there more is allowed.
    """
    x = form.basis.landmarks(low, high)
    reach = np.abs(x + float(origin))
    terms = np.polyval(sizes[::-1], reach / (reach.max() or 1.0))
    allowed = np.maximum(form.tolerance(share), share * np.abs(form(x) - form.coefficients[0]))
    return float(np.fmin(terms / allowed, np.inf).max())


def check_slope(form: NewtonForm) -> None:
    """Refuse a polynomial whose typical slope float64 cannot hold."""
    if variation := form.variation:
        slope = variation * form.basis.scales.item(0)
        if not sys.float_info.min < slope < sys.float_info.max:
            raise NumericalError("the slope is beyond the range of float64; rescale x or y")
