"""Many curves in one batch get the answers that each gets alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from polycv.core.dataset import Dataset
from polycv.models.formula.estimate import fit_formula
from polycv.models.formula.many.folds import fit_folds
from polycv.models.formula.many.search import fit_together
from polycv.models.formula.many.stack import problem_of
from polycv.models.formula.search.descent import MANY_MEMBERS, solve_each
from polycv.models.formula.spec import read_formula, read_spec

X = np.linspace(0.1, 10, 50)
DECAY = "a*exp(-x/tau) + c"
RANGES = {
    DECAY: [(1, 3), (0.5, 4), (-1, 1)],
    "a*sin(w*x + p) + c": [(1, 3), (0.5, 12), (-3, 3), (-1, 1)],
    "a*exp(-k*x) + b*exp(-m*x)": [(1, 3), (0.1, 0.4), (1, 3), (2, 4)],
    "a*exp(-((x-m)/s)**2) + b*exp(-((x-n)/u)**2)": [
        *[(1, 3), (2, 4), (0.4, 1)],
        *[(1, 3), (6, 8), (0.4, 1)],
    ],
    "c + (d - c)/(1 + (x/e)**h)": [(2, 3), (0, 1), (2, 5), (-3, -1.5)],
    "a*x + exp(-k*x)": [(0.1, 1), (0.5, 2)],
    "a + b*maximum(x - k, 0)": [(1, 2), (1, 2), (3, 7)],
    "a + b*x": [(1, 2), (1, 2)],
}


def curves(f, count, x=X):
    random = np.random.default_rng(0)
    truth = [random.uniform(low, high, (count, 1)) for low, high in RANGES[f]]
    return random.normal(read_formula(f).function(x, *truth), 0.02)


def spec_of(f, start=None, ranges=None, limit=None):
    return read_spec(X, f, start, ranges, None, limit)


def assert_as_alone(spec, data, checked=4):
    found = fit_together(spec, data)
    assert found.converged.all()
    for curve in range(min(checked, len(data.y))):
        own = problem_of(spec, data, curve).data
        alone, one = fit_formula(spec, own), found.one(curve, own)
        noise = alone.residual_norm / np.sqrt(alone.dof)
        if alone.findings.undetermined.any():  # a parameter that runs away may stop anywhere
            assert found.undetermined[curve].any()
            assert_allclose(one.residual_norm, alone.residual_norm, 5e-5)
            continue
        assert (np.abs(one.point - alone.point) <= 2e-3 * noise * alone.errors).all()
        assert_allclose(one.errors, alone.errors, 1e-3)
        assert_allclose(one.residual_norm, alone.residual_norm, 1e-7)
        assert_allclose(one.total_norm, alone.total_norm, 1e-12)
        assert_array_equal(one.errors, found.errors[curve])
        assert not found.undetermined[curve].any()


@pytest.mark.parametrize("count", [2, 26])
@pytest.mark.parametrize("f", RANGES)
def test_each_curve_gets_its_own_answer(f, count):
    assert_as_alone(spec_of(f), Dataset(X, curves(f, count)), checked=3)


def test_curves_of_any_size_and_sigma_share_a_batch():
    sizes = np.resize([1e-12, 1.0, 1e15], (30, 1))
    sigma = sizes * np.random.default_rng(1).uniform(0.5, 2, (30, len(X)))
    for each in (None, sigma[1], sigma):
        assert_as_alone(spec_of(DECAY), Dataset(X, curves(DECAY, 30) * sizes, each))


def test_padded_curves_may_cover_different_stretches_of_x():
    random = np.random.default_rng(2)
    counts = random.integers(10, 21, 30)
    rows = np.minimum(np.arange(20), counts[:, None] - 1)
    x = random.uniform(0, 10, (30, 20))
    x, y = (np.take_along_axis(each, rows, axis=1) for each in (x, curves(DECAY, 30, x)))
    x[1] *= 1e-4
    assert_as_alone(spec_of(DECAY), Dataset(x, y, None, counts))


@pytest.mark.parametrize(
    "options", [{"start": [1, 1, 0]}, {"ranges": {"c": (0, 0)}}, {"ranges": {"c": (0, None)}}]
)
def test_starts_and_ranges_are_honoured(options):
    assert_as_alone(spec_of(DECAY, **options), Dataset(X, curves(DECAY, 30)))


def test_flat_curves_converge_and_do_not_disturb_the_others():
    y = curves(DECAY, 40)
    before = fit_together(spec_of(DECAY), Dataset(X, y)).point
    y[:10], y[10], y[11] = np.random.default_rng(3).normal(size=(10, len(X))), 0, 7
    found = fit_together(spec_of(DECAY), Dataset(X, y[::-1]))
    assert found.converged.all()
    assert_allclose(found.point[::-1][12:], before[12:], 1e-6, 1e-8)


def test_a_descent_from_near_stays_in_its_basin():
    f = "a*exp(-k*x) + b*exp(-m*x)"
    data = Dataset(X, curves(f, 3))
    swapped = fit_together(spec_of(f), data).point[:, [2, 3, 0, 1]]
    assert_allclose(fit_together(spec_of(f), data, near=1.01 * swapped).point, swapped, 1e-5)


def test_a_pole_is_found():
    y = np.random.default_rng(4).normal(1 / (X - np.array([[4.03], [-2]])), 0.001)
    assert_allclose(fit_together(spec_of("a/(x - b)"), Dataset(X, y)).pole, [4.03, np.nan], 1e-3)


def test_what_cannot_form_a_batch_is_refused():
    y = curves(DECAY, 2)
    assert fit_together(spec_of(DECAY, limit=100), Dataset(X, y)) is None
    assert fit_together(spec_of(lambda x, a, k: float(a) * x**k), Dataset(X, y)) is None
    padded = Dataset(np.array([X, 2 * X]), y, None, np.array([50, 50]))
    assert fit_together(spec_of(lambda x, a, k: a * (x / x.max()) ** k), padded) is None


@pytest.mark.parametrize("f", [DECAY, "a*sin(w*x + p) + c", "c + (d - c)/(1 + (x/e)**h)"])
def test_a_fold_never_sees_its_test_rows(f):
    trains = [np.flatnonzero(np.arange(len(X)) % 4 != fold) for fold in range(4)]
    x, y = X.copy(), curves(f, 1)
    before = fit_folds(spec_of(f), Dataset(x, y), trains)
    alone = fit_formula(spec_of(f), Dataset(x, y).take(trains[2]))
    assert_allclose(alone.formula(x, before[2]), alone(x), atol=1e-5)
    x[4], y[0, 4] = 30.0, 1e3
    after = fit_folds(spec_of(f), Dataset(x, y), trains)
    assert_allclose(after[0], before[0], 1e-8)
    assert not np.allclose(after[1], before[1])


def test_elimination_agrees_with_lapack():
    random = np.random.default_rng(5)
    roots = random.normal(size=(MANY_MEMBERS + 1, 3, 9))
    matrices, vectors = roots @ roots.swapaxes(1, 2), random.normal(size=(len(roots), 3))
    expected = np.linalg.solve(matrices, vectors[..., None])[..., 0]
    assert_allclose(solve_each(matrices.T.copy(), vectors.T).T, expected, 1e-9)
