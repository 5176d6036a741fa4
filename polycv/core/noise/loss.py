"""Robust scales, and robust losses, which are minimised by reweighting any kind of fit."""

import math
import sys
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dgels

from polycv.core.arrays import ROUNDING, Floats, blocks, dot, read_only, thinned
from polycv.core.dataset import Dataset
from polycv.core.lstsq.factors import MAX_UNBLOCKED_COLUMNS, from_gram_matrices
from polycv.core.lstsq.rows import block_length
from polycv.core.lstsq.wide import gram_matrix
from polycv.core.noise.weighting import MAX_NOISE_ROWS

# The median of |z| for a standard normal z.
NORMAL_MEDIAN_SIZE = 0.6744897501960817
Loss: TypeAlias = Literal["squared", "huber", "bisquare"]

# Where each loss stops being a square, in scales. Both keep 95% efficiency on normal noise.
CUTOFFS = {"huber": 1.345, "bisquare": 4.685}
# Reweighting has settled once no residual moves by more than this share of the scale.
SETTLED = 1e-5
# `SETTLED` for a Huber fit whose only job is to start the bisquare near the right local minimum.
ROUGHLY_SETTLED = 0.1
# Reweighting usually settles in a dozen rounds, but crawls where nearly half the rows are outliers.
MAX_ROUNDS = 200
# On few rows the robust scale can swing for ever, so its updates are damped after this many rounds.
UNDAMPED_ROUNDS = 20
# A damped update is `scale += DAMPING * (new scale - scale)`.
DAMPING = 0.2
# Residuals count as at most this many cutoffs, so that no weight underflows.
MAX_SIZE = 1e100
# A row that is set aside keeps at most this weight, so that no x is lost to the fit altogether.
LEAST_WEIGHT = 1e-12
# The decimal place to which y was rounded is judged from at most this many readings.
DIGIT_SAMPLE = 200
# Readings with more decimal places than this are taken to be unrounded.
MAX_DECIMALS = 6
# A sample for a robust fit has room for this many rows for each term, lest it miss categories.
SAMPLE_ROWS_PER_TERM = 10


def robust_sample_size(width: int) -> int:
    """Return the most rows that a rough robust fit of `width` coefficients needs."""
    return max(MAX_NOISE_ROWS, SAMPLE_ROWS_PER_TERM * width)


def robust_scale(residuals: Floats) -> Floats:
    """Return the standard deviation of normal noise with the same median size."""
    return _median(np.abs(residuals)) / NORMAL_MEDIAN_SIZE


def _median(values: Floats) -> Floats:
    """Return the median along the last axis. On short arrays NumPy's is several times slower."""
    lower = (values.shape[-1] - 1) // 2
    upper = values.shape[-1] // 2
    parted = np.partition(values, (lower, upper))
    median: Floats = (parted[..., lower] + parted[..., upper]) / 2
    return median


def rank_scores(values: Floats) -> Floats:
    """Return ranks that are centred and of unit length, so that their products are correlations.

    Ties share their mean rank, which is that of breaking them forwards and then backwards.
    """
    forwards = values.argsort(kind="stable").argsort()
    backwards = values[..., ::-1].argsort(kind="stable").argsort()[..., ::-1]
    centred = forwards + backwards - (values.shape[-1] - 1.0)
    scores: Floats = centred / np.sqrt(np.vecdot(centred, centred))[..., None]
    return scores


@np.errstate(all="ignore")
def reweight(
    values: Callable[[Dataset], Floats], data: Dataset, loss: Loss, width: int, settled: float
) -> tuple[Dataset, Floats, float]:
    """Minimise `loss`, for a fit of `width` coefficients that has these `values` at the rows.

    Return `data` with the final weights in its sigma, the residuals over the original sigma, and
    their robust scale.
    """
    sigma = np.ones(len(data)) if data.sigma is None else data.sigma
    idle = min(width, len(data) - 1)
    # Rounded readings may mostly lie on a curve exactly, and yet have the noise of their rounding.
    least = _last_digit(data.y[0]) / math.sqrt(12) / sigma.max()

    def attempt(weighted: Dataset) -> tuple[Floats, float]:
        residuals = (data.y[0] - values(weighted)) / sigma
        # The fit can pass through `width` rows, so the smallest residuals say nothing of the noise.
        free = np.partition(np.abs(residuals), idle)[idle:]
        if (scale := float(robust_scale(free))) <= _rounding(data):
            # Most rows fit exactly, so the scale is that of their rounding.
            scale = max(scale, _rounding(weighted), sys.float_info.min)
        return residuals, least if scale < least < free.max() else scale

    residuals, scale = attempt(data)
    stages: list[tuple[Loss, float]] = [("huber", ROUGHLY_SETTLED)] if loss == "bisquare" else []
    for stage, tolerance in (*stages, (loss, settled)):
        for rounds in range(MAX_ROUNDS):
            before, weights = residuals, weights_of(residuals / scale, stage)
            weighted = Dataset(data.x, data.y, read_only(sigma / np.sqrt(weights)))
            residuals, wanted = attempt(weighted)
            scale = wanted if rounds < UNDAMPED_ROUNDS else scale + DAMPING * (wanted - scale)
            if (np.abs(residuals - before) * weights).max() <= tolerance * scale:
                break
    return weighted, residuals, scale


def _rounding(data: Dataset) -> float:
    return float(ROUNDING * data.extent.peak.item() / data.extent.least_sigma)


def _last_digit(y: Floats) -> float:
    """Return the unit of the last decimal place to which all of `y` was rounded, or 0."""
    digits = y[thinned(len(y), DIGIT_SAMPLE)] * 10.0 ** np.arange(MAX_DECIMALS + 1)[:, None]
    is_whole = (np.abs(digits - digits.round()) <= ROUNDING * np.abs(digits)).all(axis=1)
    return 10.0 ** -int(is_whole.argmax()) if is_whole.any() else 0.0


def weights_of(scaled: Floats, loss: Loss) -> Floats:
    """Return the weights of residuals that have been divided by their scale."""
    size = np.minimum(np.abs(scaled) / CUTOFFS[loss], MAX_SIZE)
    if loss == "huber":
        return 1 / np.maximum(size, 1.0)
    squares = np.square(size)
    weights: Floats = np.maximum(np.maximum(1 - squares, 0.0) ** 2, LEAST_WEIGHT / (1 + squares))
    return weights


def variance_factor(scaled: Floats, loss: Loss, dof: int) -> float:
    """Return what the weighted fit's covariance must be multiplied by, in units of the scale.

    This is Huber's estimate, with his correction for small samples.
    """
    weights, size = weights_of(scaled, loss), np.abs(scaled) / CUTOFFS[loss]
    slopes = np.where(size > 1, 0.0, 1.0 if loss == "huber" else (1 - size**2) * (1 - 5 * size**2))
    influence, mean_slope, count = weights * scaled, slopes.mean(), len(scaled)
    correction = 1 + (count - dof) / count * slopes.var() / mean_slope**2
    variance = dot(influence, influence) / max(dof, 1)
    factor = (correction / mean_slope) ** 2 * variance * weights.mean()
    return float(factor) if 0 < factor < math.inf else 1.0


def weighted_values(columns: Floats, data: Dataset) -> Floats:
    """Return the values of the least-squares fit of `columns`, which only set the next weights."""
    weights = 1.0 if data.sigma is None else data.sigma.min() / data.sigma
    # The heaviest row's y is taken out, lest a large level drown the residuals in rounding.
    heaviest = 0 if data.sigma is None else data.sigma.argmin()
    has_constant = (columns[0] == 1).all()
    level = data.y.item(heaviest) if has_constant else 0.0
    target = data.y[0] - level
    if len(columns) > MAX_UNBLOCKED_COLUMNS:
        unit = data.extent.unit.item()  # in which the squares of y cannot overflow
        solution = _solve_wide(columns, target / unit, np.broadcast_to(weights, len(data))) * unit
    else:
        solution = dgels((columns * weights).T, target * weights)[1][: len(columns)]
    values: Floats = solution @ columns + level
    return values


def _solve_wide(columns: Floats, target: Floats, weights: Floats) -> Floats:
    """Solve by a Gram matrix if that is harmless, and else by QR, both on NumPy's threads."""

    def matrix(rows: slice) -> Floats:
        stacked = np.vstack((columns[:, rows], target[rows]))
        stacked *= weights[rows]
        return stacked

    width = len(columns)
    gram = gram_matrix(map(matrix, blocks(len(target), block_length(width))), width + 1)
    factors = from_gram_matrices(gram[None])
    factor = np.asarray(np.linalg.qr(matrix(slice(None)).T, "r")) if factors is None else factors[0]
    solution: Floats = dtrsv(factor[:width, :width], factor[:width, width])
    return solution
