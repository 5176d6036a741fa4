"""Rows as the exchange algorithm sees them: one for each distinct x."""

from typing import Self

import attrs
import numpy as np

from polycv.core.arrays import EPSILON, Floats, Indexes


@attrs.frozen(eq=False)
class Levels:
    """Ascending `x`, each with the value `aim` at which its rows have their least error, `floor`.

    A curve that passes a distance d under the aim has the error `floor + d / under`, and one that
    passes over it `floor + d / over`. Those units are 1, or |y| for a relative error.
    """

    x: Floats
    aim: Floats
    floor: Floats
    under: Floats
    over: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, relative: bool) -> Self:
        """Merge replicates, of which only the lowest and the highest matter."""
        order = np.argsort(x)
        x = x[order]
        starts = np.flatnonzero(np.append(True, x[1:] > x[:-1]))
        lowest = np.minimum.reduceat(y[order], starts)
        highest = np.maximum.reduceat(y[order], starts)
        under = np.abs(highest) if relative else np.ones(len(starts))
        over = np.abs(lowest) if relative else under
        floor = (highest - lowest) / (under + over)
        return cls(x[starts], highest - floor * under, floor, under, over)

    def __len__(self) -> int:
        return len(self.x)

    def take(self, places: Indexes) -> Self:
        return type(self)(*(column[places] for column in attrs.astuple(self, recurse=False)))

    def errors(self, residuals: Floats) -> Floats:
        """Return the errors of a curve that lies `residuals` under the aims."""
        return self.floor + np.maximum(residuals / self.under, -residuals / self.over)

    def within(self, error: float) -> Self:
        """Return levels whose error is 1 wherever these have `error`, which is above each floor."""
        room = error - self.floor
        return type(self)(self.x, self.aim, 0 * room, self.under * room, self.over * room)

    @property
    def weights(self) -> Floats:
        """How closely each aim must be met, beside the strictest, which has 1."""
        units = np.minimum(self.under, self.over)
        weights: Floats = units.min() / units
        return weights

    @property
    def rounding(self) -> float:
        """The error that one rounding of an aim can make."""
        return float(EPSILON * (np.abs(self.aim) / np.minimum(self.under, self.over)).max())
