"""Triangular factors: a few rows that stand for many in any least-squares problem.

For `width` basis columns a factor has `width + 1` rows: `[R | Qᵀy]`, and under it `[0 | ρ]`, where
ρ is each curve's residual norm. For every `w`, `‖factor @ [w, -1]‖` equals the same norm over the
original rows. Factors merge by stacking and reducing again, which subtracts nothing.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dgeqrf, dpocon

from polycv.core.arrays import EXACT_RESIDUAL, Floats, Indexes, ceil_div, read_only

# Above this many entries OpenBLAS runs the unblocked QR on several threads, and it slows down, so
# a larger matrix is cut into pieces of this size.
MAX_UNBLOCKED_ENTRIES = 8192
# With more columns the pieces would be too short to shrink much. Such wide work starts threads, so
# it all goes to NumPy's LAPACK: SciPy's has threads of its own, and the two sets would compete.
MAX_UNBLOCKED_COLUMNS = 32
# Up to this condition, y included, a Gram matrix changes no score by more than about 1e-7, even
# where a far row that is held out magnifies its rounding.
MAX_GRAM_CONDITION = 2e3
# With fewer columns than this, factoring the Gram matrix is hardly quicker than QR.
MIN_GRAM_COLUMNS = 20
# A Gram matrix is refused if a diagonal entry is below this, as its squares may have underflowed.
MIN_GRAM_DIAGONAL = 1e-200
# Equal rows round the same way, so their errors add up over a long QR. That matters only for an
# exact fit, which is reduced in pieces of this many rows.
EXACT_PIECE_ROWS = 128
# Up to this many factors, stacking them all for each fold costs less than a tree.
MAX_STACKED_FACTORS = 16


def reduce(stack: Floats, width: int) -> Floats:
    """Return the factor of each matrix in `stack`, which is used up.

    `stack` has shape (matrices, rows, width + curves), with more than `width` rows.
    """
    _, rows, columns = stack.shape
    if rows <= EXACT_PIECE_ROWS:
        return _reduce_whole(stack, width)
    is_wide = columns == width + 1 >= MIN_GRAM_COLUMNS
    if is_wide and (factors := from_gram_matrices(stack.mT @ stack)) is not None:
        return factors
    short = max(EXACT_PIECE_ROWS, 4 * width)
    if rows > short and _fits_exactly(stack[:1, :short], width):
        return _reduce_pieces(stack, width, short)
    if columns == width + 1 and columns <= MAX_UNBLOCKED_COLUMNS:
        return _reduce_pieces(stack, width, MAX_UNBLOCKED_ENTRIES // columns)
    return _reduce_whole(stack, width)


def _fits_exactly(stack: Floats, width: int) -> bool:
    residual_norms = _reduce_whole(stack.copy(), width)[0, -1, width:]
    return bool(min(map(abs, residual_norms.tolist())) < EXACT_RESIDUAL)


def _reduce_pieces(stack: Floats, width: int, height: int) -> Floats:
    count, rows, columns = stack.shape
    while (pieces := ceil_div(rows, height)) > 1:
        cut = rows - rows % pieces
        # One copy both cuts the pieces and puts them in the column-major order of LAPACK.
        cut_up = stack[:, :cut].reshape(count, pieces, -1, columns).mT.copy()
        tops = _reduce_whole(cut_up.reshape(count * pieces, columns, -1).mT, width)
        stack = np.concatenate((tops.reshape(count, -1, columns), stack[:, cut:]), axis=1)
        rows = stack.shape[1]
    return _reduce_whole(stack, width)


def _reduce_whole(stack: Floats, width: int) -> Floats:
    count, rows, columns = stack.shape
    if columns > width + 1:
        return _reduce_many_curves(stack, width)
    if columns > MAX_UNBLOCKED_COLUMNS and rows * columns > MAX_UNBLOCKED_ENTRIES:
        return np.asarray(np.linalg.qr(stack, mode="r"))
    # LAPACK overwrites a column-major matrix with R, and with reflectors below it.
    matrices = np.ascontiguousarray(stack.mT).mT
    for i in range(count):
        dgeqrf(matrices[i], columns, True)
    return matrices[:, :columns] * _upper_triangle(columns)


def from_gram_matrices(grams: Floats) -> Floats | None:
    """Return Cholesky factors, which are quicker than QR, if squaring the condition is harmless."""
    squares = grams.diagonal(axis1=1, axis2=2)
    try:
        factors = np.asarray(np.linalg.cholesky(grams, upper=True), np.float64)
    except np.linalg.LinAlgError:
        return None
    # The transposes are lower triangles in LAPACK's order, which saves it a copy.
    scaled = (factors / np.sqrt(squares[:, None])).mT
    least = np.min([dpocon(factor, 1.0, "L")[0] for factor in scaled])
    is_harmless = squares.min() > MIN_GRAM_DIAGONAL and least * MAX_GRAM_CONDITION**2 >= 1
    return factors if is_harmless else None


@lru_cache(maxsize=32)
def _upper_triangle(size: int) -> Floats:
    return read_only(np.tri(size).T)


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


def merge_outside(factors: Floats, start: Indexes, stop: Indexes) -> Floats:
    """Merge `factors[:start[i]]` with `factors[stop[i]:]`, for each `i`.

    Neighbouring folds leave out nearly the same pairs of factors, so each level of the recursion
    has half the work of the one before, and the cost is linear.
    """
    count, rows, columns = factors.shape
    if count <= MAX_STACKED_FACTORS:
        place = np.arange(count)
        kept = (place < start[:, None]) | (place >= stop[:, None])
        if rows == columns >= MIN_GRAM_COLUMNS:
            grams = np.tensordot(kept, factors.mT @ factors, axes=1)
            if (merged := from_gram_matrices(grams)) is not None:
                return merged
        stack = factors * kept[:, :, None, None]
        return reduce(stack.reshape(len(start), -1, columns), rows - 1)
    factors = _padded_to_even(factors)
    # Each window of whole pairs is coded as one number, so that equal windows are merged once.
    windows, which = np.unique(start // 2 * count + (stop + 1) // 2, return_inverse=True)
    pairs = merge_outside(_merge_pairs(factors), *np.divmod(windows, count))
    # An odd end cuts a pair in two, and leaves one of its factors to add.
    before = np.where((start % 2 == 1)[:, None, None], factors[start - 1], 0.0)
    after = np.where((stop % 2 == 1)[:, None, None], factors[stop % len(factors)], 0.0)
    return reduce(np.concatenate((pairs[which], before, after), axis=1), rows - 1)


def _padded_to_even(factors: Floats) -> Floats:
    """Append a factor of zeros, which stands for no rows, if the count is odd."""
    count, rows, columns = factors.shape
    return np.concatenate((factors, np.zeros((count % 2, rows, columns))))


def _merge_pairs(factors: Floats) -> Floats:
    """Merge `factors[2 * i]` with `factors[2 * i + 1]`, for each `i`."""
    _, rows, columns = factors.shape
    return reduce(factors.reshape(-1, 2 * rows, columns).copy(), rows - 1)
