"""The linear least-squares problem that a model becomes near a point."""

import math
from functools import cached_property
from typing import Self

import attrs
import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgesdd

from polycv.core.arrays import EPSILON, Flags, Floats, dot
from polycv.core.lstsq.factors import reduce
from polycv.models.formula.search.jacobian import differentiate_in, one_sided
from polycv.models.formula.search.problem import Problem

# A direction must be this many times the derivatives' error to be believed.
MARGIN = 10
# With unit columns, a singular value below this needs derivatives that are made with care.
MIN_QUICK_STRENGTH = 1e-4
# One-sided differences serve only if every singular value is above this.
MIN_ONE_SIDED_STRENGTH = 1e-2
# The model must also be so smooth that its directions are blurred by less than this.
MAX_ONE_SIDED_BLUR = 1e-5
# A parameter with more than this share in the lost directions is lost, whatever the error.
MAX_TILT = 0.1


@attrs.frozen(eq=False)
class Linearisation:
    """The Jacobian at a point, as its triangular factor `[R | Qᵀr]` with unit columns.

    `lengths` are the columns' own lengths. `root @ root.T` is the parameters' covariance for unit
    noise, in the directions that the data determines, and `is_lost` marks those with a part in the
    others. `weakest` is the least singular value.
    """

    factor: Floats
    lengths: Floats
    steps: Floats
    reaches: Floats
    blur: float
    root: Floats
    is_lost: Flags
    weakest: float

    @classmethod
    def at(
        cls,
        problem: Problem,
        point: Floats,
        residuals: Floats,
        careful: bool = False,
        like: "Linearisation | None" = None,
    ) -> Self:
        """Linearise `problem`, whose `residuals` at `point` are known.

        The steps of a `like` one nearby allow one-sided differences, at half the evaluations.
        """
        values, count = residuals + problem.y, len(point)
        matrix = np.zeros((count + 1, max(len(values), count + 1)))
        lengths, errors, steps, reaches = np.empty((4, count))
        for i in range(count):
            if (
                like is not None
                and like.weakest > MIN_ONE_SIDED_STRENGTH
                and like.blur < MAX_ONE_SIDED_BLUR
            ):
                found = one_sided(problem, point, values, i, like.steps[i], like.reaches[i])
            else:
                found = differentiate_in(problem, point, values, i, careful)
            lengths[i] = dnrm2(found.slope) or 1.0
            np.divide(found.slope, lengths[i], out=matrix[i, : len(values)])
            errors[i], steps[i], reaches[i] = found.error, found.step, found.reach
        matrix[count, : len(values)] = residuals
        factor = reduce(matrix.T[None], count)[0, :count]

        _, strengths, directions, _ = dgesdd(factor[:, :count])
        if strengths[-1] < MIN_QUICK_STRENGTH and not careful:
            return cls.at(problem, point, residuals, careful=True)
        blur = min(MARGIN * max(errors.max(), EPSILON), 0.5) * strengths[0]
        firm = strengths > blur
        root = directions[firm].T / strengths[firm] / lengths[:, None]
        is_lost = np.zeros(count, dtype=bool)
        if not firm.all():
            # The derivatives' error tilts the firm directions a little. A larger share is real.
            tilt = min(MARGIN * blur / strengths[firm].min(initial=math.inf), MAX_TILT)
            is_lost = np.linalg.norm(directions[~firm], axis=0) > tilt
        return cls(factor, lengths, steps, reaches, blur, root, is_lost, strengths[-1])

    @cached_property
    def errors(self) -> Floats:
        """The parameters' standard errors for unit noise."""
        return np.where(self.is_lost, np.inf, np.hypot.reduce(self.root, axis=1, initial=0.0))

    def newton_step(self, point: Floats, bounds: Floats) -> tuple[Floats, float]:
        """Return the Gauss-Newton step, and how much it should lower the sum of squares.

        A parameter on a bound stays there if the descent would take it outside.
        """
        r, projected = self.factor[:, :-1], self.factor[:, -1]
        gradient = projected @ r
        is_held = np.where(gradient > 0, point <= bounds[:, 0], point >= bounds[:, 1])
        step = np.zeros(len(point))
        if not is_held.any():
            step = -self.root @ ((gradient * self.lengths) @ self.root)
        elif not is_held.all():
            solution = np.linalg.lstsq(r[:, ~is_held], -projected, rcond=self.blur)[0]
            step[~is_held] = solution / self.lengths[~is_held]
        change = r @ (step * self.lengths)
        return step, dot(change, change)
