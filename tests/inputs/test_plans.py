"""Every fold plan scores as a refit on each of its folds would."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as sk

from polycv import (
    Blocked,
    Dataset,
    Forward,
    Grouped,
    Hashed,
    KFold,
    LeaveOneOut,
    PolycvError,
    cv_degree,
    select_degree,
)
from tests import oracle, reference
from tests.spreads import sample


def in_x_order(x, pairs):
    order = np.argsort(x, kind="stable")
    return [(order[train], order[test]) for train, test in pairs]


def blocked(x, k, gap):
    rows = np.arange(len(x))
    tests = np.array_split(rows, k)
    return in_x_order(x, [(rows[(rows < t[0] - gap) | (rows > t[-1] + gap)], t) for t in tests])


def by_label(labels):
    return oracle.complements(len(labels), [np.flatnonzero(labels == g) for g in np.unique(labels)])


def cases(x, kept):
    """Each plan, for all the rows, with the folds that it should make of those that are kept."""
    n, rows, x = kept.sum(), np.arange(len(x)), x[kept]
    labels = rows * 7 % 9
    hashed = np.empty(len(rows), int)
    [folds] = Hashed(4, 3).split(Dataset(rows * 1.0, rows * 1.0))
    for fold in range(4):
        hashed[folds.test(fold)] = fold
    splitter = sk.ShuffleSplit(3, test_size=0.2, train_size=0.7, random_state=0)
    renumber = kept.cumsum() - 1
    given = [*sk.KFold(4, shuffle=True, random_state=1).split(rows), *splitter.split(rows)]
    return [
        (5, oracle.contract_folds(n, 5, 0)),
        (KFold(4, 7, repeats=2), oracle.contract_folds(n, 4, 7) + oracle.contract_folds(n, 4, 8)),
        (LeaveOneOut(), by_label(np.arange(n))),
        (Grouped(labels), by_label(labels[kept])),
        (Hashed(4, 3), by_label(hashed[kept])),
        (Blocked(6), blocked(x, 6, 0)),
        (Blocked(n * 2 // 5, gap=2), blocked(x, n * 2 // 5, 2)),
        (Forward(2, gap=1), in_x_order(x, sk.TimeSeriesSplit(2, gap=1).split(x))),
        (splitter, list(splitter.split(x))),
        (iter(given), [tuple(renumber[p[kept[p]]] for p in pair) for pair in given]),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize(("spread", "weighted"), [("years", 0), ("log-normal", 1), ("one far", 1)])
def test_plans_match_refitting(spread, weighted, through_origin, solver):
    x, y = sample(spread, 50)
    sigma = np.random.default_rng(1).lognormal(0, 2, 50) if weighted else None
    y[[3, 20]] = x[31] = np.nan
    kept = ~np.isnan(x + y)
    options = {"sigma": sigma, "through_origin": through_origin, "solver": solver}
    for plan, folds in cases(x, kept):
        result = select_degree(x, y, [4, 1, 2], folds=plan, missing="drop", **options)
        known = sigma[kept] if weighted else None
        exact = oracle.fold_scores(x[kept], y[kept], [4, 1, 2], folds, known, through_origin, False)
        assert_allclose(result.fold_scores, exact, rtol=1e-6, err_msg=str(plan))
        assert_allclose(result.scores, exact.mean(axis=0), rtol=1e-6)
        assert (result.candidates, result.dropped) == ((4, 1, 2), 3)


@pytest.mark.slow
def test_plans_on_the_hard_cases():
    for case in reference.hard_cases():
        x, y = np.array(case["xs"], float), np.array(case["ys"])
        for plan, folds in cases(x, np.ones(len(x), bool)):
            top = min(len(set(x[train])) for train, _ in folds) - 1
            degrees = [degree for degree in case["degrees"] if degree <= top]
            exact = oracle.fold_scores(x, y, degrees, folds, rational=False).mean(axis=0)
            found = select_degree(x, y, degrees, folds=plan).scores
            assert_allclose(found, exact, rtol=1e-6, err_msg=f"{case['name']}, {plan}")


@pytest.mark.parametrize("plan", [Blocked(300, gap=25), Forward(200, gap=3), Blocked(3, gap=100)])
def test_long_series(plan):
    x, y = sample("uniform", 6000)
    series = sk.TimeSeriesSplit(plan.k, gap=plan.gap).split(x)
    folds = blocked(x, plan.k, plan.gap) if isinstance(plan, Blocked) else in_x_order(x, series)
    exact = oracle.float_fold_scores(x, y, [8], folds)
    assert_allclose(select_degree(x, y, [8], folds=plan).fold_scores, exact, rtol=1e-6)


def test_kfold_is_the_exact_contract():
    x, y = sample("uniform", 70)
    scores, best, _ = cv_degree(x, y, range(8), 6, 4)
    result = select_degree(x, y, range(8), folds=KFold(6, 4), rule="min")
    assert (result.scores.tolist(), result.degree) == (scores, best)


def test_auto_with_scikit_learns_folds():
    x, y = reference.columns("real/auto.csv")
    published = reference.answers("real/published.json")["auto"]
    expected = np.array(published["kfold10_sklearn_shuffle_seed0_degree_1_to_5"], float)
    expected[4] = 19.1372030327  # the printed value comes from raw powers
    result = select_degree(x, y, range(1, 6), folds=sk.KFold(10, shuffle=True, random_state=0))
    assert_allclose(result.scores, expected, rtol=1e-9)


def test_repeats_do_not_shrink_the_standard_error():
    x, y = sample("uniform", 60)
    for plan in (KFold(5, repeats=3), sk.RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)):
        result = select_degree(x, y, folds=plan)
        each = result.fold_scores.reshape(3, 5, -1).std(axis=1, ddof=1) / np.sqrt(5)
        assert_allclose(result.standard_errors, each.mean(axis=0))


def test_groups_are_spread_whole_and_evenly():
    labels = np.random.default_rng(0).integers(0, 40, 500)
    [folds] = Grouped([f"run {g}" for g in labels], 6).split(Dataset(labels * 1.0, labels * 1.0))
    held = [set(labels[folds.test(fold)]) for fold in range(6)]
    assert sum(map(len, held)) == 40
    assert np.ptp(np.diff(folds.edges)) <= 12


def test_hashed_gives_each_run_every_fold():
    [folds] = Hashed(5, seed=2).split(Dataset(np.zeros(100), np.zeros(100)))
    assert all((folds.test(fold) // 5 == np.arange(20)).all() for fold in range(5))
    assert len(set(folds.test(0) % 5)) == 5


def test_missing_labels_are_missing_values():
    x, y = sample("uniform", 12)
    labels = [None, *"abcabcabcab"]
    dropped = select_degree(x, y, folds=Grouped(labels), missing="drop")
    assert_allclose(dropped.scores, select_degree(x[1:], y[1:], folds=Grouped(labels[1:])).scores)
    with pytest.raises(PolycvError, match="labels at row 0"):
        select_degree(x, y, folds=Grouped(labels))


def test_plans_are_values():
    for make in (
        lambda: KFold(3),
        LeaveOneOut,
        lambda: Grouped(list("aab"), 2),
        lambda: Forward(2),
    ):
        assert pickle.loads(pickle.dumps(make())) == make()
        assert len({make(), make()}) == 1


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (lambda: 1, "at least 2"),
        (lambda: 13, "k from 2 to 12"),
        (lambda: 2.5, "folds must be"),
        (lambda: "loo", "folds must be"),
        (lambda: LeaveOneOut, "folds must be"),
        (lambda: Grouped([1] * 12), "add more groups"),
        (lambda: Grouped([1, 2]), "labels has 2"),
        (lambda: Grouped(pd.Series(range(12), index=range(1, 13))), "different pandas indexes"),
        (lambda: Blocked(2, gap=6), "no training rows"),
        (lambda: Forward(3, gap=3), "no training rows"),
        (lambda: KFold(3, repeats=0), "repeats"),
        (lambda: KFold(3, repeats=10**9), "repeats"),
        (lambda: [], "at least one"),
        (lambda: [([0, 1], [12])] * 2, "include 12"),
        (lambda: [([0, -1], [2])] * 2, "include -1"),
        (lambda: [([0, 1], [1])] * 2, "both trains and tests on row 1"),
        (lambda: [([0, 1], [])] * 2, "empty"),
        (lambda: [([0.5], [1])] * 2, "row numbers"),
        (lambda: [0, 1] * 6, "Grouped"),
        (lambda: sk.GroupKFold(2), "Grouped"),
    ],
)
def test_bad_folds(folds, message):
    with pytest.raises(PolycvError, match=message):
        select_degree(pd.Series(range(12)), np.arange(12), folds=folds())


@pytest.mark.slow
@pytest.mark.parametrize("spread", ["uniform", "log-normal", "three far"])
def test_many_small_groups(spread, solver):
    x, y = sample(spread, 900)
    labels = np.random.default_rng(0).integers(0, 260, 900) * (np.arange(900) > 40)
    sigma = 1 + np.arange(900) % 7
    result = select_degree(x, y, [0, 3, 2], folds=Grouped(labels), sigma=sigma, solver=solver)
    exact = oracle.fold_scores(x, y, [0, 3, 2], by_label(labels)[::9], sigma, rational=False)
    assert_allclose(result.fold_scores[::9], exact, rtol=1e-9)


@pytest.mark.parametrize("size", [2, 3, 6, 7, 40])
def test_many_groups_of_one_size(size):
    x, y = sample("years", 200 * size)
    labels = np.arange(len(x)) // size
    result = select_degree(x, y, range(4), folds=Grouped(labels))
    exact = oracle.fold_scores(x, y, range(4), by_label(labels)[::67], rational=False)
    assert_allclose(result.fold_scores[::67], exact, rtol=1e-9)


def test_predefined_split_numbers_the_callers_rows():
    x, y = sample("uniform", 40)
    y[[3, 17]] = np.nan
    plans = sk.PredefinedSplit(np.arange(40) // 4), Grouped(np.arange(40) // 4)
    assert_allclose(*(select_degree(x, y, folds=plan, missing="drop").scores for plan in plans))


def test_repeats_from_a_negative_seed_differ():
    parts = KFold(5, seed=-1, repeats=3).split(Dataset(np.zeros(20), np.zeros(20)))
    assert len({part.order.tobytes() for part in parts}) == 3
