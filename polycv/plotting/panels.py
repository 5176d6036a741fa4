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
from polycv.models.base import FittedModel
from polycv.models.bound import ErrorBound
from polycv.models.view import ModelView
from polycv.plotting.axes import (
    CHOSEN,
    CURVE,
    label,
    legend,
    readable_ticks,
)
from polycv.plotting.finding import draw_ranking
from polycv.plotting.many import SomeCurves
from polycv.plotting.models import draw_fit, draw_points, draw_residuals, draw_stated_error
from polycv.plotting.surfaces import CONTOURS, SURFACE_STEPS
from polycv.results.comparison import Comparison
from polycv.results.finding import Finding
from polycv.results.fits import CurveFits
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum, as_value

# Each panel's name, and what draws it.
Panels: TypeAlias = dict[str, Callable[[Axes], None]]

# A score this many times the typical one is drawn as a mark at the top, and sets no scale.
OFF_SCALE = 100
# A comparison draws the curves of this many models, and tilts the names of more than this.
SHOWN_MODELS = 4
SCORE = "held-out mean squared error"


def panels_of(result: object) -> Panels:
    """Return the panels of `result`, from left to right."""
    match result:
        case ModelView(data=None):
            return {"fit": partial(draw_fit, result)}
        case ModelView(bound=ErrorBound()):
            return {
                "fit": partial(draw_fit, result),
                "residuals": partial(draw_stated_error, result),
            }
        case ModelView():
            return {"fit": partial(draw_fit, result), "residuals": partial(draw_residuals, result)}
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
                panels["fit"] = partial(_compared_fits, result, views)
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
    names = [f"{name} (failed)" if name in result.failures else name for name in result.names]
    axes.set_xticks(places, names, parse_math=False)
    if len(names) > SHOWN_MODELS:
        for text in axes.get_xticklabels():
            text.set(rotation=60, rotation_mode="anchor", ha="right", size="small")
    label(axes, f"{result.best} is chosen", "", SCORE)


def _compared_fits(result: Comparison, views: dict[str, ModelView], axes: Axes) -> None:
    """Draw the winner, and the models with the lowest scores after it."""
    ranked = sorted(views, key=lambda name: (name != result.best, result.scores[name]))
    x, show = draw_points(views[result.best], axes)
    for name in ranked[:SHOWN_MODELS]:
        axes.plot(show(x), views[name].predict(x), lw=2 if name == result.best else 1)
    legend(axes, ranked[:SHOWN_MODELS])
    title = "Fits" if len(views) <= SHOWN_MODELS else f"The best {SHOWN_MODELS} fits"
    axes.set_title(title, size="medium")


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
