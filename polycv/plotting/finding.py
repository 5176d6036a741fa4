"""The panel that ranks the curves which `find_curve` compared."""

import numpy as np
from matplotlib.axes import Axes

from polycv.plotting.axes import label
from polycv.results.finding import CLOSE, Finding

# This many of the best curves are ranked.
SHOWN_CURVES = 8
# Scores are drawn evenly up to this, and in logarithms beyond.
LINEAR_SCORES = 10
TICKS = (0, CLOSE, LINEAR_SCORES, 30, 100, 1000, 10_000)


def draw_ranking(result: Finding, colours: tuple[str, str], axes: Axes) -> None:
    """Draw how far each curve scores above the winner. `colours` are the rivals' and its own."""
    table = result.table()
    names, differences = table["model"][:SHOWN_CURVES], table["difference"][:SHOWN_CURVES]
    places = np.arange(len(names))
    axes.axvspan(0, CLOSE, color=colours[0], alpha=0.12, lw=0)
    axes.plot(differences, places, "o", color=colours[0], ms=4)
    axes.plot(0, 0, "o", ms=12, mfc="none", mec=colours[1], mew=1.5)
    axes.set_xscale("symlog", linthresh=LINEAR_SCORES)
    right = 1.3 * max(differences.max(), LINEAR_SCORES)
    axes.set_xticks([tick for tick in TICKS if tick < right])
    axes.set_xlim(-1, right)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(places, names.tolist())
    axes.set_ylim(len(names) - 0.5, -0.5)
    label(axes, f"{result.best} is chosen", "score above the best (shaded: close)", "")
