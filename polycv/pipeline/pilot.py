"""Choosing when the weights depend on the fit: all candidates are scored under those of a pilot."""

import math
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import thinned
from polycv.core.crossval.choice import Choice
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.noise.loss import bisquare_deviance
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates, Model
from polycv.models.info import DataInfo
from polycv.pipeline.arrange import choose_one
from polycv.pipeline.data_notes import rough_robust_fit
from polycv.pipeline.options import ChoiceOptions, FitOptions
from polycv.pipeline.reweight import Treated, treat

# The pilot under a robust loss is picked on at most this many rows.
MAX_PILOT_ROWS = 2000
# A robust fit has broken down if it has this many times another fit's scale, or its outliers.
BREAKDOWN = 2.0
# This share of the rows may become outliers by chance.
CHANCE_OUTLIERS = 0.05
# A robust fit needs this many rows for each term, or it may pass through most and reject the rest.
ROWS_PER_ROBUST_TERM = 3


def within_robust_limits(
    candidates: Candidates[Model], count: int, options: FitOptions
) -> Candidates[Model]:
    """Limit the default candidates to those that a robust loss can fit to `count` rows."""
    if options.loss == "squared":
        return candidates
    return candidates.limited(max(count // ROWS_PER_ROBUST_TERM, min(count // 2, 3), 2))


def fit_pilot(
    data: Dataset, info: DataInfo, rows: RowMap, candidates: Candidates[Any], options: ChoiceOptions
) -> tuple[int, Treated]:
    """Return a first choice, made without the weights, and its fit with them."""
    if info.loss == "squared":
        [label] = choose_one(candidates, data, rows, options).labels
    else:
        label = _lowest_robust_bic(data, candidates)
    return label, treat(candidates.fitter(label), data, info, options.fit)


def choose_reweighted(
    data: Dataset, info: DataInfo, rows: RowMap, candidates: Candidates[Any], options: ChoiceOptions
) -> tuple[Choice, Treated]:
    """Return the choice under the pilot's weights, and the winner's fit under its own."""
    first, pilot = fit_pilot(data, info, rows, candidates, options)
    choice = choose_one(candidates, pilot.data, rows, options)
    while (label := choice.labels[0]) != first:
        treated = treat(candidates.fitter(label), data, info, options.fit)
        if first not in choice.scores.labels or not _has_broken_down(treated, pilot, label > first):
            return choice, treated
        choice = _without_those_beyond(choice, label, first)
    return choice, pilot


def _has_broken_down(rival: Treated, pilot: Treated, is_longer: bool) -> bool:
    """A longer robust fit may follow outliers, and a shorter one reject what it cannot follow."""
    if rival.info.loss == "squared":
        return False
    if is_longer:
        return rival.spread > BREAKDOWN * pilot.spread
    by_chance = max(CHANCE_OUTLIERS * len(pilot.data), 2)
    return len(rival.outliers) > BREAKDOWN * len(pilot.outliers) + by_chance


def _without_those_beyond(choice: Choice, label: int, first: int) -> Choice:
    labels = np.array(choice.scores.labels)
    bar = np.where(labels >= label if label > first else labels <= label, np.inf, 0.0)
    scored: Any = choice.scored
    scores = attrs.evolve(
        scored.scores, mean=scored.scores.mean + bar, by_fold=scored.scores.by_fold + bar[:, None]
    )
    barred = Choice(choice.sample, attrs.evolve(scored, scores=scores), choice.rule)
    if bar[barred.picks[0]]:  # a rule that ignores the scores
        return attrs.evolve(barred, picks={choice.rule: np.flatnonzero(labels == first)})
    return barred


@np.errstate(all="ignore")
def _lowest_robust_bic(data: Dataset, candidates: Candidates[Any]) -> int:
    """Return the candidate with the lowest robust BIC, all on the scale of the closest fit."""
    sample = data.take(x_order(data.x)[thinned(len(data), MAX_PILOT_ROWS)])
    count, fits = len(sample), {}
    for label in candidates.labels(count):
        try:
            fits[label] = rough_robust_fit(candidates.fitter(label), sample)
        except (InputError, NumericalError):
            if not fits:
                raise
            break
    widths = {label: count - robust.fitted.dof for label, robust in fits.items()}
    scale = min(fit.scale * count / max(count - 2 * widths[d], 0.5) for d, fit in fits.items())
    return min(
        fits,
        key=lambda d: bisquare_deviance(fits[d].residuals / scale) + math.log(count) * widths[d],
    )
