"""Plotting, which imports Matplotlib only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from polycv.errors import needs_extra
from polycv.results.comparison import Comparison
from polycv.results.curve_fit import CurveFit
from polycv.results.each import Selections
from polycv.results.polynomial import Polynomial
from polycv.results.selection import Selection
from polycv.search.minimum import Minimum

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:
    Figure = Any


def plot(result: Selection | Polynomial | Selections | CurveFit | Comparison | Minimum) -> Figure:
    """Draw `result`, and return the Matplotlib figure. It needs the extra `plot`.

    A search must have two parameters. Its objective is evaluated again for the surface, and the
    simplex's path is drawn if it was traced.
    """
    with needs_extra("plot"):
        from polycv.plotting.figures import figure_of
    with np.errstate(all="ignore"):
        return figure_of(result)
