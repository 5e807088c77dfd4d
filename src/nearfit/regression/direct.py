"""The general engine: pair each tile of queries with the tree leaves in its reach."""

import numpy as np

from nearfit.neighbors.tree import Tree, runs_in_reach
from nearfit.regression.basis import Basis
from nearfit.regression.moments import TILE, Moments, add_rows, begin_tile, end_tile, make_tile
from nearfit.regression.weights import EDGE, GAUSSIANS_PER_WINDOW, Kernel
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit

# A tile's side, in window widths. Sums about a farther anchor would lose too many digits.
_MAX_SIDE = 3.0


@jit
def sum_directly(
    tree: Tree,
    loads: Floats,
    windows: Windows,
    basis: Basis,
    kernel: Kernel,
    reach: float,
    floor: float,
    moments: Moments,
) -> None:
    """Fill `moments` from the sites within a squared distance `reach`, in window widths."""
    points, widths, centers, nearest = windows
    tile, runs = make_tile(moments), np.empty((len(tree.spans), 2), np.int64)
    low, high = np.empty(points.shape[1]), np.empty(points.shape[1])
    floors = np.empty(len(moments.floors))
    for degree in range(len(floors)):
        floors[degree] = floor
    side = _MAX_SIDE * (GAUSSIANS_PER_WINDOW if kernel.inner == 0 else 1.0)
    start = 0
    while start < len(points):
        stop = _end_of_tile(centers, widths, start, side)
        _bound(centers, start, stop, low, high)
        for axis in range(len(low)):
            has_intercept = basis.terms[0] == 0
            tile.anchor[axis] = 0.5 * (low[axis] + high[axis]) if has_intercept else 0.0
        unit = squared = 0.0
        for i in range(start, stop):
            own = nearest[i] + reach * widths[i] ** 2
            unit, squared = (
                widths[i] if widths[i] > unit else unit,
                own if own > squared else squared,
            )
        unit = unit if unit > 0 else 1.0
        _bound(points, start, stop, low, high)
        n_runs = runs_in_reach(tree, low, high, squared * (1 + 4 * EDGE), runs)
        begin_tile(tile, windows, start, stop, unit)
        add_rows(tile, tree.columns, loads, runs[:n_runs], basis, kernel, unit)
        end_tile(tile, moments, start, unit, floors)
        start = stop


@jit(inner=True)
def _end_of_tile(centers: Floats, widths: Floats, start: int, side: float) -> int:
    """Take queries up to the end of their leaf, while they lie close to the first."""
    stop, narrowest, farthest = start + 1, widths[start], 0.0
    while stop < len(centers) and stop % TILE != 0:
        narrowest = widths[stop] if widths[stop] < narrowest else narrowest
        for axis in range(centers.shape[1]):
            offset = abs(centers[stop, axis] - centers[start, axis])
            farthest = offset if offset > farthest else farthest
        if farthest > side * narrowest:
            break
        stop += 1
    return stop


@jit(inner=True)
def _bound(points: Floats, start: int, stop: int, low: Floats, high: Floats) -> None:
    for axis in range(len(low)):
        low[axis] = high[axis] = points[start, axis]
        for i in range(start + 1, stop):
            low[axis] = points[i, axis] if points[i, axis] < low[axis] else low[axis]
            high[axis] = points[i, axis] if points[i, axis] > high[axis] else high[axis]
