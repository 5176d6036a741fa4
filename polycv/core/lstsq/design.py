"""The coordinates in which a least-squares problem is well conditioned, and how to choose them."""

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.polynomial.basis import NewtonBasis, leja

# This many rows show the shape of x well enough to place the nodes.
SAMPLE = 2000


@attrs.frozen(eq=False)
class Design:
    """A basis for x, with a centre and a unit for y. `centre` is in that unit, one per curve.

    `width` counts the fitted columns. A fit through the origin drops the constant one.
    """

    basis: NewtonBasis
    centre: Floats
    extent: Extent
    through_origin: bool
    width: int = attrs.field(init=False)

    @width.default
    def _count_columns(self) -> int:
        return self.basis.degree + 1 - self.through_origin

    def narrowed(self, degree: int) -> "Design":
        """Return the frame of the columns up to `degree`."""
        basis = NewtonBasis(self.basis.nodes[:degree], self.basis.scales[:degree])
        return Design(basis, self.centre, self.extent, self.through_origin)

    def matrix(self, data: Dataset, rows: Indexes | slice) -> Floats:
        """Return the weighted columns [basis | y] at `rows`, as an array (columns, rows)."""
        if isinstance(rows, slice):
            x, y = data.x[rows], data.y[:, rows]
        else:
            rows = rows.astype(np.intp, copy=False)
            x, y = data.x.take(rows), data.y.take(rows, axis=1)
        weights = 1.0 if data.sigma is None else self.extent.least_sigma / data.sigma[rows]
        split = self.basis.degree + 1
        design = np.empty((split + len(y), len(x)))
        self.basis.columns(x, weights, out=design[:split])
        targets = np.divide(y, self.extent.unit[:, None], out=design[split:])
        targets -= self.centre[:, None]
        if data.sigma is not None:
            targets *= weights
        return design[self.through_origin :]


@attrs.define
class TooFewDistinctX(Exception):
    """The training rows of `fold`, or all rows if that is None, support only degree `highest`."""

    highest: int
    fold: int | None

    def explain(self, degree: int, through_origin: bool) -> str:
        """Say why `degree` cannot be fitted, and what can."""
        needed, found = degree + 1 - through_origin, self.highest + 1 - through_origin
        values = "nonzero x values" if through_origin else "x values"
        remedy = f"use degrees up to {self.highest}" if found else "fit with an intercept"
        if self.fold is None:
            where = f"the data has only {found}; {remedy}"
        else:
            where = f"only {found} remain when fold {self.fold} is held out; {remedy}"
            where += ", or folds that train on more of the data"
        return f"degree {degree} needs {needed} distinct {values}, but {where}"


def choose_frame(
    sample: Dataset, extent: Extent, degree: int, through_origin: bool, fold: int | None = None
) -> Design:
    """Return a frame with nodes from `sample`, which stands for the training rows of `fold`."""
    basis, picks = leja(sample.x, _weights(sample, slice(None)), degree, through_origin)
    if basis.degree < degree:
        raise TooFewDistinctX(basis.degree, fold)
    # No row is heavier than the first node's, so centring cannot enlarge the weighted y much.
    centre = np.zeros(len(sample.y)) if through_origin else sample.y[:, picks[0]] / extent.unit
    return Design(basis, centre, extent, through_origin)


def shortlist(data: Dataset, rows: Indexes, degree: int, through_origin: bool) -> Indexes:
    """Return the few of `rows` that could serve as nodes: those of each block, then of the winners.

    This is tournament pivoting, so the shortlists of separate parts can be joined and cut again.
    """
    winners = []
    for block in blocks(len(rows)):
        heat = rows[block].astype(np.intp)
        _, picks = leja(data.x.take(heat), _weights(data, heat), degree, through_origin)
        # Where every x is the origin nothing is picked, but one row must speak for the block.
        winners.append(heat[picks or [0]])
    rows = np.concatenate(winners)
    return rows if len(winners) == 1 else shortlist(data, rows, degree, through_origin)


def sample_rows(data: Dataset, degree: int, through_origin: bool) -> Indexes:
    """Return evenly spaced rows, and those in the tails of x that they would miss."""
    spaced = np.arange(0, len(data), len(data) // SAMPLE)
    x = np.sort(data.x[spaced])
    tails: Indexes = np.flatnonzero((data.x < x[1]) | (data.x > x[-2]))
    if len(tails) > BLOCK:
        tails = shortlist(data, tails, degree, through_origin)
    heaviest = np.array([0 if data.sigma is None else data.sigma.argmin()])
    return np.concatenate((spaced, tails, heaviest))


def _weights(data: Dataset, rows: Indexes | slice) -> Floats | None:
    if data.sigma is None:
        return None
    sigma = data.sigma[rows]
    weights: Floats = sigma.min() / sigma
    return weights
