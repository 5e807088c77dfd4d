"""The exact median, several times quicker than NumPy's on both short arrays and long ones."""

import math

import numpy as np

from nearfit.neighbors.select import order_statistics
from nearfit.runtime.arrays import Floats
from nearfit.runtime.rows import ROWS_PER_BLOCK, map_rows

_SAMPLED = 10_000


def median(values: Floats) -> float:
    """The median of a contiguous array. NaN counts as larger than any number."""
    ranks = np.array([(len(values) - 1) // 2, len(values) // 2])
    if len(values) > 2 * ROWS_PER_BLOCK:
        n_below, middle = _bracket(values)
        if n_below <= ranks[0] and ranks[1] < n_below + len(middle):
            values, ranks = middle, ranks - n_below
    below, above = order_statistics(values, 1, ranks).tolist()
    return float(below + above) / 2


def _bracket(values: Floats) -> tuple[int, Floats]:
    """How many values lie below a range that very likely holds the median, and those within it."""
    step = len(values) // _SAMPLED
    # Four standard errors of the median's rank in the sample.
    margin = 2 * math.isqrt(_SAMPLED)
    low, high = order_statistics(
        values, step, len(values) // step // 2 + np.array([-margin, margin])
    )

    def split(part: slice) -> tuple[int, Floats]:
        own = values[part]
        return int(np.count_nonzero(own < low)), own[(own >= low) & (own <= high)]

    counts, middles = zip(*map_rows(split, len(values)), strict=True)
    return sum(counts), np.concatenate(middles)
