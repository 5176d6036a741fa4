"""Minimising any function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import attrs
from numpy.typing import ArrayLike

from polycv.api.progress import progress_bar
from polycv.core.arrays import EPSILON, Floats
from polycv.errors import InputError
from polycv.inputs.arrays import Numbers, Scalar
from polycv.inputs.options import read_flag, read_fraction, read_integer
from polycv.inputs.ranges import (
    GRID_LIMIT,
    by_position,
    check_callable,
    keys_of,
    read_bounds,
    read_grid,
    read_point,
    read_ranges,
    read_steps,
)
from polycv.models.formula.spec import NamedRanges, Precision, Start
from polycv.search.grid import search_grid
from polycv.search.minimum import Minimum, Objective
from polycv.search.nelder_mead import TOLERANCE, minimise


def grid_search(
    f: Callable[[Floats], Any],
    ranges: NamedRanges,
    precision: Precision,
    *,
    log: bool | Sequence[bool] = False,
    vectorized: bool = False,
    progress: bool = False,
    limit: SupportsIndex = GRID_LIMIT,
) -> Minimum:
    """Evaluate `f` on a grid, and return its lowest point.

    Parameters
    ----------
    f : callable
        Takes a 1-D array of parameters, and returns a number. NaN counts as the worst value.
    ranges : sequence or mapping of (low, high)
        A finite range for each parameter, in order or by name. ``(4, 4)`` holds one at 4.
    precision : int or sequence of int
        How many evenly spaced values each range gets, ends included.
    log : bool or sequence of bool, default False
        Whether the values are evenly spaced in their logarithms.
    vectorized : bool, default False
        Whether `f` takes an array (parameters, points), and returns a value for each point.
    progress : bool, default False
        Whether to show a progress bar. It needs the extra `progress`.
    limit : int, default 100_000_000
        The largest grid that is accepted.

    Returns
    -------
    Minimum
        The lowest `point` of the grid, and its `value`.

    Raises
    ------
    InputError
        If the grid has more than `limit` points, or `f` is not finite at any of them.

    Examples
    --------
    >>> grid_search(lambda p: (p[0] - 263) ** 2 + abs(p[1]), [(200, 400), (-1, 1)], 201).point
    array([263.,   0.])
    """
    check_callable(f)
    names = tuple(keys_of(ranges))
    ends = read_ranges(by_position(ranges, names), "ranges", names)
    grid = read_grid(ends, precision, log, limit)
    vectorized = read_flag(vectorized, "vectorized")
    with progress_bar(progress, grid.size, "points") as advance:
        return attrs.evolve(search_grid(f, grid, vectorized, advance), names=names)


def nelder_mead(
    f: Objective,
    start: Scalar | Start,
    *,
    bounds: NamedRanges | None = None,
    step: Scalar | Numbers | ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    max_evaluations: SupportsIndex | None = None,
    trace: bool = False,
) -> Minimum:
    """Minimise `f`, which takes a 1-D array, by the simplex method with restarts.

    A run ends when the simplex's shortest edge is below `tolerance`, relative to each parameter's
    scale. The search has converged only when restarts in new directions gain nothing.

    Parameters
    ----------
    f : callable
        Takes a 1-D array of parameters, and returns a number. NaN counts as the worst value.
    start : float, array_like or mapping
        The first point, in order or by name. Names label a plot.
    bounds : sequence or mapping of (low, high), optional
        Limits for each parameter, with None for an open end. ``(4, 4)`` holds one at 4.
    step : float or array_like, optional
        The first simplex's edge along each axis. By default it is sized by probing `f`.
    tolerance : float, default 1e-10
        The relative length of edge at which a run ends.
    max_evaluations : int, optional
        The most calls of `f`. By default, 20,000 for each parameter.
    trace : bool, default False
        Whether to keep each `Step`.

    Returns
    -------
    Minimum
        A search that fails is no error: `converged` is False, and `reason` says why.

    Raises
    ------
    InputError
        If `start` is not finite, or lies outside `bounds`.

    Examples
    --------
    >>> nelder_mead(lambda p: (p[0] - 0.1) ** 2, [3], bounds=[(0, 5)]).point.round(8)
    array([0.1])
    """
    check_callable(f)
    names = tuple(keys_of(start))
    point = read_point(by_position(start, names), "start")
    box = read_bounds(by_position(bounds, names, (None, None)), point, names=names)
    steps = None if step is None else read_steps(step, point, box)
    if (tolerance := read_fraction(tolerance, "tolerance")) < 4 * EPSILON:
        raise InputError(
            f"tolerance={tolerance:g} is below what float64 resolves; use 1e-15 or more"
        )
    limit = None if max_evaluations is None else read_integer(max_evaluations, "max_evaluations", 1)
    found = minimise(f, point, box, steps, tolerance, limit, read_flag(trace, "trace"))
    return attrs.evolve(found, names=names)
