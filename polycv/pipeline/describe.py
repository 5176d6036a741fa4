"""What a model knows besides its fit. Its noise and its notes are worked out on first use."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import NO_ROWS, Indexes
from polycv.core.crossval.choice import Choice
from polycv.core.lstsq.disagreement import Disagreement
from polycv.core.lstsq.uncertainty import Allowance, LeastSquares
from polycv.core.noise.error_norms import ErrorNorms
from polycv.core.noise.residuals import Residuals, describe_noise, screen_batch
from polycv.core.noise.screen import Suspicions
from polycv.core.record import Lazy
from polycv.inputs.points import RowMap
from polycv.models.candidates import AnyCandidates
from polycv.models.info import DataInfo, FitContext, Note
from polycv.models.surface.fit import SurfaceFit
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
    treated: Treated,
    rows: RowMap | None,
    candidates: AnyCandidates,
    label: int,
    has_rivals: bool = False,
) -> FitContext:
    """Describe the fit of a candidate that the caller named, or that `has_rivals` of other kinds.

    With no `rows`, as for a loser of a comparison, it has no notes on its data.
    """
    if treated.counts is not None:
        return FitContext(treated.info, notes=notes_on_counts(treated), counts=treated.counts)
    noise = Lazy[Noise](lambda: _noise(treated, None))
    return FitContext(
        treated.info,
        lambda: _allowance(treated, noise(), candidates, label),
        lambda: (
            notes_on_given(treated, noise(), candidates, label, rows, has_rivals) if rows else ()
        ),
        _outlier_numbers(treated, rows),
        error_norms=_error_norms(treated),
    )


def describe_found(
    treated: Treated,
    rows: RowMap,
    candidates: AnyCandidates,
    label: int,
    rivals: Callable[[], Disagreement | None],
) -> FitContext:
    """Describe the winner of `find_curve`, whose intervals allow for its `rivals`."""
    given = describe_given(treated, rows, candidates, label, has_rivals=True)
    if treated.info.even:
        return given
    return attrs.evolve(given, allowance=lambda: attrs.evolve(given.allowance, omitted=rivals()))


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
        of_noise = _allowance(treated, noise(), candidates, choice.labels[0])
        return attrs.evolve(of_noise, omitted=omitted)

    def notes() -> tuple[Note, ...]:
        [found] = find_notes(choice, candidates, scored_as, rows)
        return found + noise().notes if leaves_noise(choice) else found

    return FitContext(
        treated.info,
        allowance,
        notes,
        _outlier_numbers(treated, rows),
        error_norms=_error_norms(treated),
    )


class BatchNoise:
    """The noise of a batch's winners. Only the suspects of a screen are looked at one by one."""

    def __init__(self, choice: Choice, candidates: AnyCandidates, info: DataInfo) -> None:
        self._choice = choice
        self._candidates = candidates
        self._info = info
        self._described: dict[int, tuple[LeastSquares, Noise]] = {}

    @cached_property
    def suspected(self) -> Suspicions:
        """Marks the curves whose noise may not be the textbook's."""
        choice, info = self._choice, self._info
        if info.even:
            return Suspicions(*np.zeros((3, len(choice.picks)), dtype=bool))
        assert choice.sample.ordered is not None
        found = screen_batch(choice.sample.ordered, choice.fitted, choice.widths, info.y_scale)
        is_noisy = ~choice.is_exact
        # Under an absolute sigma there is no spread to find.
        is_uneven = found.uneven & is_noisy & (not info.absolute_sigma)
        return Suspicions(is_uneven, found.shared & is_noisy, found.serial & is_noisy)

    def describe(self, curve: int) -> tuple[LeastSquares, Noise]:
        """Return one curve's fit, and the description of the noise that its own model has."""
        if curve not in self._described:
            place = np.array([curve])
            own = self._choice.only(place)
            fit = self._candidates.fit(own.scored, own.labels[0])
            treated = Treated(fit, own.sample.dataset, self._info)
            self._described[curve] = fit, _noise(treated, None, self.suspected.only(place))
        return self._described[curve]

    def notes(self, rows: RowMap) -> list[tuple[Note, ...]]:
        """Return the notes that each curve's own model has."""
        notes = find_notes(self._choice, self._candidates, self._info, rows)
        if leaves_noise(self._choice):
            for curve in np.flatnonzero(self.suspected.uneven).tolist():
                notes[curve] += self.describe(curve)[1].notes
        return notes


def _allowance(treated: Treated, noise: Noise, candidates: AnyCandidates, label: int) -> Allowance:
    seen = noise.allowance.joined(treated.allowance)
    return candidates.allow_for_absorbed(label, treated.fit, treated.inliers, treated.info, seen)


def _error_norms(treated: Treated) -> Callable[[], ErrorNorms] | None:
    """Only a surface that least squares fitted has an analysis of variance."""
    if isinstance(treated.fit, SurfaceFit) and treated.info.loss == "squared":
        return partial(ErrorNorms.of, treated.fit, treated.data)
    return None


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
