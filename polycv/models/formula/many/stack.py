"""Many curves as the members of a batch, each in the units that it would have alone."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.search.problem import Budget, Problem


def problem_of(spec: CurveSpec, data: Dataset, curve: int) -> Problem:
    """Return the problem of one of the curves, without its padding."""
    rows = slice(None if data.counts is None else data.counts[curve])
    x = data.x if data.counts is None else np.ascontiguousarray(data.x[..., curve, rows])
    sigma = data.sigma if data.sigma is None or data.sigma.ndim == 1 else data.sigma[curve, rows]
    return Problem(spec.formula, Dataset(x, data.y[curve, rows], sigma), spec.ranges, Budget())


@attrs.frozen(eq=False)
class Stack:
    """Some `curves` of `data`, with their `counts` of points. `units` are as a `Problem`'s."""

    spec: CurveSpec
    data: Dataset
    curves: Indexes
    batch: Batch
    counts: Indexes
    units: Floats

    @classmethod
    def of(cls, spec: CurveSpec, data: Dataset, part: slice) -> Self:
        """Lay out a `part` of the curves. The batch's problem is that of the largest."""
        y = data.y[part].T.copy()
        curves = np.arange(part.start, part.stop)
        counts = np.full(len(curves), len(y)) if data.counts is None else data.counts[part]
        sigma = np.ones((1, 1))
        if data.sigma is not None:
            sigma = data.sigma[:, None] if data.sigma.ndim == 1 else data.sigma[part].T.copy()
        x = data.x
        if data.is_padded:
            sigma = np.where(np.arange(len(y))[:, None] < counts, sigma, np.inf)
            x = x[..., part, :].swapaxes(-1, -2).copy()
        least_sigma = sigma.min(axis=0)
        y *= least_sigma / sigma
        sizes = np.ldexp(0.5, np.frexp(np.maximum(y.max(axis=0), -y.min(axis=0)))[1])
        y /= sizes
        units = sizes / least_sigma
        largest = problem_of(spec, data, int(curves[sizes.argmax()]))
        batch = Batch(largest, x, y, 1 / (sigma * units), True, sizes, data.is_padded)
        return cls(spec, data, curves, batch, counts, units)

    def __len__(self) -> int:
        return len(self.curves)

    def take(self, members: Indexes | slice) -> Self:
        """Return some of the curves, each at most once."""
        curves, counts, units = self.curves[members], self.counts[members], self.units[members]
        return type(self)(self.spec, self.data, curves, self.batch.take(members), counts, units)

    def chunks(self) -> Iterator[tuple[slice, Self]]:
        """Yield parts that fit the cache, each with its place."""
        return ((chunk, self.take(chunk)) for chunk in self.batch.chunks(len(self)))

    def problem(self, member: int) -> Problem:
        """Return one member's own problem."""
        return problem_of(self.spec, self.data, int(self.curves[member]))

    @property
    def dof(self) -> Indexes:
        """Each curve's degrees of freedom, or 1 if it has none."""
        return np.maximum(self.counts - len(self.batch.problem.bounds), 1)

    @property
    def first_column(self) -> Floats:
        """The first column of x, with shape (rows, members) or (rows, 1)."""
        x = self.batch.x if self.batch.has_one_column else self.batch.x[0]
        return x if self.batch.has_own_x else x[:, None]

    @cached_property
    def sse_of_mean(self) -> Floats:
        """Each curve's sum of squares about its weighted mean."""
        sse = np.empty(len(self))
        for chunk, part in self.chunks():
            y = part.batch.y
            weights = np.broadcast_to(part.batch.weights / part.batch.weights.max(axis=0), y.shape)
            residuals = y - weights * (column_dots(weights, y) / column_dots(weights, weights))
            sse[chunk] = column_dots(residuals, residuals)
        return sse

    def in_order(self, values: Floats) -> Floats:
        """Sort the rows of each member's `values` by x, with any padding last."""
        x = self.first_column
        if (x[1:] >= x[:-1]).all():
            return values
        if self.batch.has_own_x:
            x = np.where(np.arange(len(x))[:, None] < self.counts, x, np.inf)
        return np.take_along_axis(values, x.argsort(axis=0, kind="stable"), axis=0)
