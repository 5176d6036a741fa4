"""The one driver: score the candidates, and let a rule pick."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, TypeAlias, cast, get_args

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks, dots
from polycv.core.crossval.auto import Risks, assess
from polycv.core.crossval.auto_surface import assess_unordered
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import InSample, Sample, Scored, Scores
from polycv.core.noise.dependence import lag_correlation, run_length

Rule: TypeAlias = Literal["auto", "paired", "one-se", "min", "aic", "bic"]
RULES: tuple[Rule, ...] = get_args(Rule)
# What overruled the scores: white residuals, a model of correlated ones, a far closer fit, or the
# breakdown of a robust fit.
Override: TypeAlias = Literal["white", "correlated", "closer", "robust"]


@attrs.frozen(eq=False)
class Choice:
    """Candidates `scored` on a `sample`, and what `rule` makes of them.

    Each figure has a row for each curve, and is worked out when it is first needed. If something
    other than the scores gave the picks, `overruled_by` says what.
    """

    sample: Sample
    scored: Scored
    rule: Rule
    _picks: dict[Rule, Indexes] = attrs.Factory(dict)
    overruled_by: Override | None = None

    @property
    def scores(self) -> Scores:
        """The candidates' held-out errors."""
        return self.scored.scores

    @property
    def picks(self) -> Indexes:
        """Each curve's winner, as a position among the candidates."""
        return self.picks_by(self.rule)

    def picks_by(self, rule: Rule) -> Indexes:
        """Return each curve's winner under any `rule`: the simplest that is acceptable to it."""
        if rule not in self._picks:
            self._picks[rule] = self._acceptable(rule).argmax(axis=1)
        return self._picks[rule]

    def at_picks(self, values: NDArray[Any], rule: Rule | None = None) -> NDArray[Any]:
        """Return each curve's entry of `values`, which are (curves, candidates), at its winner."""
        return values[np.arange(len(values)), self.picks_by(rule or self.rule)]

    def only(self, curves: Indexes) -> "Choice":
        """Return the choice for some of the curves."""
        if len(curves) == len(self.picks):
            return self
        sample = self.sample.only(curves)
        scored = cast(ScoredDegrees, self.scored).only(curves, sample.dataset)
        picks = {rule: own[curves] for rule, own in self._picks.items()}
        return Choice(sample, scored, self.rule, picks, self.overruled_by)

    def raised(self, labels: Indexes, cause: Override) -> "Choice":
        """Return the choice in which "auto" picks these `labels`."""
        picks: dict[Rule, Indexes] = {"auto": np.searchsorted(self.scores.labels, labels)}
        return Choice(self.sample, self.scored, self.rule, picks, cause)

    @cached_property
    def labels(self) -> list[int]:
        """The winners' labels, such as their degrees."""
        return [self.scores.labels[pick] for pick in self.picks.tolist()]

    @cached_property
    def widths(self) -> Indexes:
        """The winners' numbers of coefficients."""
        return np.array(self.scores.widths)[self.picks]

    @cached_property
    def is_exact(self) -> Flags:
        """Marks the winners whose errors are only rounding."""
        return self.at_picks(self.scores.exact)

    @cached_property
    def fitted(self) -> Callable[[Floats], Floats]:
        """The winners, fitted to all the rows."""
        return self.scored.fitted(self.labels)

    @cached_property
    @np.errstate(all="ignore")
    def correlation(self) -> Floats:
        """That of the winners' neighbouring residuals, or 0 if it may be chance or rounding."""
        levels = self.sample.levels
        found = lag_correlation(levels, levels.residuals(self.fitted(levels.x)), self.widths)
        return np.where(self.is_exact, 0.0, found)

    @cached_property
    def in_sample(self) -> InSample:
        """Every candidate's fit to all the rows."""
        return self.scored.in_sample(self.sample.levels)

    @cached_property
    def risks(self) -> Risks:
        """What the rule "auto" minimises."""
        rule = assess if self.sample.levels.has_order else assess_unordered
        return rule(self.scores, self.in_sample, self.sample)

    @cached_property
    @np.errstate(all="ignore")
    def excess(self) -> Floats:
        """How far each score is above the lowest."""
        lowest: Floats = self.at_picks(self.scores.mean, "min")
        return np.fmax(self.scores.mean - lowest[:, None], 0.0)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors of the scores."""
        scores = self.scores
        return _standard_errors(scores.by_fold, None, scores.mean, self.sample.split.repeats)

    @cached_property
    def paired_errors(self) -> Floats:
        """The standard errors of the fold-by-fold differences from the lowest score."""
        mean, by_fold, repeats = self.scores.mean, self.scores.by_fold, self.sample.split.repeats
        sizes = np.maximum(mean, self.at_picks(mean, "min")[:, None])
        return _standard_errors(by_fold, self.at_picks(by_fold, "min"), sizes, repeats)

    @np.errstate(all="ignore")
    def _acceptable(self, rule: Rule) -> Flags:
        scores = self.scores
        if rule == "auto":
            return scores.lowest(self.risks.total)
        if rule in ("aic", "bic"):
            # exp(criterion / n) = SSE·exp(penalty·p / n) has the same order, and is never negative.
            rows = self.sample.levels.row_counts
            charge = np.exp(np.multiply(scores.widths, penalty(rule, rows) / rows))
            return scores.lowest(self.in_sample.squares * charge)
        is_lowest = scores.lowest(scores.mean)
        if rule == "min":
            return is_lowest
        margin = self.at_picks(self.errors, "min")[:, None]
        if rule == "paired":
            margin = np.minimum(margin, self.paired_errors)
        return is_lowest | (self.excess <= margin)


# Sets of curves, each with their choice. Every curve is in exactly one set.
Choices: TypeAlias = list[tuple[Indexes, Choice]]


class Scoring(ABC):
    """Candidates, as far as the driver needs to know them."""

    __slots__ = ()

    @abstractmethod
    def score(self, sample: Sample) -> Scored:
        """Cross-validate every candidate."""

    def reconsider(self, choice: Choice, sample: Sample) -> Choices:
        """Revise what the folds chose. `sample` has the same curves in the folds first tried."""
        return [(np.arange(len(choice.picks)), choice)]


def choose(candidates: Scoring, sample: Sample, rule: Rule) -> Choices:
    """Choose for every curve of `sample`."""
    first = Choice(sample, candidates.score(sample), rule)
    return [
        (curves[places], final)
        for curves, choice in _rechoose_if_correlated(first, candidates)
        for places, final in candidates.reconsider(choice, sample.only(curves))
    ]


def _rechoose_if_correlated(choice: Choice, candidates: Scoring) -> Choices:
    """Choose again on stretches of x, for the curves whose neighbouring errors are correlated."""
    sample, curves = choice.sample, np.arange(len(choice.picks))
    if sample.split.stretches is None or not (is_serial := choice.correlation > 0).any():
        return [(curves, choice)]
    serial, others = curves[is_serial], curves[~is_serial]
    runs = run_length(sample.levels, choice.correlation[serial], choice.widths[serial])
    stretched = sample.only(serial).on_stretches(runs)
    choices: Choices = [(serial, Choice(stretched, candidates.score(stretched), choice.rule))]
    return [*choices, (others, choice.only(others))] if len(others) else choices


def penalty(rule: Rule, rows: Any) -> Any:
    """Return what AIC or BIC charges for each coefficient."""
    return 2.0 if rule == "aic" else np.log(rows)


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
