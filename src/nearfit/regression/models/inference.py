"""Degrees of freedom of a linear smoother L, with no n by n array once n is large.

M is (I - L)(I - L)', as in Cleveland and Devlin (1988). Rows are in site order.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearfit.regression.models.families import GAUSSIAN, Family
from nearfit.regression.models.interface import LocalModel
from nearfit.regression.models.least_squares import LeastSquares
from nearfit.runtime.arrays import Floats

EXACT_ROWS = 1000
"""Up to here tr M**2 is exact for what R's loess can fit. Otherwise tr M stands in, which moves a
band on more rows by parts in 10,000."""


@dataclass
class Diagnostics:
    """Properties of the plain fit, L y, at each row."""

    fits: Floats
    leverages: Floats
    squared_norms: Floats
    """The sum of squares of each row of L."""

    @cached_property
    def residual_trace(self) -> float:
        """tr M, or NaN if the fit passes through every row and says nothing about the noise."""
        trace = len(self.leverages) - 2 * self.leverages.sum() + self.squared_norms.sum()
        return trace if trace > 1e-9 * len(self.leverages) else np.nan


def diagnose(model: LocalModel, weights: Floats, responses: Floats, family: Family) -> Diagnostics:
    """Fit at every row, with leverages and variances."""
    found = model.estimate(model.prepare(weights, responses, weights**2), None, "fit")
    squared_norms = found.variances[0]
    if family is not GAUSSIAN:
        squared_norms = squared_norms * family.variance(found.values[0, 0])
    return Diagnostics(found.values[0], weights * found.influence, squared_norms)


def residual_degrees_of_freedom(smoother: LocalModel, weights: Floats, trace: float) -> float:
    """(tr M)**2 / tr M**2, the degrees of freedom of the t quantile in a band. `trace` is tr M."""
    if not isinstance(smoother, LeastSquares) or len(weights) > EXACT_ROWS or math.isnan(trace):
        return trace
    sites = smoother.sites
    if sites.own_points is not sites.points:
        return trace
    residual_maker = sites.repeat(sites.repeat(smoother.own_matrix(weights)).T).T * -weights
    residual_maker.flat[:: sites.n_rows + 1] += 1.0
    product = (residual_maker @ residual_maker.T).ravel()
    return float(trace**2 / (product @ product))
