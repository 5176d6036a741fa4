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
from polycv.core.dataset import Dataset
from polycv.errors import InputError, InputTypeError
from polycv.plotting.axes import (
    CHOSEN,
    CURVE,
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
    model, data = result.model, result._data
    figure, axes = panels(2 if data is None else 3)
    order = np.argsort(result.candidates)
    degrees, chosen = (
        np.take(result.candidates, order),
        sorted(result.candidates).index(model.degree),
    )
    draw_scores(axes[0], degrees, result.scores[order], result.standard_errors[order], chosen)
    label(axes[0], f"Degree {model.degree} is chosen", "degree", "held-out mean squared error")
    if data is not None:
        _draw_data(axes[1], data.x, data.y[0], model._info)
        _draw_residuals(axes[2], data, data.x, model._fit.form(data.x), model._info)
    _draw_polynomial(axes[1], model)
    return figure


@figure_of.register
def _polynomial(model: Polynomial) -> Figure:
    figure, [axes] = panels(1)
    _draw_polynomial(axes, model)
    return figure


@figure_of.register
def _selections(result: Selections) -> Figure:
    figure, (counts, examples) = panels(2)
    counts.bar(*np.unique(result.degree, return_counts=True))
    counts.locator_params(integer=True, min_n_ticks=1)
    label(counts, "Chosen degrees", "degree", "curves")
    picks = np.unique(np.linspace(0, len(result) - 1, SHOWN).astype(int))
    x = result._curves.x
    rows = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, 2 * STEPS).astype(int))]
    at = _shown(result._info)(x[rows])
    examples.plot(at, result._curves.y[picks[:, None], rows].T, ".", ms=3, alpha=0.5)
    examples.set_prop_cycle(None)
    examples.plot(at, result.fitted[rows[:, None], picks])
    legend(examples, [f"{result.names[i]}: degree {result.degree[i]}" for i in picks])
    _label_x(examples, f"{len(picks)} of {len(result):,} curves", result._info, "")
    return figure


@figure_of.register
def _curve(fit: CurveFit) -> Figure:
    figure, (axes, residuals) = panels(2)
    data, info, fitted = fit._sample.data, fit._info, fit._predict(fit._sample.x.ravel())
    if fit._sample.columns == 1:
        _draw_models(axes, data, info, [fit])
        _draw_residuals(residuals, data, data.x, fitted, info)
        return figure
    info = attrs.evolve(info, names=("fitted value", info.names[1]))
    draw_points(axes, fitted, data.y[0], np.asarray)
    axes.axline((fitted[0], fitted[0]), slope=1, color=CURVE)
    _label_x(axes, "Fit", info, info.names[1])
    _draw_residuals(residuals, data, fitted, fitted, info)
    return figure


@figure_of.register
def _comparison(result: Comparison) -> Figure:
    models = result.models
    drawable = all(isinstance(m, Polynomial) or m._sample.columns == 1 for m in models.values())
    figure, axes = panels(1 + drawable)
    places, best = np.arange(len(result.names)), result.names.index(result.best)
    draw_scores(axes[0], places, result._figures[0], result._figures[1], best, joined=False)
    names = [name + "\n(failed)" * (name not in models) for name in result.names]
    axes[0].set_xticks(places, names, parse_math=False, rotation=30 * (len(names) > 4))
    label(axes[0], f"{result.best} scores lowest", "", "held-out mean squared error")
    if drawable:
        _draw_models(axes[1], result._data, result._info, list(models.values()))
        legend(axes[1], list(models))
    return figure


@figure_of.register
def _minimum(result: Minimum) -> Figure:
    if len(result.point) != 2:
        raise InputError(f"only a search of 2 parameters can be plotted, not {len(result.point)}")
    figure, [axes] = panels(1)
    if (view := result._view) is not None:
        draw_surface(axes, lambda p: as_value(view.objective(p)), view.box, view.log)
    if result.trace:
        draw_path(axes, np.array([step.simplex for step in result.trace]))
    axes.plot(*result.point, "*", color=CHOSEN, ms=12, clip_on=False)
    label(axes, f"Lowest value {result.value:.4g}", "parameter 0", "parameter 1")
    return figure


def _draw_polynomial(axes: Axes, model: Polynomial) -> None:
    fit, info = model._fit, model._info
    marks = fit.form.basis.landmarks(fit.low, fit.high)
    x = fill_in(axes, marks, STEPS // len(marks) + 8)
    at, banded = _shown(info)(x), bool(model.dof) or info.absolute_sigma
    axes.plot(at, fit.form(x), color=CURVE)
    if banded:
        axes.fill_between(at, *model._band(x, None, 0.95), color=CURVE, alpha=0.25, lw=0)
    title = "Fit" + ", with its 95% confidence band" * banded
    _label_x(axes, title, info, info.names[1] + "'" * model._derivatives)


def _draw_models(
    axes: Axes, data: Dataset, info: DataInfo, models: list[Polynomial | CurveFit]
) -> None:
    _draw_data(axes, data.x, data.y[0], info)
    x = fill_in(axes, np.quantile(data.x, np.linspace(0, 1, 9)), STEPS // 4)
    for model in models:
        y = model._fit.form(x) if isinstance(model, Polynomial) else model._predict(x)
        axes.plot(_shown(info)(x), y)
    _label_x(axes, "Fit", info, info.names[1])


def _draw_residuals(axes: Axes, data: Dataset, x: Floats, fitted: Floats, info: DataInfo) -> None:
    residuals = (data.y[0] - fitted) / (1.0 if data.sigma is None else data.sigma)
    if (finite := np.isfinite(residuals)).any():
        _draw_data(axes, x[finite], residuals[finite], info)
    axes.axhline(0, color=CURVE, lw=1)
    _label_x(axes, "Residuals", info, "residual" + " / sigma" * info.weighted)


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
