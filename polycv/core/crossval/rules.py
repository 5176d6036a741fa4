"""The rules that choose a candidate from its scores."""

from functools import cached_property
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks
from polycv.core.crossval.scores import Scores
from polycv.core.folds.folds import Split

Rule: TypeAlias = Literal["paired", "one-se", "min"]
RULES: tuple[Rule, ...] = get_args(Rule)

# A degree is far better if it scores this many times lower.
FAR_BETTER = 10
ENOUGH_FOLDS = 6
SAMPLED_FOLDS = 1000


@attrs.frozen(eq=False)
class Evidence:
    """What the rules choose from. Each figure is worked out when a rule first needs it."""

    scores: Scores
    split: Split

    def picks(self, rule: Rule) -> Indexes:
        """Return each curve's choice under `rule`, as a position among the candidates."""
        if rule == "min":
            return self._lowest
        margin = self._at_lowest(self.errors)[:, None]
        if rule == "paired":
            margin = np.minimum(margin, self.paired_errors)
        within: Flags = self.scores.ties(self.scores.mean) | (self.excess <= margin)
        first: Indexes = within.argmax(axis=1)
        return first

    @property
    @np.errstate(all="ignore")
    def excess(self) -> Floats:
        """How far each score is above the lowest."""
        return np.fmax(self.scores.mean - self._at_lowest(self.scores.mean)[:, None], 0.0)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors of the scores."""
        return _standard_errors(self.scores.folds, None, self.scores.mean, self.split.repeats)

    @cached_property
    def paired_errors(self) -> Floats:
        """The standard errors of the fold-by-fold differences from the lowest score."""
        mean, folds = self.scores.mean, self.scores.folds
        sizes = np.maximum(mean, self._at_lowest(mean)[:, None])
        return _standard_errors(folds, self._at_lowest(folds), sizes, self.split.repeats)

    @cached_property
    def _lowest(self) -> Indexes:
        lowest: Indexes = self.scores.ties(self.scores.mean).argmax(axis=1)
        return lowest

    def _at_lowest(self, values: Floats) -> Floats:
        return values[np.arange(len(values)), self._lowest]


@np.errstate(all="ignore")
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
def overruled(scores: Scores, curve: int, pick: int) -> int | None:
    """Return a degree above `pick` that is far better on all but its worst quarter of the folds."""
    assert scores.by_fold is not None
    errors = scores.by_fold[curve, pick:, :: scores.by_fold.shape[2] // SAMPLED_FOLDS + 1]
    if (count := errors.shape[1]) < ENOUGH_FOLDS or scores.exact[curve, pick]:
        return None
    kept = errors.argsort(axis=1)[:, : count - count // 4]
    better = FAR_BETTER * np.take_along_axis(errors, kept, 1).sum(1) < errors[0][kept].sum(1)
    return scores.labels[pick + int(better.argmax())] if better.any() else None
