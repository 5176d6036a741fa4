"""The panels that show a model with its points."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from polycv.core.arrays import Floats, thinned
from polycv.errors import InputError
from polycv.inputs.axis import Axis
from polycv.models.surface.model import SurfaceView
from polycv.models.view import IntervalKind, ModelView
from polycv.plotting.axes import (
    CHOSEN,
    CURVE,
    SURFACE_STEPS,
    choose_scales,
    draw_points,
    fill_in,
    label,
    label_x,
    legend,
    shown_x,
)

# A curve is drawn through about this many points.
CURVE_STEPS = 400
# The opacity of each band. They overlap, so the inner one looks darker.
BANDS: dict[IntervalKind, float] = {"prediction": 0.12, "confidence": 0.25}
# At most this many rows are marked.
SHOWN_ROWS = 1000
CONTOURS = 12


def draw_fit(view: ModelView, axes: Axes) -> None:
    """Draw a model with its bands and points. With several x, draw y against the fitted values."""
    if view.marks is None:
        _draw_against_fitted(view, axes)
        return
    x, show = draw_data(view, axes)
    axes.plot(show(x), view.predict(x), color=CURVE)
    drawn = []
    for kind, opacity in BANDS.items():
        if (band := view.band(x, kind)) is not None:
            axes.fill_between(show(x), *band, color=CURVE, alpha=opacity, lw=0)
            drawn.append(kind)
    bands = " and ".join(reversed(drawn)) + (" bands" if len(drawn) > 1 else " band")
    axes.set_title(f"Fit, 95% {bands}" if drawn else "Fit", size="medium")


def draw_data(view: ModelView, axes: Axes) -> tuple[Floats, Callable[[Floats], NDArray[Any]]]:
    """Draw a view's points on axes that suit them. Return x for a curve, and how to show it."""
    assert view.marks is not None
    marks, data = view.marks, view.data
    show = shown_x(view.info, marks if data is None else np.append(marks, data.x))
    if data is None:
        choose_scales(axes, marks, None, view.info)
    else:
        marks = np.union1d(marks, [data.x.min(), data.x.max()])
        choose_scales(axes, data.x, data.y[0], view.info)
        draw_points(axes, data.x, data.y[0], show)
        _ring(axes, show(data.x[view.outliers]), data.y[0, view.outliers])
    axes.set_ylabel(view.info.names[1], parse_math=False)
    label_x(axes, view.info, marks)
    return fill_in(axes, marks, CURVE_STEPS // len(marks) + 8), show


def draw_residuals(view: ModelView, axes: Axes) -> None:
    """Draw the residuals against x, or against the fitted values if there are several x."""
    data, fitted, info = view.data, view.fitted, view.info
    assert data is not None
    assert fitted is not None
    if view.marks is None:
        info = attrs.evolve(info, axis=Axis(), names=("fitted value", info.names[1]))
    x = fitted if view.marks is None else data.x
    residuals = (data.y[0] - fitted) / (1.0 if data.sigma is None else data.sigma)
    if (finite := np.isfinite(residuals)).any():
        choose_scales(axes, x[finite], None, info)
        show = shown_x(info, x[finite])
        draw_points(axes, x[finite], residuals[finite], show)
        _ring(axes, show(x[view.outliers]), residuals[view.outliers])
        label_x(axes, info, x[finite])
    axes.axhline(0, color=CURVE, lw=1)
    axes.set_ylabel("residual" if data.sigma is None else "residual / sigma")
    axes.set_title("Residuals", size="medium")


def _draw_against_fitted(view: ModelView, axes: Axes) -> None:
    if view.data is None or view.fitted is None:
        raise InputError("a model of several x needs points to be drawn; use plot(model, X, y)")
    draw_points(axes, view.fitted, view.data.y[0], np.asarray)
    _ring(axes, view.fitted[view.outliers], view.data.y[0, view.outliers])
    axes.axline((view.fitted[0], view.fitted[0]), slope=1, color=CURVE)
    label(axes, "Measured against predicted", "fitted value", view.info.names[1])


def _ring(axes: Axes, x: NDArray[Any], y: Floats) -> None:
    if len(y):
        axes.plot(x, y, "o", ms=8, mfc="none", mec=CHOSEN, label="outlier")
        legend(axes, ["outlier"])


def has_contours(view: ModelView) -> bool:
    """Whether exactly two columns are curved, and both vary."""
    if not isinstance(view, SurfaceView):
        return False
    curved = [view.features.columns[place] for place in view.features.layout.curved]
    return len(curved) == 2 and all(column.low < column.high for column in curved)


def draw_contours(view: ModelView, axes: Axes) -> None:
    """Draw the surface over its two curved columns, with any others at their reference values."""
    assert isinstance(view, SurfaceView)
    features = view.features
    places = list(features.layout.curved)
    columns = [features.columns[place] for place in places]
    steps = [np.linspace(column.low, column.high, SURFACE_STEPS) for column in columns]
    rows = np.repeat(features.reference[:, None], SURFACE_STEPS**2, axis=1)
    rows[places] = np.reshape(np.meshgrid(*steps), (2, -1))
    across, up = (
        shown_x(attrs.evolve(view.info, axis=column.axis), x)
        for column, x in zip(columns, steps, strict=True)
    )
    heights = view.predict(rows).reshape(SURFACE_STEPS, -1)
    filled = axes.contourf(across(steps[0]), up(steps[1]), heights, CONTOURS)
    axes.figure.colorbar(filled, ax=axes)
    if view.data is not None:
        x = view.data.x[places]
        some, aside = x[:, thinned(x.shape[1], SHOWN_ROWS)], x[:, view.outliers]
        axes.plot(across(some[0]), up(some[1]), "o", ms=3, mfc="w", mec="k", mew=0.4, clip_on=False)
        axes.plot(across(aside[0]), up(aside[1]), "o", ms=8, mfc="none", mec=CHOSEN)
    held = [
        f"{column.name} {column.categories[0] if column.categories else 'at mid-range'}"
        for column in features.columns
        if column not in columns
    ]
    label(axes, ", ".join([view.info.names[1], *held]), *(column.name for column in columns))
