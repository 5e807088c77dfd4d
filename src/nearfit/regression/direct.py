"""The general engine: pair each tile of queries with the tree leaves in its reach."""

import numpy as np

from nearfit.neighbors.tree import Tree, runs_in_reach
from nearfit.regression.basis import Basis
from nearfit.regression.moments import (
    Moments,
    add_rows,
    begin_tile,
    end_of_tile,
    end_tile,
    make_tile,
)
from nearfit.regression.weights import EDGE, Kernel
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit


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
    low, high = tile.box[0], tile.box[1]
    floors = np.empty(len(moments.floors))
    for degree in range(len(floors)):
        floors[degree] = floor
    start = 0
    while start < len(points):
        stop = end_of_tile(windows, start, kernel)
        _bound(centers, start, stop, low, high)
        for axis in range(len(low)):
            has_intercept = basis.terms[0] == 0
            tile.anchor[axis] = 0.5 * (low[axis] + high[axis]) if has_intercept else 0.0
        unit = squared = 0.0
        for i in range(start, stop):
            own = nearest[i] + reach * widths[i] ** 2
            squared = own if own > squared else squared
            unit = widths[i] if widths[i] > unit else unit
        unit = unit if unit > 0 else 1.0
        _bound(points, start, stop, low, high)
        squared = squared * (1 + 4 * EDGE) + 1e-300
        n_runs = runs_in_reach(tree, low, high, squared, runs)
        begin_tile(tile, windows, start, stop, unit)
        add_rows(tile, tree.columns, loads, runs[:n_runs], basis, kernel, unit, squared)
        end_tile(tile, moments, start, unit, floors)
        start = stop


@jit(inner=True)
def _bound(points: Floats, start: int, stop: int, low: Floats, high: Floats) -> None:
    for axis in range(len(low)):
        low[axis] = high[axis] = points[start, axis]
        for i in range(start + 1, stop):
            low[axis] = points[i, axis] if points[i, axis] < low[axis] else low[axis]
            high[axis] = points[i, axis] if points[i, axis] > high[axis] else high[axis]
