"""Some of many curves on one panel, each with its points."""

from typing import Any, Self

import attrs
import numpy as np
from matplotlib.axes import Axes

from polycv.core.arrays import thinned
from polycv.errors import InputError
from polycv.plotting.axes import CURVE_STEPS, SHOWN_POINTS, fill_in, label_y, legend, set_up
from polycv.results.fits import CurveFits
from polycv.results.selections import Selections

# Unless the caller names them, this many curves are drawn.
SHOWN_CURVES = 6


@attrs.frozen(eq=False)
class SomeCurves:
    """The curves of `result` that are at the flat positions `picks`."""

    result: Selections | CurveFits
    picks: list[int]

    @classmethod
    def of(cls, result: Selections | CurveFits, wanted: Any = None) -> Self:
        """Find the curves that are `wanted`, by name or else by position, or pick a few."""
        if wanted is None:
            fitted = np.flatnonzero(result._has_fit)
            places = np.linspace(0, len(fitted) - 1, min(len(fitted), SHOWN_CURVES))
            return cls(result, fitted[places.round().astype(np.intp)].tolist())
        keys = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
        if not keys:
            raise InputError("curves is empty; name at least one")
        return cls(result, list(map(result._find, keys)))

    def draw(self, axes: Axes) -> None:
        """Draw the curves, and their points."""
        result, picks = self.result, self.picks
        if not picks:
            raise InputError("no curve could be fitted, so there is none to draw; see failures")
        views = [result[curve].view() for curve in picks]
        points, info = [view.data for view in views if view.data is not None], views[0].info
        columns = [np.atleast_2d(data.x) for data in points]
        # Of several columns, the one that varies most within the first curve runs across.
        across = int(np.argmax([len(np.unique(column)) for column in columns[0]]))
        name = info.names[0]
        if isinstance(result, CurveFits) and len(columns[0]) > 1:
            name = str((result._formula.layout.names or range(len(columns[0])))[across])
        all_x = np.concatenate([x[across] for x in columns])
        all_y = np.concatenate([data.y[0] for data in points])
        show = set_up(axes, info, all_x, None if info.y_scale.is_linear else all_y, name)
        for number, (data, x) in enumerate(zip(points, columns, strict=True)):
            some = thinned(len(data), SHOWN_POINTS)
            axes.plot(show(x[across, some]), data.y[0, some], ".", alpha=0.6, color=f"C{number}")
        for number, (view, x) in enumerate(zip(views, columns, strict=True)):
            steps = fill_in(axes, np.array([x[across].min(), x[across].max()]), CURVE_STEPS)
            # Any other columns go straight from point to point, so a constant stays constant.
            order = x[across].argsort()
            path = np.array([np.interp(steps, x[across, order], column[order]) for column in x])
            path[across] = steps
            values = view.predict(path if len(x) > 1 else steps)
            axes.plot(show(steps), values, color=f"C{number}")
        labels = [str(result.names[curve]) for curve in picks]
        if isinstance(result, Selections):
            degrees = result.degree.flat[picks]
            labels = [f"{own}: degree {d}" for own, d in zip(labels, degrees, strict=True)]
        legend(axes, labels)
        # A curve of a wide table is named after its own column, which would not fit the others.
        label_y(axes, info, result._curves.shared.names[1])
        axes.set_title(f"{len(picks)} of {len(result):,} curves", size="medium")
