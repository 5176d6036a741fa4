"""`select_degree` and `select_surface` as a regressor. It needs the extra `sklearn`."""

from __future__ import annotations

import warnings
from collections.abc import Sized
from numbers import Integral
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from polycv.api.select import read_polynomials
from polycv.api.solvers import DEFAULT_SOLVER, SolverLike
from polycv.core.arrays import Floats, thinned
from polycv.core.crossval.choice import Choice, Rule, standard_errors
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Folds
from polycv.core.lstsq.rows import SAMPLE_SIZE
from polycv.core.lstsq.uncertainty import unit_errors
from polycv.core.noise.loss import Loss
from polycv.core.noise.weighting import Weighting
from polycv.core.scales import ScaleName
from polycv.errors import InputError, needs_extra
from polycv.inputs.arrays import Numbers, Scalar, read_array
from polycv.inputs.columns import is_mixed_frame
from polycv.inputs.metadata import mask_of, refuse_units
from polycv.inputs.options import Degrees
from polycv.inputs.plans import FoldPlan, Grouped
from polycv.inputs.points import RowMap, read_points, unequal
from polycv.inputs.queries import read_query
from polycv.inputs.splitters import FoldsLike, blank_rows, read_folds
from polycv.models.candidates import AnyCandidates
from polycv.models.info import Note
from polycv.models.polynomial.model import Polynomial
from polycv.models.report import name_rows
from polycv.models.surface.candidates import ScoredForms, surface_candidates
from polycv.models.surface.features import Features, Interactions, Linear, read_surface
from polycv.models.surface.model import Surface
from polycv.pipeline.options import ChoiceOptions, XScale, fit_options
from polycv.pipeline.select import conclude, decide
from polycv.results.selection import Selection

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["PolynomialCV"]

# A row is far if its standard error is this many times any training row's. On evenly spread x, a
# line reaches that 1.2 ranges beyond its data, and a cubic 0.1.
FAR_ERROR_RATIO = 3.0


class _Fitted:
    """What `fit` sets. An editor would take these for parameters if they were attrs fields."""

    degree_: int
    model_: Any
    notes_: tuple[Note, ...]
    selection_: Selection[Any]
    cv_results_: dict[str, Any]


@attrs.define(eq=False, repr=False, slots=False)
class PolynomialCV(_Fitted, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A polynomial in any number of features, whose total degree is chosen by cross-validation.

    Parameters
    ----------
    cv : int, FoldPlan, splitter or (train, test) pairs, optional
        As `folds` in `select_surface`. A number shuffles the rows, where scikit-learn's does not.
    degrees, rule, solver, linear, interactions, x_scale, y_scale, weighting, loss : optional
        As in `select_surface`, or in `select_degree` for one feature, which `x_scale` needs.

    Attributes
    ----------
    degree_, model_, notes_, selection_
        The chosen degree, its `Polynomial` or `Surface`, its notes, and the whole `Selection`.
    cv_results_ : dict
        The scores, as `GridSearchCV` gives them.

    Examples
    --------
    >>> PolynomialCV().fit([[1], [2], [3], [4], [5]], [1, 4, 9, 16, 25]).degree_
    2
    """

    degrees: Degrees | None = None
    cv: FoldsLike | None = None
    rule: Rule = "auto"
    solver: SolverLike = DEFAULT_SOLVER
    linear: Linear = attrs.field(default=(), kw_only=True)
    interactions: Interactions = attrs.field(default="auto", kw_only=True)
    x_scale: XScale | None = attrs.field(default=None, kw_only=True)
    y_scale: ScaleName = attrs.field(default="linear", kw_only=True)
    weighting: Weighting | None = attrs.field(default=None, kw_only=True)
    loss: Loss = attrs.field(default="squared", kw_only=True)

    # Under metadata routing, groups reach `fit` without being asked for, as they reach a splitter.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Scalar | Numbers | ArrayLike | None = None,
        groups: Any = None,
    ) -> Self:
        """Choose and fit the degree.

        Parameters
        ----------
        X, y : array_like or frame
            A row for each point. Columns of text in a frame are categories.
        sample_weight : float or array_like, optional
            The degree is that for ``sigma = sample_weight**-0.5``, and a fold's score is reported
            as Σwr²/Σw. A zero weight drops its row.
        groups : array_like, optional
            Labels for the rows that must stay together. A splitter in `cv` is handed them.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the data or an option is unusable, or a value is missing.
        """
        polynomials = read_polynomials(self.degrees, False, self.solver)
        if self.__sklearn_is_fitted__():
            del self.model_
        if is_mixed := is_mixed_frame(X):  # scikit-learn would make numbers of it, or fail
            y = validate_data(self, y=_bare(y, "y"), y_numeric=True)
            validate_data(self, X, skip_check_array=True)
        else:
            bare = _bare(X, "X"), _bare(y, "y")
            X, y = validate_data(self, *bare, y_numeric=True, ensure_min_samples=2)
        read_query(y, "y")  # None gets past scikit-learn's own check
        sigma = _read_weights(sample_weight, len(y))
        folds = self.cv if groups is None else _grouped(self.cv, X, y, groups)
        if (unlabelled := blank_rows(folds)) is not None:
            raise InputError(f"cv has no group label for row {unlabelled.argmax()}; supply one")
        options = fit_options(sigma, False, self.x_scale, self.y_scale, self.weighting, self.loss)
        plan = read_folds(folds, len(y))
        names = getattr(self, "feature_names_in_", None)
        candidates: AnyCandidates = polynomials
        has_linear = not isinstance(self.linear, Sized) or len(self.linear) > 0
        if not is_mixed and X.shape[1] == 1 and not has_linear:
            points = read_points(X[:, 0], y, sigma, "drop")
            points = attrs.evolve(points, names=("x" if names is None else names[0], "y"))
        elif self.x_scale not in (None, "linear"):
            raise InputError("x_scale needs a single feature of numbers; transform X in a pipeline")
        else:
            table = X if names is None or is_mixed else dict(zip(names, X.T, strict=True))
            points, features = read_surface(table, y, sigma, "drop", self.linear, self.interactions)
            _refuse_gaps(points.rows, sigma)
            every_form = self.interactions == "auto"
            candidates = surface_candidates(polynomials, features, points.data, every_form)
            plan = _KeepingCategories(plan, features) if plan and not plan.serial else plan
        decision = decide(points, candidates, ChoiceOptions(options, plan, self.rule))
        self.selection_ = conclude(decision, candidates, points)
        if sigma is not None:
            self.selection_ = _with_pooled_scores(self.selection_, decision.choice)
        self.cv_results_ = _as_grid_search(self.selection_)
        self.degree_, self.model_ = self.selection_.degree, self.selection_.model
        self.notes_ = self.selection_.notes
        return self

    def predict(self, X: Any) -> Floats:
        """Predict y. A category that the fit has not seen gets the mean effect, with a warning.

        If the default chose log(x), an x that has no logarithm gets the value at the nearest fitted
        x, also with a warning. Another warning counts the rows that are far outside the training
        rows.

        Parameters
        ----------
        X : array_like or frame
            Rows with the features that `fit` was given.

        Returns
        -------
        ndarray, shape (n,)
        """
        check_is_fitted(self)
        X = validate_data(self, _bare(X, "X"), reset=False, skip_check_array=is_mixed_frame(X))
        if isinstance(self.model_, Surface):
            values = self.model_(X, unseen="warn")
            _warn_of_far_rows(self.selection_, self.model_._features.read(X, "average")[0])
            return np.reshape(values, len(X))
        x = _within_logarithm(X, self.model_) if self.model_._info.x_scale_unasked else X
        values = self.model_(x)
        _warn_of_far_rows(self.selection_, read_query(x, "X")[0])
        return np.reshape(values, len(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")


@attrs.frozen
class _KeepingCategories(FoldPlan):
    """The folds of `plan`, but a category that lies wholly in one fold stays in training."""

    plan: FoldPlan
    features: Features

    def split(self, data: Dataset, rows: RowMap | None = None) -> list[Folds]:
        return [self._kept(folds, data) for folds in self.plan.split(data, rows)]

    def describe(self, k: int) -> str:
        return self.plan.describe(k)

    def _kept(self, folds: Folds, data: Dataset) -> Folds:
        k = len(folds)  # the label of the rows that are never held out
        labels = np.arange(k + 1).repeat(np.diff(folds.edges, append=len(folds.order)))
        for place, column in enumerate(self.features.columns):
            if column.categories:
                codes = data.x[place, folds.order].astype(np.intp)
                fold_counts = np.bincount(np.unique(codes * (k + 1) + labels) // (k + 1))
                labels[fold_counts[codes] == 1] = k
        edges = np.unique(np.append(0, np.bincount(labels, minlength=k)[:k].cumsum()))
        order = folds.order[labels.argsort(kind="stable")]
        return attrs.evolve(folds, order=order, edges=edges) if len(edges) > 1 else folds


@np.errstate(all="ignore")
def _warn_of_far_rows(selection: Selection[Any], x: Floats) -> None:
    """Go by leverage, which also finds an odd mix of values that are each within their range."""
    fit, x_scale = selection.model._fit, selection.model._info.x_scale

    def errors(rows: Floats) -> Floats:
        return unit_errors(fit, x_scale.forward(rows), None)[1]

    trained, asked = selection._rows_in_memory().data.x, errors(x)
    # A sample of the training rows clears most calls, at a cost that does not grow with them.
    if (
        asked.max()
        <= FAR_ERROR_RATIO * errors(trained[..., thinned(trained.shape[-1], SAMPLE_SIZE)]).max()
    ):
        return
    if len(far := np.flatnonzero(~(asked <= FAR_ERROR_RATIO * errors(trained).max()))):
        warnings.warn(
            f"X is far outside the training rows in {len(far):,} of its {len(asked):,} rows "
            f"({name_rows(far)}), where a polynomial can be far off; see model_.interval there, "
            "or take the logarithm of a column with a long tail",
            stacklevel=4,
        )


def _within_logarithm(X: Any, model: Polynomial) -> Floats:
    """Move the x that a model's logarithm cannot take. A held-out fold may well have a zero."""
    x, _ = read_query(X, "X")
    if not (is_refused := model._info.x_scale.refuses(x)).any():
        return x
    warnings.warn(
        f"the fit is in {model._info.x_scale.spell('x')}, which X lacks at "
        f"{name_rows(np.flatnonzero(is_refused))}, so the nearest fitted x stands in; "
        'x_scale="linear" forbids the logarithm',
        stacklevel=3,
    )
    return np.where(is_refused, x.clip(model._marks[0], model._marks[-1]), x)


def _refuse_gaps(rows: RowMap, sigma: Floats | None) -> None:
    """Refuse the rows that were dropped for a missing value, and not for a weight of zero."""
    is_wanted = True if sigma is None else ~np.isnan(sigma)
    if rows.kept is not None and len(gaps := np.flatnonzero(is_wanted & ~rows.kept)):
        raise InputError(
            f"X has NaN or another missing value at {name_rows(gaps)}; leave those rows out, or "
            "put an imputer before PolynomialCV in a pipeline"
        )


@np.errstate(all="ignore")
def _with_pooled_scores(result: Selection[Any], choice: Choice) -> Selection[Any]:
    """Restate each fold's score, the mean of w·r², as scikit-learn's Σwr²/Σw."""
    data = choice.sample.dataset
    split = choice.sample.split
    if isinstance(choice.scored, ScoredForms) and split.is_default:  # leave-one-out is one sum
        mean_weights = data.weights.mean(keepdims=True)
    else:
        mean_weights = np.concatenate([part.fold_means(data.weights) for part in split.parts])
    # `data.weights` are 1 at the least sigma, where w is 1 / least_sigma².
    least_sigma = data.extent.least_sigma
    factors = least_sigma / mean_weights[:, None] * least_sigma
    fold_scores = result.fold_scores * factors
    scores = result.scores * factors[0] if len(factors) == 1 else fold_scores.mean(axis=0)
    [errors] = standard_errors(fold_scores.T[None], None, scores[None], split.repeats)
    return attrs.evolve(result, scores=scores, standard_errors=errors, fold_scores=fold_scores)


@np.errstate(invalid="ignore")
def _as_grid_search(result: Selection[Any]) -> dict[str, Any]:
    """Higher is better there, so the scores are negative. The ranks ignore the rule."""
    scores, by_fold = result.scores, -result.fold_scores
    spread = np.hypot.reduce(by_fold - by_fold.mean(axis=0))  # its squares could overflow
    return {
        "params": [{"degree": degree} for degree in result.candidates],
        "param_degree": np.array(result.candidates),
        **{f"split{fold}_test_score": row for fold, row in enumerate(by_fold)},
        "mean_test_score": -scores,
        "std_test_score": spread / np.sqrt(len(by_fold)),
        "rank_test_score": np.sort(scores).searchsorted(scores) + 1,
    }


def _bare(values: Any, name: str) -> Any:
    """Refuse units, and turn masks into NaN, before scikit-learn strips them both."""
    refuse_units(values, name)
    return values if mask_of(values) is None else read_array(values, name).floats()


def _grouped(cv: Any, X: Floats, y: Floats, groups: Any) -> Any:
    if hasattr(cv, "get_n_splits"):
        return cv.split(X, y, groups)
    if cv is None or isinstance(cv, Integral):
        return Grouped(groups, cv)
    raise InputError("with groups, cv must be None, a number of folds or a scikit-learn splitter")


def _read_weights(sample_weight: object, count: int) -> Floats | None:
    """Return the weights as sigma, which is missing where a row has none."""
    if sample_weight is None:
        return None
    weights, shape = read_query(sample_weight, "sample_weight")
    if len(shape) > 1:
        raise InputError(f"sample_weight has shape {shape}; pass one weight per row")
    if shape and len(weights) != count:
        raise unequal("X", count, "sample_weight", len(weights))
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must hold no negative weight, and not be all zero")
    return np.broadcast_to(np.where(weights > 0, weights, np.nan) ** -0.5, count)
