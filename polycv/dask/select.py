"""The entry point for partitioned data."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Protocol, SupportsIndex

import attrs
import numpy as np

from polycv.api.select import read_polynomials
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.crossval.choice import RULES, Rule
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.dask.partitions import Reader, cut_alike, names_in
from polycv.dask.source import Partitioned, survey
from polycv.dask.totals import Tasks
from polycv.dask.weighted import Reweighter, Weighted
from polycv.errors import InputError
from polycv.inputs.arrays import Scalar
from polycv.inputs.options import Degrees, check_choice
from polycv.inputs.plans import Hashed, check_enough
from polycv.inputs.points import Missing, read_points
from polycv.models.info import DataInfo
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.pipeline.options import ChoiceOptions, fit_options
from polycv.pipeline.prepare import prepare
from polycv.pipeline.reweight import Treated
from polycv.pipeline.scale import (
    is_open_to_scales,
    logarithm_to_try,
    may_default_to_log,
    replaces_plain,
)
from polycv.pipeline.select import Decision, conclude, select
from polycv.results.selection import Selection

# Every partition's result holds a factor for each fold.
MAX_FOLDS = 10_000
# Up to this many rows take only a few megabytes, so they are fetched and chosen on in memory.
MAX_FETCHED_ROWS = 100_000


class Column(Protocol):
    """A Dask array, or a column of a Dask DataFrame."""

    def to_delayed(self, optimize_graph: bool = ...) -> object: ...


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
    x_scale: ScaleName | None = None,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Selection:
    """Do `polycv.select_degree` on Dask arrays or DataFrame columns, normally in two passes.

    The result holds no rows, so its plot shows no points. Beyond 100,000 rows it has no notes on
    single rows, and weights by y take further passes.

    Parameters
    ----------
    x : Dask array or column of a Dask DataFrame
        Numbers, dates or durations.
    y : Dask array or column of a Dask DataFrame
        The measured values, in the same kind of container as `x`.
    degrees : iterable of int, optional
        The degrees to compare. By default, those up to 10 that the data can support, and for a
        polynomial in one x, up to 40 where they earn it.
    folds : Hashed or int, optional
        By default a row's fold depends on its x alone, so neither the partitions nor the order of
        the rows matter. A number means `Hashed`.
    rule : {"auto", "min", "one-se", "paired", "aic", "bic"}, default "auto"
        How the winner is picked. "auto" seeks the lowest error over the whole range of x.
    sigma : float, Dask array or column of a Dask DataFrame, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    through_origin : bool, default False
        Whether to force y = 0 at x = 0.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, optional
        The scale of x to fit on. By default it is plain x, unless log(x) is clearly better, as on
        doses. The model still takes your own x. Given `degrees`, it is plain x.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared"}, default "squared"
        Any other is refused, as it would give each model weights of its own.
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
    options.refuse_own_weights(
        'each round of weights would cost a pass; weighting="1/y" and "1/y^2" can be used'
    )
    plan = _read_plan(folds)
    top = max(candidates.degrees or [DEFAULT_TOP_DEGREE])
    reader = Reader(missing, options, candidates.terms, top, sigma is not None)
    rows, info = _survey(cut_alike(x, y, sigma), reader, plan, names_in(x, y))
    choice_options = ChoiceOptions(options, plan, rule)
    if rows.extent.count + info.dropped > MAX_FETCHED_ROWS:
        decision = _decide(Weighted.read(rows, candidates), info, choice_options)
        if x_scale is None and may_default_to_log(candidates, info.axis):
            decision = _with_default_scale(decision, rows, candidates, choice_options)
        return conclude(decision, candidates, None)
    points = attrs.evolve(rows.fetch(), names=info.names)
    # The result holds no rows, as for longer data. Their order may have been Dask's to choose.
    return attrs.evolve(select(points, candidates, choice_options), points=None)


def _survey(
    partitions: Sequence[Sequence[object]],
    reader: Reader,
    plan: Hashed | None,
    names: tuple[str, str],
) -> tuple[Partitioned, DataInfo]:
    """Make the first pass, which checks the rows and finds their extent."""
    found, starts = survey(reader, partitions)
    total = sum(found.lengths)
    if not found.count:
        raise InputError(f"none of the {total} rows is complete, so there is nothing to fit")
    check_enough(plan.k if plan else 2, found.count)
    points = read_points(*reader.columns(found.rows), "drop", reader.options.needs_zero)
    surveyed, info = prepare(points, reader.options)
    extent = attrs.evolve(surveyed.extent, count=found.count)
    tasks = Tasks(attrs.evolve(reader, axis=points.axis), extent, plan)
    info = attrs.evolve(info, names=names, dropped=total - found.count)
    return Partitioned(partitions, starts, tasks, surveyed), info


def _decide(weighted: Weighted, info: DataInfo, options: ChoiceOptions) -> Decision:
    """Choose a degree. Weights by y come from a pilot fit of the first choice."""
    choice = weighted.choose(options.rule)
    if not options.fit.weighs_by_y:
        return Decision(choice, info, pool=weighted.pooler(choice))
    reweighter = Reweighter(weighted, info)
    [first] = choice.labels
    pilot = reweighter.settled(first)
    choice = pilot.choose(options.rule)
    [degree] = choice.labels
    winner = pilot if degree == first else reweighter.settled(degree, near=pilot)
    treated = Treated(winner.fit(degree), winner.rows.sample, info)
    return Decision(choice, info, treated, winner.pooler(choice))


def _with_default_scale(
    plain: Decision, rows: Partitioned, candidates: PolynomialCandidates, options: ChoiceOptions
) -> Decision:
    """Read the rows again in log |x| if that is worth trying, and keep the better decision."""
    levels = np.sort(rows.totals.by_level.x)
    scale = logarithm_to_try(levels, rows.extent.low, rows.extent.high)
    if scale is None or not is_open_to_scales(plain.choice):
        return plain
    fit = attrs.evolve(options.fit, chosen_x_scale=scale)
    reader = attrs.evolve(rows.tasks.reader, options=fit)
    scaled, info = _survey(rows.partitions, reader, rows.tasks.plan, plain.info.names)
    rival = _decide(Weighted.read(scaled, candidates), info, options)
    return rival if replaces_plain(rival.choice, plain.choice).item() else plain


def _read_plan(folds: Hashed | SupportsIndex | None) -> Hashed | None:
    plan: object = folds
    if not isinstance(folds, Hashed | None) and hasattr(folds, "__float__"):
        plan = Hashed(folds)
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
