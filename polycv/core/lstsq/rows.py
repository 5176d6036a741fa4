"""The streaming source: rows in memory, which are reduced a block at a time."""

from collections.abc import Iterator
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks, ceil_div
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.folds import Folds, Split
from polycv.core.lstsq.design import MAX_ENTRY, Design, FoldFactors, Terms, TooFewDistinctX, capped
from polycv.core.lstsq.factors import (
    MIN_GRAM_COLUMNS,
    from_gram_matrices,
    merge,
    merge_outside,
    reduce,
)
from polycv.core.lstsq.wide import gram_matrix

# This many rows show the shape of x well enough to make a design.
SAMPLE_SIZE = 2000
# The solutions for one batch of folds hold about this many numbers, which bounds memory in k.
BATCH_ENTRIES = 1 << 17
# A batch has at least this many folds, since batching costs a second pass over the rows.
MIN_BATCH_FOLDS = 16
# Segments up to this long are padded to one length and handled together.
MAX_PADDED_ROWS = 1024
# A block holds at most about this many numbers, however many degrees and curves there are.
BLOCK_ENTRIES = 1 << 17
# A block has at least this many rows all the same, or making its columns would be mostly overhead.
MIN_BLOCK_ROWS = 1024


@attrs.frozen
class Rows:
    """A dataset, and the terms that are fitted to it."""

    data: Dataset
    terms: Terms

    @property
    def extent(self) -> Extent:
        return self.data.extent

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield a design from a sample of the rows, where that saves time, then one from all."""
        data, terms = self.data, self.terms
        if len(data) < 2 * SAMPLE_SIZE:
            yield terms.design(data, data.extent, degree)
            return
        with suppress(TooFewDistinctX):
            yield terms.sample_design(data, degree)
        yield self._design_from(np.arange(len(data), dtype=np.int32), degree, None)

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows, or that of each curve of a padded batch."""
        data = self.data
        if data.is_padded:
            matrices = design.matrix(data, slice(None), data.is_real).transpose(1, 2, 0)
            return reduce(np.pad(matrices, ((0, 0), (0, 1), (0, 0))), design.width)
        return factor_rows(data, design)

    def folded(self, split: Split) -> list["FoldedRows"]:
        return [FoldedRows(self.data, self.terms, folds) for folds in split.parts]

    def _design_from(self, rows: Indexes, degree: int, fold: int | None) -> Design:
        sample = self.data.take(self.terms.shortlist(self.data, rows, degree))
        return self.terms.design(sample, self.extent, degree, fold)


@attrs.frozen
class FoldedRows(Rows):
    """A dataset and its folds."""

    folds: Folds

    def __len__(self) -> int:
        return len(self.folds)

    @property
    def complete(self) -> bool:
        return self.folds.complete

    def training_design(self, degree: int, fold: int) -> Design:
        return self._design_from(self.folds.train(fold), degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds` from one pass, or from two if there are several batches."""
        size = max(MIN_BATCH_FOLDS, BATCH_ENTRIES // (design.width**2 * len(self.data.y)))
        everything = 0, len(self.folds.order)
        if len(folds) <= size:
            yield FoldFactors(folds, *self._split(design, self.folds.spans(folds), everything))
            return
        # The folds of a batch all train on the rows outside one window. Those are merged first.
        batches = [folds[block] for block in blocks(len(folds), size)]
        starts = self.folds.spans(folds[::size])[0]
        stops = self.folds.spans(np.array([batch[-1] for batch in batches]))[3]
        shared, _, _ = self._split(design, np.array((starts, starts, starts, stops)), everything)
        for batch, outer, start, stop in zip(batches, shared, starts, stops, strict=True):
            inner, test, sizes = self._split(design, self.folds.spans(batch), (start, stop))
            both = np.concatenate((inner, np.broadcast_to(outer, inner.shape)), axis=1)
            yield FoldFactors(batch, reduce(both, design.width), test, sizes)

    def _split(
        self, design: Design, spans: Indexes, window: tuple[int, int]
    ) -> tuple[Floats, Floats, Indexes]:
        """Return each span's training factor within `window`, and its test factor and size."""
        cuts = np.array(sorted({*spans.ravel().tolist(), *window}))
        gap_start, start, stop, gap_stop = cuts.searchsorted(spans)
        sizes = cuts[1:] - cuts[:-1]
        # No fold looks at the rows between the last held-out one and the first after a gap.
        sizes[stop[-1] : gap_stop[0]] = 0
        segments = factor_segments(self.data, design, self.folds.order, cuts[:-1], sizes)
        train = merge_outside(segments, gap_start, gap_stop)
        return train, _stack(segments, start, stop), spans[2] - spans[1]


def _stack(segments: Floats, start: Indexes, stop: Indexes) -> Floats:
    """Stack `segments[start[i]:stop[i]]` for each `i`. Gaps can cut a test set into a few."""
    most = (stop - start).max()
    if most <= 1:
        return segments[start]
    picks = start[:, None] + np.arange(most)
    is_inside = (picks < stop[:, None])[..., None, None]
    stacked: Floats = segments.take(picks, axis=0, mode="clip") * is_inside
    return stacked.reshape(len(start), -1, segments.shape[2])


def block_length(columns: int) -> int:
    """Return how many rows of this many `columns` to multiply at once."""
    return max(BLOCK_ENTRIES // columns, MIN_BLOCK_ROWS)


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

    def cut(start: int, size: int, length: int) -> Iterator[Indexes | slice]:
        for block in blocks(start + size, length, start):
            yield block if order is None else order[block]

    def long_segment(start: int, size: int) -> Floats:
        if size > block_length(columns) and columns == design.width + 1 >= MIN_GRAM_COLUMNS:
            # A block of sorted x is too narrow for a Gram matrix of its own, so all share one.
            matrices = (
                design.matrix(data, rows) for rows in cut(start, size, block_length(columns))
            )
            if (whole := from_gram_matrices(gram_matrix(matrices, columns)[None])) is not None:
                return whole.reshape(columns, columns)
        # Blocks of even length, so that the last one is not shorter than a factor.
        step = ceil_div(size, ceil_div(size, block_rows))
        parts = [_reduce_rows(data, design, rows) for rows in cut(start, size, step)]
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
