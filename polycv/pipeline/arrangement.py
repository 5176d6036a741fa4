"""Rows, their levels and their folds, ready for the driver."""

import attrs

from polycv.core.dataset import Dataset
from polycv.core.folds.default import default_split, with_extrapolating
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.folds.ordered import Ordered
from polycv.errors import InputError
from polycv.inputs.plans import FoldPlan, check_enough
from polycv.inputs.points import RowMap


@attrs.frozen(eq=False)
class Arrangement:
    """`split` numbers the rows of `data`, which is `ordered.data` under the default folds."""

    data: Dataset
    ordered: Ordered
    levels: Levels
    split: Split
    rows: RowMap
    is_default: bool = False


def arrange(data: Dataset, rows: RowMap, plan: FoldPlan | None) -> Arrangement:
    """Split `data` by the caller's `plan`, or else by the default folds."""
    ordered = Ordered.of(data)
    levels = ordered.levels()
    if plan is None:
        check_enough(2, len(data))
        return Arrangement(
            ordered.data, ordered, levels, default_split(levels), rows, is_default=True
        )
    if plan.serial and not levels.has_order:
        raise InputError(
            f"{type(plan).__name__} needs an order of x, and X has several columns; number the "
            "periods and pass folds=Grouped(period), or pass scikit-learn's TimeSeriesSplit"
        )
    split = with_extrapolating(plan.resolve(data, rows), data.x)
    return Arrangement(data, ordered, levels, split, rows)
