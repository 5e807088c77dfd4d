"""The general engine: pair each tile of queries with the tree leaves in its reach.

It serves any number of axes and any window, in time proportional to the pairs within reach. On one
axis `series` is far quicker, and this engine only redoes the windows that `series` cannot resolve.
"""

import numpy as np

from nearfit.neighbors.tree import Box, Tree, enclose, runs_in_reach
from nearfit.regression.engines.moments import (
    CHUNK,
    TILE,
    Moments,
    Summation,
    Tile,
    add_chunk,
    begin_tile,
    end_of_tile,
    end_tile,
    first_sum,
    make_tile,
)
from nearfit.regression.neighborhoods.kernels import EDGE, Kernel, log2_per_square, weigh
from nearfit.regression.neighborhoods.windows import Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    EXP2_TO_10_DIGITS,
    LANES,
    aligned,
    exp2,
    load,
    maximum,
    splat,
    store,
)


@jit
def sum_directly(tree: Tree, windows: Windows, summation: Summation, moments: Moments) -> None:
    """Fill `moments` for queries that are ordered as sites are."""
    basis, kernel = summation.basis, summation.kernel
    n_queries, n_axes = windows.points.shape
    tile, box = make_tile(moments), Box(np.empty(n_axes), np.empty(n_axes))
    runs = np.empty((len(tree.spans), 2), np.int64)
    sites, gaps = np.empty(tree.columns.shape[1], np.uint32), np.empty(LANES)
    norms, has_intercept = aligned(1, CHUNK)[0], basis.terms[0] == 0
    # Without an intercept the anchor is the origin, and products about it would lose digits.
    by_products = kernel.is_gaussian and has_intercept
    start = 0
    while start < n_queries:
        stop = end_of_tile(windows, start, kernel)
        enclose(windows.centers, start, stop, box)
        for axis in range(n_axes):
            tile.anchor[axis] = 0.5 * (box.low[axis] + box.high[axis]) if has_intercept else 0.0
        unit, squared_reach = _widest(windows, start, stop, summation.squared_reach)
        enclose(windows.points, start, stop, box)
        n_runs = runs_in_reach(tree, box.low, box.high, squared_reach, runs)
        n_sites = _list_sites(tree.columns, runs[:n_runs], box, squared_reach, sites, gaps)
        begin_tile(tile, windows, start, stop, unit, summation.min_pivot)
        for first in range(0, n_sites, CHUNK):
            chunk = sites[first : first + CHUNK if first + CHUNK < n_sites else n_sites]
            _gather(tree.columns, chunk, summation, unit, tile)
            if by_products:
                _weigh_by_products(tile, len(chunk), kernel, norms)
            else:
                _weigh_chunk(tile, len(chunk), kernel)
            add_chunk(tile, basis, len(summation.totals), len(chunk))
        end_tile(tile, moments, start, unit)
        start = stop


@jit(inner=True)
def _widest(windows: Windows, start: int, stop: int, squared_reach: float) -> tuple[float, float]:
    """The greatest width of some windows, and the squared distance that any of them reaches."""
    widest = farthest = 0.0
    for i in range(start, stop):
        own = windows.nearest[i] + squared_reach * windows.widths[i] ** 2
        farthest = own if own > farthest else farthest
        widest = windows.widths[i] if windows.widths[i] > widest else widest
    return widest if widest > 0 else 1.0, farthest * (1 + 4 * EDGE) + 1e-300


@jit(inner=True)
def _list_sites(
    columns: Floats, runs: Ints, box: Box, squared_reach: float, sites: Ints, gaps: Floats
) -> int:
    """List the sites within a squared distance of the box, and return their number."""
    n_sites = np.uint64(0)
    for run in range(len(runs)):
        for first in range(runs[run, 0], runs[run, 1], LANES):
            squared = splat(0.0)
            for axis in range(len(columns)):
                x = load(columns, (axis, first))
                gap = maximum(maximum(box.low[axis] - x, x - box.high[axis]), 0.0)
                squared += gap * gap
            store(gaps, 0, squared)
            # Runs are whole leaves, and the infinities after the last are out of reach.
            for lane in range(LANES):
                sites[n_sites] = first + lane
                n_sites += np.uint64(1 if gaps[lane] < squared_reach else 0)
    return int(np.int64(n_sites))


@jit(inner=True)
def _gather(columns: Floats, sites: Ints, summation: Summation, unit: float, tile: Tile) -> None:
    """Copy a chunk's offsets and totals into the tile."""
    scale, totals = 1.0 / unit, summation.totals
    for axis in range(len(columns)):
        anchor = tile.anchor[axis]
        for i in range(len(sites)):
            tile.site_offsets[axis, i] = (columns[axis, sites[i]] - anchor) * scale
    for kind in range(len(totals)):
        summands = tile.summands[first_sum(summation.basis, kind)]
        for i in range(len(sites)):
            summands[i] = totals[kind, sites[i]]


@jit(inner=True)
def _weigh_chunk(tile: Tile, n_sites: int, kernel: Kernel) -> None:
    """Fill the tile's weights for any kernel, by way of squared distances."""
    queries, sites, weights = tile.query_offsets, tile.site_offsets, tile.weights
    n_axes = len(sites)
    for lane in range(0, TILE, LANES):
        baseline = 0.0 - load(tile.nearest, lane)
        # Three axes a pass cover most data in one.
        for axis in range(0, n_axes, 3):
            has_second, has_third = axis + 1 < n_axes, axis + 2 < n_axes
            first = load(queries, (axis, lane))
            second = load(queries, (axis + 1 if has_second else axis, lane))
            third = load(queries, (axis + 2 if has_third else axis, lane))
            for site in range(n_sites):
                offset = first - sites[axis, site]
                squared = (load(weights, (site, lane)) if axis > 0 else baseline) + offset * offset
                if has_second:
                    offset = second - sites[axis + 1, site]
                    squared += offset * offset
                if has_third:
                    offset = third - sites[axis + 2, site]
                    squared += offset * offset
                store(weights, (site, lane), squared)
        inverse = load(tile.inverse_squared_widths, lane)
        for site in range(n_sites):
            store(weights, (site, lane), weigh(kernel, load(weights, (site, lane)) * inverse))


@jit(inner=True)
def _weigh_by_products(tile: Tile, n_sites: int, kernel: Kernel, norms: Floats) -> None:
    """The same for a Gaussian, with |q - s|**2 as |q|**2 + |s|**2 - 2 q.s, in half the steps.

    Ten digits of each weight are plenty, since far sites are skipped at eight.
    """
    queries, sites, weights = tile.query_offsets, tile.site_offsets, tile.weights
    n_axes, last = len(sites), len(sites) - 1
    for site in range(0, n_sites, LANES):
        norm = splat(0.0)
        for axis in range(n_axes):
            norm += load(sites, (axis, site)) * load(sites, (axis, site))
        store(norms, site, norm)
    for lane in range(0, TILE, LANES):
        scale = load(tile.inverse_squared_widths, lane) * log2_per_square(kernel)
        own = 0.0 - load(tile.nearest, lane)
        for axis in range(n_axes):
            own += load(queries, (axis, lane)) * load(queries, (axis, lane))
        own, twice = own * scale, -2.0 * scale
        for axis in range(0, n_axes, 4):
            first = twice * load(queries, (axis, lane))
            second = twice * load(queries, (min(axis + 1, last), lane))
            third = twice * load(queries, (min(axis + 2, last), lane))
            fourth = twice * load(queries, (min(axis + 3, last), lane))
            for site in range(n_sites):
                power = load(weights, (site, lane)) if axis > 0 else own + scale * norms[site]
                power += first * sites[axis, site]
                if axis + 1 <= last:
                    power += second * sites[axis + 1, site]
                if axis + 2 <= last:
                    power += third * sites[axis + 2, site]
                if axis + 3 <= last:
                    power += fourth * sites[axis + 3, site]
                store(weights, (site, lane), power)
        for site in range(n_sites):
            store(weights, (site, lane), exp2(load(weights, (site, lane)), EXP2_TO_10_DIGITS))
