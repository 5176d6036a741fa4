"""One description of the noise, which every model's intervals and notes follow."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import t

from polycv import compare, fit, fit_curve, fit_surface, select_degree, select_each
from polycv.core.noise import screen
from polycv.dask import select_degree as dask_select

RANDOM = np.random.default_rng
STANDARDS = np.repeat([0.5, 1, 2, 5, 10, 20, 50], 3)
CALLS = {
    "select_degree": lambda x, y, **options: select_degree(x, y, **options).model,
    "fit": partial(fit, degree=1),
    "fit_curve": partial(fit_curve, "a + b*x"),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def spaced(levels, replicates=1):
    return np.linspace(0.5, 50, levels).repeat(replicates)


# Each job's x, and its noise about the line y = x.
JOBS = {
    "relative": (STANDARDS, lambda r, x: r.normal(0, 0.05 * x)),
    "counts": (spaced(80), lambda r, x: r.poisson(20 * x) / 20 - x),
    "fading": (spaced(60), lambda r, x: r.normal(0, np.exp(-x / 20))),
    "serial": (spaced(120), lambda r, x: lfilter([0.4], [1, -0.6], r.normal(size=len(x)))),
    "seasonal": (spaced(120), lambda r, x: r.normal(np.cos(x * 1.26 + r.uniform(0, 7)), 0.2)),
    "shared": (spaced(8, 4), lambda r, x: r.normal(r.normal(0, 0.5, 8).repeat(4), 0.1)),
}


def draw(job, seed=0):
    x, noise = JOBS[job]
    return x, x + noise(RANDOM(seed), x)


def kinds(model):
    return [note.kind for note in model.notes]


def textbook(x, y, at):
    """Return a line's standard errors, and the half-width of its confidence interval."""
    covariance, rows = np.polyfit(x, y, 1, cov=True)[1], np.vander(at, 2)
    variance = np.sum(rows @ covariance * rows, axis=1)
    return np.sqrt(covariance.diagonal())[::-1], t.ppf(0.975, len(x) - 2) * np.sqrt(variance)


def half_width(model, *at, **options):
    lower, upper = model.interval(*at, **options)
    return (upper - lower) / 2


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_intervals_hold_at_every_x(job):
    (x, noise), random, held = JOBS[job], RANDOM(0), []
    rows = np.linspace(0, len(x) - 1, 5).astype(int)
    for _ in range(200):
        model, at = fit(x, x + noise(random, x), 1), x[rows]
        new = (x + noise(random, x))[rows]
        misses = np.abs([at, new] - model(at))
        held.append(misses <= [half_width(model, at), half_width(model, at, "prediction")])
    assert np.mean(held, axis=0).min() >= 0.89


@pytest.mark.slow
@pytest.mark.parametrize("x", [STANDARDS, spaced(20), spaced(100)])
def test_clean_noise_gets_the_textbook_interval_and_no_note(x):
    is_textbook = []
    for y in RANDOM(0).normal(x, 0.5, (200, len(x))):
        model = fit(x, y, 1)
        is_plain = np.allclose(half_width(model, x), textbook(x, y, x)[1])
        is_textbook.append(is_plain and not model.notes)
    assert np.mean(is_textbook) >= 0.95


@every_call
@pytest.mark.parametrize("job", ["relative", "serial", "shared"])
def test_even_weighting_is_always_the_textbook(call, job):
    x, y = draw(job)
    options = {"degrees": [0, 1]} if call is CALLS["select_degree"] else {}
    model = call(x, y, weighting="even", **options)
    assert_allclose(half_width(model, x), textbook(x, y, x)[1], rtol=1e-5)
    assert type(model).from_json(model.to_json()).weighting == "even"
    assert "uneven-noise" not in kinds(model)


def test_even_weighting_trusts_a_sigma():
    x, y = draw("relative")
    model = fit(x, y, 1, sigma=2, weighting="even")
    assert_allclose(half_width(model, x), textbook(x, y, x)[1])


@pytest.mark.parametrize("call", [CALLS["fit"], CALLS["fit_curve"]])
@pytest.mark.parametrize(
    ("job", "kind"),
    [
        ("counts", "uneven-noise"),
        ("fading", "uneven-noise"),
        ("serial", "correlated-residuals"),
        ("shared", "correlated-residuals"),
    ],
)
def test_a_given_model_keeps_its_curve_and_its_errors_follow_the_noise(call, job, kind):
    x, y = draw(job)
    model = call(x, y)
    assert_allclose(model(x), np.polyval(np.polyfit(x, y, 1), x), rtol=1e-6)
    assert [each for each in kinds(model) if each != "outliers"] == [kind]
    table, chosen = model.table(0.9), select_degree(x, y, [1]).model
    assert not np.allclose(table["standard_error"], textbook(x, y, x)[0], rtol=0.1)
    assert_allclose(table["standard_error"], chosen.stderr, rtol=1e-5)
    assert_allclose(table["standard_error"], np.sqrt(model.covariance.diagonal()))
    # The intercept is the curve at zero.
    assert_allclose(model.stderr_at(0), table["standard_error"][0], rtol=1e-5)
    assert_allclose(model.interval(0, level=0.9), [table["lower"][0], table["upper"][0]], 1e-5)
    for each in model, chosen, type(model).from_json(model.to_json()):
        assert 'weighting="even" gives the textbook' in " ".join(str(each).split())
    even = call(x, y, weighting="even")
    assert_allclose(even.table()["standard_error"], textbook(x, y, x)[0], rtol=1e-5)
    assert "textbook" not in str(even)


@every_call
def test_every_answer_follows_the_spread_and_survives_storage(call):
    model = call(*draw("relative"))
    quiet, loud = half_width(model, [1, 45], "prediction")
    assert loud > 5 * quiet
    found = model.invert([2, 30])
    assert_allclose(model.interval(found.lower, "prediction")[1], [2, 30], rtol=1e-6)
    assert_allclose(model.view().band(found.lower, "prediction")[1], [2, 30], rtol=1e-6)
    for copy in type(model).from_json(model.to_json()), pickle.loads(pickle.dumps(model)):
        assert (copy, copy.invert([2, 30])) == (model, found)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(("of_x", "of_y"), [(-1, 1), (1, -1), (1e-80, 1e150), (1e80, 1e-150)])
def test_sign_units_and_order_change_nothing(job, of_x, of_y):
    x, y = draw(job)
    mixed = RANDOM(0).permutation(len(x))
    model = fit(of_x * x[mixed], of_y * y[mixed], 1)
    expected = half_width(fit(x, y, 1), x, "prediction")
    assert_allclose(half_width(model, of_x * x, "prediction") / abs(of_y), expected, rtol=1e-8)


def test_long_data_and_surfaces_follow_the_spread():
    X = RANDOM(0).uniform(1, 10, (20_000, 2))
    y = RANDOM(1).normal(total := X.sum(axis=1), 0.05 * total)
    surface, line = fit_surface(X, y, 1), fit(total, y, 1)
    expected = 1.96 * 0.05 * np.array([4, 18])
    assert_allclose(half_width(surface, [[2, 2], [9, 9]], "prediction"), expected, rtol=0.12)
    assert_allclose(half_width(line, [4, 18], "prediction"), expected, rtol=0.12)


@every_call
def test_a_wild_point_is_named_and_is_no_spread(call):
    x = spaced(40)
    model = call(x, RANDOM(0).normal(x, 0.1) + 5 * (np.arange(40) == 30))
    assert kinds(model) == ["outliers"]
    assert "row 30" in model.notes[0].message


@every_call
def test_residuals_that_contradict_an_absolute_sigma(call):
    x = spaced(10)
    y = RANDOM(1).normal(x, 1)
    assert kinds(call(x, y, sigma=0.03, absolute_sigma=True)) == ["chi-squared"]
    assert kinds(call(x, y, sigma=1, absolute_sigma=True)) == []


@every_call
def test_an_exact_fit_has_no_noise_to_note(call):
    assert kinds(call(spaced(200), 1e6 + 0.1 * spaced(200))) == []


@pytest.mark.parametrize("x", [spaced(24), spaced(8, 3)], ids=["single", "replicated"])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_the_note_on_uneven_noise_appears_just_when_the_bands_change(x, has_gaps):
    curves = RANDOM(0).normal(x, 0.3 + 0.02 * x, (24, len(x)))
    if has_gaps:
        np.fill_diagonal(curves, np.nan)
    batch = select_each(x, curves, [1], axis=1, missing="drop")
    noted = ["uneven-noise" in notes for notes in batch.table()["notes"]]
    assert 4 < sum(noted) < 20
    for y, is_noted in zip(curves, noted, strict=True):
        own = x[~np.isnan(y)], y[~np.isnan(y)]
        for model in select_degree(*own, [1]).model, fit(*own, 1):
            assert ("uneven-noise" in kinds(model)) == is_noted
            assert np.allclose(half_width(model, x), textbook(*own, x)[1]) != is_noted


def test_dask_notes_uneven_noise_as_memory_does():
    x, y = draw("counts")
    result = dask_select(da.from_array(x, 30), da.from_array(y, 30))
    assert kinds(result) == ["uneven-noise"]
    assert result.notes == select_degree(x, y).notes


@pytest.mark.parametrize("x", [spaced(12), np.geomspace(0.5, 50, 10), STANDARDS])
def test_the_screen_misses_few_spreads(x, monkeypatch):
    def found():
        draws = RANDOM(0).normal(x, 0.05 * x, (60, len(x)))
        return sum(fit(x, y, 2)._context.allowance.spread is not None for y in draws)

    screened = found()
    monkeypatch.setattr(screen, "MIN_ROUGH_GAIN", -1.0)
    assert screened >= 0.96 * found() > 10


def test_compare_weighs_by_the_fitted_y():
    x = np.geomspace(1, 100, 7).repeat(300)
    y = RANDOM(0).normal(x, 0.1 * x)
    found = compare(x, y, {"line": 1, "flat": 0}, weighting="1/y^2")
    assert_allclose(found.models["line"](x), fit(x, y, 1, weighting="1/y^2")(x), rtol=1e-6)


def both_ways(x, y, sigma):
    """Return the half-widths of a chosen model's intervals from memory and from Dask."""
    x_parts, y_parts, parts = (da.from_array(v, len(x) // 2 + 1) for v in (x, y, sigma))
    results = select_degree(x, y, sigma=sigma), dask_select(x_parts, y_parts, sigma=parts)
    return [half_width(result.model, x[:20]) for result in results]


@pytest.mark.parametrize("job", ["relative", "serial", "shared"])
def test_dask_describes_the_noise_as_memory_does(job):
    x, y = draw(job)
    assert_allclose(*both_ways(x, y, RANDOM(1).uniform(1, 1.5, len(x))), rtol=1e-6)


def test_dask_takes_no_misstated_sigma_for_errors_that_neighbours_share():
    x = RANDOM(0).uniform(0, 10, 30_000)
    assert_allclose(*both_ways(x, RANDOM(1).normal(x), RANDOM(2).lognormal(0, 0.3, len(x))))


def test_a_spread_does_not_halve_the_few_degrees_of_freedom_of_shared_errors():
    x = spaced(6, 14)
    y = x + x * RANDOM(0).normal(np.tile([0.02, -0.02], 3).repeat(14), 0.02)
    allowance = fit(x, y, 1)._context.allowance
    assert (allowance.spread is not None, allowance.dof) == (True, 4)
