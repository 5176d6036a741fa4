"""Rows that are far from the rest, in y or in x."""

import numpy as np
import pytest

from polycv import fit
from polycv.core.dataset import Dataset
from polycv.core.folds.levels import Ordered
from polycv.core.noise.outliers import far_in_x, far_in_y, may_have_outliers, outlier_limit

X = np.linspace(1, 10, 60)
NOISE = np.random.default_rng(0).normal(0, 0.1, 60)


def far_rows(y):
    robust = fit(X, y, 1, loss="bisquare")._fit
    return np.flatnonzero(far_in_y(Dataset(X, y), robust)).tolist()


def test_the_limit_is_bonferronis_on_long_data_and_wider_on_short():
    assert outlier_limit(10**6, 2) == pytest.approx(5.847, abs=1e-3)  # two-sided, 0.005 / 1e6
    assert outlier_limit(10, 2) > outlier_limit(20, 2) > outlier_limit(60, 2)
    assert outlier_limit(6, 2) == np.inf


@pytest.mark.parametrize("rows", [[], [0], [30], [20, 21, 22], [5, 59]])
@pytest.mark.parametrize("unit", [1, -1e-9])
def test_spikes_are_found(rows, unit):
    y = 2 * X + NOISE
    y[rows] += 3
    assert far_rows(y * unit) == rows


def test_growing_noise_has_no_outliers():
    assert far_rows(2 * X + NOISE * X**1.5) == []


def test_steps_of_a_coarse_reading_are_no_outliers():
    y = np.full(60, 7.0)
    y[[4, 17, 33, 48]] = 8, 6, 8, 6
    assert far_rows(y) == []


def test_the_screen_passes_clean_curves_and_misfits_but_not_a_spike():
    spike = np.where(np.arange(60) == 30, 3, 0)
    data = Dataset(X, 2 * X + NOISE + np.array([0 * X, np.sin(X), spike]))
    levels = Ordered.of(data).levels()
    found = may_have_outliers(data, levels, lambda x: np.tile(2 * x, (3, 1)), np.full(3, 2))
    assert found.tolist() == [False, False, True]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("x", "far"),
    [
        ([*range(12)], []),
        ([*range(12), 100], [100]),
        ([*range(12), 100, 101], [100, 101]),
        ([*range(12), 100, 101, 102], []),  # a cluster of its own
        ([10**power for power in range(10)], []),  # a dilution series
        ([0, 1, 2, 3, 100], []),  # too few to tell
    ],
)
def test_far_levels_of_x(x, far, sign):
    x = sign * np.array(x, float)
    levels = Ordered.of(Dataset(x, np.sin(x))).levels()
    assert sorted(sign * levels.x[far_in_x(levels)[0]]) == far
