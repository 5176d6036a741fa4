"""Finding the curve when no model is known."""

from numpy.typing import ArrayLike

from polycv.api.solvers import DEFAULT_SOLVER, find_solver
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.inputs.arrays import Sigma, Values
from polycv.inputs.points import Missing, read_points
from polycv.pipeline.find.route import find
from polycv.pipeline.options import fit_options
from polycv.results.finding import Finding


def find_curve(
    x: Values | ArrayLike,
    y: Values | ArrayLike,
    *,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    weighting: Weighting | None = None,
    y_scale: ScaleName = "linear",
    missing: Missing = "raise",
) -> Finding:
    """Find the best curve for x and y: a low polynomial, a ready-made formula or a spline.

    Each is fitted once, and scored by how closely it follows the points, how many parameters it
    needs, and how uncertain it is between the points. Seasons and drift count as noise.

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
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale to fit on. The model still answers in your own units.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.

    Returns
    -------
    Finding
        The `best` curve, its fitted `model`, and its `close` rivals. Print it for a report.

    Raises
    ------
    InputError
        If the data or an option is unusable.
    NumericalError
        If float64 cannot hold the fit.

    Examples
    --------
    >>> result = find_curve([1, 2, 4, 8, 16, 32, 64], [2.1, 3.2, 5.1, 6.6, 8.1, 8.8, 9.5])
    >>> result.best, round(result.model.parameters["km"], 1)
    ('michaelis-menten', 4.0)
    """
    options = fit_options(sigma, absolute_sigma, None, y_scale, weighting, "squared")
    points = read_points(x, y, sigma, missing, options.needs_zero)
    return find(points, options, find_solver(DEFAULT_SOLVER))
