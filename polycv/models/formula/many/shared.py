"""One fit to many curves that share some parameters.

The Jacobian is arrow-shaped, as a curve's own parameters touch only its rows. So those are refitted
curve by curve at each value of the shared ones, which take Gauss-Newton steps on what is left: the
Schur complement. The cost is linear in the curves.
"""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.dataset import Dataset
from polycv.models.formula.estimate import fit_formula
from polycv.models.formula.many.search import fit_together
from polycv.models.formula.many.values import Formulas
from polycv.models.formula.search.doubts import MAX_ERROR_REACHES
from polycv.models.formula.search.jacobian import NO_CHANGE
from polycv.models.formula.search.ladder import CurveSpec

# A central difference steps by this share of its parameter, which is near the cube root of ε.
STEP = 2e-5
# A parameter near zero steps as one of this share of its largest size among the curves would.
LEAST_SIZE = 1e-3
# With unit columns, a singular value below this is the error of the differences.
MIN_STRENGTH = 1e-7
# A parameter whose component in the null space exceeds this cannot be determined.
MAX_TILT = 1e-3
# The fit has converged if a step would lower the sum of squares by less than this share.
TOLERANCE = 1e-12
# A parameter that runs away gains less with each step, and is left once that is below this share.
STALLED = 1e-9
MAX_STEPS = 200
# A step in logarithms multiplies no shared parameter by more than e to this power.
MAX_FOLDS = 2.0
# The first damping λ in `(SᵀS + λI)·step = Sᵀr`, where S has unit columns.
FIRST_DAMPING = 1e-6
# With more damping than this, no step is left to try.
MAX_DAMPING = 1e8


class Inverse(NamedTuple):
    """The least squares of stacked matrices (..., rows, columns), which may lack full rank.

    `root @ basis.T` is each one's pseudo-inverse, and `root @ root.T` its covariance.
    """

    basis: Floats
    root: Floats
    is_lost: Flags

    @classmethod
    def of(cls, matrix: Floats, lengths: Floats | None = None) -> "Inverse":
        """Factor `matrix`, judging its rank with the columns in units of `lengths`."""
        lengths = np.linalg.norm(matrix, axis=-2) if lengths is None else lengths
        lengths = np.where(lengths > 0, lengths, 1.0)
        left, strengths, right = np.linalg.svd(matrix / lengths[..., None, :], full_matrices=False)
        is_firm = (strengths > MIN_STRENGTH)[..., None, :]
        directions = right.swapaxes(-1, -2) * is_firm
        root = directions / np.maximum(strengths, MIN_STRENGTH)[..., None, :] / lengths[..., None]
        return cls(left * is_firm, root, np.sum(directions**2, axis=-1) < 1 - MAX_TILT**2)


class Arrow(NamedTuple):
    """The problem as it is near some point. Arrays of the own parameters have a row per curve.

    `reduced` holds the shared columns and then the residuals, less what the own columns explain,
    and `lengths` are those columns' lengths before that. When the shared parameters take a step,
    the own ones take `-response @ step`.
    """

    reduced: Floats
    lengths: Floats
    response: Floats
    own_root: Floats
    is_own_lost: Flags


@attrs.frozen(eq=False)
class SharedProblem:
    """Padded `batches` of curves, in which the free parameters that `is_shared` marks are common.

    A point has a row for each curve, batch after batch.
    """

    spec: CurveSpec
    is_shared: Flags
    batches: Sequence[Dataset]
    broadcasts: bool

    @property
    def is_own(self) -> Flags:
        """Marks the parameters that each curve fits for itself."""
        is_own: Flags = ~self.is_shared & (self.spec.ranges[:, 0] < self.spec.ranges[:, 1])
        return is_own

    def split(self, point: Floats) -> list[tuple[Dataset, Floats]]:
        """Pair each batch with its rows of `point`."""
        edges = np.cumsum([len(batch.y) for batch in self.batches])[:-1]
        return list(zip(self.batches, np.split(point, edges), strict=True))

    def values(self, batch: Dataset, point: Floats) -> Floats:
        """Return the formula at one batch's rows."""
        return Formulas(self.spec.formula, point, self.broadcasts).on(batch)

    def squares(self, point: Floats) -> Floats:
        """Return each curve's sum of squares, or infinity."""
        parts = [_weighted(b, b.y - self.values(b, rows)) ** 2 for b, rows in self.split(point)]
        squares: Floats = np.fmin(np.concatenate([part.sum(axis=1) for part in parts]), np.inf)
        return squares

    def refit(self, shared: Floats, near: Floats | None = None) -> Floats:
        """Hold the `shared` values, and fit each curve's own: from `near`, or by a full search."""
        ranges = self.spec.ranges.copy()
        ranges[self.is_shared] = shared[:, None]
        count = sum(len(batch.y) for batch in self.batches)
        if not self.is_own.any():
            return np.tile(ranges[:, 0], (count, 1))
        start = self.spec.start
        start = None if start is None else start.clip(*ranges.T)
        held = attrs.evolve(self.spec, ranges=ranges, start=start, grid=None)
        starts = np.zeros((count, len(ranges))) if near is None else near.clip(*ranges.T)
        fit = partial(self._fit_batch, held, is_local=near is not None)
        return np.concatenate([fit(batch, rows) for batch, rows in self.split(starts)])

    def _fit_batch(self, spec: CurveSpec, batch: Dataset, near: Floats, is_local: bool) -> Floats:
        if self.broadcasts and (
            found := fit_together(spec, batch, near=near if is_local else None)
        ):
            return found.point
        points = []
        for curve, start in enumerate(near):
            own = attrs.evolve(spec, start=start) if is_local else spec
            points.append(fit_formula(own, batch.curve(curve), thorough=not is_local).point)
        return np.array(points)

    def steps(self, point: Floats) -> Floats:
        """Return the steps of the differences in each curve's parameters."""
        sizes = np.maximum(np.abs(point), LEAST_SIZE * np.median(np.abs(point), axis=0))
        room = np.ptp(self.spec.ranges, axis=1) / 4
        steps: Floats = np.minimum(STEP * np.where(sizes > 0, sizes, 1.0), room)
        return steps

    def linearise(self, point: Floats, holds_bounds: bool) -> Arrow:
        """Eliminate the own parameters. One on a bound stays there if it `holds_bounds`."""
        reduced, squares, responses, roots, lost = [], [], [], [], []
        pairs = zip(self.split(point), self.split(self.steps(point)), strict=True)
        for (batch, rows), (_, steps) in pairs:
            jacobian = self._jacobian(batch, rows, steps)
            is_inside = (rows[..., None] != self.spec.ranges).all(axis=-1) | (not holds_bounds)
            own = Inverse.of((jacobian * is_inside[:, None])[..., self.is_own])
            residuals = _weighted(batch, batch.y - self.values(batch, rows))
            columns = np.dstack((jacobian[..., self.is_shared], residuals))
            explained = own.basis.swapaxes(1, 2) @ columns
            left = (columns - own.basis @ explained).reshape(-1, columns.shape[-1])
            reduced.append(np.linalg.qr(left, mode="r"))
            squares.append(np.sum(columns[..., :-1] ** 2, axis=(0, 1)))
            responses.append(own.root @ explained[..., :-1])
            roots.append(own.root)
            lost.append(own.is_lost)
        lengths = np.sqrt(np.sum(squares, axis=0))
        return Arrow(
            np.vstack(reduced), lengths, np.vstack(responses), np.vstack(roots), np.vstack(lost)
        )

    def bends_within(self, point: Floats, steps: Floats) -> Flags:
        """Mark the parameters in which the model is far from linear over two of these `steps`."""
        steps = steps.clip(*((bound - point) / 2 for bound in self.spec.ranges.T))
        is_bent = np.zeros(point.shape, dtype=bool)
        for i in np.flatnonzero(self.is_own | self.is_shared).tolist():
            step = np.where(np.arange(point.shape[1]) == i, steps, 0.0)
            squares = []
            for (batch, rows), (_, own) in zip(self.split(point), self.split(step), strict=True):
                here, near, far = (self.values(batch, rows + count * own) for count in range(3))
                changes = far - 2 * near + here, (far - here) / 2, NO_CHANGE * here
                squares.append([np.sum(_weighted(batch, each) ** 2, axis=1) for each in changes])
            sums = np.hstack(squares)
            bend, move, rounding = sums.sum(axis=1) if self.is_shared[i] else sums
            is_bent[:, i] = ~(bend <= np.maximum(move, rounding))
        return is_bent

    def _jacobian(self, batch: Dataset, point: Floats, steps: Floats) -> Floats:
        """Return the weighted slopes as (curves, rows, parameters). Beside a bound they lean in."""
        jacobian = np.zeros((*batch.y.shape, point.shape[1]))
        for i in np.flatnonzero(self.is_own | self.is_shared).tolist():
            move = np.where(np.arange(point.shape[1]) == i, steps, 0.0)
            above, below = ((point + way).clip(*self.spec.ranges.T) for way in (move, -move))
            change = self.values(batch, above) - self.values(batch, below)
            jacobian[..., i] = _weighted(batch, change / (above - below)[:, i, None])
        return np.where(np.isfinite(jacobian), jacobian, 0.0)


def _weighted(batch: Dataset, values: Floats) -> Floats:
    """Return `values` over sigma, and zero in the padding."""
    return np.where(batch.is_real, values if batch.sigma is None else values / batch.sigma, 0.0)


def descend(problem: SharedProblem, point: Floats) -> tuple[Floats, bool]:
    """Descend in the shared parameters by Levenberg-Marquardt. Also say whether it converged."""
    low, high = problem.spec.ranges[problem.is_shared].T
    sse, damping = problem.squares(point).sum(), FIRST_DAMPING
    for _ in range(MAX_STEPS if sse < np.inf else 0):
        arrow, shared = problem.linearise(point, holds_bounds=True), point[0, problem.is_shared]
        columns, residuals = arrow.reduced[:, :-1], arrow.reduced[:, -1]
        is_blocked = np.where(residuals @ columns > 0, shared >= high, shared <= low)
        columns = np.where(is_blocked, 0.0, columns)
        if np.sum((residuals @ Inverse.of(columns, arrow.lengths).basis) ** 2) <= TOLERANCE * sse:
            return point, True
        while True:
            ridge = np.sqrt(damping) * np.diag(np.linalg.norm(columns, axis=0))
            if not np.isfinite(ridge).all():
                return point, False
            damped = Inverse.of(np.vstack((columns, ridge)), arrow.lengths)
            step = damped.root @ (residuals @ damped.basis[: len(residuals)])
            near = _forecast(problem, point, arrow, (shared + step).clip(low, high) - shared)
            tried = problem.refit(near[0, problem.is_shared], near)
            if (gain := sse - problem.squares(tried).sum()) > 0:
                break
            if (damping := max(10 * damping, np.sqrt(damping))) > MAX_DAMPING:
                return point, True
        point, sse, damping = tried, sse - gain, damping / 10
        if gain < STALLED * sse:
            return point, True
    return point, False


def _forecast(problem: SharedProblem, point: Floats, arrow: Arrow, step: Floats) -> Floats:
    """Return where the parameters go when the shared ones take a `step`.

    It is also tried in logarithms, in which the valley of parameters that run away is straight.
    """
    change = np.zeros(point.shape)
    change[:, problem.is_own] = -arrow.response @ step
    change[:, problem.is_shared] = step
    folds = np.nan_to_num(change / point)
    excess = max(np.abs(folds[0, problem.is_shared]).max() / MAX_FOLDS, 1.0)
    geometric = point * np.exp(folds / excess)
    forecasts = []
    for moved in point + change, geometric:
        near = moved.clip(*problem.spec.ranges.T)
        # A curve whose own parameters are weak would be thrown far by the forecast.
        stayed = np.where(problem.is_shared, near, point)
        squares, if_stayed = problem.squares(near), problem.squares(stayed)
        best = np.where((squares < if_stayed)[:, None], near, stayed)
        forecasts.append((np.minimum(squares, if_stayed).sum(), best))
    return min(forecasts, key=itemgetter(0))[1]


def covariance_roots(problem: SharedProblem, point: Floats, noise: float) -> tuple[Floats, Flags]:
    """Return each curve's covariance root for unit noise, and mark its undetermined parameters.

    The last columns, one for each shared parameter, are for errors that all the curves share.
    """
    arrow = problem.linearise(point, holds_bounds=False)
    shared = Inverse.of(arrow.reduced[:, :-1], arrow.lengths)
    width, count = arrow.own_root.shape[-1], shared.root.shape[-1]
    roots, is_lost = np.zeros((*point.shape, width + count)), np.zeros(point.shape, dtype=bool)
    roots[:, problem.is_own, :width] = arrow.own_root
    roots[:, problem.is_own, width:] = -arrow.response @ shared.root
    roots[:, problem.is_shared, width:] = shared.root
    # An own parameter that makes up for an undetermined shared one is undetermined too.
    sizes = np.abs(point[0, problem.is_shared]) * shared.is_lost
    follows = np.abs(arrow.response) @ sizes > MAX_TILT * np.abs(point[:, problem.is_own])
    is_lost[:, problem.is_own] = arrow.is_own_lost | follows
    is_lost[:, problem.is_shared] = shared.is_lost
    # As in one curve's fit, so is a parameter whose error is many times its linear range.
    steps = np.nan_to_num(noise * np.hypot.reduce(roots, axis=-1)) / MAX_ERROR_REACHES
    is_lost |= problem.bends_within(point, steps) | problem.bends_within(point, -steps)
    return roots, is_lost
