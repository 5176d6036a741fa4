"""Polynomials in several x."""

import itertools
import pickle
import runpy
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from polycv import (
    Blocked,
    InputError,
    KFold,
    LeaveOneOut,
    NumericalError,
    Surface,
    fit,
    fit_surface,
    plot,
    select_degree,
    select_surface,
)
from tests import reference

RANDOM = np.random.default_rng


def plant(n=120):
    random = RANDOM(0)
    table = pd.DataFrame(
        {
            "year": random.integers(1990, 2025, n),
            "bar": random.uniform(1, 3, n),
            "line": random.choice(["north", "south", "west"], n),
        }
    )
    truth = (table.year - 2005) * table.bar / 10 - table.bar**2 + 2 * (table.line == "west")
    return table, (truth + random.normal(0, 0.05, n)).rename("output")


def as_pairs(folds, n):
    return [(np.setdiff1d(np.arange(n), test), test) for test in folds]


@pytest.mark.slow
def test_hard_inputs_against_the_oracle(solver):
    hard = runpy.run_path(reference.path("../cases/hard_surfaces.py"))
    for case in hard["cases"](len(solver), n=100):
        options = {"folds": as_pairs(case.folds, len(case.y)), "solver": solver}
        try:
            result = select_surface(case.X, case.y, range(case.degree + 1), **options)
        except NumericalError:
            assert case.name in ("clusters 0.0001", "clusters 1e-06")
            continue
        expected = hard["oracle"](case.exact, case.y, case.degree, case.folds)[0]
        assert_allclose(result.fold_scores.T, expected, rtol=1e-6, err_msg=case.name)


@pytest.mark.parametrize("interactions", [True, False])
@pytest.mark.parametrize("spread", [0.2, 2.0])
def test_scores_equal_plain_least_squares(solver, interactions, spread):
    random = RANDOM(1)
    a, b, c = random.lognormal(0, spread, (3, 60))
    y, sigma = np.log(a * b) + c + random.normal(0, 0.1, 60), random.uniform(1, 2, 60)
    products = [a * b, a * a * b, a * b * b] if interactions else []
    design = np.column_stack([a**0, c, a, b, a**2, b**2, a**3, b**3, *products]) / sigma[:, None]
    design /= np.abs(design).max(axis=0)
    pairs, expected = as_pairs(np.arange(60).reshape(4, -1), 60), []
    for train, test in pairs:
        w = np.linalg.lstsq(design[train], (y / sigma)[train])[0]
        expected.append(np.mean((design[test] @ w - (y / sigma)[test]) ** 2))
    options = {"linear": 2, "interactions": interactions, "sigma": sigma, "solver": solver}
    result = select_surface(np.c_[a, b, c], y, [3, 6], folds=pairs, **options)
    assert_allclose(result.fold_scores[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("folds", [None, KFold(5), Blocked(5)])
def test_one_column_equals_select_degree(folds):
    x = RANDOM(0).uniform(1990, 2020, 80)
    y = np.sin(x / 5) + RANDOM(1).normal(0, 0.1, 80)
    ours, theirs = select_surface(x[:, None], y, folds=folds), select_degree(x, y, folds=folds)
    assert_allclose(ours.scores, theirs.scores, rtol=1e-6)
    assert_allclose(ours.model(x), theirs.model(x))


def test_longley():
    *columns, y = reference.columns("nist-linear/Longley.csv")
    certified = reference.answers("nist-linear/certified.json")["Longley"]
    surface = fit_surface(np.transpose(columns), y, 1)
    assert_allclose(surface.coefficients, np.array(certified["weights"], float), rtol=1e-11)


def test_the_chemical_reaction():
    table, published = reference.table("chemreact"), reference.published("chemreact")
    coded = {"x1": (table.Time - 85) / 5, "x2": (table.Temp - 175) / 5, "Block": table.Block}
    surface = select_surface(coded, table.Yield, interactions=True).model
    terms = {term: reference.as_printed(text) for term, text in published["terms"].items()}
    assert dict(zip(surface.terms, surface.coefficients, strict=True)) == terms
    eigenvalues = surface.stationary_point().eigenvalues.tolist()
    assert eigenvalues == list(map(reference.as_printed, published["eigenvalues"]))
    peak = fit_surface(table[["Time", "Temp", "Block"]], table.Yield, 2).stationary_point()
    assert peak.x.tolist() == list(map(reference.as_printed, published["maximum"]))
    assert (peak.kind, peak.inside) == ("maximum", True)


def test_topography():
    table = reference.table("topo")
    result = select_surface(table[["x", "y"]], table.z, range(1, 7), folds=LeaveOneOut())
    assert result.scores.round(1).tolist() == [1499.6, 1099.2, 702.0, 579.8, 872.7, 2703.1]


@pytest.mark.parametrize("seed", range(3))
def test_concrete(seed):
    table = reference.table("concrete").sample(frac=1, random_state=seed)
    train, test = table[:800], table[800:]
    data = train.drop(columns="strength"), train.strength
    models = select_surface(*data).model, fit_surface(*data, 2)
    chosen, quadratic = (np.mean((model(test) - test.strength) ** 2) for model in models)
    assert chosen <= quadratic * (1 + 1e-9)


def test_a_central_composite_design_keeps_its_curvature():
    r = 2**0.5
    X = np.array([*itertools.product((-1, 1), repeat=2), (r, 0), (-r, 0), (0, r), (0, -r)])
    X = np.vstack((X, np.zeros((5, 2))))
    y = 80 + X[:, 0] - 2 * (X**2).sum(axis=1) + RANDOM(0).normal(0, 0.2, 13)
    assert select_surface(X, y).degree == 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_frames_are_matched_by_name(frame):
    table, y = plant()
    surface = select_surface(frame(table.to_dict("list")), y).model
    assert surface.terms[:6] == ("1", "line south", "line west", "year", "bar", "year^2")
    turned = table.assign(more=0)[["more", "line", "bar", "year"]]
    assert_allclose(surface(frame(turned.to_dict("list"))), y, atol=0.2)
    row = {"bar": 2, "year": 2015, "line": "west"}
    assert surface(row) == surface([2015, 2, "west"]) == pytest.approx(0, abs=0.05)
    assert surface(pd.Series(row)) == surface(row)
    assert_allclose(surface.gradient(row), [0.2, -3], atol=0.05)
    with pytest.raises(InputError, match="'east', a category that the fit has not seen"):
        surface(row | {"line": "east"})
    with pytest.raises(InputError, match="0 columns named 'bar'"):
        surface(table[["year", "line"]])


def test_coefficients_and_intervals_are_the_textbook_ones():
    a, b, noise = RANDOM(0).normal(3, 1, (3, 40))
    y, design = a * b + noise, np.column_stack([a**0, a, b, a * a, a * b, b * b])
    surface = fit_surface(np.c_[a, b], y, 2)
    w, [squares], *_ = np.linalg.lstsq(design, y)
    covariance = np.linalg.inv(design.T @ design) * squares / 34
    assert_allclose(surface.coefficients, w)
    assert_allclose(surface.covariance, covariance)
    half = 2.0322445 * np.sqrt(np.diag(design @ covariance @ design.T))
    assert_allclose(surface.interval(np.c_[a, b]), [design @ w - half, design @ w + half], 1e-6)


def test_the_table_lists_each_term_with_its_interval():
    surface = fit_surface(*plant(), 2)
    table = pd.DataFrame(surface.table()).set_index("term")
    assert tuple(table.index) == surface.terms
    assert_allclose(table[["value", "standard_error"]].T, [surface.coefficients, surface.stderr])
    half = 1.98137181 * surface.stderr  # Student's t on 112 degrees of freedom
    assert_allclose([table.value - table.lower, table.upper - table.value], [half, half], 1e-6)
    assert table.value["line west"] == pytest.approx(2, abs=0.05)


def test_a_chosen_surface_allows_for_the_terms_that_it_passed_over():
    X = RANDOM(0).uniform(-1, 1, (200, 2))
    y = X[:, 0] + 0.15 * X[:, 0] * X[:, 1] + RANDOM(1).normal(0, 0.3, 200)
    chosen, given = select_surface(X, y, [1, 2], rule="bic").model, fit_surface(X, y, 1)
    corners = [[1, 1], [1, -1]]
    assert_allclose(chosen(corners), given(corners))
    assert (np.ptp(chosen.interval(corners), 0) > 1.2 * np.ptp(given.interval(corners), 0)).all()
    assert_allclose(Surface.from_json(chosen.to_json()).interval(corners), chosen.interval(corners))


def test_dates_gaps_and_outliers():
    table, y = plant()
    table["year"] = pd.to_datetime(table.year.astype(str), format="%Y")
    table.loc[3, "line"] = table.loc[4, "year"] = None
    y[9] += 50
    result = select_surface(table, y, missing="drop", loss="bisquare")
    assert (result.degree, result.dropped, result.model.outliers.tolist()) == (2, 2, [9])
    assert np.isnan(result.model(table)).nonzero()[0].tolist() == [3, 4]
    assert "days since 1990-01-01" in result.model.formula
    assert len(plot(result).axes) == 4


def test_aliased_terms_are_dropped_and_a_rare_value_is_found_in_long_data():
    random = RANDOM(0)
    a, flag = random.uniform(size=9000), np.zeros(9000)
    flag[[17, 4001, 8001]] = 1
    level = random.choice([0.0, 2.0], 9000)
    level[[19, 5003]] = 1
    surface = fit_surface({"a": a, "flag": flag, "level": level}, a * flag + level**2, 2)
    assert surface.dropped_terms == ("flag^2",)
    assert surface.formula == "y = 1·a·flag + 1·level^2"


def test_a_category_with_one_row_stays_in_training():
    table, y = plant()
    table.loc[50, "line"] = "odd"
    assert select_surface(table, y).degree == 2
    with pytest.raises(InputError, match="rare category"):
        select_surface(table, y, folds=5)


@pytest.mark.parametrize("far", [3, 1e5])
def test_storing_and_export(far):
    table, y = plant()
    table.loc[0, "bar"] = far
    for surface in (select_surface(table, y).model, fit_surface(table, y, 4)):
        assert (
            Surface.from_json(surface.to_json()) == pickle.loads(pickle.dumps(surface)) == surface
        )
        exec(surface.to_source("python"), names := {})
        codes = table.line.map(surface.categories["line"].index)
        found = names["surface"](table.year, table.bar, codes)
        assert_allclose(found[1:], surface(table)[1:], atol=1e-7)
    plane = fit_surface([[0, 0], [1, 0], [0, 1]], [1, 3, 5], 1).to_source("excel")
    assert eval(plane[1:], {"A1": 2, "B1": 3}) == pytest.approx(17)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"folds": Blocked(5)}, "needs an order of x.*Grouped"),
        ({}, {"degrees": [99]}, "5,052 terms"),
        ({}, {"linear": ["Bar"]}, "'Bar', which is no column"),
        ({"bar": ["1,5", "2,5"] * 60}, {}, "numbers as text"),
        ({"bar": ["1.2", "n.d.", "<0.1"] * 40}, {}, "numbers as text"),
        ({"bar": ["2024-01-31", "2024-02-01"] * 60}, {}, "or dates"),
        ({"line": ["a", "b", " "] * 40}, {}, "row 2 is missing"),
        ({"bar": [f"id{i}" for i in range(120)]}, {}, "120 categories"),
        ({"bar": [1, None] * 60}, {}, "column 'bar' of X at row 1 is missing"),
    ],
)
def test_bad_input(change, options, message):
    table, y = plant()
    with pytest.raises(InputError, match=message):
        select_surface(table.assign(**change), y, **options)


def test_select_degree_names_the_columns():
    with pytest.raises(InputError, match=r"'year', 'bar', 'line'.*select_surface"):
        select_degree(*plant())


def test_memory_does_not_grow_with_rows_times_terms():
    X = RANDOM(0).uniform(size=(100_000, 2))
    tracemalloc.start()
    select_surface(X, X[:, 0] + RANDOM(1).normal(size=len(X)), [8])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 45 * len(X) * 8 / 2


def test_untried_curvature_is_noted_and_absent_terms_do_not_count():
    X = RANDOM(0).normal(size=(200, 20))
    assert "curvature" in select_surface(X, X[:, 0] * X[:, 1]).notes[0].message
    assert select_surface(X, X[:, 0] ** 2).model.formula == "y = 1·x0^2"
    assert select_surface(np.c_[X[:12, :2], np.ones(12)], X[:12, 0] ** 2).degree == 2


def test_columns_are_never_mispaired():
    table, y = plant()
    plane = fit_surface(table[["year", "bar"]].to_numpy(), 3 * table.bar, 1)
    assert plane({"x1": 2, "x0": 2000}) == pytest.approx(6)
    with pytest.raises(InputError, match="different pandas indexes"):
        fit_surface({"year": table.year.to_numpy(), "bar": table.bar[::-1]}, y, 2)


@pytest.mark.parametrize("noise", [0.3, 1e-3, 1e-8])
def test_wide_blocks_keep_their_digits_however_good_the_fit(noise):
    X = RANDOM(0).uniform(-1, 1, (3000, 4))
    errors = RANDOM(1).normal(0, noise, 3000)
    # A polynomial that the fit can follow changes no score.
    scores = [select_surface(X, y, [3, 4], folds=3).scores for y in (errors, errors + X[:, 0] ** 3)]
    assert_allclose(*scores, rtol=1e-6)


NUMBERS = "1.5 mg|1,50 €|\u22121.5|(1.5)|1'500|1\u202f500|≤ 2 µg/m3|USD 3.50|20°C|2e-3 M|1h30|5%"
DATES = "05-Jan-24|Jan 5, 2024|Fri, 5 January 2024 10:30 AM|March 1st 2024|2024Q1|Q1 2024|05JAN2024"


@pytest.mark.parametrize("text", f"{NUMBERS}|{DATES}".split("|"))
def test_numbers_and_dates_as_text_are_not_categories(text):
    labels, y = [text, text.replace("2", "3").replace("5", "6").replace("0", "1")] * 4, range(8)
    with pytest.raises(InputError, match=r"convert it to numbers or dates, or to a categorical"):
        fit_surface({"dose": labels}, y, 0)
    assert len(fit_surface({"dose": pd.Categorical(labels)}, y, 0).categories["dose"]) == 2


@pytest.mark.parametrize(
    "pair", ["B1|B2", "1st|2nd", "Lot 1|Lot 2", "May|June", "1. No|2_yes", "0-5 years|6-9 years"]
)
def test_labels_with_digits_stay_categories(pair):
    assert len(fit_surface({"kind": pair.split("|") * 4}, range(8), 0).categories["kind"]) == 2


def test_a_structured_array_is_a_table():
    table, y = plant()
    records = table.to_records(index=False)
    surface = fit_surface(records, y, 2)
    assert_allclose(surface(records), surface(table))
    assert surface(records[3]) == pytest.approx(surface(table)[3])


def test_one_column_takes_a_weighting_by_x():
    x = np.arange(1.0, 21)
    y = 2 * x + RANDOM(0).normal(0, np.sqrt(x))
    surface, line = fit_surface(x[:, None], y, 1, weighting="1/x"), fit(x, y, 1, weighting="1/x")
    assert_allclose(surface.interval([[3], [9]], "prediction"), line.interval([3, 9], "prediction"))


@pytest.mark.parametrize("order", ["uv", "vu"])
def test_squares_that_cannot_be_told_apart_give_no_stationary_point(order):
    design = {"u": [80, 80, 90, 90, 85, 85, 85], "v": [170, 180, 170, 180, 175, 175, 175]}
    y = [80.5, 81.5, 82.0, 83.5, 83.9, 84.3, 84.0]
    with pytest.raises(InputError, match=rf"cannot tell {order[1]}\^2 from the other terms"):
        fit_surface({name: design[name] for name in order}, y, 2).stationary_point()


@pytest.mark.parametrize("far", [3, 1e5])
def test_an_unseen_category_gets_the_mean_effect_of_the_rows(far):
    table, y = plant()
    table = table.assign(shift=["day", "night", "night"] * 40, load=RANDOM(1).normal(size=120))
    table.loc[0, "bar"] = far
    surface = fit_surface(table, y + (table["shift"] == "day"), 3, linear="load")
    row = {"year": 2000, "bar": 2, "load": 1}
    rows = row | {"line": ["east", "east", "west", None], "shift": ["dawn", "day", "day", "day"]}
    # Two new categories in one row are each averaged over the rows, whatever the other is.
    pairs = table[["line"]].merge(table[["shift"]], how="cross")
    expected = [
        surface(row | dict(pairs)).mean(),
        surface(row | {"line": table.line, "shift": "day"}).mean(),
        surface(row | {"line": "west", "shift": "day"}),
        np.nan,
    ]
    assert_allclose(Surface.from_json(surface.to_json())(rows, unseen="average"), expected)


@pytest.mark.parametrize("scale", ["log", "sqrt", "reciprocal"])
def test_a_scale_of_y(scale):
    X = RANDOM(0).uniform(-1, 1, (40, 2))
    back = {"log": np.exp, "sqrt": np.square, "reciprocal": np.reciprocal}[scale]

    def truth(a, b):
        return back(9 - (a - 0.5) ** 2 - 2 * b**2)

    surface = select_surface(X, truth(*X.T), y_scale=scale).model
    assert surface.formula.startswith("(1/y) = " if scale == "reciprocal" else f"{scale}(y) = ")
    exec(surface.to_source("python"), names := {})
    assert_allclose([surface(X), names["surface"](*X.T)], [truth(*X.T)] * 2)
    slope = (truth(0.1 + 1e-6, 0.2) - truth(0.1 - 1e-6, 0.2)) / 2e-6
    assert surface.gradient([0.1, 0.2])[0] == pytest.approx(slope)
    point = surface.stationary_point()
    assert point.kind == ("minimum" if scale == "reciprocal" else "maximum")
    assert_allclose([*point.x, point.value], [0.5, 0, back(9.0)], atol=1e-9)


def test_far_rows_do_not_magnify_the_rounding_of_gram_matrices(monkeypatch):
    X = RANDOM(3).lognormal(0, 0.9, (20, 300, 3))
    y = np.log(X).sum(axis=2) + RANDOM(4).normal(0, 0.05, (20, 300))

    def scores():
        return [select_surface(*data, [5], folds=5).fold_scores for data in zip(X, y, strict=True)]

    quick = scores()
    monkeypatch.setattr("polycv.core.lstsq.factors.MAX_GRAM_CONDITION", 0)
    assert_allclose(quick, scores(), rtol=1e-7)


def test_an_interval_takes_its_rows_by_the_name_that_a_call_does():
    X = np.random.default_rng(0).normal(size=(12, 2))
    surface = fit_surface(X, np.arange(12.0), 1)
    assert_allclose(np.mean(surface.interval(X=X), axis=0), surface(X=X))
