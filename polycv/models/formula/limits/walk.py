"""The walk along one profile, from the estimate out to one limit.

A walk is a generator. It yields a `Request`, is sent the `Station` that answers it, and returns the
limit. So many walks can share each batch of descents.
"""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeAlias

import numpy as np

from polycv.core.arrays import Floats

# A limit is found once the next step is below this share of its size and of its distance.
TOLERANCE = 1e-3
# A walk asks for at most this many stations.
MAX_STATIONS = 60
# Heights closer than this are alike to the descents, so a profile below it is flat.
FLAT = 1e-2
# A step changes the distance or the value by at most this factor, or by its cube if flat.
GROWTH = 10.0
# A flat profile may rise later, as after a run towards zero, so is followed this many times as far.
FARTHEST = 1e24


class Station(NamedTuple):
    """The best `point` at a `value` of the quantity. Its squares have risen by `height**2` cuts."""

    value: float
    height: float
    point: Floats


class Request(NamedTuple):
    """Asks for the station at `target`, to a small share of `step`, by descents from `starts`."""

    target: float
    step: float
    starts: tuple[Floats, ...]


Walk: TypeAlias = Generator[Request, Station, float]


def walk_to_limit(best: Station, tangent: Floats, step: float, bound: float) -> Walk:
    """Return the limit between `best` and `bound`: go outwards, and then close in by secants.

    The first `step` is Wald's. `tangent` is the parameters' slope in the quantity.
    """
    if best.value == bound:
        return bound
    side = math.copysign(1.0, bound - best.value)
    nearer = min if side > 0 else max
    size = abs(best.value) or step
    # `inside` is the farthest station within the limit, and `behind` the one before it.
    back = -side * TOLERANCE * min(step, size)
    behind = Station(best.value + back, 0.0, best.point + back * tangent)
    inside = latest = best
    outside = None  # the nearest value that was found to be beyond the limit
    target = best.value + side * step
    for _ in range(MAX_STATIONS):
        if nearer(target, bound) == bound:  # aim just past it, so as to land on it
            target = bound + (bound - inside.value) * TOLERANCE
        scale = min(abs(target - best.value), abs(target))
        gap = abs(target - inside.value)
        # Only stations within the limit lead the way, as those beyond may lie in another basin.
        starts = (*_extrapolations(behind, inside, target), latest.point)
        previous = latest
        latest = yield Request(target, max(gap, FLAT * scale), starts)

        secant = _crossing(previous, latest)
        if abs(latest.height - 1) < FLAT and abs(secant - latest.value) < TOLERANCE * scale:
            return nearer(secant, bound)
        if latest.height < 1:
            behind, inside = inside, latest
            if target == outside:
                outside = None
        elif gap < TOLERANCE * scale:
            break
        else:
            outside = nearer(target, bound)
        if abs(inside.value - bound) <= size / FARTHEST or _has_no_end(best, behind, inside, size):
            return bound

        growth = GROWTH**3 if inside.height < FLAT and inside is not best else GROWTH
        end = best.value + growth * (inside.value - best.value) if outside is None else outside
        # If the path so far leads past a near `outside`, the descent to there may have strayed.
        is_doubted = inside is latest and abs(end - inside.value) < scale / GROWTH
        if side * inside.value < side * secant < side * end:
            target = secant
        else:
            target = end if outside is None or is_doubted else _between(inside.value, outside)
        # A profile that rises as a power of the value may do so for many decades before zero.
        is_power = inside.height < FLAT or 2 * behind.height < inside.height < 1 / 2
        if is_power and target * inside.value <= 0 and abs(inside.value) > size / FARTHEST:
            target = inside.value / growth
    if inside is best and latest.height == math.inf:
        return best.value  # the quantity cannot move, as when its parameters are held
    # The profile jumps. Far out, that is where the formula's arithmetic fails, and no limit.
    return bound if outside is None or abs(target) > GROWTH * size else nearer(target, bound)


def _has_no_end(best: Station, behind: Station, inside: Station, size: float) -> bool:
    """Whether the profile has stayed flat or level for so long that it will not rise again."""
    distance = abs(inside.value - best.value)
    if inside.height < FLAT:
        has_run_away = (np.abs(inside.point / best.point)[best.point != 0] > FARTHEST).any()
        return distance > (size / GROWTH if has_run_away else size * FARTHEST)
    is_level = abs(inside.height - behind.height) < TOLERANCE
    return is_level and distance > max(GROWTH * size, 2 * abs(behind.value - best.value))


def _crossing(a: Station, b: Station) -> float:
    """Return where the secant through two stations has a height of 1, or NaN."""
    if not 0 < abs(rise := b.height - a.height) < math.inf:
        return math.nan
    return b.value + (1 - b.height) * (b.value - a.value) / rise


def _between(inside: float, outside: float) -> float:
    """Bisect, in logarithms where possible, as a limit can be many decades from the estimate."""
    if abs(outside) <= abs(inside) and inside * outside <= 0:
        return inside / GROWTH
    middle = outside * math.sqrt(abs(inside / outside)) if inside else outside
    return middle if inside * outside > 0 else middle / 2


def _extrapolations(a: Station, b: Station, target: float) -> tuple[Floats, Floats]:
    """Continue the parameters' path to `target`, as power laws and as straight lines."""
    values = np.array([a.value, b.value, target])
    (before, onward), (log_before, log_onward) = np.diff([values, np.log(values / b.value)])
    straight = np.nan_to_num(b.point + (b.point - a.point) * onward / before)
    powers = b.point * (b.point / a.point) ** (log_onward / log_before)
    return np.where(np.isfinite(powers), powers, b.point), straight
