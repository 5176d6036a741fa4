"""The Jacobians of many curves at their minima, and the standard errors that follow."""

from typing import NamedTuple

import numpy as np

from polycv.core.arrays import EPSILON, Flags, Floats, subdivide
from polycv.models.formula.many.stack import Stack
from polycv.models.formula.search.batch import Batch, column_dots
from polycv.models.formula.search.doubts import (
    LEAST_NOISE,
    MAX_ERROR_REACHES,
    POLE_STEPS,
    SUSPECT_EXCURSION,
    find_pole,
    undetermined,
)
from polycv.models.formula.search.jacobian import (
    MAX_QUICK_BEND,
    MIN_QUICK_MOVE,
    MIN_QUICK_STRENGTH,
    QUICK_STEP,
    Linearisation,
)
from polycv.models.formula.search.local import LocalMinimum
from polycv.models.formula.search.problem import MARKS

# A difference whose step was too long or too short is tried with this many steps in all.
STEP_TRIES = 3
# Each such try changes the step by this factor.
STEP_FACTOR = 30.0


class Slopes(NamedTuple):
    """What a `Linearisation` tells of the free parameters, with a first axis for the curve."""

    root: Floats
    errors: Floats
    steps: Floats
    undetermined: Flags


def linearise(stack: Stack, points: Floats) -> Slopes:
    """Take quick differences on all the curves, and careful ones on each that needs them."""
    count, batch = len(points), stack.batch
    [values] = batch.values(points)
    found = [_differences(batch, points, values, i) for i in range(count)]
    slopes, steps, reaches = (np.array(each) for each in zip(*found, strict=True))
    lengths = np.sqrt(column_dots(slopes, slopes))
    is_quick = ((reaches > 0) & (lengths > 0) & (lengths < np.inf)).all(axis=0)
    unit_columns = np.where(is_quick, slopes / lengths[:, None], 0.0)
    triangles = np.asarray(np.linalg.qr(unit_columns.T, mode="r"))
    is_quick &= (np.abs(triangles.diagonal(axis1=1, axis2=2)) > MIN_QUICK_STRENGTH).all(axis=1)
    triangles[~is_quick] = np.eye(count)
    inverse = np.linalg.inv(triangles)
    # The least singular value is at least one over the Frobenius norm of the inverse.
    is_quick &= np.linalg.norm(inverse, axis=(1, 2)) < 1 / MIN_QUICK_STRENGTH
    root = inverse / lengths.T[..., None]
    errors = np.linalg.norm(inverse, axis=2) / lengths.T
    residuals = values - batch.y
    noise = np.maximum(np.sqrt(column_dots(residuals, residuals) / stack.dof), LEAST_NOISE)
    is_lost = ~(errors * noise[:, None] <= MAX_ERROR_REACHES * reaches.T)
    result = Slopes(root, errors, steps.T.copy(), is_lost)
    for member in np.flatnonzero(~is_quick).tolist():
        for array, own in zip(result, _alone(stack, member, points[:, member].copy()), strict=True):
            array[member] = own
    return result


def _differences(batch: Batch, points: Floats, values: Floats, i: int) -> tuple[Floats, ...]:
    """Return the slopes in parameter `i`, their steps, and their reaches, or 0 if none served."""
    low, high = batch.problem.bounds[i]
    sizes = np.sqrt(column_dots(values, values))
    steps = QUICK_STEP * np.abs(points[i])
    slopes, reaches, live = np.zeros(values.shape), np.zeros(len(steps)), np.arange(len(steps))
    for _ in range(STEP_TRIES):
        here = points.take(live, axis=1)
        step = (here[i] + steps[live]) - here[i]
        both = (here[i] + np.array([-step, step])[:, None]).clip(low, high)
        before, after = batch.take(live).values([*here[:i], both, *here[i + 1 :]])
        moves, bends = (after - before) / 2, after + before - 2 * values.take(live, axis=1)
        move, bend = np.sqrt(column_dots(moves, moves)), np.sqrt(column_dots(bends, bends))
        is_long, is_short = ~(bend <= MAX_QUICK_BEND * move), ~(move > MIN_QUICK_MOVE * sizes[live])
        is_good = ~is_long & ~is_short & (both[0, 0] > low) & (both[1, 0] < high)
        slopes[:, live] = moves / step
        reaches[live] = np.where(is_good, step * move / np.maximum(bend, EPSILON * move), 0.0)
        steps[live] = step * np.select([is_good, is_short], [1, STEP_FACTOR], 1 / STEP_FACTOR)
        if not len(live := live[~is_good]):
            break
    return slopes, steps, reaches


def _alone(stack: Stack, member: int, point: Floats) -> Slopes:
    problem, count = stack.problem(member), len(point)
    root = np.zeros((count, count))
    residuals, sse = problem.residuals(point)
    if sse == np.inf:
        return Slopes(root, np.full(count, np.inf), np.zeros(count), np.zeros(count, dtype=bool))
    found = Linearisation.at(problem, point, residuals)
    root[:, : found.root.shape[1]] = found.root
    is_lost = undetermined(LocalMinimum(point, residuals, sse, found, True), is_final=True)
    return Slopes(root, found.errors, found.steps, is_lost)


def find_poles(stack: Stack, points: Floats) -> Floats:
    """Return an x at which each curve is infinite, or NaN. Only suspects are looked at closely."""
    poles, batch = np.full(len(stack), np.nan), stack.batch
    if not batch.has_one_column:
        return poles
    x = stack.in_order(stack.first_column)
    last = stack.counts - 1 if batch.has_own_x else np.array([len(x) - 1])
    ranks = np.linspace(0, last, min(MARKS, len(x))).round().astype(np.intp)
    between = subdivide(np.take_along_axis(x, ranks, axis=0).T, POLE_STEPS).T.copy()
    shaped = np.zeros((len(between), 1))
    [values] = Batch(batch.problem, between, shaped, shaped + 1, True, None, True).values(points)
    y = stack.data.y[stack.curves]
    low, high = y.min(axis=1), y.max(axis=1)
    middle = low / 2 + high / 2
    excursions = np.fmax(np.fmax.reduce(values) - middle, middle - np.fmin.reduce(values))
    for member in np.flatnonzero(excursions > SUSPECT_EXCURSION * (high - low)).tolist():
        if (pole := find_pole(stack.problem(member), points[:, member])) is not None:
            poles[member] = pole
    return poles
