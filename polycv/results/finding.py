"""The best curve of any kind, its close rivals, and why it won."""

import math
from collections.abc import Sequence
from typing import Self, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.record import Record
from polycv.inputs.points import Points
from polycv.models.formula.model import CurveFit
from polycv.models.info import Note
from polycv.models.polynomial.model import Polynomial
from polycv.models.report import Columns, Report, Reported
from polycv.models.spline.model import Spline
from polycv.models.view import ModelView

FoundModel: TypeAlias = Polynomial | CurveFit | Spline

# The data cannot tell a rival from the winner if it scores less than this much more. That is near
# the 3.84 that one more parameter must gain to be significant at 5%.
CLOSE = 4.0
# A report names this many of the close rivals, and counts the rest.
MAX_NAMED_RIVALS = 5
# One curve follows the points more closely than another if its residual SD is this much smaller.
CLOSER = 1.02
CAUTION = (
    "A close fit does not show what made the data, and curves that agree on these points can "
    "differ widely beyond them."
)


@attrs.frozen
class Standing:
    """How one candidate did. `difference` is its score less the winner's."""

    name: str
    parameters: float
    residual_sd: float
    difference: float
    follows_season: bool


@attrs.frozen(eq=False, repr=False)
class Finding(Record, Reported):
    """The result of `find_curve`.

    Attributes
    ----------
    best : str
        The name of the chosen curve, such as "line", "gaussian" or "spline".
    model : Polynomial, CurveFit or Spline
        That curve, fitted to all the points. Call it to predict. Its bands allow for the choice.
    close : tuple of str
        The rivals that the data cannot tell from it, the closest first.
    reason : str
        Why it won.
    """

    best: str
    model: FoundModel
    close: tuple[str, ...]
    reason: str
    _standings: tuple[Standing, ...]
    _points: Points

    @classmethod
    def of(
        cls, model: FoundModel, standings: Sequence[Standing], points: Points, has_no_noise: bool
    ) -> Self:
        """Describe the `standings`, which begin with that of the winning `model`."""
        winner, *others = eligible = [each for each in standings if not each.follows_season]
        reason = _explain(winner, others, has_no_noise)
        if any(each.follows_season and each.difference < 0 for each in standings):
            reason += (
                " y also goes through a cycle, such as the seasons, which counts as noise here; to "
                'fit the cycle itself, try fit_curve("sine", x, y).'
            )
        close = tuple(each.name for each in others if each.difference < CLOSE)
        return cls(winner.name, model, close, reason, tuple(eligible), points)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the reader of this result should know. The model has them too."""
        return self.model.notes

    @property
    def fitted(self) -> Floats:
        """The model's value at each of the caller's rows, or NaN where that was dropped."""
        return self._points.rows.spread(self.model._scaled(self._points.data.x))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        return self._points.rows.spread(self._points.data.y[0]) - self.fitted

    def table(self) -> Columns:
        """List the curves that were compared, the best first.

        Returns
        -------
        dict of str to ndarray
            The columns "model", "parameters" (for a spline, the effective number), "residual_sd"
            and "difference". That is the score less the best one, and below 4 means a close rival.
            Above 8 it may be too low, as such a formula's uncertainty is not worked out.

        Examples
        --------
        >>> from polycv import find_curve
        >>> find_curve(range(6), [1, 3, 5, 7, 9, 11]).table()["model"].item(0)
        'line'
        """
        standings = self._standings
        return {
            "model": np.array([each.name for each in standings]),
            "parameters": np.array([each.parameters for each in standings], dtype=float),
            "residual_sd": np.array([each.residual_sd for each in standings]),
            "difference": np.array([each.difference for each in standings]),
        }

    def view(self) -> ModelView:
        """Return what a plot needs of the chosen model and its points."""
        return self.model.view().with_points(self._points, self.model.outliers)

    def __repr__(self) -> str:
        return f"<Finding of {self.best!r}, with {_counted(len(self.close), 'close rival')}>"

    def _report(self) -> Report:
        own, tried = self.model._report(), _counted(len(self._standings), "curve")
        points = self.model._info.count_points(len(self._points.data))
        title = f"{self.best}, the best of {tried} for {points}"
        count = len(own.paragraphs) - len(self.notes)
        about, notes = own.paragraphs[:count], own.paragraphs[count:]
        return Report(title, own.table, [*about, self.reason, self._on_rivals(), *notes])

    def _on_rivals(self) -> str:
        named = list(self.close[:MAX_NAMED_RIVALS])
        if rest := len(self.close) - len(named):
            named.append(f"{rest} more in table()")
        if named:
            return f"The data cannot tell it from: {', '.join(named)}. {CAUTION}"
        if len(self._standings) == 1:
            return CAUTION
        return f"No other curve comes close; the next is {self._standings[1].name}. {CAUTION}"


def _explain(winner: Standing, others: Sequence[Standing], has_no_noise: bool) -> str:
    """Say why the `winner` won, by comparing it with the curve that is closest to the points."""
    if not others:
        return "The points are too few to try anything but a constant."
    if has_no_noise:
        return "It is the simplest of the curves that pass through the points, to rounding."
    if winner.name == "constant":
        return "No curve follows y better than a constant does, beyond what noise would give."
    closest = min(others, key=lambda each: each.residual_sd)
    if winner.name.startswith("spline"):
        return (
            "No formula or low polynomial follows the points well enough, so it is a smooth curve "
            "that assumes no shape."
        )
    if CLOSER * closest.residual_sd < winner.residual_sd:
        why = "it is less certain between them, or follows errors that neighbours share"
        if closest.parameters > winner.parameters:
            why = "not by enough to earn its extra parameters"
        return f"{closest.name} is closer to the points, but {why}."
    simpler = [each for each in others if each.parameters < winner.parameters]
    rival = min(simpler, key=lambda each: each.difference, default=None)
    if rival is not None and CLOSER * winner.residual_sd < rival.residual_sd < math.inf:
        return (
            "No curve follows the points much more closely, and the best simpler one, "
            f"{rival.name}, has {rival.residual_sd / winner.residual_sd:.3g} times its residual SD."
        )
    return "No curve follows the points much more closely, and it does so with few parameters."


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"
