"""The distinct rows of a table, in an order that depends on their values alone."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.runtime.arrays import Flags, Floats, Ints, Rows
from nearfit.runtime.jit import jit


class SortedRows(NamedTuple):
    """Rows in lexicographic order."""

    order: Ints
    """The input row at each position."""
    is_new: Flags
    """Whether the row at each position differs from the one before."""

    @property
    def firsts(self) -> Ints:
        """One input row for each distinct row."""
        return self.order[self.is_new]

    @property
    def groups(self) -> Ints:
        """Which distinct row each input row is."""
        groups = np.empty_like(self.order)
        groups[self.order] = np.cumsum(self.is_new) - 1
        return groups


def sort_rows(rows: Floats) -> SortedRows:
    """Sort the rows of a dense array, looking past the first column only where it ties."""
    order = np.argsort(rows[:, 0])
    leading = rows[:, 0].take(order)
    is_new = np.ones(len(rows), dtype=bool)
    np.not_equal(leading[1:], leading[:-1], out=is_new[1:])
    if rows.shape[1] > 1 and not is_new.all():
        _sort_ties(np.ascontiguousarray(rows), order, is_new, np.empty_like(order))
    return SortedRows(order, is_new)


def distinct_rows(rows: Rows) -> tuple[Ints, Ints]:
    """One row for each distinct row, and which of those each row is. Sparse rows are canonical."""
    if not sparse.issparse(rows):
        by_value = sort_rows(rows)
        return by_value.firsts, by_value.groups
    keys = np.empty(rows.shape[0], dtype=object)
    for i, (start, stop) in enumerate(zip(rows.indptr[:-1], rows.indptr[1:], strict=True)):
        keys[i] = rows.indices[start:stop].tobytes() + rows.data[start:stop].tobytes()
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, groups


@jit
def _sort_ties(rows: Floats, order: Ints, is_new: Flags, scratch: Ints) -> None:
    start = 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or is_new[stop]:
            if stop - start > 1:
                merge_sort(rows, order[start:stop], scratch)
                for i in range(start + 1, stop):
                    is_new[i] = _precedes(rows, order[i - 1], order[i])
            start = stop


@jit(inner=True)
def merge_sort(rows: Floats, order: Ints, scratch: Ints) -> None:
    """Put the row numbers in `order` into the lexicographic order of their rows."""
    n, size = len(order), 1
    while size < n:
        for start in range(0, n - size, 2 * size):
            left, right = start, start + size
            stop = right + size if right + size < n else n
            for i in range(stop - start):
                if left == start + size or (
                    right < stop and _precedes(rows, order[right], order[left])
                ):
                    scratch[i] = order[right]
                    right += 1
                else:
                    scratch[i] = order[left]
                    left += 1
            for i in range(stop - start):
                order[start + i] = scratch[i]
        size *= 2


@jit(inner=True)
def _precedes(rows: Floats, a: int, b: int) -> bool:
    for column in range(rows.shape[1]):
        if rows[a, column] != rows[b, column]:
            return rows[a, column] < rows[b, column]
    return False
