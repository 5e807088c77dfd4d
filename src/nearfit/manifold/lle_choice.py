"""Choose LLE's neighbourhoods, with a quick Isomap as the guide.

LLE's own cost says nothing about whether a map is folded. The guide's paths show which edges are
short circuits, and its coordinates show which k has unfolded the data.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nearfit.manifold.graph_choice import Candidate, Choice, Plan, choose_graph
from nearfit.manifold.scaling import scale_table
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import map_blocks

Fit = TypeVar("Fit", bound=tuple)

# An edge is a short circuit if the path between its ends is this many times longer than it.
_DETOUR = 4.0


def choose_neighborhoods(
    search: Search, dims: int, fewest: int, embed: Callable[[Graph], Fit]
) -> tuple[Fit, Candidate, list[Candidate]]:
    """The best of `embed`'s results, which start with the embedding, and the scores of all."""
    n = len(search.space)
    ladder, plan = _plans(n, max(fewest, dims + 1))
    indices, distances = search.table(min(max(*ladder, *(k for k, _ in plan.graphs)), n - 1))
    guide = choose_graph(search, dims, plan)
    is_sound = np.empty(indices.shape, dtype=bool)
    table = np.ascontiguousarray(guide.distances.T)
    _check_edges(table, np.ascontiguousarray(indices), np.ascontiguousarray(distances), is_sound)
    # A stray point keeps its nearest rows if it has too few others.
    is_sound[is_sound.sum(axis=1) < fewest, :fewest] = True
    ranks = np.cumsum(is_sound, axis=1)
    nodes, target = _target(guide, dims)

    def score(k: int) -> tuple[Candidate, Fit]:
        fit = embed(Graph.from_table(indices, distances, is_sound & (ranks <= k)))
        kind = "union" if is_sound[:, :k].all() else "pruned"
        return Candidate(k, kind, _misfit(fit[0][nodes], target)), fit

    scored = map_blocks(score, ladder[::-1], "Choosing k")[::-1]
    best, fit = min(scored, key=lambda pair: round(pair[0].score, 9))
    return fit, best, [candidate for candidate, _ in scored]


def _plans(n: int, fewest: int) -> tuple[list[int], Plan]:
    """The k to try, and the graphs to try for the guide. Each k costs a whole fit."""
    if n <= 1500:
        ladder, guides = [7, 8, 10, 12, 14, 17, 20], [5, 6, 8, 10, 14]
    elif n <= 200_000:
        ladder, guides = [8, 11, 15], [6, 9, 13]
    else:
        ladder, guides = [12], [10]
    # More dimensions need more neighbours.
    ladder = sorted({min(k + max(0, fewest - 5), n - 1) for k in ladder})
    return [k for k in ladder if k <= n // 3] or ladder[:1], Plan([(k, "mutual") for k in guides], 16)


def _target(guide: Choice, dims: int) -> tuple[Ints, Floats]:
    """The nodes of the largest piece, and the guide's coordinates for them."""
    pieces = guide.bridging.pieces
    largest = np.bincount(pieces[guide.landmarks]).argmax()
    nodes, rows = np.flatnonzero(pieces == largest), pieces[guide.landmarks] == largest
    squared = guide.distances[np.ix_(rows, nodes)] ** 2
    return nodes, scale_table(squared, np.searchsorted(nodes, guide.landmarks[rows]), dims).embedding


def _misfit(embedding: Floats, target: Floats) -> float:
    """The mean share of each target axis that no affine map of the embedding explains."""
    embedding, target = embedding - embedding.mean(axis=0), target[:, target.any(axis=0)]
    residuals = target - embedding @ np.linalg.lstsq(embedding, target)[0]
    return float(np.mean(residuals.var(axis=0) / target.var(axis=0))) if target.size else 0.0


@jit
def _check_edges(table: Floats, indices: Ints, distances: Floats, is_sound: Flags) -> None:
    """No path is shorter than the difference of its ends' distances to a landmark."""
    k = indices.shape[1]
    for node in range(len(indices)):
        # Paths through a thin graph wander, so short edges are held to the neighbourhood's size.
        size = distances[node, k // 2]
        for slot in range(k):
            head, length, path = indices[node, slot], distances[node, slot], 0.0
            for landmark in range(table.shape[1]):
                gap = abs(table[node, landmark] - table[head, landmark])
                path = gap if gap > path else path
            is_sound[node, slot] = path <= _DETOUR * (length if length > size else size)
