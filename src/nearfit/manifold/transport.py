"""How two overlapping patches are turned against each other, for rigid unfolding.

Each patch has tangent coordinates in a frame of its own. The nodes that two patches share have
coordinates in both, and the orthogonal matrix that matches those best is the transport between the
frames. This needs only distances, so it works in any metric and any number of columns.
"""

from typing import NamedTuple

import numpy as np

from nearfit.neighbors.graph import Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import blocks, few_blocks, map_blocks

_FEWEST_NODES_PER_BLOCK, _MOST_BLOCKS, _MATRICES_PER_BLOCK = 1024, 64, 2048
_MOST_SWEEPS = 30
# A column this much shorter than the longest, or two this close to a right angle, are settled.
_ROUNDING = 1e-9


class Overlaps(NamedTuple):
    """For each edge, how the patches of its two ends overlap."""

    transports: Floats
    """``tail's coordinates @ transport`` is closest to the head's, on their shared nodes."""
    shares: Floats
    """The share of the tail's patch that is also in the head's."""
    agreements: Floats
    """How well the transport matches the shared nodes, from 0 to 1."""


def find_overlaps(graph: Graph, offsets: Floats) -> Overlaps:
    """`offsets` has each edge as a vector in the frame of its tail."""
    n_edges, dims = offsets.shape
    overlaps = Overlaps(np.empty((n_edges, dims, dims)), np.empty(n_edges), np.empty(n_edges))

    def work(nodes: slice) -> None:
        _match_patches(graph.arrays, offsets, nodes.start, nodes.stop, overlaps)

    parts = few_blocks(len(graph), _MOST_BLOCKS, _FEWEST_NODES_PER_BLOCK)
    map_blocks(work, parts, "Matching patches")
    return overlaps


def nearest_orthogonal(matrices: Floats) -> Floats:
    """The orthogonal factor of each square matrix's polar decomposition."""
    factors = np.empty_like(matrices)

    def decompose(part: slice) -> None:
        left, _, right = np.linalg.svd(matrices[part])
        factors[part] = left @ right

    map_blocks(decompose, blocks(len(matrices), _MATRICES_PER_BLOCK), "Matching patches")
    return factors


@jit
def _match_patches(
    graph: GraphArrays, offsets: Floats, first: int, stop: int, overlaps: Overlaps
) -> None:
    dims = offsets.shape[1]
    # Where each node is in the current tail's patch: at an edge, at its centre, or not at all.
    absent, center = -2, -1
    positions = np.full(len(graph.starts) - 1, absent)
    own, other = np.empty(dims), np.empty(dims)
    own_sum, other_sum = np.empty(dims), np.empty(dims)
    products, right = np.empty((dims, dims)), np.empty((dims, dims))
    for tail in range(first, stop):
        edges = range(graph.starts[tail], graph.starts[tail + 1])
        positions[tail] = center
        for edge in edges:
            positions[graph.heads[edge]] = edge
        for edge in edges:
            head = graph.heads[edge]
            # The head is shared, and lies at the origin of its own frame.
            n_shared, squares = 1, 0.0
            for a in range(dims):
                own_sum[a], other_sum[a] = offsets[edge, a], 0.0
                squares += offsets[edge, a] ** 2
                for b in range(dims):
                    products[a, b] = 0.0
            for onward in range(graph.starts[head], graph.starts[head + 1]):
                position = positions[graph.heads[onward]]
                if position == absent:
                    continue
                n_shared += 1
                for a in range(dims):
                    own[a] = 0.0 if position == center else offsets[position, a]
                    other[a] = offsets[onward, a]
                    own_sum[a] += own[a]
                    other_sum[a] += other[a]
                    squares += own[a] ** 2 + other[a] ** 2
                for a in range(dims):
                    for b in range(dims):
                        products[a, b] += own[a] * other[b]
            for a in range(dims):
                squares -= (own_sum[a] ** 2 + other_sum[a] ** 2) / n_shared
                for b in range(dims):
                    products[a, b] -= own_sum[a] * other_sum[b] / n_shared
            matched = _polar(products, right, overlaps.transports[edge])
            overlaps.shares[edge] = n_shared / (len(edges) + 1)
            # With no more nodes than axes, the overlap fits a mirror image as well.
            is_fixed = n_shared > dims and squares > 0
            overlaps.agreements[edge] = 2 * matched / squares if is_fixed else 0.0
        positions[tail] = absent
        for edge in edges:
            positions[graph.heads[edge]] = absent


@jit(inner=True)
def _polar(matrix: Floats, right: Floats, orthogonal: Floats) -> float:
    """Fill in the orthogonal factor of `matrix`, and return the sum of its singular values.

    One-sided Jacobi rotations make the columns of `matrix` orthogonal, and `right` collects them.
    LAPACK would spend longer on the call than this does on a 2 by 2 matrix.
    """
    dims = len(matrix)
    for a in range(dims):
        for b in range(dims):
            right[a, b], orthogonal[a, b] = 0.0, 0.0
        right[a, a] = 1.0
    for _ in range(_MOST_SWEEPS):
        is_settled = True
        for a in range(dims):
            for b in range(a):
                aa, bb, ab = _dot(matrix, a, a), _dot(matrix, b, b), _dot(matrix, a, b)
                if abs(ab) > _ROUNDING * np.sqrt(aa * bb) and abs(ab) > _ROUNDING**2 * (aa + bb):
                    is_settled = False
                    ratio = (bb - aa) / (2 * ab)
                    tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(1 + ratio**2))
                    _rotate_columns(matrix, a, b, tangent)
                    _rotate_columns(right, a, b, tangent)
        if is_settled:
            break
    total = 0.0
    for column in range(dims):
        total += np.sqrt(_dot(matrix, column, column))
    for column in range(dims):
        norm = np.sqrt(_dot(matrix, column, column))
        if norm > _ROUNDING * total:
            for a in range(dims):
                for b in range(dims):
                    orthogonal[a, b] += matrix[a, column] * right[b, column] / norm
    return total


@jit(inner=True)
def _dot(matrix: Floats, a: int, b: int) -> float:
    total = 0.0
    for row in range(len(matrix)):
        total += matrix[row, a] * matrix[row, b]
    return total


@jit(inner=True)
def _rotate_columns(matrix: Floats, a: int, b: int, tangent: float) -> None:
    cosine = 1 / np.sqrt(1 + tangent**2)
    sine = cosine * tangent
    for row in range(len(matrix)):
        first, second = matrix[row, a], matrix[row, b]
        matrix[row, a] = cosine * first - sine * second
        matrix[row, b] = sine * first + cosine * second
