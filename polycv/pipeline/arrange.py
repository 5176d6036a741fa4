"""Dividing rows into folds, and choosing on them."""

from polycv.core.crossval.choice import Choice, Scoring, choose
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.default import default_split, with_extrapolating
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Ordered
from polycv.errors import InputError
from polycv.inputs.plans import FoldPlan, check_enough
from polycv.inputs.points import RowMap
from polycv.pipeline.options import ChoiceOptions


def arrange(data: Dataset, rows: RowMap, plan: FoldPlan | None) -> Sample:
    """Split `data` by the caller's `plan`, or else by the default folds."""
    ordered = Ordered.of(data)
    levels = ordered.levels()
    if plan is None:
        check_enough(2, len(data))
        return Sample(ordered.data, levels, default_split(levels), ordered)
    if plan.serial and not levels.has_order:
        raise InputError(
            f"{type(plan).__name__} needs an order of x, and X has several columns; number the "
            "periods and pass folds=Grouped(period), or pass scikit-learn's TimeSeriesSplit"
        )
    return Sample(data, levels, planned_split(data, rows, plan), ordered)


def planned_split(data: Dataset, rows: RowMap, plan: FoldPlan) -> Split:
    """Return the folds of `plan`, with those that extrapolate marked."""
    return with_extrapolating(plan.resolve(data, rows), data.x)


def choose_one(candidates: Scoring, data: Dataset, rows: RowMap, options: ChoiceOptions) -> Choice:
    """Split a single curve's rows into folds, and choose on them."""
    [(_, choice)] = choose(candidates, arrange(data, rows, options.plan), options.rule)
    return choice
