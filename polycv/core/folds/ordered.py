"""The rows in order of x, gathered into levels."""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike_rows
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.folds.levels import MIN_LEVELS, Levels
from polycv.core.record import read_only

# Up to this many rows, replicates are sorted too, so that not even rounding depends on their order.
MAX_FULLY_SORTED_ROWS = 4096
# x that was measured, as for weighed standards, comes in clusters. Those count as levels if each is
# narrower than this share of the least gap between them, on a linear or a logarithmic scale.
MAX_CLUSTER_WIDTH = 0.1
# Clusters are sought only among this many distinct x.
MAX_CLUSTERED_LEVELS = 4096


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
        starts = level_starts(ordered.x)
        is_short = len(data) <= MAX_FULLY_SORTED_ROWS
        if len(starts) == len(data) or not (is_short or len(starts) < MIN_LEVELS):
            return cls(ordered, order[None], _with_clusters(ordered.x, starts))
        level = np.arange(len(starts)).repeat(np.diff(starts, append=len(data)))
        keys = [key for key in (ordered.y, ordered.sigma, level) if key is not None]
        ties = np.lexsort(np.broadcast_arrays(*keys))
        sigma = None if ordered.sigma is None else ordered.sigma[ties[0]]
        ordered = Dataset(ordered.x, read_only(np.take_along_axis(ordered.y, ties, 1)), sigma)
        return cls(ordered, order[ties], _with_clusters(ordered.x, starts))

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
            sizes, within = np.ones(count, dtype=np.int8), np.zeros(len(unit))
            return Levels(
                data.x, data.y, sizes, weights, within, unit, count, count, own_x=data.own_x
            )
        x, y = data.x[..., starts], data.y / unit[:, None]
        sizes = np.diff(starts, append=count)
        if (x != data.x[..., starts + sizes - 1]).any():
            x, y = _at_cluster_centres(data.x, y, weights, starts)
        totals, means, scatter = pool(y, weights, starts)
        means *= unit[:, None]
        within = scatter.sum(axis=1)
        return Levels(x, means, sizes, totals, within, unit, len(starts), count, own_x=data.own_x)


def level_starts(x: Floats) -> Indexes:
    """Return the first row of each distinct x, which is in order and may have several columns."""
    is_first = np.ones(x.shape[-1], dtype=bool)
    columns = np.atleast_2d(x)
    np.logical_or.reduce(columns[:, 1:] != columns[:, :-1], out=is_first[1:])
    return is_first.nonzero()[0]


def _with_clusters(x: Floats, starts: Indexes) -> Indexes:
    """Return the starts of x's clusters, if it has enough of them, or else `starts` themselves."""
    if x.ndim > 1 or not MIN_LEVELS < len(starts) <= MAX_CLUSTERED_LEVELS:
        return starts
    for values in (x[starts], np.log(x[starts])) if x[0] > 0 else (x[starts],):
        gaps = values[1:] - values[:-1]
        widest, is_drop = _drops(gaps, len(x))
        if len(drops := is_drop.nonzero()[0]):
            (firsts,) = np.append(True, gaps >= widest[drops[0]]).nonzero()
            widths = np.maximum.reduceat(values, firsts) - values[firsts]
            is_tight = widths.max() < MAX_CLUSTER_WIDTH * widest[drops[0]]
            if is_tight and np.count_nonzero(widths) > len(widths) / 2:
                return starts[firsts]
    return starts


def _drops(gaps: Floats, rows: int) -> tuple[Floats, Flags]:
    """Return the gaps that could part clusters, widest first, and where the next is far less."""
    # Those gaps are the widest, and most rows have a neighbour in their own cluster.
    widest = np.sort(gaps)[..., ::-1][..., MIN_LEVELS - 2 : rows // 2]
    return widest, widest[..., 1:] < MAX_CLUSTER_WIDTH * widest[..., :-1]


def order_stack(data: Dataset, numbers: Indexes) -> Iterator[tuple[Indexes, Ordered]]:
    """Sort a stack whose rows have these `numbers`, and yield the curves that have like levels.

    Curves that may have clusters are left out.
    """
    keys = [key for key in (data.y, data.sigma, data.x) if key is not None]
    rises = data.x[:, 1:] > data.x[:, :-1]
    if not rises.all():
        order = np.arange(len(data.x))[:, None], np.lexsort(keys)
        sigma = None if data.sigma is None else data.sigma[order]
        data, numbers = Dataset(data.x[order], data.y[order], sigma, own_x=True), numbers[order]
        rises = data.x[:, 1:] > data.x[:, :-1]
    for curves in alike_rows(rises):
        starts = np.append(0, rises[curves[0]].nonzero()[0] + 1)
        x = data.x[curves][:, starts]
        with np.errstate(all="ignore"):
            is_drop = _drops(np.diff([x, np.log(x)]), len(data))[1]
        if len(curves := curves[~is_drop.any(axis=(0, 2))]):
            yield curves, Ordered(data.only(curves), numbers[curves], starts)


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
