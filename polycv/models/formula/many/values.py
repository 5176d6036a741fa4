"""One formula at the parameters of many curves."""

from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, thinned
from polycv.core.dataset import Dataset
from polycv.models.formula.formula import Formula
from polycv.models.formula.search.batch import SAME_NORM

# A batch's values are checked against the function's own on this many curves.
CHECKED = 6


@attrs.frozen(eq=False)
class Formulas:
    """`points` has a row for each curve, with NaN if it has no fit.

    A function that `broadcasts` is called once for all the curves, if a sample of them bears that
    out. Any other is called once for each.
    """

    formula: Formula
    points: Floats
    broadcasts: bool

    def __call__(self, x: Floats) -> Floats:
        """Return every curve's values at a batch's x, which is one row for all or a row each."""
        if x.ndim == 1 + (self.formula.layout.columns > 1):
            x = x[..., None, :]
        return self.at(np.arange(len(self.points)), x)

    def on(self, batch: Dataset) -> Floats:
        """Return the values at a padded `batch`'s rows. The padding repeats each curve's last."""
        assert batch.counts is not None
        if self.formula.expression:
            return self(batch.x)
        values = self(np.where(batch.is_real, batch.x, np.nan))
        lasts = np.take_along_axis(values, batch.counts[:, None] - 1, axis=1)
        return np.where(batch.is_real, values, lasts)

    @np.errstate(all="ignore")
    def at(self, curves: Indexes, x: Floats) -> Floats:
        """Evaluate each of `curves` at its row of `x`, which is (curves, n) after any columns.

        An x that is NaN, as padding should be, is no part of its curve.
        """
        points = self.points[curves]
        is_gap = np.isnan(x).any(axis=tuple(range(x.ndim - 2))) | np.isnan(points[:, :1])
        if self.broadcasts and self.formula.expression:
            return self._at_once(points, x, is_gap)
        if self.broadcasts:
            with suppress(Exception):  # the calls for each curve will raise whatever matters
                values = self._at_once(points, x, is_gap)
                if self._agree(values, points, x, is_gap):
                    return values
        return self._in_turn(points, x, is_gap, np.arange(len(points)))

    def _at_once(self, points: Floats, x: Floats, is_gap: Flags) -> Floats:
        values = self.formula.broadcast(x.swapaxes(-1, -2), list(points.T.copy()))
        return np.where(is_gap, np.nan, np.broadcast_to(values, is_gap.shape[::-1]).T)

    def _in_turn(self, points: Floats, x: Floats, is_gap: Flags, places: Indexes) -> Floats:
        each = np.full((len(places), x.shape[-1]), np.nan)
        x = np.broadcast_to(x, (*x.shape[:-2], *is_gap.shape))
        for values, place in zip(each, places.tolist(), strict=True):
            if (rows := ~is_gap[place]).any():
                values[rows] = self.formula(x[..., place, rows], points[place])
        return each

    def _agree(self, values: Floats, points: Floats, x: Floats, is_gap: Flags) -> bool:
        """Whether a sample of the curves get the same `values` alone."""
        counts = np.count_nonzero(~is_gap, axis=1)
        present = np.flatnonzero(counts)
        places = present[sample_to_check(counts[present])]
        alone = self._in_turn(points, x, is_gap, places)
        return np.allclose(values[places], alone, SAME_NORM, 0, equal_nan=True)


def sample_to_check(counts: Indexes) -> Indexes:
    """Pick the curves on which to check a batch's values: a spread, and the one most padded.

    A function that uses the mean of x, say, would see the padding and the other curves.
    """
    spread = np.arange(len(counts))[thinned(len(counts), CHECKED)]
    return np.unique([*spread, counts.argmin()])
