"""Degrees of freedom of a linear smoother, with no n by n array once n is large."""

from typing import NamedTuple

import numpy as np

from nearfit.regression.smoother import Request, Smoother
from nearfit.regression.solver import INFLUENCE, VALUES, VARIANCE
from nearfit.runtime.arrays import Floats

EXACT_ROWS = 1000
"""Up to here tr M**2 is exact. Beyond, tr M stands in, which moves a band by parts in 10,000."""


class Diagnostics(NamedTuple):
    """Properties of the plain fit, L y, for rows in site order; M is (I - L)(I - L)'."""

    fits: Floats
    leverages: Floats
    variances: Floats
    """The sum of squares of each row of L."""

    @property
    def residual_trace(self) -> float:
        """tr M, or NaN if the fit passes through every row and says nothing about the noise."""
        trace = len(self.leverages) - 2 * self.leverages.sum() + self.variances.sum()
        return trace if trace > 1e-9 * len(self.leverages) else np.nan


def diagnose(smoother: Smoother, weights: Floats, responses: Floats) -> Diagnostics:
    """Fit at every row, with leverages and variances."""
    sites = smoother.sites
    request = Request(sites.sum_rows(weights, responses), sites.sum_rows(weights**2))
    estimates = sites.repeat(smoother.at_sites(request))
    return Diagnostics(estimates[VALUES:], weights * estimates[INFLUENCE], estimates[VARIANCE])


def residual_degrees_of_freedom(smoother: Smoother, weights: Floats, trace: float) -> float:
    """(tr M)**2 / tr M**2, the degrees of freedom of the t quantile in a band."""
    sites = smoother.sites
    if sites.n_rows > EXACT_ROWS or np.isnan(trace):
        return trace
    shares = smoother.shares(sites.points, sites.sum_rows(weights)[0]).toarray()
    residual_maker = np.eye(sites.n_rows) - sites.repeat(sites.repeat(shares).T).T * weights
    return trace**2 / np.sum((residual_maker @ residual_maker.T) ** 2)
