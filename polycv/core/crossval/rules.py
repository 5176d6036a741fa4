"""The rules that choose a candidate from its scores."""

import math
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks, dots
from polycv.core.crossval.auto import risks
from polycv.core.crossval.scores import InSample, Scores
from polycv.core.folds.folds import Split

Rule: TypeAlias = Literal["auto", "paired", "one-se", "min", "aic", "bic"]
RULES: tuple[Rule, ...] = get_args(Rule)


@attrs.frozen(eq=False)
class Evidence:
    """What the rules choose from. Each figure is worked out when a rule first needs it."""

    scores: Scores
    split: Split
    _in_sample: InSample | None = None
    _picks: dict[Rule, Indexes] = attrs.field(factory=dict, init=False)

    def picks(self, rule: Rule) -> Indexes:
        """Return each curve's choice under `rule`, as a position among the candidates."""
        if rule not in self._picks:
            self._picks[rule] = self._acceptable(rule).argmax(axis=1)
        return self._picks[rule]

    @np.errstate(all="ignore")
    def _acceptable(self, rule: Rule) -> Flags:
        """Mark the candidates that `rule` would take. The simplest of them wins."""
        scores = self.scores
        if rule == "auto":
            return scores.ties(self.risks)
        if rule in ("aic", "bic"):
            rows = self.in_sample.levels.rows
            # The criterion's exponential, which is in the same order and is never negative.
            charge = np.exp(np.multiply(scores.widths, penalty(rule, rows) / rows))
            return scores.ties(self.in_sample.squares * charge)
        lowest = scores.ties(scores.mean)
        if rule == "min":
            return lowest
        margin = self._at_lowest(self.errors)[:, None]
        if rule == "paired":
            margin = np.minimum(margin, self.paired_errors)
        return lowest | (self.excess <= margin)

    @property
    def in_sample(self) -> InSample:
        """The candidates' fits to all the rows, which must have been described."""
        assert self._in_sample is not None
        return self._in_sample

    @cached_property
    def risks(self) -> Floats:
        """What the rule "auto" minimises."""
        return risks(self.scores, self.in_sample, self.split)

    @cached_property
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

    def _at_lowest(self, values: Floats) -> Floats:
        return values[np.arange(len(values)), self.picks("min")]


@np.errstate(all="ignore")
def _standard_errors(by_fold: Floats, less: Floats | None, sizes: Floats, repeats: int) -> Floats:
    """Return std / √k of `by_fold - less` over its folds, working in units of `sizes`.

    A single fold has none. Repeats share their data, so their errors are averaged and do not
    shrink.
    """
    if by_fold.shape[2] == repeats:
        return np.full(sizes.shape, np.nan)
    k, unit = by_fold.shape[2] // repeats, np.where(sizes, sizes, 1.0)
    errors = np.empty(sizes.shape)
    # A few candidates at a time, since there may be as many folds as rows.
    for block in blocks(sizes.shape[1], max(BLOCK // by_fold.shape[2], 1)):
        values = by_fold[:, block] if less is None else by_fold[:, block] - less[:, None]
        runs = (values / unit[:, block, None]).reshape(len(values), -1, repeats, k)
        runs -= runs.sum(axis=3, keepdims=True) / k
        errors[:, block] = np.sqrt(dots(runs, runs) / (k * (k - 1))).sum(axis=2) / repeats
    # An infinite score has an infinite error, where the arithmetic gives NaN.
    return np.fmin(errors * unit, np.inf, out=errors)


def penalty(rule: Rule, rows: int) -> float:
    """Return what AIC or BIC charges for each coefficient."""
    return 2.0 if rule == "aic" else math.log(rows)
