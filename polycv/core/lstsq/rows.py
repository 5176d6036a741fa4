"""The streaming source: rows in memory, which are reduced a block at a time."""

from collections.abc import Iterator
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.folds import Folds, Split
from polycv.core.lstsq.design import Design, Terms, TooFewDistinctX
from polycv.core.lstsq.factors import merge_outside, reduce
from polycv.core.lstsq.segments import factor_rows, factor_segments
from polycv.core.lstsq.source import FoldFactors

# This many rows show the shape of x well enough to make a design.
SAMPLE_SIZE = 2000
# The solutions for one batch of folds hold about this many numbers, which bounds memory in k.
BATCH_ENTRIES = 1 << 17
# Batches cost a second pass over the rows, which fewer folds than this would not repay.
MIN_BATCH_FOLDS = 16


@attrs.frozen
class Rows:
    """A dataset, and the terms that are fitted to it."""

    data: Dataset
    terms: Terms

    @property
    def extent(self) -> Extent:
        """The number of rows, and the sizes of their values."""
        return self.data.extent

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield a design from a sample of the rows, where that saves time, then one from all."""
        data, terms = self.data, self.terms
        if len(data) < 2 * SAMPLE_SIZE:
            yield terms.design(data, data.extent, degree)
            return
        with suppress(TooFewDistinctX):
            yield terms.design(data.take(terms.sample_rows(data, degree)), data.extent, degree)
        yield self._design_from(np.arange(len(data), dtype=np.int32), degree, None)

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows, or that of each curve of a padded batch."""
        data = self.data
        if data.is_padded:
            matrices = design.matrix(data, slice(None), data.is_real).transpose(1, 2, 0)
            return reduce(np.pad(matrices, ((0, 0), (0, 1), (0, 0))), design.width)
        return factor_rows(data, design)

    def folded(self, split: Split) -> list["FoldedRows"]:
        """Return the rows as each part of `split` divides them."""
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
        """Whether each fold trains on all the rows that it does not hold out."""
        return self.folds.complete

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""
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
        return (
            merge_outside(segments, gap_start, gap_stop),
            _stack(segments, start, stop),
            spans[2] - spans[1],
        )


def _stack(segments: Floats, start: Indexes, stop: Indexes) -> Floats:
    """Stack `segments[start[i]:stop[i]]` for each `i`. Gaps can cut a test set into a few."""
    most = (stop - start).max()
    if most <= 1:
        return segments[start]
    picks = start[:, None] + np.arange(most)
    stacked: Floats = (
        segments.take(picks, axis=0, mode="clip") * (picks < stop[:, None])[..., None, None]
    )
    return stacked.reshape(len(start), -1, segments.shape[2])
