"""The powers of one x as the terms of a fit, with or without the constant."""

import attrs
import numpy as np

from polycv.core.arrays import BLOCK, Floats, Indexes, blocks
from polycv.core.dataset import Dataset, Extent
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE as DEFAULT_TOP_DEGREE
from polycv.core.lstsq.design import Design, TooFewDistinctX
from polycv.core.lstsq.rows import SAMPLE_SIZE
from polycv.errors import InputError
from polycv.models.polynomial.basis import NewtonBasis, OriginBasis, leja


@attrs.frozen
class Powers:
    """1, x, x² and so on. `through_origin` leaves out the 1."""

    through_origin: bool = False

    @property
    def lowest_degree(self) -> int:
        """The lowest degree that has anything to fit."""
        return 1 if self.through_origin else 0

    def default_degrees(self, count: int) -> range:
        """Return the degrees that `count` distinct x could fit."""
        top = min(DEFAULT_TOP_DEGREE, self.lowest_degree + max(count - 1, 0))
        return range(self.lowest_degree, top + 1)

    def design(
        self, sample: Dataset, extent: Extent, degree: int, fold: int | None = None
    ) -> Design:
        """Return a design with nodes from `sample`, which stands for the rows of `fold`."""
        if sample.counts is None:
            basis, first = self._basis(sample.x, sample.sigma, degree, fold)
            centre = sample.y[:, first]
        else:
            x, sigma = sample.x, sample.sigma
            found = [
                self._basis(x[c, :n], None if sigma is None else sigma[c, :n], degree, fold)
                for c, n in enumerate(sample.counts.tolist())
            ]
            basis = NewtonBasis.of_batch([own for own, _ in found])
            centre = sample.y[np.arange(len(found)), [first for _, first in found]]
        if self.through_origin:
            return Design(OriginBasis(basis), np.zeros(len(sample.y)), extent)
        # No row is heavier than the first node's, so centring cannot enlarge the weighted y much.
        return Design(basis, centre / extent.unit, extent)

    def sample_rows(self, data: Dataset, degree: int) -> Indexes:
        """Return evenly spaced rows, and those in the tails of x that they would miss."""
        spaced = np.arange(0, len(data), len(data) // SAMPLE_SIZE)
        x = np.sort(data.x[spaced])
        tails: Indexes = np.flatnonzero((data.x < x[1]) | (data.x > x[-2]))
        if len(tails) > BLOCK:
            tails = self.shortlist(data, tails, degree)
        heaviest = np.array([0 if data.sigma is None else data.sigma.argmin()])
        return np.concatenate((spaced, tails, heaviest))

    def shortlist(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return the few of `rows` that could serve as nodes: each block's, then the winners'.

        This is tournament pivoting, so shortlists of separate parts can be joined and cut again.
        """
        winners = []
        for block in blocks(len(rows)):
            entrants = rows[block].astype(np.intp)
            sigma = None if data.sigma is None else data.sigma[entrants]
            _, picks = self._leja(data.x.take(entrants), sigma, degree)
            # Where every x is the origin nothing is picked, but the block still needs one row.
            winners.append(entrants[picks or [0]])
        rows = np.concatenate(winners)
        return rows if len(winners) == 1 else self.shortlist(data, rows, degree)

    def refusal(self, shortage: TooFewDistinctX, degree: int) -> Exception:
        """Say why `degree` cannot be fitted, and what can."""
        needed, found = (top + 1 - self.lowest_degree for top in (degree, shortage.highest))
        values = "nonzero x values" if self.through_origin else "x values"
        remedy = f"use degrees up to {shortage.highest}" if found else "fit with an intercept"
        if shortage.fold is None:
            where = f"the data has only {found}; {remedy}"
        else:
            where = f"only {found} remain when fold {shortage.fold} is held out; {remedy}"
            where += ", or folds that train on more of the data"
        return InputError(f"degree {degree} needs {needed} distinct {values}, but {where}")

    def _basis(
        self, x: Floats, sigma: Floats | None, degree: int, fold: int | None
    ) -> tuple[NewtonBasis, int]:
        """Return one curve's basis, and the row of the first node that was picked."""
        basis, picks = self._leja(x, sigma, degree)
        if basis.degree < degree:
            raise TooFewDistinctX(basis.degree, fold)
        return basis, picks[0]

    def _leja(self, x: Floats, sigma: Floats | None, degree: int) -> tuple[NewtonBasis, list[int]]:
        weights = None if sigma is None else sigma.min() / sigma
        return leja(x, weights, degree, 0.0 if self.through_origin else None)
