"""Choosing and fitting on partitioned rows, under fixed weights or weights by the fitted y."""

from collections.abc import Callable
from functools import cached_property, partial

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.crossval.choice import Choice, Rule, choose
from polycv.core.crossval.scores import Sample
from polycv.core.folds.default import STRETCHES, describe_levels, with_extrapolating
from polycv.core.folds.folds import Folds, Split
from polycv.core.folds.levels import Levels
from polycv.core.lstsq.fit import factor_all, solve_all, solve_factor
from polycv.core.lstsq.uncertainty import LeastSquares
from polycv.core.noise.dependence import allow_for_dependence
from polycv.core.noise.residuals import Residuals
from polycv.dask.condensed import Pooled
from polycv.dask.source import Partitioned
from polycv.inputs.plans import check_enough
from polycv.models.info import DataInfo
from polycv.models.polynomial.candidates import PolynomialCandidates
from polycv.pipeline.reweight import Proposal, settle_weights, sigma_by_fit

# Shared errors are worth another pass if they make the variance this many times larger.
MIN_INFLATION = 1.2
# With fewer non-empty cells, x is too uneven for a cell's mean to lie on the curve.
MIN_USED_CELLS = 200


@attrs.frozen(eq=False)
class Weighted:
    """Partitioned `rows` under fixed weights. They are `pooled` too, if every distinct x was kept.

    Pooled rows are fitted, and split into the default folds, without a pass.
    """

    rows: Partitioned
    candidates: PolynomialCandidates
    pooled: Pooled | None
    log_sigma: float

    @classmethod
    def read(cls, rows: Partitioned, candidates: PolynomialCandidates) -> "Weighted":
        """Make a pass over `rows`."""
        levels, squares = rows.totals.by_level.levels(rows.extent)
        is_whole = levels.count == len(levels.x)
        pooled = Pooled(levels, squares, rows.extent, rows.terms) if is_whole else None
        return cls(rows, candidates, pooled, rows.totals.log_sigma)

    @cached_property
    def levels(self) -> Levels:
        """All the levels, or a sample of them."""
        if self.pooled is not None:
            return self.pooled.levels
        return self.rows.totals.by_level.levels(self.rows.extent)[0]

    def fit(self, degree: int) -> LeastSquares:
        """Fit one degree to all the rows."""
        solver = self.candidates.solver
        if self.pooled is not None:
            solutions = solve_all(self.pooled.condensed[0], [degree], solver)
        else:  # the factor of the highest degree is at hand, and serves every lower one
            full = factor_all(self.rows, max(degree, self.rows.design.basis.degree))
            solutions = solve_factor(full, [degree], solver)
        return self.candidates.to_fit(solutions, None)

    def choose(self, rule: Rule) -> Choice:
        """Choose on the caller's folds, or on the default ones."""
        [(_, choice)] = choose(self.candidates, self._sample(), rule)
        if choice.sample.split.serial or choice.is_exact[0]:
            return choice
        cells = self._cells_that_share_errors(choice.fitted, choice.widths.item())
        if cells is None:
            return choice
        sample = attrs.evolve(choice.sample, levels=cells)
        if sample.split.stretches is None:
            return Choice(sample, choice.scored, rule, known_picks=choice.picks)
        stretched = sample.on_stretches(cells.run_length)
        return Choice(stretched, self.candidates.score(stretched), rule)

    def pooler(self, choice: Choice) -> Callable[[LeastSquares], Residuals]:
        """Return what pools a fit's residuals, at the levels or the cells that `choice` used."""
        if self.pooled is not None:
            return self.pooled.residuals
        extent, totals = self.rows.extent, self.rows.totals
        is_on_cells = len(choice.sample.levels.x) < len(self.levels.x)
        levels, squares = (totals.by_cell if is_on_cells else totals.by_level).levels(extent)
        scatter = None if is_on_cells else squares
        return partial(
            Residuals.of_levels, levels=levels, scatter=scatter, least=extent.least_sigma
        )

    def _sample(self) -> Sample:
        rows = self.rows
        of_source = partial(Sample, levels=self.levels, partitioned_log_sigma=self.log_sigma)
        if (plan := rows.tasks.plan) is not None:
            check_enough(2, len(rows), things="folds with complete rows")
            # Each fold's two ends of x are enough to tell whether it extrapolates.
            ends = np.column_stack((rows.totals.lows, rows.totals.highs))[rows.labels].ravel()
            folds = Folds(np.arange(len(ends)), np.arange(0, len(ends) + 1, 2))
            split = with_extrapolating(Split((folds,), repr(plan)), ends)
            return of_source(rows, split=attrs.evolve(split, parts=()))
        if self.pooled is not None:
            source, split = self.pooled.condensed
            return of_source(source, split=split)
        description = describe_levels(len(rows), self.levels.has_replicates)
        stretches = partial(Split, (), STRETCHES, serial=True, is_default=True)
        return of_source(rows, split=Split((), description, is_default=True, stretches=stretches))

    @np.errstate(all="ignore")
    def _cells_that_share_errors(
        self, fitted: Callable[[Floats], Floats], width: int
    ) -> Levels | None:
        """Return the cells, if their means stray further than a sample of levels can explain."""
        if self.pooled is not None:
            return None
        levels = self.levels
        cells, _ = self.rows.totals.by_cell.levels(self.rows.extent)
        if cells.count < MIN_USED_CELLS:
            return None
        by_level, by_cell = (each.residuals(fitted(each.x))[0] for each in (levels, cells))
        # A sigma that is not the true one also scatters a cell's weighted mean, by this factor.
        by_weights = np.average(by_level**2, weights=levels.weights) / np.mean(by_level**2)
        expected = allow_for_dependence(levels, by_level, width).inflation * max(by_weights, 1.0)
        found = allow_for_dependence(cells, by_cell, width).inflation
        return cells if found > MIN_INFLATION * expected else None


@attrs.frozen(eq=False)
class FittedSigma:
    """Sigma at any x: a geometric mean, with these `shares`, of what each of the `fits` implies."""

    sigma_of: Callable[[Floats, Floats], Floats]
    fits: tuple[LeastSquares, ...]
    shares: tuple[float, ...] = (1.0,)

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        sigma = np.ones(len(x))
        for fit, share in zip(self.fits, self.shares, strict=True):
            sigma *= self.sigma_of(x, fit(x)) ** share
        return sigma

    def towards(self, fit: LeastSquares, step: float) -> "FittedSigma":
        """Return the sigma whose logarithm is a share `step` of the way to that of `fit`."""
        if step == 1:
            return FittedSigma(self.sigma_of, (fit,))
        shares = [share * (1 - step) for share in self.shares]
        return FittedSigma(self.sigma_of, (*self.fits, fit), (*shares, step))


@attrs.frozen(eq=False)
class Reweighter:
    """Finds weights by the fitted y, starting from rows that are weighted by the `observed` y."""

    observed: Weighted
    info: DataInfo

    @np.errstate(all="ignore")
    def settled(self, degree: int, near: Weighted | None = None) -> Weighted:
        """Return the rows under the weights that their own fit of `degree` implies.

        Where each round costs a pass, it saves some to start from weights that are `near`.
        """
        sigma_of = sigma_by_fit(self.observed.rows.sample, self.info)
        x = self._x

        def under(sigma: FittedSigma) -> tuple[FittedSigma, Weighted]:
            return sigma, self._under(sigma)

        def propose(
            present: tuple[FittedSigma, Weighted],
        ) -> Proposal[tuple[FittedSigma, Weighted]]:
            sigma, rows = present
            fit = rows.fit(degree)
            change = np.log(sigma_of(x, fit(x)) / sigma(x))
            return change, lambda step: under(sigma.towards(fit, step))

        start = near if near is not None and near.pooled is None else self.observed
        first = FittedSigma(sigma_of, (start.fit(degree),))
        return settle_weights(under(first), propose)[1]

    @cached_property
    def _x(self) -> Floats:
        """Every distinct x, or a sample of them."""
        return np.sort(self.observed.rows.totals.by_level.x)

    @cached_property
    def _unweighted(self) -> Pooled:
        """The pools under equal weights. Any weights that depend only on x follow from them."""
        rows = self.observed.rows.weighted(np.ones_like, self._x)
        levels, squares = rows.totals.by_level.levels(rows.extent)
        return Pooled(levels, squares, rows.extent, rows.terms)

    def _under(self, sigma_at: FittedSigma) -> Weighted:
        rows = self.observed.rows.weighted(sigma_at, self._x)
        if self.observed.pooled is None:
            return Weighted.read(rows, self.observed.candidates)
        sigma = sigma_at(self._x)
        pooled = self._unweighted.weighted(sigma, rows.extent)
        log_sigma = float(np.log(sigma) @ pooled.distinct.sizes)
        return Weighted(rows, self.observed.candidates, pooled, log_sigma)
