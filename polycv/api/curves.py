"""Fitting a formula."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import ConvergenceError, InputError
from polycv.inputs.arrays import Sigma, Table, Values
from polycv.inputs.help import documented
from polycv.inputs.options import read_flag
from polycv.inputs.points import Missing
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.model import CurveFit
from polycv.models.formula.spec import (
    Curve,
    ModelLike,
    NamedRanges,
    Precision,
    Start,
    for_data,
    read_curve_data,
    read_spec,
    used_columns,
)
from polycv.pipeline.options import read_fit_options
from polycv.pipeline.select import fit_one


@documented
def fit_curve(
    f: ModelLike,
    x: Values | Table | ArrayLike,
    y: Values | ArrayLike,
    *,
    start: Start | None = None,
    ranges: NamedRanges | None = None,
    precision: Precision | None = None,
    sigma: Sigma | None = None,
    absolute_sigma: bool = False,
    x_scale: ScaleName = "linear",
    y_scale: ScaleName = "linear",
    weighting: Weighting | None = None,
    loss: Loss = "squared",
    missing: Missing = "raise",
    max_evaluations: SupportsIndex | None = None,
    require_convergence: bool = True,
) -> CurveFit:
    """Find the parameters of a formula with the least sum of squared errors.

    The parameters minimise ``sum(((y - f(x, a, b, ...)) / sigma)**2)``. No start is needed.

    Parameters
    ----------
    f : str or callable
        Text such as "a * exp(-x / tau)", a name in `FORMULAS`, or a function ``f(x, a, b, ...)``.
    x : array_like or frame, shape (n,), (n, columns) or (columns, n)
        Numbers, or one column of dates or durations. Text uses a frame's columns by name.
    start : sequence or mapping of float, optional
        Where to descend from first, in the order of the parameters or by name.
    ranges : sequence or mapping of (low, high), optional
        Bounds, with None for an open end. Equal ends hold a parameter at that value.
    precision : int or sequence of int, optional
        How many values of each finite range a grid tries. By default, about 4,096 points in all.
    x_scale : {"linear"}
        Any other is refused, as a formula states y in terms of x itself.
    y_scale : {"linear", "log", "sqrt", "reciprocal"}, default "linear"
        The scale on which y and `f` are compared. The parameters keep their meaning.
    max_evaluations : int, optional
        A hard limit on the evaluations of `f`.
    require_convergence : bool, default True
        If False, a failed search returns its best point, with a note.

    Returns
    -------
    CurveFit
        The model. Call it to predict.

    Raises
    ------
    InputError
        If the formula, the data or an option is unusable.
    ConvergenceError
        If the search fails.

    Examples
    --------
    >>> fit_curve("a * b^x", [0, 1, 2, 3], [8, 4, 2, 1])
    <CurveFit a=8, b=0.5>
    """
    given = Curve(
        f, start=start, ranges=ranges, precision=precision, max_evaluations=max_evaluations
    )
    spec, strict = read_spec(given, x), read_flag(require_convergence, "require_convergence")
    if x_scale != "linear":
        raise InputError(
            "fit_curve takes no x_scale, as a formula states y in terms of x itself; write any "
            'log(x) into the formula, and pass plain doses to "4pl" and "5pl"'
        )
    options = read_fit_options(sigma, absolute_sigma, x_scale, y_scale, weighting, loss)
    x = used_columns(x, [spec.formula])
    points, layout = read_curve_data(x, y, sigma, missing, options.needs_zero())
    if (count := len(points.data)) < (free := sum(low < high for low, high in spec.ranges)):
        raise InputError(f"{free} parameters need at least as many points, but there are {count}")
    candidate = FormulaCandidate(for_data(spec, layout, points.data, y_scale), points)
    curve = fit_one(points, candidate, 0, options)
    if strict and not curve.converged:
        findings = curve._fit.findings
        assert findings is not None
        raise ConvergenceError(
            f"the fit did not converge: {findings.reason}. Change start, ranges or "
            "max_evaluations, or pass require_convergence=False for the best point so far"
        )
    return curve
