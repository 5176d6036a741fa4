"""Folds that each partition can assign by itself. A row with the label `k` is never held out."""

from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, Indexes
from polycv.core.folds.assign import split_mix
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.inputs.plans import Hashed
from polycv.inputs.points import RowMap


@attrs.frozen
class ByRowNumber:
    """The folds of a `Hashed` plan."""

    plan: Hashed

    @property
    def k(self) -> int:
        return self.plan.k

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        return self.plan.labels(rows, first)


@attrs.frozen
class ByValue:
    """Folds by a hash of x, so that replicates stay together. The two ends stay in training."""

    low: float
    high: float
    k: int = DEFAULT_FOLDS

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        folds = (hash_values(x) >> 32).astype(np.uint32) % self.k
        return np.where((x == self.low) | (x == self.high), self.k, folds)


@attrs.frozen(eq=False)
class ByStretch:
    """The stretches of x between `edges`. What lies outside them stays in training."""

    edges: Floats

    @property
    def k(self) -> int:
        return len(self.edges) - 1

    def labels(self, x: Floats, rows: RowMap, first: int) -> Indexes:
        stretches = self.edges.searchsorted(x, side="right") - 1
        return np.where(stretches < 0, self.k, stretches)


# `labels(x, rows, first)` gives the folds of the kept `rows` of a slab that begins at row `first`.
Labelling: TypeAlias = ByRowNumber | ByValue | ByStretch


def hash_values(x: Floats) -> NDArray[np.uint64]:
    """Return a number that looks random for each x. Adding zero makes -0 the same as 0."""
    return split_mix((x + 0.0).view(np.uint64), seed=0)


def is_held(labelling: Labelling, label: int, x: Floats, first: int) -> Flags:
    """Mark the rows of a slab that have `label`."""
    held: Flags = labelling.labels(x, RowMap(len(x)), first) == label
    return held
