"""Choosing a degree for each of many curves."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.select import read_method
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.arrays import blocks
from polycv.core.crossval.rules import Rule
from polycv.core.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.core.record import read_only
from polycv.errors import InputError, NumericalError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.options import Degrees, read_flag
from polycv.inputs.points import Missing
from polycv.inputs.tables import gap_groups, read_curves
from polycv.inputs.treatment import Treatment
from polycv.pipeline.kinds import PolynomialKind
from polycv.pipeline.prepare import prepare
from polycv.pipeline.run import run_in_memory
from polycv.plans.arrangement import arrange
from polycv.plans.splitters import FoldsLike, blank_rows, read_folds
from polycv.results.each import Batch, Selections

# A curve in flight needs about 4,000 numbers. Taking one for so many values of Y keeps that to
# half the size of Y.
VALUES_PER_CURVE = 8000
# Fewer curves at once would not repay the fixed cost of a batch.
MIN_BATCH_CURVES = 64
# With more curves at once NumPy's BLAS and SciPy's both start threads, which then compete.
MAX_BATCH_CURVES = 160


def select_each(
    x: Values | ArrayLike,
    Y: Table | ArrayLike,
    degrees: Degrees | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selections:
    """Do `select_degree` for each column of `Y`, sharing the work that depends only on `x`.

    `Y` is an array or a frame of shape (points, curves), and `sigma` has one value per point.

    >>> select_each(range(20), [[3, 2 * x, x**3] for x in range(20)]).degree.tolist()
    [0, 1, 3]
    """
    method = read_method(degrees, rule, through_origin, solver)
    curves, shared = read_curves(x, Y, sigma, missing, through_origin, blank_rows(folds))
    info = prepare(shared, Treatment(read_flag(absolute_sigma, "absolute_sigma")))[1]
    plan = read_folds(folds, shared.rows.count)

    candidates = method.degrees or tuple(range(method.terms.lowest_degree, DEFAULT_TOP_DEGREE + 1))
    degree, dropped, batch_of = np.empty((3, len(curves.y)), dtype=np.intp)
    scores, errors = np.full((2, len(curves.y), len(candidates)), np.inf)
    batches: list[Batch] = []
    width = 0
    for members, rows in gap_groups(curves, shared.rows):
        dropped[members] = rows.dropped
        try:
            if rows.dropped == rows.count:
                raise InputError("every row has a missing value; remove the curve")
            size = min(max(curves.y.size // VALUES_PER_CURVE, MIN_BATCH_CURVES), MAX_BATCH_CURVES)
            for block in blocks(len(members), size):
                arranged = arrange(curves.dataset(members[block], rows.kept), rows, plan)
                for run in run_in_memory(arranged, method, PolynomialKind()):
                    some, selected = members[block][run.outcome.curves], run.outcome.selected
                    found = selected.scores
                    cells = some[:, None], [candidates.index(d) for d in found.labels]
                    degree[some], batch_of[some] = selected.fitted.degrees, len(batches)
                    scores[some] = errors[some] = np.inf
                    scores[cells] = found.unscaled(found.mean)
                    errors[cells] = found.unscaled(selected.evidence.errors)
                    batches.append(Batch(some, rows, run))
                    width = max(width, len(found.labels))
        except (InputError, NumericalError) as error:
            raise type(error)(f"curve {curves.names[members[0]]!r} of Y: {error}") from None
    return Selections(
        degree,
        candidates[:width],
        read_only(scores[:, :width]),
        read_only(errors[:, :width]),
        dropped,
        curves,
        tuple(batches),
        batch_of,
        method,
        info,
    )
