"""The fitted model."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self, get_args, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Allowance, prediction_stderr
from polycv.core.polynomial import roots
from polycv.core.polynomial.fit import Fit
from polycv.core.polynomial.omitted import NextTerms
from polycv.core.polynomial.powers import power_covariance, power_errors, to_floats
from polycv.core.polynomial.slope import check_slope, differentiate
from polycv.core.record import read_only
from polycv.errors import InputError
from polycv.inputs.arrays import Numbers, Scalar, Table, Time, Values
from polycv.inputs.metadata import shared_index
from polycv.inputs.options import check_choice
from polycv.inputs.queries import Shape, read_positive, read_query, read_within, shaped
from polycv.notes.note import Note
from polycv.report import export
from polycv.report.equation import equation
from polycv.report.export import CType, Language
from polycv.report.report import Report
from polycv.results import storage
from polycv.results.coefficients import numpy_polynomial, raw_coefficients
from polycv.results.info import DataInfo
from polycv.results.inverse import Inverse, only_solutions
from polycv.results.model import FittedModel, checked_norm
from polycv.results.storage import Body
from polycv.results.stored_parts import (
    read_info,
    read_polynomial,
    read_remarks,
    write_info,
    write_polynomial,
    write_remarks,
)
from polycv.results.view import IntervalKind, ModelView

Within = Values


@attrs.frozen(eq=False, repr=False)
class Polynomial(FittedModel):
    """A least-squares polynomial, from `fit` or `select_degree`. Call it to predict.

    It computes in a basis of its own, and never through `coefficients`. If its degree was
    chosen, its intervals allow for that choice, and all its uncertainties for dependent errors.
    """

    _fit: Fit
    _info: DataInfo
    _allowance: Allowance = attrs.field(factory=Allowance)
    notes: tuple[Note, ...] = ()
    _derivatives: int = 0

    @overload
    def __call__(self, x: Scalar | Time) -> float: ...
    @overload
    def __call__(self, x: Values | Table | ArrayLike) -> Floats: ...
    def __call__(self, x: object) -> Any:
        """Return the value at one x, or at each of an array of them."""
        points, shape = read_query(x, "x", self._info.axis, gaps=True)
        return shaped(self._fit.form(points), shape)

    @property
    def degree(self) -> int:
        """The highest power of x."""
        return self._fit.form.basis.degree

    @property
    def coefficients(self) -> Floats:
        """The coefficients of 1, x, x² and so on. A time x counts `unit`s from `origin`."""
        return read_only(np.array(raw_coefficients(self._fit, self._info.axis.shift)))

    @property
    def r_squared(self) -> float:
        """The share of y's variation that is explained: about its mean, or 0 through the origin."""
        total = checked_norm(self._fit.total_norm)
        return max(1 - (self._fit.residual_norm / total) ** 2, 0.0) if total else 1.0

    @property
    def stderr(self) -> Floats:
        """The standard errors of `coefficients`."""
        basis, root = self._fit.form.basis, self._fit.root
        errors = power_errors(basis, root, self._coefficient_noise, self._info.axis.shift)
        return read_only(np.array(to_floats(errors, [True] * len(errors), "standard error")))

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `coefficients`."""
        rows = power_covariance(
            self._fit.form.basis, self._fit.root, self._coefficient_noise, self._info.axis.shift
        )
        return read_only(np.array(rows))

    @overload
    def interval(
        self,
        x: Scalar | Time,
        kind: IntervalKind = ...,
        level: float = ...,
        sigma: Scalar | None = ...,
    ) -> tuple[float, float]: ...
    @overload
    def interval(
        self,
        x: Values,
        kind: IntervalKind = ...,
        level: float = ...,
        sigma: Scalar | Numbers | None = ...,
    ) -> tuple[Floats, Floats]: ...
    def interval(
        self,
        x: Scalar | Time | Values,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Scalar | Numbers | None = None,
    ) -> tuple[Any, Any]:
        """Return `(lower, upper)` for the curve itself, or for a new measurement at `x`.

        A weighted fit's prediction interval needs the new point's `sigma`. A confidence interval
        has no use for it.
        """
        check_choice(kind, "kind", get_args(IntervalKind))
        points, shape = read_query(x, "x", self._info.axis, gaps=True)
        if kind == "prediction" and self._derivatives:
            raise InputError('a derivative is not measured, so use kind="confidence"')
        shared_index({"x": x, "sigma": sigma})
        new = self._new_sigma(sigma, shape) if kind == "prediction" else None
        lower, upper = self._band(points, new, level)
        return shaped(lower, shape), shaped(upper, shape)

    @overload
    def invert(
        self,
        readings: Scalar,
        *,
        replicates: Scalar = ...,
        within: Within | None = ...,
        level: float = ...,
        sigma: Scalar | None = ...,
    ) -> Inverse[float]: ...
    @overload
    def invert(
        self,
        readings: Numbers,
        *,
        replicates: Scalar | Numbers = ...,
        within: Within | None = ...,
        level: float = ...,
        sigma: Scalar | Numbers | None = ...,
    ) -> Inverse[NDArray[Any]]: ...
    @np.errstate(all="ignore")
    def invert(
        self,
        readings: Scalar | Numbers,
        *,
        replicates: Scalar | Numbers = 1,
        within: Within | None = None,
        level: float = 0.95,
        sigma: Scalar | Numbers | None = None,
    ) -> Inverse[Any]:
        """Return the x at which the curve gives each reading, with its uncertainty.

        A reading is the mean of `replicates` measurements, each with uncertainty `sigma` if the
        fit is weighted. It must have exactly one solution in the fitted range, or in `within`.
        """
        fit, axis = self._fit, self._info.axis
        y, shape = read_query(readings, "readings")
        shared_index({"readings": readings, "replicates": replicates, "sigma": sigma})
        counts = read_positive(replicates, "replicates", shape)
        if (np.floor(counts) != counts).any():
            raise InputError("replicates counts measurements, so it must be a whole number")
        if self._derivatives and (sigma is not None or (counts != 1).any()):
            raise InputError("a derivative is not measured, so it takes no sigma or replicates")
        shared = self._allowance.shared
        averaging = np.sqrt(shared + (1 - shared) / counts)
        new = None if self._derivatives else self._new_sigma(sigma, shape) * averaging
        factor, noise = self._quantile(level), self._noise
        if not fit.form.variation:
            raise InputError("the curve is constant, so a reading says nothing about x")
        check_slope(fit)
        if within is None:
            ends, branches = fit.span, self._branches
        else:
            ends = read_within(within, axis)
            branches = roots.monotone_branches(fit.form, *roots.narrow(fit.form, y, *ends))
        x = only_solutions(fit.form, branches, y, ends, self._info)
        error = prediction_stderr(fit, self._allowance, noise, x, new)[1] / np.abs(
            fit.form.with_slope(x)[1]
        )
        # An exact fit's zero error over a zero slope: at a turning point, x is not pinned down.
        error[np.isnan(error)] = np.inf
        half = factor * error
        parts = axis.answer(x), axis.lengths(error), axis.answer(x - half), axis.answer(x + half)
        return Inverse(*(shaped(read_only(part), shape) for part in parts))

    def derivative(self) -> Self:
        """Return the slope as a model of its own, with its uncertainty. Time is in `unit`s."""
        allowance = self._allowance
        if isinstance(omitted := allowance.omitted, NextTerms):
            allowance = attrs.evolve(allowance, omitted=NextTerms(differentiate(omitted.terms)))
        slope = differentiate(self._fit)
        return type(self)(slope, self._info, allowance, self.notes, self._derivatives + 1)

    def to_numpy(self) -> np.polynomial.Polynomial:
        """Return the same curve in NumPy's form, or raise if that cannot reproduce it.

        For a model of time, its x counts `unit`s from `origin`.
        """
        return numpy_polynomial(self._fit, self._info.axis.shift)

    def to_source(
        self, language: Language, name: str | None = None, *, c_type: CType = "double"
    ) -> str:
        """Return a C or Python function called `name`, or an Excel formula of the cell `name`.

        The defaults are `polynomial` and `A1`. With `c_type="float"`, the function's comment gives
        its worst error over the fitted range. For a model of time, the functions take `unit`s from
        `origin`, and the formula takes spreadsheet dates, in UTC if the data had a zone.
        """
        check_choice(language, "language", get_args(Language))
        check_choice(c_type, "c_type", get_args(CType) if language == "c" else ["double"])
        fit, axis = self._fit, self._info.axis
        if language == "excel":
            return export.excel_formula(fit, "A1" if name is None else name, *axis.spreadsheet)
        name = "polynomial" if name is None else name
        ends = f"{fit.low + axis.shift:.15g} to {fit.high + axis.shift:.15g}"
        scope = f"Degree {self.degree}, fitted for x from {ends} {axis}".rstrip() + "."
        if language == "c":
            return export.c_source(fit, name, axis.shift, scope, c_type)
        return export.python_source(fit, name, axis.shift, scope)

    def to_json(self) -> str:
        """Return text from which `from_json` rebuilds this model exactly."""
        omitted = self._allowance.omitted
        terms = write_polynomial(omitted.terms) if isinstance(omitted, NextTerms) else None
        body = write_info(self._info) | write_polynomial(self._fit)
        body |= write_remarks(self._allowance, terms, self.notes)
        return storage.dump("Polynomial", body | {"derivatives": self._derivatives})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Rebuild a model from the text of `to_json`."""

        def build(body: Body) -> tuple[Any, ...]:
            remarks = read_remarks(body, lambda terms: NextTerms(read_polynomial(terms)))
            return read_polynomial(body), read_info(body), *remarks, body["derivatives"]

        return cls(*storage.load(text, "Polynomial", build))

    @property
    def formula(self) -> str:
        """The curve as a line of text, which says what x means if it is a time."""
        return self.equation("·")

    def equation(self, times: str = "*") -> str:
        """Return `formula` with another sign for multiplication. Reports keep to ASCII."""
        (x, y), axis = self._info.names, self._info.axis
        left = y + "'" * self._derivatives
        if axis.unit:
            t = "u" if y == "t" else "t"
            return f"{left} = {equation(self._fit, t, 0, times)}, where {t} is {x} in {axis}"
        name = x if x.isidentifier() else f"[{x}]"
        return f"{left} = {equation(self._fit, name, axis.shift, times)}"

    def _band_to_draw(self, x: Floats, kind: IntervalKind) -> tuple[Floats, Floats] | None:
        is_measured = not (self._derivatives or self._info.weighted)
        if not self._knows_noise or (kind == "prediction" and not is_measured):
            return None
        return self._band(x, np.ones(len(x)) if kind == "prediction" else None, 0.95)

    def _view(self) -> ModelView:
        fit, (x, y) = self._fit, self._info.names
        info = attrs.evolve(self._info, names=(x, y + "'" * self._derivatives))
        return ModelView(
            info, fit.form.basis.landmarks(fit.low, fit.high), fit, self._band_to_draw, self.notes
        )

    def __repr__(self) -> str:
        return f"<Polynomial {self.formula}>"

    def _report(self) -> Report:
        points = self._info.count_points(self._fit.count)
        if self._derivatives:
            return Report(f"Derivative of a polynomial fitted to {points}", (), [self.equation()])
        quality = f"R^2 {self.r_squared:.6g}, {self.dof:,} degrees of freedom"
        if self.dof:
            weighted = " sigmas" if self._info.weighted else ""
            quality += f", residual SD {self.residual_sd:.4g}{weighted}"
        title = f"Polynomial of degree {self.degree}, fitted to {points}"
        return Report(title, (), [self.equation(), quality, *map(str, self.notes)])

    @cached_property
    def _branches(self) -> list[roots.Branch]:
        return roots.monotone_branches(self._fit.form, *self._fit.span)

    def _band(self, x: Floats, sigma: Floats | None, level: float) -> tuple[Floats, Floats]:
        values, errors = prediction_stderr(self._fit, self._allowance, self._noise, x, sigma)
        errors *= self._quantile(level)
        return values - errors, values + errors

    def _new_sigma(self, sigma: object, shape: Shape) -> Floats:
        if self._info.weighted and sigma is None:
            raise InputError(
                "the fit is weighted, so the noise of a new measurement is unknown; "
                "pass its sigma, on the same scale as the fit's"
            )
        if sigma is not None and not self._info.weighted:
            raise InputError(
                "the fit had no sigma, so a new measurement is as noisy as its points; "
                "leave sigma out, or fit with sigma too"
            )
        return read_positive(1.0 if sigma is None else sigma, "sigma", shape)
