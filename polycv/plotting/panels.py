"""The panels of each kind of result."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from polycv.core.arrays import Floats, Indexes
from polycv.errors import InputError, InputTypeError
from polycv.inputs.axis import PLAIN_AXIS
from polycv.models.base import FittedModel
from polycv.models.bound import ErrorBound, show_at_least
from polycv.models.surface.model import SurfaceView
from polycv.models.view import IntervalKind, ModelView
from polycv.plotting.axes import (
    CHOSEN,
    CURVE,
    CURVE_STEPS,
    POINTS,
    Show,
    fill_in,
    label,
    legend,
    readable_ticks,
    set_up,
)
from polycv.plotting.finding import draw_ranking
from polycv.plotting.many import SomeCurves
from polycv.plotting.surfaces import CONTOURS, SURFACE_STEPS, draw_slice, has_slice
from polycv.results.comparison import Comparison
from polycv.results.finding import Finding
from polycv.results.fits import CurveFits
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum, as_value

# Each panel's name, and what draws it.
Panels: TypeAlias = dict[str, Callable[[Axes], None]]

# Points are thinned to one in each cell of this grid, which is finer than a marker.
POINT_GRID = 240, 180
# A score this many times the typical one is drawn as a mark at the top, and sets no scale.
OFF_SCALE = 100
# The opacity of each band. They overlap, so the inner one looks darker.
BANDS: dict[IntervalKind, float] = {"prediction": 0.12, "confidence": 0.25}
SCORE = "held-out mean squared error"


def panels_of(result: object) -> Panels:
    """Return the panels of `result`, from left to right."""
    match result:
        case ModelView(data=None):
            return {"fit": partial(_fit, result)}
        case ModelView(bound=ErrorBound()):
            return {"fit": partial(_fit, result), "residuals": partial(_stated_error, result)}
        case ModelView():
            return {"fit": partial(_fit, result), "residuals": partial(_residuals, result)}
        case FittedModel():
            return panels_of(result.view())
        case Selection():
            return {"scores": partial(_degree_scores, result), **panels_of(result.view())}
        case Finding():
            ranking = partial(draw_ranking, result, (CURVE, CHOSEN))
            return {"scores": ranking, **panels_of(result.view())}
        case Comparison():
            panels: Panels = {"scores": partial(_compared_scores, result)}
            if (views := result.view())[result.best].marks is not None:
                panels["fit"] = partial(_compared_fits, views, result.best)
            return panels
        case Selections():
            return {"degrees": partial(_degrees, result), **panels_of(SomeCurves.of(result))}
        case CurveFits():
            return panels_of(SomeCurves.of(result))
        case SomeCurves():
            return {"fit": result.draw}
        case Minimum() if len(result.point) == 2:
            return {"search": partial(_search, result)}
        case Minimum():
            raise InputError(
                f"only a search of 2 parameters can be plotted, not {len(result.point)}"
            )
    raise InputTypeError(
        f"cannot plot a {type(result).__name__}; pass a fitted model, or the result of a call "
        "such as select_degree, compare or nelder_mead"
    )


def _fit(view: ModelView, axes: Axes) -> None:
    if isinstance(view, SurfaceView) and has_slice(view):
        draw_slice(view, axes)
    elif view.marks is None:
        _against_fitted(view, axes)
    else:
        x, show = _points(view, axes)
        axes.plot(show(x), view.predict(x), color=CURVE)
        drawn = []
        for kind, opacity in BANDS.items():
            if (band := view.band(x, kind)) is not None:
                axes.fill_between(show(x), *band, color=CURVE, alpha=opacity, lw=0)
                drawn.append(kind)
        bands = " and ".join(reversed(drawn)) + (" bands" if len(drawn) > 1 else " band")
        axes.set_title(f"Fit, 95% {bands}" if drawn else "Fit", size="medium")


def _points(view: ModelView, axes: Axes) -> tuple[Floats, Show]:
    """Draw a view's points on axes that suit them. Return x for a curve, and how to show it."""
    assert view.marks is not None
    marks, data, axis = view.marks, view.data, view.info.axis
    x_name, y_name = view.info.names
    if data is None:
        show = set_up(axes, axis, x_name, marks)
    else:
        show = set_up(axes, axis, x_name, np.append(data.x, marks[[0, -1]]), data.y[0])
        marks = np.union1d(marks, [data.x.min(), data.x.max()])
        _scatter(axes, data.x, data.y[0], view.outliers, show)
    axes.set_ylabel(y_name, parse_math=False)
    return fill_in(axes, marks, CURVE_STEPS // len(marks) + 8), show


def _scatter(axes: Axes, x: Floats, y: Floats, outliers: Indexes, show: Show = np.asarray) -> None:
    """Draw a point for each cell of `POINT_GRID`, ring the `outliers`, and fix the range of y."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    cells = np.zeros(len(finite), dtype=np.intp)
    for axis, values, count in zip((axes.xaxis, axes.yaxis), (x, y), POINT_GRID, strict=True):
        drawn = axis.get_transform().transform(values[finite])
        cells *= count
        cells += ((drawn - drawn.min()) / (np.ptp(drawn) or 1.0) * (count - 1)).astype(np.intp)
    rows = np.full(POINT_GRID[0] * POINT_GRID[1], -1)
    rows[cells] = finite
    rows = rows[rows >= 0]
    size = 4 if len(rows) < 500 else 2
    axes.plot(show(x[rows]), y[rows], "o", color=POINTS, ms=size, mew=0, zorder=1)
    axes.margins(y=0.1)
    axes.set_ylim(axes.get_ylim())
    if len(outliers):
        aside = show(x[outliers]), y[outliers]
        axes.plot(*aside, "o", ms=8, mfc="none", mec=CHOSEN, label="outlier")
        legend(axes, ["outlier"])


def _residuals(view: ModelView, axes: Axes) -> None:
    """Draw the residuals against x, or against the fitted values if there are several x."""
    data, fitted = view.data, view.fitted
    assert data is not None
    assert fitted is not None
    x, axis, name = data.x, view.info.axis, view.info.names[0]
    if view.marks is None:
        x, axis, name = fitted, PLAIN_AXIS, "fitted value"
    residuals = (data.y[0] - fitted) / (1.0 if data.sigma is None else data.sigma)
    label = "residual" if data.sigma is None else "residual / sigma"
    if view.distances is not None:
        residuals, label = view.distances, "distance in sigmas of x and y"
    if (finite := np.isfinite(residuals)).any():
        _scatter(axes, x, residuals, view.outliers, set_up(axes, axis, name, x[finite]))
    axes.axhline(0, color=CURVE, lw=1)
    axes.set_ylabel(label)
    axes.set_title("Residuals", size="medium")


def _stated_error(view: ModelView, axes: Axes) -> None:
    """Draw an approximation's error between the lines of the error that it states."""
    data, fitted, bound = view.data, view.fitted, view.bound
    assert data is not None
    assert fitted is not None
    assert bound is not None
    order = np.argsort(data.x)
    show = set_up(axes, view.info.axis, view.info.names[0], data.x)
    errors = bound.errors(fitted, data.y[0])[order]
    axes.plot(
        show(data.x[order]), errors, "-" if bound.everywhere else ".-", color=CURVE, lw=1, ms=4
    )
    for side in (-1, 1):
        axes.axhline(side * bound.error, color=CHOSEN, ls="--", lw=1)
    axes.set_ylabel(f"{bound.name} of the polynomial")
    axes.set_title(f"Largest {bound.name} {show_at_least(bound.error)}", size="medium")


def _against_fitted(view: ModelView, axes: Axes) -> None:
    if view.data is None or view.fitted is None:
        raise InputError("a model of several x needs points to be drawn; use plot(model, X, y)")
    _scatter(axes, view.fitted, view.data.y[0], view.outliers)
    axes.axline((view.fitted[0], view.fitted[0]), slope=1, color=CURVE)
    label(axes, "Measured against predicted", "fitted value", view.info.names[1])


def _scores(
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
    bars = np.array([np.minimum(errors[shown], 0.9 * values), errors[shown]])
    axes.errorbar(places[shown], values, bars, fmt="o-" if joined else "o", ms=4, capsize=2)
    if shown[chosen]:
        axes.plot(places[chosen], scores[chosen], "o", ms=12, mfc="none", mec=CHOSEN, mew=1.5)
    if len(off := places[~shown]):
        top = axes.get_xaxis_transform()
        axes.plot(off, np.full(len(off), 0.96), "^", color=CURVE, transform=top)
        legend(axes, ["off the scale"])
    axes.set_xlim(places[0] - 0.5, places[-1] + 0.5)
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _degree_scores(result: Selection, axes: Axes) -> None:
    degrees, order = np.unique(result.candidates, return_index=True)
    chosen = degrees.tolist().index(result.degree)
    _scores(axes, degrees, result.scores[order], result.standard_errors[order], chosen)
    label(axes, f"Degree {result.degree} is chosen", "degree", SCORE)


def _compared_scores(result: Comparison, axes: Axes) -> None:
    places, best = np.arange(len(result.names)), result.names.index(result.best)
    means, errors = (np.array([*f.values()]) for f in (result.scores, result.standard_errors))
    _scores(axes, places, means, errors, best, joined=False)
    names = [f"{name}\n(failed)" if name in result.failures else name for name in result.names]
    axes.set_xticks(places, names, parse_math=False, rotation=30 if len(names) > 4 else 0)
    label(axes, f"{result.best} is chosen", "", SCORE)


def _compared_fits(views: dict[str, ModelView], best: str, axes: Axes) -> None:
    x, show = _points(views[best], axes)
    for view in views.values():
        axes.plot(show(x), view.predict(x))
    legend(axes, list(views))
    axes.set_title("Fits", size="medium")


def _degrees(result: Selections, axes: Axes) -> None:
    axes.bar(*np.unique(result.degree[result.degree >= 0], return_counts=True))
    axes.locator_params(integer=True, min_n_ticks=1)
    label(axes, "Chosen degrees", "degree", "curves")


def _search(result: Minimum, axes: Axes) -> None:
    """Draw the objective, with contours that crowd toward its lowest part, and the path taken."""
    if (view := result.view()) is not None:
        x_scale, y_scale = ("log" if is_log else "linear" for is_log in view.log)
        axes.set(xscale=x_scale, yscale=y_scale)
        first, second = (
            (np.geomspace if is_log else np.linspace)(low, high, SURFACE_STEPS)
            for (low, high), is_log in zip(view.box, view.log, strict=True)
        )
        values = [[as_value(view.objective(np.array([a, b]))) for a in first] for b in second]
        heights = np.ma.masked_invalid(values)
        if len(np.unique(finite := heights.compressed())) > 1:
            levels = np.unique(np.quantile(finite, np.linspace(0, 1, CONTOURS + 1) ** 2))
            colours = colormaps["Blues_r"](np.linspace(0.15, 1, len(levels) - 1))
            filled = axes.contourf(first, second, heights, levels, colors=colours)
            axes.figure.colorbar(filled, ax=axes, format="%.3g")
    if result.trace:
        simplexes = np.array([step.simplex for step in result.trace])
        axes.add_collection(PolyCollection(list(simplexes), fc="none", ec="0.2", lw=0.4, zorder=2))
        axes.plot(*simplexes[:, 0].T, ".-", color="C1", lw=1, ms=3)
    axes.plot(*result.point, "*", color=CHOSEN, ms=12, clip_on=False)
    names = result.names or ("parameter 0", "parameter 1")
    label(axes, f"Lowest value {result.value:.4g}", *names)
