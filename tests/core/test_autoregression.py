import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from polycv.core.noise.dependence import Autoregression


def long_run(model, count):
    """Return `count` times the variance of the mean of that many points."""
    return model.variance_along(np.full((1, count), count**-0.5))


def test_each_series_gets_its_own_order_and_coefficients():
    shocks = np.random.default_rng(0).normal(size=20_000)
    filters = [1], [1, -0.6], [1, -0.5, 0.3]
    found = Autoregression.of(np.array([lfilter([1], f, shocks) for f in filters]))
    assert found.order.tolist() == [0, 1, 2]
    assert_allclose(found.coefficients[:, :3], [[0, 0, 0], [0.6, 0, 0], [0.5, -0.3, 0]], atol=0.02)
    assert_allclose(found.variance, 1, rtol=0.02)
    assert_allclose(long_run(found, 20_000), [1, 1 / 0.4**2, 1 / 0.8**2], rtol=0.1)


def test_a_cycle_averages_out():
    series = 3 * np.cos(np.arange(360) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.5, 360)
    assert long_run(Autoregression.of(series[None]), 360).item() < series.var() / 10


@pytest.mark.parametrize("series", [np.zeros(50), np.arange(5.0)])
def test_an_empty_or_short_series_has_no_order(series):
    found = Autoregression.of(series[None])
    assert found.order.item() == 0
    assert long_run(found, len(series)).item() == pytest.approx(np.mean(series**2))
