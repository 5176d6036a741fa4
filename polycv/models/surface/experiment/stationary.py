"""Where a quadratic surface is level."""

from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.core.scales import Scale
from polycv.errors import InputError
from polycv.models.report import Report, Reported, show_columns
from polycv.models.surface.features import Features
from polycv.models.surface.fit import SurfaceFit
from polycv.models.surface.text import Expansion, name_term, variable_names

# Curvature below this share of the surface's variation is only rounding.
FLAT = 1e-10


@attrs.frozen(eq=False)
class StationaryPoint(Record, Reported):
    """The point at which a quadratic, a + bᵀx + xᵀBx, has no slope.

    Attributes
    ----------
    names, x : tuple of str, ndarray
        The columns that have powers, and the point's coordinate in each.
    value : float
        The surface there. Like x, it is for the first category, and a linear column's middle.
    kind : {"maximum", "minimum", "saddle"}
    eigenvalues, eigenvectors : ndarray
        The eigenvalues of B, highest first and on y's scale, and a column for each one's direction.
    inside : bool
        Whether x is within the range of every column.
    """

    names: tuple[str, ...]
    x: NDArray[Any]
    value: float
    kind: Literal["maximum", "minimum", "saddle"]
    eigenvalues: Floats
    eigenvectors: Floats
    inside: bool

    def _report(self) -> Report:
        table = show_columns({"column": np.array(self.names), "x": self.x})
        place = "within" if self.inside else "outside"
        eigenvalues = ", ".join(f"{value:.4g}" for value in self.eigenvalues)
        remarks = [f"It is {place} the range of the data. The eigenvalues are {eigenvalues}."]
        return Report(f"A {self.kind}, where the surface is {self.value:.6g}", table, remarks)


def find_stationary(
    fit: SurfaceFit, raw: Expansion, features: Features, y_scale: Scale
) -> StationaryPoint:
    """Take one Newton step from the reference row, which is exact for a quadratic."""
    curved = list(features.layout.curved)
    columns, variables = [features.columns[place] for place in curved], fit.basis.variables
    quadratic = [term for term in features.layout.terms_at(2) if term[-1] < len(curved)]
    if lost := [t for t in quadratic if t not in fit.basis.terms]:
        raise InputError(
            f"the rows cannot tell {name_term(lost[0], variable_names(features))} from the other "
            "terms, so they determine no stationary point; measure at more settings, such as "
            "axial points, or name a column that has no square in linear"
        )
    curvature = np.zeros((len(curved), len(curved)))
    for term in quadratic:
        curvature[term] = raw.coefficients[raw.terms.index(term)]
    curvature = curvature / 2 + curvature.T / 2
    # B is scaled to the columns' ranges, so that the test for flatness does not depend on units.
    units = 1 / variables.scales[: len(curved)]
    scaled = curvature * units * units[:, None]
    bends = np.linalg.eigvalsh(-scaled if y_scale.is_reversed else scaled)
    if not np.abs(bends).min() > FLAT * raw.variation:
        raise InputError(
            "the surface is straight in some direction, so it has no single stationary point; "
            "name that column in linear"
        )
    row = features.reference
    slope = np.concatenate([fit.slopes(row[:, None], variable) for variable in range(len(curved))])
    x = row[curved] - units * np.linalg.solve(scaled, slope * units) / 2
    row[curved] = x
    answers = [c.axis.answer(row[[place]])[0] for c, place in zip(columns, curved, strict=True)]
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    return StationaryPoint(
        tuple(column.name for column in columns),
        np.array(answers, dtype=object if any(c.axis.unit for c in columns) else np.float64),
        y_scale.back(fit(row[:, None])).item(),
        "maximum" if bends[-1] < 0 else "minimum" if bends[0] > 0 else "saddle",
        eigenvalues[::-1],
        eigenvectors[:, ::-1],
        all(c.low <= value <= c.high for c, value in zip(columns, x, strict=True)),
    )
