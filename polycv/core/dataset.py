"""The points to be fitted, and how far they extend."""

import math
import sys
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, read_only
from polycv.core.record import Record
from polycv.errors import NumericalError


@attrs.frozen(eq=False)
class Extent:
    """What must be known of all the rows before any of them is scaled.

    A row's weight is `least_sigma / sigma`, which is at most 1. In a padded batch, `least_sigma`
    has an entry for each curve. `peak` holds each curve's largest weighted |y|, and `unit` a power
    of two near it, by which dividing is exact.
    """

    count: int
    low: float
    high: float
    peak: Floats
    least_sigma: Any
    unit: Floats = attrs.field(init=False)

    @unit.default
    def _power_of_two(self) -> Floats:
        unit: Floats = np.ldexp(0.5, np.frexp(self.peak)[1])
        return unit

    @property
    def residual_unit(self) -> Floats:
        """What a weighted residual of one `unit` comes to, as a residual over its sigma."""
        unit: Floats = self.unit / self.least_sigma
        return unit

    def __attrs_post_init__(self) -> None:
        if self.high - self.low == math.inf:
            raise NumericalError(
                f"x runs from {self.low:g} to {self.high:g}, further than float64 can measure; "
                "rescale x"
            )


def _curves(y: Floats) -> Floats:
    return y[None] if y.ndim == 1 else y


@attrs.frozen(eq=False)
class Dataset(Record):
    """Finite points, as the numerical core holds them.

    Attributes
    ----------
    x : ndarray, shape (n,) or (columns, n)
    y : ndarray, shape (curves, n)
    sigma : ndarray, shape (n,), or None
    counts : ndarray, shape (curves,), or None
        Given only for a padded batch, in which `x` and `sigma` have a row for each curve. A curve
        has `counts` real points, and then repeats its last one with no weight.
    sigma_x : ndarray, shape (n,), or None
        The standard uncertainty of each x, which is 0 if that is exact. A batch has none.
    """

    x: Floats
    y: Floats = attrs.field(converter=_curves)
    sigma: Floats | None = None
    counts: Indexes | None = None
    sigma_x: Floats | None = None

    def __len__(self) -> int:
        return int(self.y.shape[1])

    @property
    def is_padded(self) -> bool:
        """Whether each curve has its own x."""
        return self.counts is not None

    @cached_property
    def extent(self) -> Extent:
        """The range of x and the sizes of y and sigma."""
        x, y = self.x, self.y
        if len(self) > BLOCK and self.sigma is None:  # the extremes will do, and need no copy
            x, y = np.array([x.min(), x.max()]), np.column_stack((y.min(axis=1), y.max(axis=1)))
        sizes = np.abs(y)
        least: Floats | float = 1.0
        if self.sigma is not None:
            least = self.sigma.min(axis=1) if self.is_padded else float(self.sigma.min())
            sizes *= relative_weights(least, self.sigma)
        peak = np.maximum.reduce(sizes, axis=1)
        return Extent(len(self), x.item(x.argmin()), x.item(x.argmax()), peak, least)

    @property
    def log_sigma(self) -> float:
        """The sum of the logarithms of sigma, which a likelihood needs."""
        return 0.0 if self.sigma is None else float(np.log(self.sigma).sum())

    @property
    def is_real(self) -> Flags:
        """Marks the points of a padded batch that are not padding."""
        assert self.counts is not None
        return np.arange(len(self)) < self.counts[:, None]

    @property
    def weights(self) -> Floats:
        """Each row's weight in a sum of squares, which is 1 for the most certain."""
        weights = self.weights_beside(self.extent.least_sigma)
        return np.where(self.is_real, weights, 0.0) if self.is_padded else weights

    def weights_beside(self, least_sigma: Floats | float) -> Floats:
        """Return the weights where a row with `least_sigma` has 1. None underflows to 0."""
        if self.sigma is None:
            return np.ones(len(self))
        return np.maximum(np.square(relative_weights(least_sigma, self.sigma)), sys.float_info.min)

    def only(self, curves: Indexes) -> Self:
        """Return some of the curves, in ascending order. A single curve is no longer padded."""
        if self.counts is None:
            is_all = len(curves) == len(self.y)
            return self if is_all else type(self)(self.x, read_only(self.y[curves]), self.sigma)
        counts = self.counts[curves]
        kept = curves if len(curves) > 1 else curves[0], slice(counts.max())
        sigma = None if self.sigma is None else read_only(self.sigma[kept])
        x, y = read_only(self.x[kept]), read_only(self.y[kept])
        return type(self)(x, y, sigma, counts if len(curves) > 1 else None)

    def some(self, curves: Indexes) -> Self:
        """Return some curves of a batch, in the same form even if there is only one."""
        sigma = self.sigma if self.sigma is None or self.sigma.ndim == 1 else self.sigma[curves]
        if self.counts is None:
            return type(self)(self.x, self.y[curves], sigma)
        return type(self)(self.x[..., curves, :], self.y[curves], sigma, self.counts[curves])

    def curve(self, place: int) -> Self:
        """Return one curve of a padded batch, without its padding."""
        assert self.counts is not None
        rows = slice(self.counts[place])
        sigma = None if self.sigma is None else self.sigma[place, rows]
        return type(self)(self.x[..., place, rows], self.y[place, rows], sigma)

    def take(self, rows: Indexes) -> Self:
        """Return the given rows as a dataset. A padded batch takes a row of them for each curve."""
        x, y, sigma = self.at(rows)
        sigma = None if sigma is None else read_only(sigma)
        sigma_x = None if self.sigma_x is None else read_only(self.sigma_x[rows])
        return type(self)(read_only(x), read_only(y), sigma, self.counts, sigma_x)

    def at(self, rows: Indexes | slice) -> tuple[Floats, Floats, Floats | None]:
        """Return x, y and sigma at `rows`, without the cost of a record."""
        sigma = self.sigma
        if isinstance(rows, slice):
            return self.x[..., rows], self.y[:, rows], None if sigma is None else sigma[..., rows]
        rows = rows.astype(np.intp, copy=False)
        axis: int | None = -1
        if self.counts is not None:
            rows, axis = rows + len(self) * np.arange(len(self.y))[:, None], None
        sigma = None if sigma is None else sigma.take(rows, axis)
        return self.x.take(rows, axis), self.y.take(rows, axis), sigma


def relative_weights(least_sigma: Floats | float, sigma: Floats) -> Floats:
    """Return `least_sigma / sigma`, for one curve's sigma or for a row of each curve's."""
    weights: Floats = (least_sigma / sigma.T).T
    return weights
