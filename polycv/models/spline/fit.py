"""A fitted spline in the caller's units of y, made from the solver's answer."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite, dot
from polycv.core.inverse import Sampled
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.solver import CheckedSolver, FactorStack
from polycv.core.record import Record
from polycv.errors import NumericalError
from polycv.models.spline.basis import SplineBasis
from polycv.models.spline.pooled import LINE
from polycv.models.spline.smoother import Smoothness


@attrs.frozen(eq=False)
class SplineFit(Record, Sampled):
    """A penalised spline, fitted to `count` rows. Its value is `offset` plus the B-splines' sum.

    `root @ root.T` is the Bayesian covariance of the coefficients under unit noise, which allows
    for the bias of smoothing. The columns of `root` run from smooth to rough. `effective_width` is
    the trace of the hat matrix. It `is_trend` if it was stiffened against correlated errors.
    """

    basis: SplineBasis
    offset: float
    coefficients: Floats
    root: Floats
    residual_norm: float
    total_norm: float
    count: int
    effective_width: float
    is_trend: bool

    @property
    def dof(self) -> int:
        return self.count - round(self.effective_width)

    @property
    def marks(self) -> Floats:  # type: ignore[override]
        return self.basis.knots

    def __call__(self, x: Floats) -> Floats:
        return self.offset + self.basis.combine(self.coefficients, x)

    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        return self(x), self.basis.columns(x)

    def slope(self, x: Floats) -> Floats:
        return self.differentiated()(x)

    def differentiated(self) -> "SplineFit":
        """Return the fit's slope, which has the same coefficients and covariance."""
        return attrs.evolve(self, basis=self.basis.differentiated(), offset=0.0)


def solve_spline(spline: Smoothness, solver: CheckedSolver) -> SplineFit:
    """Fit the chosen spline as least squares, with a row for the penalty on each bend."""
    smoother, pooled = spline.smoother, spline.smoother.pooled
    width, y = smoother.basis.width, smoother.factor[:, -1]
    columns = smoother.factor[:, :-1] @ smoother.modes
    penalty_rows = math.sqrt(spline.penalty) * np.eye(width, width + 1)[LINE:]
    rows = np.vstack((np.column_stack((columns, y)), penalty_rows))
    stack = FactorStack.of(reduce(rows[None], width))
    weights = stack.solve(solver, [width]).reshape(width)

    unit, within = pooled.levels.unit.item(), pooled.levels.within.item()
    if not all_finite(coefficients := smoother.modes @ weights * unit):
        raise NumericalError("the fitted values are too large for float64; rescale y")

    def norm(misses: Floats) -> float:
        """Return the norm of y over sigma. One that underflows must not pass for an exact fit."""
        size = math.sqrt(dot(misses, misses) + within)
        return size and max(size * unit / pooled.least_sigma, math.ulp(0.0))

    return SplineFit(
        basis=smoother.basis,
        offset=float(pooled.centre * unit),
        coefficients=coefficients,
        root=smoother.modes @ stack.inverse[0] * pooled.least_sigma,
        residual_norm=norm(y - columns @ weights),
        total_norm=norm(y),
        count=int(pooled.levels.rows),
        effective_width=spline.width,
        is_trend=spline.is_trend,
    )
