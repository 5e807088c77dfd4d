"""What nearfit believes about the noise: its size, its trends, its correlation and its shape.

The default value of each part is the textbook model: independent normal noise whose variance is
s**2 / weight. For the other families this describes Pearson residuals, and s**2 is the dispersion.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats
from nearfit.runtime.state import State, require

FITTED = -1
"""The `Trend.column` of a variance that follows the fit itself."""
NORMAL_SCORES = np.linspace(-4, 4, 81)


class Trend(NamedTuple):
    """A factor of the variance that changes along one column."""

    column: int
    knots: Floats
    log_factors: Floats

    def factors(self, X: Floats, fitted: Floats) -> Floats:
        """The factor at each row of `X`."""
        along = fitted if self.column == FITTED else X[:, self.column]
        return np.exp(np.interp(along, self.knots, self.log_factors))


class Correlation(NamedTuple):
    """Rows d apart share the correlation ``share * exp(-d / time_constant)``."""

    time_constant: float
    share: float
    is_by_rank: bool
    """Whether d counts distinct values of x, and not their distance."""
    between_neighbors: float
    """The correlation at the mean spacing, for people to read."""

    @property
    def long_run_factor(self) -> float:
        """About how much it inflates the variance of the mean of many rows."""
        decay = self.between_neighbors / self.share
        return 1 + 2 * self.share * decay / max(1 - decay, 1e-12)


class Weighting(NamedTuple):
    """A row's variance is in proportion to ``share / weight + offset``."""

    share: float = 1.0
    offset: float = 0.0

    def factors(self, weights: Floats) -> Floats:
        """The variance factor of rows with these weights."""
        return self.share / weights + self.offset


class Noise(NamedTuple):
    """A model of the noise of one response."""

    variance: float = 1.0
    degrees_of_freedom: float = math.inf
    """Of the estimate of the variance, for the t quantile of a band."""
    weighting: Weighting = Weighting()
    trends: tuple[Trend, ...] = ()
    correlation: Correlation | None = None
    quantiles: Floats | None = None
    """Of the standardised noise at `NORMAL_SCORES`, if it is not normal."""
    misfit: float = 0.0
    """The variance that a new row shows about the fit because a given width is too wide."""

    @property
    def has_textbook_variance(self) -> bool:
        return self.weighting == Weighting() and not self.trends and self.correlation is None

    def variances(self, X: Floats, fitted: Floats, weights: Floats) -> Floats:
        """The variance of rows at `X` that have these fits and weights."""
        return self.variance * self.factors(X, fitted, weights)

    def factors(self, X: Floats, fitted: Floats, weights: Floats) -> Floats:
        """The same, in units of `variance`."""
        factors = self.weighting.factors(weights)
        return factors * self.trend_factors(X, fitted) if self.trends else factors

    def trend_factors(self, X: Floats, fitted: Floats) -> Floats:
        """The product of the trends at each row."""
        factors = np.ones(len(X))
        for trend in self.trends:
            factors *= trend.factors(X, fitted)
        return factors

    def describe(self) -> str:
        """A few words for each departure from the textbook model, or "constant"."""
        parts = []
        if self.trends:
            parts.append("uneven")
        if self.correlation is not None:
            parts.append(
                f"correlated ({self.correlation.between_neighbors:.2f} between neighbours)"
            )
        if self.weighting != Weighting():
            parts.append(
                "partly set by the weights" if self.weighting.share else "not set by the weights"
            )
        if self.quantiles is not None:
            low, lower, middle, upper, high = np.interp(range(-2, 3), NORMAL_SCORES, self.quantiles)
            is_skewed = abs(high + low - 2 * middle) > 0.15 * (high - low)
            lowest, highest = np.interp([-3, 3], NORMAL_SCORES, self.quantiles)
            tails = "heavy-tailed" if highest - lowest > 3 * (upper - lower) else "light-tailed"
            parts.append("skewed" if is_skewed else tails)
        return ", ".join(parts) or "constant"

    def save(self, state: State) -> None:
        """Write the model into a part of a saved state."""
        state.header.update(
            variance=_to_json(self.variance),
            degrees_of_freedom=_to_json(self.degrees_of_freedom),
            weighting=list(self.weighting),
            trends=[trend.column for trend in self.trends],
            correlation=self.correlation and list(self.correlation),
            misfit=self.misfit,
        )
        for i, trend in enumerate(self.trends):
            state.put(f"trend{i}", np.array([trend.knots, trend.log_factors]))
        state.put("quantiles", self.quantiles)

    @classmethod
    def load(cls, state: State, n_columns: int) -> "Noise":
        """The model that `save` wrote."""
        header = state.header
        trends = [
            Trend(int(column), *state.take(f"trend{i}", "f", [2, None]))
            for i, column in enumerate(header["trends"])
        ]
        require(all(FITTED <= trend.column < n_columns for trend in trends), "its noise is wrong")
        return cls(
            variance=float(header["variance"]),
            degrees_of_freedom=float(header["degrees_of_freedom"]),
            weighting=Weighting(*map(float, header["weighting"])),
            trends=tuple(trends),
            correlation=header["correlation"] and Correlation(*header["correlation"]),
            quantiles=state.take_optional("quantiles", "f", NORMAL_SCORES.shape),
            misfit=float(header["misfit"]),
        )


def _to_json(number: float) -> Any:
    """JSON has no NaN or infinity, so they are written as the text that `float` reads."""
    return float(number) if math.isfinite(number) else str(number)
