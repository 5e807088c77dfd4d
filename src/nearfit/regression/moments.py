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
)
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    HAS_WIDE_REGISTERS,
    WIDTH,
    Lanes,
    aligned,
    load,
    splat,
    store,
)

TILE = 2 * WIDTH
CHUNK = 96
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


@jit(inner=True)
def n_sums(basis: Basis, loads: Floats) -> int:
    """How many sums each query needs."""
    return len(basis.parents) + (len(loads) - 1) * len(basis.degrees)


@jit(inner=True, allocates=True)
def empty_moments(basis: Basis, loads: Floats, windows: Windows) -> Moments:
    """Room for an engine's answer."""
    n, n_axes = windows.points.shape
    offsets = n_sums(basis, loads)
    units = offsets + n_axes
    memory = np.empty((units + 2 + basis.degrees[-1], n + TILE))
    return Moments(memory[:offsets], memory[offsets:units], memory[units], memory[units + 1 :])


@jit(inner=True, allocates=True)
def no_moments() -> Moments:
    """What stands for the moments under the squared kernel when no variance is wanted."""
    nothing = np.empty((1, 0))
    return Moments(nothing[:0], nothing, nothing[0], nothing)


@jit(inner=True, allocates=True)
def make_tile(moments: Moments) -> Tile:
    n_axes = len(moments.offsets)
    n_features = (len(moments.sums) + _AT_ONCE - 1) // _AT_ONCE * _AT_ONCE
    features = aligned(n_features, CHUNK + TILE)
    for feature in range(len(moments.sums), n_features):
        for row in range(0, CHUNK + TILE, WIDTH):
            store(features, (feature, row), 0.0)
    return Tile(
        aligned(n_features, TILE),
        aligned(n_axes + 2, TILE),
        np.empty(n_axes),
        np.zeros((2, n_axes)),
        aligned(n_axes, CHUNK + TILE),
        features,
        aligned(CHUNK + WIDTH, TILE),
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
def load_row(basis: Basis, kind: int) -> int:
    """The feature that holds a kind of load: the weight, or a weighted response."""
    return len(basis.parents) + (kind - 1) * len(basis.degrees) if kind else 0


@jit(inner=True)
def add_rows(tile: Tile, basis: Basis, n_loads: int, n: int) -> None:
    """Add `n` rows to the sums, once their offsets, loads and weights are in the tile."""
    features = tile.features
    for kind in range(n_loads):
        first = load_row(basis, kind)
        for monomial in range(1, len(basis.degrees) if kind else len(basis.parents)):
            parent, axis = first + basis.parents[monomial], basis.axes[monomial]
            for i in range(0, n, WIDTH):
                product = load(features, (parent, i)) * load(tile.offsets, (axis, i))
                store(features, (first + monomial, i), product)
    _add_products(tile.weights, features, n, tile.sums)


@jit(inner=True)
def _add_products(weights: Floats, features: Floats, n: int, sums: Floats) -> None:
    """A small matrix product, with as many running sums as the registers hold."""
    for f in range(0, len(sums), _AT_ONCE):
        for lane in range(0, WIDTH if HAS_WIDE_REGISTERS else TILE, WIDTH):
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = splat(0.0)
            for row in range(n):
                a, b = load(weights, (row, lane)), load(weights, (row, WIDTH))
                f0, f1, f2 = features[f, row], features[f + 1, row], features[f + 2, row]
                f3, f4 = features[f + 3, row], features[f + 4, row]
                a0, a1, a2, a3 = a0 + a * f0, a1 + a * f1, a2 + a * f2, a3 + a * f3
                b0, b1, b2, b3 = b0 + b * f0, b1 + b * f1, b2 + b * f2, b3 + b * f3
                a4, b4 = a4 + a * f4, b4 + b * f4
            for i, found in enumerate((a0, a1, a2, a3, a4)):
                add_to(sums, f + i, lane, found)
            if HAS_WIDE_REGISTERS:
                for i, found in enumerate((b0, b1, b2, b3, b4)):
                    add_to(sums, f + i, WIDTH, found)


@jit(inner=True)
def add_to(sums: Floats, feature: int, lane: int, values: Lanes) -> None:
    """Add to one of a tile's sums, for the eight queries from `lane` on."""
    store(sums, (feature, lane), load(sums, (feature, lane)) + values)
