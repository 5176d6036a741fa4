"""The fitted spline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment
from polycv.core.arrays import ROUNDING, Floats
from polycv.core.lstsq.disagreement import Disagreement
from polycv.errors import InputError
from polycv.models import storage
from polycv.models.calibration import Within
from polycv.models.info import FitContext
from polycv.models.inverse import Readback
from polycv.models.report import Report
from polycv.models.scaled import ScaledCalibration
from polycv.models.spline.basis import SplineBasis
from polycv.models.spline.export import scipy_spline, spline_steps
from polycv.models.spline.fit import SplineFit
from polycv.models.storage import Body, floats, read_context, write_context

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

# The third derivative of a cubic spline jumps at every knot.
MAX_DERIVATIVES = 2


@attrs.frozen(eq=False, repr=False)
class Spline(ScaledCalibration):
    """A penalised cubic spline, from `fit_spline`. Call it to predict.

    It goes on straight beyond its data, on its scales. Its intervals are Bayesian, so they allow
    for the bias of smoothing, and hold their level on average over x. `table` lists its effective
    degrees of freedom, and its value at each knot.

    Examples
    --------
    >>> from polycv import fit_spline
    >>> spline = fit_spline([0, 1, 2, 3, 4, 5], [0, 1, 4, 9, 16, 25], x_scale="linear")
    >>> round(spline(2.5), 6), round(spline.derivative()(2.5), 6)
    (6.25, 5.0)
    """

    _fit: SplineFit
    _context: FitContext
    _derivatives: int = 0

    @property
    def effective_dof(self) -> float:
        """How many coefficients the curve is worth: 2 for a line. `dof` uses it rounded."""
        return self._fit.effective_width

    def derivative(self) -> Self:
        """Differentiate the curve. Time is in `unit`s.

        Returns
        -------
        Spline
            dy/dx, with its uncertainty.

        Raises
        ------
        InputError
            For a third derivative, or a second one of a model with a scale.
        """
        if self._is_scaled:
            return self._scaled_derivative()
        if self._derivatives == MAX_DERIVATIVES:
            raise InputError("a cubic spline has derivatives only up to the second")
        slope, context = self._fit.differentiated(), self._context.omitting(Disagreement.slopes)
        return attrs.evolve(self, fit=slope, context=context, derivatives=self._derivatives + 1)

    def to_scipy(self) -> BSpline:
        """Convert the curve to SciPy's form.

        Returns
        -------
        scipy.interpolate.BSpline
            It has a straight piece beyond each end of the data. For a model of time, its x counts
            `unit`s from `origin`.

        Raises
        ------
        InputError
            If the model has a scale, or is a derivative.
        NumericalError
            If x is too far from zero for SciPy's knots.
        """
        if self._is_scaled:
            raise InputError(
                "SciPy's form has no scales, and this model has one; use to_source, or fit with "
                'x_scale="linear" and y_scale="linear"'
            )
        if self._derivatives:
            raise InputError("convert the spline itself, and call that with nu=1 for its slope")
        return scipy_spline(self._fit, self._info.axis.shift)

    def equation(self, times: str = "*") -> str:
        """Write the model as one line of text.

        Parameters
        ----------
        times : str, default "*"
            The sign for a product, of which this text has none.

        Returns
        -------
        str
            What is a spline of what. `to_source` gives the arithmetic.
        """
        info, (x, y) = self._info, self._info.names
        prefix = f"{self._name_of_y} for " if self._derivatives else ""
        meaning = f", with {x} in {info.axis}" if info.axis.unit else ""
        return f"{prefix}{info.y_scale.spell(y)} = spline({info.x_scale.spell(x)}){meaning}"

    def __repr__(self) -> str:
        return f"<Spline {self.equation()}, {self.effective_dof:.1f} effective degrees of freedom>"

    def _report(self) -> Report:
        fit, points = self._fit, self._info.count_points(self._fit.count)
        if self._derivatives:
            return Report(f"Derivative of a spline fitted to {points}", (), [self.equation()])
        lines = [
            self.equation(),
            f"It has {len(fit.marks)} knots and {self.effective_dof:.1f} effective degrees of "
            "freedom, where a line has 2.",
        ]
        return Report(f"Cubic spline fitted to {points}", (), [*lines, *self._summary()])

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        scaled, x = self._scaled, self._marks
        y = scaled.info.y_scale.spell(self._name_of_y)
        terms = [f"{y} at {self._info.show_x(knot)}" for knot in x.tolist()]
        values, errors = scaled.errors(scaled.info.x_scale.forward(x), self._noise, None)
        return (
            ["effective degrees of freedom", *terms],
            np.append(self.effective_dof, values),
            np.append(math.nan, errors),
        )

    def _readback(self, within: Within | None) -> Readback:
        fit = self._fit
        if np.ptp(fit.coefficients) <= ROUNDING * abs(fit.offset):
            raise InputError("the curve is constant, so a reading says nothing about x")
        return super()._readback(within)

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        if self._derivatives:
            raise InputError("the derivative of a spline cannot be exported; export the spline")
        x_scale = self._info.x_scale
        variable = "" if x_scale.is_linear else f" in {x_scale.spell('x')}"
        return f"A cubic spline{variable}", "spline", spline_steps(self._fit)

    def _stored(self) -> Body:
        fit = self._fit
        return {
            **write_context(self._context),
            **storage.write_statistics(fit),
            "knots": fit.basis.knots,
            "offset": fit.offset,
            "spline_coefficients": fit.coefficients,
            "effective_dof": fit.effective_width,
            "is_trend": fit.is_trend,
            "derivatives": self._derivatives,
        }

    @classmethod
    def _restored(cls, body: Body) -> Self:
        context, derivatives = read_context(body), body["derivatives"]
        # On scales, a derivative keeps the fit itself, and applies the chain rule to that.
        is_plain = context.info.x_scale.is_linear and context.info.y_scale.is_linear
        fit = SplineFit(
            SplineBasis(floats(body["knots"]), derivatives if is_plain else 0),
            float(body["offset"]),
            floats(body["spline_coefficients"]),
            *storage.read_statistics(body),
            float(body["effective_dof"]),
            body["is_trend"],
        )
        return cls(fit, context, derivatives)
