"""What a pass gathers from each partition. Totals are small, and merge in any order."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.assign import labelled_folds, split_mix
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.levels import Levels, pool
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.rows import factor_segments
from polycv.dask.partitions import Reader
from polycv.inputs.plans import Hashed
from polycv.inputs.points import RowMap

# The most distinct x (levels) to keep. Beyond this, a sample of this size is kept.
MAX_KEPT_LEVELS = 10_000
# x is also binned into this many cells, whose means show correlation that a sample would miss.
CELLS = 2000
# With fewer non-empty cells, x is too uneven for a cell's mean to lie on the curve.
MIN_USED_CELLS = 200


@attrs.frozen
class ByRowNumber:
    """The folds of a `Hashed` plan."""

    plan: Hashed

    @property
    def k(self) -> int:
        return self.plan.k

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        return self.plan.labels(rows, first)


@attrs.frozen
class ByValue:
    """Folds by a hash of x, so that replicates stay together. The two ends stay in training."""

    low: float
    high: float
    k: int = DEFAULT_FOLDS

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        folds = (hash_values(x) >> 32).astype(np.uint32) % self.k
        return np.where((x == self.low) | (x == self.high), self.k, folds)


@attrs.frozen(eq=False)
class ByStretch:
    """The stretches of x between `edges`. What lies outside them stays in training."""

    edges: Floats

    @property
    def k(self) -> int:
        return len(self.edges) - 1

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        stretches = self.edges.searchsorted(x, side="right") - 1
        return np.where(stretches < 0, self.k, stretches)


# `labels(x, rows, first)` gives the folds of the kept `rows` of a slab that begins at row `first`.
Labelling: TypeAlias = ByRowNumber | ByValue | ByStretch


def hash_values(x: Floats) -> NDArray[np.uint64]:
    """Return a number that looks random for each x. Adding zero makes -0 the same as 0."""
    return split_mix((x + 0.0).view(np.uint64), seed=0)


def is_held(labelling: Labelling, label: int, x: Floats, first: int) -> Flags:
    """Mark the rows of a slab that have `label`."""
    held: Flags = labelling.labels(x, RowMap(len(x)), first) == label
    return held


@attrs.frozen(eq=False)
class LevelTotals:
    """A bottom-k sample of the distinct x: every partition keeps the lowest `hashes`.

    `means`, and the `squares` about the means, are weighted and in the extent's unit of y.
    """

    hashes: NDArray[np.uint64]
    x: Floats
    sizes: Indexes
    weights: Floats
    means: Floats
    squares: Floats

    def levels(self, extent: Extent) -> Levels:
        """Return the levels in order of x, with estimates for all of them if these are a sample."""
        order, kept, rows = self.x.argsort(), len(self.x), extent.count
        count, within = kept, self.squares.sum(keepdims=True)
        if (replicates := int(self.sizes.sum()) - kept) + kept < rows:
            # Hashes are uniform, so the share of levels kept is about (highest hash kept) / 2**64.
            count = round(kept * 2.0**64 / float(self.hashes.max()))
            count = min(count, rows - replicates) if replicates else rows
            within *= (rows - count) / max(replicates, 1)
        means = self.means[None, order] * extent.unit
        sizes, weights = self.sizes[order], self.weights[order]
        return Levels(self.x[order], means, sizes, weights, within, extent.unit, count, rows)


@attrs.frozen(eq=False)
class Totals:
    """Each label's factor, number of rows and range of x, and the levels.

    `cells` holds sums over many equal parts of the range of x, in the `design` of the factors.
    """

    factors: Floats
    sizes: Indexes
    lows: Floats
    highs: Floats
    levels: LevelTotals
    cells: Floats

    def cell_levels(self, design: Design) -> Levels | None:
        """Return the cells as levels whose rows are replicates, if there are enough of them."""
        extent = design.extent
        sizes, weights, places, y, squares = self.cells[:, self.cells[0] > 0]
        if len(sizes) < MIN_USED_CELLS:
            return None
        x = extent.low + places / weights * (extent.high - extent.low)
        means = (y / weights + design.centre)[None] * extent.unit
        within = np.maximum(squares - y * y / weights, 0.0).sum(keepdims=True)
        return Levels(
            x, means, sizes.astype(np.intp), weights, within, extent.unit, len(x), extent.count
        )


def total_partition(
    start: int, columns: Sequence[Any], reader: Reader, design: Design, labelling: Labelling
) -> Totals | None:
    """Return the totals of the partition that begins at row `start`, if it has complete rows."""
    totals = None
    with np.errstate(all="ignore"):
        for first, points in reader.read(start, columns):
            labels = labelling.labels(points.data.x, points.rows, first)
            kept = None if totals is None else totals.levels
            slab = _total_slab(points.data, design, labels, labelling.k + 1, kept)
            totals = merge_totals([totals, slab])
    return totals


def _total_slab(
    data: Dataset, design: Design, labels: Indexes, count: int, kept: LevelTotals | None
) -> Totals:
    folds, sizes = labelled_folds(labels, count), np.bincount(labels, minlength=count)
    used, starts, x = sizes > 0, folds.edges[:-1], data.x.take(folds.order)
    factors = np.zeros((count, design.width + 1, design.width + 1))
    factors[used] = factor_segments(data, design, folds.order, starts, sizes[used])
    lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
    lows[used], highs[used] = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    levels = _rows_as_levels(data, design.extent, kept)
    return Totals(factors, sizes, lows, highs, levels, _cell_sums(data, design))


def _cell_sums(data: Dataset, design: Design) -> Floats:
    """Return each cell's rows, their weight, and their weighted sums of x, y and y²."""
    extent = design.extent
    place = (data.x - extent.low) / ((extent.high - extent.low) or 1.0)
    cells = (place * (CELLS - 1)).astype(np.intp)
    weights, y = _weights(data, extent), data.y[0] / extent.unit - design.centre
    sums = None, weights, weights * place, weights * y, weights * y * y
    return np.array([np.bincount(cells, values, CELLS) for values in sums], dtype=np.float64)


def _weights(data: Dataset, extent: Extent) -> Floats:
    if data.sigma is None:
        return np.ones(len(data))
    weights: Floats = np.maximum(np.square(extent.least_sigma / data.sigma), sys.float_info.min)
    return weights


def _rows_as_levels(data: Dataset, extent: Extent, kept: LevelTotals | None) -> LevelTotals:
    """Return the rows that could join the levels `kept` so far, each as a level of its own."""
    hashes = hash_values(data.x)
    hashes[data.x == extent.low], hashes[data.x == extent.high] = 0, 1  # the ends are always kept
    if kept is not None and len(kept.x) == MAX_KEPT_LEVELS:
        (rows,) = (hashes <= kept.hashes[-1]).nonzero()
        data, hashes = data.take(rows), hashes[rows]
    ones, weights = np.ones(len(data)), _weights(data, extent)
    y = data.y[0] / extent.unit
    return LevelTotals(hashes, data.x, ones.astype(np.intp), weights, y, 0 * ones)


def merge_totals(parts: Sequence[Totals | None]) -> Totals | None:
    """Return the totals of the parts' rows taken together."""
    present = [part for part in parts if part is not None]
    if not present:
        return None
    stack = np.concatenate([part.factors for part in present], axis=1)
    with np.errstate(all="ignore"):
        return Totals(
            stack if len(present) == 1 else reduce(stack, stack.shape[2] - 1),
            np.sum([part.sizes for part in present], axis=0),
            np.min([part.lows for part in present], axis=0),
            np.max([part.highs for part in present], axis=0),
            _merge_levels([part.levels for part in present]),
            np.sum([part.cells for part in present], axis=0),
        )


def _merge_levels(parts: Sequence[LevelTotals]) -> LevelTotals:
    fields = zip(*(attrs.astuple(part, recurse=False) for part in parts), strict=True)
    hashes, *others = map(np.concatenate, fields)
    order = hashes.argsort()
    hashes = hashes[order]
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    if len(starts) > MAX_KEPT_LEVELS:
        order, starts = order[: starts[MAX_KEPT_LEVELS]], starts[:MAX_KEPT_LEVELS]
    x, sizes, weights, y, squares = (values[order] for values in others)
    totals, means, scatter = pool(y, weights, starts)
    sizes, squares = np.add.reduceat(sizes, starts), np.add.reduceat(squares + scatter, starts)
    return LevelTotals(hashes[starts], x[starts], sizes, totals, means, squares)
