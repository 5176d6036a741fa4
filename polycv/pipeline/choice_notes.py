"""Notes on the degrees that were tried, and on the caller's folds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from polycv.core.arrays import MAX_DEGREE, Flags
from polycv.core.crossval.adapt import Outcome
from polycv.core.crossval.auto import POOR_FIT
from polycv.core.crossval.method import Method
from polycv.core.crossval.rules import Evidence
from polycv.core.crossval.select import Selected
from polycv.core.folds.leaks import parts_neighbours
from polycv.core.noise.dependence import LACK_OF_FIT_P, lack_of_fit
from polycv.models.note import Note
from polycv.models.polynomial.terms import DEFAULT_TOP_DEGREE
from polycv.models.surface.terms import TotalDegree
from polycv.pipeline.arrangement import Arrangement

# A far better candidate has squared residuals this many times lower.
FAR_BETTER = 10
# The note on the highest degree suggests this many more.
MORE_DEGREES = 5
# Residuals that are this alike look like a curve of their own.
SMOOTH_CORRELATION = 0.85


def degree_notes(selected: Selected[object], method: Method, curve: int) -> Iterator[Note]:
    """Yield the notes that need only one curve's scores."""
    scores, split, pick = selected.scores, selected.evidence.split, selected.picks[curve]
    tried, degree = scores.labels, scores.labels[pick]
    if scores.exact[curve, pick]:
        return
    is_cut_short = method.degrees is None and tried[-1] < DEFAULT_TOP_DEGREE
    is_surface = isinstance(method.terms, TotalDegree) and len(method.terms.layout.curved) > 1
    if is_surface and is_cut_short and tried[-1] < 2:
        yield Note(
            "highest-degree",
            "There are too few rows for each term to try any curvature by default. Pass "
            "degrees=range(3), or have fewer terms with interactions=False or linear.",
        )
    elif degree == tried[-1] and (len(tried) > 1 or is_cut_short):
        top = min(degree + MORE_DEGREES, MAX_DEGREE)
        remedy = (
            f"Try degrees=range({method.terms.lowest_degree}, {top + 1}), or another kind of "
            "curve with fit_curve."
        )
        if is_cut_short and (is_surface or scores.widths[-1] >= method.most_terms):
            remedy = (
                "There are too few rows, or too many terms, to try one by default; pass degrees."
            )
        elif is_cut_short:
            remedy = (
                "The poorest training set supports no higher degrees; measure at more distinct x "
                "values, or use folds that train on more of the data."
            )
        yield Note(
            "highest-degree",
            f"Degree {degree} is the highest tried, so a higher one may do better. {remedy}",
        )
    if split.extrapolating and (rival := selected.evidence.picks("auto")[curve]) > pick:
        squares = selected.evidence.in_sample.squares[curve]
        if FAR_BETTER * squares[rival] < squares[pick]:
            yield Note(
                "dominant-folds",
                f"Degree {tried[rival]} is far better within the range of x, and loses through the "
                'folds that hold out its ends. Use rule="auto", which sets those aside.',
            )


def leak_notes(arranged: Arrangement, outcome: Outcome[Any]) -> Iterator[tuple[int, Note]]:
    """Yield the curves whose errors leak across the caller's folds, each with its note."""
    split, correlation = outcome.selected.evidence.split, outcome.dependence.correlation
    if arranged.is_default:
        return
    parts = partial(parts_neighbours, split.parts[0], arranged.ordered)
    if (shared := _share_errors(outcome.selected.evidence)).any() and parts(replicates=True):
        message = (
            "Replicates at one x agree better with each other than with the curve, so they seem to "
            "share an error. These folds split them, which favours too high a degree. Leave out "
            "folds, since the default ones keep replicates together."
        )
        for curve in shared.nonzero()[0].tolist():
            yield curve, Note("split-replicates", message)
    if correlation.any() and not split.serial and parts(replicates=False):
        for curve in correlation.nonzero()[0].tolist():
            message = (
                f"Neighbouring residuals are correlated ({correlation[curve]:.2f}), so folds that "
                "mix neighbours reward a curve for following the noise. Leave out folds, since the "
                "default ones adapt to that, or for forecasts use folds=Forward(5)."
            )
            yield curve, Note("correlated-residuals", message)


def misfit_notes(outcome: Outcome[Any]) -> Iterator[tuple[int, Note]]:
    """Yield the curves whose choice leaves most of a smooth pattern unexplained."""
    selected, correlation = outcome.selected, outcome.dependence.correlation
    if not selected.evidence.split.serial or selected.evidence.split.forward:
        return
    squares = selected.evidence.in_sample.squares
    explains_little = selected.at_picks(squares) > POOR_FIT * squares[:, 0]
    for curve in np.flatnonzero(explains_little & (correlation > SMOOTH_CORRELATION)).tolist():
        message = (
            "Most of y is left in the residuals, which vary smoothly (neighbours correlate at "
            f"{correlation[curve]:.2f}). If that is a pattern and not drift, try higher degrees, "
            "or a formula with fit_curve."
        )
        yield curve, Note("correlated-residuals", message)


def _share_errors(evidence: Evidence) -> Flags:
    """Test for lack of fit at the careful rule's choice, as another may have fitted the errors."""
    levels, picks = evidence.in_sample.levels, evidence.picks("auto")
    if levels.count == levels.rows or levels.by_rows:
        return np.zeros(len(picks), dtype=bool)
    at_picks = np.arange(len(picks)), picks
    between = evidence.in_sample.squares[at_picks] - levels.within
    spare = levels.count - np.take(evidence.scores.widths, picks)
    p = lack_of_fit(between, spare, levels.within, levels.rows - levels.count)[1]
    shared: Flags = (p < LACK_OF_FIT_P) & ~evidence.scores.exact[at_picks]
    return shared
