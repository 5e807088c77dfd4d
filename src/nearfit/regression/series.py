"""The engine for one predictor, exact and linear in the rows.

A kernel is a power series in x: a finite one on each side of the query if it is compact, and one
that converges to the last digit if it is Gaussian. So queries that share an anchor can share the
power sums of the rows. Those sums only ever grow outwards from rows that are in every window
that uses them. Nothing is subtracted, and a wild value leaves no trace outside its own windows.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.basis import Basis
from nearfit.regression.moments import (
    CHUNK,
    TILE,
    Moments,
    Tile,
    add_rows,
    add_to,
    begin_tile,
    end_of_tile,
    end_tile,
    load_row,
    make_tile,
)
from nearfit.regression.weights import Kernel, weigh, weigh_compactly
from nearfit.regression.windows import Width, Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    WIDTH,
    aligned,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where_less,
)

_POWERS = 4 * WIDTH
# Enough for 1e-16 while queries are within half a bandwidth of their anchor.
_GAUSSIAN_TERMS = 25
# The length of a stretch of queries that share an anchor, in widths.
_COMPACT_STRETCH, _GAUSSIAN_STRETCH = 0.48, 1.0
# Series terms cancel, so a spread below this share of the unweighted one is not trusted.
_RESOLUTION = 1e-5
_SMALL_WINDOW = 100
# Multiplying the blends of 1 with t, t**2 and t**4 that these pick gives t**0 to t**7.
_PICKS = np.array([[lane >> bit & 1 for lane in range(WIDTH)] for bit in range(3)], dtype=float)

# The columns of a tile's cuts. Its left and right cores are inside all of its windows.
_OUTER_LEFT, _LEFT_CORE, _MIDDLE, _RIGHT_CORE, _RIGHT_EDGE, _OUTER_RIGHT = range(6)


class _Frame(NamedTuple):
    """What the power sums of a stretch of queries are taken about, and how many there are."""

    anchor: float
    unit: float
    kernel: Kernel
    n_powers: int


def has_series(kernel: Kernel, width: Width) -> bool:
    """Whether this engine can sum windows of such a kernel and width."""
    return width.kind == "bandwidth" or not kernel.is_gaussian


@jit
def sum_by_series(
    columns: Floats,
    loads: Floats,
    windows: Windows,
    basis: Basis,
    kernel: Kernel,
    reach: float,
    floor: float,
    moments: Moments,
) -> None:
    """Fill `moments` for sorted queries. A Gaussian must have the same width at all of them."""
    queries, widths = windows.points, windows.widths
    is_gaussian = kernel.inner == 0
    n_terms = _GAUSSIAN_TERMS if is_gaussian else kernel.inner * kernel.outer + 1
    n_powers = n_terms + len(basis.parents) - 1
    tile, floors = make_tile(moments), np.empty(len(moments.floors))
    # Between sparse queries lie many rows, which a lone query's tile need not weigh one by one.
    n_between = _seek(columns, 0, queries[-1, 0]) - _seek(columns, 0, queries[0, 0])
    size = 1 if n_between > 2 * TILE * len(queries) and not is_gaussian else TILE
    most_tiles = len(queries) // size + 1
    cuts, edges = np.empty((most_tiles, 6), np.int64), np.empty((3, 2), np.int64)
    cores = aligned(2 * most_tiles + 1, len(loads) * _POWERS)
    series = aligned(_POWERS, TILE)
    start = 0
    while start < len(queries):
        stop = _end_of_stretch(queries, widths[start], start, is_gaussian)
        n_cores = 1 if is_gaussian else 2
        if n_cores == 2 and stop - start < 2 * TILE and _is_small(columns, windows, start):
            n_cores, stop = 0, end_of_tile(windows, start, kernel)
        step = size if n_cores else TILE
        tile.anchor[0] = 0.5 * (queries[start, 0] + queries[stop - 1, 0])
        frame = _Frame(
            tile.anchor[0], widths[start] if widths[start] > 0 else 1.0, kernel, n_powers
        )
        n_tiles = (stop - start + step - 1) // step
        if is_gaussian:
            _sum_gaussian_core(columns, loads, frame, reach, cores[0], series)
        else:
            _cut_windows(columns, windows, start, stop, step, cuts)
        if n_cores == 2:
            _sum_cores(columns, loads, cuts[:n_tiles], frame, cores, series)
        for t in range(n_tiles):
            begin_tile(tile, windows, start + t * step, stop, frame.unit)
            for degree in range(len(floors)):
                floors[degree] = floor
            for side in range(n_cores):
                core = cores[0 if is_gaussian else 2 * t + side]
                _add_core(tile, core, basis, kernel, 2.0 * side - 1.0, n_terms, series)
                for degree in range(len(floors)):
                    floors[degree] += _RESOLUTION * core[2 * degree]
            if not is_gaussian:
                runs = _list_edges(cuts[t], n_cores > 0, edges)
                _add_edges(tile, columns, loads, edges[:runs], basis, frame)
            end_tile(tile, moments, start + t * step, frame.unit, floors)
        start = stop


@jit(inner=True)
def _is_small(columns: Floats, windows: Windows, query: int) -> bool:
    """Whether a window has so few rows that it is quicker to weigh them one by one."""
    x, width = windows.points[query, 0], windows.widths[query]
    first = _seek(columns, 0, x - width)
    return (
        first + _SMALL_WINDOW >= columns.shape[1] or columns[0, first + _SMALL_WINDOW] > x + width
    )


@jit(inner=True)
def _list_edges(cuts: Ints, has_cores: bool, edges: Ints) -> int:
    """The runs of a tile's rows that its cores leave out. Returns their number."""
    for edge in range(3):
        edges[edge, 0], edges[edge, 1] = cuts[2 * edge], cuts[2 * edge + 1]
    if not has_cores:
        edges[0, 1] = cuts[_OUTER_RIGHT]
    return 3 if has_cores else 1


@jit(inner=True)
def _add_edges(
    tile: Tile, columns: Floats, loads: Floats, runs: Ints, basis: Basis, frame: _Frame
) -> None:
    """Weigh runs of rows one by one, and add them to the sums."""
    run = done = 0
    while run < len(runs):
        n = 0
        while run < len(runs) and n < CHUNK:
            row, stop = runs[run, 0] + done, runs[run, 1]
            offsets = (load(columns, (0, row)) - frame.anchor) * (1.0 / frame.unit)
            store(tile.offsets, (0, n), offsets)
            for kind in range(len(loads)):
                store(tile.features, (load_row(basis, kind), n), load(loads, (kind, row)))
            n += WIDTH if stop - row > WIDTH else stop - row
            run, done = (run, done + WIDTH) if row + WIDTH < stop else (run + 1, 0)
        for lane in range(0, TILE, WIDTH):
            query, scale = load(tile.queries, (0, lane)), sqrt(load(tile.queries, (1, lane)))
            for row in range(n):
                offset = (query - tile.offsets[0, row]) * scale
                weights = weigh_compactly(frame.kernel, maximum(offset, 0.0 - offset))
                store(tile.weights, (row, lane), weights)
        add_rows(tile, basis, len(loads), n)


@jit(inner=True)
def _sum_gaussian_core(
    columns: Floats, loads: Floats, frame: _Frame, reach: float, core: Floats, scratch: Floats
) -> None:
    radius = (math.sqrt(reach) + 0.5 * _GAUSSIAN_STRETCH) * frame.unit
    first = _seek(columns, 0, frame.anchor - radius)
    _clear(core)
    _add_powers(
        columns, loads, first, _seek(columns, first, frame.anchor + radius), frame, core, scratch
    )


@jit(inner=True)
def _end_of_stretch(queries: Floats, width: float, start: int, is_gaussian: bool) -> int:
    length = width * (_GAUSSIAN_STRETCH if is_gaussian else _COMPACT_STRETCH)
    stop = start + 1
    while stop + TILE < len(queries) and queries[stop + TILE, 0] - queries[start, 0] <= length:
        stop += TILE
    while stop < len(queries) and queries[stop, 0] - queries[start, 0] <= length:
        stop += 1
    return stop


@jit(inner=True)
def _seek(columns: Floats, start: int, value: float) -> int:
    """The first row from `start` on whose x is at least `value`, found in growing strides."""
    n, stride = columns.shape[1] - TILE, TILE
    while start + stride <= n and columns[0, start + stride - 1] < value:
        start += stride
        stride *= 2
    while stride > TILE:
        stride //= 2
        probe = start + stride if start + stride <= n else n + 1
        start += stride * (columns[0, probe - 1] < value)
    before = where_less(load(columns, (0, start)), value, 1.0, 0.0)
    return start + int(
        total(before + where_less(load(columns, (0, start + WIDTH)), value, 1.0, 0.0))
    )


@jit(inner=True)
def _cut_windows(
    columns: Floats, windows: Windows, start: int, stop: int, size: int, cuts: Ints
) -> None:
    """Cut each tile's rows into two cores and three edges. Both ends of a window move right."""
    for t in range((stop - start + size - 1) // size):
        first = start + t * size
        last = first + size - 1 if first + size <= stop else stop - 1
        low, high = windows.points[first, 0], windows.points[last, 0]
        low_width, high_width = windows.widths[first], windows.widths[last]
        margin = 1e-9 * (low_width + high_width) + 1e-15 * (abs(low) + abs(high)) + 1e-300
        values = (
            low - low_width - margin,
            high - high_width + margin,
            low - margin,
            high + margin,
            low + low_width - margin,
            high + high_width + margin,
        )
        for cut in range(6):
            known = cuts[t - 1, cut] if t else 0
            cuts[t, cut] = _seek(columns, known, values[cut])
        # A window of next to no width has no core.
        if cuts[t, _LEFT_CORE] > cuts[t, _MIDDLE]:
            cuts[t, _LEFT_CORE] = cuts[t, _MIDDLE]
        if cuts[t, _RIGHT_EDGE] < cuts[t, _RIGHT_CORE]:
            cuts[t, _RIGHT_EDGE] = cuts[t, _RIGHT_CORE]


@jit(inner=True)
def _sum_cores(
    columns: Floats,
    loads: Floats,
    cuts: Ints,
    frame: _Frame,
    cores: Floats,
    scratch: Floats,
) -> None:
    """Grow each side's sums from a row that all its cores share: leftwards, then rightwards."""
    n_tiles, running = len(cuts), cores[len(cores) - 1]
    for side in range(2):
        begins, ends = (_RIGHT_CORE, _RIGHT_EDGE) if side else (_LEFT_CORE, _MIDDLE)
        pivot = cuts[n_tiles - 1, begins]
        for rightwards in range(2):
            _clear(running)
            reached = pivot
            for step in range(n_tiles):
                t = step if rightwards else n_tiles - 1 - step
                cut = cuts[t, ends if rightwards else begins]
                first, last = (reached, cut) if rightwards else (cut, reached)
                _add_powers(columns, loads, first, last, frame, running, scratch)
                reached = cut
                for i in range(0, len(running), WIDTH):
                    before = load(cores, (2 * t + side, i)) if rightwards else splat(0.0)
                    store(cores, (2 * t + side, i), before + load(running, i))


@jit(inner=True)
def _clear(sums: Floats) -> None:
    for i in range(0, len(sums), WIDTH):
        store(sums, i, 0.0)


@jit(inner=True)
def _add_powers(
    columns: Floats,
    loads: Floats,
    first: int,
    last: int,
    frame: _Frame,
    sums: Floats,
    scratch: Floats,
) -> None:
    """Add each load times each power of the offset, for rows `first` to `last`.

    A Gaussian's weight at the anchor is part of the load. Lanes run across the powers.
    """
    pick1, pick2, pick4 = load(_PICKS, (0, 0)), load(_PICKS, (1, 0)), load(_PICKS, (2, 0))
    rest1, rest2, rest4 = 1.0 - pick1, 1.0 - pick2, 1.0 - pick4
    anchor, scale, kernel = frame.anchor, 1.0 / frame.unit, frame.kernel
    for kind in range(0, len(loads), 2):
        other = kind + 1 if kind + 1 < len(loads) else kind
        for power in range(0, frame.n_powers, 2 * WIDTH):
            low_a = high_a = low_b = high_b = splat(0.0)
            for start in range(first, last, WIDTH):
                t = (load(columns, (0, start)) - anchor) * scale
                t2 = t * t
                t4 = t2 * t2
                t8 = t4 * t4
                factor = weigh(kernel, t2) if kernel.inner == 0 else splat(1.0)
                if power:
                    factor *= t8 * t8
                a, b = load(loads, (kind, start)) * factor, load(loads, (other, start)) * factor
                store(scratch, (0, 0), t)
                store(scratch, (1, 0), t2)
                store(scratch, (2, 0), t4)
                store(scratch, (3, 0), a)
                store(scratch, (4, 0), a * t8)
                store(scratch, (5, 0), b)
                store(scratch, (6, 0), b * t8)
                for i in range(WIDTH if start + WIDTH < last else last - start):
                    powers = (pick1 * scratch[0, i] + rest1) * (pick2 * scratch[1, i] + rest2)
                    powers *= pick4 * scratch[2, i] + rest4
                    low_a, high_a = low_a + powers * scratch[3, i], high_a + powers * scratch[4, i]
                    low_b, high_b = low_b + powers * scratch[5, i], high_b + powers * scratch[6, i]
            at = kind * _POWERS + power
            store(sums, at, load(sums, at) + low_a)
            store(sums, at + WIDTH, load(sums, at + WIDTH) + high_a)
            if other != kind:
                at += _POWERS
                store(sums, at, load(sums, at) + low_b)
                store(sums, at + WIDTH, load(sums, at + WIDTH) + high_b)


@jit(inner=True)
def _add_core(
    tile: Tile, core: Floats, basis: Basis, kernel: Kernel, sign: float, n: int, series: Floats
) -> None:
    """Turn power sums into each query's moments, through the `n` terms of its kernel's series."""
    n_monomials, n_low, feature = len(basis.parents), len(basis.degrees), 0
    _expand_kernel(tile.queries, 0, kernel, sign, n, series)
    _expand_kernel(tile.queries, WIDTH, kernel, sign, n, series)
    for kind in range(len(core) // _POWERS):
        for power in range(n_low if kind else n_monomials):
            a = b = splat(0.0)
            for term in range(n):
                power_sum = core[np.uint64(kind * _POWERS + power + term)]
                a += load(series, (term, 0)) * power_sum
                b += load(series, (term, WIDTH)) * power_sum
            add_to(tile.sums, feature, 0, a)
            add_to(tile.sums, feature, WIDTH, b)
            feature += 1


@jit(inner=True)
def _expand_kernel(
    queries: Floats, lane: int, kernel: Kernel, sign: float, n: int, series: Floats
) -> None:
    """The kernel of eight queries as a series in the offset, on the side that `sign` gives."""
    query = load(queries, (0, lane))
    if kernel.inner == 0:
        coefficient = weigh(kernel, query * query)
        for term in range(n):
            store(series, (term, lane), coefficient)
            coefficient *= query * (kernel.outer / (term + 1))
        return
    # The distance in widths is shift + slope * t, and c0 to c3 expand 1 - distance**inner.
    # A window of no width has an empty core, and the cap keeps its series finite.
    slope = minimum(sqrt(load(queries, (1, lane))), 4.0) * sign
    shift = 0.0 - query * slope
    c0, c1, c2, c3 = splat(-1.0), splat(0.0), splat(0.0), splat(0.0)
    for _ in range(kernel.inner):
        c3, c2 = c3 * shift + c2 * slope, c2 * shift + c1 * slope
        c1, c0 = c1 * shift + c0 * slope, c0 * shift
    c0 += 1.0
    for term in range(n):
        store(series, (term, lane), 0.0 if term else 1.0)
    for factor in range(kernel.outer):
        back1 = back2 = back3 = splat(0.0)
        for term in range((factor + 1) * kernel.inner + 1):
            old = load(series, (term, lane))
            store(series, (term, lane), c0 * old + c1 * back1 + c2 * back2 + c3 * back3)
            back1, back2, back3 = old, back1, back2
