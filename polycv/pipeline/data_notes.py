"""Notes on the data itself: rows that are far from the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.folds.levels import Levels, Ordered
from polycv.core.noise.outliers import far_in_x, far_in_y, may_have_outliers
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo, Note
from polycv.models.report import name_rows
from polycv.pipeline.pilot import best_robust_fit


@attrs.frozen(eq=False)
class FittedCurves:
    """Curves with equal numbers of rows, and their fits, which have `widths` coefficients."""

    ordered: Ordered
    levels: Levels
    fitted: Callable[[Floats], Floats]
    widths: Indexes

    @cached_property
    def values(self) -> Floats:
        """The fitted values, as an array (curves, rows) in order of x."""
        return np.atleast_2d(self.fitted(self.ordered.data.x))

    @cached_property
    def residuals(self) -> Floats:
        """The weighted residuals of those rows, in each curve's unit."""
        data = self.ordered.data
        return (data.y - self.values) / self.levels.unit[:, None] * np.sqrt(data.weights)


def outlier_notes(
    curves: FittedCurves,
    candidates: Candidates[Any],
    labels: Sequence[int],
    info: DataInfo,
    rows: RowMap,
) -> Iterator[tuple[int, Note]]:
    """Yield the curves that have outlying rows. `labels` say which candidates were fitted."""
    levels, residuals = curves.levels, curves.residuals
    by_level = levels.residuals(curves.fitted(levels.x)) if levels.has_replicates else residuals
    is_suspect = may_have_outliers(levels, residuals, by_level, curves.widths)
    is_remote = far_in_x(levels)
    for curve in np.flatnonzero(is_suspect | is_remote.any(axis=1)).tolist():
        remarks, own = [], curves.ordered.only(np.array([curve]))
        simpler = candidates.simpler(labels[curve])
        best = best_robust_fit(candidates, simpler, own.data, info) if is_suspect[curve] else None
        if best and len(far := own.order[0, far_in_y(own.data, best[1].fit)]):
            remarks.append(
                f"y is far from the trend at {name_rows(rows.numbers(far))}. Check it there, or "
                'use loss="bisquare", which sets outliers aside.'
            )
        sizes = np.diff(own.starts, append=len(own.data))
        if len(far := own.order[0, is_remote[curve].repeat(sizes)]):
            remarks.append(
                f"x is far from all the rest at {name_rows(rows.numbers(far))}, so the "
                "curve out there rests on little. Check it, measure in between, or leave it out."
            )
        if remarks:
            yield curve, Note("outliers", " ".join(remarks))
