"""The total degrees of a polynomial in several x, and their forms, as candidates."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.auto_surface import assess_unordered
from polycv.core.crossval.by_downdating import score_by_leverages
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.nested import ScoredDegrees
from polycv.core.crossval.scores import InSample, Sample, Scores
from polycv.core.dataset import Dataset
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import Solutions, solve_all, widen
from polycv.core.lstsq.rows import Rows
from polycv.models.candidates import Candidates, DegreeCandidates, Description, Fitter
from polycv.models.info import FitContext, Note
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.surface.basis import SurfaceBasis, Term
from polycv.models.surface.features import Features
from polycv.models.surface.fit import NextDegree, SurfaceFit, next_degree
from polycv.models.surface.model import Surface
from polycv.models.surface.terms import TotalDegree

# Every form is tried up to this degree, if the rows allow it.
ALWAYS_TRIED = 4
# It is then tried this far beyond its best degree, as a symmetric shape gains at every other one.
LOOK_AHEAD = 2
# A degree of up to this many terms is cheap enough to try, however little it promises.
CHEAP_TERMS = 150
# Two more degrees gain about this share of what the last two did at most, even for a step in y.
NEXT_GAIN = 0.5
# A surface has at most this many forms: with or without products, and slopes by category, and
# one with products of categories.
MAX_FORMS = 5


def surface_candidates(
    polynomials: PolynomialCandidates, features: Features, data: Dataset, every_form: bool = False
) -> Candidates[Surface, SurfaceFit, Any]:
    """Return surfaces with the options of `polynomials`. Default degrees may try `every_form`."""
    degrees = polynomials.degrees
    terms = TotalDegree.of(features.layout, data.x, max(degrees or [0]))
    base = SurfaceCandidates(degrees, polynomials.solver, terms, features)
    if degrees or features.is_single:
        return base
    forms = features.forms() if every_form else [features]
    each = [attrs.evolve(base.with_terms(layout=form.layout), features=form) for form in forms]
    return FormCandidates(each)


@attrs.frozen
class SurfaceCandidates(DegreeCandidates[Surface, SurfaceFit]):
    """Total degrees of the monomials of `features`, in one form."""

    terms: TotalDegree
    features: Features

    def with_terms(self, **changes: Any) -> Self:
        """Return these candidates with some fields of their `TotalDegree` changed."""
        return attrs.evolve(self, terms=attrs.evolve(self.terms, **changes))

    def score(self, sample: Sample) -> ScoredDegrees:
        scored = DegreeCandidates.score(self, sample)
        return attrs.evolve(scored, scores=_without_planeless_folds(scored.scores, sample.split))

    @np.errstate(all="ignore")
    def to_fit(self, solutions: Solutions, data: Dataset | None = None) -> SurfaceFit:
        design = solutions.full.design
        basis = design.basis_as(SurfaceBasis).up_to(solutions.degrees[0])
        return SurfaceFit(basis, *solutions.in_callers_units(), design.extent.count)

    def fit(self, scored: ScoredDegrees, label: int) -> SurfaceFit:
        if (fit := self.to_fit(scored.fitted([label]))).basis.is_plain:
            return fit
        # Plain monomials may suit the chosen degree, though they did not suit the highest.
        return self.to_fit(solve_all(scored.source, [label], self.solver))

    def model(self, label: int, fit: SurfaceFit, context: FitContext) -> Surface:
        return Surface(fit, context, self.features)

    def omitted(self, choice: Choice[ScoredDegrees], fit: SurfaceFit) -> NextDegree | None:
        return next_degree(choice.scored.full, fit)

    def notes(self, choice: Choice[ScoredDegrees]) -> Iterator[tuple[int, Note]]:
        top, count = choice.scores.labels[-1], choice.sample.levels.count
        if self.features.is_single or self.terms.can_exceed(top, count):
            yield from DegreeCandidates.notes(self, choice)

    def score_while_gaining(self, sample: Sample) -> tuple[ScoredDegrees, InSample, Floats]:
        """Score the degrees from 0 until they stop gaining. Return their fits and risks too."""
        limit, top = self.labels(sample.levels.count)[-1], ALWAYS_TRIED
        while True:
            if sample.split.is_default:
                scored, fits = self._leave_one_out(sample, min(top, limit))
            else:
                scored = self.with_terms(top=min(top, limit)).score(sample)
                fits = scored.in_sample(sample.levels)
            [risks] = assess_unordered(scored.scores, fits, sample).total
            tried, best = len(risks) - 1, int(risks.argmin())
            wanted = best + (LOOK_AHEAD if self._may_gain(best, fits, sample.levels) else 1)
            if tried < top or tried >= min(wanted, limit):
                return scored, fits, risks
            top = wanted

    @np.errstate(all="ignore")
    def _may_gain(self, best: int, fits: InSample, levels: Levels) -> bool:
        """Whether the degree `LOOK_AHEAD` beyond the `best` is cheap, or else might beat it.

        To do so, its gain in deviance must cover AIC's charge of 2 for each new term.
        """
        count = self.terms.layout.count
        earlier, present = fits.squares[0, [max(best - LOOK_AHEAD, 0), best]]
        gain = NEXT_GAIN * levels.rows * np.log(earlier / present)
        terms = count(best + LOOK_AHEAD)
        return terms <= CHEAP_TERMS or bool(gain > 2 * (terms - count(best)))

    @np.errstate(all="ignore")
    def _leave_one_out(self, sample: Sample, top: int) -> tuple[ScoredDegrees, InSample]:
        rows = Rows(sample.dataset, self.terms)
        full = widen(rows, None, top)
        scores, leverage = score_by_leverages(sample, full, self.solver)
        scored = ScoredDegrees(rows, self.solver, scores, full)
        return scored, attrs.evolve(scored.in_sample(sample.levels), range_leverage=leverage[None])


def _without_planeless_folds(scores: Scores, split: Split) -> Scores:
    """Set aside the folds whose training rows cannot determine even the plane.

    The caller's folds still report their infinite scores. A default fold gets the others' mean.
    """
    up_to_plane = 2 if scores.labels[0] == 0 else 1
    is_usable = np.isfinite(scores.by_fold[0, :up_to_plane]).all(axis=0)
    if is_usable.all():
        return scores
    if not is_usable.any():
        return attrs.evolve(scores, usable_mean=np.full(scores.mean.shape, np.nan))
    mean = scores.by_fold.mean(axis=2, where=is_usable)
    if not split.is_default:
        return attrs.evolve(scores, usable_mean=mean)
    by_fold = np.where(is_usable, scores.by_fold, mean[..., None])
    return attrs.evolve(scores, mean=mean, by_fold=by_fold)


def _label(degree: int, form: int) -> int:
    """Number a degree in one of its forms. Labels rise with the degree, and then with the form."""
    return degree * MAX_FORMS + form


def _degree_and_form(label: int) -> tuple[int, int]:
    return divmod(label, MAX_FORMS)


@attrs.frozen(eq=False)
class ScoredForms:
    """Each degree from 0 in its best form. `members` has all the degrees of every form."""

    scores: Scores
    fits: InSample
    members: Sequence[ScoredDegrees]

    def in_sample(self, levels: Levels) -> InSample:
        return self.fits

    def fitted(self, labels: Sequence[int]) -> Solutions:
        degree, form = _degree_and_form(labels[0])
        return self.members[form].fitted([degree])


@attrs.frozen
class FormCandidates(Candidates[Surface, SurfaceFit, ScoredForms]):
    """The default degrees in `forms`, from simple to complex."""

    forms: Sequence[SurfaceCandidates]

    def score(self, sample: Sample) -> ScoredForms:
        scored = [form.score_while_gaining(sample) for form in self.forms]
        members, fits, risks = zip(*scored, strict=True)
        best = list(enumerate(_best_forms(members, risks)))

        def gathered(by_form: Sequence[Floats]) -> Floats:
            return np.stack([by_form[form][:, degree] for degree, form in best], axis=1)

        parts = [member.scores for member in members]
        scores = Scores(
            labels=tuple(_label(degree, form) for degree, form in best),
            widths=tuple(parts[form].widths[degree] for degree, form in best),
            mean=gathered([part.mean for part in parts]),
            rounding_floor=gathered([part.rounding_floor for part in parts]),
            by_fold=gathered([part.by_fold for part in parts]),
            unit=parts[0].unit,
            usable_mean=gathered([part.held_out for part in parts]),
        )
        _, form_of_highest = best[-1]
        in_sample = attrs.evolve(
            fits[form_of_highest],
            squares=gathered([fit.squares for fit in fits]),
            range_leverage=gathered([fit.range_leverage for fit in fits]),
        )
        return ScoredForms(scores, in_sample, members)

    def describe(self, scored: ScoredForms) -> list[Description]:
        descriptions = []
        previous_terms: set[Term] = set()
        for degree, form in map(_degree_and_form, scored.scores.labels):
            layout = self.forms[form].features.layout
            terms = set(layout.terms(degree))
            descriptions.append(
                Description(
                    f"degree {degree}", degree, layout.describe(degree), previous_terms <= terms
                )
            )
            previous_terms = terms
        return descriptions

    def describe_folds(self, split: Split) -> str:
        return "leave-one-out cross-validation" if split.is_default else split.description

    def labels(self, levels: int) -> list[int]:
        degrees = (form.labels(levels)[: ALWAYS_TRIED + 1] for form in self.forms)
        return sorted(_label(degree, form) for form, own in enumerate(degrees) for degree in own)

    def limited(self, most_terms: int) -> Self:
        # Half the rows, for the quadratic too, still leaves a robust fit a majority to go by.
        rows = self.forms[0].terms.rows
        return attrs.evolve(self, forms=[form.with_terms(min_dof=rows // 2) for form in self.forms])

    def simpler(self, label: int) -> list[int]:
        simplest_plane = _label(1, 0)
        fullest_quadratic = _label(2, len(self.forms) - 1)
        return sorted({min(label, simplest_plane), min(label, fullest_quadratic), label})

    def fitter(self, label: int) -> Fitter:
        degree, form = _degree_and_form(label)
        return self.forms[form].fitter(degree)

    def fit(self, scored: ScoredForms, label: int) -> SurfaceFit:
        degree, form = _degree_and_form(label)
        return self.forms[form].fit(scored.members[form], degree)

    def model(self, label: int, fit: SurfaceFit, context: FitContext) -> Surface:
        """The fit's form is the simplest that has all its terms."""
        used = set(fit.basis.terms)
        degree = fit.basis.degree
        form = next(form for form in self.forms if used <= set(form.features.layout.terms(degree)))
        return form.model(degree, fit, context)

    def omitted(self, choice: Choice[ScoredForms], fit: SurfaceFit) -> NextDegree | None:
        """The next degree comes from the fullest form that extends the fit."""
        factors = [member.full for member in choice.scored.members]
        return next(filter(None, (next_degree(full, fit) for full in factors[::-1])), None)

    def notes(self, choice: Choice[ScoredForms]) -> Iterator[tuple[int, Note]]:
        whole = max(self.forms, key=lambda form: form.features.interactions)
        # A column of m distinct values has no power above m - 1, however many rows there are.
        top, distinct = len(choice.scores.labels) - 1, whole.terms.distinct
        has_room = whole.terms.can_exceed(top, choice.sample.levels.count)
        if len(distinct) > 1 and max(whole.labels(choice.sample.levels.count)) < 2:
            finding = "There are too few rows for all the squares and products of the curvature."
        elif choice.picks[0] == top < sum(values - 1 for values in distinct) and has_room:
            finding = f"Degree {top} is the highest tried, so a higher one may do better."
        else:
            return
        if not choice.is_exact[0] and choice.widths[0] < choice.sample.levels.count:
            remedy = "Add rows, name some columns in linear, or pass degrees."
            yield 0, Note("highest-degree", f"{finding} {remedy}")


def _best_forms(members: Sequence[ScoredDegrees], risks: Sequence[Floats]) -> Iterator[int]:
    """Yield, for each degree from 0, the form in which that degree has the lowest risk."""
    for degree in range(max(map(len, risks))):
        # Forms with the same terms differ only by rounding, so the simplest stands for them.
        distinct: dict[object, int] = {}
        for form, member in enumerate(members):
            if degree < len(risks[form]):
                distinct.setdefault(
                    member.full.design.basis_as(SurfaceBasis).up_to(degree).terms, form
                )
        yield min(distinct.values(), key=lambda form: risks[form][degree])
