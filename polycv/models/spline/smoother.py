"""The penalised splines on one set of knots, at every smoothness, from one pass over the rows.

A spline minimises Σ w·(y - f)² + λ·∫f''². In the basis of Demmler and Reinsch both sums are
diagonal, so each λ costs only a few operations on a vector.
"""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, all_finite, dot
from polycv.core.lstsq.factors import reduce
from polycv.errors import NumericalError
from polycv.models.spline.basis import SplineBasis
from polycv.models.spline.pooled import LINE, Pooled

# The values of log(λ / total weight) that REML tries: from a line, down to a penalty of rounding.
LOG_PENALTIES = np.arange(36.0, -60.0, -0.5)
# Each step to a rougher spline costs this much deviance, so that a tie goes to the smoother one.
TIE_BREAK = 1e-6
# An effective width may pass its limit by this, as even the stiffest spline bends a little.
WIDTH_SLACK = 1e-3
TOO_UNEVEN = "the weights are too uneven for a spline in float64; narrow the range of sigma"


@attrs.frozen(eq=False)
class Smoother:
    """The splines in `basis` for the `pooled` rows, whose `factor` is in that basis.

    The columns of `modes` are the coefficients of curves that are orthogonal over the rows: two
    lines of unit length, and then bends of unit penalty and falling `lengths`. y has the components
    `along` them, and leaves the squares `unreached`. `line_volume` is the log-determinant of the
    lines' Gram matrix. A `penalty` is a value of λ.
    """

    pooled: Pooled
    basis: SplineBasis
    factor: Floats
    modes: Floats
    lengths: Floats
    along: Floats
    unreached: float
    line_volume: float

    @classmethod
    def of(cls, pooled: Pooled, basis: SplineBasis, factor: Floats) -> Self:
        """Diagonalise the fit and the penalty."""
        curves = basis.lines_and_bends()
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
        along, volume = np.append(y @ q, along), 2 * np.log(np.abs(r.diagonal())).sum()
        return cls(pooled, basis, factor, modes, lengths, along, dot(left, left), volume)

    @classmethod
    def of_rows(cls, pooled: Pooled, basis: SplineBasis, rows: Floats) -> Self:
        """Do the same for `rows` of the B-splines and y, whose errors are even and independent."""
        padding = np.zeros((max(basis.width + 1 - len(rows), 0), basis.width + 1))
        return cls.of(pooled, basis, reduce(np.vstack((rows, padding))[None], basis.width)[0])

    def shrinkage(self, penalties: Floats) -> Floats:
        """Return the share of each bend that each penalty removes, as (penalties, bends)."""
        shares: Floats = penalties[:, None] / (penalties[:, None] + self.lengths**2)
        return shares

    def widths(self, penalties: Floats) -> Floats:
        """Return the effective numbers of coefficients: the traces of the hat matrices."""
        widths: Floats = self.basis.width - self.shrinkage(penalties).sum(axis=1)
        return widths

    def penalties_for(self, widths: Floats) -> Floats:
        """Return the penalties that give about these effective `widths`."""
        penalties = self.penalties
        found: Floats = np.exp(np.interp(widths, self.widths(penalties), np.log(penalties)))
        return found

    def variances(self, penalties: Floats) -> Floats:
        """Return the variance of the noise that each fit leaves."""
        squares = self.unreached + self.shrinkage(penalties) ** 2 @ self.along[LINE:] ** 2
        return self.pooled.variance(squares, self.widths(penalties))

    def coefficients(self, penalties: Floats) -> Floats:
        """Return each fit's coefficients, about the centre of y, as (B-splines, penalties)."""
        weights = np.tile(self.along, (len(penalties), 1))
        weights[:, LINE:] *= self.lengths / (penalties[:, None] + self.lengths**2)
        return self.modes @ weights.T

    def values(self, penalties: Floats, x: Floats) -> Floats:
        """Return each fit at `x`, about the centre of y, as (penalties, points)."""
        return self.basis.combine(self.coefficients(penalties), x)

    def residuals(self, penalties: Floats) -> Floats:
        """Return each fit's weighted residuals in the pooled `series`, as (penalties, levels)."""
        y, levels = self.pooled.series.y, self.pooled.series.levels
        residuals: Floats = (y - self.values(penalties, levels.x)) * np.sqrt(levels.weights)
        return residuals

    def penalised_squares(self, penalties: Floats) -> Floats:
        """Return the sum that each fit minimises, over the levels' means."""
        squares: Floats = self.unreached + self.shrinkage(penalties) @ self.along[LINE:] ** 2
        return squares

    def volumes(self, penalties: Floats) -> Floats:
        """Return REML's charge for each fit's freedom: log|XᵀX + λS| - log|λS|₊."""
        volumes: Floats = self.line_volume - np.log(self.shrinkage(penalties)).sum(axis=1)
        return volumes

    def deviances(self, penalties: Floats) -> Floats:
        """Return -2 times the restricted log-likelihood of each penalty, up to a constant."""
        return self.pooled.deviance(self.penalised_squares(penalties)) + self.volumes(penalties)

    @property
    def penalties(self) -> Floats:
        """The falling penalties that are tried."""
        penalties: Floats = np.exp(LOG_PENALTIES) * self.pooled.levels.weights.sum()
        return penalties

    def likeliest(self) -> float:
        """Return REML's penalty, of those that leave a degree of freedom for unknown noise."""
        penalties, most = self.penalties, max(self.pooled.levels.rows - 1, LINE)
        if self.basis.width > most and not self.pooled.is_noise_known:
            penalties = penalties[self.widths(penalties) <= most + WIDTH_SLACK]
        deviances = self.deviances(penalties) + TIE_BREAK * np.arange(len(penalties))
        best = int(deviances.argmin())
        if best in (0, len(penalties) - 1):
            return penalties.item(best)
        # The vertex of the parabola through the best three, in steps of the grid.
        before, at, after = deviances[best - 1 : best + 2].tolist()
        steps = (before - after) / (2 * (before - 2 * at + after))
        return float(penalties[best] * (penalties[best + 1] / penalties[best]) ** steps)


@attrs.frozen(eq=False)
class Smoothness:
    """One of the splines of a `smoother`. `coarse` has the same rows on the fewest knots tried.

    It `is_trend` if it leaves correlated errors alone.
    """

    smoother: Smoother
    penalty: float
    coarse: Smoother
    is_trend: bool = False

    def __call__(self, x: Floats) -> Floats:
        return self.smoother.values(np.array([self.penalty]), x).ravel()

    @cached_property
    def width(self) -> float:
        return self.smoother.widths(np.array([self.penalty])).item()

    @cached_property
    def variance(self) -> float:
        return self.smoother.variances(np.array([self.penalty])).item()

    @property
    def deviance(self) -> float:
        return self.smoother.deviances(np.array([self.penalty])).item()
