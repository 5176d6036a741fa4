"""The route from points to the best curve of any kind."""

import math
from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Floats, subdivide
from polycv.core.lstsq.disagreement import Disagreement
from polycv.core.lstsq.solver import CheckedSolver
from polycv.core.noise.residuals import is_exact
from polycv.inputs.plans import check_enough
from polycv.inputs.points import Points
from polycv.pipeline.describe import describe_found
from polycv.pipeline.find.contest import Contest, Entry, contenders
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare
from polycv.pipeline.reweight import Treated, treat
from polycv.results.finding import Finding, Standing

# A rival that scores d more than the winner has the weight exp(-d / WEIGHT_SCALE) in its bands.
# Akaike's weights have 2 here, but the scores favour simple curves more than AIC does.
WEIGHT_SCALE = 4.0
# The bands allow for at most this many rivals, as each is stored with the model.
MAX_RIVALS = 8
# The rivals are compared with the winner at up to this many x of the points, and between those.
MAX_MARKS = 33
# Each stretch between those marks is cut into this many steps.
MARK_STEPS = 3


@np.errstate(all="ignore")
def find(points: Points, options: FitOptions, solver: CheckedSolver) -> Finding:
    """Judge every candidate under the same weights, and fit the winner as if it had been named."""
    data, info = prepare(points, options)
    check_enough(2, len(data))
    contest = Contest.of(points, data, info, solver)
    entries = contest.ranked()
    treated = _fit(entries[0], points, options)
    if options.is_iterative and treated.data.sigma is not None:
        # The weights come from a fit, so the first winner only supplies them.
        contest = Contest.of(points, attrs.evolve(data, sigma=treated.data.sigma), info, solver)
        entries = contest.ranked()
        treated = _fit(entries[0], points, options)
    winner = entries[0]
    rivals = partial(_disagreement, entries, contest.criterion.means.x)
    context = describe_found(treated, points.rows, winner.kind, winner.label, rivals)
    model = winner.kind.model(winner.label, treated.fit, context)
    standings = [_standing(entry, winner, contest) for entry in entries]
    extent = treated.data.extent
    has_no_noise = is_exact(treated.fit, extent.peak.item() / extent.least_sigma)
    return Finding.of(model, standings, points, has_no_noise)


def _fit(entry: Entry, points: Points, options: FitOptions) -> Treated:
    data, info = prepare(points, attrs.evolve(options, chosen_x_scale=entry.x_scale))
    return treat(entry.kind.fitter(entry.label), data, info, options)


def _standing(entry: Entry, winner: Entry, contest: Contest) -> Standing:
    return Standing(
        name=entry.name,
        parameters=entry.width,
        residual_sd=contest.criterion.residual_sd(entry.squares, entry.width),
        difference=entry.score - winner.score,
        follows_season=entry.follows_season,
    )


@np.errstate(all="ignore")
def _disagreement(entries: Sequence[Entry], x: Floats) -> Disagreement | None:
    """Return how the best rivals stray from the winner, which is first, over the ascending `x`."""
    winner, rivals = entries[0], contenders(entries)[:MAX_RIVALS]
    weights = [math.exp((winner.score - rival.score) / WEIGHT_SCALE) for rival in rivals]
    total = 1 + sum(weights)
    marks = np.interp(np.linspace(0, len(x) - 1, min(len(x), MAX_MARKS)), np.arange(len(x)), x)
    plain = subdivide(marks, MARK_STEPS)
    nodes, places = np.unique(winner.x_scale.forward(plain), return_index=True)
    plain = plain[places]
    chosen = winner(plain)
    gaps = [
        (rival(plain) - chosen) * math.sqrt(weight / total)
        for rival, weight in zip(rivals, weights, strict=True)
    ]
    gaps = [gap for gap in gaps if np.isfinite(gap).all()]
    return Disagreement(nodes, np.array(gaps)) if gaps else None
