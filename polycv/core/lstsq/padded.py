"""The source for short data: all the folds are padded with rows of zeros, and reduced as one stack.

A row of zeros changes no least-squares problem. So folds of unequal size, and curves with rows
and folds of their own, all fit in one array. A single curve is a batch of one.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.source import FoldFactors
from polycv.core.record import read_only

# Each fold's training rows are stacked afresh, at a cost that grows as the square of the folds.
MAX_PADDED_FOLDS = 24
# A larger matrix than this leaves the cache, and is quicker to stream in blocks.
MAX_PADDED_ENTRIES = 1 << 17
# A fold is reduced before it is stacked with others if that shrinks it by more than this factor.
MIN_SHRINKAGE = 1.5


def can_pad(folds: Folds, columns: int) -> bool:
    """Whether the folds are few and short, and each trains on all the rows of the others."""
    if not folds.complete or len(folds) > MAX_PADDED_FOLDS:
        return False
    return len(folds) * max(folds.segment_sizes) * columns <= MAX_PADDED_ENTRIES


def padded_factors(data: Dataset, design: Design, folds: Sequence[Folds]) -> FoldFactors:
    """Return the factors of every fold, and after them that of all the rows.

    `folds` has an entry for each curve of a padded batch, or one for curves that share their x.
    The factors run through those entries for fold 0, then for fold 1, and so on.
    """
    k, batch, width = len(folds[0]), len(folds), design.width
    sizes = np.array([own.segment_sizes for own in folds])
    # The last segment has the rows that no fold holds out, if there are any.
    segments = k + 1 if any(own.segment_sizes[-1] for own in folds) else k
    offsets = np.arange(max(max(own.segment_sizes) for own in folds))
    rows = np.array(
        [own.order.take(own.edges[:segments, None] + offsets, mode="wrap") for own in folds]
    )
    is_real = offsets < sizes[:, :segments, None]
    shape = (batch, -1) if data.is_padded else (-1,)
    matrix = design.matrix(data, rows.reshape(shape), is_real.reshape(shape))
    columns = len(matrix)

    # Axes from here on are (segments, batch, columns, rows).
    parts = matrix.reshape(columns, batch, segments, -1).transpose(2, 1, 0, 3)
    if len(offsets) > MIN_SHRINKAGE * (width + 1):
        reduced = reduce(parts.reshape(segments * batch, columns, -1).mT, width)
        parts = reduced.mT.reshape(segments, batch, columns, -1)
    side_by_side = parts.transpose(1, 2, 0, 3).reshape(batch, columns, -1)
    if (lacking := width + 1 - side_by_side.shape[2]) > 0:
        side_by_side = np.pad(side_by_side, ((0, 0), (0, 0), (0, lacking)))
    trained = side_by_side * _training_mask(k, parts.shape[3], side_by_side.shape[2])
    train = reduce(trained.reshape((k + 1) * batch, columns, -1).mT, width)
    test = parts[:k].reshape(k * batch, columns, -1).mT
    return FoldFactors(np.arange(k), train, test, sizes[:, :k].T.ravel())


@lru_cache(maxsize=64)
def _training_mask(k: int, height: int, rows: int) -> Floats:
    """Return 0 where a fold holds out a row, and else 1. "Fold" `k` holds out nothing."""
    segment = np.arange(rows) // height
    is_held = (segment == np.arange(k + 1)[:, None]) & (segment < k)
    return read_only(np.where(is_held, 0.0, 1.0)[:, None, None])
