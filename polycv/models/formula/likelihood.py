"""Fitting a formula to counts, by maximum likelihood."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.noise.counts import Counts
from polycv.models.formula.estimate import Estimate, estimate_at, fit_formula
from polycv.models.formula.search.doubts import NEAR_SSE, find_pole
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.search.local import LocalMinimum, descend
from polycv.models.formula.search.problem import Budget, OutOfEvaluations, Problem

# Reweighting has settled once a round changes the deviance by less than this, which is a step of
# a hundred-thousandth of a standard error.
SETTLED = 1e-10
# A round that raises the deviance by less than this has only met the tolerance of its descent.
LEVEL = 1e-6
# A mean that sinks to zero loses only a share of itself in each round, and may take this many.
MAX_ROUNDS = 200


class DevianceProblem(Problem):
    """A problem whose sum of squares is the deviance of the counts in `data`, in `unit`s."""

    def values(self, point: Floats) -> Floats:
        fitted = super().values(point) / self.weights
        values: Floats = self.y - Counts.of(self.data).deviance_residuals(fitted) / self.unit
        return values


@np.errstate(all="ignore")
def fit_likelihood(spec: CurveSpec, data: Dataset) -> Estimate:
    """Find the least deviance of the counts in `data`. The estimate's norms are left to be set.

    The search for least squares finds the valley, under each of two weightings: that of the counts
    seen suits large ones, and equal weights suit sparse ones.
    """
    budget, counts = Budget(spec.limit), Counts.of(data)
    problem = DevianceProblem(spec.formula, data, spec.ranges, budget)
    rough = fit_formula(spec, data, budget=budget)
    if rough.needs_origin:
        return rough
    reason = "the likelihood has no maximum that could be found"
    try:
        by_counts = attrs.evolve(data, sigma=counts.first_sigma())
        starts = [rough.point, fit_formula(spec, by_counts, rough.point, budget=budget).point]
        if spec.start is not None:
            starts.append(spec.start)
        ends = [descend(problem, start[problem.is_free]) for start in starts]
        best = _reweighted(problem, min(ends, key=lambda end: end.sse))
        if best.sse < math.inf:
            return _with_information(problem, _searched_again(spec, problem, best), reason)
    except OutOfEvaluations:
        reason = f"the limit of {spec.limit:,} evaluations was reached"
    assert rough.findings is not None
    if rough.findings.converged:
        stopped = attrs.evolve(rough.findings, converged=False, reason=reason)
        return attrs.evolve(rough, findings=attrs.evolve(stopped, evaluations=budget.spent))
    return rough


def _searched_again(spec: CurveSpec, problem: DevianceProblem, best: LocalMinimum) -> LocalMinimum:
    """The weights of the fitted values can favour another valley, which no descent would reach."""
    found = fit_formula(spec, _weighted_by_fit(problem, best.point), budget=problem.budget)
    other = descend(problem, found.point[problem.is_free])
    return _reweighted(problem, other) if other.sse < best.sse * (1 - NEAR_SSE) else best


def _reweighted(problem: DevianceProblem, best: LocalMinimum) -> LocalMinimum:
    """Refit under the weights of the fitted values, for as long as the deviance falls.

    The rounds end on the likelihood's equations, also where a mean is zero and the deviance
    residuals have no slope.
    """
    for _ in range(MAX_ROUNDS):
        weighted = problem.on(_weighted_by_fit(problem, best.point))
        point = descend(weighted, best.point).point
        residuals, sse = problem.residuals(point)
        gain = (best.sse - sse) * problem.unit**2
        if not gain > -LEVEL:
            break
        best = LocalMinimum(point, residuals, sse, None, best.is_minimum or gain < LEVEL)
        if gain < SETTLED:
            break
    return best


def _with_information(problem: DevianceProblem, best: LocalMinimum, reason: str) -> Estimate:
    """Return the estimate at `best`, whose covariance is the inverse of Fisher's information."""
    data, fitted = problem.data, _fitted(problem, best.point)
    sigma = Counts.of(data).sigma(fitted)
    expected = problem.on(Dataset(data.x, fitted, sigma))
    pole = find_pole(problem.on(data), best.point)
    estimate = estimate_at(expected, best.point, best.is_minimum, reason, pole)
    return attrs.evolve(estimate, data=attrs.evolve(data, sigma=sigma))


def _weighted_by_fit(problem: Problem, point: Floats) -> Dataset:
    """Return the counts, with the sigma that their fitted values at `point` give them."""
    data = problem.data
    return attrs.evolve(data, sigma=Counts.of(data).sigma(_fitted(problem, point)))


def _fitted(problem: Problem, point: Floats) -> Floats:
    problem.count()
    return problem.formula(problem.data.x, problem.whole(point))
