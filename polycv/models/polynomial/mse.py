"""The mean squared error of a polynomial given in powers of x."""

import math
from functools import reduce

import numpy as np

from polycv.core.arrays import BLOCK, EPSILON, Floats, blocks, dot
from polycv.core.dataset import Dataset
from polycv.models.polynomial import extended
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.newton import NewtonForm
from polycv.models.polynomial.powers import rounded

# Plain evaluation stands if its rounding is below this share of the typical residual.
MAX_PLAIN_ROUNDING = 1e-10


@np.errstate(all="ignore")
def mean_squared_error(powers: Floats, data: Dataset, origin: int = 0) -> float:
    """Return the error of exactly these coefficients, also where their terms cancel.

    They are for powers of `data.x + origin`.
    """
    x, y, degree = data.x, data.y[0], len(powers) - 1
    zeros = np.zeros(degree + 1)
    monomials = NewtonBasis(zeros[1:], zeros[1:] + 1)
    if origin:
        powers = np.array(list(map(rounded, NewtonForm(monomials, powers, zeros).powers(-origin))))
    residuals = NewtonForm(monomials, powers, zeros)(x)
    residuals -= y
    # NaN can only come from terms that overflow.
    plain = min(math.inf, _mean_square(residuals))

    reach = float(max(-x.min(), x.max()))
    terms = reduce(lambda total, power: total * reach + abs(power), powers.tolist()[::-1], 0.0)
    if EPSILON * terms <= MAX_PLAIN_ROUNDING * math.sqrt(plain):
        return plain
    # Scaled so that no column and no term exceeds 1, and splitting them cannot overflow.
    x_bits, y_bits = math.frexp(reach)[1], math.frexp(terms)[1]
    scaled = np.ldexp(powers, x_bits * np.arange(degree + 1) - y_bits)
    for block in blocks(len(x), BLOCK // 4):
        columns = extended.columns(monomials, np.ldexp(x[block], -x_bits))
        residuals[block] = extended.residuals(columns, scaled, np.ldexp(y[block], -y_bits))[0]
    precise = np.ldexp(residuals, y_bits)
    return _mean_square(precise) if np.isfinite(precise).all() else plain


def _mean_square(values: Floats) -> float:
    mean = dot(values, values) / len(values)
    # A sum that overflows may still have a mean that float64 can hold.
    return mean if mean < math.inf else dot(values, values / len(values))
