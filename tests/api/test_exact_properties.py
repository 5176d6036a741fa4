"""What holds for any data, with every solver."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from polycv import compare_solvers, cv_degree
from tests import oracle
from tests.spreads import SPREADS, sample

pytestmark = pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")
seeds = st.integers(0, 2**32)


@st.composite
def problems(draw):
    n, top = draw(st.integers(14, 30)), draw(st.integers(0, 5))
    x, y = sample(draw(st.sampled_from(list(SPREADS))), n, draw(seeds))
    k, seed = draw(st.integers(2, n)), draw(st.integers())
    assume(all(len(set(x[train])) > top for train, _ in oracle.contract_folds(n, k, seed)))
    return x, y, list(range(top + 1)), k, seed


@pytest.mark.slow
@given(problems())
def test_solvers_agree_with_exact_arithmetic_and_each_other(problem):
    comparison = compare_solvers(*problem)
    assert len(comparison.solvers) == 3
    assert comparison.largest_difference < 1e-6
    assert_allclose(comparison.scores, np.tile(oracle.scores(*problem), (3, 1)), rtol=1e-6)


@pytest.mark.slow
@given(problem=problems(), data=st.data())
def test_order_of_degrees_does_not_matter(solver, problem, data):
    x, y, degrees, k, seed = problem
    mixed = data.draw(st.permutations(degrees))
    scores, *choice = cv_degree(x, y, degrees, k, seed, solver=solver)
    assert cv_degree(x, y, mixed, k, seed, solver=solver) == ([scores[d] for d in mixed], *choice)


@pytest.mark.slow
@given(seed=seeds, shift=st.integers(-(2**40), 2**40), scale=st.integers(-99, 99).filter(bool))
def test_exact_shift_and_scale_do_not_matter(solver, seed, shift, scale):
    random = np.random.default_rng(seed)
    x, y = random.permutation(1000)[:40].astype(float), random.normal(size=40)
    scores, best, _ = cv_degree(x, y, range(8), 5, seed, solver=solver)
    moved = cv_degree((x + shift) * scale * 2.0**-20, y, range(8), 5, seed, solver=solver)
    assert moved[:2] == (pytest.approx(scores, rel=1e-9), best)


@pytest.mark.slow
@given(seed=seeds, degree=st.integers(0, 8), n=st.integers(40, 120), data=st.data())
def test_exact_polynomial_gives_its_own_degree(solver, seed, degree, n, data):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, n)
    y = np.polyval(np.append(1, random.uniform(-3, 3, degree)), x) * 10.0 ** random.integers(-9, 9)
    k = data.draw(st.integers(2, n))
    assert cv_degree(x, y, range(10), k, seed, solver=solver)[1] == degree
