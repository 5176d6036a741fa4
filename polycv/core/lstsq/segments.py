"""The pass over the data: stretches of rows, called cells, each reduced to its factor."""

import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks
from polycv.core.dataset import Dataset
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import merge, reduce

# RawArray up to this long are padded to one length and handled together.
SHORT = 1024
# A block holds at most about this many numbers, however many degrees and curves there are.
BLOCK_ENTRIES = 1 << 17
# Far from the nodes a column can overflow. Capped here it still squares to infinity, which is the
# right score for that degree, and it puts no NaN into the lower degrees.
CAP = 2.0**900


def capped_matrix(data: Dataset, frame: Design, rows: Indexes | slice) -> Floats:
    """Return `frame.design`, with no entry beyond `CAP`."""
    return np.fmax(np.fmin(frame.matrix(data, rows), CAP), -CAP)


def factor_segments(
    data: Dataset, frame: Design, order: Indexes | None, starts: Indexes, sizes: Indexes
) -> Floats:
    """Return the factor of `order[start:start + size]` for each cell. No order means row order."""

    def reduced(rows: Indexes | slice, real: Flags | None = None) -> Floats:
        rows = rows if order is None else order[rows]
        factors = _reduce_design(frame.matrix(data, rows), frame.width, real)
        if np.count_nonzero(np.abs(factors) <= CAP) < factors.size:
            factors = _reduce_design(capped_matrix(data, frame, rows), frame.width, real)
        return factors

    def short_cells(starts: Indexes, sizes: Indexes) -> Floats:
        offsets = np.arange(max(*sizes.tolist(), frame.width + 1))
        real = offsets < sizes[:, None]
        return reduced(((starts[:, None] + offsets) * real).ravel(), real)

    def long_cell(start: int, size: int) -> Floats:
        # Blocks of even length, so that the last one is not shorter than a factor.
        step = -(-size // -(-size // length))
        parts = [reduced(block) for block in blocks(start + size, step, start)]
        return parts[0][0] if len(parts) == 1 else merge(np.concatenate(parts))

    columns = frame.width + len(data.y)
    length = min(BLOCK, max(SHORT, BLOCK_ENTRIES // columns))
    if len(sizes) == 1 and sizes[0] > frame.width:
        return long_cell(int(starts[0]), int(sizes[0]))[None]
    longest = max(sizes.tolist())
    if longest <= SHORT and longest * len(sizes) <= length:
        return short_cells(starts, sizes)
    factors = np.empty((len(sizes), frame.width + 1, columns))
    short = np.flatnonzero(sizes <= SHORT)
    for block in blocks(len(short), length // int(sizes[short].max(initial=1))):
        factors[short[block]] = short_cells(starts[short[block]], sizes[short[block]])
    for cell in np.flatnonzero(sizes > SHORT):
        factors[cell] = long_cell(int(starts[cell]), int(sizes[cell]))
    return factors


def _reduce_design(design: Floats, width: int, real: Flags | None) -> Floats:
    """Reduce one cell, or several side by side where `real` marks the rows that are not padding."""
    if real is None:
        return reduce(design.T[None], width)
    cells = design.reshape(len(design), *real.shape)
    cells *= real
    return reduce(cells.transpose(1, 2, 0), width)
