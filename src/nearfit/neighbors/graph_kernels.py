"""The compiled steps of `Graph`. Each works on a block of nodes."""

from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit

SHORTEST = 1e-300
"""SciPy takes a length of zero for no edge, so this stands in for it."""


class GraphArrays(NamedTuple):
    """A `Graph` in the form that compiled code takes."""

    starts: Ints
    heads: Ints
    lengths: Floats


@jit
def merge_edges(
    first: GraphArrays,
    second: GraphArrays,
    start: int,
    keeps_all: bool,
    places: Ints,
    merged: GraphArrays,
) -> None:
    """Fill `merged` with the edges of the nodes from `start` on: of either graph, or only of both.

    An edge of both takes the greater length in the first case, and the lesser in the second.
    `places` starts as zeros, and notes one more than the position of the latest edge to each head.
    """
    end = 0
    for row in range(len(merged.starts) - 1):
        node = start + row
        edges = range(np.uint64(first.starts[node]), np.uint64(first.starts[node + 1]))
        others = range(np.uint64(second.starts[node]), np.uint64(second.starts[node + 1]))
        if keeps_all:
            for edge in edges:
                merged.heads[end], merged.lengths[end] = first.heads[edge], first.lengths[edge]
                end = places[first.heads[edge]] = end + 1
            for edge in others:
                head, length = second.heads[edge], second.lengths[edge]
                if places[head] <= merged.starts[row]:
                    merged.heads[end], merged.lengths[end] = head, length
                    end = places[head] = end + 1
                elif length > merged.lengths[places[head] - 1]:
                    merged.lengths[places[head] - 1] = length
        else:
            for edge in edges:
                places[first.heads[edge]] = np.int64(edge) + 1
            for edge in others:
                head, length = second.heads[edge], second.lengths[edge]
                if places[head] > first.starts[node]:
                    own = first.lengths[places[head] - 1]
                    merged.heads[end], merged.lengths[end] = head, own if own < length else length
                    end += 1
        merged.starts[row + 1] = end
    for edge in range(end):
        merged.lengths[edge] = merged.lengths[edge] if merged.lengths[edge] > 0 else SHORTEST


@jit
def join_ends(
    graph: GraphArrays, tails: Ints, first: int, stop: int, leaders: Ints, is_border: Flags
) -> None:
    """Union-find along the edges from `tails` to the nodes from `first` to `stop`.

    A tail with an edge to any other node is marked in `is_border`. A set's root is its first node.
    """
    for tail in tails:
        root = _find_root(leaders, tail)
        for edge in range(np.uint64(graph.starts[tail]), np.uint64(graph.starts[tail + 1])):
            head = graph.heads[edge]
            if not first <= head < stop:
                is_border[tail] = True
            elif leaders[np.uint32(head)] != root:
                other = _find_root(leaders, head)
                leaders[root] = leaders[other] = root = other if other < root else root


@jit(inner=True)
def _find_root(leaders: Ints, node: int) -> np.uint32:
    at = np.uint32(node)
    while leaders[at] != at:
        leaders[at] = leaders[leaders[at]]
        at = leaders[at]
    return at
