"""One formula at the parameters of many curves."""

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.models.formula.formula import Formula


@attrs.frozen(eq=False)
class Formulas:
    """`points` has a row for each curve, with NaN if it has no fit.

    A function that `broadcasts` is called once for all the curves, and any other once for each.
    """

    formula: Formula
    points: Floats
    broadcasts: bool

    def __call__(self, x: Floats) -> Floats:
        """Return every curve's values at a batch's x, which is one row for all or a row each."""
        if x.ndim == 1 + (self.formula.layout.columns > 1):
            x = x[..., None, :]
        return self.at(np.arange(len(self.points)), x)

    @np.errstate(all="ignore")
    def at(self, curves: Indexes, x: Floats) -> Floats:
        """Evaluate each of `curves` at its row of `x`, which is (curves, n) after any columns."""
        points, shape = self.points[curves], (len(curves), x.shape[-1])
        is_gap = np.isnan(x).reshape(-1, *x.shape[-2:]).any(axis=0) | np.isnan(points[:, :1])
        if self.broadcasts:
            values = self.formula.broadcast(x.swapaxes(-1, -2), list(points.T.copy()))
            return np.where(is_gap, np.nan, np.broadcast_to(values, shape[::-1]).T)
        each, x = np.full(shape, np.nan), np.broadcast_to(x, (*x.shape[:-2], *shape))
        for place in np.flatnonzero(~is_gap.all(axis=1)).tolist():
            rows = ~is_gap[place]
            each[place, rows] = self.formula(x[..., place, rows], points[place])
        return each
