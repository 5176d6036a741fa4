"""The source for a stack of short curves, which have as many rows but each its own x."""

from collections.abc import Iterator

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset, Extent
from polycv.core.folds.folds import Folds, Split
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import reduce
from polycv.core.lstsq.fit import FullFactor, Solutions
from polycv.core.lstsq.source import FoldFactors
from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.nodes import leja_each
from polycv.models.polynomial.terms import Powers


@attrs.frozen
class Stack:
    """Curves in order of x, with enough distinct x for any degree that is asked of them."""

    data: Dataset
    terms: Powers

    @property
    def extent(self) -> Extent:
        """The number of rows, and the sizes of their values."""
        return self.data.extent

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield the one design, which has a basis for each curve."""
        data = self.data
        weights = None if data.sigma is None else np.sqrt(data.weights)
        basis, first = leja_each(data.x, weights, degree)
        yield Design(basis, data.y[np.arange(len(first)), first] / self.extent.unit, self.extent)

    def factor(self, design: Design) -> Floats:
        """Return each curve's factor."""
        return reduce(self._matrices(design), design.width)

    def folded(self, split: Split) -> list["FoldedStack"]:
        """Return the rows as each part of `split` divides them."""
        return [FoldedStack(self.data, self.terms, folds) for folds in split.parts]

    def _matrices(self, design: Design) -> Floats:
        """Return the weighted [basis | y], as an array (curves, rows, columns)."""
        data, weights = self.data, np.sqrt(self.data.weights)
        matrices = np.empty((design.width + 1, *data.x.shape))
        design.basis.columns(data.x, weights, out=matrices[:-1])
        matrices[-1] = (data.y / self.extent.unit[:, None] - design.centre[:, None]) * weights
        return matrices.transpose(1, 2, 0)


@attrs.frozen
class FoldedStack(Stack):
    """A stack, and the folds that all its curves share. Each trains on all the other rows."""

    folds: Folds
    complete = True

    def __len__(self) -> int:
        return len(self.folds)

    def training_design(self, degree: int, fold: int) -> Design:
        """Return the one design. A curve that it does not suit must be taken by itself."""
        return next(self.designs(degree))

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of the first curve's `folds`, then the second's, and so on."""
        order, edges, columns = self.folds.order, self.folds.edges, design.width + 1
        # The rows that no fold holds out make a last segment.
        segments = [
            *map(self.folds.test, range(len(self))),
            np.append(order[: edges[0]], order[edges[-1] :]),
        ]
        sizes = np.array(list(map(len, segments)))
        is_real = np.arange(sizes.max()) < sizes[:, None]
        matrices = self._matrices(design)
        parts = np.zeros((len(matrices), *is_real.shape, columns))
        parts[:, is_real] = matrices[:, np.concatenate(segments)]
        if sizes.max() > 2 * columns:
            reduced = reduce(parts.reshape(-1, *parts.shape[2:]), design.width)
            parts = reduced.reshape(*parts.shape[:2], columns, columns)
        others = np.array([np.delete(np.arange(len(segments)), fold) for fold in folds])
        trained = parts[:, others].reshape(len(parts) * len(folds), -1, columns)
        test = parts[:, folds].reshape(len(trained), -1, columns)
        yield FoldFactors(
            folds, reduce(trained, design.width), test, np.tile(sizes[folds], len(parts))
        )


def unstack(full: FullFactor, data: Dataset, curve: int) -> FullFactor:
    """Return the factor of one `curve` of a stack, whose rows are `data`."""
    basis = full.design.basis
    assert isinstance(basis, NewtonBasis)
    newton = NewtonBasis(basis.nodes[:, curve], basis.scales[:, curve])
    design = Design(newton, full.design.centre[curve : curve + 1], data.extent)
    return FullFactor(design, full.stack.factors[curve])


def unstack_solutions(solutions: Solutions, data: Dataset, curve: int) -> Solutions:
    """Return the fit of one `curve` of a stack, whose rows are `data`."""
    own, full = slice(curve, curve + 1), unstack(solutions.full, data, curve)
    return Solutions(full, solutions.degrees[own], solutions.coefficients[own], solutions.solver)
