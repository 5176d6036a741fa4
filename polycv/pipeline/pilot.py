"""Choosing when the weights depend on the fit: all candidates are scored under a pilot's."""

import math
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Floats, dot, thinned
from polycv.core.crossval.choice import Choice
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.noise.loss import CUTOFFS
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import RowMap
from polycv.models.candidates import Candidates
from polycv.models.info import DataInfo
from polycv.pipeline.data_notes import MAX_ROBUST_ROWS, rough_robust_fit
from polycv.pipeline.options import ChoiceOptions
from polycv.pipeline.prepare import choose_one
from polycv.pipeline.reweight import Treated, treat

# A fit that rejects rows needs this many for each term, or it may pass through the rest by chance.
ROWS_PER_ROBUST_TERM = 3
# A rejected row keeps this share of its weight, so that its x is not lost to the folds.
REJECTED_WEIGHT = 1e-12
# A robust fit has broken down if it has this many times the pilot's scale, or its outliers.
BREAKDOWN = 2.0
# This share of the rows may become outliers by chance.
CHANCE_OUTLIERS = 0.05


def choose_reweighted(
    data: Dataset, info: DataInfo, rows: RowMap, candidates: Candidates[Any], options: ChoiceOptions
) -> tuple[Choice, Treated]:
    """Return the choice without the pilot's outliers and under its noise, and the winner's fit."""
    choice = choose_one(candidates, data, rows, options)
    first = (
        choice.labels[0] if info.loss == "squared" else _pilot(data, candidates, choice.labels[0])
    )
    pilot = treat(candidates.fitter(first), data, info, options.fit)
    if len(pilot.outliers) or pilot.info.noise is not None:
        limited = _limited(candidates, len(data)) if len(pilot.outliers) else candidates
        choice = choose_one(limited, _without_outliers(pilot), rows, options)
    if (label := choice.labels[0]) == first:
        return choice, pilot
    treated = treat(candidates.fitter(label), data, info, options.fit)
    if len(pilot.outliers) and first in choice.scores.labels and _has_broken_down(treated, pilot):
        picks = {choice.rule: np.array([choice.scores.labels.index(first)])}
        return attrs.evolve(choice, picks=picks, overruled_by="robust"), pilot
    return choice, treated


def _limited(candidates: Candidates[Any], count: int) -> Candidates[Any]:
    return candidates.limited(max(count // ROWS_PER_ROBUST_TERM, min(count // 2, 3), 2))


@np.errstate(all="ignore")
def _pilot(data: Dataset, candidates: Candidates[Any], plain: int) -> int:
    """Return the candidate whose robust fit has the lowest BIC, unless the `plain` choice has."""
    sample = data.take(x_order(data.x)[thinned(len(data), MAX_ROBUST_ROWS)])
    sigma, count = 1.0 if sample.sigma is None else sample.sigma, len(sample)
    fit = candidates.fitter(plain).fit(sample)
    reach = float(np.ptp(sample.y / sigma))
    bic = [(_bic((sample.y[0] - fit(sample.x)) / sigma, math.inf, count - fit.dof, reach), plain)]
    for label in sorted({*_limited(candidates, count).labels(count), plain}):
        with suppress(InputError, NumericalError):
            robust = rough_robust_fit(candidates.fitter(label), sample)
            limit, width = CUTOFFS["bisquare"] * robust.scale, count - robust.fitted.dof
            if (np.abs(robust.residuals) > limit).any():
                bic.append((_bic(robust.residuals, limit, width, reach), label))
    return min(bic)[1]


def _bic(residuals: Floats, limit: float, width: int, reach: float) -> float:
    """BIC for a mixture: residuals are normal within `limit`, and else uniform over `reach`."""
    inliers, count = residuals[np.abs(residuals) <= limit] / reach, len(residuals)
    kept, rejected = len(inliers), count - len(inliers)
    variance = dot(inliers, inliers) / (kept - width) if kept > width else math.inf
    # An outlier's density is 1 in units of `reach`, so it costs only its share of the rows.
    shares = sum(part * math.log(part / count) for part in (kept, rejected) if part)
    deviance = kept * (np.log(2 * math.pi * variance) + 1) - 2 * shares
    return float(deviance + math.log(count) * (width + rejected))


def _without_outliers(pilot: Treated) -> Dataset:
    """Return the rows with the pilot's noise as their sigma, and almost no weight on outliers."""
    data, inliers = pilot.data, pilot.inliers
    if not len(pilot.outliers):
        return inliers
    assert data.sigma is not None
    sigma = np.maximum(data.sigma, data.sigma.min() / math.sqrt(REJECTED_WEIGHT))
    sigma[np.delete(np.arange(len(data)), pilot.outliers)] = (
        1 if inliers.sigma is None else inliers.sigma
    )
    return Dataset(data.x, data.y, sigma)


def _has_broken_down(rival: Treated, pilot: Treated) -> bool:
    """Whether a robust fit follows the outliers, or rejects rows that it cannot follow."""
    by_chance = max(CHANCE_OUTLIERS * len(pilot.data), 2)
    rejects_more = len(rival.outliers) > BREAKDOWN * len(pilot.outliers) + by_chance
    return rejects_more or rival.spread > BREAKDOWN * pilot.spread
