"""Sign, units, shift, order, batching, Dask and the solver do not change the answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.properties.cases import (
    ENTRIES,
    SURFACES,
    attempt,
    draw_valid,
    generator,
    models_of,
    pick,
    seeds,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")]

FORMULAS = "fit_curve", "compare"
POLYNOMIALS = [entry for entry in ENTRIES if entry not in FORMULAS]
# As a share of y's range. Iterated fits stop near their fixed point, and not on it.
TOLERANCE = 1e-4
# Options whose meaning depends on where zero is.
ZERO_OF_X = "x_scale", "through_origin", "weighting"
ZERO_OF_Y = "y_scale", "through_origin", "weighting"


def assert_same(case, result, other, x=None, factor=1, shift=0, intervals=True):
    """Check that `other`, asked at `x`, gives `result`'s answer times `factor` plus `shift`."""
    x = case.x if x is None else x
    close = {"rtol": TOLERANCE, "atol": TOLERANCE * np.ptp(case.y)}
    pairs = zip(models_of(result), other, strict=True)
    for index, (model, changed) in enumerate(pairs):
        rows = case.options["by"] == index if "by" in case.options else slice(None)
        assert getattr(changed, "degree", None) == getattr(model, "degree", None), "degree"
        assert_allclose(
            (changed(x[rows]) - shift) / factor, model(case.x[rows]), **close, err_msg="values"
        )
        band = attempt(model.interval, case.x[rows])
        if intervals and band is not None:
            found = (np.array(changed.interval(x[rows])) - shift) / factor
            found = np.sort(found, axis=0)
            is_undetermined = any(note.kind == "undetermined" for note in model.notes)
            if is_undetermined and not np.allclose(found, band, **close):
                pytest.xfail("a known fault: the band depends on where a runaway parameter stopped")
            assert_allclose(found, band, **close, err_msg="bands")


def rerun(case, **changes):
    return models_of(case.but(**changes).run())


@seeds(1)
@pytest.mark.parametrize("entry", ENTRIES)
def test_units_of_y(entry, seed):
    random = generator(seed, entry, "units of y")
    case, result = draw_valid(random, entry)
    if case.options.get("y_scale") == "log":
        case = case.without("through_origin")
        result = case.run()
    factor = pick(random, [1e-9, 0.3, 1e3, 1e12])
    sigma = {"sigma": case.options["sigma"] * factor} if "sigma" in case.options else {}
    assert_same(case, result, rerun(case, y=case.y * factor, **sigma), factor=factor)


@seeds(1)
@pytest.mark.parametrize("entry", ENTRIES)
def test_sign_of_y(entry, seed):
    random = generator(seed, entry, "sign of y")
    case, result = draw_valid(random, entry, without=["y_scale"])
    if "/y" in case.options.get("weighting", ""):
        case = case.without("weighting")  # these weights are refused for negative y
        result = case.run()
    assert_same(case, result, rerun(case, y=-case.y), factor=-1)


@seeds(2)
@pytest.mark.parametrize("entry", POLYNOMIALS)
def test_shift_of_y(entry, seed):
    random = generator(seed, entry, "shift of y")
    case, result = draw_valid(random, entry, without=ZERO_OF_Y)
    shift = pick(random, [-2, 273.15, 1e6])
    # Intervals may follow noise that grows with |y|, and so depend on its zero.
    assert_same(case, result, rerun(case, y=case.y + shift), shift=shift, intervals=False)


@seeds(1)
@pytest.mark.parametrize("entry", ENTRIES)
def test_units_of_x(entry, seed):
    random = generator(seed, entry, "units of x")
    case, result = draw_valid(random, entry, without=[pick(random, ["x_scale", "through_origin"])])
    if "log(x + 1)" in str(case.options):
        pytest.skip("the formula fixes the unit of x")
    x = case.x * random.choice([1e-9, 0.3, 1e3, 1e12], case.x.shape[1:])
    assert_same(case, result, rerun(case, x=x), x)


@seeds(2)
@pytest.mark.parametrize("entry", POLYNOMIALS)
def test_sign_of_x(entry, seed):
    random = generator(seed, entry, "sign of x")
    case, result = draw_valid(random, entry, without=["x_scale", "weighting", "folds"])
    x = case.x * np.append(-1, random.choice([-1, 1], 2))[: case.x[0].size]
    assert_same(case, result, rerun(case, x=x), x)


@seeds(2)
@pytest.mark.parametrize("entry", POLYNOMIALS)
def test_shift_of_x(entry, seed):
    random = generator(seed, entry, "shift of x")
    case, result = draw_valid(random, entry, without=ZERO_OF_X)
    x = case.x + random.choice([-5, 273.15, 2459000], case.x.shape[1:])
    assert_same(case, result, rerun(case, x=x), x)


@seeds(1)
@pytest.mark.parametrize("entry", ENTRIES)
def test_order_of_rows(entry, seed):
    random = generator(seed, entry, "rows")
    # Folds that the caller asks for may be dealt by row number.
    case, result = draw_valid(random, entry, without=["folds"])
    order = random.permutation(len(case.y))
    columns = {k: v[order] for k, v in case.options.items() if isinstance(v, np.ndarray)}
    assert_same(case, result, rerun(case, x=case.x[order], y=case.y[order], **columns))


@seeds(3)
@pytest.mark.parametrize("entry", SURFACES)
def test_order_of_columns(entry, seed):
    case, result = draw_valid(generator(seed, entry, "columns"), entry)
    x = case.x[:, ::-1]
    linear = {"linear": [x.shape[1] - 1]} if "linear" in case.options else {}
    assert_same(case, result, rerun(case, x=x, **linear), x)


@seeds(2)
@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if "solver" in ENTRIES[entry][1]])
def test_solver(entry, seed):
    random = generator(seed, entry, "solver")
    case, result = draw_valid(random, entry, without=["solver"])
    assert_same(case, result, rerun(case, solver=pick(random, ["numpy-lstsq", "elimination"])))


@seeds(8)
def test_curves_in_one_call(seed):
    case, result = draw_valid(generator(seed, "each"), "select_each")
    alone = [case.but("select_degree", y=y).run() for y in case.y.T]
    assert_same_choices(case, result, alone)


@seeds(8)
def test_groups_in_one_call(seed):
    case, result = draw_valid(generator(seed, "groups"), "select_groups")
    alone = []
    for label in result.names:
        rows = case.options["by"] == label
        options = {k: v[rows] for k, v in case.options.items() if isinstance(v, np.ndarray)}
        group = case.but("select_degree", case.x[rows], case.y[rows], **options)
        alone.append(group.without("by").run())
    assert_same_choices(case, result, alone)


def assert_same_choices(case, batch, alone):
    assert_same(case, batch, [selection.model for selection in alone])
    for together, selection in zip(batch, alone, strict=True):
        assert [note.kind for note in together.notes] == [note.kind for note in selection.notes]
        scores = dict(zip(together.candidates, together.scores, strict=True))
        assert_allclose([scores[d] for d in selection.candidates], selection.scores, rtol=TOLERANCE)


@seeds(8)
def test_dask(seed):
    random = generator(seed, "dask")
    # With fewer than five distinct x, Dask has folds of its own.
    case, result = draw_valid(random, "dask", sizes=(21, 40, 90))
    assert_same(case, result, rerun(case, chunk=pick(random, [7, 1000])))
    assert_same(case, result, rerun(case, entry="select_degree"))
