"""Reading a calibration backwards, checking it, and its limits."""

import pickle
from functools import partial

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from polycv import InputError, fit, fit_curve
from tests import reference

X = np.arange(1.0, 9)
Y = 2 * X - 0.05 * X * X + 0.05 * np.cos(5 * X)
MODEL = fit(X, Y, 2)


def test_the_interval_ends_where_the_prediction_band_meets_the_reading():
    guess = MODEL.invert([3, 9, 12])
    assert_allclose(MODEL.interval(guess.lower, "prediction")[1], [3, 9, 12])
    assert_allclose(MODEL.interval(guess.upper, "prediction")[0], [3, 9, 12])


def test_a_weak_slope_has_an_open_interval():
    guess = fit([1, 2, 3, 4, 5], [1, 5, 2, 8, 3], 1).invert(100, within=(None, None))
    assert (guess.lower, guess.upper) == (reference.as_printed("29.12"), np.inf)


@pytest.mark.slow
def test_cover_on_a_weak_slope():
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        model = fit(X, random.normal(0.5 * X), 1)
        guess = model.invert(random.normal(0.5 * 7), within=(None, None))
        covered.append(guess.lower <= 7 <= guess.upper)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_a_batch_gets_an_answer_and_a_status_for_each():
    guess = MODEL.invert([9, 0.5, 14, 99, None, np.inf], outside="flag")
    assert guess.status.tolist() == ["ok", "below", "above", "none", "missing", "none"]
    assert_allclose(MODEL(guess.x), [9, 0.5, 14, np.nan, np.nan, np.nan])


def test_two_solutions_are_ambiguous():
    guess = fit(X, (X - 4.5) ** 2, 2).invert([1, 99], outside="flag")
    assert guess.status.tolist() == ["ambiguous"] * 2


def test_below_means_a_lower_x_on_any_scale():
    model = fit(X, 1 / X, 1, x_scale="reciprocal")
    assert model.invert([2, 0.1, -1], outside="flag").status.tolist() == ["below", "above", "none"]


def test_the_error_names_the_flag():
    with pytest.raises(InputError, match='outside="flag"'):
        MODEL.invert(99)


def test_the_table_keeps_the_index():
    readings = pd.Series([3, 9], pd.Index(["s1", "s2"], name="sample"))
    table = pl.DataFrame(MODEL.invert(readings).table())
    assert table.columns == ["sample", "reading", "x", "stderr", "lower", "upper", "status"]
    assert table["sample"].to_list() == ["s1", "s2"]


def test_standards_are_read_back():
    check = MODEL.check(X, Y)
    assert_allclose(MODEL(check.recovered), Y)
    assert check.largest_residual == np.abs(Y - MODEL(X)).max()
    assert check.lack_of_fit is None
    assert "recovery" in str(check)


def test_massart_lacks_fit():
    x, y = reference.columns("real/massart97ex3.csv")
    assert fit(x, y, 1).check(x, y).lack_of_fit.f == reference.as_printed("14.20")


@pytest.mark.parametrize("line", [partial(fit, degree=1), partial(fit_curve, "a + b * x")])
def test_the_limits_of_din_32645(line):
    limits = attrs.asdict(line(*reference.columns("real/din32645.csv")).limits())
    published = reference.published("din32645")["limits"]
    assert limits == {name: reference.as_printed(published[name]) for name in limits}


@pytest.mark.parametrize(
    ("options", "message"), [({"x_scale": "log"}, "x = 0"), ({"weighting": "1/x"}, '"auto"')]
)
def test_limits_need_a_blank(options, message):
    with pytest.raises(InputError, match=message):
        fit(X, Y, 1, **options).limits()


def test_an_exports_comment_tells_rounding_from_misfit():
    comment = MODEL.to_source("c", c_type="float").splitlines()[0]
    assert f"residual SD {MODEL.residual_sd:.4g}" in comment
    assert "rounding" in comment


def test_r_squared_has_the_digits_to_differ_from_one():
    assert "R^2 0.9999999" in str(fit(*reference.columns("nist-linear/Pontius.csv"), 2))


def test_an_interval_does_not_depend_on_the_other_readings():
    # Near x = 0.9 the band only grazes the reading, so the search for its end settles slowly.
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 200)
    model = fit(x, np.sin(3 * x) + 9 * x + random.normal(0, 0.3, 200), 3)
    readings = model(np.linspace(0.8992, 0.901, 40))
    alone = [model.invert(reading).upper for reading in readings]
    assert_allclose(model.invert(readings).upper, alone, rtol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("far", [None, -1e30, 1e30])
def test_many_readings_are_solved_as_few_are(sign, far):
    x = 2.0 ** -np.arange(12)
    model = fit(x, sign * (x + x**3) + np.resize([1e-9, -1e-9], 12), 3)
    wanted = 2.0 ** np.random.default_rng(0).uniform(-11, 0, 20_000)
    readings = np.append(model(wanted), far or [])
    many, few = (model.invert(some, within=(None, None)) for some in (readings, readings[:50]))
    assert_allclose(many.x[:20_000], wanted, rtol=1e-12)
    assert_allclose([many.lower[:50], many.upper[:50]], [few.lower, few.upper], rtol=1e-9)


def test_many_equal_readings():
    assert_allclose(fit([0, 1, 2, 3], [0, 1, 4, 9], 2).invert(np.full(10_000, 4.0)).x, 2)


def test_intervals_do_not_follow_later_changes_to_the_arguments():
    model, readings, sigma = fit(X, Y, 1, sigma=1), np.full(3, np.mean(Y)), np.ones(3)
    early, late = (model.invert(readings, sigma=sigma) for _ in range(2))
    expected = early.table()
    readings += 1
    sigma *= 9
    assert late.lower.tolist() == expected["lower"].tolist()
    assert pickle.loads(pickle.dumps(late)) == early


@pytest.mark.parametrize("count", [50, 20_000])
def test_readings_beside_a_pole(count):
    x = np.array([0, 1, 2, 3, 5, 6, 7, 8.0])
    curve = fit_curve("a / (x - b)", x, 1 / (x - 4.3), start=[1, 4.3])
    wanted = 4.3 - np.geomspace(1e-6, 4, count)
    assert_allclose(curve.invert(curve(wanted)).x, wanted, rtol=1e-12)


def test_many_readings_at_tiny_magnitudes():
    model, wanted = fit(X * 1e-200, Y * 1e-200, 2), np.linspace(1.1, 7.9, 9000) * 1e-200
    assert_allclose(model.invert(model(wanted)).x, wanted, rtol=1e-13)
