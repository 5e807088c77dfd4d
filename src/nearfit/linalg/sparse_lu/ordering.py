"""The order of elimination, begun on all threads.

Minimum degree spends most of its time on its first, local steps. So a large graph is cut into
domains of consecutive nodes, those next to an earlier domain are set aside as the interface, and
each domain eliminates most of its nodes on a thread of its own. All that is left is then finished
together. Domains that ran to the end would make the interface a separator, and double the fill.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.linalg.sparse_lu.budget import Budget
from nearfit.linalg.sparse_lu.minimum_degree import (
    NONE,
    Elimination,
    QuotientGraph,
    eliminate_nodes,
)
from nearfit.runtime.arrays import Flags, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import few_blocks, map_blocks

_NODES_PER_DOMAIN, _FEWEST_DOMAINS, _MOST_DOMAINS = 4000, 4, 32
_MOST_INTERFACE = 0.3
_LEFT_IN_DOMAIN = 0.25


class _Pattern(NamedTuple):
    starts: Ints
    neighbors: Ints

    @classmethod
    def of(cls, matrix: sparse.csr_array | sparse.csc_array) -> "_Pattern":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))


def eliminate(
    by_rows: sparse.csr_array, by_columns: sparse.csc_array | None, budget: Budget
) -> Elimination:
    """Eliminate the graph of a matrix and its transpose together. A symmetric one needs none."""
    n, rows = by_rows.shape[0], _Pattern.of(by_rows)
    columns = _Pattern.of(sparse.csc_array((n, n)) if by_columns is None else by_columns)
    graph = QuotientGraph.with_room(rows.starts + columns.starts)
    record, is_interface = Elimination.of_nothing(n), np.empty(n, bool)
    domains = few_blocks(n, _MOST_DOMAINS, _NODES_PER_DOMAIN)

    def join(domain: slice) -> None:
        nodes = np.arange(domain.start, domain.stop)
        _join_lists((rows, columns), nodes, graph, is_interface, np.zeros(n, np.int32))

    def begin(domain: slice) -> Elimination:
        nodes = domain.start + np.flatnonzero(~is_interface[domain])
        return eliminate_nodes(
            graph, record, nodes, budget, n_kept=int(_LEFT_IN_DOMAIN * len(nodes))
        )

    map_blocks(join, domains, "Ordering")
    # Where consecutive nodes are not close together, nearly all are on the interface.
    if len(domains) >= _FEWEST_DOMAINS and is_interface.mean() <= _MOST_INTERFACE:
        record = _combine(record, map_blocks(begin, domains, "Ordering"))
        _list_elements(graph, record, is_interface, np.full(n, NONE), np.full(n, NONE))
    return eliminate_nodes(graph, record, np.flatnonzero(graph.weights), budget)


@jit
def _join_lists(
    patterns: tuple[_Pattern, _Pattern],
    domain: Ints,
    graph: QuotientGraph,
    is_interface: Flags,
    marks: Ints,
) -> None:
    for node in domain:
        end, marks[node], earliest = graph.starts[node], node + 1, node
        for starts, neighbors in patterns:
            for other in neighbors[starts[node] : starts[node + 1]]:
                # Writing first and counting after needs no branch.
                graph.entries[end] = other
                end += 1 if marks[other] != node + 1 else 0
                marks[other], earliest = node + 1, other if other < earliest else earliest
        graph.lengths[node] = graph.degrees[node] = end - graph.starts[node]
        is_interface[node] = earliest < domain[0]


def _combine(record: Elimination, parts: list[Elimination]) -> Elimination:
    """Each domain listed its boundaries in an array of its own."""
    offset = 0
    for part in parts:
        record.firsts[part.pivots] += offset
        offset += len(part.boundaries)
    return record._replace(
        pivots=np.concatenate([part.pivots for part in parts]),
        boundaries=np.concatenate([part.boundaries for part in parts]),
    )


@jit
def _list_elements(
    graph: QuotientGraph, record: Elimination, is_interface: Flags, survivors: Ints, marks: Ints
) -> None:
    """In each interface node's list, replace eliminated nodes by the elements they left."""
    for i in range(len(record.pivots) - 1, -1, -1):
        pivot, parent = record.pivots[i], record.parents[record.pivots[i]]
        survivors[pivot] = pivot if parent == NONE else survivors[parent]
    for node in range(len(is_interface)):
        if not is_interface[node]:
            continue
        entries, n_elements, length, degree = graph.entries[graph.starts[node] :], 0, 0, 0
        for i in range(graph.lengths[node]):
            other = entries[i]
            if graph.weights[other] > 0:
                entries[length], length, degree = other, length + 1, degree + graph.weights[other]
                continue
            while record.leaders[other] != other:
                other = record.leaders[other]
            element = survivors[other]
            if element != NONE and marks[element] != node:
                marks[element], degree = node, degree + record.sizes[element] - 1
                entries[length] = entries[n_elements]
                entries[n_elements], n_elements, length = element, n_elements + 1, length + 1
        graph.n_elements[node], graph.lengths[node] = n_elements, length
        graph.degrees[node] = degree if degree < len(is_interface) else len(is_interface) - 1
