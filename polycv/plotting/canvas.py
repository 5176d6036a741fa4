"""Making figures that show once, and do not pile up."""

import textwrap
from collections.abc import Sequence

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.registry import BackendFilter, backend_registry
from matplotlib.figure import Figure

# The width and height of a panel, in inches.
PANEL_SIZE = 4.4, 3.6
# A caption has about this many characters to the inch.
CAPTION_CHARACTERS = 15
# Each of its lines takes this many inches.
CAPTION_LINE = 0.15


class _ShownOnce(Figure):
    """A notebook draws a cell's value, and then each figure that is still open."""

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        if "inline" in pyplot.get_backend():
            pyplot.close(self)
        return {}


def new_figure(panels: int) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of `panels`. pyplot keeps it only if it has a way to show it."""
    size = PANEL_SIZE[0] * panels + (1 if panels == 1 else 0), PANEL_SIZE[1]
    file_backends = backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)  # type: ignore[no-untyped-call]
    if pyplot.get_backend().lower() in file_backends:
        figure: Figure = _ShownOnce(figsize=size, layout="constrained")
        FigureCanvasAgg(figure)
    else:
        figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def caption(figure: Figure, notes: Sequence[object]) -> None:
    """Write `notes` under the panels, and make room for them."""
    width = int(figure.get_figwidth() * CAPTION_CHARACTERS)
    if lines := [line for note in notes for line in textwrap.wrap(str(note), width)]:
        figure.set_figheight(figure.get_figheight() + CAPTION_LINE * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size="small", parse_math=False)
