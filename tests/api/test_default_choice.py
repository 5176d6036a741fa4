"""The default folds and rule, and the uncertainty of what they choose."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from polycv import Blocked, Forward, InputError, Polynomial, compare, fit, make_wave, select_degree
from tests import oracle, panel, reference, simulate
from tests.spreads import sample


def over_the_range(result, x):
    return result.model(np.linspace(np.min(x), np.max(x), 400))


@pytest.mark.parametrize(
    ("name", "degree"),
    [
        ("auto", 2),
        ("../nist-linear/Pontius", 2),
        ("cars", 1),
        ("din32645", 1),
        ("massart97ex1", 1),
        ("massart97ex3", 1),
        ("rl95_cadmium", 1),
        ("rl95_toluene", 1),
    ],
)
def test_textbook_degrees(name, degree):
    assert select_degree(*reference.columns(f"real/{name}.csv")).degree == degree


def test_wage():
    table = reference.table("wage")
    assert 2 <= select_degree(table.age, table.wage).degree <= 4


def test_wage_has_its_published_f_values():
    table = reference.table("wage")
    f = select_degree(table.age, table.wage, range(1, 6)).table()["f"]
    assert f[1:].tolist() == list(map(reference.as_printed, reference.published("wage")["f"]))


def test_ryegrass_stays_near_its_plateau():
    table = reference.table("ryegrass")
    assert select_degree(table.conc, table.rootl).model(25) == pytest.approx(0.5, abs=1.5)


@pytest.mark.parametrize("run", range(1, 12))
def test_dnase_only_rises(run):
    table = reference.table("dnase").query(f"run == {run}")
    plain = select_degree(table.conc, table.density, x_scale="linear")
    assert (np.diff(over_the_range(plain, table.conc)) > 0).all()
    # In log(x) the curve may dip between the two lowest standards, and then says so.
    default = select_degree(table.conc, table.density)
    second_lowest = np.unique(table.conc)[1]
    assert (np.diff(default.model(np.linspace(second_lowest, table.conc.max(), 200))) > 0).all()
    dips = default.model.derivative()(table.conc.min()) < 0
    assert dips == ("not-monotone" in [note.kind for note in default.notes])


def test_concrete_stays_within_its_data():
    table = reference.table("concrete")
    curve = over_the_range(select_degree(table.age, table.strength), table.age)
    assert 2 < curve.min() < curve.max() < 83


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 2, 5, 10, 20, 40], [0.5, 0.65, 0.8, 0.85, 0.95, 0.99]),
        ([100.4, 110.8, 140.2], [0, 5, 10]),
        ([0, 1, 2], [0, 1, 2]),
    ],
)
def test_a_short_rising_series_gets_a_rising_curve(x, y):
    assert (np.diff(select_degree(x, y).model(x)) > 0).all()


@pytest.mark.parametrize("folds", [None, Blocked(5), Blocked(2), 3])
def test_folds_that_extrapolate_do_not_rule(folds):
    x = np.linspace(0, 12, 200)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.02, 200)
    assert_allclose(select_degree(x, y, folds=folds).model(x), np.sin(x), atol=0.2)


def test_forward_folds_do_rule():
    x = np.linspace(0, 12, 200)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.02, 200)
    assert select_degree(x, y, folds=Forward(5)).degree == 0


@pytest.mark.parametrize("x", [np.arange(24.0), np.arange(40) // 5, np.arange(30) % 3])
def test_the_order_of_the_rows_does_not_matter(x):
    random = np.random.default_rng(0)
    y, order = np.sqrt(x) + random.normal(0, 0.2, len(x)), random.permutation(len(x))
    one, other = select_degree(x, y), select_degree(x[order], y[order])
    assert (one.model, one.scores.tolist()) == (other.model, other.scores.tolist())
    assert one.fitted[order].tolist() == other.fitted.tolist()


def test_scores_are_plain_errors_on_whole_inner_levels():
    x = np.repeat([0, 1, 2, 4, 7, 9.0], 2)
    y = np.cos(np.arange(12))
    folds = oracle.complements(12, [[2, 3], [4, 5], [6, 7], [8, 9]])
    expected = oracle.fold_scores(x, y, range(5), folds).mean(axis=0)
    assert_allclose(select_degree(x, y).scores, expected)


def test_a_given_degree_that_needs_every_level_scores_infinity():
    x = np.repeat(np.arange(6), 3)
    result = select_degree(x, x + 0.1 * np.cos(np.arange(18)), [5, 1, 2])
    assert (result.degree, np.isinf(result.scores).tolist()) == (1, [True, False, False])


def test_replicates_that_share_an_error():
    x, y = simulate.replicated_line(np.random.default_rng(3), shared=1)
    assert select_degree(x, y).degree == 1
    assert compare(x, y, {"line": 1, "wavy": 10}).best == "line"


def test_correlated_neighbours_get_stretches():
    result = select_degree(*simulate.drifting_line(np.random.default_rng(0), memory=0.8))
    assert (result.degree, "stretches" in str(result)) == (1, True)


@pytest.mark.parametrize("sigma", [None, np.linspace(1, 3, 40)])
def test_the_table_is_that_of_statsmodels(sigma):
    x, y = sample("uniform", 40)
    result = select_degree(x, y, [3, 1, 4], sigma=sigma)
    weights = 1 if sigma is None else sigma**-2
    fits = [sm.WLS(y, np.vander(x, d + 1), weights).fit() for d in (3, 1, 4)]
    table = pd.DataFrame(result.table())
    assert_allclose(table[["aic", "bic"]], [(each.aic, each.bic) for each in fits])
    assert_allclose(table.training_error, [each.ssr / 40 for each in fits])
    assert_allclose(table.loc[2, ["f", "p"]], fits[2].compare_f_test(fits[0])[:2])
    assert result.picks["bic"] == table.degree[table.bic.idxmin()]


def test_fitted_and_residuals_follow_the_callers_rows():
    result = select_degree([3, 0, 1, 2, 4], [7, 1, None, 5, 9], missing="drop")
    assert_allclose(result.fitted, [7, 1, np.nan, 5, 9])
    assert_allclose(result.residuals, [0, 0, np.nan, 0, 0], atol=1e-14)


def test_a_single_split_has_no_standard_errors():
    x, y = sample("uniform", 60)
    result = select_degree(x, y, folds=[(range(40), range(40, 60))], rule="paired")
    assert np.isnan(result.standard_errors).all()
    assert result.degree == result.picks["min"]


def test_independent_errors_leave_the_standard_errors_alone():
    x, y = make_wave(60, seed=1)
    chosen = select_degree(x, y).model
    plain = fit(x, y, chosen.degree)
    assert_allclose(chosen.stderr, plain.stderr)
    assert chosen.interval(0.5)[1] > plain.interval(0.5)[1]


def test_shared_errors_have_the_standard_errors_of_the_means():
    x, y = simulate.replicated_line(np.random.default_rng(3), shared=1)
    means = fit(x[::5], y.reshape(-1, 5).mean(axis=1), 1)
    assert_allclose(select_degree(x, y).model.stderr, means.stderr)


def test_the_allowance_survives_json():
    model = select_degree(*simulate.drifting_line(np.random.default_rng(0), memory=0.8)).model
    assert Polynomial.from_json(model.to_json()) == model


@pytest.mark.slow
def test_regret_and_cover_on_a_panel_of_jobs():
    regret, cover = np.transpose([panel.measure(*case) for case in panel.cases(0, 15)])
    assert np.exp(np.log(regret).mean()) < 1.4
    assert 0.93 < cover.mean() < 0.97


def test_the_band_stays_in_proportion_in_a_wide_gap():
    table = reference.table("dnase").query("run == 1")
    lower, upper = select_degree(table.conc, table.density).model.interval(10)
    assert 1 < lower < 1.62 < upper < 2.2


def test_a_degree_beyond_all_the_levels_is_refused():
    with pytest.raises(InputError, match="the data has only 7; use degrees up to 6"):
        select_degree(np.arange(20) // 3, np.cos(np.arange(20)), range(11))


def test_a_degree_that_needs_every_level_can_be_the_only_one_or_win_by_aic():
    x = np.repeat(np.arange(-2, 3), 4)
    y = x**4 - 4 * x**2 + 0.01 * np.cos(np.arange(20))
    assert select_degree(x, y, [4]).degree == select_degree(x, y, range(5), rule="aic").degree == 4


def test_a_peak_among_few_levels_is_no_constant():
    y = np.repeat([1, 2, 10, 3, 1], 10) + np.random.default_rng(0).normal(0, 0.1, 50)
    assert select_degree(np.repeat(np.arange(5), 10), y).degree >= 2


def test_an_arch_between_two_clusters_is_no_swing():
    x = np.append(np.linspace(-3, -2.5, 20), np.linspace(2.5, 3, 20))
    noises = np.random.default_rng(1).normal(0, 0.1, (20, 40))
    assert sum(select_degree(x, x * x + noise).degree == 2 for noise in noises) >= 18


def test_an_exact_line_through_two_levels():
    assert select_degree([0, 1, 1], [1, 2, 2]).degree == 1


@pytest.mark.parametrize("nominal", [np.arange(1.0, 9), 2.0 ** np.arange(8)])
def test_weighed_standards_count_as_replicates(nominal):
    random, found = np.random.default_rng(0), []
    for _ in range(20):
        x = nominal.repeat(5) * random.normal(1, 0.001, 40)
        y = 2 * x + random.normal(0, 0.3, 8).repeat(5) + random.normal(0, 0.03, 40)
        found.append(select_degree(x, y).degree)
    assert found.count(1) >= 15
