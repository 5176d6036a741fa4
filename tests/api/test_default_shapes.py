"""The default choice on seasons, sharp shapes and slips, and each part of the rule by itself."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import polycv.dask
from polycv import select_degree, select_each, select_groups
from polycv.core.crossval import auto, criterion
from polycv.core.folds import default
from tests import panel, reference

X = np.linspace(0, 10, 200)


def kinds(result):
    return [note.kind for note in result.notes]


def noisy(y, sd, seed=0):
    return y + np.random.default_rng(seed).normal(0, sd, np.shape(y))


def test_a_trend_under_seasons():
    years = np.arange(360) / 12
    y = 0.04 * years + 3 * np.sin(2 * np.pi * years)
    results = [select_degree(years, noisy(y, 0.5, seed)) for seed in range(10)]
    assert [result.degree for result in results].count(1) >= 9
    assert "cycle" in results[0].reason


@pytest.mark.parametrize("sd", [0.1, 0.0])
def test_four_waves_are_followed(sd):
    waves = np.sin(0.8 * np.pi * X + 1)
    result = select_degree(X, noisy(waves, sd))
    assert result.degree > 10
    assert result.picks["auto"] == result.degree <= result.candidates[-1]
    assert_allclose(result.model(X), waves, atol=0.2)


def test_batches_and_dask_raise_degrees_as_single_calls_do():
    Y = noisy(np.sin(np.outer(X, np.linspace(0.1, 2.6, 9))), 0.1)
    single = [select_degree(X, y).degree for y in Y.T]
    assert min(single) < 4 < 10 < max(single)
    assert select_each(X, Y).degree.tolist() == single
    assert (
        select_groups(np.tile(X, 9), Y.T.ravel(), np.arange(9).repeat(200)).degree.tolist()
        == single
    )
    assert (
        polycv.dask.select_degree(da.from_array(X, 70), da.from_array(Y[:, -1], 70)).degree
        == single[-1]
    )


def test_a_table_without_noise():
    celsius, emf = reference.columns("real/its90_type_k.csv")
    result = select_degree(emf, celsius)
    assert np.abs(result.residuals).max() < 19.4
    assert "outliers" not in kinds(result) + kinds(select_degree(celsius, emf))


def test_high_default_degrees_leave_three_degrees_of_freedom():
    y = [39.978, 42.571, 45.344, 48.051, 51.016, 50.35, 49.849, 51.509, 48.825, 44.578, 47.813]
    result = select_degree(range(1952, 2003, 5), y)
    assert (result.candidates[-1], kinds(result)) == (7, [])


@pytest.mark.slow
@pytest.mark.parametrize("row", [0, 9, 19])
def test_a_slip_earns_no_terms_and_is_named(row):
    x = np.arange(20.0)
    results = [select_degree(x, noisy(x / 10 + 0.2 * (x == row), 0.01, seed)) for seed in range(40)]
    assert sum(result.degree <= 2 for result in results) >= 38
    assert sum(f"row {row}." in "".join(map(str, result.notes)) for result in results) >= 38


@pytest.mark.parametrize("count", [6, 13, 24, 41, 150])
@pytest.mark.parametrize("levels", [2, 4, 1000])
def test_signs_do_not_matter(count, levels):
    x = np.arange(count) % levels * 1.0
    y = np.random.default_rng(count).normal(size=count).cumsum()
    first, *others = (select_degree(a * x, b * y) for a in (1, -1) for b in (1, -1))
    for other in others:
        assert other.degree == first.degree
        assert_allclose(other.scores, first.scores, rtol=1e-7)


def test_the_scale_note_appears_just_when_auto_would_switch():
    switches = []
    for x, y, _ in panel.cases(1, 2, ["9 dilutions", "skewed, 60", "scattered, 15"]):
        switches.append(select_degree(x, y, x_scale="auto").x_scale != "linear")
        assert ("scale" in kinds(select_degree(x, y))) == switches[-1]
    assert 0 < sum(switches) < len(switches)


def test_a_turn_among_rising_standards_is_noted():
    table = reference.table("dnase").query("run == 1")
    assert "not-monotone" in kinds(select_degree(table.conc, table.density, x_scale="auto"))


def test_a_far_better_score_is_never_said_to_gain_too_little():
    for x, y, _ in panel.cases(2, 4):
        result = select_degree(x, y)
        if "gains too little" in result.reason:
            assert result.scores[result.degree] < 1.5 * result.scores.min()


def test_a_robust_loss_leaves_clean_curves_their_degree():
    cases = list(panel.cases(3, 3, ["8 standards", "9 dilutions", "scattered, 15"]))
    same = [
        select_degree(x, y, loss="bisquare").degree == select_degree(x, y).degree
        for x, y, _ in cases
    ]
    assert np.mean(same) > 0.85


def tables(seed):
    return X, np.sin(2.5 * X + seed)


def slips(seed):
    return X[:20], noisy(X[:20] + 0.2 * (X[:20] == X[19]), 0.01, seed)


def seasons(seed):
    return X, noisy(0.1 * X + 2 * np.sin(np.arange(200) * np.pi / 6), 0.2, seed)


def drift(seed):
    return X, X + lfilter([1], [1, -0.85], noisy(0 * X, 0.3, seed))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "is_right", "module", "name", "off"),
    [
        (tables, lambda r: r.degree > 10, criterion, "FAR_CLOSER", np.inf),
        (seasons, lambda r: r.degree == 1, criterion, "MIN_GAIN", np.inf),
        (slips, lambda r: r.degree == 1, auto, "SLIP_DEVIANCE", np.inf),
        (drift, lambda r: r.degree <= 4, default, "MIN_SERIAL_LEVELS", 10**9),
    ],
    ids=["closeness", "criterion", "slip", "stretches"],
)
def test_each_part_of_the_rule_is_needed(job, is_right, module, name, off, monkeypatch):
    def successes():
        return sum(is_right(select_degree(*job(seed))) for seed in range(20))

    with_it = successes()
    monkeypatch.setattr(module, name, off)
    assert with_it >= 15
    assert successes() <= with_it - 3


def test_the_penalty_for_swings_is_needed(monkeypatch):
    x, truths = 0.5 ** np.arange(8), [lambda u, k=k: u / (u + k) for k in np.geomspace(0.05, 1, 40)]
    cases = [(x, noisy(truth(x), 0.005, seed), truth) for seed, truth in enumerate(truths)]
    regrets = [panel.regrets(*case) for case in cases]

    def regret():
        degrees = (select_degree(x, y, x_scale="linear").degree for x, y, _ in cases)
        return np.exp(np.mean([np.log(r[d]) for r, d in zip(regrets, degrees, strict=True)]))

    with_it = regret()
    monkeypatch.setattr(auto, "swing_factor", lambda fits, *_: np.ones(fits.squares.shape))
    assert 1.05 * with_it < regret()


def test_noisy_means_may_be_passed_by_their_standard_error():
    # The means of R's MASS::Rabbit, whose parabola peaks just above the highest.
    x, means = np.repeat(6.25 * 2.0 ** np.arange(6), 10), [1.34, 2.02, 3.95, 10.8, 22.5, 26.7]
    y = np.repeat(means, 10) + np.tile([-5, 5], 30)
    assert select_degree(x, y).degree == 2


@pytest.mark.parametrize("sign", [1, -1])
def test_a_short_peak_that_no_degree_follows_is_noted(sign):
    # Subject 5 of R's Theoph.
    hours = [0, 0.3, 0.52, 1, 2.02, 3.5, 5.02, 7.02, 9.1, 12, 24.35]
    level = np.array([0, 2.02, 5.63, 11.4, 9.33, 8.74, 7.56, 7.09, 5.9, 4.37, 1.57])
    assert "correlated-residuals" in kinds(select_degree(hours, sign * level))


@pytest.mark.parametrize("count", [8, 14, 19])
def test_short_noise_is_seldom_called_smooth(count):
    noise = np.random.default_rng(0).normal(size=(count, 500))
    notes = select_each(range(count), noise).table()["notes"]
    assert np.mean(["correlated-residuals" in kinds for kinds in notes]) <= 0.01


def test_narrow_peaks_on_a_long_flat_baseline_are_noted():
    x = np.linspace(0, 10, 1000)
    peaks = np.exp(-(((x % 1 - 0.5) / 0.05) ** 2))
    assert "correlated-residuals" in kinds(select_degree(x, noisy(peaks, 0.03, 0)))
