"""Each note appears when it should, and its remedy helps."""

import numpy as np
import pytest

from polycv import (
    Blocked,
    Forward,
    LeaveOneOut,
    Polynomial,
    compare,
    find_curve,
    fit,
    select_degree,
)
from tests import reference, simulate
from tests.spreads import sample

RANDOM = np.random.default_rng
X = np.linspace(-1, 1, 200)


def kinds(result):
    return [note.kind for note in result.notes]


def message(result, kind):
    return next(note.message for note in result.notes if note.kind == kind)


def test_highest_degree():
    y = np.sin(9 * X) + RANDOM(0).normal(0, 0.1, 200)
    assert kinds(select_degree(X, y, range(8))) == ["highest-degree"]
    assert kinds(select_degree(X, y, range(20))) == []


def test_folds_that_cap_the_default_degrees():
    [note] = select_degree(range(30), range(30), folds=Forward(29)).notes
    assert "folds that train on more" in note.message


def test_a_pattern_that_no_degree_follows():
    y = np.sin(20 * X) + RANDOM(0).normal(0, 0.1, 200)
    assert kinds(select_degree(X, y, range(11))) == ["correlated-residuals"]
    assert select_degree(X, y).model.r_squared > 0.95


def test_split_replicates():
    x, y = simulate.replicated_line(RANDOM(3), shared=1)
    assert "split-replicates" in kinds(select_degree(x, y, folds=10, rule="paired"))
    assert kinds(select_degree(x, y)) == []


def test_correlated_residuals():
    x, y = simulate.drifting_line(RANDOM(0), memory=0.8)
    mixed = RANDOM(0).permutation(len(x))
    assert "correlated-residuals" in kinds(select_degree(x[mixed], y[mixed], folds=10))
    assert kinds(select_degree(x, y)) == kinds(select_degree(x, y, folds=Blocked(10))) == []


def test_dominant_folds():
    x, y = simulate.saturating(RANDOM(0))
    ruled = select_degree(x, y, folds=LeaveOneOut(), rule="paired", x_scale="linear")
    assert (ruled.degree, "dominant-folds" in kinds(ruled)) == (0, True)
    assert select_degree(x, y, folds=LeaveOneOut()).model.r_squared > 0.9


def test_an_outlier_is_named_by_the_callers_row():
    x, y = sample("uniform", 60)
    y[3], y[41] = np.nan, 9
    assert "at row 41." in message(select_degree(x, y, missing="drop"), "outliers")


def test_a_run_of_outliers():
    result = select_degree(*reference.columns("real/phones.csv"))
    assert "rows 14, 15, 16, 17, 18, 19" in message(result, "outliers")


def test_a_far_x():
    x, y = reference.columns("real/auto.csv")
    x[0] *= 10
    result = select_degree(x, y)
    assert result.degree > 0
    assert "x is far from all the rest at row 0" in message(result, "outliers")
    assert "outliers" not in kinds(select_degree(x[1:], y[1:]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("din32645", []), ("rl95_toluene", ["uneven-noise"]), ("rl95_cadmium", ["uneven-noise"])],
)
def test_real_data(name, expected):
    assert kinds(select_degree(*reference.columns(f"real/{name}.csv"))) == expected


def test_a_thermistor_needs_a_logarithm():
    t, r = reference.columns("real/ntc_103at.csv")
    assert 'x_scale="log"' in message(select_degree(r, t, x_scale="linear"), "scale")
    assert np.abs(select_degree(r, t).residuals).max() < 0.1


def test_notes_reach_the_model_and_its_json():
    model = select_degree(X, np.sin(9 * X), range(8)).model
    assert "Note (highest-degree)" in str(Polynomial.from_json(model.to_json()))


@pytest.mark.slow
@pytest.mark.parametrize("n", [12, 24, 60, 300])
@pytest.mark.parametrize("shift", [0, 1.1])
def test_clean_data_seldom_has_a_note(n, shift):
    random = RANDOM(0)
    clean = (simulate.polynomial(random, n) for _ in range(200))
    assert np.mean([bool(select_degree(x + shift, y).notes) for x, y, _ in clean]) <= 0.05


@pytest.mark.parametrize(
    "y",
    [
        np.round(20 + RANDOM(0).normal(0, 0.04, 200), 1),
        RANDOM(0).poisson(0.3, 200),
        RANDOM(0).random(200) < 0.2,
    ],
)
def test_coarse_y_has_no_outliers(y):
    assert "outliers" not in kinds(select_degree(X, y))


@pytest.mark.slow
@pytest.mark.parametrize("sd", [np.exp(-2 * X), 0.1 + X**2], ids=["fading", "loud ends"])
def test_uneven_noise_seldom_passes_for_outliers(sd):
    draws = RANDOM(0).normal(5 * X, 0.1 * sd, (60, 200))
    assert np.mean(["outliers" in kinds(fit(X, y, 1)) for y in draws]) <= 0.15


def test_the_advised_degrees_can_be_tried():
    x = np.linspace(0, 3, 8)
    [note] = [n for n in select_degree(x, np.exp(x), [1, 2]).notes if n.kind == "highest-degree"]
    stop = int(note.message.partition("range(0, ")[2].partition(")")[0])
    assert select_degree(x, np.exp(x), range(stop)).degree > 2


def test_the_remedy_for_an_outlier_is_one_that_the_call_takes():
    x = np.arange(30.0)
    y = np.random.default_rng(0).normal(x, 0.2) + 8 * (x == 12)
    for result, remedy in [
        (fit(x, y, 1), "or use loss="),
        (select_degree(x, y), "or use loss="),
        (find_curve(x, y), "alone with loss="),
        (compare(x, y, [1, "a * x"]), "alone with loss="),
        (fit(x, y, 1, sigma=0.2, sigma_x=0.1), "or leave it out."),
        (select_degree(x, y, [1], sigma=0.2, sigma_x=0.1), "or leave it out."),
    ]:
        [note] = [note for note in result.notes if note.kind == "outliers"]
        assert note.rows == (12,)
        assert remedy in note.message
