import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from polycv import Grouped, InputError, make_wave, select_degree
from polycv.sklearn import PolynomialCV

x, y = map(np.array, make_wave(80, 1))
X = x[:, None]


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([PolynomialCV()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    pipeline = clone(make_pipeline(StandardScaler(), PolynomialCV(cv=5))).fit(X, y)
    result = select_degree(x, y, folds=5)
    assert pipeline[-1].degree_ == result.degree
    assert_allclose(pickle.loads(pickle.dumps(pipeline)).predict(X), result.model(x))
    assert cross_val_score(pipeline, X, y).min() > 0.5


def test_sample_weight_has_scikit_learns_meaning():
    w = np.random.default_rng(0).integers(0, 4, 80) * 2.5
    pairs = list(KFold(4).split(X))
    expected = []
    for train, test in pairs:
        fitted = np.polyfit(x[train], y[train], 3, w=np.sqrt(w[train]))
        expected.append(np.average((np.polyval(fitted, x[test]) - y[test]) ** 2, weights=w[test]))
    assert_allclose(PolynomialCV([3], pairs).fit(X, y, w).selection_.fold_scores[:, 0], expected)
    kept = w > 0
    with_zeros, without = PolynomialCV().fit(X, y, w), PolynomialCV().fit(X[kept], y[kept], w[kept])
    assert_allclose(with_zeros.selection_.scores, without.selection_.scores)


def test_bad_input():
    with pytest.raises(InputError, match="single feature"):
        PolynomialCV(x_scale="sqrt").fit(np.hstack((X, X)), y)
    with pytest.raises(InputError, match="negative"):
        PolynomialCV().fit(X, y, -np.ones(80))
    with pytest.raises(ValueError, match=r"missing|NaN"):
        PolynomialCV().fit(X, [None, *y[1:]])


@pytest.mark.parametrize(("cv", "k"), [(None, None), (4, 4), (LeaveOneGroupOut(), None)])
def test_groups_stay_together(cv, k):
    groups = np.arange(80) % 16
    expected = select_degree(x, y, folds=Grouped(groups, k))
    assert_allclose(PolynomialCV(cv=cv).fit(X, y, groups=groups).selection_.scores, expected.scores)
    assert cross_val_score(PolynomialCV(cv=cv), X, y, params={"groups": groups}).min() > 0.5
    with pytest.raises(InputError, match="with groups, cv must be"):
        PolynomialCV(cv=Grouped(groups)).fit(X, y, groups=groups)


def test_groups_are_routed_through_a_pipeline():
    groups = np.arange(80) % 16
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), PolynomialCV(cv=GroupKFold(4)))
        assert len(pipeline.fit(X, y, groups=groups)[-1].selection_.fold_scores) == 4


def test_a_refused_fit_leaves_it_unfitted():
    estimator = PolynomialCV()
    with pytest.raises(InputError):
        estimator.fit(X, y, -np.ones(80))
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_masked_values_are_missing():
    with pytest.raises(ValueError, match="NaN"):
        PolynomialCV().fit(X, np.ma.array(y, mask=np.arange(80) == 3))


def test_it_replaces_a_grid_search():
    table = pd.DataFrame({"a": x, "b": np.cos(np.arange(80))})
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": [1, 2, 3]},
        cv=KFold(4),
        scoring="neg_mean_squared_error",
    ).fit(table, y)
    ours = PolynomialCV([1, 2, 3], KFold(4), "min").fit(table, y)
    for key in ("mean_test_score", "std_test_score", "rank_test_score", "split3_test_score"):
        assert_allclose(ours.cv_results_[key], search.cv_results_[key])
    assert_allclose(ours.predict(table), search.predict(table))
    assert ours.model_.terms[:5] == ("1", "a", "b", "a^2", "a*b")


def test_categories_and_dates_keep_their_types():
    table = pd.DataFrame({"a": x, "kind": pd.Categorical([1, 2, 3, 4] * 20)})
    table["day"] = pd.date_range("2020-01-01", periods=80)
    regressor = PolynomialCV([1]).fit(table, y)
    assert regressor.model_.terms == ("1", "kind 2", "kind 3", "kind 4", "a", "day")
    assert_allclose(regressor.predict(table), regressor.selection_.fitted)


def with_rare_categories():
    kind = ["a", "b"] * 37 + ["c", "c", "d", "e", "f", "g"]
    return pd.DataFrame({"x": x, "kind": kind}), 5 * x + y / 10


@pytest.mark.parametrize("cv", [None, 5, KFold(4)])
def test_it_survives_rare_categories(cv):
    with pytest.warns(UserWarning, match="has not seen, so it gets the mean effect"):
        scores = cross_val_score(PolynomialCV(cv=cv), *with_rare_categories(), error_score="raise")
    assert scores.min() > 0.5


def test_a_rare_indicator_does_not_leave_a_constant():
    table, target = with_rare_categories()
    assert PolynomialCV(cv=5).fit(pd.get_dummies(table, dtype=float), target).degree_ > 0


def test_a_zero_weight_hides_no_missing_value():
    table, target = with_rare_categories()
    table.loc[7, "x"] = np.nan
    with pytest.raises(InputError, match=r"missing value at row 7; .*imputer"):
        PolynomialCV().fit(table, target, np.arange(80.0))


def test_weights_are_pooled_in_leave_one_out():
    table, w = np.c_[x, np.cos(np.arange(80))], np.arange(1.0, 81)
    errors = [y[i] - np.average(np.delete(y, i), weights=np.delete(w, i)) for i in range(80)]
    score = PolynomialCV().fit(table, y, w).selection_.scores[0]
    assert score == pytest.approx(np.average(np.square(errors), weights=w))


def test_nanoseconds_beside_floats_are_exact():
    table = pd.DataFrame({"ns": 1_700_000_000_000_000_000 + np.arange(80), "x": x})
    assert_allclose(PolynomialCV().fit(table, np.arange(80) + x).predict(table), np.arange(80) + x)


def test_odd_names():
    table = pd.DataFrame({"a": x, "dims": np.cos(np.arange(80)), "kind": ["u", "v"] * 40})
    for columns in (["a"], ["a", "dims"], ["a", "dims", "kind"]):
        regressor = PolynomialCV([2], linear=pd.Index(["a"])).fit(table[columns], y)
        assert "a^2" not in regressor.model_.terms
        assert_allclose(regressor.predict(table[columns]), regressor.selection_.fitted)
    with pytest.raises(InputError, match="'a'"):
        PolynomialCV().fit(pa.table([x, y], names=["a", "a"]), y)


def test_the_spread_of_huge_scores_does_not_overflow():
    x = np.arange(20.0)[:, None]
    small, huge = (PolynomialCV().fit(x, np.sin(x[:, 0]) * size) for size in (1, 1e150))
    expected = small.selection_.fold_scores.std(axis=0) * 1e300
    np.testing.assert_allclose(huge.cv_results_["std_test_score"], expected)


@pytest.mark.parametrize("features", [1, 3])
def test_rows_far_outside_the_training_rows_are_counted(features):
    random = np.random.default_rng(0)
    X = random.uniform(1, 2, size=(200, features))
    regressor = PolynomialCV([2]).fit(X, X.sum(axis=1) ** 2 + random.normal(0, 0.1, 200))
    assert len(regressor.predict(X + 0.05)) == 200  # a warning would be an error here
    with pytest.warns(UserWarning, match=r"far outside .* 2 of its 5 rows \(rows 3, 4\)"):
        regressor.predict(np.r_[X[:3], X[:2] + 5])
