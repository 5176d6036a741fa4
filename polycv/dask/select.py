"""The entry point for partitioned data."""

from __future__ import annotations

import reprlib
from functools import partial
from typing import Any, Protocol, SupportsIndex

import attrs
import numpy as np

from polycv.api.select import read_method
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.crossval.adapt import Outcome, select_adaptively
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import Family
from polycv.core.folds.default import STRETCHES, describe_levels, with_extrapolating
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.source import Source
from polycv.core.noise.dependence import Dependence
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.dask.columns import cut_alike
from polycv.dask.condensed import condense
from polycv.dask.labelling import ByRowNumber, ByValue
from polycv.dask.partitions import Reader
from polycv.dask.source import Partitioned, survey
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar
from polycv.inputs.options import Degrees, check_choice
from polycv.inputs.plans import Hashed, check_enough
from polycv.inputs.points import Missing, names_of, read_points
from polycv.models.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.pipeline.kinds import PolynomialKind
from polycv.pipeline.options import read_fit_options
from polycv.pipeline.prepare import prepare
from polycv.pipeline.run import Run
from polycv.results.selection import Selection

# Every partition's result holds a factor for each fold.
MAX_FOLDS = 10_000
# Shared errors are worth another pass if they make the variance this many times larger.
MIN_INFLATION = 1.2


class Column(Protocol):
    """A Dask array, or a column of a Dask DataFrame."""

    def to_delayed(self, optimize_graph: bool = ...) -> Any: ...


def select_degree(
    x: Column,
    y: Column,
    degrees: Degrees | None = None,
    *,
    folds: Hashed | SupportsIndex | None = None,
    rule: Rule = "auto",
    sigma: Scalar | Column | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Do `polycv.select_degree` on Dask arrays or DataFrame columns, normally in two passes.

    By default a row's fold depends on its x alone, so neither partitions nor the order of the rows
    matter. `folds` can be a `Hashed` plan or its number of folds. The result holds no rows, so it
    has no notes on single rows, and its plot shows no points.
    """
    method = read_method(degrees, rule, through_origin, solver)
    check_choice(missing, "missing", ("raise", "drop"))
    options = read_fit_options(
        sigma,
        absolute_sigma,
        x_scale,
        y_scale,
        weighting,
        loss,
        through_origin=through_origin,
        no_auto="each scale would cost a pass",
    )
    options.refuse_own_weights("each round of weights would cost a pass over the partitions")
    plan = _read_plan(folds)
    top = max(method.degrees or [DEFAULT_TOP_DEGREE])
    reader = Reader(missing, options, through_origin, top, sigma is not None)
    partitions = cut_alike(x, y, sigma)

    found, starts = survey(reader, partitions)
    total = sum(found.lengths)
    if not found.count:
        raise InputError(f"none of the {total} rows is complete, so there is nothing to fit")
    check_enough(plan.k if plan else 2, found.count)
    points = read_points(*reader.columns(found.rows), "drop", options.needs_zero(through_origin))
    sample, info = prepare(points, options)
    extent = attrs.evolve(sample.extent, count=found.count)
    labelling = ByRowNumber(plan) if plan else ByValue(extent.low, extent.high)
    reader = attrs.evolve(reader, axis=points.axis)
    partitioned = Partitioned(partitions, starts, reader, sample, extent, labelling)

    levels = partitioned.totals.levels.levels(extent)
    source, split = _split(partitioned, levels, plan)
    outcome = select_adaptively(lambda _: method.family(source), split, levels, rule)[-1]
    is_sampled = levels.count > len(levels.x) and not outcome.selected.evidence.split.serial
    if is_sampled and (cells := partitioned.totals.cell_levels(partitioned.top_design)):
        outcome = _allow_for_near_neighbours(outcome, method.family(source), cells, plan is None)
    info = attrs.evolve(info, names=_names(x, y), dropped=total - found.count)
    run = Run(outcome, method, PolynomialKind(), source, found.log_sigma)
    return run.selection(run.model(info), info, None)


def _allow_for_near_neighbours(
    outcome: Outcome[Solutions], family: Family[Solutions], cells: Levels, may_stretch: bool
) -> Outcome[Solutions]:
    """If the rows within a cell share their errors, allow for that and perhaps choose again."""
    selected = outcome.selected
    exact = selected.at_picks(selected.scores.exact)
    dependence = Dependence.of(cells, selected.fitted(cells.x), selected.widths, exact)
    if dependence.inflation[0] < MIN_INFLATION * outcome.dependence.inflation[0]:
        return outcome
    if not may_stretch:
        return attrs.evolve(outcome, dependence=dependence)
    stretches = Split((), STRETCHES, serial=True)
    return select_adaptively(lambda _: family, stretches, cells, selected.rule)[-1]


def _split(rows: Partitioned, levels: Levels, plan: Hashed | None) -> tuple[Source, Split]:
    """Return the caller's folds, or the default ones, and the source that they are folds of."""
    totals = rows.totals
    if plan is not None:
        check_enough(2, len(rows), things="folds with complete rows")
        # Each fold's two ends of x are enough to tell whether it extrapolates.
        ends = np.column_stack((totals.lows, totals.highs))[rows.labels].ravel()
        folds = Folds(np.arange(len(ends)), np.arange(0, len(ends) + 1, 2))
        return rows, attrs.evolve(with_extrapolating(Split((folds,), repr(plan)), ends), parts=())
    if levels.count == len(levels.x):
        return condense(totals.levels, rows.extent, rows.terms)
    description = describe_levels(len(rows), levels.count < levels.rows)
    return rows, Split((), description, stretches=partial(Split, (), STRETCHES, serial=True))


def _names(*columns: Any) -> tuple[str, str]:
    # A Dask array's name is that of its task, not of a column.
    return names_of(*(None if hasattr(column, "chunks") else column._meta for column in columns))


def _read_plan(folds: Any) -> Hashed | None:
    plan = Hashed(folds) if hasattr(folds, "__float__") else folds
    if plan is not None and not isinstance(plan, Hashed):
        raise InputError(
            f"folds={reprlib.repr(folds)} needs every row in one place; use Hashed(k, seed), "
            "or leave it out"
        )
    if plan is not None and plan.k > MAX_FOLDS:
        raise InputError(
            f"k={plan.k} is too many folds for partitioned data; use up to {MAX_FOLDS}"
        )
    return plan
