"""Arnoldi's method: orthonormal columns for rows on which plain monomials are ill conditioned."""

import math
from collections.abc import Collection

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats
from polycv.models.surface.basis import (
    BasisStep,
    SurfaceBasis,
    Term,
    Variables,
    multiplying,
    subtract,
    without,
)
from polycv.models.surface.layout import Layout

# A term is aliased if orthogonalising against the earlier terms leaves this share of its norm.
ALIASED = 1e-11
# A term is also aliased if what is left of it is within this many roundings of x, as for Celsius
# beside kelvin.
X_ROUNDINGS = 100
# A basis is exact enough if no entry changes by more than this when its columns are projected on a
# basis that was built with the variables in reverse order.
MAX_DISAGREEMENT = 1e-8
# Fewer steps than this are replayed quickly enough one by one.
MIN_BULK_STEPS = 48
# Replaying the steps in bulk may change a row by this share of its largest entry.
MAX_BULK_ERROR = MAX_DISAGREEMENT / 10
# Rows are made in bulk up to this share of the largest entry at which that was seen to be safe.
BULK_MARGIN = 0.5


@attrs.define
class _Slots:
    """The columns so far, at rows with these `values` of the variables. `weights` sum to one."""

    values: Floats
    weights: Floats
    tolerance: float
    columns: Floats
    steps: list[BasisStep] = attrs.Factory(list)

    def add(self, candidates: list[tuple[int | None, int]], against: Collection[int]) -> int | None:
        """Orthogonalise a product against the slots `against`. Return its slot, or None if aliased.

        Of the (variable, parent) `candidates` for the product, the one that cancels least is used.
        """
        place, times = len(self.steps) + 1, multiplying(self.values)
        earlier, column = self.columns[:place], self.columns[place]
        allowed = np.zeros(place)
        allowed[list(against)] = 1.0

        def shares() -> Floats:
            along: Floats = earlier @ (column * self.weights) * allowed
            return along

        def share_left(candidate: tuple[int | None, int]) -> float:
            BasisStep(*candidate).apply(self.columns, place, times)
            return self._norm(column - shares() @ earlier) / (self._norm(column) or 1.0)

        best = max(candidates, key=share_left) if len(candidates) > 1 else candidates[0]
        BasisStep(*best).apply(self.columns, place, times)
        size, less = self._norm(column), np.empty((2, place))
        for row in less:  # Gram-Schmidt twice, since one pass leaves rounding where much cancels
            row[:] = shares()
            subtract(column, row, earlier)
        if not (left := self._norm(column)) > self.tolerance * size:
            return None
        column *= 1 / left
        self.steps.append(BasisStep(*best, less, 1 / left))
        return place

    def _norm(self, column: Floats) -> float:
        return math.sqrt(np.square(column) @ self.weights)


def orthogonal_basis(
    layout: Layout, variables: Variables, x: Floats, weights: Floats, degree: int
) -> SurfaceBasis:
    """Return a basis that is orthonormal on the weighted `x`, without the aliased terms.

    A column that becomes a parent is orthogonalised only within its family. A share of any other
    column would be multiplied too, and give products that the layout does not have.
    """
    values = variables(x)
    has_families = len(set(map(layout.family, range(len(values))))) > 1
    room = np.ones((layout.count(degree) * (2 if has_families else 1) + 1, values.shape[1]))
    slots = _Slots(values, weights / weights.sum(), _tolerance(variables, values), room)
    own: dict[Term, int] = {(): 0}
    families: dict[int, list[int]] = {}
    outputs, widths = dict(own), []
    for each in range(degree + 1):
        for term in filter(None, layout.terms_at(each)):
            parents = {variable: without(term, variable) for variable in term}
            if not all(parent in own for parent in parents.values()):
                continue
            family = families.setdefault(layout.family(term[-1]), [0])
            slot = slots.add([(v, own[parent]) for v, parent in parents.items()], family)
            if slot is not None:
                own[term] = slot
                family.append(slot)
                slot = slots.add([(None, slot)], outputs.values()) if has_families else slot
            if slot is not None:
                outputs[term] = slot
        widths.append(len(outputs))
    places = np.array(list(outputs.values()))
    steps = tuple(slots.steps[: places[-1]])
    basis = SurfaceBasis(variables, steps, places, tuple(outputs), tuple(widths))
    if len(steps) < MIN_BULK_STEPS:
        return basis
    return attrs.evolve(basis, bulk_limits=_bulk_limits(basis, values, slots.columns[places]))


@np.errstate(all="ignore")
def _bulk_limits(basis: SurfaceBasis, values: Floats, columns: Floats) -> tuple[float, ...]:
    """Return each degree's limit on the entries of a row, below which `in_bulk` gives `columns`."""
    errors = np.abs(basis.in_bulk(values) - columns)
    limits = []
    for width in basis.widths:
        sizes = np.abs(columns[:width]).max(axis=0)
        is_right = errors[:width].max(axis=0) <= MAX_BULK_ERROR * sizes
        least_wrong = sizes.min(where=~is_right, initial=sizes.max())
        limits.append(BULK_MARGIN * float(least_wrong))
    return tuple(limits)


def _tolerance(variables: Variables, values: Floats) -> float:
    ranges = np.ptp(values, axis=1)
    sizes = np.abs(values + (variables.centres * variables.scales)[:, None]).max(axis=1)
    coarsest = (sizes / np.where(ranges, ranges, np.inf)).max()
    return max(ALIASED, X_ROUNDINGS * EPSILON * float(coarsest))


def exact_degree(basis: SurfaceBasis, layout: Layout, x: Floats, weights: Floats) -> int:
    """Return the highest degree at which the columns in reverse order give the same space."""
    if len(layout.curved) < 2 or not layout.interactions:
        return basis.degree
    turned = attrs.evolve(layout, curved=layout.curved[::-1])
    other = orthogonal_basis(turned, turned.variables(x), x, weights, basis.degree)
    ours, theirs = (each.columns(x, np.sqrt(weights / weights.sum())) for each in (basis, other))
    for degree, width in enumerate(basis.widths):
        a, b = ours[:width], theirs[:width]
        if other.width(degree) != width or not np.abs(a - a @ b.T @ b).max() <= MAX_DISAGREEMENT:
            return degree - 1
    return basis.degree
