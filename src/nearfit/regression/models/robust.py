"""Cleveland's robustness weights, which take outliers out of a least-squares fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.select import order_statistics
from nearfit.regression.median import median
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.rows import map_rows

FitRows = Callable[[Floats, Floats], Floats]
"""Takes the rows' weights and one response, and returns the fit at each row."""

_CUTOFF_IN_MEDIANS = 6.0
# Residuals below this share of a typical response are rounding, not misfit.
_ROUNDING = 1e-10
_SAMPLED_RESPONSES = 255


class Level(NamedTuple):
    """Where a response lies, in terms that no wild value can move."""

    median: float
    min_scale: float
    """The least residual that is more than rounding."""


def level_of(response: Floats) -> Level:
    """The level of a response, from a sample of it."""
    step = len(response) // _SAMPLED_RESPONSES + 1
    n = (len(response) + step - 1) // step
    ranks = np.array([n // 2, n // 4, n - 1 - n // 4])
    middle, lower, upper = order_statistics(response, step, ranks).tolist()
    return Level(middle, _ROUNDING * (upper - lower) + 1e-15 * abs(middle) + 1e-150)


class RobustRounds(NamedTuple):
    """How a fit is made robust."""

    n_rounds: int
    min_scale: float
    n_terms: int
    """The number of terms in the local polynomial."""


def robustness_weights(
    fit_rows: FitRows, weights: Floats, response: Floats, rounds: RobustRounds
) -> Floats:
    """Each row's weight after some rounds of refitting one response."""
    robustness, combined = np.empty(len(weights)), np.empty(len(weights))

    def reweight(part: slice) -> None:
        _fill_bisquare(sizes[part], limit, weights[part], robustness[part], combined[part])

    for done in range(rounds.n_rounds):
        sizes = fit_rows(combined if done else weights, response)
        np.abs(np.subtract(sizes, response, out=sizes), out=sizes)
        limit = cutoff(sizes, rounds.min_scale)
        if limit == _CUTOFF_IN_MEDIANS * rounds.min_scale:
            limit = _cutoff_beside_flat(fit_rows, weights, response, sizes, rounds)
        map_rows(reweight, len(sizes))
    return robustness


def cutoff(sizes: Floats, min_scale: float) -> float:
    """The size of residual at which a row's weight reaches zero."""
    return _CUTOFF_IN_MEDIANS * max(median(sizes), min_scale)


def _cutoff_beside_flat(
    fit_rows: FitRows, weights: Floats, response: Floats, sizes: Floats, rounds: RobustRounds
) -> float:
    """The cutoff when most rows fit exactly, and so say nothing about the noise.

    The rows that still miss a fit through those are outliers if they stand alone. Where they make
    up most of a window they are signal, and their own residuals set the scale.
    """
    limit = _CUTOFF_IN_MEDIANS * rounds.min_scale
    if sizes.max() <= limit:
        return limit
    through_flat = fit_rows(np.where(sizes < limit, weights, 0.0), response)
    misses = np.abs(through_flat - response) > limit
    share_of_misses = fit_rows(weights, misses.astype(np.float64))
    is_signal = misses & (share_of_misses > 0.5) & (sizes > rounds.min_scale)
    if np.count_nonzero(is_signal) > 2 * rounds.n_terms:
        return cutoff(sizes[is_signal], rounds.min_scale)
    return limit


@jit
def _fill_bisquare(
    sizes: Floats, limit: float, weights: Floats, robustness: Floats, combined: Floats
) -> None:
    """Each row's robustness weight, and its product with the prior weight."""
    for row in range(len(sizes)):
        ratio = sizes[row] / limit if sizes[row] < limit else 1.0
        robustness[row] = (1 - ratio * ratio) ** 2
        combined[row] = weights[row] * robustness[row]


def pseudo_values(
    fit: Floats, response: Floats, weights: Floats, robustness: Floats, min_scale: float
) -> Floats:
    """Responses whose plain fit has the robust fit's variance, as R's loess makes them."""
    residuals = response - fit
    sizes = np.abs(residuals) * np.sqrt(weights)
    noisy = sizes[(sizes > min_scale) & (robustness > 0)]
    mostly_fit = np.median(sizes) <= min_scale and len(noisy) > 0
    limit = cutoff(noisy if mostly_fit else sizes, min_scale)
    ratios = np.minimum(np.where(robustness > 0, sizes, 0.0) / limit, 1e6)
    slope = np.mean(np.sqrt(robustness) * (1 - 5 * ratios**2))
    return fit + robustness * residuals / slope


def bisquare_weights(sizes: Floats, min_scale: float) -> Floats:
    """The robustness weights of residuals of these sizes."""
    robustness, combined = np.empty((2, len(sizes)))
    _fill_bisquare(sizes, cutoff(sizes, min_scale), np.ones(len(sizes)), robustness, combined)
    return robustness
