"""Copies of large arrays, on all threads. Left to one, they would limit what more cores gain."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.threads import blocks, map_blocks

_VALUES_PER_BLOCK = 100_000


def take_rows(rows: Rows, which: Ints) -> Rows:
    """``rows[which]``, for a dense or a sparse array."""
    if not (isinstance(rows, np.ndarray) and rows.flags.c_contiguous and rows.size):
        return rows[which]
    taken = np.empty((len(which), *rows.shape[1:]), rows.dtype)

    def take(part: slice) -> None:
        taken[part] = rows.take(which[part], axis=0)

    map_blocks(take, blocks(len(which), _VALUES_PER_BLOCK * len(rows) // rows.size), "Copying")
    return taken


def as_float_rows(X: np.ndarray) -> Floats:
    """`X` as compiled code takes it: double precision, row by row, and writable. Often X itself."""
    if X.dtype == np.float64 and X.flags.c_contiguous and X.flags.writeable:
        return X
    rows = np.empty(X.shape)
    copy_values(X, rows)
    return rows


def copy_values(source: np.ndarray, target: np.ndarray) -> None:
    """``target[:] = source``, for arrays of one shape."""

    def copy(part: slice) -> None:
        target[part] = source[part]

    size = _VALUES_PER_BLOCK * len(source) // max(source.size, 1)
    map_blocks(copy, blocks(len(source), size), "Copying")


def concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Vectors of one type, end to end. A single one is not copied."""
    if len(parts) == 1:
        return parts[0]
    starts = [0, *accumulate(map(len, parts))]
    whole = np.empty(starts[-1], parts[0].dtype)

    def put(index: int) -> None:
        whole[starts[index] : starts[index + 1]] = parts[index]

    map_blocks(put, range(len(parts)), "Copying")
    return whole
