"""The notes on a choice: on its candidates, its folds and its data."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from polycv.core.arrays import Flags
from polycv.core.crossval.auto import POOR_FIT
from polycv.core.crossval.choice import Choice
from polycv.core.folds.ordered import parts_neighbours
from polycv.core.noise.dependence import LACK_OF_FIT_P, lack_of_fit
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo
from polycv.models.note import Note
from polycv.pipeline.data_notes import FittedCurves, outlier_notes, scale_notes
from polycv.pipeline.noise_notes import chi_squared_notes, screened_notes

# Notes, each with the number of its curve.
Found: TypeAlias = Iterator[tuple[int, Note]]

# A candidate is far better if its squared residuals are this many times lower.
FAR_BETTER = 10
# Residuals with this correlation between neighbours look like a curve of their own.
SMOOTH_CORRELATION = 0.85


@np.errstate(all="ignore")
def find_notes(
    choice: Choice,
    candidates: Candidates[Any],
    info: DataInfo,
    rows: RowMap | None,
    named: tuple[Sequence[str], int] | None = None,
) -> list[tuple[Note, ...]]:
    """Return each curve's notes, less any whose remedy is in use. Partitioned data has no `rows`.

    If unlike models were compared, `candidates` are the winner's, and `named` has the models'
    names and the winner's label among its own candidates.
    """
    names = named[0] if named else [f"Degree {label}" for label in choice.scores.labels]
    found = [_dominant_folds(choice, names), _smooth_misfit(choice)]
    if named is None:
        found.insert(0, candidates.notes(choice))
    if info.absolute_sigma:
        unit = choice.sample.data.extent.unit / choice.sample.data.extent.least_sigma
        sse = choice.at_picks(choice.in_sample.squares) * unit * unit
        found.append(chi_squared_notes(info, sse, choice.sample.levels.rows - choice.widths))
    if rows is not None:
        labels, curves = [named[1]] if named else choice.labels, FittedCurves.of_choice(choice)
        found += [_leaks(choice), outlier_notes(curves, candidates, labels, rows)]
        found.append(screened_notes(curves, info))
        if info.x_scale.is_linear:
            found.append(scale_notes(curves, candidates))
    notes: list[list[Note]] = [[] for _ in choice.labels]
    for curve, note in chain(*found):
        notes[curve].append(note)
    return list(map(tuple, notes))


def _dominant_folds(choice: Choice, names: Sequence[str]) -> Found:
    split = choice.sample.split
    if not split.extrapolating:
        return
    squares, rivals = choice.in_sample.squares, choice.picks_by("auto")
    is_beaten = FAR_BETTER * choice.at_picks(squares, "auto") < choice.at_picks(squares)
    is_beaten &= ~split.inner(choice.scores.by_fold.shape[2]).all(axis=1)
    for curve in np.flatnonzero(is_beaten & (rivals > choice.picks) & ~choice.is_exact).tolist():
        message = (
            f"{names[rivals[curve]]} is far better within the range of x, and loses through the "
            'folds that hold out its ends. Use rule="auto", which sets those aside.'
        )
        yield curve, Note("dominant-folds", message)


def _smooth_misfit(choice: Choice) -> Found:
    if not choice.sample.split.serial or choice.sample.split.forward:
        return
    squares, correlation = choice.in_sample.squares, choice.dependence.correlation
    explains_little = choice.at_picks(squares) > POOR_FIT * squares[:, 0]
    explains_little &= choice.in_sample.is_constant[0]
    for curve in np.flatnonzero(explains_little & (correlation > SMOOTH_CORRELATION)).tolist():
        message = (
            "Most of y is left in the residuals, which vary smoothly (neighbours correlate at "
            f"{correlation[curve]:.2f}). If that is a pattern and not drift, try higher degrees, "
            "or a formula with fit_curve."
        )
        yield curve, Note("correlated-residuals", message)


def _leaks(choice: Choice) -> Found:
    """Yield the curves whose errors leak from training to test rows across the caller's folds."""
    sample = choice.sample
    if sample.split.is_default:
        return

    def are_parted(curve: int, replicates: bool) -> bool:
        own = sample.only(np.array([curve])) if sample.split.own else sample
        assert own.ordered is not None
        return parts_neighbours(own.split.parts[0], own.ordered, replicates)

    for curve in np.flatnonzero(_share_errors(choice)).tolist():
        if are_parted(curve, replicates=True):
            message = (
                "Replicates at one x agree better with each other than with the curve, so they "
                "seem to share an error. These folds split them, which favours too high a degree. "
                "Leave out folds, since the default ones keep replicates together."
            )
            yield curve, Note("split-replicates", message)
    correlation = choice.dependence.correlation
    for curve in [] if sample.split.serial else np.flatnonzero(correlation).tolist():
        if are_parted(curve, replicates=False):
            message = (
                f"Neighbouring residuals are correlated ({correlation[curve]:.2f}), so folds that "
                "mix neighbours reward a curve for following the noise. Leave out folds, since the "
                "default ones adapt to that, or for forecasts use folds=Forward(5)."
            )
            yield curve, Note("correlated-residuals", message)


def _share_errors(choice: Choice) -> Flags:
    """Test for lack of fit at the choice of "auto", as another rule may have fitted the errors."""
    levels = choice.sample.levels
    if not levels.has_replicates or levels.by_rows:
        return np.zeros(len(choice.picks), dtype=bool)
    between = choice.at_picks(choice.in_sample.squares, "auto") - levels.within
    dof = levels.count - np.take(choice.scores.widths, choice.picks_by("auto"))
    p = lack_of_fit(levels, between, dof)[1]
    shared: Flags = (p < LACK_OF_FIT_P) & ~choice.at_picks(choice.scores.exact, "auto")
    return shared
