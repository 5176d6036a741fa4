"""Handing out powers of x, as numbers or as text, with a check that they can stand for the fit."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from polycv.core.arrays import EPSILON, subdivide
from polycv.core.lstsq.fit import Solutions
from polycv.errors import NumericalError, warn_of_cancelling
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.newton import LEVEL_ROUNDING
from polycv.models.polynomial.powers import dyadic, rounded, to_floats

# Coefficients may miss the fit by this share of the curve's own variation, as judged by a bound.
MAX_COEFFICIENT_MISS = 1e-6
# A power from float arithmetic stands if its error is bounded by this share of it.
MAX_ESTIMATE_ERROR = 1e-9
# Below this size, the arithmetic on the way to a power may have underflowed.
MIN_ESTIMATE = 1e-280
# NumPy's form may miss the fit by this share of the curve's variation. That miss is measured and
# not bounded, so the limit is tighter than `MAX_COEFFICIENT_MISS`.
MAX_NUMPY_MISS = 1e-8
# NumPy's domain reaches at least `HALF_WIDTH * range of x` from its centre. The excess over 0.5
# leaves room for the centre to be rounded.
HALF_WIDTH = 0.6
# The centre of NumPy's domain is a multiple of `half-width / 2 ** CENTRE_BITS`, so it prints short.
CENTRE_BITS = 4
# A range of no width is taken to span this share of its distance from zero.
MIN_RANGE = 2.0**-40
# NumPy's form is checked at this many points between landmarks.
CHECK_STEPS = 16
# The printed digits keep the curve within this share of its variation.
MAX_PRINTED_MISS = 1e-4
# An equation omits terms below `ROUNDINGS * (NEGLIGIBLE * variation + rounding of the level)`.
NEGLIGIBLE = 1e-14
# The margin by which a printed term must exceed the curve's tolerance for rounding.
ROUNDINGS = 8
# An equation prints at least this many digits, as fewer would look rounded off even where enough.
MIN_DIGITS = 6
# If plain powers need more digits than this, powers about a centre are easier to read.
MAX_PLAIN_DIGITS = 9
# If powers about a centre need more digits than this, all that a float holds, the form is nested.
MAX_CENTRED_DIGITS = 15


def estimate_powers(
    nodes: Sequence[Any], scales: Sequence[Any], terms: list[Any], errors: list[Any], origin: float
) -> tuple[list[Any], Any]:
    """Multiply out a Newton form in floats, and say whether every power is precise.

    `terms` are its coefficients and `errors` bound theirs. Each entry is a float, or an array for
    many curves. The bound is carried through the recurrence, with the rounding of its steps.
    """
    degree, factor = len(nodes), 1.0
    for j in range(degree + 1):
        errors[j] = (errors[j] + 3 * degree * EPSILON * abs(terms[j])) * factor
        terms[j] = terms[j] * factor
        factor = factor * scales[j] if j < degree else factor
    for start in reversed(range(degree)):
        root = nodes[start] + origin
        size = abs(root)
        for j in range(start, degree):
            terms[j] = terms[j] - root * terms[j + 1]
            errors[j] = errors[j] + size * errors[j + 1]
    is_precise: Any = True
    for term, error in zip(terms, errors, strict=True):
        is_precise &= (error <= MAX_ESTIMATE_ERROR * abs(term)) & (abs(term) < math.inf)
    return terms, is_precise


def may_cancel(powers: Sequence[Any], reach: Any, variation: Any, level: Any) -> Any:
    """Whether rounding the `powers` could show in the curve, for |x| up to `reach`.

    The curve lies near `level`, and moves by `variation`.
    """
    size: Any = 0.0
    for power in reversed(powers[1:]):
        size = (size + abs(power)) * reach
    return EPSILON / 2 * size > MAX_COEFFICIENT_MISS * variation + LEVEL_ROUNDING * abs(level)


def quick_coefficients(solutions: Solutions, shift: int) -> list[float] | None:
    """Return one curve's powers from float arithmetic, or None if that is not good enough."""
    design = solutions.full.design
    [degree] = solutions.degrees
    basis = design.basis_as(NewtonBasis)
    extent = design.extent
    unit = extent.unit.item()
    terms = [term * unit for term in solutions.coefficients[0, : degree + 1].tolist()]
    variation = max(map(abs, terms[1:]), default=0.0)
    level = terms[0]
    errors = solutions.full.rounding_errors()[0, : degree + 1].tolist()
    nodes, scales = basis.nodes.tolist()[:degree], basis.scales.tolist()
    powers, is_precise = estimate_powers(nodes, scales, terms, errors, shift)
    reach = max(abs(extent.low + shift), abs(extent.high + shift))
    is_normal = min(map(abs, powers)) > MIN_ESTIMATE
    is_sound = is_precise and is_normal and not may_cancel(powers, reach, variation, level)
    return powers if is_sound else None


def _round_powers(fit: Fit, origin: float) -> tuple[list[float], list[float]]:
    """Return float64 coefficients of the powers of `x + origin`, and each term's largest size."""
    powers = fit.powers(origin)
    reach, bits = dyadic(max(abs(fit.low + origin), abs(fit.high + origin)))
    sizes = [rounded((abs(m) * reach**j, e + bits * j)) for j, (m, e) in enumerate(powers)]
    negligible = EPSILON * max(map(abs, fit.coefficients.tolist()))
    return to_floats(powers, [size > negligible for size in sizes], "coefficient"), sizes


@np.errstate(all="ignore")
def _cancellation_ratio(fit: Fit, origin: float, sizes: list[float], share: float) -> float:
    """Return the worst ratio of the terms, whose largest `sizes` are given, to the tolerance.

    Weights can make the variation tiny beside the far end of the curve, so there more is allowed.
    """
    x = fit.marks
    reach = np.abs(x + float(origin))
    terms = np.polyval(sizes[::-1], reach / (reach.max() or 1.0))
    allowed = np.maximum(fit.tolerance(share), share * np.abs(fit(x) - fit.coefficients[0]))
    return float(np.fmin(terms / allowed, np.inf).max())


def raw_coefficients(fit: Fit, shift: int, share: float = 1.0) -> list[float]:
    """Return the coefficients in the caller's x, lowest power first.

    Here and below, a `share` of the variation tightens the usual limit on missing the fit.
    """
    share = min(share, MAX_COEFFICIENT_MISS)
    coefficients, sizes = _round_powers(fit, shift)
    sizes[0] = 0.0  # the constant's rounding only moves the curve's level
    miss = EPSILON / 2 * sum(sizes)
    # The first test is a quick bound on the second, which allows more far from the bulk of x.
    may_miss = miss > fit.tolerance(share)
    if may_miss and EPSILON / 2 * _cancellation_ratio(fit, shift, sizes, share) > 1:
        finding = f"these coefficients of powers of x can miss the fit by {miss:.1g}"
        warn_of_cancelling(finding, "predict with the model from polycv.fit", stacklevel=3)
    return coefficients


@np.errstate(all="ignore")
def numpy_polynomial(fit: Fit, shift: int, share: float = 1.0) -> np.polynomial.Polynomial:
    """Return the fit in centred, scaled powers, after checking them over the fitted range."""
    # A width that is a power of two, about a round centre, makes NumPy's change of variable exact.
    width = max(fit.high - fit.low, abs(fit.high + shift) * MIN_RANGE)
    bits = math.frexp(width * HALF_WIDTH)[1]
    grain = math.ldexp(1.0, bits - CENTRE_BITS)
    centre = round((fit.low / 2 + fit.high / 2 + shift) / grain) * grain
    powers = [rounded((m, e + bits * j)) for j, (m, e) in enumerate(fit.powers(shift - centre))]
    converted = np.polynomial.Polynomial(powers, centre + np.ldexp([-1.0, 1.0], bits))

    x = subdivide(fit.marks, CHECK_STEPS) + float(shift)
    values = fit(x - float(shift))
    miss = np.abs(converted(x) - values)
    share = min(share, MAX_NUMPY_MISS)
    allowed = share * np.abs(values - fit.coefficients[0])
    if not (fine := miss <= allowed + fit.tolerance(share)).all():
        raise NumericalError(
            f"NumPy's form would miss this fit by {np.fmin(miss[~fine], np.inf).max():.1g}, "
            "because powers cancel on these x values; call the model itself, or use to_source"
        )
    return converted


def equation(fit: Fit, x: str, shift: int, times: str, share: float = 1.0) -> str:
    """Write `fit` in powers of `x`, or of `x` less a round centre, or else in nested form."""
    span = fit.high - fit.low
    # The centre is rounded to within a quarter of the span.
    places = -math.floor(math.log10(span / 4 or 1))
    middle = fit.low / 2 + fit.high / 2
    centre = round(shift + round(middle), places) if shift else round(middle, places)
    share = min(share, MAX_PRINTED_MISS)
    # The digits that a tighter share adds are needed about any centre.
    plain_digits = min(MAX_PLAIN_DIGITS + math.log10(MAX_PRINTED_MISS / share), MAX_CENTRED_DIGITS)
    for origin, most_digits in ((0, plain_digits), (centre, MAX_CENTRED_DIGITS)):
        with suppress(NumericalError):
            powers, sizes = _round_powers(fit, shift - origin)
            ratio = _cancellation_ratio(fit, shift - origin, sizes, share)
            # Rounding to d digits changes a term by up to 5·10⁻ᵈ of itself.
            needed = math.log10(5 * ratio + 1) if fit.variation else 0.0
            if needed <= most_digits:
                floor = fit.tolerance(NEGLIGIBLE) * ROUNDINGS
                parts = [
                    (power, name_power(times + less(x, origin), j) if j else "")
                    for j, power in enumerate(powers)
                    if sizes[j] > floor
                ]
                return signed_sum(parts, max(MIN_DIGITS, math.ceil(needed)))
    last, brackets = fit.brackets
    text = repr(last)
    for node, scale, coefficient in brackets:
        text = f"{coefficient!r} + {scale!r}{times}{less(less(x, shift), node)}{times}({text})"
    return text


def less(x: str, origin: float) -> str:
    """Write `x` less an origin."""
    size = repr(abs(origin)).removesuffix(".0")
    return f"({x}{'-' if origin > 0 else '+'}{size})" if origin else x


def signed_sum(parts: list[tuple[float, str]], digits: int) -> str:
    """Add up numbers, each with the text that follows it."""
    terms = [f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}{text}" for value, text in parts]
    text = " ".join(terms) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def name_power(x: str, exponent: int) -> str:
    """Write a power of `x`."""
    return {0: "1", 1: x}.get(exponent, f"{x}^{exponent}")


@np.errstate(all="ignore")
def digits_to_rebuild(coefficients: Sequence[float], reach: float, variation: float) -> int:
    """Return how many digits of the coefficients give the curve to a millionth of its `variation`.

    Terms that are far larger than that, where |x| is at its `reach`, cancel in their first digits.
    """
    terms = np.abs(coefficients[1:]) * reach ** np.arange(1, len(coefficients))
    cancelled = np.nan_to_num(np.log10(terms.max(initial=0.0) / variation))
    return int(np.clip(np.ceil(cancelled) + 6, 0, 17))
