"""What a plot, or any other display, may know of a result. x is on the data's own axis."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset
from polycv.core.record import NO_ROWS
from polycv.inputs.points import Points
from polycv.models.info import DataInfo
from polycv.models.note import Note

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
    outliers: Indexes = NO_ROWS

    def with_points(self, points: Points | None, outliers: Indexes | None) -> "ModelView":
        """Return the view with `points`, of which the caller's rows `outliers` were set aside."""
        if points is None:
            return self
        data, rows = points.data, NO_ROWS if outliers is None else outliers
        fitted = self.predict(data.x)
        if self.info.noise is not None:
            data = attrs.evolve(data, sigma=self.info.noise.sigma(data.x, fitted))
        places = np.flatnonzero(np.isin(points.rows.numbers(np.arange(len(data))), rows))
        return attrs.evolve(self, data=data, fitted=fitted, outliers=places)
