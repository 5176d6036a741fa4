"""What a result must remember of the caller's data in order to speak of it."""

import math
from typing import Self

import attrs
import numpy as np

from polycv.errors import InputError, NumericalError
from polycv.inputs.axis import Axis
from polycv.inputs.points import Points


@attrs.frozen
class DataInfo:
    """The x axis, the columns' names, how sigma was given, and how many rows were dropped."""

    axis: Axis
    names: tuple[str, str]
    weighted: bool
    absolute_sigma: bool
    dropped: int

    @classmethod
    def of(cls, points: Points, absolute_sigma: bool) -> Self:
        """Describe `points`."""
        weighted = points.data.sigma is not None
        return cls(points.axis, points.names, weighted, absolute_sigma, points.rows.dropped)

    def show_x(self, x: float) -> str:
        """Write a fitted x as the caller would."""
        if self.axis.kind == "numbers":
            return str(self.axis.origin + round(x)) if self.axis.origin else f"{x:.12g}"
        if self.axis.kind == "durations":
            return f"{x:.12g} {self.axis.unit}"
        return str(np.datetime_as_string(self.axis.decode(np.array(x)), unit="auto"))

    def count_points(self, count: int) -> str:
        """Say how many points were used, and how many were not."""
        return f"{count:,} points" + f" ({self.dropped:,} dropped)" * (self.dropped > 0)


class InSetting:
    """What every fitted model tells of its info."""

    __slots__ = ()
    _info: DataInfo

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


def residual_sd(norm: float, dof: int) -> float:
    """Estimate the noise from the norm of the residuals."""
    if not dof:
        raise InputError(
            "the fit has no residual degrees of freedom, so the noise is unknown; add points, fit "
            "fewer terms, or pass sigma with absolute_sigma=True"
        )
    return checked_norm(norm) / math.sqrt(dof)


def checked_norm(norm: float) -> float:
    """Return a norm of y over sigma, unless it has overflowed."""
    if norm == math.inf:
        raise NumericalError("y over sigma is too large for float64; rescale y or sigma")
    return norm
