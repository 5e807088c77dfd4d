"""Steps of Newton's method towards a quantile, which turn its choice of widths into a mean's."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.fits.base import Fit, Sample
from nearfit.regression.models.quantile import hall_sheather
from nearfit.runtime.arrays import Floats

_ANCHOR_LEVELS = (0.5, 0.25, 0.75, 0.1, 0.9)
# This much of each residual stays in, so that distinct rows at one x are not taken for copies.
_TRACE = 1e-6
_LEAST_SCALE = 1e-3
_LEVEL_SLACK = 0.02


class Guess(NamedTuple):
    """A rough fit at each row, and the size of the noise about it."""

    sample: Sample
    fitted: Floats
    scales: Floats

    @classmethod
    def of(cls, center: Fit, sample: Sample) -> "Guess":
        fitted = center.estimate(None, "fit", variances=False).values[0, 0]
        columns = center.noise_columns(sample.predictors)
        if columns.shape[1] > 1:
            return cls(sample, fitted, np.sqrt(center.noises[0].trend_factors(columns, fitted)))
        return cls(sample, fitted, _running_sizes(columns[:, 0], sample.Y[:, 0] - fitted))

    def less(self, offset: Floats) -> "Guess":
        """The same guess, for the response less an offset."""
        shifted = self.sample.with_response(self.sample.Y[:, 0] - offset)
        return Guess(shifted, self.fitted - offset, self.scales)

    def working_response(self, level: float) -> Floats:
        """One step from the guess. Its local mean is about the local quantile."""
        quantile, sparsity = self._quantile_and_sparsity(level)
        residuals = self._residuals()
        signs = np.where(residuals < quantile, level - 1, level)
        return self.fitted + self.scales * (quantile + sparsity * signs + _TRACE * residuals)

    def losses(self, level: float) -> Floats:
        """The check loss of each row about the guess."""
        misses = self.sample.Y[:, 0] - self.fitted
        return self.sample.prior_weights * misses * np.where(misses < 0, level - 1, level)

    def holds_level(self, level: float) -> bool:
        """Whether the share of the rows below the guess is about the level."""
        weights, misses = self.sample.prior_weights, self.sample.Y[:, 0] - self.fitted
        shares, hair = weights / weights.sum(), _TRACE * self.scales
        slack = _LEVEL_SLACK + 3 * math.sqrt(level * (1 - level) * (shares @ shares))
        return bool(shares @ (misses < -hair) - slack <= level <= shares @ (misses <= hair) + slack)

    def sharpest_level(self) -> float:
        """The level whose quantile has the least variance."""
        return min(
            _ANCHOR_LEVELS,
            key=lambda level: level * (1 - level) * self._quantile_and_sparsity(level)[1] ** 2,
        )

    def _residuals(self) -> Floats:
        return (self.sample.Y[:, 0] - self.fitted) / self.scales

    def _quantile_and_sparsity(self, level: float) -> tuple[float, float]:
        """The sparsity is the slope of the quantile function, one over the density."""
        reach = hall_sheather(level) / len(self.fitted) ** (1 / 3)
        levels = np.clip([level - reach, level, level + reach], 0, 1)
        low, middle, high = np.quantile(
            self._residuals(), levels, weights=self.sample.prior_weights, method="inverted_cdf"
        )
        return middle, (high - low) / (levels[2] - levels[0])


def _running_sizes(x: Floats, residuals: Floats) -> Floats:
    """The mean size of the residuals near each row. By rank, so that it suits any spread of x."""
    from scipy.ndimage import uniform_filter1d

    order = np.lexsort([residuals, x])
    sizes, length = np.abs(residuals[order]), int(2 * len(x) ** 0.6) | 1
    for _ in range(2):
        sizes = uniform_filter1d(sizes, length, mode="reflect")
    _, site, counts = np.unique(x, return_inverse=True, return_counts=True)
    by_site = np.bincount(site[order], sizes) / counts
    return np.maximum(by_site[site], _LEAST_SCALE * sizes.mean() or 1.0)
