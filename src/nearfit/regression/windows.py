"""How far each query's window reaches."""

import math
from typing import Literal, NamedTuple

import numpy as np

from nearfit.neighbors.select import kth_smallest
from nearfit.neighbors.tree import (
    LEAF,
    Tree,
    build_tree,
    runs_in_reach,
    squared_distances,
    squared_gap,
    squared_reach,
)
from nearfit.neighbors.tree_search import search_tree
from nearfit.regression.sites import Sites
from nearfit.regression.weights import EDGE, GAUSSIANS_PER_WINDOW, Kernel
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH, load, store
from nearfit.runtime.threads import blocks, map_blocks

_ROWS_PER_BLOCK = 2_000_000


class Width(NamedTuple):
    """A window's size. A bandwidth is in the units of the sites."""

    kind: Literal["bandwidth", "span", "n_neighbors"]
    value: float

    def count(self, n_rows: int) -> int:
        """The rank of the row whose distance sets a window, unless it has a bandwidth."""
        count = n_rows * self.value + 1e-7 if self.kind == "span" else self.value
        return max(int(min(count, n_rows)), 1)

    def stretch(self, kernel: Kernel) -> float:
        """The kernel's width, as a multiple of that distance."""
        wider = math.sqrt(max(self.value, 1)) if self.kind == "span" else 1.0
        return wider / GAUSSIANS_PER_WINDOW if kernel.is_gaussian else wider


@jit(inner=True)
def bounded(bandwidth: float) -> float:
    """Beyond these bounds a fit no longer changes, and powers of the offsets would overflow."""
    return min(max(bandwidth, 1e-40), 1e15)


class Windows(NamedTuple):
    """Queries, each with the width of its kernel."""

    points: Floats
    widths: Floats
    centers: Floats
    """Where each query's polynomial is best centred."""
    nearest: Floats
    """The squared distance that Gaussian weights are taken relative to."""

    def take(self, which: slice | Ints) -> "Windows":
        points, widths, centers, nearest = self
        return Windows(points[which], widths[which], centers[which], nearest[which])


def make_windows(sites: Sites, points: Floats, width: Width, kernel: Kernel) -> Windows:
    """Windows at `points`, which are ordered as sites are."""
    if width.kind == "bandwidth":
        widths = np.full(len(points), width.value)
    else:
        widths = kth_distances(sites, points, width.count(sites.n_rows))
        widths *= width.stretch(kernel)
    return Windows(points, widths, points, np.zeros(len(points)))


def kth_distances(sites: Sites, points: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest row, counting tied rows."""
    distances = np.empty(len(points))
    if points.shape[1] == 1:
        slide_window(sites.repeat(sites.points.ravel()), points.ravel(), k, distances)
        return distances
    counts = sites.sum_rows(np.ones(sites.n_rows))[0]
    map_blocks(
        lambda rows: _select_distances(sites.tree, counts, points[rows], k, distances[rows]),
        blocks(len(points), min(max(_ROWS_PER_BLOCK // k, LEAF), 1024)),
        "Sizing windows",
    )
    return distances


def settle_windows(
    sites: Sites, weights: Floats, windows: Windows, kernel: Kernel, n_terms: int
) -> Windows:
    """Centre each window on its nearest site of any weight, and widen those that hold too few.

    That is none at all, or too few for the polynomial once outliers have lost their weight.
    """
    points, widths = windows.points, windows.widths
    alive = np.flatnonzero(weights[: len(sites.points)] > 0)
    tree = sites.tree if len(alive) == len(sites.points) else build_tree(sites.points[alive])[0]
    centers, squared = _nearest_sites(tree, points, 1)
    if kernel.is_gaussian:
        reach = np.where(widths > 0, np.inf, 0.0)
    else:
        reach = widths * (1 + EDGE if kernel.outer == 0 else 1 - 2 * EDGE)

    def gaps(tree: Tree, k: int) -> Floats:
        return np.sqrt(_nearest_sites(tree, points, min(k, len(alive)))[1])

    nearest = np.sqrt(squared)
    is_thin = nearest > reach
    if is_thin.any() or tree is not sites.tree:
        enough = gaps(tree, n_terms)
        is_thin |= (enough > reach) & (gaps(sites.tree, n_terms) <= reach)
        # Where the nearest rows all lie on the edge, as tied rows do, the window is just them.
        on_edge = (gaps(sites.tree, 1) > reach) & (nearest <= widths * (1 + EDGE))
        wide = 2 * enough / (GAUSSIANS_PER_WINDOW if kernel.is_gaussian else 1)
        widths = np.where(on_edge, nearest * (1 + 1e-6), np.where(is_thin, wide, widths))
    return Windows(points, widths, centers, squared * kernel.is_gaussian)


def _nearest_sites(tree: Tree, points: Floats, k: int) -> tuple[Floats, Floats]:
    """Each point's k-th nearest site, and its squared distance."""
    indices, squared = np.empty((len(points), k), np.int32), np.empty((len(points), k))
    search_tree(tree, np.arange(tree.spans[0, 1]), points, indices, squared, in_order=True)
    return np.ascontiguousarray(tree.columns[:, indices[:, -1]].T), squared[:, -1].copy()


@jit
def slide_window(line: Floats, queries: Floats, k: int, distances: Floats) -> None:
    """The k nearest of sorted values are a run, which moves right as the queries do."""
    start, last = 0, len(line) - k
    while start < last:
        middle = (start + last) // 2
        if line[middle + k] - queries[0] < queries[0] - line[middle]:
            start = middle + 1
        else:
            last = middle
    i = 0
    while i < len(queries):
        left, right = queries[i] - line[start], line[start + k - 1] - queries[i]
        distances[i] = left if left > right else right
        moves = start + k < len(line) and line[start + k] - queries[i] < left
        start += moves
        i += 1 - moves


@jit
def _select_distances(
    tree: Tree, counts: Floats, points: Floats, k: int, distances: Floats
) -> None:
    columns, spans, boxes = tree
    runs = np.empty((len(spans), 2), np.int64)
    squared, repeats = np.empty(len(counts)), np.empty(len(counts))
    for i in range(len(points)):
        point, node = points[i], 0
        while spans[node, 1] - spans[node, 0] > LEAF:
            child = 2 * node + 1
            child += squared_gap(boxes, child, point, point) > squared_gap(
                boxes, child + 1, point, point
            )
            if spans[child, 1] - spans[child, 0] < k:
                break
            node = child
        # That node holds k rows, and the answer moves no faster than the query does.
        bound = squared_reach(boxes, node, point, point)
        guess = bound * 0.5
        if i > 0:
            step = 0.0
            for axis in range(len(point)):
                step += (point[axis] - points[i - 1, axis]) ** 2
            chained = (distances[i - 1] + math.sqrt(step)) ** 2
            if chained < bound:
                bound, guess = chained, distances[i - 1] ** 2
        n = 0
        for run in range(runs_in_reach(tree, point, point, bound * (1 + EDGE), runs)):
            start, stop = runs[run, 0], runs[run, 1]
            for row in range(start, stop, WIDTH):
                store(squared, n + row - start, squared_distances(columns, row, point))
                store(repeats, n + row - start, load(counts, row))
            n += stop - start
        distances[i] = math.sqrt(kth_smallest(squared, repeats, n, float(k), guess))
