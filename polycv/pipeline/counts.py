"""The statistics of a fit to counts: their dispersion, and the share of deviance explained."""

import math

import attrs
import numpy as np

from polycv.core.dataset import Dataset
from polycv.core.noise.counts import Counts
from polycv.models.formula.estimate import Estimate
from polycv.models.info import DataInfo
from polycv.pipeline.reweight import Treated


@np.errstate(all="ignore")
def treat_counts(fit: Estimate, data: Dataset, info: DataInfo) -> Treated:
    """Give a `fit` to counts its statistics. Their noise is known, unless it is overdispersed."""
    counts = Counts.of(data)
    fitted = fit(data.x)
    dispersion = counts.dispersion(fitted, fit.width).item()
    pearson = np.hypot.reduce((counts.observed - fitted) / counts.sigma(fitted), initial=0.0)
    norm = math.sqrt(dispersion * fit.dof) if dispersion > 1 else float(pearson)
    # The total is such that R² is the share of the deviance that the curve explains.
    unexplained = counts.unexplained(fitted)
    total = norm / math.sqrt(unexplained) if unexplained > 0 else fit.total_norm
    fit = attrs.evolve(fit, residual_norm=norm, total_norm=total)
    return Treated(fit, data, attrs.evolve(info, absolute_sigma=dispersion == 1), counts=counts)
