"""Things about a result that its reader should know, each with a remedy."""

from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import attrs

from polycv.core.arrays import MAX_DEGREE, Floats
from polycv.core.crossval.dependence import find_leaks
from polycv.core.crossval.rules import overruled
from polycv.core.crossval.select import Selected
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows

NoteKind: TypeAlias = Literal[
    "highest-degree",
    "dominant-folds",
    "split-replicates",
    "correlated-residuals",
    "on-bound",
    "undetermined",
    "not-converged",
]


@attrs.frozen
class Note:
    """`kind` is for programs, and `message` for people."""

    kind: NoteKind
    message: str

    def __str__(self) -> str:
        return f"Note ({self.kind}): {self.message}"


def selection_notes(
    selected: Selected[Solutions], curve: int, shrunk: bool, terms: Terms
) -> Iterator[Note]:
    """Yield the notes on a choice. `shrunk` says that the data cut the default degrees short."""
    scores, serial = selected.scores, selected.evidence.split.serial
    tried, degree = scores.labels, scores.labels[selected.picks[curve]]
    if degree == tried[-1] and (len(tried) > 1 or shrunk) and not scores.exact[curve, -1]:
        more = f"degrees=range({terms.lowest_degree}, {min(degree + 5, MAX_DEGREE) + 1})"
        remedy = (
            "The poorest training set supports no higher degrees; measure at more distinct x "
            "values, or use folds that train on more of the data."
            if shrunk
            else f"Try {more}, or another kind of curve with fit_curve."
        )
        yield Note(
            "highest-degree",
            f"Degree {degree} is the highest tried, so a higher one may do better. {remedy}",
        )
    if not serial and (rival := overruled(scores, curve, tried.index(degree))):
        yield Note(
            "dominant-folds",
            f"Degree {rival} predicts far better on most folds, and loses through a few that "
            "probably hold out an x far beyond the rest. Measure more there, fit against log(x) "
            "if x spans decades, or try a formula with fit_curve.",
        )


def leak_notes(
    rows: Rows, selected: Selected[object], curve: int, predict: Callable[[Floats], Floats]
) -> Iterator[Note]:
    """Yield the notes on folds whose training rows give away their test rows."""
    scores, split, pick = selected.scores, selected.evidence.split, selected.picks[curve]
    if scores.exact[curve, pick]:
        return
    leaks, serial = find_leaks(rows, split.parts[0], predict, scores.widths[pick]), split.serial
    if leaks.shared_errors:
        yield Note(
            "split-replicates",
            "Replicates at one x agree better with each other than with the curve, so they seem to "
            "share an error. The folds split them, which favours too high a degree. Keep them "
            "together with folds=Grouped(x).",
        )
    if leaks.correlation is not None and not serial:
        yield Note(
            "correlated-residuals",
            f"Neighbouring residuals are correlated ({leaks.correlation:.2f}), so folds that mix "
            "neighbours reward a curve for following the noise. If this is a series, use "
            "folds=Blocked(10) or folds=Forward(5), with a gap. If not, no degree tried fits it.",
        )
