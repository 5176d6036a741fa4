"""Fitting one formula to many curves."""

import reprlib
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from polycv.api.curves import ModelLike
from polycv.api.progress import progress_bar
from polycv.core.arrays import Flags
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import CurveWeighting
from polycv.core.scales import ScaleName
from polycv.errors import InputTypeError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.counts import curves_as_counts
from polycv.inputs.points import Missing, ThirdColumn
from polycv.inputs.tables import Curves, read_curves, read_groups
from polycv.models.formula.data import laid_out, read_formula_x
from polycv.models.formula.formula import XLayout
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.formula.spec import NamedRanges, Start, own_names, read_spec
from polycv.models.surface.features import SupportsColumns
from polycv.pipeline.many.fits import BatchFitter
from polycv.pipeline.many.shared import fit_shared
from polycv.pipeline.options import FitOptions, formula_options
from polycv.results.fits import CurveFits


def fit_each(
    f: ModelLike,
    x: Values | Table | ArrayLike,
    Y: Table | ArrayLike,
    *,
    axis: int | str | None = None,
    shared: Sequence[str] = (),
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    sigma: Sigma | Table | None = None,
    absolute_sigma: bool = False,
    y_scale: ScaleName = "linear",
    weighting: CurveWeighting | None = None,
    trials: Sigma | Table | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    progress: bool = False,
) -> CurveFits:
    """Do `fit_curve` for each curve of `Y`, all at once.

    Parameters
    ----------
    f : str or callable
        Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
    x : array_like or frame, shape (n,) or (n, columns)
        Numbers, or one column of dates or durations. Text uses a frame's columns by name.
    Y : array_like or frame
        A value for each point of each curve, in any number of dimensions.
    axis : int or str, optional
        The axis of `Y` along which the points run. By default it is 0, or for xarray that of `x`.
    shared : sequence of str, optional
        Parameters that all the curves have in common. They are then one fit, with one noise.
    start : sequence or mapping of float, optional
        Where to descend from first, in the order of the parameters or by name.
    ranges : sequence or mapping of (low, high), optional
        Bounds, with None for an open end. Equal ends hold a parameter at that value.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all. It has the shape of `x`, or of `Y`.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale on which y and `f` are compared. The parameters keep their meaning.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even", "poisson"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals. "poisson" fits counts, zeros
        included, by maximum likelihood.
    trials : int or array_like, optional
        The number of trials, of which y counts the successes. `f` is then their probability, and
        is fitted by the binomial likelihood.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    progress : bool, default False
        Whether to show a progress bar. It needs the extra `progress`.

    Returns
    -------
    CurveFits
        Arrays with an entry for each curve. Index it for one curve's full `CurveFit`.

    Raises
    ------
    InputError
        If the formula, the data or an option is unusable. A curve that cannot be fitted is listed
        in `failures`, and the others go on.

    Examples
    --------
    >>> fits = fit_each("a * b^x", [0, 1, 2, 3], [[8, 1], [4, 3], [2, 9], [1, 27]])
    >>> fits.parameters["b"].round(6).tolist()
    [0.5, 3.0]
    """
    spec = read_spec(x, f, start, ranges, precision=None, limit=None)
    options = formula_options(sigma, trials, absolute_sigma, y_scale, weighting, loss)
    places, layout = read_formula_x(x, [spec.formula], options.needs_zero)
    given, third = _sigma_or_trials(sigma, trials)
    curves = read_curves(places, Y, axis, given, missing, third=third)
    return _fit(curves, spec, layout, options, shared, progress)


def fit_groups(
    f: ModelLike,
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    by: Sequence[Hashable] | ArrayLike | SupportsColumns,
    *,
    shared: Sequence[str] = (),
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    y_scale: ScaleName = "linear",
    weighting: CurveWeighting | None = None,
    trials: Sigma | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    progress: bool = False,
) -> CurveFits:
    """Do `fit_curve` for each group of a long table's rows, in the sorted order of the labels.

    Parameters
    ----------
    f : str or callable
        Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
    x : array_like or frame, shape (n,) or (n, columns)
        Numbers, or one column of dates or durations. Text uses a frame's columns by name.
        A column may hold a constant of each group, such as its dose.
    y : array_like, shape (n,)
        The measured values.
    by : array_like or frame, shape (n,)
        The group of each row. Several columns make the labels together.
    shared : sequence of str, optional
        Parameters that all the curves have in common. They are then one fit, with one noise.
    start : sequence or mapping of float, optional
        Where to descend from first, in the order of the parameters or by name.
    ranges : sequence or mapping of (low, high), optional
        Bounds, with None for an open end. Equal ends hold a parameter at that value.
    sigma : float or array_like, optional
        The standard uncertainty of each y, or one for all.
    absolute_sigma : bool, default False
        Whether `sigma` is in the units of y. Otherwise only its ratios count, as in SciPy.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale on which y and `f` are compared. The parameters keep their meaning.
    weighting : {"1/x", "1/x^2", "1/y", "1/y^2", "auto", "even", "poisson"}, optional
        A model of the noise, in place of `sigma`; y is the fitted y. "even" states that the noise
        is even and independent, which gives textbook intervals. "poisson" fits counts, zeros
        included, by maximum likelihood.
    trials : int or array_like, optional
        The number of trials, of which y counts the successes. `f` is then their probability, and
        is fitted by the binomial likelihood.
    loss : {"squared", "huber", "bisquare"}, default "squared"
        What is minimised. "huber" and "bisquare" resist outliers.
    missing : {"raise", "drop"}, default "raise"
        Whether an incomplete row is an error, or is left out and counted.
    progress : bool, default False
        Whether to show a progress bar. It needs the extra `progress`.

    Returns
    -------
    CurveFits
        Arrays with an entry for each group. Index it for one group's full `CurveFit`.

    Raises
    ------
    InputError
        If the formula, the data or an option is unusable. A group that cannot be fitted is listed
        in `failures`, and the others go on.

    Examples
    --------
    >>> fit_groups("k * x", [1, 2, 3] * 2, [2, 4, 6, 5, 10, 15], list("aaabbb"))["b"]
    <CurveFit k=5>
    """
    spec = read_spec(x, f, start, ranges, precision=None, limit=None)
    options = formula_options(sigma, trials, absolute_sigma, y_scale, weighting, loss)
    places, layout = read_formula_x(x, [spec.formula], options.needs_zero)
    given, third = _sigma_or_trials(sigma, trials)
    groups = read_groups(places, y, by, given, missing, third)
    return _fit(groups, spec, layout, options, shared, progress)


def _sigma_or_trials(sigma: object, trials: object) -> tuple[object, ThirdColumn]:
    return (sigma, "sigma") if trials is None else (trials, "trials")


def _fit(
    curves: Curves,
    spec: CurveSpec,
    layout: XLayout,
    options: FitOptions,
    shared: object,
    progress: bool,
) -> CurveFits:
    if (is_shared := _read_shared(shared, spec)).any():
        options.refuse_own_weights("curves with shared parameters are one fit, with one noise")
    if options.family is not None:
        curves = curves_as_counts(curves)
    fitter = BatchFitter(curves, laid_out(spec, layout, curves.shared.data.x), options)
    with progress_bar(progress, len(curves.names), "curves") as advance:
        separate = fitter.fit(advance)
    return fit_shared(fitter, is_shared, separate) if is_shared.any() else separate


def _read_shared(shared: object, spec: CurveSpec) -> Flags:
    """Mark the parameters that are named as shared, less any that a range holds already."""
    if isinstance(shared, str):
        shared = [shared]
    if not isinstance(shared, Collection) or not all(isinstance(name, str) for name in shared):
        raise InputTypeError(f"shared must list names of parameters, not {reprlib.repr(shared)}")
    names = spec.formula.names
    is_free: Flags = np.ptp(spec.ranges, axis=1) > 0
    return np.isin(names, own_names(list(shared), names)) & is_free
