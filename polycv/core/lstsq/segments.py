"""The pass over the data: consecutive segments of the rows, each reduced to its factor."""

import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks, ceil_div
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import MAX_ENTRY, Design, capped
from polycv.core.lstsq.factors import merge, reduce

# Segments up to this long are padded to one length and handled together.
MAX_PADDED_ROWS = 1024
# A block holds at most about this many numbers, however many degrees and curves there are.
BLOCK_ENTRIES = 1 << 17


def factor_rows(data: Dataset, design: Design) -> Floats:
    """Return the factor of all the rows."""
    if design.width < len(data) <= MAX_PADDED_ROWS:
        return _reduce_rows(data, design, slice(None))
    return factor_segments(data, design, None, np.array([0]), np.array([len(data)]))


def factor_segments(
    data: Dataset, design: Design, order: Indexes | None, starts: Indexes, sizes: Indexes
) -> Floats:
    """Return the factor of each `order[start:start + size]`. No order means that of the rows."""

    def short_segments(starts: Indexes, sizes: Indexes) -> Floats:
        offsets = np.arange(max(*sizes.tolist(), design.width + 1))
        is_real = offsets < sizes[:, None]
        places = np.where(is_real, starts[:, None] + offsets, 0).ravel()
        return _reduce_rows(data, design, places if order is None else order[places], is_real)

    def long_segment(start: int, size: int) -> Floats:
        # Blocks of even length, so that the last one is not shorter than a factor.
        step = ceil_div(size, ceil_div(size, block_rows))
        parts = [
            _reduce_rows(data, design, block if order is None else order[block])
            for block in blocks(start + size, step, start)
        ]
        return parts[0][0] if len(parts) == 1 else merge(np.concatenate(parts))

    columns = design.width + len(data.y)
    # A block must be a few times as long as its factor, or reducing it would gain nothing.
    padded_rows = max(MAX_PADDED_ROWS, 4 * design.width)
    block_rows = max(2 * padded_rows, min(BLOCK, BLOCK_ENTRIES // columns))
    factors = np.empty((len(sizes), design.width + 1, columns))
    short = np.flatnonzero(sizes <= padded_rows)
    for block in blocks(len(short), block_rows // int(sizes[short].max(initial=1))):
        factors[short[block]] = short_segments(starts[short[block]], sizes[short[block]])
    for segment in np.flatnonzero(sizes > padded_rows):
        factors[segment] = long_segment(int(starts[segment]), int(sizes[segment]))
    return factors


def _reduce_rows(
    data: Dataset, design: Design, rows: Indexes | slice, is_real: Flags | None = None
) -> Floats:
    """Reduce one segment, or one for each row of `is_real`, which marks what is not padding."""

    def reduced(matrix: Floats) -> Floats:
        if is_real is None:
            return reduce(matrix.T[None], design.width)
        segments = matrix.reshape(len(matrix), *is_real.shape)
        segments *= np.where(is_real, 1.0, 0.0)
        return reduce(segments.transpose(1, 2, 0), design.width)

    factors = reduced(design.matrix(data, rows))
    has_overflowed = np.count_nonzero(np.abs(factors) <= MAX_ENTRY) < factors.size
    return reduced(capped(design.matrix(data, rows))) if has_overflowed else factors
