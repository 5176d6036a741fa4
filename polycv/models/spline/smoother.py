"""The penalised splines on one set of knots, at every smoothness, from one pass over the rows.

A spline minimises Σ w·(y - f)² + λ·∫f''². In the basis of Demmler and Reinsch both sums are
diagonal, so each λ costs only a few operations on a vector.
"""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, all_finite, blocks, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Levels, Ordered, level_starts
from polycv.core.lstsq.factors import reduce
from polycv.errors import InputError, NumericalError
from polycv.models.spline.basis import SplineBasis

# A line has this many coefficients, which the penalty leaves free.
LINE = 2
# Levels are reduced this many at a time. So few reach only a few of the B-splines of long data.
BLOCK_LEVELS = 2048
# The values of log(λ / total weight) that REML tries: from a line, down to a penalty of rounding.
LOG_PENALTIES = np.arange(12.0, -60.0, -0.5)
# Each step to a rougher spline costs this much deviance, so that a tie goes to the smoother one.
TIE_BREAK = 1e-6
# An effective width may pass its limit by this, as even the stiffest spline bends a little.
WIDTH_SLACK = 1e-3
TOO_UNEVEN = "the weights are too uneven for a spline in float64; narrow the range of sigma"


@attrs.frozen(eq=False)
class Pooled:
    """The `levels` of one curve, whose means are `y` about their `centre`, in the levels' unit.

    A weight of 1 is a sigma of `least_sigma`, and its noise has at least `least_variance`.
    """

    levels: Levels
    y: Floats
    centre: float
    least_sigma: float
    least_variance: float

    @classmethod
    def of(cls, data: Dataset, is_sigma_absolute: bool) -> Self:
        """Pool the rows that have exactly the same x, which changes no least-squares fit."""
        ordered = Ordered.of(data)
        levels = attrs.evolve(ordered, starts=level_starts(ordered.data.x)).levels()
        if levels.count < LINE:
            raise InputError("a spline needs 2 distinct x values, but there is only 1")
        unit, least_sigma = levels.unit.item(), data.extent.least_sigma
        y = levels.means[0] / unit
        # Measured from one of the means, a constant is exactly zero.
        anchor = y.item(levels.weights.argmax())
        centre = anchor + dot(y - anchor, levels.weights) / levels.weights.sum()
        least_sd = ROUNDING * math.sqrt(levels.rows / levels.count)
        if is_sigma_absolute:
            least_sd = min(max(least_sd, least_sigma / unit), 1 / ROUNDING)
        return cls(levels, y - centre, centre, least_sigma, least_sd**2)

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


@attrs.frozen(eq=False)
class Smoother:
    """The splines in `basis` for the `pooled` rows, whose `factor` is in that basis.

    The columns of `modes` are the coefficients of curves that are orthogonal over the rows: two
    lines of unit length, and then bends of unit penalty and falling `lengths`. y has the components
    `along` them, and leaves the squares `unreached`. A `penalty` is a value of λ.
    """

    pooled: Pooled
    basis: SplineBasis
    factor: Floats
    modes: Floats
    lengths: Floats
    along: Floats
    unreached: float

    @classmethod
    def of(cls, pooled: Pooled, knots: int) -> Self:
        """Reduce the rows on this many `knots`, and diagonalise the fit and the penalty."""
        basis = SplineBasis.at_quantiles(pooled.levels.x, knots)
        factor, curves = pooled.factor(basis), basis.lines_and_bends()
        columns, y = factor[:, :-1] @ curves, factor[:, -1]
        q, r = np.linalg.qr(columns[:, :LINE])
        if not (all_finite(factor) and abs(r[1, 1]) > ROUNDING * abs(r[0, 1])):
            raise NumericalError(TOO_UNEVEN)
        lines, overlap = curves[:, :LINE] @ np.linalg.inv(r), q.T @ columns[:, LINE:]
        u, lengths, vt = np.linalg.svd(columns[:, LINE:] - q @ overlap, full_matrices=False)
        modes = np.hstack((lines, (curves[:, LINE:] - lines @ overlap) @ vt.T))
        off_line = y - q @ (y @ q)
        along = off_line @ u
        left = off_line - u @ along
        return cls(pooled, basis, factor, modes, lengths, np.append(y @ q, along), dot(left, left))

    def shrinkage(self, penalties: Floats) -> Floats:
        """Return the share of each bend that each penalty removes, as (penalties, bends)."""
        shares: Floats = penalties[:, None] / (penalties[:, None] + self.lengths**2)
        return shares

    def widths(self, penalties: Floats) -> Floats:
        """Return the effective numbers of coefficients: the traces of the hat matrices."""
        widths: Floats = self.basis.width - self.shrinkage(penalties).sum(axis=1)
        return widths

    def squares(self, penalties: Floats) -> Floats:
        """Return the weighted squares of the levels' means about each fit."""
        return self.unreached + self.shrinkage(penalties) ** 2 @ self.along[LINE:] ** 2

    def coefficients(self, penalties: Floats) -> Floats:
        """Return a column of B-spline coefficients for each penalty."""
        weights = np.tile(self.along, (len(penalties), 1))
        weights[:, LINE:] *= self.lengths / (penalties[:, None] + self.lengths**2)
        return self.modes @ weights.T

    def deviances(self, penalties: Floats) -> Floats:
        """Return -2 times the restricted log-likelihood of each penalty, up to a constant."""
        levels, removed = self.pooled.levels, self.shrinkage(penalties)
        penalised = self.unreached + removed @ self.along[LINE:] ** 2
        variance = self.pooled.variance(penalised, LINE)
        if levels.by_rows:
            penalised += levels.within.item()
        of_noise = (levels.units - LINE) * np.log(variance) + penalised / variance
        deviances: Floats = of_noise - np.log(removed).sum(axis=1)
        return deviances

    @property
    def penalties(self) -> Floats:
        """The falling penalties that are tried."""
        penalties: Floats = np.exp(LOG_PENALTIES) * self.pooled.levels.weights.sum()
        return penalties

    def likeliest(self) -> float:
        """Return REML's penalty, of those that leave a degree of freedom for the noise."""
        penalties, most = self.penalties, max(self.pooled.levels.rows - 1, LINE)
        if self.basis.width > most:
            penalties = penalties[self.widths(penalties) <= most + WIDTH_SLACK]
        deviances = self.deviances(penalties) + TIE_BREAK * np.arange(len(penalties))
        best = int(deviances.argmin())
        if best in (0, len(penalties) - 1):
            return penalties.item(best)
        # The vertex of the parabola through the best three, in steps of the grid.
        before, at, after = deviances[best - 1 : best + 2].tolist()
        steps = (before - after) / (2 * (before - 2 * at + after))
        return float(penalties[best] * (penalties[best + 1] / penalties[best]) ** steps)
