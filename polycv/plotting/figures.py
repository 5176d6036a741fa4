"""A result's panels on one figure, with its notes beneath them."""

import textwrap
from collections.abc import Sequence

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.registry import BackendFilter, backend_registry
from matplotlib.figure import Figure

from polycv.errors import InputTypeError
from polycv.inputs.options import check_choice
from polycv.plotting.panels import panels_of
from polycv.plotting.surfaces import slice_panel

# The width and height of a panel, in inches.
PANEL_SIZE = 4.4, 3.6
# A caption has about this many characters to the inch.
CAPTION_CHARACTERS = 15
# The height of a line of the caption, in inches.
CAPTION_LINE = 0.15


def draw(result: object, panel: object, axes: object, columns: object = None) -> Figure:
    """Draw all the panels of `result`, or the one named, on a new figure or the given `axes`."""
    panels = panels_of(result)
    if columns is not None:
        panels["fit"] = slice_panel(result, columns)
    if panel is not None:
        check_choice(panel, "panel", panels)
        panels = {str(panel): panels[str(panel)]}
    if axes is None:
        figure = _new_figure(len(panels))
        for place, draw_panel in enumerate(panels.values(), start=1):
            draw_panel(figure.add_subplot(1, len(panels), place))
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


def _new_figure(panels: int) -> Figure:
    """Return a figure for a row of `panels`. pyplot keeps it only if it has a way to show it."""
    size = PANEL_SIZE[0] * panels + (1 if panels == 1 else 0), PANEL_SIZE[1]
    file_backends = backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)  # type: ignore[no-untyped-call]
    if pyplot.get_backend().lower() in file_backends:
        return FigureCanvasAgg(_ShownOnce(figsize=size, layout="constrained")).figure
    return pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)


def _caption(figure: Figure, notes: Sequence[object]) -> None:
    """Write `notes` under the panels, and make room for them."""
    width = int(figure.get_figwidth() * CAPTION_CHARACTERS)
    if lines := [line for note in notes for line in textwrap.wrap(str(note), width)]:
        figure.set_figheight(figure.get_figheight() + CAPTION_LINE * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size="small", parse_math=False)
