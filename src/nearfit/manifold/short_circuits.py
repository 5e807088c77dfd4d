"""Spot the edges that jump between two sheets of the data."""

import numpy as np

from nearfit.neighbors.graph import node_blocks
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.copies import as_float_rows, concatenate
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import map_blocks

_STRAY_RATIO = 2.0
# An edge is a short circuit if the path between its ends is this many times longer than it.
_DETOUR = 4.0


def find_strays(indices: Ints, distances: Floats) -> Flags:
    """The nodes that are much lonelier than their neighbours, and may lie between sheets."""
    parts = node_blocks(len(indices))
    loneliness = concatenate(
        map_blocks(lambda part: distances[part, :3].mean(axis=1), parts, "Checking edges")
    )

    def check(part: slice) -> Flags:
        return loneliness[part] > _STRAY_RATIO * loneliness[indices[part, :10]].mean(axis=1)

    return concatenate(map_blocks(check, parts, "Checking edges"))


def find_sound_edges(guide: Floats, indices: Ints, distances: Floats) -> Flags:
    """Which entries of a neighbour table agree with a guide graph's distances from landmarks."""
    is_sound, table = np.empty(indices.shape, dtype=bool), as_float_rows(guide.T)

    def check(part: slice) -> None:
        # Paths through a thin graph wander, so short edges are held to the neighbourhood's size.
        longest_paths = _DETOUR * np.maximum(distances[part], distances[part, :8][:, -1:])
        heads = np.ascontiguousarray(indices[part])
        _check_edges(table, part.start, heads, longest_paths, is_sound[part])

    map_blocks(check, node_blocks(len(indices)), "Checking edges")
    return is_sound


@jit
def _check_edges(
    table: Floats, first: int, indices: Ints, longest_paths: Floats, is_sound: Flags
) -> None:
    """No path is shorter than the difference of its ends' distances to a landmark."""
    for node in range(len(indices)):
        for slot in range(indices.shape[1]):
            own, other, n_longer = table[first + node], table[indices[node, slot]], 0
            for landmark in range(len(own)):
                is_longer = abs(own[landmark] - other[landmark]) > longest_paths[node, slot]
                n_longer += 1 if is_longer else 0
            is_sound[node, slot] = n_longer == 0
