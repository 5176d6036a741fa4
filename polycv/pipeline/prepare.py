"""Getting points ready: their scales, their fixed weights, and their folds."""

from typing import ClassVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, all_finite, read_only
from polycv.core.crossval.choice import Choice, Scoring, choose
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.default import default_split, with_extrapolating
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Ordered
from polycv.core.noise.weighting import NoiseModel
from polycv.core.scales import Scale
from polycv.errors import InputError, NumericalError
from polycv.inputs.plans import FoldPlan, check_enough
from polycv.inputs.points import Points, RowMap
from polycv.inputs.queries import carry_sigma_x, check_scale
from polycv.models.info import DataInfo
from polycv.pipeline.options import ChoiceOptions, FitOptions


@np.errstate(all="ignore")
def prepare(points: Points, options: FitOptions) -> tuple[Dataset, DataInfo]:
    """Return the data to fit, and what a model must remember of it. "auto" is left for later."""
    data = points.data
    rows = points.rows
    weighting = options.weighting
    x_scale = options.chosen_x_scale or Scale.for_values(options.named_x_scale, data.x)
    y_scale = Scale.for_values(options.y_scale, data.y)
    if data.sigma_x is not None and not data.sigma_x.any():
        data = attrs.evolve(data, sigma_x=None)
    noise = None if weighting in (None, "auto", "even") else NoiseModel(weighting)
    info = DataInfo(
        axis=points.axis,
        names=points.names,
        weighted=data.sigma is not None,
        absolute_sigma=options.absolute_sigma,
        dropped=rows.dropped,
        x_scale=x_scale,
        y_scale=y_scale,
        noise=noise,
        loss=options.loss,
        even=weighting == "even",
        x_scale_unasked=options.x_scale is None and not x_scale.is_linear,
        errors_in_x=data.sigma_x is not None,
    )
    if options.family is not None:
        return data, attrs.evolve(info, weighted=False, noise=NoiseModel(options.family))
    if x_scale.is_linear and y_scale.is_linear and noise is None:
        return data, info
    check_scale(x_scale, data.x, "x", rows)
    check_scale(y_scale, data.y, "y", rows)
    sigma = data.sigma
    if noise is not None:
        _check_weighable(data, rows, noise)
        sigma = noise.sigma(data.x, data.y[0])
    elif sigma is not None and not y_scale.is_linear:
        sigma = y_scale.carry(sigma, data.y[0])
        problem = f"where the scale {y_scale.name!r} cannot carry its sigma"
        _refuse_zero(1 / sigma, rows, "y", problem)
    x, y = read_only(x_scale.forward(data.x)), read_only(y_scale.forward(data.y))
    if not (all_finite(x) and all_finite(y)):
        raise NumericalError("a reciprocal is too large for float64; rescale x or y")
    sigma = None if sigma is None else read_only(sigma)
    return Dataset(x, y, sigma, sigma_x=carry_sigma_x(data, x_scale, rows)), info


def prepare_batch(shared: Points, batch: Dataset, options: FitOptions) -> tuple[Dataset, DataInfo]:
    """Prepare many curves. Scales go point by point, so a padded batch passes as one curve."""
    if not batch.is_padded:
        return prepare(attrs.evolve(shared, data=batch), options)
    sigma = None if batch.sigma is None else batch.sigma.ravel()
    flat = Dataset(batch.x.reshape(*batch.x.shape[:-2], -1), batch.y.ravel(), sigma)
    flat, info = prepare(attrs.evolve(shared, data=flat, rows=RowMap(len(flat))), options)
    shape = batch.y.shape
    scaled = None if flat.sigma is None else flat.sigma.reshape(shape)
    return Dataset(flat.x.reshape(batch.x.shape), flat.y.reshape(shape), scaled, batch.counts), info


def _check_weighable(data: Dataset, rows: RowMap, noise: NoiseModel) -> None:
    weighting = noise.weighting
    name, values = ("x", data.x) if "x" in weighting else ("y", data.y[0])
    if values.ndim > 1:
        raise InputError(f'weighting={weighting!r} needs a single x; use "1/y" or "auto"')
    problem = f'which weighting={weighting!r} cannot weigh; weighting="auto" suits blanks'
    if weighting == "1/y":
        problem += ', and fit_curve has weighting="poisson" for counts'
    _refuse_zero(values, rows, name, problem)


def _refuse_zero(values: Floats, rows: RowMap, name: str, problem: str) -> None:
    if not values.min() > 0:
        row = rows.numbers(np.flatnonzero(~(values > 0))[:1]).item()
        raise InputError(f"{name} at row {row} is not above zero, {problem}")


def arrange(data: Dataset, rows: RowMap, plan: FoldPlan | None) -> Sample:
    """Split `data` by the caller's `plan`, or else by the default folds."""
    ordered = Ordered.of(data)
    levels = ordered.levels()
    if plan is None:
        check_enough(2, len(data))
        return Sample(ordered.data, levels, default_split(levels), ordered)
    if plan.serial and not levels.has_order:
        raise InputError(
            f"{type(plan).__name__} needs an order of x, and X has several columns; number the "
            "periods and pass folds=Grouped(period), or pass scikit-learn's TimeSeriesSplit"
        )
    return Sample(data, levels, planned_split(data, rows, plan), ordered)


def planned_split(data: Dataset, rows: RowMap, plan: FoldPlan) -> Split:
    """Return the folds of `plan`, with those that extrapolate marked."""
    return with_extrapolating(plan.resolve(data, rows), data.x)


@attrs.frozen
class _InCallersOrder(FoldPlan):
    """A `plan` that goes along x, for rows whose scale has reversed the order of x."""

    plan: FoldPlan
    serial: ClassVar[bool] = True

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        return self.plan.split(attrs.evolve(data, x=-data.x), rows)

    def describe(self, k: int) -> str:
        return self.plan.describe(k)


def choose_one(candidates: Scoring, data: Dataset, rows: RowMap, options: ChoiceOptions) -> Choice:
    """Split a single curve's rows into folds, and choose on them."""
    plan = options.plan
    scale = options.fit.chosen_x_scale
    if plan is not None and plan.serial and scale is not None and scale.is_reversed:
        plan = _InCallersOrder(plan)
    [(_, choice)] = choose(candidates, arrange(data, rows, plan), options.rule)
    return choice
