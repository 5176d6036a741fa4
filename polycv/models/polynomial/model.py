"""The fitted polynomial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arithmetic import Assignment, apply
from polycv.core.arrays import Floats, all_finite, read_only
from polycv.core.scales import Scale
from polycv.errors import InputError, NumericalError, unasked_logarithm
from polycv.export.source import CType, Language, Program
from polycv.inputs.arrays import EXACT_INTEGERS
from polycv.inputs.axis import Axis
from polycv.inputs.points import is_plain
from polycv.models import storage
from polycv.models.bound import ErrorBound
from polycv.models.calibration import Within
from polycv.models.info import FitContext
from polycv.models.inverse import Readback
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.coefficients import (
    digits_to_rebuild,
    equation,
    name_power,
    numpy_polynomial,
    raw_coefficients,
)
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.omitted import NextTerms
from polycv.models.polynomial.powers import power_covariance, power_errors, rounded, to_floats
from polycv.models.polynomial.slopes import differentiate, next_slopes
from polycv.models.report import Report, show_estimate
from polycv.models.scaled import ScaledCalibration, ScaledSlope
from polycv.models.storage import Body, floats, read_context, write_context
from polycv.models.view import ModelView


@attrs.frozen(eq=False, repr=False)
class Polynomial(ScaledCalibration):
    """A polynomial, from `fit`, `select_degree` or `approximate`. Call it to predict.

    It computes in a basis of its own, and never through `coefficients`. Its intervals follow the
    noise in its residuals. If its degree was chosen, they allow for that choice, and `stderr`
    follows the noise too. One from `approximate` has a `max_error` in place of those.

    Examples
    --------
    >>> from polycv import fit
    >>> parabola = fit([0, 1, 2, 3], [1, 3, 7, 13], 2)
    >>> parabola.coefficients.round(9).tolist(), round(parabola(4), 9)
    ([1.0, 1.0, 1.0], 21.0)
    """

    _fit: Fit
    _context: FitContext
    _derivatives: int = 0

    @property
    def degree(self) -> int:
        """The highest power of x."""
        return self._fit.basis.degree

    @property
    def max_error(self) -> float | None:
        """The largest error that `approximate` reached. None for a fit, or for a derivative."""
        return None if self._bound is None else self._bound.error

    @property
    def coefficients(self) -> Floats:
        """The coefficients of 1, x, x² and so on, with x and y on their scales."""
        self._check_asked_scale("coefficients")
        return read_only(
            np.array(raw_coefficients(self._powers, self._info.axis.shift, self._share))
        )

    @property
    def stderr(self) -> Floats:
        """The standard errors of `coefficients`."""
        self._check_asked_scale("stderr")
        return self._stderr

    @property
    def _stderr(self) -> Floats:
        basis, root = self._powers.basis, self._stderr_allowance.widen(self._fit.root)
        errors = power_errors(basis, root, self._noise, self._info.axis.shift)
        return read_only(np.array(to_floats(errors, [True] * len(errors), "standard error")))

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `coefficients`."""
        self._check_asked_scale("covariance")
        basis, root = self._powers.basis, self._stderr_allowance.widen(self._fit.root)
        rows = power_covariance(basis, root, self._noise, self._info.axis.shift)
        return read_only(np.array(rows))

    def derivative(self) -> Self:
        """Differentiate the curve. Time is in `unit`s.

        Returns
        -------
        Polynomial
            dy/dx, with its uncertainty.

        Raises
        ------
        InputError
            For a second derivative of a model with a scale.

        Examples
        --------
        >>> from polycv import fit
        >>> fit([0, 1, 2, 3], [1, 2, 5, 10], 2).derivative()
        <Polynomial y' = 2·x>
        """
        if self._is_scaled:
            return self._scaled_derivative()
        slope = differentiate(self._fit)
        context = self._context.omitting(next_slopes)
        return attrs.evolve(self, fit=slope, context=context, derivatives=self._derivatives + 1)

    def to_numpy(self) -> np.polynomial.Polynomial:
        """Convert the curve to NumPy's form.

        Returns
        -------
        numpy.polynomial.Polynomial
            For a model of time, its x counts `unit`s from `origin`.

        Raises
        ------
        InputError
            If the model has a scale.
        NumericalError
            If NumPy's form cannot reproduce the curve.
        """
        if self._is_scaled:
            raise InputError(
                "NumPy's form has no scales, and this model has one; use table() or to_source, or "
                'fit with x_scale="linear" and y_scale="linear"'
            )
        return numpy_polynomial(self._fit, self._info.axis.shift, self._share)

    @property
    def formula(self) -> str:
        """The curve as a line of text, which says what x means if it is a time."""
        return self.equation("·")

    def equation(self, times: str = "*") -> str:
        """Write the model as one line of text.

        Parameters
        ----------
        times : str, default "*"
            The sign for a product.

        Returns
        -------
        str
            The equation, which says what x stands for if it is a time.
        """
        info, (x, y) = self._info, self._info.names
        variable = x if x.isidentifier() else f"[{x}]"
        if info.axis.unit:
            variable = "u" if y == "t" else "t"
        right = equation(
            self._fit, info.x_scale.spell(variable), info.axis.shift, times, self._share
        )
        meaning = f", where {variable} is {x} in {info.axis}" if info.axis.unit else ""
        if self._is_scaled:
            prefix = f"{y}' for " if self._derivatives else ""
            return f"{prefix}{info.y_scale.spell(y)} = {right}{meaning}"
        return f"{self._name_of_y} = {right}{meaning}"

    def view(self, x: object = None, y: object = None) -> ModelView:
        view = attrs.evolve(super().view(x, y), bound=self._bound)
        if view.data is None and self._bound and (outline := self._bound.outline):
            return attrs.evolve(view, data=outline, fitted=view.predict(outline.x))
        return view

    def __repr__(self) -> str:
        return f"<Polynomial {self.formula}>"

    @property
    def _bound(self) -> ErrorBound | None:
        """The stated error, which says nothing about a derivative."""
        return None if self._derivatives else self._context.bound

    @property
    def _share(self) -> float:
        """The share of its variation by which another form may miss the curve."""
        return (
            1.0 if self._bound is None else self._bound.restating_share(self._fit(self._fit.marks))
        )

    def _accuracy(self, program: Program, language: Language, c_type: CType) -> list[str]:
        if self._bound is None:
            return super()._accuracy(program, language, c_type)
        return [self._bound.describe_source(language, c_type)]

    def _report_approximation(self, bound: ErrorBound) -> Report:
        info, marks = self._info, self._marks
        subject = "a function" if bound.everywhere else info.count_points(self._fit.count)
        span = f"from {info.show_x(marks[0])} to {info.show_x(marks[-1])}"
        curve = (
            "Derivative of a polynomial"
            if self._derivatives
            else f"Polynomial of degree {self.degree}"
        )
        stated = [] if self._derivatives else [bound.describe(), *map(str, self.notes)]
        return Report(f"{curve}, approximating {subject} {span}", (), [self.equation(), *stated])

    def _report(self) -> Report:
        if (bound := self._context.bound) is not None:
            return self._report_approximation(bound)
        points = self._info.count_points(self._fit.count)
        if self._derivatives:
            return Report(f"Derivative of a polynomial fitted to {points}", (), [self.equation()])
        title = f"Polynomial of degree {self.degree}, fitted to {points}"
        return Report(title, self._coefficient_rows(), [self.equation(), *self._summary()])

    def _coefficient_rows(self) -> list[tuple[str, str, str]]:
        """List the coefficients, unless they overflow. Any that cancel get all their digits."""
        x, shift = self._info.x_scale.spell(self._info.names[0]), self._info.axis.shift
        errors: Sequence[float | None] = [None] * (self.degree + 1)
        with suppress(InputError, NumericalError):  # the noise is unknown, or they overflow
            errors = self._stderr.tolist()
        values = list(map(rounded, self._powers.powers(shift)))
        if not all(map(math.isfinite, values)):
            return []
        digits = digits_to_rebuild(
            values, np.abs(self._fit.span).max() + abs(shift), self._fit.variation
        )
        terms = (name_power(x, power) for power in range(self.degree + 1))
        rows = map(partial(show_estimate, least_digits=digits), terms, values, errors)
        return [("term", "value", "standard error"), *rows]

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        x = self._info.x_scale.spell(self._info.names[0])
        terms = [name_power(x, power) for power in range(self.degree + 1)]
        coefficients = np.array(raw_coefficients(self._powers, self._info.axis.shift, self._share))
        return terms, coefficients, np.zeros(0) if self._context.bound else self._stderr

    def _check_asked_scale(self, figures: str) -> None:
        """Refuse bare `figures` if they belong to a logarithm that the caller did not ask for."""
        if (info := self._info).x_scale_unasked:
            variable, is_plain = info.x_scale.spell(info.names[0]), info.x_scale == Scale("log")
            raise unasked_logarithm("this curve is", variable, figures, is_plain)

    def _stored(self) -> Body:
        omitted = self._allowance.omitted
        terms = _write_omitted(omitted) if isinstance(omitted, NextTerms) else None
        body = write_context(self._context, terms) | write_polynomial(self._fit)
        return body | {"derivatives": self._derivatives}

    @classmethod
    def _restored(cls, body: Body) -> Self:
        context = read_context(body, _read_omitted)
        return cls(read_polynomial(body), context, body["derivatives"])

    def _predict(self, x: object) -> Any:
        """Skip the reading of plain floats. A single one is ten times as fast outside an array."""
        if isinstance(x, float | int) and abs(x) <= EXACT_INTEGERS and self._is_plain:
            number, (value, brackets) = float(x), self._fit.brackets
            for node, scale, coefficient in brackets:
                value = value * ((number - node) * scale) + coefficient
            return value
        if self._is_plain and is_plain(x) and x.dtype == float and all_finite(x):
            return self._fit(x)
        return super()._predict(x)

    @cached_property
    def _is_plain(self) -> bool:
        return not self._is_scaled and self._info.axis == Axis()

    @property
    def _powers(self) -> Fit:
        """The fit, for what needs the model to be a polynomial on its scales."""
        if self._is_scaled and self._derivatives:
            raise InputError(
                "the slope of a model with a scale is no polynomial; call it for values"
            )
        return self._fit

    def _slope_context(self, slope: ScaledSlope) -> FitContext:
        return self._context.omitting(lambda omitted: partial(slope.omitted, next_slopes(omitted)))

    def _readback(self, within: Within | None) -> Readback:
        if self._curve is self._fit and not self._fit.variation:
            raise InputError("the curve is constant, so a reading says nothing about x")
        return super()._readback(within)

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        last, brackets = self._powers.brackets
        # A constant still uses x, to keep an array's shape and a compiler quiet.
        start = last if brackets else apply("+", apply("*", 0.0, "x"), last)
        steps: list[Assignment] = [("y", start)]
        for node, scale, coefficient in brackets:
            step = apply("-", "x", node) if node else "x"
            factor = step if scale == 1 else apply("*", step, scale)
            steps.append(("y", apply("+", apply("*", factor, "y"), coefficient)))
        x_scale = self._info.x_scale
        variable = "" if x_scale.is_linear else f" in {x_scale.spell('x')}"
        return f"Degree {self.degree}{variable}", "polynomial", steps


def _write_omitted(omitted: NextTerms) -> Body:
    return write_polynomial(omitted.terms) | {"peaks": omitted.peaks}


def _read_omitted(body: Body) -> NextTerms:
    peaks = body.get("peaks")
    return NextTerms(read_polynomial(body), peaks and floats(peaks))


def write_polynomial(fit: Fit) -> Body:
    return {
        "x_range": (fit.low, fit.high),
        "nodes": fit.basis.nodes,
        "scales": fit.basis.scales,
        "newton_coefficients": fit.coefficients,
        "remainders": fit.remainders,
        **storage.write_statistics(fit),
    }


def read_polynomial(body: Body) -> Fit:
    basis = NewtonBasis(floats(body["nodes"]), floats(body["scales"]))
    coefficients, remainders = floats(body["newton_coefficients"]), floats(body["remainders"])
    return Fit(basis, coefficients, remainders, *storage.read_statistics(body), *body["x_range"])
