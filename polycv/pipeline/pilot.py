"""Choosing under weights that come from a fit: one pilot fit sets them for every candidate."""

import math
from collections.abc import Iterable
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import dot, thinned
from polycv.core.crossval.choice import Choice
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.noise.loss import robust_sample_size
from polycv.core.noise.weighting import MAX_NOISE_ROWS
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import RowMap
from polycv.models.candidates import AnyCandidates
from polycv.models.info import DataInfo
from polycv.pipeline.options import ChoiceOptions
from polycv.pipeline.prepare import choose_one
from polycv.pipeline.reweight import (
    Treated,
    minimise_loss,
    treat,
)

# A fit that rejects rows needs this many for each term, or it may pass through the rest by chance.
ROWS_PER_ROBUST_TERM = 3
# Robust fits that only have to identify outliers settle to this share of their scale.
ROUGH_FIT = 0.01
# A robust fit has broken down if it has this many times the scale of a simpler one.
BREAKDOWN = 2.0


def choose_reweighted(
    data: Dataset, info: DataInfo, rows: RowMap, candidates: AnyCandidates, options: ChoiceOptions
) -> tuple[Choice, Treated]:
    """Score all candidates under one pilot fit's weights. Return the choice and its fit."""
    choice = choose_one(candidates, data, rows, options)
    [first] = choice.labels
    count = min(len(data), MAX_NOISE_ROWS)
    limited = candidates.limited(max(count // ROWS_PER_ROBUST_TERM, min(count // 2, 3), 2))
    if info.loss != "squared":
        labels = sorted({*limited.labels(count), first})
        best = best_robust_fit(candidates, labels, data, info, choice.widths.item())
        if best is not None and len(best[1].outliers):
            first = best[0]
    pilot = treat(candidates.fitter(first), data, info, options.fit)
    if len(pilot.outliers):
        # Outliers keep a trace of weight, so that their x is not lost to the folds.
        sigma = np.ones(len(data)) if pilot.data.sigma is None else pilot.data.sigma.copy()
        sigma[pilot.outliers] /= np.sqrt(pilot.outlier_weights)
        choice = choose_one(limited, Dataset(data.x, data.y, sigma), rows, options)
    elif pilot.info.noise is not None:
        choice = choose_one(candidates, pilot.data, rows, options)
    if (label := choice.labels[0]) == first:
        return choice, pilot
    winner = treat(candidates.fitter(label), data, info, options.fit)
    if _has_broken_down(winner, pilot) and label > first and first in choice.scores.labels:
        return choice.overruled(choice.rule, [first], "robust"), pilot
    return choice, winner


@np.errstate(all="ignore")
def best_robust_fit(
    candidates: AnyCandidates, labels: Iterable[int], data: Dataset, info: DataInfo, terms: int
) -> tuple[int, Treated] | None:
    """Return the label whose rough bisquare fit to a sample has the lowest BIC, and that fit.

    The sample is long enough for the `terms` of the least-squares choice.
    """
    sample = data.take(x_order(data.x)[thinned(len(data), robust_sample_size(terms))])
    fits, info = {}, attrs.evolve(info, loss="bisquare")
    for label in labels:
        with suppress(InputError, NumericalError):
            fitter = candidates.fitter(label)
            width = len(sample) - fitter.fit(sample).dof
            fits[label] = minimise_loss(fitter, sample, info, width, ROUGH_FIT)
    return min(fits.items(), key=lambda pair: _bic(pair[1]), default=None)


def _bic(robust: Treated) -> float:
    """BIC for a mixture, in which inliers are normal and outliers are uniform over y's range."""
    data, count, rejected = robust.data, len(robust.data), len(robust.outliers)
    kept, width, weights = count - rejected, count - robust.fit.dof, np.sqrt(data.weights)
    # In units of that range an outlier's density is 1, so it costs only its share of the rows.
    residuals = (data.y[0] - robust.fit(data.x)) * weights / np.ptp(data.y * weights)
    inliers = np.delete(residuals, robust.outliers)
    variance = dot(inliers, inliers) / (kept - width) if kept > width else math.inf
    shares = sum(part * math.log(part / count) for part in (kept, rejected) if part)
    deviance = kept * (np.log(2 * math.pi * variance) + 1) - 2 * shares
    return float(deviance + math.log(count) * (width + rejected))


def _has_broken_down(robust: Treated, pilot: Treated) -> bool:
    """Whether a `robust` fit follows the outliers that the `pilot` set aside."""
    return len(pilot.outliers) > 0 and _scale(robust) > BREAKDOWN * _scale(pilot)


def _scale(robust: Treated) -> float:
    """Return a size of the residuals that compares across models of the noise."""
    return robust.fit.residual_norm * math.exp(robust.data.log_sigma / len(robust.data))
