"""A k-d tree whose leaves are runs of rows, stored by column so that they are scanned in lanes.

Neighbour searches descend it, and local regression uses it to find the rows in reach of a query.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.select import kth_smallest
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    LANES,
    Lanes,
    any_less,
    greatest,
    least,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from nearfit.runtime.threads import blocks, map_blocks

LEAF_SIZE = 2 * LANES
_VALUES_PER_BLOCK = 65_536


class Tree(NamedTuple):
    """Node i has children 2i + 1 and 2i + 2, unless it holds at most `LEAF_SIZE` rows."""

    columns: Floats
    """The points in tree order, one axis a row, then `LEAF_SIZE` infinities."""
    spans: Ints
    """The first row of each node, and the one after its last."""
    boxes: Floats
    """The lower and upper corner of each node."""


class Box(NamedTuple):
    """The least and the greatest value along each axis."""

    low: Floats
    high: Floats


class _Building(NamedTuple):
    tree: Tree
    order: Floats
    """Which point each row is. As floats, it moves just as the columns do."""
    leaf: int


def padded_columns(points: Floats) -> Floats:
    """`points` laid out as `Tree.columns`."""
    columns = np.empty((points.shape[1], len(points) + LEAF_SIZE))
    columns[:, -LEAF_SIZE:] = np.inf

    def transpose(part: slice) -> None:
        columns[:, part] = points[part].T

    map_blocks(
        transpose, blocks(len(points), _VALUES_PER_BLOCK // max(len(columns), 1)), "Indexing"
    )
    return columns


def build_tree(points: Floats, leaf: int = LEAF_SIZE) -> tuple[Tree, Ints]:
    """The tree, and which of `points` each of its rows is. Sorted values keep their order."""
    n, n_axes = points.shape
    n_levels = 1 + (max(n - 1, 0) // leaf).bit_length()
    spans = np.zeros((2**n_levels, 2), dtype=np.int64)
    spans[0] = 0, n
    tree = Tree(padded_columns(points), spans, np.zeros((2**n_levels, 2, n_axes)))
    building = _Building(tree, np.arange(n, dtype=np.float64), leaf)

    def split(root: int, n_levels: int) -> None:
        size = spans[root, 1] - spans[root, 0]
        _split_subtree(building, root, n_levels, np.empty(size + LANES), np.empty(size, np.uint32))

    # The top levels are split one at a time, until the subtrees are small enough to be blocks.
    n_top_levels = min((n * n_axes // _VALUES_PER_BLOCK).bit_length(), n_levels - 1)
    for level in range(n_top_levels + 1):
        depth = 1 if level < n_top_levels else n_levels - n_top_levels
        roots = range(2**level - 1, 2 ** (level + 1) - 1)
        map_blocks(partial(split, n_levels=depth), roots, "Indexing")
    return tree, building.order.astype(np.int64)


@jit
def _split_subtree(
    building: _Building, root: int, n_levels: int, scratch: Floats, targets: Ints
) -> None:
    for level in range(n_levels):
        first = ((root + 1) << level) - 1
        for node in range(first, first + (1 << level)):
            if building.tree.spans[node, 0] < building.tree.spans[node, 1]:
                _split_node(building, node, scratch, targets)


@jit(inner=True)
def _split_node(building: _Building, node: int, scratch: Floats, targets: Ints) -> None:
    """Measure a node, and if it is no leaf, divide it across its longest axis."""
    (columns, spans, boxes), leaf = building.tree, building.leaf
    start, stop = spans[node, 0], spans[node, 1]
    axis, size = _measure_box(columns, start, stop, boxes[node]), stop - start
    if size <= leaf:
        return
    # The left child takes half of the leaves, all of them full.
    n_left = ((size + leaf - 1) // leaf + 1) // 2 * leaf
    spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, start + n_left
    spans[2 * node + 2, 0], spans[2 * node + 2, 1] = start + n_left, stop
    if _is_sorted(columns[axis, start:stop]):
        return
    low, high = boxes[node, 0, axis], boxes[node, 1, axis]
    for i in range(0, size, LANES):
        store(scratch, i, load(columns, (axis, start + i)) - low)
    guess = (high - low) * n_left / size
    median = kth_smallest(scratch, scratch[:0], size, float(n_left), guess)
    _plan_partition(scratch, size, median, n_left, targets)
    _move(building.order[start:stop], targets, scratch)
    for moved in range(len(columns)):
        _move(columns[moved, start:stop], targets, scratch)


@jit(inner=True)
def _measure_box(columns: Floats, start: int, stop: int, box: Floats) -> int:
    """Fill `box` and return its longest axis."""
    longest = 0
    for axis in range(len(columns)):
        low = high = splat(columns[axis, start])
        whole = stop - (stop - start) % LANES
        for i in range(start, whole, LANES):
            values = load(columns, (axis, i))
            low, high = minimum(low, values), maximum(high, values)
        for i in range(whole, stop):
            low, high = minimum(low, columns[axis, i]), maximum(high, columns[axis, i])
        box[0, axis], box[1, axis] = least(low), greatest(high)
        if box[1, axis] - box[0, axis] > box[1, longest] - box[0, longest]:
            longest = axis
    return longest


@jit(inner=True)
def _is_sorted(keys: Floats) -> bool:
    i = 0
    while i + LANES < len(keys) and not any_less(load(keys, i + 1), load(keys, i)):
        i += LANES
    while i + 1 < len(keys) and keys[i] <= keys[i + 1]:
        i += 1
    return i + 1 == len(keys)


@jit(inner=True)
def _plan_partition(keys: Floats, size: int, median: float, n_left: int, targets: Ints) -> None:
    """Where each row goes in a stable split. The first rows tied at `median` fill the left side."""
    room_for_ties = n_left
    for i in range(size):
        room_for_ties -= 1 if keys[i] < median else 0
    left = 0
    for i in range(size):
        tied = keys[i] == median
        goes_left = (keys[i] < median) | (tied & (room_for_ties > 0))
        room_for_ties -= 1 if tied else 0
        # Arithmetic in place of a branch, which would be mispredicted for every other row.
        right, step = n_left + i - left, int(goes_left)
        targets[i] = right + step * (left - right)
        left += step


@jit(inner=True)
def _move(values: Floats, targets: Ints, scratch: Floats) -> None:
    for i in range(len(values)):
        scratch[targets[i]] = values[i]
    for i in range(len(values)):
        values[i] = scratch[i]


@jit(inner=True)
def enclose(points: Floats, start: int, stop: int, box: Box) -> None:
    """Make `box` the bounding box of the points from `start` up to `stop`."""
    low, high = box
    for axis in range(len(low)):
        low[axis] = high[axis] = points[start, axis]
        for i in range(start + 1, stop):
            low[axis] = points[i, axis] if points[i, axis] < low[axis] else low[axis]
            high[axis] = points[i, axis] if points[i, axis] > high[axis] else high[axis]


@jit(inner=True, inline=True)
def squared_gap(boxes: Floats, node: int, low: Floats, high: Floats) -> float:
    """The squared distance between a node and the box from `low` to `high`."""
    squared = 0.0
    for axis in range(len(low)):
        before, after = boxes[node, 0, axis] - high[axis], low[axis] - boxes[node, 1, axis]
        gap = before if before > after else after
        gap = gap if gap > 0.0 else 0.0
        squared += gap * gap
    return squared


@jit(inner=True, inline=True)
def squared_reach(boxes: Floats, node: int, low: Floats, high: Floats) -> float:
    """The squared distance to a node's farthest corner, from the box from `low` to `high`."""
    squared = 0.0
    for axis in range(len(low)):
        before, after = low[axis] - boxes[node, 0, axis], boxes[node, 1, axis] - high[axis]
        reach = before if before > after else after
        squared += reach * reach
    return squared


@jit(inner=True, inline=True)
def squared_distances(columns: Floats, row: int, point: Floats) -> Lanes:
    """The squared distances from `point` to the eight rows from `row` on."""
    squared = splat(0.0)
    for axis in range(len(point)):
        offset = load(columns, (axis, row)) - point[axis]
        squared += offset * offset
    return squared


@jit(inner=True)
def runs_in_reach(tree: Tree, low: Floats, high: Floats, squared: float, runs: Ints) -> int:
    """Fill `runs` with runs of rows that hold all rows within a squared distance of a box.

    Returns how many runs there are. `runs` needs a row for each leaf.
    """
    _, spans, boxes = tree
    n_runs, node = 0, 0
    while True:
        if squared_gap(boxes, node, low, high) <= squared:
            start, stop = spans[node, 0], spans[node, 1]
            if stop - start > LEAF_SIZE and squared_reach(boxes, node, low, high) > squared:
                node = 2 * node + 1
                continue
            if n_runs == 0 or runs[n_runs - 1, 1] != start:
                runs[n_runs, 0] = start
                n_runs += 1
            runs[n_runs - 1, 1] = stop
        while node > 0 and node % 2 == 0:
            node = node // 2 - 1
        if node == 0:
            return n_runs
        node += 1
