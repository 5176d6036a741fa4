"""Handing out coefficients of powers of x, with a warning when they cannot stand for the fit."""

import warnings

from polycv.core.arrays import EPSILON
from polycv.core.fitting import Fit
from polycv.core.newton import round_powers
from polycv.errors import PrecisionWarning

# A stand-in for the fit may miss it by this share of the curve's own variation.
FAITHFUL = 1e-6


def tolerance(fit: Fit) -> float:
    """Return how far a rewritten polynomial may stray from `fit` and still reproduce it."""
    level, *shape = map(abs, fit.form.coefficients.tolist())
    return float(FAITHFUL * max(shape, default=0.0) + 8 * EPSILON * level)


def raw_coefficients(fit: Fit, shift: int, stacklevel: int = 3) -> list[float]:
    """Return the coefficients in the caller's x, lowest power first."""
    coefficients, miss = round_powers(fit.form, fit.low, fit.high, shift)
    if miss > tolerance(fit):
        warnings.warn(
            f"in float64, these coefficients of powers of x can miss the fit by {miss:.1g}, "
            "because their terms cancel; predict with the model from polycv.fit(x, y, degree), "
            "or subtract an origin from x",
            PrecisionWarning,
            stacklevel=stacklevel,
        )
    return coefficients
