"""The options of a choice of degree."""

import sys

import attrs

from polycv.core.arrays import MAX_DEGREE
from polycv.core.crossval.barred import Barred
from polycv.core.crossval.nested import Nested
from polycv.core.crossval.pooled import PooledWeights
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import Family
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import Source

ALL_DEGREES = range(MAX_DEGREE + 1)


@attrs.frozen
class Method:
    """What to fit and how to choose. `degrees` are in the caller's order, or None by default.

    `pooled_weights` scores folds as scikit-learn does. `most_terms` limits the default degrees,
    and only an `allowed` degree can win.
    """

    terms: Terms
    degrees: tuple[int, ...] | None
    rule: Rule
    solver: CheckedSolver
    pooled_weights: bool = False
    most_terms: int = sys.maxsize
    allowed: range = ALL_DEGREES

    def family(self, source: Source) -> Family[Solutions]:
        """Return the candidates for the rows of `source`."""
        degrees = self.degrees and tuple(sorted(self.degrees))
        family: Family[Solutions] = Nested(source, degrees, self.solver, most_terms=self.most_terms)
        if self.pooled_weights and isinstance(source, Rows) and source.data.sigma is not None:
            family = PooledWeights(family, source.data.sigma)
        return family if self.allowed == ALL_DEGREES else Barred(family, self.allowed)
