"""Fitting a formula to many curves of counts, in rounds of reweighting by the fitted value."""

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.dataset import Dataset
from polycv.core.noise.counts import Counts
from polycv.models.formula.likelihood import LEVEL, SETTLED
from polycv.models.formula.many.estimates import Estimates
from polycv.models.formula.many.search import fit_together
from polycv.models.formula.many.values import Formulas
from polycv.models.formula.search.ladder import CurveSpec

# Most curves settle in five rounds. One that needs more than this is better fitted alone.
MAX_ROUNDS = 40


def fit_counts_together(spec: CurveSpec, data: Dataset) -> Estimates | None:
    """Find each curve's least deviance, from the two weightings that `fit_likelihood` tries.

    A curve whose deviance rises in a round has not converged. Nor has one with an undetermined
    parameter: the rounds are undamped, and can leap over the minimum onto a plateau.
    """
    counts = Counts.of_batch(data)
    by_counts = attrs.evolve(data, sigma=np.nan_to_num(counts.first_sigma(), nan=1.0))
    even, weighted = fit_together(spec, data), fit_together(spec, by_counts)
    if even is None or weighted is None:
        return None
    is_lower = _deviance(spec, data, weighted.point) < _deviance(spec, data, even.point)
    point = np.where(is_lower[:, None], weighted.point, even.point)

    deviance, live = _deviance(spec, data, point), np.arange(len(point))
    is_settled = np.zeros(len(point), dtype=bool)
    for _ in range(MAX_ROUNDS):
        rows = data.some(live)
        if (refitted := _reweighted(spec, rows, point[live])) is None:
            return None
        point[live] = refitted.point
        gain = deviance[live] - _deviance(spec, rows, point[live])
        deviance[live] -= gain
        is_settled[live] = (gain < SETTLED) & (gain > -LEVEL)
        if not len(live := live[gain >= SETTLED]):
            break
    if (last := _reweighted(spec, data, point)) is None:
        return None
    is_determined = ~last.undetermined.any(axis=1)
    return attrs.evolve(last, converged=last.converged & is_settled & is_determined)


def _deviance(spec: CurveSpec, data: Dataset, point: Floats) -> Floats:
    return Counts.of_batch(data).deviance(Formulas(spec.formula, point, broadcasts=True)(data.x))


def _reweighted(spec: CurveSpec, data: Dataset, point: Floats) -> Estimates | None:
    """Refit from `point`, under the weights of its values."""
    sigma = Counts.of_batch(data).sigma(Formulas(spec.formula, point, broadcasts=True)(data.x))
    return fit_together(spec, attrs.evolve(data, sigma=sigma), near=point)
