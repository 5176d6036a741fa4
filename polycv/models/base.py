"""What all fitted models share: their statistics, their predictions and their intervals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, get_args

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares, chi_squared_test, quantile
from polycv.core.noise.counts import Family
from polycv.core.noise.weighting import Weighting
from polycv.core.record import Record
from polycv.core.scales import ScaleName
from polycv.errors import InputError, NumericalError
from polycv.export.dialects import first_row_cells
from polycv.export.source import (
    CType,
    Language,
    Program,
    c_source,
    excel_formula,
    float_error,
    python_source,
)
from polycv.inputs.arrays import Sigma
from polycv.inputs.metadata import shared_index
from polycv.inputs.options import check_choice, read_fraction
from polycv.inputs.points import assemble, read_column
from polycv.inputs.queries import Shape, read_positive, shaped
from polycv.models import storage
from polycv.models.bound import NO_STATISTICS
from polycv.models.info import DataInfo, FitContext, Note
from polycv.models.report import Columns, Reported, count_dof, name_rows
from polycv.models.storage import Body
from polycv.models.view import IntervalKind, ModelView, ScaledFit


@attrs.frozen(eq=False, repr=False)
class FittedModel(Record, Reported):
    """The base of `Polynomial`, `CurveFit`, `Spline` and `Surface`."""

    _fit: LeastSquares
    _context: FitContext

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the reader of this model should know, each with its remedy."""
        notes = self._context.notes
        if any(note.kind in ("on-bound", "not-converged") for note in notes):
            # That is the cause of any pattern in the residuals.
            return tuple(note for note in notes if note.kind != "correlated-residuals")
        return notes

    @property
    def outliers(self) -> Indexes:
        """The numbers of the caller's rows that a robust loss set aside."""
        return self._context.outliers

    @property
    def dof(self) -> int:
        """The residual degrees of freedom: points less fitted coefficients."""
        return self._fit.dof

    @property
    def sse(self) -> float:
        """The sum of squared residuals, each over its sigma. With sigma, this is chi-squared."""
        self._check_statistical()
        return self._fit.residual_norm * self._fit.residual_norm

    @property
    def residual_sd(self) -> float:
        """The square root of `sse / dof`. Under a robust loss, it is the robust scale."""
        self._check_statistical()
        if not self.dof:
            raise InputError(
                "the fit has no residual degrees of freedom, so the noise is unknown; add points, "
                "fit fewer terms, or pass sigma with absolute_sigma=True"
            )
        return _checked_norm(self._fit.residual_norm) / math.sqrt(self.dof)

    @property
    def r_squared(self) -> float:
        """The share of y's variation that is explained: about its mean, or 0 through the origin."""
        self._check_statistical()
        total = _checked_norm(self._fit.total_norm)
        return max(1 - (self._fit.residual_norm / total) ** 2, 0.0) if total else 1.0

    @property
    def dropped(self) -> int:
        """How many incomplete rows were left out."""
        return self._info.dropped

    @property
    def y_scale(self) -> ScaleName:
        """The scale on which y was fitted."""
        return self._info.y_scale.name

    @property
    def weighting(self) -> Weighting | Family | None:
        """The model of the noise: "binomial" with trials, and None if "auto" found it even."""
        if self._info.noise is None:
            return "even" if self._info.even else None
        return self._info.noise.weighting

    def interval(
        self,
        x: Any,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Sigma | None = None,
    ) -> tuple[Any, Any]:
        """Give an interval for the model itself, or for a new measurement."""
        check_choice(kind, "kind", get_args(IntervalKind))
        points, shape = self._read_x(x)
        shared_index({"x": x, "sigma": sigma})
        fitted = partial(self._scaled, points)
        new = self._new_sigma(sigma, shape, fitted) if kind == "prediction" else None
        lower, upper = self._band(points, level, new)
        return shaped(lower, shape), shaped(upper, shape)

    def stderr_at(self, x: Any) -> Any:
        """Give the standard uncertainty of the model's value."""
        points, shape = self._read_x(x)
        return shaped(self._stderr_of(points), shape)

    def table(self, level: float = 0.95) -> Columns:
        """List the coefficients, with their standard errors and intervals.

        Parameters
        ----------
        level : float, default 0.95
            The probability that an interval holds the true value.

        Returns
        -------
        dict of ndarray
            The columns "term", "value", "standard_error", "lower" and "upper". An approximation
            has only the first two.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.

        Examples
        --------
        >>> from polycv import fit
        >>> fit([1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9], 1).table(0.9)["lower"].round(2).tolist()
        [-0.35, 1.79]
        """
        terms, values, errors = self._estimates()
        if self._context.bound is not None:
            return {"term": np.array(terms), "value": values.copy()}
        half = self._quantile(level, self._stderr_allowance) * errors
        return {
            "term": np.array(terms),
            "value": values.copy(),
            "standard_error": errors.copy(),
            "lower": values - half,
            "upper": values + half,
        }

    def equation(self, times: str = "*") -> str:
        """Write the model as one line of text."""
        raise NotImplementedError

    def to_source(
        self,
        language: Language,
        name: str | Sequence[str] | None = None,
        *,
        c_type: CType = "double",
    ) -> str:
        """Write the model as source code.

        For a model of time, the functions take `unit`s from `origin`, and the formula takes
        spreadsheet dates, in UTC if the data had a zone. A surface takes its columns in order,
        and a category as its position in `categories`, from 0.

        Parameters
        ----------
        language : {"c", "python", "excel"}
            C and Python give a function, and Excel a formula.
        name : str or sequence of str, optional
            The function's name, by default "polynomial", "curve", "spline" or "surface". For
            Excel, the cell of each x, by default A1, B1 and so on.
        c_type : {"double", "float"}, default "double"
            With "float", the comment gives the worst rounding over the fitted range.

        Returns
        -------
        str
            The source code. In C and Python, an approximation's comment states its error.

        Raises
        ------
        InputError
            If the language cannot take `name` or so long a formula, or the model is a function.
            For Excel, also if the dates start before March 1900.
        NumericalError
            If rounding could take an approximation beyond its stated error.

        Examples
        --------
        >>> from polycv import fit
        >>> print(fit([0, 1], [1, 3], 1).to_source("excel", "B2"))
        =(B2-1)*2+3
        """
        check_choice(language, "language", get_args(Language))
        check_choice(c_type, "c_type", get_args(CType) if language == "c" else ["double"])
        program, usual_name, about = self._program()
        about = " ".join([about, *self._accuracy(program, language, c_type)])
        if language == "excel":
            cells = first_row_cells(len(program.inputs)) if name is None else name
            return excel_formula(program, cells)
        function: Any = usual_name if name is None else name
        if language == "python":
            return python_source(program, function, about)
        return c_source(program, function, about, c_type)

    def to_json(self) -> str:
        """Store the model, without its data.

        Returns
        -------
        str
            JSON, from which `from_json` rebuilds the model exactly.
        """
        return storage.dump(type(self).__name__, self._stored())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Rebuild a stored model.

        Parameters
        ----------
        text : str or bytes
            What `to_json` gave, in this version or an earlier one.

        Returns
        -------
        Self
            A model equal to the one that was stored.

        Raises
        ------
        InputError
            If the text is damaged, newer, or of another kind of model.

        Examples
        --------
        >>> from polycv import Polynomial, fit
        >>> Polynomial.from_json(fit([0, 1], [1, 3], 1).to_json())
        <Polynomial y = 1 + 2·x>
        """
        return storage.load(text, cls.__name__, cls._restored)

    def view(self, x: object = None, y: object = None) -> ModelView:
        """Return what a plot needs, perhaps with the points `x` and `y`."""
        view = ModelView(self._info, self._marks, self._scaled, self._band_to_draw, self.notes)
        if x is None:
            return view
        values, _ = self._read_x(x)
        points = assemble(values, self._read_y(y), self._info.axis, (x, y, None), "drop", None)
        is_own_data = points.rows.count == self._fit.count + self.dropped
        return view.with_points(points, self.outliers if is_own_data else None)

    @property
    def _info(self) -> DataInfo:
        return self._context.info

    @property
    def _allowance(self) -> Allowance:
        return self._context.allowance

    @property
    def _scaled(self) -> ScaledFit:
        return ScaledFit(self._fit, self._context)

    @property
    def _marks(self) -> Floats | None:
        """Points over the range of x, or None if there are several x."""
        return None

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        """Return the x of a question as a dataset would hold it, and the shape of the answer."""
        raise NotImplementedError

    def _read_y(self, y: object) -> Floats:
        """Return measurements that are to be set against the model."""
        values = read_column(y, "y")
        if self.weighting == "binomial" and len(rows := np.flatnonzero(values > 1)):
            raise InputError(
                f"y at row {rows[0]} is {values[rows[0]]:.12g}, but a model that was fitted with "
                "trials gives shares; divide y by its trials"
            )
        return values

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        """Return the names of the terms, their coefficients and their standard errors."""
        raise NotImplementedError

    def _program(self) -> tuple[Program, str, str]:
        """Return the model's arithmetic, the usual name of its function, and a comment on it."""
        raise NotImplementedError

    def _accuracy(self, program: Program, language: Language, c_type: CType) -> list[str]:
        """Return the sentences with which source code says how accurate it is."""
        sentences = []
        if language != "excel" and self.dof and self._context.bound is None:
            sentences.append(f"The fit has a {self._describe_noise()}.")
        if c_type == "float":
            rounding = float_error(program)
            sentences.append(f"Apart from that, float rounding adds at most {rounding:.2g}.")
        return sentences

    def _check_statistical(self) -> None:
        """Refuse what needs a model of the noise, if this is an approximation."""
        if self._context.bound is not None:
            raise InputError(NO_STATISTICS)

    def _stored(self) -> Body:
        """Return the values that JSON holds, from which `_restored` rebuilds the model."""
        raise NotImplementedError

    @classmethod
    def _restored(cls, body: Body) -> Self:
        raise NotImplementedError

    def _predict(self, x: object) -> Any:
        points, shape = self._read_x(x)
        return shaped(self._scaled(points), shape)

    @np.errstate(all="ignore")
    def _stderr_of(self, x: Floats) -> Floats:
        scaled = self._scaled
        values, errors = scaled.errors(scaled.info.x_scale.forward(x), self._noise, None)
        y_scale = scaled.info.y_scale
        stderr: Floats = errors / np.abs(y_scale.slope(y_scale.back(values)))
        return stderr

    def _band(self, x: Floats, level: float, new: Floats | None) -> tuple[Floats, Floats]:
        """Return the ends of the interval for the curve, or for measurements with sigma `new`."""
        scaled = self._scaled
        noise = scaled.info.noise
        if new is not None and self.weighting == "binomial":
            raise InputError(
                'the noise of a new share depends on its trials, so use kind="confidence"'
            )
        values, errors = scaled.errors(scaled.info.x_scale.forward(x), self._noise, new)
        errors *= self._quantile(level)
        lower, upper = scaled.info.y_scale.ends(values - errors, values + errors)
        if noise is None or not noise.is_of_counts:
            return lower, upper
        return lower.clip(0, noise.highest_count), upper.clip(0, noise.highest_count)

    def _band_to_draw(self, x: Floats, kind: IntervalKind) -> tuple[Floats, Floats] | None:
        with suppress(InputError):  # a band that needs what the model does not know is left out
            new = self._new_sigma(None, x.shape, lambda: x) if kind == "prediction" else None
            return self._band(x, 0.95, new)
        return None

    def _new_sigma(self, sigma: object, shape: Shape, y: Callable[[], Floats]) -> Floats:
        """Return the sigma of new measurements of `y`, on its scale, before any `weighting`."""
        self._check_statistical()
        if self._info.weighted and sigma is None:
            raise InputError(
                "the fit is weighted, so the noise of a new measurement is unknown; "
                "pass its sigma, on the same scale as the fit's"
            )
        if sigma is None:
            return np.broadcast_to(1.0, math.prod(shape))
        if not self._info.weighted:
            raise InputError(
                "the fit had no sigma, so it knows the noise of a new measurement; "
                "leave sigma out, or fit with sigma too"
            )
        return self._info.y_scale.carry(read_positive(sigma, "sigma", shape), y())

    def _summary(self) -> list[str]:
        """Return the paragraphs that every model's report ends with."""
        info, lines = self._info, [self._describe_quality()]
        if info.monotone:
            lines.append(f"The curve is held {info.monotone} over the fitted range.")
        elif (pooled := self._allowance).residual_sd is not None:
            lines.append(
                "It shares parameters with other curves, so its uncertainties take the residual SD "
                f"of them all: {pooled.residual_sd:.4g}, on {count_dof(pooled.dof or self.dof)}."
            )
        if info.errors_in_x:
            lines.append("Residuals are distances in both x and y, over sigma_x and sigma.")
        if info.loss != "squared":
            aside = name_rows(self.outliers) if len(self.outliers) else "no rows"
            lines.append(f"The {info.loss} loss set {aside} aside.")
        if findings := self._stderr_allowance.findings:
            option = 'weighting="even"' if info.noise is None else 'sigma with weighting="even"'
            lines.append(
                f"Standard errors allow for {' and '.join(findings)}; "
                f"{option} gives the textbook's."
            )
        return [*lines, *map(str, self.notes)]

    def _describe_quality(self) -> str:
        """Give χ² if the caller's sigma says how large it should be, and else R²."""
        info, dof = self._info, count_dof(self.dof)
        if info.absolute_sigma and info.noise is None and info.loss == "squared" and self.dof:
            p = chi_squared_test(self.sse, self.dof)
            reduced = f"reduced chi-squared {self.sse / self.dof:.4g}"
            return f"chi-squared {self.sse:.5g}, {dof}, p = {p:.2g}, {reduced}"
        # Enough digits to tell R² from 1.
        digits = min(max(6, 2 - math.floor(math.log10(1 - self.r_squared or 1))), 15)
        quality = f"R^2 {self.r_squared:.{digits}g}, {dof}"
        return f"{quality}, {self._describe_noise()}" if self.dof else quality

    def _describe_noise(self) -> str:
        """Give the residual SD, in words that hold none of the caller's."""
        info, sd = self._info, self.residual_sd
        if info.noise is not None and info.noise.is_of_counts:
            family = "Poisson" if info.noise.weighting == "poisson" else "binomial"
            return f"{family} dispersion of {self._noise**2:.4g}"
        times = " sigmas" if info.weighted else ""
        if info.noise is not None:
            times = f" times {info.noise.describe()}"
        where = "" if info.y_scale.is_linear else f" in {info.y_scale.spell('y')}"
        return f"residual SD {sd:.4g}{times}{where}"

    @property
    def _noise(self) -> float:
        """The standard deviation of a residual over its sigma."""
        self._check_statistical()
        if self._info.absolute_sigma:
            return 1.0
        stated = self._allowance.residual_sd
        return self.residual_sd if stated is None else stated

    @property
    def _stderr_allowance(self) -> Allowance:
        return self._context.stderr_allowance or self._allowance

    def _covariance_root(self, root: Floats) -> Floats:
        """Return the root of `covariance` for quantities whose root under unit noise is `root`."""
        return self._stderr_allowance.widen(root) * self._noise

    def _quantile(self, level: float, allowance: Allowance | None = None) -> float:
        return quantile(
            read_fraction(level, "level"), self._noise_dof(allowance or self._allowance)
        )

    def _noise_dof(self, allowance: Allowance) -> float | None:
        """Return the degrees of freedom of the noise's size, or None if that is known."""
        is_known = self._info.absolute_sigma and allowance.inflation == 1
        return None if is_known else allowance.dof or self.dof


def _checked_norm(norm: float) -> float:
    """Return a norm of y over sigma, unless it has overflowed or underflowed."""
    if norm in (math.ulp(0.0), math.inf):
        size = "large" if norm > 1 else "small"
        raise NumericalError(f"y over sigma is too {size} for float64; rescale y or sigma")
    return norm
