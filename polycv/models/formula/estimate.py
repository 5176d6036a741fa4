"""A fitted formula: what the search found, and the model's slopes around it."""

import math
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, read_only
from polycv.core.dataset import Dataset
from polycv.core.distance.nearest import Feet
from polycv.core.inverse import Sampled
from polycv.core.record import Record
from polycv.models.formula.formula import Formula
from polycv.models.formula.search.doubts import Best, undetermined
from polycv.models.formula.search.jacobian import Linearisation, difference
from polycv.models.formula.search.ladder import CurveSpec, search
from polycv.models.formula.search.local import LocalMinimum, descend, examine
from polycv.models.formula.search.problem import Budget, OutOfEvaluations, Problem

# The model is checked for NaN and infinity within `NEARBY * max(|parameter|, 1)` of each parameter.
NEARBY = 1e-4
TOO_FAR = "x is too far from zero for the formula to reach its best curve"


@attrs.frozen(eq=False)
class Findings(Record):
    """How a search went. `reason` says why it did not converge, if it did not.

    `obstacle` names a point of the data at which the model is not finite there or close by, and
    `pole` is an x between the points at which it is infinite. `origin` is one to subtract from x,
    and without it a search that `needs_origin` cannot reach the best curve.
    """

    evaluations: int
    converged: bool
    reason: str
    undetermined: Flags
    obstacle: str = ""
    pole: float | None = None
    origin: float | None = None
    needs_origin: bool = False


@attrs.frozen(eq=False)
class Estimate(Record, Sampled):
    """A formula's parameters, fitted to `count` rows.

    `root @ root.T` is their covariance for unit noise, except that `errors` is infinite for those
    that the data cannot determine. `steps` suit differences in them. `residual_norm` and
    `total_norm` are those of y over sigma, about the fit and about its mean. `marks` are quantiles
    of x, or of its first column. A stored fit has neither its `findings` nor its `data`.
    Where x has errors too, `data` holds the rows as they are seen from their `feet` on the curve.
    """

    formula: Formula
    point: Floats
    ranges: Floats
    errors: Floats
    steps: Floats
    root: Floats
    residual_norm: float
    total_norm: float
    count: int
    marks: Floats
    findings: Findings | None = attrs.field(default=None, eq=False)
    data: Dataset | None = attrs.field(default=None, eq=False)
    feet: Feet | None = attrs.field(default=None, eq=False)

    @property
    def dof(self) -> int:
        return max(self.count - self.width, 0)  # shared parameters may outnumber a curve's rows

    @property
    def width(self) -> int:
        """How many parameters were free."""
        return sum(1 for low, high in self.ranges.tolist() if low < high)

    @property
    def needs_origin(self) -> bool:
        """Whether the search failed for want of an origin, so that this is no use as a start."""
        return self.findings is not None and self.findings.needs_origin

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        if not x.size:
            return np.zeros(0)
        return np.where(np.isnan(np.atleast_2d(x)).any(axis=0), np.nan, self.formula(x, self.point))

    @np.errstate(all="ignore")
    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        values, model = self(x), partial(self.formula, x)
        gradient = np.zeros((len(self.point), len(values)))
        for i in (self.root.any(axis=1) & (self.steps > 0)).nonzero()[0].tolist():
            gradient[i] = difference(model, self.point, values, i, self.steps[i], self.ranges)[0]
        return values, gradient


@np.errstate(all="ignore")
def fit_formula(
    spec: CurveSpec,
    data: Dataset,
    hint: Floats | None = None,
    thorough: bool = True,
    budget: Budget | None = None,
) -> Estimate:
    """Find the least squares of a formula. A `hint` is one more point to descend from.

    Unless it is `thorough`, the search only descends from the start. Searches may share a `budget`.
    """
    problem = Problem(spec.formula, data, spec.ranges, budget or Budget(spec.limit))
    best = Best(problem)
    reason, obstacle = "no point passed the test of a minimum", ""
    try:
        search(best, spec, thorough)
        if hint is not None:
            best.offer(descend(problem, hint[problem.is_free]))
        if not best.is_sound and (not best.is_plausible or best.sse > problem.sse_of_mean / 2):
            obstacle = _find_obstacle(problem, _best_point(problem, spec))
    except OutOfEvaluations:
        reason = f"the limit of {spec.limit:,} evaluations was reached"
    minimum = best.minimum
    if minimum is None or (not minimum.is_minimum and problem.lowest_sse < minimum.sse):
        point = _best_point(problem, spec)
        minimum = LocalMinimum(point, problem.y, problem.lowest_sse, None, False)
    if minimum.sse == math.inf and problem.budget.spent != spec.limit:
        reason = "the model is NaN or infinite wherever it was tried"
    if best.needs_origin:
        reason, obstacle = f"{TOO_FAR}; subtract an origin such as {best.origin:.12g} from x", ""
    findings = Findings(
        problem.budget.spent,
        minimum.is_minimum and not best.needs_origin,
        f"{reason} ({obstacle})" if obstacle else reason,
        _among_all(problem, undetermined(minimum, is_final=True)),
        obstacle,
        best.pole,
        best.origin,
        best.needs_origin,
    )
    return _in_callers_units(problem, minimum, findings)


def estimate_at(
    problem: Problem, point: Floats, converged: bool, reason: str, pole: float | None
) -> Estimate:
    """Return the estimate at a `point` found by other means, where sigma is the true noise."""
    minimum = examine(problem, point)
    dof = max(len(problem.y) - len(point), 1)
    is_lost = undetermined(attrs.evolve(minimum, sse=dof / np.square(problem.unit)))
    findings = Findings(
        problem.budget.spent, converged, reason, _among_all(problem, is_lost), pole=pole
    )
    return _in_callers_units(problem, minimum, findings)


def rough_estimate(problem: Problem, point: Floats, with_errors: bool) -> Estimate | None:
    """Return the estimate at a `point` that need not be a minimum, if its values are finite."""
    residuals, sse = problem.residuals(point)
    if sse == math.inf or not np.isfinite(point).all():
        return None
    near = Linearisation.at(problem, point, residuals) if with_errors else None
    here = LocalMinimum(point, residuals, sse, near, False)
    is_lost = _among_all(problem, undetermined(here))
    findings = Findings(problem.budget.spent, False, "it has had only a few steps", is_lost)
    return _in_callers_units(problem, here, findings)


def _best_point(problem: Problem, spec: CurveSpec) -> Floats:
    if problem.lowest is not None:
        return problem.lowest
    start = np.ones(len(spec.ranges)) if spec.start is None else spec.start
    return problem.clip(start[problem.is_free])


def _find_obstacle(problem: Problem, point: Floats) -> str:
    """Name a row at which the model alone is not finite, at `point` or a little way from it."""
    is_finite = np.isfinite(problem.values(point))
    for step in np.diag(np.maximum(np.abs(point), 1.0) * NEARBY):
        for near in (point - step, point + step):
            is_finite &= np.isfinite(problem.values(problem.clip(near)))
    if is_finite.all() or not is_finite.any():
        return ""
    x = np.atleast_2d(problem.data.x)[:, is_finite.argmin()]
    return f"the model is not finite at x = {', '.join(f'{value:g}' for value in x)}"


def _among_all(problem: Problem, values: NDArray[Any]) -> NDArray[Any]:
    """Return a row of `values` for every parameter, given those of the free ones."""
    if len(values) == len(problem.ranges):
        return read_only(np.ascontiguousarray(values))  # as JSON restores it, to round alike
    whole = np.zeros((len(problem.ranges), *values.shape[1:]), dtype=values.dtype)
    whole[problem.is_free] = values
    return read_only(whole)


def _in_callers_units(problem: Problem, minimum: LocalMinimum, findings: Findings) -> Estimate:
    count, linearisation, data = len(minimum.point), minimum.linearisation, problem.data
    root = np.zeros((count, 0)) if linearisation is None else linearisation.root
    errors = np.full(count, np.inf) if linearisation is None else linearisation.errors
    errors = np.where(findings.undetermined[problem.is_free], np.inf, errors)
    steps = np.zeros(count) if linearisation is None else linearisation.steps
    return Estimate(
        problem.formula,
        problem.whole(minimum.point),
        problem.ranges,
        _among_all(problem, errors / problem.unit),
        _among_all(problem, steps),
        _among_all(problem, root / problem.unit),
        math.sqrt(minimum.sse) * problem.unit,
        math.sqrt(problem.sse_of_mean) * problem.unit,
        len(data),
        problem.marks,
        findings,
        data,
    )
