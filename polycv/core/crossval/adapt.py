"""Selection that looks at its own residuals, and chooses again if the folds did not suit them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, Indexes
from polycv.core.crossval.rules import Rule
from polycv.core.crossval.select import Family, Selected, select
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.noise.dependence import Dependence

Predictor = TypeVar("Predictor", bound=Callable[[Floats], Floats], covariant=True)


@attrs.frozen(eq=False)
class Outcome(Generic[Predictor]):
    """The choice for some `curves`, and how their errors depend on each other."""

    curves: Indexes
    selected: Selected[Predictor]
    dependence: Dependence


def select_adaptively(
    family_of: Callable[[Indexes], Family[Predictor]], split: Split, levels: Levels, rule: Rule
) -> list[Outcome[Predictor]]:
    """Choose for every curve, and again on stretches for those whose neighbours are correlated.

    `family_of` gives the candidates for some of the curves. A later outcome overrules an earlier.
    """

    def attempt(curves: Indexes, split: Split, levels: Levels) -> Outcome[Predictor]:
        selected = select(family_of(curves), split, rule, levels)
        fitted = selected.fitted(levels.x)
        exact = selected.at_picks(selected.scores.exact)
        return Outcome(curves, selected, Dependence.of(levels, fitted, selected.widths, exact))

    first = attempt(np.arange(len(levels.means)), split, levels)
    (serial,) = first.dependence.correlation.nonzero()
    if split.stretches is None or not len(serial):
        return [first]
    correlated = attrs.evolve(levels.only(serial), run_length=first.dependence.run_length[serial])
    return [first, attempt(serial, split.stretches(), correlated)]
