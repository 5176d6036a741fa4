"""The chosen degree, and the evidence for it."""

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import attrs
import numpy as np

from polycv.core.arrays import Floats, read_only
from polycv.core.crossval.anova import Anova
from polycv.core.crossval.choice import RULES, Choice, Rule
from polycv.core.record import Lazy, Record
from polycv.core.scales import ScaleName
from polycv.errors import InputError
from polycv.inputs.points import Points
from polycv.models.base import FittedModel
from polycv.models.candidates import AnyCandidates, Description
from polycv.models.info import DataInfo, Note
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.polynomial.model import Polynomial
from polycv.models.report import Columns, Report, Reported, show_error
from polycv.models.view import ModelView
from polycv.results.reason import explain_choice, explain_logarithm, explain_misfit

if TYPE_CHECKING:
    import typing_extensions

    Chosen = typing_extensions.TypeVar(
        "Chosen", bound=FittedModel, default=Polynomial, covariant=True
    )
else:
    Chosen = TypeVar("Chosen", covariant=True)


@attrs.frozen(eq=False, repr=False)
class Selection(Record, Reported, Generic[Chosen]):
    """The result of `select_degree` or `select_surface`.

    Attributes
    ----------
    model : Polynomial or Surface
        The chosen degree, fitted to all the points. Call it to predict.
    degree : int
        The chosen degree.
    candidates : tuple of int
        The degrees that were compared.
    scores, standard_errors : ndarray, shape (candidates,)
        Each one's mean squared error on held-out points, and the standard error of that.
    fold_scores : ndarray, shape (folds, candidates)
        The same errors, fold by fold.
    rule : str
        The rule that chose.
    x_scale : str
        The scale on which x was fitted, which is "log" if the default has chosen that.
    """

    model: Chosen
    degree: int
    candidates: tuple[int, ...]
    scores: Floats
    standard_errors: Floats
    fold_scores: Floats
    rule: Rule
    x_scale: ScaleName
    _reason: Lazy[str]
    # The candidates from simple to complex, which is also the order of `_anova`.
    _descriptions: tuple[Description, ...]
    _picks: Lazy[tuple[int, ...]]
    _anova: Anova
    _source: str
    _points: Points | None

    @classmethod
    def of(
        cls, choice: Choice, candidates: AnyCandidates, model: Any, points: Points | None
    ) -> Self:
        """Put one curve's choice in the caller's units, and in the caller's order of degrees."""
        scores = choice.scores
        sample = choice.sample
        descriptions = tuple(candidates.describe(choice.scored))
        degrees = tuple(description.degree for description in descriptions)
        listed = candidates.listed or degrees
        order = [degrees.index(degree) for degree in listed]

        def arranged(values: Floats) -> Floats:
            unscaled: Floats = scores.unscaled(values)[0]
            return read_only((unscaled if listed == degrees else unscaled[order]).T)

        info: DataInfo = model._info
        extent = sample.data.extent
        squares = read_only(choice.in_sample.squares[0])
        unit = extent.unit.item() / extent.least_sigma
        folds = candidates.describe_folds(sample.split)
        reason = explain_choice(choice, [description.name for description in descriptions])
        if info.x_scale_unasked:
            reason += f" {explain_logarithm(info.x_scale.spell(info.names[0]))}"
        # Degrees that the caller has restricted say nothing of the others.
        is_open = isinstance(candidates, PolynomialCandidates) and candidates.is_open
        return cls(
            model=model,
            degree=degrees[choice.picks.item()],
            candidates=listed,
            scores=arranged(scores.mean),
            standard_errors=arranged(choice.errors),
            fold_scores=arranged(scores.by_fold),
            rule=choice.rule,
            reason=Lazy(lambda: reason + explain_misfit(choice) if is_open else reason),
            x_scale=info.x_scale.name,
            descriptions=descriptions,
            picks=Lazy(lambda: tuple(degrees[choice.picks_by(rule).item()] for rule in RULES)),
            anova=Anova(scores.widths, squares, unit, extent.count, sample.log_sigma),
            source=f"{info.count_points(extent.count)} with {folds}",
            points=points,
        )

    @property
    def reason(self) -> str:
        """Why this degree won under `rule`. It also says if no polynomial follows the points."""
        return self._reason()

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the reader of this result should know. The model has them too."""
        return self.model.notes

    @property
    def fitted(self) -> Floats:
        """The model's value at each of the caller's rows, or NaN where that was dropped."""
        points = self._rows_in_memory()
        return points.rows.spread(self.model._scaled(points.data.x))

    @property
    def residuals(self) -> Floats:
        """y less `fitted`."""
        points = self._rows_in_memory()
        return points.rows.spread(points.data.y[0]) - self.fitted

    def table(self) -> Columns:
        """Return each candidate's score, training error, AIC, BIC and sequential F test.

        Returns
        -------
        dict of str to ndarray
            Columns with a row for each candidate. pandas and polars make a frame of them. A
            surface's default degrees also have the "form" in which each did best.

        Examples
        --------
        >>> from polycv import select_degree
        >>> list(select_degree(range(6), [0, 1, 4, 9, 16, 26]).table())
        ['degree', 'score', 'standard_error', 'training_error', 'aic', 'bic', 'f', 'p']
        """
        anova = self._anova.columns()
        is_nested = [description.extends_previous for description in self._descriptions]
        anova |= {name: np.where(is_nested, anova[name], np.nan) for name in ("f", "p")}
        places = np.argsort(self.candidates).argsort()
        return {
            "degree": np.array(self.candidates),
            **({"form": np.array(self._forms)} if self._forms else {}),
            "score": self.scores.copy(),
            "standard_error": self.standard_errors.copy(),
            **{name: column[places] for name, column in anova.items()},
        }

    @property
    def _forms(self) -> list[str]:
        return [description.form for description in self._descriptions if description.form]

    def view(self) -> ModelView:
        """Return what a plot needs of the chosen model and its points."""
        return self.model.view().with_points(self._points, self.model.outliers)

    def _rows_in_memory(self) -> Points:
        if self._points is None:
            raise InputError(
                "this result is from partitioned data and holds no rows; apply result.model to "
                "each partition, as in x.map_blocks(result.model)"
            )
        return self._points

    @property
    def picks(self) -> dict[Rule, int]:
        """The degree that each rule would choose."""
        return dict(zip(RULES, self._picks(), strict=True))

    @property
    def dropped(self) -> int:
        """How many incomplete rows were left out."""
        return self.model.dropped

    def __repr__(self) -> str:
        return f"<Selection of degree {self.degree}>"

    def _report(self) -> Report:
        table: list[tuple[str, ...]] = [("degree", "score", "standard error", "picked by")]
        rows = zip(self.candidates, self.scores, self.standard_errors, strict=True)
        for degree, score, error in sorted(rows):
            rules = ", ".join(rule for rule, pick in self.picks.items() if pick == degree)
            table.append((str(degree), f"{score:.5g}", show_error(error), rules))
        title = f"Degree {self.degree}"
        if (info := self.model._info).x_scale_unasked:
            title += f" in {info.x_scale.spell(info.names[0])}"
        if forms := self._forms:
            cells = zip(table, ["form", *forms], strict=True)
            table = [(degree, form, *rest) for (degree, *rest), form in cells]
            title += f" ({forms[self.degree]})"
        remarks = [self.model.equation(), self.reason, *map(str, self.notes)]
        return Report(f"{title}, chosen from {self._source}", table, remarks)
