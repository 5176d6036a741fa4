"""Slices through a surface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from polycv import InputError, InputTypeError, fit, fit_surface, plot, select_surface

TABLE = pd.DataFrame(np.random.default_rng(0).uniform(size=(60, 3)), columns=list("abc"))
TABLE["kind"] = ["u", "v"] * 30
Y = (TABLE.kind == "v") + TABLE.b - (TABLE.a - 0.3) ** 2 - (TABLE.c - 0.6) ** 2


def star(axes):
    [line] = [line for line in axes.lines if line.get_marker() == "*"]
    return line.get_xydata()[0]


@pytest.mark.parametrize(("sign", "kind"), [(1, "maximum"), (-1, "minimum")])
def test_contours_mark_the_optimum(sign, kind):
    axes = plot(select_surface(TABLE, sign * Y), columns=("c", "a"), panel="fit").axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("c", "a")
    assert_allclose(star(axes), [0.6, 0.3], atol=1e-6)
    assert kind in axes.get_legend().get_texts()[0].get_text()


def test_each_category_has_a_curve():
    surface = fit_surface(TABLE[["kind", "a"]], Y, 2)
    [axes] = plot(surface).axes
    curves = [line for line in axes.lines if line.get_linestyle() == "-"]
    for kind, curve in zip("uv", curves, strict=True):
        assert_allclose(curve.get_ydata(), surface({"a": curve.get_xdata(), "kind": kind}))
    assert star(axes)[1] == pytest.approx(surface.optimum().value, abs=1e-4)


@pytest.mark.parametrize("columns", [("a", "a"), ("a", "b", "c"), ("a", "z"), ()])
def test_bad_columns(columns):
    with pytest.raises(InputError, match="columns"):
        plot(fit_surface(TABLE, Y, 1), columns=columns)


def test_a_curve_has_no_slices():
    with pytest.raises(InputTypeError, match="slice of a surface"):
        plot(fit(TABLE.a, Y, 1), columns="a")
