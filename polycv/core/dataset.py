"""The points to be fitted, and how far they extend."""

import math
import sys
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.record import Record, read_only
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class Extent(Record):
    """What must be known of all the rows before any of them is scaled.

    A row's weight is `least_sigma / sigma`, which is at most 1; a stack has one for each curve.
    `peak` holds each curve's
    largest weighted |y|, and `unit` a power of two near it, by which dividing is exact.
    """

    count: int
    low: float
    high: float
    peak: Floats
    least_sigma: Any
    unit: Floats = attrs.field(init=False)

    @unit.default
    def _power_of_two(self) -> Floats:
        return read_only(np.ldexp(0.5, np.frexp(self.peak)[1]))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.high - self.low == math.inf:
            raise NumericalError(
                f"x runs from {self.low:g} to {self.high:g}, further than float64 can measure; "
                "rescale x"
            )


def _relative(least: Any, sigma: Floats) -> Floats:
    weights: Floats = (least / sigma.T).T
    return weights


def _curves(y: Floats) -> Floats:
    return y[None] if y.ndim == 1 else y


@attrs.frozen(eq=False)
class Dataset(Record):
    """Finite points: `sigma` has one entry per point, and `y` one row per curve.

    `x` has one entry per point too, or else a row for each of several columns. In a stack, each
    curve has its `own_x` as a row of `x`, and likewise of any `sigma`.
    """

    x: Floats
    y: Floats = attrs.field(converter=_curves)
    sigma: Floats | None = None
    own_x: bool = False

    def __len__(self) -> int:
        return int(self.y.shape[1])

    @cached_property
    def extent(self) -> Extent:
        """The range of x and the sizes of y and sigma."""
        least: Any = 1.0
        y = self.y
        if self.sigma is not None:
            least = self.sigma.min(axis=1) if self.own_x else float(self.sigma.min())
            y = y * _relative(least, self.sigma)
        highest, lowest = np.maximum.reduce, np.minimum.reduce
        peak = read_only(np.maximum(highest(y, 1), -lowest(y, 1)))
        low, high = float(lowest(self.x, None)), float(highest(self.x, None))
        return Extent(len(self), low, high, peak, least)

    @property
    def log_sigma(self) -> float:
        """The sum of the logarithms of sigma, which a likelihood needs."""
        return 0.0 if self.sigma is None else float(np.log(self.sigma).sum())

    @property
    def weights(self) -> Floats:
        """Each row's weight in a sum of squares, which is 1 for the most certain."""
        if self.sigma is None:
            return np.ones(len(self))
        # A weight that underflowed would leave its level without a mean.
        return np.maximum(
            np.square(_relative(self.extent.least_sigma, self.sigma)), sys.float_info.min
        )

    def only(self, curves: Indexes) -> Self:
        """Return some of the curves, which are distinct and in ascending order."""
        if len(curves) == len(self.y):
            return self
        if not self.own_x:
            return type(self)(self.x, read_only(self.y[curves]), self.sigma)
        sigma = None if self.sigma is None else read_only(self.sigma[curves])
        return type(self)(read_only(self.x[curves]), read_only(self.y[curves]), sigma, own_x=True)

    def curve(self, curve: int) -> Self:
        """Return one curve by itself."""
        if not self.own_x:
            return self if len(self.y) == 1 else type(self)(self.x, self.y[curve], self.sigma)
        sigma = None if self.sigma is None else self.sigma[curve]
        return type(self)(self.x[curve], self.y[curve], sigma)

    def take(self, rows: Indexes) -> Self:
        """Return the given rows as a dataset."""
        sigma = None if self.sigma is None else read_only(self.sigma[rows])
        return type(self)(
            read_only(self.x.take(rows, axis=-1)), read_only(self.y.take(rows, axis=1)), sigma
        )
