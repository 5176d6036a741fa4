"""Grid search, a block of points at a time."""

import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Floats, Indexes, blocks
from polycv.errors import InputError
from polycv.search.minimum import Minimum, Objective, SearchView, as_value

# An objective may be slow, so progress is reported at least this many times.
UPDATES = 200


@attrs.frozen
class Span:
    """`count` values from `low` to `high`, evenly spaced, or evenly in their logarithms."""

    low: float
    high: float
    count: int
    log: bool = False

    def at(self, places: Indexes) -> Floats:
        """Return the values at these places. The two ends are exact."""
        low, high = map(math.log10, (self.low, self.high)) if self.log else (self.low, self.high)
        values: Floats = places * ((high - low) / max(self.count - 1, 1)) + low
        if self.log:
            values = np.where(places, 10.0**values, self.low).clip(self.low, self.high)
        values[places == self.count - 1] = self.high
        return values


@attrs.frozen
class Grid:
    """Every combination of some spans, numbered so that the last varies fastest."""

    spans: Sequence[Span]

    @property
    def size(self) -> int:
        """The number of points."""
        return math.prod(span.count for span in self.spans)

    def places(self, numbers: Indexes) -> list[Indexes]:
        """Return the numbered points' places along each span."""
        places: list[Indexes] = []
        for span in reversed(self.spans):
            # Dividing by a constant is vectorised, and the remainder is not.
            rest = numbers // span.count
            places.append(numbers - rest * span.count)
            numbers = rest
        return places[::-1]

    def points(self, numbers: Indexes) -> Floats:
        """Return the numbered points, as an array (parameters, points)."""
        return np.array(list(map(Span.at, self.spans, self.places(numbers))))


def lowest_points(
    f: Callable[[Floats], Any],
    grid: Grid,
    keep: int = 1,
    vectorized: bool = False,
    advance: Callable[[int], object] | None = None,
) -> tuple[Indexes, Floats]:
    """Return the numbers and values of up to `keep` lowest points. The earlier wins a tie."""
    best, lowest = np.empty(0, dtype=np.int64), np.empty(0)
    size = BLOCK if advance is None else min(BLOCK, grid.size // UPDATES + 1)
    for block in blocks(grid.size, size):
        numbers = np.arange(block.start, block.stop, dtype=np.int64)
        values = (_all_at_once if vectorized else _one_by_one)(f, grid.points(numbers))
        bar = lowest[-1] if len(lowest) == keep else math.inf
        if len(better := ((values < bar) & (values > -math.inf)).nonzero()[0]):
            best, lowest = np.append(best, numbers[better]), np.append(lowest, values[better])
            ranks = lowest.argsort(kind="stable")[:keep] if keep > 1 else [lowest.argmin()]
            best, lowest = best[ranks], lowest[ranks]
        if advance is not None:
            advance(len(numbers))
    return best, lowest


def search_grid(
    f: Callable[[Floats], Any],
    grid: Grid,
    vectorized: bool,
    advance: Callable[[int], object] | None,
) -> Minimum:
    """Evaluate `f` once at every point of `grid`."""
    best, lowest = lowest_points(f, grid, 1, vectorized, advance)
    if not len(best):
        raise InputError(
            f"f is NaN or infinite at all {grid.size:,} points of the grid; check f and the ranges"
        )
    places = zip(grid.places(best), grid.spans, strict=True)
    edges = tuple(span.count > 1 and place.item() in (0, span.count - 1) for place, span in places)
    box = np.array([(span.low, span.high) for span in grid.spans])
    single: Objective = (lambda point: f(point[:, None])) if vectorized else f
    reason = "every point of the grid was evaluated"
    point = grid.points(best)[:, 0]
    view = SearchView(single, box, tuple(span.log for span in grid.spans))
    return Minimum(point, lowest.item(), grid.size, True, reason, edges, view=view)


def _one_by_one(f: Objective, points: Floats) -> Floats:
    results = [f(point) for point in points.T.copy()]
    plain = set(map(type, results)) <= {float, np.float64}
    return np.array(results if plain else list(map(as_value, results)), dtype=np.float64)


def _all_at_once(f: Callable[[Floats], Floats], points: Floats) -> Floats:
    values = np.asarray(np.ma.filled(result := f(points), np.nan))
    if values.shape != points.shape[1:] or values.dtype.kind not in "fiub":
        raise InputError(
            f"a vectorized f takes points of shape {points.shape}, one parameter to a row, and "
            f"must return real numbers of shape {points.shape[1:]}, but it returned shape "
            f"{values.shape}: {reprlib.repr(result)}"
        )
    return values
