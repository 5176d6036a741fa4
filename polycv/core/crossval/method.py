"""The options of a choice of degree."""

import attrs

from polycv.core.crossval.nested import Nested
from polycv.core.crossval.rules import Rule
from polycv.core.lstsq.design import Terms
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.lstsq.source import Source


@attrs.frozen
class Method:
    """What to fit and how to choose. `degrees` are in the caller's order, or None by default."""

    terms: Terms
    degrees: tuple[int, ...] | None
    rule: Rule
    solver: CheckedSolver

    def family(self, source: Source) -> Nested:
        """Return the candidates for the rows of `source`."""
        return Nested(source, self.degrees and tuple(sorted(self.degrees)), self.solver)
