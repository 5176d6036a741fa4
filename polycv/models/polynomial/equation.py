"""A fit as a formula for people, with enough digits to reproduce the curve."""

import math
from contextlib import suppress

from polycv.errors import NumericalError
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.newton import cancellation_ratio, round_powers

# The printed digits keep the curve within this share of its variation.
MAX_PRINTED_MISS = 1e-4
# A term below this share of the variation is left out.
NEGLIGIBLE = 1e-14
# A term is also left out if it is within this many times the rounding of the curve's level.
ROUNDINGS = 8
# Fewer digits than this would look rounded off, even where they are enough.
MIN_DIGITS = 6
# If plain powers need more digits than this, powers about a centre are easier to read.
MAX_PLAIN_DIGITS = 9
# A float holds no more digits than this.
MAX_CENTRED_DIGITS = 15


def equation(fit: Fit, x: str, shift: int, times: str) -> str:
    """Write `fit` in powers of `x`, or of `x` less a round centre, or else in nested form."""
    span = fit.high - fit.low
    # The centre is rounded to within a quarter of the span.
    places = -math.floor(math.log10(span / 4 or 1))
    middle = fit.low / 2 + fit.high / 2
    centre = round(shift + round(middle), places) if shift else round(middle, places)
    for origin, most_digits in ((0, MAX_PLAIN_DIGITS), (centre, MAX_CENTRED_DIGITS)):
        with suppress(NumericalError):
            powers, sizes = round_powers(fit.form, fit.low, fit.high, shift - origin)
            ratio = cancellation_ratio(
                fit.form, fit.low, fit.high, shift - origin, sizes, MAX_PRINTED_MISS
            )
            # Rounding to d digits changes a term by up to 5·10⁻ᵈ of itself.
            needed = math.log10(5 * ratio + 1) if fit.form.variation else 0.0
            if needed <= most_digits:
                floor = fit.form.tolerance(NEGLIGIBLE) * ROUNDINGS
                kept = [p if size > floor else 0 for p, size in zip(powers, sizes, strict=True)]
                return _sum(kept, less(x, origin), max(MIN_DIGITS, math.ceil(needed)), times)
    last, brackets = fit.form.brackets()
    text = repr(last)
    for node, scale, coefficient in brackets:
        text = f"{coefficient!r} + {scale!r}{times}{less(less(x, shift), node)}{times}({text})"
    return text


def less(x: str, origin: float) -> str:
    """Write `x` less an origin."""
    size = repr(abs(origin)).removesuffix(".0")
    return f"({x}{'-' if origin > 0 else '+'}{size})" if origin else x


def _sum(powers: list[float], x: str, digits: int, times: str) -> str:
    return signed_sum([(p, _power(times + x, j)) for j, p in enumerate(powers) if p], digits)


def signed_sum(parts: list[tuple[float, str]], digits: int) -> str:
    """Add up numbers, each with the text that follows it."""
    terms = [f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}{text}" for value, text in parts]
    text = " ".join(terms) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _power(factor: str, exponent: int) -> str:
    return {0: "", 1: factor}.get(exponent, f"{factor}^{exponent}")
