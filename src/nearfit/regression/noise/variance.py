"""Find how the noise's variance changes with the weights and along x, and whether it is normal.

Each departure from the textbook model must pass a test that ideal noise fails about once in 300
samples, and must be large enough to matter.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.blend import Candidates, Observations, Style, independent
from nearfit.regression.noise.model import FITTED, NORMAL_SCORES, Noise, Trend, Weighting
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit

MOST_ROWS = 20_000
"""A sample of this many rows settles the variance to about 1%."""
_FEWEST_ROWS = 20
_MOST_BINS, _FEWEST_IN_BIN, _FEWEST_IN_END_BIN = 64, 3, 4
# The test looks at the first 1, 2, 4 and 8 waves. After each wave, this is the 99.9% point of
# chi-square for the next of those numbers.
_CRITICAL = (10.8, 13.8, 18.5, 18.5, 26.1, 26.1, 26.1, 26.1)
_SMALLEST_TREND = 0.04
_WEIGHTS_CRITICAL, _SHAPE_CRITICAL = 9.0, 16.0
_SCORING_STEPS = 3


class Residuals(NamedTuple):
    """The Pearson residuals of a fit at some rows, without their prior weights."""

    values: Floats
    retained: Floats
    """The share of each row's variance that its residual keeps."""
    X: Floats
    fitted: Floats
    weights: Floats

    def take(self, rows: Flags | Ints) -> "Residuals":
        return Residuals(*(part[rows] for part in self))

    def standardize(self, noise: Noise) -> Floats:
        """The residuals in units of the noise's standard deviation."""
        return self.values / np.sqrt(noise.variances(self.X, self.fitted, self.weights))


def rescale(noise: Noise, residuals: Residuals) -> Noise:
    """The same model, with the variance that the residuals show."""
    factors = noise.factors(residuals.X, residuals.fitted, residuals.weights)
    n_free = float(residuals.retained.sum())
    variance = (
        residuals.values @ (residuals.values / factors) / n_free if n_free > 1e-6 else math.nan
    )
    return noise._replace(variance=max(float(variance), 1e-300), degrees_of_freedom=n_free)


def model_variance(residuals: Residuals) -> Noise:
    """The weighting and trends that residuals clearly show. They are taken to be independent."""
    if residuals.retained.sum() < _FEWEST_ROWS or not np.count_nonzero(residuals.values):
        return rescale(Noise(), residuals)
    noise = rescale(Noise(weighting=find_weighting(residuals)), residuals)
    columns = list(enumerate(residuals.X.T))
    if len(columns) > 1:
        columns.insert(0, (FITTED, residuals.fitted))
    n_parameters = 1.0
    for column, along in columns:
        order = along.argsort(kind="stable")
        standardized, retained = residuals.standardize(noise)[order], residuals.retained[order]
        if found := _find_trend(column, along[order], standardized, retained):
            noise = rescale(noise._replace(trends=(*noise.trends, found.trend)), residuals)
            n_parameters += found.degrees_of_freedom - 1
    return noise._replace(degrees_of_freedom=noise.degrees_of_freedom / n_parameters)


def find_weighting(residuals: Residuals) -> Weighting:
    """Variances of 1 / weight, of that plus a constant, or of a constant alone, by likelihood."""
    weights, retained = residuals.weights, residuals.retained
    if not np.count_nonzero(weights != weights[0]):
        return Weighting()
    typical = 1 / float(np.median(weights))
    options = [Weighting(), Weighting(0.0, typical)]
    options += [Weighting(share, (1 - share) * typical) for share in (0.9, 0.7, 0.4, 0.15)]
    factors = np.array([option.factors(weights) for option in options])
    squares = residuals.values**2 / factors
    deviances = retained.sum() * np.log(squares.sum(axis=1)) + np.log(factors) @ retained
    # A blend of the two costs a parameter more than either.
    best = int(np.argmin(deviances + np.where(np.arange(len(options)) > 1, 2, 0)))
    gain = (deviances[0] - deviances[best]) / _tail_factor(squares[best])
    return options[best] if gain > _WEIGHTS_CRITICAL else Weighting()


def _tail_factor(squares: Floats) -> float:
    """How much more the squares vary than those of normal noise do, if they do."""
    return max(float(squares.var() / squares.mean() ** 2) / 2, 1.0)


class _FoundTrend(NamedTuple):
    trend: Trend
    degrees_of_freedom: float


def _find_trend(
    column: int, along: Floats, standardized: Floats, retained: Floats
) -> _FoundTrend | None:
    """The log variance as a smooth of the squares, by local scoring."""
    n = len(along)
    n_bins = min(_MOST_BINS, n // _FEWEST_IN_BIN)
    starts = along.searchsorted(along[np.arange(0, n * n_bins, n) // n_bins])
    if not _is_uneven(standardized, retained, starts):
        return None
    starts = np.unique(starts)
    # A long tail of x holds few rows but much of the trend, so its bins are small and far apart.
    from_ends = _FEWEST_IN_END_BIN * 2 ** np.arange(
        int(math.log2(max(n / len(starts) / _FEWEST_IN_END_BIN, 1)))
    )
    starts = np.unique(
        np.searchsorted(along, along[np.concatenate([starts, from_ends, n - from_ends])])
    )
    counts = np.diff(starts, append=n)
    knots = np.add.reduceat(along, starts) / counts
    positions = (starts + counts / 2) / n + (knots - knots[0]) / (knots[-1] - knots[0])
    n_free = np.maximum(np.add.reduceat(retained, starts), 0.1)
    squares = np.maximum(np.add.reduceat(standardized**2, starts) / n_free, 1e-8)
    steps = np.arange(len(starts))
    nearness = np.exp(-np.abs(steps - steps[:, None]) / max(1, 10 / counts.mean()))
    logs = np.log(nearness @ (n_free * squares) / (nearness @ n_free))
    for _ in range(_SCORING_STEPS):
        variances = np.exp(logs)
        tails = _tail_factor(standardized**2 / np.repeat(variances, counts))
        working = logs + np.minimum(squares / variances - 1, 5.0)
        points = Observations(positions, working, n_free, independent(2 * tails / n_free))
        blend = Candidates(points, Style(degrees=(1, 2))).blend()
        logs = blend.fits
    return _FoundTrend(Trend(column, knots, logs), float(blend.leverages.sum()))


@jit
def _is_uneven(standardized: Floats, retained: Floats, starts: Ints) -> bool:
    """Neyman's smooth test, on absolute residuals so that heavy tails do not set it off.

    The waves are cosines of the bins' ranks. They are polynomials in the first of them, so a
    three-term recurrence makes them orthonormal. Where rows tie, some bins are empty.
    """
    n, n_bins = len(standardized), len(starts)
    counts, sums, cosines = np.empty(n_bins), np.empty(n_bins), np.empty(n_bins)
    wave, previous = np.empty(n_bins), np.empty(n_bins)
    total = squares = 0.0
    for own in range(n_bins):
        start, stop = starts[own], starts[own + 1] if own + 1 < n_bins else n
        counts[own], sums[own], wave[own], previous[own] = stop - start, 0.0, n**-0.5, 0.0
        cosines[own] = math.cos(math.pi * (start + stop) / (2 * n))
        for row in range(start, stop):
            size = abs(standardized[row]) / math.sqrt(max(retained[row], 0.1))
            sums[own], total, squares = sums[own] + size, total + size, squares + size * size
    mean = total / n
    variance, explained, norm, is_clear = squares / n - mean * mean, 0.0, 0.0, False
    for critical in _CRITICAL:
        center = squared_norm = projection = 0.0
        for own in range(n_bins):
            center += counts[own] * cosines[own] * wave[own] ** 2
        for own in range(n_bins):
            following = (cosines[own] - center) * wave[own] - norm * previous[own]
            previous[own], wave[own] = wave[own], following
            squared_norm += counts[own] * following * following
        if squared_norm < 1e-20:
            break
        norm = math.sqrt(squared_norm)
        for own in range(n_bins):
            wave[own] /= norm
            projection += sums[own] * wave[own]
        explained += projection * projection
        is_clear |= explained > critical * variance
    return is_clear and explained / n > (_SMALLEST_TREND * mean) ** 2


def with_shape(noise: Noise, residuals: Residuals) -> Noise:
    """Add the residuals' own quantiles, if Jarque and Bera's test finds them far from normal."""
    from scipy.special import ndtr, ndtri

    n = len(residuals.values)
    if n < _FEWEST_ROWS or not noise.variance > 1e-290:
        return noise
    values = residuals.standardize(noise) / np.sqrt(np.maximum(residuals.retained, 0.1))
    centered = values - values.sum() / n
    squares = centered * centered
    spread = math.sqrt(centered @ centered / n) or 1.0
    skewness, kurtosis = squares @ centered / n / spread**3, squares @ squares / n / spread**4 - 3
    n_independent = n / (noise.correlation.long_run_factor if noise.correlation else 1.0)
    if min(n_independent, 2000) * (skewness**2 / 6 + kurtosis**2 / 24) < _SHAPE_CRITICAL:
        return noise
    # Beyond the most extreme residuals, the tails go on as they were heading.
    last = min(float(ndtri(n / (n + 1))), NORMAL_SCORES[-1])
    scores = np.concatenate([np.clip(NORMAL_SCORES, -last, last), [-last / 2, last / 2]])
    *inside, low, high = np.interp(ndtr(scores) * (n + 1) - 1, np.arange(n), np.sort(values))
    slopes = np.where(NORMAL_SCORES < 0, low - inside[0], inside[-1] - high) / (last / 2)
    return noise._replace(quantiles=inside + slopes * (NORMAL_SCORES - scores[:-2]))
