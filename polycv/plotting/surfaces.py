"""A slice through a surface: contours over two columns of numbers, or a curve for each category."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import attrs
import numpy as np
from matplotlib.axes import Axes

from polycv.core.arrays import Floats, thinned
from polycv.errors import InputError, InputTypeError
from polycv.models.surface.features import Feature, Features, find_column
from polycv.models.surface.model import Surface, SurfaceView
from polycv.plotting.axes import (
    CHOSEN,
    CURVE_STEPS,
    SHOWN_POINTS,
    Show,
    label,
    legend,
    set_up,
    show_column,
)
from polycv.results.selection import Selection

# A surface is evaluated at this many values along each axis.
SURFACE_STEPS = 61
CONTOURS = 12
# Matplotlib has this many colours, so only the largest categories get a curve.
MAX_CURVES = 10
# A title has room for two lines of this many characters.
TITLE_WIDTH = 44


def usual_slice(view: SurfaceView) -> list[int]:
    """Return the columns to draw unasked: two curved ones, or one and a column of categories."""
    features = view.features
    curved = list(features.layout.curved)
    if not all(features.columns[place].low < features.columns[place].high for place in curved):
        return []
    categorical = [place for place, column in enumerate(features.columns) if column.categories]
    if len(curved) == 1 and categorical:
        return [*curved, (features.sloped or categorical)[0]]
    return curved if len(curved) == 2 else []


def slice_panel(result: object, columns: object) -> Callable[[Axes], None]:
    """Return what draws the slice along the caller's `columns`."""
    view = result.view() if isinstance(result, Selection | Surface) else result
    if not isinstance(view, SurfaceView):
        raise InputTypeError("columns picks a slice of a surface, and this is none; leave it out")
    features = view.features
    keys = columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    places = [find_column(key, features.names, "columns") for key in keys]
    if len(places) not in (1, 2) or len(set(places)) < len(places):
        raise InputError(f"columns must name one column or two different ones, not {columns!r}")
    for column in (features.columns[place] for place in places):
        if column.low == column.high:
            raise InputError(f"column {column.name!r} has a single value; draw another")
    return partial(draw_slice, view, places)


def draw_slice(view: SurfaceView, places: Sequence[int], axes: Axes) -> None:
    """Draw the surface along the columns at `places`, with any others at their reference values."""
    features = view.features
    numbers_first = sorted(places, key=lambda place: bool(features.columns[place].categories))
    if len(places) == 2 and not features.columns[numbers_first[1]].categories:
        _contours(view, places, axes)
    else:
        _curves(view, numbers_first, axes)


def _contours(view: SurfaceView, places: Sequence[int], axes: Axes) -> None:
    columns = [view.features.columns[place] for place in places]
    steps = [np.linspace(column.low, column.high, SURFACE_STEPS) for column in columns]
    across = show_column(axes, "x", columns[0].axis, steps[0], columns[0].name)
    up = show_column(axes, "y", columns[1].axis, steps[1], columns[1].name)
    heights = _heights(view, places, steps)
    filled = axes.contourf(across(steps[0]), up(steps[1]), heights, CONTOURS)
    axes.figure.colorbar(filled, ax=axes)
    if view.data is not None:
        x = view.data.x[list(places)]
        some, aside = x[:, thinned(x.shape[1], SHOWN_POINTS)], x[:, view.outliers]
        axes.plot(across(some[0]), up(some[1]), "o", ms=3, mfc="w", mec="k", mew=0.4, clip_on=False)
        axes.plot(across(aside[0]), up(aside[1]), "o", ms=8, mfc="none", mec=CHOSEN)
    if (optimum := _optimum(view)) is not None:
        row, kind, value = optimum
        _star(axes, across(row[[places[0]]]), up(row[[places[1]]]))
        legend(axes, [f"overall {kind} {value:.4g}"])
    label(axes, _title(view, places), axes.get_xlabel(), axes.get_ylabel())


def _curves(view: SurfaceView, places: Sequence[int], axes: Axes) -> None:
    """Draw y along the first column, for each category of any second."""
    along, *by = (view.features.columns[place] for place in places)
    steps, show = _set_up_x(view, along, axes)
    codes = _largest(by[0]) if by else np.zeros(1)
    heights = _heights(view, places, [steps, codes][: len(places)])
    if view.data is not None:
        x, y = np.atleast_2d(view.data.x)[list(places)], view.data.y[0]
        for number, code in enumerate(codes):
            rows = np.flatnonzero(x[1] == code) if by else np.arange(len(y))
            rows = rows[thinned(len(rows), SHOWN_POINTS)]
            axes.plot(show(x[0, rows]), y[rows], "o", color=f"C{number}", ms=3, mew=0, alpha=0.5)
        axes.plot(show(x[0, view.outliers]), y[view.outliers], "o", ms=8, mfc="none", mec=CHOSEN)
    for number, curve in enumerate(heights):
        axes.plot(show(steps), curve, "s-" if along.categories else "-", color=f"C{number}")
    names = [f"{c.name} {c.categories[int(code)]}" for c in by if c.categories for code in codes]
    if (optimum := _optimum(view)) is not None:
        # The overall optimum may lie far off these curves, so the star is on their own.
        _, kind, _ = optimum
        best = np.nanargmax(heights if kind == "maximum" else -heights)
        _star(axes, show(steps[[best % len(steps)]]), heights.ravel()[[best]])
        names.append(f"{kind} {heights.item(best):.4g}")
    if names:
        legend(axes, names)
    is_cut = by and len(by[0].categories or ()) > MAX_CURVES
    title = _title(view, places, f"the {MAX_CURVES} largest categories" if is_cut else "")
    label(axes, title, axes.get_xlabel(), view.info.names[1])


def _set_up_x(view: SurfaceView, column: Feature, axes: Axes) -> tuple[Floats, Show]:
    """Prepare the x axis. Return the values to draw a curve through, and how to show them."""
    if not column.categories:
        steps = np.linspace(column.low, column.high, CURVE_STEPS)
        info = attrs.evolve(view.info, axis=column.axis)
        y = None if view.data is None else view.data.y[0]
        return steps, set_up(axes, info, steps, y, column.name)
    codes = np.arange(len(column.categories), dtype=np.float64)
    ticks = thinned(len(codes), MAX_CURVES)
    axes.set_xticks(codes[ticks], np.array(column.categories)[ticks], parse_math=False)
    axes.set_xlabel(column.name, parse_math=False)
    return codes, np.asarray


def _largest(column: Feature) -> Floats:
    """Return the codes of the categories that get a curve, in order."""
    sizes = np.array(column.counts or [1] * len(column.categories or ()))
    return np.sort(np.argsort(-sizes, kind="stable")[:MAX_CURVES]).astype(np.float64)


def _heights(view: SurfaceView, places: Sequence[int], steps: Sequence[Floats]) -> Floats:
    """Return the surface on a grid, with a row for each step of any second column."""
    grid = np.reshape(np.meshgrid(*steps), (len(steps), -1))
    rows = view.features.reference[:, None].repeat(grid.shape[1], axis=1)
    rows[list(places)] = grid
    return view.predict(rows).reshape(-1, len(steps[0]))


def _optimum(view: SurfaceView) -> tuple[Floats, str, float] | None:
    """Return the row, kind and value of the maximum, or of the minimum if that is less on edge."""
    try:
        highest, lowest = view.optimum("max"), view.optimum("min")
    except InputError:  # the design determines none
        return None
    if highest.value == lowest.value:
        return None
    is_valley = len(lowest.edges) < len(highest.edges)
    best, kind = (lowest, "minimum") if is_valley else (highest, "maximum")
    row, _ = view.features.read(best.setting)
    return row.ravel(), kind, best.value


def _star(axes: Axes, x: Floats, y: Floats) -> None:
    axes.plot(x, y, "*", color=CHOSEN, mec="w", mew=0.5, ms=13, clip_on=False, zorder=3)


def _title(view: SurfaceView, places: Sequence[int], remark: str = "") -> str:
    """Name y, and say where the other columns are held."""
    features = view.features
    held = [_held(features, place) for place in range(len(features.columns)) if place not in places]
    title = ", ".join(filter(None, [view.info.names[1], remark, *held]))
    return textwrap.fill(
        title, TITLE_WIDTH, max_lines=2, placeholder=" ...", break_on_hyphens=False
    )


def _held(features: Features, place: int) -> str:
    column = features.columns[place]
    return f"{column.name} {column.categories[0] if column.categories else 'at mid-range'}"
