"""A fitted formula."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, Node, fold_constants, substitute
from polycv.core.arrays import Floats, Indexes, read_only
from polycv.core.inverse import AMBIGUOUS, OK
from polycv.core.scales import LINEAR
from polycv.errors import ConvergenceError, InputError, NumericalError
from polycv.inputs.queries import Shape, check_scale, shaped
from polycv.models import storage
from polycv.models.calibration import Calibration, Within
from polycv.models.formula.data import read_laid_out
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.spec import held_defaults
from polycv.models.formula.storage import read_estimate, write_estimate
from polycv.models.info import FitContext
from polycv.models.inverse import Readback
from polycv.models.report import Columns, Report, show_estimate
from polycv.models.storage import Body, read_context, write_context
from polycv.models.view import ModelView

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

    def table(self, level: float = 0.95) -> Columns:
        """List the parameters, with their standard errors and intervals.

        Parameters
        ----------
        level : float, default 0.95
            The probability that an interval holds the true value.

        Returns
        -------
        dict of ndarray
            The columns "term", "value", "standard_error", "lower" and "upper". An interval stops
            at the ends of its parameter's range.
        """
        columns = super().table(level)
        ranges = self._fit.ranges.T
        return columns | {end: columns[end].clip(*ranges) for end in ("lower", "upper")}

    def view(self, x: object = None, y: object = None) -> ModelView:
        view = super().view(x, y)
        return view.with_points(self._context.points, self.outliers) if x is None else view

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
        parts = [f"{y} = {right}"]
        if not info.x_scale.is_linear:
            parts.append(f"where x stands for {info.x_scale.spell('x')}")
        if info.axis.unit:
            parts.append(f"with {x} in {info.axis}")
        return ", ".join(parts)

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        return self._fit.formula.names, self._fit.point, np.array(list(self.stderr.values()))

    def _stored(self) -> Body:
        search = {"evaluations": self.evaluations, "converged": self.converged}
        return write_context(self._context) | write_estimate(self._fit) | search

    @classmethod
    def _restored(cls, body: Body, f: Callable[..., Any] | None = None) -> Self:
        context = read_context(body)
        fit = read_estimate(body, f, context.info.y_scale)
        return cls(fit, context, int(body["evaluations"]), body["converged"])

    def _report(self) -> Report:
        fit, points = self._fit, self._info.count_points(self._fit.count)
        errors = self.stderr if (self.dof or self._info.absolute_sigma) and self._has_values else {}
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
    def _states_y(self) -> bool:
        """Whether the formula gives y from x. One from format 2 may relate them on their scales."""
        return self._info.x_scale.is_linear and self._fit.formula.scale == self._info.y_scale

    @cached_property
    def _stated(self) -> Estimate:
        """The formula, off any scale of y."""
        return attrs.evolve(self._fit, formula=attrs.evolve(self._fit.formula, scale=LINEAR))

    def _predict(self, x: object) -> Any:
        points, shape = self._read_x(x)
        return shaped((self._stated if self._states_y else self._scaled)(points), shape)

    @property
    def _marks(self) -> Floats | None:
        is_single = self._fit.formula.layout.columns == 1
        return np.sort(self._info.x_scale.back(self._fit.marks)) if is_single else None

    @property
    def _curve(self) -> Estimate:
        return self._fit

    def _readback(self, within: Within | None) -> Readback:
        if self._marks is None:
            raise InputError("a model of several x cannot be read backwards")
        plain = super()._readback(within)
        return JumpReadback(self._fit, plain.context, plain.ends)

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        points, shape = read_laid_out(x, self._fit.formula, self._info.axis)
        check_scale(self._info.x_scale, points, "x")
        return points, shape

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        if (expression := self._fit.formula.expression) is None:
            raise InputError("a Python function cannot be exported; fit the formula as text")
        if self._marks is None:
            raise InputError("a formula of several x cannot be exported")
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

    def solve(self, readings: Floats, outside: str) -> tuple[Floats, Indexes]:
        u, status = super().solve(readings, outside)
        fit = self.fit
        if not (fit.findings.undetermined if fit.findings else np.isinf(fit.errors)).any():
            return u, status
        x = fit.marks if fit.data is None else np.unique(fit.data.x)
        eighths = fit(np.linspace(x[:-1], x[1:], 9).ravel()).reshape(9, -1)
        quarters = np.abs(eighths[2:] - eighths[:-2]).max(axis=0)
        jumping = np.flatnonzero(quarters > JUMP * np.ptp(fit(x)))
        is_jump = (status == OK) & np.isin(x.searchsorted(u) - 1, jumping)
        if outside == "raise" and is_jump.any():
            raise InputError(
                f"the reading {readings[is_jump][0]:.12g} lies where the curve jumps between two "
                'of its points; add standards there, or mark such readings with outside="flag"'
            )
        return np.where(is_jump, np.nan, u), np.where(is_jump, AMBIGUOUS, status)


def check_converged(curve: CurveFit) -> None:
    """Refuse a fit whose search failed, and say why it did."""
    if not curve.converged and (findings := curve._fit.findings):
        raise ConvergenceError(
            f"the fit did not converge: {findings.reason}. Change start, ranges or "
            "max_evaluations, or pass require_convergence=False for the best point so far"
        )
