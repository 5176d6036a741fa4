"""A surface's analysis of variance."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from polycv.core.lstsq.uncertainty import f_test
from polycv.core.noise.error_norms import ErrorNorms
from polycv.models.check import LackOfFit
from polycv.models.report import Columns, Report, Reported
from polycv.models.surface.basis import NUMERIC, Term
from polycv.models.surface.features import Features
from polycv.models.surface.fit import SurfaceFit
from polycv.models.surface.layout import Layout
from polycv.models.surface.text import Expansion


class Source(NamedTuple):
    """A row of the table. One that is not tested has NaN for `f` and `p`."""

    name: str
    dof: int
    sum_of_squares: float
    f: float = math.nan
    p: float = math.nan


@attrs.frozen(repr=False)
class Anova(Reported):
    """A surface's analysis of variance, with y on its scale and over any sigma.

    Attributes
    ----------
    lack_of_fit : LackOfFit or None
        `f` and `p` of the F test against pure error. It needs repeated rows, and more distinct
        rows than terms.
    r_squared, adjusted_r_squared : float
        The share of the sum of squares that is explained, and the share of the variance.
    predicted_r_squared : float or None
        1 - PRESS / total, where PRESS sums the squared errors of predicting each row from the
        others. It is None if some row alone determines a term.
    """

    lack_of_fit: LackOfFit | None
    r_squared: float
    adjusted_r_squared: float
    predicted_r_squared: float | None
    _title: str
    _sources: tuple[Source, ...]
    _remarks: tuple[str, ...]

    def table(self) -> Columns:
        """List what each group of terms explains beyond those above it, and what is left.

        Returns
        -------
        dict of ndarray
            The columns "source", "dof", "sum_of_squares", "mean_square", "f" and "p". The sources
            are each column of categories, "linear", "slopes by category", "products", "squares",
            "degree 3" and so on, and then "residual", "lack of fit" and "pure error".
        """
        names, dof, squares, f, p = map(np.array, zip(*self._sources, strict=True))
        return {
            "source": names,
            "dof": dof,
            "sum_of_squares": squares,
            "mean_square": squares / dof,
            "f": f,
            "p": p,
        }

    def __repr__(self) -> str:
        return f"<Anova {self._shares()}>"

    def _shares(self) -> str:
        shares = f"R^2 {self.r_squared:.4g}, adjusted {self.adjusted_r_squared:.4g}"
        predicted = self.predicted_r_squared
        return shares if predicted is None else f"{shares}, predicted {predicted:.4g}"

    def _report(self) -> Report:
        table = [("source", "dof", "sum of squares", "mean square", "F", "p")]
        for name, dof, squares, f, p in self._sources:
            test = ("", "") if math.isnan(f) else (f"{f:.4g}", f"{p:.3g}")
            table.append((name, f"{dof:,}", f"{squares:.5g}", f"{squares / dof:.5g}", *test))
        return Report(self._title, table, [self._shares(), *self._remarks])


@np.errstate(all="ignore")
def analyse_variance(
    fit: SurfaceFit, features: Features, norms: ErrorNorms | None, y_name: str, findings: list[str]
) -> Anova:
    """Analyse a fit with residual degrees of freedom, in whose noise `findings` were made."""
    # Tests compare shares of the total, since the squares themselves may overflow.
    total = fit.total_norm or 1.0
    unexplained = (fit.residual_norm / total) ** 2

    def source(name: str, dof: int, share: float, *test: float) -> Source:
        return Source(name, dof, float(share * total * total), *map(float, test))

    sources = [
        source(name, dof, share, *f_test(share, dof, unexplained, fit.dof))
        for name, dof, share in _explained(fit, features, total)
    ]
    sources.append(source("residual", fit.dof, unexplained))
    lack_of_fit = predicted = None
    remarks = []
    if norms is None:
        remarks.append(
            "This surface was stored before polycv 0.4, without the pure error and PRESS that "
            "lack of fit and predicted R^2 need; fit it again."
        )
    else:
        pure_dof = fit.count - norms.levels
        if pure_dof and (misfit_dof := fit.dof - pure_dof) > 0:
            pure = (norms.pure / total) ** 2
            misfit = max(unexplained - pure, 0.0)
            test = f_test(misfit, misfit_dof, pure, pure_dof)
            sources.append(source("lack of fit", misfit_dof, misfit, *test))
            sources.append(source("pure error", pure_dof, pure))
            lack_of_fit = LackOfFit(*map(float, test))
        else:
            remarks.append("Lack of fit needs repeated rows, and more distinct rows than terms.")
        if norms.held_out is None:
            remarks.append("There is no predicted R^2, since some row alone determines a term.")
        else:
            predicted = 1 - (norms.held_out / total) ** 2
    if findings:
        remarks.append(
            f"These F tests ignore the {' and '.join(findings)} that the surface's own table() "
            "allows for."
        )
    return Anova(
        lack_of_fit,
        max(1 - unexplained, 0.0),
        1 - unexplained * (fit.count - 1) / fit.dof,
        predicted,
        f"Analysis of variance of {y_name}, with the terms added in turn",
        tuple(sources),
        tuple(remarks),
    )


def _explained(fit: SurfaceFit, features: Features, total: float) -> list[tuple[str, int, float]]:
    """Return each group's name, number of terms and sequential share of the squared `total`.

    For the terms' covariance root A and coefficients b, last term first, let Aᵀ = QR. Then R⁻ᵀb has
    independent entries, and the square of each is what its term adds to all that come before it.
    """
    from scipy.linalg import solve_triangular  # slow to import, and not needed until now

    expansion = Expansion.of(fit, features, is_centred=True)
    layout = features.layout
    groups = {term: _group(term, layout, features.names) for term in fit.basis.terms if term}
    if not groups:
        return []
    last_first = sorted(groups, key=groups.__getitem__, reverse=True)
    places = {term: place for place, term in enumerate(expansion.terms)}
    rows = [places[term] for term in last_first]
    factor = np.linalg.qr(expansion.root[rows].T, mode="r")
    effects = solve_triangular(factor, expansion.coefficients[rows], trans="T", check_finite=False)
    shares: dict[tuple[int, int, str], list[float]] = {}
    for term, effect in zip(last_first, effects, strict=True):
        shares.setdefault(groups[term], []).append((effect / total) ** 2)
    return [(name, len(own), sum(own)) for (_, _, name), own in sorted(shares.items())]


def _group(term: Term, layout: Layout, names: tuple[str, ...]) -> tuple[int, int, str]:
    """Return the degree of a term's group, its place within that degree, and its name."""
    curved = len(layout.curved)
    flat = [layout.flat[variable - curved] for variable in term if variable >= curved]
    categorical = [column for column, code in flat if code != NUMERIC]
    if len(term) == 1 and categorical:
        return 0, categorical[0], names[categorical[0]]
    if len(term) == 1:
        return 1, 0, "linear"
    if len(categorical) == 1:
        return 1, 1, "slopes by category"
    if len(term) == 2:
        return (2, 1, "squares") if term[0] == term[1] else (2, 0, "products")
    return len(term), 0, f"degree {len(term)}"
