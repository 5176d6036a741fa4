"""Which monomials a surface has at each degree."""

import math
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, product

import attrs
import numpy as np

from polycv.core.arrays import Floats, read_only
from polycv.models.polynomial.basis import MAX_EXPONENT
from polycv.models.surface.basis import (
    NUMERIC,
    Term,
    Variables,
)


@attrs.frozen
class Layout:
    """The columns of x that are `curved` have powers, and perhaps `interactions`.

    Each of `flat` is a column and one of its categories, or `NUMERIC`, and enters once, at every
    degree. The variables are the curved ones, and then the flat ones. From degree 1, each category
    of a `sloped` column has its own slope along each curved one. From degree 2, the categories
    of each pair of `crossed` columns are multiplied.
    """

    curved: tuple[int, ...]
    flat: tuple[tuple[int, int], ...]
    interactions: bool
    sloped: tuple[int, ...] = ()
    crossed: tuple[int, ...] = ()

    @property
    def slope_terms(self) -> list[Term]:
        """The products of a curved variable and a category."""
        k = len(self.curved)
        marks = [k + place for place, (column, _) in enumerate(self.flat) if column in self.sloped]
        return [(variable, mark) for variable in range(k) for mark in marks]

    @property
    def crossed_count(self) -> int:
        """The number of products of two categories."""
        return sum(len(first) * len(second) for first, second in self._crossed_pairs())

    def _crossed_pairs(self) -> Iterator[tuple[list[int], list[int]]]:
        """Yield the variables of each pair of crossed columns."""
        flat = list(enumerate(self.flat, start=len(self.curved)))
        marks = [[mark for mark, (own, _) in flat if own == column] for column in self.crossed]
        return combinations(marks, 2)

    def count(self, degree: int) -> int:
        """Return the number of terms up to `degree`."""
        k = len(self.curved)
        powers = math.comb(k + degree, degree) if self.interactions else 1 + k * degree
        slopes = len(self.slope_terms) if degree else 0
        return powers + len(self.flat) + slopes + (self.crossed_count if degree > 1 else 0)

    def terms_at(self, degree: int) -> list[Term]:
        """Return the terms that `degree` adds."""
        curved = range(len(self.curved))
        if not degree:
            return [(), *((len(curved) + place,) for place in range(len(self.flat)))]
        if degree == 1:
            return [*((variable,) for variable in curved), *self.slope_terms]
        if self.interactions:
            pairs = self._crossed_pairs() if degree == 2 else ()
            crossed = (term for pair in pairs for term in product(*pair))
            return [*combinations_with_replacement(curved, degree), *crossed]
        return [(variable,) * degree for variable in curved]

    def terms(self, degree: int) -> list[Term]:
        """Return all the terms up to `degree`."""
        return [term for each in range(degree + 1) for term in self.terms_at(each)]

    def describe(self, degree: int) -> str:
        """Name the form at `degree`."""
        is_whole = self.interactions or degree < 2 or len(self.curved) < 2
        powers = "all terms" if is_whole else "own powers"
        if self.crossed and degree > 1:
            powers += " + products of categories"
        return f"{powers} + slopes by category" if self.sloped else powers

    def family(self, variable: int) -> int:
        """Return a number that a variable shares with all those that it may multiply."""
        return 0 if self.interactions and variable < len(self.curved) else variable

    def variables(self, x: Floats) -> Variables:
        """Return the variables, centred on their medians in `x` and scaled by powers of two."""
        pairs = [*((column, NUMERIC) for column in self.curved), *self.flat]
        columns, categories = read_only(np.array(pairs, dtype=np.intp).T)
        values, middle = np.atleast_2d(x), x.shape[-1] // 2
        medians = np.partition(values, middle, axis=1)[:, middle]
        centres, reach = medians[columns], np.abs(values - medians[:, None]).max(axis=1)[columns]
        # An indicator's median is 1 only if its category has half the rows.
        for place in np.flatnonzero(categories != NUMERIC):
            count = np.count_nonzero(values[columns[place]] == categories[place])
            centres[place] = 1.0 if 2 * count >= x.shape[-1] else 0.0
            reach[place] = 1.0
        scales = np.ldexp(1.0, np.minimum(-np.frexp(reach)[1], MAX_EXPONENT))
        return Variables(columns, categories, centres, scales)
