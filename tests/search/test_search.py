"""grid_search and nelder_mead."""

import itertools
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, rosen

import polycv
from polycv import InputError, PolycvError, fit_poly, grid_search, nelder_mead


def spy(f):
    def watched(p):
        watched.seen.append(p.tolist())
        return f(p)

    watched.seen = []
    return watched


def test_grid_visits_each_point_once():
    f = spy(sum)
    result = grid_search(f, [(200, 400), (1e-3, 10)], [101, 5], log=[False, True])
    assert_allclose(
        f.seen, list(itertools.product(range(200, 401, 2), [1e-3, 1e-2, 0.1, 1, 10])), 1e-15
    )
    assert (result.evaluations, result.point.tolist()) == (505, [200, 1e-3])


def test_vectorized_grid_agrees_and_streams():
    def f(p):
        return (p[0] - 0.3) ** 2 + abs(p[1] * p[2] - 0.2)

    assert grid_search(f, [(0, 1)] * 3, 31, vectorized=True) == grid_search(f, [(0, 1)] * 3, 31)
    tracemalloc.start()
    result = grid_search(lambda p: abs(p[0] - 0.25), [(0, 1)], 4_000_001, vectorized=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.point == [0.25]
    assert peak < 2e6


def test_grid_stays_in_its_range_and_marks_the_edge():
    result = grid_search(lambda p: (p - 9) ** 2, [(0, 2)], 5)
    assert (result.point, result.on_edge) == ([2], (True,))
    result = nelder_mead(lambda p: (p - 9) ** 2, [1], bounds=[(0, 2)])
    assert (result.point, result.on_edge, result.converged) == ([2], (True,), True)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_values_that_are_not_finite_never_win(bad):
    def f(p):
        return np.where(p[0] < 0, bad, (p[0] - 4) ** 2)

    for vectorized in (False, True):
        assert grid_search(f, [(-1, 9)], 11, vectorized=vectorized).point == [4]
        with pytest.raises(InputError, match="at all 11 points"):
            grid_search(f, [(-9, -1)], 11, vectorized=vectorized)
    assert nelder_mead(f, [30]).point == pytest.approx([4])


def test_progress_bar(capsys):
    grid_search(sum, [(0, 1)] * 2, 30, progress=True)
    assert "900/900" in capsys.readouterr().err


# The simplex is (0, 0), (2, 0) and (0, 2), worth 1, 2 and 3. The worst vertex's line through the
# centroid (1, 0) holds the reflection (2, -2), the expansion (3, -4), and the contractions
# (1.5, -1) and (0.5, 1).
@pytest.mark.parametrize(
    ("values", "move", "simplex"),
    [
        ({(2, -2): 1.5}, "reflect", [(0, 0), (2, -2), (2, 0)]),
        ({(2, -2): 0, (3, -4): -1}, "expand", [(3, -4), (0, 0), (2, 0)]),
        ({(2, -2): 0, (3, -4): 0.5}, "reflect", [(2, -2), (0, 0), (2, 0)]),
        ({(2, -2): 2.5, (1.5, -1): 2.2}, "contract-outside", [(0, 0), (2, 0), (1.5, -1)]),
        ({(2, -2): 4, (0.5, 1): 1.5}, "contract-inside", [(0, 0), (0.5, 1), (2, 0)]),
        ({(2, -2): 4, (0.5, 1): 5, (1, 0): 7, (0, 1): 6}, "shrink", [(0, 0), (0, 1), (1, 0)]),
        ({(2, -2): 2.5, (1.5, -1): 2.7, (1, 0): 0, (0, 1): 6}, "shrink", [(1, 0), (0, 0), (0, 1)]),
    ],
)
def test_moves_worked_by_hand(values, move, simplex):
    table = {(0, 0): 1, (2, 0): 2, (0, 2): 3} | values
    result = nelder_mead(
        lambda p: table[tuple(p)], [0, 0], step=2, max_evaluations=len(table), trace=True
    )
    assert [step.move for step in result.trace] == ["start", move]
    assert_allclose(result.trace[1].simplex, simplex)


def test_coefficients_adapt_to_the_dimension():
    result = nelder_mead(lambda p: p @ [1, 2, 3, 4], [0] * 4, step=4, max_evaluations=7, trace=True)
    # The centroid is (1, 1, 1, 0), and the expansion goes 1 + 2/4 times as far as the reflection.
    assert_allclose(result.trace[1].simplex[0], [2.5, 2.5, 2.5, -6])


@pytest.mark.parametrize(
    ("best", "start", "bounds"),
    [
        (-1, -5, (-5, 0)),
        (0.1, 3, (0, 5)),
        (1e-3, 0, (0, None)),
        (4.999, 5, (None, 5)),
        (0, 3, (-9, 9)),
    ],
)
def test_bounds_do_not_trap_the_simplex(best, start, bounds):
    f = spy(lambda p: (p[0] - best) ** 2)
    result = nelder_mead(f, [start], bounds=[bounds])
    assert result.converged
    assert (result.point, result.on_edge) == (pytest.approx([best]), (False,))
    assert result.evaluations == len(f.seen) < 500


def test_bounds_hold_at_every_evaluation():
    f = spy(lambda p: np.sum((p - [-1, 0.3, 5, 0.999]) ** 2) + (p[1] - p[3]) ** 2 / 1e9)
    result = nelder_mead(f, [1, 1, 0, 0], bounds=[(0, 1)] * 4)
    assert_allclose(result.point, [0, 0.3, 1, 0.999], atol=1e-6)
    assert result.on_edge == (True, False, True, False)
    assert 0 <= np.min(f.seen) <= np.max(f.seen) <= 1


@pytest.mark.parametrize("start", [(1, 1e-8), (1e-8, 1e-8), (0, 0), (1e-200, -1e9)])
def test_start_does_not_set_the_scale(start):
    x = np.arange(5.0)
    result = nelder_mead(lambda p: np.sum((p[0] * x + p[1] - (3 * x + 2)) ** 2), start)
    assert result.converged
    assert_allclose(result.point, [3, 2], rtol=1e-8)


def test_tiny_parameters_and_values():
    t = np.linspace(0, 2e-5, 30)
    y = 3e-6 * np.exp(-t / 5e-6)
    result = nelder_mead(lambda p: np.sum((p[0] * np.exp(-t / p[1]) - y) ** 2), [1e-6, 1e-6])
    assert_allclose(result.point, [3e-6, 5e-6], rtol=1e-8)


@pytest.mark.parametrize(
    ("f", "reason"),
    [(lambda p: 1.0, "flat"), (lambda p: math.nan, "NaN"), (lambda p: p[0], "falling")],
)
def test_hopeless_objectives_end_early(f, reason):
    result = nelder_mead(f, [1, 2])
    assert not result.converged
    assert reason in result.reason
    assert result.evaluations < 2000


def test_mckinnons_collapse_is_escaped_and_rosenbrock_solved():
    result = nelder_mead(lambda p: (360 if p[0] < 0 else 6) * p[0] ** 2 + p[1] + p[1] ** 2, [0, 0])
    assert result.value == pytest.approx(-0.25)
    assert_allclose(nelder_mead(rosen, np.zeros(8)).point, 1, rtol=1e-7)


@pytest.mark.parametrize("limit", [1, 2, 5, 60])
def test_the_limit_is_hard(limit):
    f = spy(rosen)
    result = nelder_mead(f, [-1.2, 1], max_evaluations=limit)
    assert (len(f.seen), result.evaluations, result.converged) == (limit, limit, False)
    assert result.value == min(map(rosen, f.seen)) == rosen(result.point)


@pytest.mark.parametrize("degree", [1, 2])
def test_grid_then_simplex_agrees_with_least_squares(degree):
    x = np.linspace(0, 4, 25)
    y = 1.5 - 2 * x + 0.7 * x * x * (degree - 1) + np.random.default_rng(0).normal(0, 0.1, 25)

    def sse(p):
        return np.sum((np.polyval(p[::-1], x) - y) ** 2)

    coarse = grid_search(sse, [(-5, 5)] * (degree + 1), 11)
    assert_allclose(nelder_mead(sse, coarse.point).point, fit_poly(x, y, degree), rtol=1e-6)


@pytest.mark.parametrize("error", [ValueError("mine"), StopIteration(), OverflowError()])
def test_the_callers_exception_is_unchanged(error):
    def f(p):
        if p[0] < 0.5:
            raise error
        return p[0]

    for search in (lambda: nelder_mead(f, [1]), lambda: grid_search(f, [(0, 1)], 3)):
        with pytest.raises(type(error)) as caught:
            search()
        assert caught.value is error


def test_objective_may_write_to_its_argument_and_result_pickles():
    def f(p):
        p -= 1
        return p @ p

    for result in (nelder_mead(f, [3, 3], trace=True), grid_search(f, [(0, 2)] * 2, 5)):
        assert result.point == pytest.approx([1, 1])
        assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grid_search(sum, [(2, 1)], 3), "reversed"),
        (lambda: grid_search(sum, (0, 1), 3), "pair for each"),
        (lambda: grid_search(sum, [(0, None)], 3), "finite"),
        (lambda: grid_search(sum, [(0, math.nan)], 3), "NaN"),
        (lambda: grid_search(sum, [(0, 1)], 1), "at least 2"),
        (lambda: grid_search(sum, [(0, 1)], [3, 3]), "2 entries"),
        (lambda: grid_search(sum, [(0, 1)], 3, log=True), "positive"),
        (lambda: grid_search(sum, [(0, 1)] * 6, 101), "1,061,520,150,601 points"),
        (lambda: grid_search(sum, [(0, 1)], 11, limit=10), "limit of 10"),
        (lambda: grid_search(np.sum, [(0, 1)], 3, vectorized=True), "shape"),
        (lambda: grid_search(lambda p: None, [(0, 1)], 3), "one real number"),
        (lambda: nelder_mead(lambda p: p, [1, 2]), "one real number"),
        (lambda: nelder_mead(3, [1]), "function"),
        (lambda: nelder_mead(sum, []), "one number for each"),
        (lambda: nelder_mead(sum, [math.nan]), "missing"),
        (lambda: nelder_mead(sum, [3], bounds=[(0, 1)]), "outside its bounds"),
        (lambda: nelder_mead(sum, [3, 3], bounds=[(0, 5)]), "bounds has 1"),
        (lambda: nelder_mead(sum, [3], step=0), "must move"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PolycvError, match=message):
        call()


@pytest.mark.parametrize("origin", [1e6, 1e9, 1e11])
def test_parameters_far_from_zero(origin):
    result = nelder_mead(lambda p: rosen(p - origin), [origin - 1.2, origin + 1])
    assert result.converged
    assert_allclose(result.point - origin, 1, atol=1e-13 * origin + 1e-7)
    result = nelder_mead(
        lambda p: (p[0] - origin - 0.5) ** 2, [origin + 3], bounds=[(origin, origin + 9)]
    )
    assert (result.point - origin, result.on_edge) == (pytest.approx([0.5], abs=1e-4), (False,))


def test_a_wall_of_infinity_and_bounds_that_are_as_good_as_none():
    result = nelder_mead(lambda p: p.sum() if p @ p <= 1 else math.inf, [0.1, 0.5])
    assert result.value == pytest.approx(-math.sqrt(2), rel=1e-6)
    result = nelder_mead(
        lambda p: (p[0] - 1) ** 2 + p[1] ** 2, [3, 0.01], bounds=[(-1e308, 1e308)] * 2
    )
    assert_allclose(result.point, [1, 0], atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("total", [np.sum, np.max])
def test_ridges_do_not_pass_for_a_minimum(total, seed):
    random = np.random.default_rng(seed)
    a = np.vander(np.linspace(-1, 1, 40), 5)
    y = a @ random.normal(size=5) + random.normal(0, 0.2, 40)
    slack = np.eye(40) if total is np.sum else np.ones((40, 1))
    costs = np.append(np.zeros(5), np.ones(slack.shape[1]))
    best = linprog(costs, np.block([[a, -slack], [-a, -slack]]), [*y, *-y], bounds=(None, None))
    found = nelder_mead(lambda c: total(np.abs(a @ c - y)), np.zeros(5))
    assert found.value == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("wall", [0, 0.5])
def test_a_pit_without_a_bottom_is_no_minimum(wall):
    with np.errstate(all="ignore"):
        assert not nelder_mead(lambda p: np.log(p[0] - wall), [1]).converged


@pytest.mark.slow
def test_steps_of_a_trace_share_their_vertices():
    tracemalloc.start()
    found = nelder_mead(lambda p: p @ p, np.ones(50), trace=True, max_evaluations=1500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(step.simplex.nbytes for step in found.trace) / 3


def test_parameters_by_name():
    found = nelder_mead(lambda p: p @ p, {"a": 2, "b": 3}, bounds={"b": (1, None)})
    assert (found.names, found.on_edge) == (("a", "b"), (False, True))
    assert polycv.plot(found).axes[0].get_ylabel() == "b"


def test_a_range_of_one_value_holds_its_parameter():
    def bowl(p):
        return (p[0] - 1) ** 2 + (p[1] - p[0]) ** 2

    grid = grid_search(bowl, [(4, 4), (0, 8)], 9)
    assert (grid.point.tolist(), grid.evaluations, grid.on_edge) == ([4, 4], 9, (False, False))
    found = nelder_mead(bowl, [4, 0], bounds=[(4, 4), (None, 3)], step=1, trace=True)
    assert (found.point.tolist(), found.converged, found.on_edge) == ([4, 3], True, (False, True))
    assert found.trace[0].simplex.tolist() == [[4, 1], [4, 0]]
    assert nelder_mead(bowl, [4, 0], bounds=[(4, 4), (0, 0)]).value == 25
