"""The default choice of a surface: its degree and its form."""

import itertools
import runpy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from polycv import Grouped, LeaveOneOut, NumericalError, Surface, fit_surface, select_surface
from tests import reference

RANDOM = np.random.default_rng


def composite():
    star = 8**0.25 * np.vstack([np.eye(3), -np.eye(3)])
    return np.vstack([list(itertools.product([-1, 1], repeat=3)), star, np.zeros((6, 3))])


def box_behnken():
    pairs = list(itertools.product([-1, 1], repeat=2))
    return np.vstack(
        [[np.insert(pair, j, 0) for j in range(3) for pair in pairs], np.zeros((3, 3))]
    )


def bowl(X, seed, noise=0.2):
    a, b, c = X.T
    truth = 0.3 * a + a * b - b * c + a * a - 0.8 * c * c
    return truth + RANDOM(seed).normal(0, noise * truth.std(), len(X))


def growth():
    table = pd.DataFrame(
        itertools.product(range(12), "abc", range(5)), columns=["day", "diet", "n"]
    )
    rate = table.diet.map({"a": 5, "b": 8, "c": 12})
    return table[["day", "diet"]], 40 + rate * table.day + RANDOM(0).normal(0, 3, len(table))


def form(result):
    return result.degree, result.table()["form"][result.degree]


@pytest.mark.slow
def test_the_panel():
    panel, random = runpy.run_path(reference.path("../cases/surface_panel.py")), RANDOM(1)
    runs = [
        [
            panel["measure"](job, random, lambda *data: select_surface(*data).model)
            for _ in range(15)
        ]
        for job in panel["JOBS"].values()
    ]
    regret, cover = np.moveaxis(runs, 2, 0)
    assert np.log(regret).mean() < np.log(1.15)
    assert np.log(regret).mean(axis=1).max() < np.log(1.4)
    assert cover.mean(axis=1).min() > 0.8


@pytest.mark.parametrize("design", [composite, box_behnken])
@pytest.mark.parametrize("options", [{}, {"degrees": range(3)}])
def test_a_designed_experiment_gets_its_quadratic(design, options):
    surfaces = [
        select_surface(design(), bowl(design(), seed), **options).model for seed in range(10)
    ]
    assert [len(surface.terms) for surface in surfaces].count(10) >= 9


def test_a_replicated_factorial_gets_its_products():
    X = np.tile(list(itertools.product([-1.0, 1], repeat=3)), (2, 1))
    assert form(select_surface(X, bowl(X, 0))) == (2, "all terms")


def test_idle_columns_leave_room_for_own_powers():
    X = RANDOM(0).uniform(-1, 1, (120, 8))
    result = select_surface(X, X[:, 0] ** 3 + RANDOM(1).normal(0, 0.05, 120))
    assert form(result) == (3, "own powers")
    assert "Degree 3 (own powers), chosen from 120 points with leave-one-out" in str(result)
    assert_allclose(result.fitted, fit_surface(X, result.fitted, 3, interactions=False)(X))
    assert not result.model.dropped_terms


@pytest.mark.parametrize(
    "options", [{}, {"folds": 5}, {"loss": "bisquare"}, {"weighting": "auto"}, {"rule": "bic"}]
)
def test_categories_get_their_own_slopes(options):
    result = select_surface(*growth(), **options)
    assert form(result) == (1, "all terms + slopes by category")
    surface, start = Surface.from_json(result.model.to_json()), {"day": 0, "diet": list("abc")}
    assert surface.terms[-2:] == ("day*diet b", "day*diet c")
    assert_allclose(surface(start), 40, atol=2)
    assert_allclose(surface.gradient(start).ravel(), [5, 8, 12], atol=0.4)


def test_slopes_by_category_in_an_orthogonal_basis():
    a, b = RANDOM(0).lognormal(0, 2.5, (2, 200))
    kind = np.arange(200) % 3
    X = {"a": a, "b": b, "kind": pd.Categorical(kind)}
    y = kind * a + a * b / 100 + RANDOM(1).normal(0, 0.01, 200)
    result = select_surface(X, y)
    assert form(result) == (2, "all terms + slopes by category")
    marks = [kind == code for code in range(3)]
    design = np.c_[*marks, *(v * mark for v in (a, b) for mark in marks), a * a, a * b, b * b]
    q = np.linalg.qr(design)[0]
    assert_allclose(result.fitted, q @ (q.T @ y), atol=1e-7)


def test_the_stationary_point_is_that_of_the_first_category():
    table, _ = growth()
    peak = table.diet.map({"a": 3, "b": 5, "c": 8})
    point = select_surface(table, -((table.day - peak) ** 2)).model.stationary_point()
    assert_allclose([*point.x, point.value], [3, 0], atol=1e-9)


@pytest.mark.parametrize("options", [{"degrees": [1, 2]}, {"interactions": True}])
def test_given_degrees_or_interactions_fix_the_form(options):
    assert "day*diet b" not in select_surface(*growth(), **options).model.terms


def test_no_f_test_between_forms_that_are_not_nested():
    X = RANDOM(0).uniform(-1, 1, (36, 4))
    table = select_surface(X, X[:, 0] * X[:, 1] + RANDOM(1).normal(0, 0.05, 36)).table()
    assert table["form"][2:4].tolist() == ["all terms", "own powers"]
    assert np.isnan(table["p"]).tolist()[:4] == [True, False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [1, 3])
def test_scores_are_those_of_leaving_out_each_setting(solver, replicates):
    random = RANDOM(0)
    setting = random.permutation(np.arange(150).repeat(replicates))
    X, sigma = random.uniform(-1, 1, (150, 3))[setting], random.uniform(1, 2, len(setting))
    options = {"sigma": sigma, "solver": solver}
    ours = select_surface(X, y := bowl(X, 1), interactions=True, **options)
    folds = Grouped(setting, 150) if replicates > 1 else LeaveOneOut()
    assert_allclose(ours.scores[:4], select_surface(X, y, range(4), folds=folds, **options).scores)


def test_errors_that_replicates_share_are_not_fitted():
    random, degrees = RANDOM(0), []
    for _ in range(10):
        X = random.uniform(-1, 1, (25, 2)).repeat(4, axis=0)
        y = X[:, 0] + random.normal(0, 0.2, 25).repeat(4) + random.normal(0, 0.02, 100)
        degrees.append(select_surface(X, y).degree)
    assert degrees.count(1) >= 8


@pytest.mark.parametrize("options", [{}, {"degrees": range(3)}, {"folds": 5}])
def test_one_row_that_breaks_an_exact_sum_leaves_the_plane(options):
    school, work = RANDOM(0).integers(0, 20, (2, 200))
    age = school + work + 6
    age[77] += 1
    y = school + RANDOM(1).normal(0, 5, 200)
    assert select_surface(np.c_[school, work, age], y, **options).degree == 1


def test_a_significant_plane_beats_the_constant_but_noise_does_not():
    X, noise = RANDOM(0).normal(size=(24, 14)), RANDOM(1).normal(size=(40, 24))
    assert {select_surface(X, X.sum(axis=1) + 1.2 * e).degree for e in noise[:10]} == {1}
    assert sum(select_surface(X[:, :3], e).degree > 0 for e in noise) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"degrees": range(3)}])
def test_many_small_categories(options):
    x, noise = RANDOM(0).normal(size=(2, 900))
    X = {"x": x, "lot": [f"L{row // 3}" for row in range(900)]}
    surface = select_surface(X, x + np.arange(900) // 3 + noise / 10, **options).model
    assert (surface.degree, len(surface.terms)) == (1, 301)


@pytest.mark.parametrize("X", [composite(), box_behnken(), RANDOM(0).lognormal(0, 0.5, (80, 3))])
def test_order_sign_and_units_change_nothing(X):
    y, new, units = bowl(X, 3, 0.3), RANDOM(1).uniform(-1, 1, (20, 3)), [-1, 1e3, 1]
    one, other = select_surface(X, y), select_surface(X[::-1, ::-1] * units, -y[::-1])
    assert one.picks == other.picks
    assert_allclose(one.scores, other.scores)
    upper, lower = other.model.interval(new[:, ::-1] * units)
    assert_allclose(one.model.interval(new), [-lower, -upper])


def test_exact_data_gets_its_own_degree():
    X = np.tile(list(itertools.product(range(7), repeat=2)), (3, 1))
    result = select_surface(X, X[:, 0] ** 5 - X[:, 1])
    assert (*form(result), result.notes) == (5, "own powers", ())


@pytest.mark.slow
def test_memory_does_not_grow_with_rows_times_terms():
    X = RANDOM(0).uniform(-1, 1, (200_000, 2))
    y = np.sin(4 * X[:, 0] * X[:, 1]) + RANDOM(1).normal(0, 0.1, len(X))
    tracemalloc.start()
    result = select_surface(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(result.model.terms) * len(X) * 8 / 2


def test_a_few_replicated_settings_are_followed():
    volts, batch = np.tile([5, 7, 10, 15], 10), np.arange(40) // 4 % 2
    y = 1e4 * np.exp(-volts) + batch + RANDOM(0).normal(0, 0.1, 40)
    assert select_surface({"volts": volts, "batch": batch}, y).residuals.std() < 0.2


def test_no_higher_degree_is_suggested_where_a_column_has_no_higher_power():
    dose, kind = np.tile([0.5, 1, 2], 20), np.repeat(["a", "b"], 30)
    y = 9 * dose - 3 * dose**2 + np.random.default_rng(0).normal(0, 0.2, 60)
    result = select_surface({"dose": dose, "kind": kind}, y)
    assert result.degree == 2
    assert "highest-degree" not in [note.kind for note in result.notes]


@pytest.mark.parametrize("rule", ["auto", "min"])
def test_one_row_that_determines_a_term_leaves_given_degrees_finite_scores(rule):
    a, b = RANDOM(0).integers(0, 30, (2, 200))
    total = a + b
    total[np.argsort(total)[100]] += 1
    y = a - b + RANDOM(1).normal(size=200)
    result = select_surface({"a": a, "b": b, "total": total}, y, [0, 1], rule=rule)
    assert result.degree == 1
    assert result.scores[1] == pytest.approx(1, rel=0.3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y_scale", ["reciprocal", "sqrt", "log"])
def test_a_gradient_beyond_the_scale_of_y_leaks_no_warning(y_scale):
    X = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 1]]
    surface = fit_surface(X, [1, 2, 3, 4, 9], 1, y_scale=y_scale)
    slopes = surface.gradient([[1, 1], [5000, 5000], [-5000, -5000]])
    assert (slopes[0] > 0).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_a_surface_beyond_float64_prints_and_refuses_its_covariance(size):
    X = RANDOM(0).normal(size=(30, 2))
    y = np.sin(X).sum(axis=1)
    assert "float64 cannot hold" in str(fit_surface(X * size, y, 3))
    with pytest.raises(NumericalError, match="covariance is beyond"):
        _ = fit_surface(X, y * 1e200, 1).covariance


@pytest.mark.parametrize("seed", range(3))
def test_a_gross_row_does_not_hand_the_choice_to_a_wider_surface(seed):
    X = RANDOM(seed).normal(size=(50, 18))
    y = X.sum(axis=1) + RANDOM(seed + 99).normal(0, 3, 50)
    X[0, 0] = 500  # spoils the plane's score, and with a square no other row can predict it at all
    assert select_surface(X, y).degree == 1


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("design", [composite(), RANDOM(0).normal(size=(40, 3))])
def test_scores_of_given_degrees_ignore_signs_units_and_order(design, digits):
    y = design[:, 0] + design[:, 1] * design[:, 2] + RANDOM(1).normal(0, 0.5, len(design))
    y = y.round(digits)
    changed = select_surface(design[::-1, ::-1] * [-0.3, 7, 1] + 5, -y[::-1], range(3))
    assert_allclose(changed.scores, select_surface(design, y, range(3)).scores)
