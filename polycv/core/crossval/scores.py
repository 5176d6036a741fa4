"""The held-out errors of some candidates, in the one form that every rule reads."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import FullFactor

# Scores this close differ only by the rounding of their own sums.
TIE = 1e-12


@attrs.frozen(eq=False)
class Scores:
    """Scores shaped (curves, candidates), scaled so that they neither overflow nor underflow.

    The candidates run from simple to complex. `labels` are their family's numbers for them, such
    as degrees, and `widths` count their coefficients. `rounding_floor` is the score that rounding
    alone could give. `by_fold`, if it was kept, has a last axis of folds. A curve's scores times
    the square of its `unit` are in the caller's units. `tested_leverage` is the mean leverage of
    the held-out rows, over the folds that do not extrapolate.

    `full` is a by-product that can spare the final fit its own pass over the rows. If several
    families were joined, `parts` has their own scores, and `failures` says why some have none.
    """

    labels: tuple[int, ...]
    widths: tuple[int, ...]
    mean: Floats
    rounding_floor: Floats
    by_fold: Floats | None
    unit: Floats
    tested_leverage: Floats
    full: FullFactor | None = None
    parts: tuple["Scores", ...] = ()
    failures: Mapping[int, str] = attrs.Factory(dict)

    @property
    def folds(self) -> Floats:
        """The scores by fold, which must have been kept."""
        assert self.by_fold is not None
        return self.by_fold

    @cached_property
    def exact(self) -> Flags:
        """Marks the scores that rounding in y could account for."""
        return (self.mean <= self.rounding_floor) & (self.mean < np.inf)

    def ties(self, values: Floats) -> Flags:
        """Mark the lowest of each curve's `values`, and the candidates that count as its equals."""
        equal: Flags = values <= values.min(axis=1, keepdims=True) * (1 + TIE)
        return equal | self.exact

    @np.errstate(all="ignore")
    def unscaled(self, values: Floats, curves: int | slice = slice(None)) -> Floats:
        """Return some curves' scores, or their standard errors, in the caller's units."""
        unit = self.unit.reshape(-1, *[1] * (values.ndim - 1))[curves]
        unscaled: Floats = values[curves] * unit
        unscaled *= unit
        return unscaled


@attrs.frozen(eq=False)
class InSample:
    """How each candidate does when it is fitted to all the rows, whose `levels` these are.

    `squares` is its sum of squared residuals, scaled as its scores are. `range_leverage` is its
    mean leverage over the range of x, `gap_leverage` its highest in the gaps of x, and `overshoot`
    how far it swings beyond the range of y there. `is_constant` marks a candidate that ignores x.
    """

    levels: Levels
    squares: Floats
    range_leverage: Floats
    gap_leverage: Floats
    overshoot: Floats
    is_constant: Flags


@np.errstate(all="ignore")
def disagreements(runs: Sequence[Scores]) -> Floats:
    """Return each run's largest relative difference in a score from any other run."""
    means = np.array([run.mean[0] for run in runs])
    exact = np.array([run.exact[0] for run in runs])
    relative = 1 - np.minimum(means[:, None], means) / np.maximum(means[:, None], means)
    relative[(exact[:, None] & exact) | (means[:, None] == means)] = 0
    largest: Floats = relative.max(axis=(1, 2))
    return largest
