"""What candidates are scored on, and their held-out errors in the form that every rule reads."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol, Self, runtime_checkable

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, read_only
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels, Ordered
from polycv.core.lstsq.design import Source

# Scores this close differ only by the rounding of their own sums.
TIE = 1e-12
NO_GAIN = read_only(np.zeros((1, 1)))


@attrs.frozen(eq=False)
class Sample:
    """`split` numbers the rows of `data`, which is `ordered.data` under the default folds.

    Partitioned rows are a `Source`, and have no `ordered` form.
    """

    data: Dataset | Source
    levels: Levels
    split: Split
    ordered: Ordered | None = None
    partitioned_log_sigma: float = 0.0

    @property
    def log_sigma(self) -> float:
        """The sum of the logarithms of sigma, which a likelihood needs."""
        return self.data.log_sigma if isinstance(self.data, Dataset) else self.partitioned_log_sigma

    @property
    def dataset(self) -> Dataset:
        """The rows, which must be in memory."""
        assert isinstance(self.data, Dataset)
        return self.data

    def only(self, curves: Indexes) -> "Sample":
        """Return the sample of some of the curves."""
        if self.ordered is None or len(curves) == len(self.levels.means):
            return self
        ordered = self.ordered.only(curves)
        data = ordered.data if self.data is self.ordered.data else self.dataset.only(curves)
        levels = self.levels.only(curves)
        if not levels.has_replicates:  # the means are y itself, which needs no second copy
            levels = attrs.evolve(levels, means=ordered.data.y)
        return Sample(data, levels, self.split.only(curves), ordered)

    def on_stretches(self, run_length: Floats) -> "Sample":
        """Return the same rows in folds that suit errors correlated over `run_length` levels."""
        levels = attrs.evolve(self.levels, run_length=run_length)
        return attrs.evolve(self, levels=levels, split=self.split.on_stretches())


@attrs.frozen(eq=False)
class Scores:
    """Scores shaped (curves, candidates), scaled so that they neither overflow nor underflow.

    The candidates run from simple to complex. `labels` are their numbers, such as degrees, and
    `widths` count their coefficients. `rounding_floor` is the score that rounding alone could give.
    `by_fold` has a last axis of folds. A curve's scores times the square of its
    `unit` are in the caller's units. If the scorer set folds aside, `usable_mean` is the mean over
    the others, or NaN if none is left.
    """

    labels: tuple[int, ...]
    widths: tuple[int, ...]
    mean: Floats
    rounding_floor: Floats
    by_fold: Floats
    unit: Floats
    usable_mean: Floats | None = None

    @cached_property
    def exact(self) -> Flags:
        """Marks the scores that rounding in y could account for."""
        return (self.mean <= self.rounding_floor) & (self.mean < np.inf)

    @property
    def held_out(self) -> Floats:
        """The mean error on the folds that were not set aside."""
        return self.mean if self.usable_mean is None else self.usable_mean

    def lowest(self, values: Floats) -> Flags:
        """Mark the lowest of each curve's `values`, its ties, and any candidate that is exact."""
        least = np.minimum.reduce(values, axis=1, keepdims=True)
        is_tied: Flags = values <= least * (1 + TIE)
        return is_tied | self.exact

    @np.errstate(all="ignore")
    def unscaled(self, values: Floats) -> Floats:
        """Return scores, or their standard errors, in the caller's units."""
        unscaled: Floats = values.T * self.unit * self.unit
        return unscaled.T

    def only(self, curves: Indexes) -> "Scores":
        """Return the scores of some of the curves."""
        arrays = self.mean, self.rounding_floor, self.by_fold, self.unit
        return Scores(self.labels, self.widths, *(array[curves] for array in arrays))


@attrs.frozen(eq=False)
class InSample:
    """How each candidate does when it is fitted to all the rows, as (curves, candidates).

    `squares` is its sum of squared residuals, scaled as its scores are. `range_leverage` is its
    mean leverage over the range of x, `gap_leverage` its highest in the gaps of x, and `overshoot`
    how far it swings beyond the range of y there. `is_constant` marks a candidate that ignores x.
    `end_gain` is how much `squares` falls without the lowest or the highest x, whichever is more.
    """

    squares: Floats
    range_leverage: Floats
    gap_leverage: Floats
    overshoot: Floats
    is_constant: Flags
    end_gain: Floats = NO_GAIN


class Scored(Protocol):
    """Candidates that have been cross-validated, with whatever makes their fits cheap to get."""

    @property
    def scores(self) -> Scores:
        """Their held-out errors."""

    def in_sample(self, levels: Levels) -> InSample:
        """Describe each candidate's fit to all the rows, whose `levels` these are."""

    def fitted(self, labels: Sequence[int]) -> Callable[[Floats], Floats]:
        """Fit each curve's entry of `labels` to all the rows. The result gives (curves, points)."""


@runtime_checkable
class ScoredBatch(Scored, Protocol):
    """Candidates that have been cross-validated on many curves at once."""

    def only(self, curves: Indexes, data: Dataset) -> Self:
        """Return the scores and fits of some of the curves, whose rows are `data`."""
