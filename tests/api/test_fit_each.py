"""One formula on many curves: each curve gets the answer of fit_curve."""

import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import polycv
from polycv import InputError, fit_curve, fit_each, fit_groups

DECAY = "a * exp(-x / tau) + c"
X = np.linspace(0.5, 30, 24)


def decays(count=12, seed=0, gaps=False):
    random = np.random.default_rng(seed)
    a, tau = random.uniform(20, 200, count), random.uniform(2, 10, count)
    truth = a * np.exp(-X[:, None] / tau) + 10
    # A third of the curves have noise that grows with y, which changes their standard errors.
    noise = np.where(np.arange(count) % 3, 1.0, truth / 15)
    table = truth + noise * random.normal(size=truth.shape)
    if gaps:
        table[random.random(table.shape) < 0.1] = np.nan
    return table


def assert_each_is_its_own(fits, singles):
    table = fits.table()
    for curve, own in enumerate(singles):
        for name, value in own.parameters.items():
            error = own.stderr[name]
            assert fits.parameters[name].flat[curve] == pytest.approx(value, abs=1e-3 * error)
            assert fits.stderr[name].flat[curve] == pytest.approx(error, rel=1e-3)
        assert fits.sse.flat[curve] == pytest.approx(own.sse, rel=1e-4)
        assert fits[curve].stderr == pytest.approx(own.stderr, rel=1e-3)
        kinds = list(dict.fromkeys(note.kind for note in own.notes))
        assert table["notes"][curve] == ", ".join(kinds)
        assert [note.kind for note in fits[curve].notes] == [note.kind for note in own.notes]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighting": "even"},
        {"weighting": "1/x"},
        {"weighting": "1/y"},
        {"y_scale": "log"},
        {"sigma": 1 + X / 10, "absolute_sigma": True},
        {"ranges": {"c": (10.2, None)}},
        {"ranges": {"c": (10, 10)}, "start": {"a": 50, "tau": 5}},
    ],
    ids=lambda options: ",".join(f"{k}={v}"[:14] for k, v in options.items()),
)
def test_each_curve_gets_the_answer_of_fit_curve(options, gaps):
    table, options = decays(gaps=gaps), options | {"missing": "drop"}
    fits = fit_each(DECAY, X, table, **options)
    assert_each_is_its_own(fits, [fit_curve(DECAY, X, y, **options) for y in table.T])


def test_sigma_may_have_the_shape_of_y():
    table = decays()
    sigma = np.random.default_rng(1).uniform(0.5, 2, table.shape)
    singles = [fit_curve(DECAY, X, y, sigma=own) for y, own in zip(table.T, sigma.T, strict=True)]
    assert_each_is_its_own(fit_each(DECAY, X, table, sigma=sigma), singles)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("has_trials", [False, True])
def test_counts_get_their_likelihood(has_trials, gaps):
    random = np.random.default_rng(2)
    share = np.exp(-X[:, None] / random.uniform(3, 9, 10))
    share[::2, 0] *= 0.3  # overdispersed
    trials = random.integers(40, 80, share.shape)
    table = (random.binomial(trials, share) if has_trials else random.poisson(90 * share)) * 1.0
    table[3, ::2] = np.nan if gaps else table[3, ::2]
    f = "exp(-x / tau)" if has_trials else "a * exp(-x / tau)"

    def options(curve):
        return {"trials": trials[:, curve]} if has_trials else {"weighting": "poisson"}

    fits = fit_each(f, X, table, missing="drop", **options(slice(None)))
    singles = [fit_curve(f, X, table[:, i], missing="drop", **options(i)) for i in range(10)]
    assert_each_is_its_own(fits, singles)
    assert "chi-squared" in fits.table()["notes"][0]


def test_a_bad_count_is_named_by_its_curve():
    with pytest.raises(InputError, match=r"y at row 1 of curve 'b' of Y is 2\.5"):
        fit_each("a*x", [1, 2], pd.DataFrame({"a": [1, 2], "b": [1, 2.5]}), weighting="poisson")


def test_a_function_that_cannot_broadcast_is_fitted_too():
    def decay(x, a, tau, c):
        return a * math.exp(-x / tau) + c

    table = decays(3)
    fits, typed = fit_each(decay, X, table), fit_each(DECAY, X, table)
    assert fits.parameters["tau"] == pytest.approx(typed.parameters["tau"], rel=1e-4)
    np.testing.assert_allclose(fits([1, np.nan]), typed([1, np.nan]), rtol=1e-4)


def test_a_curve_that_fails_is_listed_and_the_others_go_on():
    table = decays(4)
    table[2:, 1] = np.nan
    table[:, 3] = np.nan
    fits = fit_each(DECAY, X, table, missing="drop")
    assert fits.converged.tolist() == [True, False, True, False]
    assert "3 parameters need" in fits.failures[1]
    assert np.isnan([fits.parameters["a"][1], fits.stderr["a"][3], *fits.fitted[:, 1]]).all()
    assert len(list(fits)) == 2
    with pytest.raises(InputError, match="curve 1 of Y has no fit"):
        fits[1]


def test_a_flat_curve_is_noted():
    doses = np.repeat(np.geomspace(1e-3, 10, 10), 2)
    table = 100 + np.random.default_rng(0).normal(0, 4, (20, 20))
    table[:, 0] -= 100 / (1 + 0.1 / doses)
    is_noted = [
        "no-better-than-mean" in row for row in fit_each("4pl", doses, table).table()["notes"]
    ]
    assert not is_noted[0]
    assert np.mean(is_noted[1:]) >= 0.8


def test_arrays_have_the_shape_of_the_curves():
    cube = xr.DataArray(
        decays().reshape(-1, 3, 4), {"t": X, "row": list("abc")}, ("t", "row", "col")
    )
    fits = fit_each(DECAY, cube.t, cube.transpose("row", "t", "col"))
    assert fits.fitted.shape == (3, 24, 4)
    assert fits([1.0, 40.0])[2, :, 1] == pytest.approx(fits[2, 1]([1.0, 40.0]))
    assert fits.to_xarray()["tau_stderr"].sel(row="c")[1] == fits.stderr["tau"][2, 1]
    own = fits[2, 1].table()
    assert (fits.lower["tau"][2, 1], fits.upper["tau"][2, 1]) == (own["lower"][1], own["upper"][1])
    assert "tau_upper" in fits.table(limits=True)


def long_table():
    random = np.random.default_rng(3)
    subject = np.repeat(list("cab"), [9, 14, 11])
    frame = pd.DataFrame({"subject": subject, "t": random.uniform(0, 10, 34)})
    frame["dose"] = frame.subject.map({"a": 10.0, "b": 20.0, "c": 40.0})
    frame["y"] = frame.dose / 2 * np.exp(-0.3 * frame.t) + random.normal(0, 0.1, 34)
    return frame.sample(frac=1, random_state=0)


def test_a_frame_carries_each_groups_constants():
    frame, f = long_table(), "dose / v * exp(-k * t)"
    fits = fit_groups(f, frame[["t", "dose"]], frame.y, frame.subject)
    groups = [rows for _, rows in frame.groupby("subject")]
    assert_each_is_its_own(fits, [fit_curve(f, rows[["t", "dose"]], rows.y) for rows in groups])
    assert fits.parameters["v"] == pytest.approx(2, rel=0.05)
    assert np.abs(fits.residuals).max() < 0.4
    assert fits(pd.DataFrame({"t": [0.0], "dose": [2.0]}))[0] == pytest.approx(1, rel=0.05)


def test_a_parameter_does_not_take_the_place_of_another_column():
    table = fit_each("sse * x", [1, 2, 3], [[2, 5], [4, 10], [6, 15]]).table()
    assert (table["sse_"], table["sse"]) == (pytest.approx([2, 5]), pytest.approx([0, 0]))


@pytest.mark.parametrize("columns", ["t", ["t", "dose"]])
def test_the_curves_that_the_caller_names_are_drawn(columns):
    frame = long_table()
    f = "a * exp(-k * t)" if columns == "t" else "dose / v * exp(-k * t)"
    fits = fit_groups(f, frame[columns], frame.y, frame.subject)
    [axes] = polycv.plot(fits, curves=["c", "a"]).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["c", "a"]
    assert [len(line.get_xdata()) for line in axes.lines[:2]] == [9, 14]
    assert axes.get_xlabel() == "t"


@pytest.mark.parametrize("shared", [(), ["k"]])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, a, k: a * np.exp(-k * (x - x.mean(axis=0))),
        lambda x, a, k: a * np.exp(-k * x / len(x)),
    ],
)
def test_a_function_of_all_its_x_never_sees_padding(f, shared):
    random = np.random.default_rng(0)
    by = np.repeat(np.arange(6), [8, 8, 20, 23, 25, 60])
    x = random.uniform(0, 5, len(by))
    y = np.concatenate([f(x[by == group], 3, 0.5) for group in range(6)])
    y += random.normal(0, 0.01, len(y))
    fits = fit_groups(f, x, y, by, shared=shared)
    for group, (a, k) in enumerate(zip(*fits.parameters.values(), strict=True)):
        own = f(x[by == group], a, k)
        assert fits.fitted[by == group] == pytest.approx(own)
        assert fits.sse[group] == pytest.approx(np.sum((y[by == group] - own) ** 2))


@pytest.mark.parametrize("f", [lambda x, a: a * np.ones(3), lambda x, a: None])
def test_a_function_that_returns_no_curve_is_one_error(f):
    with pytest.raises(InputError, match="one real number for each of the 24 points"):
        fit_each(f, X, decays())


def test_derived_takes_no_absent_integer_name_for_a_position():
    fits = fit_groups("k * x", [1, 2, 3] * 2, [2, 4, 6, 5, 10, 15], [1, 1, 1, 2, 2, 2])
    assert fits.derived("k[2] / k[1]").value == pytest.approx(2.5)
    with pytest.raises(InputError, match="no curve is named 0"):
        fits.derived("k[1] / k[0]")


def test_a_parameter_does_not_become_the_coordinate_of_a_dimension():
    table = xr.DataArray(decays(3), dims=["time", "tau"])
    gathered = fit_each(DECAY, X, table).to_xarray()
    assert "tau_" in gathered.data_vars
    assert not gathered.coords


def test_standard_errors_outlast_a_sum_of_squares_that_overflows():
    plain, huge = (fit_each(DECAY, X, decays() * unit, weighting="even") for unit in (1, 1e160))
    assert huge.stderr["tau"] == pytest.approx(plain.stderr["tau"], rel=1e-4)


def test_an_x_that_cannot_be_weighed_is_one_error():
    with pytest.raises(InputError, match="x at row 0 is not above zero"):
        fit_each(DECAY, X - X[0], decays(), weighting="1/x")
