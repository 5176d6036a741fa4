"""Fitting one formula to many curves, in as few batches as their rows allow."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import attrs
import numpy as np

from polycv.core.arrays import Flags, Indexes, similar_sizes
from polycv.core.dataset import Dataset
from polycv.core.scales import Scale
from polycv.errors import ConvergenceError, InputError, NumericalError
from polycv.inputs.tables import Curves
from polycv.models.formula.data import implied_sigma
from polycv.models.formula.formula import BadModelError
from polycv.models.formula.many.likelihood import fit_counts_together
from polycv.models.formula.many.search import fit_together
from polycv.models.formula.model import check_converged
from polycv.models.formula.search.ladder import CurveSpec
from polycv.pipeline.many.fitted import Alone, Together
from polycv.pipeline.options import FitOptions
from polycv.pipeline.prepare import prepare, prepare_batch
from polycv.pipeline.select import fit_points
from polycv.results.fits import CurveFits, FittedTogether

# Fewer curves than this with the same rows are quicker in a padded batch with others.
MIN_SHARING_CURVES = 200
# A padded batch has at most this many cells, as it copies x and sigma for each curve.
MAX_PADDED_CELLS = 1 << 19


@attrs.frozen(eq=False)
class BatchFitter:
    """Fits all the `curves`. A curve that no batch can take, or can settle, goes alone."""

    curves: Curves
    spec: CurveSpec
    options: FitOptions

    @np.errstate(all="ignore")
    def fit(self, advance: Callable[[int], object]) -> CurveFits:
        """Return every curve's fit, telling `advance` the number that each step completes."""
        if self.curves.order is None and self.options.weighting in ("1/x", "1/x^2"):
            # An x that cannot be weighed is the fault of the call, and not of each curve.
            prepare(self.curves.shared, attrs.evolve(self.options, y_scale="linear"))
        is_pending = np.ones(len(self.curves.names), dtype=bool)
        is_counted = np.zeros(len(is_pending), dtype=bool)
        batches: list[FittedTogether] = []
        for members, data in self._batches() if self.options.suits_batches else ():
            if (batch := self._together(members, data, advance)) is not None:
                batches.append(batch)
                is_counted[members] = True
                is_pending[members[batch.estimates.converged]] = False
        broadcasts, failures = bool(batches), {}
        for curve in np.flatnonzero(is_pending).tolist():
            try:
                batches.append(self._alone(curve))
            except BadModelError:
                raise
            except (InputError, NumericalError, ConvergenceError) as error:
                failures[curve] = str(error)
            advance(int(not is_counted[curve]))
        return CurveFits.of(self.curves, self.spec.formula, batches, failures, broadcasts)

    def _batches(self) -> Iterator[tuple[Indexes, Dataset]]:
        curves, options = self.curves, self.options
        is_able = (curves.counts >= max(self.spec.free, 1)) & self._can_be_prepared()
        # Scales and fixed weights are applied cell by cell, to a padded batch.
        can_share = options.y_scale == "linear" and options.weighting in (None, "even")
        for members in curves.sharing_rows() if can_share and curves.order is None else ():
            is_enough = len(members) >= min(MIN_SHARING_CURVES, len(is_able)) > 1
            if is_enough and is_able[members[0]]:
                is_able[members] = False
                yield members, curves.points(members).data
        rest = np.flatnonzero(is_able)
        for members in similar_sizes(rest, curves.counts[rest], MAX_PADDED_CELLS):
            if len(members) > 1:
                yield members, curves.padded(members)

    def _can_be_prepared(self) -> Flags:
        """Mark the curves whose y the scale can take. One that it cannot would stop its batch."""
        scale = Scale.for_values(self.options.y_scale, self.curves.y)
        if scale.is_linear:
            return np.ones(1, dtype=bool)
        return ~self.curves.any_of(scale.refuses(self.curves.y))

    def _together(
        self, members: Indexes, given: Dataset, advance: Callable[[int], object]
    ) -> Together | None:
        with suppress(InputError, NumericalError):
            data, info = prepare_batch(self.curves.shared, given, self.options)
            spec = self.spec.on(info.y_scale)
            if self.options.family is not None:
                estimates = fit_counts_together(spec, data)
                advance(len(members) if estimates else 0)
            elif info.y_scale.is_linear or spec.start is not None:
                estimates = fit_together(spec, data, advance=advance)
            else:
                plain = attrs.evolve(given, sigma=implied_sigma(given, info.y_scale))
                first = fit_together(self.spec, plain, advance=advance)
                estimates = first and fit_together(spec, data, near=first.point)
                if first and estimates:
                    converged = first.converged & estimates.converged
                    estimates = attrs.evolve(estimates, converged=converged)
            if estimates is not None:
                return Together(members, estimates, data, info, spec, self.options, self.curves)
        return None

    def _alone(self, curve: int) -> Alone:
        if not self.curves.counts[curve]:
            raise InputError("every row has a missing value")
        members = np.array([curve])
        model = fit_points(self.curves.points(members), self.spec, self.options)
        check_converged(model, remedy="Change start or ranges")
        return Alone(members, model)
