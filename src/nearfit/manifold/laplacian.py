"""The Laplacians of a graph whose edges count in both directions, for rigid unfolding."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.neighbors.graph import Graph, node_blocks
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import map_blocks


class _Lists(NamedTuple):
    """From `starts` on, some edges of each node, and the nodes at their other ends."""

    starts: Ints
    edges: Ints
    others: Ints


class _Entries(NamedTuple):
    columns: Ints
    values: Floats


class Incidence:
    """The edges that leave each node, and those that enter it."""

    def __init__(self, graph: Graph) -> None:
        edges = np.arange(len(graph.heads), dtype=np.int32)
        by_head = graph.matrix(edges).tocsc()
        self._leaving = _Lists(graph.starts.copy(), edges, graph.heads.copy())
        self._entering = _Lists(
            by_head.indptr.astype(np.int64), by_head.data, by_head.indices.astype(np.int32)
        )

    def sums(self, values: Floats, *, leaving_sign: float = 1.0) -> Floats:
        """For each node, the sum of the rows of `values` on its edges."""
        sums = np.zeros((len(self._leaving.starts) - 1, values.shape[1]))

        def add_up(nodes: slice) -> None:
            _add_edges(self._leaving, values, leaving_sign, nodes.start, sums[nodes])
            _add_edges(self._entering, values, 1.0, nodes.start, sums[nodes])

        map_blocks(add_up, node_blocks(len(sums)), "Joining patches")
        return sums

    def laplacian(self, diagonal: Floats, links: Floats) -> sparse.csr_array:
        """``diagonal - L - L.T``, where L has a square block of `links` for each edge.

        An edge that runs both ways leaves two entries in one place, which stand for their sum.
        """
        n, dims = len(diagonal), links.shape[1]
        degrees = np.diff(self._leaving.starts + self._entering.starts)
        starts = np.r_[0, np.cumsum(np.repeat(1 + dims * degrees, dims))]
        entries = _Entries(np.empty(starts[-1], np.int32), np.empty(starts[-1]))

        def fill(nodes: slice) -> None:
            lists, own = (self._leaving, self._entering), diagonal[nodes]
            _fill_rows(lists, own, links, nodes.start, starts[nodes.start * dims], entries)

        map_blocks(fill, node_blocks(n), "Joining patches")
        short_starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        return sparse.csr_array((entries.values, entries.columns, short_starts), (n * dims,) * 2)


@jit
def _add_edges(lists: _Lists, values: Floats, sign: float, first: int, sums: Floats) -> None:
    for row in range(len(sums)):
        for i in range(lists.starts[first + row], lists.starts[first + row + 1]):
            for axis in range(sums.shape[1]):
                sums[row, axis] += sign * values[lists.edges[i], axis]


@jit
def _fill_rows(
    lists: tuple[_Lists, _Lists],
    diagonal: Floats,
    links: Floats,
    first: int,
    end: int,
    entries: _Entries,
) -> None:
    """Write the rows of the nodes from `first` on, from the entry `end` on."""
    (leaving, entering), (columns, values), dims = lists, entries, links.shape[1]
    for node in range(first, first + len(diagonal)):
        for a in range(dims):
            columns[end], values[end] = node * dims + a, diagonal[node - first]
            end += 1
            for i in range(leaving.starts[node], leaving.starts[node + 1]):
                for b in range(dims):
                    columns[end] = leaving.others[i] * dims + b
                    values[end] = -links[leaving.edges[i], a, b]
                    end += 1
            for i in range(entering.starts[node], entering.starts[node + 1]):
                for b in range(dims):
                    columns[end] = entering.others[i] * dims + b
                    values[end] = -links[entering.edges[i], b, a]
                    end += 1
