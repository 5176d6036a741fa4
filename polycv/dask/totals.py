"""What a pass gathers from each partition. Totals are small, and merge in any order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.assign import labelled_folds, split_mix
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.levels import Levels, pool
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.rows import factor_segments
from polycv.dask.partitions import Reader
from polycv.inputs.plans import Hashed
from polycv.inputs.points import Points

# The most distinct x (levels) to keep. Beyond this, a sample of this size is kept.
MAX_KEPT_LEVELS = 10_000
# x is also binned into this many cells, whose means show correlation that a sample would miss.
CELLS = 2000


@attrs.frozen(eq=False)
class Pools:
    """Rows pooled by their `keys`, which are hashes of x or the numbers of cells.

    Every partition keeps only the lowest keys, which for hashes is a bottom-k sample of the levels.
    `means`, and the `squares` about the means, are weighted and in the extent's unit of y.
    """

    keys: NDArray[np.integer]
    x: Floats
    sizes: Indexes
    weights: Floats
    means: Floats
    squares: Floats

    def levels(self, extent: Extent) -> tuple[Levels, Floats]:
        """Return the pools in order of x, and their squares. A sample's totals are scaled up."""
        order, kept, rows = self.x.argsort(), len(self.x), extent.count
        count, within = kept, self.squares.sum(keepdims=True)
        if (replicates := int(self.sizes.sum()) - kept) + kept < rows:
            # Hashes are uniform, so the share of levels kept is about (highest hash kept) / 2**64.
            count = round(kept * 2.0**64 / float(self.keys.max()))
            count = min(count, rows - replicates) if replicates else rows
            within *= (rows - count) / max(replicates, 1)
        means = self.means[None, order] * extent.unit
        sizes, weights = self.sizes[order], self.weights[order]
        levels = Levels(self.x[order], means, sizes, weights, within, extent.unit, count, rows)
        return levels, self.squares[order]


@attrs.frozen(eq=False)
class Totals:
    """Each label's factor, number of rows and range of x, and the rows pooled in two ways.

    `log_sigma` is the sum of the logarithms of sigma.
    """

    factors: Floats
    sizes: Indexes
    lows: Floats
    highs: Floats
    by_level: Pools
    by_cell: Pools
    log_sigma: float


@attrs.frozen(eq=False)
class Tasks:
    """What later passes do with a partition, whose rows are labelled with their folds.

    The folds are those of a `plan`, or the stretches of x between `edges`, or else come from a hash
    of x, so that replicates stay together. Rows with the label `k` always stay in training.
    """

    reader: Reader
    extent: Extent
    plan: Hashed | None
    edges: Floats | None = None

    @property
    def k(self) -> int:
        return self.plan.k if self.plan else DEFAULT_FOLDS

    def shortlist(
        self, degree: int, held: int | None, start: int, columns: Sequence[Any]
    ) -> Floats:
        """Return x, y and sigma of the rows that could serve as nodes, less those `held` out."""
        picked = [np.empty((3, 0))]
        for first, points in self.reader.read(start, columns):
            if len(rows := np.flatnonzero(self._labels(points, first) != held)):
                x, y, sigma = points.data.at(self.reader.terms.shortlist(points.data, rows, degree))
                picked.append(np.vstack((x, y, np.ones(len(x)) if sigma is None else sigma)))
        return np.hstack(picked)

    @np.errstate(all="ignore")
    def totals(self, design: Design, start: int, columns: Sequence[Any]) -> Totals | None:
        """Return the totals of the partition that begins at row `start`, if it has any rows."""
        totals: Totals | None = None
        for first, points in self.reader.read(start, columns):
            slab = self._total_slab(points.data, design, self._labels(points, first), totals)
            totals = merge_totals([totals, slab])
        return totals

    def _labels(self, points: Points, first: int) -> Indexes:
        x = points.data.x
        if self.plan:
            return self.plan.labels(points.rows, first)
        if self.edges is not None:
            stretches = self.edges.searchsorted(x, side="right") - 1
            return np.where(stretches < 0, self.k, stretches)
        folds = (_hashes(x) >> 32).astype(np.uint32) % self.k
        return np.where((x == self.extent.low) | (x == self.extent.high), self.k, folds)

    def _total_slab(
        self, data: Dataset, design: Design, labels: Indexes, so_far: Totals | None
    ) -> Totals:
        count, extent = self.k + 1, self.extent
        folds, sizes = labelled_folds(labels, count), np.bincount(labels, minlength=count)
        used, starts, x = sizes > 0, folds.edges[:-1], data.x.take(folds.order)
        factors = np.zeros((count, design.width + 1, design.width + 1))
        factors[used] = factor_segments(data, design, folds.order, starts, sizes[used])
        lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
        lows[used], highs[used] = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)

        log_sigma = data.log_sigma
        by_cell = _cells(data, extent)
        hashes = _hashes(data.x)
        hashes[data.x == extent.low], hashes[data.x == extent.high] = 0, 1  # always keep the ends
        if so_far is not None and len(so_far.by_level.keys) == MAX_KEPT_LEVELS:
            (rows,) = (hashes <= so_far.by_level.keys[-1]).nonzero()
            data, hashes = data.take(rows), hashes[rows]
        ones, y = np.ones(len(data), dtype=np.intp), data.y[0] / extent.unit
        single_rows = Pools(
            hashes, data.x, ones, data.weights_beside(extent.least_sigma), y, np.zeros(len(data))
        )
        return Totals(factors, sizes, lows, highs, single_rows, by_cell, log_sigma)


def _hashes(x: Floats) -> NDArray[np.uint64]:
    """Return a number that looks random for each x. Adding zero makes -0 the same as 0."""
    return split_mix((x + 0.0).view(np.uint64), seed=0)


def _cells(data: Dataset, extent: Extent) -> Pools:
    """Pool the rows by equal parts of the range of x. Counting is quicker than sorting them."""
    width, weights = (extent.high - extent.low) or 1.0, data.weights_beside(extent.least_sigma)
    place, y = (data.x - extent.low) / width, data.y[0] / extent.unit
    cells = (place * (CELLS - 1)).astype(np.intp)
    sum_by_cell: Callable[[Floats], Any] = partial(np.bincount, cells)
    sizes, totals = np.bincount(cells), sum_by_cell(weights)
    places, means = (sum_by_cell(weights * values) / totals for values in (place, y))
    squares = sum_by_cell(weights * np.square(y - means[cells]))
    used = np.flatnonzero(sizes)
    x = extent.low + places[used] * width
    return Pools(used, x, sizes[used], totals[used], means[used], squares[used])


@np.errstate(all="ignore")
def merge_totals(parts: Sequence[Totals | None]) -> Totals | None:
    """Return the totals of the parts' rows taken together."""
    present = [part for part in parts if part is not None]
    if not present:
        return None
    stack = np.concatenate([part.factors for part in present], axis=1)
    return Totals(
        stack if len(present) == 1 else reduce(stack, stack.shape[2] - 1),
        np.sum([part.sizes for part in present], axis=0),
        np.min([part.lows for part in present], axis=0),
        np.max([part.highs for part in present], axis=0),
        _merge_pools([part.by_level for part in present]),
        _merge_pools([part.by_cell for part in present]),
        sum(part.log_sigma for part in present),
    )


def _merge_pools(parts: Sequence[Pools]) -> Pools:
    fields = zip(*(attrs.astuple(part, recurse=False) for part in parts), strict=True)
    keys, *others = map(np.concatenate, fields)
    order = keys.argsort()
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if len(starts) > MAX_KEPT_LEVELS:
        order, starts = order[: starts[MAX_KEPT_LEVELS]], starts[:MAX_KEPT_LEVELS]
    x, sizes, weights, y, squares = (values[order] for values in others)
    totals, (x, means), (_, scatter) = pool(np.array((x, y)), weights, starts)
    sizes, squares = np.add.reduceat(sizes, starts), np.add.reduceat(squares + scatter, starts)
    return Pools(keys[starts], x, sizes, totals, means, squares)
