"""A formula as a candidate. It is fitted again on every fold."""

import math
import sys
from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.by_refitting import Refitted, score_in_batches
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, f_test
from polycv.errors import ConvergenceError
from polycv.inputs.points import Points
from polycv.models.candidates import Candidates
from polycv.models.formula.estimate import Estimate, Findings, fit_formula
from polycv.models.formula.many.folds import fold_curves
from polycv.models.formula.model import CurveFit
from polycv.models.formula.ready.library import FORMULAS
from polycv.models.formula.search.doubts import FLAT_LEVEL, count_looks, is_flat
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.search.mirror import other_solution
from polycv.models.formula.search.problem import Budget, Problem
from polycv.models.formula.search.separable import separate
from polycv.models.info import FitContext, Note


@attrs.frozen
class FormulaCandidate(Candidates[CurveFit, Estimate, Refitted[Estimate]]):
    """The one candidate that is the formula of `spec`. Its model keeps the `points`.

    A curve that shares parameters with others is judged by the `pooled` noise of them all.
    """

    spec: CurveSpec
    points: Points
    pooled: Allowance | None = attrs.field(default=None, kw_only=True)

    def score(self, sample: Sample) -> Refitted[Estimate]:
        whole = fit_formula(self.spec, sample.dataset)
        if not (findings := _findings(whole)).converged:
            raise ConvergenceError(f"on all the rows, {findings.reason}")

        # No fold starts from the fit to all the rows, which has seen its test rows.
        refit = partial(fold_curves, self.spec, sample.dataset)
        return score_in_batches(whole, refit, sample.dataset, sample.split)

    def fitter(self, label: int) -> "FormulaFitter":
        return FormulaFitter(self.spec, Budget(self.spec.limit))

    def fit(self, scored: Refitted[Estimate], label: int) -> Estimate:
        return scored.fit

    def model(self, label: int, fit: Estimate, context: FitContext) -> CurveFit:
        findings = _findings(fit)
        own = partial(
            search_notes, fit, findings, may_evaluate=self.spec.limit is None, pooled=self.pooled
        )
        with_own = attrs.evolve(context, notes=lambda: (*own(), *context.notes), points=self.points)
        return CurveFit(fit, with_own, findings.evaluations, findings.converged)


@attrs.define
class FormulaFitter:
    """Searches the first time, and then descends from the fit before. Its counts are cumulative.

    One that `is_local` never searches, and only descends from the start.
    """

    spec: CurveSpec
    budget: Budget
    is_local: bool = False
    _last: Estimate | None = None

    def fit(self, data: Dataset) -> Estimate:
        """Return the lowest minimum under the weights of `data`."""
        return self._search(data, thorough=True)

    def values(self, data: Dataset) -> Floats:
        """Return the values at the nearest minimum."""
        return self._search(data, thorough=self._last is None)(data.x)

    def _search(self, data: Dataset, thorough: bool) -> Estimate:
        spec = self.spec
        if self._last is not None:
            if self._last.needs_origin:
                return self._last
            if self.budget.spent == spec.limit:
                reason = f"the limit of {spec.limit:,} evaluations was reached"
                stopped = attrs.evolve(_findings(self._last), converged=False, reason=reason)
                return attrs.evolve(self._last, findings=stopped)
            spec = attrs.evolve(spec, start=self._last.point)
        thorough = thorough and not self.is_local
        self._last = fit_formula(spec, data, thorough=thorough, budget=self.budget)
        return self._last


def _findings(estimate: Estimate) -> Findings:
    assert estimate.findings is not None
    return estimate.findings


@np.errstate(all="ignore")
def _look_around(estimate: Estimate, findings: Findings) -> tuple[int, Floats | None]:
    """Return how many curves the search chose among, and other parameters for the same curve."""
    if estimate.data is None or not findings.converged or not estimate.width:
        return 1, None
    problem = Problem(estimate.formula, estimate.data, estimate.ranges, Budget())
    point = estimate.point[problem.is_free]
    separable, batch = separate(problem, point)
    if separable.linear.all():
        return 1, None
    # A ready-made formula has an order for its terms, and an undetermined one has its own note.
    is_settled = estimate.formula.text in {*FORMULAS, *FORMULAS.values()}
    other = None
    if not is_settled and not findings.undetermined.any():
        other = other_solution(batch, point, separable)
    return count_looks(problem, point), None if other is None else problem.whole(other)


def _another_solution(estimate: Estimate, other: Floats) -> Note:
    names, point = estimate.formula.names, estimate.point
    listed = ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, other, strict=True))
    i = int(np.argmax(np.abs(other - point) / (np.abs(other) + np.abs(point) + sys.float_info.min)))
    middle = f"{point[i] / 2 + other[i] / 2:.6g}"
    ends = f"{middle}, None" if other[i] > point[i] else f"None, {middle}"
    return Note(
        "another-solution",
        f"The same curve also has {listed}. The data cannot choose between the two. For that "
        f"one, pass ranges={{{names[i]!r}: ({ends})}}.",
    )


def _is_no_better_than_mean(estimate: Estimate, looks: int, pooled: Allowance | None) -> bool:
    norm, total, width = estimate.residual_norm, estimate.total_norm, estimate.width
    if not is_flat(norm, total, estimate.dof, width, looks):
        return False
    if pooled is None or not pooled.residual_sd or pooled.dof is None:
        return True
    # One curve's few rows say little of the noise, so its gain is set against that of all the rows.
    noise = pooled.residual_sd * math.sqrt(pooled.dof)
    gain = math.sqrt(max(total - norm, 0.0) * (total + norm))
    p_value = f_test((gain / noise) ** 2, max(width - 1, 1), 1.0, pooled.dof)[1]
    return bool(p_value * looks > FLAT_LEVEL)


def search_notes(
    estimate: Estimate,
    findings: Findings,
    may_evaluate: bool = False,
    pooled: Allowance | None = None,
) -> Iterator[Note]:
    """Yield what went less than well in a search. Some notes need to evaluate the formula."""
    looks, other = _look_around(estimate, findings) if may_evaluate else (1, None)
    hindrance = findings.obstacle and (
        f" Close to this fit {findings.obstacle}, which may have stopped the search. Leave out "
        "that point, or change the formula."
    )
    if not findings.converged:
        yield Note("not-converged", f"This is only the best point so far: {findings.reason}.")
    elif _is_no_better_than_mean(estimate, looks, pooled):
        yield Note(
            "no-better-than-mean",
            "The curve fits no better than the mean of y does, beyond what noise would give. Check "
            "the formula against a plot of the data, or give a start or ranges." + hindrance,
        )
    if other is not None:
        yield _another_solution(estimate, other)
    if findings.pole is not None:
        yield Note(
            "pole",
            f"The curve is infinite near x = {findings.pole:.6g}, within "
            "the data. Unless that is meant, give ranges that rule it out.",
        )
    if findings.origin is not None:
        yield Note(
            "origin",
            "x is so far from zero that rounding hides the parameters, and this may not be the "
            f"best fit. Subtract an origin such as {findings.origin:.12g} from x.",
        )
    remedy = hindrance or " Extend the data, or hold it with a range of one value."
    for i, name in enumerate(estimate.formula.names):
        value, (low, high) = estimate.point[i], estimate.ranges[i]
        if low < high and value in (low, high):
            yield Note(
                "on-bound",
                f"{name} rests on its bound at {value:.6g}, so its standard error is only a "
                "guide, and a better fit may lie beyond. Widen its range.",
            )
        if findings.undetermined[i]:
            yield Note(
                "undetermined",
                f"The data cannot determine {name}: it runs away, has next to no effect here, or "
                f"others can make up for it.{remedy}",
            )
