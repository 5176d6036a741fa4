"""A model outside polycv: as source code, in NumPy's form, and stored as JSON."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from polycv import InputError, NumericalError, PolycvError, Polynomial, fit
from tests import reference
from tests.spreads import sample

DRIVER = """
#include <stdio.h>
int main(void) { double x; while (scanf("%lf", &x) == 1) printf("%.17g\\n", (double)curve(x)); }
"""


@pytest.fixture(params=["timestamps", "dilutions", "tight clusters", "Filip", "constant"])
def fitted(request):
    if request.param == "Filip":
        x, y = reference.columns("nist-linear/Filip.csv")
        return x, fit(x, y, 10)
    x, y = sample(request.param.replace("constant", "uniform"), 60)
    return x, fit(x, y + 3, 0 if request.param == "constant" else 6)


def run_c(source, x, folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    (folder / "curve.c").write_text(source + DRIVER)
    subprocess.run(
        ["cc", "-Wall", "-Wextra", "-Werror", "-O2", "curve.c", "-lm"], cwd=folder, check=True
    )
    numbers = " ".join(map(repr, x.tolist()))
    return np.array(
        subprocess.check_output(folder / "a.out", input=numbers, text=True).split(), float
    )


def test_c(fitted, tmp_path):
    x, model = fitted
    assert_allclose(run_c(model.to_source("c", "curve"), x, tmp_path), model(x), rtol=1e-12)


@pytest.mark.parametrize("spread", ["uniform", "years", "timestamps"])
def test_c_in_float_reports_its_error(spread, tmp_path):
    x, y = sample(spread, 500)
    model = fit(x, y, 5)
    source = model.to_source("c", "curve", c_type="float")
    x = np.random.default_rng(0).uniform(x.min(), x.max(), 5000)
    claimed = float(re.search(r"rounding adds at most (\S+)\. ", source)[1])
    assert claimed / 5 < np.abs(run_c(source, x, tmp_path) - model(x)).max() < claimed * 1.2


def test_python(fitted):
    x, model = fitted
    exec(model.to_source("python"), names := {})
    assert_allclose(names["polynomial"](x), model(x), rtol=1e-12, strict=True)
    assert names["polynomial"](float(x[0])) == pytest.approx(model(x[0]), rel=1e-12)


def test_excel(fitted):
    x, model = fitted
    formula = model.to_source("excel", "B2")
    assert max(len(n.replace(".", "").lstrip("0")) for n in re.findall(r"[\d.]+", formula)) <= 15
    assert_allclose(eval(formula[1:].replace("^", "**"), {"B2": x}), model(x), rtol=1e-12)


def test_excel_reads_its_own_dates():
    hours = np.datetime64("2024-01-01T00") + np.arange(12).astype("timedelta64[h]")
    formula = fit(hours, np.arange(12.0) ** 2, 2).to_source("excel")
    assert eval(formula[1:].replace("^", "**"), {"A1": 45292.25}) == pytest.approx(36)


def test_source_of_huge_integers():
    t = 17 * 10**17 + np.arange(20)
    exec(fit(t, np.arange(20.0), 1).to_source("python"), names := {})
    assert names["polynomial"](int(t[7])) == pytest.approx(7)


@pytest.mark.parametrize(
    ("language", "name"),
    [
        ("c", "int"),
        ("c", "f(){}"),
        ("python", "lambda"),
        ("python", "a b"),
        ("excel", "1+A1"),
        ("c", 3),
    ],
)
def test_names_must_be_identifiers(language, name):
    with pytest.raises(InputError, match="identifier"):
        fit([0, 1], [0, 1], 1).to_source(language, name)


@pytest.mark.parametrize("spread", ["uniform", "years", "timestamps", "wavelengths"])
def test_numpy_form(spread):
    x, y = sample(spread, 60)
    model = fit(x, y, 7)
    assert_allclose(model.to_numpy()(x), model(x), atol=1e-13)


@pytest.mark.parametrize("spread", ["dilutions", "tight clusters"])
def test_numpy_form_refuses_what_it_cannot_hold(spread):
    with pytest.raises(NumericalError, match="to_source"):
        fit(*sample(spread, 60), 7).to_numpy()


def test_json_round_trip(fitted):
    x, model = fitted
    loaded = Polynomial.from_json(model.to_json())
    assert loaded == model
    assert_array_equal(loaded.interval(x, "prediction"), model.interval(x, "prediction"))


def test_format_one_still_opens():
    model = Polynomial.from_json((Path(__file__).parents[1] / "stored/format_1.json").read_text())
    assert model.formula == "mass = 1.1 + 1.9·t, where t is day in days since 2024-01-01"
    assert model.dropped == 1
    expected = 3 - 4.302653 * 0.7071068 * 1.1401754, 3 + 4.302653 * 0.7071068 * 1.1401754
    assert model.interval(np.datetime64("2024-01-02"), "prediction", sigma=2) == pytest.approx(
        expected
    )


def test_json_survives_reformatting():
    model = fit([0, 1, 2], [0, 1, 3], 1, through_origin=True)
    tidied = json.dumps(json.loads(model.to_json()), sort_keys=True)
    assert Polynomial.from_json(re.sub(r"\.0\b", "", tidied)) == model


def test_damaged_and_newer_json():
    text = fit([0, 1, 2], [0, 1, 3], 1).to_json()
    stored = json.loads(text)
    spoiled = [text[:-20], "", "[]", "{}", None]
    for key in stored:
        spoiled.append(json.dumps({k: v for k, v in stored.items() if k != key}))
        spoiled += [
            json.dumps(stored | {key: value})
            for value in (None, "x", [7.5], -1)
            if value != stored[key]
        ]
    for bad in spoiled:
        with pytest.raises(PolycvError, match=r"damaged|JSON itself"):
            Polynomial.from_json(bad)
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        Polynomial.from_json('{"format": 99}')


def test_an_excel_cell_may_be_on_another_sheet():
    model = fit([1, 2, 3], [2, 4, 7], 1)
    formula = model.to_source("excel", name="Data!$B$2")
    assert formula == model.to_source("excel").replace("A1", "Data!$B$2")
    with pytest.raises(InputError, match="a cell such as B2"):
        model.to_source("excel", name="Data!B2+1")


@pytest.mark.parametrize("name", ["'Sheet 1'!A1", "Données!A1", "my.name", "'it''s'!$B$2"])
def test_names_that_excel_takes(name):
    assert name in fit([1, 2, 3], [2, 4, 7], 1).to_source("excel", name=name)


@pytest.mark.parametrize("name", ["RC", "R1C1", "r2c", "'a'+'b'!A1"])
def test_names_that_excel_would_misread(name):
    with pytest.raises(InputError, match="a cell such as"):
        fit([1, 2, 3], [2, 4, 7], 1).to_source("excel", name=name)


def test_print_options_leave_c_literals_alone():
    model = fit([1, 2, 3], [2, 4, 7.3], 1)
    with np.printoptions(legacy="1.13"):
        altered = model.to_source("c", c_type="float")
    assert altered == model.to_source("c", c_type="float")


def test_a_tool_may_respell_the_numbers():
    model = fit([1, 2, 3], [2, 4, 7], 1)
    assert Polynomial.from_json(json.dumps(json.loads(model.to_json(), parse_int=float))) == model


def test_json_has_no_infinity():
    model = fit([1, 2, 3], [2e200, 4e200, 9e200], 1, sigma=1e-200)
    assert "Infinity" not in model.to_json()
    assert Polynomial.from_json(model.to_json()) == model


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_c_keeps_nanosecond_stamps_apart(tmp_path):
    stamps = 17 * 10**17 + 100 * np.arange(10)
    main = f'#include <stdio.h>\nint main(void) {{ printf("%.9f", polynomial({stamps[3]}LL)); }}'
    (tmp_path / "curve.c").write_text(fit(stamps, np.arange(10), 1).to_source("c") + main)
    subprocess.run(["cc", "-Wall", "-Werror", "curve.c"], cwd=tmp_path, check=True)
    assert float(subprocess.check_output(tmp_path / "a.out")) == 3


def test_a_plain_line_is_a_plain_excel_formula():
    line = fit([0.1, 0.3, 0.5, 0.6, 0.7, 0.9], [0.086, 0.269, 0.446, 0.538, 0.626, 0.782], 1)
    assert line.to_source("excel") == "=(A1-0.6)*0.876285714285714+0.530857142857143"
