"""The neighbour graph that every embedding works on. Each step on it makes a new graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearfit.neighbors.graph_kernels import SHORTEST, GraphArrays, join_ends, merge_edges
from nearfit.runtime.arrays import Flags, Floats, Ints, inverse_permutation
from nearfit.runtime.copies import concatenate
from nearfit.runtime.threads import blocks, few_blocks, map_blocks

Result = TypeVar("Result")

_VALUES_PER_BLOCK = 100_000
_FEWEST_NODES_PER_BLOCK, _MOST_BLOCKS = 8192, 32


def node_blocks(n_nodes: int) -> list[slice]:
    """Blocks for a step that does a little work on each edge."""
    return few_blocks(n_nodes, _MOST_BLOCKS, _FEWEST_NODES_PER_BLOCK)


class Edges(NamedTuple):
    """A list of edges."""

    tails: Ints
    heads: Ints
    lengths: Floats

    @classmethod
    def stack(cls, lists: Sequence["Edges"]) -> "Edges":
        tails, heads, lengths = zip(*lists, strict=True)
        return cls(np.concatenate(tails), np.concatenate(heads), np.concatenate(lengths))

    def take(self, which: Ints | Flags) -> "Edges":
        return Edges(self.tails[which], self.heads[which], self.lengths[which])

    def reversed(self) -> "Edges":
        return Edges(self.heads, self.tails, self.lengths)


@dataclass(frozen=True)
class Graph:
    """Directed edges by tail: those of node i are ``starts[i]`` to ``starts[i + 1]``."""

    starts: Ints
    heads: Ints
    lengths: Floats

    def __post_init__(self) -> None:
        for name, dtype in [("starts", np.int64), ("heads", np.int32), ("lengths", np.float64)]:
            array = np.ascontiguousarray(getattr(self, name), dtype).view()
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __reduce__(self) -> tuple[type["Graph"], tuple[Ints, Ints, Floats]]:
        return Graph, (self.starts, self.heads, self.lengths)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def from_table(cls, indices: Ints, distances: Floats, kept: Flags | None = None) -> "Graph":
        """The graph of the finite, `kept` entries of a search's result."""

        def of_rows(rows: slice) -> Graph:
            heads, lengths = indices[rows], distances[rows]
            is_kept = np.isfinite(lengths) if kept is None else kept[rows] & np.isfinite(lengths)
            if is_kept.all():
                starts = np.arange(len(heads) + 1) * heads.shape[1]
                return cls(starts, heads.ravel(), lengths.ravel())
            return cls(np.r_[0, np.cumsum(is_kept.sum(axis=1))], heads[is_kept], lengths[is_kept])

        parts = node_blocks(len(indices)) or [slice(0)]
        return cls.stack(map_blocks(of_rows, parts, "Joining neighbours"))

    @classmethod
    def stack(cls, parts: Sequence["Graph"]) -> "Graph":
        """The nodes of each part after those of the one before. Heads keep their numbers."""
        if len(parts) == 1:
            return parts[0]
        starts = np.r_[0, np.cumsum(np.concatenate([part.degrees for part in parts]))]
        heads = concatenate([part.heads for part in parts])
        return cls(starts, heads, concatenate([part.lengths for part in parts]))

    @classmethod
    def from_edges(cls, edges: Edges, n_nodes: int) -> "Graph":
        """The graph of a list of edges. Each node's stay in their order."""
        starts = np.r_[0, np.cumsum(np.bincount(edges.tails, minlength=n_nodes))]
        order = np.argsort(edges.tails, kind="stable")
        return cls(starts, edges.heads[order], edges.lengths[order])

    @property
    def arrays(self) -> GraphArrays:
        """The form that compiled code takes."""
        return GraphArrays(self.starts, self.heads, self.lengths)

    @property
    def degrees(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def mean_lengths(self) -> Floats:
        """The mean length of each node's edges. Every node must have one."""
        return np.add.reduceat(self.lengths, self.starts[:-1]) / self.degrees

    @property
    def edges(self) -> Edges:
        return Edges(
            np.repeat(np.arange(len(self), dtype=np.int32), self.degrees), self.heads, self.lengths
        )

    def map_edges(self, work: Callable[[Edges, slice], Result], label: str) -> list[Result]:
        """Apply `work` to blocks of whole nodes' edges, and their positions, on all threads."""

        def of_nodes(nodes: slice) -> Result:
            starts = self.starts[nodes.start : nodes.stop + 1]
            tails = np.repeat(np.arange(nodes.start, nodes.stop, dtype=np.int32), np.diff(starts))
            part = slice(starts[0], starts[-1])
            return work(Edges(tails, self.heads[part], self.lengths[part]), part)

        return map_blocks(of_nodes, node_blocks(len(self)), label)

    def edges_between(self, groups: Ints) -> Edges:
        """The edges whose ends are in different groups."""

        def select(edges: Edges, _: slice) -> Edges:
            return edges.take(groups.take(edges.tails) != groups.take(edges.heads))

        return Edges.stack(self.map_edges(select, "Joining neighbours"))

    def matrix(
        self, values: Floats | Ints | None = None, n_columns: int | None = None
    ) -> sparse.csr_array:
        """A new sparse matrix of the lengths, or of other values on the edges."""
        values = np.maximum(self.lengths, SHORTEST) if values is None else values
        starts = self.starts.astype(np.int32 if len(values) < 2**31 else np.int64)
        shape = (len(self), n_columns or len(self))
        return sparse.csr_array((values, self.heads.copy(), starts), shape=shape)

    def union(self) -> "Graph":
        """Each edge in both directions."""
        return self._combined(self._reversed, keeps_all=True)

    def mutual(self) -> "Graph":
        """Only the edges that run both ways."""
        return self._combined(self._reversed, keeps_all=False)

    def plus(self, edges: Edges) -> "Graph":
        """With these edges too."""
        if len(edges.tails) == 0:
            return self
        return self._combined(self.from_edges(edges, len(self)), keeps_all=True)

    def joined_by(self, edges: Edges) -> "Graph":
        """With these edges too, in both directions."""
        return self.plus(Edges.stack([edges, edges.reversed()]))

    def where(self, kept: Flags) -> "Graph":
        """With only the `kept` edges."""
        return Graph(np.r_[0, np.cumsum(kept)][self.starts], self.heads[kept], self.lengths[kept])

    def rows(self, nodes: Ints) -> "Graph":
        """The edges of these nodes, in this order. Heads keep their numbers."""
        degrees = self.degrees[nodes]
        starts = np.r_[0, np.cumsum(degrees)]
        at = np.repeat(self.starts[nodes] - starts[:-1], degrees) + np.arange(starts[-1])
        return Graph(starts, self.heads[at], self.lengths[at])

    def among(self, nodes: Ints) -> "Graph":
        """The graph between these nodes, numbered in this order."""
        if len(nodes) == len(self):
            numbers = inverse_permutation(nodes)
        else:
            numbers = np.full(len(self), -1)
            numbers[nodes] = np.arange(len(nodes))
        rows = self.rows(nodes)
        renumbered = Graph(rows.starts, numbers[rows.heads], rows.lengths)
        return renumbered if len(nodes) == len(self) else renumbered.where(renumbered.heads >= 0)

    @cached_property
    def groups(self) -> tuple[Ints, Flags]:
        """Each node's strongly connected group, and whether no edge leaves each group."""
        n_groups, groups = connected_components(self.matrix(), connection="strong")
        is_closed = np.ones(n_groups, dtype=bool)
        if n_groups > 1:
            tails = np.repeat(groups, self.degrees)
            is_closed[tails[tails != groups[self.heads]]] = False
        return groups, is_closed

    def pieces(self) -> Ints:
        """The connected piece of each node. They are numbered in the order of their first nodes."""
        leaders = np.arange(len(self), dtype=np.uint32)
        parts, is_border = node_blocks(len(self)), np.zeros(len(self), bool)

        def join_within(part: slice) -> None:
            nodes = np.arange(part.start, part.stop)
            join_ends(self.arrays, nodes, part.start, part.stop, leaders, is_border)

        map_blocks(join_within, parts, "Finding pieces")
        join_ends(self.arrays, np.flatnonzero(is_border), 0, len(self), leaders, is_border)
        while not np.array_equal(leaders, further := leaders.take(leaders)):
            leaders = further
        return (np.cumsum(leaders == np.arange(len(self)), dtype=np.int32) - 1).take(leaders)

    @property
    def _reversed(self) -> "Graph":
        by_head = self.matrix().tocsc()
        return Graph(by_head.indptr, by_head.indices, by_head.data)

    def _combined(self, other: "Graph", *, keeps_all: bool) -> "Graph":
        """The edges of either graph, or else only those of both."""

        def of_nodes(nodes: slice) -> Graph:
            ends = [nodes.start, nodes.stop]
            room = np.ptp(self.starts[ends]) + np.ptp(other.starts[ends])
            starts = np.zeros(nodes.stop - nodes.start + 1, np.int64)
            merged = GraphArrays(starts, np.empty(room, np.int32), np.empty(room))
            places = np.zeros(len(self), np.int64)
            merge_edges(self.arrays, other.arrays, nodes.start, keeps_all, places, merged)
            return Graph(starts, merged.heads[: starts[-1]], merged.lengths[: starts[-1]])

        return self.stack(map_blocks(of_nodes, node_blocks(len(self)), "Joining neighbours"))

    def patches(self) -> Iterator[tuple[Ints, Ints]]:
        """Blocks of nodes of equal degree, each with the positions of its nodes' edges."""
        degrees = self.degrees
        for degree in np.flatnonzero(np.bincount(degrees)[1:]) + 1:
            nodes = np.flatnonzero(degrees == degree)
            size = _VALUES_PER_BLOCK // int(degree) ** 2
            # Where blocks are plentiful, larger ones spend less of their time in Python.
            size = min(max(size, len(nodes) // _MOST_BLOCKS), 3 * size)
            for part in blocks(len(nodes), size):
                yield nodes[part], self.starts[nodes[part], None] + np.arange(degree)
