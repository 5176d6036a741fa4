"""Which panels each kind of result gets. Importing this needs Matplotlib."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.errors import InputError, InputTypeError
from polycv.plotting.axes import (
    CHOSEN,
    CURVE,
    caption,
    draw_path,
    draw_points,
    draw_scores,
    draw_surface,
    fill_in,
    label,
    legend,
    panels,
    scale_x,
)
from polycv.results.comparison import Comparison
from polycv.results.curve_fit import CurveFit
from polycv.results.each import Selections
from polycv.results.info import DataInfo
from polycv.results.polynomial import Polynomial
from polycv.results.selection import Selection
from polycv.results.view import ModelView
from polycv.search.minimum import Minimum, as_value

STEPS = 400
# Of many curves, this many are drawn.
SHOWN = 6


@singledispatch
def figure_of(result: object) -> Figure:
    """Return the figure for `result`."""
    raise InputTypeError(
        f"cannot plot a {type(result).__name__}; pass the result of select_degree, fit, "
        "select_each, fit_curve, compare, grid_search or nelder_mead"
    )


@figure_of.register
def _selection(result: Selection) -> Figure:
    view = result.view()
    figure, axes = panels(2 if view.data is None else 3)
    order = np.argsort(result.candidates)
    degrees, chosen = (
        np.take(result.candidates, order),
        sorted(result.candidates).index(result.degree),
    )
    draw_scores(axes[0], degrees, result.scores[order], result.standard_errors[order], chosen)
    label(axes[0], f"Degree {result.degree} is chosen", "degree", "held-out mean squared error")
    _draw_fit(axes[1], view)
    if view.data is not None:
        _draw_residuals(axes[2], view)
    caption(figure, view.notes)
    return figure


@figure_of.register
def _polynomial(model: Polynomial) -> Figure:
    figure, [axes] = panels(1)
    _draw_fit(axes, model.view())
    caption(figure, model.notes)
    return figure


@figure_of.register
def _selections(result: Selections) -> Figure:
    figure, (counts, examples) = panels(2)
    counts.bar(*np.unique(result.degree, return_counts=True))
    counts.locator_params(integer=True, min_n_ticks=1)
    label(counts, "Chosen degrees", "degree", "curves")
    picks = np.unique(np.linspace(0, len(result) - 1, SHOWN).astype(int))
    view = result.view()
    x = view.x
    rows = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, 2 * STEPS).astype(int))]
    at = _shown(view.info)(x[rows])
    examples.plot(at, view.y[picks[:, None], rows].T, ".", ms=3, alpha=0.5)
    examples.set_prop_cycle(None)
    examples.plot(at, result.fitted[rows[:, None], picks])
    legend(examples, [f"{result.names[i]}: degree {result.degree[i]}" for i in picks])
    _label_x(examples, f"{len(picks)} of {len(result):,} curves", view.info, "")
    return figure


@figure_of.register
def _curve(fit: CurveFit) -> Figure:
    figure, (axes, residuals) = panels(2)
    _draw_fit(axes, fit.view())
    _draw_residuals(residuals, fit.view())
    return figure


@figure_of.register
def _comparison(result: Comparison) -> Figure:
    views = result.view()
    drawable = all(view.marks is not None for view in views.values())
    figure, axes = panels(2 if drawable else 1)
    places, best = np.arange(len(result.names)), result.names.index(result.best)
    scores, errors = (np.array([*f.values()]) for f in (result.scores, result.standard_errors))
    draw_scores(axes[0], places, scores, errors, best, joined=False)
    names = [name if name in views else f"{name}\n(failed)" for name in result.names]
    axes[0].set_xticks(places, names, parse_math=False, rotation=30 if len(names) > 4 else 0)
    label(axes[0], f"{result.best} is chosen", "", "held-out mean squared error")
    if drawable:
        _draw_fit(axes[1], attrs.evolve(views[result.best], band=None), curve=False)
        for view in views.values():
            assert view.marks is not None
            x = fill_in(axes[1], view.marks, STEPS // len(view.marks) + 8)
            axes[1].plot(_shown(view.info)(x), view.predict(x))
        legend(axes[1], list(views))
    caption(figure, result.notes)
    return figure


@figure_of.register
def _minimum(result: Minimum) -> Figure:
    if len(result.point) != 2:
        raise InputError(f"only a search of 2 parameters can be plotted, not {len(result.point)}")
    figure, [axes] = panels(1)
    if (view := result.view()) is not None:
        draw_surface(axes, lambda p: as_value(view.objective(p)), view.box, view.log)
    if result.trace:
        draw_path(axes, np.array([step.simplex for step in result.trace]))
    axes.plot(*result.point, "*", color=CHOSEN, ms=12, clip_on=False)
    label(axes, f"Lowest value {result.value:.4g}", "parameter 0", "parameter 1")
    return figure


def _draw_fit(axes: Axes, view: ModelView, curve: bool = True) -> None:
    info = view.info
    if view.marks is None:
        assert view.data is not None
        assert view.fitted is not None
        draw_points(axes, view.fitted, view.data.y[0], np.asarray)
        axes.axline((view.fitted[0], view.fitted[0]), slope=1, color=CURVE)
        label(axes, "Fit", "fitted value", info.names[1])
        return
    if view.data is not None:
        _draw_data(axes, view.data.x, view.data.y[0], info)
    x = fill_in(axes, view.marks, STEPS // len(view.marks) + 8)
    if curve:
        axes.plot(_shown(info)(x), view.predict(x), color=CURVE)
    if view.band is not None:
        axes.fill_between(_shown(info)(x), *view.band(x), color=CURVE, alpha=0.25, lw=0)
    _label_x(axes, "Fit, with its 95% confidence band" if view.band else "Fit", info, info.names[1])


def _draw_residuals(axes: Axes, view: ModelView) -> None:
    data, info = view.data, view.info
    assert data is not None
    assert view.fitted is not None
    x = view.fitted if view.marks is None else data.x
    if view.marks is None:
        info = attrs.evolve(info, names=("fitted value", info.names[1]))
    residuals = (data.y[0] - view.fitted) / (1.0 if data.sigma is None else data.sigma)
    if (finite := np.isfinite(residuals)).any():
        _draw_data(axes, x[finite], residuals[finite], info)
    axes.axhline(0, color=CURVE, lw=1)
    _label_x(axes, "Residuals", info, "residual / sigma" if info.weighted else "residual")


def _draw_data(axes: Axes, x: Floats, y: Floats, info: DataInfo) -> None:
    if info.axis.start is None:
        scale_x(axes, x)
    draw_points(axes, x, y, _shown(info))


def _shown(info: DataInfo) -> Callable[[Floats], NDArray[Any]]:
    """Dates are drawn as dates, and other x as it is fitted."""
    return np.asarray if info.axis.start is None else info.axis.decode


def _label_x(axes: Axes, title: str, info: DataInfo, y: str) -> None:
    axis, x = info.axis, info.names[0]
    if axis.start is not None:
        x += " (UTC)" * (axis.kind == "zoned dates")
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif axis.unit or axis.origin:
        x += f" ({axis.unit})" if axis.unit else f" - {axis.origin}"
    label(axes, title, x, y)
