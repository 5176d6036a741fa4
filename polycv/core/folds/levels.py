"""The rows in order of x, gathered into levels. A level is the set of rows with one x."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike, read_only, thinned
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.folds.folds import Folds

# With fewer levels than this, none can be held out whole, so the folds hold out single rows.
MIN_LEVELS = 5
# The fit's leverage is averaged over at most this many levels, besides the widest gaps.
MAX_PROBES = 512
# A curve is checked for swings in this many gaps.
MAX_SWING_GAPS = 16
# It is checked at these shares of the way across each.
GAP_SHARES = np.array([0.25, 0.5, 0.75])
# A gap counts as wider by this share times its distance from the middle. On evenly spaced x the
# choice of gaps then falls on both ends alike, and does not hang on rounding or on the sign of x.
OUTER_GAP_BONUS = 1e-3
# The run length of levels whose errors are independent.
INDEPENDENT = read_only(np.ones(1))
# Up to this many rows, replicates are sorted too, so that not even rounding depends on their order.
MAX_FULLY_SORTED_ROWS = 4096
# x that was measured, as for weighed standards, comes in clusters. Those count as levels if each is
# narrower than this share of the least gap between them, on a linear or a logarithmic scale.
MAX_CLUSTER_WIDTH = 0.1
# Clusters are sought only among this many distinct x.
MAX_CLUSTERED_LEVELS = 4096
# Below this many rows, their number limits the default degrees, so a batch must agree in it.
MAX_FEW_ROWS = 14
# Folds leak if they part more than this share of the neighbouring rows that share errors.
MAX_PARTED_SHARE = 0.25
# The roles of rows that no fold holds out. The role of any other is the number of its fold.
UNUSED = -2
TRAINED = -1


@attrs.frozen(eq=False)
class Levels:
    """A summary of `rows` rows that have `count` distinct x, in order of the caller's x.

    `means` is (curves, levels). `sizes` counts each level's rows, and `weights` sums their weights.
    `within` is each curve's weighted sum of squares about its means, in its `unit` of y.
    `run_length` is the number of neighbouring levels that are worth one independent level.

    In a padded batch, `x`, `sizes` and `weights` have a row for each curve, and `rows` has an
    entry for each. For partitioned data, the arrays may hold only a sample of the levels.
    """

    x: Floats
    means: Floats
    sizes: Indexes
    weights: Floats
    within: Floats
    unit: Floats
    count: int
    rows: Any
    run_length: Floats = INDEPENDENT
    is_padded: bool = False

    @cached_property
    def has_replicates(self) -> bool:
        """Whether some x has several rows. The curves of a batch agree in this."""
        return bool(self.row_counts.item(0) > self.count)

    @cached_property
    def row_counts(self) -> Indexes:
        """`rows` as a column, which lines up with arrays (curves, candidates)."""
        return np.array(self.rows).reshape(-1, 1)

    @property
    def has_order(self) -> bool:
        """Whether x is a single column, so that levels have neighbours."""
        return self.x.ndim == 1 or self.is_padded

    @property
    def by_rows(self) -> bool:
        """Whether there are replicates at so few x that each row must count as a level."""
        return self.count < MIN_LEVELS and self.has_replicates

    @property
    def units(self) -> int:
        """How many things the default folds hold out whole: levels, or else rows."""
        return int(self.row_counts.item(0)) if self.by_rows else self.count

    def only(self, curves: Indexes) -> "Levels":
        """Return the levels of some of the curves."""
        x, sizes, weights, rows = self.x, self.sizes, self.weights, self.rows
        if self.is_padded:
            own = curves if len(curves) > 1 else curves.item()
            x, sizes, weights, rows = x[own], sizes[own], weights[own], rows[own]
        return Levels(
            x,
            self.means[curves],
            sizes,
            weights,
            self.within[curves],
            self.unit[curves],
            self.count,
            rows if np.ndim(rows) else int(rows),
            self.run_length[curves] if len(self.run_length) > 1 else self.run_length,
            self.is_padded and len(curves) > 1,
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
        x, widest = np.atleast_2d(self.x), np.atleast_2d(self._widest_gaps[..., :MAX_SWING_GAPS])
        ends = np.arange(x.shape[1] - 1)[:: max(x.shape[1] - 2, 1)]
        gaps = np.concatenate((widest, np.tile(ends, (len(x), 1))), axis=1)
        curves = np.arange(len(x))[:, None]
        before, after = x[curves, gaps, None], x[curves, gaps + 1, None]
        points: Floats = before + (after - before) * GAP_SHARES
        return points.reshape(*self.x.shape[:-1], -1)

    @cached_property
    def _widest_gaps(self) -> Indexes:
        """The levels after which the widest gaps open, widest first. Of equal ones, the outer."""
        gaps = np.abs(self.x[..., 1:] - self.x[..., :-1])
        if self.is_padded or len(gaps) <= MAX_PROBES:
            return (gaps * -_outer_bonus(gaps.shape[-1])).argsort()
        shortfalls = np.negative(gaps, out=gaps)
        widest = shortfalls.argpartition(MAX_PROBES)[:MAX_PROBES]
        return widest[shortfalls[widest].argsort()]

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        """The means' range, widened by two SDs of a row, or if monotone by one SD of a mean."""
        widths = np.where(self.is_monotone, np.sqrt(self.count / self.rows), 2.0)
        scatter = widths * np.sqrt(self.within / self.rows)
        low, high = self.means.min(axis=1) / self.unit, self.means.max(axis=1) / self.unit
        return low - scatter, high + scatter

    @property
    def height(self) -> Floats:
        """How far each curve's y ranges, in its unit."""
        return self._range[1] - self._range[0]

    def overshoot(self, values: Floats) -> Floats:
        """Return by what share of its height `values` (curves, fits, points) leave y's range."""
        low, high = self._range
        above = values.max(axis=2, initial=-np.inf) - high[:, None]
        below = low[:, None] - values.min(axis=2, initial=np.inf)
        shares: Floats = np.fmax(np.maximum(above, below) / self.height[:, None], 0.0)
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
            # The widest gaps are all probed. A weighted sample stands for the others.
            widest = self._widest_gaps
            others = np.setdiff1d(before[thinned(count - 1, MAX_PROBES)], widest)
            before = np.concatenate((widest, others))
            shares = np.repeat([1, (count - MAX_PROBES) / len(others)], [MAX_PROBES, len(others)])
        after = before + 1
        middles = self.x[..., before] / 2 + self.x[..., after] / 2
        x = np.concatenate((self.x[..., :1], self.x[..., after], middles), axis=-1)
        between = np.sqrt(weight[..., before]) * np.sqrt(weight[..., after])
        at_levels = weight[..., :1], weight[..., after] * shares
        weights = np.concatenate((*at_levels, between * shares), axis=-1)
        return x, weights / (1 + 2 * shares.sum())


@attrs.frozen(eq=False)
class Ordered:
    """A dataset in order of x. `order` gives its original row numbers, for each curve or for all.

    `starts` are the first rows of the levels, with a row for each curve of a padded batch.
    """

    data: Dataset
    order: Indexes
    starts: Indexes

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Sort `data`."""
        order = x_order(data.x)
        ordered = data if (order[1:] > order[:-1]).all() else data.take(order)
        starts = level_starts(ordered.x)
        if len(starts) == len(data) or len(data) > MAX_FULLY_SORTED_ROWS:
            return cls(ordered, order[None], _with_clusters(ordered.x, starts, len(data)))
        level = np.arange(len(starts)).repeat(np.diff(starts, append=len(data)))
        keys = [key for key in (ordered.y, ordered.sigma, level) if key is not None]
        ties = np.lexsort(np.broadcast_arrays(*keys))
        sigma = None if ordered.sigma is None else ordered.sigma[ties[0]]
        ordered = Dataset(ordered.x, read_only(np.take_along_axis(ordered.y, ties, 1)), sigma)
        return cls(ordered, order[ties], _with_clusters(ordered.x, starts, len(data)))

    def only(self, curves: Indexes) -> "Ordered":
        """Return some of the curves."""
        data = self.data.only(curves)
        order = self.order if len(self.order) == 1 else self.order[curves, : len(data)]
        own = curves if data.is_padded else curves[0]
        return Ordered(data, order, self.starts[own] if self.data.is_padded else self.starts)

    @np.errstate(all="ignore")
    def levels(self) -> Levels:
        """Return the weighted mean at each level."""
        data, starts, count = self.data, self.starts, self.starts.shape[-1]
        unit, weights = data.extent.unit, data.weights
        rows = len(data) if data.counts is None else data.counts
        if count == len(data):
            x, means, totals, within = data.x, data.y, weights, np.zeros(len(unit))
            sizes: Indexes = np.ones(starts.shape, dtype=np.int8)
        else:
            sizes = np.diff(starts, append=np.reshape(rows, (*starts.shape[:-1], 1)))
            x, totals, means, within = self._pooled(data.y / unit[:, None], weights, sizes)
            means *= unit[:, None]
        return Levels(x, means, sizes, totals, within, unit, count, rows, is_padded=data.is_padded)

    def _pooled(self, y: Floats, weights: Floats, sizes: Indexes) -> tuple[Floats, ...]:
        """Return each level's x, weight and mean of `y`, and the squares about the means."""
        data, starts = self.data, self.starts
        if data.is_padded:
            # The curves are laid end to end. Padding joins the last level, and has no weight.
            flat = starts + len(data) * np.arange(len(y))[:, None]
            totals, means, squares = pool(y.ravel(), weights.ravel(), flat.ravel())
            totals, means = totals.reshape(flat.shape), means.reshape(flat.shape)
            return data.x.take(flat), totals, means, squares.reshape(y.shape).sum(axis=1)
        x = data.x[..., starts]
        if (x != data.x[..., starts + sizes - 1]).any():
            x, y = _at_cluster_centres(data.x, y, weights, starts)
        totals, means, squares = pool(y, weights, starts)
        return x, totals, means, squares.sum(axis=1)


@lru_cache(maxsize=32)
def _outer_bonus(count: int) -> Floats:
    return read_only(1 + OUTER_GAP_BONUS * np.abs(np.linspace(-0.5, 0.5, count)))


def level_starts(x: Floats) -> Indexes:
    """Return the first row of each distinct x, which is in order and may have several columns."""
    is_first = np.ones(x.shape[-1], dtype=bool)
    columns = np.atleast_2d(x)
    np.logical_or.reduce(columns[:, 1:] != columns[:, :-1], out=is_first[1:])
    return is_first.nonzero()[0]


@np.errstate(all="ignore")
def join_clusters(distinct: Levels) -> tuple[Levels, Indexes]:
    """Return the levels that `Ordered` finds in rows that have been pooled at each `distinct` x.

    Also return the first distinct x of each level.
    """
    starts = _with_clusters(distinct.x, np.arange(distinct.count), distinct.rows)
    if len(starts) == distinct.count:
        return distinct, starts
    unit = distinct.unit[:, None]
    x, y = _at_cluster_centres(distinct.x, distinct.means / unit, distinct.weights, starts)
    weights, means, squares = pool(y, distinct.weights, starts)
    joined = attrs.evolve(
        distinct,
        x=x,
        means=means * unit,
        sizes=np.add.reduceat(distinct.sizes, starts),
        weights=weights,
        within=distinct.within + squares.sum(axis=1),
        count=len(starts),
    )
    return joined, starts


def _with_clusters(x: Floats, starts: Indexes, rows: int) -> Indexes:
    """Return the starts of x's clusters, if it has enough of them, or else `starts` themselves."""
    if x.ndim > 1 or not MIN_LEVELS < len(starts) <= MAX_CLUSTERED_LEVELS:
        return starts
    has_logarithm = x[0] > 0 or x[-1] < 0
    for values in (x[starts], _rising_logarithm(x[starts])) if has_logarithm else (x[starts],):
        gaps = values[1:] - values[:-1]
        widest, is_drop = _drops(gaps, rows)
        if len(drops := is_drop.nonzero()[0]):
            (firsts,) = np.append(True, gaps >= widest[drops[0]]).nonzero()
            widths = np.maximum.reduceat(values, firsts) - values[firsts]
            is_tight = widths.max() < MAX_CLUSTER_WIDTH * widest[drops[0]]
            if is_tight and np.count_nonzero(widths) > len(widths) / 2:
                return starts[firsts]
    return starts


def _rising_logarithm(x: Floats) -> Floats:
    """Return log |x| for x of one sign, negated if need be so that it rises with x."""
    logarithm: Floats = np.sign(x) * np.log(np.abs(x))
    return logarithm


def _drops(gaps: Floats, rows: int) -> tuple[Floats, Flags]:
    """Return the gaps that could part clusters, widest first, and where the next is far smaller."""
    # There are at least `MIN_LEVELS` clusters, and at most one for every two rows.
    widest = np.sort(gaps)[..., ::-1][..., MIN_LEVELS - 2 : rows // 2]
    return widest, widest[..., 1:] < MAX_CLUSTER_WIDTH * widest[..., :-1]


def order_batch(data: Dataset) -> Iterator[tuple[Indexes, Ordered]]:
    """Sort a padded batch, and yield the sets of curves whose levels fit in one array.

    Such curves have the same number of levels, and either all have replicates or none has. A curve
    with few levels, or with clusters of x, is not yielded.
    """
    assert data.counts is not None
    is_real, counts = data.is_real, data.counts
    order = np.lexsort([key for key in (data.y, data.sigma, data.x, ~is_real) if key is not None])
    order = np.where(is_real, order, np.take_along_axis(order, counts[:, None] - 1, axis=1))
    data = data.take(order)
    is_first = np.diff(data.x, prepend=-np.inf) > 0
    levels = np.count_nonzero(is_first, axis=1)
    few_rows = np.minimum(counts, MAX_FEW_ROWS)
    for curves in alike(map(tuple, np.transpose((levels, counts > levels, few_rows)).tolist())):
        starts = is_first[curves].nonzero()[1].reshape(len(curves), -1)
        x = np.take_along_axis(data.x[curves], starts, axis=1)
        with np.errstate(all="ignore"):
            gaps = np.diff([x, _rising_logarithm(x)])
        is_plain = np.asarray(~_drops(gaps, counts[curves].max())[1].any(axis=(0, 2)))
        for i in np.flatnonzero(~is_plain):
            own_x = data.x[curves[i], : counts[curves[i]]]
            is_plain[i] = len(_with_clusters(own_x, starts[i], len(own_x))) == x.shape[1]
        if x.shape[1] >= MIN_LEVELS and np.count_nonzero(is_plain) > 1:
            batch = data.only(curves := curves[is_plain])
            yield curves, Ordered(batch, order[curves, : len(batch)], starts[is_plain])


def _at_cluster_centres(
    x: Floats, y: Floats, weights: Floats, starts: Indexes
) -> tuple[Floats, Floats]:
    """Return each cluster's mean x, and y moved there along the slope between the clusters."""
    sizes = np.diff(starts, append=len(x))
    centres, means = pool(x, weights, starts)[1], pool(y, weights, starts)[1]
    slopes = np.gradient(means, centres, axis=1, edge_order=2)
    return centres, y - slopes.repeat(sizes, axis=1) * (x - centres.repeat(sizes))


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


def parts_neighbours(folds: Folds, ordered: Ordered, replicates: bool) -> bool:
    """Whether `folds` often hold out a row and train on its replicate, or else on the next x."""
    role = np.full(len(ordered.data), UNUSED, dtype=np.int32)
    role[folds.order] = TRAINED
    held = folds.order[folds.edges[0] : folds.edges[-1]]
    role[held] = np.repeat(np.arange(len(folds), dtype=np.int32), np.diff(folds.edges))
    role = role.take(ordered.order[0])
    pairs = np.full(len(role) - 1, replicates)
    pairs[ordered.starts[1:] - 1] = not replicates
    tested = pairs & (np.maximum(role[1:], role[:-1]) > TRAINED)
    parted = tested & (role[1:] != role[:-1]) & (np.minimum(role[1:], role[:-1]) > UNUSED)
    return bool(np.count_nonzero(parted) > MAX_PARTED_SHARE * np.count_nonzero(tested))
