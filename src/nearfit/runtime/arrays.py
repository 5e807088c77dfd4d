"""Names for the kinds of array that pass between layers, and small steps on them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy CSR array, with one sample a row."""


def evenly_spaced(n: int, most: int) -> Ints:
    """At most `most` indices, spread evenly over ``range(n)``."""
    if n <= most:
        return np.arange(n)
    return (2 * np.arange(most) + 1) * n // max(2 * most, 1)


def inverse_permutation(order: Ints) -> Ints:
    """The position of each index in `order`."""
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return positions


def complete_rows(X: Floats) -> Flags:
    """Which rows have no NaN."""
    # NumPy is slow to reduce along short rows, and gaps are usually few.
    is_missing = np.isnan(X)
    if X.shape[1] == 1:
        return np.asarray(~is_missing[:, 0])
    is_complete = np.ones(len(X), dtype=bool)
    is_complete[np.flatnonzero(is_missing) // X.shape[1]] = False
    return is_complete
