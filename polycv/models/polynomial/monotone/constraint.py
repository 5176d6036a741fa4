"""The least squares of a polynomial whose slope keeps one sign.

If `root @ root.T` is the covariance of the free coefficients, moving them by `root @ z` adds ‖z‖²
to the sum of squares. So the task is the shortest z that meets linear constraints on the slope.
"""

import math
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, ceil_div, subdivide
from polycv.errors import NumericalError
from polycv.models.polynomial.basis import NewtonBasis

# The slope is first held at this many places between neighbouring nodes of the basis.
STEPS = 24
# A score needs the constraint only roughly, so its grid has about this many places in all.
SCORING_PLACES = 160
# Each closer look at a low of the slope cuts the stretch around it into this many steps.
ZOOM_STEPS = 16
ZOOMS = 4
# Where it is held, the slope clears zero by this share of its least standard error, were the
# residuals' norm the noise. The rounds then end, and the sum of squares barely changes.
MARGIN = 1e-6
# Each round cuts the worst violation to a quarter, so this many usually do. After them, the
# allowance for rounding grows fourfold each round, since a very high degree may need that.
USUAL_ROUNDS = 12
MAX_ROUNDS = 40
# That allowance may raise the residuals' norm by this factor. Past it, rounding shapes the curve.
MAX_GROWTH = 1.05
# A slope within this many roundings of zero is level.
LEVEL_ROUNDINGS = 16


@attrs.frozen(eq=False)
class Slopes:
    """A `basis`'s slopes on a `grid` of x, signed so that they must not be negative."""

    basis: NewtonBasis
    direction: float
    grid: Floats
    at_grid: Floats

    @classmethod
    def over(
        cls, basis: NewtonBasis, span: tuple[float, float], direction: float, is_rough: bool = False
    ) -> Self:
        """Lay a grid over the `span` of x, which crowds where the points do."""
        marks = basis.landmarks(*span)
        grid = subdivide(marks, ceil_div(SCORING_PLACES, len(marks)) if is_rough else STEPS)
        return cls(basis, direction, grid, direction * basis.slopes(grid).T)

    def at(self, x: Floats) -> Floats:
        """Return the signed slopes of the columns, as (points, columns)."""
        return self.direction * self.basis.slopes(x).T

    def shift_on_grid(self, coefficients: Floats, root: Floats) -> Floats:
        """Return the z that holds the slope on the grid alone, which is close enough for a score.

        The fit may be of a lower degree than the basis.
        """
        slopes = self.at_grid[:, : len(coefficients)]
        if not _falls(slopes, coefficients):
            return np.zeros(root.shape[1])
        return _shortest_shift(slopes, coefficients, root)

    def shift(self, coefficients: Floats, root: Floats, residual_norm: float) -> Floats:
        """Return the z that holds the slope everywhere, by adding its lows until none is left."""
        held, z = self.at_grid, np.zeros(root.shape[1])
        max_size = math.inf
        for rounds in range(MAX_ROUNDS):
            size = math.hypot(residual_norm, *z)
            if rounds == USUAL_ROUNDS:
                max_size = MAX_GROWTH * size
            if not size <= max_size:
                break
            moved = coefficients + root @ z
            lows = self.at(self._lows(moved))
            if not _falls(lows, moved):
                return z
            held = np.vstack((held, lows))
            blur = LEVEL_ROUNDINGS * EPSILON * 4 ** max(rounds - USUAL_ROUNDS, 0)
            z = _shortest_shift(held, coefficients, root, MARGIN * size, blur * size)
        raise NumericalError("the slope could not be held to one sign; use a lower degree")

    def _lows(self, coefficients: Floats) -> Floats:
        """Return the x of each local minimum of the signed slope."""
        grid, slope = self.grid, np.pad(self.at_grid @ coefficients, 1, constant_values=np.inf)
        places = np.flatnonzero((slope[1:-1] <= slope[:-2]) & (slope[1:-1] < slope[2:]))
        x, each = np.tile(grid, (len(places), 1)), np.arange(len(places))
        for _ in range(ZOOMS):
            before, after = (x[each, (places + way).clip(0, x.shape[1] - 1)] for way in (-1, 1))
            x = np.linspace(before, after, ZOOM_STEPS + 1, axis=1)
            places = (self.at(x.ravel()) @ coefficients).reshape(x.shape).argmin(axis=1)
        return x[each, places]


def _falls(slopes: Floats, coefficients: Floats) -> bool:
    rounding = LEVEL_ROUNDINGS * EPSILON * (np.abs(slopes) @ np.abs(coefficients))
    return bool((slopes @ coefficients < -rounding).any())


def _shortest_shift(
    slopes: Floats, coefficients: Floats, root: Floats, margin: float = 0.0, blur: float = 0.0
) -> Floats:
    """Minimise ‖z‖ subject to `G z ≥ h`, by Lawson and Hanson's least distance programming.

    If u ≥ 0 minimises the residual r of `[G | h]ᵀ u = (0, …, 0, 1)`, then `z = -r[:-1] / r[-1]`.
    Each slope must reach `margin` times the least standard error, and `blur` times its own.
    """
    from scipy.optimize import nnls  # slow to import, and not needed until now

    normals = slopes @ root
    errors = np.hypot.reduce(normals, axis=1)
    bounds = np.maximum(margin * errors.min() / errors, blur) - slopes @ coefficients / errors
    unit = bounds.max()
    system = np.vstack((normals.T / errors, bounds / unit))
    target = np.append(np.zeros(root.shape[1]), 1.0)
    residual = system @ nnls(system, target, maxiter=30 * len(bounds))[0] - target
    z: Floats = -residual[:-1] / residual[-1] * unit
    return z
