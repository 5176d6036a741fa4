"""Things about a result that its reader should know, each with a remedy."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import attrs

from polycv.core.arrays import MAX_DEGREE
from polycv.core.crossval.rules import only_rounding, overruled
from polycv.core.crossval.select import DEFAULT_TOP_DEGREE, Method, Outcome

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


def selection_notes(outcome: Outcome, method: Method, serial: bool) -> Iterator[Note]:
    """Yield the notes on a choice. `serial` says that the folds are already stretches of x."""
    tried, degree, leaks = outcome.scores.degrees, outcome.fit.form.basis.degree, outcome.leaks
    shrunk = method.degrees is None and tried[-1] < DEFAULT_TOP_DEGREE
    exact = only_rounding(outcome.scores)[0, -1]
    if degree == tried[-1] and (len(tried) > 1 or shrunk) and not exact:
        more = f"degrees=range({int(method.through_origin)}, {min(degree + 5, MAX_DEGREE) + 1})"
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
    if not serial and (rival := overruled(outcome.scores, tried.index(degree))):
        yield Note(
            "dominant-folds",
            f"Degree {rival} predicts far better on most folds, and loses through a few that "
            "probably hold out an x far beyond the rest. Measure more there, fit against log(x) "
            "if x spans decades, or try a formula with fit_curve.",
        )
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
