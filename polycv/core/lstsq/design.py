"""What is fitted, the coordinates that condition it well, and what is asked of its rows."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Dataset, Extent, relative_weights
from polycv.core.folds.folds import Split

# Far from the data a column can overflow, so entries are capped at this size. The cap's square is
# still infinite, which is the right score for that degree, but it puts no NaN into lower degrees.
MAX_ENTRY = 2.0**900
# By default, degrees up to this one are cross-validated.
DEFAULT_TOP_DEGREE = 10
TOO_UNEVEN = (
    "the points are spread over too many orders of magnitude for float64 at this degree; "
    "use lower degrees, rescale x, or fit against log(x)"
)


class Basis(Protocol):
    """Columns that are nested by degree: those of a lower degree come first."""

    @property
    def degree(self) -> int:
        """The degree of the last column."""

    @property
    def has_constant(self) -> bool:
        """Whether the first column is all ones."""

    def width(self, degree: int) -> int:
        """Return how many columns a fit of `degree` uses."""

    def up_to(self, degree: int) -> "Basis":
        """Return the basis of a lower degree."""

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        """Return the weighted columns at `x`, as an array (columns, points)."""

    def only(self, curves: Indexes) -> "Basis":
        """Return the basis for some of the curves, which is this one if they all share it."""


SomeBasis = TypeVar("SomeBasis", bound=Basis)


@attrs.frozen(eq=False)
class Design:
    """A basis for x, with a centre and a unit for y. `centre` is in that unit, one per curve."""

    basis: Basis
    centre: Floats
    extent: Extent
    width: int = attrs.field(init=False)

    @width.default
    def _count_columns(self) -> int:
        return self.basis.width(self.basis.degree)

    def basis_as(self, kind: type[SomeBasis]) -> SomeBasis:
        """Return the basis as its own class, for the model whose terms made this design."""
        assert isinstance(self.basis, kind)
        return self.basis

    def widths(self, degrees: Sequence[int]) -> list[int]:
        """Return how many columns each of `degrees` uses."""
        by_degree = {degree: self.basis.width(degree) for degree in set(degrees)}
        return list(map(by_degree.__getitem__, degrees))

    def up_to(self, degree: int) -> "Design":
        """Return the design of a lower degree."""
        return Design(self.basis.up_to(degree), self.centre, self.extent)

    def only(self, curves: Indexes, data: Dataset) -> "Design":
        """Return the design for some of the curves, whose rows are `data`."""
        return Design(self.basis.only(curves), self.centre[curves], data.extent)

    def matrix(self, data: Dataset, rows: Indexes | slice, is_real: Flags | None = None) -> Floats:
        """Return the weighted columns [basis | y] at `rows`, as an array (columns, rows).

        For a padded batch it is (columns, curves, rows). A row that is not real is all zeros.
        """
        x, y, sigma = data.at(rows)
        weights: NDArray[Any] | None = is_real
        if sigma is not None:
            weights = relative_weights(self.extent.least_sigma, sigma)
            weights = weights if is_real is None else np.where(is_real, weights, 0.0)
        shape = (1, *y.shape) if data.is_padded else y.shape
        matrix = np.empty((self.width + shape[0], *shape[1:]))
        self.basis.columns(x, 1.0 if weights is None else weights, matrix[: self.width])
        targets = np.divide(y, self.extent.unit[:, None], matrix[self.width :])
        targets -= self.centre[:, None]
        if weights is not None:
            targets *= weights
        return matrix


def capped(matrix: Floats) -> Floats:
    """Return `matrix` with no entry beyond `MAX_ENTRY`, and none that is NaN."""
    if matrix.min(initial=0.0) > -MAX_ENTRY and matrix.max(initial=0.0) < MAX_ENTRY:
        return matrix
    return np.fmax(np.fmin(matrix, MAX_ENTRY), -MAX_ENTRY)


@attrs.define
class TooFewDistinctX(Exception):
    """The training rows of `fold`, or all rows if that is None, support only degree `highest`."""

    highest: int
    fold: int | None = None
    # Whether the rows differ enough, but float64 cannot tell.
    is_inexact: bool = False


class Terms(Protocol):
    """What is fitted, such as the powers of x. It makes a design to suit any rows."""

    @property
    def lowest_degree(self) -> int:
        """The lowest degree that has anything to fit."""

    def default_degrees(self, count: int) -> range:
        """Return the degrees to try on `count` distinct x, if the caller names none."""

    def design(
        self, sample: Dataset, extent: Extent, degree: int, fold: int | None = None
    ) -> Design:
        """Return a design made for `sample`, which stands for all rows or for those of `fold`."""

    def sample_design(self, data: Dataset, degree: int) -> Design:
        """Return a design from a cheap sample of long data, which is usually well conditioned."""

    def shortlist(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return a sample of `rows` that spans all of them, at the cost of a pass."""

    def refusal(self, shortage: TooFewDistinctX, degree: int) -> Exception:
        """Return the error that says why `degree` cannot be fitted, and what can."""


@attrs.frozen(eq=False)
class FoldFactors:
    """Some folds, each as a factor of its training rows and one of its `sizes` test rows."""

    folds: Indexes
    train: Floats
    test: Floats
    sizes: Indexes

    def only(self, kept: Flags) -> "FoldFactors":
        """Return the folds marked in `kept`."""
        return FoldFactors(self.folds[kept], self.train[kept], self.test[kept], self.sizes[kept])


class Source(Protocol):
    """Rows that can be reduced to a factor, and the terms that are fitted to them."""

    @property
    def terms(self) -> Terms:
        """What is fitted."""

    @property
    def extent(self) -> Extent:
        """The number of rows, and the sizes of their values."""

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield designs for all the rows, each costlier and safer than the one before."""

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows."""

    def folded(self, split: Split) -> Sequence["FoldedSource"]:
        """Return the rows as each part of `split` divides them."""


class FoldedSource(Source, Protocol):
    """Rows that are divided into folds."""

    def __len__(self) -> int:
        """Return the number of folds."""

    @property
    def complete(self) -> bool:
        """Whether each fold trains on all the rows that it does not hold out."""

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds`, which are in ascending order, a batch at a time."""
