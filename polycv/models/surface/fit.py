"""A fitted surface in the caller's units of y, and its stored form."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from polycv.core.arrays import Floats, blocks, product_rows
from polycv.core.lstsq.fit import FullFactor
from polycv.core.lstsq.uncertainty import unit_errors
from polycv.core.noise.error_norms import ErrorNorms
from polycv.core.record import Record
from polycv.models import storage
from polycv.models.info import FitContext
from polycv.models.storage import Body, floats
from polycv.models.surface.basis import BasisStep, SurfaceBasis, Variables
from polycv.models.surface.features import Feature, Features


@attrs.frozen(eq=False)
class SurfaceFit(Record):
    """`coefficients` for a basis, with the statistics of any least-squares fit."""

    basis: SurfaceBasis
    coefficients: Floats
    root: Floats
    residual_norm: float
    total_norm: float
    count: int

    @property
    def dof(self) -> int:
        return self.count - len(self.coefficients)

    def __call__(self, x: Floats) -> Floats:
        return self._combine(self.basis.columns, x)

    def slopes(self, x: Floats, variable: int) -> Floats:
        """Return the derivatives by one variable."""
        return self._combine(lambda rows: self.basis.slopes(rows, variable), x)

    def averaging(self, shares: Floats) -> "SurfaceFit":
        """Return the fit that takes an unseen category for a mixture, in these `shares`."""
        variables = attrs.evolve(self.basis.variables, shares=shares)
        return attrs.evolve(self, basis=attrs.evolve(self.basis, variables=variables))

    def linearise(self, x: Floats) -> tuple[Floats, Floats]:
        columns = self.basis.columns(x)
        values = self.coefficients @ columns
        values[np.isnan(np.atleast_2d(x)).any(axis=0)] = np.nan
        return values, columns

    @np.errstate(all="ignore")
    def _combine(self, columns: Callable[[Floats], Floats], x: Floats) -> Floats:
        values = np.empty(x.shape[-1])
        for block in blocks(len(values), product_rows(len(self.coefficients))):
            values[block] = self.coefficients @ columns(x[..., block])
        values[np.isnan(np.atleast_2d(x)).any(axis=0)] = np.nan
        return values


@attrs.frozen(eq=False)
class NextDegree(Record):
    """The next degree's orthogonal terms, held as the columns of the covariance root of `terms`."""

    terms: SurfaceFit

    def __call__(self, x: Floats) -> Floats:
        """Return the root of the sum of their squares."""
        return unit_errors(self.terms, x, None)[1]


@np.errstate(all="ignore")
def next_degree(wider: FullFactor, fit: SurfaceFit) -> NextDegree | None:
    """Return the terms of the degree after the fit's, shrunk by 1 - 1/F for their F statistic.

    Each gets an equal share of their sum of squares. Their own shares would depend on the order in
    which they were orthogonalised, and so on the order of the columns.
    """
    basis = wider.design.basis_as(SurfaceBasis)
    degree = fit.basis.degree
    if basis.degree <= degree or basis.up_to(degree).terms != fit.basis.terms:
        return None
    start, stop = basis.width(degree), basis.width(degree + 1)
    before, after = wider.squares([start, stop])[0]
    signal = (before - after) / (stop - start) - after / max(fit.count - stop, 1)
    if not 0 < signal < math.inf:
        return None
    size = math.sqrt(signal) * wider.design.extent.unit.item()
    root = wider.stack.inverse[0, :stop, start:stop] * size
    terms = SurfaceFit(basis.up_to(degree + 1), np.zeros(stop), root, 0.0, 0.0, fit.count)
    return NextDegree(terms)


def write_surface(fit: SurfaceFit, context: FitContext, features: Features) -> Body:
    """Store a surface, with what it remembers of its columns."""
    omitted = context.allowance.omitted
    terms = _write_fit(omitted.terms) if isinstance(omitted, NextDegree) else None
    norms = context.error_norms
    body = storage.write_context(context, terms) | _write_fit(fit) | _write_features(features)
    return body | {"error_norms": norms and attrs.asdict(norms)}


def read_stored_surface(body: Body) -> tuple[SurfaceFit, FitContext, Features]:
    """Undo `write_surface`."""
    features = _read_features(body)
    context = storage.read_context(body, lambda terms: NextDegree(_read_fit(terms)))
    if stored := body.get("error_norms"):
        held_out = stored["held_out"] and float(stored["held_out"])
        norms = ErrorNorms(int(stored["levels"]), float(stored["pure"]), held_out)
        context = attrs.evolve(context, error_norms=norms)
    return _read_fit(body), context, features


def _write_features(features: Features) -> Body:
    columns = [
        attrs.asdict(column, filter=attrs.filters.exclude("axis")) | storage.write_axis(column.axis)
        for column in features.columns
    ]
    return {
        "features": columns,
        "named": features.are_named,
        "interactions": features.interactions,
        "sloped": features.sloped,
        "crossed": features.crossed,
    }


def _read_features(body: Body) -> Features:
    columns = tuple(
        Feature(
            column["name"],
            storage.read_axis(column),
            column["categories"] and tuple(column["categories"]),
            column["is_linear"],
            column["low"],
            column["high"],
            tuple(map(int, column.get("counts", ()))),
            column.get("has_inner_values", False),
        )
        for column in body["features"]
    )
    sloped = tuple(map(int, body.get("sloped", ())))
    crossed = tuple(map(int, body.get("crossed", ())))
    return Features(columns, body["named"], body["interactions"], sloped, crossed)


def _write_fit(fit: SurfaceFit) -> Body:
    return {
        "basis": attrs.asdict(fit.basis),
        "values": fit.coefficients,
        **storage.write_statistics(fit),
    }


def _read_fit(body: Body) -> SurfaceFit:
    stored, variables = body["basis"], body["basis"]["variables"]
    basis = SurfaceBasis(
        Variables(
            np.array(variables["columns"], np.intp),
            np.array(variables["categories"], np.intp),
            floats(variables["centres"]),
            floats(variables["scales"]),
        ),
        tuple(map(_read_step, stored["steps"])),
        np.array(stored["outputs"], np.intp),
        tuple(tuple(map(int, term)) for term in stored["terms"]),
        tuple(map(int, stored["widths"])),
        tuple(map(float, stored.get("bulk_limits", ()))),
    )
    return SurfaceFit(basis, floats(body["values"]), *storage.read_statistics(body))


def _read_step(step: Body) -> BasisStep:
    variable, less = step["variable"], step["less"]
    variable = None if variable is None else int(variable)
    return BasisStep(variable, int(step["parent"]), less and floats(less), step["scale"])
