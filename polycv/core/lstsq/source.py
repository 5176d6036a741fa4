"""What the pipeline asks of its rows, wherever they are kept."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import attrs

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.dataset import Extent
from polycv.core.folds.folds import Split
from polycv.core.lstsq.design import Design, Terms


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
