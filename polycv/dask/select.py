"""The entry point for partitioned data."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, SupportsIndex

import attrs
import numpy as np

from polycv.api.select import read_polynomials
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.arrays import Floats
from polycv.core.crossval.choice import RULES, Choice, Rule, Scoring, choose
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.default import STRETCHES, describe_levels, with_extrapolating
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE, Source
from polycv.core.noise.dependence import allow_for_dependence
from polycv.core.noise.loss import Loss
from polycv.core.noise.residuals import Residuals
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.dask.partitions import Reader, cut_alike
from polycv.dask.source import Partitioned, condense, survey
from polycv.dask.totals import Tasks
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar
from polycv.inputs.options import Degrees, check_choice
from polycv.inputs.plans import Hashed, check_enough
from polycv.inputs.points import Missing, names_of, read_points
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.pipeline.options import fit_options
from polycv.pipeline.prepare import prepare
from polycv.pipeline.reweight import LEAST_FITTED_SHARE, WEIGHTS_SETTLED
from polycv.pipeline.select import conclude
from polycv.results.selection import Selection

# Every partition's result holds a factor for each fold.
MAX_FOLDS = 10_000
# Shared errors are worth another pass if they make the variance this many times larger.
MIN_INFLATION = 1.2
# With fewer non-empty cells, x is too uneven for a cell's mean to lie on the curve.
MIN_USED_CELLS = 200
# Weights by the fitted y are found in at most this many rounds. Long data needs about three.
MAX_WEIGHT_ROUNDS = 8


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

    The result holds no rows, so it has no notes on single rows, and its plot shows no points.
    Weights by y follow the fit, which takes a few more passes.

    Parameters
    ----------
    x : Dask array or column of a Dask DataFrame
        The points. Both must be of the same kind.
    y : Dask array or column of a Dask DataFrame
        The points. Both must be of the same kind.
    degrees : iterable of int, optional
        The degrees to compare. By default, those up to 10 that the data can support, and for a
        polynomial in one x, up to 40 where they earn it.
    folds : Hashed or int, optional
        By default a row's fold depends on its x alone, so neither the partitions nor the order of
        the rows matter. A number means `Hashed`.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units. A call that chooses a degree
        in memory also takes ``x_scale="auto"``.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units. A call that chooses a degree
        in memory also takes ``x_scale="auto"``.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Selection

    Raises
    ------
    InputError
        If the data or an option is unusable. Options that would cost a pass for each round are
        refused: a robust `loss`, ``weighting="auto"`` and ``x_scale="auto"``.

    Examples
    --------
    >>> import dask.array
    >>> x = dask.array.linspace(0, 1, 1000, chunks=250)
    >>> select_degree(x, 3 * x**2).degree
    2
    """
    candidates = read_polynomials(degrees, through_origin, solver)
    check_choice(rule, "rule", RULES)
    check_choice(missing, "missing", ("raise", "drop"))
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin)
    options.refuse_auto_scale("each scale would cost a pass")
    options.refuse_own_weights("each round of weights would cost a pass over the partitions")
    plan = _read_plan(folds)
    top = max(candidates.degrees or [DEFAULT_TOP_DEGREE])
    reader = Reader(missing, options, candidates.terms, top, sigma is not None)
    select = partial(_select, cut_alike(x, y, sigma), candidates, plan, rule)
    names = names_of(x._meta, y._meta)  # type: ignore[attr-defined]

    selection, surveyed = select(reader, names)
    least = LEAST_FITTED_SHARE * surveyed.y.min()
    for _ in range(MAX_WEIGHT_ROUNDS if options.weighs_by_y else 0):
        pilot = partial(_floored, selection.model._scaled, least)
        axis = selection.model._info.axis
        reader = attrs.evolve(reader, options=attrs.evolve(options, pilot=pilot), axis=axis)
        selection, _ = select(reader, names)
        change = _floored(selection.model._scaled, least, surveyed.x) / pilot(surveyed.x)
        if np.abs(change - 1).max() < WEIGHTS_SETTLED:
            break
    return selection


def _select(
    partitions: Sequence[Sequence[Any]],
    candidates: PolynomialCandidates,
    plan: Hashed | None,
    rule: Rule,
    reader: Reader,
    names: tuple[str, str],
) -> tuple[Selection, Dataset]:
    """Choose under fixed weights. Also return the rows that the survey kept."""
    found, starts = survey(reader, partitions)
    total = sum(found.lengths)
    if not found.count:
        raise InputError(f"none of the {total} rows is complete, so there is nothing to fit")
    check_enough(plan.k if plan else 2, found.count)
    points = read_points(*reader.columns(found.rows), "drop", reader.options.needs_zero)
    surveyed, info = prepare(points, reader.options)
    extent = attrs.evolve(surveyed.extent, count=found.count)
    tasks = Tasks(attrs.evolve(reader, axis=points.axis), extent, plan)
    rows = Partitioned(partitions, starts, tasks, surveyed)

    levels, squares = rows.totals.by_level.levels(extent)
    source, split = _split(rows, levels, squares)
    sample = Sample(source, levels, split, partitioned_log_sigma=found.log_sigma)
    [(_, choice)] = choose(candidates, sample, rule)
    pool = partial(Residuals.of_levels, levels=levels, scatter=squares, least=extent.least_sigma)
    if levels.count > len(levels.x) and not choice.sample.split.serial and not choice.is_exact[0]:
        cells, _ = rows.totals.by_cell.levels(extent)
        if cells.count >= MIN_USED_CELLS and _cells_share_errors(choice, cells):
            choice = _on_cells(choice, candidates, cells)
            pool = partial(pool, levels=cells, scatter=None)
    info = attrs.evolve(info, names=names, dropped=total - found.count)
    return conclude(choice, candidates, info, None, pool=pool), points.data


def _floored(fit: Callable[[Floats], Floats], least: float, x: Floats) -> Floats:
    return np.fmax(fit(x), least)


@np.errstate(all="ignore")
def _cells_share_errors(choice: Choice, cells: Levels) -> bool:
    """Whether the means of `cells` stray further than the sample of single levels can explain."""
    levels, width = choice.sample.levels, choice.widths.item()
    by_level, by_cell = (each.residuals(choice.fitted(each.x))[0] for each in (levels, cells))
    # A sigma that is not the true one also scatters a cell's weighted mean, by this factor.
    by_weights = np.average(by_level**2, weights=levels.weights) / np.mean(by_level**2)
    expected = allow_for_dependence(levels, by_level, width).inflation * max(by_weights, 1.0)
    return bool(allow_for_dependence(cells, by_cell, width).inflation > MIN_INFLATION * expected)


def _on_cells(choice: Choice, candidates: Scoring, cells: Levels) -> Choice:
    """Allow for errors that the rows within a cell of x share, or choose again on stretches."""
    sample = attrs.evolve(choice.sample, levels=cells)
    if sample.split.stretches is None:
        return Choice(sample, choice.scored, choice.rule, known_picks=choice.picks)
    stretched = sample.on_stretches(cells.run_length)
    return Choice(stretched, candidates.score(stretched), choice.rule)


def _split(rows: Partitioned, levels: Levels, squares: Floats) -> tuple[Source, Split]:
    """Return the caller's folds, or the default ones, and the source that they are folds of."""
    if (plan := rows.tasks.plan) is not None:
        check_enough(2, len(rows), things="folds with complete rows")
        # Each fold's two ends of x are enough to tell whether it extrapolates.
        ends = np.column_stack((rows.totals.lows, rows.totals.highs))[rows.labels].ravel()
        folds = Folds(np.arange(len(ends)), np.arange(0, len(ends) + 1, 2))
        return rows, attrs.evolve(with_extrapolating(Split((folds,), repr(plan)), ends), parts=())
    if levels.count == len(levels.x):
        return condense(levels, squares, rows)
    description = describe_levels(len(rows), levels.count < levels.rows)
    stretches = partial(Split, (), STRETCHES, serial=True, is_default=True)
    return rows, Split((), description, is_default=True, stretches=stretches)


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
