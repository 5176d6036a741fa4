"""What the rules know of the data: its levels. A level is the set of rows with one x."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, thinned
from polycv.core.record import read_only

# With fewer levels than this, none can be held out whole, so the folds hold out single rows.
MIN_LEVELS = 5
# The fit's leverage is averaged over at most this many levels, besides the widest gaps.
MAX_PROBES = 512
# A curve is checked for swings in this many gaps.
MAX_SWING_GAPS = 16
# It is checked at these shares of the way across each.
GAP_SHARES = np.array([0.25, 0.5, 0.75])
# The run length of levels whose errors are independent.
INDEPENDENT = read_only(np.ones(1))


@attrs.frozen(eq=False)
class Levels:
    """A summary of `rows` rows that have `count` distinct x, in ascending order.

    `means` is (curves, levels). `sizes` counts each level's rows, and `weights` sums their weights.
    `within` is each curve's weighted sum of squares about its means, in its `unit` of y.
    `run_length` is the number of neighbouring levels that are worth one independent level.

    In a padded batch, `x`, `sizes` and `weights` have a row for each curve, and `rows` has an
    entry for each. For partitioned data, the arrays may hold only a sample of the levels.
    """

    x: Floats
    means: Floats
    sizes: Indexes
    weights: Floats
    within: Floats
    unit: Floats
    count: int
    rows: Any
    run_length: Floats = INDEPENDENT
    is_padded: bool = False

    @cached_property
    def has_replicates(self) -> bool:
        """Whether some x has several rows. The curves of a batch agree in this."""
        return bool(self.row_counts.item(0) > self.count)

    @cached_property
    def row_counts(self) -> Indexes:
        """`rows` as a column, which lines up with arrays (curves, candidates)."""
        return np.array(self.rows).reshape(-1, 1)

    @property
    def has_order(self) -> bool:
        """Whether x is a single column, so that levels have neighbours."""
        return self.x.ndim == 1 or self.is_padded

    @property
    def by_rows(self) -> bool:
        """Whether there are replicates at so few x that each row must count as a level."""
        return self.count < MIN_LEVELS and self.has_replicates

    @property
    def units(self) -> int:
        """How many things the default folds hold out whole: levels, or else rows."""
        return int(self.row_counts.item(0)) if self.by_rows else self.count

    def only(self, curves: Indexes) -> "Levels":
        """Return the levels of some of the curves."""
        x, sizes, weights, rows = self.x, self.sizes, self.weights, self.rows
        if self.is_padded:
            own = curves if len(curves) > 1 else curves.item()
            x, sizes, weights, rows = x[own], sizes[own], weights[own], rows[own]
        return Levels(
            x,
            self.means[curves],
            sizes,
            weights,
            self.within[curves],
            self.unit[curves],
            self.count,
            rows if np.ndim(rows) else int(rows),
            self.run_length[curves] if len(self.run_length) > 1 else self.run_length,
            self.is_padded and len(curves) > 1,
        )

    @cached_property
    def is_monotone(self) -> Flags:
        """Marks the curves whose means only rise or only fall."""
        if not self.has_order:
            return np.zeros(len(self.means), dtype=bool)
        steps = self.means[:, 1:] - self.means[:, :-1]
        return np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))

    def residuals(self, fitted: Floats) -> Floats:
        """Return the means less their `fitted` values, weighted, and in each curve's unit."""
        residuals = self.means / self.unit[:, None]
        residuals -= fitted / self.unit[:, None]
        residuals *= np.sqrt(self.weights)
        return residuals

    def gap_points(self) -> Floats:
        """Return a few x in the widest and the outer gaps between levels, where a curve swings."""
        if not self.has_order:
            return self.x[:, :0]
        x, widest = np.atleast_2d(self.x), np.atleast_2d(self._widest_gaps[..., :MAX_SWING_GAPS])
        ends = np.arange(x.shape[1] - 1)[:: max(x.shape[1] - 2, 1)]
        gaps = np.concatenate((widest, np.tile(ends, (len(x), 1))), axis=1)
        curves = np.arange(len(x))[:, None]
        before, after = x[curves, gaps, None], x[curves, gaps + 1, None]
        points: Floats = before + (after - before) * GAP_SHARES
        return points.reshape(*self.x.shape[:-1], -1)

    @cached_property
    def _widest_gaps(self) -> Indexes:
        """The levels after which the widest gaps open, widest first."""
        shortfalls = self.x[..., :-1] - self.x[..., 1:]
        if self.is_padded or len(shortfalls) <= MAX_PROBES:
            return shortfalls.argsort()
        widest = shortfalls.argpartition(MAX_PROBES)[:MAX_PROBES]
        return widest[shortfalls[widest].argsort()]

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        """The range of the means, widened by their replicates' scatter unless they are monotone."""
        scatter = np.where(self.is_monotone, 0.0, 2 * np.sqrt(self.within / self.rows))
        low, high = self.means.min(axis=1) / self.unit, self.means.max(axis=1) / self.unit
        return low - scatter, high + scatter

    @property
    def height(self) -> Floats:
        """How far each curve's y ranges, in its unit."""
        return self._range[1] - self._range[0]

    def overshoot(self, values: Floats) -> Floats:
        """Return by what share of its height `values` (curves, fits, points) leave y's range."""
        low, high = self._range
        above = values.max(axis=2, initial=-np.inf) - high[:, None]
        below = low[:, None] - values.min(axis=2, initial=np.inf)
        shares: Floats = np.fmax(np.maximum(above, below) / self.height[:, None], 0.0)
        return shares

    def probes(self) -> tuple[Floats, Floats]:
        """Return x at the levels and midway between them, with weights that average over them.

        Each weight includes that of a typical row there.
        """
        weight, count = self.weights / self.sizes, self.x.shape[-1]
        if count == 1 or not self.has_order:
            some = thinned(count, MAX_PROBES)
            return self.x[..., some], weight[some] / len(weight[some])
        before, shares = np.arange(count - 1), np.ones(count - 1)
        if count > 2 * MAX_PROBES:
            # The widest gaps are all probed. A weighted sample stands for the others.
            widest = self._widest_gaps
            others = np.setdiff1d(before[thinned(count - 1, MAX_PROBES)], widest)
            before = np.concatenate((widest, others))
            shares = np.repeat([1, (count - MAX_PROBES) / len(others)], [MAX_PROBES, len(others)])
        after = before + 1
        middles = self.x[..., before] / 2 + self.x[..., after] / 2
        x = np.concatenate((self.x[..., :1], self.x[..., after], middles), axis=-1)
        between = np.sqrt(weight[..., before]) * np.sqrt(weight[..., after])
        weights = np.concatenate(
            (weight[..., :1], weight[..., after] * shares, between * shares), axis=-1
        )
        return x, weights / (1 + 2 * shares.sum())
