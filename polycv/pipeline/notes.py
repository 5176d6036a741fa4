"""The notes on a choice, on its folds, on the noise, and on rows that are far from the rest."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, dots, subdivide, thinned
from polycv.core.crossval.auto import POOR_FIT
from polycv.core.crossval.choice import Choice
from polycv.core.folds.default import MIN_SERIAL_LEVELS
from polycv.core.folds.levels import MAX_PROBES, MIN_LEVELS, Levels, Ordered, parts_neighbours
from polycv.core.lstsq.uncertainty import Allowance, chi_squared_test
from polycv.core.noise.dependence import (
    LACK_OF_FIT_P,
    MIN_CORRELATION_Z,
    lack_of_fit,
    means_fit_closely,
)
from polycv.core.noise.loss import rank_scores
from polycv.core.noise.outliers import far_in_x, far_in_y, may_have_outliers
from polycv.core.noise.residuals import is_exact
from polycv.core.noise.weighting import Spread
from polycv.core.scales import Scale
from polycv.inputs.points import RowMap
from polycv.models.candidates import AnyCandidates
from polycv.models.info import DataInfo, Note
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.models.report import name_rows
from polycv.models.rivals import Rivals
from polycv.pipeline.pilot import best_robust_fit
from polycv.pipeline.reweight import Treated
from polycv.pipeline.scale import best_scales
from polycv.results.reason import as_subject

# Notes, each with the number of its curve.
Found: TypeAlias = Iterator[tuple[int, Note]]

# A candidate is far better if its squared residuals are this many times lower.
FAR_BETTER = 10
# Another scale is worth a note if it wins by this much more than x_scale="auto" asks.
CLEARLY_BETTER = 1.15
# Residuals with this correlation between neighbours look like a curve of their own.
SMOOTH_CORRELATION = 0.85
# A smaller ratio of noise than this is written with a decimal.
MIN_WHOLE_RATIO = 3.0
# Weights by y are the remedy for a spread if this share of its logarithm lies along |y|.
MIN_SHARE_ALONG_Y = 0.75
# A true sigma gets the note on chi-squared in this share of data sets.
CHI_SQUARED_P = 0.002
# On long data any excess is significant, so noise or errors must also be off by this factor.
MIN_UNDERSTATEMENT = 1.1
# A curve is checked for turns in this many steps between levels.
TURN_STEPS = 8
# A turn counts if it goes back by this share of the curve's range.
MIN_TURN = 1e-4


@attrs.frozen
class Noise:
    """What the description of a fit's noise allows for, with the note on any spread in it."""

    allowance: Allowance = attrs.field(factory=Allowance)
    notes: tuple[Note, ...] = ()


@np.errstate(all="ignore")
def find_notes(
    choice: Choice,
    candidates: AnyCandidates,
    info: DataInfo,
    rows: RowMap | None,
) -> list[tuple[Note, ...]]:
    """Return each curve's notes, less any whose remedy is in use. Dask's data has no `rows`."""
    notes: list[list[Note]] = [[] for _ in choice.labels]
    inexact = np.flatnonzero(~choice.is_exact)  # an exact fit leaves nothing to note
    if len(inexact):
        for place, note in _findings(choice.only(inexact), candidates, info, rows):
            notes[inexact[place]].append(note)
    return list(map(tuple, notes))


def _findings(
    choice: Choice, candidates: AnyCandidates, info: DataInfo, rows: RowMap | None
) -> Found:
    sample = choice.sample
    ordered = sample.ordered
    kind, own = candidates.narrowed(choice)
    yield from candidates.notes(choice)
    yield from _dominant_folds(choice, [each.name for each in candidates.describe(choice.scored)])
    yield from _smooth_misfit(choice)
    if info.absolute_sigma:
        unit = sample.data.extent.residual_unit
        sse = choice.at_picks(choice.in_sample.squares) * unit * unit
        yield from _chi_squared(sse, sample.levels.rows - choice.widths)
    if rows is not None and ordered is not None:
        yield from _leaks(choice)
        if leaves_noise(choice) and info.loss == "squared":
            remedy = _remedy_for_outliers(info, has_rivals=isinstance(candidates, Rivals))
            yield from _outliers(
                ordered, sample.levels, own.fitted, own.widths, kind, own.labels, info, rows, remedy
            )
        if info.x_scale.is_linear and isinstance(kind, PolynomialCandidates):
            oriented = kind.on_scales(info.x_scale, info.y_scale)
            for curve, scale in enumerate(best_scales(own, oriented, info.axis, CLEARLY_BETTER)):
                if not scale.is_linear:
                    yield curve, _better_scale(scale)
    yield from _turns(choice, info)


def _better_scale(scale: Scale) -> Note:
    has_name = scale.name != "log" or scale == Scale("log")
    remedy = f'"{scale.name}", or "auto"' if has_name else '"auto"'
    return Note("scale", f"A polynomial in {scale.spell('x')} fits better. Use x_scale={remedy}.")


def leaves_noise(choice: Choice) -> bool:
    """Whether the winners' residuals are noise. Those of a far closer fit are what it misses."""
    return not (choice.override and choice.override.cause == "closer")


def _dominant_folds(choice: Choice, names: Sequence[str]) -> Found:
    split = choice.sample.split
    if not split.extrapolating:
        return
    squares, rivals = choice.in_sample.squares, choice.picks_by("auto")
    is_beaten = FAR_BETTER * choice.at_picks(squares, "auto") < choice.at_picks(squares)
    is_beaten &= ~split.inner(choice.scores.by_fold.shape[2]).all(axis=1)
    for curve in np.flatnonzero(is_beaten & (rivals > choice.picks)).tolist():
        message = (
            f"{as_subject(names[rivals[curve]])} is far better within the range of x, and loses "
            'through the folds that hold out its ends. Use rule="auto", which sets those aside.'
        )
        yield curve, Note("dominant-folds", message)


def _turns(choice: Choice, info: DataInfo) -> Found:
    """Yield the curves that turn although their level means only rise or only fall."""
    levels = choice.sample.levels
    if levels.count < MIN_LEVELS or not levels.is_monotone.any():
        return
    x = levels.x[..., thinned(levels.x.shape[-1], MAX_PROBES)]
    direction = np.sign(levels.means[:, -1:] - levels.means[:, :1])
    rising = choice.fitted(subdivide(x, TURN_STEPS)) * direction
    fall = (np.maximum.accumulate(rising, axis=1) - rising).max(axis=1)
    has_turn = levels.is_monotone & (fall > MIN_TURN * np.ptp(rising, axis=1))
    is_reversed = info.x_scale.is_reversed != info.y_scale.is_reversed
    for curve in np.flatnonzero(has_turn).tolist():
        way = "increasing" if (direction[curve, 0] > 0) != is_reversed else "decreasing"
        message = (
            "The curve turns, although y only rises or only falls, so some readings match more "
            f'than one x. Fit it with monotone="{way}", another x_scale, or find_curve.'
        )
        yield curve, Note("not-monotone", message)


def _smooth_misfit(choice: Choice) -> Found:
    """Yield poor fits with smooth residuals. Few levels get Bartels's rank von Neumann test."""
    levels, split, fits = choice.sample.levels, choice.sample.split, choice.in_sample
    is_poor = (choice.at_picks(fits.squares) > POOR_FIT * fits.squares[:, 0]) & fits.is_constant[0]
    is_short = split.is_default and levels.has_order and levels.count < MIN_SERIAL_LEVELS
    if split.forward or not (split.serial or is_short) or not is_poor.any():
        return
    correlation, least = choice.correlation, SMOOTH_CORRELATION
    if is_short:
        residuals = levels.residuals(choice.fitted(levels.x))
        is_poor &= ~means_fit_closely(levels, residuals, choice.widths)
        steps = np.diff(rank_scores(residuals))
        standard_error = (levels.count + 1.4) ** -0.5
        correlation, least = 1 - dots(steps, steps) / 2, MIN_CORRELATION_Z * standard_error
    for curve in np.flatnonzero(is_poor & (correlation > least)).tolist():
        message = (
            "Most of y is left in the residuals, which vary smoothly (neighbours correlate at "
            f"{correlation[curve]:.2f}). If that is a pattern and not drift, try higher degrees, "
            "another x_scale, or another kind of curve with find_curve."
        )
        yield curve, Note("correlated-residuals", message)


def _leaks(choice: Choice) -> Found:
    """Yield the curves whose errors leak from training to test rows across the caller's folds."""
    sample = choice.sample
    if sample.split.is_default:
        return

    def are_parted(curve: int, replicates: bool) -> bool:
        own = sample.only(np.array([curve])) if sample.split.own else sample
        assert own.ordered is not None
        return parts_neighbours(own.split.parts[0], own.ordered, replicates)

    # Lack of fit is tested at the choice of "auto", as another rule may have fitted the errors.
    is_shared = np.zeros(len(choice.picks), dtype=bool)
    if (levels := sample.levels).has_replicates and not levels.by_rows:
        between = choice.at_picks(choice.in_sample.squares, "auto") - levels.within
        dof = levels.count - np.take(choice.scores.widths, choice.picks_by("auto"))
        is_shared = lack_of_fit(levels, between, dof)[1] < LACK_OF_FIT_P
        is_shared &= ~choice.at_picks(choice.scores.exact, "auto")
    for curve in np.flatnonzero(is_shared).tolist():
        if are_parted(curve, replicates=True):
            message = (
                "Replicates at one x agree better with each other than with the curve, so they "
                "seem to share an error. These folds split them, which favours too high a degree. "
                "Leave out folds, since the default ones keep replicates together."
            )
            yield curve, Note("split-replicates", message)
    correlation = choice.correlation
    for curve in [] if sample.split.serial else np.flatnonzero(correlation).tolist():
        if are_parted(curve, replicates=False):
            message = (
                f"Neighbouring residuals are correlated ({correlation[curve]:.2f}), so folds that "
                "mix neighbours reward a curve for following the noise. Leave out folds, since the "
                "default ones adapt to that, or for forecasts use folds=Forward(5)."
            )
            yield curve, Note("correlated-residuals", message)


@np.errstate(all="ignore")
def notes_on_given(
    treated: Treated,
    noise: Noise,
    candidates: AnyCandidates,
    label: int,
    rows: RowMap,
    has_rivals: bool,
) -> tuple[Note, ...]:
    """Return the notes on a candidate that no folds chose, and on its described `noise`."""
    fit, info, ordered = treated.fit, treated.info, Ordered.of(treated.data)
    inliers = treated.inliers.extent
    if is_exact(fit, inliers.peak.item() / inliers.least_sigma):
        return ()
    found: list[tuple[int, Note]] = []
    if info.absolute_sigma:
        found += _chi_squared(np.square([fit.residual_norm]), np.array([fit.dof]))
    if info.loss == "squared":
        widths = np.array([fit.count - fit.dof])
        levels, remedy = ordered.levels(), _remedy_for_outliers(info, has_rivals)
        found += _outliers(ordered, levels, fit, widths, candidates, [label], info, rows, remedy)
    notes = [note for _, note in found]

    if noise.allowance.inflation <= MIN_UNDERSTATEMENT**2:
        return *notes, *noise.notes
    # A wrong shape also looks like uneven noise, for which weights would be no remedy.
    alike = "Replicates" if noise.allowance.shared else "Neighbouring points"
    message = (
        f"{alike} miss the curve in the same direction, so they share an error, or the curve "
        "has the wrong shape. Look at the residuals with plot, and if they show a shape, fit it."
    )
    return *notes, Note("correlated-residuals", message)


def notes_on_counts(treated: Treated) -> tuple[Note, ...]:
    """Return the note on counts that proved to be overdispersed."""
    if treated.info.absolute_sigma:
        return ()
    return (note_on_dispersion(treated.fit.residual_norm**2 / treated.fit.dof),)


def note_on_dispersion(dispersion: float) -> Note:
    """Say that counts vary `dispersion` times as much as chance would have them."""
    message = (
        f"The counts are overdispersed: Pearson's chi-squared is {dispersion:.3g} times what "
        "chance would give, and the uncertainties have been widened to match. Look at the "
        "residuals with plot, and if they show a shape, fit it."
    )
    return Note("chi-squared", message)


@np.errstate(all="ignore")
def note_on_spread(spread: Spread, x: Floats, y: Floats, info: DataInfo) -> Note:
    """Say how the noise changes over the levels `x`, whose fitted values are `y`."""
    sigma, size = spread.sigma(x, y), np.abs(y)
    ratio = sigma.max() / sigma.min()
    grows_with_y = sigma[size.argmax()] / sigma[size.argmin()] >= ratio**MIN_SHARE_ALONG_Y
    if grows_with_y:
        variable, quiet, loud = "y", "small", "large"
    else:
        variable = "x" if x.ndim == 1 else "y"
        is_reversed = info.x_scale.is_reversed
        quiet, loud = ("low", "high") if (spread.rate > 0) != is_reversed else ("high", "low")
    times = f"about {ratio:.{0 if ratio >= MIN_WHOLE_RATIO else 1}f}"
    noise, remedy = "noise", 'weighting="auto"' if grows_with_y else "sigma"
    if info.weighted or info.noise is not None:
        noise, remedy = "weighted noise", "other weights"
    return Note(
        "uneven-noise",
        f"The {noise} is {times} times as large where {variable} is {loud} as where it is {quiet}, "
        f"so the quiet points count too little. For a closer curve, fit with {remedy}.",
    )


def exceeds_sigma(sse: Floats, dof: Indexes) -> Flags:
    """Mark the curves whose residuals are too large for an absolute sigma."""
    is_large: Flags = sse > MIN_UNDERSTATEMENT**2 * dof
    is_significant: Flags = chi_squared_test(sse, dof) < CHI_SQUARED_P
    return is_large & is_significant & (dof > 0)


def _chi_squared(sse: Floats, dof: Indexes) -> Found:
    times = np.sqrt(sse / dof)
    for curve in np.flatnonzero(exceeds_sigma(sse, dof)).tolist():
        message = (
            f"Chi-squared is {sse[curve]:,.4g} on {dof[curve]:,} degrees of freedom, so the "
            f"residuals are {times[curve]:.3g} times as large as sigma says. Check sigma and the "
            "model, or leave out absolute_sigma, since the uncertainties are too small."
        )
        yield curve, Note("chi-squared", message)


def _remedy_for_outliers(info: DataInfo, has_rivals: bool) -> str:
    """A robust loss goes neither with `sigma_x` nor with a choice among unlike curves."""
    if info.errors_in_x:
        return "leave it out"
    how = "fit this curve alone with" if has_rivals else "use"
    return f'{how} loss="bisquare", which sets outliers aside'


def _outliers(
    ordered: Ordered,
    levels: Levels,
    fitted: Callable[[Floats], Floats],
    widths: Indexes,
    candidates: AnyCandidates,
    labels: Sequence[int],
    info: DataInfo,
    rows: RowMap,
    remedy: str,
) -> Found:
    """Yield the curves with outlying rows. `labels` and `widths` are those of the `fitted` ones."""
    is_suspect = may_have_outliers(ordered.data, levels, fitted, widths)
    # A logarithm that the default chose must not hide a slip in the caller's own x.
    own_x = info.x_scale.back(levels.x) if info.x_scale_unasked else levels.x
    is_remote = far_in_x(attrs.evolve(levels, x=own_x))
    for curve in np.flatnonzero(is_suspect | is_remote.any(axis=1)).tolist():
        remarks, own = [], ordered.only(np.array([curve]))
        named: set[int] = set()
        simpler = candidates.simpler(labels[curve])
        best = None
        if is_suspect[curve]:
            best = best_robust_fit(candidates, simpler, own.data, info, widths.item(curve))
        if best and len(far := own.order[0, far_in_y(own.data, best[1].fit)]):
            named.update(rows.numbers(far).tolist())
            remarks.append(
                f"y is far from the trend at {name_rows(rows.numbers(far))}. Check it there, or "
                f"{remedy}."
            )
        sizes = np.diff(own.starts, append=len(own.data))
        if len(far := own.order[0, is_remote[curve].repeat(sizes)]):
            named.update(rows.numbers(far).tolist())
            remarks.append(
                f"x is far from all the rest at {name_rows(rows.numbers(far))}, so the "
                "curve out there rests on little. Check it, measure in between, or leave it out."
            )
        if remarks:
            yield curve, Note("outliers", " ".join(remarks), sorted(named))
