"""Poisson and binomial fits, against statsmodels and a direct search of the likelihood."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import xlogy

import polycv
from polycv import CurveFit, InputError, fit_curve
from polycv.core.noise.counts import Counts

DECAY = "a*exp(-k*x)", range(10), [31, 17, 12, 5, 6, 2, 0, 1, 0, 0]
DOSES = "1/(1+(ld50/x)^b)", [10.2, 7.7, 5.1, 3.8, 2.6, 0], [44, 42, 24, 16, 6, 0]
TRIALS = [50, 49, 46, 48, 50, 49]
PEAK = "a*exp(-(x-m)^2/(2*s^2)) + b"


def peak(x, a, m, s, b=0.0):
    return a * np.exp(-((x - m) ** 2) / (2 * s * s)) + b


def values(mapping):
    return list(mapping.values())


def test_a_decay_with_empty_bins():
    curve = fit_curve(*DECAY, weighting="poisson")
    assert curve.parameters == pytest.approx({"a": 31.6115, "k": 0.554272}, rel=2e-6)
    assert curve.stderr["k"] == pytest.approx(0.069742, rel=1e-5)
    assert (curve.weighting, curve.notes) == ("poisson", ())


def test_a_median_lethal_dose():
    curve = fit_curve(*DOSES, trials=TRIALS)
    assert curve.parameters == pytest.approx({"ld50": 4.82892, "b": 3.10355}, rel=2e-6)
    assert curve.stderr["ld50"] == pytest.approx(0.24958, rel=1e-5)
    assert curve.weighting == "binomial"
    assert curve.invert(0.5).x == pytest.approx(curve.parameters["ld50"])


@pytest.mark.parametrize("trials", [None, 1, 12])
def test_fits_agree_with_a_generalised_linear_model(trials):
    random, x = np.random.default_rng(1), np.linspace(-3, 2, 40)
    if trials is None:
        y = random.poisson(np.exp(0.4 + 1.2 * x))
        curve = fit_curve("exp(a + b*x)", x, y, weighting="poisson")
        glm = sm.GLM(y, sm.add_constant(x), sm.families.Poisson())
    else:
        y = random.binomial(trials, 1 / (1 + np.exp(-0.4 - 1.2 * x)))
        curve = fit_curve("1/(1 + exp(-(a + b*x)))", x, y, trials=trials)
        glm = sm.GLM(np.column_stack((y, trials - y)), sm.add_constant(x), sm.families.Binomial())
    glm = glm.fit(tol=1e-13)
    assert values(curve.parameters) == pytest.approx(glm.params, rel=1e-5)
    assert curve.covariance == pytest.approx(glm.cov_params(), rel=1e-5)
    assert curve.sse == pytest.approx(glm.pearson_chi2, rel=1e-5)
    assert curve.r_squared == pytest.approx(1 - glm.deviance / glm.null_deviance)


def test_overdispersed_counts_get_the_errors_of_quasi_likelihood():
    random, x = np.random.default_rng(0), np.linspace(0, 3, 40)
    y = random.poisson(np.exp(4 - x) * random.gamma(5, 1 / 5, 40))
    curve = fit_curve("exp(a + b*x)", x, y, weighting="poisson")
    glm = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(scale="X2", tol=1e-13)
    assert values(curve.stderr) == pytest.approx(glm.bse, rel=1e-5)
    assert [note.kind for note in curve.notes] == ["chi-squared"]


def test_true_counts_are_seldom_called_overdispersed():
    random, mean = np.random.default_rng(0), peak(np.arange(80.0), 9, 40, 6)
    counts = Counts(random.poisson(mean, (4000, 80)).astype(float))
    assert np.mean(counts.dispersion(np.tile(mean, (4000, 1)), 0) > 1) < 0.03


@pytest.mark.parametrize(
    ("true", "stray"),
    [((12, 30, 4, 0.0), 0), ((12, 30, 4, 0.3), 0), ((30, 30, 2), 1)],
    ids=["no background", "sparse", "a count that the peak all but rules out"],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_peak_reaches_the_highest_likelihood(true, stray, seed):
    x = np.arange(60.0)
    y = np.random.default_rng(seed).poisson(peak(x, *true))
    y[-2] += stray

    def loss(point):
        mean = peak(x, *point)
        return np.sum(mean - xlogy(y, mean.clip(0))) if mean.min() > -1e-6 else 1e99

    text = PEAK if len(true) == 4 else PEAK.removesuffix(" + b")
    found = values(fit_curve(text, x, y, weighting="poisson").parameters)
    best = min(minimize(loss, start, method="Nelder-Mead").fun for start in (found, true))
    assert loss(found) < best + 1e-4


def test_doses_that_part_the_dead_from_the_living_leave_the_slope_undetermined():
    curve = fit_curve("1/(1+(ld50/x)^b)", [1, 2, 4, 8, 16], [0, 0, 0, 10, 10], trials=10)
    assert 4 < curve.parameters["ld50"] < 8
    assert "undetermined" in [note.kind for note in curve.notes]


def test_bands_hold_only_possible_values():
    decay, doses = fit_curve(*DECAY, weighting="poisson"), fit_curve(*DOSES, trials=TRIALS)
    assert decay.interval(9, "prediction")[0] == 0
    assert decay.interval(0, "prediction")[1] == pytest.approx(
        31.6115 + 1.959964 * np.sqrt(31.6115 + decay.stderr["a"] ** 2), rel=1e-5
    )
    assert doses.interval(100)[1] == 1
    with pytest.raises(InputError, match="depends on its trials"):
        doses.interval(5, "prediction")


def test_a_stored_fit_keeps_its_likelihood():
    for curve in fit_curve(*DECAY, weighting="poisson"), fit_curve(*DOSES, trials=TRIALS):
        stored = CurveFit.from_json(curve.to_json())
        assert (stored.weighting, stored.stderr) == (curve.weighting, curve.stderr)
        assert stored.interval(3) == curve.interval(3)


def test_the_order_of_rows_and_gaps_in_them_change_nothing():
    frame = pd.DataFrame({"dose": DOSES[1], "dead": DOSES[2], "total": TRIALS})
    frame.loc[6] = 3.0, 5, np.nan
    frame = frame[::-1]
    curve = fit_curve(DOSES[0], frame.dose, frame.dead, trials=frame.total, missing="drop")
    assert curve.parameters == pytest.approx(fit_curve(*DOSES, trials=TRIALS).parameters)
    with pytest.raises(InputError, match="trials at row 0 is missing"):
        fit_curve(DOSES[0], frame.dose, frame.dead, trials=frame.total)


def test_a_limit_on_evaluations_holds():
    curve = fit_curve(*DECAY, weighting="poisson", max_evaluations=60, require_convergence=False)
    assert not curve.converged
    assert curve.evaluations <= 60


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([3, -1, 2], {"weighting": "poisson"}, "y at row 1 is -1, which is no count"),
        ([3, 1.5, 2], {"weighting": "poisson"}, "pass raw counts"),
        ([0.3, 0.5, 0.9], {"trials": 10}, "not their share"),
        ([3, 12, 2], {"trials": 10}, "y at row 1 is 12, which is more than its trials"),
        ([3, 0, 2], {"trials": [5, 0, 5]}, "trials at row 1 is 0"),
        ([3, 1, 2], {"trials": 4.5}, "whole number"),
        ([3, 1, 2], {"trials": [5, 5]}, "trials has 2"),
        ([3, 1, 2], {"trials": 5, "weighting": "poisson"}, "takes no weighting"),
        ([3, 1, 2], {"weighting": "poisson", "sigma": 1}, "takes no sigma"),
        ([3, 1, 2], {"weighting": "poisson", "y_scale": "log"}, "takes no y_scale"),
        ([3, 1, 2], {"trials": 5, "loss": "huber"}, "takes no loss"),
    ],
)
def test_what_is_no_count_is_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        fit_curve("a*x", [1, 2, 3], y, **options)


def test_other_calls_point_to_fit_curve():
    with pytest.raises(InputError, match="fit_curve"):
        polycv.select_degree(*DECAY[1:], weighting="poisson")
    with pytest.raises(InputError, match="fit_curve"):
        polycv.compare(*DECAY[1:], {"decay": DECAY[0]}, weighting="poisson")


def test_the_band_of_a_slope_is_not_held_to_the_range_of_counts():
    curve = fit_curve(*DECAY, weighting="poisson")
    slope = curve.derived("-a * k * exp(-k)")
    band = slope.value + np.array([-1, 1]) * 1.959964 * slope.stderr
    assert curve.derivative().interval(1) == pytest.approx(band, rel=1e-4)

    text, dose, dead = DOSES
    steep = fit_curve(text, np.divide(dose, 1000), dead, trials=TRIALS).derivative()
    lower, upper = steep.interval(0.005)
    assert 1 < lower < steep(0.005) < upper


def test_successes_are_not_set_against_a_curve_of_shares():
    dose, dead = np.array([1, 2, 4, 8]), np.array([1, 3, 6, 9])
    curve = fit_curve("1 / (1 + (ld50/x)^b)", dose, dead, trials=10)
    for call in curve.check, curve.view:
        with pytest.raises(InputError, match=r"y at row 1 is 3, .* divide y by its trials"):
            call(dose, dead)
    assert curve.check(dose, dead / 10).largest_residual < 0.1
