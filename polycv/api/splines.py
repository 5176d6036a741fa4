"""Fitting a smooth curve that has no formula."""

from __future__ import annotations

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, SolverLike, find_solver
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.points import Missing, read_points
from polycv.models.spline.candidates import SplineCandidate
from polycv.models.spline.model import Spline
from polycv.pipeline.options import fit_options
from polycv.pipeline.spline import fit_one_spline


def fit_spline(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    *,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    x_scale: ScaleName | None = None,
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    solver: SolverLike = DEFAULT_SOLVER,
) -> Spline:
    """Fit a cubic spline that is as smooth as the data suggests.

    The spline minimises ``sum(((y - f(x)) / sigma)**2) + penalty * integral(f''(x)**2)``, with x
    and y on their scales. Restricted maximum likelihood (REML) picks the penalty. Unless
    `weighting` is "even", it is raised if the spline would follow seasons or drift, and from 100
    distinct x also if generalised cross-validation prefers that. On few distinct x a spline can
    follow errors that are shared, uneven or correlated, so its intervals then allow for those.

    Parameters
    ----------
    x : array_like, shape (n,)
        Numbers, dates or durations, as a list, an array or a column of a frame.
    y : array_like, shape (n,)
        The measured values.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    x_scale : {"linear", "log", "sqrt", "reciprocal"}, optional
        The scale of x to fit on. By default it is plain x, unless log(x) is clearly better, as on
        doses. The model still takes your own x.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    solver : str, Solver or StackedSolver, default "scipy-qr"
        The least-squares step: a name from `available_solvers`, or a solver of your own.

    Returns
    -------
    Spline
        The model. Call it to predict.

    Raises
    ------
    InputError
        If the data or an option is unusable, or x has only one distinct value.
    NumericalError
        If float64 cannot hold the fit.

    Examples
    --------
    >>> fit_spline([1, 2, 3, 4, 5], [2.1, 3.9, 6.1, 7.9, 10.1])
    <Spline y = spline(x), 2.0 effective degrees of freedom>
    """
    options = fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss)
    options.refuse_auto_scale("a spline's default already chooses between x and its logarithm")
    candidate = SplineCandidate(find_solver(solver), options.absolute_sigma, weighting == "even")
    points = read_points(x, y, sigma, missing, options.needs_zero)
    return fit_one_spline(points, candidate, options)
