"""fit_curve and compare."""

import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from polycv import (
    Blocked,
    ConvergenceError,
    Curve,
    KFold,
    NumericalError,
    PolycvError,
    compare,
    fit,
    fit_curve,
    select_degree,
)
from tests import nist, oracle, simulate

T = np.arange(1.0, 25)
Y = 0.9 * T**-0.4 + np.random.default_rng(0).normal(0, 0.01, 24)


def power(t, a, b):
    return a * t**-b


def line(x, a, b):
    return a + b * x


def kinds(result):
    return [note.kind for note in result.notes]


def notes_borne_out(problem):
    """Return the notes that the residuals at the certified parameters give grounds for."""
    order = np.argsort(problem.x.reshape(len(problem.y), -1)[:, 0], kind="stable")
    fitted = problem.f(problem.x, *problem.params)[order]
    residuals = problem.y[order] - fitted
    count = len(residuals)
    sizes = abs(residuals)
    ends = [
        (by[: count // 3].mean(), by[-(count // 3) :].mean())
        for by in (sizes, sizes[np.argsort(abs(fitted))])
    ]
    correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    grounds = {
        "correlated-residuals": correlation > 2 / np.sqrt(count),  # two standard errors
        "uneven-noise": any(max(thirds) > 2 * min(thirds) for thirds in ends),
        # Their like terms can change places.
        "another-solution": problem.name.startswith(("ENSO", "Gauss", "Lanczos", "MGH17")),
        "outliers": sizes.max() > 5 * np.median(sizes) / 0.6745,  # five robust SDs
    }
    return {kind for kind, holds in grounds.items() if holds}


# These are beyond doubt: neighbours correlate at 0.93 and 0.49, and noise doubles on 214 points.
DUE_NOTES = {
    "Kirby2": "correlated-residuals",
    "Nelson": "correlated-residuals",
    "Chwirut1": "uneven-noise",
}
# A known fault: on these 11 to 14 points, the ends' residuals differ by at most 1.5 times.
KNOWN_FALSE_NOTES = {
    name: {"uneven-noise"} for name in ("MGH09", "Misra1a", "Misra1b", "Misra1c", "Misra1d")
}


@pytest.mark.slow
def test_nist_from_both_starts():
    evaluations, missed = 0, []
    for problem in nist.problems():
        for start in (problem.start1, problem.start2):
            found = fit_curve(problem.f, problem.x, problem.y, start=start)
            evaluations += found.evaluations
            if found.sse > problem.enough:
                missed.append(problem.name)
            elif problem.name != "Lanczos1":
                # Sorted, because a sum of like terms may come out in another order.
                even = fit_curve(problem.f, problem.x, problem.y, start=start, weighting="even")
                assert_allclose(sorted(even.stderr.values()), sorted(problem.sd), rtol=5e-4)
                unfounded = set(kinds(found)) - notes_borne_out(problem)
                assert unfounded <= KNOWN_FALSE_NOTES.get(problem.name, set()), problem.name
                if problem.name in DUE_NOTES:
                    assert DUE_NOTES[problem.name] in kinds(found), problem.name
    assert missed == []
    assert evaluations <= 40_000


@pytest.mark.parametrize(
    "where",
    [
        {"start": [1, 1]},
        {"start": {"b": 1, "a": 1}},
        {"ranges": [(0, 2), (0, 2)]},
        {"ranges": {"b": (1e-6, 10), "a": (-5, 5)}},
        {"start": pd.Series({"b": 1, "a": 2}), "ranges": {"b": (0, None)}},
        {"start": [1, 1], "ranges": {"b": (0, 3)}, "precision": 7},
    ],
)
def test_ways_to_say_where(where):
    found = fit_curve(power, T, 0.9 * T**-0.4, **where)
    assert found.parameters == pytest.approx({"a": 0.9, "b": 0.4})
    assert found(32) == pytest.approx(0.9 / 4)
    assert pickle.loads(pickle.dumps(found)) == found


def test_parameters_come_from_the_signature():
    def names(f, **where):
        return list(fit_curve(f, T, Y, **where).parameters)

    def offset(t, a, b=0.4, c=0.0):
        return a * t**-b + c

    assert names(offset, start=[1]) == ["a"]
    assert names(offset, start=[1, 1]) == ["a", "b"]
    assert names(offset, start={"a": 1, "c": 0}) == ["a", "c"]
    assert names(partial(power, a=0.9), start={"b": 1}) == ["b"]
    assert names(partial(power, a=0.9), start=[1]) == ["b"]
    assert names(lambda t, *p: power(t, *p), start=[1, 1]) == ["p0", "p1"]


def test_ranges_find_the_right_valley():
    found = fit_curve(
        lambda t, a, w: a * np.sin(w * t), T, np.sin(2.3 * T), ranges=[(0, 3), (0, 3)]
    )
    assert found.parameters == pytest.approx({"a": 1, "w": 2.3})


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("scale", [1e-180, 1, 1e9])
def test_a_line_agrees_with_fit(scale, absolute):
    y = np.where(T == 5, np.nan, Y) * scale
    options = {"sigma": T * scale, "absolute_sigma": absolute, "missing": "drop"}
    found, exact = fit_curve(line, T, y, start=[scale, scale], **options), fit(T, y, 1, **options)
    assert_allclose(list(found.parameters.values()), exact.coefficients, rtol=1e-6)
    assert_allclose(list(found.stderr.values()), exact.stderr, rtol=1e-6)
    assert (found.sse, found.dropped) == (pytest.approx(exact.sse), 1)


def test_errors_of_a_zero_and_of_a_far_centre():
    x = np.linspace(-1, 1, 21)
    found = fit_curve(line, x, 5 + np.cos(9 * x), start=[1, 1])
    assert_allclose(list(found.stderr.values()), fit(x, 5 + np.cos(9 * x), 1).stderr, rtol=1e-6)
    assert kinds(found) == ["no-better-than-mean"]
    y = np.exp(-9 * x * x) + 0.01 * np.sin(40 * x)
    near, far = (
        fit_curve(
            lambda x, m, w: np.exp(-w * (x - m) ** 2), x + s, y, ranges=[(s - 1, s + 1), (1, 20)]
        )
        for s in (0, 1e6)
    )
    assert far.stderr == pytest.approx(near.stderr, rel=1e-3)


def test_several_columns_in_either_layout():
    x = np.random.default_rng(0).uniform(1, 2, (20, 2))
    y = 3 * x[:, 0] ** 2 / x[:, 1]
    x[4, 1] = np.nan
    by_rows = fit_curve(
        lambda x, a, b: a * x[:, 0] ** b / x[:, 1], pd.DataFrame(x), y, start=[1, 1], missing="drop"
    )
    by_columns = fit_curve(
        lambda x, a, b: a * x[0] ** b / x[1], x.T, y, start=[1, 1], missing="drop"
    )
    assert by_rows([[2, 4], [1, 1]]) == pytest.approx([3, 3])
    assert by_columns([[2, 1, 1], [4, 1, 3]]) == pytest.approx([3, 3, 1])
    assert by_rows([2, 4]) == pytest.approx(3)


def test_dates():
    days = np.datetime64("2024-01-01") + np.arange(9).astype("timedelta64[D]")
    found = fit_curve(lambda t, a, b: a * b**t, days, 8 * 0.5 ** np.arange(9), start=[1, 1])
    assert found(days[2]) == pytest.approx(2)
    assert "days since 2024-01-01" in str(found)


def test_note_on_a_bound_that_is_never_crossed():
    def guarded(t, a, b):
        assert b <= 0.3
        return power(t, a, b)

    found = fit_curve(guarded, T, Y, ranges=[(0, 2), (0, 0.3)])
    assert (found.parameters["b"], kinds(found)) == (pytest.approx(0.3), ["on-bound"])


def test_note_on_parameters_that_cannot_be_told_apart():
    found = fit_curve(lambda t, a, c, b, idle: power(t, a * c, b), T, Y, start=[1, 1, 1, 1])
    assert kinds(found) == ["undetermined"] * 3
    assert np.isinf(list(found.stderr.values())).tolist() == [True, True, False, True]


def test_failure_to_converge():
    with pytest.raises(ConvergenceError, match="limit of 20"):
        fit_curve(power, T, Y, start=[1, 1], max_evaluations=20)
    found = fit_curve(power, T, Y, start=[1, 1], max_evaluations=20, require_convergence=False)
    assert (found.converged, found.evaluations, kinds(found)) == (False, 20, ["not-converged"])
    for where in ({"start": [1]}, {"ranges": [(0, 1)]}):
        with pytest.raises(ConvergenceError, match="NaN"):
            fit_curve(lambda t, a: np.log(-t * a * a), T, Y, **where)


@pytest.mark.parametrize(
    ("f", "where", "message"),
    [
        (lambda t, *p: t, {}, "pass start or ranges"),
        (power, {"start": [1]}, "parameters a, b, but 1"),
        (power, {"start": [1, 1, 1]}, "but 3"),
        (power, {"start": {"a": 1}}, "lacks b"),
        (power, {"start": {"a": 1, "b": 1, "z": 1}}, "no parameter 'z'"),
        (power, {"ranges": [(0, 1), (2, 1)]}, "for b.*reversed"),
        (power, {"start": [1, 5], "ranges": [(0, 2), (0, 2)]}, "start for b is 5"),
        (lambda t: t, {"start": [1]}, "no parameters"),
        (lambda t, a: a * t[:, None], {"start": [1]}, r"shape \(24, 1\)"),
        (lambda t, a: a * t * 1j, {"start": [1]}, "complex"),
    ],
)
def test_bad_curves(f, where, message):
    with pytest.raises(PolycvError, match=message):
        fit_curve(f, T, Y, **where)


@pytest.mark.parametrize("folds", [10, KFold(3, repeats=2), Blocked(4, gap=1)])
def test_compare_uses_the_same_folds_and_scores(folds):
    options = {"folds": folds, "sigma": np.sqrt(T)}
    models = {"line": Curve(line, start=[1, 1]), "power": Curve(power, start=[1, 1]), "one": 1}
    result, expected = compare(T, Y, models, **options), select_degree(T, Y, [1], **options)
    for name in ("line", "one"):
        assert_allclose(result.fold_scores[name], expected.fold_scores[:, 0], rtol=1e-5)
        assert_allclose(result.standard_errors[name], expected.standard_errors, rtol=1e-5)
    assert (result.best, list(result.scores)) == ("power", list(models))
    alone = fit_curve(power, T, Y, start=[1, 1], sigma=np.sqrt(T))
    assert result.models["power"].parameters == alone.parameters


def test_each_fold_is_fitted_without_its_test_rows():
    result = compare(
        T, Y, {"power": Curve(power, ranges=[(0, 2)] * 2, precision=9), "cubic": 3}, folds=4
    )
    expected = []
    for train, test in oracle.contract_folds(24, 4, 0):
        alone = fit_curve(power, T[train], Y[train], ranges=[(0, 2)] * 2, precision=9)
        expected.append(np.mean((alone(T[test]) - Y[test]) ** 2))
    assert_allclose(result.fold_scores["power"], expected, rtol=1e-4)  # the search's tolerance
    gaps = result.fold_scores["cubic"] - expected
    assert result.differences["cubic"] == pytest.approx(gaps.mean())
    assert result.difference_errors["cubic"] == pytest.approx(gaps.std(ddof=1) / 2)


@pytest.mark.parametrize("model", [Curve("a * x^b"), Curve(power, ranges=[(0, 2)] * 2)])
def test_a_folds_test_rows_do_not_move_its_curve(model):
    # If the curve stays put, shifts of ±d in its test rows add d² to their mean score.
    for fold, (_, test) in enumerate(oracle.contract_folds(24, 4, 0)):
        shift = 0.2 * np.isin(np.arange(24), test)
        low, plain, high = (
            compare(T, Y + way * shift, {"f": model}, folds=4).fold_scores["f"][fold]
            for way in (-1, 0, 1)
        )
        assert (low + high) / 2 - plain == pytest.approx(0.2**2, rel=1e-12, abs=0)


def test_failed_models_cannot_win():
    def holed(t, a, b):
        return np.where(t == 7, np.nan, power(t, a, b))

    result = compare(T, Y, {"<holed>": Curve(holed, start=[1, 1]), "steep": 30, "flat": 0})
    assert (result.best, list(result.models)) == ("flat", ["flat"])
    assert result.scores["<holed>"] == result.scores["steep"] == np.inf
    assert "distinct x" in result.failures["steep"]
    assert "&lt;holed&gt; failed" in result._repr_html_()


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({}, "empty"),
        ({1: 2}, "map names"),
        ({"f": 1.5}, "Curve"),
        ({"p": 30}, "every model failed"),
    ],
)
def test_bad_models(models, message):
    with pytest.raises(PolycvError, match=message):
        compare(T, Y, models)


X = np.linspace(0, 10, 30)
NOISE = np.random.default_rng(0).normal(0, 0.05, 30)


def decay(x, a, k, c=0.0):
    return a * np.exp(-k * x) + c


@pytest.mark.parametrize("ranged", [False, True])
def test_a_peak_at_a_timestamp(ranged):
    def peak(t, a, m, s):
        return a * np.exp(-0.5 * ((t - m) / s) ** 2)

    def fitted(origin):
        ranges = [(0, 9), (origin - 250, origin + 250), (5, 200)]
        where = {"ranges": ranges} if ranged else {"start": [2, origin + 30, 75]}
        return fit_curve(peak, t + origin, peak(t, 3, 15, 50) + NOISE, **where)

    t = np.arange(-240, 240, 16)
    near, far = fitted(0), fitted(1.7e12)
    assert (far.sse, far.notes) == (pytest.approx(near.sse, rel=1e-5), ())
    assert far.stderr == pytest.approx(near.stderr, rel=1e-2)
    assert f"{1.7e12 + near.parameters['m']:.1f}"[:-1] in str(far)


@pytest.mark.parametrize("seed", range(8))
def test_a_bound_of_zero_gets_its_note(seed):
    y = decay(X, 5, 0.5, -0.3) + np.random.default_rng(seed).normal(0, 0.05, 30)
    curve = {"start": [1, 1, 1], "ranges": {"c": (0, None)}}
    found = fit_curve(decay, X, y, **curve)
    assert (found.parameters["c"], kinds(found)) == (0, ["on-bound"])
    assert seed or "c rests on" in str(compare(X, y, {"e": Curve(decay, **curve)}, folds=2))


def test_errors_of_noisy_and_ill_conditioned_models():
    y = decay(X, 5, 0.5) + NOISE
    single = fit_curve(lambda x, a, k: decay(x, a, k).astype(np.float32), X, y, start=[1, 1])
    assert single.stderr == pytest.approx(fit_curve(decay, X, y, start=[1, 1]).stderr, rel=1e-2)
    t = 1.7e9 + 20 * np.arange(30)
    exact = fit(t, X + NOISE, 1)
    found = fit_curve(line, t, X + NOISE, start=exact.coefficients)
    assert_allclose(list(found.stderr.values()), exact.stderr, rtol=1e-3)


def test_a_rate_that_flat_data_cannot_show():
    found = fit_curve(decay, X, 1 + 0.01 * np.sin(9 * X), start=[1, 1, 1])
    assert found.stderr["k"] > 0.1


def test_a_start_of_zeros_and_many_ranges():
    found = fit_curve(lambda x, a, k: a - decay(x, a, k), X, 2 - decay(X, 2, 0.5), start=[0, 0])
    assert found.parameters == pytest.approx({"a": 2, "k": 0.5})
    found = fit_curve(
        lambda x, *p: np.resize(p, 30), X, np.resize(range(15), 30), ranges=[(-1, 20)] * 15
    )
    assert_allclose(list(found.parameters.values()), range(15), atol=1e-6)


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"u": X, "v": X * X})
    found = fit_curve(lambda x, a: a * x[:, 0] + x[:, 1], frame, X + X * X, start=[2])
    with pytest.raises(PolycvError, match="in that order"):
        found(frame[["v", "u"]])


@pytest.mark.slow
@pytest.mark.parametrize("centre", [447, 480, 518, 661])
@pytest.mark.parametrize("low", [0, -1000])
def test_ranges_alone_find_a_peak_narrower_than_the_grid(centre, low):
    def peak(x, height, centre, width, base):
        return height * np.exp(-((x - centre) ** 2) / (2 * width**2)) + base

    x, truth = np.linspace(400, 700, 301), [100, centre, 3, 10]
    ranges = [(low, 1000), (400, 700), (0, 50), (low / 10, 100)]
    found = fit_curve(peak, x, peak(x, *truth), ranges=ranges)
    assert list(found.parameters.values()) == pytest.approx(truth)


def test_a_vectorized_function_keeps_its_parameters_names():
    found = fit_curve(np.vectorize(power), T, power(T, 5, 0.2), start={"b": 0.3, "a": 4})
    assert found.parameters == pytest.approx({"a": 5, "b": 0.2})


def test_a_point_where_the_model_is_infinite_is_named():
    assert "not finite at x = 0" in str(fit_curve(power, T - 1, Y, start=[1, 1]).notes)
    with pytest.raises(ConvergenceError, match="not finite at x = 0"):
        fit_curve(lambda t, a, b: a + b * np.log(t), T - 1, Y, start=[1, 1])


def test_listed_columns_must_share_the_index_of_y():
    t, y = pd.Series(T), pd.Series(Y).sort_values()
    with pytest.raises(PolycvError, match=r"x\[0\] and y have different pandas indexes"):
        fit_curve(lambda x, a, b: a * x[0] + b * x[1], (t, t**2), y, start=[1, 1])


def test_a_curve_of_dates_keeps_its_origin_and_unit():
    hours = np.datetime64("2024-05-01") + np.arange(12).astype("timedelta64[h]")
    found = fit_curve(line, hours, 1 + 2 * np.arange(12), start=[0, 1])
    assert (found.origin, found.unit) == (hours[0], "hours")
    assert found.parameters == pytest.approx({"a": 1, "b": 2})


def test_compare_notes_folds_that_split_replicates():
    x, y = simulate.replicated_line(np.random.default_rng(3), shared=1)
    assert "split-replicates" in kinds(compare(x, y, {"line": 1, "wavy": 10}, folds=10))


def test_compare_gives_the_notes_of_select_degree():
    x = np.arange(30.0)
    y = x + np.random.default_rng(0).normal(0, 0.1, 30)
    y[12] += 5
    expected = select_degree(x, y, [0, 1]).notes
    outliers = [note for note in expected if note.kind == "outliers"]
    assert outliers
    # Only the remedy differs, as compare takes no robust loss.
    [note] = compare(x, y, {"constant": 0, "line": 1}).notes
    assert (note.kind, note.rows) == (outliers[0].kind, outliers[0].rows)
    assert note.message.replace("fit this curve alone with", "use") == outliers[0].message


def test_ranges_by_name_are_never_ignored():
    with pytest.raises(ValueError, match="no parameter '0'"):
        fit_curve(power, T, Y, ranges={0: (0, 1)})


def test_a_row_has_its_columns_as_attributes_too():
    frame = pd.DataFrame({"u": [1.0, 2, 3, 4], "v": [1.0, 4, 2, 3]})
    y = 3 * frame.u + np.log(frame.v)
    curve = fit_curve(lambda x, a: a * x.u + math.log(x.v), frame, y)
    assert curve.parameters == pytest.approx({"a": 3})


def test_a_covariance_beyond_float64_is_refused():
    curve = fit_curve("a + b*x", T, np.sin(T) * 1e200)
    with pytest.raises(NumericalError, match="covariance"):
        _ = curve.covariance


def test_curves_with_array_starts_compare_by_value():
    one, same, other = (Curve(power, start=np.array(start)) for start in ([1, 2], [1, 2], [1, 3]))
    assert one == same != other
    assert one == Curve(power, start=[1.0, 2.0])


def test_the_report_names_the_winner_and_only_close_rivals():
    x = np.repeat(2.0 ** np.arange(7), 3)
    y = x / (8 + x) + np.random.default_rng(0).normal(0, 0.03, 21)
    report = str(compare(x, y, {"mm": "michaelis-menten", "wild": 5}))
    assert report.startswith("mm, chosen from 21 points")
    assert "rule out" not in report
