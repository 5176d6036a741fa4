"""What a model knows besides its fit. Its noise and its notes are worked out on first use."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Lazy
from polycv.core.crossval.choice import Choice
from polycv.core.folds.levels import Ordered
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.residuals import Residuals, describe_noise
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo, FitContext, Note
from polycv.pipeline.data_notes import FittedCurves, outlier_notes
from polycv.pipeline.notes import chi_squared_notes, described_notes, find_notes
from polycv.pipeline.reweight import Treated

# Gives a fit's residuals, where the rows are not in memory.
Pooler: TypeAlias = Callable[[LeastSquares], Residuals]


def describe_given(
    treated: Treated, rows: RowMap, candidates: Candidates[Any], label: int
) -> FitContext:
    """Describe the fit of a candidate that the caller named. Its standard errors stay textbook."""
    fit, info = treated.fit, treated.info
    residuals = Lazy[Residuals](lambda: Residuals.of(fit, treated.inliers))
    noise = Lazy[Allowance](lambda: _noise(fit, info, residuals))

    @np.errstate(all="ignore")
    def notes() -> tuple[Note, ...]:
        if residuals().are_rounding(fit):
            return ()
        found: list[tuple[int, Note]] = []
        if info.absolute_sigma:
            found += chi_squared_notes(np.square([fit.residual_norm]), np.array([fit.dof]))
        if info.loss == "squared":
            ordered = Ordered.of(treated.data)
            curves = FittedCurves(ordered, ordered.levels(), fit, np.array([fit.count - fit.dof]))
            found += outlier_notes(curves, candidates, [label], info, rows)
        return *(note for _, note in found), *described_notes(noise(), residuals(), info)

    outliers = rows.numbers(treated.outliers) if len(treated.outliers) else NO_ROWS
    own = treated.allowance
    return FitContext(info, lambda: noise().joined(own), notes, outliers, stderr_allowance=own)


def describe_chosen(
    fit: LeastSquares,
    info: DataInfo,
    rows: RowMap | None,
    candidates: Candidates[Any],
    choice: Choice,
    treated: Treated | None,
    pool: Pooler | None,
) -> FitContext:
    """Describe the winner of one curve's `choice`, whose uncertainties all allow for its noise."""

    def residuals() -> Residuals:
        if pool is not None:
            return pool(fit)
        return Residuals.of(fit, treated.inliers if treated else choice.sample.dataset)

    def allowance() -> Allowance:
        own = treated.allowance if treated else Allowance()
        if info.even or choice.is_exact[0]:
            return own
        omitted = candidates.omitted(choice, fit) if len(choice.scores.labels) > 1 else None
        return attrs.evolve(_noise(fit, info, residuals).joined(own), omitted=omitted)

    outliers = rows.numbers(treated.outliers) if treated and rows else NO_ROWS
    return FitContext(
        info, allowance, lambda: find_notes(choice, candidates, info, rows)[0], outliers
    )


def _noise(fit: LeastSquares, info: DataInfo, residuals: Callable[[], Residuals]) -> Allowance:
    if info.even:
        return Allowance()
    # An absolute sigma states each point's noise, so there is no spread left to find.
    return describe_noise(fit, residuals(), info.y_scale, may_spread=not info.absolute_sigma)
