"""Stored JSON and each export give the model's values."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polycv
from tests.properties.cases import KINDS, attempt, draw_valid, draws, generator, models_of, rows_of
from tests.properties.refusals import NO_NUMPY_FORM, NO_SCIPY_FORM, OF_QUESTIONS, TOO_LONG_FOR_EXCEL

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")]

SPREADSHEET = {
    **{"EXP": np.exp, "LN": np.log, "SQRT": np.sqrt, "ABS": abs, "SIN": np.sin, "TANH": np.tanh},
    **{"IF": np.where, "MAX": np.maximum, "MIN": np.minimum, "PI": lambda: np.pi},
}


def in_python(model, columns, folder):
    exec(model.to_source("python", "f"), names := {})
    return names["f"](*columns)


def in_c(model, columns, folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    rows = (", ".join(map(repr, row)) for row in np.transpose(columns).tolist())
    prints = "".join(f'printf("%.17g ", f({row}));' for row in rows)
    program = f"{model.to_source('c', 'f')}\n#include <stdio.h>\nint main(void) {{ {prints} }}\n"
    (folder / "f.c").write_text(program)
    subprocess.run(["cc", "-Wall", "-Werror", "f.c", "-lm"], cwd=folder, check=True)
    return np.array(subprocess.check_output(folder / "a.out").split(), float)


def in_excel(model, columns, folder):
    formula = model.to_source("excel").removeprefix("=").replace("^", "**")
    cells = dict(zip(["A1", "B1", "C1"], columns, strict=False))
    # Both branches of an IF are worked out here, and only one in a spreadsheet.
    with np.errstate(all="ignore"):
        return eval(re.sub("(?<![<>])=", "==", formula), SPREADSHEET | cells)


def draw_model(entry, seed):
    case, result = draw_valid(generator(seed, entry, "export"), entry)
    return case, models_of(result)[0], case.x[rows_of(case, result)[0]]


@draws(3, KINDS, slow=0)
def test_source(entry, seed, tmp_path):
    case, model, x = draw_model(entry, seed)
    columns, values = x.reshape(len(x), -1).T, model(x).ravel()
    close = {"rtol": 1e-8, "atol": 1e-8 * np.ptp(case.y)}
    if isinstance(model, polycv.CurveFit):
        # A spreadsheet holds 15 digits of a parameter, and a huge one may cancel a huge offset.
        offsets = [model.parameters.get(name, 0) for name in ("c", "base", "offset")]
        close["atol"] += 1e-14 * np.abs(offsets).max()
    if (
        isinstance(model, polycv.Polynomial)
        and (form := attempt(NO_NUMPY_FORM, model.to_numpy)) is not None
    ):
        assert_allclose(form(columns[0]), values, **close)
    if (
        isinstance(model, polycv.Spline)
        and (form := attempt([NO_SCIPY_FORM], model.to_scipy)) is not None
    ):
        assert_allclose(form(columns[0]), values, **close)
    for run in in_python, in_excel, in_c:
        if (found := attempt([TOO_LONG_FOR_EXCEL], run, model, columns, tmp_path)) is not None:
            assert_allclose(found, values, **close, err_msg=run.__name__)


@draws(3, KINDS)
def test_json(entry, seed):
    case, model, x = draw_model(entry, seed)
    stored = type(model).from_json(model.to_json())
    assert stored == model
    assert stored.to_json() == model.to_json()
    assert (str(stored), stored.notes) == (str(model), model.notes)
    sigma = 0.1 if "sigma" in case.options else None
    questions = [
        lambda model: model(x),
        lambda model: getattr(model, "stderr", None),
        lambda model: model.stderr_at(x),
        lambda model: model.interval(x),
        lambda model: model.interval(x, "prediction", sigma=sigma),
        lambda model: str(model.table()),
    ]
    if not isinstance(model, polycv.Surface):
        questions += [
            lambda model: model.derivative().interval(x),
            lambda model: model.invert(case.y.flat[:3], sigma=sigma, outside="flag").upper,
            lambda model: str(model.limits()),
            lambda model: model.integral(x.min(), x.max()).value,
        ]
    if isinstance(model, polycv.CurveFit):
        questions.append(lambda model: model.derived(" + ".join(model.parameters)).stderr)
    for ask in questions:
        assert_array_equal(attempt(OF_QUESTIONS, ask, stored), attempt(OF_QUESTIONS, ask, model))
