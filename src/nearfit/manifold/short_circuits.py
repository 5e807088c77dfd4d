"""Spot the edges that jump between two sheets of the data."""

import numpy as np

from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit

_STRAY_RATIO = 2.0
# An edge is a short circuit if the path between its ends is this many times longer than it.
_DETOUR = 4.0


def find_strays(indices: Ints, distances: Floats) -> Flags:
    """The nodes that are much lonelier than their neighbours, and may lie between sheets."""
    loneliness = distances[:, :3].mean(axis=1)
    return loneliness > _STRAY_RATIO * loneliness[indices[:, :10]].mean(axis=1)


def find_sound_edges(guide: Floats, indices: Ints, distances: Floats) -> Flags:
    """Which entries of a neighbour table agree with a guide graph's distances from landmarks."""
    is_sound = np.empty(indices.shape, dtype=bool)
    # Paths through a thin graph wander, so short edges are held to the neighbourhood's size.
    longest_paths = _DETOUR * np.maximum(distances, distances[:, :8][:, -1:])
    _check_edges(
        np.ascontiguousarray(guide.T), np.ascontiguousarray(indices), longest_paths, is_sound
    )
    return is_sound


@jit
def _check_edges(table: Floats, indices: Ints, longest_paths: Floats, is_sound: Flags) -> None:
    """No path is shorter than the difference of its ends' distances to a landmark."""
    for node in range(len(indices)):
        for slot in range(indices.shape[1]):
            own, other, n_longer = table[node], table[indices[node, slot]], 0
            for landmark in range(len(own)):
                n_longer += abs(own[landmark] - other[landmark]) > longest_paths[node, slot]
            is_sound[node, slot] = n_longer == 0
