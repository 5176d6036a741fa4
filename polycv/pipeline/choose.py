"""Choosing or fitting the degree of one curve, with its scale and its weights."""

import math
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import thinned
from polycv.core.crossval.method import Method
from polycv.core.dataset import Dataset
from polycv.core.folds.assign import x_order
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.loss import bisquare_deviance, rough_robust_fit
from polycv.errors import InputError, NumericalError
from polycv.inputs.plans import FoldPlan
from polycv.inputs.points import Points
from polycv.models.info import FitContext
from polycv.pipeline.arrangement import arrange
from polycv.pipeline.kinds import DegreeFitter, Model, ModelKind
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare
from polycv.pipeline.reweight import Treated, treat
from polycv.pipeline.run import Run, run_in_memory
from polycv.pipeline.scale import best_scale
from polycv.results.selection import Selection

# The degree and the weights are found in turn, at most this many times.
MAX_ROUNDS = 3
# The first degree under a robust loss is picked on at most this many rows.
MAX_PILOT_ROWS = 2000
# A robust fit has failed if it has this many times another degree's scale, or its outliers.
BREAKDOWN = 2.0
# This share of the rows may become outliers by chance.
CHANCE_OUTLIERS = 0.05
# A robust fit needs this many rows for each term, or it may pass through most and disown the rest.
ROWS_PER_ROBUST_TERM = 3


def choose(
    points: Points,
    plan: FoldPlan | None,
    method: Method,
    options: FitOptions,
    kind: ModelKind[Model],
) -> Selection[Model]:
    """Choose the degree of data that has been read, and fit it."""
    data, info = prepare(points, options)
    if info.loss != "squared":
        most = max(len(data) // ROWS_PER_ROBUST_TERM, min(len(data) // 2, 3), 2)
        method = attrs.evolve(method, most_terms=most)

    def run_on(data: Dataset) -> Run[Model]:
        return run_in_memory(arrange(data, points.rows, plan), method, kind)[-1]

    def treated_at(degree: int) -> Treated[LeastSquares]:
        return treat(DegreeFitter(kind, method.terms, degree, method.solver), data, info, options)

    def first_degree() -> int:
        return _degree(run_on(data)) if info.loss == "squared" else _robust_degree(data, method)

    if options.x_scale == "auto":
        weighted = treated_at(first_degree()).data if options.is_iterative else data
        scale = best_scale(arrange(weighted, points.rows, plan), method, points.axis)
        return choose(points, plan, method, attrs.evolve(options, x_scale=scale), kind)
    if not options.is_iterative:
        run = run_on(data)
        return run.selection(run.model(info), info, points)

    # All the degrees are scored under the weights of one, so their scores are on one scale.
    treated = treated_at(degree := first_degree())
    for _ in range(MAX_ROUNDS):
        run = run_on(treated.data)
        while (rival := _degree(run)) != degree:
            refitted = treated_at(rival)
            allowed, is_longer = method.allowed, rival > degree
            if rival not in allowed or not _has_broken_down(refitted, treated, is_longer):
                break
            allowed = range(allowed.start, rival) if is_longer else range(rival + 1, allowed.stop)
            method = attrs.evolve(method, allowed=allowed)
            run = run_on(treated.data)
        if rival == degree:
            break
        treated, degree = refitted, rival
    allowance = run.allowance(treated.fit).joined(treated.allowance)
    notes, outliers = run.notes(treated.info), points.rows.numbers(treated.outliers)
    model = kind.model(treated.fit, FitContext(treated.info, allowance, notes, outliers))
    return run.selection(model, treated.info, points)


def fit_degree(
    points: Points,
    terms: Terms,
    degree: int,
    solver: CheckedSolver,
    options: FitOptions,
    kind: ModelKind[Model],
) -> Model:
    """Fit a given degree to data that has been read."""
    treated = treat(DegreeFitter(kind, terms, degree, solver), *prepare(points, options), options)
    outliers = points.rows.numbers(treated.outliers)
    return kind.model(treated.fit, FitContext(treated.info, treated.allowance, (), outliers))


def _degree(run: Run[Any]) -> int:
    return int(run.outcome.selected.fitted.degrees[0])


def _has_broken_down(
    rival: Treated[LeastSquares], known: Treated[LeastSquares], is_longer: bool
) -> bool:
    """A longer robust fit may follow outliers, and a shorter one disown what it cannot follow."""
    if rival.info.loss == "squared":
        return False
    if is_longer:
        return rival.spread > BREAKDOWN * known.spread
    by_chance = max(CHANCE_OUTLIERS * len(known.data), 2)
    return len(rival.outliers) > BREAKDOWN * len(known.outliers) + by_chance


@np.errstate(all="ignore")
def _robust_degree(data: Dataset, method: Method) -> int:
    """Return the degree with the lowest robust BIC, all on the scale of the closest fit."""
    order = x_order(data.x)
    rows = Rows(data.take(order[thinned(len(data), MAX_PILOT_ROWS)]), method.terms)
    count, fits = len(rows.data), {}
    for degree in sorted(method.degrees or method.terms.default_degrees(method.most_terms)):
        try:
            fits[degree] = rough_robust_fit(rows, degree, method.solver)
        except (InputError, NumericalError):
            if not fits:
                raise
            break
    widths = {degree: fit.fitted.full.design.width for degree, fit in fits.items()}
    scale = min(fit.scale * count / max(count - 2 * widths[d], 0.5) for d, fit in fits.items())
    return min(
        fits,
        key=lambda d: bisquare_deviance(fits[d].residuals / scale) + math.log(count) * widths[d],
    )
