"""The multifrontal factorisation, without pivoting.

The branches of a level run at once. Within a branch, runs of small fronts take one compiled call.
A large front is stepped through from here, so that idle threads can share it and Ctrl-C is seen.
While they update it with one panel of pivots, one of them already finishes the next panel.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearfit.linalg.sparse_lu.budget import Budget
from nearfit.linalg.sparse_lu.dense import (
    PANEL,
    TILE_ROWS,
    Front,
    Part,
    factor_panel,
    stride,
    update_rows,
)
from nearfit.linalg.sparse_lu.fronts import Branch, FrontTree, branch_levels, make_branch, make_tree
from nearfit.linalg.sparse_lu.minimum_degree import NONE, Elimination
from nearfit.linalg.sparse_lu.ordering import eliminate
from nearfit.linalg.sparse_lu.solves import FactoredBranch, Solver
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.copies import copy_values
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, aligned, padded, store
from nearfit.runtime.threads import blocks, few_blocks, map_blocks, stop_if_cancelled

_LARGE_FRONT, _FLOPS_PER_CALL = 500, 4e9
_MOST_SHARES, _VALUES_PER_SHARE = 15, 200_000
# Handing out a share is serial, and takes about as long as this much arithmetic.
_FLOPS_TO_SHARE = 1e6
# The rows of a panel, in whole tiles.
_PANEL_ROWS = -(-PANEL // TILE_ROWS) * TILE_ROWS
_NO_LIMIT = Budget()


class _Entries(NamedTuple):
    """A sparse matrix by rows or by columns."""

    starts: Ints
    nodes: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> "_Entries":
        indices = matrix.indices.astype(np.int32, copy=False)
        return cls(matrix.indptr.astype(np.int64), indices, matrix.data)


class _Input(NamedTuple):
    rows: _Entries
    columns: _Entries
    shift: float
    is_symmetric: bool


class _Shared(NamedTuple):
    """What all the branches have in common."""

    source: _Input
    record: Elimination
    tree: FrontTree
    updates: dict[int, Floats]
    """Those of finished branches, by their heads, until the branch above takes them."""
    spare_memory: list[Floats]
    """Left by finished branches. Fresh memory costs about as much as the arithmetic done in it."""


class _Work(NamedTuple):
    """The arrays that a branch is factored in."""

    branch: Branch
    slot_of_node: Ints
    lower: Floats
    upper: Floats
    memory: Floats
    """Holds `values` and `stack`."""
    values: Floats
    multipliers: Floats
    stack: Floats
    """The updates that fronts have left for their parents."""
    update_starts: Ints
    """Where on the stack each front leaves its update."""
    older_siblings: Ints
    """The front whose update lies under each one's."""
    position_of_slot: Ints


class Factors:
    """A = L D^-1 U, where L and U share the diagonal D."""

    def __init__(
        self, matrix: sparse.csr_array, budget: Budget = _NO_LIMIT, shift: float = 0.0
    ) -> None:
        by_columns = None if budget.is_symmetric else matrix.tocsc()
        record = eliminate(matrix, by_columns, budget)
        tree = make_tree(record)
        self.flops, self.n_entries = tree.flops, int(np.sum(tree.n_pivots * padded(tree.sizes)))
        # The widest front, its children's updates and its own are held together.
        budget.check(self.flops, self.n_entries, workspace_entries=3.0 * tree.sizes.max() ** 2)
        rows = _Entries.of(matrix)
        columns = rows if by_columns is None else _Entries.of(by_columns)
        source = _Input(rows, columns, float(shift), budget.is_symmetric)
        factor = partial(_factor_branch, _Shared(source, record, tree, {}, []))
        levels = [map_blocks(factor, level, "Factoring") for level in branch_levels(tree)]
        self.solve = Solver(levels).solve


def _factor_branch(shared: _Shared, fronts: Ints) -> FactoredBranch:
    source, record, tree, updates, spare_memory = shared
    branch, slot_of_node = make_branch(record, tree, fronts)
    try:
        memory = spare_memory.pop()
    except IndexError:
        memory = np.empty(0)
    work = _allocate(branch, slot_of_node, memory, is_symmetric=source.is_symmetric)
    head = int(tree.heads[fronts[-1]])
    sizes = np.diff(branch.starts)
    is_alone = (branch.n_pivots == 0) | (sizes >= _LARGE_FRONT)
    call_of_front = np.cumsum(2.0 * branch.n_pivots * sizes**2) // _FLOPS_PER_CALL
    is_cut = is_alone[1:] | is_alone[:-1] | (call_of_front[1:] > call_of_front[:-1])
    for first, stop in pairwise([0, *(np.flatnonzero(is_cut) + 1).tolist(), len(sizes)]):
        stop_if_cancelled()
        if branch.n_pivots[first] == 0:
            copy_values(updates.pop(int(branch.fronts[first])), _update_of(work, first))
        elif sizes[first] >= _LARGE_FRONT:
            _factor_large_front(source, work, first)
        else:
            _factor_small_fronts(source, work, first, stop)
    if head != NONE:
        update = _update_of(work, len(sizes) - 1)
        updates[head] = np.empty_like(update)
        copy_values(update, updates[head])
    spare_memory.append(work.memory)
    return FactoredBranch(head, branch, work.lower, work.upper)


def _allocate(branch: Branch, slot_of_node: Ints, memory: Floats, *, is_symmetric: bool) -> _Work:
    widest, n_fronts = int(np.diff(branch.starts).max()), len(branch.fronts)
    update_starts, older_siblings = np.empty(n_fronts, np.int64), np.empty(n_fronts, np.int64)
    stack_size = _plan_stack(branch, update_starts, older_siblings)
    upper = aligned(1, int(branch.offsets[-1]))[0]
    n_values = (widest + TILE_ROWS) * stride(widest)
    if len(memory) < n_values + stack_size + LANES:
        # Room to spare saves growing again, and costs nothing until it is written to.
        memory = aligned(1, 3 * (n_values + stack_size + LANES) // 2)[0]
    return _Work(
        branch=branch,
        slot_of_node=slot_of_node,
        lower=upper if is_symmetric else aligned(1, len(upper))[0],
        upper=upper,
        memory=memory,
        values=memory[:n_values],
        multipliers=np.zeros((PANEL, stride(widest) + LANES)),
        stack=memory[n_values:],
        update_starts=update_starts,
        older_siblings=older_siblings,
        position_of_slot=np.empty(len(branch.nodes), np.uint32),
    )


def _update_of(work: _Work, front: int) -> Floats:
    return work.stack[work.update_starts[front] :][: _update_size(work.branch, front) ** 2]


def _factor_large_front(source: _Input, work: _Work, index: int) -> None:
    front, n_pivots = _begin_front(source, work, index), int(work.branch.n_pivots[index])
    row_parts = few_blocks(front.size, _MOST_SHARES, _VALUES_PER_SHARE // front.size)
    map_blocks(
        lambda rows: _assemble(source, work, index, rows.start, rows.stop), row_parts, "Factoring"
    )
    panels = blocks(n_pivots, PANEL)
    factor_panel(front, 0, panels[0].stop)
    ahead = front._replace(multipliers=np.zeros_like(front.multipliers))
    for panel, next_panel in zip(panels, [*panels[1:], None], strict=True):
        _update_in_shares(front, panel, ahead, next_panel)
        front, ahead = ahead, front
    map_blocks(
        lambda rows: _push_update(work, front, index, rows.start, rows.stop), row_parts, "Factoring"
    )


def _update_in_shares(front: Front, panel: slice, ahead: Front, next_panel: slice | None) -> None:
    """Update the front with a finished panel, and finish the next one in `ahead`."""
    size, update = front.size, partial(update_rows, front, panel.start, panel.stop)
    top = left = panel.stop
    tasks: list[Callable[[], None]] = []
    if next_panel is not None:
        top, left = min(top + _PANEL_ROWS, size), min(left + PANEL, size)

        def look_ahead() -> None:
            update(Part(panel.stop, top, TILE_ROWS, left=panel.stop, right=size))
            update(Part(top, size, TILE_ROWS, left=panel.stop, right=left))
            factor_panel(ahead, next_panel.start, next_panel.stop)

        tasks.append(look_ahead)
    flops = (panel.stop - panel.start) * (size - top) ** 2 * (1 if front.is_symmetric else 2)
    n_shares = min(_MOST_SHARES, 1 + int((flops / _FLOPS_TO_SHARE) ** 0.5))
    # Interleaved rows give each share an equal part of a triangle.
    for share in range(n_shares):
        part = Part(top + share * TILE_ROWS, size, n_shares * TILE_ROWS, left=left, right=size)
        tasks.append(partial(update, part))
    map_blocks(lambda task: task(), tasks, "Factoring")


@jit
def _plan_stack(branch: Branch, update_starts: Ints, older_siblings: Ints) -> int:
    """A front's update takes the place of its children's. Returns the stack's greatest size."""
    top = size = 0
    for front in range(len(update_starts)):
        below = front - 1
        for _ in range(branch.n_children[front]):
            top, below = update_starts[below], older_siblings[below]
        update_starts[front], older_siblings[front] = top, below
        top += _update_size(branch, front) ** 2
        size = top if top > size else size
    return size


@jit(inner=True)
def _update_size(branch: Branch, front: int) -> int:
    return branch.starts[front + 1] - branch.starts[front] - branch.n_pivots[front]


@jit
def _factor_small_fronts(source: _Input, work: _Work, start: int, stop: int) -> None:
    for index in range(start, stop):
        front, n_pivots = _begin_front(source, work, index), work.branch.n_pivots[index]
        _assemble(source, work, index, 0, front.size)
        for first in range(0, n_pivots, PANEL):
            last = first + PANEL if first + PANEL < n_pivots else n_pivots
            factor_panel(front, first, last)
            update_rows(front, first, last, Part(last, front.size, TILE_ROWS, last, front.size))
        _push_update(work, front, index, 0, front.size)


@jit
def _begin_front(source: _Input, work: _Work, index: int) -> Front:
    """Note where each of the front's slots lies in it."""
    branch, offset = work.branch, work.branch.offsets[index]
    slots = branch.slots[branch.starts[index] : branch.starts[index + 1]]
    for position, slot in enumerate(slots):
        work.position_of_slot[slot] = position
    lower, upper = work.lower[offset:], work.upper[offset:]
    return Front(work.values, len(slots), lower, upper, work.multipliers, source.is_symmetric)


@jit
def _assemble(source: _Input, work: _Work, index: int, top: int, bottom: int) -> None:
    """Add up the pivots' entries and the children's updates, in the rows from `top` to `bottom`."""
    branch, values = work.branch, work.values
    slots = branch.slots[branch.starts[index] : branch.starts[index + 1]]
    size, step = len(slots), stride(len(slots))
    # The last tile may reach past the last row.
    for i in range(top, bottom if bottom < size else size + TILE_ROWS):
        left = (i - TILE_ROWS) // LANES * LANES if source.is_symmetric and i > TILE_ROWS else 0
        for j in range(left, step, LANES):
            store(values, i * step + j, 0.0)
    for i in range(branch.n_pivots[index]):
        if top <= i < bottom:
            values[i * step + i] = source.shift
            _add_entries(work, source.rows, slots[i], slots[i:], values[i * step :], 1)
        if not source.is_symmetric and i + 1 < bottom:
            below = slots[i + 1 if i + 1 > top else top : bottom]
            _add_entries(work, source.columns, slots[i], below, values[i:], step)
    child = index - 1
    for _ in range(branch.n_children[index]):
        _add_update(work, child, step, top, bottom, source.is_symmetric)
        child = work.older_siblings[child]


@jit(inner=True)
def _add_entries(
    work: _Work, entries: _Entries, pivot: int, wanted: Ints, line: Floats, step: int
) -> None:
    """Add a pivot's row or column into `line`, at the `wanted` run of the front's slots."""
    node = work.branch.nodes[pivot]
    for entry in range(entries.starts[node], entries.starts[node + 1]):
        slot = work.slot_of_node[entries.nodes[entry]]
        if wanted[0] <= slot <= wanted[-1]:
            line[work.position_of_slot[slot] * step] += entries.values[entry]


@jit(inner=True)
def _add_update(
    work: _Work, child: int, step: int, top: int, bottom: int, is_symmetric: bool
) -> None:
    size = _update_size(work.branch, child)
    first = work.branch.starts[child + 1] - size
    boundary, positions = work.branch.slots[first:], work.position_of_slot
    for i in range(size):
        if top <= positions[boundary[i]] < bottom:
            target = work.values[positions[boundary[i]] * step :]
            update = work.stack[work.update_starts[child] + i * size :]
            for j in range(np.uint64(i if is_symmetric else 0), np.uint64(size)):
                target[positions[boundary[j]]] += update[j]


@jit
def _push_update(work: _Work, front: Front, index: int, top: int, bottom: int) -> None:
    """Copy what is left of the rows from `top` to `bottom` to the stack."""
    n_pivots, step = work.branch.n_pivots[index], stride(front.size)
    size = front.size - n_pivots
    for i in range(top - n_pivots if top > n_pivots else 0, bottom - n_pivots):
        row = front.values[(n_pivots + i) * step + n_pivots :]
        pushed = work.stack[work.update_starts[index] + i * size :]
        for j in range(np.uint64(i if front.is_symmetric else 0), np.uint64(size)):
            pushed[j] = row[j]
