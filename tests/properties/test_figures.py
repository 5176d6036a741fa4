"""The figures that a model works out agree with its curve, its band and its table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from tests.properties.cases import (
    KINDS,
    SURFACES,
    attempt,
    draw_valid,
    draws,
    generator,
    models_of,
    pick,
    rows_of,
)
from tests.properties.refusals import OF_QUESTIONS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")]


@draws(1, [kind for kind in KINDS if kind not in SURFACES], slow=0)
def test_an_integral_is_the_area_under_the_curve(entry, seed):
    case, result = draw_valid(generator(seed, entry, "area"), entry)
    model, x = models_of(result)[0], np.unique(case.x[rows_of(case, result)[0]])
    area = attempt(OF_QUESTIONS, model.integral, x[0], x[-1])
    if area is None:
        return
    expected, error = quad(model, x[0], x[-1], points=x[1:-1], limit=1000, full_output=True)[:2]
    size = np.ptp(x) * abs(model(x)).max()
    assert area.value == pytest.approx(expected, abs=1e-6 * size + error)
    assert model.integral(x[-1], x[0]).value == pytest.approx(-area.value)


@draws(2, ["fit_curve", "formula_sigma_x", "poisson", "trials", "condition", "shared"], slow=0)
def test_a_derived_parameter_is_its_row_of_the_table(entry, seed):
    random = generator(seed, entry, "derived")
    model = models_of(draw_valid(random, entry)[1])[0]
    row, name = pick(random, enumerate(model.parameters))
    table = attempt(OF_QUESTIONS, model.table)
    if table is None:
        return
    found = model.derived(f"-2 * {name}")
    assert found.value == -2 * model.parameters[name]
    assert found.stderr == pytest.approx(2 * model.stderr[name], rel=1e-4)
    if np.inf in model.stderr.values():
        return  # a parameter runs away, and each profile follows it until float64 gives out
    limits = np.array([table["lower"][row], table["upper"][row]])
    # Only a parameter is known to have a range, which for a ready-made formula starts at zero.
    is_uncut = limits != 0
    own = np.array([found.upper, found.lower]) / -2
    # A profile is followed to a small share of the standard error.
    assert_allclose(own[is_uncut], limits[is_uncut], rtol=1e-3, atol=1e-2 * model.stderr[name])


@draws(3, ["monotone"])
def test_a_monotone_curve_never_turns(entry, seed):
    case, result = draw_valid(generator(seed, "turns"), entry)
    values = models_of(result)[0](np.linspace(case.x.min(), case.x.max(), 1001))
    sign = 1 if case.options["monotone"] == "increasing" else -1
    steps = np.diff(values[np.isfinite(values)])
    assert (sign * steps >= -1e-9 * np.ptp(case.y)).all()


@draws(3, ["approximate"])
def test_an_approximation_has_the_error_that_it_states(entry, seed):
    case, model = draw_valid(generator(seed, "error"), entry)
    errors = abs(model(case.x) - case.y) / (abs(case.y) if "relative" in case.options else 1)
    assert errors.max() == pytest.approx(model.max_error, rel=1e-6, abs=1e-12)
    assert errors.max() <= case.options.get("max_error", np.inf)
    if "max_error" in case.options and model.degree:
        lower = case.without("max_error").but(degree=model.degree - 1).run()
        assert lower.max_error > case.options["max_error"]
