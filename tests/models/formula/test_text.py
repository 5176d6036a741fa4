"""Formulas as text are arithmetic, and nothing else."""

import math

import pytest

from polycv import ConvergenceError, InputError, fit_curve
from polycv.models.formula.text import parse


@pytest.mark.parametrize(
    ("text", "names", "value"),
    [
        ("y = b * x^2 + a", ("b", "a"), 2 * 9 + 3),
        ("-x**a", ("a",), -9),
        ("a^x^2", ("a",), 2**9),
        ("a * e^x", ("a",), 2 * math.exp(3)),
        ("a + e * x", ("a", "e"), 2 + 3 * 3),
        ("max(τ, x) + ln(pi) + 1e-3", ("τ",), 3 + math.log(math.pi) + 1e-3),
    ],
)
def test_meaning(text, names, value):
    formula = parse(text)
    assert formula.names == names
    assert formula(3.0, *[2.0, 3.0][: len(names)]) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * np.exp(x)", "character 5: only numbers"),
        ("a^2 * open(x)", "character 7: open is none of"),
        ("a * x[0]", "character 6"),
        ("a * x # b", "character 7"),
        ("a if x else b", "only numbers"),
        ("2x + a", "write . for each product"),
        ("a * (x", "character 5"),
        ("exp * x", "exp is a function"),
        ("a * exp(x, 2)", "takes 1"),
        ("a * x + 1j", "only numbers"),
        ("a * exp(-t)", "has no x"),
        ("2 * x", "no parameters"),
        ("4-pl", "'4pl'"),
        ("-" * 500 + "a*x", "nests"),
        ("(" * 900 + "a*x" + ")" * 900, "nest"),
        ("a+" * 5000 + "x", "limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_point_at_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        fit_curve(text, [1, 2, 3], [1, 2, 3])


def test_huge_powers_are_floats():
    with pytest.raises(ConvergenceError, match="NaN or infinite"):
        fit_curve("a * x + 9^9^9^9", [1, 2, 3], [1, 2, 3])
