"""The engine for one axis, exact and linear in the rows.

It serves compact kernels of any width and the Gaussian with a bandwidth. `direct` serves the rest.

Derivation
----------
Measure sites and queries from an anchor, as t and q, in units of about one window. A fit needs the
moments ``m_j(q) = sum_i K(t_i, q) v_i t_i**j``, where v is a site's weight or weighted response.
If the kernel is a series in t, ``K(t, q) = sum_k c_k(q) t**k``, then

    m_j(q) = sum_k c_k(q) P_(j+k),    where    P_r = sum_i v_i t_i**r.

The power sums P do not depend on the query. So a *stretch* of queries that share an anchor pays
once for the sites, and then only for a short sum at each query.

A Gaussian factors as ``exp(-t**2 / 2) exp(-q**2 / 2) exp(q t)``. The first factor joins v, and the
Taylor series of the last gives ``c_k(q) = exp(-q**2 / 2) q**k / k!``. A stretch is one bandwidth
long, so that ``|q| <= 1/2`` and 25 terms reach the last digit. One set of sums serves the stretch.

A compact kernel ``(1 - |u|**a)**b``, with ``u = (t - q) / h``, is a polynomial of degree ab in t on
each side of the query, but only inside the window. So the sites of a tile are cut into five runs:

    | left edge | left interior | middle | right interior | right edge |

The two *interiors* lie inside every window of the tile and on one side of all its queries, and go
through power sums. The other three runs are short, and are weighed site by site. In very long
windows the edges weigh less than rounding, and are skipped.

Both ends of an interior move right from tile to tile. Sliding its sums by subtraction would let one
wild value spoil all later fits. But a stretch is shorter than half a window, so on each side some
site lies in the interiors of all its tiles. Sums grow outwards from that *shared site*, once to the
left and once to the right, and each interior is the sum of one partial sum from each pass. Nothing
is subtracted, and a value leaves no trace outside its own windows.

A stretch costs one window of sites, and each site is in a few stretches, so the time is linear.
"""

import math
from typing import NamedTuple

import numpy as np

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
from nearfit.regression.engines.power_sums import (
    Expansion,
    Scratch,
    add_compact_moments,
    add_gaussian_moments,
    add_powers,
    clear,
    count_powers,
    make_scratch,
)
from nearfit.regression.neighborhoods.kernels import Kernel, weigh_compactly
from nearfit.regression.neighborhoods.windows import Width, Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    LANES,
    absolute,
    aligned,
    load,
    splat,
    sqrt,
    store,
    total,
    where_less,
)

# The length of a stretch, in window widths.
_COMPACT_STRETCH, _GAUSSIAN_STRETCH = 0.48, 1.0
# A window with fewer sites than this is quicker to weigh site by site.
_SMALL_WINDOW = 100
# By degree, the share of the highest power sum that may be skipped. Higher terms have less pivot.
_NEGLIGIBLE = (1e-12, 1e-12, 1e-14, 1e-15)


class _Stretch(NamedTuple):
    """Queries `start` to `stop`, in tiles of `tile_size`."""

    start: int
    stop: int
    tile_size: int


class _Cuts(NamedTuple):
    """For each tile of a stretch, the site at which each of its runs begins, and their end."""

    left_edge: Ints
    left_interior: Ints
    middle: Ints
    right_interior: Ints
    right_edge: Ints
    end: Ints


class _Interiors(NamedTuple):
    """The power sums of each tile's two interiors, and room for the running sums."""

    sums: Floats
    """Two rows for each tile: its left interior's, then its right one's."""
    running: Floats


def has_series(kernel: Kernel, width: Width) -> bool:
    """Whether this engine can sum windows of such a kernel and width."""
    return width.kind == "bandwidth" or not kernel.is_gaussian


def sum_by_series(line: Floats, windows: Windows, summation: Summation, moments: Moments) -> None:
    """Fill `moments` for sorted queries. `line` holds the sites, padded with infinities."""
    engine = _sum_gaussian if summation.kernel.is_gaussian else _sum_compact
    engine(line, windows, summation, moments)


@jit
def _sum_gaussian(line: Floats, windows: Windows, summation: Summation, moments: Moments) -> None:
    tile, scratch = make_tile(moments), make_scratch()
    power_sums = aligned(1, len(summation.totals) * count_powers(summation))[0]
    start = 0
    while start < len(windows.points):
        stop = _end_of_stretch(windows, start, _GAUSSIAN_STRETCH)
        expansion = _expand_about(windows, start, stop, tile)
        radius = (math.sqrt(summation.squared_reach) + 0.5 * _GAUSSIAN_STRETCH) * expansion.unit
        first = _seek(line, 0, expansion.anchor - radius)
        run = (first, _seek(line, first, expansion.anchor + radius))
        clear(power_sums)
        add_powers(line, run, summation, expansion, power_sums, scratch)
        for query in range(start, stop, TILE):
            begin_tile(tile, windows, query, stop, expansion.unit, summation.min_pivot)
            add_gaussian_moments(tile, power_sums, summation, scratch.series)
            end_tile(tile, moments, query, expansion.unit)
        start = stop


@jit
def _sum_compact(line: Floats, windows: Windows, summation: Summation, moments: Moments) -> None:
    queries, tile, scratch = windows.points, make_tile(moments), make_scratch()
    # Between sparse queries lie many sites, which a lone query's tile need not weigh one by one.
    first = _seek(line, 0, queries[0, 0])
    n_between = _seek(line, first, queries[-1, 0]) - first
    tile_size = 1 if n_between > 2 * TILE * len(queries) else TILE
    most_tiles = len(queries) // tile_size + 1
    n_sums = len(summation.totals) * count_powers(summation)
    room = np.empty((6, most_tiles), np.int64)
    cuts = _Cuts(room[0], room[1], room[2], room[3], room[4], room[5])
    interiors = _Interiors(aligned(2 * most_tiles, n_sums), np.empty(n_sums))
    by_parity = aligned(2, n_sums)
    runs = np.empty((3, 2), np.int64)
    start = 0
    while start < len(queries):
        stop = _end_of_stretch(windows, start, _COMPACT_STRETCH)
        has_interiors = stop - start >= 2 * TILE or not _is_small(line, windows, start)
        if not has_interiors:
            stop = end_of_tile(windows, start, summation.kernel)
        stretch = _Stretch(start, stop, tile_size if has_interiors else TILE)
        expansion = _expand_about(windows, start, stop, tile)
        n_tiles = _cut_windows(line, windows, stretch, cuts)
        if has_interiors:
            _sum_interiors(line, cuts, n_tiles, summation, expansion, interiors, scratch)
        for i in range(n_tiles):
            query = start + i * stretch.tile_size
            begin_tile(tile, windows, query, stop, expansion.unit, summation.min_pivot)
            if has_interiors:
                _combine_sides(interiors.sums, i, by_parity)
                add_compact_moments(tile, by_parity, summation)
            n_runs = _list_other_runs(cuts, i, has_interiors, runs)
            if has_interiors and _are_edges_negligible(tile, runs, summation, by_parity[0]):
                n_runs = 1
            _add_site_by_site(tile, line, runs[:n_runs], summation, expansion)
            end_tile(tile, moments, query, expansion.unit)
        start = stop


@jit(inner=True)
def _end_of_stretch(windows: Windows, start: int, length_in_widths: float) -> int:
    queries, length = windows.points, windows.widths[start] * length_in_widths
    stop = start + 1
    while stop + TILE < len(queries) and queries[stop + TILE, 0] - queries[start, 0] <= length:
        stop += TILE
    while stop < len(queries) and queries[stop, 0] - queries[start, 0] <= length:
        stop += 1
    return stop


@jit(inner=True)
def _expand_about(windows: Windows, start: int, stop: int, tile: Tile) -> Expansion:
    """Anchor the tile in the middle of a stretch."""
    tile.anchor[0] = 0.5 * (windows.points[start, 0] + windows.points[stop - 1, 0])
    return Expansion(tile.anchor[0], windows.widths[start] if windows.widths[start] > 0 else 1.0)


@jit(inner=True)
def _is_small(line: Floats, windows: Windows, query: int) -> bool:
    x, width = windows.points[query, 0], windows.widths[query]
    beyond = _seek(line, 0, x - width) + _SMALL_WINDOW
    return beyond >= len(line) or line[beyond] > x + width


@jit(inner=True)
def _seek(line: Floats, start: int, value: float) -> int:
    """The first site from `start` on that is at least `value`, found in growing strides."""
    n_sites, stride = len(line) - TILE, TILE
    while start + stride <= n_sites and line[start + stride - 1] < value:
        start += stride
        stride *= 2
    while stride > TILE:
        stride //= 2
        probe = start + stride if start + stride <= n_sites else n_sites + 1
        start += stride if line[probe - 1] < value else 0
    before = where_less(load(line, start), value, 1.0, 0.0)
    return start + int(total(before + where_less(load(line, start + LANES), value, 1.0, 0.0)))


@jit(inner=True)
def _cut_windows(line: Floats, windows: Windows, stretch: _Stretch, cuts: _Cuts) -> int:
    """Cut the sites of each tile into its five runs, and return the number of tiles."""
    start, stop, size = stretch
    n_tiles = (stop - start + size - 1) // size
    for i in range(n_tiles):
        first = start + i * size
        last = first + size - 1 if first + size <= stop else stop - 1
        low, high = windows.points[first, 0], windows.points[last, 0]
        low_width, high_width = windows.widths[first], windows.widths[last]
        margin = 1e-9 * (low_width + high_width) + 1e-15 * (abs(low) + abs(high)) + 1e-300
        _advance(line, cuts.left_edge, i, low - low_width - margin)
        _advance(line, cuts.left_interior, i, high - high_width + margin)
        _advance(line, cuts.middle, i, low - margin)
        _advance(line, cuts.right_interior, i, high + margin)
        _advance(line, cuts.right_edge, i, low + low_width - margin)
        _advance(line, cuts.end, i, high + high_width + margin)
        # A window of next to no width has no interior.
        if cuts.left_interior[i] > cuts.middle[i]:
            cuts.left_interior[i] = cuts.middle[i]
        if cuts.right_edge[i] < cuts.right_interior[i]:
            cuts.right_edge[i] = cuts.right_interior[i]
    return n_tiles


@jit(inner=True)
def _advance(line: Floats, cut: Ints, tile: int, value: float) -> None:
    """Both ends of a window move right, so each search starts at the last tile's answer."""
    cut[tile] = _seek(line, cut[tile - 1] if tile > 0 else 0, value)


@jit(inner=True)
def _sum_interiors(
    line: Floats,
    cuts: _Cuts,
    n_tiles: int,
    summation: Summation,
    expansion: Expansion,
    interiors: _Interiors,
    scratch: Scratch,
) -> None:
    """Grow each side's sums from its shared site: leftwards, then rightwards."""
    sums, running = interiors
    sides = ((cuts.left_interior, cuts.middle), (cuts.right_interior, cuts.right_edge))
    for side, (begins, ends) in enumerate(sides):
        shared_site = begins[n_tiles - 1]
        for is_rightwards in (False, True):
            clear(running)
            reached = shared_site
            for step in range(n_tiles):
                i = step if is_rightwards else n_tiles - 1 - step
                run = (reached, ends[i]) if is_rightwards else (begins[i], reached)
                add_powers(line, run, summation, expansion, running, scratch)
                reached = ends[i] if is_rightwards else begins[i]
                for power in range(0, len(running), LANES):
                    at = (2 * i + side, power)
                    leftwards = load(sums, at) if is_rightwards else splat(0.0)
                    store(sums, at, leftwards + load(running, power))


@jit(inner=True, inline=True)
def _combine_sides(sums: Floats, tile: int, by_parity: Floats) -> None:
    """An even power of |u| is the same polynomial on both sides, and an odd one changes sign."""
    for power in range(0, sums.shape[1], LANES):
        left, right = load(sums, (2 * tile, power)), load(sums, (2 * tile + 1, power))
        store(by_parity, (0, power), right + left)
        store(by_parity, (1, power), right - left)


@jit(inner=True, inline=True)
def _list_other_runs(cuts: _Cuts, tile: int, has_interiors: bool, runs: Ints) -> int:
    """List the start and stop of the runs outside a tile's interiors, and return their number."""
    if not has_interiors:
        runs[0, 0], runs[0, 1] = cuts.left_edge[tile], cuts.end[tile]
        return 1
    runs[0, 0], runs[0, 1] = cuts.middle[tile], cuts.right_interior[tile]
    runs[1, 0], runs[1, 1] = cuts.left_edge[tile], cuts.left_interior[tile]
    runs[2, 0], runs[2, 1] = cuts.right_edge[tile], cuts.end[tile]
    return 3


@jit(inner=True, inline=True)
def _are_edges_negligible(tile: Tile, runs: Ints, summation: Summation, power_sums: Floats) -> bool:
    """Whether the edges' sites weigh less than the rounding in the interiors' sums.

    That takes windows of 100,000 rows or more, since the kernel falls to zero at their ends.
    """
    kernel, offsets, inverses = summation.kernel, tile.query_offsets, tile.inverse_squared_widths
    # A window's end moves at most twice as far as its query does.
    depth = 2 * (offsets[0, TILE - 1] - offsets[0, 0]) * math.sqrt(inverses[0]) + 1e-8
    site_weight = 0.0
    for edge in (1, 2):
        for site in range(np.uint64(runs[edge, 0]), np.uint64(runs[edge, 1])):
            site_weight += summation.totals[0, site]
    for _ in range(kernel.power):
        site_weight *= kernel.distance_power * depth
    degree = summation.basis.degrees[-1]
    return site_weight < _NEGLIGIBLE[degree] * power_sums[2 * degree]


@jit(inner=True, inline=True)
def _add_site_by_site(
    tile: Tile, line: Floats, runs: Ints, summation: Summation, expansion: Expansion
) -> None:
    """Pack runs of sites into chunks, weigh each site for each query, and add them to the sums."""
    totals, basis, scale = summation.totals, summation.basis, 1.0 / expansion.unit
    run = n_done = 0
    while run < len(runs):
        n_sites = 0
        while run < len(runs) and n_sites < CHUNK:
            site, stop = runs[run, 0] + n_done, runs[run, 1]
            store(tile.site_offsets, (0, n_sites), (load(line, site) - expansion.anchor) * scale)
            for kind in range(len(totals)):
                store(tile.summands, (first_sum(basis, kind), n_sites), load(totals, (kind, site)))
            n_sites += LANES if stop - site > LANES else stop - site
            run, n_done = (run, n_done + LANES) if site + LANES < stop else (run + 1, 0)
        for lane in range(0, TILE, LANES):
            query = load(tile.query_offsets, (0, lane))
            inverse_width = sqrt(load(tile.inverse_squared_widths, lane))
            for site in range(n_sites):
                offset = (query - tile.site_offsets[0, site]) * inverse_width
                weights = weigh_compactly(summation.kernel, absolute(offset))
                store(tile.weights, (site, lane), weights)
        add_chunk(tile, basis, len(totals), n_sites)
