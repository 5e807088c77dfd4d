"""Serial correlation along one predictor: its likelihood, and what it does to the means of bins.

The noise is an Ornstein-Uhlenbeck process, which is AR(1) at even times, plus an independent part.
"""

import math
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.bins import Bins, LineRows
from nearfit.regression.engines.ladder import Covariance
from nearfit.regression.noise.model import Correlation
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit

_SHARES = (0.999, 0.9, 0.7, 0.5, 0.3)
# An independent part lets the rest pass for signal, so it must earn this much deviance.
_COST_OF_INDEPENDENT_PART = 8.0
_SHORTEST, _N_COARSE, _N_FINE = 0.3, 9, 7


class Steps(NamedTuple):
    """How far each of some sorted rows is from the one before."""

    distances: Floats
    ranks: Floats
    """In distinct values of x."""
    mean_distance: float
    """From one row to the next, in all the rows and not just these."""
    mean_rank: float
    longest: float
    """The longest correlation, in rows, that can be told from a trend."""

    @classmethod
    def of(cls, rows: LineRows, chosen: Ints) -> "Steps":
        """The steps between the `chosen` rows."""
        n, x = len(rows.x), rows.x[chosen]
        sites = np.searchsorted(rows.site_starts, chosen, side="right").astype(np.float64)
        # A long gap would inflate the mean, so the spacing is that of the middle of many runs.
        marks = np.unique(np.linspace(0, n - 1, min(max(n // 16, 2), 64)).astype(np.int64))
        spacing = np.median(np.diff(rows.x[marks]) / np.diff(marks)) or np.ptp(rows.x) / n
        return cls(
            distances=np.diff(x, prepend=-np.inf),
            ranks=np.diff(sites, prepend=-np.inf),
            mean_distance=float(spacing),
            mean_rank=rows.n_sites / n,
            longest=max(n / 20, 3.0),
        )


class FittedCorrelation(NamedTuple):
    """A correlation, and how well it explains some residuals."""

    correlation: Correlation
    gain: float
    """In deviance, over independent noise."""


def fit_correlation(
    residuals: Floats, steps: Steps, degrees_of_freedom: float, *, is_pure: bool = False
) -> FittedCorrelation:
    """The most likely correlation of residuals of equal variance.

    A fit with that many `degrees_of_freedom` has taken the lowest frequencies out of its residuals,
    and the likelihood allows for that as REML does. Noise that `is_pure` has no independent part.
    """
    n, innovations = len(residuals), np.empty(len(residuals))
    n_free = max(n - degrees_of_freedom, 1.0)
    cosines = [math.cos(math.pi * (1 - n_free / n) * part) for part in (1 / 6, 3 / 6, 5 / 6)]

    def deviance(correlation: Correlation) -> float:
        gaps = steps.ranks if correlation.is_by_rank else steps.distances
        decays = np.exp(gaps / -correlation.time_constant)
        log_determinant = _filter(residuals, decays, correlation.share, innovations)
        log_variance = math.log(innovations @ innovations / n + 1e-300)
        removed = (n - n_free) * fmean(math.log(_spectrum(correlation, c)) for c in cosines)
        cost = 0.0 if correlation.share == _SHARES[0] else _COST_OF_INDEPENDENT_PART
        return n_free * log_variance - removed + log_determinant + cost

    def best_of(lengths: Floats, shares: tuple[float, ...], clocks: list[bool]) -> Correlation:
        options = [
            Correlation(
                time_constant=length * (steps.mean_rank if is_by_rank else steps.mean_distance),
                share=share,
                is_by_rank=is_by_rank,
                between_neighbors=share * math.exp(-1 / length),
            )
            for is_by_rank in clocks
            for share in shares
            for length in lengths.tolist()
        ]
        return min(options, key=deviance)

    per_rank = steps.distances[1:][steps.ranks[1:] > 0] / steps.ranks[1:][steps.ranks[1:] > 0]
    is_even = per_rank.max() < 1.2 * per_rank.min()
    lengths = np.geomspace(_SHORTEST, steps.longest, _N_COARSE)
    coarse = best_of(
        lengths, _SHARES[:1] if is_pure else _SHARES, [False] if is_even else [False, True]
    )
    length = -1 / math.log(coarse.between_neighbors / coarse.share)
    near = length * (lengths[1] / lengths[0]) ** np.linspace(-0.75, 0.75, 2 * _N_FINE + 1)
    best = best_of(near[near <= 1.001 * steps.longest], (coarse.share,), [coarse.is_by_rank])
    independent = n_free * math.log(residuals @ residuals / n + 1e-300)
    return FittedCorrelation(best, gain=independent - deviance(best))


def _spectrum(correlation: Correlation, cosine: float) -> float:
    """The noise's power at the frequency with this cosine, in rows at the mean spacing."""
    decay = correlation.between_neighbors / correlation.share
    power = (1 - decay**2) / (1 - 2 * decay * cosine + decay**2)
    return 1 - correlation.share + correlation.share * power


@jit
def _filter(residuals: Floats, decays: Floats, share: float, innovations: Floats) -> float:
    """Kalman's filter. Returns the log determinant of the residuals' correlation matrix."""
    state, variance, log_determinant, product = 0.0, share, 0.0, 1.0
    for i in range(len(residuals)):
        state *= decays[i]
        variance = share + decays[i] * decays[i] * (variance - share)
        total = variance + 1.0 - share
        surprise, gain = residuals[i] - state, variance / total
        innovations[i] = surprise / math.sqrt(total)
        state += gain * surprise
        variance -= gain * variance
        product *= total
        if product < 1e-200:
            log_determinant, product = log_determinant + math.log(product), 1.0
    return log_determinant + math.log(product)


def bin_covariance(
    rows: LineRows, bins: Bins, deviations: Floats, correlation: Correlation
) -> Covariance:
    """The covariance of the bins' weighted means, for rows with these standard deviations."""
    gaps = np.diff(rows.x, append=np.inf)
    if correlation.is_by_rank:
        gaps = np.sign(gaps)
    decays = np.exp(gaps / -correlation.time_constant)
    sizes = rows.weights * deviations / bins.repeat(bins.weights)
    covariance = Covariance(*np.empty((len(Covariance._fields), len(bins))))
    _sum_bins(math.sqrt(correlation.share) * sizes, decays, bins.starts, covariance)
    squares = sizes**2 if rows.copies is None else sizes**2 * rows.copies
    covariance.variances[:] += (1 - correlation.share) * bins.sum(squares)
    return covariance


@jit
def _sum_bins(sizes: Floats, decays: Floats, starts: Ints, covariance: Covariance) -> None:
    """`decays` lead from each row to the next. A bin takes in at its first row, and hands on."""
    for own in range(len(starts) - 1):
        variance = outgoing = incoming = 0.0
        carried = 1.0
        for row in range(starts[own], starts[own + 1]):
            variance += sizes[row] * (sizes[row] + 2 * outgoing)
            incoming += sizes[row] * carried
            outgoing = (outgoing + sizes[row]) * decays[row]
            carried *= decays[row]
        covariance.variances[own], covariance.incoming[own] = variance, incoming
        covariance.outgoing[own], covariance.carried[own] = outgoing, carried


@jit
def long_run_factor(covariance: Covariance) -> float:
    """The variance of the sum of the standardised bins, over their number."""
    variances, outgoing, carried, incoming = covariance
    shared = earlier = 0.0
    for i in range(len(variances)):
        scale = 1.0 / math.sqrt(variances[i])
        shared += scale * incoming[i] * earlier
        earlier = earlier * carried[i] + scale * outgoing[i]
    return 1.0 + 2.0 * shared / len(variances)
