"""Sign, units, shift, order, batching, Dask and the solver do not change the answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

from polycv import FORMULAS as FORMULA_TEXTS
from polycv import fit_curve
from tests.properties.cases import (
    ENTRIES,
    KINDS,
    OF_A_FORMULA,
    SURFACES,
    attempt,
    draw_valid,
    draws,
    generator,
    models_of,
    pick,
    rows_of,
    seeds,
)
from tests.properties.refusals import NO_STATISTICS, OF_FITS, UNKNOWN_NOISE

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")]

FORMULAS = *OF_A_FORMULA, "compare", "find_curve"
# A spline is one in pieces.
POLYNOMIALS = [*(entry for entry in ENTRIES if entry not in FORMULAS), "monotone", "sigma_x"]
# Counts have no unit and no sign.
MEASURED = [kind for kind in KINDS if kind not in ("poisson", "trials")]
# As a share of y's range. Iterated fits stop near their fixed point, and not on it.
TOLERANCE = 1e-4
# Options whose meaning depends on where zero is.
ZERO_OF_X = "x_scale", "through_origin", "weighting"
ZERO_OF_Y = "y_scale", "through_origin", "weighting", "relative"


def assert_same(case, result, other, x=None, factor=1, shift=0, intervals=True):
    """Check that `other`, asked at `x`, gives `result`'s answer times `factor` plus `shift`."""
    x = case.x if x is None else x
    span = 1 if "trials" in case.options else np.ptp(case.y)  # the curve is then a share
    close = {"rtol": TOLERANCE, "atol": TOLERANCE * span}
    for model, changed, rows in zip(models_of(result), other, rows_of(case, result), strict=True):
        assert type(changed) is type(model), "kind of model"
        if has_note(model, "origin") or has_note(changed, "origin"):
            continue  # float64 cannot hold the best parameters, and the model says so
        assert getattr(changed, "degree", None) == getattr(model, "degree", None), "degree"
        if has_note(model, "no-better-than-mean") and has_note(changed, "no-better-than-mean"):
            continue  # the formula follows only noise, in which it has many minima that nearly tie
        if is_undetermined(model) and is_undetermined(changed):
            # There may be no minimum, so each search stops at some curve that is as good as any.
            assert changed.dof == model.dof
            if not {"loss", "shared"} & set(case.options):  # whose search does not maximise R²
                assert changed.r_squared == pytest.approx(model.r_squared, abs=TOLERANCE)
        else:
            values = (changed(x[rows]) - shift) / factor
            assert_allclose(values, model(case.x[rows]), **close, err_msg="values")
        band = attempt([UNKNOWN_NOISE, NO_STATISTICS], model.interval, case.x[rows])
        if not intervals or band is None:
            continue
        if is_undetermined(model):
            assert is_undetermined(changed), "notes"
            assert_sound_band(changed, x[rows])
            assert_sound_band(model, case.x[rows])
        else:
            found = np.sort((np.array(changed.interval(x[rows])) - shift) / factor, axis=0)
            assert_allclose(found, band, **close, err_msg="bands")
            errors = changed.stderr_at(x[rows]) / abs(factor)
            assert_allclose(errors, model.stderr_at(case.x[rows]), **close, err_msg="stderr_at")


def is_undetermined(model):
    """Whether a parameter runs away. The band then depends on where the search left it."""
    return has_note(model, "undetermined")


def has_note(model, kind):
    return any(note.kind == kind for note in model.notes)


def assert_sound_band(model, x):
    """Check that the band surrounds the curve, and is neither empty nor unbounded."""
    lower, upper = model.interval(x)
    values = model(x)
    assert ((lower <= values) & (values <= upper)).all()
    # A step that separates successes from failures meets every point, and has no slope at any.
    assert (lower < upper).any() or model.r_squared == pytest.approx(1)
    if model.y_scale == "linear":  # a finite band on a scale may cross that scale's pole
        assert np.isfinite(upper - lower).all()


def rerun(case, **changes):
    return models_of(case.but(**changes).run())


@draws(1, MEASURED)
def test_units_of_y(entry, seed):
    random = generator(seed, entry, "units of y")
    case, result = draw_valid(random, entry)
    if case.options.get("y_scale") == "log":
        case = case.without("through_origin")
        result = case.run()
    factor = pick(random, [1e-9, 0.3, 1e3, 1e12])
    assert_same(case, result, rerun(case.with_y_times(factor)), factor=factor)


@draws(1, MEASURED, slow=0)
def test_sign_of_y(entry, seed):
    random = generator(seed, entry, "sign of y")
    case, result = draw_valid(random, entry, without=["y_scale"])
    if "/y" in case.options.get("weighting", ""):
        case = case.without("weighting")  # these weights are refused for negative y
        result = case.run()
    assert_same(case, result, rerun(case.with_y_times(-1)), factor=-1)


@draws(2, POLYNOMIALS)
def test_shift_of_y(entry, seed):
    random = generator(seed, entry, "shift of y")
    case, result = draw_valid(random, entry, without=ZERO_OF_Y)
    shift = pick(random, [-2, 273.15, 1e6])
    # Intervals may follow noise that grows with |y|, and so depend on its zero.
    assert_same(case, result, rerun(case, y=case.y + shift), shift=shift, intervals=False)


@draws(1, KINDS, slow=0)
def test_units_of_x(entry, seed):
    random = generator(seed, entry, "units of x")
    case, result = draw_valid(random, entry, without=[pick(random, ["x_scale", "through_origin"])])
    if "log(x + 1)" in str(case.options):
        pytest.skip("the formula fixes the unit of x")
    other = case.with_x_times(random.choice([1e-9, 0.3, 1e3, 1e12], case.x.shape[1:]))
    assert_same(case, result, rerun(other), other.x)


@draws(2, POLYNOMIALS)
def test_sign_of_x(entry, seed):
    random = generator(seed, entry, "sign of x")
    case, result = draw_valid(random, entry, without=["x_scale", "weighting", "folds"])
    signs = np.append(-1, random.choice([-1, 1], 2))[: case.x[0].size]
    other = case.with_x_times(signs.reshape(case.x.shape[1:]))
    assert_same(case, result, rerun(other), other.x)


@draws(2, POLYNOMIALS)
def test_shift_of_x(entry, seed):
    random = generator(seed, entry, "shift of x")
    case, result = draw_valid(random, entry, without=ZERO_OF_X)
    x = case.x + random.choice([-5, 273.15, 2459000], case.x.shape[1:])
    shifted = rerun(case, x=x)
    if any(getattr(model, "x_scale", None) == "log" for model in (*models_of(result), *shifted)):
        case = case.but(x_scale="linear")  # the default took a logarithm, which needs the zero
        result, shifted = case.run(), rerun(case, x=x)
    assert_same(case, result, shifted, x)


@draws(1, KINDS, slow=0)
def test_order_of_rows(entry, seed):
    random = generator(seed, entry, "rows")
    # Folds that the caller asks for may be dealt by row number.
    case, result = draw_valid(random, entry, without=["folds"])
    assert_same(case, result, rerun(case.at_rows(random.permutation(len(case.y)))))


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
    alone = [curve.run() for curve in split(case, "select_degree")]
    assert_same_choices(case, result, alone)


@seeds(8)
def test_groups_in_one_call(seed):
    case, result = draw_valid(generator(seed, "groups"), "select_groups")
    alone = [group.run() for group in split(case, "select_degree")]
    assert_same_choices(case, result, alone)


def split(case, entry):
    """Return a call of `entry` for each curve or group."""
    if "by" not in case.options:
        return [case.but(entry, y=y) for y in case.y.T]
    by = case.options["by"]
    return [case.at_rows(by == label).but(entry).without("by") for label in np.unique(by)]


@draws(1, ["fit_each", "fit_groups", "poisson", "trials", "condition"])
def test_formulas_in_one_call(entry, seed):
    random = generator(seed, entry, "together")
    case, result = draw_valid(random, entry)
    while case.entry == "fit_curve":
        case, result = draw_valid(random, entry)
    alone = [attempt(OF_FITS, curve.run) for curve in split(case, "fit_curve")]
    assert result.converged.tolist() == [model is not None for model in alone]
    assert_same(case, result, [model for model in alone if model is not None])


@draws(1, ["shared"])
def test_shared_curves_as_groups(entry, seed):
    random = generator(seed, "stacked")
    case, result = draw_valid(random, entry)
    while case.entry == "fit_groups":
        case, result = draw_valid(random, entry)
    count, curves = case.y.shape
    rows, by = np.tile(np.arange(count), curves), np.repeat(np.arange(curves), count)
    assert_same(
        case, result, rerun(case.at_rows(rows), entry="fit_groups", y=case.y.T.ravel(), by=by)
    )


@draws(2, ["listed"])
def test_models_in_a_list(entry, seed):
    case, result = draw_valid(generator(seed, "list"), entry)
    named = dict(zip(result.names, case.options["models"], strict=True))
    other = case.but(models=dict(reversed(named.items()))).run()
    # Two models that give the same curve tie, as a line does with a spline that is straight.
    assert_allclose(other.models[other.best](case.x), result.models[result.best](case.x), TOLERANCE)
    if other.best == result.best:
        assert_same(case, result, models_of(other))


@draws(1, ["trials"])
def test_failures_in_place_of_successes(entry, seed):
    case, result = draw_valid(generator(seed, "failures"), entry)
    f = FORMULA_TEXTS.get(case.options["f"], case.options["f"])
    failures = (case.options["trials"] - case.y.T).T
    assert_same(case, result, rerun(case, y=failures, f=f"1 - ({f})"), factor=-1, shift=1)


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


def test_counts_whose_final_weights_favour_another_valley():
    """Least squares bend this curve up, and the likelihood bends it down."""
    test_formulas_in_one_call("poisson", 5006)
