"""Plotting, which imports Matplotlib only when it is asked for."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from polycv.errors import InputTypeError, needs_extra
from polycv.inputs.arrays import Table, Values
from polycv.models.base import FittedModel
from polycv.results.comparison import Comparison
from polycv.results.finding import Finding
from polycv.results.fits import CurveFits
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any


Panel: TypeAlias = Literal["scores", "fit", "residuals", "degrees", "search"]
Drawable: TypeAlias = (
    Selection[FittedModel] | FittedModel | Selections | CurveFits | Comparison | Finding | Minimum
)


def plot(
    result: Drawable,
    x: Values | Table | ArrayLike | None = None,
    y: Values | ArrayLike | None = None,
    *,
    curves: Sequence[Hashable] | ArrayLike | None = None,
    columns: Sequence[Hashable] | str | int | None = None,
    panel: Panel | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a result or a model. This needs the extra `plot`.

    Parameters
    ----------
    result : Selection, fitted model, Selections, CurveFits, Comparison, Finding or Minimum
        What to draw. A search must have two parameters.
    x, y : array_like, optional
        Points to draw with a fitted model.
    curves : sequence, optional
        Of many curves, the ones to draw with their points, by name, or else by position.
        By default, six from first to last.
    columns : one or two names or positions, optional
        Of a surface, the columns of a slice, with the others at mid-range or their first category.
        Two of numbers give contours, and categories get a curve each. The optimum is marked.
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
        from polycv.plotting.many import SomeCurves
    with np.errstate(all="ignore"):
        if curves is not None:
            if not isinstance(result, Selections | CurveFits) or x is not None or y is not None:
                raise InputTypeError("curves picks from a result of many, which has its own points")
            return draw(SomeCurves.of(result, curves), panel, ax, columns)
        if x is None and y is None:
            return draw(result, panel, ax, columns)
        if x is None or y is None or not isinstance(result, FittedModel):
            raise InputTypeError("points go with a fitted model, as in plot(result.model, x, y)")
        return draw(result.view(x, y), panel, ax, columns)
