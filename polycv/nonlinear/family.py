"""Formulas and polynomials, scored on the same folds."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.rules import Choice, choose
from polycv.core.crossval.scores import Scores, cross_validate
from polycv.core.folds.folds import Folds, count_repeats
from polycv.core.lstsq.fit import Fit, fit_degree
from polycv.core.lstsq.rows import FoldedRows, Rows
from polycv.core.lstsq.solver import CheckedSolver
from polycv.errors import InputError, NumericalError
from polycv.nonlinear.fit import CurveSpec, Estimate, estimate
from polycv.nonlinear.formula import Sample


class _Failure(Exception):
    """A model could not be fitted or could not predict."""


@attrs.frozen(eq=False)
class Contest:
    """The models that finished, in the order of `scores`, with their fits to all the rows."""

    fits: dict[str, Fit | Estimate]
    scores: Scores
    choice: Choice
    failures: dict[str, str]


@np.errstate(all="ignore")
def run_contest(
    models: Mapping[str, int | CurveSpec],
    sample: Sample,
    parts: Sequence[Folds],
    solver: CheckedSolver,
) -> Contest:
    """Score each model. Polynomials go first, so that among exact fits the lowest degree wins."""
    fits: dict[str, Fit | Estimate] = {}
    rows, noise, failures = [], [], {}
    for name in sorted(models, key=lambda n: m if isinstance(m := models[n], int) else np.inf):
        try:
            if isinstance(model := models[name], int):
                errors, rounding, fits[name] = _polynomial(model, sample, parts, solver)
            else:
                errors, rounding = _held_out(model, sample, parts), 0.0
                fits[name] = _converged(model, sample, "all the rows")
        except _Failure as failure:
            failures[name] = str(failure)
        else:
            rows.append(errors)
            noise.append(rounding)
    if not rows:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in failures.items())
        raise InputError(f"every model failed. {reasons}")
    by_fold, unit = np.array([rows]), np.array([sample.unit])
    scores = Scores(tuple(range(len(rows))), by_fold.mean(axis=2), np.array([noise]), by_fold, unit)
    return Contest(fits, scores, choose(scores, count_repeats(parts)), failures)


def _polynomial(
    degree: int, sample: Sample, parts: Sequence[Folds], solver: CheckedSolver
) -> tuple[Floats, float, Fit]:
    data = sample.data
    sources = [FoldedRows(data, folds=folds) for folds in parts]
    try:
        scores, whole = cross_validate(
            sources, data.extent, [degree], False, solver, keep_folds=True
        )
        fit = fit_degree(Rows(data), degree, False, solver, whole)
    except (InputError, NumericalError) as error:
        raise _Failure(error) from None
    assert scores.by_fold is not None
    return scores.by_fold[0, 0], scores.noise.item(), fit


def _held_out(spec: CurveSpec, sample: Sample, parts: Sequence[Folds]) -> Floats:
    """Each fold's search starts afresh from the spec, so its test rows cannot steer it."""
    errors: list[float] = []
    for folds in parts:
        for fold in range(len(folds)):
            where = f"fold {len(errors)}"
            found = _converged(spec, sample.take(np.sort(folds.train(fold))), where)
            test = sample.take(folds.test(fold))
            residuals = spec.formula(test.x, found.point, len(test.data)) - test.data.y[0]
            if not np.isfinite(residuals).all():
                raise _Failure(f"on {where}, it predicts NaN or infinity for a held-out point")
            sigma = 1.0 if test.data.sigma is None else test.data.sigma
            errors.append(float(np.mean((residuals / sigma / sample.unit) ** 2)))
    return np.array(errors)


def _converged(spec: CurveSpec, sample: Sample, where: str) -> Estimate:
    if len(sample.data) < len(spec.bounds):
        raise _Failure(f"on {where}, there are fewer points than parameters")
    if not (found := estimate(spec, sample)).converged:
        raise _Failure(f"on {where}, {found.reason}")
    return found
