"""The arithmetic on one dense front: eliminate a panel of pivots, then update the rest.

Rows are worked on in whole lanes, so whatever lies left of the diagonal in a factor is junk. In a
symmetric front only the upper triangle means anything, and the two factors are one array.
"""

from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, Lanes, load, padded, splat, store

PANEL = 48
TILE_ROWS = 6
"""With a lane each, their sums fill the registers of most processors."""


class Front(NamedTuple):
    """A front in the making. Rows of `values` are `stride` apart, and of factors `padded`."""

    values: Floats
    size: int
    lower: Floats
    """The pivots' columns of L, as rows."""
    upper: Floats
    multipliers: Floats
    """The latest panel's columns of L, each over its diagonal entry."""
    is_symmetric: bool


class Part(NamedTuple):
    """Tiles of a front: those that start at every `row_step`-th row, within some columns."""

    top: int
    bottom: int
    row_step: int
    left: int
    right: int


@jit(inner=True)
def stride(size: int) -> int:
    """A lane of room after each row lets a copy run past its end."""
    return padded(size) + LANES


@jit
def factor_panel(front: Front, first: int, last: int) -> None:
    """Finish the rows and columns of pivots `first` to `last`."""
    values, size, lower, upper, multipliers, is_symmetric = front
    width, step = padded(size), stride(size)
    for j in range(first, last):
        left = j // LANES * LANES
        if not is_symmetric:
            for i in range(left, width):
                lower[np.uint64(j * width + i)] = values[np.uint64(i * step + j)] if i < size else 0
        for i in range(left, width, LANES):
            row = load(values, j * step + i)
            if is_symmetric:
                for k in range(first, j):
                    row -= load(upper, k * width + i) * multipliers[np.uint64(k - first), j]
            else:
                column = load(lower, j * width + i)
                for k in range(first, j):
                    row -= load(upper, k * width + i) * multipliers[np.uint64(k - first), j]
                    column -= load(multipliers, (k - first, i)) * upper[np.uint64(k * width + j)]
                store(lower, j * width + i, column)
            store(upper, j * width + i, row)
        inverse = 1.0 / upper[j * width + j]
        for i in range(left, width, LANES):
            store(multipliers, (j - first, i), load(lower, j * width + i) * inverse)


@jit
def update_rows(front: Front, first: int, last: int, part: Part) -> None:
    """Subtract the outer products of pivots `first` to `last` from a part of the front."""
    values, upper, width, step = front.values, front.upper, padded(front.size), stride(front.size)
    for i in range(part.top, part.bottom, part.row_step):
        left = i if front.is_symmetric and i > part.left else part.left
        for j in range(left // LANES * LANES, part.right, LANES):
            a = b = c = d = e = f = splat(0.0)
            for k in range(last - first):
                row, column = load(upper, (first + k) * width + j), front.multipliers[k, i:]
                a, b, c = a + row * column[0], b + row * column[1], c + row * column[2]
                d, e, f = d + row * column[3], e + row * column[4], f + row * column[5]
            _subtract(values, i * step + j, step, (a, b, c))
            _subtract(values, (i + 3) * step + j, step, (d, e, f))


@jit(inner=True)
def _subtract(values: Floats, at: int, step: int, sums: tuple[Lanes, Lanes, Lanes]) -> None:
    store(values, at, load(values, at) - sums[0])
    store(values, at + step, load(values, at + step) - sums[1])
    store(values, at + 2 * step, load(values, at + 2 * step) - sums[2])
