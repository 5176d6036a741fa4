"""The rows in order of x, gathered into levels. A level is the set of rows with one x."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.record import read_only

# Up to this many rows, replicates are sorted too, so that not even rounding depends on their order.
MAX_FULLY_SORTED_ROWS = 4096
# Fewer levels than this cannot spare one to hold out, so their rows stand in for them.
MIN_LEVELS = 5
# The fit's leverage is averaged over at most this many levels, besides the widest gaps.
MAX_PROBES = 512
# A curve is checked for swings in this many gaps.
MAX_SWING_GAPS = 8
# It is checked at these shares of the way across each.
GAP_SHARES = np.array([0.25, 0.5, 0.75])


@attrs.frozen(eq=False)
class Levels:
    """What the rules need to know of `rows` rows that have `count` distinct x, in ascending order.

    `means` is (curves, levels). `sizes` counts each level's rows, and
    `weights` sums their weights. `within` is each curve's weighted sum of squares about its means,
    in its `unit` of y.
    If the rows are not in one place, the arrays may hold only a sample of the levels. `run_length`
    is how many neighbouring levels are known to be worth only one, for each curve or for all.
    """

    x: Floats
    means: Floats
    sizes: Indexes
    weights: Floats
    within: Floats
    unit: Floats
    count: int
    rows: int
    run_length: Floats = attrs.field(factory=lambda: np.ones(1))

    @property
    def has_order(self) -> bool:
        """Whether x is a single column, so that levels have neighbours."""
        return self.x.ndim == 1

    @property
    def by_rows(self) -> bool:
        """Whether there are replicates at so few x that each row must count as a level."""
        return self.count < min(MIN_LEVELS, self.rows)

    @property
    def units(self) -> int:
        """How many things the default folds hold out whole: levels, or else rows."""
        return self.rows if self.by_rows else self.count

    def only(self, curves: Indexes) -> "Levels":
        """Return the levels of some of the curves."""
        return attrs.evolve(
            self, means=self.means[curves], within=self.within[curves], unit=self.unit[curves]
        )

    @cached_property
    def is_monotone(self) -> Flags:
        """Marks the curves whose means only rise or only fall."""
        if not self.has_order:
            return np.zeros(len(self.means), dtype=bool)
        steps = self.means[:, 1:] - self.means[:, :-1]
        return np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))

    def residuals(self, fitted: Floats) -> Floats:
        """Return the means less their `fitted` values, weighted, and in each curve's unit."""
        residuals = self.means / self.unit[:, None]
        residuals -= fitted / self.unit[:, None]
        residuals *= np.sqrt(self.weights)
        return residuals

    def gap_points(self) -> Floats:
        """Return a few x in the widest and the outer gaps between levels, where a curve swings."""
        if not self.has_order:
            return self.x[:, :0]
        ends = np.arange(len(self.x) - 1)[:: max(len(self.x) - 2, 1)]
        widest = np.concatenate((self._widest_gaps[:MAX_SWING_GAPS], ends))
        before, after = self.x[widest, None], self.x[widest + 1, None]
        return np.ravel(before + (after - before) * GAP_SHARES)

    @cached_property
    def _widest_gaps(self) -> Indexes:
        """The levels after which the widest gaps open, widest first."""
        shortfalls = self.x[:-1] - self.x[1:]
        if len(shortfalls) <= MAX_PROBES:
            return shortfalls.argsort()
        widest = shortfalls.argpartition(MAX_PROBES)[:MAX_PROBES]
        return widest[shortfalls[widest].argsort()]

    def overshoot(self, values: Floats) -> Floats:
        """Return how far `values`, which are (curves, fits, points), leave the range of y.

        That is the range of the means, widened by their replicates' scatter unless they are
        monotone. The result is a share of it.
        """
        scatter = np.where(self.is_monotone, 0.0, 2 * np.sqrt(self.within / self.rows))
        low = (self.means.min(axis=1) / self.unit - scatter)[:, None]
        high = (self.means.max(axis=1) / self.unit + scatter)[:, None]
        above, below = values.max(2, initial=-np.inf) - high, low - values.min(2, initial=np.inf)
        shares: Floats = np.fmax(np.maximum(above, below) / (high - low), 0.0)
        return shares

    def probes(self) -> tuple[Floats, Floats]:
        """Return x at the levels and midway between them, with weights that average over them.

        Each weight includes that of a typical row there.
        """
        weight, count = self.weights / self.sizes, self.x.shape[-1]
        if count == 1 or not self.has_order:
            some = thinned(count, MAX_PROBES)
            return self.x[..., some], weight[some] / len(weight[some])
        before, shares = np.arange(count - 1), np.ones(count - 1)
        if count > 2 * MAX_PROBES:
            # The widest gaps speak for themselves, and a few others for all the rest.
            widest = self._widest_gaps
            others = np.setdiff1d(before[thinned(count - 1, MAX_PROBES)], widest)
            before = np.concatenate((widest, others))
            shares = np.repeat([1, (count - MAX_PROBES) / len(others)], [MAX_PROBES, len(others)])
        after = before + 1
        middles = self.x[..., before] / 2 + self.x[..., after] / 2
        x = np.concatenate((self.x[..., :1], self.x[..., after], middles), axis=-1)
        between = np.sqrt(weight[before]) * np.sqrt(weight[after])
        weights = np.concatenate((weight[:1], weight[after] * shares, between * shares))
        return x, weights / (1 + 2 * shares.sum())


@attrs.frozen(eq=False)
class Ordered:
    """A dataset in order of x. `order` gives its original row numbers, for each curve or for all.

    `starts` are the first rows of the levels.
    """

    data: Dataset
    order: Indexes
    starts: Indexes

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Sort `data`."""
        order = x_order(data.x)
        ordered = data if (order[1:] > order[:-1]).all() else data.take(order)
        is_first = np.ones(len(data), dtype=bool)
        columns = np.atleast_2d(ordered.x)
        np.logical_or.reduce(columns[:, 1:] != columns[:, :-1], out=is_first[1:])
        starts = is_first.nonzero()[0]
        is_short = len(data) <= MAX_FULLY_SORTED_ROWS
        if len(starts) == len(data) or not (is_short or len(starts) < MIN_LEVELS):
            return cls(ordered, order[None], starts)
        keys = [key for key in (ordered.y, ordered.sigma, is_first.cumsum()) if key is not None]
        ties = np.lexsort(np.broadcast_arrays(*keys))
        sigma = None if ordered.sigma is None else ordered.sigma[ties[0]]
        ordered = Dataset(ordered.x, read_only(np.take_along_axis(ordered.y, ties, 1)), sigma)
        return cls(ordered, order[ties], starts)

    def only(self, curves: Indexes) -> "Ordered":
        """Return some of the curves."""
        order = self.order if len(self.order) == 1 else self.order[curves]
        return Ordered(self.data.only(curves), order, self.starts)

    def rows_of(self, curve: int) -> Indexes:
        """Return the original numbers of one curve's rows."""
        rows: Indexes = self.order[curve if len(self.order) > 1 else 0]
        return rows

    @np.errstate(all="ignore")
    def levels(self) -> Levels:
        """Return the weighted mean at each level."""
        data, starts, count = self.data, self.starts, len(self.data)
        unit, weights = data.extent.unit, data.weights
        if len(starts) == count:
            sizes = np.ones(count, dtype=np.int8)
            return Levels(data.x, data.y, sizes, weights, np.zeros(len(unit)), unit, count, count)
        totals, means, scatter = pool(data.y / unit[:, None], weights, starts)
        sizes, within = np.diff(starts, append=count), scatter.sum(axis=1)
        means *= unit[:, None]
        return Levels(data.x[..., starts], means, sizes, totals, within, unit, len(starts), count)


def pool(y: Floats, weights: Floats, starts: Indexes) -> tuple[Floats, Floats, Floats]:
    """Return each level's total weight and weighted mean, and each row's weighted square about it.

    The rows of a level are consecutive along the last axis, and begin at its entry of `starts`.
    """
    sizes, totals = np.diff(starts, append=y.shape[-1]), np.add.reduceat(weights, starts, axis=-1)
    # Measured from the level's first row, equal values have exactly their own mean.
    first = y[..., starts]
    deviations = y - first.repeat(sizes, axis=-1)
    offsets = np.add.reduceat(deviations * weights, starts, axis=-1) / totals
    deviations -= offsets.repeat(sizes, axis=-1)
    return totals, first + offsets, deviations * deviations * weights
