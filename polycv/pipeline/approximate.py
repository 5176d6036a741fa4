"""From a table or a function to the polynomial of the lowest degree that meets a stated error."""

import math
from collections.abc import Callable
from functools import partial
from typing import get_args

import attrs
import numpy as np

from polycv.core.arrays import ROUNDING, Floats, blocks, ceil_div
from polycv.core.dataset import Dataset
from polycv.errors import InputError, NumericalError
from polycv.export.rounding import Arithmetic, rounding_bound
from polycv.inputs.points import Points
from polycv.models.bound import ErrorBound, show_at_least
from polycv.models.info import DataInfo, FitContext, Note
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.minimax.exchange import Attempt
from polycv.models.polynomial.minimax.targets import Continuous, Tabulated
from polycv.models.polynomial.model import Polynomial
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare

# Beyond this degree, pieces or another scale serve better than one polynomial.
HIGHEST_DEGREE = 40
# A function touches zero if it dips to this share of its values at the grid's points on both sides.
ZERO_SHARE = 1e-8
# A plot keeps the lowest and the highest error in each of this many runs of rows.
OUTLINE_RUNS = 1000
# Between two rows, a smooth table stays within this many of its nearby steps of their mean.
MAX_SWING_STEPS = 1.5
NO_RELATIVE_ERROR = "where a relative error has no meaning"


@attrs.frozen
class Goal:
    """The largest error to allow, or else the degree."""

    max_error: float | None
    degree: int | None
    relative: bool


@np.errstate(all="ignore")
def approximate_points(
    points: Points, function: Callable[[Floats], Floats] | None, goal: Goal, options: FitOptions
) -> Polynomial:
    """Approximate the `points`, or else a `function` between the two of them."""
    info = prepare(points, options)[1]
    if function is None:
        target = Tabulated(points.data.x, points.data.y[0], info.x_scale, goal.relative)
        _check_table(target, points, info, goal.max_error)
    else:
        target = Continuous.of(function, points.data.x, info.x_scale, goal.relative)
        _check_function(target, info)
    if goal.degree is not None:
        attempt, rows = _at_degree(target, goal.degree)
    else:
        assert goal.max_error is not None
        attempt, rows = _lowest_degree(target, goal.max_error)
    return _model(attempt, rows, info, goal.max_error)


def _check_table(table: Tabulated, points: Points, info: DataInfo, max_error: float | None) -> None:
    if table.relative and not table.y.all():
        row = points.rows.numbers(np.flatnonzero(table.y == 0))[0]
        raise InputError(
            f"y at row {row} is 0, {NO_RELATIVE_ERROR}; remove that row, or pass relative=False"
        )
    worst = table.levels.floor.argmax()
    floor = table.levels.floor[worst]
    rows = f"the rows at x = {info.show_x(table.scale.back(table.levels.x[[worst]]).item())}"
    if table.relative and floor >= 1:
        raise InputError(f"{rows} have y of both signs, {NO_RELATIVE_ERROR}; pass relative=False")
    if max_error is not None and floor >= max_error:
        raise InputError(
            f"{rows} differ, so the best that any curve can reach is {floor:.5g}; pass a max_error "
            "above that, or average the rows at each x"
        )


def _check_function(grid: Continuous, info: DataInfo) -> None:
    """Refuse a relative error for a function that crosses or touches zero."""
    if not grid.relative:
        return
    fine = grid.with_peaks(lambda rows: -np.abs(rows.y))
    after = np.searchsorted(grid.x, fine.x)
    beside = np.minimum(grid.units[after], grid.units[np.maximum(after - 1, 0)])
    is_zero = (fine.units <= ZERO_SHARE * beside) | (np.sign(fine.y) != np.sign(fine.y[0]))
    if is_zero.any():
        raise InputError(
            f"the function y is 0 at or near x = {info.show_x(fine.x[is_zero.argmax()])}, "
            f"{NO_RELATIVE_ERROR}; keep the range clear of it, divide the zero out as in "
            "sin(x)/x, or pass relative=False"
        )


def _at_degree(target: Tabulated, degree: int) -> tuple[Attempt, Tabulated]:
    if degree >= (count := len(target.levels)):
        raise InputError(
            f"degree {degree} needs {degree + 1} distinct x values, but there are only {count}; "
            f"use a degree up to {count - 1}"
        )
    attempt, rows = target.approximate(degree)
    if not math.isfinite(attempt.error):
        raise NumericalError("the polynomial is too large for float64; rescale x or y")
    return attempt, rows


def _lowest_degree(target: Tabulated, max_error: float) -> tuple[Attempt, Tabulated]:
    """Try each degree in turn, since an even or odd function gains only at every other one."""
    highest = min(HIGHEST_DEGREE, len(target.levels) - 1)
    # A lower bound that is only rounding rules nothing out.
    rounding = ROUNDING * _size(target)
    reached = []
    for degree in range(highest + 1):
        limit = math.inf if degree == highest else max_error + rounding
        attempt, rows = target.approximate(degree, limit)
        if attempt.error <= max_error:
            return attempt, rows
        reached.append(
            attempt.error + rows.unseen_error(attempt.form) if attempt.least <= limit else math.inf
        )
    best = int(np.argmin(np.nan_to_num(reached, nan=math.inf)))
    remedy = "split the range into pieces, or try another x_scale"
    if reached[best] <= rounding:
        remedy = "as float64 itself rounds by about that much"
    raise InputError(
        f"no degree up to {highest} is within max_error={max_error:g}; the best is "
        f"{show_at_least(reached[best])}, at degree {best}; allow a larger error, {remedy}"
    )


def _model(attempt: Attempt, rows: Tabulated, info: DataInfo, asked: float | None) -> Polynomial:
    form = attempt.form
    width = len(form.coefficients)
    fit = Fit(
        form.basis,
        form.coefficients,
        form.remainders,
        root=np.zeros((width, width)),
        residual_norm=0.0,
        total_norm=0.0,
        count=len(rows.x),
        low=rows.levels.x.item(0),
        high=rows.levels.x.item(-1),
    )
    unseen = rows.unseen_error(form)
    bound = ErrorBound(
        error=min(attempt.error + unseen, asked or math.inf),
        asked=asked,
        relative=rows.relative,
        everywhere=isinstance(rows, Continuous),
        size=_size(rows),
        in_source=partial(_errors_in_source, Polynomial(fit, FitContext(info)), rows, unseen),
        outline=_outline(rows, fit),
    )
    notes = () if bound.everywhere else _notes_on_swings(rows, fit, info, bound.error)
    return Polynomial(fit, FitContext(info, notes=notes, bound=bound))


def _notes_on_swings(rows: Tabulated, fit: Fit, info: DataInfo, error: float) -> tuple[Note, ...]:
    """Note a curve that leaves its table midway between two rows, where nothing holds it."""
    levels = rows.levels
    if len(levels) < 2:
        return ()
    middles = levels.x[:-1] + np.diff(levels.x) / 2
    steps = np.pad(np.abs(np.diff(levels.aim)), 1)
    nearby = np.maximum.reduce([steps[:-2], steps[1:-1], steps[2:]])
    slack = (error + ROUNDING * _size(rows)) * np.maximum(levels.over[:-1], levels.over[1:])
    values = fit(middles)
    swings = np.abs(values - levels.aim[:-1] - np.diff(levels.aim) / 2)
    excess = swings - MAX_SWING_STEPS * (nearby + slack)
    if excess[worst := excess.argmax()] <= 0:
        return ()
    where = info.show_x(rows.scale.back(middles[[worst]]).item())
    message = (
        f"The error holds only at the rows. At x = {where} the curve gives {values[worst]:.4g}, "
        f"between rows of {levels.aim[worst]:.4g} and {levels.aim[worst + 1]:.4g}. Add rows, allow "
        "a larger error, or try another x_scale."
    )
    return (Note("swings", message),)


def _errors_in_source(model: Polynomial, rows: Tabulated, unseen: float) -> tuple[float, ...]:
    """Return the largest error that source code can have, in each kind of arithmetic."""
    program = model._program()[0]
    errors = rows.errors(model._fit) + unseen
    return tuple(
        float((errors + rounding_bound(program, rows.x, arithmetic) / rows.units).max())
        for arithmetic in get_args(Arithmetic)
    )


def _outline(rows: Tabulated, fit: Fit) -> Dataset:
    """Return enough rows, in the order of x, to draw the error with all its peaks."""
    order = np.argsort(rows.x)
    if len(order) > 2 * OUTLINE_RUNS:
        errors = ((fit(rows.scale.forward(rows.x)) - rows.y) / rows.units)[order]
        runs = blocks(len(order), ceil_div(len(order), OUTLINE_RUNS))
        ends = [run.start + find(errors[run]) for run in runs for find in (np.argmin, np.argmax)]
        order = order[np.unique([0, *ends, len(order) - 1])]
    return Dataset(rows.x[order], rows.y[order])


def _size(rows: Tabulated) -> float:
    """Return the largest |y|, in the units of the error."""
    return 1.0 if rows.relative else float(np.abs(rows.y).max())
