"""What a model knows besides its fit. Its noise and its notes are worked out on first use."""

from collections.abc import Callable
from typing import TypeAlias

import attrs

from polycv.core.arrays import NO_ROWS, Indexes
from polycv.core.crossval.choice import Choice
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.residuals import Residuals, describe_noise
from polycv.core.record import Lazy
from polycv.inputs.points import RowMap
from polycv.models.candidates import AnyCandidates
from polycv.models.info import DataInfo, FitContext
from polycv.pipeline.notes import find_notes, notes_on_given
from polycv.pipeline.reweight import Treated

# Gives a fit's residuals, where the rows are not in memory, and is None otherwise.
Pooler: TypeAlias = Callable[[LeastSquares], Residuals] | None


def describe_given(
    treated: Treated, rows: RowMap | None, candidates: AnyCandidates, label: int
) -> FitContext:
    """Describe the fit of a candidate that the caller named. Its standard errors stay textbook.

    With no `rows`, as for a loser of a comparison, it has no notes on its data.
    """
    noise = Lazy[Allowance](lambda: _noise(treated, None))
    return FitContext(
        treated.info,
        lambda: noise().joined(treated.allowance),
        lambda: notes_on_given(treated, noise(), candidates, label, rows) if rows else (),
        _outlier_numbers(treated, rows),
        stderr_allowance=treated.allowance,
    )


def describe_chosen(
    treated: Treated,
    rows: RowMap | None,
    candidates: AnyCandidates,
    choice: Choice,
    scored_as: DataInfo,
    pool: Pooler,
) -> FitContext:
    """Describe the winner of one curve's `choice`, whose uncertainties all allow for its noise."""

    def allowance() -> Allowance:
        if treated.info.even or choice.is_exact[0]:
            return treated.allowance
        omitted = candidates.omitted(choice, treated.fit) if len(choice.scores.labels) > 1 else None
        return attrs.evolve(_noise(treated, pool).joined(treated.allowance), omitted=omitted)

    return FitContext(
        treated.info,
        allowance,
        lambda: find_notes(choice, candidates, scored_as, rows)[0],
        _outlier_numbers(treated, rows),
    )


def _outlier_numbers(treated: Treated, rows: RowMap | None) -> Indexes:
    return rows.numbers(treated.outliers) if rows and len(treated.outliers) else NO_ROWS


def _noise(treated: Treated, pool: Pooler) -> Allowance:
    fit, info = treated.fit, treated.info
    if info.even:
        return Allowance()
    residuals = pool(fit) if pool else Residuals.of(fit, treated.inliers)
    return describe_noise(fit, residuals, info.y_scale, info.absolute_sigma)
