"""`select_degree` for data larger than memory. It needs the extra `dask`."""

from __future__ import annotations

import reprlib
from typing import Any, Protocol, SupportsIndex

import attrs
import numpy as np

from polycv.api.select import read_method
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.crossval.adapt import Outcome
from polycv.core.crossval.dependence import Dependence
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import select
from polycv.core.folds.default import DEFAULT_FOLDS
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Ordered
from polycv.core.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.dask.columns import cut_alike
from polycv.dask.partitions import Reader
from polycv.dask.source import Partitioned, survey
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar
from polycv.inputs.options import Degrees, check_choice, read_flag
from polycv.inputs.points import Missing, names_of, read_points
from polycv.plans.plans import Hashed, check_enough
from polycv.results.info import DataInfo
from polycv.results.run import Run
from polycv.results.selection import Selection

__all__ = ["Column", "select_degree"]

# Every partition's result holds a factor for each fold.
MAX_FOLDS = 10_000


class Column(Protocol):
    """A Dask array, or a column of a Dask DataFrame."""

    def to_delayed(self, optimize_graph: bool = ...) -> Any: ...


def select_degree(
    x: Column,
    y: Column,
    degrees: Degrees | None = None,
    *,
    folds: Hashed | SupportsIndex | None = None,
    rule: Rule = "paired",
    sigma: Scalar | Column | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Do `polycv.select_degree` on Dask arrays or DataFrame columns, normally in two passes.

    `folds` is a `Hashed` plan or its number of folds, and is `Hashed(10)` by default. The result
    holds no rows, so it has no notes on residuals, and its plot shows no points.
    """
    method = read_method(degrees, rule, through_origin, solver)
    check_choice(missing, "missing", ("raise", "drop"))
    absolute_sigma, plan = read_flag(absolute_sigma, "absolute_sigma"), _read_plan(folds)
    top = max(method.degrees or [DEFAULT_TOP_DEGREE])
    reader = Reader(missing, through_origin, top, sigma is not None)
    partitions = cut_alike(x, y, sigma)

    found, starts = survey(reader, partitions)
    total = sum(found.lengths)
    if not found.count:
        raise InputError(f"none of the {total} rows is complete, so there is nothing to fit")
    plan = plan or Hashed(max(min(DEFAULT_FOLDS, found.count), 2))
    check_enough(plan.k, found.count)
    sample = read_points(*reader.columns(found.rows), "drop", through_origin)
    extent = attrs.evolve(sample.data.extent, count=found.count)
    source = Partitioned(
        partitions, starts, reader, sample.axis, sample.data, extent, plan, np.arange(plan.k)
    )
    if total - found.count >= total // plan.k:
        source = source.without_empty_folds()
        check_enough(2, len(source), things="folds with complete rows")

    levels = attrs.evolve(Ordered.of(sample.data).levels(), count=found.count, rows=found.count)
    selected = select(method.family(source), Split((), repr(plan)), rule, levels)
    none, one = np.zeros(1), np.ones(1)
    dependence = Dependence(none, one, none, one, one * found.count - selected.widths)
    run = Run(Outcome(np.arange(1), selected, dependence), method, source)
    # A Dask array's name is that of its task, not of a column.
    names = names_of(*(None if hasattr(column, "chunks") else column for column in (x, y)))
    info = DataInfo(sample.axis, names, reader.weighted, absolute_sigma, total - found.count)
    return Selection.of(run, info, None)


def _read_plan(folds: Any) -> Hashed | None:
    plan = Hashed(folds) if hasattr(folds, "__float__") else folds
    if plan is not None and not isinstance(plan, Hashed):
        raise InputError(
            f"folds={reprlib.repr(folds)} needs every row in one place; use Hashed(k, seed), "
            "which assigns folds from the row number alone"
        )
    if plan is not None and plan.k > MAX_FOLDS:
        raise InputError(
            f"k={plan.k} is too many folds for partitioned data; use up to {MAX_FOLDS}"
        )
    return plan
