"""A caller's formula, and the data that it is fitted to."""

import math
import reprlib
from collections.abc import Callable, Hashable
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, dot
from polycv.core.dataset import Dataset
from polycv.core.record import Record, read_only
from polycv.errors import InputError


@attrs.frozen
class Formula:
    """`function(x, ...)` and its parameters' names. The last `keywords` are passed by name."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    keywords: int = 0

    def __call__(self, x: Floats, point: Floats, count: int) -> Floats:
        """Return the model's `count` values at `x`."""
        if self.keywords:
            named = dict(zip(self.names[-self.keywords :], point[-self.keywords :], strict=True))
            result = self.function(x, *point[: -self.keywords], **named)
        else:
            result = self.function(x, *point)
        if type(result) is np.ndarray and result.shape == (count,) and result.dtype == float:
            return result
        values = np.asarray(result)
        fits = values.shape == (count,) or (values.shape == x.shape and x.size == count)
        if not fits or values.dtype.kind not in "fiub":
            raise InputError(
                f"the model must return one real number for each of the {count} points, but "
                f"returned {values.dtype} of shape {values.shape}: {reprlib.repr(result)}"
            )
        return np.where(np.ma.getmaskarray(result), np.nan, values).reshape(count)


@attrs.frozen(eq=False)
class Sample(Record):
    """A dataset, with `x` laid out as the formula expects: its points run along `axis`.

    `names` are those of x's columns, if it was a frame.
    """

    data: Dataset
    x: Floats
    axis: int = 0
    names: tuple[Hashable, ...] = ()

    def take(self, rows: Indexes) -> Self:
        """Return the given rows."""
        return attrs.evolve(
            self, data=self.data.take(rows), x=read_only(self.x.take(rows, self.axis))
        )

    @property
    def columns(self) -> int:
        """How many columns x has."""
        return self.x.size // len(self.data)

    @property
    def unit(self) -> float:
        """The unit of `residuals`, in which their squares neither overflow nor underflow."""
        return float(self.data.extent.unit.item() / self.data.extent.least_sigma)

    @property
    def weights(self) -> Floats | float:
        """What turns y into that unit."""
        extent, sigma = self.data.extent, self.data.sigma
        return (1.0 if sigma is None else extent.least_sigma / sigma) / float(extent.unit.item())

    def squared_error(self, formula: Formula) -> Callable[[Floats], float]:
        """Return the objective: the sum of squared residuals over sigma, in `unit`s."""
        x, y, weights = self.x, self.data.y[0], self.weights

        def objective(point: Floats) -> float:
            residuals = formula(x, point, len(y)) - y
            residuals *= weights
            return total if (total := dot(residuals, residuals)) < math.inf else math.inf

        return objective
