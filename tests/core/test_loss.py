"""Robust scales and losses, against SciPy and statsmodels."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.robust.norms import HuberT, TukeyBiweight

from polycv.core.dataset import Dataset
from polycv.core.noise.loss import (
    SETTLED,
    rank_scores,
    reweight,
    robust_scale,
    variance_factor,
    weighted_values,
    weights_of,
)

NORMS = {"huber": HuberT(), "bisquare": TukeyBiweight()}
X = np.linspace(-1, 1, 40)
COLUMNS = np.array([np.ones(40), X])
NOISE = np.random.default_rng(0).normal(0, 0.1, 40)


@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_the_scale_is_the_median_size_over_that_of_a_normal(count):
    residuals = np.random.default_rng(0).normal(size=(3, count))
    expected = np.median(abs(residuals), axis=1) / stats.norm.ppf(0.75)
    assert_allclose(robust_scale(residuals), expected)


def test_products_of_rank_scores_are_spearmans_correlation():
    a, b = np.random.default_rng(0).integers(5, size=(2, 30)).astype(float)
    assert rank_scores(a) @ rank_scores(b) == pytest.approx(stats.spearmanr(a, b).statistic)


@pytest.mark.parametrize("loss", NORMS)
def test_weights_are_the_textbooks_but_never_zero(loss):
    scaled = np.linspace(-8, 8, 101)
    assert_allclose(weights_of(scaled, loss), NORMS[loss].weights(scaled), atol=1e-11)
    assert (weights_of(np.array([5, 1e300, -np.inf]), loss) > 0).all()


@pytest.mark.parametrize("loss", NORMS)
def test_a_loss_is_95_percent_efficient_on_normal_noise(loss):
    scaled = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    variance = variance_factor(scaled, loss, 19_999) / weights_of(scaled, loss).mean()
    assert 1 / variance == pytest.approx(0.95, abs=1e-3)


def test_weighted_values_are_least_squares():
    sigma = np.geomspace(0.1, 10, 40)
    y = 1 + 2 * X + NOISE
    expected = np.polyval(np.polyfit(X, y, 1, w=1 / sigma), X)
    assert_allclose(weighted_values(COLUMNS, Dataset(X, y, sigma)), expected, atol=1e-12)


@pytest.mark.parametrize("loss", NORMS)
@pytest.mark.parametrize("sigma", [None, np.linspace(1, 3, 40)])
def test_reweighting_solves_the_estimating_equations(loss, sigma):
    y = 1 + 2 * X + NOISE
    y[[3, 20, 21]] += 50
    data = Dataset(X, y, sigma)
    _, residuals, scale = reweight(partial(weighted_values, COLUMNS), data, loss, 2, SETTLED)
    pull = NORMS[loss].psi(residuals / scale) / (1 if sigma is None else sigma)
    assert_allclose(COLUMNS @ pull, 0, atol=1e-3)
    assert scale == pytest.approx(np.median(np.sort(abs(residuals))[2:]) / stats.norm.ppf(0.75))
    assert np.flatnonzero(abs(residuals) > 10 * scale).tolist() == [3, 20, 21]
