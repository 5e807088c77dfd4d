"""Solves with the factors: forwards from the leaves of the tree, then back from its roots.

Eight right-hand sides go at once, one to a lane. Each branch has rows of its own for all its slots,
and trades those of its head's boundary with the branch above, so no two threads write to one row.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearfit.linalg.sparse_lu.fronts import Branch
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, aligned, load, padded, splat, store
from nearfit.runtime.scratch import Scratch
from nearfit.runtime.threads import blocks, map_blocks


class FactoredBranch(NamedTuple):
    head: int
    branch: Branch
    lower: Floats
    upper: Floats


class _Place(NamedTuple):
    """Where a branch works among the rows of a solve."""

    first_row: int
    traded_rows: Ints
    """For each front that is the head of a branch below, the first row of its boundary there."""
    widest: int


class _Systems(NamedTuple):
    right_sides: Floats
    solutions: Floats
    rows: Floats


class Solver:
    """The factored branches, in levels from the leaves up."""

    def __init__(self, levels: list[list[FactoredBranch]]) -> None:
        self._levels, n_rows = levels, 0
        self._places: dict[int, _Place] = {}
        boundary_rows: dict[int, int] = {}
        for head, branch, _, _ in (factored for level in levels for factored in level):
            traded_rows, is_below = np.zeros(len(branch.fronts), np.int64), branch.n_pivots == 0
            traded_rows[is_below] = [boundary_rows[front] for front in branch.fronts[is_below]]
            self._places[head] = _Place(n_rows, traded_rows, int(np.diff(branch.starts).max()))
            boundary_rows[head] = n_rows + branch.n_own
            n_rows += len(branch.nodes)
        self._scratch = Scratch(n_rows, LANES)

    def solve(self, vectors: Floats, transposed: bool) -> Floats:
        """Solve with the matrix or its transpose, for right-hand sides that are rows."""
        vectors, solutions = np.require(vectors, float, ["C", "W"]), np.empty(vectors.shape)

        def solve_lanes(part: slice) -> None:
            with self._scratch.borrow() as rows:
                systems = _Systems(vectors[part], solutions[part], rows)
                for level in self._levels:
                    map_blocks(partial(self._go_forwards, systems, transposed), level, "Solving")
                for level in reversed(self._levels):
                    map_blocks(partial(self._go_back, systems, transposed), level, "Solving")

        map_blocks(solve_lanes, blocks(len(vectors), LANES), "Solving")
        return solutions

    def _go_forwards(self, systems: _Systems, transposed: bool, part: FactoredBranch) -> None:
        factor = part.upper if transposed else part.lower
        _forwards(part.branch, self._places[part.head], factor, systems)

    def _go_back(self, systems: _Systems, transposed: bool, part: FactoredBranch) -> None:
        factor = part.lower if transposed else part.upper
        _backwards(part.branch, self._places[part.head], factor, systems)


@jit
def _forwards(branch: Branch, place: _Place, factor: Floats, systems: _Systems) -> None:
    rows, local = systems.rows[place.first_row :], aligned(place.widest, LANES)
    for slot in range(len(branch.nodes)):
        store(rows, (slot, 0), 0.0)
    for slot in range(branch.n_own):
        for lane in range(len(systems.right_sides)):
            rows[slot, lane] = systems.right_sides[lane, branch.nodes[slot]]
    for front, n_pivots in enumerate(branch.n_pivots):
        slots = branch.slots[branch.starts[front] : branch.starts[front + 1]]
        size = len(slots)
        if n_pivots == 0:
            for i in range(size):
                traded = load(systems.rows, (place.traded_rows[front] + i, 0))
                store(rows, (slots[i], 0), load(rows, (slots[i], 0)) + traded)
            continue
        for i in range(size):
            store(local, (i, 0), load(rows, (slots[i], 0)))
        columns, width = factor[branch.offsets[front] :], padded(size)
        for j in range(n_pivots):
            # Four pivots at a time share one pass over the rows below them.
            is_grouped = j < n_pivots - n_pivots % 4
            _eliminate(columns[j * width :], j, j - j % 4 + 4 if is_grouped else size, local)
            if j % 4 == 3:
                _eliminate_four(columns[(j - 3) * width :], j - 3, size, local)
        for i in range(size):
            store(rows, (slots[i], 0), load(local, (i, 0)))


@jit
def _backwards(branch: Branch, place: _Place, factor: Floats, systems: _Systems) -> None:
    rows, local = systems.rows[place.first_row :], aligned(place.widest, LANES)
    for front in range(len(branch.n_pivots) - 1, -1, -1):
        slots = branch.slots[branch.starts[front] : branch.starts[front + 1]]
        size, n_pivots = len(slots), branch.n_pivots[front]
        if n_pivots == 0:
            for i in range(size):
                store(systems.rows, (place.traded_rows[front] + i, 0), load(rows, (slots[i], 0)))
            continue
        for i in range(size):
            store(local, (i, 0), load(rows, (slots[i], 0)))
        own, width = factor[branch.offsets[front] :], padded(size)
        for j in range(n_pivots - 1, -1, -1):
            if j % 4 == 3:
                _substitute_four(own[(j - 3) * width :], j - 3, size, local)
            is_grouped = j < n_pivots - n_pivots % 4
            _substitute(own[j * width :], j, j - j % 4 + 4 if is_grouped else size, local)
            store(rows, (slots[j], 0), load(local, (j, 0)))
    for slot in range(branch.n_own):
        for lane in range(len(systems.solutions)):
            systems.solutions[lane, branch.nodes[slot]] = rows[slot, lane]


@jit(inner=True, inline=True)
def _eliminate(column: Floats, j: int, stop: int, local: Floats) -> None:
    value = load(local, (j, 0)) * (1.0 / column[j])
    store(local, (j, 0), value)
    for i in range(j + 1, stop):
        store(local, (i, 0), load(local, (i, 0)) - value * column[np.uint64(i)])


@jit(inner=True, inline=True)
def _eliminate_four(columns: Floats, j: int, size: int, local: Floats) -> None:
    width = padded(size)
    a, b = load(local, (j, 0)), load(local, (j + 1, 0))
    c, d = load(local, (j + 2, 0)), load(local, (j + 3, 0))
    for i in range(j + 4, size):
        value = load(local, (i, 0)) - a * columns[np.uint64(i)] - b * columns[np.uint64(width + i)]
        value -= c * columns[np.uint64(2 * width + i)]
        store(local, (i, 0), value - d * columns[np.uint64(3 * width + i)])


@jit(inner=True, inline=True)
def _substitute_four(rows: Floats, j: int, size: int, local: Floats) -> None:
    width = padded(size)
    a = b = c = d = splat(0.0)
    for i in range(j + 4, size):
        known = load(local, (i, 0))
        a, b = a + known * rows[np.uint64(i)], b + known * rows[np.uint64(width + i)]
        c += known * rows[np.uint64(2 * width + i)]
        d += known * rows[np.uint64(3 * width + i)]
    for offset, found in enumerate((a, b, c, d)):
        diagonal = rows[offset * width + j + offset]
        store(local, (j + offset, 0), load(local, (j + offset, 0)) - found * (1.0 / diagonal))


@jit(inner=True, inline=True)
def _substitute(row: Floats, j: int, size: int, local: Floats) -> None:
    # Three sums, so that no addition waits for the one before.
    a = b = c = splat(0.0)
    i = size - 1
    while i > j + 2:
        a += load(local, (i, 0)) * row[np.uint64(i)]
        b += load(local, (i - 1, 0)) * row[np.uint64(i - 1)]
        c += load(local, (i - 2, 0)) * row[np.uint64(i - 2)]
        i -= 3
    while i > j:
        a += load(local, (i, 0)) * row[np.uint64(i)]
        i -= 1
    store(local, (j, 0), load(local, (j, 0)) - (a + b + c) * (1.0 / row[j]))
