"""Sign, units, shift, order, batching, Dask and the solver do not change the answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from polycv import fit_curve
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
from tests.properties.refusals import UNKNOWN_NOISE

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
        band = attempt([UNKNOWN_NOISE], model.interval, case.x[rows])
        if intervals and band is not None:
            found = (np.array(changed.interval(x[rows])) - shift) / factor
            found = np.sort(found, axis=0)
            if is_undetermined(model):
                assert is_undetermined(changed), "notes"
                assert_same_noise(model, changed)
                assert_sound_band(changed, x[rows])
                assert_sound_band(model, case.x[rows])
            else:
                assert_allclose(found, band, **close, err_msg="bands")


def is_undetermined(model):
    """Whether a parameter runs away. The band then depends on where the search left it."""
    return any(note.kind == "undetermined" for note in model.notes)


def assert_same_noise(model, changed):
    """Check what a band is built from, other than the slopes in the parameters."""
    assert changed.dof == model.dof
    assert changed.r_squared == pytest.approx(model.r_squared, abs=TOLERANCE)


def assert_sound_band(model, x):
    """Check that the band surrounds the curve, and is neither empty nor unbounded."""
    lower, upper = model.interval(x)
    values = model(x)
    assert ((lower <= values) & (values <= upper)).all()
    assert (lower < upper).any()
    if model.y_scale == "linear":  # a finite band on a scale may cross that scale's pole
        assert np.isfinite(upper - lower).all()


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


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-9, -1e3), (1e6, 0.3)])
def test_a_redundant_parameter_leaves_the_band_of_the_plain_formula(x_unit, y_unit):
    """Only the product a*b is determined, and any such pair gives the same slopes to the band."""
    x = np.arange(1.0, 22)
    y = 2 * np.sqrt(x) + 1 + np.random.default_rng(0).normal(0, 0.1, 21)
    plain = fit_curve("a*sqrt(x) + c", x, y, weighting="even")
    model = fit_curve("a*b*sqrt(x) + c", x * x_unit, y * y_unit, weighting="even")
    assert is_undetermined(model)
    widths = np.ptp(model.interval(x * x_unit), axis=0) / abs(y_unit)
    # Each is in its own model's standard errors, whose degrees of freedom may differ by one.
    unit, plain_unit = (t.ppf(0.975, m.dof) / np.sqrt(m.dof) for m in (model, plain))
    assert_allclose(widths / unit, np.ptp(plain.interval(x), axis=0) / plain_unit, rtol=TOLERANCE)


@pytest.mark.parametrize("seed", [2, 8, 33, 39])
def test_units_of_x_where_a_descent_is_slow(seed):
    """These draws have large residuals, or a flat valley."""
    test_units_of_x("fit_curve", seed)
