"""The points to be fitted, and how far they extend."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.record import Record, sealed
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class Extent(Record):
    """What must be known of all the rows before any of them is scaled.

    A row's weight is `least_sigma / sigma`, which is at most 1. `peak` holds each curve's
    largest weighted |y|.
    """

    count: int
    low: float
    high: float
    peak: Floats
    least_sigma: float

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.high - self.low == math.inf:
            raise NumericalError(
                f"x runs from {self.low:g} to {self.high:g}, further than float64 can measure; "
                "rescale x"
            )

    @cached_property
    def unit(self) -> Floats:
        """Each curve's unit of y: a power of two near its peak, so that dividing is exact."""
        return np.ldexp(0.5, np.frexp(self.peak)[1])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Return the extent of the parts' rows taken together."""
        least = min(part.least_sigma for part in parts)
        return cls(
            sum(part.count for part in parts),
            min(part.low for part in parts),
            max(part.high for part in parts),
            np.max([part.peak * (least / part.least_sigma) for part in parts], axis=0),
            least,
        )


def _curves(y: Floats) -> Floats:
    return y[None] if y.ndim == 1 else y


@attrs.frozen(eq=False)
class Dataset(Record):
    """Finite points: `x` and `sigma` have one entry per point, and `y` one row per curve."""

    x: Floats
    y: Floats = attrs.field(converter=_curves)
    sigma: Floats | None = None

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def extent(self) -> Extent:
        """The range of x and the sizes of y and sigma."""
        least = 1.0 if self.sigma is None else float(self.sigma.min())
        y = self.y if self.sigma is None else self.y * (least / self.sigma)
        peak = np.maximum(y.max(axis=1), -y.min(axis=1))
        return Extent(len(self), float(self.x.min()), float(self.x.max()), peak, least)

    def take(self, rows: Indexes) -> Self:
        """Return the given rows as a dataset."""
        sigma = None if self.sigma is None else sealed(self.sigma[rows])
        return type(self)(sealed(self.x[rows]), sealed(self.y[:, rows]), sigma)
