"""The one driver: score the candidates, and let a rule pick."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, TypeVar, get_args

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import BLOCK, Flags, Floats, Indexes, blocks, dots
from polycv.core.crossval.auto import Risks, assess
from polycv.core.crossval.auto_surface import assess_unordered
from polycv.core.crossval.scores import InSample, Sample, Scored, ScoredBatch, Scores
from polycv.core.noise.dependence import lag_correlation, run_length

if TYPE_CHECKING:  # a plain `Choice` is then one among any kind of candidates
    import typing_extensions

    ScoredT = typing_extensions.TypeVar("ScoredT", bound=Scored, default=Any)
else:
    ScoredT = TypeVar("ScoredT")

Rule: TypeAlias = Literal["auto", "paired", "one-se", "min", "aic", "bic"]
RULES: tuple[Rule, ...] = get_args(Rule)
# What overruled the scores: white residuals, those of a monotone curve's free fit, a model of
# correlated ones, a far closer fit, the breakdown of a robust fit, or a rival's steepness.
Cause: TypeAlias = Literal["white", "free", "correlated", "closer", "robust", "steep"]


@attrs.frozen(eq=False)
class Override:
    """The `picks` that replace those of one `rule`, and the `cause` of that."""

    rule: Rule
    picks: Indexes
    cause: Cause


@attrs.frozen(eq=False)
class Choice(Generic[ScoredT]):
    """Candidates `scored` on a `sample`, and what `rule` makes of them.

    Each figure has a row for each curve, and is worked out when it is first needed. A choice that
    is cut from another takes its winners from there, as `known_picks`.
    """

    sample: Sample
    scored: ScoredT
    rule: Rule
    override: Override | None = attrs.field(default=None, kw_only=True)
    known_picks: Indexes | None = attrs.field(default=None, kw_only=True)

    @property
    def scores(self) -> Scores:
        """The candidates' held-out errors."""
        return self.scored.scores

    @cached_property
    def picks(self) -> Indexes:
        """Each curve's winner, as a position among the candidates."""
        return self._pick(self.rule) if self.known_picks is None else self.known_picks

    def picks_by(self, rule: Rule) -> Indexes:
        """Return each curve's winner under any `rule`."""
        return self.picks if rule == self.rule else self._pick(rule)

    def at_picks(self, values: NDArray[Any], rule: Rule | None = None) -> NDArray[Any]:
        """Return each curve's entry of `values`, which are (curves, candidates), at its winner."""
        return values[np.arange(len(values)), self.picks_by(rule or self.rule)]

    def only(self, curves: Indexes) -> Self:
        """Return the choice for some of the curves."""
        if len(curves) == len(self.picks):
            return self
        assert isinstance(self.scored, ScoredBatch)
        sample = self.sample.only(curves)
        override = self.override and attrs.evolve(self.override, picks=self.override.picks[curves])
        return attrs.evolve(
            self,
            sample=sample,
            scored=self.scored.only(curves, sample.dataset),
            override=override,
            known_picks=self.picks[curves],
        )

    def overruled(self, rule: Rule, labels: Iterable[int], cause: Cause) -> Self:
        """Return the choice in which `rule` picks these `labels`, one for each curve."""
        picks = np.array([self.scores.labels.index(label) for label in labels])
        return attrs.evolve(self, override=Override(rule, picks, cause), known_picks=None)

    def without_figures(self) -> Self:
        """Return a copy that keeps the winners, and lets go of what was worked out to find them."""
        return attrs.evolve(self, known_picks=self.picks)

    @cached_property
    def labels(self) -> list[int]:
        """The winners' labels, such as their degrees."""
        labels: list[int] = np.array(self.scores.labels)[self.picks].tolist()
        return labels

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
        return standard_errors(scores.by_fold, None, scores.mean, self.sample.split.repeats)

    @cached_property
    def paired_errors(self) -> Floats:
        """The standard errors of the fold-by-fold differences from the lowest score."""
        mean, by_fold, repeats = self.scores.mean, self.scores.by_fold, self.sample.split.repeats
        sizes = np.maximum(mean, self.at_picks(mean, "min")[:, None])
        return standard_errors(by_fold, self.at_picks(by_fold, "min"), sizes, repeats)

    def _pick(self, rule: Rule) -> Indexes:
        """Return the simplest candidate that is acceptable to `rule`, unless that is overruled."""
        if self.override is not None and self.override.rule == rule:
            return self.override.picks
        picks: Indexes = self._acceptable(rule).argmax(axis=1)
        return picks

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
        is_close = is_lowest | (self.excess <= margin)
        # Of those that are equally simple, the order in which they were listed must not decide.
        widths = np.array(scores.widths)
        is_simplest: Flags = is_close & (widths == widths[is_close.argmax(axis=1), None])
        return is_simplest & scores.lowest(np.where(is_simplest, scores.mean, np.inf))


# Sets of curves, each with their choice. Every curve is in exactly one set.
Choices: TypeAlias = list[tuple[Indexes, Choice[ScoredT]]]


class Scoring(ABC, Generic[ScoredT]):
    """Candidates, as far as the driver needs to know them."""

    __slots__ = ()

    @abstractmethod
    def score(self, sample: Sample) -> ScoredT:
        """Cross-validate every candidate."""

    def reconsider(self, choice: Choice[ScoredT], sample: Sample) -> Choices[ScoredT]:
        """Revise what the folds chose. `sample` has the same curves in the folds first tried."""
        return [(np.arange(len(choice.picks)), choice)]


def choose(candidates: Scoring[ScoredT], sample: Sample, rule: Rule) -> Choices[ScoredT]:
    """Choose for every curve of `sample`."""
    first = Choice(sample, candidates.score(sample), rule)
    return [
        (curves[places], final)
        for curves, choice in _rechoose_if_correlated(first, candidates)
        for places, final in candidates.reconsider(choice, sample.only(curves))
    ]


def _rechoose_if_correlated(
    choice: Choice[ScoredT], candidates: Scoring[ScoredT]
) -> Choices[ScoredT]:
    """Choose again on stretches of x, for the curves whose neighbouring errors are correlated."""
    sample, curves = choice.sample, np.arange(len(choice.picks))
    if sample.split.stretches is None or not (is_serial := choice.correlation > 0).any():
        return [(curves, choice)]
    serial, others = curves[is_serial], curves[~is_serial]
    runs = run_length(sample.levels, choice.correlation[serial], choice.widths[serial])
    stretched = sample.only(serial).on_stretches(runs)
    choices: Choices[ScoredT] = [
        (serial, Choice(stretched, candidates.score(stretched), choice.rule))
    ]
    return [*choices, (others, choice.only(others))] if len(others) else choices


def penalty(rule: Rule, rows: Any) -> Any:
    """Return what AIC or BIC charges for each coefficient."""
    return 2.0 if rule == "aic" else np.log(rows)


@np.errstate(all="ignore")
def standard_errors(by_fold: Floats, less: Floats | None, sizes: Floats, repeats: int) -> Floats:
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
