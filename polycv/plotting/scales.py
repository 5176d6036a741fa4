"""Axes that suit the data: logarithms for dilution series, dates, and ticks that can be read."""

import datetime
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import NDArray

from polycv.core.arrays import Floats, thinned
from polycv.models.info import DataInfo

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


def choose_scales(axes: Axes, x: Floats, y: Floats | None, info: DataInfo) -> None:
    """Use logarithms where x spans decades and crowds at the low end, and then perhaps for y."""
    if info.axis.start is not None or not _is_crowded(x, MIN_LOG_X_RATIO):
        return
    if x.all():
        axes.set_xscale("log")
    else:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())), linscale=0.5)
    if y is not None and y.all() and _is_crowded(y, MIN_LOG_Y_RATIO):
        axes.set_yscale("log")


def _is_crowded(values: Floats, ratio: float) -> bool:
    if values.min() < 0 or not values.any():
        return False
    distinct = np.unique(values[thinned(len(values), MAX_SPREAD_VALUES)])
    positive = distinct[distinct > 0] if distinct.any() else values[values > 0]
    # Compare the 10th and 90th percentiles, since any random x has a few values near zero.
    outer = len(positive) // 10
    is_wide = positive[-1 - outer] >= ratio * positive[outer]
    return bool(is_wide and np.median(distinct) < CROWDED_SHARE * values.max())


def shown_x(info: DataInfo, x: Floats) -> Callable[[Floats], NDArray[Any]]:
    """Return the map from fitted x to drawn x: to dates, if Matplotlib can draw all of `x` so."""
    if info.axis.start is None:
        return np.asarray
    margin = np.ptp(x) / 4
    first, last = info.axis.decode(np.array([x.min() - margin, x.max() + margin])).astype("M8[D]")
    return info.axis.decode if first >= FIRST_DATE and last <= LAST_DATE else np.asarray


def label_x(axes: Axes, info: DataInfo, x: Floats) -> None:
    """Name the x axis, and give both axes ticks that can be read."""
    axis, name = info.axis, info.names[0]
    if shown_x(info, x) is np.asarray:
        name += f" ({axis})" if axis.unit else f" - {axis.origin}" if axis.origin else ""
        readable_ticks(axes, "x")
    else:
        name += " (UTC)" if axis.kind == "zoned dates" else ""
        locator = AutoDateLocator(datetime.UTC, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, datetime.UTC))  # type: ignore[no-untyped-call]
    axes.set_xlabel(name, parse_math=False)
    readable_ticks(axes, "y")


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
