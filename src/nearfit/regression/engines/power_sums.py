"""Power sums of sorted sites, and the kernel's series that turns them into moments.

These are the two halves of the identity that `series` derives and applies.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.engines.moments import TILE, Summation, Tile, add_to
from nearfit.regression.neighborhoods.kernels import Kernel, weigh
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    LANES,
    Lanes,
    aligned,
    load,
    minimum,
    power_ladder,
    splat,
    sqrt,
    store,
)

# Powers are summed this many at a time.
_PASS = 2 * LANES
# Enough for 1e-16 while queries are within half a bandwidth of their anchor.
_GAUSSIAN_TERMS = 25
# Series terms cancel, so a pivot below this share of the unweighted power sum is not trusted.
_RESOLUTION = 1e-5
_SITES_AT_ONCE = 64
# Up to the degree of the squared tricube.
_BINOMIALS = np.array([[math.comb(n, k) for k in range(19)] for n in range(19)], dtype=float)


class Expansion(NamedTuple):
    """What the power sums of a stretch of queries are taken about: t = (x - anchor) / unit."""

    anchor: float
    unit: float


class _Batch(NamedTuple):
    """What a batch of sites adds to one pass of the power sums, for two kinds of total."""

    t: Floats
    t2: Floats
    t4: Floats
    low_factors: Floats
    """The totals, times the lowest power of the lower eight lanes."""
    high_factors: Floats
    """The same for the upper eight lanes."""


class Scratch(NamedTuple):
    """Working memory."""

    batch: _Batch
    series: Floats
    """A Gaussian's coefficients, for the queries of a tile."""


@jit(inner=True, allocates=True)
def make_scratch() -> Scratch:
    """Working memory for any stretch."""
    room = aligned(7, _SITES_AT_ONCE)
    batch = _Batch(room[0], room[1], room[2], room[3:5], room[5:7])
    return Scratch(batch, aligned(_GAUSSIAN_TERMS, TILE))


@jit(inner=True)
def count_powers(summation: Summation) -> int:
    """The room that each row of the totals takes in an array of power sums."""
    kernel = summation.kernel
    n_terms = _GAUSSIAN_TERMS if kernel.is_gaussian else kernel.distance_power * kernel.power + 1
    n_powers = n_terms + len(summation.basis.parents) - 1
    return (n_powers + _PASS - 1) // _PASS * _PASS


@jit(inner=True)
def clear(power_sums: Floats) -> None:
    """Set power sums to zero."""
    for i in range(0, len(power_sums), LANES):
        store(power_sums, i, 0.0)


@jit(inner=True, inline=True)
def add_powers(
    line: Floats,
    run: tuple[int, int],
    summation: Summation,
    expansion: Expansion,
    power_sums: Floats,
    scratch: Scratch,
) -> None:
    """Add each total times each power of t, for the sites from ``run[0]`` up to ``run[1]``.

    A Gaussian's weight at the anchor is part of the total. Lanes run across the powers, and a pass
    over the sites serves sixteen powers of two kinds of total.
    """
    (first, stop), totals, kernel = run, summation.totals, summation.kernel
    n_powers = count_powers(summation)
    scale, (ts, t2s, t4s, low, high) = 1.0 / expansion.unit, scratch.batch
    for kind in range(0, len(totals), 2):
        other = kind + 1 if kind + 1 < len(totals) else kind
        for lowest_power in range(0, n_powers, _PASS):
            low_sum = high_sum = other_low_sum = other_high_sum = splat(0.0)
            for start in range(first, stop, _SITES_AT_ONCE):
                n_sites = min(stop - start, _SITES_AT_ONCE)
                for i in range(0, n_sites, LANES):
                    t = (load(line, start + i) - expansion.anchor) * scale
                    t2 = t * t
                    t4 = t2 * t2
                    t8 = t4 * t4
                    own, others = load(totals, (kind, start + i)), load(totals, (other, start + i))
                    if kernel.is_gaussian:
                        weights = weigh(kernel, t2)
                        own, others = own * weights, others * weights
                    if lowest_power > 0:
                        own, others = own * (t8 * t8), others * (t8 * t8)
                    store(ts, i, t)
                    store(t2s, i, t2)
                    store(t4s, i, t4)
                    store(low, (0, i), own)
                    store(high, (0, i), own * t8)
                    store(low, (1, i), others)
                    store(high, (1, i), others * t8)
                for i in range(n_sites):
                    powers = power_ladder(ts[i], t2s[i], t4s[i])
                    low_sum += powers * low[0, i]
                    high_sum += powers * high[0, i]
                    other_low_sum += powers * low[1, i]
                    other_high_sum += powers * high[1, i]
            at = kind * n_powers + lowest_power
            store(power_sums, at, load(power_sums, at) + low_sum)
            store(power_sums, at + LANES, load(power_sums, at + LANES) + high_sum)
            if other != kind:
                at += n_powers
                store(power_sums, at, load(power_sums, at) + other_low_sum)
                store(power_sums, at + LANES, load(power_sums, at + LANES) + other_high_sum)


@jit(inner=True)
def add_gaussian_moments(
    tile: Tile, power_sums: Floats, summation: Summation, series: Floats
) -> None:
    """Add the moments of the sites in `power_sums`, by the series of exp(-q**2 / 2) exp(q t)."""
    basis, kernel, n_powers = summation.basis, summation.kernel, count_powers(summation)
    for lane in range(0, TILE, LANES):
        query = load(tile.query_offsets, (0, lane))
        coefficient = weigh(kernel, query * query)
        for term in range(_GAUSSIAN_TERMS):
            store(series, (term, lane), coefficient)
            coefficient *= query * (kernel.power / (term + 1))
    row = 0
    for kind in range(len(summation.totals)):
        for power in range(len(basis.degrees) if kind > 0 else len(basis.parents)):
            first_half = second_half = splat(0.0)
            for term in range(_GAUSSIAN_TERMS):
                power_sum = power_sums[np.uint64(kind * n_powers + power + term)]
                first_half += load(series, (term, 0)) * power_sum
                second_half += load(series, (term, LANES)) * power_sum
            add_to(tile.sums, row, 0, first_half)
            add_to(tile.sums, row, LANES, second_half)
            row += 1
    _raise_min_pivots(tile, power_sums)


@jit(inner=True, inline=True)
def add_compact_moments(tile: Tile, by_parity: Floats, summation: Summation) -> None:
    """Add the moments of the sites on both sides of a tile, one power |u|**n at a time.

    `by_parity` holds the power sums for an even n, right plus left, and for an odd n, right less
    left. Each sum of (t - q)**n is a polynomial in q, and Horner's rule evaluates it.
    """
    basis, kernel, n_powers = summation.basis, summation.kernel, count_powers(summation)
    first_q, second_q = load(tile.query_offsets, (0, 0)), load(tile.query_offsets, (0, LANES))
    first_scale, second_scale = _inverse_power(tile, 0, kernel), _inverse_power(tile, LANES, kernel)
    row = 0
    for kind in range(len(summation.totals)):
        for power in range(len(basis.degrees) if kind > 0 else len(basis.parents)):
            first_half = second_half = splat(0.0)
            at = np.uint64(kind * n_powers + power)
            for order in range(kernel.power, -1, -1):
                n = np.uint64(order * kernel.distance_power)
                parity = n & np.uint64(1)
                first = second = splat(0.0)
                for k in range(n + np.uint64(1)):
                    coefficient = _BINOMIALS[n, k] * by_parity[parity, at + k]
                    first, second = coefficient - first * first_q, coefficient - second * second_q
                binomial = _BINOMIALS[np.uint64(kernel.power), np.uint64(order)]
                first_half = binomial * first - first_half * first_scale
                second_half = binomial * second - second_half * second_scale
            add_to(tile.sums, row, 0, first_half)
            add_to(tile.sums, row, LANES, second_half)
            row += 1
    _raise_min_pivots(tile, by_parity[0])


@jit(inner=True, inline=True)
def _inverse_power(tile: Tile, lane: int, kernel: Kernel) -> Lanes:
    """``width**-distance_power`` for eight queries."""
    # A window of no width has empty interiors, and the cap keeps its series finite.
    square = minimum(load(tile.inverse_squared_widths, lane), 16.0)
    if kernel.distance_power == 2:
        return square
    return sqrt(square) if kernel.distance_power == 1 else sqrt(square) * square


@jit(inner=True, inline=True)
def _raise_min_pivots(tile: Tile, power_sums: Floats) -> None:
    for degree in range(len(tile.min_pivots)):
        tile.min_pivots[degree] += _RESOLUTION * power_sums[2 * degree]
