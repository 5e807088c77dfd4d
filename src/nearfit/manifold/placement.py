"""Place new rows in a fitted map: join each to the graph, then follow paths or rebuild it.

A textbook fit joins a row to its k nearest. An automatic graph has dropped edges, and a row that
made them again would be pulled across the map. So there each link has a strength from 0 to 1. It is
full where the graph has the same edge from the row's nearest node, and it changes smoothly with the
row, so that a small move in the data is a small move in the map.
"""

from typing import NamedTuple

import numpy as np

from nearfit.manifold.geodesic_map import GeodesicMap
from nearfit.manifold.graph_choice import GRAPH_KINDS
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.neighbors.patches import reconstruction_weights
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.repair import drop_short_circuits
from nearfit.neighbors.search import attach
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import blocks, map_blocks

JOINS = ("nearest", "two steps", *GRAPH_KINDS)
# A strength is a ratio of two distances to this power, so 5% farther halves it.
_STEEPNESS = 16
_WEAKEST = 1e-3
_LEAST_REG = 1e-6
_ROWS_PER_BLOCK = 20_000


class Placement(NamedTuple):
    """How new rows are placed."""

    join: str
    """Which of its nearest nodes a row is joined to.

    "nearest" takes them all, as the textbook does. The kind of an automatic graph gives links of
    graded strength. "two steps", which only models of format version 1 use, takes those within two
    steps of the nearest one.
    """
    n_neighbors: int | None
    radius: float | None
    reg: float
    graph: Graph | None
    """The fitted graph. It is None if placing does not need it and a search can rebuild it."""
    geodesic_map: GeodesicMap | None
    sample: Ints | None
    """The nodes that were fitted, if not all were. `graph` is numbered by them."""
    reaches: Floats | None
    """For a mutual graph, each node's distance to its k-th nearest."""

    def place(self, space: Space, coordinates: Floats, queries: Rows) -> Floats:
        """Coordinates for queries of `space`, given those of all its nodes."""
        if self.sample is not None:
            if isinstance(space, PrecomputedSpace):
                queries = queries[:, self.sample]
            space, coordinates = space.subset(self.sample), coordinates[self.sample]
        return self.place_among(space, coordinates, queries)

    def place_among(self, space: Space, coordinates: Floats, queries: Rows) -> Floats:
        """The same, where `space` has only the fitted nodes. A copy of one gets its coordinates."""
        links = self._find_nearest(space, queries)
        nearest, farthest = links.starts[:-1], links.starts[1:] - 1
        result = coordinates[links.heads[nearest]]
        new = np.flatnonzero(links.lengths[nearest] > space.copy_ratio * links.lengths[farthest])
        if len(new) == 0:
            return result
        if len(new) < len(links):
            queries, links = queries[new], links.rows(new)
        links, strengths = self._select(links)
        if self.geodesic_map is None:
            result[new] = self._weights(space, queries, links, strengths) @ coordinates
        else:
            placed = self.geodesic_map.place(_lengthen(links, strengths), coordinates)
            result[new, : placed.shape[1]] = placed
        return result

    def links(self, space: Space, queries: Rows) -> Graph:
        """The edges that join queries to the fitted nodes. A weak one counts as longer."""
        return _lengthen(*self._select(self._find_nearest(space, queries)))

    def _find_nearest(self, space: Space, queries: Rows) -> Graph:
        k = self.n_neighbors
        if self.join in GRAPH_KINDS and k is not None:
            # Links fade out over these few more.
            k += max(4, k // 2)
        return attach(space, queries, k, self.radius)

    def _select(self, links: Graph) -> tuple[Graph, Floats | None]:
        """The links that count, and their strengths if those differ."""
        if self.join == "nearest":
            return links, None
        assert self.graph is not None and self.n_neighbors is not None
        if self.join == "two steps":
            return drop_short_circuits(links, self.graph), None
        strengths = _grade_links(links, self.graph, self.n_neighbors, self.reaches)
        is_kept = strengths >= _WEAKEST
        return links.where(is_kept), strengths[is_kept]

    def _weights(self, space: Space, queries: Rows, links: Graph, strengths: Floats | None) -> Rows:
        """A sparse row of reconstruction weights for each query."""
        weights = np.empty(len(links.heads))

        def weigh(block: tuple[Ints, Ints]) -> None:
            rows, edges = block
            grams = space.grams(queries[rows], links.heads[edges])
            if strengths is None:
                weights[edges] = reconstruction_weights(grams, self.reg)
                return
            # The textbook's penalty, but less for near nodes and more for weak links. All the
            # weight then goes to a node as the row nears it, and none to a link as it fades.
            diagonal = np.arange(edges.shape[1])
            penalties = max(self.reg, _LEAST_REG) * (self.n_neighbors or 1) / strengths[edges] ** 2
            grams[:, diagonal, diagonal] *= 1 + penalties
            weights[edges] = reconstruction_weights(grams, 0.0)

        map_blocks(weigh, list(links.patches()), "Placing")
        return links.matrix(weights, len(space))


def _lengthen(links: Graph, strengths: Floats | None) -> Graph:
    if strengths is None:
        return links
    return Graph(links.starts, links.heads, links.lengths / strengths)


def _grade_links(links: Graph, graph: Graph, k: int, reaches: Floats | None) -> Floats:
    """The strength of each link. A row's links come nearest first, and that one has strength 1."""
    lengths, firsts, degrees = np.maximum(links.lengths, 1e-300), links.starts[:-1], links.degrees
    nearest = np.repeat(lengths[firsts], degrees)
    vouching = np.zeros(len(lengths))

    def vouch(rows: slice) -> None:
        positions = np.full(len(graph), -1)
        _find_vouchers(graph.arrays, links.arrays, rows.start, rows.stop, positions, vouching)

    map_blocks(vouch, blocks(len(links), _ROWS_PER_BLOCK), "Placing")
    ratios = nearest / np.maximum(vouching, nearest)
    if reaches is not None:
        # A link is mutual if the row would be among the node's own k nearest.
        ratios *= np.minimum(1.0, np.maximum(reaches[links.heads], nearest) / lengths)
    kth = np.repeat(lengths[firsts + np.minimum(k, degrees) - 1], degrees)
    last = np.repeat(lengths[firsts + degrees - 1], degrees)
    is_fading = lengths > kth
    strengths = ratios**_STEEPNESS
    strengths[is_fading] *= (last - lengths)[is_fading] / (last - kth)[is_fading]
    return strengths


@jit
def _find_vouchers(
    graph: GraphArrays, links: GraphArrays, first: int, stop: int, positions: Ints, vouching: Floats
) -> None:
    """For each link, the row's distance to the nearest node that is, or adjoins, its head."""
    for row in range(first, stop):
        own = range(links.starts[row], links.starts[row + 1])
        for link in own:
            positions[links.heads[link]] = link
            vouching[link] = links.lengths[link]
        for link in own:
            node = links.heads[link]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                other = positions[graph.heads[edge]]
                if other >= 0 and links.lengths[link] < vouching[other]:
                    vouching[other] = links.lengths[link]
        for link in own:
            positions[links.heads[link]] = -1
