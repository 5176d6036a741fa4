"""Each point's foot: the place on a curve that is nearest to it, when both x and y are uncertain.

The squared distance to the curve at `foot` is `((foot - x) / sigma_x)² + ((f(foot) - y) / sigma)²`.
"""

from typing import NamedTuple, Protocol

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, ROUNDING, Flags, Floats, Indexes, blocks, dot, read_only
from polycv.core.dataset import Dataset

# A foot has settled once Newton's next step is below this share of the point's distance. The
# squared distance is then right to about the square of that share.
FOOT_SETTLED = 1e-4
# Newton's method takes two or three steps. The rest are for halving those that overshoot.
MAX_FOOT_STEPS = 40
# Near a centre of curvature Newton's step has no bound, so it is at most this many times as long
# as the step to the nearest place on the tangent.
MAX_STRETCH = 10.0
# A curve is straight within a point's reach if it leaves its tangent by less than this share of the
# tangent's length there. To come back towards the point it would have to leave it by about all.
STRAIGHT = 0.2
# The search for a nearer branch of a bent curve cuts the reach into this many chords.
CHORDS = 8
# Two feet are equally near unless their squared distances differ by more than this share.
MIN_GAIN = 1e-6


class Smooth(Protocol):
    """A curve of one x."""

    def __call__(self, x: Floats) -> Floats:
        """Return its values."""

    def derivatives(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return its values, and its first and second derivatives."""


@attrs.frozen(eq=False)
class Feet:
    """The feet `x` of the points of `data`, with the curve's `values` there.

    Near its foot the curve is its tangent. The distance to that is `(y - values) / sigma`, where
    `y` is the point's own carried along the tangent to the foot, and `sigma` has both errors in it.
    A search tells whether the curve `is_bent` within some point's reach, and whether some foot
    `has_jumped` to another branch of it.
    """

    data: Dataset
    x: Floats
    values: Floats
    y: Floats
    sigma: Floats
    is_bent: bool
    has_jumped: bool

    @property
    def distances(self) -> Floats:
        """Each point's distance, which is positive above the curve."""
        return (self.y - self.values) / self.sigma

    @property
    def norm(self) -> float:
        """The root of the sum of the squared distances."""
        return float(np.hypot.reduce(self.distances, initial=0.0))

    @np.errstate(all="ignore")
    def squares(self, unit: float) -> float:
        """Return the sum of the squared distances, in `unit`s, or infinity if that is NaN."""
        distances = self.distances / unit
        return float(np.fmin(dot(distances, distances), np.inf))

    def linearised(self, share: float = 1.0) -> Dataset:
        """Return rows with an exact x, whose least squares are a `share` of Gauss-Newton's step."""
        y = self.y if share == 1 else read_only(self.values + share * (self.y - self.values))
        return Dataset(self.x, y, self.sigma)

    def at_own_x(self, curve: Smooth) -> Dataset:
        """Return rows at the points' own x, whose residuals over sigma are their distances.

        Replicates then stay together, as a test for lack of fit needs.
        """
        values = curve(self.data.x)
        has_value = np.isfinite(values)
        y = np.where(has_value, values + (self.y - self.values), self.y)
        return Dataset(np.where(has_value, self.data.x, self.x), y, self.sigma)

    def residual_rows(self, curve: Smooth) -> Dataset:
        """Return rows for the tests of the noise, whose residuals over sigma are the distances."""
        return self.along_curve(self.at_own_x(curve))

    def along_curve(self, rows: Dataset) -> Dataset:
        """Return the points' `rows`, with those whose x does not settle their order at their feet.

        An error in x moves a point both along x and off the curve, so in order of x the distances
        have a trend, which would pass for a wrong shape or an outlier. In order of their feet they
        have none. An x that stands apart keeps its place, and so keeps its replicates together.
        """
        assert self.data.sigma_x is not None
        levels, places = np.unique(self.data.x, return_inverse=True)
        gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
        is_blurred = np.minimum(gaps[:-1], gaps[1:])[places] < self.data.sigma_x
        x, y = np.where(is_blurred, self.x, rows.x), np.where(is_blurred, self.y, rows.y)
        return Dataset(x, y, self.sigma)


class _Points(NamedTuple):
    """Some rows, whose two sigmas share a factor that keeps squared distances within float64."""

    x: Floats
    y: Floats
    sigma: Floats
    sigma_x: Floats
    # 1 / sigma_x, but 0 for an exact x, whose foot never moves.
    per_sigma_x: Floats

    def only(self, rows: Indexes | slice) -> "_Points":
        return _Points._make(column[rows] for column in self)


class _Trial(NamedTuple):
    """Trial feet `x`, with their squared distances and the change in x of Newton's next `step`."""

    x: Floats
    values: Floats
    slopes: Floats
    squares: Floats
    step: Floats
    is_moving: Flags

    def only(self, rows: Indexes) -> "_Trial":
        return _Trial._make(column[rows] for column in self)

    def put(self, rows: Indexes, other: "_Trial") -> None:
        for column, new in zip(self, other, strict=True):
            column[rows] = new


class Projector:
    """Finds the feet of some points on any curve. Distances are at most about `unit`."""

    def __init__(self, data: Dataset) -> None:
        assert data.sigma is not None
        assert data.sigma_x is not None
        self.data = data
        self.unit: float = data.extent.residual_unit.item()
        sigma_x = data.sigma_x * self.unit
        per_sigma_x = np.divide(1, sigma_x, out=np.zeros(len(data)), where=sigma_x > 0)
        self._points = _Points(data.x, data.y[0], data.sigma * self.unit, sigma_x, per_sigma_x)

    @np.errstate(all="ignore")
    def feet(self, curve: Smooth, start: Floats | None = None, search: bool = True) -> Feet:
        """Descend from the feet `start`, or from x. A `search` also tries the other branches."""
        start = self.data.x if start is None else start
        is_bent = has_jumped = False
        x, values, y, sigma = found = np.empty((4, len(start)))
        for block in blocks(len(start), BLOCK // 2):
            points = self._points.only(block)
            trial = _descend(curve, points, start[block])
            if search and (bent := _bent_rows(curve, points, trial)).size:
                best = _best_branches(curve, points.only(bent), trial.only(bent))
                is_bent = True
                has_jumped |= bool((best.x != trial.x[bent]).any())
                trial.put(bent, best)
            slopes = _normal_slopes(points, trial)
            x[block] = trial.x
            values[block] = trial.values
            y[block] = points.y + slopes * (trial.x - points.x)
            sigma[block] = _hypot(points.sigma, slopes * points.sigma_x) / self.unit
        x, values, y, sigma = read_only(found)
        return Feet(self.data, x, values, y, sigma, is_bent, has_jumped)


def _hypot(positive: Floats, other: Floats) -> Floats:
    """Return `np.hypot`, which is itself several times slower."""
    lengths: Floats = positive * np.sqrt(1 + np.square(other / positive))
    return lengths if lengths.max() < np.inf else np.hypot(positive, other)


def _try(curve: Smooth, points: _Points, x: Floats) -> _Trial:
    """Measure the feet `x`, in coordinates that count sigmas from each point."""
    values, slopes, bends = curve.derivatives(x)
    across = (x - points.x) * points.per_sigma_x
    up = (values - points.y) / points.sigma
    aspect = points.sigma_x / points.sigma
    tilt = slopes * aspect
    squares = across * across + up * up
    # Half the squared distance has this gradient, and the Hessian `straight + up * curvature`.
    gradient = across + up * tilt
    straight = 1 + tilt * tilt
    hessian = np.fmax(straight + up * (bends * points.sigma_x * aspect), straight / MAX_STRETCH)
    move = gradient / hessian
    step = -move * points.sigma_x
    is_moving = move * move * straight > FOOT_SETTLED**2 * squares
    is_moving &= np.abs(step) > ROUNDING * np.abs(x)
    return _Trial(x, values, slopes, squares, step, is_moving)


def _descend(curve: Smooth, points: _Points, start: Floats) -> _Trial:
    """Run Newton's method on each distance from `start`, halving any step that does not gain."""
    best = _try(curve, points, start.copy())
    if (lost := np.flatnonzero(np.isnan(best.squares))).size:  # the curve has no value there
        best.put(lost, _try(curve, points.only(lost), points.x[lost]))
    # Every foot takes one step, however short, so the feet become exact as a fit settles.
    before, best = best, _try(curve, points, best.x + best.step)
    if (worse := np.flatnonzero(~(best.squares <= (1 + MIN_GAIN) * before.squares))).size:
        best.put(worse, before.only(worse))
    rows = np.flatnonzero(best.is_moving)
    steps = best.step[rows]
    for _ in range(MAX_FOOT_STEPS):
        if not rows.size:
            break
        trial = _try(curve, points.only(rows), best.x[rows] + steps)
        gains = trial.squares < best.squares[rows]
        best.put(rows[gains], trial.only(np.flatnonzero(gains)))
        # A step whose effect is lost in rounding has gone as far as it can.
        is_level = trial.squares == best.squares[rows]
        goes_on = np.where(gains, trial.is_moving, ~is_level)
        steps = np.where(gains, trial.step, steps / 2)[goes_on]
        rows = rows[goes_on]
    return best


def _bent_rows(curve: Smooth, points: _Points, feet: _Trial) -> Indexes:
    """Return the rows within whose reach the curve leaves its tangent, and so may come nearer.

    A point's reach is the x within its present distance, beyond which no foot can be nearer.
    """
    distances = np.sqrt(feet.squares)
    reach = distances * points.sigma_x
    allowed = STRAIGHT * (distances * points.sigma + np.abs(feet.slopes) * reach)
    is_straight = np.ones(len(reach), dtype=bool)
    for end in points.x - reach, points.x + reach:
        tangent = feet.values + feet.slopes * (end - feet.x)
        is_straight &= np.abs(curve(end) - tangent) <= allowed
    return np.flatnonzero(~is_straight & (reach > 0))


def _best_branches(curve: Smooth, points: _Points, best: _Trial) -> _Trial:
    """Move the `best` feet to any nearer place that a few chords of the curve show."""
    reach = np.sqrt(best.squares)
    across = np.linspace(-1, 1, CHORDS + 1)[:, None] * reach
    up = curve((points.x + across * points.sigma_x).ravel()).reshape(across.shape)
    up = (up - points.y) / points.sigma
    run = reach * (2 / CHORDS)
    rise = up[1:] - up[:-1]
    across, up = across[:-1], up[:-1]
    along = (-(across * run + up * rise) / (run * run + rise * rise)).clip(0, 1)
    across = across + along * run
    up = up + along * rise
    squares = across * across + up * up
    # Chords next to the present foot lead back to it.
    is_elsewhere = np.abs(across - (best.x - points.x) * points.per_sigma_x) > run
    is_nearer = is_elsewhere & (squares < best.squares)
    if not (rows := np.flatnonzero(is_nearer.any(axis=0))).size:
        return best
    chords = np.where(is_nearer[:, rows], squares[:, rows], np.inf).argmin(axis=0)
    some = points.only(rows)
    other = _descend(curve, some, some.x + across[chords, rows] * some.sigma_x)
    gains = np.flatnonzero(other.squares < (1 - MIN_GAIN) * best.squares[rows])
    best.put(rows[gains], other.only(gains))
    return best


def _normal_slopes(points: _Points, feet: _Trial) -> Floats:
    """Return the slopes of lines through the `feet` that are as far from the points as they are.

    Those are the tangents, except at a corner or an end of the curve, where no step gains.
    """
    slopes = np.where(points.sigma_x > 0, feet.slopes, 0.0)
    if not feet.is_moving.any():
        return slopes
    across = (feet.x - points.x) * points.per_sigma_x
    up = (feet.values - points.y) / points.sigma
    normal = -across / up * points.sigma * points.per_sigma_x
    is_rounding = np.abs(feet.values - points.y) <= ROUNDING * np.abs(points.y).max()
    return np.where(feet.is_moving & ~is_rounding, normal, slopes)
