"""How well a calibration gives back its standards, and how little it can detect."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats, dot
from polycv.core.dataset import Dataset
from polycv.core.folds.ordered import Ordered
from polycv.core.inverse.inversion import Misfit, scan_to_edge
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.dependence import lack_of_fit
from polycv.core.record import Record
from polycv.inputs.metadata import index_columns
from polycv.models.inverse import Readback
from polycv.models.report import Columns, Report, Reported, show_columns

# The search for a limit starts near this share of the highest standard.
LEAST_LIMIT = 1e-9


@attrs.frozen
class LackOfFit:
    """The F test of the level means' misfit against the scatter of their replicates."""

    f: float
    p: float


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
        return float(np.nanmax(np.abs(self.residuals)))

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
            remarks.append(f"Lack of fit: F = {test.f:.4g}, p = {test.p:.2g}.")
        return Report(f"Check of {len(self.y):,} standards", show_columns(self.table()), remarks)


@attrs.frozen
class Limits:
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


@np.errstate(all="ignore")
def measure_lack_of_fit(data: Dataset, fit: LeastSquares) -> LackOfFit | None:
    """Test `fit` on scaled `data`. Only on its own rows do coefficients cost any freedom."""
    residuals = Dataset(data.x, data.y - fit(data.x), data.sigma)
    levels = Ordered.of(residuals).levels()
    misfit = levels.residuals(np.zeros(1))[0]
    between, within = dot(misfit, misfit), levels.within.item()
    dof = levels.count - (fit.count - fit.dof if len(data) == fit.count else 0)
    if levels.count == levels.rows or dof < 1:
        return None
    f, p = lack_of_fit(between, dof, within, levels.rows - levels.count)
    return LackOfFit(float(f), float(p))


@np.errstate(all="ignore")
def find_limits(
    readback: Readback, noise: float, quantiles: tuple[float, float, float], k: float
) -> Limits:
    """Find the limits, from the quantiles of alpha and beta, and alpha's two-sided one."""
    scaled, curve, one = readback.scaled, readback.curve, np.ones(1)
    [blank], [error] = scaled.errors(np.zeros(1), noise, one)
    of_alpha, of_beta, two_sided = quantiles

    def signal(errors: float) -> Misfit:
        return lambda u, _: np.abs(curve(u) - blank) / (errors * error)

    def precision(u: Floats, rows: object) -> Floats:
        x = scaled.x_scale.back(u)
        slope = np.abs(curve.with_slope(u)[1] * scaled.x_scale.slope(x))
        return x * slope / (k * two_sided * scaled.errors(u, noise, one)[1])

    start = np.full(1, curve.span[1] * LEAST_LIMIT)
    misfits = signal(of_alpha), signal(of_alpha + of_beta), precision
    found = (scan_to_edge(misfit, start, np.zeros(1, dtype=np.intp)) for misfit in misfits)
    return Limits(*(scaled.x_scale.back(u).item() for u in found))
