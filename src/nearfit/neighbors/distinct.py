"""The distinct rows of a table, in an order that depends on their values alone.

Embeddings merge equal rows into one node, and local regression merges them into one site.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.runtime.arrays import Flags, Floats, Ints, Rows, evenly_spaced
from nearfit.runtime.copies import as_float_rows
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import blocks, few_blocks, map_blocks

_ROWS_PER_BLOCK = 65_536
_N_BUCKETS, _SAMPLES_PER_BUCKET = 32, 32
# Ties among wide rows are costly to settle, so fewer of those are worth sharing out.
_FEWEST_ROWS_FOR_BUCKETS, _FEWEST_VALUES_FOR_BUCKETS = 100_000, 3_000_000


class _Buckets(NamedTuple):
    """Ranges of the sorted order, which can be sorted apart."""

    least_rows: Ints
    """The least row that each bucket can hold."""
    least_values: Floats
    """The first column of those."""
    bucket_of_row: Ints
    rows: Ints
    """The rows, bucket after bucket."""
    values: Floats
    """The first column of those."""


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
        groups, parts = np.empty_like(self.order), blocks(len(self.order), _ROWS_PER_BLOCK)
        n_before = [0, *accumulate(int(np.count_nonzero(self.is_new[part])) for part in parts)]

        def number(i: int) -> None:
            groups[self.order[parts[i]]] = np.cumsum(self.is_new[parts[i]]) + (n_before[i] - 1)

        map_blocks(number, range(len(parts)), "Sorting")
        return groups


def sort_rows(rows: Floats) -> SortedRows:
    """Sort the rows of a dense array, looking past the first column only where it ties."""
    n = len(rows)
    order, is_new = np.empty(n, np.int64), np.ones(n, dtype=bool)

    def sort(part: slice, which: Ints | None, leading: Floats) -> None:
        by_leading = np.argsort(leading)
        order[part] = by_leading if which is None else which.take(by_leading)
        leading = leading.take(by_leading)
        np.not_equal(leading[1:], leading[:-1], out=is_new[part][1:])
        if rows.shape[1] > 1 and not is_new[part].all():
            _sort_ties(whole_rows, order[part], is_new[part], np.empty_like(by_leading))

    is_large = n >= _FEWEST_ROWS_FOR_BUCKETS or rows.size >= _FEWEST_VALUES_FOR_BUCKETS
    if not is_large or n <= _N_BUCKETS * _SAMPLES_PER_BUCKET:
        whole_rows = np.ascontiguousarray(rows) if rows.shape[1] > 1 else rows
        sort(slice(0, n), None, rows[:, 0])
        return SortedRows(order, is_new)
    whole_rows = as_float_rows(rows)
    buckets, parts = _fill_buckets(whole_rows)
    map_blocks(lambda part: sort(part, buckets.rows[part], buckets.values[part]), parts, "Sorting")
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


def _fill_buckets(rows: Floats) -> tuple[_Buckets, list[slice]]:
    """A sample sort's buckets, and the part of the order that each holds."""
    n, sample = len(rows), evenly_spaced(len(rows), _N_BUCKETS * _SAMPLES_PER_BUCKET)
    least_rows = sample[sort_rows(rows[sample]).order[::_SAMPLES_PER_BUCKET]]
    buckets = _Buckets(
        least_rows=least_rows,
        least_values=rows[least_rows, 0],
        bucket_of_row=np.empty(n, np.uint8),
        rows=np.empty(n, np.int64),
        values=np.empty(n),
    )
    parts = few_blocks(n, _N_BUCKETS, 1)
    counts = np.zeros((len(parts), _N_BUCKETS), np.int64)

    def count(i: int) -> None:
        _find_buckets(rows, parts[i].start, parts[i].stop, buckets, counts[i])

    map_blocks(count, range(len(parts)), "Sorting")
    # Within a bucket, each block of rows has a run of places to itself.
    ends = np.cumsum(counts.T).reshape(_N_BUCKETS, -1).T
    places = np.ascontiguousarray(ends - counts)

    def move(i: int) -> None:
        _move_to_buckets(rows, parts[i].start, parts[i].stop, buckets, places[i])

    map_blocks(move, range(len(parts)), "Sorting")
    return buckets, [slice(start, stop) for start, stop in pairwise([0, *ends[-1]])]


@jit
def _find_buckets(rows: Floats, start: int, stop: int, buckets: _Buckets, counts: Ints) -> None:
    """A binary search on the first column, which needs no branches. Whole rows settle a tie."""
    for row in range(start, stop):
        bucket, value = 0, rows[row, 0]
        for step in (16, 8, 4, 2, 1):
            bucket += 0 if value < buckets.least_values[np.uint64(bucket + step)] else step
        if value == buckets.least_values[np.uint64(bucket)]:
            bucket = 0
            for step in (16, 8, 4, 2, 1):
                bucket += 0 if _precedes(rows, row, buckets.least_rows[bucket + step]) else step
        buckets.bucket_of_row[row] = bucket
        counts[np.uint64(bucket)] += 1


@jit
def _move_to_buckets(rows: Floats, start: int, stop: int, buckets: _Buckets, places: Ints) -> None:
    for row in range(start, stop):
        place = np.uint64(places[buckets.bucket_of_row[row]])
        buckets.rows[place], buckets.values[place] = row, rows[row, 0]
        places[buckets.bucket_of_row[row]] += 1


@jit
def _sort_ties(rows: Floats, order: Ints, is_new: Flags, scratch: Ints) -> None:
    start = 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or is_new[stop]:
            if stop - start > 1:
                _merge_sort(rows, order[start:stop], scratch)
                for i in range(start + 1, stop):
                    is_new[i] = _precedes(rows, order[i - 1], order[i])
            start = stop


@jit(inner=True)
def _merge_sort(rows: Floats, order: Ints, scratch: Ints) -> None:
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
