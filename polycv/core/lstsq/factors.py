"""Triangular factors: a few rows that stand for many in any least-squares problem.

For `width` basis columns a factor has `width + 1` rows: `[R | Qᵀy]`, and under it `[0 | ρ]`, where
ρ is each curve's residual norm. For every `w`, `‖factor @ [w, -1]‖` equals the same norm over the
original rows. Factors merge by stacking and reducing again, which subtracts nothing.
"""

import numpy as np
from scipy.linalg.lapack import dgeqrf, dgeqrt

from polycv.core.arrays import MAX_DEGREE, Floats, Indexes
from polycv.core.record import read_only

UPPER = read_only(np.triu(np.ones((MAX_DEGREE + 2, MAX_DEGREE + 2))))
# Above this many entries OpenBLAS runs the unblocked QR on several threads, and it slows down.
UNBLOCKED = 8192
# A larger matrix is cut into pieces of that size. With more columns than this, the pieces would be
# too short to shrink much, and the blocked QR is faster, on panels of the given width.
NARROW = 32
PANEL = 8
# Equal rows round the same way, so a long sum of them drifts by many roundings. That shows only if
# y, whose unit is its peak, fits to within `EXACT`. Such rows are reduced in `SHORT` pieces.
EXACT = 1e-10
SHORT = 128
# Up to this many factors, stacking them all for each fold costs less than a tree.
FEW = 16


def reduce(stack: Floats, width: int) -> Floats:
    """Return the factor of each matrix in `stack`, which is used up.

    `stack` has shape (matrices, rows, width + curves), with more than `width` rows.
    """
    _, rows, columns = stack.shape
    short = max(SHORT, 4 * width)
    if rows > short and _fits_exactly(stack[:1, :short], width):
        return _reduce_pieces(stack, width, short)
    if columns == width + 1 and columns <= NARROW:
        return _reduce_pieces(stack, width, UNBLOCKED // columns)
    return _reduce_whole(stack, width)


def _fits_exactly(stack: Floats, width: int) -> bool:
    residual_norms = _reduce_whole(stack.copy(), width)[0, -1, width:]
    return bool(min(map(abs, residual_norms.tolist())) < EXACT)


def _reduce_pieces(stack: Floats, width: int, height: int) -> Floats:
    count, rows, columns = stack.shape
    while (pieces := -(-rows // height)) > 1:
        cut = rows - rows % pieces
        tops = _reduce_whole(stack[:, :cut].reshape(count * pieces, -1, columns), width)
        stack = np.concatenate((tops.reshape(count, -1, columns), stack[:, cut:]), axis=1)
        rows = stack.shape[1]
    return _reduce_whole(stack, width)


def _reduce_whole(stack: Floats, width: int) -> Floats:
    count, rows, columns = stack.shape
    if columns > width + 1:
        return _reduce_many_curves(stack, width)
    blocked = columns > NARROW and rows * columns > UNBLOCKED
    factors = np.empty((count, columns, columns))
    for i, matrix in enumerate(stack):
        if blocked:
            factors[i] = dgeqrt(PANEL, matrix, overwrite_a=True)[0][:columns]
        else:
            factors[i] = dgeqrf(matrix, lwork=columns, overwrite_a=True)[0][:columns]
    factors *= UPPER[:columns, :columns]
    return factors


def _reduce_many_curves(stack: Floats, width: int) -> Floats:
    """Factor the basis alone and project the curves on it, at a cost linear in the curves."""
    q, r = np.linalg.qr(stack[:, :, :width])
    y = stack[:, :, width:]
    factors = np.zeros((len(stack), width + 1, stack.shape[2]))
    factors[:, :width, :width] = r
    factors[:, :width, width:] = q.swapaxes(1, 2) @ y
    y -= q @ factors[:, :width, width:]
    factors[:, width, width:] = np.sqrt(np.einsum("srt,srt->st", y, y))
    return factors


def merge(factors: Floats) -> Floats:
    """Return the one factor that stands for all of `factors`."""
    _, rows, columns = factors.shape
    merged: Floats = reduce(factors.reshape(1, -1, columns).copy(), rows - 1)[0]
    return merged


def merge_outside(factors: Floats, pause: Indexes, resume: Indexes) -> Floats:
    """Merge `factors[:pause[i]]` with `factors[resume[i]:]`, for each `i`.

    Neighbouring folds leave out nearly the same pairs of factors, so each level of the recursion
    has half the work of the one before, and the cost is linear.
    """
    count, rows, columns = factors.shape
    if count <= FEW:
        place = np.arange(count)
        kept = (place < pause[:, None]) | (place >= resume[:, None])
        stack = factors * kept[:, :, None, None]
        return reduce(stack.reshape(len(pause), -1, columns), rows - 1)
    factors = _even(factors)
    coarse, which = np.unique(pause // 2 * count + (resume + 1) // 2, return_inverse=True)
    pairs = merge_outside(_merge_pairs(factors), *np.divmod(coarse, count))
    # An odd end cuts a pair in two, and leaves one of its factors to add.
    before = factors[pause - 1] * (pause % 2)[:, None, None]
    after = factors[resume % len(factors)] * (resume % 2)[:, None, None]
    return reduce(np.concatenate((pairs[which], before, after), axis=1), rows - 1)


def _even(factors: Floats) -> Floats:
    return np.concatenate((factors, np.zeros((len(factors) % 2, *factors.shape[1:]))))


def _merge_pairs(factors: Floats) -> Floats:
    _, rows, columns = factors.shape
    return reduce(factors.reshape(-1, 2 * rows, columns).copy(), rows - 1)
