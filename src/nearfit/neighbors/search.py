"""Turns a space into neighbour graphs. Fits that share a `Search` search only once."""

from functools import cached_property, partial
from typing import Self

import numpy as np

from nearfit.neighbors.distinct import sort_rows
from nearfit.neighbors.graph import Graph, node_blocks
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.space import FeatureSpace, Space
from nearfit.runtime.arrays import Floats, Ints, Rows, evenly_spaced, inverse_permutation
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.threads import map_blocks

MAX_EDGES = 500_000_000
_FIRST_K_FOR_RADIUS = 16
# Near copies are judged among this many neighbours, and merged if this share of nodes has one.
_FEWEST_TO_JUDGE, _CROWDED_SHARE = 8, 0.03
# The distances between this many nodes give the scale, and this share of it is rounding.
_NODES_FOR_SCALE, _ROUNDING = 40, 1e-7


class Search:
    """The distinct rows of a data set, with the widest table of neighbours found so far."""

    def __init__(self, space: Space, nodes: Ints) -> None:
        if len(space) < 2:
            raise InputError(
                f"All rows are equal (n_samples={len(nodes)}), so there is no shape to find. "
                "Check that the right columns are in use."
            )
        self.space, self.nodes = space, nodes
        self._indices: Ints = np.empty((0, 0), np.int32)
        self._distances: Floats = np.empty((0, 0))

    @classmethod
    def of(cls, X: Rows, metric: Metric = Metric()) -> Self:  # noqa: B008
        """Prepare to search the rows of `X`."""
        if metric.name == "precomputed":
            return cls(*PrecomputedSpace.from_distances(X))
        return cls(*FeatureSpace.from_rows(X, metric))

    @cached_property
    def rows(self) -> Ints:
        """The first row of each node."""
        return np.unique(self.nodes, return_index=True)[1]

    def table(self, k: int) -> tuple[Ints, Floats]:
        """Each node's `k` nearest other nodes, and their distances."""
        n = len(self.space)
        if k >= n:
            raise InputError(
                Setting("n_neighbors", k),
                f" needs more distinct rows than the {n} there are "
                f"(n_samples={len(self.nodes)}). Lower it to at most {n - 1}, or leave it "
                "automatic.",
            )
        if k > self._indices.shape[1]:
            _check_size(n * k, "n_neighbors")
            indices, distances = self.space.nearest(self.space.rows, k + 1)
            map_blocks(partial(_displace_selves, indices), node_blocks(n), "Searching")
            self._indices, self._distances = indices[:, 1:], distances[:, 1:]
        return self._indices[:, :k], self._distances[:, :k]

    def without_near_copies(self, k: int) -> "Search":
        """Merge rows that differ only by rounding, if enough do to crowd out real neighbours.

        `k` is how many neighbours will be wanted, so that usually one search serves both.
        """
        space = self.space
        if len(space) <= _FEWEST_TO_JUDGE:
            return self
        indices, distances = self.table(min(max(k, _FEWEST_TO_JUDGE), len(space) - 1))
        # More copies than neighbours only show against the distances between a few nodes.
        few = evenly_spaced(len(space), _NODES_FOR_SCALE)
        scale = np.median(space.nearest_among(few[::2], few[1::2])[1])
        rounding = _ROUNDING**space.distance_power * scale if scale < np.inf else 0
        limits = np.maximum(space.copy_ratio * _farthest_known(distances), rounding)
        if np.mean(distances[:, 0] <= limits) < _CROWDED_SHARE:
            return self
        groups = Graph.from_table(indices, distances, distances <= limits[:, None]).pieces()
        return Search(space.merged(groups), groups[self.nodes].astype(np.int64))

    def nearest(self, k: int) -> Graph:
        """An edge from each node to its `k` nearest."""
        return Graph.from_table(*self.table(k))

    def within(self, radius: float) -> Graph:
        """An edge between every two nodes that are within `radius`."""
        graph = attach(self.space, self.space.rows, None, radius)
        return graph.where(graph.edges.tails != graph.heads)

    def sample(self, size: int) -> Ints:
        """Nodes spread over the data, the same ones however the data are shifted or turned."""
        return self._densest_first[evenly_spaced(len(self.space), size)]

    @cached_property
    def _densest_first(self) -> Ints:
        distances = self.table(min(3, len(self.space) - 1))[1]
        keys = np.empty((len(distances), 2))

        def fill(part: slice) -> None:
            keys[part, 0] = sum(np.where(np.isfinite(own), own, 0) for own in distances[part].T)
            keys[part, 1] = np.arange(part.start, part.stop)

        map_blocks(fill, node_blocks(len(keys)), "Sorting")
        return sort_rows(keys).order


def _displace_selves(indices: Ints, nodes: slice) -> None:
    """Another node can come first only at distance zero. It then takes the node's own place."""
    displaced = nodes.start + np.flatnonzero(
        indices[nodes, 0] != np.arange(nodes.start, nodes.stop)
    )
    at, columns = np.nonzero(indices[displaced, 1:] == displaced[:, None])
    indices[displaced[at], columns + 1] = indices[displaced[at], 0]


def _farthest_known(distances: Floats) -> Floats:
    """The last finite distance in each row of a table."""
    if np.isfinite(distances[:, -1]).all():
        return distances[:, -1]
    return np.where(np.isfinite(distances), distances, 0).max(axis=1)


def attach(space: Space, queries: Rows, k: int | None, radius: float | None) -> Graph:
    """Edges from each query to its `k` nearest nodes, or to those within `radius`, nearest first.

    A query outside every radius is attached to its nearest node.
    """
    if radius is None:
        assert k is not None
        return Graph.from_table(*space.nearest(queries, min(k, len(space))))
    pending, k = np.arange(queries.shape[0]), _FIRST_K_FOR_RADIUS
    parts, order = [], []
    while len(pending):
        _check_size(len(pending) * k // 4, "radius")
        indices, distances = space.nearest(queries[pending], min(k, len(space)))
        inside = distances <= radius
        done = ~inside[:, -1] | (k >= len(space))
        inside[:, 0] = True
        parts.append(Graph.from_table(indices[done], distances[done], inside[done]))
        order.append(pending[done])
        pending, k = pending[~done], 4 * k
    return Graph.stack(parts).rows(inverse_permutation(np.concatenate(order)))


def _check_size(n_edges: int, setting: str) -> None:
    if n_edges > MAX_EDGES:
        raise InputError(
            f"The graph would have over {MAX_EDGES:,} edges. Lower ", Setting(setting), "."
        )
