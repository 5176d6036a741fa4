"""Plotting, which imports Matplotlib only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polycv.errors import InputTypeError, needs_extra
from polycv.inputs.arrays import Table, Values
from polycv.models.base import FittedModel
from polycv.results.comparison import Comparison
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any


Panel: TypeAlias = Literal["scores", "fit", "residuals", "degrees", "search"]
Drawable: TypeAlias = Selection[FittedModel] | FittedModel | Selections | Comparison | Minimum


def plot(
    result: Drawable,
    x: Values | Table | ArrayLike | None = None,
    y: Values | ArrayLike | None = None,
    *,
    panel: Panel | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw `result`, and return the Matplotlib figure. It needs the extra `plot`.

    A fitted model can be drawn with the points `x` and `y`. `panel` picks one of the panels, and
    `ax` is where to draw it, or by default the fit. A search must have two parameters.
    """
    with needs_extra("plot"):
        from polycv.plotting.figures import draw
    with np.errstate(all="ignore"):
        if x is None and y is None:
            return draw(result, panel, ax)
        if x is None or y is None or not isinstance(result, FittedModel):
            raise InputTypeError("points go with a fitted model, as in plot(result.model, x, y)")
        return draw(result.view(x, y), panel, ax)
