"""Repairs for a neighbour graph that falls into pieces, or whose edges trap a walk along them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Flags, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.messages import InputError

NO_EDGES = Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
# A bridge this many times longer than nearly every edge crosses a real gap between clusters.
_FAR = 3.0


class Bridging(NamedTuple):
    """How a graph's pieces are joined."""

    pieces: Ints
    """The piece of each node."""
    bridges: Edges
    far: float
    """Bridges longer than this run between separate clusters."""

    @property
    def n_pieces(self) -> int:
        return len(self.bridges.tails) + 1

    @property
    def clusters(self) -> Ints:
        """The cluster of each node: pieces count as one unless they lie far apart."""
        return _merge(self.pieces, self.bridges.take(self.bridges.lengths <= self.far))


def find_bridges(space: Space, graph: Graph) -> Bridging:
    """The fewest, shortest edges that make the graph connected, by Boruvka's rounds."""
    pieces = graph.pieces()
    if not pieces.any():
        return Bridging(pieces, NO_EDGES, np.inf)
    groups, found = pieces, []
    while groups.max() > 0:
        found.append(_shortest_exits(space, groups))
        groups = _merge(groups, found[-1])
    bridges = spanning_edges(pieces, Edges.stack(found))
    longest = np.quantile(graph.lengths, 0.99) if len(graph.lengths) else np.inf
    return Bridging(pieces, bridges, _FAR * float(longest))


def spanning_edges(pieces: Ints, edges: Edges) -> Edges:
    """The shortest of `edges` that join all the pieces that they can."""
    edges = edges.take(pieces[edges.tails] != pieces[edges.heads])
    if len(edges.tails) == 0:
        return NO_EDGES
    edges, n = edges.take(np.argsort(edges.lengths, kind="stable")), int(pieces.max()) + 1
    ends = np.sort([pieces[edges.tails], pieces[edges.heads]], axis=0).astype(np.int64)
    shortest = np.unique(ends[0] * n + ends[1], return_index=True)[1]
    # An edge's weight is its rank, which also says which edge it was.
    ranks = sparse.csr_array((shortest + 1.0, tuple(ends[:, shortest].astype(np.int32))), (n, n))
    return edges.take(np.sort(minimum_spanning_tree(ranks).data).astype(np.int64) - 1)


def open_closed_groups(graph: Graph) -> tuple[Graph, int]:
    """Leave a connected graph one group that no edge leaves, and count the groups that changed.

    LLE would give each further such group a free constant, and so an axis that only names it.
    Their nodes also take as neighbours the nodes that point to them.
    """
    n_opened = 0
    while graph.groups[1].sum() > 1:
        (groups, is_closed), edges = graph.groups, graph.edges
        is_opened = is_closed.copy()
        is_opened[np.argmax(np.where(is_closed, np.bincount(groups), 0))] = False
        n_opened += is_opened.sum()
        entering = (groups[edges.tails] != groups[edges.heads]) & is_opened[groups[edges.heads]]
        graph = graph.plus(edges.take(entering).reversed())
    return graph, int(n_opened)


def drop_short_circuits(links: Graph, graph: Graph) -> Graph:
    """Keep a new point's links only to nodes within two steps, in `graph`, of its nearest."""
    kept = np.empty(len(links.heads), dtype=bool)
    _find_near_links(graph.arrays, links.arrays, np.zeros(len(graph), np.int64), kept)
    return links.where(kept)


@jit
def _find_near_links(graph: GraphArrays, links: GraphArrays, marks: Ints, kept: Flags) -> None:
    starts, heads, link_starts, link_heads = graph.starts, graph.heads, links.starts, links.heads
    # Points are counted from one, since a mark of zero is no mark.
    for point in range(1, len(link_starts)):
        nearest = link_heads[link_starts[point - 1]]
        marks[nearest] = point
        for edge in range(starts[nearest], starts[nearest + 1]):
            marks[heads[edge]] = point
        for link in range(link_starts[point - 1], link_starts[point]):
            node = link_heads[link]
            kept[link] = marks[node] == point
            for edge in range(starts[node], starts[node + 1]):
                kept[link] |= marks[heads[edge]] == point


def _shortest_exits(space: Space, groups: Ints) -> Edges:
    """The shortest edge out of each group but the largest, which others will reach.

    Two groups differ in some bit of their numbers, so one search for each side of each bit meets
    every pair.
    """
    is_largest = groups == np.bincount(groups).argmax()
    numbers = np.unique(groups[~is_largest], return_inverse=True)[1]
    nodes = np.flatnonzero(~is_largest)
    heads, lengths = space.nearest_among(nodes, np.flatnonzero(is_largest))
    for bit in range(int(numbers.max()).bit_length()):
        is_set = (numbers >> bit & 1).astype(bool)
        for side in (is_set, ~is_set):
            found, distances = space.nearest_among(nodes[side], nodes[~side])
            heads[side] = np.where(distances < lengths[side], found, heads[side])
            lengths[side] = np.minimum(distances, lengths[side])
    order = np.argsort(lengths, kind="stable")
    exits = Edges(nodes, heads, lengths).take(
        order[np.unique(numbers[order], return_index=True)[1]]
    )
    if np.isinf(exits.lengths).any():
        raise InputError(
            "The precomputed graph is in pieces, with no distance between them. Give a graph with "
            "more neighbours, or all the distances."
        )
    return exits


def _merge(groups: Ints, edges: Edges) -> Ints:
    n = int(groups.max()) + 1
    links = np.ones(len(edges.tails)), (groups[edges.tails], groups[edges.heads])
    return connected_components(sparse.coo_array(links, (n, n)), directed=False)[1][groups]
