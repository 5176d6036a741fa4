"""A fitted formula."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, Self, get_args

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, Node, fold_constants, substitute
from polycv.core.arrays import EXACT_RESIDUAL, Floats, Indexes, read_only
from polycv.core.inverse import AMBIGUOUS, OK
from polycv.core.lstsq.disagreement import Disagreement
from polycv.core.quadrature import Rule, closing_in, find_rule
from polycv.core.scales import LINEAR
from polycv.errors import ConvergenceError, InputError, NumericalError
from polycv.inputs.options import check_choice
from polycv.inputs.queries import Shape, check_scale, read_positive, shaped
from polycv.models import storage
from polycv.models.calibration import Calibration, Within
from polycv.models.derived import Derived, LimitMethod
from polycv.models.formula.data import read_laid_out
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import SERVES_OWN_ROWS, Formula
from polycv.models.formula.limits.profile import Profiled, Profiles
from polycv.models.formula.limits.quantity import (
    EFFECTIVE_DOSES,
    Quantity,
    area_under,
    gradient_of,
    read_quantity,
)
from polycv.models.formula.spec import held_defaults
from polycv.models.formula.storage import read_estimate, write_estimate
from polycv.models.info import FitContext
from polycv.models.inverse import Readback
from polycv.models.report import Columns, Report, show_estimate
from polycv.models.storage import Body, floats, read_context, write_context
from polycv.models.view import ModelView, ScaledFit

# The level of the limits that are kept once found, and that JSON stores.
USUAL_LEVEL = 0.95
# Slopes are differences, which lose about five digits each time.
MAX_DERIVATIVES = 2
# An area that needs more nodes than this, as when they chase the curve's rounding, would take
# minutes to profile, and so has Wald's limits.
MAX_PROFILED_NODES = 20_000
# An undetermined curve jumps where a quarter of a gap in x holds this share of its whole range.
JUMP = 0.8


@attrs.frozen(eq=False, repr=False)
class CurveFit(Calibration):
    """The result of `fit_curve`. Call it to predict.

    Attributes
    ----------
    evaluations : int
        How many times the search evaluated the formula.
    converged : bool
        Whether the parameters passed the test of a minimum.
    """

    _fit: Estimate
    _context: FitContext
    evaluations: int
    converged: bool
    _derivatives: int = 0
    _stored_limits: Floats | None = attrs.field(default=None, eq=False)
    _stored_jumps: Floats | None = attrs.field(default=None, eq=False)

    @property
    def parameters(self) -> dict[str, float]:
        """The fitted values, by name, in the order of the function's signature or of the text."""
        return dict(zip(self._fit.formula.names, self._fit.point.tolist(), strict=True))

    @property
    @np.errstate(all="ignore")
    def stderr(self) -> dict[str, float]:
        """The parameters' standard errors. One that the data cannot determine is infinite."""
        allowance, errors = self._stderr_allowance, self._fit.errors
        is_lost = np.isinf(errors)
        if allowance.sandwich is not None:
            errors = np.hypot.reduce(self._fit.root @ allowance.sandwich, axis=1, initial=0.0)
        errors = np.where(is_lost, np.inf, errors * (self._noise * math.sqrt(allowance.inflation)))
        return dict(zip(self._fit.formula.names, errors.tolist(), strict=True))

    @property
    @np.errstate(all="ignore")
    def covariance(self) -> Floats:
        """The covariance matrix of `parameters`. An undetermined one has infinite entries."""
        root, is_lost = self._covariance_root(self._fit.root), np.isinf(self._fit.errors)
        products, is_unknown = root @ root.T, is_lost | is_lost[:, None]
        if self._has_values and not np.isfinite(products[~is_unknown]).all():
            raise NumericalError("a covariance is beyond the range of float64; rescale x or y")
        return read_only(np.where(is_unknown, np.inf, products))

    @property
    def formula(self) -> str | None:
        """The formula's text, or None if it is a Python function."""
        return self._fit.formula.text

    @classmethod
    def from_json(cls, text: str | bytes, f: Callable[..., Any] | None = None) -> Self:
        """Rebuild a stored model.

        Parameters
        ----------
        text : str or bytes
            What `to_json` gave, in this version or an earlier one.
        f : callable, optional
            The Python function that was fitted. A formula given as text needs none.

        Returns
        -------
        CurveFit
            A model equal to the one that was stored.

        Raises
        ------
        InputError
            If the text is damaged, newer or of another kind of model, or `f` does not match it.

        Examples
        --------
        >>> from polycv import fit_curve
        >>> CurveFit.from_json(fit_curve("a*x", [1, 2, 3], [2, 4, 6]).to_json())
        <CurveFit a=2>
        """
        return storage.load(text, "CurveFit", partial(cls._restored, f=f))

    def table(self, level: float = USUAL_LEVEL, method: LimitMethod = "profile") -> Columns:
        """List the parameters, with their standard errors and confidence limits.

        Parameters
        ----------
        level : float, default 0.95
            The probability that the limits hold the true value.
        method : {"profile", "wald"}, default "profile"
            Profile limits are where the least SSE, with the other parameters refitted, reaches
            ``sse * (1 + t**2 / dof)``. They are infinite where the data sets no limit. Wald's are
            t standard errors either side. Both stop at the ends of a parameter's range.

        Returns
        -------
        dict of ndarray
            The columns "term", "value", "standard_error", "lower", "upper" and "method". That is
            "wald" if the fit is exact or did not converge, or was stored without these limits.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.
        """
        check_choice(method, "method", get_args(LimitMethod))
        columns = super().table(level)
        limits = None
        if method == "profile":
            limits = self._usual_limits if level == USUAL_LEVEL else self._parameter_limits(level)
        if limits is None:
            method = "wald"
            limits = np.column_stack((columns["lower"], columns["upper"]))
        lower, upper = limits.T.clip(*self._fit.ranges.T)
        return columns | {"lower": lower, "upper": upper, "method": np.full(len(lower), method)}

    def derived(self, quantity: str | Callable[..., Any], level: float = USUAL_LEVEL) -> Derived:
        """Estimate a function of the parameters, with its standard error and its profile limits.

        Parameters
        ----------
        quantity : str or callable
            Text such as "log(2) / k", or a function that takes parameters by name.
        level : float, default 0.95
            The probability that the limits hold the true value.

        Returns
        -------
        Derived
            The estimate. A stored model has no data to profile, so its limits are Wald's.

        Raises
        ------
        InputError
            If the quantity has a name that is no parameter, or is not one finite number.

        Examples
        --------
        >>> from polycv import fit_curve
        >>> decay = fit_curve("a * exp(-k * x)", [0, 1, 2, 3, 4], [8.1, 3.9, 2.1, 0.9, 0.5])
        >>> decay.derived("log(2) / k")
        Derived(value=0.98..., stderr=0.02..., lower=0.90..., upper=1.06..., method='profile')
        """
        return self._derive(read_quantity(quantity, self._fit.formula.names), level)

    def effective_dose(self, percent: float, level: float = USUAL_LEVEL) -> Derived:
        """Find the dose at which the response has gone `percent` of its way from that at zero.

        Parameters
        ----------
        percent : float
            Between 0 and 100. At 50 the dose is `ec50` or `km`.
        level : float, default 0.95
            The probability that the limits hold the true value.

        Returns
        -------
        Derived
            The dose, with its standard error and its profile limits.

        Raises
        ------
        InputError
            Unless the formula is "4pl", "5pl" or "michaelis-menten".
        """
        share = read_positive(percent, "percent", ()).item() / 100
        if not share < 1:
            raise InputError(f"percent must be between 0 and 100, not {percent}")
        if (dose := EFFECTIVE_DOSES.get(self.formula or "")) is None or not self._states_y:
            raise InputError(
                'effective_dose needs a fit of "4pl", "5pl" or "michaelis-menten"; for another '
                "formula, use derived or invert"
            )
        quantity = read_quantity(dose.format(p=share), self._fit.formula.names)
        return self._derive(quantity, level, least=0.0)

    def derivative(self) -> Self:
        """Differentiate the curve. Time is in `unit`s.

        Returns
        -------
        CurveFit
            The same parameters, but its values and intervals are those of the slope.

        Raises
        ------
        InputError
            If x has several columns, or this is a second derivative already.
        """
        if self._marks is None or self._derivatives == MAX_DERIVATIVES:
            raise InputError("only a formula of one x has derivatives, and only up to the second")
        if not self._states_y:
            raise InputError("this stored formula is written on scales; fit it again for its slope")
        return attrs.evolve(self, derivatives=self._derivatives + 1)

    def view(self, x: object = None, y: object = None) -> ModelView:
        view = super().view(x, y)
        has_own = x is None and not self._derivatives
        return view.with_points(self._context.points, self.outliers) if has_own else view

    def __repr__(self) -> str:
        return f"<CurveFit {', '.join(f'{n}={v:.6g}' for n, v in self.parameters.items())}>"

    def equation(self, times: str = "*") -> str:
        """Write the model as one line of text.

        Parameters
        ----------
        times : str, default "*"
            The sign for a product.

        Returns
        -------
        str
            The equation in the parameters' names, which says what x stands for if it is a time.
        """
        info, expression = self._info, self._fit.formula.expression
        x = ", ".join(expression.variables) if expression else "x"
        right = expression.right_side if expression else f"f(x, {', '.join(self.parameters)})"
        y = "y" if self._states_y else info.y_scale.spell("y")
        right = re.sub(r"\.?\*", lambda _: times, right.replace("**", "^"))
        prefix = "y" + "'" * self._derivatives + " for " if self._derivatives else ""
        parts = [f"{prefix}{y} = {right}"]
        if not info.x_scale.is_linear:
            parts.append(f"where x stands for {info.x_scale.spell('x')}")
        if info.axis.unit:
            parts.append(f"with {x} in {info.axis}")
        if info.axis.shift:
            parts.append(f"with {x} counted from {info.axis.shift}")
        return ", ".join(parts)

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        return self._fit.formula.names, self._fit.point, np.array(list(self.stderr.values()))

    def _stored(self) -> Body:
        """JSON holds no data to profile, so it gets the usual limits, and the jumps."""
        return {
            **write_context(self._context),
            **write_estimate(self._fit),
            "derivatives": self._derivatives,
            "limits": self._usual_limits,
            "jumps": self._jumps,
            "evaluations": self.evaluations,
            "converged": self.converged,
        }

    @classmethod
    def _restored(cls, body: Body, f: Callable[..., Any] | None = None) -> Self:
        context = read_context(body)
        fit = read_estimate(body, f, context.info.y_scale)
        search = int(body["evaluations"]), body["converged"]
        limits, jumps = (
            None if body.get(key) is None else floats(body[key]) for key in ("limits", "jumps")
        )
        return cls(fit, context, *search, body.get("derivatives", 0), limits, jumps)

    def _report(self) -> Report:
        fit, points = self._fit, self._info.count_points(self._fit.count)
        if self._derivatives:
            return Report(f"Derivative of a curve fitted to {points}", (), [self.equation()])
        errors = self.stderr if self._knows_noise and self._has_values else {}
        rows = [
            show_estimate(name, value, errors.get(name)) for name, value in self.parameters.items()
        ]
        lines = [self.equation()]
        if held := held_defaults(fit.formula.function, fit.formula.names):
            lines.append(f"Held at the function's defaults, and not fitted: {held}")
        lines += self._summary() if self._has_values else map(str, self.notes)
        heading = "parameter", "value", "standard error"
        return Report(f"Curve fitted to {points}", [heading, *rows], lines)

    @property
    def _noise(self) -> float:
        return super()._noise if self._has_values else math.inf

    @property
    def _has_values(self) -> bool:
        """A failed search may end where the formula is NaN or infinite."""
        return self.converged or math.isfinite(self._fit.residual_norm)

    @property
    def _knows_noise(self) -> bool:
        return bool(
            self.dof or self._info.absolute_sigma or self._allowance.residual_sd is not None
        )

    @cached_property
    def _usual_limits(self) -> Floats | None:
        stored = self._stored_limits
        return self._parameter_limits(USUAL_LEVEL) if stored is None else stored

    def _parameter_limits(self, level: float) -> Floats | None:
        count = len(self._fit.point)
        return self._profile(level, map(itemgetter, range(count)), np.eye(count), self._fit.ranges)

    @np.errstate(all="ignore")
    def _derive(self, quantity: Quantity, level: float, least: float = -math.inf) -> Derived:
        """Estimate a quantity that is never below `least`."""
        value, gradient = gradient_of(quantity, self._fit)
        stderr = _lengths(self._covariance_root(gradient @ self._fit.root)).item()
        if np.isinf(self._fit.errors[gradient != 0]).any():
            stderr = math.inf
        limits = self._profile(level, [quantity], gradient[None], np.array([[least, np.inf]]))
        if limits is not None:
            return Derived(value, stderr, limits.item(0), limits.item(1), "profile")
        half = self._quantile(level, self._stderr_allowance) * stderr
        return Derived(value, stderr, max(value - half, least), value + half, "wald")

    @np.errstate(all="ignore")
    def _profile(
        self, level: float, quantities: Iterable[Quantity], gradients: Floats, bounds: Floats
    ) -> Floats | None:
        """Return a row of profile limits for each quantity, unless there is nothing to profile.

        The cut is t² times the variance of the noise, widened as the quantity's own variance is.
        """
        fit = self._fit
        if fit.data is None or not (self.converged and self._knows_noise and fit.width):
            return None
        if self._noise * fit.data.extent.least_sigma <= EXACT_RESIDUAL * fit.data.extent.peak:
            return None  # the profile of an exact fit is only rounding
        root = gradients @ fit.root
        widening = _lengths(self._allowance.widen(root)) / _lengths(root)
        # A quantity with no slope has no variance of its own, and is widened as all are.
        widening = np.where(widening > 0, widening, math.sqrt(self._allowance.inflation))
        reaches = self._quantile(level) * self._noise * widening
        wanted = list(map(Profiled, quantities, gradients, reaches, bounds.tolist()))
        return Profiles(fit, fit.data, self._context.counts, wanted).limits()

    def _rule(self, low: float, high: float, marks: Floats) -> Rule | None:
        # A second derivative's rounding never lets its panels settle, so the curve's own are used.
        if self._derivatives == MAX_DERIVATIVES and math.isfinite(high - low):
            return find_rule(attrs.evolve(self, derivatives=0)._in_callers_units, low, high, marks)
        # Any parameter may be the place of a break, or of a peak far narrower than the marks' gaps.
        return find_rule(self._in_callers_units, low, high, closing_in(marks, self._fit.point))

    def _area(self, rule: Rule, level: float) -> Derived:
        # A derivative is made of differences, whose rounding would mislead a profile's descents.
        # A profile also knows nothing of the rivals of a chosen formula.
        has_profile = not self._derivatives and self._allowance.omitted is None
        if not (has_profile and self._states_y and 0 < len(rule.nodes) <= MAX_PROFILED_NODES):
            return super()._area(rule, level)
        return self._derive(area_under(self._stated.formula, rule, self._fit.point), level)

    @property
    def _states_y(self) -> bool:
        """Whether the formula gives y from x. One from format 2 may relate them on their scales."""
        return self._info.x_scale.is_linear and self._fit.formula.scale == self._info.y_scale

    @cached_property
    def _stated(self) -> Estimate:
        """The formula or its derivative, off any scale of y. Both have the same covariance."""
        fit = attrs.evolve(self._fit, formula=attrs.evolve(self._fit.formula, scale=LINEAR))
        for _ in range(self._derivatives):
            fit = attrs.evolve(fit, formula=Formula(partial(_slope, fit), fit.formula.names))
        return fit

    @property
    def _scaled(self) -> ScaledFit:
        if not self._derivatives:
            return super()._scaled
        # A slope is no count, so its band may be negative or above 1.
        linear = attrs.evolve(self._info, y_scale=LINEAR, noise=None)
        context = self._context.omitting(self._slopes_of_rivals)
        return ScaledFit(self._stated, attrs.evolve(context, info=linear))

    def _slopes_of_rivals(self, rivals: Disagreement) -> Disagreement:
        """Return how far the rivals of a chosen formula stray from this derivative of it."""
        y_scale = self._info.y_scale
        rivals = rivals.times(1 / y_scale.slope(y_scale.back(self._fit(rivals.nodes))))
        for _ in range(self._derivatives):
            rivals = rivals.slopes()
        return rivals

    def _predict(self, x: object) -> Any:
        points, shape = self._read_x(x)
        return shaped(self._in_callers_units(points), shape)

    @property
    def _in_callers_units(self) -> Estimate | ScaledFit:
        return self._stated if self._states_y else self._scaled

    @property
    def _marks(self) -> Floats | None:
        is_single = self._fit.formula.layout.columns == 1
        return np.sort(self._info.x_scale.back(self._fit.marks)) if is_single else None

    @property
    def _curve(self) -> Estimate:
        return self._stated if self._derivatives else self._fit

    def _readback(self, within: Within | None) -> Readback:
        if self._marks is None:
            raise InputError("a model of several x cannot be read backwards")
        plain = super()._readback(within)
        return JumpReadback(self._curve, plain.context, plain.ends, self._jumps)

    @cached_property
    @np.errstate(all="ignore")
    def _jumps(self) -> Floats:
        """The two ends of each gap in x across which an undetermined curve jumps, in order."""
        fit = self._fit
        if self._stored_jumps is not None:
            return self._stored_jumps
        if self._marks is None or len(fit.marks) < 2 or not np.isinf(fit.errors).any():
            return np.zeros(0)
        x = fit.marks if fit.data is None else np.unique(fit.data.x)
        try:
            eighths = fit(np.linspace(x[:-1], x[1:], 9).ravel()).reshape(9, -1)
        except SERVES_OWN_ROWS:
            return np.zeros(0)
        quarters = np.abs(eighths[2:] - eighths[:-2]).max(axis=0)
        is_jump = quarters > JUMP * np.ptp(eighths[[0, -1]])
        gaps: Floats = np.column_stack((x[:-1], x[1:]))[is_jump]
        return gaps.ravel()

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        points, shape = read_laid_out(x, self._fit.formula, self._info.axis)
        check_scale(self._info.x_scale, points, "x")
        return points, shape

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        if (expression := self._fit.formula.expression) is None:
            raise InputError("a Python function cannot be exported; fit the formula as text")
        if self._derivatives or self._marks is None:
            raise InputError("a derivative, or a formula of several x, cannot be exported")
        values: dict[str, Node] = dict(zip(expression.names, self._fit.point.tolist(), strict=True))
        values[expression.variables[0]] = "x"
        steps = [(v, fold_constants(substitute(node, values))) for v, node in expression.steps]
        return "A formula", "curve", steps


@attrs.frozen(eq=False)
class JumpReadback(Readback):
    """A reading at a jump is ambiguous, as the data does not say where the jump lies."""

    fit: Estimate
    context: FitContext
    ends: tuple[float, float]
    jumps: Floats

    def solve(self, readings: Floats, outside: str) -> tuple[Floats, Indexes]:
        u, status = super().solve(readings, outside)
        is_jump = (status == OK) & (self.jumps.searchsorted(u) % 2 == 1)  # between two ends
        if outside == "raise" and is_jump.any():
            raise InputError(
                f"the reading {readings[is_jump][0]:.12g} lies where the curve jumps between two "
                'of its points; add standards there, or mark such readings with outside="flag"'
            )
        return np.where(is_jump, np.nan, u), np.where(is_jump, AMBIGUOUS, status)


def check_converged(curve: CurveFit, remedy: str) -> None:
    """Refuse a fit whose search failed, and say why it did."""
    if not curve.converged and (findings := curve._fit.findings):
        advice = "" if curve._fit.needs_origin else f". {remedy}"
        raise ConvergenceError(f"the fit did not converge: {findings.reason}{advice}")


def _slope(fit: Estimate, x: Floats, *point: float) -> Floats:
    return attrs.evolve(fit, point=np.array(point)).slope(x)


def _lengths(root: Floats) -> Floats:
    """Return the standard errors that the rows of a covariance root stand for."""
    lengths: Floats = np.hypot.reduce(root, axis=-1, initial=0.0)
    return lengths
