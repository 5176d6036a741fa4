"""From scores to a degree."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks
from polycv.core.crossval.scores import Scores

Rule: TypeAlias = Literal["paired", "one-se", "min"]
RULES: tuple[Rule, ...] = get_args(Rule)

# Scores this close differ only by the rounding of their own sums.
TIE = 1e-12
# A degree is far better if it scores this many times lower. On fewer folds than the next number
# that can be chance, and the last is enough to tell.
FAR_BETTER = 10
ENOUGH_FOLDS = 6
SAMPLED_FOLDS = 1000


@attrs.frozen(eq=False)
class Choice:
    """Each rule's pick for each curve, as a position among the degrees, and what it rests on.

    `errors` are the scores' standard errors, and `paired_errors` those of their fold-by-fold
    differences from the lowest score.
    """

    picks: dict[Rule, Indexes]
    errors: Floats
    paired_errors: Floats


def only_rounding(scores: Scores) -> Flags:
    """Mark the scores that rounding in y could account for."""
    return (scores.mean <= scores.noise) & (scores.mean < np.inf)


def ties(scores: Scores) -> Flags:
    """Mark each curve's lowest score, and the scores that count as equal to it."""
    lowest = scores.mean.min(axis=1, keepdims=True)
    equal: Flags = scores.mean <= lowest * (1 + TIE)
    return equal | only_rounding(scores)


@np.errstate(all="ignore")
def choose(scores: Scores, repeats: int) -> Choice:
    """Apply every rule to scores whose folds were kept."""
    assert scores.by_fold is not None
    tied = ties(scores)
    lowest = tied.argmax(axis=1)
    anchor = np.arange(len(lowest)), lowest
    errors = _standard_errors(scores.by_fold, None, scores.mean, repeats)
    sizes = np.maximum(scores.mean, scores.mean[anchor][:, None])
    paired = _standard_errors(scores.by_fold, scores.by_fold[anchor], sizes, repeats)

    def first_within(margin: Floats) -> Indexes:
        within: Flags = tied | (scores.mean - scores.mean[anchor][:, None] <= margin)
        first: Indexes = within.argmax(axis=1)
        return first

    margin = errors[anchor][:, None]
    picks = first_within(np.minimum(margin, paired)), first_within(margin), lowest
    return Choice(dict(zip(RULES, picks, strict=True)), errors, paired)


def _standard_errors(by_fold: Floats, less: Floats | None, sizes: Floats, repeats: int) -> Floats:
    """Return std / √k of `by_fold - less` over its folds, working in units of `sizes`.

    Repeats share their data, so their standard errors are averaged and do not shrink.
    """
    runs = by_fold.reshape(*sizes.shape, repeats, -1)
    base = np.zeros((1, 1, 1, 1)) if less is None else less.reshape(len(less), 1, repeats, -1)
    k, unit = runs.shape[3], np.where(sizes, sizes, 1.0)
    centre = runs.mean(axis=3, keepdims=True) - base.mean(axis=3, keepdims=True)
    squares = np.zeros(runs.shape[:3])
    for block in blocks(k, BLOCK // 2):
        deviations = runs[..., block] - centre
        if less is not None:
            deviations -= base[..., block]
        deviations /= unit[:, :, None, None]
        squares += np.vecdot(deviations, deviations)
    # An infinite score has an infinite error, where the arithmetic gives NaN.
    errors: Floats = np.fmin(np.sqrt(squares / (k * (k - 1))).mean(axis=2) * unit, np.inf)
    return errors


@np.errstate(all="ignore")
def overruled(scores: Scores, pick: int) -> int | None:
    """Return a degree above `pick` that is far better on all but its worst quarter of the folds."""
    assert scores.by_fold is not None
    errors = scores.by_fold[0, pick:, :: scores.by_fold.shape[2] // SAMPLED_FOLDS + 1]
    if (count := errors.shape[1]) < ENOUGH_FOLDS or only_rounding(scores)[0, pick]:
        return None
    kept = errors.argsort(axis=1)[:, : count - count // 4]
    better = FAR_BETTER * np.take_along_axis(errors, kept, 1).sum(1) < errors[0][kept].sum(1)
    return scores.degrees[pick + int(better.argmax())] if better.any() else None


@np.errstate(all="ignore")
def disagreements(runs: Sequence[Scores]) -> Floats:
    """Return each run's largest relative difference in a score from any other run."""
    means = np.array([run.mean[0] for run in runs])
    noise = np.array([only_rounding(run)[0] for run in runs])
    relative = 1 - np.minimum(means[:, None], means) / np.maximum(means[:, None], means)
    relative[(noise[:, None] & noise) | (means[:, None] == means)] = 0
    largest: Floats = relative.max(axis=(1, 2))
    return largest
