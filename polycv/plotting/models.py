"""The panels of one model: its curve with its points and bands, and its residuals."""

import attrs
import numpy as np
from matplotlib.axes import Axes

from polycv.core.arrays import Floats, Indexes
from polycv.errors import InputError
from polycv.inputs.axis import PLAIN_AXIS
from polycv.models.bound import show_at_least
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
    label_y,
    legend,
    set_up,
)
from polycv.plotting.surfaces import draw_slice, usual_slice

# Points are thinned to one in each cell of this grid, which is finer than a marker.
POINT_GRID = 240, 180
# The opacity of each band. They overlap, so the inner one looks darker.
BANDS: dict[IntervalKind, float] = {"prediction": 0.12, "confidence": 0.25}
# More points than this get no error bars, which would hide them.
MAX_BARS = 300
# The axis of y grows by at most this share of its range on each side, to show a band.
MAX_BAND_ROOM = 0.3
BAND_MARGIN = 0.02


def draw_fit(view: ModelView, axes: Axes) -> None:
    """Draw the curve with its points and bands, or what stands for that with several x."""
    if isinstance(view, SurfaceView) and (places := usual_slice(view)):
        draw_slice(view, places, axes)
    elif view.marks is None:
        _against_fitted(view, axes)
    else:
        x, show = draw_points(view, axes)
        axes.plot(show(x), view.predict(x), color=CURVE)
        for kind, opacity in BANDS.items():
            if (band := view.band(x, kind)) is not None:
                lower, upper = _make_room(axes, band) if view.data is not None else band
                name = f"95% {kind}"
                axes.fill_between(
                    show(x), lower, upper, color=CURVE, alpha=opacity, lw=0, label=name
                )
        if axes.get_legend_handles_labels()[0]:
            axes.legend(framealpha=0.6, fontsize="small")
        axes.set_title("Fit", size="medium")


def _make_room(axes: Axes, band: tuple[Floats, Floats]) -> Floats:
    """Widen the axis of y to show a band, unless that runs far off. Return it cut to the panel."""
    scale = axes.yaxis.get_transform()
    if axes.get_yscale() != "function":  # such an axis cannot go on for ever
        low, high = scale.transform(np.array(axes.get_ylim()))
        room, margin = MAX_BAND_ROOM * (high - low), BAND_MARGIN * (high - low)
        ends = scale.transform(np.concatenate(band))
        low = max(np.fmin.reduce(ends - margin, initial=low), low - room)
        high = min(np.fmax.reduce(ends + margin, initial=high), high + room)
        axes.set_ylim(*scale.inverted().transform(np.array([low, high])))
    return np.clip(band, *axes.get_ylim())


def draw_points(view: ModelView, axes: Axes) -> tuple[Floats, Show]:
    """Draw a view's points on axes that suit them. Return x for a curve, and how to show it."""
    assert view.marks is not None
    marks, data, info = view.marks, view.data, view.info
    if data is None:
        show = set_up(axes, info, marks, view.predict(marks))
    else:
        # A reciprocal axis ends at infinity, so it is used only if it has room for the bars too.
        y = data.y[0]
        if info.y_scale.name == "reciprocal" and data.sigma is not None:
            y = np.append(y - data.sigma, y + data.sigma)
        show = set_up(axes, info, np.append(data.x, marks[[0, -1]]), y)
        marks = np.union1d(marks, [data.x.min(), data.x.max()])
        _error_bars(view, axes, show)
        _scatter(axes, data.x, data.y[0], view.outliers, show)
    label_y(axes, info)
    return fill_in(axes, marks, CURVE_STEPS // len(marks) + 8), show


def _error_bars(view: ModelView, axes: Axes, show: Show) -> None:
    """Draw one sigma either side of each point, if the caller gave it or the points are counts."""
    data, noise = view.data, view.info.noise
    if data is None or view.fitted is None or len(data) > MAX_BARS:
        return
    x, y, sigma, possible = data.x, data.y[0], data.sigma, (-np.inf, np.inf)
    if noise is not None and noise.is_of_counts:
        sigma = noise.sigma(x, view.fitted) * (1.0 if sigma is None else sigma)
        possible = 0.0, noise.highest_count
    if sigma is not None:
        ends = np.clip([y - sigma, y + sigma], *possible)
        _bars(axes, np.array([x, x]), ends, show)
    if data.sigma_x is not None:
        _bars(axes, np.array([x - data.sigma_x, x + data.sigma_x]), np.array([y, y]), show)


def _bars(axes: Axes, x: Floats, y: Floats, show: Show) -> None:
    """Draw bars whose ends are (2, bars), as one line that a NaN breaks after each.

    Matplotlib's `errorbar` cannot add durations to dates, and its `vlines` misjudge the limits of
    an axis with a scale.
    """
    x, y = np.vstack((x, x[1])), np.vstack((y, np.full(y.shape[1], np.nan)))
    axes.plot(show(x.T.ravel()), y.T.ravel(), color=POINTS, lw=0.8, zorder=1, gid="error bars")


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


def draw_residuals(view: ModelView, axes: Axes) -> None:
    """Draw the residuals against x, or against the fitted values if there are several x."""
    assert view.data is not None
    assert view.fitted is not None
    residuals, name = view.residuals()
    x, info = view.data.x, view.info
    if view.marks is None:
        x, names = view.fitted, ("fitted value", info.names[1])
        info = attrs.evolve(info, axis=PLAIN_AXIS, names=names, x_scale=info.y_scale)
    if (finite := np.isfinite(residuals)).any():
        _scatter(axes, x, residuals, view.outliers, set_up(axes, info, x[finite]))
    axes.axhline(0, color=CURVE, lw=1)
    axes.set_ylabel(name)
    axes.set_title("Residuals", size="medium")


def draw_stated_error(view: ModelView, axes: Axes) -> None:
    """Draw an approximation's error between the lines of the error that it states."""
    data, fitted, bound = view.data, view.fitted, view.bound
    assert data is not None
    assert fitted is not None
    assert bound is not None
    order = np.argsort(data.x)
    show = set_up(axes, view.info, data.x)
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
    label(axes, "Measured against predicted", "fitted value", "")
    label_y(axes, view.info)
