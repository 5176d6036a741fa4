"""Choosing a degree for each of many curves."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from numpy.typing import ArrayLike

from polycv.api.progress import progress_bar
from polycv.api.select import read_method
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import Rule
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import InputError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.groups import read_groups
from polycv.inputs.options import Degrees
from polycv.inputs.plans import FoldPlan, Grouped
from polycv.inputs.points import Missing
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.inputs.tables import read_curves
from polycv.models.surface.features import SupportsColumns
from polycv.pipeline.many import Chooser
from polycv.pipeline.options import FitOptions, XScale, read_fit_options
from polycv.results.found import Curves
from polycv.results.selections import Selections


def select_each(
    x: Values | ArrayLike,
    Y: Table | ArrayLike,
    degrees: Degrees | None = None,
    *,
    axis: int | str | None = None,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: XScale = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
    progress: bool = False,
) -> Selections:
    """Do `select_degree` for each curve of `Y`, sharing the work that depends only on `x`.

    `Y` is a frame or an array of any dimensions, whose points run along `axis`. That is 0 by
    default, or for xarray the dimension of `x`, and can be a dimension's name. `sigma` has one
    value per point. Under `missing="drop"`, a curve that cannot be fitted is listed in `failures`.
    `progress` shows a bar, and needs the extra `progress`.

    >>> select_each(range(20), [[3, 2 * x, x**3] for x in range(20)]).degree.tolist()
    [0, 1, 3]
    """
    method = read_method(degrees, rule, through_origin, solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin=through_origin
    )
    needs_zero = options.needs_zero(through_origin)
    curves = read_curves(x, Y, axis, sigma, missing, needs_zero, blank_rows(folds))
    return _select(curves, read_folds(folds, len(curves.x)), method, options, missing, progress)


def select_groups(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    by: Sequence[Hashable] | ArrayLike | SupportsColumns,
    degrees: Degrees | None = None,
    *,
    folds: FoldsLike | None = None,
    rule: Rule = "auto",
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    through_origin: bool = False,
    x_scale: XScale = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
    progress: bool = False,
) -> Selections:
    """Do `select_degree` for each group of a long table's rows, in the sorted order of the labels.

    `by` has a label for each row, or is a frame whose columns make the labels together. The options
    are those of `select_each`, and `folds` divides each group's own rows.

    >>> select_groups([0, 1, 2, 3] * 2, [0, 1, 2, 3, 5, 5, 5, 5], list("bbbbaaaa"))["b"].degree
    1
    """
    method = read_method(degrees, rule, through_origin, solver)
    options = read_fit_options(
        sigma, absolute_sigma, x_scale, y_scale, weighting, loss, through_origin=through_origin
    )
    groups = read_groups(x, y, by, sigma, missing, options.needs_zero(through_origin))
    is_listed = isinstance(folds, Iterable) and not isinstance(folds, str)
    if is_listed or isinstance(folds, Grouped):
        raise InputError(
            "folds must suit each group's own rows; pass a number, a splitter or a plan such as "
            "KFold, and not Grouped or row numbers"
        )
    return _select(groups, read_folds(folds, len(groups.x)), method, options, missing, progress)


def _select(
    curves: Curves,
    plan: FoldPlan | None,
    method: Method,
    options: FitOptions,
    missing: Missing,
    progress: bool,
) -> Selections:
    with progress_bar(progress, len(curves.names), "curves") as advance:
        chooser = Chooser(curves, plan, method, options, missing == "drop", advance)
        chooser.run()
    return Selections.of(curves, method, chooser.batches, chooser.failures)
