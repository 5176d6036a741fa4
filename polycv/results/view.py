"""What a plot, or any other display, may know of a result. x is on the data's own axis."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.notes.note import Note
from polycv.results.info import DataInfo

IntervalKind: TypeAlias = Literal["confidence", "prediction"]


@attrs.frozen(eq=False)
class ModelView:
    """A fitted model, and perhaps its points with their `fitted` values.

    `marks` run over the range of x, and crowd where it does. A model of several x has none.
    `band` gives a 95% band of either kind, if that is known. `outliers` are positions in `data`.
    """

    info: DataInfo
    marks: Floats | None
    predict: Callable[[Floats], Floats]
    band: Callable[[Floats, IntervalKind], tuple[Floats, Floats] | None]
    notes: tuple[Note, ...] = ()
    data: Dataset | None = None
    fitted: Floats | None = None
    outliers: Indexes = attrs.field(factory=lambda: np.zeros(0, dtype=np.intp))

    def with_points(self, data: Dataset | None) -> "ModelView":
        """Return the view with the points of `data`, unless it has its own."""
        if data is None or self.data is not None:
            return self
        return attrs.evolve(self, data=data, fitted=self.predict(data.x))
