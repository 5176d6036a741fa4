"""A slice through a surface."""

import numpy as np
from matplotlib.axes import Axes

from polycv.core.arrays import thinned
from polycv.models.surface.model import SurfaceView
from polycv.plotting.axes import CHOSEN, SHOWN_POINTS, label, shown_x

# A surface is evaluated at this many values along each axis.
SURFACE_STEPS = 61
CONTOURS = 12


def has_slice(view: SurfaceView) -> bool:
    """Whether exactly two columns are curved, and both vary."""
    curved = [view.features.columns[place] for place in view.features.layout.curved]
    return len(curved) == 2 and all(column.low < column.high for column in curved)


def draw_slice(view: SurfaceView, axes: Axes) -> None:
    """Draw the surface over its two curved columns, with any others at their reference values."""
    features = view.features
    places = list(features.layout.curved)
    columns = [features.columns[place] for place in places]
    steps = [np.linspace(column.low, column.high, SURFACE_STEPS) for column in columns]
    rows = np.repeat(features.reference[:, None], SURFACE_STEPS**2, axis=1)
    rows[places] = np.reshape(np.meshgrid(*steps), (2, -1))
    across, up = shown_x(columns[0].axis, steps[0]), shown_x(columns[1].axis, steps[1])
    heights = view.predict(rows).reshape(SURFACE_STEPS, -1)
    filled = axes.contourf(across(steps[0]), up(steps[1]), heights, CONTOURS)
    axes.figure.colorbar(filled, ax=axes)
    if view.data is not None:
        x = view.data.x[places]
        some, aside = x[:, thinned(x.shape[1], SHOWN_POINTS)], x[:, view.outliers]
        axes.plot(across(some[0]), up(some[1]), "o", ms=3, mfc="w", mec="k", mew=0.4, clip_on=False)
        axes.plot(across(aside[0]), up(aside[1]), "o", ms=8, mfc="none", mec=CHOSEN)
    held = [
        f"{column.name} {column.categories[0] if column.categories else 'at mid-range'}"
        for column in features.columns
        if column not in columns
    ]
    label(axes, ", ".join([view.info.names[1], *held]), *(column.name for column in columns))
