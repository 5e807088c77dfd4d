"""Pointwise bands for the curve and for new observations, from a fit on its link scale."""

from typing import NamedTuple

import numpy as np

from nearfit.regression.models.families import GAUSSIAN, Family, NewRows
from nearfit.regression.noise.model import NORMAL_SCORES, Noise
from nearfit.runtime.arrays import Floats
from nearfit.runtime.checks import check_choice
from nearfit.runtime.messages import InputError, Setting


class Fitted(NamedTuple):
    """One output at some queries."""

    family: Family
    values: Floats
    errors: Floats
    """Standard errors, on the link scale as `values` are."""
    degrees_of_freedom: float


def check_band(level: float, kind: str) -> None:
    """Refuse a band that makes no sense."""
    check_choice("kind", kind, ["confidence", "prediction"])
    if not 0 < level < 1:
        raise InputError(
            Setting("level"), f" must be between 0 and 1, such as 0.95; got {level!r}."
        )


def _t_quantile(degrees_of_freedom: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(min(degrees_of_freedom, 1e15), (1 + level) / 2))


def confidence_band(fitted: Fitted, level: float, *, by_score: bool) -> tuple[Floats, Floats]:
    """Wald's band on the link scale, or Wilson's score band, which stays sane with few events."""
    half = _t_quantile(fitted.degrees_of_freedom, level) * fitted.errors
    if by_score and fitted.family is not GAUSSIAN:
        half = 2 * np.arcsinh(half / 2)
    return fitted.family.mean(fitted.values - half), fitted.family.mean(fitted.values + half)


def prediction_band(
    fitted: Fitted, level: float, noise: Noise, columns: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The band for new rows that have these weights, and these columns for the noise's trends."""
    from scipy.special import ndtri

    family, values = fitted.family, fitted.values
    variances = noise.variances(columns, values, weights)
    if family is not GAUSSIAN:
        slopes = family.variance(values)
        new = NewRows(
            family.mean(values), slopes * variances + (slopes * fitted.errors) ** 2, weights
        )
        return family.prediction_quantile((1 - level) / 2, new), family.prediction_quantile(
            (1 + level) / 2, new
        )
    t = _t_quantile(fitted.degrees_of_freedom, level)
    of_curve = t * t * (fitted.errors**2 + noise.misfit)
    low, middle, high = -t, 0.0, t
    if noise.quantiles is not None:
        z = ndtri((1 + level) / 2)
        low, middle, high = np.interp([-z, 0.0, z], NORMAL_SCORES, noise.quantiles)
    center = values + middle * np.sqrt(variances)
    return (
        center - np.sqrt((middle - low) ** 2 * variances + of_curve),
        center + np.sqrt((high - middle) ** 2 * variances + of_curve),
    )
