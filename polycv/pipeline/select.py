"""The one route from points to a result, for every kind of model."""

from typing import Any

import attrs

from polycv.core.crossval.choice import Choice
from polycv.core.scales import LINEAR
from polycv.errors import InputError
from polycv.inputs.points import Points, RowMap
from polycv.models.candidates import AnyCandidates, Candidates, Model
from polycv.models.formula.candidates import FormulaCandidate
from polycv.models.formula.data import on_scale
from polycv.models.formula.likelihood import fit_likelihood
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.ladder import CurveSpec
from polycv.models.info import DataInfo
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.rivals import Rivals
from polycv.pipeline.counts import treat_counts
from polycv.pipeline.describe import Pooler, describe_chosen, describe_given
from polycv.pipeline.distance.choose import choose_by_distance
from polycv.pipeline.distance.fit import treat_distances
from polycv.pipeline.options import ChoiceOptions, FitOptions
from polycv.pipeline.pilot import choose_reweighted
from polycv.pipeline.prepare import choose_one, prepare
from polycv.pipeline.reweight import Treated, treat
from polycv.pipeline.scale import best_scales, may_default_to_log, with_default_scale
from polycv.results.comparison import Comparison, CurveModel
from polycv.results.selection import Selection


@attrs.frozen(eq=False)
class Decision:
    """One curve's `choice`, and how its data was prepared.

    `treated` is the winner's fit, if that has weights of its own. Partitioned rows are not in
    memory, so their residuals come from a `pool`. If other candidates stood in for the caller's,
    the choice was `scored_by` those.
    """

    choice: Choice
    info: DataInfo
    treated: Treated | None = None
    pool: Pooler = None
    scored_by: AnyCandidates | None = None


def select(
    points: Points, candidates: Candidates[Model, Any, Any], options: ChoiceOptions
) -> Selection[Model]:
    """Choose among `candidates` for one curve, and fit the winner."""
    decision = decide(points, candidates, options)
    return conclude(decision, decision.scored_by or candidates, points)


def select_among(points: Points, rivals: Rivals[CurveModel], options: ChoiceOptions) -> Comparison:
    """Choose among unlike models as `select` does, and fit the losers too."""
    decision = decide(points, rivals, options)
    choice = decision.choice
    [best] = choice.labels
    models = {best: _winning_model(decision, rivals, points.rows)}
    for label in choice.scores.labels:
        if label != best:
            treated = Treated(
                rivals.fit(choice.scored, label), choice.sample.dataset, decision.info
            )
            models[label] = given_model(treated, rivals, label, rows=None)
    return Comparison.of(choice, [rival.name for rival in rivals.rivals], models, points)


def fit_one(
    points: Points, candidates: Candidates[Model, Any, Any], label: int, options: FitOptions
) -> Model:
    """Fit the candidate that the caller named."""
    data, info = prepare(points, options)
    if options.family is not None and isinstance(candidates, FormulaCandidate):
        treated = treat_counts(fit_likelihood(candidates.spec, data), data, info)
    elif data.sigma_x is not None:
        treated = treat_distances(candidates, label, data, info)
    else:
        treated = treat(candidates.fitter(label), data, info, options)
    return given_model(treated, candidates, label, points.rows)


def fit_points(points: Points, spec: CurveSpec, options: FitOptions) -> CurveFit:
    """Fit a formula, whose layout is that of the `points`, to one curve."""
    if (count := len(points.data)) < spec.free:
        raise InputError(
            f"{spec.free} parameters need at least as many points, but there are {count}"
        )
    candidate = FormulaCandidate(on_scale(spec, points.data, options.y_scale), points)
    return fit_one(points, candidate, 0, options)


def decide(points: Points, candidates: AnyCandidates, options: ChoiceOptions) -> Decision:
    """Choose a candidate, and the scale of x if that is open."""
    if (sigma_x := points.data.sigma_x) is not None and sigma_x.any():
        return _decide_by_distance(points, candidates, options)
    plain = _decide_on_scales(points, candidates, options)
    if options.fit.x_scale not in (None, "auto") or not isinstance(
        candidates, PolynomialCandidates
    ):
        return plain
    choice, scale = plain.choice, LINEAR
    candidates = candidates.on_scales(LINEAR, plain.info.y_scale)
    if options.fit.x_scale == "auto":
        [scale] = best_scales(plain.choice, candidates, points.axis)
    if scale.is_linear and may_default_to_log(candidates, points.axis):
        [(_, choice, scale)] = with_default_scale(plain.choice, candidates)
    if scale.is_linear:
        return plain
    if options.fit.x_scale is None and not options.fit.is_iterative:
        return Decision(choice, plain.info.on_unasked_scale(scale))
    scaled = attrs.evolve(options, fit=attrs.evolve(options.fit, chosen_x_scale=scale))
    return _decide_on_scales(points, candidates, scaled)


def _decide_by_distance(
    points: Points, candidates: AnyCandidates, options: ChoiceOptions
) -> Decision:
    """Let a choice that takes x as exact settle the scale, and then choose the degree again."""
    assert isinstance(candidates, PolynomialCandidates)
    exact_x = attrs.evolve(points, data=attrs.evolve(points.data, sigma_x=None))
    pilot = decide(exact_x, candidates, options)
    scaled = attrs.evolve(options, fit=attrs.evolve(options.fit, chosen_x_scale=pilot.info.x_scale))
    data, info = prepare(points, scaled.fit)
    own, choice, treated = choose_by_distance(
        data, info, points.rows, candidates, pilot.choice, scaled
    )
    return Decision(choice, info, treated, scored_by=own)


def _decide_on_scales(
    points: Points, candidates: AnyCandidates, options: ChoiceOptions
) -> Decision:
    data, info = prepare(points, options.fit)
    candidates = candidates.on_scales(info.x_scale, info.y_scale)
    if not options.fit.is_iterative:
        return Decision(choose_one(candidates, data, points.rows, options), info)
    choice, treated = choose_reweighted(data, info, points.rows, candidates, options)
    return Decision(choice, treated.info, treated)


def conclude(
    decision: Decision, candidates: Candidates[Model, Any, Any], points: Points | None
) -> Selection[Model]:
    """Turn a decision into its result. Partitioned data has no `points`."""
    model = _winning_model(decision, candidates, points.rows if points else None)
    return Selection.of(decision.choice, candidates, model, points)


def _winning_model(
    decision: Decision, candidates: Candidates[Model, Any, Any], rows: RowMap | None
) -> Model:
    choice = decision.choice
    [label] = choice.labels
    treated = decision.treated
    if treated is None:
        data: Any = choice.sample.data
        treated = Treated(candidates.fit(choice.scored, label), data, decision.info)
    treated = _on_own_scale(treated, candidates, label)
    context = describe_chosen(treated, rows, candidates, choice, decision.info, decision.pool)
    return candidates.model(label, treated.fit, context)


def given_model(
    treated: Treated, candidates: Candidates[Model, Any, Any], label: int, rows: RowMap | None
) -> Model:
    """Return the model of a fit that was not chosen. With no `rows` it has no notes on them."""
    treated = _on_own_scale(treated, candidates, label)
    return candidates.model(label, treated.fit, describe_given(treated, rows, candidates, label))


def _on_own_scale(treated: Treated, candidates: AnyCandidates, label: int) -> Treated:
    fit, data, info = candidates.on_own_scale(label, treated.fit, treated.data, treated.info)
    return treated if info is treated.info else attrs.evolve(treated, fit=fit, data=data, info=info)
