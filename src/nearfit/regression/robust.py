"""Cleveland's robustness weights, which take outliers out of a fit."""

import numpy as np

from nearfit.neighbors.select import order_statistics
from nearfit.regression.smoother import Request, Smoother
from nearfit.regression.solver import VALUES
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit

_CUTOFF_IN_MEDIANS = 6.0
# Residuals below this share of a typical response are rounding, not misfit.
_ROUNDING = 1e-10
_SAMPLED_RESPONSES = 255


@jit(inner=True, allocates=True)
def center_and_floor(response: Floats) -> tuple[float, float]:
    """A median, which no wild value can move, and the least residual scale."""
    step = len(response) // _SAMPLED_RESPONSES + 1
    n, ranks = (len(response) + step - 1) // step, np.empty(3, np.int64)
    ranks[0], ranks[1], ranks[2] = n // 2, n // 4, n - 1 - n // 4
    found = order_statistics(response, step, ranks)
    return found[0], _ROUNDING * (found[2] - found[1]) + 1e-15 * abs(found[0]) + 1e-150


def fit_rows(smoother: Smoother, weights: Floats, responses: Floats) -> Floats:
    """The fit of each response at each row."""
    sites = smoother.sites
    return sites.repeat(smoother.at_sites(Request(sites.sum_rows(weights, responses)))[VALUES:])


def robustness_weights(
    smoother: Smoother, weights: Floats, response: Floats, rounds: int, floor: float
) -> Floats:
    """The weights after `rounds` refits of one response. `floor` is the least residual scale."""
    robustness, combined = np.empty(len(weights)), weights.copy()
    for _ in range(rounds):
        sizes = fit_rows(smoother, combined, response[None])[0]
        np.abs(np.subtract(sizes, response, out=sizes), out=sizes)
        limit = cutoff(sizes, floor)
        if is_flat(limit, floor):
            limit = _cutoff_beside_flat(smoother, weights, response, sizes, floor)
        fill_bisquare(sizes, limit, weights, robustness, combined)
    return robustness


def _cutoff_beside_flat(
    smoother: Smoother, weights: Floats, response: Floats, sizes: Floats, floor: float
) -> float:
    """The cutoff when most rows fit exactly, and so say nothing about the noise.

    The rows that still miss a fit through those are outliers if they stand alone. Where they make
    up most of a window they are signal, and their own residuals set the scale.
    """
    limit = _CUTOFF_IN_MEDIANS * floor
    if sizes.max() <= limit:
        return limit
    misses = (
        np.abs(fit_rows(smoother, weights * (sizes < limit), response[None])[0] - response) > limit
    )
    is_signal = (
        misses & (fit_rows(smoother, weights, 1.0 * misses[None])[0] > 0.5) & (sizes > floor)
    )
    return (
        cutoff(sizes[is_signal], floor)
        if is_signal.sum() > 2 * len(smoother.basis.terms)
        else limit
    )


@jit
def fill_bisquare(
    sizes: Floats, limit: float, weights: Floats, robustness: Floats, combined: Floats
) -> None:
    """Each row's robustness weight, and its product with the prior weight."""
    for row in range(len(sizes)):
        share = sizes[row] / limit if sizes[row] < limit else 1.0
        robustness[row] = (1 - share * share) ** 2
        combined[row] = weights[row] * robustness[row]


@jit(inner=True, allocates=True)
def cutoff(sizes: Floats, floor: float) -> float:
    """The residual at which a row's weight reaches zero."""
    ranks = np.empty(2, np.int64)
    ranks[0], ranks[1] = (len(sizes) - 1) // 2, len(sizes) // 2
    middle = order_statistics(sizes, 1, ranks)
    return _CUTOFF_IN_MEDIANS * max((middle[0] + middle[1]) / 2, floor)


@jit(inner=True)
def is_flat(limit: float, floor: float) -> bool:
    """Whether a cutoff shows that most rows fit exactly."""
    return limit == _CUTOFF_IN_MEDIANS * floor


def pseudo_values(
    fit: Floats, response: Floats, weights: Floats, robustness: Floats, floor: float
) -> Floats:
    """Responses whose plain fit has the robust fit's variance, as R's loess makes them."""
    residuals = response - fit
    sizes = np.abs(residuals) * np.sqrt(weights)
    noisy = sizes[(sizes > floor) & (robustness > 0)]
    mostly_fit = np.median(sizes) <= floor and len(noisy) > 0
    scaled = np.where(robustness > 0, sizes, 0.0) / cutoff(noisy if mostly_fit else sizes, floor)
    slope = np.mean(np.sqrt(robustness) * (1 - 5 * np.minimum(scaled, 1e6) ** 2))
    return fit + robustness * residuals / slope
