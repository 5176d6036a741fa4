"""Choosing the scale of x, by the risk of each scale's best degree on the same folds."""

import math
from typing import Any, get_args

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError, NumericalError
from polycv.inputs.axis import Axis
from polycv.inputs.points import Points
from polycv.models.candidates import Candidates
from polycv.pipeline.arrange import arrange
from polycv.pipeline.options import ChoiceOptions
from polycv.pipeline.pilot import fit_pilot
from polycv.pipeline.prepare import prepare

# A scale must have a risk this many times lower than the expected scale's.
SCALE_MARGIN = 1.02
# Its logarithm must also be lower by this over the levels that are to spare, since chance is larger
# on few of them. That leaves all but a few in a hundred true polynomials linear.
SCALE_EVIDENCE = 5.0
# x is a dilution series if its widest gap, as a share of its range, is this many times narrower on
# a logarithmic scale.
DILUTION_EVENNESS = 2.0


def with_best_scale(
    points: Points, candidates: Candidates[Any], options: ChoiceOptions
) -> ChoiceOptions:
    """Return `options` with a named scale in place of `x_scale="auto"`."""
    if options.fit.x_scale != "auto":
        return options
    data, info = prepare(points, options.fit)
    if options.fit.is_iterative:
        data = fit_pilot(data, info, points.rows, candidates, options)[1].data
    scale = best_scale(arrange(data, points.rows, options.plan), candidates, points.axis)
    return attrs.evolve(options, fit=attrs.evolve(options.fit, x_scale=scale))


def best_scale(sample: Sample, candidates: Candidates[Any], axis: Axis) -> ScaleName:
    """Return the scale with the lowest risk. The expected one wins near ties."""
    x, levels = sample.dataset.x, sample.levels
    risks: dict[ScaleName, float] = {}
    widths: dict[ScaleName, int] = {}
    has_zero = axis.start is None and not axis.origin
    names: tuple[ScaleName, ...] = get_args(ScaleName) if has_zero else ("linear",)
    for name in names:
        scale = Scale.for_values(name, x)
        lacks_origin = candidates.through_origin and name in ("log", "reciprocal")
        if lacks_origin or scale.refuses(x).any():
            continue
        try:
            risks[name], widths[name] = _best_on(scale, sample, candidates)
        except (InputError, NumericalError):
            if scale.is_linear:
                raise
    # The folds cannot test the wide last gap of a dilution series, where a longer fit may sag.
    log_is_shorter = "log" in widths and widths["log"] < widths["linear"]
    expected = "log" if log_is_shorter and _is_dilution(levels.x) else "linear"

    def handicapped(name: ScaleName) -> tuple[float, int]:
        handicap = SCALE_MARGIN * math.exp(SCALE_EVIDENCE / max(levels.units - widths[name], 1))
        return risks[name] * (1.0 if name == expected else handicap), widths[name]

    return min(risks, key=handicapped)


def _is_dilution(x: Floats) -> bool:
    linear, log = (np.diff(values).max() / np.ptp(values) for values in (x, np.log(x)))
    return bool(linear > DILUTION_EVENNESS * log)


def _best_on(scale: Scale, sample: Sample, candidates: Candidates[Any]) -> tuple[float, int]:
    """Return the risk of the best degree on `scale`, and its number of terms."""

    def ascending(x: Floats) -> Floats:
        return -scale.forward(x) if scale.is_reversed else scale.forward(x)

    data, levels = sample.dataset, attrs.evolve(sample.levels, x=ascending(sample.levels.x))
    scaled = Sample(Dataset(ascending(data.x), data.y, data.sigma), levels, sample.split)
    choice = Choice(scaled, candidates.score(scaled), "auto")
    return choice.at_picks(choice.risks.total).item(), choice.widths.item()
