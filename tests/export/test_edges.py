"""Exports at the edges: huge integers, NaN, overflow and old dates."""

import ast
import csv
import math
import operator
import shutil
import subprocess
from xml.sax.saxutils import escape
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from polycv import InputError, approximate, fit, fit_curve, fit_spline, fit_surface
from tests.export.test_export import run_c

X = np.linspace(0.5, 9, 12)
WIDE = [-1e6, -3000, -705, -90, 0, 1e-9, 0.3, 1, 30, 95, 400, 800, 805, 1507, 3000, 1e6]
POSITIVE = [x for x in WIDE if x >= 0]
# Formulas that reach a value through infinity or zero, their parameters, and the x to try.
STEEP = [
    ("logistic", [5, 1, 800], WIDE),
    ("gompertz", [5, 1, 800], WIDE),
    ("4pl", [1, 9, 30, 400], POSITIVE),
    ("4pl", [1, 9, 30, 250.5], POSITIVE),
    ("5pl", [9, 1, 30, 900, 1e-3], POSITIVE),
    ("gaussian", [2, 30, 0.1, 1], WIDE),
    ("a/(1+b*exp(-k*x))", [5, 1e9, 1], WIDE),
    ("a/(1+b*exp(-k*x))", [5, 1e-20, 0.49], WIDE),
    ("a/(1+10^((m-x)*h))", [5, 30, 2], WIDE),
    ("a/(1+(m/x)^h)", [5, 30, 300], POSITIVE),
    ("a*(1+exp(-k*x))^-v", [5, 1, 3], WIDE),
    ("a/(1+exp(-k*x))^v", [5, 1, 0.5], WIDE),
    ("a*exp(-k*x)/(1+exp(-k*x))^2", [5, 0.6], WIDE[2:]),
    ("a*(1-exp(-(x/s)^k))", [5, 30, 200], POSITIVE),
    ("a*x^3/(exp(k*x)-1)", [5, 1], POSITIVE[2:]),
    ("a/cosh(k*x)^2", [5, 1], WIDE),
    ("a*tanh(exp(k*x)) + erfc(exp(x)) + atan(-exp(x))", [5, 1], WIDE),
    ("min(a*exp(k*x), 7)", [5, 1], WIDE),
    ("IF(exp(k*x) < 9, a*x, IF(x >= 800, 1, 2))", [1, 5], WIDE),
]


def held(text, values):
    return fit_curve(text, X, X, ranges=[(value, value) for value in values])


def in_python(model, *x):
    exec(model.to_source("python", "f"), names := {})
    return names["f"](*x)


def in_excel(formula, x):
    """Evaluate as a spreadsheet does: one branch of an IF, and an error in place of infinity."""
    calls = {"LN": math.log, "ABS": abs, "MIN": min, "MAX": max}
    operators = {"Pow": math.pow, "Mult": operator.mul, "Div": operator.truediv}
    operators |= {"USub": operator.neg, "LtE": operator.le, "GtE": operator.ge}

    def do(op, *operands):
        name = type(op).__name__
        return (operators.get(name) or getattr(operator, name.lower()))(*map(value, operands))

    def value(node):
        match node:
            case ast.Call(ast.Name("IF"), [test, yes, no]):
                result = value(yes if value(test) else no)
            case ast.Call(ast.Name(name), operands):
                result = (calls.get(name) or getattr(math, name.lower()))(*map(value, operands))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                result = do(op, left, right)
            case ast.UnaryOp(op, operand):
                result = do(op, operand)
            case _:
                result = x if isinstance(node, ast.Name) else node.value
        assert math.isfinite(result)
        return result

    code = formula[1:].replace("^", "**").replace("A1=0", "A1==0")
    return value(ast.parse(code, mode="eval").body)


@pytest.mark.parametrize(("text", "values", "x"), STEEP)
def test_excel_reaches_a_plateau(text, values, x):
    curve = held(text, values)
    found = [in_excel(curve.to_source("excel"), each) for each in x]
    assert_allclose(found, curve(x), rtol=1e-10, atol=1e-40, equal_nan=False)


@pytest.mark.parametrize(("text", "x"), [("a*exp(x)", 800), ("a*exp(x)/(1+exp(x))", 800)])
def test_excel_has_no_number_where_the_model_has_none(text, x):
    curve = held(text, [2])
    assert not math.isfinite(curve(x))
    with pytest.raises(OverflowError):
        in_excel(curve.to_source("excel"), x)


@pytest.mark.parametrize("start", ["1850-01-01", "1900-02-28"])
def test_excel_is_refused_dates_before_march_1900(start):
    days = np.datetime64(start) + np.arange(12)
    for model in fit(days, X, 1), fit_surface({"day": days, "u": X**2}, X, 1):
        with pytest.raises(InputError, match="before March 1900"):
            model.to_source("excel")
    line = fit(np.datetime64("1900-03-01") + np.arange(12), np.arange(12), 1)
    assert in_excel(line.to_source("excel"), 61) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        (np.uint64, 17 * 10**17),
        (np.uint64, 2**63 - 700),
        (np.uint64, 2**64 - 10**4),
        (np.int64, 17 * 10**17),
        (np.int64, -17 * 10**17),
    ],
)
def test_python_takes_the_stamps_that_were_fitted(kind, start):
    stamps = kind(start) + 101 * np.arange(12, dtype=kind)
    for model in fit(stamps, X**2, 2), fit_spline(stamps, X**2):
        for given in stamps, pd.Series(stamps), stamps[0], int(stamps[0]):
            assert_allclose(in_python(model, given), model(given), rtol=1e-12)


def test_python_widens_narrow_floats():
    model = fit(X + 2000, np.sin(X), 6)
    narrow = (X + 2000).astype(np.float32)
    assert_allclose(in_python(model, narrow), model(narrow), rtol=1e-12)


@pytest.mark.parametrize(
    "make",
    [
        lambda: held("a*max(x-b,0)+c", [2, 3, 1]),
        lambda: held("a*min(1,log(x)) + max(sqrt(x),2)", [2]),
        lambda: held("IF(x<3,a,b)", [2, 3]),
        lambda: held("a*x^b", [2, 0]),
        lambda: fit(X, X**2, 1, y_scale="sqrt", x_scale="sqrt"),
        lambda: fit_spline(X, np.sin(X)),
    ],
)
def test_nan_stays_nan(make, tmp_path):
    model = make()
    x = np.array([np.nan, 1, 5] if model.x_scale == "sqrt" else [np.nan, -1, 1, 5])
    assert math.isnan(model(x)[0])
    assert_allclose(in_python(model, x), model(x))
    for c_type in "double", "float":
        source = model.to_source("c", "curve", c_type=c_type)
        assert_allclose(run_c(source, x, tmp_path), model(x), rtol=1e-5)


def test_a_gap_in_an_unused_column_is_nan():
    level = fit_surface(np.column_stack((X, X**2)), X, 0)
    assert math.isnan(in_python(level, 1.0, math.nan))


def spreadsheet_cases():
    """Yield a model, its cells as rows, and its values there."""
    for text, values, x in STEEP:
        curve = held(text, values)
        yield curve, np.transpose([x]), curve(x)
    y = 3 + np.sin(X / 2)
    curves = [fit(X, y, 6), fit_spline(X, y), approximate(X, y, max_error=1e-6)]
    for scale in "log", "sqrt", "reciprocal":
        curves += [fit(X, y, 3, x_scale=scale), fit(X, y, 3, y_scale=scale)]
    for curve in curves:
        yield curve, X[:, None], curve(X)
    for start, unit in ("1900-03-01", "D"), ("2024-02-27", "h"):
        dates = np.datetime64(start) + np.arange(12).astype(f"m8[{unit}]") * 7
        yield fit(dates, y, 3), dates.astype("M8[s]")[:, None], fit(dates, y, 3)(dates)
    columns = {"u": X, "v": np.cos(X), "kind": ["a", "b"] * 6}
    surface = fit_surface(columns, y, 2)
    yield surface, np.column_stack((X, np.cos(X), np.arange(12) % 2)), surface(columns)


def sheet_row(model, inputs, number):
    names = [f"{letter}{number}" for letter in "BCD"[: len(inputs)]]
    kind = "d" if inputs.dtype.kind == "M" else "n"
    cells = "".join(f'<c t="{kind}"><v>{value}</v></c>' for value in inputs)
    return f"<row><c><f>{escape(model.to_source('excel', names)[1:])}</f></c>{cells}</row>"


def in_libreoffice(cases, folder):
    """Write each (model, cells) as a row of an Excel workbook, and return the results as text."""
    rows = "".join(sheet_row(*case[:2], number) for number, case in enumerate(cases, start=1))
    schemas = "http://schemas.openxmlformats.org"
    main = f'xmlns="{schemas}/spreadsheetml/2006/main"'
    links = f"{schemas}/officeDocument/2006/relationships"

    def link(kind, target):
        return (
            f'<Relationships xmlns="{schemas}/package/2006/relationships">'
            f'<Relationship Id="r" Type="{links}/{kind}" Target="{target}"/></Relationships>'
        )

    parts = {
        "[Content_Types].xml": f'<Types xmlns="{schemas}/package/2006/content-types">'
        '<Override PartName="/xl/workbook.xml" ContentType="application/'
        'vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"/></Types>',
        "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": link("worksheet", "sheet.xml"),
        "xl/workbook.xml": f'<workbook {main} xmlns:r="{links}">'
        '<sheets><sheet name="s" sheetId="1" r:id="r"/></sheets></workbook>',
        "xl/sheet.xml": f"<worksheet {main}><sheetData>{rows}</sheetData></worksheet>",
    }
    with ZipFile(folder / "book.xlsx", "w") as book:
        for name, text in parts.items():
            book.writestr(name, text)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", "book.xlsx"]
    subprocess.run(command, cwd=folder, check=True, timeout=120)
    return [row[0] for row in csv.reader((folder / "book.csv").read_text().splitlines())]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_in_libreoffice(tmp_path):
    cases = [
        (model, *row) for model, *rows in spreadsheet_cases() for row in zip(*rows, strict=True)
    ]
    wrong = [
        (model, x, text, expected)
        for (model, x, expected), text in zip(cases, in_libreoffice(cases, tmp_path), strict=True)
        if text[0] in "#E" or float(text) != pytest.approx(expected, rel=1e-9, abs=1e-14)
    ]
    assert not wrong
