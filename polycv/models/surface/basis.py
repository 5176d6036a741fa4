"""A basis for polynomials in several x, held as the steps that make each column from the last.

A step multiplies an earlier column by a variable, and may then take earlier columns out of it. The
same steps can be replayed on values at rows, on derivatives, or on coefficients of monomials.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.lstsq.wide import invert_triangle
from polycv.core.record import Record
from polycv.inputs.columns import UNSEEN

# The variables that a monomial multiplies, in ascending order.
Term: TypeAlias = tuple[int, ...]
# Writes the product of a variable and a column into its last argument.
Times: TypeAlias = Callable[[int, Floats, Floats], object]

# The category of a variable that is a number.
NUMERIC = -1
# Fewer rows than this would not repay the matrices that replay many steps at once.
MIN_BULK_ROWS = 128


@attrs.frozen(eq=False)
class Variables(Record):
    """Centred and scaled variables. Each is one of x's `columns`, or a category's indicator.

    With `shares`, an indicator takes its share as the value for an `UNSEEN` category.
    """

    columns: Indexes
    categories: Indexes
    centres: Floats
    scales: Floats
    shares: Floats | None = None

    def __call__(self, x: Floats) -> Floats:
        """Return their values, as an array (variables, points)."""
        values = np.atleast_2d(x)[self.columns]
        if (marks := self.categories != NUMERIC).any():
            np.copyto(values, values == self.categories[:, None], where=marks[:, None])
            if self.shares is not None:
                is_unseen = (np.atleast_2d(x) == UNSEEN)[self.columns] & marks[:, None]
                np.copyto(values, self.shares[:, None], where=is_unseen)
        values -= self.centres[:, None]
        values *= self.scales[:, None]
        return values


@attrs.frozen(eq=False)
class BasisStep(Record):
    """How a slot is made: `(variable * slots[parent] - less.sum(0) @ earlier slots) * scale`.

    The rows of `less` are subtracted in turn. With no `variable`, the parent is only copied.
    """

    variable: int | None
    parent: int
    less: Floats | None = None
    scale: float = 1.0

    def apply(self, slots: Floats, place: int, times: Times) -> None:
        """Fill `slots[place]`."""
        column = slots[place]
        if self.variable is None:
            column[:] = slots[self.parent]
        else:
            times(self.variable, slots[self.parent], column)
        if self.less is not None:
            for shares in self.less:
                subtract(column, shares, slots[:place])
            column *= self.scale


def subtract(column: Floats, shares: Floats, earlier: Floats) -> None:
    """Take `shares @ earlier` from `column`, with the same rounding for a row wherever it lies.

    At a far x nearly everything cancels, so BLAS, which rounds by position, would not do.
    """
    column -= np.einsum("s,sr->r", shares, earlier)


def multiplying(values: Floats) -> Times:
    """Return the product for columns of values at rows."""
    return lambda variable, column, out: np.multiply(values[variable], column, out=out)


@attrs.frozen(eq=False)
class _Run:
    """Steps whose products need only earlier slots, so that one linear system gives them all.

    `slots[places] = inverse @ (products - less @ earlier slots)`. The steps at `multiplied` have a
    product, of one of `variables` and one of `parents`. The others' is 0: they copy through `less`.
    """

    places: slice
    multiplied: Indexes
    variables: Indexes
    parents: Indexes
    less: Floats
    inverse: Floats

    @classmethod
    def of(cls, steps: Sequence[BasisStep], start: int) -> Self:
        """Gather the `steps` that fill the slots from `start` on."""
        stop = start + len(steps)
        system, products = np.zeros((len(steps), stop)), []
        for row, step in enumerate(steps):
            assert step.less is not None
            system[row, : start + row] = step.less.sum(axis=0)
            system[row, start + row] = 1 / step.scale
            if step.variable is None:
                system[row, step.parent] -= 1
            else:
                products.append((row, step.variable, step.parent))
        less, inverse = np.hsplit(system, [start])
        invert_triangle(inverse.T)
        multiplied, variables, parents = np.array(products, np.intp).reshape(-1, 3).T
        return cls(slice(start, stop), multiplied, variables, parents, less, inverse)

    def apply(self, slots: Floats, values: Floats) -> None:
        """Fill `slots[places]`, at rows with these `values` of the variables."""
        left = -self.less @ slots[: self.places.start]
        left[self.multiplied] += values[self.variables] * slots[self.parents]
        np.matmul(self.inverse, left, out=slots[self.places])


@attrs.frozen(eq=False)
class SurfaceBasis(Record):
    """Slot 0 is the constant, and each of `steps` fills another. `outputs` are the columns' slots.

    `terms` has each column's highest monomial, and `widths` counts the columns up to each degree.
    At each degree, a row whose entries are all below that of `bulk_limits` may be made `in_bulk`.
    """

    variables: Variables
    steps: tuple[BasisStep, ...]
    outputs: Indexes
    terms: tuple[Term, ...]
    widths: tuple[int, ...]
    bulk_limits: tuple[float, ...] = ()
    has_constant: ClassVar[bool] = True

    @property
    def degree(self) -> int:
        return len(self.widths) - 1

    @property
    def is_plain(self) -> bool:
        """Whether the columns are the monomials themselves."""
        return not self.steps or self.steps[-1].less is None

    def width(self, degree: int) -> int:
        return self.widths[degree]

    def only(self, curves: Indexes) -> "SurfaceBasis":
        return self

    def up_to(self, degree: int) -> "SurfaceBasis":
        outputs, terms = self.outputs[: self.width(degree)], self.terms[: self.width(degree)]
        steps, widths = self.steps[: outputs[-1]], self.widths[: degree + 1]
        limits = self.bulk_limits[: degree + 1]
        return SurfaceBasis(self.variables, steps, outputs, terms, widths, limits)

    def replay(self, first: Floats, times: Times, out: Floats | None = None) -> Floats:
        """Return the columns that grow from `first`. `out` has a row for each slot."""
        slots = np.empty((len(self.steps) + 1, len(first))) if out is None else out
        slots[0] = first
        for place, step in enumerate(self.steps, start=1):
            step.apply(slots, place, times)
        return slots if len(self.outputs) == len(slots) else slots[self.outputs]

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        values, count = self.variables(x), x.shape[-1]
        if self.is_plain:
            columns = np.empty((len(self.terms), count)) if out is None else out
            columns[0] = weights
            for variables, parent, places in self._siblings:
                np.multiply(values[variables], columns[parent], out=columns[places])
            return columns
        # Every row has the constant's entry of 1.
        if count >= MIN_BULK_ROWS and self.bulk_limits and self.bulk_limits[-1] > 1:
            columns = self.in_bulk(values)
            is_near = np.abs(columns).max(axis=0) < self.bulk_limits[-1]
            if not is_near.all():
                columns[:, ~is_near] = self._step_by_step(values.compress(~is_near, axis=1))
        else:
            columns = self._step_by_step(values)
        weighted: Floats = np.multiply(columns, weights, out=out)
        return weighted

    @cached_property
    def _siblings(self) -> list[tuple[slice, int, slice]]:
        """Plain steps that multiply one parent by successive variables, and their slots."""
        groups: list[tuple[slice, int, slice]] = []
        for place, step in enumerate(self.steps, start=1):
            assert step.variable is not None
            first, start = step.variable, place
            if groups and groups[-1][1] == step.parent and groups[-1][0].stop == step.variable:
                variables, _, places = groups.pop()
                first, start = variables.start, places.start
            groups.append((slice(first, step.variable + 1), step.parent, slice(start, place + 1)))
        return groups

    def _step_by_step(self, values: Floats) -> Floats:
        count = values.shape[1]
        # A lone point is doubled, because einsum would otherwise sum its terms in another order.
        values = values.repeat(2, axis=1) if count == 1 else values
        return self.replay(np.ones(values.shape[1]), multiplying(values))[:, :count]

    def in_bulk(self, values: Floats) -> Floats:
        """Replay the orthogonalising steps by matrix products, which round badly at far rows."""
        slots = np.ones((len(self.steps) + 1, values.shape[1]))
        for run in self._runs:
            run.apply(slots, values)
        return slots[self.outputs]

    @cached_property
    def _runs(self) -> list[_Run]:
        starts = [1]
        for place, step in enumerate(self.steps, start=1):
            if step.variable is not None and step.parent >= starts[-1]:
                starts.append(place)
        edges = pairwise([*starts, len(self.steps) + 1])
        return [_Run.of(self.steps[start - 1 : stop - 1], start) for start, stop in edges]

    def slopes(self, x: Floats, variable: int) -> Floats:
        """Return the columns' derivatives by the column of x that `variable` is."""
        values, count = np.tile(self.variables(x), 2), x.shape[-1]

        def product_rule(factor: int, column: Floats, out: Floats) -> None:
            np.multiply(values[factor], column, out=out)
            if factor == variable:
                out[count:] += column[:count] * self.variables.scales[variable]

        return self.replay(np.repeat([1.0, 0.0], count), product_rule)[:, count:]

    def monomials(self, terms: list[Term], origin: Floats) -> Floats:
        """Return each column's coefficients for `terms`, of the variables less their `origin`."""
        places = {term: place for place, term in enumerate(terms)}
        offsets, scales = origin - self.variables.centres, self.variables.scales
        # For each variable, the terms that it raises, and what it raises them to.
        raised: list[list[tuple[int, int]]] = [[] for _ in scales]
        for term, place in places.items():
            for variable in set(term):
                raised[variable].append((places[without(term, variable)], place))
        moves = [np.array(pairs, dtype=np.intp).reshape(-1, 2).T for pairs in raised]

        def times(variable: int, column: Floats, out: Floats) -> None:
            lower, higher = moves[variable]
            np.multiply(column, offsets[variable], out=out)
            out[higher] += column[lower]
            out *= scales[variable]

        return self.replay(np.eye(1, len(terms))[0], times)


def without(term: Term, variable: int) -> Term:
    """Return `term` divided by one of its variables."""
    place = term.index(variable)
    return term[:place] + term[place + 1 :]
