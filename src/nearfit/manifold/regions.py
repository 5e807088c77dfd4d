"""A region is the few dozen nodes around a centre, found along the graph so that it cannot jump
between sheets. It is large enough to average out noise that would swamp one patch."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from nearfit.manifold.patches import Spectrum, patch_spectrum
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit

_USUAL_SIZE, _LEAST_SIZE = 40, 6


def region_size(n_nodes: int) -> int:
    """Small data get small regions, so that one is still a small part of the shape."""
    return min(n_nodes, max(_LEAST_SIZE, min(_USUAL_SIZE, n_nodes // 10)))


def grow_regions(graph: Graph, centers: Ints, size: int) -> Ints:
    """For each centre, the first `size` nodes of a breadth-first search. -1 fills a short row."""
    regions = np.full((len(centers), size), -1)
    regions[:, 0] = centers
    _grow(graph.arrays, regions, np.full(len(graph), -1))
    return regions


@jit
def _grow(graph: GraphArrays, regions: Ints, last_region: Ints) -> None:
    for number in range(len(regions)):
        region = regions[number]
        last_region[region[0]] = number
        n_expanded, n_found = 0, 1
        while n_expanded < n_found < len(region):
            node = region[n_expanded]
            n_expanded += 1
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                head = graph.heads[edge]
                if last_region[head] != number and n_found < len(region):
                    last_region[head] = number
                    region[n_found] = head
                    n_found += 1


def squared_distances(space: Space, members: Ints) -> Floats:
    """Those between the nodes of each row of `members`, which the graph must connect."""
    if not space.is_complete:
        # A sparse graph lacks most of them, and paths among the members stand in.
        known = (space.rows[own][:, own] for own in members)
        return np.array([shortest_path(own, directed=False) for own in known]) ** 2
    grams = space.grams(space.rows[members[:, 0]], members)
    norms = np.diagonal(grams, axis1=1, axis2=2)
    return norms[:, :, None] + norms[:, None] - 2 * grams


def centered_grams(squared: Floats) -> Floats:
    """Inner products about their mean of points with these squared distances."""
    squared = squared - squared.mean(axis=-1, keepdims=True)
    return -0.5 * (squared - squared.mean(axis=-2, keepdims=True))


def region_spectrum(space: Space, regions: Ints) -> Spectrum:
    """The principal components of each region."""
    if space.is_complete:
        return patch_spectrum(space, regions, about_mean=True)
    values, vectors = np.linalg.eigh(centered_grams(squared_distances(space, regions)))
    return Spectrum(np.maximum(values, 0)[:, ::-1], vectors[:, :, ::-1])
