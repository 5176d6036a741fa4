"""The first step of describing noise: a quick look at many curves at once, which most pass."""

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, blocks, dots, thinned
from polycv.core.folds.levels import Levels
from polycv.core.noise.dependence import lag_correlation, shares_errors
from polycv.core.noise.weighting import MAX_NOISE_ROWS, along

# A few members of each form of `Spread`, for x and |y| that run from 0 to 1. Along x the sigma is
# exp(rate·x), and the first rate is even noise. Along y the variance is 1 + growth·y², or ·|y|.
RATES_ALONG_X = np.log([1.0, 1.4, 3.4, 10.0, 1 / 1.4, 1 / 3.4, 1 / 10.0])
GROWTHS_ALONG_Y = np.square([1.4, 3.7, 16.0, 100.0]) - 1
SPREADS = len(RATES_ALONG_X) + 2 * len(GROWTHS_ALONG_Y)
# One of them must raise the rough log-likelihood by this. The full test asks for more, but can
# gain more too, since it refits the curve.
MIN_ROUGH_GAIN = 2.0
# The refit has as many terms as the curve, but no fewer than a line and no more than a parabola.
REFIT_TERMS = (2, 3)
# Curves are screened about this many points at a time, which keeps every spread in the cache.
CELLS = 8000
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

    @property
    def any(self) -> Flags:
        """Marks the curves that have any mark."""
        return self.uneven | self.shared | self.serial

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
    x = np.atleast_2d(levels.x if levels.has_order else along(levels.x, y[0]))
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    some = thinned(y.shape[1], MAX_NOISE_ROWS)
    place = (x[:, some] - low) / (high - low)
    share = np.abs(y[:, some]) / np.abs(y).max(axis=1, keepdims=True)
    misfit, sizes = misfit[:, some], levels.sizes[..., some].astype(float)
    terms = widths.clip(*REFIT_TERMS)
    powers = [np.sqrt(levels.weights[..., some]) * place**k for k in range(terms.max())]
    gram, log_volume = _normal_equations(
        np.stack(powers, 1), misfit, scatter[:, some], sizes, place, share
    )
    dof = sizes.sum(axis=-1)
    for k in range(len(powers)):
        # Eliminating a term leaves the residuals' squares without it in the last entry.
        pivot = gram[k, k]
        is_used = (k < terms) & (pivot[0] > MIN_PIVOT_SHARE * dots(powers[k], powers[k]))
        dof = np.where(is_used, dof - 1, dof)
        log_volume += np.where(is_used, np.log(pivot), 0.0)
        gram = np.where(is_used, gram - gram[:, k, None] * (gram[k] / pivot), gram)
    deviances = dof * np.log(gram[-1, -1]) + log_volume
    gain: Floats = (deviances[0] - np.fmin.reduce(deviances)) / 2
    return gain


def _normal_equations(
    powers: Floats, misfit: Floats, scatter: Floats, sizes: Floats, place: Floats, share: Floats
) -> tuple[Floats, Floats]:
    """Return the Gram matrix of [powers | misfit] under every spread, and its Σ log(variance).

    They are (columns, columns, spreads, curves) and (spreads, curves). `powers` is (curves, terms,
    points), and like `sizes` and `place` it has one row for all the curves if they share their x.
    """
    count, terms = len(misfit), powers.shape[1]
    gram = np.empty((terms + 1, terms + 1, SPREADS, count))
    log_volume = np.empty(gram.shape[2:])
    for block in blocks(count, CELLS // misfit.shape[1] + 1):
        own = block if len(place) > 1 else slice(None)
        columns, residuals = powers[own], misfit[block, None]
        pairs = (columns[:, None] * columns[:, :, None]).reshape(len(columns), terms**2, -1)
        with_misfit = np.concatenate((columns * residuals, residuals**2 + scatter[block, None]), 1)
        for spreads, variances in _variances(place[own], share[block]):
            precisions = (1 / variances).mT
            by_pair = np.moveaxis(pairs @ precisions, 0, -1)
            gram[:-1, :-1, spreads, block] = by_pair.reshape(terms, terms, *by_pair.shape[1:])
            by_term = np.moveaxis(with_misfit @ precisions, 0, -1)
            gram[-1, :, spreads, block] = gram[:, -1, spreads, block] = by_term
            logs = np.log(variances) @ np.atleast_2d(sizes)[own, :, None]
            log_volume[spreads, block] = logs[..., 0].T
    return gram, log_volume


def _variances(place: Floats, share: Floats) -> list[tuple[slice, Floats]]:
    """Return the variances (curves, spreads, points) of the spreads along x, and then along y."""
    along_x = np.exp(2 * RATES_ALONG_X[:, None] * place[:, None])
    sizes = np.stack((share * share, share), axis=1)[:, :, None]
    along_y = (1 + GROWTHS_ALONG_Y[:, None] * sizes).reshape(len(share), -1, share.shape[1])
    return [(slice(len(RATES_ALONG_X)), along_x), (slice(len(RATES_ALONG_X), None), along_y)]
