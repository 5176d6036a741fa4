"""Errors that rows share with their replicates or their neighbours."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Ordered
from polycv.core.noise.dependence import (
    allow_for_dependence,
    lack_of_fit,
    lag_correlation,
    run_length,
)

ONE_TERM = np.array([1])


def about_the_mean(x, y):
    """Return the levels, and their weighted residuals from a constant."""
    levels = Ordered.of(Dataset(x, y)).levels()
    return levels, levels.residuals(np.full((1, levels.count), y.mean()))


def series(correlation, count=3000):
    shocks = np.random.default_rng(0).normal(size=count)
    return about_the_mean(np.arange(count, dtype=float), lfilter([1], [1, -correlation], shocks))


@pytest.mark.parametrize("correlation", [0, -0.5])
def test_without_positive_correlation_nothing_is_allowed_for(correlation):
    levels, residuals = series(correlation)
    assert lag_correlation(levels, residuals, ONE_TERM).item() == 0
    allowance = allow_for_dependence(levels, residuals[0], 1)
    assert (allowance.inflation, allowance.dof, allowance.shared) == (1, None, 0)


@pytest.mark.parametrize("correlation", [0.3, 0.6])
def test_serial_errors_inflate_the_variance_of_a_mean(correlation):
    levels, residuals = series(correlation)
    found = lag_correlation(levels, residuals, ONE_TERM)
    assert found.item() == pytest.approx(correlation, abs=0.035)  # two standard errors
    run = (1 + found.item()) / (1 - found.item())
    assert run_length(levels, found, ONE_TERM).item() == pytest.approx(run, rel=0.01)
    assert allow_for_dependence(levels, residuals[0], 1).inflation == pytest.approx(run, rel=0.02)


def test_replicates_that_share_an_error_count_as_their_means():
    random = np.random.default_rng(1)
    groups = random.normal(size=(12, 1)) + random.normal(0, 0.3, (12, 4))
    levels, residuals = about_the_mean(np.arange(12.0).repeat(4), groups.ravel())
    f, p = lack_of_fit(levels, np.sum(residuals**2), 11)
    assert [f.item(), p.item()] == pytest.approx(list(stats.f_oneway(*groups)), rel=1e-9, abs=0)
    allowance = allow_for_dependence(levels, residuals[0], 1)
    variance = allowance.inflation * stats.sem(groups.ravel()) ** 2
    assert variance == pytest.approx(stats.sem(groups.mean(axis=1)) ** 2)
    assert allowance.dof == 11
    within = groups.var(axis=1, ddof=1).mean()
    assert allowance.shared == pytest.approx(1 - within / groups.var(ddof=1))
