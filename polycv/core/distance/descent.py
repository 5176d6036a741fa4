"""The curve with the least sum of squared distances, as in ISO/TS 28037 and ODRPACK.

Two steps alternate. Each point finds its foot on the curve, and then the curve is fitted by
weighted least squares to the points as seen from their feet. That is the Gauss-Newton step, and
at the minimum that fit also has the covariance and the chi-squared of the whole problem.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Generic, Protocol, TypeAlias, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, all_finite, dot
from polycv.core.dataset import Dataset
from polycv.core.distance.nearest import Feet, Projector, Smooth
from polycv.core.lstsq.uncertainty import LeastSquares, unit_errors
from polycv.errors import InputError, NumericalError

# The fit has settled once its next step is below this share of a standard error.
SETTLED = 1e-6
# A fit that only has to give a score settles to this share.
ROUGHLY_SETTLED = 1e-3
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
# Up to this many rows, descents start under several sets of weights.
MAX_RESTARTED_ROWS = 200
# Two sets of weights are different if the ratio of their sigmas varies by more than this factor.
OTHER_WEIGHTS = 2.0
# They are as good as the same if it varies by less than this factor.
SAME_WEIGHTS = 1.2
# The sum of squares can be concave only if distances along x are comparable to the range of x.
# This share of the range leaves a margin.
FAR_REACH = 0.25
# A tangent is upright if it rises by this many ranges of y between a foot and the point's own x.
VERTICAL = 1e4
# On a bent curve, this many of the points that pull it hardest are each let go in turn.
RELEASED_POINTS = 5
# Their pull is taken away this many times over, which reverses it.
PUSH = 3.0
# A point's leverage counts as at most this, as at 1 the curve without it could be anywhere.
MAX_LEVERAGE = 0.99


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
    starts: Iterable[CurveT], refit: Refit[CurveT], data: Dataset, thorough: bool = True
) -> Descent[CurveT]:
    """Return the lowest minimum below the curves `starts`, or else the first one's end.

    Unless it is `thorough`, a rough local minimum below the first will do.
    """
    projector, best = Projector(data), None
    for start in starts:
        feet = projector.feet(start)
        if not all_finite(feet.distances):
            raise NumericalError("the curve's slope times sigma_x is not finite; rescale x or y")
        if not thorough:
            return _descend(start, feet, refit, projector, ROUGHLY_SETTLED)
        if best is None or not _leads_to(best, feet):
            end = _explore(start, feet, refit, projector)
            best = end if best is None else _lower(best, end)
    assert best is not None
    return best


def _leads_to(end: Descent[CurveT], feet: Feet) -> bool:
    """Whether a descent from these `feet` would only find the minimum `end` again.

    On straight stretches and under the same weights, both solve the same linear problem.
    """
    ratios = feet.sigma / end.feet.sigma
    is_straight = not (feet.is_bent or end.feet.is_bent)
    return bool(end.converged and is_straight and ratios.max() < SAME_WEIGHTS * ratios.min())


def _explore(
    start: CurveT, feet: Feet, refit: Refit[CurveT], projector: Projector
) -> Descent[CurveT]:
    """Descend from the curve `start`, which has these `feet`.

    Where points could belong to several branches of the curve, there are several minima. Further
    descents then share the points out in other ways, and the lowest wins.
    """
    descend = partial(_descend, refit=refit, projector=projector, settled=SETTLED)
    best = descend(start, feet)
    if feet.has_jumped:
        on_own_branches = projector.feet(start, search=False)
        best = _lower(best, descend(start, on_own_branches))
    if best.converged and (best.feet.is_bent or _reaches_far(best.feet)):
        for curve, moved in _released(best, refit, projector):
            if moved.has_jumped:
                best = _lower(best, descend(curve, moved))
            elif _is_nearer(moved, best.feet):  # symmetric points had held it on a saddle
                return descend(curve, moved)
    return best


def _reaches_far(feet: Feet) -> bool:
    """Whether some point's distance, taken along x, spans so much of x that the curve may turn."""
    data = feet.data
    assert data.sigma_x is not None
    reach = np.abs(feet.distances * data.sigma_x).max()
    return bool(reach > FAR_REACH * (data.extent.high - data.extent.low))


def _is_nearer(feet: Feet, others: Feet) -> bool:
    unit = feet.data.extent.residual_unit.item()
    return feet.squares(unit) < (1 - LEVEL) * others.squares(unit)


def starting_rows(data: Dataset) -> Iterator[Dataset]:
    """Yield the rows with an exact x, under each set of weights whose fit is worth a descent.

    The first folds sigma_x into sigma at a typical slope. On short data, where one heavy point
    can make a minimum of its own, sigma alone and equal weights follow, if they are different.
    """
    assert data.sigma is not None
    assert data.sigma_x is not None
    extent = data.extent
    run = data.sigma_x / (extent.high - extent.low or 1.0)
    both = np.hypot(data.sigma, run * np.ptp(data.y))
    yield Dataset(data.x, data.y, both)
    if len(data) <= MAX_RESTARTED_ROWS:
        for sigma in data.sigma, np.full(len(data), both.min()):
            ratios = sigma / both
            if ratios.max() > OTHER_WEIGHTS * ratios.min():
                yield Dataset(data.x, data.y, sigma)


def _lower(best: Descent[CurveT], other: Descent[CurveT]) -> Descent[CurveT]:
    """Return the lower of two minima, or the first if they are the same."""
    is_lower = _is_nearer(other.feet, best.feet)
    return other if other.converged and (is_lower or not best.converged) else best


def _released(
    end: Descent[CurveT], refit: Refit[CurveT], projector: Projector
) -> Iterator[tuple[CurveT, Feet]]:
    """Yield curves near a minimum, each with one point's pull reversed, and the feet on them.

    A point may be on its branch only because it has pulled that branch towards itself.
    """
    feet = end.feet
    leverage = np.square(unit_errors(end.fit, feet.x, None)[1] / feet.sigma)
    # Without a point, the curve would miss it by its distance over `1 - leverage`.
    slack = 1 - leverage.clip(0, MAX_LEVERAGE)
    pulls = np.abs(feet.distances) * np.sqrt(leverage) / slack
    for row in np.argsort(-pulls)[:RELEASED_POINTS]:
        y = feet.y.copy()
        y[row] -= PUSH * (feet.y[row] - feet.values[row]) / slack[row]
        with suppress(InputError, NumericalError):
            curve = refit(Dataset(feet.x, y, feet.sigma), end.fit)
            yield curve, projector.feet(curve, feet.x)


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
                feet = attrs.evolve(feet, is_bent=searched.is_bent)
                return Descent(whole_step, feet, converged=not _is_vertical(feet))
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


def _is_vertical(feet: Feet) -> bool:
    """Whether most feet lie on upright stretches. There any step is small beside its error."""
    y = feet.data.y[0]
    is_upright = np.abs(feet.y - y) > VERTICAL * (np.ptp(y) or math.inf)
    return 2 * int(np.count_nonzero(is_upright)) > len(y)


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
