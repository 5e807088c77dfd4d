"""Shortest paths through a graph, in two ways.

`from_landmarks` searches from one source at a time, and suits a few sources spread far apart.
`Batches` relaxes many sources at once, one to a lane, and suits close sources.
"""

from typing import NamedTuple

import numpy as np

from nearfit.neighbors.graph import Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, any_less, load, minimum, splat, store, where_less
from nearfit.runtime.scratch import Scratch
from nearfit.runtime.threads import blocks, map_blocks

BATCH = 8 * LANES
_NODES_PER_BLOCK = 20_000
# A node may be settled this share of its mean edge length too soon.
_LEEWAY = 0.5


class _Sweep(NamedTuple):
    """A batch on its way through the nodes. A node's *rank* is its position in `order`."""

    order: Ints
    ranks: Ints
    table: Floats
    """By rank, the shortest distance so far from each source."""
    is_linked: Flags
    """By rank, whether a source has an edge to the node."""
    is_stale: Flags
    """By rank, whether the node is still to be reached, or a neighbour has a shorter route."""


class _Routes(NamedTuple):
    """Room for one node's edges to the nodes that have been reached."""

    ranks: Ints
    lengths: Floats


def from_landmarks(graph: Graph, landmarks: Ints) -> Floats:
    """The distances from each landmark, a row each, to every node."""
    table, leeway = np.empty((len(landmarks), len(graph))), _LEEWAY * graph.mean_lengths

    def search(part: slice) -> None:
        order = np.empty(len(graph) + 1, np.int32)
        for landmark, row in zip(landmarks[part], table[part], strict=True):
            _spread(graph.arrays, leeway, int(landmark), row, order)

    map_blocks(search, blocks(len(landmarks), _NODES_PER_BLOCK // len(graph)), "Finding paths")
    return table


class Batches:
    """The paths from some points to the nodes of a connected graph. Threads may share it.

    `sources` has each point's edges into `graph`. By default the points are the nodes themselves.
    """

    def __init__(self, graph: Graph, sources: Graph | None = None) -> None:
        n = len(graph)
        if sources is None:
            sources = Graph(np.arange(n + 1), np.arange(n), np.zeros(n))
        self._graph, self._leeway = graph.arrays, _LEEWAY * graph.mean_lengths
        self._sources, self._tables = sources.arrays, Scratch(n, BATCH)

    def fill_squares(self, first: int, targets: Ints, squares: Floats) -> None:
        """Fill `squares` with squared distances: a row for each target, a column for each source.

        The sources are the `BATCH` points from `first` on. The closer together they lie, the faster
        it is. Rows and columns that are left over get zeros.
        """
        starts, heads, lengths = self._sources
        batch = GraphArrays(starts[first : first + BATCH + 1], heads, lengths)
        with self._tables.borrow() as table:
            _fill_squares(self._graph, self._leeway, batch, table, targets, squares)


@jit
def _spread(graph: GraphArrays, leeway: Floats, source: int, distances: Floats, order: Ints) -> int:
    """Fill `distances`, and `order` with the nodes from about near to far. Returns their number.

    This is Dijkstra's search without a heap or branches. Each round takes all the nodes of the
    front that are within their `leeway` of its nearest. One that was taken too soon rejoins it.
    Lists are appended to by writing the next slot always, and counting it only if it is wanted.
    """
    starts, heads, lengths = graph
    n = len(distances)
    front, taken = np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
    waits, is_new = np.empty(n, np.uint8), np.empty(n, np.uint8)
    for node in range(n):
        distances[node], waits[node], is_new[node] = np.inf, 0, 1
    distances[source], front[0], size, n_reached = 0.0, source, 1, 0
    while size > 0:
        nearest, n_taken, n_left = np.inf, 0, 0
        for i in range(size):
            nearest = distances[front[i]] if distances[front[i]] < nearest else nearest
        for i in range(size):
            front[n_left] = taken[n_taken] = at = front[i]
            n_due = int(distances[at] <= nearest + leeway[at])
            n_taken, n_left = n_taken + n_due, n_left + 1 - n_due
        end = np.uint64(n_left)
        for i in range(n_taken):
            at = order[n_reached] = taken[i]
            n_reached += is_new[at]
            waits[at] = is_new[at] = 0
            distance = distances[at]
            for edge in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
                head = front[end] = np.uint32(heads[edge])
                known, reached = distances[head], distance + lengths[edge]
                distances[head] = reached if reached < known else known
                joins = np.uint8(reached < known) & ~waits[head]
                waits[head] |= joins
                end += np.uint64(joins)
        size = int(np.int64(end))
    return n_reached


@jit
def _fill_squares(
    graph: GraphArrays,
    leeway: Floats,
    sources: GraphArrays,
    table: Floats,
    targets: Ints,
    squares: Floats,
) -> None:
    n = len(table)
    sweep = _Sweep(
        order=np.empty(n + 1, np.int32),
        ranks=np.empty(n, np.uint32),
        table=table,
        is_linked=np.zeros(n, np.bool_),
        is_stale=np.ones(n, np.bool_),
    )
    middle = int(sources.heads[sources.starts[(len(sources.starts) - 1) // 2]])
    n_reached = _spread(graph, leeway, middle, np.empty(n), sweep.order)
    assert n_reached == n, "the graph must be connected"
    for rank in range(n):
        sweep.ranks[sweep.order[rank]] = rank
    _link_sources(sources, sweep)
    _relax(graph, sweep, _Routes(np.empty(n + 1, np.uint32), np.empty(n + 1)))
    for row in range(len(squares)):
        for lane in range(0, BATCH, LANES):
            found = splat(0.0)
            if row < len(targets):
                found = load(table, (sweep.ranks[targets[row]], lane))
            store(squares, (row, lane), where_less(found, np.inf, found * found, 0.0))


@jit(inner=True)
def _relax(graph: GraphArrays, sweep: _Sweep, routes: _Routes) -> None:
    """Improve nodes until none can be, in an order that is nearly right for every source.

    The sweep settles a window of the order before it moves on, so that a correction is made while
    its neighbourhood is in cache, and before wrong values have spread. Routes from a source that
    lies apart run against the order. The sweep then follows them backwards, and widens its window.
    """
    n, is_stale = len(sweep.ranks), sweep.is_stale
    window, first, n_reached, goes_back = _first_window(graph, sweep.ranks), 0, 0, False
    while first < n:
        least_stale = stop = first + window if first + window < n else n
        for step in range(stop - first):
            rank = stop - 1 - step if goes_back else first + step
            if not is_stale[rank] or rank > n_reached:
                continue
            is_stale[rank], is_new = False, rank == n_reached
            if is_new:
                n_reached += 1
                if not sweep.is_linked[rank]:
                    _clear_row(sweep.table, rank)
            n_routes = _list_routes(graph, sweep, rank, n_reached, routes)
            if _improve(sweep.table, rank, routes, n_routes) or is_new:
                for route in range(n_routes):
                    other, length = routes.ranks[route], routes.lengths[route]
                    if not is_stale[other] and _shortens(sweep.table, rank, other, length):
                        is_stale[other] = True
                        least_stale = other if other < least_stale else least_stale
        least_stale = n_reached if n_reached < least_stale else least_stale
        while least_stale < n and not is_stale[least_stale]:
            least_stale += 1
        if least_stale < n_reached - window:
            window *= 2
        goes_back, first = least_stale < first and not goes_back, least_stale


@jit(inner=True, inline=True)
def _list_routes(
    graph: GraphArrays, sweep: _Sweep, rank: int, n_reached: int, routes: _Routes
) -> int:
    """Returns how many there are."""
    node, count = sweep.order[rank], 0
    for edge in range(np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])):
        other, slot = sweep.ranks[np.uint32(graph.heads[edge])], np.uint64(count)
        routes.ranks[slot], routes.lengths[slot] = other, graph.lengths[edge]
        count += 1 if other < n_reached else 0
    return count


@jit(inner=True)
def _link_sources(sources: GraphArrays, sweep: _Sweep) -> None:
    for lane in range(len(sources.starts) - 1):
        for edge in range(sources.starts[lane], sources.starts[lane + 1]):
            rank = sweep.ranks[sources.heads[edge]]
            if not sweep.is_linked[rank]:
                sweep.is_linked[rank] = True
                _clear_row(sweep.table, rank)
            sweep.table[rank, lane] = sources.lengths[edge]


@jit(inner=True)
def _clear_row(table: Floats, rank: int) -> None:
    for lane in range(0, BATCH, LANES):
        store(table, (rank, lane), np.inf)


@jit(inner=True)
def _first_window(graph: GraphArrays, ranks: Ints) -> int:
    """How many ranks to settle at a time, judged by how far in the order the edges reach.

    On a sheet, corrections are few and a narrow window keeps them in cache. In many dimensions an
    edge can span the whole order, and a narrow window would keep starting over.
    """
    n, reach = len(ranks), 2 * BATCH
    for node in range(0, n, 16):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            span = int(abs(np.int64(ranks[graph.heads[edge]]) - np.int64(ranks[node])))
            reach = span if span > reach else reach
    widened = 4 * reach * reach // n
    return widened if widened > reach // 2 else reach // 2


@jit(inner=True)
def _improve(table: Floats, rank: int, routes: _Routes, n_routes: int) -> bool:
    """Take the best route through a neighbour in every lane. Returns whether any was new."""
    has_improved = False
    # Four lanes' worth at a time fit the registers of most processors.
    for lane in range(0, BATCH, 4 * LANES):
        a, b = load(table, (rank, lane)), load(table, (rank, lane + LANES))
        c, d = load(table, (rank, lane + 2 * LANES)), load(table, (rank, lane + 3 * LANES))
        for route in range(np.uint64(n_routes)):
            other, length = routes.ranks[route], routes.lengths[route]
            a = minimum(load(table, (other, lane)) + length, a)
            b = minimum(load(table, (other, lane + LANES)) + length, b)
            c = minimum(load(table, (other, lane + 2 * LANES)) + length, c)
            d = minimum(load(table, (other, lane + 3 * LANES)) + length, d)
        for i, best in enumerate((a, b, c, d)):
            has_improved |= any_less(best, load(table, (rank, lane + i * LANES)))
            store(table, (rank, lane + i * LANES), best)
    return has_improved


@jit(inner=True)
def _shortens(table: Floats, rank: int, other: int, length: float) -> bool:
    """Whether the edge from `rank` gives `other` a shorter route from any source."""
    change = splat(0.0)
    for lane in range(0, BATCH, LANES):
        # Where neither has a route the difference is NaN, which `minimum` passes over.
        change = minimum(load(table, (rank, lane)) + length - load(table, (other, lane)), change)
    return any_less(change, 0.0)
