"""Fitting one formula to many curves at once, with some parameters in common."""

import math

import attrs
import numpy as np

from polycv.core.arrays import Flags, Floats, Indexes, similar_sizes, thinned
from polycv.core.dataset import Dataset
from polycv.core.lstsq.uncertainty import Allowance, chi_squared_test, f_test
from polycv.core.noise.counts import Counts
from polycv.errors import ConvergenceError, InputError
from polycv.models.formula.estimate import TOO_FAR, fit_formula
from polycv.models.formula.many.shared import SharedProblem, covariance_roots, descend
from polycv.models.formula.search.doubts import NEAR_SSE
from polycv.models.info import DataInfo
from polycv.pipeline.many.fits import MAX_PADDED_CELLS, BatchFitter
from polycv.pipeline.many.joint import Joint
from polycv.pipeline.prepare import prepare, prepare_batch
from polycv.pipeline.reweight import Proposal, settle_weights, sigma_by_fit
from polycv.results.fits import CurveFits, Sharing

# The shared values of this many separate fits are tried as starts, besides their median.
TRIED_STARTS = 4
# Starts are judged on at most this many curves.
JUDGING_CURVES = 30
# After a descent, each curve's own parameters are searched afresh, at most this many times.
MAX_SEARCHES = 4


@np.errstate(all="ignore")
def fit_shared(fitter: BatchFitter, is_shared: Flags, separate: CurveFits) -> CurveFits:
    """Fit all the curves together. Their `separate` fits give the starts."""
    curves, options, free = fitter.curves, fitter.options, fitter.spec.free
    for reason in separate.failures.values():
        if TOO_FAR in reason:  # sharing would only hide that
            raise ConvergenceError(reason)
    own = free - int(is_shared.sum())
    is_able = curves.counts >= max(own, 1)
    failures = {
        curve: f"it has {curves.counts[curve]} points, which are too few for its own parameters"
        for curve in np.flatnonzero(~is_able).tolist()
    }
    able = np.flatnonzero(is_able)
    width, count = own * len(able) + int(is_shared.sum()), int(curves.counts[able].sum())
    if not len(able):
        raise InputError(f"every curve has too few complete rows; each needs {max(own, 1)}")
    if count < width:
        raise InputError(f"{width} parameters need at least as many points, but there are {count}")
    sets = list(similar_sizes(able, curves.counts[able], MAX_PADDED_CELLS))
    members = np.concatenate(sets)
    plain, info = _problem(fitter, sets, is_shared, separate._broadcasts)
    apart = separate._points[members]

    problem, point = plain, _search(plain, apart)
    if not np.isfinite(plain.squares(point)).all():
        raise ConvergenceError(
            "the shared fit did not converge: the model is NaN or infinite wherever it was tried. "
            "Change start or ranges"
        )
    if options.family is not None or options.weighs_by_y:
        problem, point = _reweighted(plain, point, info)
    point, has_converged = descend(problem, point)
    if not has_converged:
        raise ConvergenceError("the shared fit did not converge; change start or ranges")

    squares, dof = problem.squares(point), count - width
    rows = curves.counts[members]
    if options.family is not None:
        variance = _dispersion(plain, point, width)
        sharing = _likelihood_ratio(plain, point, apart, rows, width)
    else:
        variance = 1.0 if options.absolute_sigma else squares.sum() / dof if dof else math.nan
        sharing = _extra_squares(problem, squares, problem.squares(apart), rows, width)
    is_known = options.absolute_sigma and variance == 1
    allowance = (
        Allowance() if is_known or not dof else Allowance(dof=dof, residual_sd=variance**0.5)
    )
    roots, is_lost = covariance_roots(problem, point, math.sqrt(variance))
    joint = Joint(members, point, squares, roots, is_lost, problem, allowance, fitter)
    fits = CurveFits.of(curves, fitter.spec.formula, [joint], failures, problem.broadcasts)
    return attrs.evolve(fits, sharing=sharing)


def _problem(
    fitter: BatchFitter, sets: list[Indexes], is_shared: Flags, broadcasts: bool
) -> tuple[SharedProblem, DataInfo]:
    curves, options = fitter.curves, fitter.options
    try:
        prepared = [prepare_batch(curves.shared, curves.padded(each), options) for each in sets]
    except InputError:
        for curve in np.concatenate(sets):  # only a curve's own error has its row's number
            try:
                prepare(curves.points(np.array([curve])), options)
            except InputError as error:
                raise InputError(f"{curves.describe(curve)}: {error}") from None
        raise
    info, batches = prepared[0][1], [batch for batch, _ in prepared]
    return SharedProblem(fitter.spec.on(info.y_scale), is_shared, batches, broadcasts), info


def _search(problem: SharedProblem, apart: Floats) -> Floats:
    """Descend from the best start, until no curve has a better valley of its own."""
    first = problem.batches[0]
    judges = first.some(np.arange(len(first.y))[thinned(len(first.y), JUDGING_CURVES)])
    trial = attrs.evolve(problem, batches=[judges])
    starts = (start[problem.is_shared] for start in _starts(trial, apart))
    shared = min(starts, key=lambda start: trial.squares(trial.refit(start)).sum())
    point = problem.refit(shared)
    for _ in range(MAX_SEARCHES):
        point = descend(problem, point)[0]
        fresh = problem.refit(point[0, problem.is_shared])
        is_lower = problem.squares(fresh) < problem.squares(point) * (1 - NEAR_SSE)
        if not is_lower.any():
            break
        point = np.where(is_lower[:, None], fresh, point)
    return point


def _starts(trial: SharedProblem, apart: Floats) -> list[Floats]:
    """Return the caller's start, one fit to a sample of all the points, and some separate fits."""
    [batch], spec = trial.batches, trial.spec
    sigma = None if batch.sigma is None else batch.sigma[batch.is_real]
    pooled = Dataset(batch.x[..., batch.is_real], batch.y[batch.is_real], sigma)
    starts = [] if spec.start is None else [spec.start]
    if len(known := apart[~np.isnan(apart[:, 0])]):
        starts += [np.median(known, axis=0), *known[thinned(len(known), TRIED_STARTS)]]
    return [*starts, fit_formula(spec, pooled).point]


def _reweighted(
    plain: SharedProblem, point: Floats, info: DataInfo
) -> tuple[SharedProblem, Floats]:
    """Return the problem under the weights of its own fitted values, and a point near its fit."""
    assert info.noise is not None
    is_of_counts = info.noise.is_of_counts
    sigma_of = sigma_by_fit(Dataset(np.zeros(0), _flat([b.y for b in plain.batches])), info)

    def asked(point: Floats) -> Floats:
        values = [(batch, plain.values(batch, rows)) for batch, rows in plain.split(point)]
        if is_of_counts:
            return _flat([Counts.of_batch(batch).sigma(fitted) for batch, fitted in values])
        return _flat([sigma_of(batch.x, fitted) for batch, fitted in values])

    def under(sigma: Floats) -> SharedProblem:
        parts = np.split(sigma, np.cumsum([batch.y.size for batch in plain.batches])[:-1])
        pairs = zip(plain.batches, parts, strict=True)
        batches = [attrs.evolve(batch, sigma=own.reshape(batch.y.shape)) for batch, own in pairs]
        return attrs.evolve(plain, batches=batches)

    def propose(state: tuple[Floats, Floats]) -> Proposal[tuple[Floats, Floats]]:
        sigma, near = state
        weighted = under(sigma)
        point = descend(weighted, weighted.refit(near[0, plain.is_shared], near))[0]
        change = np.log(asked(point) / sigma)
        return change, lambda step: (sigma * np.exp(step * change), point)

    sigma, point = settle_weights((asked(point), point), propose)
    return under(sigma), under(sigma).refit(point[0, plain.is_shared], point)


def _flat(arrays: list[Floats]) -> Floats:
    return np.concatenate([array.ravel() for array in arrays])


def _dispersion(plain: SharedProblem, point: Floats, width: int) -> float:
    """Return the dispersion of all the counts together."""
    each = [Counts.of_batch(batch) for batch in plain.batches]
    trials = [own.trials for own in each if own.trials is not None]
    counts = Counts(_flat([own.observed for own in each]), _flat(trials) if trials else None)
    fitted = _flat([plain.values(batch, rows) for batch, rows in plain.split(point)])
    return float(counts.dispersion(fitted, width))


def _extra_squares(
    problem: SharedProblem, joint: Floats, apart: Floats, rows: Indexes, width: int
) -> Sharing:
    """Test the curves' `joint` misfits against those of their fits `apart`, by an F test.

    A curve with no more points than parameters would be fitted exactly.
    """
    free, names = problem.spec.free, np.array(problem.spec.formula.names)[problem.is_shared]
    left = np.where(rows > free, np.fmin(apart, joint), 0.0).sum()
    separate_width = int(np.minimum(rows, free).sum())
    saved, dof = separate_width - width, int(rows.sum()) - separate_width
    f, p = f_test(joint.sum() - left, saved, left, dof) if saved > 0 < dof else (math.nan,) * 2
    return Sharing(tuple(names.tolist()), float(f), float(p), saved, dof)


def _likelihood_ratio(
    plain: SharedProblem, point: Floats, apart: Floats, rows: Indexes, width: int
) -> Sharing:
    """Do the same on deviances, over the separate fits' dispersion. If that is 1, F is χ²/dof."""
    from scipy.special import fdtrc  # slow to import, and not needed until now

    def deviances(at: Floats) -> Floats:
        return _flat([Counts.of_batch(b).deviance(plain.values(b, p)) for b, p in plain.split(at)])

    apart = np.where(np.isnan(apart), point, apart)
    joint, separate = deviances(point), deviances(apart)
    test = _extra_squares(plain, joint, separate, rows, width)
    saved, dispersion = test.dof_saved, _dispersion(plain, apart, width + test.dof_saved)
    gain = np.sum(joint - np.where(rows > plain.spec.free, np.fmin(separate, joint), 0.0))
    f = gain / saved / dispersion
    p = fdtrc(saved, test.dof_separate, f) if dispersion > 1 else chi_squared_test(gain, saved)
    return attrs.evolve(test, f=float(f), p=float(p))
