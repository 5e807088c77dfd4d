"""Weighted moments, and the loop that adds rows to them for a tile of nearby queries.

An engine's whole job is to fill a `Moments`; `solver` turns those into fits.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.basis import Basis
from nearfit.regression.weights import Kernel, inverse_square, weigh
from nearfit.regression.windows import Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH, aligned, load, splat, store

TILE = 2 * WIDTH
_CHUNK = 64
_AT_ONCE = 4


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
    offsets: Floats
    features: Floats
    weights: Floats


def n_sums(basis: Basis, loads: Floats) -> int:
    """How many sums each query needs."""
    return len(basis.parents) + (len(loads) - 1) * len(basis.degrees)


def empty_moments(basis: Basis, loads: Floats, windows: Windows) -> Moments:
    """Room for an engine's answer."""
    n, n_axes = windows.points.shape
    return Moments(
        np.empty((n_sums(basis, loads), n + TILE)),
        np.empty((n_axes, n + TILE)),
        np.empty(n + TILE),
        np.empty((basis.degree + 1, n + TILE)),
    )


@jit(inner=True)
def make_tile(moments: Moments) -> Tile:
    n_axes = len(moments.offsets)
    n_features = (len(moments.sums) + _AT_ONCE - 1) // _AT_ONCE * _AT_ONCE
    features = aligned(n_features, _CHUNK + WIDTH)
    for feature in range(len(moments.sums), n_features):
        for row in range(0, _CHUNK, WIDTH):
            store(features, (feature, row), 0.0)
    return Tile(
        aligned(n_features, TILE),
        aligned(n_axes + 2, TILE),
        np.empty(n_axes),
        aligned(n_axes, _CHUNK + WIDTH),
        features,
        aligned(_CHUNK, TILE),
    )


@jit(inner=True)
def begin_tile(tile: Tile, windows: Windows, start: int, stop: int, unit: float) -> None:
    """Clear the sums and load queries `start` to `stop`. Spare lanes repeat the last query."""
    n_axes, scale = len(tile.anchor), 1.0 / unit
    for lane in range(TILE):
        query = start + lane if start + lane < stop else stop - 1
        for axis in range(n_axes):
            tile.queries[axis, lane] = (windows.points[query, axis] - tile.anchor[axis]) * scale
        tile.queries[n_axes, lane] = inverse_square(windows.widths[query] * scale)
        tile.queries[n_axes + 1, lane] = windows.nearest[query] * scale * scale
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
) -> None:
    """Add the given runs of sites to the tile's sums, a chunk at a time."""
    offsets, features, scale = tile.offsets, tile.features, 1.0 / unit
    n_monomials, n_low = len(basis.parents), len(basis.degrees)
    run, done = 0, 0
    while run < len(runs):
        n = 0
        while run < len(runs) and n < _CHUNK:
            start = runs[run, 0] + done
            size = runs[run, 1] - start if runs[run, 1] - start < _CHUNK - n else _CHUNK - n
            for i in range(0, size, WIDTH):
                for axis in range(len(offsets)):
                    offset = load(columns, (axis, start + i)) - tile.anchor[axis]
                    store(offsets, (axis, n + i), offset * scale)
                for kind in range(len(loads)):
                    first = n_monomials + (kind - 1) * n_low if kind else 0
                    store(features, (first, n + i), load(loads, (kind, start + i)))
            n, done = n + size, done + size
            if start + size == runs[run, 1]:
                run, done = run + 1, 0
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
    n_axes = len(offsets)
    inverse_a, inverse_b = load(queries, (n_axes, 0)), load(queries, (n_axes, WIDTH))
    start_a, start_b = (
        0.0 - load(queries, (n_axes + 1, 0)),
        0.0 - load(queries, (n_axes + 1, WIDTH)),
    )
    for row in range(n):
        store(weights, (row, 0), start_a)
        store(weights, (row, WIDTH), start_b)
    for axis in range(n_axes):
        query_a, query_b = load(queries, (axis, 0)), load(queries, (axis, WIDTH))
        for row in range(n):
            a, b = query_a - offsets[axis, row], query_b - offsets[axis, row]
            store(weights, (row, 0), load(weights, (row, 0)) + a * a)
            store(weights, (row, WIDTH), load(weights, (row, WIDTH)) + b * b)
    for row in range(n):
        store(weights, (row, 0), weigh(kernel, load(weights, (row, 0)) * inverse_a))
        store(weights, (row, WIDTH), weigh(kernel, load(weights, (row, WIDTH)) * inverse_b))


@jit(inner=True)
def _add_products(weights: Floats, features: Floats, n: int, sums: Floats) -> None:
    """A small matrix product. Eight running sums keep the multiply-add units busy."""
    for f in range(0, len(sums), _AT_ONCE):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
        for row in range(n):
            a, b = load(weights, (row, 0)), load(weights, (row, WIDTH))
            f0, f1 = features[f, row], features[f + 1, row]
            f2, f3 = features[f + 2, row], features[f + 3, row]
            a0, a1, a2, a3 = a0 + a * f0, a1 + a * f1, a2 + a * f2, a3 + a * f3
            b0, b1, b2, b3 = b0 + b * f0, b1 + b * f1, b2 + b * f2, b3 + b * f3
        store(sums, (f, 0), load(sums, (f, 0)) + a0)
        store(sums, (f + 1, 0), load(sums, (f + 1, 0)) + a1)
        store(sums, (f + 2, 0), load(sums, (f + 2, 0)) + a2)
        store(sums, (f + 3, 0), load(sums, (f + 3, 0)) + a3)
        store(sums, (f, WIDTH), load(sums, (f, WIDTH)) + b0)
        store(sums, (f + 1, WIDTH), load(sums, (f + 1, WIDTH)) + b1)
        store(sums, (f + 2, WIDTH), load(sums, (f + 2, WIDTH)) + b2)
        store(sums, (f + 3, WIDTH), load(sums, (f + 3, WIDTH)) + b3)
