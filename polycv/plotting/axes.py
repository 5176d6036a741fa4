"""The panels that plots are made of. Importing this needs Matplotlib."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes
from polycv.core.polynomial.basis import subdivide

PANEL = 4.2, 3.6
POINTS, CURVE, CHOSEN = "0.45", "C0", "C3"
# Points are thinned to one in each cell of this grid, which is finer than a marker.
CELLS = 240, 180
# A score this many times the typical one is drawn as a mark at the top, and sets no scale.
OFF_SCALE = 100
SURFACE = 61
# A caption has about this many characters to the inch.
CAPTION_CHARACTERS = 15
# Each of its lines takes this many inches.
CAPTION_LINE = 0.15
# x is drawn in logarithms if its ends differ by the first factor, and most of it is below its top
# by the second.
DECADES = 1000
CROWDED = 20


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """Return a new figure with a row of panels."""
    size = PANEL[0] * count + (count == 1), PANEL[1]
    figure, axes = pyplot.subplots(1, count, figsize=size, layout="constrained", squeeze=False)
    return figure, list(axes[0])


def label(axes: Axes, title: str, x: str, y: str) -> None:
    """Name a panel and its axes. Dollar signs in the caller's names are not mathematics."""
    axes.set_title(title, parse_math=False)
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def caption(figure: Figure, notes: Sequence[object]) -> None:
    """Write `notes` under the panels, and make room for them."""
    width = int(figure.get_figwidth() * CAPTION_CHARACTERS)
    if lines := [line for note in notes for line in textwrap.wrap(str(note), width)]:
        figure.set_figheight(figure.get_figheight() + CAPTION_LINE * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size="small", parse_math=False)


def legend(axes: Axes, names: Sequence[str]) -> None:
    """Name the last lines that were drawn."""
    for text in axes.legend(axes.lines[-len(names) :], names, framealpha=0.9).get_texts():
        text.set_parse_math(False)


def draw_scores(
    axes: Axes, places: Indexes, scores: Floats, errors: Floats, chosen: int, joined: bool = True
) -> None:
    """Draw scores with error bars at ascending `places`, and ring the one at position `chosen`."""
    # The descent to the chosen degree is the story, however steep. What follows may explode.
    shown = np.isfinite(scores) & ~np.isinf(errors)
    typical = scores[: chosen + 1].max() if joined else np.quantile(scores, 0.5, method="lower")
    shown &= scores <= OFF_SCALE * typical
    values = scores[shown]
    if values.any() and values.max() > 10 * values.min():
        # Exact fits score zero, which a logarithmic axis cannot show.
        floor = values[values > 0].min()
        scores, values = np.maximum(scores, floor), np.maximum(values, floor)
        axes.set_yscale("log")
    bars = np.minimum(errors[shown], 0.9 * values), errors[shown]
    axes.errorbar(places[shown], values, bars, fmt="o-" if joined else "o", ms=4, capsize=2)
    if shown[chosen]:
        axes.plot(places[chosen], scores[chosen], "o", ms=12, mfc="none", mec=CHOSEN, mew=1.5)
    if len(off := places[~shown]):
        top = axes.get_xaxis_transform()
        axes.plot(off, np.full(len(off), 0.96), "^", color=CURVE, transform=top)
        legend(axes, ["off the scale"])
    axes.set_xlim(places[0] - 0.5, places[-1] + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def scale_x(axes: Axes, x: Floats) -> None:
    """Use logarithms where x spans decades and crowds at the low end, as a dilution series does."""
    if x.min() >= 0 and x.any():
        least = x.min(where=x > 0, initial=np.inf)
        if x.max() / DECADES >= least and np.mean(x < x.max() / CROWDED) > 0.5:
            if x.all():
                axes.set_xscale("log")
            else:
                axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)))


def fill_in(axes: Axes, marks: Floats, steps: int) -> Floats:
    """Cut each stretch between `marks` into `steps` that look equal on the x axis."""
    scale = axes.xaxis.get_transform()
    x: Floats = scale.inverted().transform(subdivide(scale.transform(marks), steps))
    return x.clip(marks[0], marks[-1])


def draw_points(axes: Axes, x: Floats, y: Floats, show: Callable[[Floats], NDArray[Any]]) -> None:
    """Draw points, leaving out those that others would hide. They alone set the range of y."""
    cells = np.zeros(len(x), dtype=np.intp)
    for values, count in zip((axes.xaxis.get_transform().transform(x), y), CELLS, strict=True):
        cells *= count
        cells += ((values - values.min()) / (np.ptp(values) or 1.0) * (count - 1)).astype(np.intp)
    rows = np.full(CELLS[0] * CELLS[1], -1)
    rows[cells] = np.arange(len(x))
    rows = rows[rows >= 0]
    size = 4 if len(rows) < 500 else 2
    axes.plot(show(x[rows]), y[rows], "o", color=POINTS, ms=size, mew=0, zorder=1)
    axes.margins(y=0.1)
    axes.set_ylim(axes.get_ylim())


def draw_surface(
    axes: Axes, objective: Callable[[Floats], float], box: Floats, log: Sequence[bool]
) -> None:
    """Draw an objective of two parameters, with contours that crowd toward its lowest part."""
    first, second = (
        np.geomspace(low, high, SURFACE) if flag else np.linspace(low, high, SURFACE)
        for (low, high), flag in zip(box, log, strict=True)
    )
    axes.set(xscale="log" if log[0] else "linear", yscale="log" if log[1] else "linear")
    heights = np.ma.masked_invalid([[objective(np.array([a, b])) for a in first] for b in second])
    if heights.count():
        levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 13) ** 2))
        if len(levels) > 1:
            colours = pyplot.get_cmap("Blues_r")(np.linspace(0.15, 1, len(levels) - 1))
            filled = axes.contourf(first, second, heights, levels, colors=colours)
            axes.figure.colorbar(filled, ax=axes, format="%.3g")


def draw_path(axes: Axes, simplexes: Floats) -> None:
    """Draw each triangle of a search, and the path of its best vertex."""
    gap = np.full((len(simplexes), 1, 2), np.nan)
    outlines = np.concatenate((simplexes, simplexes[:, :1], gap), axis=1).reshape(-1, 2)
    axes.plot(*outlines.T, color="0.2", lw=0.4)
    axes.plot(*simplexes[:, 0].T, ".-", color="C1", lw=1, ms=3)
