"""What a model knows besides its fit. Its noise and its notes are worked out on first use."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Indexes
from polycv.core.crossval.choice import Choice
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.residuals import Residuals, describe_noise, screen_batch
from polycv.core.noise.screen import Suspicions
from polycv.core.record import Lazy
from polycv.inputs.points import RowMap
from polycv.models.candidates import AnyCandidates
from polycv.models.info import DataInfo, FitContext, Note
from polycv.pipeline.notes import (
    Noise,
    find_notes,
    leaves_noise,
    note_on_spread,
    notes_on_counts,
    notes_on_given,
)
from polycv.pipeline.reweight import Treated

# Gives a fit's residuals, where the rows are not in memory, and is None otherwise.
Pooler: TypeAlias = Callable[[LeastSquares], Residuals] | None


def describe_given(
    treated: Treated, rows: RowMap | None, candidates: AnyCandidates, label: int
) -> FitContext:
    """Describe the fit of a candidate that the caller named.

    With no `rows`, as for a loser of a comparison, it has no notes on its data.
    """
    if treated.counts is not None:
        return FitContext(treated.info, notes=notes_on_counts(treated), counts=treated.counts)
    noise = Lazy[Noise](lambda: _noise(treated, None))
    return FitContext(
        treated.info,
        lambda: noise().allowance.joined(treated.allowance),
        lambda: notes_on_given(treated, noise(), candidates, label, rows) if rows else (),
        _outlier_numbers(treated, rows),
    )


def describe_chosen(
    treated: Treated,
    rows: RowMap | None,
    candidates: AnyCandidates,
    choice: Choice,
    scored_as: DataInfo,
    pool: Pooler,
) -> FitContext:
    """Describe the winner of one curve's `choice`."""
    noise = Lazy[Noise](lambda: Noise() if choice.is_exact[0] else _noise(treated, pool))

    def allowance() -> Allowance:
        if treated.info.even or choice.is_exact[0]:
            return treated.allowance
        omitted = candidates.omitted(choice, treated.fit) if len(choice.scores.labels) > 1 else None
        return attrs.evolve(noise().allowance.joined(treated.allowance), omitted=omitted)

    def notes() -> tuple[Note, ...]:
        [found] = find_notes(choice, candidates, scored_as, rows)
        return found + noise().notes if leaves_noise(choice) else found

    return FitContext(treated.info, allowance, notes, _outlier_numbers(treated, rows))


def notes_on_batch(
    choice: Choice, candidates: AnyCandidates, info: DataInfo, rows: RowMap
) -> list[tuple[Note, ...]]:
    """Return the notes that each curve's own model has. Only suspects need a closer look."""
    notes = find_notes(choice, candidates, info, rows)
    if info.even or info.absolute_sigma or not leaves_noise(choice):
        return notes
    assert choice.sample.ordered is not None
    suspected = screen_batch(choice.sample.ordered, choice.fitted, choice.widths, info.y_scale)
    for curve in np.flatnonzero(suspected.uneven & ~choice.is_exact).tolist():
        place = np.array([curve])
        own = choice.only(place)
        fit = candidates.fit(own.scored, own.labels[0])
        treated = Treated(fit, own.sample.dataset, info)
        notes[curve] += _noise(treated, None, suspected.only(place)).notes
    return notes


def _outlier_numbers(treated: Treated, rows: RowMap | None) -> Indexes:
    return rows.numbers(treated.outliers) if rows and len(treated.outliers) else NO_ROWS


def _noise(treated: Treated, pool: Pooler, suspected: Suspicions | None = None) -> Noise:
    fit, info = treated.fit, treated.info
    if info.even:
        return Noise()
    residuals = pool(fit) if pool else Residuals.of(fit, treated.inliers)
    allowance = describe_noise(fit, residuals, info.y_scale, info.absolute_sigma, suspected)
    if allowance.spread is None:
        return Noise(allowance)
    y = info.y_scale.back(residuals.fitted)
    note = note_on_spread(allowance.spread, residuals.levels.x, y, info)
    return Noise(allowance, (note,))
