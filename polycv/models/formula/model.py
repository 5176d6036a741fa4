"""A fitted formula."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arithmetic import substitute
from polycv.core.arrays import Floats
from polycv.core.inverse.inversion import Invertible
from polycv.core.record import read_only
from polycv.errors import InputError
from polycv.export.source import Assignment
from polycv.inputs.queries import Shape, check_scale
from polycv.models import storage
from polycv.models.calibration import Calibration
from polycv.models.formula.estimate import Estimate
from polycv.models.formula.formula import Formula
from polycv.models.formula.signature import read_formula
from polycv.models.formula.spec import read_laid_out
from polycv.models.formula.storage import read_estimate, write_estimate
from polycv.models.formula.text import Expression
from polycv.models.info import FitContext
from polycv.models.report import Columns, Report, show_estimate
from polycv.models.storage import Body
from polycv.models.stored_parts import read_context, write_context
from polycv.models.view import ModelView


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
    def stderr(self) -> dict[str, float]:
        """The parameters' standard errors. One that the data cannot determine is infinite."""
        noise = self._coefficient_noise
        errors = [e * noise if e < math.inf else e for e in self._fit.errors.tolist()]
        return dict(zip(self._fit.formula.names, errors, strict=True))

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `parameters`. An undetermined one has infinite entries."""
        root, is_lost = self._fit.root * self._coefficient_noise, np.isinf(self._fit.errors)
        return read_only(np.where(is_lost | is_lost[:, None], np.inf, root @ root.T))

    @property
    def formula(self) -> str | None:
        """The formula's text, or None if it is a Python function."""
        function = self._fit.formula.function
        return function.text if isinstance(function, Expression) else None

    def equation(self, times: str = "*") -> str:
        """Return the formula as one line of text, which says what x and y stand for.

        Parameters
        ----------
        times : str, default "*"
            The sign for a product.

        Returns
        -------
        str
            The equation, with the parameters by name.
        """
        info, names = self._info, ", ".join(self.parameters)
        right = (self.formula or f"f(x, {names})").rpartition("=")[2].strip()
        parts = [f"{info.y_scale.spell('y')} = {right.replace('**', '^').replace('*', times)}"]
        if not info.x_scale.is_linear:
            parts.append(f"where x stands for {info.x_scale.spell('x')}")
        if info.axis.unit:
            parts.append(f"with x in {info.axis}")
        return ", ".join(parts)

    def table(self) -> Columns:
        """Return each parameter, with its standard error and its 95% interval.

        Returns
        -------
        dict of arrays
            The columns term, value, standard_error, lower and upper.
        """
        errors = np.array(list(self.stderr.values()))
        return self._coefficient_table(self._fit.formula.names, self._fit.point, errors)

    def to_json(self) -> str:
        """Store the model, without its data and without any Python function.

        Returns
        -------
        str
            The JSON that `from_json` reads.
        """
        search = {"evaluations": self.evaluations, "converged": self.converged}
        body = write_context(self._context) | write_estimate(self._fit)
        return storage.dump("CurveFit", body | search)

    @classmethod
    def from_json(cls, text: str | bytes, f: Callable[..., Any] | None = None) -> Self:
        """Rebuild a stored model.

        Parameters
        ----------
        text : str or bytes
            What `to_json` returned.
        f : callable, optional
            The formula, if it was a Python function.

        Returns
        -------
        CurveFit
            A model with the same values and intervals.

        Raises
        ------
        InputError
            If the text is damaged, or `f` is missing or has other parameters.

        Examples
        --------
        >>> from polycv import fit_curve
        >>> CurveFit.from_json(fit_curve("a * x", [1, 2], [3, 6]).to_json())
        <CurveFit a=3>
        """

        def parts(body: Body) -> tuple[Any, ...]:
            estimate = read_estimate(body, _stored_formula(body["formula"], body["parameters"], f))
            search = int(body["evaluations"]), body["converged"]
            return estimate, read_context(body), *search

        return cls(*storage.load(text, "CurveFit", parts))

    def view(self, x: object = None, y: object = None) -> ModelView:
        """Return what a plot needs, with the points `x` and `y` or else those of the fit."""
        view = super().view(x, y)
        return view.with_points(self._context.points, self.outliers) if x is None else view

    def __repr__(self) -> str:
        return f"<CurveFit {', '.join(f'{n}={v:.6g}' for n, v in self.parameters.items())}>"

    def _report(self) -> Report:
        errors = self.stderr if self._knows_noise else {}
        rows = [
            show_estimate(name, value, errors.get(name)) for name, value in self.parameters.items()
        ]
        return Report(
            f"Curve fitted to {self._info.count_points(self._fit.count)}",
            [("parameter", "value", "standard error"), *rows],
            [self.equation(), *self._summary()],
        )

    @property
    def _marks(self) -> Floats | None:
        is_single = self._fit.formula.layout.columns == 1
        return np.sort(self._info.x_scale.back(self._fit.marks)) if is_single else None

    @property
    def _invertible(self) -> Invertible:
        if self._marks is None:
            raise InputError("a model of several x cannot be read backwards")
        return self._fit

    def _read_x(self, x: object) -> tuple[Floats, Shape]:
        points, shape = read_laid_out(x, self._fit.formula.layout, self._info.axis)
        check_scale(self._info.x_scale, points, "x")
        return points, shape

    def _arithmetic(self) -> tuple[str, str, list[Assignment]]:
        if not isinstance(expression := self._fit.formula.function, Expression):
            raise InputError("a Python function cannot be exported; fit the formula as text")
        return "A formula", "curve", [("y", substitute(expression.tree, self.parameters))]


def _stored_formula(text: str | None, names: list[str], f: Callable[..., Any] | None) -> Formula:
    if (text is None) == (f is None):
        raise InputError(
            "this model was a Python function, which JSON does not hold; pass it as f"
            if text is None
            else "this model holds its formula as text; leave f out"
        )
    formula = read_formula(f if text is None else text, dict.fromkeys(names))
    if list(formula.names) != names:
        raise InputError(f"the stored parameters are {names}, but f has {list(formula.names)}")
    return formula
