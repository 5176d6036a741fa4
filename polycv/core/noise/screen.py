"""The first step of describing noise: a quick look at many curves at once, which most pass."""

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, dots, thinned
from polycv.core.folds.levels import Levels
from polycv.core.noise.dependence import lag_correlation, shares_errors
from polycv.core.noise.weighting import MAX_NOISE_ROWS, along, spreads_over

# A few members of each form of spread, for x and |y| that run from 0 to 1.
TRIED_SPREADS = spreads_over(1.0, (0.0, 1.0), of_y=(1.4, 3.7, 16.0, 100.0), of_x=(1.4, 3.4, 10.0))
# One of them must raise the rough log-likelihood by this. The full test asks for more, but can
# gain more too, since it refits the curve.
MIN_ROUGH_GAIN = 2.0
# The refit has as many terms as the curve, but no fewer than a line and no more than a parabola.
REFIT_TERMS = (2, 3)
# A term is left out if the earlier ones leave less than this share of its squares, as with a far x.
MIN_PIVOT_SHARE = 1e-8


@attrs.frozen(eq=False)
class Suspicions:
    """Marks the curves whose noise may be uneven, shared by replicates, or serial.

    A curve with no mark has the textbook's uncertainties.
    """

    uneven: Flags
    shared: Flags
    serial: Flags

    def only(self, curves: Indexes) -> "Suspicions":
        """Return the marks of some of the curves."""
        return Suspicions(self.uneven[curves], self.shared[curves], self.serial[curves])


@np.errstate(all="ignore")
def screen_noise(levels: Levels, scatter: Floats | None, y: Floats, widths: Indexes) -> Suspicions:
    """Screen fits of `widths` coefficients, whose residuals are the means of `levels`.

    The fitted `y`, in the caller's units, and each level's `scatter` are (curves, levels). Where
    the scatter is unknown, nothing shows a spread.
    """
    misfit = levels.residuals(np.zeros(1))
    is_uneven = np.zeros(len(misfit), dtype=bool)
    if scatter is not None:
        is_uneven = _rough_gain(levels, misfit, scatter, y, widths) > MIN_ROUGH_GAIN
    is_serial = lag_correlation(levels, misfit, widths) > 0
    return Suspicions(is_uneven, shares_errors(levels, misfit, widths), is_serial)


def _rough_gain(
    levels: Levels, misfit: Floats, scatter: Floats, y: Floats, widths: Indexes
) -> Floats:
    """Return the most that a spread adds to each curve's restricted log-likelihood.

    Under each spread, a line or a parabola through the residuals stands in for the curve's refit.
    """
    x = np.broadcast_to(levels.x, y.shape) if levels.has_order else along(levels.x, y[0])[None]
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    some = thinned(y.shape[1], MAX_NOISE_ROWS)
    place = (x[:, some] - low) / (high - low)
    share = y[:, some] / np.abs(y).max(axis=1, keepdims=True)
    sigmas = [spread.sigma(place.ravel(), share.ravel()) for spread in TRIED_SPREADS]
    precisions = np.reshape(sigmas, (-1, *share.shape)) ** -2

    misfit, sizes = misfit[:, some], levels.sizes[..., some].astype(float)
    terms = widths.clip(*REFIT_TERMS)
    powers = [np.sqrt(levels.weights[..., some]) * place**k for k in range(terms.max())]
    columns = np.array([*powers, misfit])
    # The normal equations under every spread, as (columns, columns, spreads, curves).
    gram = dots((columns[:, None] * columns)[:, :, None], precisions)
    log_volume = -dots(np.log(precisions), sizes)
    dof = sizes.sum(axis=-1)
    for k in range(len(powers)):
        # Eliminating a term leaves the residuals' squares without it in the last entry.
        pivot = gram[k, k]
        is_used = (k < terms) & (pivot[0] > MIN_PIVOT_SHARE * dots(powers[k], powers[k]))
        dof = np.where(is_used, dof - 1, dof)
        log_volume += np.where(is_used, np.log(pivot), 0.0)
        gram = np.where(is_used, gram - gram[:, k, None] * (gram[k] / pivot), gram)
    squares = gram[-1, -1] + dots(precisions, scatter[:, some])
    deviances = dof * np.log(squares) + log_volume
    gain: Floats = (deviances[0] - np.fmin.reduce(deviances)) / 2
    return gain
