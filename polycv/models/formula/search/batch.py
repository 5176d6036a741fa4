"""A problem's model, evaluated at many points of its parameters in one call.

The points are the *members* of a batch. They run along the last axis of every array, and a last
axis of length 1 serves them all.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes, blocks
from polycv.models.formula.search.problem import Problem

# Rows times members that are worked on at once, so that a few such arrays stay in the cache.
CHUNK_CELLS = 24_000
# Array and scalar arithmetic may round differently, by this share of the model's norm.
SAME_NORM = 1e-9


def column_dots(a: Floats, b: Floats) -> Floats:
    """Sum `a * b` over the rows, which are the last axis but one."""
    sums: Floats = np.einsum("...nm,...nm->...m", a, b)
    return sums


@attrs.frozen(eq=False)
class Batch:
    """The members' weighted `y` and its `weights`, with shape (rows, members).

    A function that `broadcasts` is called once for all members, and any other once for each.
    Members may be different curves. Then `units` holds the size of each one's y, and if each
    `has_own_x`, the members are the last axis of `x` too.
    """

    problem: Problem
    x: Floats
    y: Floats
    weights: Floats
    broadcasts: bool = False
    units: Floats | None = None
    has_own_x: bool = False

    @property
    def has_one_column(self) -> bool:
        """Whether x is a single variable."""
        return self.x.ndim == (2 if self.has_own_x else 1)

    def take(self, members: Indexes | slice) -> Self:
        """Return the batch of some members, which may repeat."""
        if self.y.shape[1] == 1:
            return self

        def some(array: Floats) -> Floats:
            return array[..., members] if isinstance(members, slice) else array.take(members, -1)

        x = some(self.x) if self.has_own_x else self.x
        units = None if self.units is None else some(self.units)
        return attrs.evolve(self, x=x, y=some(self.y), weights=some(self.weights), units=units)

    def chunks(self, members: int) -> Iterator[slice]:
        """Cut a number of members into chunks that fit the cache."""
        return blocks(members, CHUNK_CELLS // len(self.y) + 1)

    def values(self, points: Sequence[Floats] | Floats) -> Floats:
        """Return the weighted model, with shape (layers, rows, members).

        Each free parameter has shape (members,), or (layers, 1, members) if it differs between the
        layers. Terms that are the same in every layer are then computed only once.
        """
        problem, free = self.problem, iter(points)
        ranges = zip(problem.ranges[:, 0], problem.is_free, strict=True)
        whole = [next(free) if is_free else low for low, is_free in ranges]
        shape = np.broadcast(*points, self.y[None]).shape
        if self.broadcasts:
            problem.count(shape[0] * shape[2])
            values = problem.formula.broadcast(
                self.x if self.has_own_x else self.x[..., None], whole
            )
        else:
            values = self._one_by_one(whole, shape)
        weighted: Floats = np.multiply(values, self.weights, out=np.empty(shape))
        return weighted

    def tested(self, points: Floats, norms: Floats) -> Self:
        """Return the batch that broadcasts, if the model then has the right `norms` at `points`."""
        if self.problem.budget.limit is not None or not points.size:
            return self
        broadcasting = attrs.evolve(self, broadcasts=True)
        try:
            trials = [broadcasting.values(each) for each in (points, points[:, None, None])]
        except Exception:  # a function written for single numbers can fail in any way
            return self
        found = np.linalg.norm(trials, axis=-2)
        return broadcasting if np.allclose(found, norms, SAME_NORM, 0, equal_nan=True) else self

    def _one_by_one(self, whole: list[Any], shape: tuple[int, ...]) -> Floats:
        layers, _, members = shape
        points = np.stack([np.broadcast_to(each, (layers, 1, members)) for each in whole], axis=-1)
        values = np.empty(shape)
        for layer, member in np.ndindex(layers, members):
            self.problem.count()
            values[layer, :, member] = self.problem.formula(self.x, points[layer, 0, member])
        return values
