"""Fitting a spline, on the logarithm of x if that is open and clearly better."""

from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import read_only
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale
from polycv.errors import InputError, NumericalError
from polycv.inputs.points import Points
from polycv.models.spline.candidates import SplineCandidate
from polycv.models.spline.model import Spline
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare
from polycv.pipeline.scale import has_zero, logarithm_to_try
from polycv.pipeline.select import fit_one

# The logarithm must lower REML's deviance by this, so that a line seldom leaves plain x.
MIN_LOG_EVIDENCE = 2.0


def fit_one_spline(points: Points, candidate: SplineCandidate, options: FitOptions) -> Spline:
    """Fit a spline to one curve."""
    if options.x_scale is None:
        options = attrs.evolve(
            options, chosen_x_scale=_better_logarithm(points, candidate, options)
        )
    return fit_one(points, candidate, 0, options)


def _better_logarithm(
    points: Points, candidate: SplineCandidate, options: FitOptions
) -> Scale | None:
    """Return the logarithm that `select_degree` would try, if a spline in it is likelier."""
    if not has_zero(points.axis):
        return None
    levels = np.unique(points.data.x)
    if (scale := logarithm_to_try(levels, levels.item(0), levels.item(-1))) is None:
        return None
    plain, _ = prepare(points, options)
    scaled = Dataset(read_only(scale.forward(plain.x)), plain.y, plain.sigma)
    with suppress(InputError, NumericalError):  # float64 may merge x that differ little
        if candidate.deviance(scaled) < candidate.deviance(plain) - MIN_LOG_EVIDENCE:
            return scale
    return None
