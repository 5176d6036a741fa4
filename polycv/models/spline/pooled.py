"""One curve's rows as a spline needs them: pooled at each x, and reduced to a factor."""

import math
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, blocks, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered, level_starts
from polycv.core.lstsq.factors import reduce
from polycv.errors import InputError
from polycv.models.spline.basis import SplineBasis

# A line has this many coefficients, which the penalty leaves free.
LINE = 2
# Levels are reduced this many at a time. So few reach only a few of the B-splines of long data.
BLOCK_LEVELS = 2048
# Correlation is sought among at most this many stretches. An odd number cuts alike from either end.
MAX_STRETCHES = 999
# An error that replicates share is one more parameter, which must gain this much deviance.
# That is about a test at 5%.
SHARED_ERROR_CHARGE = 4.0


@attrs.frozen(eq=False)
class Pooled:
    """The `levels` of one curve, whose means are `y` about their `centre`, in the levels' unit.

    A weight of 1 is a sigma of `least_sigma`, and its noise has at least `least_variance`. That is
    the caller's own figure if `is_noise_known`.
    """

    levels: Levels
    y: Floats
    centre: float
    least_sigma: float
    least_variance: float
    is_noise_known: bool

    @classmethod
    def of(cls, data: Dataset, is_sigma_absolute: bool) -> Self:
        """Pool the rows that have exactly the same x, which changes no least-squares fit."""
        ordered = Ordered.of(data)
        levels = attrs.evolve(ordered, starts=level_starts(ordered.data.x)).levels()
        if levels.count < LINE:
            raise InputError("a spline needs 2 distinct x values, but there is only 1")
        return cls.of_levels(levels, data.extent.least_sigma, is_sigma_absolute)

    @classmethod
    def of_levels(cls, levels: Levels, least_sigma: float, is_sigma_absolute: bool) -> Self:
        """Centre `levels` that have been pooled already."""
        unit = levels.unit.item()
        y = levels.means[0] / unit
        # Measured from one of the means, a constant is exactly zero.
        anchor = y.item(levels.weights.argmax())
        centre = anchor + dot(y - anchor, levels.weights) / levels.weights.sum()
        least_sd = ROUNDING * math.sqrt(levels.rows / levels.count)
        if is_sigma_absolute:
            least_sd = min(max(least_sd, least_sigma / unit), 1 / ROUNDING)
        return cls(levels, y - centre, centre, least_sigma, least_sd**2, is_sigma_absolute)

    @cached_property
    def series(self) -> "Pooled":
        """The levels in which to seek correlation. Long data has a level for each stretch of x."""
        levels = self.levels
        if levels.count <= MAX_STRETCHES:
            return self
        starts = np.rint(np.linspace(0, levels.count, MAX_STRETCHES + 1)[:-1]).astype(np.intp)
        weights = np.add.reduceat(levels.weights, starts)
        shares = levels.weights / weights.repeat(np.diff(starts, append=levels.count))
        x, y = np.add.reduceat(levels.x * shares, starts), np.add.reduceat(self.y * shares, starts)
        means, sizes = (y + self.centre)[None] * levels.unit, np.ones(len(x), np.intp)
        stretches = Levels(x, means, sizes, weights, np.zeros(1), levels.unit, len(x), len(x))
        return attrs.evolve(self, levels=stretches, y=y)

    def factor(self, basis: SplineBasis) -> Floats:
        """Return the factor [R | Qᵀy] of the weighted levels, which stands for them in any fit."""
        pieces: list[Floats] = []
        for block in blocks(self.levels.count, BLOCK_LEVELS):
            reached, columns = basis.band(self.levels.x[block])
            count, width = columns.shape
            rows = np.zeros((max(count, width + 1), width + 1))
            rows[:count, :width] = columns
            rows[:count, width] = self.y[block]
            rows[:count] *= np.sqrt(self.levels.weights[block, None])
            local = reduce(rows[None], width)[0]
            piece = np.zeros((width + 1, basis.width + 1))
            piece[:, reached] = local[:, :width]
            piece[:, -1] = local[:, width]
            pieces.append(piece)
        if len(pieces) == 1:
            return pieces[0]
        padding = np.zeros((basis.width, basis.width + 1))
        merged: Floats = reduce(np.vstack((*pieces, padding))[None], basis.width)[0]
        return merged

    def variance(self, squares: Floats, width: Floats | float) -> Floats:
        """Return the noise that `squares` about the levels' means imply, after a fit of `width`.

        Replicates may share an error, so their agreement cannot lower it, unless levels are few.
        """
        levels = self.levels
        variance = (squares + levels.within.item()) / np.maximum(levels.rows - width, 1)
        if not levels.by_rows:
            variance = np.maximum(variance, squares / np.maximum(levels.count - width, 1))
        floored: Floats = np.maximum(variance, self.least_variance)
        return floored

    def deviance(self, squares: Floats) -> Floats:
        """Return the noise's part of REML's deviance, for these penalised `squares` of means."""
        levels, within = self.levels, self.levels.within.item()
        variance = self.variance(squares, LINE)
        dof = levels.units - LINE
        if levels.by_rows:
            squares = squares + within
        deviance: Floats = dof * np.log(variance) + squares / variance
        if levels.by_rows or not (levels.has_replicates or self.is_noise_known):
            return deviance
        # The simpler account is that the replicates, or sigma, show all the noise that there is.
        own = max(within / max(levels.rows - levels.count, 1), self.least_variance)
        unshared: Floats = dof * np.log(own) + squares / own
        return unshared.clip(max=deviance + SHARED_ERROR_CHARGE)
