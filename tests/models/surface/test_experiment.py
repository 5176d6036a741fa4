"""The analysis of variance, the optimum, and products of categories."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from polycv import InputError, InputTypeError, Surface, fit_surface, select_surface
from tests import reference

RANDOM = np.random.default_rng
AXIAL = 2**0.5
CORNERS = list(product([-1.0, 1.0], repeat=2))
COMPOSITE = np.array([*CORNERS, (AXIAL, 0), (-AXIAL, 0), (0, AXIAL), (0, -AXIAL), *[(0, 0)] * 5])


def dome():
    a, b = COMPOSITE.T
    return COMPOSITE, 9 + a - 2 * a * a - b * b + RANDOM(0).normal(0, 0.05, len(a))


def factorial():
    table = pd.DataFrame([*product("AB", "HLM")] * 4, columns=["wool", "tension"])
    return table, 5.0 * (table.wool + table.tension == "BL") + RANDOM(0).normal(0, 0.3, 24)


def test_the_analysis_of_rsm():
    table = pd.read_csv(reference.path("real/chemreact.csv"))
    anova = fit_surface(table.drop(columns="Yield"), table.Yield, 2).anova()
    assert (anova.lack_of_fit.f, anova.lack_of_fit.p) == pytest.approx((0.5307, 0.6851), abs=1e-4)
    assert_allclose(anova.table()["f"][:4], [2611.095, 180.734, 2.347, 334.054], atol=1e-3)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e6, 1e-100)])
def test_an_unbalanced_weighted_analysis_agrees_with_refitting(shift, unit):
    random = RANDOM(1)
    a, b, lot = random.integers(0, 4, (3, 60))
    y, sigma = a * b + lot + random.normal(size=60), random.uniform(1, 2, 60)
    table = {"a": a + shift, "b": -b, "lot": np.array(list("wxyz"))[lot]}
    surface = fit_surface(table, y * unit, 2, sigma=sigma * unit, weighting="even")
    columns = np.array([*(lot == np.c_[:4]), a, b, a * b, a * a, b * b]).T / sigma[:, None]

    def sse(matrix):
        return np.sum((y / sigma - matrix @ np.linalg.lstsq(matrix, y / sigma)[0]) ** 2)

    nested = [sse(1 / sigma[:, None]), *(sse(columns[:, :width]) for width in (4, 6, 7, 9))]
    cells = np.array(pd.get_dummies(16 * a + 4 * b + lot)) / sigma[:, None]
    expected = [*-np.diff(nested), nested[-1], nested[-1] - sse(cells), sse(cells)]
    anova = surface.anova()
    assert anova.table()["source"][:4].tolist() == ["lot", "linear", "products", "squares"]
    assert_allclose(anova.table()["sum_of_squares"], expected)
    others = [np.arange(60) != row for row in range(60)]
    fits = [np.linalg.lstsq(columns[rows], (y / sigma)[rows])[0] for rows in others]
    press = np.sum((y / sigma - (columns * fits).sum(axis=1)) ** 2)
    assert anova.predicted_r_squared == pytest.approx(1 - press / nested[0])
    assert anova.adjusted_r_squared == pytest.approx(1 - nested[-1] / 51 / (nested[0] / 59))
    assert Surface.from_json(surface.to_json()).anova() == anova


@pytest.mark.parametrize("known", [False, True])
def test_each_term_has_a_p_value(known):
    surface = fit_surface(*dome(), 2, sigma=0.05, absolute_sigma=known)
    law = stats.norm() if known else stats.t(surface.dof)
    assert_allclose(surface.table()["p"], 2 * law.sf(np.abs(surface.coefficients / surface.stderr)))


def test_an_analysis_says_what_it_cannot_give():
    text = Path(__file__).parents[2].joinpath("stored/format_3_surface.json").read_text("utf-8")
    old = Surface.from_json(text).anova()
    assert (old.lack_of_fit, old.predicted_r_squared) == (None, None)
    assert "fit it again" in " ".join(str(old).split())
    X, y = dome()
    lone_centre = fit_surface(X[:9], y[:9], 2).anova()
    assert (lone_centre.lack_of_fit, lone_centre.predicted_r_squared) == (None, None)
    with pytest.raises(InputError, match="huber loss"):
        fit_surface(X, y, 2, loss="huber").anova()
    with pytest.raises(InputError, match="no residual degrees"):
        fit_surface(X[:4], y[:4], 2).anova()


def test_an_inner_optimum_is_the_stationary_point():
    surface = fit_surface(*dome(), 2)
    best = surface.optimum(level=0.9)
    assert_allclose(best.x, surface.stationary_point().x, atol=1e-7)
    assert (best.lower, best.upper) == pytest.approx(surface.interval(best.x, level=0.9))
    assert not best.on_edge
    held = surface.optimum(within={"x0": (-3, -2), 1: 0.5})
    assert (held.x.tolist(), held.edges) == ([-2, 0.5], ("x0",))
    assert surface.optimum(within=[(-3, -2), 0.5]) == held


@pytest.mark.parametrize("y_scale", ["linear", "log", "reciprocal"])
@pytest.mark.parametrize("degree", [1, 2, 5])
def test_no_point_of_a_grid_beats_the_optimum(degree, y_scale):
    random = RANDOM(degree)
    table = pd.DataFrame(random.uniform(size=(300, 2)), columns=["a", "b"])
    table = table.assign(u=random.choice(list("pqr"), 300), v=random.choice(list("st"), 300))
    surface = fit_surface(table, random.uniform(9, 10, 300), degree, y_scale=y_scale)
    steps = [np.linspace(table[name].min(), table[name].max(), 40) for name in "ab"]
    grid = surface(pd.DataFrame(product(*steps, "pqr", "st"), columns=table.columns))
    for goal, sign in ("max", 1), ("min", -1):
        best = surface.optimum(goal)
        assert -1e-12 < sign * best.value - (sign * grid).max() < 0.01
        assert surface(best.setting) == pytest.approx(best.value)


def test_an_optimum_in_time_and_of_a_constant():
    days = pd.date_range("2024-01-01", periods=9)
    best = fit_surface({"day": days}, -((np.arange(9) - 3.0) ** 2), 2).optimum()
    assert abs(best.x[0] - np.datetime64("2024-01-04")) < np.timedelta64(1, "s")
    flat = fit_surface(*dome(), 0).optimum()
    assert (flat.x.tolist(), flat.on_edge) == (pytest.approx([0, 0]), False)


def test_centre_points_alone_do_not_place_the_curvature():
    X, y = dome()
    with pytest.raises(InputError, match="axial points"):
        fit_surface(np.r_[X[:4], X[8:]], np.r_[y[:4], y[8:]], 2).optimum()
    corner = fit_surface(X[:4], [1, 2, 3, 5], 2).optimum()
    assert corner.x.tolist() == [1, 1]
    assert np.isnan(corner.lower)


@pytest.mark.parametrize(
    "within", [{"x9": 1}, {0: (2, 1)}, {0: (1, 2, 3)}, {0: (0, np.inf)}, [(0, 1)], 3]
)
def test_a_bad_region(within):
    with pytest.raises((InputError, InputTypeError), match="within"):
        fit_surface(*dome(), 2).optimum(within=within)


def test_reports_keep_names_as_text():
    X, y = dome()
    surface = fit_surface({"<a>": X[:, 0], "b": X[:, 1]}, pd.Series(y, name="<y>"), 2)
    for record in surface.anova(), surface.optimum():
        assert "<y>" in str(record)
        assert "&lt;y&gt;" in record._repr_html_()


def test_products_of_categories_give_the_cell_means():
    table, y = factorial()
    means = y.groupby([table.wool, table.tension]).transform("mean")
    surface = fit_surface(table, y, 2)
    assert surface.terms[-2:] == ("wool B*tension L", "wool B*tension M")
    for model in surface, Surface.from_json(surface.to_json()), select_surface(table, y).model:
        assert_allclose(model(table), means)
    assert surface.optimum().setting == {"wool": "B", "tension": "L"}
    for options in {"interactions": False}, {"linear": "wool"}:
        assert len(fit_surface(table, y, 2, **options).terms) == 4
    full = table.wool + table.tension != "BM"
    gapped = fit_surface(table[full], y[full], 2)
    assert gapped.dropped_terms == ("wool B*tension M",)
    assert_allclose(gapped(table[full]), means[full])


@pytest.mark.parametrize("degrees", [None, [1, 2]])
def test_a_composite_design_is_not_told_to_try_higher_degrees(degrees):
    result = select_surface(*dome(), degrees)
    assert result.degree == 2
    assert "highest-degree" not in [note.kind for note in result.notes]


def test_a_weighted_analysis_says_that_its_squares_are_over_sigma():
    X, y = {"a": [1, 2, 3, 4]}, [1, 3, 4, 7]
    assert "of y, with" in str(fit_surface(X, y, 1).anova())
    for weights in {"sigma": 2}, {"weighting": "1/y"}:
        assert "of y / sigma, with" in str(fit_surface(X, y, 1, **weights).anova())


def test_categories_alone_have_no_stationary_point():
    X = {"wool": list("AABB") * 2, "tension": list("LH") * 4}
    with pytest.raises(InputError, match="does not bend"):
        fit_surface(X, [1, 3, 4, 7, 2, 3, 5, 9], 2).stationary_point()
