"""Distances from queries to their k-th nearest rows, which size the windows of a span."""

import math

import numpy as np

from nearfit.neighbors.select import kth_smallest
from nearfit.neighbors.tree import (
    LEAF_SIZE,
    Box,
    Tree,
    enclose,
    runs_in_reach,
    squared_distances,
    squared_gap,
    squared_reach,
)
from nearfit.neighbors.tree_search import search_tree
from nearfit.regression.neighborhoods.blocks import queries_per_block
from nearfit.regression.neighborhoods.kernels import EDGE
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, load, store
from nearfit.runtime.rows import map_rows
from nearfit.runtime.threads import blocks, map_blocks

_MOST_PAIRS_PER_BLOCK = 20_000_000
# A window seldom grows by more than this share of the distance that its query has moved.
_GROWTH = 0.3


def kth_distances(sites: Sites, points: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest row. Points are ordered as sites are."""
    distances = np.empty(len(points))
    if points.shape[1] == 1:
        line, x = sites.line, points.ravel()
        map_rows(lambda part: slide_window(line, x[part], k, distances[part]), len(x))
        return distances
    counts = sites.totals(np.ones(sites.n_rows))[0]
    size = queries_per_block(len(points), k, most=_MOST_PAIRS_PER_BLOCK // k)
    map_blocks(
        lambda rows: _select_distances(sites.tree, counts, points[rows], k, distances[rows]),
        blocks(len(points), size),
        "Sizing windows",
    )
    return distances


def kth_sites(tree: Tree, points: Floats, k: int) -> tuple[Floats, Floats]:
    """Each point's k-th nearest site in a tree, and its squared distance."""
    indices, squared = np.empty((len(points), k), np.int32), np.empty((len(points), k))
    search_tree(tree, np.arange(tree.spans[0, 1]), points, indices, squared, in_order=True)
    return np.ascontiguousarray(tree.columns[:, indices[:, -1]].T), squared[:, -1].copy()


@jit
def slide_window(line: Floats, queries: Floats, k: int, distances: Floats) -> None:
    """The k nearest of sorted values are a run, which moves right as sorted queries do."""
    start, last = 0, len(line) - k
    while start < last:
        middle = (start + last) // 2
        if line[middle + k] - queries[0] < queries[0] - line[middle]:
            start = middle + 1
        else:
            last = middle
    query = 0
    while query < len(queries):
        left, right = queries[query] - line[start], line[start + k - 1] - queries[query]
        distances[query] = left if left > right else right
        # Either the run or the query advances, at random, so this is written without a branch.
        step = 1 if start + k < len(line) and line[start + k] - queries[query] < left else 0
        start += step
        query += 1 - step


@jit
def _select_distances(
    tree: Tree, counts: Floats, points: Floats, k: int, distances: Floats
) -> None:
    """Nearby queries share one walk of the tree, out to a little beyond the last answer.

    A query whose answer lies beyond that is redone alone, out to a bound that cannot fail.
    """
    runs = np.empty((len(tree.spans), 2), np.int64)
    squared, repeats = np.empty(len(counts)), np.empty(len(counts))
    box = Box(np.empty(points.shape[1]), np.empty(points.shape[1]))
    query, is_alone, last = 0, True, 0.0
    while query < len(points):
        if is_alone:
            point, stop = points[query], query + 1
            bound = squared_reach(tree.boxes, _node_with_rows(tree, point, k), point, point)
            if query > 0:
                # The answer moves no faster than the query does.
                bound = min(bound, (last + _distance(points, query - 1, query)) ** 2)
        else:
            stop = query + 1
            while stop < len(points) and stop % LEAF_SIZE and _distance(points, query, stop) < last:
                stop += 1
            margin = _GROWTH * _distance(points, query - 1, stop - 1) + last / math.sqrt(k)
            bound = (last + margin) ** 2
        enclose(points, query, stop, box)
        near = runs[: runs_in_reach(tree, box.low, box.high, bound * (1 + EDGE), runs)]
        n = _copy_runs(counts, near, repeats)
        while query < stop:
            _measure_runs(tree.columns, near, points[query], squared)
            guess = last * last if query > 0 else 0.5 * bound
            answer = kth_smallest(squared, repeats, n, float(k), guess)
            if answer > bound and not is_alone:
                break
            distances[query] = last = math.sqrt(answer)
            query += 1
        is_alone = query < stop


@jit(inner=True)
def _distance(points: Floats, first: int, second: int) -> float:
    squared = 0.0
    for axis in range(points.shape[1]):
        squared += (points[first, axis] - points[second, axis]) ** 2
    return math.sqrt(squared)


@jit(inner=True)
def _copy_runs(values: Floats, runs: Ints, copied: Floats) -> int:
    """Put the values of the runs' sites one after another, and return their number."""
    n = 0
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        for site in range(start, stop, LANES):
            store(copied, n + site - start, load(values, site))
        n += stop - start
    return n


@jit(inner=True)
def _measure_runs(columns: Floats, runs: Ints, point: Floats, squared: Floats) -> None:
    """The same for their squared distances from a point."""
    n = 0
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        for site in range(start, stop, LANES):
            store(squared, n + site - start, squared_distances(columns, site, point))
        n += stop - start


@jit(inner=True)
def _node_with_rows(tree: Tree, point: Floats, k: int) -> int:
    """A small node near `point` that holds at least `k` sites, or else the root."""
    node = 0
    while tree.spans[node, 1] - tree.spans[node, 0] > LEAF_SIZE:
        left, right = 2 * node + 1, 2 * node + 2
        left_gap = squared_gap(tree.boxes, left, point, point)
        child = right if left_gap > squared_gap(tree.boxes, right, point, point) else left
        if tree.spans[child, 1] - tree.spans[child, 0] < k:
            break
        node = child
    return node
