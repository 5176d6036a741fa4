"""What a model of one x can do as a calibration: be read backwards, checked, and exported."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeAlias, get_args, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arithmetic import Assignment
from polycv.core.arrays import BLOCK, Floats, blocks, read_only, subdivide
from polycv.core.distance.descent import SmoothFit
from polycv.core.inverse import STATUSES, Invertible
from polycv.core.quadrature import Rule, dies_away, find_rule
from polycv.core.record import Lazy
from polycv.core.scales import ScaleName
from polycv.errors import InputError, InputTypeError
from polycv.export.source import FLOAT_PROBES, Program
from polycv.inputs.arrays import Scalar, Sigma, SigmaX, Table, Time, Values
from polycv.inputs.metadata import shared_index
from polycv.inputs.options import check_choice, read_fraction
from polycv.inputs.points import assemble, read_x
from polycv.inputs.queries import (
    Shape,
    check_scale,
    read_end,
    read_positive,
    read_query,
    read_readings,
    read_within,
    shaped,
)
from polycv.models.base import FittedModel
from polycv.models.check import Check, Limits, find_limits, measure_distances, measure_lack_of_fit
from polycv.models.derived import Derived, ValueOnly
from polycv.models.info import FitContext
from polycv.models.inverse import Inverse, InverseMethod, Outside, Readback, Uncertainty
from polycv.models.view import IntervalKind, ModelView

Within: TypeAlias = Values


@attrs.frozen(eq=False, repr=False)
class Calibration(FittedModel):
    """The base of `Polynomial`, `CurveFit` and `Spline`. The curve may be a derivative."""

    _fit: SmoothFit
    _context: FitContext
    _derivatives: int = 0

    @overload
    def __call__(self, x: Scalar | Time) -> float: ...
    @overload
    def __call__(self, x: Values | Table | ArrayLike) -> Floats: ...
    def __call__(self, x: object) -> Any:
        """Evaluate the curve.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, dates or durations, like the fit's. A missing x gives NaN.

        Returns
        -------
        float or ndarray
            The values, in the shape of `x`.
        """
        return self._predict(x)

    @overload
    def interval(
        self,
        x: Scalar | Time,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Scalar | None = None,
    ) -> tuple[float, float]: ...
    @overload
    def interval(
        self,
        x: Values | Table | ArrayLike,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Sigma | None = None,
    ) -> tuple[Floats, Floats]: ...
    def interval(
        self,
        x: object,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Sigma | None = None,
    ) -> tuple[Any, Any]:
        """Give an interval for the model itself, or for a new measurement.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, dates or durations, like the fit's. A missing x gives NaN.
        kind : {"confidence", "prediction"}, default "confidence"
            Whether it is for the model, or for a new measurement.
        level : float, default 0.95
            The probability that the interval holds the true value.
        sigma : float or array_like, optional
            The new measurement's uncertainty, which a prediction needs if the fit had `sigma`.

        Returns
        -------
        lower, upper : float or ndarray
            The ends, each in the shape of `x`.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.

        Examples
        --------
        >>> from polycv import fit
        >>> line = fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1)
        >>> [round(end, 2) for end in line.interval(2.5)]
        [4.73, 5.27]
        """
        return super().interval(x, kind, level, sigma)

    @overload
    def stderr_at(self, x: Scalar | Time) -> float: ...
    @overload
    def stderr_at(self, x: Values | Table | ArrayLike) -> Floats: ...
    def stderr_at(self, x: object) -> Any:
        """Give the standard uncertainty of the model's value, as in section H.3 of the GUM.

        It allows for all that the confidence `interval` does. From a scale of y it is carried back
        to first order.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, dates or durations, like the fit's. A missing x gives NaN.

        Returns
        -------
        float or ndarray
            The uncertainties, in the units of y and the shape of `x`.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.

        Examples
        --------
        >>> from polycv import fit
        >>> round(fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1).stderr_at(2.5), 3)
        0.063
        """
        return super().stderr_at(x)

    @overload
    def invert(
        self,
        readings: Scalar | None,
        *,
        replicates: Scalar = 1,
        within: Within | None = None,
        level: float = 0.95,
        sigma: Scalar | None = None,
        method: InverseMethod = "inversion",
        outside: Outside = "raise",
        limits: Limits | None = None,
    ) -> Inverse[float]: ...
    @overload
    def invert(
        self,
        readings: Values | ArrayLike,
        *,
        replicates: Sigma = 1,
        within: Within | None = None,
        level: float = 0.95,
        sigma: Sigma | None = None,
        method: InverseMethod = "inversion",
        outside: Outside = "raise",
        limits: Limits | None = None,
    ) -> Inverse[NDArray[Any]]: ...
    @np.errstate(all="ignore")
    def invert(
        self,
        readings: object,
        *,
        replicates: Sigma = 1,
        within: Within | None = None,
        level: float = 0.95,
        sigma: Sigma | None = None,
        method: InverseMethod = "inversion",
        outside: Outside = "raise",
        limits: Limits | None = None,
    ) -> Inverse[Any]:
        """Find the x at which the curve gives each reading, with its uncertainty.

        Parameters
        ----------
        readings : float or array_like
            Values of y.
        replicates : int or array_like, default 1
            The number of measurements of which each reading is the mean. With `math.inf` the
            readings have no noise, so x is where the curve itself has that value.
        within : (low, high), optional
            Where to look for x, with None for an open end. By default, the fitted range.
        level : float, default 0.95
            The probability that the interval holds the true value.
        sigma : float or array_like, optional
            The uncertainty of one measurement, which is needed if the fit had `sigma`.
        method : {"inversion", "wald"}, default "inversion"
            "inversion" holds each nearby x whose prediction interval holds the reading. "wald"
            is symmetric.
        outside : {"raise", "flag"}, default "raise"
            Whether a reading without exactly one solution is an error, or is marked in `status`.
        limits : Limits, optional
            What the method `limits` gave. An x below that of detection then has the status "<LOD",
            and one below that of quantification "<LOQ". Neither is an error.

        Returns
        -------
        Inverse
            Each reading's x, standard error and interval.

        Raises
        ------
        InputError
            If a reading has no solution or several, or the curve is constant.

        Examples
        --------
        >>> from polycv import fit
        >>> round(fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1).invert(5.0).x, 2)
        2.5
        """
        check_choice(method, "method", get_args(InverseMethod))
        check_choice(outside, "outside", get_args(Outside))
        y, shape = read_readings(readings, outside == "flag")
        index = shared_index({"readings": readings, "replicates": replicates, "sigma": sigma})
        # An approximation has no noise. Options that describe some are refused on the usual path.
        is_exact = self._context.bound is not None and _names_no_noise(sigma, replicates)
        new = None if is_exact else self._reading_sigma(y, shape, sigma, replicates)
        readback = self._own_readback if within is None else self._readback(within)
        noise = 0.0 if is_exact else self._noise
        factor = self._quantile(level)
        if limits is None:
            u, status = readback.solve(y, outside)
        elif isinstance(limits, Limits):
            u, status = readback.solve_with_limits(
                y, outside, limits.detection, limits.quantification
            )
        else:
            raise InputTypeError(
                f"limits must come from model.limits(), not be {reprlib.repr(limits)}"
            )
        scale, axis = readback.info.x_scale, self._info.axis

        @np.errstate(all="ignore")
        def uncertainty() -> Uncertainty[Any]:
            found = np.empty((3, len(u)))
            for rows in blocks(len(u), BLOCK // 2):
                own = None if new is None else new[rows]
                found[:, rows] = readback.limits(u[rows], noise, factor, own, method)
            error, down, up = found
            error /= np.abs(scale.slope(scale.back(u)))
            parts = axis.lengths(error), *map(axis.answer, scale.ends(u - down, u + up))
            return Uncertainty(*(shaped(read_only(part), shape) for part in parts))

        x = shaped(read_only(axis.answer(scale.back(u))), shape)
        index = index if len(shape) == 1 else None
        spread = Lazy[Uncertainty[Any] | None](None if is_exact else uncertainty)
        return Inverse(x, spread, status.reshape(shape), read_only(y.copy()), index)

    @np.errstate(all="ignore")
    def check(
        self,
        x: Values | ArrayLike,
        y: Values | ArrayLike,
        *,
        sigma: Sigma | None = None,
        sigma_x: SigmaX | None = None,
    ) -> Check:
        """Compare the model with standards, which may be its own or new ones.

        Parameters
        ----------
        x : array_like, shape (n,)
            Numbers, dates or durations, as a list, an array or a column of a frame.
        y : array_like, shape (n,)
            The measured values.
        sigma : float or array_like, optional
            The standard uncertainty of each y, or one for all.
        sigma_x : float or array_like, optional
            The standard uncertainty of each x, or one for all. It needs `sigma`, and lack of fit
            is then tested on the distances in both x and y.

        Returns
        -------
        Check
            Residuals, recoveries and a test for lack of fit. An incomplete row gets NaN.

        Raises
        ------
        InputError
            If the standards are unusable, or the curve is constant.

        Examples
        --------
        >>> from polycv import fit
        >>> fit([1, 2, 3], [2, 4, 6], 1).check([2], [4.2]).recovery.round().tolist()
        [105.0]
        """
        readback = self._own_readback
        axis, x_scale = readback.info.axis, readback.info.x_scale
        values, readings = read_x(x, "x", axis=axis)[0], self._read_y(y)
        points = assemble(values, readings, axis, (x, y, sigma), "drop", None, sigma_x=sigma_x)
        check_scale(x_scale, values, "x")
        u, status = readback.solve(readings, "flag")
        return Check(
            axis.answer(values),
            readings,
            readings - self._scaled(values),
            axis.answer(x_scale.back(u)),
            np.array(STATUSES)[status],
            measure_lack_of_fit(points, self._fit, self._context),
            points.rows.index,
        )

    @np.errstate(all="ignore")
    def limits(self, alpha: float = 0.01, beta: float | None = None, k: float = 3) -> Limits:
        """Find the limits of decision, detection and quantification, as in DIN 32645.

        Parameters
        ----------
        alpha, beta : float, default 0.01
            The risks of a false positive and of a false negative. `beta` defaults to `alpha`.
        k : float, default 3
            At the limit of quantification, the relative uncertainty is ``1/k``.

        Returns
        -------
        Limits
            The three limits, in the units of x.

        Raises
        ------
        InputError
            If the model can have no blank at x = 0, or its weights hide a blank's noise.

        Examples
        --------
        >>> from polycv import fit
        >>> round(fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1).limits().decision, 2)
        0.71
        """
        info, readback = self._info, self._own_readback
        alpha = read_fraction(alpha, "alpha")
        beta = alpha if beta is None else read_fraction(beta, "beta")
        if max(alpha, beta) > 0.5 or alpha == 0.5:
            raise InputError("alpha and beta are risks, such as 0.01, and must be below a half")
        has_blank = not (info.axis.unit or info.axis.origin or info.x_scale.refuses(np.zeros(1))[0])
        if not (has_blank and info.x_scale.back(np.array(readback.ends)).max() > 0):
            remedy = '; fit with x_scale="linear"' if info.x_scale_unasked else ""
            raise InputError(
                f"limits are measured from a blank at x = 0, which this model cannot have{remedy}"
            )
        if info.weighted or (
            info.noise is not None and info.noise.weighting not in ("auto", "poisson")
        ):
            raise InputError(
                'limits need the noise of a blank; fit with weighting="auto", or unweighted'
            )
        stderrs = read_positive(k, "k", ()).item() * self._quantile(1 - alpha)
        return find_limits(readback, self._noise, self._one_sided, (alpha, beta), stderrs)

    @np.errstate(all="ignore")
    def integral(self, low: Scalar | Time, high: Scalar | Time, level: float = 0.95) -> Derived:
        """Find the area under the curve, in the units of y times those of x. Time is in `unit`s.

        Parameters
        ----------
        low, high : scalar
            Numbers, dates or durations, like the fit's. Either may be `math.inf` or its negative.
        level : float, default 0.95
            The probability that the limits hold the true value.

        Returns
        -------
        Derived
            The area, with its standard error and limits. A formula has profile limits, and an
            approximation only the `value`.

        Raises
        ------
        InputError
            If the integral diverges, x has several columns, or the noise is unknown.

        Examples
        --------
        >>> from polycv import fit
        >>> area = fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1).integral(1, 4)
        >>> round(area.value, 2), round(area.stderr, 2)
        (15.0, 0.19)
        """
        if (marks := self._marks) is None:
            raise InputError("only a curve of one x has an integral")
        info = self._info
        start, end = read_end(low, "low", info.axis), read_end(high, "high", info.axis)
        first, last = sorted((start, end))
        span = info.axis.span(first, last)
        # An end may be on the edge of the scale, as 0 is for a logarithm.
        if info.x_scale.refuses(np.nextafter([first, last], [last, first])).any():
            raise InputError(
                f"the curve is fitted in {info.x_scale.spell('x')}, so it has no value for some x "
                f"{span}; narrow the range"
            )
        if (rule := self._rule(first, last, marks)) is None:
            raise InputError(
                f"the integral {span} diverges, or the curve has no value somewhere there; keep "
                "to a range where it is finite. To reach infinity a curve must die away, so it "
                "can have no constant term"
            )
        if start > end:
            rule = Rule(rule.nodes, -rule.weights)
        if self._context.bound is not None:
            return ValueOnly(float(rule.weights @ self._scaled(rule.nodes)))
        if not dies_away(self._stderr_of, first, last, marks):
            raise InputError(
                f"the integral {span} diverges as soon as a parameter moves, as when a constant "
                "term has stopped at 0; leave that term out, or hold it with a range of (0, 0)"
            )
        return self._area(rule, level)

    def _rule(self, low: float, high: float, marks: Floats) -> Rule | None:
        return find_rule(self._scaled, low, high, marks)

    def _area(self, rule: Rule, level: float) -> Derived:
        """Return the integral by `rule`, with the uncertainty that `interval` allows for."""
        scaled = self._scaled
        info, allowance = scaled.info, scaled.context.allowance
        u = info.x_scale.forward(rule.nodes)
        values, gradient = scaled.fit.linearise(u)
        y = info.y_scale.back(values)
        value = float(rule.weights @ y)
        weights = rule.weights / info.y_scale.slope(y)  # of changes on the scale of y
        parts = (gradient @ weights) @ allowance.widen(scaled.fit.root) * self._noise
        omitted = np.abs(weights) @ allowance.omitted(u) if allowance.omitted else 0.0
        stderr = math.hypot(*parts, omitted)
        half = self._quantile(level) * stderr
        return Derived(value, stderr, value - half, value + half, "wald")

    def _one_sided(self, risk: float, y: float) -> float:
        """Return the quantile for a reading at `y`, whose noise only standards near it tell."""
        allowance, noise = self._allowance, self._info.noise
        dof = min(allowance.dof or self.dof, noise.dof_at(y)) if noise else allowance.dof
        return self._quantile(1 - 2 * risk, attrs.evolve(allowance, dof=dof)) if risk < 0.5 else 0.0

    @property
    def x_scale(self) -> ScaleName:
        """The scale on which x was fitted."""
        return self._info.x_scale.name

    @property
    def origin(self) -> np.datetime64 | None:
        """The date at which x is zero, in UTC if the dates had a zone, or None for other x."""
        return self._info.axis.start

    @property
    def unit(self) -> str | None:
        """What x counts, such as "days", or None if x is a plain number."""
        return self._info.axis.unit or None

    def view(self, x: object = None, y: object = None) -> ModelView:
        info = attrs.evolve(self._info, names=(self._info.names[0], self._name_of_y))
        measure = partial(measure_distances, fit=self._fit, info=info) if info.errors_in_x else None
        return attrs.evolve(super().view(x, y), info=info, measure=measure)

    @property
    def _name_of_y(self) -> str:
        return self._info.names[1] + "'" * self._derivatives

    @property
    def _states_y(self) -> bool:
        """Whether `_arithmetic` gives y itself, and not y on its scale."""
        return False

    def _program(self) -> tuple[Program, str, str]:
        info, (title, name, steps), marks = self._info, self._arithmetic(), self._marks
        assert marks is not None
        if not info.x_scale.is_linear:
            steps = [("x", info.x_scale.forward_of("x")), *steps]
        if not (info.y_scale.is_linear or self._states_y):
            steps = [*steps, ("y", info.y_scale.back_of("y"))]
        program = Program({"x": info.axis}, steps, subdivide(marks, FLOAT_PROBES)[None])
        return program, name, f"{title}, fitted for x {info.axis.span(marks[0], marks[-1])}."

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        """Return what the model is, a name for its function, and its steps on the scales."""
        raise NotImplementedError

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        points, shape = read_query(x, "x", self._info.axis, gaps=True)
        check_scale(self._info.x_scale, points, "x")
        return points, shape

    @property
    def _curve(self) -> Invertible:
        """The curve that `_scaled` evaluates."""
        raise NotImplementedError

    @cached_property
    def _own_readback(self) -> Readback:
        return self._readback(None)

    def _readback(self, within: Within | None) -> Readback:
        curve = self._curve
        context = self._scaled.context
        if within is None:
            return Readback(curve, context, curve.span)
        ends = np.array(read_within(within, context.info.axis))
        low, high = np.sort(context.info.x_scale.forward(ends))
        return Readback(curve, context, (low, high))

    def _new_sigma(self, sigma: object, shape: Shape, y: Callable[[], Floats]) -> Floats:
        if self._derivatives:
            raise InputError('a derivative is not measured, so use kind="confidence"')
        return super()._new_sigma(sigma, shape, y)

    def _reading_sigma(
        self, y: Floats, shape: Shape, sigma: object, replicates: object
    ) -> Floats | None:
        """Return the sigma of readings that are each the mean of `replicates` measurements."""
        if isinstance(replicates, float | np.floating) and replicates == math.inf:
            return None
        counts = read_positive(replicates, "replicates", shape if np.iterable(replicates) else ())
        if self._derivatives:
            if sigma is not None or (counts != 1).any():
                raise InputError("a derivative is not measured, so it takes no sigma or replicates")
            return None
        if (counts % 1 > 0).any():
            raise InputError("replicates counts measurements, so it must be a whole number")
        shared = self._allowance.shared
        return self._new_sigma(sigma, shape, lambda: y) * np.sqrt(shared + (1 - shared) / counts)


def _names_no_noise(sigma: object, replicates: object) -> bool:
    """Whether the options of `invert` leave the noise of the readings unmentioned."""
    return sigma is None and isinstance(replicates, float | int) and replicates in (1, math.inf)
