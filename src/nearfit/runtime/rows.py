"""Cheap steps on long arrays, run on all cores. Left serial, they would limit a large fit."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.threads import blocks, map_blocks

Result = TypeVar("Result")

ROWS_PER_BLOCK = 2**16


def map_rows(work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """Apply `work`, which takes a few nanoseconds a row, to blocks of rows."""
    if n_rows <= ROWS_PER_BLOCK:
        return [work(slice(0, n_rows))]
    return map_blocks(work, blocks(n_rows, ROWS_PER_BLOCK), "Arranging")


def gather(values: Floats, order: Ints) -> Floats:
    """``values[..., order]``, as a contiguous array."""
    if len(order) <= ROWS_PER_BLOCK:
        return values.take(order, axis=-1)
    # NumPy would make a contiguous copy for each block.
    values = np.ascontiguousarray(values)
    result = np.empty((*values.shape[:-1], len(order)))

    def fill(part: slice) -> None:
        result[..., part] = values.take(order[part], axis=-1)

    map_rows(fill, len(order))
    return result


def scatter(values: Floats, order: Ints) -> Floats:
    """The reverse of `gather`, for an `order` that is a permutation."""
    result = np.empty(values.shape)
    shape = (values.size // len(order), len(order))
    targets, sources = result.reshape(shape), values.reshape(shape)

    def fill(part: slice) -> None:
        # NumPy is three times quicker along one axis.
        for i in range(len(targets)):
            targets[i][order[part]] = sources[i, part]

    map_rows(fill, len(order))
    return result
