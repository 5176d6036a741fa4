"""The curve with the least sum of squared distances, as in ISO/TS 28037 and ODRPACK.

Two steps alternate. Each point finds its foot on the curve, and then the curve is fitted by
weighted least squares to the points as seen from their feet. That is the Gauss-Newton step, and
at the minimum that fit also has the covariance and the chi-squared of the whole problem.
"""

import math
from collections.abc import Callable
from typing import Generic, Protocol, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, all_finite, dot
from polycv.core.dataset import Dataset
from polycv.core.distance.nearest import Feet, Projector, Smooth
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.errors import InputError, NumericalError

# The fit has settled once its next step is below this share of a standard error.
SETTLED = 1e-6
# If rounding stops every step from gaining, one below this share of a standard error will do.
NEARLY_SETTLED = 1e-2
# Gentle curves take three to seven rounds. One that takes this many is turning vertical.
MAX_ROUNDS = 200
# A step is at most this many times longer or shorter than Gauss-Newton's, until it fails to gain.
MAX_SHARE = 8.0
# Steps that shrink by a lower ratio than this are taken as they are.
QUICK_RATIO = 0.1
# The descent has stalled if less than this share of Gauss-Newton's step does not gain either.
MIN_SHARE = 1e-3
# A step that does not gain is cut to this share of itself.
BACKTRACK = 0.3
# A rise in the sum of squares by less than this share is only the tolerance of the feet.
LEVEL = 1e-9


class SmoothFit(LeastSquares, Smooth, Protocol):
    """A least-squares curve of one x."""


CurveT = TypeVar("CurveT", bound=SmoothFit)
# Fits rows whose x is exact. It may start from the given curve.
Refit: TypeAlias = Callable[[Dataset, CurveT], CurveT]


@attrs.frozen(eq=False)
class Descent(Generic[CurveT]):
    """Where a descent ended: the `fit`, and the `feet` from which it was made."""

    fit: CurveT
    feet: Feet
    converged: bool


@np.errstate(all="ignore")
def least_distance(
    start: CurveT, refit: Refit[CurveT], data: Dataset, settled: float = SETTLED
) -> Descent[CurveT]:
    """Descend from the curve `start`, until a step is below `settled` standard errors.

    Where points could belong to several branches of the curve, there are several minima. Then a
    second descent keeps each point on its own branch for as long as it can, and the lower wins.
    """
    projector = Projector(data)
    feet = projector.feet(start)
    if not all_finite(feet.distances):
        raise NumericalError("the curve's slope times sigma_x is not finite; rescale x or y")
    first = _descend(start, feet, refit, projector, settled)
    if not feet.has_jumped:
        return first
    second = _descend(start, projector.feet(start, search=False), refit, projector, settled)
    return min(first, second, key=lambda end: (not end.converged, end.feet.squares(projector.unit)))


def _descend(
    curve: CurveT, feet: Feet, refit: Refit[CurveT], projector: Projector, settled: float
) -> Descent[CurveT]:
    """Take damped steps. Feet search the curve at the end, and in every round once one jumps."""
    unit = projector.unit
    squares = feet.squares(unit)
    search = feet.has_jumped
    share = 1.0
    before: Floats | None = None
    for _ in range(MAX_ROUNDS):
        try:
            trial = refit(feet.linearised(share), curve)
        except (InputError, NumericalError):  # the feet have merged, as on a vertical line
            break
        step = (trial(feet.x) - feet.values) / feet.sigma / (unit * share)
        size = _in_standard_errors(step, feet, squares, unit)
        has_stalled = share < MIN_SHARE
        if has_stalled and size > NEARLY_SETTLED:
            break
        if size <= settled or has_stalled:
            searched = projector.feet(curve, feet.x)
            if not searched.has_jumped:
                whole_step = trial if share == 1 else refit(feet.linearised(), curve)
                return Descent(whole_step, feet, converged=True)
            feet = searched
            squares = feet.squares(unit)
            search = True
            share = 1.0
            before = None
            continue
        moved = projector.feet(trial, feet.x, search)
        if (lower := moved.squares(unit)) <= squares * (1 + LEVEL):
            curve = trial
            feet = moved
            squares = lower
            is_whole = share == 1
            share = _next_share(share, before, step)
            before = step if is_whole else None
        else:
            share *= BACKTRACK
            before = None
    return Descent(curve, feet, converged=False)


def _next_share(share: float, before: Floats | None, step: Floats) -> float:
    """Return how much of the next step to take, where the last `step` was taken by this `share`.

    Gauss-Newton's steps shrink by a steady ratio r, so they add up to 1 / (1 - r) times the next.
    That sum is taken at once, on every other round.
    """
    if before is None or share != 1:
        return min(share / BACKTRACK, 1.0)
    ratio = dot(step, before) / dot(before, before)
    if abs(ratio) < QUICK_RATIO:
        return 1.0
    return 1 / min(max(1 - ratio, 1 / MAX_SHARE), MAX_SHARE)


def _in_standard_errors(step: Floats, feet: Feet, squares: float, unit: float) -> float:
    """Return the length of a `step` in the distances, or 0 if it is only the rounding of y."""
    length = dot(step, step)
    sizes = feet.y / feet.sigma / unit
    if length <= ROUNDING**2 * dot(sizes, sizes):
        return 0.0
    return math.sqrt(length * len(step) / squares) if squares and length < math.inf else math.inf
