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


def factor_segments(
    data: Dataset, design: Design, order: Indexes | None, starts: Indexes, sizes: Indexes
) -> Floats:
    """Return the factor of each `order[start:start + size]`. No order means that of the rows."""

    def reduced(rows: Indexes | slice, real: Flags | None = None) -> Floats:
        rows = rows if order is None else order[rows]
        factors = _reduce_matrix(design.matrix(data, rows), design.width, real)
        if np.count_nonzero(np.abs(factors) <= MAX_ENTRY) < factors.size:
            factors = _reduce_matrix(capped(design.matrix(data, rows)), design.width, real)
        return factors

    def short_segments(starts: Indexes, sizes: Indexes) -> Floats:
        offsets = np.arange(max(*sizes.tolist(), design.width + 1))
        real = offsets < sizes[:, None]
        return reduced(np.where(real, starts[:, None] + offsets, 0).ravel(), real)

    def long_segment(start: int, size: int) -> Floats:
        # Blocks of even length, so that the last one is not shorter than a factor.
        step = ceil_div(size, ceil_div(size, block_rows))
        parts = [reduced(block) for block in blocks(start + size, step, start)]
        return parts[0][0] if len(parts) == 1 else merge(np.concatenate(parts))

    columns = design.width + len(data.y)
    # A block must be a few times as long as its factor, or reducing it would gain nothing.
    padded_rows = max(MAX_PADDED_ROWS, 4 * design.width)
    block_rows = max(2 * padded_rows, min(BLOCK, BLOCK_ENTRIES // columns))
    if len(sizes) == 1 and sizes[0] > design.width:
        return long_segment(int(starts[0]), int(sizes[0]))[None]
    longest = max(sizes.tolist())
    if longest <= padded_rows and longest * len(sizes) <= block_rows:
        return short_segments(starts, sizes)
    factors = np.empty((len(sizes), design.width + 1, columns))
    short = np.flatnonzero(sizes <= padded_rows)
    for block in blocks(len(short), block_rows // int(sizes[short].max(initial=1))):
        factors[short[block]] = short_segments(starts[short[block]], sizes[short[block]])
    for segment in np.flatnonzero(sizes > padded_rows):
        factors[segment] = long_segment(int(starts[segment]), int(sizes[segment]))
    return factors


def _reduce_matrix(matrix: Floats, width: int, real: Flags | None) -> Floats:
    """Reduce one segment, or several side by side where `real` marks what is not padding."""
    if real is None:
        return reduce(matrix.T[None], width)
    segments = matrix.reshape(len(matrix), *real.shape)
    segments *= np.where(real, 1.0, 0.0)
    return reduce(segments.transpose(1, 2, 0), width)
