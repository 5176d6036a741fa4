"""Choosing a degree for each of many curves."""

from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np

from polycv.api.select import read_method
from polycv.api.solvers import DEFAULT_SOLVER
from polycv.core.arrays import blocks
from polycv.core.crossval.many import batch_size, select_batch
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import DEFAULT_TOP_DEGREE
from polycv.core.record import read_only
from polycv.errors import InputError, NumericalError
from polycv.inputs.arrays import Scalar, Table, Values
from polycv.inputs.options import read_flag
from polycv.inputs.points import Missing
from polycv.inputs.tables import gap_groups, read_curves
from polycv.plans.splitters import FoldsLike, blank_rows, read_folds
from polycv.results.each import Group, Selections
from polycv.results.info import DataInfo
from polycv.solver import Solver, StackedSolver


def select_each(
    x: Values,
    Y: Table,
    degrees: Iterable[SupportsIndex] | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "paired",
    sigma: Scalar | Values | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    missing: Missing = "raise",
    solver: str | Solver | StackedSolver = DEFAULT_SOLVER,
) -> Selections:
    """Do `select_degree` for each column of `Y`, sharing the work that depends only on `x`.

    `Y` is an array or a frame of shape (points, curves), and `sigma` has one value per point.

    >>> select_each(range(20), [[3, 2 * x, x**3] for x in range(20)]).degree.tolist()
    [0, 1, 3]
    """
    method = read_method(degrees, rule, through_origin, solver)
    curves, shared = read_curves(x, Y, sigma, missing, method.through_origin, blank_rows(folds))
    info = DataInfo.of(shared, read_flag(absolute_sigma, "absolute_sigma"))
    plan = read_folds(folds, shared.rows.count)

    candidates = method.degrees or tuple(range(method.through_origin, DEFAULT_TOP_DEGREE + 1))
    degree, dropped, group_of = np.empty((3, len(curves.y)), dtype=np.intp)
    scores, errors = np.full((2, len(curves.y), len(candidates)), np.inf)
    fitted = np.empty(curves.y.shape[::-1])
    groups: list[Group] = []
    width = 0
    for members, rows in gap_groups(curves, shared.rows):
        dropped[members], group_of[members] = rows.dropped, len(groups)
        try:
            if rows.dropped == rows.count:
                raise InputError("every row has a missing value; remove the curve")
            parts = plan.split(curves.dataset(members[:1], rows.kept), rows)
            for block in blocks(len(members), batch_size(curves.y.size, parts)):
                some = members[block]
                batch = select_batch(curves.dataset(some, rows.kept), parts, method)
                cells = some[:, None], [candidates.index(d) for d in batch.candidates]
                degree[some], scores[cells], errors[cells] = (
                    batch.degrees,
                    batch.scores,
                    batch.errors,
                )
                batch.predict(curves.x, fitted, some)
        except (InputError, NumericalError) as error:
            raise type(error)(f"curve {curves.names[members[0]]!r} of Y: {error}") from None
        groups.append(Group(rows.kept, tuple(parts)))
        width = max(width, len(batch.candidates))
    fitted[np.isnan(curves.x)] = np.nan
    return Selections(
        degree,
        candidates[:width],
        read_only(scores[:, :width]),
        read_only(errors[:, :width]),
        read_only(fitted),
        dropped,
        curves,
        tuple(groups),
        group_of,
        method,
        plan,
        info,
    )
