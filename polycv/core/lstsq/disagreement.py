"""How far close rivals stray from a chosen curve, for which its intervals allow."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record

# Beyond the data, each gap goes on at its mean slope over this share of the range, at that end.
END_SHARE = 0.1


@attrs.frozen(eq=False)
class Disagreement(Record):
    """Each rival less the chosen curve, as `gaps` (rivals, nodes) at ascending `nodes` of x.

    A rival's gaps are multiplied by the root of its weight, so their squares sum to a variance.
    """

    nodes: Floats
    gaps: Floats

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        """Return the root of the weighted mean square of the gaps."""
        nodes, size = self.nodes, np.zeros(x.shape)
        low, high = nodes[0], nodes[-1]
        reach = END_SHARE * (high - low)
        before, after = np.minimum(x - low, 0) / reach, np.maximum(x - high, 0) / reach
        for gap in self.gaps:
            near_low, near_high = np.interp([low + reach, high - reach], nodes, gap)
            beyond = before * (near_low - gap[0]) + after * (gap[-1] - near_high)
            size = np.hypot(size, np.interp(x, nodes, gap) + beyond)
        return size

    def times(self, factors: Floats) -> Self:
        """Return the gaps multiplied by a factor at each node, as for a change of scale."""
        return attrs.evolve(self, gaps=self.gaps * factors)

    def slopes(self) -> Self:
        """Return how far the rivals' slopes stray."""
        span = self.nodes[-1] - self.nodes[0]  # squares of steps in x itself might overflow
        places = (self.nodes - self.nodes[0]) / span
        return attrs.evolve(self, gaps=np.gradient(self.gaps, places, axis=1) / span)
