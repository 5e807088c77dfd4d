"""The last step of modified LLE, Hessian LLE and LTSA: add up the patches' costs, and minimise.

A patch's cost is a matrix over its centre and then its neighbours. The cost of an axis is the sum,
over all patches, of its quadratic forms with those matrices.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.manifold import null_space
from nearfit.manifold.patches import Patches, map_patches
from nearfit.manifold.recipe import Job, PieceMap
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.copies import concatenate
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import few_blocks, map_blocks

_FEWEST_NODES_PER_BLOCK, _MOST_BLOCKS = 2048, 64


class _Costs(NamedTuple):
    """All the patches, end to end."""

    member_starts: Ints
    members: Ints
    value_starts: Ints
    values: Floats


class _Memberships(NamedTuple):
    """From `starts` on, each patch that a node is in, and its position there."""

    starts: Ints
    patches: Ints
    positions: Ints


class _Rows(NamedTuple):
    starts: Ints
    columns: Ints
    values: Floats


def align(blocks: list[Patches], costs_of: Callable[[int], Floats], job: Job) -> PieceMap:
    """The orthonormal axes of least cost. `costs_of` takes the number of a block."""
    with job.clock("weights"):
        matrix = _assemble(_gather(blocks, costs_of), len(blocks[0].piece.graph))
    with job.clock("eigen"):
        coordinates, eigenvalues = null_space.of_costs(matrix, job.dims, job.most_flops)
    return PieceMap(coordinates, eigenvalues)


def _gather(blocks: list[Patches], costs_of: Callable[[int], Floats]) -> _Costs:
    counts = [len(patches.centers) for patches in blocks]
    sizes = np.repeat([1 + patches.edges.shape[1] for patches in blocks], counts)
    member_starts, value_starts = np.r_[0, np.cumsum(sizes)], np.r_[0, np.cumsum(sizes**2)]
    members, values = np.empty(member_starts[-1], np.int32), np.empty(value_starts[-1])
    firsts = np.r_[0, np.cumsum(counts)]

    def fill(block: int) -> None:
        first, stop = firsts[block], firsts[block + 1]
        members[member_starts[first] : member_starts[stop]] = blocks[block].members.ravel()
        values[value_starts[first] : value_starts[stop]] = costs_of(block).ravel()

    map_patches(fill, range(len(blocks)))
    return _Costs(member_starts, members, value_starts, values)


def _assemble(costs: _Costs, n_nodes: int) -> sparse.csr_array:
    """A node's row is the sum of its rows in the costs of all the patches that it is in."""
    sizes = np.diff(costs.member_starts)
    positions = np.arange(len(costs.members)) - np.repeat(costs.member_starts[:-1], sizes)
    shape = (len(sizes), n_nodes)
    by_node = sparse.csr_matrix((positions, costs.members, costs.member_starts), shape).tocsc()
    memberships = _Memberships(
        by_node.indptr.astype(np.int64), by_node.indices.astype(np.int32, copy=False), by_node.data
    )

    def add_up(part: slice) -> _Rows:
        patches = memberships.patches[by_node.indptr[part.start] : by_node.indptr[part.stop]]
        room, nodes = sizes[patches].sum() + 1, np.arange(part.start, part.stop)
        rows = _Rows(np.zeros(len(nodes) + 1, np.int64), np.empty(room, np.int32), np.empty(room))
        _add_rows(costs, memberships, nodes, rows, np.full(n_nodes, -1))
        return _Rows(rows.starts, rows.columns[: rows.starts[-1]], rows.values[: rows.starts[-1]])

    parts = few_blocks(n_nodes, _MOST_BLOCKS, _FEWEST_NODES_PER_BLOCK)
    starts, columns, values = zip(*map_blocks(add_up, parts, "Adding costs"), strict=True)
    ends = np.cumsum(np.concatenate([np.diff(own) for own in starts]))
    all_starts = np.r_[0, ends].astype(np.int32 if ends[-1] < 2**31 else np.int64)
    layout = concatenate(values), concatenate(columns), all_starts
    return sparse.csr_array(layout, (n_nodes, n_nodes))


@jit
def _add_rows(
    costs: _Costs, memberships: _Memberships, nodes: Ints, rows: _Rows, entry_of_column: Ints
) -> None:
    end = 0
    for row, node in enumerate(nodes):
        for i in range(memberships.starts[node], memberships.starts[node + 1]):
            patch = memberships.patches[i]
            members = costs.members[costs.member_starts[patch] : costs.member_starts[patch + 1]]
            own = costs.values[
                costs.value_starts[patch] + memberships.positions[i] * len(members) :
            ]
            for j, column in enumerate(members):
                if entry_of_column[column] < rows.starts[row]:
                    entry_of_column[column], rows.columns[end], rows.values[end] = end, column, 0.0
                    end += 1
                rows.values[entry_of_column[column]] += own[j]
        rows.starts[row + 1] = end
