"""The options of a choice of degree."""

import attrs

from polycv.core.crossval.nested import Nested
from polycv.core.crossval.pooled import PooledWeights
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import Family
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.fit import Solutions
from polycv.core.lstsq.rows import Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import Source


@attrs.frozen
class Method:
    """What to fit and how to choose. `degrees` are in the caller's order, or None by default.

    `pooled_weights` scores folds as scikit-learn does.
    """

    terms: Terms
    degrees: tuple[int, ...] | None
    rule: Rule
    solver: CheckedSolver
    pooled_weights: bool = False

    def family(self, source: Source) -> Family[Solutions]:
        """Return the candidates for the rows of `source`."""
        family = Nested(source, self.degrees and tuple(sorted(self.degrees)), self.solver)
        if self.pooled_weights and isinstance(source, Rows) and source.data.sigma is not None:
            return PooledWeights(family, source.data.sigma)
        return family
