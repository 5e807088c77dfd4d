"""Choose the graph whose shortest paths lie flattest.

A short circuit between two sheets bends many paths, and so does a hole in a graph that is too
thin. Either shows as residual variance in a quick landmark embedding.
"""

from typing import NamedTuple

import numpy as np

from nearfit.manifold import paths
from nearfit.manifold.scaling import scale_table, unexplained
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.repair import Bridging, find_bridges, spanning_edges
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.threads import map_blocks

_SCORED_NODES = 400
# A candidate with more edges must beat one with fewer by this share of its score, plus a little.
_MARGIN, _NEGLIGIBLE = 0.05, 1e-5


class Candidate(NamedTuple):
    """A graph that was tried. A lower `score` is better."""

    n_neighbors: int
    kind: str
    """A "union" keeps every edge; "mutual" and "pruned" drop those that may be short circuits."""
    score: float


class Plan(NamedTuple):
    """What to try, sparsest first, and with how many landmarks."""

    graphs: list[tuple[int, str]]
    n_landmarks: int


class Choice(NamedTuple):
    """The chosen graph, connected and symmetric, and the evidence for it."""

    graph: Graph
    bridging: Bridging
    best: Candidate
    candidates: list[Candidate]
    landmarks: Ints
    distances: Floats
    """From each landmark to every node of the chosen graph."""


def plan_for(n: int) -> Plan:
    """Larger data have fewer holes and short circuits, and get a shorter search."""
    if n <= 5000:
        ladder, n_landmarks = [5, 6, 8, 10, 12, 16, 20, 26], 48
    elif n <= 100_000:
        ladder, n_landmarks = [6, 10, 16, 24], 32
    else:
        ladder, n_landmarks = [8, 14], 16
    return Plan([(k, kind) for k in ladder for kind in ("mutual", "union")], n_landmarks)


def choose_graph(search: Search, dims: int, plan: Plan) -> Choice:
    """Score each graph of the plan in `dims` dimensions, and keep the best."""
    n = len(search.space)
    tried = [(k, kind) for k, kind in plan.graphs if k <= n // 2] or [(min(n - 1, 5), "union")]
    widest = search.nearest(max(k for k, _ in tried))
    bridging = find_bridges(search.space, widest)
    # These edges join the sparsest graph, and so every other.
    pool = Edges(*map(np.concatenate, zip(widest.edges, bridging.bridges, strict=True)))
    backbone = spanning_edges(search.nearest(tried[0][0]).mutual().pieces()[1], pool)
    landmarks, targets = search.sample(plan.n_landmarks + 2 * dims), search.sample(_SCORED_NODES)

    def build(k: int, kind: str) -> tuple[Graph, Floats]:
        graph = search.nearest(k)
        graph = (graph.union() if kind == "union" else graph.mutual()).joined_by(backbone)
        return graph, paths.from_landmarks(graph, landmarks)

    def score(option: tuple[int, str]) -> tuple[Candidate, tuple[Graph, Floats]]:
        built = build(*option)
        return Candidate(*option, _score(built[1], landmarks, targets, bridging.pieces, dims)), built

    # A large graph spreads its own paths over the threads.
    scored = map_blocks(score, tried, "Choosing k") if n <= 20_000 else list(map(score, tried))
    candidates = [candidate for candidate, _ in scored]
    best = pick(candidates)
    graph, distances = scored[candidates.index(best)][1]
    return Choice(graph, bridging, best, candidates, landmarks, distances)


def pick(candidates: list[Candidate]) -> Candidate:
    """The first candidate that is about as good as the best."""
    bound = min(candidate.score for candidate in candidates) * (1 + _MARGIN) + _NEGLIGIBLE
    return next(candidate for candidate in candidates if candidate.score <= bound)


def _score(distances: Floats, landmarks: Ints, targets: Ints, pieces: Ints, dims: int) -> float:
    """The residual variance within pieces: the gaps between them would swamp it."""
    counts = np.bincount(pieces[landmarks])
    groups = [pieces[landmarks] == piece for piece in np.flatnonzero(counts >= 2 * dims + 4)]
    scores, sizes = [], []
    for rows in groups or [np.ones(len(landmarks), dtype=bool)]:
        own = targets[np.isin(pieces[targets], pieces[landmarks[rows]])]
        table, size = distances[np.ix_(rows, np.r_[landmarks[rows], own])], int(rows.sum())
        points = scale_table(table**2, np.arange(size), dims).embedding
        scores.append(unexplained(table, points[:size], points))
        sizes.append(size)
    return float(np.average(scores, weights=sizes))
