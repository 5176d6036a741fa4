"""What is fitted, and the coordinates in which its least-squares problem is well conditioned."""

from collections.abc import Sequence
from typing import Protocol

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.dataset import Dataset, Extent

# Far from the data a column can overflow. Capped here it still squares to infinity, which is the
# right score for that degree, and it puts no NaN into the lower degrees.
MAX_ENTRY = 2.0**900
TOO_UNEVEN = (
    "the points are spread over too many orders of magnitude for float64 at this degree; "
    "use lower degrees, rescale x, or fit against log(x)"
)


class Basis(Protocol):
    """Columns that are nested by degree: those of a lower degree come first."""

    @property
    def degree(self) -> int:
        """The degree of the last column."""

    @property
    def has_constant(self) -> bool:
        """Whether the first column is all ones."""

    def width(self, degree: int) -> int:
        """Return how many columns a fit of `degree` uses."""

    def up_to(self, degree: int) -> "Basis":
        """Return the basis of a lower degree."""

    def columns(
        self, x: Floats, weights: Floats | float = 1.0, out: Floats | None = None
    ) -> Floats:
        """Return the weighted columns at `x`, as an array (columns, points)."""


@attrs.frozen(eq=False)
class Design:
    """A basis for x, with a centre and a unit for y. `centre` is in that unit, one per curve."""

    basis: Basis
    centre: Floats
    extent: Extent
    width: int = attrs.field(init=False)

    @width.default
    def _count_columns(self) -> int:
        return self.basis.width(self.basis.degree)

    def widths(self, degrees: Sequence[int]) -> list[int]:
        """Return how many columns each of `degrees` uses."""
        return list(map(self.basis.width, degrees))

    def up_to(self, degree: int) -> "Design":
        """Return the design of a lower degree."""
        return Design(self.basis.up_to(degree), self.centre, self.extent)

    def matrix(self, data: Dataset, rows: Indexes | slice) -> Floats:
        """Return the weighted columns [basis | y] at `rows`, as an array (columns, rows)."""
        if isinstance(rows, slice):
            x, y = data.x[..., rows], data.y[:, rows]
        else:
            rows = rows.astype(np.intp, copy=False)
            x, y = data.x.take(rows, axis=-1), data.y.take(rows, axis=1)
        weights = 1.0 if data.sigma is None else self.extent.least_sigma / data.sigma[rows]
        matrix = np.empty((self.width + len(y), y.shape[1]))
        self.basis.columns(x, weights, out=matrix[: self.width])
        targets = np.divide(y, self.extent.unit[:, None], out=matrix[self.width :])
        targets -= self.centre[:, None]
        if data.sigma is not None:
            targets *= weights
        return matrix


def capped(matrix: Floats) -> Floats:
    """Return `matrix` with no entry beyond `MAX_ENTRY`, and none that is NaN."""
    return np.fmax(np.fmin(matrix, MAX_ENTRY), -MAX_ENTRY)


@attrs.define
class TooFewDistinctX(Exception):
    """The training rows of `fold`, or all rows if that is None, support only degree `highest`."""

    highest: int
    fold: int | None = None
    # Whether the rows differ enough, but float64 cannot tell.
    is_inexact: bool = False


class Terms(Protocol):
    """What is fitted, such as the powers of x. It makes a design to suit any rows."""

    @property
    def lowest_degree(self) -> int:
        """The lowest degree that has anything to fit."""

    def default_degrees(self, count: int) -> range:
        """Return the degrees to try on `count` distinct x, if the caller names none."""

    def design(
        self, sample: Dataset, extent: Extent, degree: int, fold: int | None = None
    ) -> Design:
        """Return a design made for `sample`, which stands for all rows or for those of `fold`."""

    def sample_rows(self, data: Dataset, degree: int) -> Indexes:
        """Return a few rows of long data that will probably do as a sample."""

    def shortlist(self, data: Dataset, rows: Indexes, degree: int) -> Indexes:
        """Return those of `rows` that will surely do as a sample of them."""

    def refusal(self, shortage: TooFewDistinctX, degree: int) -> Exception:
        """Return the error that says why `degree` cannot be fitted, and what can."""
