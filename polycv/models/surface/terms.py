"""The monomials of several x, up to a total degree, as the terms of a fit."""

from functools import lru_cache
from typing import ClassVar, Self

import attrs
import numpy as np
from scipy.linalg.lapack import dgetrf

from polycv.core.arrays import Floats, Indexes, blocks, read_only, thinned
from polycv.core.dataset import Dataset, Extent
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE, Design, TooFewDistinctX
from polycv.core.lstsq.rows import BLOCK_ENTRIES, SAMPLE_SIZE, block_length
from polycv.core.lstsq.wide import gram_matrix, invert_triangle
from polycv.errors import InputError, NumericalError
from polycv.models.polynomial.candidates import MIN_RESIDUAL_DOF, Powers
from polycv.models.surface.arnoldi import exact_degree, orthogonal_basis
from polycv.models.surface.basis import NUMERIC, BasisStep, SurfaceBasis, Term, Variables
from polycv.models.surface.layout import Layout

# By default, degrees stop before there are more terms than this.
DEFAULT_MOST_TERMS = 500
# Where categories give even the plane more terms, a default degree may have this many times its.
MAX_TERMS_OVER_PLANE = 1.1
# A default degree above 2 has at most `min(rows // 2, max(distinct x // 2, FEW_TERMS))` terms.
FEW_TERMS = 6
# The count that is recorded for a column with too many distinct values to limit its default powers.
MANY_VALUES = 2 * DEFAULT_TOP_DEGREE
# More terms than this would need gigabytes for the folds' factors.
MAX_TERMS = 5000
# Plain monomials are used up to this condition: they are several times quicker than Arnoldi's.
MAX_PLAIN_CONDITION = 1e5
# A sample, or a block of rows, has at least this many rows for each term.
ROWS_PER_TERM = 4


@attrs.frozen
class TotalDegree:
    """The terms of a `layout`, for `rows` rows. `distinct` counts each curved column's values.

    The default degrees stop at `top`, and a default quadratic leaves `min_dof` degrees of freedom.
    """

    layout: Layout
    rows: int
    distinct: tuple[int, ...]
    min_dof: int = MIN_RESIDUAL_DOF
    top: int = DEFAULT_TOP_DEGREE
    lowest_degree: ClassVar[int] = 0

    @classmethod
    def of(cls, layout: Layout, x: Floats, degree: int) -> Self:
        """Count the curved columns' values, unless the terms up to `degree` are too many."""
        if (count := layout.count(degree)) > MAX_TERMS:
            raise InputError(
                f"degree {degree} has {count:,} terms, and the limit is {MAX_TERMS:,}; use lower "
                "degrees, fewer columns or categories, or interactions=False"
            )
        distinct = []
        for column in np.atleast_2d(x)[list(layout.curved)]:
            few = len(set(column[:MANY_VALUES].tolist())) <= DEFAULT_TOP_DEGREE
            distinct.append(len(np.unique(column)) if few else MANY_VALUES)
        return cls(layout, x.shape[-1], tuple(distinct))

    def default_degrees(self, count: int) -> range:
        """Return the degrees with few enough terms for the rows, which have `count` distinct x."""
        if len(self.layout.curved) == 1 and not self.layout.flat:
            return Powers().default_degrees(count)
        # `added[d]` counts the terms of degree d, less the powers that a column's few values alias.
        added = np.eye(1, DEFAULT_TOP_DEGREE + 1)[0]
        for values in self.distinct:
            if self.layout.interactions:
                added = np.convolve(added, np.ones(min(values, len(added))))[: len(added)]
            else:
                added[1:values] += 1
        added[2] += self.layout.crossed_count
        terms = added.cumsum() + len(self.layout.flat) + len(self.layout.slope_terms)
        half = min(self.rows // 2, max(count // 2, FEW_TERMS))
        top = 1 if terms[1] < self.rows and self.layout.count(1) <= MAX_TERMS else 0
        affordable = max(DEFAULT_MOST_TERMS, MAX_TERMS_OVER_PLANE * terms[1])
        for degree in range(2, DEFAULT_TOP_DEGREE + 1):
            # A designed experiment has few more rows than its quadratic has terms.
            most = min(self.rows - self.min_dof if degree == 2 else half, affordable)
            if added[degree] and terms[degree] <= most and self.layout.count(degree) <= MAX_TERMS:
                top = degree
        return range(min(top, self.top) + 1 if self.layout.curved or top > 1 else 1)

    def can_exceed(self, degree: int, count: int) -> bool:
        """Whether `count` distinct rows are enough to test the degree after this one."""
        return self.layout.count(degree) < self.layout.count(degree + 1) < count

    def design(
        self, sample: Dataset, extent: Extent, degree: int, fold: int | None = None
    ) -> Design:
        """Return a design without the terms that `sample` cannot tell from earlier ones."""
        return _centred(self._basis(sample, degree, fold), sample, extent)

    def sample_design(self, data: Dataset, degree: int) -> Design:
        """Sample spaced rows and the ends of each column, unless they might miss a term."""
        rows = np.arange(len(data))
        sample = data.take(self._spread(data, rows, degree))
        if _suits(plain := self._monomials(self.layout.variables(sample.x), degree), sample):
            return _centred(plain, sample, data.extent)
        return self.design(data.take(self.shortlist(data, rows, degree)), data.extent, degree)

    def shortlist(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return spaced rows, and the pivot rows of an LU tournament, which span all of `rows`."""
        if len(winners := self._spread(data, rows, degree)) >= len(rows):
            return rows
        basis = self._monomials(self.layout.variables(data.x[..., winners]), degree)
        width, pivots = len(basis.terms), rows[:0]
        for block in blocks(len(rows), max(ROWS_PER_TERM * width, BLOCK_ENTRIES // width)):
            heat = np.concatenate((pivots, rows[block]))
            swaps = dgetrf(basis.columns(data.x.take(heat, axis=-1)).T, overwrite_a=True)[1]
            for place, other in enumerate(swaps.tolist()):
                heat[place], heat[other] = heat[other], heat[place]
            pivots = heat[:width]
        return np.union1d(winners, pivots)

    def refusal(self, shortage: TooFewDistinctX, degree: int) -> Exception:
        if shortage.is_inexact:
            return NumericalError(
                f"the rows of X are too tightly clustered for float64 at degree {degree}; use "
                f"degrees up to {shortage.highest}, or fit each cluster by itself"
            )
        return InputError(
            f"degree {degree} cannot be scored, because fold {shortage.fold} holds out all the "
            "rows that determine one of its terms, such as a rare category; use other folds or "
            "lower degrees, or leave those rows out"
        )

    def _spread(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return evenly spaced `rows`, and the ends of each column, and a row of each category."""
        spaced = thinned(len(rows), max(SAMPLE_SIZE, 2 * ROWS_PER_TERM * self.layout.count(degree)))
        x = np.atleast_2d(data.x).take(rows, axis=1)
        spread = np.concatenate((rows[spaced], rows[x.argmin(axis=1)], rows[x.argmax(axis=1)]))
        categorical = sorted({column for column, code in self.layout.flat if code != NUMERIC})
        firsts = [rows[np.unique(x[column], return_index=True)[1]] for column in categorical]
        return np.concatenate((spread, *firsts))

    def _basis(self, sample: Dataset, degree: int, fold: int | None) -> SurfaceBasis:
        """Return plain monomials if they will do, and else orthogonal columns."""
        layout, variables = self.layout, self.layout.variables(sample.x)
        if _suits(plain := self._monomials(variables, degree), sample):
            return plain
        basis = orthogonal_basis(layout, variables, sample.x, sample.weights, degree)
        kept = frozenset(basis.terms)
        has_parents = all(term[:-1] in kept for term in kept)
        if has_parents and _suits(plain := self._monomials(variables, degree, kept), sample):
            return plain
        if (highest := exact_degree(basis, layout, sample.x, sample.weights)) < degree:
            raise TooFewDistinctX(highest, fold, is_inexact=True)
        return basis

    def _monomials(
        self, variables: Variables, degree: int, kept: frozenset[Term] | None = None
    ) -> SurfaceBasis:
        return SurfaceBasis(variables, *_plain_steps(self.layout, self.distinct, degree, kept))


def _centred(basis: SurfaceBasis, sample: Dataset, extent: Extent) -> Design:
    """Return the design that centres y on the sample's heaviest row."""
    heaviest = 0 if sample.sigma is None else sample.sigma.argmin()
    return Design(basis, sample.y[:, heaviest] / extent.unit, extent)


@lru_cache(maxsize=32)
def _plain_steps(
    layout: Layout, distinct: tuple[int, ...], degree: int, kept: frozenset[Term] | None
) -> tuple[tuple[BasisStep, ...], Indexes, tuple[Term, ...], tuple[int, ...]]:
    slots: dict[Term, int] = {}
    widths = []
    # A column of m values has powers only below m. Counts above the top degree are not exact.
    few = [(v, values) for v, values in enumerate(distinct) if values <= DEFAULT_TOP_DEGREE]
    for each in range(degree + 1):
        for term in layout.terms_at(each):
            is_aliased = any(term.count(variable) >= values for variable, values in few)
            if not is_aliased and (kept is None or term in kept):
                slots[term] = len(slots)
        widths.append(len(slots))
    steps = tuple(BasisStep(term[-1], slots[term[:-1]]) for term in slots if term)
    return steps, read_only(np.arange(len(slots))), tuple(slots), tuple(widths)


@np.errstate(all="ignore")
def _suits(basis: SurfaceBasis, sample: Dataset) -> bool:
    """Whether the columns are well conditioned on the sample."""
    width, roots = len(basis.terms), np.broadcast_to(np.sqrt(sample.weights), len(sample))
    cuts = blocks(len(sample), block_length(width))
    gram = gram_matrix((basis.columns(sample.x[..., rows], roots[rows]) for rows in cuts), width)
    try:
        factor = np.asarray(np.linalg.cholesky(gram, upper=True), np.float64)
    except np.linalg.LinAlgError:
        return False
    factor /= np.sqrt(gram.diagonal())
    invert_triangle(factor)
    return bool(np.linalg.norm(factor) <= MAX_PLAIN_CONDITION)
