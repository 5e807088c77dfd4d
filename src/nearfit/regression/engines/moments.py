"""The weighted moments that determine a local least-squares fit, and the tiles that sum them.

An engine's whole job is to fill a `Moments`; `solver` turns those into fits. Engines work on a
*tile* of nearby queries at a time. These share an *anchor*, a point near them all that offsets are
measured from, so they share each row's monomials too and differ only in their kernel weights.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.engines.basis import Basis
from nearfit.regression.neighborhoods.kernels import GAUSSIANS_PER_WINDOW, Kernel, inverse_square
from nearfit.regression.neighborhoods.windows import Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import HAS_WIDE_REGISTERS, LANES, Lanes, aligned, load, splat, store

TILE = 2 * LANES
"""The most queries in a tile."""
CHUNK = 96
"""The most sites that are added to a tile's sums at once."""
_SUMS_AT_ONCE = 5
# A tile's side, in window widths. Sums about a farther anchor would lose too many digits.
_MAX_SIDE = 3.0


class Summation(NamedTuple):
    """What an engine is asked to sum."""

    totals: Floats
    """The sites' weights and weighted responses, from `Sites.totals`."""
    basis: Basis
    kernel: Kernel
    squared_reach: float
    """Sites beyond this squared distance, in window widths, may be skipped."""
    min_pivot: float
    """The least pivot that is still accurate when they are."""


class Moments(NamedTuple):
    """Sums about an anchor near each query. Queries run along the last axis, padded by a tile."""

    sums: Floats
    """Weight times each monomial; then for each response, weighted response times each term."""
    offsets: Floats
    """Each query's offset from its anchor, in `units`."""
    units: Floats
    min_pivots: Floats
    """For each degree, the least pivot that these sums are accurate enough to resolve."""


class Tile(NamedTuple):
    """Working memory for one tile, small enough to stay in the first-level cache."""

    anchor: Floats
    query_offsets: Floats
    inverse_squared_widths: Floats
    nearest: Floats
    site_offsets: Floats
    summands: Floats
    """What each site of a chunk adds to each of the `sums`, before its kernel weight."""
    weights: Floats
    """The kernel weights, with a row for each site of a chunk and a lane for each query."""
    sums: Floats
    min_pivots: Floats


def count_sums(basis: Basis, totals: Floats) -> int:
    """How many sums each query needs."""
    return len(basis.parents) + (len(totals) - 1) * len(basis.degrees)


def empty_moments(summation: Summation, windows: Windows) -> Moments:
    """Room for an engine's answer."""
    n_queries, n_axes = windows.points.shape
    n_sums = count_sums(summation.basis, summation.totals)
    units_row = n_sums + n_axes
    memory = np.empty((units_row + 2 + summation.basis.degree, n_queries + TILE))
    sums, offsets = memory[:n_sums], memory[n_sums:units_row]
    return Moments(sums, offsets, memory[units_row], memory[units_row + 1 :])


NO_MOMENTS = Moments(np.empty((0, 0)), np.empty((0, 0)), np.empty(0), np.empty((0, 0)))
"""What stands for the moments under the squared kernel when no variance is wanted."""


@jit(inner=True, allocates=True)
def make_tile(moments: Moments) -> Tile:
    """A tile that can fill `moments`."""
    n_axes = len(moments.offsets)
    n_sums = (len(moments.sums) + _SUMS_AT_ONCE - 1) // _SUMS_AT_ONCE * _SUMS_AT_ONCE
    summands = aligned(n_sums, CHUNK + TILE)
    for spare in range(len(moments.sums), n_sums):
        for site in range(0, CHUNK + TILE, LANES):
            store(summands, (spare, site), 0.0)
    return Tile(
        anchor=np.empty(n_axes),
        query_offsets=aligned(n_axes, TILE),
        inverse_squared_widths=np.empty(TILE),
        nearest=np.empty(TILE),
        site_offsets=aligned(n_axes, CHUNK + TILE),
        summands=summands,
        weights=aligned(CHUNK + LANES, TILE),
        sums=aligned(n_sums, TILE),
        min_pivots=np.empty(len(moments.min_pivots)),
    )


@jit(inner=True)
def end_of_tile(windows: Windows, start: int, kernel: Kernel) -> int:
    """Take queries up to the end of their leaf, while they lie close to the first."""
    centers, widths = windows.centers, windows.widths
    side = _MAX_SIDE * (GAUSSIANS_PER_WINDOW if kernel.is_gaussian else 1.0)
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


@jit(inner=True, inline=True)
def begin_tile(
    tile: Tile, windows: Windows, start: int, stop: int, unit: float, min_pivot: float
) -> None:
    """Clear the sums and load queries `start` to `stop`. Spare lanes repeat the last query."""
    scale, last = 1.0 / unit, stop - 1
    for axis in range(len(tile.anchor)):
        for lane in range(TILE):
            query = np.uint64(start + lane if start + lane < last else last)
            offset = windows.points[query, axis] - tile.anchor[axis]
            tile.query_offsets[axis, lane] = offset * scale
    for lane in range(TILE):
        query = np.uint64(start + lane if start + lane < last else last)
        tile.inverse_squared_widths[lane] = windows.widths[query]
        tile.nearest[lane] = windows.nearest[query] * (scale * scale)
    for lane in range(0, TILE, LANES):
        widths = load(tile.inverse_squared_widths, lane) * scale
        store(tile.inverse_squared_widths, lane, inverse_square(widths))
    for row in range(len(tile.sums)):
        store(tile.sums, (row, 0), 0.0)
        store(tile.sums, (row, LANES), 0.0)
    for degree in range(len(tile.min_pivots)):
        tile.min_pivots[degree] = min_pivot


@jit(inner=True, inline=True)
def end_tile(tile: Tile, moments: Moments, start: int, unit: float) -> None:
    """Copy the tile out. Its spare lanes are overwritten by the next tile."""
    for lane in range(0, TILE, LANES):
        for row in range(len(moments.sums)):
            store(moments.sums, (row, start + lane), load(tile.sums, (row, lane)))
        for axis in range(len(moments.offsets)):
            store(moments.offsets, (axis, start + lane), load(tile.query_offsets, (axis, lane)))
        for degree in range(len(tile.min_pivots)):
            store(moments.min_pivots, (degree, start + lane), tile.min_pivots[degree])
        store(moments.units, start + lane, unit)


@jit(inner=True)
def first_sum(basis: Basis, kind: int) -> int:
    """Where the sums of a row of the totals begin. The first of them has the monomial 1."""
    return len(basis.parents) + (kind - 1) * len(basis.degrees) if kind > 0 else 0


@jit(inner=True, inline=True)
def add_chunk(tile: Tile, basis: Basis, n_kinds: int, n_sites: int) -> None:
    """Add a chunk of sites to the sums, once their offsets, totals and weights are in the tile."""
    summands = tile.summands
    for kind in range(n_kinds):
        first = first_sum(basis, kind)
        for monomial in range(1, len(basis.degrees) if kind > 0 else len(basis.parents)):
            parent, axis = first + basis.parents[monomial], basis.axes[monomial]
            for site in range(0, n_sites, LANES):
                product = load(summands, (parent, site)) * load(tile.site_offsets, (axis, site))
                store(summands, (first + monomial, site), product)
    _add_products(tile.weights, summands, n_sites, tile.sums)


@jit(inner=True)
def _add_products(weights: Floats, summands: Floats, n_sites: int, sums: Floats) -> None:
    """``sums += summands @ weights``, with as many running sums as the registers hold.

    The `a` sums serve one half of the tile. The `b` sums serve the other half in the same pass if
    the registers are wide, and are compiled away if they are not.
    """
    for row in range(0, len(sums), _SUMS_AT_ONCE):
        for lane in range(0, LANES if HAS_WIDE_REGISTERS else TILE, LANES):
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = splat(0.0)
            for site in range(n_sites):
                a, b = load(weights, (site, lane)), load(weights, (site, LANES))
                s0, s1, s2 = summands[row, site], summands[row + 1, site], summands[row + 2, site]
                s3, s4 = summands[row + 3, site], summands[row + 4, site]
                a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
                b0, b1, b2, b3 = b0 + b * s0, b1 + b * s1, b2 + b * s2, b3 + b * s3
                a4, b4 = a4 + a * s4, b4 + b * s4
            for i, found in enumerate((a0, a1, a2, a3, a4)):
                add_to(sums, row + i, lane, found)
            if HAS_WIDE_REGISTERS:
                for i, found in enumerate((b0, b1, b2, b3, b4)):
                    add_to(sums, row + i, LANES, found)


@jit(inner=True)
def add_to(sums: Floats, row: int, lane: int, values: Lanes) -> None:
    """Add to one of a tile's sums, for the eight queries from `lane` on."""
    store(sums, (row, lane), load(sums, (row, lane)) + values)
