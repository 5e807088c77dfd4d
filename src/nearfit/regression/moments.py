"""Weighted moments, and the loop that adds rows to them for a tile of nearby queries.

An engine's whole job is to fill a `Moments`; `solver` turns those into fits.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.basis import Basis
from nearfit.regression.weights import (
    GAUSSIANS_PER_WINDOW,
    Kernel,
    inverse_square,
    weigh,
    weigh_compactly,
)
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    WIDTH,
    Lanes,
    aligned,
    count_less,
    load,
    maximum,
    pack,
    splat,
    sqrt,
    store,
    where_less,
)

TILE = 2 * WIDTH
_CHUNK = 96
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float64)
_AT_ONCE = 5
# A tile's side, in window widths. Sums about a farther anchor would lose too many digits.
_MAX_SIDE = 3.0


class Moments(NamedTuple):
    """Sums about an anchor near each query. Queries run along the last axis, padded by a tile."""

    sums: Floats
    """Weight times each monomial; then for each response, weighted response times each term."""
    offsets: Floats
    """Each query's offset from its anchor, in `units`."""
    units: Floats
    floors: Floats
    """For each degree, the least spread that these sums are accurate enough to resolve."""


class Tile(NamedTuple):
    """Working memory for one tile, small enough to stay in the first-level cache."""

    sums: Floats
    queries: Floats
    """The queries' offsets by axis, then their inverse squared widths, then their `nearest`."""
    anchor: Floats
    box: Floats
    """The lower and upper corner of the queries."""
    offsets: Floats
    features: Floats
    weights: Floats


def n_sums(basis: Basis, loads: Floats) -> int:
    """How many sums each query needs."""
    return len(basis.parents) + (len(loads) - 1) * len(basis.degrees)


def empty_moments(basis: Basis, loads: Floats, windows: Windows) -> Moments:
    """Room for an engine's answer."""
    n, n_axes = windows.points.shape
    offsets = n_sums(basis, loads)
    units = offsets + n_axes
    memory = np.empty((units + 2 + basis.degree, n + TILE))
    return Moments(memory[:offsets], memory[offsets:units], memory[units], memory[units + 1 :])


@jit(inner=True, allocates=True)
def make_tile(moments: Moments) -> Tile:
    n_axes = len(moments.offsets)
    n_features = (len(moments.sums) + _AT_ONCE - 1) // _AT_ONCE * _AT_ONCE
    features = aligned(n_features, _CHUNK + TILE)
    for feature in range(len(moments.sums), n_features):
        for row in range(0, _CHUNK + TILE, WIDTH):
            store(features, (feature, row), 0.0)
    return Tile(
        aligned(n_features, TILE),
        aligned(n_axes + 2, TILE),
        np.empty(n_axes),
        np.zeros((2, n_axes)),
        aligned(n_axes, _CHUNK + TILE),
        features,
        aligned(_CHUNK + WIDTH, TILE),
    )


@jit(inner=True)
def end_of_tile(windows: Windows, start: int, kernel: Kernel) -> int:
    """Take queries up to the end of their leaf, while they lie close to the first."""
    centers, widths = windows.centers, windows.widths
    side = _MAX_SIDE * (GAUSSIANS_PER_WINDOW if kernel.inner == 0 else 1.0)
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
def begin_tile(tile: Tile, windows: Windows, start: int, stop: int, unit: float) -> None:
    """Clear the sums and load queries `start` to `stop`. Spare lanes repeat the last query."""
    n_axes, scale = len(tile.anchor), 1.0 / unit
    queries, last = tile.queries, stop - 1
    for axis in range(n_axes + 2):
        for lane in range(TILE):
            query = np.uint64(start + lane if start + lane < last else last)
            if axis < n_axes:
                queries[axis, lane] = (windows.points[query, axis] - tile.anchor[axis]) * scale
            else:
                queries[axis, lane] = (windows.nearest if axis > n_axes else windows.widths)[query]
    for lane in range(0, TILE, WIDTH):
        store(queries, (n_axes, lane), inverse_square(load(queries, (n_axes, lane)) * scale))
        store(queries, (n_axes + 1, lane), load(queries, (n_axes + 1, lane)) * (scale * scale))
    for feature in range(len(tile.sums)):
        store(tile.sums, (feature, 0), 0.0)
        store(tile.sums, (feature, WIDTH), 0.0)


@jit(inner=True)
def end_tile(tile: Tile, moments: Moments, start: int, unit: float, floors: Floats) -> None:
    """Copy the tile out. Its spare lanes are overwritten by the next tile."""
    for lane in range(0, TILE, WIDTH):
        for feature in range(len(moments.sums)):
            store(moments.sums, (feature, start + lane), load(tile.sums, (feature, lane)))
        for axis in range(len(moments.offsets)):
            store(moments.offsets, (axis, start + lane), load(tile.queries, (axis, lane)))
        for degree in range(len(floors)):
            store(moments.floors, (degree, start + lane), floors[degree])
        store(moments.units, start + lane, unit)


@jit(inner=True)
def add_rows(
    tile: Tile,
    columns: Floats,
    loads: Floats,
    runs: Ints,
    basis: Basis,
    kernel: Kernel,
    unit: float,
    reach: float,
) -> None:
    """Add runs of sites to the sums, less those beyond a squared distance `reach` of the box."""
    offsets, features, scale = tile.offsets, tile.features, 1.0 / unit
    n_monomials, n_low = len(basis.parents), len(basis.degrees)
    run, done, culls = 0, 0, reach < np.inf
    while run < len(runs):
        n = 0
        while run < len(runs) and n < _CHUNK:
            row, stop = runs[run, 0] + done, runs[run, 1]
            gaps = where_less(load(_LANE_NUMBERS, 0), stop - row, 0.0, np.inf)
            for axis in range(len(offsets) * culls):
                x = load(columns, (axis, row))
                gap = maximum(maximum(tile.box[0, axis] - x, x - tile.box[1, axis]), 0.0)
                gaps += gap * gap
            for axis in range(len(offsets)):
                offset = (load(columns, (axis, row)) - tile.anchor[axis]) * scale
                store(offsets, (axis, n), pack(offset, gaps, reach) if culls else offset)
            for kind in range(len(loads)):
                first, own = (
                    n_monomials + (kind - 1) * n_low if kind else 0,
                    load(loads, (kind, row)),
                )
                store(features, (first, n), pack(own, gaps, reach) if culls else own)
            n += count_less(gaps, reach) if culls else WIDTH if stop - row > WIDTH else stop - row
            run, done = (run, done + WIDTH) if row + WIDTH < stop else (run + 1, 0)
        _weigh_rows(tile.queries, offsets, n, kernel, tile.weights)
        for kind in range(len(loads)):
            first = n_monomials + (kind - 1) * n_low if kind else 0
            for monomial in range(1, n_low if kind else n_monomials):
                parent, axis = first + basis.parents[monomial], basis.axes[monomial]
                for i in range(0, n, WIDTH):
                    product = load(features, (parent, i)) * load(offsets, (axis, i))
                    store(features, (first + monomial, i), product)
        _add_products(tile.weights, features, n, tile.sums)


@jit(inner=True)
def _weigh_rows(queries: Floats, offsets: Floats, n: int, kernel: Kernel, weights: Floats) -> None:
    """Fill `weights` with a row for each site and a lane for each query."""
    last = len(offsets) - 1
    for lane in range(0, TILE, WIDTH):
        query, inverse = load(queries, (last, lane)), load(queries, (last + 1, lane))
        if last == 0 and kernel.inner != 0:
            # On a line, distances need no square root.
            scale = sqrt(inverse)
            for row in range(n):
                offset = (query - offsets[0, row]) * scale
                store(weights, (row, lane), weigh_compactly(kernel, maximum(offset, 0.0 - offset)))
            continue
        # Three axes a pass cover most data in one.
        start = 0.0 - load(queries, (last + 2, lane))
        for axis in range(0, last + 1, 3):
            j, k = axis + 1 if axis < last else axis, axis + 2 if axis + 1 < last else axis
            x, y, z = (
                load(queries, (axis, lane)),
                load(queries, (j, lane)),
                load(queries, (k, lane)),
            )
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


@jit(inner=True)
def _add_products(weights: Floats, features: Floats, n: int, sums: Floats) -> None:
    """A small matrix product. Ten running sums keep the multiply-add units busy."""
    for f in range(0, len(sums), _AT_ONCE):
        a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = splat(0.0)
        for row in range(n):
            a, b = load(weights, (row, 0)), load(weights, (row, WIDTH))
            f0, f1, f2 = features[f, row], features[f + 1, row], features[f + 2, row]
            f3, f4 = features[f + 3, row], features[f + 4, row]
            a0, a1, a2, a3, a4 = a0 + a * f0, a1 + a * f1, a2 + a * f2, a3 + a * f3, a4 + a * f4
            b0, b1, b2, b3, b4 = b0 + b * f0, b1 + b * f1, b2 + b * f2, b3 + b * f3, b4 + b * f4
        add_to(sums, f, a0, b0)
        add_to(sums, f + 1, a1, b1)
        add_to(sums, f + 2, a2, b2)
        add_to(sums, f + 3, a3, b3)
        add_to(sums, f + 4, a4, b4)


@jit(inner=True)
def add_to(sums: Floats, feature: int, a: Lanes, b: Lanes) -> None:
    """Add to one of a tile's sums, in both of its halves."""
    store(sums, (feature, 0), load(sums, (feature, 0)) + a)
    store(sums, (feature, WIDTH), load(sums, (feature, WIDTH)) + b)
