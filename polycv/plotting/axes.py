"""Drawing on one Matplotlib axes, with scales and ticks that suit the data."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from polycv.core.arrays import Floats, Indexes, subdivide, thinned
from polycv.inputs.axis import Axis

# The map from fitted x to drawn x.
Show: TypeAlias = Callable[[Floats], NDArray[Any]]

POINTS, CURVE, CHOSEN = "0.45", "C0", "C3"
# Points are thinned to one in each cell of this grid, which is finer than a marker.
POINT_GRID = 240, 180
# A score this many times the typical one is drawn as a mark at the top, and sets no scale.
OFF_SCALE = 100
# x is drawn in logarithms only if its positive values differ by at least this factor.
MIN_LOG_X_RATIO = 30
# y must then differ by this factor to be drawn in logarithms too.
MIN_LOG_Y_RATIO = 200
# Values crowd at the low end if half the distinct ones are below this share of the highest.
CROWDED_SHARE = 0.2
# The size of the sample that decides whether values crowd at the low end.
MAX_SPREAD_VALUES = 10_000
# More ticks than this run into each other on a narrow panel.
MAX_TICKS = 6
# Matplotlib draws dates only within these, margins included.
FIRST_DATE, LAST_DATE = np.datetime64("0001-01-02"), np.datetime64("9999-12-30")


def label(axes: Axes, title: str, x: str, y: str) -> None:
    """Name a panel and its axes. Dollar signs in the caller's names are not mathematics."""
    axes.set_title(title, parse_math=False, size="medium")
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def legend(axes: Axes, names: Sequence[str]) -> None:
    """Add a legend that gives `names` to the last lines drawn."""
    for text in axes.legend(axes.lines[-len(names) :], names, framealpha=0.9).get_texts():
        text.set_parse_math(False)


def draw_scores(
    axes: Axes, places: Indexes, scores: Floats, errors: Floats, chosen: int, joined: bool = True
) -> None:
    """Draw scores with error bars at ascending `places`, and ring the one at position `chosen`."""
    # Scores up to the chosen degree are always shown. Higher degrees may be off the scale.
    shown = np.isfinite(scores) & ~np.isinf(errors)
    typical = scores[: chosen + 1].max() if joined else np.quantile(scores, 0.5, method="lower")
    shown &= scores <= OFF_SCALE * typical
    values = scores[shown]
    if values.any() and values.max() > 10 * values.min():
        # Exact fits score zero, which a logarithmic axis cannot show.
        floor = values[values > 0].min()
        scores, values = np.maximum(scores, floor), np.maximum(values, floor)
        axes.set_yscale("log")
        readable_ticks(axes, "y")
    errors = np.nan_to_num(errors)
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


def fill_in(axes: Axes, marks: Floats, steps: int) -> Floats:
    """Cut each stretch between `marks` into `steps` that look equal on the x axis."""
    scale = axes.xaxis.get_transform()
    x: Floats = scale.inverted().transform(subdivide(scale.transform(marks), steps))
    return x.clip(marks[0], marks[-1])


def draw_points(axes: Axes, x: Floats, y: Floats, show: Show = np.asarray) -> None:
    """Draw at most one point in each cell of `POINT_GRID`, and fix the range of y to the points."""
    drawn = axes.xaxis.get_transform().transform(x), axes.yaxis.get_transform().transform(y)
    cells = np.zeros(len(x), dtype=np.intp)
    for values, count in zip(drawn, POINT_GRID, strict=True):
        cells *= count
        cells += ((values - values.min()) / (np.ptp(values) or 1.0) * (count - 1)).astype(np.intp)
    rows = np.full(POINT_GRID[0] * POINT_GRID[1], -1)
    rows[cells] = np.arange(len(x))
    rows = rows[rows >= 0]
    size = 4 if len(rows) < 500 else 2
    axes.plot(show(x[rows]), y[rows], "o", color=POINTS, ms=size, mew=0, zorder=1)
    axes.margins(y=0.1)
    axes.set_ylim(axes.get_ylim())


def ring_outliers(axes: Axes, x: NDArray[Any], y: Floats) -> None:
    if len(y):
        axes.plot(x, y, "o", ms=8, mfc="none", mec=CHOSEN, label="outlier")
        legend(axes, ["outlier"])


def set_up(axes: Axes, axis: Axis, name: str, x: Floats, y: Floats | None = None) -> Show:
    """Name the x axis, and choose scales and ticks. Return the map from fitted x to drawn x.

    x is drawn in logarithms if it spans decades and crowds at the low end, and then perhaps `y`.
    """
    if axis.start is None and _is_crowded(x, MIN_LOG_X_RATIO):
        if x.all():
            axes.set_xscale("log")
        else:
            threshold = 10 ** np.floor(np.log10(x[x > 0].min()))
            axes.set_xscale("symlog", linthresh=threshold, linscale=0.5)
        if y is not None and y.all() and _is_crowded(y, MIN_LOG_Y_RATIO):
            axes.set_yscale("log")
    if (show := shown_x(axis, x)) is np.asarray:
        name += f" ({axis})" if axis.unit else f" - {axis.origin}" if axis.origin else ""
        readable_ticks(axes, "x")
    else:
        name += " (UTC)" if axis.kind == "zoned dates" else ""
        locator = AutoDateLocator(datetime.UTC, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, datetime.UTC))  # type: ignore[no-untyped-call]
    axes.set_xlabel(name, parse_math=False)
    readable_ticks(axes, "y")
    return show


def _is_crowded(values: Floats, ratio: float) -> bool:
    if values.min() < 0 or not values.any():
        return False
    distinct = np.unique(values[thinned(len(values), MAX_SPREAD_VALUES)])
    positive = distinct[distinct > 0] if distinct.any() else values[values > 0]
    # Compare the 10th and 90th percentiles, since any random x has a few values near zero.
    outer = len(positive) // 10
    is_wide = positive[-1 - outer] >= ratio * positive[outer]
    return bool(is_wide and np.median(distinct) < CROWDED_SHARE * values.max())


def shown_x(axis: Axis, x: Floats) -> Show:
    """Return the map from fitted x to drawn x: to dates, if Matplotlib can draw all of `x` so."""
    if axis.start is None:
        return np.asarray
    margin = np.ptp(x) / 4
    first, last = axis.decode(np.array([x.min() - margin, x.max() + margin])).astype("M8[D]")
    return axis.decode if first >= FIRST_DATE and last <= LAST_DATE else np.asarray


def readable_ticks(axes: Axes, which: Literal["x", "y"]) -> None:
    """Thin the ticks of a linear axis, and write those of a logarithmic one as plain numbers."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if axis.get_scale() == "linear":
        axes.locator_params(which, nbins=MAX_TICKS)
        axes.ticklabel_format(axis=which, scilimits=(-4, 5), useMathText=True)
    else:
        axis.get_major_locator().set_params(numticks=MAX_TICKS)  # type: ignore[call-arg]
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
