"""Distances from queries to their k-th nearest rows, which size the windows of a span."""

import math

import numpy as np

from nearfit.neighbors.select import kth_smallest
from nearfit.neighbors.tree import (
    LEAF_SIZE,
    Tree,
    runs_in_reach,
    squared_distances,
    squared_gap,
    squared_reach,
)
from nearfit.neighbors.tree_search import search_tree
from nearfit.regression.neighborhoods.kernels import EDGE
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, load, store
from nearfit.runtime.rows import map_rows
from nearfit.runtime.threads import blocks, map_blocks

_ROWS_PER_BLOCK = 2_000_000
_MOST_QUERIES_PER_BLOCK = 1024


def kth_distances(sites: Sites, points: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest row. Points are ordered as sites are."""
    distances = np.empty(len(points))
    if points.shape[1] == 1:
        line, x = sites.line, points.ravel()
        map_rows(lambda part: slide_window(line, x[part], k, distances[part]), len(x))
        return distances
    counts = sites.totals(np.ones(sites.n_rows))[0]
    size = min(max(_ROWS_PER_BLOCK // k, LEAF_SIZE), _MOST_QUERIES_PER_BLOCK)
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
    runs = np.empty((len(tree.spans), 2), np.int64)
    squared, repeats = np.empty(len(counts)), np.empty(len(counts))
    for query in range(len(points)):
        point = points[query]
        bound = squared_reach(tree.boxes, _node_with_rows(tree, point, k), point, point)
        guess = bound * 0.5
        if query > 0:
            # The answer moves no faster than the query does.
            step = 0.0
            for axis in range(len(point)):
                step += (point[axis] - points[query - 1, axis]) ** 2
            chained = (distances[query - 1] + math.sqrt(step)) ** 2
            if chained < bound:
                bound, guess = chained, distances[query - 1] ** 2
        n = 0
        for run in range(runs_in_reach(tree, point, point, bound * (1 + EDGE), runs)):
            start, stop = runs[run, 0], runs[run, 1]
            for site in range(start, stop, LANES):
                store(squared, n + site - start, squared_distances(tree.columns, site, point))
                store(repeats, n + site - start, load(counts, site))
            n += stop - start
        distances[query] = math.sqrt(kth_smallest(squared, repeats, n, float(k), guess))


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
