"""Labels, scales and ticks of one Matplotlib axes, chosen to suit the data."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, LogFormatter
from numpy.typing import ArrayLike, NDArray

from polycv.core.arrays import Floats, subdivide, thinned
from polycv.core.scales import ScaleName
from polycv.inputs.axis import Axis
from polycv.models.info import DataInfo

# The map from fitted x to drawn x.
Show: TypeAlias = Callable[[Floats], NDArray[Any]]

# The colours of the data, of what was fitted, and of what is singled out.
POINTS = "0.45"
CURVE = "C0"
CHOSEN = "C3"
# x is drawn in logarithms only if its positive values differ by at least this factor.
MIN_LOG_X_RATIO = 30
# y must then differ by this factor to be drawn in logarithms too.
MIN_LOG_Y_RATIO = 200
# Values crowd at the low end if half the distinct ones are below this share of the highest.
CROWDED_SHARE = 0.2
# Over a wider ratio, the margin of a reciprocal axis would pass through infinity.
MAX_RECIPROCAL_RATIO = 4
# The size of the sample that decides whether values crowd at the low end.
MAX_SPREAD_VALUES = 10_000
# More ticks than this run into each other on a narrow panel.
MAX_TICKS = 6
# Matplotlib draws dates only within these, margins included.
FIRST_DATE = np.datetime64("0001-01-02")
LAST_DATE = np.datetime64("9999-12-30")
# A curve is drawn through about this many points.
CURVE_STEPS = 400
# At most this many points are drawn of each of several curves, or on contours.
SHOWN_POINTS = 800


def label(axes: Axes, title: str, x: str, y: str) -> None:
    """Name a panel and its axes. Dollar signs in the caller's names are not mathematics."""
    axes.set_title(title, parse_math=False, size="medium")
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def legend(axes: Axes, names: Sequence[str]) -> None:
    """Add a legend that gives `names` to the last lines drawn."""
    for text in axes.legend(axes.lines[-len(names) :], names, framealpha=0.9).get_texts():
        text.set_parse_math(False)


def fill_in(axes: Axes, marks: Floats, steps: int) -> Floats:
    """Cut each stretch between `marks` into `steps` that look equal on the x axis."""
    scale = axes.xaxis.get_transform()
    x: Floats = scale.inverted().transform(subdivide(scale.transform(marks), steps))
    return x.clip(marks[0], marks[-1])


def set_up(
    axes: Axes, info: DataInfo, x: Floats, y: Floats | None = None, name: str | None = None
) -> Show:
    """Name the x axis, and choose scales and ticks. Return the map from fitted x to drawn x.

    x, and any `y`, are drawn on the fit's scales. Plain x is drawn in logarithms if it spans
    decades and crowds near zero, and then perhaps `y`.
    """
    axis, name = info.axis, info.names[0] if name is None else name
    x_scale, y_scale = info.x_scale.name, info.y_scale.name
    if x_scale == "linear" and axis.start is None and _is_crowded(x, MIN_LOG_X_RATIO):
        x_scale = "log"
        if (
            y_scale == "linear"
            and y is not None
            and y.min() > 0
            and _is_crowded(y, MIN_LOG_Y_RATIO)
        ):
            y_scale = "log"
    _set_scale(axes.set_xscale, x_scale, x)
    if y is not None:
        _set_scale(axes.set_yscale, y_scale, y)
    readable_ticks(axes, "y")
    return show_column(axes, "x", axis, x, name)


def show_column(axes: Axes, which: Literal["x", "y"], axis: Axis, x: Floats, name: str) -> Show:
    """Give one side the name, unit and ticks of a column `x`. Return how to show its values."""
    side = axes.xaxis if which == "x" else axes.yaxis
    if (show := _shown_x(axis, x)) is np.asarray:
        name += f" ({axis})" if axis.unit else f" - {axis.origin}" if axis.origin else ""
        readable_ticks(axes, which)
    else:
        name += " (UTC)" if axis.kind == "zoned dates" else ""
        locator = AutoDateLocator(datetime.UTC, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        side.set_major_locator(locator)
        side.set_major_formatter(ConciseDateFormatter(locator, datetime.UTC))  # type: ignore[no-untyped-call]
    side.set_label_text(name, parse_math=False)
    return show


def label_y(axes: Axes, info: DataInfo, name: str | None = None) -> None:
    """Name the y axis. With trials it shows the share, and not the caller's own counts."""
    name = info.names[1] if name is None else name
    is_share = info.noise is not None and info.noise.weighting == "binomial"
    axes.set_ylabel(f"{name} / trials" if is_share else name, parse_math=False)


def _set_scale(set_scale: Callable[..., None], name: ScaleName, values: Floats) -> None:
    """Put an axis on a scale that keeps its direction, if it can hold all the `values`."""
    if name == "log" and values.min() > 0:
        set_scale("log")
    elif name == "log" and values.any():
        threshold = 10 ** np.floor(np.log10(np.abs(values[values != 0]).min()))
        set_scale("symlog", linthresh=threshold, linscale=0.5)
    elif name == "sqrt":
        set_scale("function", functions=(_signed_root, _signed_square))
    elif name == "reciprocal" and 0 < values.max() < MAX_RECIPROCAL_RATIO * values.min():
        set_scale("function", functions=(_negative_reciprocal, _negative_reciprocal))


def _signed_root(values: ArrayLike) -> Floats:
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))


def _signed_square(values: ArrayLike) -> Floats:
    return np.asarray(np.sign(values) * np.square(values))


def _negative_reciprocal(values: ArrayLike) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(np.divide(-1.0, values))


def _is_crowded(values: Floats, ratio: float) -> bool:
    values = -values if values.max() <= 0 else values
    if values.min() < 0 or not values.any():
        return False
    distinct = np.unique(values[thinned(len(values), MAX_SPREAD_VALUES)])
    positive = distinct[distinct > 0] if distinct.any() else values[values > 0]
    # Compare the 10th and 90th percentiles, since any random x has a few values near zero.
    outer = len(positive) // 10
    is_wide = positive[-1 - outer] >= ratio * positive[outer]
    return bool(is_wide and np.median(distinct) < CROWDED_SHARE * values.max())


def _shown_x(axis: Axis, x: Floats) -> Show:
    """Return the map from fitted x to drawn x: to dates, if Matplotlib can draw all of `x` so."""
    if axis.start is None:
        return np.asarray
    margin = np.ptp(x) / 4
    first, last = axis.decode(np.array([x.min() - margin, x.max() + margin])).astype("M8[D]")
    return axis.decode if first >= FIRST_DATE and last <= LAST_DATE else np.asarray


def readable_ticks(axes: Axes, which: Literal["x", "y"]) -> None:
    """Thin the ticks of a linear axis, and write those of a logarithmic one as plain numbers."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if axis.get_scale() in ("linear", "function"):
        axes.locator_params(which, nbins=MAX_TICKS)
        axes.ticklabel_format(axis=which, scilimits=(-4, 5), useMathText=True)
    else:
        axis.get_major_locator().set_params(numticks=MAX_TICKS)  # type: ignore[call-arg]
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        # Within about a decade there is only one major tick, so the minor ones get labels too.
        axis.set_minor_formatter(LogFormatter(minor_thresholds=(1.2, 0.4)))
