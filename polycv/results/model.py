"""What all fitted models share."""

from __future__ import annotations

import math
from typing import Protocol

import attrs
import numpy as np

from polycv.core.lstsq.uncertainty import Allowance, quantile
from polycv.core.record import Record
from polycv.errors import InputError, NumericalError
from polycv.inputs.options import read_fraction
from polycv.inputs.points import assemble, read_column, read_x
from polycv.notes.note import Note
from polycv.report.report import Reported
from polycv.results.info import DataInfo
from polycv.results.view import ModelView


@attrs.frozen(eq=False, repr=False)
class FittedModel(Record, Reported):
    """The statistics of a fit, and what it remembers of the caller's data."""

    _fit: Residuals
    _info: DataInfo
    _allowance: Allowance = attrs.field(factory=Allowance)
    notes: tuple[Note, ...] = ()

    @property
    def dof(self) -> int:
        """The residual degrees of freedom: points less fitted coefficients."""
        return self._fit.dof

    @property
    def sse(self) -> float:
        """The sum of squared residuals, each over its sigma. With sigma, this is chi-squared."""
        return self._fit.residual_norm * self._fit.residual_norm

    @property
    def residual_sd(self) -> float:
        """The square root of `sse / dof`."""
        if not self.dof:
            raise InputError(
                "the fit has no residual degrees of freedom, so the noise is unknown; add points, "
                "fit fewer terms, or pass sigma with absolute_sigma=True"
            )
        return checked_norm(self._fit.residual_norm) / math.sqrt(self.dof)

    @property
    def origin(self) -> np.datetime64 | None:
        """The date at which x is zero, in UTC if the dates had a zone, or None for other x."""
        return self._info.axis.start

    @property
    def unit(self) -> str | None:
        """What x counts, such as "days", or None if x is a plain number."""
        return self._info.axis.unit or None

    @property
    def dropped(self) -> int:
        """How many incomplete rows were left out."""
        return self._info.dropped

    def view(self, x: object = None, y: object = None) -> ModelView:
        """Return what a plot needs, perhaps with the points `x` and `y`."""
        if x is None:
            return self._view()
        values, axis = read_x(x, "x", axis=self._info.axis)
        data = assemble(values, read_column(y, "y"), axis, (x, y, None), "drop", None)[1].data
        return attrs.evolve(self._view(), data=None).with_points(data)

    def _view(self) -> ModelView:
        raise NotImplementedError

    @property
    def _knows_noise(self) -> bool:
        return self.dof > 0 or self._info.absolute_sigma

    @property
    def _noise(self) -> float:
        """The standard deviation of a residual over its sigma."""
        return 1.0 if self._info.absolute_sigma else self.residual_sd

    @property
    def _coefficient_noise(self) -> float:
        """What the covariance root is multiplied by."""
        return self._noise * math.sqrt(self._allowance.inflation)

    def _quantile(self, level: float) -> float:
        dof = self._allowance.dof or self.dof
        is_known = self._info.absolute_sigma and self._allowance.inflation == 1
        return quantile(read_fraction(level, "level"), None if is_known else dof)


def checked_norm(norm: float) -> float:
    """Return a norm of y over sigma, unless it has overflowed or underflowed."""
    if norm == math.ulp(0.0):
        raise NumericalError("y over sigma is too small for float64; rescale y or sigma")
    if norm == math.inf:
        raise NumericalError("y over sigma is too large for float64; rescale y or sigma")
    return norm


class Residuals(Protocol):
    @property
    def residual_norm(self) -> float: ...
    @property
    def count(self) -> int: ...
    @property
    def dof(self) -> int: ...
