"""Remez's exchange algorithm, on a finite set of points.

A reference is `degree + 2` points. One polynomial has errors of equal size and alternating sign on
them, and no polynomial of that degree can do better there (de la Vallée Poussin). Each round moves
the reference to the peaks of the error, which raises that lower bound until the largest error
meets it.
"""

import math

import attrs
import numpy as np
from scipy.linalg.blas import dtrsm

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.models.polynomial.basis import NewtonBasis, leja
from polycv.models.polynomial.minimax.levels import Levels
from polycv.models.polynomial.newton import NewtonForm

# The search ends when the largest error is within this share of its lower bound.
CONVERGED = 1e-10
# An error within this many roundings of its lower bound cannot be told from it.
ROUNDINGS = 2
# Rounding has taken over after this many rounds in which neither bound has improved.
MAX_IDLE_ROUNDS = 4
# The exchange has stalled if it ends with the largest error this share above its lower bound.
STALLED = 1e-7
# Noisy rows have many peaks. A round considers this many for each point of the reference.
PEAKS_PER_POINT = 4
# The replicates that differ most get room of this share of their floor, so that weights are finite.
FLOOR_ROOM = 1e-9
# That room is at least this many roundings, or rounding would look like an error.
FLOOR_ROUNDINGS = 64


@attrs.frozen(eq=False)
class Attempt:
    """A polynomial with its largest `error`. No other of its degree has an error below `least`."""

    form: NewtonForm
    error: float
    least: float


def minimax(levels: Levels, degree: int, limit: float = math.inf) -> Attempt:
    """Return the polynomial of `degree` whose largest error is least.

    The search gives up as soon as that error is sure to be above `limit`.
    """
    best = _at_degree(levels, degree, limit)
    # With many ties in y, the higher terms can gain less than float64 resolves. The exchange then
    # stalls, but a lower degree reaches the same bound.
    enough = best.least * (1 + STALLED) + FLOOR_ROUNDINGS * levels.rounding
    for lower in reversed(range(degree)):
        if best.least > limit or best.error <= enough:
            break
        form = _through(levels, _at_degree(levels, lower, math.inf).form(levels.x), degree)
        if (error := _largest_error(levels, form)) < best.error:
            best = Attempt(form, error, best.least)
    return best


def _at_degree(levels: Levels, degree: int, limit: float) -> Attempt:
    if degree == len(levels) - 1:
        form = _through(levels, levels.aim, degree)
        return Attempt(form, _largest_error(levels, form), float(levels.floor.max()))
    reference = np.sort(leja(levels.x, levels.weights, degree + 1)[1])
    if floor := float(levels.floor.max()):
        # Alternation proves nothing below the floor that replicates set. So first find either a
        # curve that reaches the floor, or a reference whose lower bound is above it.
        room = max(FLOOR_ROOM * floor, FLOOR_ROUNDINGS * levels.rounding)
        attempt, reference = _exchange(levels.within(floor + room), reference, limit=1.0)
        if attempt.least <= 1:
            return Attempt(attempt.form, _largest_error(levels, attempt.form), floor)
    return _exchange(levels, reference, limit)[0]


def _exchange(levels: Levels, reference: Indexes, limit: float) -> tuple[Attempt, Indexes]:
    """Return the best polynomial that the rounds found, and the last reference."""
    form, level, is_under = _level(levels.take(reference))
    best = Attempt(form, math.inf, level)
    rounding = ROUNDINGS * levels.rounding
    idle_rounds = 0
    while best.least <= limit and idle_rounds < MAX_IDLE_ROUNDS:
        residuals = levels.aim - form(levels.x)
        errors = levels.errors(residuals)
        if (error := float(errors.max())) < best.error:
            best = Attempt(form, error, best.least)
            idle_rounds = 0
        if best.error <= best.least * (1 + CONVERGED) + rounding or not math.isfinite(error):
            break
        # The reference keeps its own signs. They are lost in its residuals if the level is zero, as
        # for an even function on symmetric points.
        sides = residuals > 0
        sides[reference] = is_under
        reference = _next_reference(errors, sides, reference, level)
        form, level, is_under = _level(levels.take(reference))
        idle_rounds = 0 if level > best.least else idle_rounds + 1
        best = Attempt(best.form, best.error, max(best.least, level))
    return best, reference


def _level(reference: Levels) -> tuple[NewtonForm, float, Flags]:
    """Return the polynomial whose errors alternate, their size, and where it passes under the aim.

    With signs s, it interpolates `aim - s * unit * (level - floor)`. The level is the one at which
    the highest coefficient of that interpolant is zero.
    """
    degree = len(reference) - 2
    basis, picks = leja(reference.x, reference.weights, degree + 1)
    is_even = np.arange(len(reference)) % 2 == 0
    sides = np.column_stack((is_even, ~is_even))
    units = np.where(sides, reference.under[:, None], -reference.over[:, None])
    values = np.hstack((reference.aim[:, None] + units * reference.floor[:, None], units))
    at_zero, per_level = np.hsplit(_interpolate(basis, reference.x[picks], values[picks]), 2)
    candidates = at_zero[-1] / per_level[-1]
    side = candidates.argmax()
    level = float(candidates[side])
    coefficients = at_zero[:-1, side] - level * per_level[:-1, side]
    return _form(basis.up_to(degree), coefficients), level, sides[:, side]


def _next_reference(errors: Floats, sides: Flags, reference: Indexes, level: float) -> Indexes:
    """Return as many alternating peaks as `reference` has points, with the highest among them."""
    is_candidate = errors > level
    is_candidate[reference] = True
    peaks = _alternating(np.flatnonzero(is_candidate), errors, sides)
    if len(peaks) > (most := PEAKS_PER_POINT * len(reference)):
        highest = peaks[np.argpartition(errors[peaks], -most)[-most:]]
        peaks = _alternating(np.union1d(highest, reference), errors, sides)
    while (excess := len(peaks) - len(reference)) > 0:
        # Signs still alternate after the loss of an end, or of two neighbours.
        heights = errors[peaks]
        lowest = int(heights.argmin())
        if excess == 1 or lowest in (0, len(peaks) - 1):
            peaks = peaks[1:] if heights[0] < heights[-1] else peaks[:-1]
        else:
            neighbour = lowest - 1 if heights[lowest - 1] < heights[lowest + 1] else lowest + 1
            peaks = np.delete(peaks, [lowest, neighbour])
    return peaks


def _alternating(places: Indexes, errors: Floats, sides: Flags) -> Indexes:
    """Of each run of ascending `places` on one side of the curve, return the highest error's."""
    heights = errors[places]
    side = sides[places]
    is_start = np.append(True, side[1:] != side[:-1])
    runs = is_start.cumsum() - 1
    tops = np.flatnonzero(heights == np.maximum.reduceat(heights, np.flatnonzero(is_start))[runs])
    is_first_top = np.diff(runs[tops], prepend=-1) > 0
    highest: Indexes = places[tops[is_first_top]]
    return highest


def _through(levels: Levels, values: Floats, degree: int) -> NewtonForm:
    """Return the polynomial of `degree` that has these `values`, one for each level."""
    basis, picks = leja(levels.x, levels.weights, degree)
    return _form(basis, _interpolate(basis, levels.x[picks], values[picks, None])[:, 0])


def _interpolate(basis: NewtonBasis, x: Floats, values: Floats) -> Floats:
    """Return coefficients for each column of `values`. In Leja's order, `x` gives a triangle."""
    coefficients: Floats = dtrsm(1.0, basis.columns(x).T, values, lower=True)
    return coefficients


def _form(basis: NewtonBasis, coefficients: Floats) -> NewtonForm:
    return NewtonForm(basis, coefficients, np.zeros(len(coefficients)))


def _largest_error(levels: Levels, form: NewtonForm) -> float:
    return float(levels.errors(levels.aim - form(levels.x)).max())
