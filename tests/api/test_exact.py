"""cv_degree, fit_poly, poly_mse and make_wave do what they promise."""

import random
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import NumericalError, PrecisionWarning, cv_degree, fit_poly, make_wave, poly_mse
from tests import oracle, reference
from tests.benchmarks.measure import peak_bytes
from tests.spreads import SPREADS, sample

raw_powers = pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")


def test_two_waves(solver):
    (x1, y1), (x2, y2) = make_wave(12, 3), make_wave(12, 5)
    scores, best, weights = cv_degree(x1 + x2, y1 + y2, range(10), 4, 0, solver=solver)
    expected = [0.5967, 0.1963, 0.1931, 0.0634, 0.0691, 0.0838, 0.0789, 0.0828, 0.2444, 0.3458]
    assert [round(score, 4) for score in scores] == expected
    assert best == 3
    assert weights == pytest.approx(fit_poly(x1 + x2, y1 + y2, 3, solver=solver), rel=1e-9, abs=0)


def test_four_points_give_built_in_types(solver):
    result = cv_degree([0, 1, 2, 3], [0, 1, 2, 3], [0, 1], 2, 0, solver=solver)
    assert result == (pytest.approx([1.25, 0]), 1, pytest.approx([0, 1]))
    assert [type(part) for part in (result, *result)] == [tuple, list, int, list]
    assert {type(number) for number in result[0] + result[2]} == {float}


@raw_powers
def test_hard_cases(solver):
    for case in reference.hard_cases():
        arguments = [case[key] for key in ("xs", "ys", "degrees", "k", "seed")]
        scores, best, weights = cv_degree(*arguments, solver=solver)
        assert_allclose(scores, case["scores"], rtol=1e-6, err_msg=case["name"])
        assert best == case["best"]
        assert_allclose(weights, case["weights"], rtol=1e-6, err_msg=case["name"])


@pytest.mark.slow
@raw_powers
@pytest.mark.parametrize("k", [2, 5, 19, 48])
@pytest.mark.parametrize("spread", SPREADS)
def test_awkward_x(spread, k, solver):
    x, y = sample(spread, 48)
    expected = oracle.scores(x, y, range(9), k, 1, rational=False)
    scores, best, weights = cv_degree(x, y, range(9), k, 1, solver=solver)
    assert_allclose(scores, expected, rtol=1e-6)
    assert best == expected.argmin()
    assert_allclose(weights, np.array(oracle.weights(x, y, best, rational=False), float), rtol=1e-6)


@pytest.mark.slow
@raw_powers
@pytest.mark.parametrize("spread", ["dilutions", "cauchy", "three far", "tight clusters"])
def test_awkward_x_with_sampled_nodes(spread):
    x, y = sample(spread, 9000)
    scores, best, weights = cv_degree(x, y, range(6), 3, 0)
    assert_allclose(scores, oracle.scores(x, y, range(6), 3, 0, rational=False), rtol=1e-6)
    assert weights == pytest.approx(fit_poly(x, y, best), rel=1e-9, abs=0)


@pytest.mark.slow
@raw_powers
def test_rows_that_the_sample_misses():
    x = np.tile([0.0, 0.0, 1.0, 1.0], 2000) + np.random.default_rng(0).uniform(0, 1e-9, 8000)
    x[::4] += np.arange(2000) % 2
    x[[1, 4001]] = 0.3, 0.6
    y = np.cos(np.arange(8000.0))
    expected = oracle.scores(x, y, range(7), 3, 0, rational=False)
    assert_allclose(cv_degree(x, y, range(7), 3, 0)[0], expected, rtol=1e-6)
    assert_allclose(fit_poly(x, y, 6), np.array(oracle.weights(x, y, 6, rational=False), float))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "k"), [(30_001, 3), (5000, 40), (2900, 1400), (2500, 2500)])
def test_many_rows_and_folds(n, k):
    x, y = sample("uniform", n)
    expected = oracle.float_fold_scores(x, y, [9], oracle.contract_folds(n, k, 3)).mean(axis=0)
    assert_allclose(cv_degree(x, y, [9], k, 3)[0], expected, rtol=1e-9)


@pytest.mark.slow
@raw_powers
def test_degree_one_hundred(solver):
    x = np.cos(np.linspace(0, np.pi, 1500))
    y = np.sin(40 * x) + np.random.default_rng(0).normal(0, 0.1, 1500)
    expected = oracle.float_fold_scores(x, y, [100, 50], oracle.contract_folds(1500, 3, 0))
    scores = cv_degree(x, y, [100, 50], 3, 0, solver=solver)[0]
    assert_allclose(scores, expected.mean(axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "Filip", *(f"Wampler{i}" for i in range(1, 6))]
)
def test_nist_to_thirteen_digits(name, solver):
    certified = reference.answers("nist-linear/certified.json")[name]
    x, y = reference.columns(f"nist-linear/{name}.csv")
    weights = fit_poly(x, y, certified["degree"], solver=solver)
    assert_allclose(weights, np.array(certified["weights"], float), rtol=1e-13)


def test_auto_leave_one_out(solver):
    x, y = reference.columns("real/auto.csv")
    published = reference.answers("real/published.json")["auto"]["loo_mse_degree_1_to_10"]
    scores = cv_degree(x, y, range(1, 11), len(x), 0, solver=solver)[0]
    assert scores == [reference.as_printed(text) for text in published]


def test_small_coefficients_of_long_data():
    x = np.random.default_rng(0).uniform(-1, 1, 5000)
    y = 1 + x**3 + np.random.default_rng(1).normal(0, 1e-12, 5000)
    expected = np.array(oracle.weights(x, y, 3, rational=False), float)
    assert_allclose(fit_poly(x, y, 3), expected, rtol=1e-6)


def test_calendar_years():
    t = np.arange(60.0)
    y = 1e-3 * (t - 10) * (t - 30) * (t - 50) + np.random.default_rng(0).normal(0, 0.3, 60)
    scores, best, _ = cv_degree(t + 1970, y, range(5), 5, 0)
    assert_allclose(scores, cv_degree(t, y, range(5), 5, 0)[0], rtol=1e-12)
    assert best == 3


def test_coefficients_that_cancel_come_with_a_warning():
    x = 1.7e9 + 60 * np.arange(60)
    y = np.linspace(-1, 1, 60) ** 3
    for call in (lambda: fit_poly(x, y, 3), lambda: cv_degree(x, y, [3], 5, 0)):
        with pytest.warns(PrecisionWarning, match="subtract an origin") as caught:
            call()
        assert caught[0].filename == __file__


def test_weights_are_in_the_callers_x():
    x = np.arange(10, 21)
    assert fit_poly(x, 7 + 2 * x, 1) == [7, 2]
    assert fit_poly(x, 0 * x, 2) == [0, 0, 0]


@pytest.mark.parametrize("n", [9, 40])
def test_exact_line_wins_from_any_order(n, solver):
    x = np.linspace(0, 5, n + 3)
    for k in (4, len(x)):
        assert cv_degree(x, 2 + 3 * x, range(8, -1, -1), k, 0, solver=solver)[1] == 1


@pytest.mark.parametrize("n", [150, 1500, 6000, 20_000])
@pytest.mark.parametrize("levels", [(-1, 0, 1), (0, 5, 10)])
def test_rounding_does_not_pile_up_on_repeated_rows(n, levels):
    x = np.resize(levels, n)
    for y in (x, x - 1, 7 * x - 9):
        for k in (2, n):
            scores, best, _ = cv_degree(x, y, [0, 1, 2], k, 0)
            assert best == 1
            assert scores[1] ** 0.5 <= 8 * np.finfo(float).eps * np.abs(y).max()


def test_poly_mse_on_nanosecond_stamps():
    t = 17 * 10**17 + 1000 * np.arange(50)
    assert poly_mse([-17 * 10**17, 1], t, 1000 * np.arange(50) + 2) == 4


def test_far_y_does_not_make_a_wrong_degree_tie():
    x = np.append(np.linspace(-1, 1, 40), 1e9)
    y = x**3 + np.random.default_rng(0).normal(0, 0.01, 41)
    assert cv_degree(x, y, range(5), 5, 0)[1] == 3


@pytest.mark.parametrize("scale", [1e-300, 1e-15, 1e200, 1e305])
def test_best_does_not_depend_on_the_size_of_y(scale):
    x, y = map(np.array, make_wave(60, 0))
    scores, best, weights = cv_degree(x, y, range(8), 5, 0)
    scaled = cv_degree(x, y * scale, range(8), 5, 0)
    assert scaled[0] == pytest.approx([s * scale * scale for s in scores], rel=1e-9, abs=0)
    assert scaled[1:] == (best, pytest.approx([w * scale for w in weights], rel=1e-9, abs=0))


def test_prediction_that_overflows_scores_infinity(solver):
    x, y = sample("uniform", 60)
    x[7] = 1e60
    scores = cv_degree(x, y, range(9), 5, 0, solver=solver)[0]
    assert_allclose(scores[:3], oracle.scores(x, y, range(3), 5, 0), rtol=1e-6)
    assert scores[3:] == [np.inf] * 6


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_coefficients_beyond_float64_are_an_error(scale):
    x, y = map(np.array, make_wave(40, 0))
    assert_allclose(fit_poly(x * scale, y, 1), np.divide(fit_poly(x, y, 1), [1, scale]))
    with pytest.raises(NumericalError, match=r"coefficient of x\^3.*rescale"):
        fit_poly(x * scale, y, 3)


def test_x_beyond_float64_is_an_error():
    with pytest.raises(NumericalError, match="rescale x"):
        fit_poly([-1e308, 0, 1e308], [1, 2, 3], 1)
    with pytest.raises(NumericalError, match="orders of magnitude"):
        fit_poly([1e-200, 2e-200, 3e-200, 1e200], [1, 2, 3, 4], 3)


@raw_powers
@pytest.mark.parametrize("spread", ["uniform", "years", "timestamps", "dilutions"])
def test_poly_mse_is_that_of_the_weights_as_given(spread):
    x, y = sample(spread, 50)
    w = fit_poly(x, y, 5)
    residuals = [
        sum(Fraction(c) * Fraction(xi) ** j for j, c in enumerate(w)) - Fraction(yi)
        for xi, yi in zip(x, y, strict=True)
    ]
    assert poly_mse(w, x, y) == pytest.approx(float(sum(r * r for r in residuals) / 50), rel=1e-6)


def test_poly_mse_overflows_to_infinity():
    assert poly_mse([0, 0, 0, 1], [-1e200, 1e200], [0, 0]) == np.inf
    assert poly_mse([1e154], [0] * 100, [0] * 100) == pytest.approx(1e308)


def test_global_random_state_is_left_alone():
    before = random.getstate()
    cv_degree(*make_wave(5000, 0), range(4), 5, 0)
    assert random.getstate() == before


def test_long_data_needs_three_floats_for_each_point():
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    cv_degree(x[:99], y[:99], range(10), 10, 0)  # so that imports are not counted
    assert peak_bytes(lambda: cv_degree(x, y, range(10), 10, 0)) < 24.5 * len(x)
