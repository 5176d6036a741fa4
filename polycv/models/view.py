"""A fit in the caller's units, and what a plot may know of a result."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Linearised, prediction_stderr
from polycv.inputs.points import Points
from polycv.models.bound import ErrorBound
from polycv.models.info import DataInfo, FitContext, Note

IntervalKind: TypeAlias = Literal["confidence", "prediction"]


@attrs.frozen(eq=False)
class ScaledFit:
    """`fit` relates x and y on the scales of its `context`.

    The methods that take `u` work on the scales, and those that take `x` in the caller's units.
    """

    fit: Linearised
    context: FitContext

    @property
    def info(self) -> DataInfo:
        return self.context.info

    def __call__(self, x: Floats) -> Floats:
        return self.info.y_scale.back(self.fit(self.info.x_scale.forward(x)))

    def sigma(self, u: Floats) -> Floats:
        """Return how a measurement's noise varies, by the weighting and by any spread found."""
        info, spread = self.info, self.context.allowance.spread
        if info.noise is None and spread is None:
            return np.ones(1)
        y = info.y_scale.back(self.fit(u))
        weighted = info.noise.sigma(info.x_scale.back(u), y) if info.noise else np.ones(1)
        return weighted * spread.sigma(u, y) if spread else weighted

    def errors(self, u: Floats, noise: float, new: Floats | None) -> tuple[Floats, Floats]:
        """Return the fitted values and their standard errors, for residuals of SD `noise`.

        With `new`, they are for new measurements whose sigma is `new` times the model's `sigma`.
        """
        sigma = None if new is None else new * self.sigma(u)
        return prediction_stderr(self.fit, self.context.allowance, noise, u, sigma)


@attrs.frozen(eq=False)
class ModelView:
    """A fitted model, and perhaps its points with their `fitted` values.

    `marks` run over the range of x, and crowd where it does. A model of several x has none.
    `band` gives a 95% band of either kind, if that is known. `outliers` are positions in `data`.
    Points with `sigma_x` have signed `distances` from the curve, which `measure` finds.
    """

    info: DataInfo
    marks: Floats | None
    predict: Callable[[Floats], Floats]
    band: Callable[[Floats, IntervalKind], tuple[Floats, Floats] | None]
    notes: tuple[Note, ...] = ()
    data: Dataset | None = None
    fitted: Floats | None = None
    outliers: Indexes = NO_ROWS
    bound: ErrorBound | None = attrs.field(default=None, kw_only=True)
    measure: Callable[[Points], Floats] | None = attrs.field(default=None, kw_only=True)
    distances: Floats | None = attrs.field(default=None, kw_only=True)

    @np.errstate(all="ignore")
    def residuals(self) -> tuple[Floats, str]:
        """Return the residuals as the fit saw them, and their name."""
        if self.distances is not None:
            return self.distances, "distance in sigmas of x and y"
        data, fitted, info = self.data, self.fitted, self.info
        assert data is not None
        assert fitted is not None
        scale, sigma = info.y_scale, data.sigma
        if sigma is not None:
            sigma = scale.carry(sigma, data.y[0])
        if info.noise is not None:
            sigma = info.noise.sigma(data.x, fitted) * (1.0 if sigma is None else sigma)
        residuals = scale.forward(data.y[0]) - scale.forward(fitted)
        name = "residual" if scale.is_linear else f"residual in {scale.spell('y')}"
        return (residuals, name) if sigma is None else (residuals / sigma, f"{name} / sigma")

    def with_points(self, points: Points | None, outliers: Indexes | None) -> "ModelView":
        """Return the view with `points`, of which the caller's rows `outliers` were set aside.

        With no `outliers` the points are not the fit's own, so none that a note names is marked.
        """
        if points is None:
            return self
        data, rows = points.data, NO_ROWS if outliers is None else outliers
        if outliers is not None:
            rows = np.union1d(rows, [row for note in self.notes for row in note.rows])
        fitted = self.predict(data.x)
        places = np.flatnonzero(np.isin(points.rows.numbers(np.arange(len(data))), rows))
        distances = self.measure(points) if self.measure and data.sigma_x is not None else None
        return attrs.evolve(self, data=data, fitted=fitted, outliers=places, distances=distances)
