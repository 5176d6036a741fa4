"""What the pipeline asks of its rows, wherever they are kept."""

from collections.abc import Iterator
from typing import Protocol

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.lstsq.design import Design
from polycv.core.lstsq.factors import reduce


@attrs.frozen(eq=False)
class FoldFactors:
    """Some folds, each as a factor of its training rows and one of its `sizes` test rows."""

    folds: Indexes
    train: Floats
    test: Floats
    sizes: Indexes


@attrs.frozen(eq=False)
class FullFactor:
    """Factors that together stand for all the rows, in a design that was made for them all."""

    design: Design
    parts: tuple[Floats, ...]

    def factor(self, width: int) -> Floats:
        """Return the factor for the first `width` columns of the basis, as a stack of one."""
        rows = np.concatenate(self.parts)
        kept = np.concatenate((rows[:, :width], rows[:, self.design.width :]), axis=1)
        return reduce(kept[None], width)


class Source(Protocol):
    """Rows that can be reduced to a factor."""

    def designs(self, degree: int) -> Iterator[Design]:
        """Yield designs for all the rows, each dearer and surer than the one before."""

    def factor(self, design: Design) -> Floats:
        """Return the factor of all the rows."""


class FoldedSource(Source, Protocol):
    """Rows that are split into folds."""

    def __len__(self) -> int:
        """Return the number of folds."""

    @property
    def complete(self) -> bool:
        """Whether each fold trains on all the rows that it does not hold out."""

    def training_design(self, degree: int, fold: int) -> Design:
        """Return a design made for the training rows of `fold`."""

    def fold_factors(self, design: Design, folds: Indexes) -> Iterator[FoldFactors]:
        """Yield the factors of `folds`, which are in ascending order, a batch at a time."""
