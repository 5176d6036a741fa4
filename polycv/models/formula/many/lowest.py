"""The lowest end of the descents on each of many curves, and how far it can be trusted."""

import numpy as np

from polycv.core.arrays import EXACT_RESIDUAL, Flags, Floats, Indexes, blocks
from polycv.models.formula.many.stack import Stack
from polycv.models.formula.search.batch import column_dots
from polycv.models.formula.search.descent import LEAST_DAMPING, Members, descend_all
from polycv.models.formula.search.doubts import (
    MAX_CORRELATION,
    MAX_CORRELATION_Z,
    MAX_UNEXPLAINED,
    NEAR_SSE,
    SAME_SSE,
    is_flat,
)
from polycv.models.formula.search.local import MAX_GAIN
from polycv.models.formula.search.separable import Separable
from polycv.models.formula.search.sweep import LONG_DESCENT, VARIANTS

# Rows times members that descend together. A few arrays of this size are held at once.
DESCENT_CELLS = 1_000_000
# A descent stops when a step would gain less than this share. A parameter is then within
# `√(TOLERANCE * dof)` standard errors of the minimum.
TOLERANCE = 1e-10
# A minimum is pinned if no searched parameter's standard error is above this share of its size.
# Beyond that the sum of squares is far from quadratic, and may have other minima.
MAX_PINNED_ERROR = 0.3
# A minimum is plausible if no such error is above this multiple of the parameter's size.
MAX_PLAUSIBLE_ERROR = 10.0


class Lowest:
    """Each curve's best free parameters so far. `hits` counts the descents that ended there.

    `looseness` is the largest relative standard error among the searched parameters.
    """

    def __init__(self, stack: Stack, separable: Separable) -> None:
        self.stack, self.separable = stack, separable
        self.points = np.full((len(separable.linear), len(stack)), np.nan)
        self.sse = np.full(len(stack), np.inf)
        self.looseness = np.full(len(stack), np.inf)
        self.hits = np.zeros(len(stack), dtype=np.intp)
        self.is_minimum = np.zeros(len(stack), dtype=bool)

    def descend(self, curves: Indexes, starts: Floats, iterations: int, votes: bool = True) -> None:
        """Descend from `starts`, with shape (searched, curves, tries), and keep what is lower.

        A curve's first try takes no geometric steps, its second only those, and the others a mix.
        """
        count, _, tries = starts.shape
        geometric = np.random.default_rng(0).random((tries, count)).T < 0.5
        geometric[:, 0], geometric[:, 1:2] = False, True
        for part in blocks(len(curves), DESCENT_CELLS // (tries * len(self.stack.batch.y)) + 1):
            some = curves[part]
            batch = self.stack.batch
            if tries > 1 or len(some) < len(self.stack):
                batch = batch.take(some.repeat(tries))
            flat = starts[:, part].reshape(count, len(some) * tries)
            stepping = np.tile(geometric, len(some))
            ends = descend_all(self.separable, batch, flat, iterations, TOLERANCE, stepping)
            self._offer(some, ends, votes)

    def settle(self, curves: Indexes) -> None:
        """Go on with those of `curves` that have not reached a minimum."""
        curves = curves[~self.is_minimum[curves] & (self.sse[curves] < np.inf)]
        starts = self.searched(curves)[..., None].repeat(min(VARIANTS, 2**self.count), axis=2)
        self.descend(curves, starts, LONG_DESCENT, votes=False)

    @property
    def count(self) -> int:
        """How many parameters are searched."""
        return len(self.separable.bounds)

    def searched(self, curves: Indexes) -> Floats:
        """Return the searched parameters of some curves."""
        return self.points[~self.separable.linear].take(curves, axis=1)

    def is_exact(self, curves: Indexes) -> Flags:
        """Mark the curves whose residuals are little more than rounding."""
        return self.sse[curves] <= self.stack.counts[curves] * EXACT_RESIDUAL**2

    def is_plausible(self, curves: Indexes) -> Flags:
        """Mark the well-defined minima."""
        return self.is_minimum[curves] & (self.looseness[curves] <= MAX_PLAUSIBLE_ERROR)

    def is_on_bound(self, curves: Indexes) -> Flags:
        """Mark the curves with a linear parameter on a bound."""
        solved = self.points[self.separable.linear].take(curves, axis=1)
        return np.asarray((solved == self.separable.linear_bounds.T[..., None]).any(axis=(0, 1)))

    def is_sound(self, curves: Indexes) -> Flags:
        """Mark the exact fits, and the pinned minima that explain most of y and leave noise."""
        is_sound = self.is_minimum[curves] & (self.looseness[curves] <= MAX_PINNED_ERROR)
        is_sound &= self.sse[curves] <= MAX_UNEXPLAINED * self.stack.sse_of_mean[curves]
        is_sound[is_sound] = ~self.has_pattern(curves[is_sound])
        return is_sound | self.is_exact(curves)

    def is_flat(self, curves: Indexes) -> Flags:
        """Mark the fits that are no better than the mean of y."""
        norms, totals = np.sqrt(self.sse[curves]), np.sqrt(self.stack.sse_of_mean[curves])
        return is_flat(norms, totals, self.stack.dof[curves], len(self.points))

    def has_pattern(self, curves: Indexes, z: float = MAX_CORRELATION_Z) -> Flags:
        """Mark the curves whose residuals have a lag-1 correlation beyond `z` standard errors."""
        correlations = np.empty(len(curves))
        for chunk in self.stack.batch.chunks(len(curves)):
            part = self.stack.take(curves[chunk])
            residuals = part.in_order(self.residuals(part, curves[chunk]))
            correlations[chunk] = column_dots(residuals[1:], residuals[:-1])
        limit = np.maximum(MAX_CORRELATION, z / np.sqrt(self.stack.counts[curves]))
        return np.asarray(np.abs(correlations) > limit * self.sse[curves])

    def residuals(self, part: Stack, curves: Indexes) -> Floats:
        """Return the model less y, for the `part` of the stack that holds `curves`."""
        residuals: Floats = part.batch.values(self.points.take(curves, axis=1))[0] - part.batch.y
        return residuals

    def _offer(self, curves: Indexes, ends: Members, votes: bool) -> None:
        sse, before = ends.sse.reshape(len(curves), -1), self.sse[curves]
        least = np.minimum(sse.min(axis=1), before)
        near = least * (1 + NEAR_SSE)
        hits = np.where(before <= near, self.hits[curves], 0)
        self.hits[curves] = hits + (sse <= near[:, None]).sum(axis=1) if votes else hits.clip(1)
        # Of the ends that tie, the first has come the least far from a good guess.
        is_level = sse <= least[:, None] * (1 + SAME_SSE)
        is_better = (least < before * (1 - SAME_SSE)) | ~self.is_minimum[curves]
        kept = (is_level.any(axis=1) & is_better & (least < np.inf)).nonzero()[0]
        self._keep(curves[kept], ends.take(kept * sse.shape[1] + is_level[kept].argmax(axis=1)))

    def _keep(self, curves: Indexes, ends: Members) -> None:
        self.points[:, curves], self.sse[curves] = ends.points, ends.sse
        inverse = np.linalg.inv(ends.curvature.T + LEAST_DAMPING * np.eye(self.count)).T
        gain = np.einsum("im,ijm,jm->m", ends.gradient, inverse, ends.gradient)
        self.is_minimum[curves] = (gain <= MAX_GAIN * ends.sse) | self.is_exact(curves)
        searched = ends.points[~self.separable.linear]
        variances = inverse.diagonal().T * ends.sse / self.stack.dof[curves]
        errors = np.where(ends.scales == 0, np.inf, np.sqrt(variances) * ends.scales / searched)
        # A parameter that a bound holds is determined, but is not pinned by the data.
        errors[(searched == self.separable.bounds.T[..., None]).any(axis=0)] = MAX_PLAUSIBLE_ERROR
        self.looseness[curves] = np.abs(errors).max(axis=0, initial=0.0)
