"""Fitting one candidate by the weighted distance in x and y."""

import math

import attrs

from polycv.core.dataset import Dataset
from polycv.core.distance.descent import Descent, least_distance, starting_rows
from polycv.core.lstsq.fit import solve_all
from polycv.core.lstsq.rows import Rows
from polycv.errors import ConvergenceError
from polycv.models.candidates import AnyCandidates
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.estimate import Estimate, fit_formula
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.search.problem import Budget
from polycv.models.info import DataInfo
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.fit import Fit
from polycv.pipeline.reweight import Treated

NO_MINIMUM = "the distances have no minimum that could be found, as when the curve turns vertical"


def treat_distances(
    candidates: AnyCandidates, label: int, data: Dataset, info: DataInfo
) -> Treated:
    """Fit prepared `data` that has `sigma_x`. In the result's rows, residuals are distances."""
    if isinstance(candidates, FormulaCandidate):
        return _treat_formula(candidates.spec, data, info)
    assert isinstance(candidates, PolynomialCandidates)
    end = descend_polynomial(candidates, label, data)
    if not end.converged:
        raise no_minimum(label)
    return Treated(end.fit, end.feet.residual_rows(end.fit), info)


def no_minimum(degree: int) -> ConvergenceError:
    """Return the error for a polynomial whose descent did not converge."""
    return ConvergenceError(
        f"the fit of degree {degree} did not converge: {NO_MINIMUM}. Check sigma_x against the "
        "spread of x, or use a lower degree"
    )


def descend_polynomial(
    candidates: PolynomialCandidates, degree: int, data: Dataset, thorough: bool = True
) -> Descent[Fit]:
    """Descend from fits that take x as exact. Every step goes through the solver."""

    def fit(rows: Dataset) -> Fit:
        solutions = solve_all(Rows(rows, candidates.terms), [degree], candidates.solver)
        return candidates.to_fit(solutions, rows)

    end = least_distance(map(fit, starting_rows(data)), lambda rows, _: fit(rows), data, thorough)
    # The fitted range is that of the caller's x, and not that of the feet.
    ranged = attrs.evolve(end.fit, low=data.extent.low, high=data.extent.high)
    return attrs.evolve(end, fit=ranged)


def _treat_formula(spec: CurveSpec, data: Dataset, info: DataInfo) -> Treated:
    """Search for the formula as if x were exact, and descend from there."""
    budget = Budget()

    def refit(rows: Dataset, before: Estimate) -> Estimate:
        nearby = attrs.evolve(spec, start=before.point)
        return fit_formula(nearby, rows, thorough=False, budget=budget)

    starts = [fit_formula(spec, rows, budget=budget) for rows in starting_rows(data)]
    finite = [start for start in starts if math.isfinite(start.residual_norm)]
    if not finite or starts[0].needs_origin:
        return Treated(starts[0], attrs.evolve(data, sigma_x=None), info)
    end = least_distance(finite, refit, data)
    findings = end.fit.findings
    assert findings is not None
    findings = attrs.evolve(findings, evaluations=budget.spent)
    # The marks run over the caller's x, and not over the feet.
    fit = attrs.evolve(end.fit, marks=starts[0].marks, findings=findings, feet=end.feet)
    if not end.converged:
        stopped = attrs.evolve(findings, converged=False, reason=NO_MINIMUM)
        fit = attrs.evolve(fit, findings=stopped, residual_norm=end.feet.norm)
    return Treated(fit, end.feet.residual_rows(fit), info)
