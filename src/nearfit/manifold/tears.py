"""Tell a tear from a short circuit.

A graph or a map *breaks* an edge between neighbours when it puts their ends far apart. That is
right for a short circuit, which jumps between two sheets that lie side by side. It is a tear if the
data run on through the edge, as where a loop was cut open. Flatness cannot tell the two apart,
since a cut loop is flatter than a whole one. The regions on the two sides of the edge can.
"""

from typing import NamedTuple

import numpy as np

from nearfit.manifold.regions import centered_grams, grow_regions, region_size, squared_distances
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.repair import NO_EDGES
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Flags, Floats, Ints

_MOST_EDGES, _MOST_SITES = 1000, 16
_ALONG_A_STRAND = 10
# At the end of an even segment, `_Sites.endness` is 1.4. In its middle, or on a sheet, it is 0.
_AT_AN_END = 0.6
# `_Sites.alignment` is 1 along a curve, 0.3 across a cut in a sheet, and less between two sheets.
_ALONG_A_CURVE, _WITHIN_A_SHEET = 0.6, 0.2
# Halves of an even segment or disc have a `_Sites.separation` of about 1.7.
_ADJOINING = 2.1


class _Sites(NamedTuple):
    """For each place where edges are broken, how the regions on its two sides lie."""

    endness: Floats
    """How far out the edge is on each region's longest axis, in standard deviations. The lesser."""
    alignment: Floats
    """Each region's variance towards the other, over that on its longest axis. The lesser."""
    separation: Floats
    """The distance between the regions, over the sum of their standard deviations across it."""


def find_tears(
    space: Space, indices: Ints, distances: Floats, is_kept: Flags, *, is_curve: bool = False
) -> Edges:
    """One edge for each tear, given a table of neighbours and which of its edges are unbroken."""
    tails, ranks = np.nonzero(~is_kept & np.isfinite(distances))
    if len(tails) == 0:
        return NO_EDGES
    # The closest neighbours go first: they are the likeliest tears, and the best to mend with.
    closest = np.argsort(ranks, kind="stable")[:_MOST_EDGES]
    tails, ranks = tails[closest], ranks[closest]
    broken = Edges(tails, indices[tails, ranks], distances[tails, ranks])
    regions = _grow_sides(broken, Graph.from_table(indices, distances, is_kept))
    if is_curve:
        # Where two strands cross in a map, the short circuits between them are unbroken, and a
        # region would spread to both. Each node's closest few keep it on its own strand.
        closest_edges = is_kept & (np.arange(indices.shape[1]) < _ALONG_A_STRAND)
        narrow = _grow_sides(broken, Graph.from_table(indices, distances, closest_edges))
        regions = np.where((narrow >= 0).all(axis=1, keepdims=True), narrow, regions)
    chosen = _one_edge_a_site(broken, regions)
    if len(chosen) == 0:
        return NO_EDGES
    sites = _measure(squared_distances(space, regions[chosen]))
    is_tear = (sites.endness > _AT_AN_END) | (sites.alignment > _ALONG_A_CURVE)
    # Noise makes a few short circuits look like a cut in a sheet, but a real cut is long.
    is_cut = (sites.alignment > _WITHIN_A_SHEET) & (sites.separation < _ADJOINING)
    if is_cut.mean() >= 0.5:
        is_tear |= is_cut
    return broken.take(chosen[is_tear])


def _grow_sides(edges: Edges, graph: Graph) -> Ints:
    """For each edge, the region around its tail and then that around its head."""
    size = region_size(len(graph))
    return np.hstack([grow_regions(graph, ends, size) for ends in (edges.tails, edges.heads)])


def _one_edge_a_site(broken: Edges, regions: Ints) -> Ints:
    """Edges in order, without those that lie within the regions of an earlier one."""
    # A stray point has too few unbroken edges to fill a region, and tears nothing.
    is_open = (regions >= 0).all(axis=1)
    chosen: list[int] = []
    is_near = np.zeros(max(regions.max(), broken.heads.max()) + 1, dtype=bool)
    while is_open.any() and len(chosen) < _MOST_SITES:
        chosen.append(edge := int(is_open.argmax()))
        is_near[regions[edge]] = True
        is_open &= ~(is_near[broken.tails] & is_near[broken.heads])
        is_near[regions[edge]] = False
    return np.array(chosen, dtype=np.int64)


def _measure(squared: Floats) -> _Sites:
    """`squared` has the distances among each site's two regions, each listed from the edge out."""
    n_sites, size = len(squared), squared.shape[1] // 2
    within = np.stack([squared[:, :size, :size], squared[:, size:, size:]], axis=1)
    values, vectors = np.linalg.eigh(centered_grams(within))
    longest_variance = np.maximum(values[..., -1], 1e-300) / size
    at_edge = vectors[..., : max(2, size // 5), -1].mean(axis=2) * size**0.5

    # A node's position on the line between the inner halves of the regions follows from its mean
    # squared distances to them. It is left out of its own half, or its noise would widen the gap.
    half = max(2, size // 2)
    is_inner = np.zeros((2, 2 * size), dtype=bool)
    is_inner[0, :half] = is_inner[1, size : size + half] = True
    means = (squared @ is_inner.T) / np.where(is_inner.T, half - 1, half)
    positions = (means[..., 0] - means[..., 1]).reshape(n_sites, 2, size)
    gaps = positions[:, 1, :half].mean(axis=1) - positions[:, 0, :half].mean(axis=1)
    # Where that gap is nothing, the two sides are mixed, and count as adjoining.
    positions /= np.sqrt(2 * np.maximum(gaps, 1e-9 * longest_variance.max(axis=1)))[:, None, None]
    centers, spreads = positions.mean(axis=2), positions.std(axis=2)
    return _Sites(
        endness=np.abs(at_edge).min(axis=1),
        alignment=(spreads**2 / longest_variance).min(axis=1),
        separation=(centers[:, 1] - centers[:, 0]) / np.maximum(spreads.sum(axis=1), 1e-300),
    )
