"""Fitting a spline, on the logarithm of x if that is open and predicts better."""

from polycv.inputs.points import Points
from polycv.models.spline.candidates import SplineCandidate
from polycv.models.spline.model import Spline
from polycv.pipeline.options import FitOptions
from polycv.pipeline.select import fit_one


def fit_one_spline(points: Points, candidate: SplineCandidate, options: FitOptions) -> Spline:
    """Fit a spline to one curve."""
    return fit_one(points, candidate, 0, options)
