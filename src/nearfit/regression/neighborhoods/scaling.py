"""The map from the user's columns to the space in which distances are Euclidean."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.checks import check_magnitude

_TRIMMED_SHARE = 0.1


class Scaling(NamedTuple):
    """The columns that are `used` become the axes ``(column - origin) / scales``."""

    used: Ints
    origin: Floats
    scales: Floats

    def apply(self, X: Floats) -> Floats:
        """The rows of `X` as points."""
        with np.errstate(over="ignore"):
            points = (X if len(self.used) == X.shape[1] else X[:, self.used]) - self.origin
            points /= self.scales
        check_magnitude(points)
        return np.ascontiguousarray(points)


def make_scaling(X: Floats, units: Floats | None, *, standardize: bool, center: bool) -> Scaling:
    """Measure each column in its own `units`, or else in its spread if asked to `standardize`.

    Unless the columns must stay where they are, constant ones are dropped and the rest may be
    shifted: that is `center`. A column whose unit is infinite is dropped too.
    """
    columns = np.ascontiguousarray(X.T)
    lows, highs = columns.min(axis=1).tolist(), columns.max(axis=1).tolist()
    kept = [
        column
        for column, (low, high) in enumerate(zip(lows, highs, strict=True))
        if (high > low or not center) and (units is None or math.isfinite(units[column]))
    ]
    if not kept:
        narrowest = int(np.subtract(highs, lows).argmin())
        return Scaling(np.array([narrowest]), np.array([lows[narrowest]]), np.ones(1))
    used, ranges = np.array(kept), [(lows[column], highs[column]) for column in kept]
    origin = np.array([_exact_origin(*own) if center else 0.0 for own in ranges])
    extent = power_of_two(max(highest - lowest for lowest, highest in ranges))
    if units is not None:
        return Scaling(used, origin, extent * (units[used] / units[used].max()))
    if standardize and len(used) > 1:
        shifted = (columns[used] - origin[:, None]) / extent
        return Scaling(used, origin, extent * np.array([trimmed_spread(axis) for axis in shifted]))
    return Scaling(used, origin, np.array([extent] * len(used)))


def _exact_origin(low: float, high: float) -> float:
    """Shift only where every subtraction is exact: small values must keep their digits."""
    return low if high / 2 - low / 2 <= abs(low) / 4 else 0.0


def power_of_two(size: float) -> float:
    """A unit near `size` that keeps squares in range, and changes no digit."""
    return math.ldexp(1.0, math.frexp(min(size, 1e307))[1])


def trimmed_spread(column: Floats) -> float:
    """The standard deviation without the outer tenths, as in R's loess, or with them if need be."""
    cut = math.ceil(_TRIMMED_SHARE * len(column))
    for values in (np.sort(column)[cut:-cut], column):
        if len(values) > 1 and values.min() < values.max():
            return float(values.std(ddof=1))
    return 1.0
