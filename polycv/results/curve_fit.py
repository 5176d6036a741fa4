"""A fitted formula."""

from __future__ import annotations

import math
from typing import Any, Self, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import Allowance
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar, Table, Time, Values
from polycv.inputs.metadata import column_names
from polycv.inputs.queries import read_query, shaped
from polycv.nonlinear.fit import Estimate
from polycv.nonlinear.formula import Formula, Sample
from polycv.notes.curve import search_notes
from polycv.notes.note import Note
from polycv.report.report import Report
from polycv.results.info import DataInfo
from polycv.results.model import FittedModel
from polycv.results.view import ModelView


@attrs.frozen(eq=False, repr=False)
class CurveFit(FittedModel):
    """The result of `fit_curve`. Call it to predict."""

    _fit: Estimate
    _info: DataInfo
    _allowance: Allowance
    notes: tuple[Note, ...]
    _formula: Formula
    _sample: Sample

    @classmethod
    def of(cls, found: Estimate, info: DataInfo, formula: Formula, sample: Sample) -> Self:
        """Return the model of a search's end, with the notes on that search."""
        notes = tuple(search_notes(found, formula.names))
        return cls(found, info, Allowance(), notes, formula, sample)

    @overload
    def __call__(self, x: Scalar | Time) -> float: ...
    @overload
    def __call__(self, x: Values | Table | ArrayLike) -> Floats: ...
    def __call__(self, x: object) -> Any:
        """Return the curve's values. Several columns of x are laid out as they were for the fit."""
        points, shape = read_query(x, "x", self._info.axis, gaps=True)
        columns, axis = self._sample.columns, self._sample.axis
        if columns > 1:
            if (given := column_names(x)) and self._sample.names not in ((), given):
                raise InputError(
                    f"x has the columns {given}; pass {self._sample.names}, in that order"
                )
            if len(shape) not in (1, 2) or shape[1 - axis if len(shape) == 2 else 0] != columns:
                raise InputError(
                    f"x has shape {shape}, but the curve was fitted to {columns} columns"
                )
            shape = shape[axis : axis + 1] if len(shape) == 2 else ()
        elif self._sample.x.ndim == len(shape) == 2:
            shape = (len(points),)
        values = self._predict(points)
        values[
            np.isnan(points).reshape(-1, columns).any(axis=1)
            if axis == 0
            else np.isnan(points).reshape(columns, -1).any(axis=0)
        ] = np.nan
        return shaped(values, shape)

    @np.errstate(all="ignore")
    def _predict(self, points: Floats) -> Floats:
        layout = list(self._sample.x.shape)
        layout[self._sample.axis] = count = len(points) // self._sample.columns
        # Copies, since the model may write to its argument or return it.
        return self._formula(points.reshape(layout).copy(), self._fit.point, count).copy()

    @property
    def parameters(self) -> dict[str, float]:
        """The fitted values, by name, in the order of the function's signature."""
        return dict(zip(self._formula.names, self._fit.point.tolist(), strict=True))

    @property
    def stderr(self) -> dict[str, float]:
        """The parameters' standard errors. One that the data cannot determine is infinite."""
        noise = self._coefficient_noise
        errors = [e * noise if e < math.inf else e for e in self._fit.errors.tolist()]
        return dict(zip(self._formula.names, errors, strict=True))

    @property
    def evaluations(self) -> int:
        """How many times the search evaluated the model."""
        return self._fit.evaluations

    @property
    def converged(self) -> bool:
        """Whether the search found a minimum."""
        return self._fit.converged

    def _view(self) -> ModelView:
        data, fitted = self._sample.data, self._predict(self._sample.x.ravel())
        marks = np.quantile(data.x, np.linspace(0, 1, 9)) if self._sample.columns == 1 else None
        return ModelView(
            self._info, marks, self._predict, lambda x, kind: None, self.notes, data, fitted
        )

    def __repr__(self) -> str:
        return f"<CurveFit {', '.join(f'{n}={v:.6g}' for n, v in self.parameters.items())}>"

    def _report(self) -> Report:
        errors = self.stderr if self._knows_noise else {}
        rows = [_row(name, value, errors.get(name)) for name, value in self.parameters.items()]
        axis = self._info.axis
        return Report(
            f"Curve fitted to {self._info.count_points(len(self._sample.data))}",
            [("parameter", "value", "standard error"), *rows],
            [
                f"SSE {self.sse:.6g}, {self.dof:,} degrees of freedom"
                + f", with x in {axis}" * bool(axis.unit),
                *map(str, self.notes),
            ],
        )


def _row(name: str, value: float, error: float | None) -> tuple[str, str, str]:
    """Show enough digits of the value to reach into its standard error."""
    certain = math.log10(min(max(abs(value) / error, 1.0), 1e13)) if error else 0.0
    return name, f"{value:.{max(8, int(certain) + 3)}g}", "" if error is None else f"{error:.3g}"
