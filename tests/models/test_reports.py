"""What goes into a lab report: printed models, limits of detection, and plots."""

import numpy as np
import pytest
from scipy import stats

import polycv
from polycv import InputError, fit, fit_curve, select_degree

X = np.arange(1.0, 13)
Y = 2 * X + np.random.default_rng(0).normal(0, 0.4, 12)


def printed_rows(model):
    return [line.split() for line in str(model).split("\n\n")[1].splitlines()[1:]]


def test_a_polynomial_lists_its_coefficients_with_their_errors():
    model = fit(X, Y, 2)
    terms, values, errors = zip(*printed_rows(model), strict=True)
    assert terms == ("1", "x", "x^2")
    assert list(map(float, values)) == pytest.approx(model.coefficients, rel=1e-7)
    assert list(map(float, errors)) == pytest.approx(model.stderr, rel=5e-3)


def test_the_printed_coefficients_of_years_rebuild_the_curve():
    model = fit(X + 2000, Y, 3)
    rebuilt = np.polynomial.polynomial.polyval(X + 2000, [float(r[1]) for r in printed_rows(model)])
    assert rebuilt == pytest.approx(model(X + 2000), abs=1e-3)


def test_an_absolute_sigma_gives_chi_squared_in_place_of_r_squared():
    model = fit(X, Y, 1, sigma=0.4, absolute_sigma=True)
    p = stats.chi2.sf(model.sse, 10)
    assert f"chi-squared {model.sse:.5g}, 10 degrees of freedom, p = {p:.2g}" in str(model)
    assert "R^2" not in str(model)


@pytest.mark.parametrize("sign", [1, -1])
def test_readings_below_the_limits_are_marked(sign):
    model = fit(X, sign * Y, 1)
    limits = model.limits()
    x = [-3, limits.detection / 2, (limits.detection + limits.quantification) / 2, 8]
    found = model.invert(model(x), limits=limits)
    assert found.status.tolist() == ["<LOD", "<LOD", "<LOQ", "ok"]
    assert found.x == pytest.approx(x)
    with pytest.raises(InputError, match="no solution"):
        model.invert(model([-3, 40]), limits=limits)


def test_a_reading_beyond_the_blank_of_a_plateau_is_not_detected():
    y = 1 + 20 * X**2 / (16 + X**2) + (Y - 2 * X) / 4
    curve = fit_curve("c + a * x^2 / (k + x^2)", X, y)
    assert curve.invert(0.0, within=(0, 12), limits=curve.limits()).status == "<LOD"


def test_small_records_print_as_text():
    assert str(polycv.Limits(1, 2, 3.5)).splitlines()[-1].split() == ["quantification", "3.5"]
    found = polycv.grid_search(lambda p: (p[0] - 9) ** 2, [(0, 2)], 5)
    assert "p[0] = 2 (on an edge)" in str(found)
    assert "Profile limits" in str(fit_curve("k*x", X, Y).derived("1/k"))


def test_a_plot_has_error_bars_in_x_and_y():
    [axes] = polycv.plot(select_degree(X, Y, [1], sigma=0.4, sigma_x=0.1), panel="fit").axes
    up, across = (np.ptp(bars.get_xydata().reshape(-1, 3, 2)[:, :2], 1) for bars in axes.lines[:2])
    assert (across[:, 0], up[:, 1]) == (pytest.approx(0.2), pytest.approx(0.8))


def test_axes_and_residuals_are_on_the_fits_scales():
    result = select_degree(X, np.exp(Y / 5), [1], y_scale="log")
    _, curve, residuals = polycv.plot(result).axes
    assert (curve.get_yscale(), residuals.get_ylabel()) == ("log", "residual in log(y)")
    drawn = np.sort(residuals.lines[0].get_ydata())
    assert drawn == pytest.approx(np.sort(Y / 5 - np.log(result.fitted)))


def test_noted_outliers_are_ringed_and_the_bands_named():
    x = np.arange(30.0)
    y = x + np.random.default_rng(0).normal(0, 0.5, 30) + 20 * (x == 11)
    result = select_degree(x, y)
    assert result.notes[0].rows == (11,)
    assert polycv.Polynomial.from_json(result.model.to_json()).notes == result.notes
    [axes] = polycv.plot(result, panel="fit").axes
    assert axes.lines[1].get_xdata().tolist() == [11]
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert names == ["outlier", "95% prediction", "95% confidence"]


def test_times_are_printed_in_units_that_suit_them():
    hours = np.arange(1, 13).astype("timedelta64[h]")
    found = fit(hours, Y, 1).invert([fit(X, Y, 1)(2.5), np.nan], outside="flag")
    assert " 2.5 hours " in str(found)
    assert " NaT " in str(found)
    assert "seconds" not in str(found)
    peak = polycv.fit_surface({"soak": hours}, -((X - 4.25) ** 2), 2)
    assert "4.25 hours" in str(peak.optimum())
    assert "4.25 hours" in str(peak.stationary_point())
    rising = polycv.fit_surface({"day": np.datetime64("2024-01-01") + 24 * hours}, Y, 1)
    assert "2024-01-13 (edge)" in str(rising.optimum())
