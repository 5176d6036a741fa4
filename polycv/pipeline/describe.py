"""What a model knows besides its fit. Its noise and its notes are worked out on first use."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Lazy
from polycv.core.crossval.choice import Choice
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.residuals import Residuals, describe_noise
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo, FitContext, Note
from polycv.pipeline.notes import find_notes, notes_on_given
from polycv.pipeline.reweight import Treated

# Gives a fit's residuals, where the rows are not in memory.
Pooler: TypeAlias = Callable[[LeastSquares], Residuals]


def describe_given(
    treated: Treated, rows: RowMap, candidates: Candidates[Any], label: int
) -> FitContext:
    """Describe the fit of a candidate that the caller named. Its standard errors stay textbook."""
    fit, info = treated.fit, treated.info
    residuals = Lazy[Residuals](lambda: Residuals.of(fit, treated.inliers))

    @Lazy
    def noise() -> Allowance:
        if info.even:
            return Allowance()
        return describe_noise(fit, residuals(), info.y_scale, info.absolute_sigma)

    @np.errstate(all="ignore")
    def notes() -> tuple[Note, ...]:
        if residuals().are_rounding(fit):
            return ()
        return tuple(notes_on_given(treated, noise(), candidates, label, rows))

    own = treated.allowance
    outliers = NO_ROWS if treated.scaled is None else rows.numbers(treated.outliers)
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

    def allowance() -> Allowance:
        own = treated.allowance if treated else Allowance()
        if info.even or choice.is_exact[0]:
            return own
        if pool is not None:
            residuals = pool(fit)
        else:
            residuals = Residuals.of(fit, treated.inliers if treated else choice.sample.dataset)
        noise = describe_noise(fit, residuals, info.y_scale, info.absolute_sigma)
        omitted = candidates.omitted(choice, fit) if len(choice.scores.labels) > 1 else None
        return attrs.evolve(noise.joined(own), omitted=omitted)

    outliers = rows.numbers(treated.outliers) if treated and rows else NO_ROWS
    return FitContext(
        info, allowance, lambda: find_notes(choice, candidates, info, rows)[0], outliers
    )
