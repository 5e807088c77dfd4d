"""Each query's sites, with their kernel weights and offsets.

This is all that a local model needs to know of who is near. Least squares on a plain polynomial
does without it, because its engines never list the pairs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.tree import LEAF_SIZE, Tree, runs_in_reach, squared_distances
from nearfit.regression.neighborhoods.kernels import EDGE, Kernel, inverse_square, weigh
from nearfit.regression.neighborhoods.windows import Neighborhood, Windows
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, load, store

_PAIRS_PER_BLOCK = 50_000


class Pairs(NamedTuple):
    """The pairs of some queries, as the rows of a sparse matrix."""

    starts: Ints
    sites: Ints
    weights: Floats
    offsets: Floats
    """By axis, from the query to the site, in window widths. On a sphere: north, then east."""


class _Reach(NamedTuple):
    kernel: Kernel
    squared: float
    """In window widths."""
    sphere_radius: float


def pair_blocks(
    neighborhood: Neighborhood, windows: Windows, squared_reach: float
) -> Iterator[tuple[slice, Pairs]]:
    """The pairs of one block of repaired windows after another. Each overwrites the last."""
    tree, n_queries = neighborhood.sites.tree, len(windows.points)
    reach = _Reach(neighborhood.kernel, squared_reach, neighborhood.sphere_radius)
    room = _PAIRS_PER_BLOCK + tree.columns.shape[1] + LEAF_SIZE
    n_axes = 2 if reach.sphere_radius else len(tree.columns)
    pairs = Pairs(
        np.empty(n_queries + 1, np.int64),
        np.empty(room, np.uint32),
        np.empty(room),
        np.empty((n_axes, room)),
    )
    start = 0
    while start < n_queries:
        n_done = _find_pairs(tree, windows.take(slice(start, None)), reach, pairs)
        yield slice(start, start + n_done), pairs._replace(starts=pairs.starts[: n_done + 1])
        start += n_done


@jit
def _find_pairs(tree: Tree, windows: Windows, reach: _Reach, pairs: Pairs) -> int:
    """Fill in the pairs of the first queries, until a block is full, and return their number."""
    runs, scratch = np.empty((len(tree.spans), 2), np.int64), np.empty(LANES)
    n_sites, squares = tree.spans[0, 1], pairs.weights
    pairs.starts[0] = query = 0
    while query < len(windows.points) and pairs.starts[query] < _PAIRS_PER_BLOCK:
        point, width, first = windows.points[query], windows.widths[query], pairs.starts[query]
        # A chord is shorter than its arc, so on a sphere this finds a few sites too many.
        limit = (windows.nearest[query] + reach.squared * width * width) * (1 + 4 * EDGE)
        stop = np.uint64(first)
        for run in range(runs_in_reach(tree, point, point, limit, runs)):
            for site in range(runs[run, 0], runs[run, 1], LANES):
                store(scratch, 0, squared_distances(tree.columns, site, point))
                for lane in range(min(LANES, n_sites - site)):
                    pairs.sites[stop], squares[stop] = site + lane, scratch[lane]
                    stop += np.uint64(1 if scratch[lane] <= limit else 0)
        query += 1
        pairs.starts[query] = last = int(np.int64(stop))
        scale, nearest = 1.0 / width if width > 0 else 1.0, windows.nearest[query - 1]
        if reach.sphere_radius > 0:
            nearest = _arc(nearest, reach.sphere_radius) ** 2
            _on_sphere(tree.columns, point, scale, reach.sphere_radius, (first, last), pairs)
        else:
            for axis in range(len(point)):
                for i in range(np.uint64(first), stop):
                    pairs.offsets[axis, i] = (
                        tree.columns[axis, pairs.sites[i]] - point[axis]
                    ) * scale
        inverse = inverse_square(width)
        for i in range(first, last, LANES):
            store(pairs.weights, i, weigh(reach.kernel, (load(squares, i) - nearest) * inverse))
    return query


@jit(inner=True)
def _arc(squared_chord: float, radius: float) -> float:
    return 2 * radius * math.asin(min(math.sqrt(squared_chord) / (2 * radius), 1.0))


@jit(inner=True)
def _on_sphere(
    columns: Floats, point: Floats, scale: float, radius: float, run: tuple[int, int], pairs: Pairs
) -> None:
    """Turn squared chords into squared arcs, and map the sites by distance and bearing."""
    longitude = math.atan2(point[1], point[0])
    cosine, sine = math.cos(longitude), math.sin(longitude)
    height, across = point[2] / radius, math.hypot(point[0], point[1]) / radius
    for i in range(run[0], run[1]):
        site = pairs.sites[i]
        x, y, z = (
            columns[0, site] - point[0],
            columns[1, site] - point[1],
            columns[2, site] - point[2],
        )
        north, east = across * z - height * (cosine * x + sine * y), cosine * y - sine * x
        arc = _arc(pairs.weights[i], radius)
        stretch = scale * arc / (math.sqrt(north * north + east * east) + 1e-300)
        pairs.offsets[0, i], pairs.offsets[1, i] = north * stretch, east * stretch
        pairs.weights[i] = arc * arc
