"""The source for short data: all the folds are padded with rows of zeros, and reduced as one stack.

A row of zeros changes no least-squares problem. So folds of unequal size, and curves with rows
and folds of their own, all fit in one array. A single curve is a batch of one.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import Design, FoldFactors
from polycv.core.lstsq.factors import reduce

# The most folds that are padded. Each one's training rows are stacked afresh, so k folds cost k².
MAX_PADDED_FOLDS = 24
# A larger matrix than this leaves the cache, and is quicker to stream in blocks.
MAX_PADDED_ENTRIES = 1 << 16
# Many curves on one x need only products of matrices, which stay quick on this many entries.
MAX_SHARED_ENTRIES = 1 << 18
# Orthonormal columns that keep this share of their volume have a condition below its reciprocal.
MIN_KEPT_VOLUME = 0.05
# A fold is reduced to its factor before stacking if it has over `MIN_SHRINKAGE * (width + 1)` rows.
MIN_SHRINKAGE = 1.5


def can_pad(folds: Folds, width: int, curves: int) -> bool:
    """Whether the folds are few and short, and each trains on all the rows of the others."""
    if not folds.complete or len(folds) > MAX_PADDED_FOLDS:
        return False
    most = MAX_SHARED_ENTRIES if curves > width else MAX_PADDED_ENTRIES
    return len(folds.order) * (width + curves) <= most


def padded_factors(data: Dataset, design: Design, folds: Sequence[Folds]) -> FoldFactors:
    """Return the factors of every fold, and after them that of all the rows.

    `folds` has an entry for each curve of a padded batch, or one for curves that share their x.
    The factors run through those entries for fold 0, then for fold 1, and so on.
    """
    k, batch, width = len(folds[0]), len(folds), design.width
    # The rows that no fold holds out are a last segment, which wraps around the end of the order.
    bounds = [(*own.edges.tolist(), own.edges.item(0) + len(own.order)) for own in folds]
    places, is_real, sizes = _padding(tuple(bounds))
    _, segments, height = places.shape
    if data.is_padded:
        rows = np.array([own.order.take(at) for own, at in zip(folds, places, strict=True)])
        matrix = design.matrix(data, rows.reshape(batch, -1), is_real)
    else:
        matrix = design.matrix(data, folds[0].order.take(places.ravel()), is_real)
    columns = len(matrix)

    # Axes from here on are (segments, batch, columns, rows).
    parts = matrix.reshape(columns, batch, segments, -1).transpose(2, 1, 0, 3)
    if len(data.y) > 1 and (train := _by_projection(parts, k, width)) is not None:
        return FoldFactors(np.arange(k), train, parts[:k].reshape(k * batch, columns, -1).mT, sizes)
    if height > MIN_SHRINKAGE * (width + 1):
        reduced = reduce(parts.reshape(segments * batch, columns, -1).mT, width)
        parts = reduced.mT.reshape(segments, batch, columns, -1)
    side_by_side = parts.transpose(1, 2, 0, 3).reshape(batch, columns, -1)
    if (lacking := width + 1 - side_by_side.shape[2]) > 0:
        side_by_side = np.pad(side_by_side, ((0, 0), (0, 0), (0, lacking)))
    trained = side_by_side * _training_mask(k, parts.shape[3], side_by_side.shape[2])
    train = reduce(trained.reshape((k + 1) * batch, columns, -1).mT, width)
    test = parts[:k].reshape(k * batch, columns, -1).mT
    return FoldFactors(np.arange(k), train, test, sizes)


def _by_projection(parts: Floats, k: int, width: int) -> Floats | None:
    """Return the same factors from one QR of all the rows, unless a fold holds much of a column.

    With `A = Q R`, a fold's training rows of Q have the Gram matrix `I - QₖᵀQₖ = UᵀU`, which is so
    well conditioned that it loses nothing. Their factor is `U R`. The residuals e of the whole fit
    are orthogonal to Q, so the training rows' share of them is `-U⁻ᵀ Qₖᵀ eₖ`.
    """
    segments, batch, columns, height = parts.shape
    if segments * height <= width:
        return None
    rows = parts.transpose(1, 2, 0, 3).reshape(batch, columns, -1)
    whole = reduce(rows.copy().mT, width)
    r, projected = whole[:, :width, :width], whole[:, :width, width:]
    try:
        q = np.linalg.inv(r).mT @ rows[:, :width]
        held = q.reshape(batch, width, segments, height).transpose(2, 0, 1, 3)[:k]
        upper = np.linalg.cholesky(np.eye(width) - held @ held.mT, upper=True)
    except np.linalg.LinAlgError:
        return None
    if not upper.diagonal(0, 2, 3).prod(axis=2).min() > MIN_KEPT_VOLUME:
        return None
    residuals = rows[:, width:].mT - q.mT @ projected
    residuals = residuals.reshape(batch, segments, height, -1).swapaxes(0, 1)[:k]
    shares = _solve_transposed(upper, held @ residuals)
    lost = np.einsum("kbrc,kbrc->kbc", residuals, residuals)
    lost += np.einsum("kbwc,kbwc->kbc", shares, shares)
    train = np.zeros((k + 1, *whole.shape))
    np.matmul(upper, whole[:, :width], out=train[:k, :, :width])
    train[:k, :, :width, width:] -= shares
    # This difference can cancel, but a training norm only tells whether the fit is nearly exact.
    train[:k, :, width, width:] = np.sqrt(np.maximum(whole[:, width, width:] ** 2 - lost, 0.0))
    train[k] = whole
    return train.reshape(-1, width + 1, columns)


def _solve_transposed(upper: Floats, b: Floats) -> Floats:
    """Solve `Uᵀ z = b` in place, for a stack of triangles. LAPACK would take them one by one."""
    for i in range(b.shape[-2]):
        b[..., i, :] -= (upper[..., None, :i, i] @ b[..., :i, :])[..., 0, :]
        b[..., i, :] /= upper[..., i, i, None]
    return b


@lru_cache(maxsize=8)
def _padding(bounds: tuple[tuple[int, ...], ...]) -> tuple[Indexes, Flags | None, Indexes]:
    """Lay out folds with these `bounds` as (batch, segments, rows), all of one height.

    Return their places in each order, which of those are real, and the sizes of the folds.
    """
    starts, sizes = np.array(bounds)[:, :-1, None], np.diff(bounds)[..., None]
    held_out = read_only(sizes[:, :-1, 0].T.flatten())
    if not sizes[:, -1].any():  # no segment is needed for the rows that no fold holds out
        starts, sizes = starts[:, :-1], sizes[:, :-1]
    offsets = np.arange(sizes.max())
    is_real = read_only(offsets < sizes).reshape(len(bounds), -1).squeeze()
    places = read_only((starts + offsets) % sizes.sum(axis=1, keepdims=True))
    return places, None if is_real.all() else is_real, held_out


@lru_cache(maxsize=64)
def _training_mask(k: int, height: int, rows: int) -> Floats:
    """Return 0 where a fold holds out a row, and else 1. "Fold" `k` holds out nothing."""
    segment = np.arange(rows) // height
    is_held = (segment == np.arange(k + 1)[:, None]) & (segment < k)
    return read_only(np.where(is_held, 0.0, 1.0)[:, None, None])
