"""What the results of many curves share, on Selections."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from polycv import InputError, select_degree, select_each, select_groups

X = np.linspace(0, 4, 15)
RANDOM = np.random.default_rng(0)
SIGMA = RANDOM.uniform(0.05, 0.4, (15, 2, 6))
CUBE = X[:, None, None] ** np.arange(1, 3)[:, None] + SIGMA * RANDOM.normal(size=SIGMA.shape)


def labelled(values):
    coordinates = {"time": X, "row": ["a", "b"], "lat": (("row", "col"), np.ones((2, 6)))}
    return xr.DataArray(values, coordinates, ("time", "row", "col"))


def test_new_x_gives_each_curves_own_prediction_in_the_layout_of_y():
    result = select_each(X, np.moveaxis(CUBE, 0, 1), axis=1)
    assert result([1.0, 9.0, np.nan]).shape == (2, 3, 6)
    assert result([1.0, 9.0])[1, :, 4] == pytest.approx(result[1, 4].model([1.0, 9.0]))
    assert result(2.0).shape == (2, 6)
    assert result(X) == pytest.approx(result.fitted)


def test_groups_predict_as_columns_and_a_failed_one_gives_nan():
    x, y = [0, 1, 2, 3, 0, 1, 2, 3, 0], [0, 1, 2, 3, 5, 5, 5, 5, np.nan]
    values = select_groups(x, y, list("aaaabbbbc"), missing="drop")([10, 20])
    np.testing.assert_allclose(values, [[10, 5, np.nan], [20, 5, np.nan]])


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_each_curve_may_have_its_own_sigma(missing):
    sigma = SIGMA.copy()
    sigma[3, 1, 2] = np.nan if missing == "drop" else 1.0
    turned = labelled(sigma).transpose("col", "time", "row")
    for given, table in (sigma, CUBE), (turned, labelled(CUBE)):
        result = select_each(X, table, sigma=given, missing=missing)
        own = select_degree(X, CUBE[:, 1, 2], sigma=sigma[:, 1, 2], missing=missing)
        assert result[1, 2].model.coefficients == pytest.approx(own.model.coefficients)
        assert result[1, 2].model.stderr == pytest.approx(own.model.stderr)


def test_a_sigma_that_does_not_match_y_is_refused():
    frame = pd.DataFrame(CUBE[:, :, 0], columns=["a", "b"])
    with pytest.raises(InputError, match="different columns"):
        select_each(X, frame, sigma=frame[["b", "a"]].abs())
    with pytest.raises(InputError, match=r"sigma has shape \(15, 3\)"):
        select_each(X, frame, sigma=np.ones((15, 3)))
    with pytest.raises(InputError, match=r"curve 'b' of Y: sigma at row 0 is 0"):
        select_each(X, frame, sigma=np.ones((15, 2)) * [1, 0])


def test_xarray_gets_its_own_dimensions_back():
    cube = labelled(CUBE)
    result = select_each(cube.time, cube)
    found = result.to_xarray()
    assert found["degree"].dims == ("row", "col")
    assert set(found.coords) == {"row", "lat", "power", "candidate"}
    slope = found["coefficients"].sel(row="a", power=1)
    assert slope.values == pytest.approx(result.coefficients[0, :, 1])


def test_columns_and_groups_lie_along_curve():
    frame = pd.DataFrame(CUBE[:, :, 0], columns=["line", "parabola"])
    assert select_each(X, frame).to_xarray()["degree"].sel(curve="parabola") == 2


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": np.linspace(0.1, 0.4, 40)},
        {"sigma": 0.1, "absolute_sigma": True},
        {"through_origin": True},
        {"y_scale": "log", "x_scale": "sqrt"},
        {"weighting": "even"},
        {"loss": "huber"},
    ],
    ids=lambda options: ",".join(options),
)
def test_standard_errors_and_limits_are_each_curves_own(options, gaps):
    random, t = np.random.default_rng(1), np.linspace(0, 1, 40)
    noise = random.normal(0, 0.1, (40, 12))
    noise[:, :3] *= np.exp(3 * t[:, None] - 2)  # uneven
    noise[:, 3:6] = noise[:, 3:6].cumsum(axis=0) / 2  # correlated
    table = 5 + t[:, None] ** (np.arange(12) % 3) + noise
    if gaps:
        table[random.integers(1, 39, 12), np.arange(12)] = np.nan
    result = select_each(1980 + 40 * t, table, range(1, 4), missing="drop", **options)
    for curve, own in enumerate(result):
        used, columns = slice(own.degree + 1), own.model.table()
        assert result.stderr[curve, used] == pytest.approx(own.model.stderr, rel=1e-7)
        assert result.lower[curve, used] == pytest.approx(columns["lower"], rel=1e-6)
        assert result.upper[curve, used] == pytest.approx(columns["upper"], rel=1e-6)
        assert not result.stderr[curve, own.degree + 1 :].any()
    assert result.table()["c1_stderr"].tolist() == result.stderr[:, 1].tolist()


def test_a_curve_with_no_fit_has_no_standard_errors():
    table = np.column_stack((CUBE[:, 0, :3], np.full(15, np.nan)))
    errors = select_each(X, table, missing="drop").to_xarray()["stderr"]
    assert np.isnan(errors).all("power").values.tolist() == [False, False, False, True]
