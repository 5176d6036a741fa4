"""Rows, their levels and their folds: all that a choice is made from."""

import attrs

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.folds.ordered import Ordered
from polycv.core.lstsq.source import Source


@attrs.frozen(eq=False)
class Sample:
    """`split` numbers the rows of `data`, which is `ordered.data` under the default folds.

    Partitioned rows are a `Source`, and have no `ordered` form.
    """

    data: Dataset | Source
    levels: Levels
    split: Split
    ordered: Ordered | None = None
    partitioned_log_sigma: float = 0.0

    @property
    def log_sigma(self) -> float:
        """The sum of the logarithms of sigma, which a likelihood needs."""
        return self.data.log_sigma if isinstance(self.data, Dataset) else self.partitioned_log_sigma

    @property
    def dataset(self) -> Dataset:
        """The rows, which must be in memory."""
        assert isinstance(self.data, Dataset)
        return self.data

    def only(self, curves: Indexes) -> "Sample":
        """Return the sample of some of the curves."""
        if self.ordered is None or len(curves) == len(self.levels.means):
            return self
        ordered = self.ordered.only(curves)
        data = ordered.data if self.data is self.ordered.data else self.dataset.only(curves)
        levels = self.levels.only(curves)
        if not levels.has_replicates:  # the means are y itself, which needs no second copy
            levels = attrs.evolve(levels, means=ordered.data.y)
        return Sample(data, levels, self.split.only(curves), ordered)

    def on_stretches(self, run_length: Floats) -> "Sample":
        """Return the same rows in folds that suit errors correlated over `run_length` levels."""
        levels = attrs.evolve(self.levels, run_length=run_length)
        return attrs.evolve(self, levels=levels, split=self.split.on_stretches())
