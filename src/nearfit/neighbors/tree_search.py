"""Exact search in a k-d tree, for eight nearby queries at a time, one to a lane."""

from typing import NamedTuple

import numpy as np

from nearfit.neighbors.tree import LEAF_SIZE, Tree, build_tree
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    LANES,
    Lanes,
    absolute,
    aligned,
    any_less,
    load,
    maximum,
    splat,
    store,
    total,
    where_less,
)
from nearfit.runtime.threads import blocks, map_blocks

_MAX_DEPTH = 64
_QUERIES_PER_BLOCK, _MOST_BLOCKS = 2048, 128
# With many axes a query may meet every row, and a block must still end soon.
_FEW_AXES, _TERMS_PER_BLOCK = 6, 1_000_000_000
# Turns a test for less into one that also lets ties through.
_JUST_ABOVE, _TINY = 1 + 1e-15, 1e-300


class _Target(NamedTuple):
    """What is searched, and by which metric."""

    tree: Tree
    labels: Ints
    is_manhattan: bool


class _Descent(NamedTuple):
    """The state of eight queries. Each row of the float arrays has a lane for each."""

    points: Floats
    best_distances: Floats
    best_labels: Floats
    stack_nodes: Ints
    stack_gaps: Floats


def search_tree(
    tree: Tree,
    labels: Ints,
    queries: Floats,
    indices: Ints,
    squared: Floats,
    in_order: bool,
    *,
    is_manhattan: bool = False,
) -> None:
    """Fill a row of `indices` and `squared` with each query's nearest rows, nearest first.

    Rows are reported by their `labels`, and a tie goes to the smaller label. `in_order` says that
    queries which follow each other are already close together. Manhattan distances are not squared.
    """
    needs_order = not in_order and len(queries) > LANES
    order = build_tree(queries, LANES)[1] if needs_order else np.arange(len(queries))
    target, size = _Target(tree, labels, is_manhattan), _QUERIES_PER_BLOCK
    if queries.shape[1] <= _FEW_AXES:
        size *= min(4, max(1, len(queries) // (_MOST_BLOCKS * size)))
    else:
        size = min(size // 4, LANES * max(1, _TERMS_PER_BLOCK // (LANES * tree.columns.size)))
    map_blocks(
        lambda part: _search(target, queries, order[part], indices, squared),
        blocks(len(queries), size),
        "Searching",
    )


@jit
def _search(target: _Target, queries: Floats, order: Ints, indices: Ints, squared: Floats) -> None:
    k, n_axes = indices.shape[1], queries.shape[1]
    descent = _Descent(
        points=aligned(n_axes, LANES),
        best_distances=aligned(k, LANES),
        best_labels=aligned(k, LANES),
        stack_nodes=np.empty(_MAX_DEPTH, np.int64),
        stack_gaps=aligned(_MAX_DEPTH, LANES),
    )
    for start in range(0, len(order), LANES):
        n_lanes = LANES if start + LANES <= len(order) else len(order) - start
        for lane in range(LANES):
            for axis in range(n_axes):
                descent.points[axis, lane] = queries[order[start + lane % n_lanes], axis]
        for slot in range(k):
            store(descent.best_distances, (slot, 0), np.inf)
            store(descent.best_labels, (slot, 0), np.inf)
        _descend(target, descent)
        for lane in range(n_lanes):
            query = order[start + lane]
            for slot in range(k):
                indices[query, slot] = descent.best_labels[slot, lane]
                squared[query, slot] = descent.best_distances[slot, lane]


@jit(inner=True)
def _descend(target: _Target, descent: _Descent) -> None:
    """Visit the nearer child first, and skip a node that is too far for every lane."""
    spans, nodes, gaps = target.tree.spans, descent.stack_nodes, descent.stack_gaps
    nodes[0], depth, limit = 0, 1, splat(np.inf)
    store(gaps, (0, 0), 0.0)
    while depth > 0:
        depth -= 1
        node = nodes[depth]
        if not any_less(load(gaps, (depth, 0)), limit):
            continue
        start, stop = spans[node, 0], spans[node, 1]
        if stop - start > LEAF_SIZE:
            left, right = _gaps_to_children(target, node, descent.points)
            left_at = depth + 1 if total(left - right) <= 0 else depth
            right_at = 2 * depth + 1 - left_at
            nodes[left_at], nodes[right_at] = 2 * node + 1, 2 * node + 2
            store(gaps, (left_at, 0), left)
            store(gaps, (right_at, 0), right)
            depth += 2
            continue
        # Rows beyond the last are infinitely far.
        for row in range(start, stop, 4):
            for offset, distance in enumerate(_to_four_rows(target, row, descent.points)):
                if any_less(distance, limit):
                    _insert(descent, distance, float(target.labels[row + offset]))
                    kth = load(descent.best_distances, (len(descent.best_distances) - 1, 0))
                    limit = kth * _JUST_ABOVE + _TINY


@jit(inner=True)
def _to_four_rows(target: _Target, row: int, points: Floats) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four sums at once, so that no addition waits for the one before."""
    a = b = c = d = splat(0.0)
    for axis in range(len(points)):
        point, values = load(points, (axis, 0)), target.tree.columns[axis, row:]
        a = _add_term(a, point - values[0], target.is_manhattan)
        b = _add_term(b, point - values[1], target.is_manhattan)
        c = _add_term(c, point - values[2], target.is_manhattan)
        d = _add_term(d, point - values[3], target.is_manhattan)
    return a, b, c, d


@jit(inner=True)
def _gaps_to_children(target: _Target, node: int, points: Floats) -> tuple[Lanes, Lanes]:
    left = right = splat(0.0)
    for axis in range(len(points)):
        point = load(points, (axis, 0))
        left = _add_term(left, _gap(target.tree, 2 * node + 1, axis, point), target.is_manhattan)
        right = _add_term(right, _gap(target.tree, 2 * node + 2, axis, point), target.is_manhattan)
    return left, right


@jit(inner=True)
def _gap(tree: Tree, node: int, axis: int, point: Lanes) -> Lanes:
    low, high = tree.boxes[node, 0, axis], tree.boxes[node, 1, axis]
    return maximum(maximum(low - point, point - high), 0.0)


@jit(inner=True)
def _add_term(partial: Lanes, offset: Lanes, is_manhattan: bool) -> Lanes:
    return partial + absolute(offset) if is_manhattan else partial + offset * offset


@jit(inner=True)
def _insert(descent: _Descent, distance: Lanes, label: float) -> None:
    """Put a row in its place in each lane's sorted list, and move the rest down."""
    distances, labels = descent.best_distances, descent.best_labels
    carried, carried_label = distance, splat(label)
    for slot in range(len(distances)):
        held, held_label = load(distances, (slot, 0)), load(labels, (slot, 0))
        # Negative where the row comes first. It needs no earlier slot, so the steps overlap.
        lead = where_less(distance, held, -1.0, where_less(held, distance, 1.0, label - held_label))
        store(distances, (slot, 0), where_less(lead, 0.0, carried, held))
        store(labels, (slot, 0), where_less(lead, 0.0, carried_label, held_label))
        carried = where_less(lead, 0.0, held, distance)
        carried_label = where_less(lead, 0.0, held_label, label)
