"""Choosing the scale of x, by the risk of each scale's best degree on the same folds."""

from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.scores import Sample
from polycv.core.scales import Scale, ScaleName
from polycv.errors import InputError, NumericalError
from polycv.inputs.axis import Axis
from polycv.models.candidates import DegreeCandidates
from polycv.pipeline.options import SCALES

# The risk of a rival to the expected scale is multiplied by this, so a near tie changes nothing.
SCALE_MARGIN = 1.02
# A rival scale's risk is also multiplied by `exp(SCALE_EVIDENCE / dof)`, as chance gains more on
# few degrees of freedom. All but a few in a hundred true polynomials then keep a linear x.
SCALE_EVIDENCE = 5.0
# x spans decades if its (widest gap / range) exceeds that of log(x) by more than this factor.
DILUTION_EVENNESS = 2.0


@np.errstate(all="ignore")
def best_scales(
    choice: Choice, candidates: DegreeCandidates[Any, Any], axis: Axis
) -> list[ScaleName]:
    """Return each curve's best scale of x, given its `choice` on the linear one."""
    sample, count = choice.sample, len(choice.picks)
    risks, widths = np.full((2, len(SCALES), count), np.inf)
    risks[0], widths[0] = _risk_and_width(choice)
    has_zero = axis.start is None and not axis.origin
    for place, name in enumerate(SCALES[1:] if has_zero else (), start=1):
        scale, x = Scale.for_values(name, sample.levels.x), sample.dataset.x
        curves = np.flatnonzero(np.broadcast_to(~scale.refuses(x).any(axis=-1), count))
        if len(curves) and (name == "sqrt" or not candidates.through_origin):
            scaled = _on_scale(sample.only(curves), scale)
            with suppress(InputError, NumericalError):
                found = _risk_and_width(Choice(scaled, candidates.score(scaled), "auto"))
                risks[place, curves], widths[place, curves] = found

    # The folds cannot test the wide last gaps of x that spans decades, where a linear fit may sag.
    log = SCALES.index("log")
    expected = np.where((widths[log] <= widths[0]) & _spans_decades(sample.levels.x), log, 0)
    dof = np.maximum((sample.levels.units - widths) / sample.levels.run_length, 1)
    handicap = SCALE_MARGIN * np.exp(SCALE_EVIDENCE / dof)
    handicap[expected, np.arange(count)] = 1.0
    return [SCALES[best] for best in np.lexsort((widths, risks * handicap), axis=0)[0]]


def _risk_and_width(choice: Choice) -> tuple[Floats, Floats]:
    widths = np.take(choice.scores.widths, choice.picks_by("auto"))
    return choice.at_picks(choice.risks.total, "auto"), widths


def _spans_decades(x: Floats) -> Flags:
    linear, log = (np.diff(u).max(axis=-1, initial=0) / np.ptp(u, axis=-1) for u in (x, np.log(x)))
    return np.asarray(linear > DILUTION_EVENNESS * log)


def _on_scale(sample: Sample, scale: Scale) -> Sample:
    def ascending(x: Floats) -> Floats:
        return -scale.forward(x) if scale.is_reversed else scale.forward(x)

    data = attrs.evolve(sample.dataset, x=ascending(sample.dataset.x))
    return Sample(data, attrs.evolve(sample.levels, x=ascending(sample.levels.x)), sample.split)
