"""The source for rows that are in memory."""

from collections.abc import Iterator
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.design import (
    SAMPLE,
    Design,
    TooFewDistinctX,
    choose_frame,
    sample_rows,
    shortlist,
)
from polycv.core.lstsq.factors import merge_outside, reduce
from polycv.core.lstsq.segments import factor_segments
from polycv.core.lstsq.source import FoldFactors

# The solutions for one batch of folds hold about this many numbers, which bounds memory in k.
BATCH_ENTRIES = 1 << 17
SMALLEST_BATCH = 16


@attrs.frozen
class Rows:
    """A dataset, and whether its fits must pass through the origin."""

    data: Dataset
    through_origin: bool = False

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield a design from a sample of the rows, where that saves time, then one from all."""
        data = self.data
        if len(data) < 2 * SAMPLE:
            yield choose_frame(data, data.extent, degree, self.through_origin)
            return
        with suppress(TooFewDistinctX):
            sample = data.take(sample_rows(data, degree, self.through_origin))
            yield choose_frame(sample, data.extent, degree, self.through_origin)
        yield self._frame_from(np.arange(len(data), dtype=np.int32), degree, None)

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows."""
        whole: Floats = factor_segments(
            self.data, design, None, *np.array([[0], [len(self.data)]])
        )[0]
        return whole

    def _frame_from(self, rows: Indexes, degree: int, fold: int | None) -> Design:
        sample = self.data.take(shortlist(self.data, rows, degree, self.through_origin))
        return choose_frame(sample, self.data.extent, degree, self.through_origin, fold)


@attrs.frozen
class FoldedRows(Rows):
    """A dataset and its folds."""

    folds: Folds = attrs.field(kw_only=True)

    def __len__(self) -> int:
        return len(self.folds)

    @property
    def complete(self) -> bool:
        """Whether each fold trains on all the rows that it does not hold out."""
        return self.folds.complete

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""
        return self._frame_from(self.folds.train(fold), degree, fold)

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds` from one pass, or from two if there are several batches."""
        size = max(SMALLEST_BATCH, BATCH_ENTRIES // (design.width**2 * len(self.data.y)))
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
        """Return each span's training factor within `window`, its test factor and its test size."""
        cuts = np.array(sorted({*spans.ravel().tolist(), *window}))
        pause, start, stop, resume = cuts.searchsorted(spans)
        sizes = cuts[1:] - cuts[:-1]
        # No fold looks at the rows between the last held-out one and the first to resume training.
        sizes[stop[-1] : resume[0]] = 0
        cells = factor_segments(self.data, design, self.folds.order, cuts[:-1], sizes)
        return merge_outside(cells, pause, resume), _stack(cells, start, stop), spans[2] - spans[1]


def _stack(cells: Floats, start: Indexes, stop: Indexes) -> Floats:
    """Stack `cells[start[i]:stop[i]]` for each `i`. Gaps can cut a test set into a few cells."""
    most = (stop - start).max()
    if most <= 1:
        return cells[start]
    picks = start[:, None] + np.arange(most)
    stacked: Floats = (
        cells.take(picks, axis=0, mode="clip") * (picks < stop[:, None])[..., None, None]
    )
    return stacked.reshape(len(start), -1, cells.shape[2])
