"""The one route from points to a result, for every kind of model."""

from collections.abc import Mapping
from typing import Any, cast

import attrs

from polycv.core.crossval.choice import Choice
from polycv.core.crossval.rivals import Joined, Rivals
from polycv.core.dataset import Dataset
from polycv.inputs.points import Points
from polycv.models.candidates import AnyCandidates, Candidates, DegreeCandidates, Model
from polycv.models.info import DataInfo
from polycv.pipeline.describe import Pooler, describe_chosen, describe_given
from polycv.pipeline.notes import find_notes
from polycv.pipeline.options import ChoiceOptions, FitOptions
from polycv.pipeline.pilot import choose_reweighted
from polycv.pipeline.prepare import choose_one, prepare
from polycv.pipeline.reweight import Treated, treat
from polycv.pipeline.scale import best_scales
from polycv.results.comparison import Comparison
from polycv.results.selection import Selection


def select(
    points: Points, candidates: Candidates[Model, Any, Any], options: ChoiceOptions
) -> Selection[Model]:
    """Choose among `candidates` for one curve, and fit the winner."""
    choice, info, treated = _decide(points, candidates, options)
    if options.fit.x_scale == "auto":
        [scale] = best_scales(choice, cast(DegreeCandidates[Any, Any], candidates), points.axis)
        if scale != "linear":
            options = attrs.evolve(options, fit=attrs.evolve(options.fit, x_scale=scale))
            choice, info, treated = _decide(points, candidates, options)
    return conclude(choice, candidates, info, points, treated)


def _decide(
    points: Points, candidates: AnyCandidates, options: ChoiceOptions
) -> tuple[Choice, DataInfo, Treated | None]:
    """Choose on named scales. Also return the winner's fit, if it has weights of its own."""
    data, info = prepare(points, options.fit)
    if not options.fit.is_iterative:
        return choose_one(candidates, data, points.rows, options), info, None
    choice, treated = choose_reweighted(data, info, points.rows, candidates, options)
    return choice, treated.info, treated


def conclude(
    choice: Choice,
    candidates: Candidates[Model, Any, Any],
    info: DataInfo,
    points: Points | None,
    treated: Treated | None = None,
    pool: Pooler = None,
) -> Selection[Model]:
    """Turn one curve's `choice` into its result. `treated` is the winner's reweighted fit."""
    if treated is None:
        data = cast(Dataset, choice.sample.data)  # partitioned rows are read only through `pool`
        treated = Treated(candidates.fit(choice.scored, choice.labels[0]), data, info)
    context = describe_chosen(treated, points.rows if points else None, candidates, choice, pool)
    model = candidates.model(treated.fit, context)
    return Selection.of(choice, candidates, model, points)


def select_among(
    points: Points, named: Mapping[str, AnyCandidates], options: ChoiceOptions
) -> Comparison:
    """Choose among unlike models, each of which is a single candidate, and fit them all."""
    data, info = prepare(points, options.fit)
    choice = choose_one(Rivals(named), data, points.rows, options)
    if options.fit.weighs_by_y:  # all the models take their weights from the first winner's fit
        [best] = choice.labels
        first = cast(Joined, choice.scored).members[best].scores.labels[0]
        data = treat([*named.values()][best].fitter(first), data, info, options.fit).data
        choice = choose_one(Rivals(named), data, points.rows, options)
    joined, names, models = cast(Joined, choice.scored), list(named), {}
    for place, scored in joined.members.items():
        candidates = named[names[place]]
        fit = candidates.fit(scored, label := scored.scores.labels[0])
        context = describe_given(Treated(fit, data, info), points.rows, candidates, label)
        models[names[place]] = candidates.model(fit, attrs.evolve(context, notes=()))
    [best] = choice.labels
    winner = [names[place] for place in joined.members], joined.members[best].scores.labels[0]
    [notes] = find_notes(choice, named[names[best]], info, points.rows, winner)
    return Comparison.of(choice, names, models, joined.failures, notes, points, info)


def fit_one(
    points: Points, candidates: Candidates[Model, Any, Any], label: int, options: FitOptions
) -> Model:
    """Fit the candidate that the caller named."""
    treated = treat(candidates.fitter(label), *prepare(points, options), options)
    context = describe_given(treated, points.rows, candidates, label)
    return candidates.model(treated.fit, context)
