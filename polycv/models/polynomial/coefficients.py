"""Handing out powers of x, with a warning or an error when they cannot stand for the fit."""

import math
import warnings

import numpy as np

from polycv.core.arrays import EPSILON, subdivide
from polycv.errors import NumericalError, PrecisionWarning
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.newton import cancellation_ratio, round_powers
from polycv.models.polynomial.powers import rounded

# Coefficients may miss the fit by this share of the curve's own variation, as judged by a bound.
MAX_COEFFICIENT_MISS = 1e-6
# NumPy's form is measured and not bounded, so it is held to less.
MAX_NUMPY_MISS = 1e-8
# Half the range is 0.5 of it. This much leaves room for the centre to be rounded.
HALF_WIDTH = 0.6
# The centre is rounded to this many bits of the half-width, so that it prints short.
CENTRE_BITS = 4
# A range of no width is taken to span this share of its distance from zero.
MIN_RANGE = 2.0**-40
# NumPy's form is checked at this many points between landmarks.
CHECK_STEPS = 16


def raw_coefficients(fit: Fit, shift: int) -> list[float]:
    """Return the coefficients in the caller's x, lowest power first."""
    coefficients, sizes = round_powers(fit.form, fit.low, fit.high, shift)
    miss = EPSILON / 2 * sum(sizes[1:])
    # The first test is a quick bound on the second.
    if miss > fit.form.tolerance(MAX_COEFFICIENT_MISS) and (
        EPSILON
        / 2
        * cancellation_ratio(
            fit.form, fit.low, fit.high, shift, [0.0, *sizes[1:]], MAX_COEFFICIENT_MISS
        )
        > 1
    ):
        warnings.warn(
            f"in float64, these coefficients of powers of x can miss the fit by {miss:.1g}, "
            "because their terms cancel; predict with the model from polycv.fit(x, y, degree), "
            "or subtract an origin from x",
            PrecisionWarning,
            stacklevel=3,
        )
    return coefficients


@np.errstate(all="ignore")
def numpy_polynomial(fit: Fit, shift: int) -> np.polynomial.Polynomial:
    """Return the fit in centred, scaled powers, after checking them over the fitted range."""
    form = fit.form
    # A width that is a power of two, about a round centre, makes NumPy's change of variable exact.
    width = max(fit.high - fit.low, abs(fit.high + shift) * MIN_RANGE)
    bits = math.frexp(width * HALF_WIDTH)[1]
    grain = math.ldexp(1.0, bits - CENTRE_BITS)
    centre = round((fit.low / 2 + fit.high / 2 + shift) / grain) * grain
    powers = [rounded((m, e + bits * j)) for j, (m, e) in enumerate(form.powers(shift - centre))]
    converted = np.polynomial.Polynomial(powers, centre + np.ldexp([-1.0, 1.0], bits))

    x = subdivide(form.basis.landmarks(fit.low, fit.high), CHECK_STEPS) + float(shift)
    values = form(x - float(shift))
    miss = np.abs(converted(x) - values)
    allowed = MAX_NUMPY_MISS * np.abs(values - form.coefficients[0])
    if not (fine := miss <= allowed + form.tolerance(MAX_NUMPY_MISS)).all():
        raise NumericalError(
            f"NumPy's form would miss this fit by {np.fmin(miss[~fine], np.inf).max():.1g}, "
            "because powers cancel on these x values; call the model itself, or use to_source"
        )
    return converted
