"""The fitted polynomial in several x."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, Self, get_args

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, all_finite, read_only
from polycv.errors import InputError, NumericalError, warn_of_cancelling
from polycv.export.source import FLOAT_PROBES, Program
from polycv.inputs.arrays import Sigma
from polycv.inputs.columns import Unseen
from polycv.inputs.options import check_choice, read_fraction
from polycv.inputs.queries import Shape, shaped
from polycv.models.base import FittedModel
from polycv.models.info import FitContext
from polycv.models.polynomial.coefficients import MAX_COEFFICIENT_MISS
from polycv.models.report import MAX_ROWS_SHOWN, WIDTH, Columns, Report, show_estimate
from polycv.models.storage import Body
from polycv.models.surface.basis import NUMERIC
from polycv.models.surface.experiment.anova import Anova, analyse_variance
from polycv.models.surface.experiment.optimum import (
    GOALS,
    Goal,
    Optimum,
    Region,
    best_row,
    describe_optimum,
    read_region,
)
from polycv.models.surface.experiment.stationary import StationaryPoint, find_stationary
from polycv.models.surface.features import Columnar, Features
from polycv.models.surface.fit import SurfaceFit, read_stored_surface, write_surface
from polycv.models.surface.text import (
    Expansion,
    name_term,
    surface_equation,
    surface_steps,
    variable_names,
)
from polycv.models.view import IntervalKind, ModelView

# A report spells out the equation of a surface with up to this many terms.
MAX_SPELLED_TERMS = 36


@attrs.frozen(eq=False)
class SurfaceView(ModelView):
    """A view with the `features` that a slice needs, and the `optimum` that it marks."""

    features: Features = attrs.field(kw_only=True)
    optimum: Callable[[Goal], Optimum] = attrs.field(kw_only=True)


@attrs.frozen(eq=False, repr=False)
class Surface(FittedModel):
    """A least-squares polynomial in several x, from `fit_surface` or `select_surface`.

    Call it on rows to predict. It computes in a basis of its own, and never through `coefficients`.

    Examples
    --------
    >>> from polycv import fit_surface
    >>> X = [(a, b) for a in range(3) for b in range(3)]
    >>> surface = fit_surface(X, [5 - (a - 1) ** 2 - b**2 for a, b in X], 2)
    >>> round(surface([1, 2]), 6), surface.gradient([2, 1]).round(6).tolist()
    (1.0, [-2.0, -2.0])
    >>> surface.stationary_point().kind
    'maximum'
    """

    _fit: SurfaceFit
    _context: FitContext
    _features: Features

    def __call__(self, X: Columnar, unseen: Unseen = "raise") -> Any:
        """Predict y. If the fit's columns had names, those of `X` are matched to them.

        Parameters
        ----------
        X : array_like, frame or mapping of columns, shape (n, columns)
            A row for each point. Columns of text are categories.
        unseen : {"raise", "average", "warn"}, default "raise"
            A new category is an error, or gets the mean effect, perhaps with a warning.

        Returns
        -------
        ndarray or float
            The value at each row, or a float for a single row. A missing value gives NaN.

        Raises
        ------
        InputError
            If a column is absent or infinite, or holds a category that the fit has not seen.
        """
        check_choice(unseen, "unseen", get_args(Unseen))
        x, shape = self._features.read(X, unseen)
        fit = self._fit if unseen == "raise" else self._fit.averaging(self._features.shares)
        return shaped(self._info.y_scale.back(fit(x)), shape)

    def interval(
        self,
        X: Columnar,
        kind: IntervalKind = "confidence",
        level: float = 0.95,
        sigma: Sigma | None = None,
    ) -> tuple[Any, Any]:
        """Give an interval for the model itself, or for a new measurement.

        Parameters
        ----------
        X : array_like, frame or mapping of columns, shape (n, columns)
            A row for each point. Columns of text are categories.
        kind : {"confidence", "prediction"}, default "confidence"
            Whether it is for the model, or for a new measurement.
        level : float, default 0.95
            The probability that the interval holds the true value.
        sigma : float or array_like, optional
            The new measurement's uncertainty, which a prediction needs if the fit had `sigma`.

        Returns
        -------
        lower, upper : float or ndarray
            The ends at each row, or floats for a single row.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.

        Examples
        --------
        >>> from polycv import fit_surface
        >>> plane = fit_surface([(0, 0), (1, 0), (0, 1), (1, 1)], [1.0, 3.1, 4.1, 6.0], 1)
        >>> [round(end, 2) for end in plane.interval([0.5, 0.5])]
        [2.91, 4.19]
        """
        return super().interval(X, kind, level, sigma)

    def stderr_at(self, X: Columnar) -> Any:
        """Give the standard uncertainty of the model's value, as in section H.3 of the GUM.

        It allows for all that the confidence `interval` does. From a scale of y it is carried back
        to first order.

        Parameters
        ----------
        X : array_like, frame or mapping of columns, shape (n, columns)
            A row for each point. Columns of text are categories.

        Returns
        -------
        float or ndarray
            The uncertainty at each row, in the units of y, or a float for a single row.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.

        Examples
        --------
        >>> from polycv import fit_surface
        >>> plane = fit_surface([(0, 0), (1, 0), (0, 1), (1, 1)], [1.0, 3.1, 4.1, 6.0], 1)
        >>> round(plane.stderr_at([0.5, 0.5]), 3)
        0.05
        """
        return super().stderr_at(X)

    @np.errstate(all="ignore")
    def gradient(self, X: Columnar) -> Floats:
        """Return the partial derivatives of y.

        Parameters
        ----------
        X : array_like, frame or mapping of columns, shape (n, columns)
            A row for each point. Columns of text are categories.

        Returns
        -------
        ndarray, shape (n, numeric columns)
            Columns of categories have no entry. A single row gives a flat array.
        """
        x, shape = self._read_x(X)
        variables = self._fit.basis.variables
        numeric = [v for v in variables.columns.argsort() if variables.categories[v] == NUMERIC]
        slopes = np.array([self._fit.slopes(x, variable) for variable in numeric])
        if not (scale := self._info.y_scale).is_linear:
            slopes /= scale.slope(scale.back(self._fit(x)))
        return slopes.T.reshape(*shape, len(numeric))

    @np.errstate(all="ignore")
    def table(self, level: float = 0.95) -> Columns:
        """List the coefficients, with their standard errors, intervals and tests.

        Parameters
        ----------
        level : float, default 0.95
            The probability that an interval holds the true value.

        Returns
        -------
        dict of ndarray
            The columns "term", "value", "standard_error", "lower", "upper" and "p", which tests
            whether the term is zero. A term within a higher one is tested where the other columns
            are zero, so centre or code them first.

        Raises
        ------
        InputError
            If the noise is unknown, as with no residual degrees of freedom.
        """
        from scipy.special import ndtr, stdtr  # slow to import, and not needed until now

        columns = super().table(level)
        t = -np.abs(columns["value"] / columns["standard_error"])
        dof = self._noise_dof(self._stderr_allowance)
        return columns | {"p": 2 * (ndtr(t) if dof is None else stdtr(dof, t))}

    def anova(self) -> Anova:
        """Test the linear, product and square terms in turn, and the lack of fit.

        Returns
        -------
        Anova
            The textbook's tests and R². A surface that was stored before polycv 0.4 has no
            `lack_of_fit` and no `predicted_r_squared`.

        Raises
        ------
        InputError
            If there are no residual degrees of freedom, or the loss is robust.

        Examples
        --------
        >>> from polycv import fit_surface
        >>> X = [(0, 0), (2, 0), (0, 2), (2, 2), (1, 1), (1, 1)]
        >>> anova = fit_surface(X, [1.0, 3.1, 4.1, 6.0, 3.4, 3.6], 1).anova()
        >>> anova.table()["source"].tolist(), round(anova.lack_of_fit.p, 2)
        (['linear', 'residual', 'lack of fit', 'pure error'], 0.77)
        """
        info = self._info
        if info.loss != "squared":
            raise InputError(
                f"the {info.loss} loss has no sums of squares to analyse; fit again without loss, "
                "and without the rows in outliers, or test the terms with table()"
            )
        if not self.dof:
            raise InputError(
                "the fit has no residual degrees of freedom to test its terms against; repeat some "
                "rows, or fit fewer terms"
            )
        y_name, findings = info.y_scale.spell(info.names[1]), self._stderr_allowance.findings
        if info.weighted or info.noise is not None:
            y_name += " / sigma"
        return analyse_variance(
            self._fit, self._features, self._context.error_norms, y_name, findings
        )

    @np.errstate(all="ignore")
    def optimum(
        self, goal: Goal = "max", within: Region | None = None, *, level: float = 0.95
    ) -> Optimum:
        """Find the setting of all the columns, categories too, with the highest or the lowest y.

        Parameters
        ----------
        goal : {"max", "min"}, default "max"
            Which to find.
        within : mapping or sequence, optional
            For any column, by name or position: (low, high), one value to hold it at, or the
            categories to allow. A sequence has one for each column that is not categories. What is
            left out or None is as in the data.
        level : float, default 0.95
            The probability that the limits hold the true value at that setting.

        Returns
        -------
        Optimum
            The setting, the value there with its limits, and whether it is `on_edge`.

        Raises
        ------
        InputError
            If `within` is unusable, or the rows cannot tell which column bends.

        Examples
        --------
        >>> from polycv import fit_surface
        >>> X = [(a, b) for a in range(3) for b in range(3)]
        >>> saddle = fit_surface(X, [b**2 - (a - 0.5) ** 2 for a, b in X], 2)
        >>> best = saddle.optimum()
        >>> best.x.round(6).tolist(), round(best.value, 6), best.on_edge
        ([0.5, 2.0], 4.0, True)
        """
        check_choice(goal, "goal", get_args(Goal))
        level = read_fraction(level, "level")
        features, sides = self._features, read_region(within, self._features)
        sign = 1.0 if (goal == "max") != self._info.y_scale.is_reversed else -1.0
        row = best_row(self._fit, features, sides, sign)
        x = row if features.is_single else row[:, None]
        limits = [math.nan, math.nan]
        with suppress(InputError):  # the noise is unknown
            limits = [end.item() for end in self._band(x, level, None)]
        estimate = [self._scaled(x).item(), *limits]
        subject = f"{GOALS[goal]} of {self._info.names[1]}"
        return describe_optimum(row, features, sides, estimate, subject, level)

    def stationary_point(self) -> StationaryPoint:
        """Find the maximum, minimum or saddle of a quadratic.

        Returns
        -------
        StationaryPoint
            Where it lies, its kind, and the value there.

        Raises
        ------
        InputError
            If the degree is not 2, or the data determines no single point.
        """
        if not self._features.layout.curved:
            raise InputError(
                "every column is linear or holds categories, so the surface does not bend and has "
                "no stationary point; find its best setting with optimum()"
            )
        if self.degree != 2:
            raise InputError(
                f"only a quadratic has one stationary point, and this has degree {self.degree}; "
                "use fit_surface(X, y, 2), or find the best setting of this one with optimum()"
            )
        return find_stationary(self._fit, self._raw, self._features, self._info.y_scale)

    @property
    def degree(self) -> int:
        """The total degree."""
        return self._fit.basis.degree

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1 and so on."""
        return self._features.names

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The categories of each column that has them. The first is the baseline."""
        return {c.name: c.categories for c in self._features.columns if c.categories}

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms, such as "1", "Block B2", "a*b" and "a^2"."""
        names = variable_names(self._features)
        return tuple(name_term(term, names) for term in self._raw.terms)

    @property
    def dropped_terms(self) -> tuple[str, ...]:
        """The terms that the rows could not tell from earlier ones."""
        names, kept = variable_names(self._features), set(self._fit.basis.terms)
        every = self._features.layout.terms(self.degree)
        return tuple(name_term(term, names) for term in every if term not in kept)

    @property
    def coefficients(self) -> Floats:
        """The coefficients of `terms`, in your own units, with y on its scale."""
        raw = self._raw
        miss = EPSILON / 2 * _in_range(raw.sizes, "coefficient")[1:].sum()
        if miss > MAX_COEFFICIENT_MISS * raw.variation + EPSILON * abs(raw.level):
            finding = f"these coefficients can miss the fit by {miss:.1g}"
            warn_of_cancelling(finding, "predict with the surface itself")
        return read_only(raw.coefficients.copy())

    @property
    @np.errstate(all="ignore")
    def stderr(self) -> Floats:
        """The standard errors of `coefficients`."""
        root = self._covariance_root(self._raw.root)
        return _in_range(np.hypot.reduce(np.abs(root), axis=1), "standard error")

    @property
    @np.errstate(all="ignore")
    def covariance(self) -> Floats:
        """The covariance matrix of `coefficients`."""
        root = self._covariance_root(self._raw.root)
        return _in_range(root @ root.T, "covariance")

    @property
    def formula(self) -> str:
        """The surface as a line of text, which says what a column means if it is a time."""
        return self.equation("·", in_full=True)

    def equation(self, times: str = "*", in_full: bool = False) -> str:
        """Write the model as one line of text.

        Parameters
        ----------
        times : str, default "*"
            The sign for a product.
        in_full : bool, default False
            Whether to spell out more than 36 terms, and not count them.

        Returns
        -------
        str
            The equation, which says what a column stands for if it is a time.
        """
        y, count = self._info.y_scale.spell(self._info.names[1]), len(self._fit.coefficients)
        if count > MAX_SPELLED_TERMS and not in_full:
            return f"{y} = a polynomial of {count:,} terms"
        meanings = [f"{c.name} in {c.axis}" for c in self._features.columns if c.axis.unit]
        right = surface_equation(self._raw, self._fit, self._features, times)
        return f"{y} = {right}" + (f", with {' and '.join(meanings)}" if meanings else "")

    def view(self, x: object = None, y: object = None) -> ModelView:
        """Return what a plot needs, perhaps with the rows `x` and `y`."""
        plain = attrs.asdict(super().view(x, y), recurse=False)
        return SurfaceView(**plain, features=self._features, optimum=self.optimum)

    def __repr__(self) -> str:
        return f"<Surface {self.equation('·')}>"

    def _estimates(self) -> tuple[Sequence[str], Floats, Floats]:
        return self.terms, self.coefficients, self.stderr

    def _program(self) -> tuple[Program, str, str]:
        columns = {f"x{place}": column for place, column in enumerate(self._features.columns)}
        random, probes = np.random.default_rng(0), []
        for column in columns.values():
            values = random.uniform(column.low, column.high, FLOAT_PROBES)
            probes.append(values.round() if column.categories else values)
        inputs = {x: column.axis for x, column in columns.items()}
        program = Program(inputs, surface_steps(self._fit, self._info.y_scale), np.array(probes))
        ranges = ", ".join(f"{x} {c.axis.span(c.low, c.high)}" for x, c in columns.items())
        return program, "surface", f"Degree {self.degree}, fitted for {ranges}."

    def _stored(self) -> Body:
        return write_surface(self._fit, self._context, self._features)

    @classmethod
    def _restored(cls, body: Body) -> Self:
        return cls(*read_stored_surface(body))

    def _report(self) -> Report:
        errors: Sequence[float | None] = [None] * len(self.terms)
        with suppress(InputError, NumericalError):  # the noise is unknown, or they overflow
            errors = self.stderr.tolist()
        rows = map(show_estimate, self.terms, self._raw.coefficients.tolist(), errors)
        points, remarks = self._info.count_points(self._fit.count), self._summary()
        if dropped := self.dropped_terms:
            listed = textwrap.shorten(", ".join(dropped), 2 * WIDTH, placeholder=" ...")
            remarks.append(f"The rows cannot determine these terms, which are dropped: {listed}")
        table = [("term", "value", "standard error"), *islice(rows, MAX_ROWS_SHOWN)]
        title = f"Surface of degree {self.degree}, fitted to {points}"
        return Report(title, table, [self.equation(), *remarks])

    @cached_property
    def _raw(self) -> Expansion:
        return Expansion.of(self._fit, self._features)

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        return self._features.read(x)


def _in_range(values: Floats, name: str) -> Floats:
    if not all_finite(values):
        raise NumericalError(f"a {name} is beyond the range of float64; rescale X or y")
    return read_only(values)
