"""What a plot, or any other display, may know of a result. x is on the data's own axis."""

from collections.abc import Callable

import attrs

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.notes.note import Note
from polycv.results.info import DataInfo


@attrs.frozen(eq=False)
class ModelView:
    """A fitted model, and perhaps its points with their `fitted` values.

    `marks` run over the range of x, and crowd where it does. A model of several x has none.
    `band` gives the 95% confidence band, if the noise is known.
    """

    info: DataInfo
    marks: Floats | None
    predict: Callable[[Floats], Floats]
    band: Callable[[Floats], tuple[Floats, Floats]] | None = None
    notes: tuple[Note, ...] = ()
    data: Dataset | None = None
    fitted: Floats | None = None

    def with_points(self, data: Dataset | None) -> "ModelView":
        """Return the view with the points of `data`, unless it has its own."""
        if data is None or self.data is not None:
            return self
        return attrs.evolve(self, data=data, fitted=self.predict(data.x))


@attrs.frozen(eq=False)
class CurvesView:
    """Many curves on one x, with NaN in their gaps. `y` has one row per curve."""

    info: DataInfo
    x: Floats
    y: Floats
