"""The weight that a fit gives each site, found from the rows by Givens rotations.

This is the slow, sure route for windows whose moments are ill-conditioned. Rows enter nearest
first, and a term joins the polynomial when a row shows something new, however light that row is.
So the rank is judged locally, and weights may span hundreds of orders of magnitude.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.tree import Tree, runs_in_reach, squared_distances, squared_reach
from nearfit.regression.basis import DEPENDENT, Basis, fill_targets
from nearfit.regression.weights import EDGE, Kernel, inverse_square, weigh
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.heap import drop_first, push
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH, greatest, splat, store

# Past this drop in log weight, a row only matters for terms that heavier rows leave open, and
# how far past makes no difference. Capping the drop keeps the weights from underflowing.
_LARGEST_DROP, _LOWEST_LEVEL = 70.0, -600.0
_NEGLIGIBLE = 1e-14
# A term that joins on less than this share of a row is faint. What earlier rows showed of it was
# then no rounding to be dropped, and the rows are rotated again.
_FAINT, _START_AGAIN = 1e-3, -1


class Workspace(NamedTuple):
    """Memory for one query. Pages that a narrow window does not reach are never touched."""

    runs: Ints
    heap: Floats
    """Squared distance and site of the rows that wait their turn."""
    used: Ints
    rotations: Floats
    pivots: Floats
    thresholds: Floats
    """For each term, the share of a row below which that row says nothing about it."""
    triangle: Floats
    row: Floats
    """A row's monomials, its terms as they are rotated, their largest sizes, and their rounding."""
    offsets: Floats
    targets: Floats


def make_workspace(tree: Tree, basis: Basis, n_targets: int) -> Workspace:
    """A workspace for any query on this tree."""
    (n_axes, n), p, n_low = tree.columns.shape, len(basis.terms), len(basis.degrees)
    return Workspace(
        np.empty((len(tree.spans), 2), np.int64),
        np.empty((2, n)),
        np.empty(n, np.int64),
        np.empty((n, p, 3)),
        np.empty(p),
        np.empty(p),
        np.empty((p, p)),
        np.empty((4, n_low)),
        np.empty((n_axes, WIDTH)),
        np.empty((n_targets, n_low, WIDTH)),
    )


@jit
def fill_shares(
    tree: Tree,
    weights: Floats,
    windows: Windows,
    basis: Basis,
    kernel: Kernel,
    reach: float,
    work: Workspace,
    starts: Ints,
    sites: Ints,
    shares: Floats,
) -> int:
    """Write the queries' shares as sparse rows while there is room, and return how many fit.

    A fit, or its slope along an axis, is the sum of its shares times the sites' weighted responses.
    Each row starts with the nearest site. `windows` must be settled.
    """
    starts[0] = 0
    for query in range(len(windows.points)):
        point, width = windows.points[query], windows.widths[query]
        unit, has_intercept = width if width > 0 else 1.0, basis.terms[0] == 0
        center = windows.centers[query]
        squared, n, complete = reach * width * width, 0, False
        for term in range(len(basis.terms)):
            work.thresholds[term] = DEPENDENT
        while not complete:
            limit = (windows.nearest[query] + squared) * (1 + 4 * EDGE)
            waiting = _collect(tree, weights, point, limit, work)
            n, complete = _rotate_rows(tree, weights, windows, query, basis, kernel, waiting, work)
            if n != _START_AGAIN:
                complete |= squared == 0 or limit > squared_reach(tree.boxes, 0, point, point)
                squared *= 4.0
        start = starts[query]
        if start + n > len(sites):
            return query
        for axis in range(len(point)):
            store(work.offsets, (axis, 0), (point[axis] - center[axis] * has_intercept) / unit)
        fill_targets(basis, work.offsets, 0, work.targets)
        for target in range(len(shares)):
            _rotate_back(work, basis.terms, target, n, shares[target, start : start + n])
            for i in range(n):
                sites[start + i] = work.used[i]
                shares[target, start + i] /= weights[work.used[i]] * (unit if target else 1.0)
        starts[query + 1] = start + n
    return len(windows.points)


@jit(inner=True)
def _collect(tree: Tree, weights: Floats, point: Floats, limit: float, work: Workspace) -> int:
    """Heap up the weighted sites within a squared distance, and return how many there are."""
    n = 0
    for run in range(runs_in_reach(tree, point, point, limit, work.runs)):
        start, stop = work.runs[run, 0], work.runs[run, 1]
        for site in range(start, stop):
            if (site - start) % WIDTH == 0:
                store(work.offsets, (0, 0), squared_distances(tree.columns, site, point))
            squared = work.offsets[0, (site - start) % WIDTH]
            if squared <= limit and weights[site] > 0:
                push(work.heap, n, squared, float(site))
                n += 1
    return n


@jit(inner=True)
def _rotate_rows(
    tree: Tree,
    weights: Floats,
    windows: Windows,
    query: int,
    basis: Basis,
    kernel: Kernel,
    waiting: int,
    work: Workspace,
) -> tuple[int, bool]:
    """Rotate the heap's rows in. Returns how many were used, and whether no more could matter."""
    width, p, row = windows.widths[query], len(basis.terms), work.row
    inverse, unit = inverse_square(width), width if width > 0 else 1.0
    for i in range(p):
        work.pivots[i] = row[2, i] = 0.0
        for k in range(p):
            work.triangle[i, k] = 0.0
    level, level_distance, n = 0.0, work.heap[0, 0], 0
    heaviest = 0.0
    for left in range(waiting, 0, -1):
        squared, site = work.heap[0, 0], np.int64(work.heap[1, 0])
        drop_first(work.heap, left)
        drop = 0.5 * (squared - level_distance) * inverse
        if kernel.inner == 0:
            heaviest = weights[site] if weights[site] > heaviest else heaviest
            pull = math.exp(level - drop) * heaviest * (1 + squared * inverse) ** basis.degrees[-1]
            if _all_above(work.pivots, pull * len(weights) / _NEGLIGIBLE):
                return n, True
            log_weight = level - (drop if drop < _LARGEST_DROP else _LARGEST_DROP)
            log_weight = log_weight if log_weight > _LOWEST_LEVEL else _LOWEST_LEVEL
            weight = math.exp(log_weight)
        else:
            log_weight, weight = 0.0, greatest(weigh(kernel, splat(squared * inverse)))
        if weight == 0:
            break
        row[0, 0] = 1.0
        for i in range(1, len(basis.degrees)):
            axis = basis.axes[i]
            center = windows.centers[query, axis] if basis.terms[0] == 0 else 0.0
            row[0, i] = row[0, basis.parents[i]] * (tree.columns[axis, site] - center) / unit
        joined = _rotate_in(work, basis.terms, n, weight * weights[site])
        if joined >= 0:
            level, level_distance = log_weight, squared
            is_faint = abs(row[1, joined]) < _FAINT * row[3, joined]
            if is_faint and work.thresholds[joined] == DEPENDENT:
                work.thresholds[joined] = _NEGLIGIBLE
                return _START_AGAIN, False
        work.used[n] = site
        n += 1
    return n, kernel.inner != 0


@jit(inner=True)
def _all_above(values: Floats, bound: float) -> bool:
    i = 0
    while i < len(values) and values[i] > bound:
        i += 1
    return i == len(values)


@jit(inner=True)
def _rotate_in(work: Workspace, terms: Ints, n: int, weight: float) -> int:
    """Gentleman's update without square roots. Returns the term that the row added, or -1."""
    row, pivots, triangle, rotations = work.row, work.pivots, work.triangle, work.rotations
    for i in range(len(terms)):
        row[1, i] = row[0, terms[i]]
        row[3, i] = row[2, i] = abs(row[1, i]) if abs(row[1, i]) > row[2, i] else row[2, i]
        rotations[n, i, 0], rotations[n, i, 1], rotations[n, i, 2] = 0.0, 1.0, 0.0
    for i in range(len(terms)):
        entry, is_open = row[1, i], pivots[i] == 0
        pivot = pivots[i] + weight * entry * entry
        if is_open and (abs(entry) <= work.thresholds[i] * row[3, i] or pivot == 0):
            continue
        cosine, sine = pivots[i] / pivot, weight * entry / pivot
        rotations[n, i, 0], rotations[n, i, 1], rotations[n, i, 2] = entry, cosine, sine
        pivots[i], weight = pivot, weight * cosine
        for k in range(i + 1, len(terms)):
            explained = entry * triangle[i, k]
            triangle[i, k] = cosine * triangle[i, k] + sine * row[1, k]
            row[1, k] -= explained
            row[3, k] += abs(explained)
        if is_open:
            return i
    return -1


@jit(inner=True)
def _rotate_back(work: Workspace, terms: Ints, target: int, n: int, shares: Floats) -> None:
    """Undo the rotations on a target, which leaves the weight of each row's response."""
    carried, rotations = work.row[1], work.rotations
    for i in range(len(terms)):
        carried[i] = work.targets[target, terms[i], 0]
        for k in range(i):
            carried[i] -= work.triangle[k, i] * carried[k]
    for row in range(n - 1, -1, -1):
        share = 0.0
        for i in range(len(terms) - 1, -1, -1):
            entry, cosine, sine = rotations[row, i, 0], rotations[row, i, 1], rotations[row, i, 2]
            carried[i], share = cosine * carried[i] - entry * share, share + sine * carried[i]
        shares[row] = share
