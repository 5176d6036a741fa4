"""The seam between the one pipeline and each kind of model."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import Choice, Scoring
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.models.base import FittedModel
from polycv.models.info import FitContext
from polycv.models.note import Note

Model = TypeVar("Model", bound=FittedModel, covariant=True)


class Fitter(Protocol):
    """Fits one candidate to the same rows, again and again under new weights."""

    def fit(self, data: Dataset) -> LeastSquares:
        """Return the fit, with all its digits and its uncertainty."""

    def values(self, data: Dataset) -> Floats:
        """Return only the fit's values at the rows, as quickly as may be."""


class Candidates(Scoring, Generic[Model]):
    """Models of one kind, each known by a label such as its degree."""

    __slots__ = ()

    @abstractmethod
    def fitter(self, label: int) -> Fitter:
        """Return what fits one candidate to given rows."""

    @abstractmethod
    def fit(self, scored: Any, label: int) -> LeastSquares:
        """Return one candidate's fit to all the rows of one curve, from what `score` gave."""

    @abstractmethod
    def model(self, fit: Any, context: FitContext) -> Model:
        """Return the public model of a fit."""

    @property
    def listed(self) -> tuple[int, ...] | None:
        """The labels in the caller's order, if the caller listed them."""
        return None

    @property
    def through_origin(self) -> bool:
        """Whether every candidate is forced through the origin."""
        return False

    def labels(self, levels: int) -> Sequence[int]:
        """Return the labels to try on a number of distinct x, from simple to complex."""
        return (0,)

    def limited(self, most_terms: int) -> Self:
        """Return these candidates, of which those tried by default have at most `most_terms`."""
        return self

    def simpler(self, label: int) -> Sequence[int]:
        """Return `label`, and simpler candidates that outliers could not have bent."""
        return (label,)

    def omitted(self, choice: Choice, fit: Any) -> Callable[[Floats], Floats] | None:
        """Return the size at any x of the terms that one curve's `choice` passed over."""
        return None

    def notes(self, choice: Choice) -> Iterator[tuple[int, Note]]:
        """Yield the curves for which other candidates should be tried, each with its note."""
        return iter(())
