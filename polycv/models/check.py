"""How well a calibration gives back its standards, and how little it can detect."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, all_finite, dot
from polycv.core.dataset import Dataset
from polycv.core.distance.descent import SmoothFit
from polycv.core.distance.nearest import Projector
from polycv.core.inverse import Misfit, scan_to_edge
from polycv.core.noise.dependence import lack_of_fit
from polycv.core.noise.residuals import Residuals, fitted_part
from polycv.core.record import Record
from polycv.inputs.metadata import index_columns
from polycv.inputs.points import Points
from polycv.inputs.queries import carry_sigma_x, check_scale
from polycv.models.info import DataInfo, FitContext
from polycv.models.inverse import Readback
from polycv.models.report import Columns, Report, Reported, show_columns

# The search for a limit starts near this share of the highest standard.
LEAST_LIMIT = 1e-9
# Standards are the fit's own if they have its count, and its residual norm to within this share.
SAME_NORM = 0.01
# Gives the one-sided quantile for a risk, at some y.
Quantile: TypeAlias = Callable[[float, float], float]


@attrs.frozen
class LackOfFit:
    """The F test of the level means' misfit against the scatter of their replicates."""

    f: float
    p: float

    def __str__(self) -> str:
        return f"Lack of fit: F = {self.f:.4g}, p = {self.p:.2g}."


@attrs.frozen(eq=False)
class Check(Record, Reported):
    """The result of `check`. Each array has a value for each standard.

    Attributes
    ----------
    x, y, residuals : ndarray
        The standards, and y less the model.
    recovered, status : ndarray
        The x that each y reads back as, and its status as in `Inverse`.
    lack_of_fit : LackOfFit or None
        `f` and `p` of the F test. It needs replicates, and more levels than coefficients.
    """

    x: NDArray[Any]
    y: Floats
    residuals: Floats
    recovered: NDArray[Any]
    status: NDArray[np.str_]
    lack_of_fit: LackOfFit | None
    _index: Any = attrs.field(default=None, eq=False, repr=False)

    @property
    def largest_residual(self) -> float:
        """The largest size of a residual."""
        return float(np.fmax.reduce(np.abs(self.residuals)))

    @property
    @np.errstate(all="ignore")
    def recovery(self) -> Floats:
        """`recovered` as a percentage of x. It is NaN for a blank, and for dates."""
        if self.x.dtype.kind not in "fm":
            return np.full(len(self.x), np.nan)
        percent: Floats = 100 * (self.recovered / self.x)
        return np.where(np.isfinite(percent), percent, np.nan)

    def table(self) -> Columns:
        """List the standards.

        Returns
        -------
        dict of ndarray
            Any pandas index, then "x", "y", "residual", "recovered", "recovery" and "status".
        """
        columns = {
            "x": self.x.copy(),
            "y": self.y.copy(),
            "residual": self.residuals.copy(),
            "recovered": self.recovered.copy(),
            "recovery": self.recovery,
            "status": self.status.copy(),
        }
        return index_columns(self._index, columns) | columns

    def _report(self) -> Report:
        remarks = [f"Recoveries are in %. The largest residual is {self.largest_residual:.4g}."]
        if (test := self.lack_of_fit) is not None:
            remarks.append(str(test))
        return Report(f"Check of {len(self.y):,} standards", show_columns(self.table()), remarks)


@attrs.frozen
class Limits(Reported):
    """The limits of DIN 32645, in the units of x. One that is never reached is infinite.

    Attributes
    ----------
    decision : float
        A blank reads above this with the risk `alpha`.
    detection : float
        A sample at this x reads below `decision` with the risk `beta`.
    quantification : float
        Here the interval's half-width is 1/k of x.
    """

    decision: float
    detection: float
    quantification: float

    def _report(self) -> Report:
        rows = [(name, f"{value:.4g}") for name, value in attrs.asdict(self).items()]
        return Report("Limits of the calibration", [("limit of", "x"), *rows])


def measure_lack_of_fit(points: Points, fit: SmoothFit, context: FitContext) -> LackOfFit | None:
    """Test `fit` on standards in the caller's units, which may be its own or new ones."""
    if context.bound is not None:
        return None
    data, info = _on_scales(points, fit, context.info), context.info
    sigma = 1.0 if data.sigma is None else data.sigma
    norm = np.hypot.reduce((data.y[0] - fit(data.x)) / sigma)
    is_own = len(data) == fit.count and abs(norm - fit.residual_norm) <= SAME_NORM * norm
    if spread := context.allowance.spread:
        sigma = sigma * spread.sigma(data.x, info.y_scale.back(fit(data.x)))
        data = Dataset(data.x, data.y, sigma)
    residuals = Residuals.of(fit, data)
    levels, misfit = residuals.levels, residuals.misfit
    dof, within = levels.count - (fit.count - fit.dof if is_own else 0), levels.within.item()
    columns = context.allowance.widen(residuals.columns(fit, slice(None)).T)
    if levels.count == levels.rows or dof < 1 or not all_finite(np.append(columns, misfit)):
        return None
    if info.weighted != (points.data.sigma is not None) and fit.dof and within:
        # The standards' sigma is not on the fit's scale, so their own scatter relates the two.
        scatter = math.sqrt(within / (levels.rows - levels.count)) * levels.unit.item()
        columns *= fit.residual_norm / math.sqrt(fit.dof) * residuals.least_sigma / scatter
    if is_own:
        columns = columns[:, fitted_part(fit)]
    else:
        # New standards also differ from the curve by its own error, so their covariance is
        # I + C·Cᵀ. Then rᵀ(I + C·Cᵀ)⁻¹r is the least ‖r - C·b‖² + ‖b‖².
        width = columns.shape[1]
        columns, misfit = np.vstack((columns, np.eye(width))), np.append(misfit, np.zeros(width))
    misfit = misfit - columns @ np.linalg.lstsq(columns, misfit)[0]
    f, p = lack_of_fit(levels, dot(misfit, misfit), dof)
    return LackOfFit(f.item(), p.item())


def measure_distances(points: Points, fit: SmoothFit, info: DataInfo) -> Floats:
    """Return how far `points` with `sigma_x` are above the curve, in sigmas on the fit's scales."""
    data = _on_scales(points, fit, info)
    assert data.sigma is not None
    distances: Floats = (data.y[0] - fit(data.x)) / data.sigma
    return distances


def _on_scales(points: Points, fit: SmoothFit, info: DataInfo) -> Dataset:
    """Return standards as the fit would see them. With `sigma_x`, residuals are distances."""
    data = points.data
    check_scale(info.y_scale, data.y, "y")
    u, sigma = info.x_scale.forward(data.x), data.sigma
    if sigma is not None:
        sigma = info.y_scale.carry(sigma, data.y[0])
    elif info.noise and (own := info.noise.sigma(data.x, info.y_scale.back(fit(u)))).all():
        sigma = own
    sigma_x = carry_sigma_x(data, info.x_scale, points.rows)
    scaled = Dataset(u, info.y_scale.forward(data.y), sigma, sigma_x=sigma_x)
    return scaled if sigma_x is None else Projector(scaled).feet(fit).at_own_x(fit)


def find_limits(
    readback: Readback, noise: float, quantile: Quantile, risks: Sequence[float], stderrs: float
) -> Limits:
    """Find the limits at the `risks` alpha and beta. A quantified x is `stderrs` from zero."""
    curve = readback.fit
    x_scale = readback.info.x_scale
    zero = x_scale.forward(np.zeros(1))  # the blank, on the scale of x
    # The limits describe the curve as it stands, however it was chosen.
    scaled = attrs.evolve(readback, context=readback.context.omitting(lambda _: None))
    blank, blank_error = scaled.errors(zero, noise, None)

    def margin(risk: float, u: Floats) -> Floats:
        """Return how far a reading at `u`, less the fitted blank, strays with this `risk`."""
        y = readback.info.y_scale.back(curve(u)).item()
        return quantile(risk, y) * np.hypot(blank_error, noise * scaled.sigma(u))

    def signal(beta: float) -> Misfit:
        threshold = margin(risks[0], zero)
        return lambda d, _: np.abs(curve(zero + d) - blank) / (threshold + margin(beta, zero + d))

    def precision(distance: Floats, rows: object) -> Floats:
        u = zero + distance
        x = x_scale.back(u)
        slope = np.abs(curve.slope(u) * x_scale.slope(x))
        return x * slope / (stderrs * scaled.errors(u, noise, np.ones(1))[1])

    # Each search starts from the limit before it. What cannot be detected cannot be quantified.
    found = [np.full(1, (curve.span[1] - zero.item()) * LEAST_LIMIT)]
    for misfit in signal(0.5), signal(risks[1]), precision:
        found.append(scan_to_edge(misfit, found[-1], np.zeros(1, dtype=np.intp)))
    return Limits(*x_scale.back(zero + np.maximum.accumulate(np.concatenate(found[1:]))).tolist())
