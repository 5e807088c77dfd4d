"""The general engine: pair each tile of queries with the tree leaves in its reach."""

import numpy as np

from nearfit.neighbors.tree import Tree, runs_in_reach
from nearfit.regression.basis import Basis
from nearfit.regression.moments import (
    CHUNK,
    TILE,
    Moments,
    Tile,
    add_rows,
    begin_tile,
    end_of_tile,
    end_tile,
    load_row,
    make_tile,
)
from nearfit.regression.weights import EDGE, Kernel, weigh
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH, load, maximum, splat, store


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
    sites = np.empty(tree.columns.shape[1], np.uint32)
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
        n = _list_sites(tree.columns, runs[:n_runs], tile, squared, sites)
        for first in range(0, n, CHUNK):
            chunk = sites[first : first + CHUNK if first + CHUNK < n else n]
            _gather(tree.columns, loads, chunk, basis, 1.0 / unit, tile)
            _weigh_rows(tile.queries, tile.offsets, len(chunk), kernel, tile.weights)
            add_rows(tile, basis, len(loads), len(chunk))
        end_tile(tile, moments, start, unit, floors)
        start = stop


@jit(inner=True)
def _bound(points: Floats, start: int, stop: int, low: Floats, high: Floats) -> None:
    for axis in range(len(low)):
        low[axis] = high[axis] = points[start, axis]
        for i in range(start + 1, stop):
            low[axis] = points[i, axis] if points[i, axis] < low[axis] else low[axis]
            high[axis] = points[i, axis] if points[i, axis] > high[axis] else high[axis]


@jit(inner=True)
def _list_sites(columns: Floats, runs: Ints, tile: Tile, reach: float, sites: Ints) -> int:
    """List the sites within a squared distance of the tile's box, and return their number."""
    n = np.uint64(0)
    for run in range(len(runs)):
        for row in range(runs[run, 0], runs[run, 1], WIDTH):
            gaps = splat(0.0)
            for axis in range(len(columns)):
                x = load(columns, (axis, row))
                gap = maximum(maximum(tile.box[0, axis] - x, x - tile.box[1, axis]), 0.0)
                gaps += gap * gap
            store(tile.weights, (0, 0), gaps)
            # Runs are whole leaves, and the infinities after the last are out of reach.
            for lane in range(WIDTH):
                sites[n] = row + lane
                n += np.uint64(tile.weights[0, lane] < reach)
    return int(np.int64(n))


@jit(inner=True)
def _gather(
    columns: Floats, loads: Floats, sites: Ints, basis: Basis, scale: float, tile: Tile
) -> None:
    for axis in range(len(columns)):
        anchor = tile.anchor[axis]
        for i in range(len(sites)):
            tile.offsets[axis, i] = (columns[axis, sites[i]] - anchor) * scale
    for kind in range(len(loads)):
        feature = tile.features[load_row(basis, kind)]
        for i in range(len(sites)):
            feature[i] = loads[kind, sites[i]]


@jit(inner=True)
def _weigh_rows(queries: Floats, offsets: Floats, n: int, kernel: Kernel, weights: Floats) -> None:
    """Fill `weights` with a row for each site and a lane for each query."""
    last = len(offsets) - 1
    for lane in range(0, TILE, WIDTH):
        start, inverse = 0.0 - load(queries, (last + 2, lane)), load(queries, (last + 1, lane))
        # Three axes a pass cover most data in one.
        for axis in range(0, last + 1, 3):
            j, k = axis + 1 if axis < last else axis, axis + 2 if axis + 1 < last else axis
            x, y = load(queries, (axis, lane)), load(queries, (j, lane))
            z = load(queries, (k, lane))
            for row in range(n):
                offset = x - offsets[axis, row]
                squared = (load(weights, (row, lane)) if axis else start) + offset * offset
                if j > axis:
                    offset = y - offsets[j, row]
                    squared += offset * offset
                if k > axis:
                    offset = z - offsets[k, row]
                    squared += offset * offset
                store(weights, (row, lane), squared)
        for row in range(n):
            store(weights, (row, lane), weigh(kernel, load(weights, (row, lane)) * inverse))
