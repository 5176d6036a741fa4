"""Choosing the scale of x, by the risk of each scale's best degree on the same folds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, alike, read_only
from polycv.core.crossval.choice import Choice, choose
from polycv.core.crossval.scores import Sample
from polycv.core.dataset import Dataset
from polycv.core.folds.default import default_split, with_extrapolating
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import INDEPENDENT
from polycv.core.lstsq.design import DEFAULT_TOP_DEGREE
from polycv.core.scales import LINEAR, Scale, ScaleName
from polycv.errors import InputError, NumericalError
from polycv.inputs.axis import Axis
from polycv.models.polynomial.candidates import PolynomialCandidates

# On fewer distinct x than this, every scale gives the same values at the points.
MIN_LOG_LEVELS = 3
# By default, log x is tried if (widest gap / range) of x is at least this many times that of log x.
MIN_LOG_EVENNESS = 1.5
# It replaces plain x if it divides the risk by more than this. About one true polynomial in a
# thousand then leaves plain x.
MIN_LOG_GAIN = 2.0
# Any lower risk will do if plain x needs a degree above 10, with this many times the coefficients.
STRAINED_WIDTH = 1.5
# Under "auto", a rival's risk is multiplied by this, so a near tie keeps the expected scale.
SCALE_MARGIN = 1.02
# A rival scale's risk is also multiplied by `exp(SCALE_EVIDENCE / dof)`, as chance gains more on
# few degrees of freedom. All but a few in a hundred true polynomials then keep a linear x.
SCALE_EVIDENCE = 5.0
# x spans decades if its (widest gap / range) exceeds that of log(x) by more than this factor.
DILUTION_EVENNESS = 2.0


def may_default_to_log(candidates: PolynomialCandidates, axis: Axis) -> bool:
    """Whether the caller has left the polynomials open, and x is measured from its own zero."""
    return candidates.is_open and has_zero(axis)


def logarithm_to_try(levels: Floats, low: float, high: float) -> Scale | None:
    """Return log |x|, if it spreads the `levels` of x, from `low` to `high`, more evenly."""
    scale = logarithm_for(levels, low, high)
    if scale is None or _evenness(levels, scale) >= MIN_LOG_EVENNESS:
        return scale
    # The gap from a blank is log 2 however close the other levels are, so try without it.
    if scale.shift and _evenness(levels[levels != 0], Scale("log", scale.sign)) >= MIN_LOG_EVENNESS:
        return scale
    return None


def is_open_to_scales(choice: Choice) -> bool:
    """Whether the scores gave the degree. If correlated errors did, a scale would follow those."""
    return choice.override is None or choice.override.cause != "correlated"


def replaces_plain(rival: Choice, plain: Choice) -> Flags:
    """Mark the curves whose `rival` choice on a logarithm should replace the `plain` one.

    Plain x has also failed if it kept up only by a degree far above the logarithm's.
    """
    is_strained = _width(plain) > np.maximum(DEFAULT_TOP_DEGREE + 1, STRAINED_WIDTH * _width(rival))
    gain = np.where(is_strained, 1.0, MIN_LOG_GAIN)
    units = np.square(rival.scores.unit / plain.scores.unit)  # they differ if the weights do
    return _risk(rival) * units * gain < _risk(plain)


def with_default_scale(
    plain: Choice, candidates: PolynomialCandidates
) -> Iterator[tuple[Indexes, Choice, Scale]]:
    """Yield sets of the curves of a `plain` choice, each with its final choice and scale of x."""
    is_plain = np.ones(len(plain.picks), dtype=bool)
    to_try = _by_scale(plain.sample, logarithm_to_try) if is_open_to_scales(plain) else ()
    for curves, scale in to_try:
        with suppress(InputError, NumericalError):  # float64 may merge x that differ little
            sample = _on_scale(_in_first_folds(plain.sample.only(curves)), scale)
            for places, rival in choose(candidates.on_scales(scale), sample, plain.rule):
                wins = np.flatnonzero(replaces_plain(rival, plain.only(curves[places])))
                if len(wins):
                    is_plain[curves[places[wins]]] = False
                    yield curves[places[wins]], rival.only(wins), scale
    if len(kept := np.flatnonzero(is_plain)):
        yield kept, plain.only(kept), LINEAR


@np.errstate(all="ignore")
def best_scales(
    choice: Choice, candidates: PolynomialCandidates, axis: Axis, margin: float = 1.0
) -> list[Scale]:
    """Return each curve's best scale of x under "auto", given its `choice` on the linear one.

    An unexpected scale must also beat plain x by a `margin`.
    """
    count = len(choice.picks)
    if not (has_zero(axis) and is_open_to_scales(choice)):
        return [LINEAR] * count
    sample = choice.sample
    names: list[ScaleName] = (
        ["sqrt"] if candidates.through_origin else ["log", "sqrt", "reciprocal"]
    )
    scales = np.full((1 + len(names), count), LINEAR)
    risks, widths = np.full((2, *scales.shape), np.inf)
    risks[0] = _risk(choice)
    widths[0] = _width(choice)
    expected = np.zeros(count, dtype=np.intp)
    for place, name in enumerate(names, start=1):
        for curves, scale in _by_scale(sample, partial(_named_scale, name)):
            with suppress(InputError, NumericalError):
                scaled = _on_scale(sample.only(curves), scale)
                rival = Choice(scaled, candidates.on_scales(scale).score(scaled), "auto")
                scales[place, curves] = scale
                risks[place, curves] = _risk(rival)
                widths[place, curves] = _width(rival)
                if name == "log" and not scale.shift:
                    # No fold tests the wide last gaps of x that spans decades, where a line sags.
                    evenness = _evenness(sample.levels.only(curves).x, scale)
                    is_as_simple = widths[place, curves] <= widths[0, curves]
                    expected[curves[is_as_simple & (evenness > DILUTION_EVENNESS)]] = place
    dof = np.maximum((sample.levels.units - widths) / sample.levels.run_length, 1)
    handicap = SCALE_MARGIN * np.exp(SCALE_EVIDENCE / dof)
    handicap[expected, np.arange(count)] = 1.0
    risks *= handicap
    best, each = np.lexsort((widths, risks), axis=0)[0], np.arange(count)
    is_clear = (best == expected) | (risks[best, each] * margin <= risks[0])
    return list(scales[np.where(is_clear, best, 0), each])


def has_zero(axis: Axis) -> bool:
    """Whether x is measured from its own zero, as a logarithm needs."""
    return axis.start is None and not axis.origin


def _risk(choice: Choice) -> Floats:
    return choice.at_picks(choice.risks.total, "auto")


def _width(choice: Choice) -> Indexes:
    return np.take(choice.scores.widths, choice.picks_by("auto"))


def logarithm_for(levels: Floats, low: float, high: float) -> Scale | None:
    """Return log |x| for x of one sign. If x includes zero, the least |x| above that is added."""
    if low < 0 < high or len(levels) < MIN_LOG_LEVELS:
        return None
    sign = 1.0 if high > 0 else -1.0
    if low != 0 != high:
        return Scale("log", sign)
    return Scale("log", sign, float(np.abs(levels).min(where=levels != 0, initial=np.inf)))


def _named_scale(name: ScaleName, levels: Floats, low: float, high: float) -> Scale | None:
    if name == "log":
        return logarithm_for(levels, low, high)
    scale = Scale.for_values(name, levels)
    return None if scale.refuses(np.array([low, high])).any() else scale


@np.errstate(all="ignore")
def _evenness(levels: Floats, logarithm: Scale) -> Floats:
    """Return how many times narrower a `logarithm` makes the widest gap, as a share of the range.

    A gap in logarithms is the logarithm of a ratio, so only the largest ratio needs one.
    """
    sizes = levels if logarithm.sign > 0 else -levels[..., ::-1]
    sizes = sizes + logarithm.shift if logarithm.shift else sizes
    below, above = sizes[..., :-1], sizes[..., 1:]
    least, greatest = sizes.T[0], sizes.T[-1]
    plain_share = np.maximum.reduce(above - below, axis=-1) / (greatest - least)
    log_share = np.log(np.maximum.reduce(above / below, axis=-1)) / np.log(greatest / least)
    evenness: Floats = plain_share / log_share
    return evenness


def _by_scale(
    sample: Sample, scale_for: Callable[[Floats, float, float], Scale | None]
) -> Iterator[tuple[Indexes, Scale]]:
    """Yield the sets of curves to which `scale_for(levels, low, high)` gives the same scale."""
    assert sample.ordered is not None
    levels = sample.levels
    x = sample.ordered.data.x
    if not levels.is_padded:
        if scale := scale_for(levels.x, x.item(0), x.item(-1)):
            yield np.arange(len(levels.means)), scale
        return
    scales = list(map(scale_for, levels.x, x[:, 0].tolist(), x[:, -1].tolist()))
    for curves in alike(scales):
        if scale := scales[curves[0]]:
            yield curves, scale


def _in_first_folds(sample: Sample) -> Sample:
    """Return `sample` in the folds that it had before any stretches of x replaced them."""
    if not (sample.split.is_default and sample.split.serial):
        return sample
    levels = attrs.evolve(sample.levels, run_length=INDEPENDENT)
    each = range(len(levels.means) if levels.is_padded else 1)
    splits = [default_split(levels.only(np.array([curve]))) for curve in each]
    return attrs.evolve(sample, levels=levels, split=Split.of_batch(splits))


def _on_scale(sample: Sample, scale: Scale) -> Sample:
    """Return the same rows, in the same order and folds, with x on a `scale`."""

    def scaled(data: Dataset) -> Dataset:
        return attrs.evolve(data, x=read_only(scale.forward(data.x)))

    assert sample.ordered is not None
    ordered = attrs.evolve(sample.ordered, data=scaled(sample.ordered.data))
    levels = attrs.evolve(ordered.levels(), run_length=sample.levels.run_length)
    if sample.split.is_default:
        return Sample(ordered.data, levels, sample.split, ordered)
    data = scaled(sample.dataset)
    pairs = zip(sample.split.own or [sample.split], np.atleast_2d(data.x), strict=True)
    split = Split.of_batch([with_extrapolating(own, x) for own, x in pairs])
    return Sample(data, levels, split, ordered)
