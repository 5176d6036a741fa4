"""Limits carry the risks that they state, and the test for lack of fit keeps its size."""

import numpy as np
import pytest
from scipy.stats import norm

from polycv import fit, fit_curve, select_degree
from polycv.models.report import show_estimate
from tests import reference

RANDOM = np.random.default_rng
STANDARDS = np.repeat([0, 1, 2, 5, 10, 20, 50.0], 3)


def test_a_chosen_line_has_the_limits_of_din_32645():
    x, y = reference.columns("real/din32645.csv")
    limits = select_degree(x, y).model.limits()
    assert (limits.decision, limits.detection) == pytest.approx((0.0698, 0.1396), abs=5e-5)
    assert limits.quantification == pytest.approx(fit(x, y, 1).limits().quantification)


@pytest.mark.parametrize("degree", [None, 1, 3, 5])
def test_limits_are_in_order(degree):
    x, y = range(2, 21, 2), [0.202, 0.399, 0.588, 0.796, 0.997, 1.174, 1.377, 1.534, 1.622, 1.654]
    limits = (fit(x, y, degree) if degree else select_degree(x, y).model).limits()
    assert 0 < limits.decision < limits.detection <= limits.quantification


def test_the_detection_limit_has_the_noise_of_its_own_level():
    y = [10, 16, 7, 21, 13, 19, 44, 35, 49, 140, 185, 158, 690, 880, 770]
    model = fit(np.repeat([0, 5, 20, 100, 500], 3), y, 1, weighting="auto")
    assert model.limits().detection == pytest.approx(26, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("weighting", ["auto", None])
@pytest.mark.parametrize("x", [STANDARDS, np.arange(0, 51.0, 5)])
def test_limits_carry_their_risks_under_growing_noise(x, weighting):
    def readings(x):
        truth = 0.05 + 0.2 * x - 8e-4 * x**2
        return truth, np.hypot(0.003, 0.015 * truth)

    random, risks = RANDOM(0), []
    for _ in range(60):
        model = fit(x, random.normal(*readings(x)), 2, weighting=weighting)
        threshold = model((limits := model.limits()).decision)
        at_blank, at_limit = readings(0), readings(limits.detection)
        risks.append([norm.sf(threshold, *at_blank), norm.cdf(threshold, *at_limit)])
    assert (np.mean(risks, axis=0) <= 0.02).all()


@pytest.mark.slow
@pytest.mark.parametrize("is_own", [True, False])
@pytest.mark.parametrize(("slope", "sigma"), [(0, None), (0, 50), (1, None)])
def test_a_true_curve_has_a_lack_of_fit_one_time_in_twenty(is_own, slope, sigma):
    random, sd, p = RANDOM(0), 0.1 + 0.03 * slope * STANDARDS, []
    for _ in range(200):
        own, new = random.normal(STANDARDS, sd, (2, 21))
        model = fit(STANDARDS, own, 2, sigma=sigma)
        p.append(model.check(STANDARDS, own if is_own else new).lack_of_fit.p)
    assert 0.01 <= np.mean(np.less(p, 0.05)) <= 0.09


def test_new_standards_show_a_drift():
    own, new = RANDOM(0).normal(STANDARDS, 0.1, (2, 21))
    assert fit(STANDARDS, own, 1).check(STANDARDS, 1.02 * new).lack_of_fit.p < 0.001


@pytest.mark.filterwarnings("error")
def test_a_check_where_the_model_has_no_values_is_quiet():
    check = fit_curve("a * sqrt(x)", [1, 4, 9], [1.1, 1.9, 3.0]).check([-1, -2], [1, 2])
    assert np.isnan(check.largest_residual)
    assert "Check of 2 standards" in str(check)


def test_an_estimate_beyond_float64_is_printed():
    assert show_estimate("a", np.inf, np.inf) == ("a", "inf", "inf")


def test_loud_noise_with_few_blanks_has_a_detection_limit():
    x = np.append([0, 0, 0], np.repeat([1, 2, 5, 10, 20.0], 20))
    y = RANDOM(0).normal(10 * x, np.hypot(0.3, 2.5 * x))
    limits = fit(x, y, 1, weighting="auto").limits()
    assert limits.decision < limits.detection < 10 * limits.decision
