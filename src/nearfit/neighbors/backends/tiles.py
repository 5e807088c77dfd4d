"""One pass of `ProductIndex`: blocks of queries meet tiles of rows, under one kind of bounds.

Projected rows and queries are grouped by their leading coordinates. A block then meets its nearest
tiles first, which tightens its limits early, and skips the tiles that lie beyond those limits.
"""

from typing import NamedTuple

import numpy as np

from nearfit.neighbors.backends.base import Neighbors
from nearfit.neighbors.backends.bounds import Bounds, Factors
from nearfit.neighbors.backends.shortlist import (
    Shortlist,
    list_within,
    new_shortlist,
    offer_neighbor,
    take_least,
    whole_chunks,
)
from nearfit.neighbors.tree import build_tree
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, load, splat, total
from nearfit.runtime.threads import blocks, map_blocks, stop_if_cancelled

# A block's steps in Python hold the interpreter lock, so among few rows it takes more queries.
_QUERIES_PER_BLOCK, _FEWEST_PAIRS_PER_BLOCK = 320, 1_000_000
_ROWS_PER_TILE, _ROWS_PER_GROUPED_TILE = 8192, 2048
_GROUPING_AXES = 16
# Far more than single precision can move a coordinate, as a share of the largest.
_BOX_MARGIN = 1e-5


class _Box(NamedTuple):
    """Where a group lies in the leading coordinates. With a row for each, several groups."""

    low: Floats
    high: Floats
    center: Floats

    @classmethod
    def around(cls, coordinates: Floats) -> "_Box":
        points = _leading(coordinates)
        low, high = points.min(axis=0), points.max(axis=0)
        margin = _BOX_MARGIN * max(high.max(), -low.min())
        return cls(low - margin, high + margin, points.mean(axis=0))


class _Block(NamedTuple):
    """Queries on their way through the tiles."""

    points: Floats
    norms: Floats
    to_units: float
    """Turns a squared distance into the units of the bounds."""
    allowances: Ints
    """How many more rows each query may measure. Negative once it has given up."""
    found: Neighbors


class TiledRows:
    """The rows' side of the product."""

    def __init__(self, rows: Floats, bounds: Bounds) -> None:
        self._rows, self._bounds = rows, bounds
        self._own_factors = bounds.factors(rows)
        self._coordinates = self._own_factors.coordinates
        self._labels: Ints = np.arange(len(rows))
        self._coordinates[: len(rows), -1] = self._own_factors.norms
        self._boxes: _Box | None = None
        if bounds.axes is None:
            n_tiles = -(-len(rows) // _ROWS_PER_TILE)
            self._tiles = blocks(len(self._coordinates), whole_chunks(-(-len(rows) // n_tiles)))
            return
        self._labels = _grouped(self._coordinates[: len(rows)], _ROWS_PER_GROUPED_TILE)
        padding = np.arange(len(rows), len(self._coordinates))
        self._coordinates = self._coordinates[np.r_[self._labels, padding]]
        self._tiles = blocks(len(self._coordinates), _ROWS_PER_GROUPED_TILE)
        boxes = [_Box.around(self._coordinates[: len(rows)][tile]) for tile in self._tiles]
        self._boxes = _Box(*map(np.array, zip(*boxes, strict=True)))

    def search(self, queries: Floats, which: Ints, found: Neighbors, allowance: int) -> Ints:
        """Fill the rows `which` of `found` with squared distances.

        Returns the queries that gave up, because they had more than `allowance` rows to measure.
        """
        factors = self._own_factors if queries is self._rows else None
        if self._boxes is not None:
            factors = factors or self._bounds.factors(queries)
            which = which[_grouped(factors.coordinates[which], _QUERIES_PER_BLOCK)]

        def search_block(part: slice) -> Ints:
            members, points = which[part], queries[which[part]]
            own = self._bounds.factors(points) if factors is None else factors.take(members)
            with np.errstate(invalid="ignore"):
                block = self._search_block(points, own, found.indices.shape[1], allowance)
            found.indices[members], found.distances[members] = block.found
            return members[block.allowances < 0]

        size = max(_QUERIES_PER_BLOCK, _FEWEST_PAIRS_PER_BLOCK // max(len(self._rows), 512))
        parts = blocks(len(which), size)
        return np.concatenate(map_blocks(search_block, parts, "Searching"))

    def _search_block(self, points: Floats, own: Factors, k: int, allowance: int) -> _Block:
        n, per_unit = len(points), 1 / self._bounds.origin.unit
        found = Neighbors(np.full((n, k), len(self._rows), np.int32), np.full((n, k), np.inf))
        block = _Block(points, own.norms, per_unit * per_unit, np.full(n, allowance), found)
        multipliers = -2 * own.coordinates[:n]
        multipliers[:, -1] = 1
        widest = self._tiles[0].stop
        shortlist, room = new_shortlist(widest, k), np.empty(n * widest, multipliers.dtype)
        farthest = np.inf
        for tile, squared_gap in self._itinerary(own.coordinates[:n]):
            stop_if_cancelled()
            if squared_gap > farthest:
                continue
            bounds = room[: n * (tile.stop - tile.start)].reshape(n, -1)
            np.matmul(multipliers, self._coordinates[tile].T, out=bounds)
            farthest = _search_tile(block, bounds, self._labels[tile], self._rows, shortlist)
        return block

    def _itinerary(self, coordinates: Floats) -> list[tuple[slice, float]]:
        """The tiles, nearest first, each with its least squared distance from these queries."""
        if self._boxes is None:
            return [(tile, 0.0) for tile in self._tiles]
        own, boxes = _Box.around(coordinates), self._boxes
        gaps = np.maximum(np.maximum(boxes.low - own.high, own.low - boxes.high), 0)
        squared_gaps = (gaps**2).sum(axis=1).tolist()
        order = np.argsort(((boxes.center - own.center) ** 2).sum(axis=1))
        return [(self._tiles[i], squared_gaps[i]) for i in order.tolist()]


def measure_all(rows: Floats, queries: Floats, found: Neighbors) -> None:
    """Fill `found` with squared distances, and use no bounds."""
    found.indices[:], found.distances[:] = len(rows), np.inf
    labels, points = np.arange(len(rows)), np.ascontiguousarray(queries)

    def measure(part: slice) -> None:
        own = Neighbors(found.indices[part], found.distances[part])
        _measure_all(points[part], own, rows, labels)

    map_blocks(measure, blocks(len(points), _QUERIES_PER_BLOCK), "Searching")


def _leading(coordinates: Floats) -> Floats:
    return coordinates[:, :-1][:, :_GROUPING_AXES].astype(np.float64)


def _grouped(coordinates: Floats, size: int) -> Ints:
    """An order in which each run of `size` rows lies close together."""
    return build_tree(_leading(coordinates), size)[1]


@jit
def _measure_all(points: Floats, found: Neighbors, rows: Floats, labels: Ints) -> None:
    for query in range(len(points)):
        _measure(points, found, query, rows, labels, labels)


@jit
def _search_tile(
    block: _Block, bounds: Floats, labels: Ints, rows: Floats, shortlist: Shortlist
) -> float:
    """Returns the largest k-th distance among the queries still searching, in units of bounds."""
    points, found = block.points, block.found
    k, farthest = found.distances.shape[1], -1.0
    for query in range(len(bounds)):
        if block.allowances[query] < 0:
            continue
        count = take_least(bounds[query], _limit(block, query), shortlist)
        _measure(points, found, query, rows, labels, shortlist.positions[:count])
        # Fewer than k means that none are left within the limit.
        if count == k:
            count = list_within(bounds[query], _limit(block, query), shortlist)
            block.allowances[query] -= count
            if block.allowances[query] >= 0:
                _measure(points, found, query, rows, labels, shortlist.positions[:count])
        kth = found.distances[query, -1] * block.to_units
        farthest = kth if block.allowances[query] >= 0 and kth > farthest else farthest
    return farthest


@jit(inner=True)
def _limit(block: _Block, query: int) -> float:
    """No row with a larger bound can be among the query's nearest."""
    return block.found.distances[query, -1] * block.to_units - block.norms[query]


@jit(inner=True)
def _measure(
    points: Floats, found: Neighbors, query: int, rows: Floats, labels: Ints, listed: Ints
) -> None:
    point, n_columns = points[query], rows.shape[1]
    indices, distances = found.indices[query], found.distances[query]
    whole = n_columns - n_columns % (2 * LANES)
    for position in listed:
        row = rows[labels[position]]
        # Two sums, so that an addition seldom waits for the one before.
        even, odd, rest = splat(0.0), splat(0.0), 0.0
        for column in range(0, whole, 2 * LANES):
            first = load(point, column) - load(row, column)
            second = load(point, column + LANES) - load(row, column + LANES)
            even, odd = even + first * first, odd + second * second
        for column in range(whole, n_columns):
            rest += (point[column] - row[column]) * (point[column] - row[column])
        offer_neighbor(indices, distances, labels[position], total(even + odd) + rest)
