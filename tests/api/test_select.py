"""select_degree's rules, defaults, options, notes and report."""

import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from polycv import (
    Grouped,
    InputError,
    PolycvError,
    PrecisionWarning,
    fit,
    make_wave,
    select_degree,
)
from tests import oracle
from tests.spreads import sample


@pytest.mark.parametrize("seed", range(12))
def test_rules_follow_their_definitions(seed):
    x, y = make_wave(80, seed)
    table = select_degree(x, y, folds=10).fold_scores
    means, best = table.mean(axis=0), table.mean(axis=0).argmin()
    errors = table.std(axis=0, ddof=1) / np.sqrt(10)
    paired = (table - table[:, [best]]).std(axis=0, ddof=1) / np.sqrt(10)
    margins = {"min": 0, "one-se": errors[best], "paired": np.minimum(errors[best], paired)}
    for rule, margin in margins.items():
        result = select_degree(x, y, folds=10, rule=rule)
        assert result.degree == result.picks[rule] == (means <= means[best] + margin).argmax()
        assert_allclose(result.standard_errors, errors)
        assert_allclose(result.model.coefficients, fit(x, y, result.degree).coefficients, 1e-12)


@pytest.mark.parametrize(("n", "top"), [(2, 0), (3, 1), (5, 3), (7, 4), (11, 7), (40, 10)])
def test_defaults_shrink_to_the_data(n, top):
    result = select_degree(*sample("uniform", n))
    assert result.candidates == tuple(range(top + 1))
    assert result.fold_scores.shape == (min(n - 2, 10) or 2, top + 1)


def test_given_degrees_never_shrink():
    x = np.repeat([1, 2, 3], 8)
    assert select_degree(x, x**2).candidates == (0, 1, 2)
    with pytest.raises(InputError, match="degrees up to 2"):
        select_degree(x, x**2, range(3, 8))


@pytest.mark.parametrize("rule", ["auto", "paired", "one-se", "min", "aic", "bic"])
def test_exact_line_wins_under_every_rule(rule):
    x = np.linspace(0, 5, 30)
    result = select_degree(x, 2 + 3 * x, range(8, -1, -1), rule=rule)
    assert (result.degree, result.notes) == (1, ())
    assert "exactly" in result.reason


def test_years_and_timestamps():
    t = np.arange(60)
    y = 1e-3 * (t - 10) * (t - 30) * (t - 50) + np.random.default_rng(0).normal(0, 0.3, 60)
    assert_allclose(select_degree(t + 1970, y).scores, select_degree(t, y).scores, rtol=1e-12)
    stamps = 1.7e9 + 60 * t
    model = select_degree(stamps, y).model
    assert_allclose(model(stamps), oracle.predictions(stamps, y, 3, stamps), rtol=0, atol=1e-13)
    with pytest.warns(PrecisionWarning) as caught:
        assert len(model.coefficients) == 4
    assert caught[0].filename == __file__


def test_coefficients_are_in_the_callers_x():
    x = np.arange(10, 21)
    assert select_degree(x, 7 + 2 * x).model.coefficients.tolist() == [7, 2]
    assert fit(x, 0 * x, 2).coefficients.tolist() == [0, 0, 0]
    result = select_degree(x, 3 * x**2, through_origin=True)
    assert result.candidates[0] == 1
    assert result.model(0) == 0
    assert_allclose(result.model.coefficients, [0, 0, 3], atol=1e-20)


def test_narrow_types_compute_in_float64():
    x = np.arange(0, 100_000, 2000, dtype=np.int32)
    y = np.float32((x / 1e4) ** 4)
    exact = oracle.predictions(x, y, 4, x.tolist())
    assert_allclose(fit(x, y, 4)(x.astype(np.float32)), exact, atol=1e-10)


def test_nanosecond_integers_stay_apart():
    t = 17 * 10**17 + np.arange(40)
    model = select_degree(t, np.arange(40.0) ** 2).model
    assert model.degree == 2
    assert_allclose(model(t), np.arange(40.0) ** 2, atol=1e-12)
    assert model(int(t[7])) == pytest.approx(49)


@pytest.mark.parametrize(
    "y",
    [
        np.ma.masked_equal([1, 3, 5, 7, -999, 11], -999),
        [1, 3, 5, 7, None, 11],
        [1, 3, 5, 7, np.nan, 11],
        pd.Series([1, 3, 5, 7, pd.NA, 11], dtype="Int64"),
    ],
)
def test_gaps_are_refused_or_dropped_and_counted(y):
    with pytest.raises(InputError, match=r'y at row 4 .*missing="drop"'):
        select_degree(range(6), y)
    result = select_degree(range(6), y, missing="drop")
    assert (result.model.coefficients.tolist(), result.dropped) == ([1, 2], 1)
    assert "5 points (1 dropped" in str(result)


def test_sigma_weighs_both_fit_and_score():
    random = np.random.default_rng(0)
    x, sigma = np.linspace(-1, 1, 80), np.where(np.arange(80) % 4, 0.01, 100)
    ys = x**3 + random.normal(0, sigma, (20, 80))
    results = [select_degree(x, y, sigma=sigma) for y in ys]
    assert sum(result.degree == 3 for result in results) >= 17
    assert all(0.5 < result.scores[3] < 2 for result in results)
    exact = np.array(oracle.weights(x, ys[0], results[0].degree, sigma), float)
    assert_allclose(results[0].model.coefficients, exact)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_choice_does_not_depend_on_units(scale):
    x, y = map(np.array, make_wave(80, 1))
    result = select_degree(x, y * scale)
    assert result.picks == select_degree(x, y).picks
    assert not np.isnan(result.standard_errors).any()
    assert_allclose(select_degree(x, y * scale, sigma=scale).scores, select_degree(x, y).scores)


def test_overflowing_scores_have_infinite_errors():
    x, y = sample("uniform", 60)
    x[7] = 1e60
    result = select_degree(x, y, folds=10, rule="paired")
    assert result.degree == 0
    assert result.scores[-1] == result.standard_errors[-1] == np.inf


@pytest.mark.parametrize("spread", ["uniform", "three far", "dilutions"])
def test_long_data_reuses_its_folds_for_the_fit(spread):
    x, y = sample(spread, 5000)
    model = select_degree(x, y, [4]).model
    assert_allclose(model(x), fit(x, y, 4)(x), atol=1e-11)


def test_report_keeps_names_as_text():
    x, y = map(pd.Series, make_wave(60, 1))
    result = select_degree(x.rename("<b>T</b>"), y.rename("R&D"))
    assert "R&D = -0.11202 + 2.63819*[<b>T</b>]" in str(result)
    page = result._repr_html_()
    assert "<b>" not in page
    assert "R&amp;D" in page
    assert page.count("<tr>") == 12


@pytest.mark.parametrize(
    "spread", ["uniform", "years", "timestamps", "dilutions", "tight clusters"]
)
def test_printed_formula_reproduces_the_fit(spread):
    x, y = sample(spread, 60)
    model = fit(x, y, 6)
    code = model.formula.removeprefix("y = ").replace("·", "*").replace("^", "**")
    assert_allclose(eval(code, {"x": x}), model(x), atol=1e-3)


def test_results_are_frozen_values():
    x, y = sample("uniform", 40)
    result, again = select_degree(x, y), select_degree(x, y)
    x[:] = y[:] = 0
    copy = pickle.loads(pickle.dumps(result))
    assert result == again == copy
    assert hash(result) == hash(copy)
    assert not any(a.flags.writeable for a in (result.scores, copy.scores, result.fold_scores))
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        result.rule = "min"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": [1, 1, 0, 1]}, "sigma at row 2"),
        ({"sigma": -1}, "positive"),
        ({"sigma": [1, 1]}, "sigma has 2"),
        ({"sigma": pd.Series([1] * 4, index=[3, 2, 1, 0])}, "different pandas indexes"),
        ({"rule": "best"}, "'paired', 'one-se', 'min'"),
        ({"missing": "skip"}, "'raise', 'drop'"),
        ({"through_origin": "no"}, "True or False"),
        ({"through_origin": True, "degrees": [0, 1]}, "degree 0 through the origin"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(PolycvError, match=message):
        select_degree(pd.Series([1, 2, 3, 4]), [1, 4, 9, 16], **options)


def test_a_weighted_line_over_many_decades_is_plain_and_raises_no_warning():
    x = np.geomspace(1e-6, 1e6, 13)
    model = fit(x, 3e-6 + 2 * x, 1, sigma=x)
    assert model.formula == "y = 3e-06 + 2·x"
    assert_allclose(model.coefficients, [3e-6, 2])


@pytest.mark.parametrize("dtype", ["datetime64[s, Asia/Tokyo]", "period[D]", "category", "string"])
def test_labels_of_pandas_own_types_group_as_a_list_does(dtype):
    labels = pd.Series(["2024-03-02", "2024-01-05", None, "2024-03-02", "2023-12-31"], dtype=dtype)
    assert Grouped(labels).codes.tolist() == [2, 1, -1, 2, 0]


def test_repr_computes_nothing():
    calls = []

    def counting(a, b):
        calls.append(a.shape)
        return np.linalg.lstsq(a, b)[0]

    x = np.geomspace(1, 100, 30)
    result = select_degree(
        x, np.log(x) + np.random.default_rng(0).normal(0, 0.1, 30), solver=counting
    )
    calls.clear()
    assert repr(result) == f"<Selection of degree {result.degree}>"
    assert not calls
