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
    """Draw a result or a model. This needs the extra `plot`.

    Parameters
    ----------
    result : Selection, fitted model, Selections, Comparison or Minimum
        What to draw. A search must have two parameters.
    x, y : array_like, optional
        Points to draw with a fitted model.
    panel : {"scores", "fit", "residuals", "degrees", "search"}, optional
        The one panel to draw. By default, all that `result` has.
    ax : matplotlib.axes.Axes, optional
        Where to draw `panel`, or by default the fit.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, or the one that holds `ax`.

    Raises
    ------
    InputError, InputTypeError
        If `result` cannot be drawn, or has no such panel.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> import polycv
    >>> len(plot(polycv.select_degree(*polycv.make_wave(40, 1))).axes)
    3
    """
    with needs_extra("plot"):
        from polycv.plotting.figures import draw
    with np.errstate(all="ignore"):
        if x is None and y is None:
            return draw(result, panel, ax)
        if x is None or y is None or not isinstance(result, FittedModel):
            raise InputTypeError("points go with a fitted model, as in plot(result.model, x, y)")
        return draw(result.view(x, y), panel, ax)
