"""What a search works on, and what it finds."""

import math
import reprlib
from collections.abc import Callable
from typing import Any, Literal, SupportsFloat, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.errors import InputTypeError

Objective: TypeAlias = Callable[[Floats], SupportsFloat]
Move: TypeAlias = Literal[
    "start", "restart", "reflect", "expand", "contract-outside", "contract-inside", "shrink"
]


@attrs.frozen(eq=False)
class Step(Record):
    """One move of `nelder_mead`, as kept in `Minimum.trace`.

    Attributes
    ----------
    move : str
        "start", "restart", "reflect", "expand", "contract-outside", "contract-inside" or "shrink".
    values : ndarray, shape (parameters + 1,)
        The objective at each vertex of `simplex`, lowest first.

    Examples
    --------
    >>> from polycv import nelder_mead
    >>> nelder_mead(lambda p: p[0] ** 2, [3], step=1, trace=True).trace[0].values
    array([ 9., 16.])
    """

    move: Move
    # Steps share the vertices that they have in common, which are all but one as a rule.
    _vertices: tuple[tuple[float, ...], ...] = attrs.field(repr=False)
    values: Floats

    @property
    def simplex(self) -> Floats:
        """The vertices after the move, one to a row, best first."""
        return np.array(self._vertices)


@attrs.frozen(eq=False)
class SearchView(Record):
    """What a plot needs: the objective, each parameter's (low, high), and which are log-spaced."""

    objective: Objective
    box: Floats
    log: tuple[bool, ...]


@attrs.frozen(eq=False)
class Minimum(Record):
    """The lowest point that a search evaluated.

    Attributes
    ----------
    point : ndarray, shape (parameters,)
        The parameters at which the objective was lowest.
    value : float
        The objective at `point`.
    evaluations : int
        How many points were evaluated.
    converged : bool
        Whether the search ended by its own test of a minimum.
    reason : str
        Why the search ended.
    on_edge : tuple of bool
        Which parameters rest on a bound or an end of their range. A lower point may lie beyond.
    trace : tuple of Step
        Every move of `nelder_mead`, under ``trace=True``.
    names : tuple of str
        The parameters' names, if they were given by name.

    Examples
    --------
    >>> from polycv import grid_search
    >>> found = grid_search(lambda p: (p[0] - 9) ** 2, [(0, 2)], 5)
    >>> found.point, found.on_edge
    (array([2.]), (True,))
    """

    point: Floats
    value: float
    evaluations: int
    converged: bool
    reason: str
    on_edge: tuple[bool, ...]
    trace: tuple[Step, ...] = attrs.field(default=(), repr=False)
    names: tuple[str, ...] = attrs.field(default=(), repr=False)
    # It holds the caller's function, so it is neither compared nor pickled.
    _view: SearchView | None = attrs.field(default=None, repr=False, eq=False)

    def __str__(self) -> str:
        names = self.names or [f"p[{place}]" for place in range(len(self.point))]
        edges = [" (on an edge)" if is_on else "" for is_on in self.on_edge]
        lines = map("  {} = {:.8g}{}".format, names, self.point.tolist(), edges)
        verdict = "Converged" if self.converged else "Not converged"
        ending = f"{verdict} after {self.evaluations:,} evaluations: {self.reason}"
        return "\n".join((f"Lowest value {self.value:.8g}, at", *lines, ending))

    def view(self) -> SearchView | None:
        """Return what a plot needs, unless this was unpickled."""
        return self._view

    def __reduce__(self) -> tuple[Any, ...]:
        constructor, values = super().__reduce__()
        return constructor, values[:-1]


def as_value(result: Any) -> float:
    """Return an objective's result as a float. Whatever is not finite counts as the worst."""
    if not isinstance(result, float):
        array = np.asarray(result)
        if array.size != 1 or array.dtype.kind not in "fiubO" or result is None:
            raise InputTypeError(f"f must return one real number, not {reprlib.repr(result)}")
        result = math.inf if np.ma.is_masked(result) else array.item()
    return value if math.isfinite(value := float(result)) else math.inf
