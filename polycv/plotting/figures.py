"""The figure for each kind of result, and its panels."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial, singledispatch
from typing import TypeAlias

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.registry import BackendFilter, backend_registry
from matplotlib.figure import Figure

from polycv.core.arrays import thinned
from polycv.errors import InputError, InputTypeError
from polycv.inputs.options import check_choice
from polycv.models.base import FittedModel
from polycv.models.view import ModelView
from polycv.plotting.axes import (
    CHOSEN,
    choose_scales,
    draw_path,
    draw_scores,
    draw_surface,
    fill_in,
    label,
    label_x,
    legend,
    shown_x,
)
from polycv.plotting.fits import (
    CURVE_STEPS,
    draw_contours,
    draw_data,
    draw_fit,
    draw_residuals,
    has_contours,
)
from polycv.results.comparison import Comparison
from polycv.results.selection import Selection
from polycv.results.selections import Selections
from polycv.search.minimum import Minimum, as_value

# Each panel's name, and what draws it.
Panels: TypeAlias = dict[str, Callable[[Axes], None]]

# Of many curves, this many are drawn.
SHOWN_CURVES = 6
# At most this many points of each such curve are drawn.
SHOWN_POINTS = 800
SCORE = "held-out mean squared error"
# The width and height of a panel, in inches.
PANEL_SIZE = 4.4, 3.6
# A caption has about this many characters to the inch.
CAPTION_CHARACTERS = 15
# The height of a line of the caption, in inches.
CAPTION_LINE = 0.15


def draw(result: object, panel: object, axes: object) -> Figure:
    """Draw all the panels of `result`, or the one named, on a new figure or the given `axes`."""
    panels = panels_of(result)
    if panel is not None:
        check_choice(panel, "panel", panels)
        panels = {str(panel): panels[str(panel)]}
    if axes is None:
        figure, row = _new_figure(len(panels))
        for draw_panel, own in zip(panels.values(), row, strict=True):
            draw_panel(own)
        _caption(figure, getattr(result, "notes", ()))
        return figure
    if not isinstance(axes, Axes):
        raise InputTypeError(f"ax must be one Matplotlib Axes, not a {type(axes).__name__}")
    panels.get("fit", next(iter(panels.values())))(axes)
    root = axes.get_figure(root=True)
    assert root is not None
    return root


class _ShownOnce(Figure):
    """A notebook draws a cell's value and then each open figure, so this closes itself first."""

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        if "inline" in pyplot.get_backend():
            pyplot.close(self)
        return {}


def _new_figure(panels: int) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of `panels`. pyplot keeps it only if it has a way to show it."""
    size = PANEL_SIZE[0] * panels + (1 if panels == 1 else 0), PANEL_SIZE[1]
    file_backends = backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)  # type: ignore[no-untyped-call]
    if pyplot.get_backend().lower() in file_backends:
        figure: Figure = _ShownOnce(figsize=size, layout="constrained")
        FigureCanvasAgg(figure)
    else:
        figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def _caption(figure: Figure, notes: Sequence[object]) -> None:
    """Write `notes` under the panels, and make room for them."""
    width = int(figure.get_figwidth() * CAPTION_CHARACTERS)
    if lines := [line for note in notes for line in textwrap.wrap(str(note), width)]:
        figure.set_figheight(figure.get_figheight() + CAPTION_LINE * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size="small", parse_math=False)


@singledispatch
def panels_of(result: object) -> Panels:
    """Return the panels of `result`, from left to right."""
    raise InputTypeError(
        f"cannot plot a {type(result).__name__}; pass a fitted model, or the result of a call "
        "such as select_degree, compare or nelder_mead"
    )


@panels_of.register
def _view(view: ModelView) -> Panels:
    panels: Panels = {"fit": partial(draw_contours if has_contours(view) else draw_fit, view)}
    if view.data is not None:
        panels["residuals"] = partial(draw_residuals, view)
    return panels


@panels_of.register
def _model(model: FittedModel) -> Panels:
    return _view(model.view())


@panels_of.register
def _selection(result: Selection) -> Panels:
    def scores(axes: Axes) -> None:
        order = np.argsort(result.candidates)
        degrees = np.take(result.candidates, order)
        chosen = degrees.tolist().index(result.degree)
        draw_scores(axes, degrees, result.scores[order], result.standard_errors[order], chosen)
        label(axes, f"Degree {result.degree} is chosen", "degree", SCORE)

    return {"scores": scores, **_view(result.view())}


@panels_of.register
def _comparison(result: Comparison) -> Panels:
    views = result.view()

    def scores(axes: Axes) -> None:
        places, best = np.arange(len(result.names)), result.names.index(result.best)
        means, errors = (np.array([*f.values()]) for f in (result.scores, result.standard_errors))
        draw_scores(axes, places, means, errors, best, joined=False)
        names = [name if name in views else f"{name}\n(failed)" for name in result.names]
        axes.set_xticks(places, names, parse_math=False, rotation=30 if len(names) > 4 else 0)
        label(axes, f"{result.best} is chosen", "", SCORE)

    def fits(axes: Axes) -> None:
        x, show = draw_data(views[result.best], axes)
        for view in views.values():
            axes.plot(show(x), view.predict(x))
        legend(axes, list(views))
        axes.set_title("Fits", size="medium")

    return {"scores": scores} | ({} if views[result.best].marks is None else {"fit": fits})


@panels_of.register
def _selections(result: Selections) -> Panels:
    def degrees(axes: Axes) -> None:
        axes.bar(*np.unique(result.degree[result.degree >= 0], return_counts=True))
        axes.locator_params(integer=True, min_n_ticks=1)
        label(axes, "Chosen degrees", "degree", "curves")

    def fits(axes: Axes) -> None:
        if not len(fitted := np.flatnonzero(result.degree >= 0)):
            raise InputError("no curve could be fitted, so there is none to draw; see failures")
        picks = fitted[thinned(len(fitted), SHOWN_CURVES)].tolist()
        views = [result[curve].view() for curve in picks]
        points = [view.data for view in views if view.data is not None]
        every_x, info = np.concatenate([data.x for data in points]), views[0].info
        choose_scales(axes, every_x, None, info)
        show = shown_x(info, every_x)
        for number, data in enumerate(points):
            some = thinned(len(data), SHOWN_POINTS)
            axes.plot(show(data.x[some]), data.y[0, some], ".", ms=3, alpha=0.5, color=f"C{number}")
        for number, (view, data) in enumerate(zip(views, points, strict=True)):
            x = fill_in(axes, np.array([data.x.min(), data.x.max()]), CURVE_STEPS)
            axes.plot(show(x), view.predict(x), color=f"C{number}")
        legend(axes, [f"{result.names[i]}: degree {result.degree.flat[i]}" for i in picks])
        label_x(axes, info, every_x)
        axes.set_title(f"{len(picks)} of {len(result):,} curves", size="medium")

    return {"degrees": degrees, "fit": fits}


@panels_of.register
def _minimum(result: Minimum) -> Panels:
    if len(result.point) != 2:
        raise InputError(f"only a search of 2 parameters can be plotted, not {len(result.point)}")

    def search(axes: Axes) -> None:
        if (view := result.view()) is not None:
            draw_surface(axes, lambda point: as_value(view.objective(point)), view.box, view.log)
        if result.trace:
            draw_path(axes, np.array([step.simplex for step in result.trace]))
        axes.plot(*result.point, "*", color=CHOSEN, ms=12, clip_on=False)
        names = result.names or ("parameter 0", "parameter 1")
        label(axes, f"Lowest value {result.value:.4g}", *names)

    return {"search": search}
