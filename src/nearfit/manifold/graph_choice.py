"""Choose the graph whose shortest paths lie flattest.

A short circuit between two sheets bends many paths, and so does a hole in a graph that is too
thin. Either shows as residual variance in a quick landmark embedding.
"""

from typing import NamedTuple

import numpy as np

from nearfit.manifold import paths
from nearfit.manifold.scaling import scale_table, unexplained
from nearfit.manifold.short_circuits import find_sound_edges, find_strays
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.repair import Bridging, find_bridges, spanning_edges
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.threads import map_blocks

MOST_NEIGHBORS = 20
_SCORED_NODES = 400
# A few rows this many times farther out than nearly all edges reach would take an axis.
_REMOTE = 10.0
# Any shape lies flat once it is torn enough. So a graph pays this much for the share of the edges
# to each node's closest few that it turns into long detours, beyond what real
# short circuits amount to.
_TEAR_COST, _FREE_TEAR, _CLOSEST = 30.0, 0.005, 6
# Graphs within this share of the best score are as good, and fuller ones give smoother paths.
_MARGIN = 0.1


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
        ladder, pruned, n_landmarks = [5, 6, 8, 10, 12, 16, 20], [12, 20], 48
    elif n <= 100_000:
        ladder, pruned, n_landmarks = [6, 10, 16, 20], [20], 32
    else:
        ladder, pruned, n_landmarks = [8, 14], [], 16
    graphs = [(k, kind) for k in ladder for kind in ("mutual", "union")]
    return Plan(graphs + [(k, "pruned") for k in pruned], n_landmarks)


def choose_graph(search: Search, dims: int, plan: Plan) -> Choice:
    """Score each graph of the plan in `dims` dimensions, and keep the best."""
    n = len(search.space)
    tried = [(k, kind) for k, kind in plan.graphs if k <= n // 2] or [(min(n - 1, 5), "union")]
    builder = _Builder(search, [k for k, _ in tried])
    landmarks, targets = search.sample(plan.n_landmarks + 2 * dims), search.sample(_SCORED_NODES)
    closest = search.table(min(_CLOSEST, max(k for k, _ in tried)))
    results: list[_Result] = []

    def score(option: tuple[int, str]) -> _Result:
        graph = builder.build(*option, _best(results).distances if results else None)
        distances = paths.from_landmarks(graph, landmarks)
        value = _score(distances, landmarks, targets, builder.bridging.pieces, dims)
        if option[1] != "union":
            torn = 1 - float(find_sound_edges(distances, *closest).mean())
            value += _TEAR_COST * max(0.0, torn - _FREE_TEAR)
        return _Result(Candidate(*option, value), graph, distances)

    # Pruned graphs come second: the best of the others tells them which edges to drop.
    for is_pruned in (False, True):
        stage = [option for option in tried if (option[1] == "pruned") == is_pruned]
        # A large graph spreads its own paths over the threads.
        results += (
            map_blocks(score, stage, "Choosing k") if n <= 20_000 else list(map(score, stage))
        )
    best, graph, distances = _best(results)
    candidates = [result.candidate for result in results]
    return Choice(graph, builder.bridging, best, candidates, landmarks, distances)


class _Result(NamedTuple):
    candidate: Candidate
    graph: Graph
    distances: Floats


def _best(results: list[_Result]) -> _Result:
    """The fullest graph that is about as good as any."""
    bound = min(result.candidate.score for result in results) * (1 + _MARGIN)
    good = (result for result in results if result.candidate.score <= bound + 1e-12)
    return max(good, key=lambda result: len(result.graph.heads))


class _Builder:
    """Makes connected, symmetric graphs for a ladder of k, from one search."""

    def __init__(self, search: Search, ladder: list[int]) -> None:
        self._search, widest = search, search.nearest(max(ladder))
        self._is_stray = find_strays(*search.table(max(ladder)))
        is_local = widest.lengths <= _REMOTE * np.quantile(widest.lengths, 0.99)
        self.bridging = find_bridges(
            search.space, widest.where(is_local) if not is_local.all() else widest
        )
        pool = Edges.stack([widest.edges, self.bridging.bridges])
        # These edges join the sparsest graph, and so every other.
        self._backbone = spanning_edges(self._mutual(min(ladder)).pieces(), pool)

    def build(self, k: int, kind: str, guide: Floats | None) -> Graph:
        if kind == "union":
            graph = self._search.nearest(k).union()
        elif guide is None:
            graph = self._mutual(k)
        else:
            table = self._search.table(k)
            graph = Graph.from_table(*table, find_sound_edges(guide, *table)).union()
        return graph.joined_by(self._backbone)

    def _mutual(self, k: int) -> Graph:
        indices, distances = self._search.table(k)
        return Graph.from_table(indices, distances, ~self._is_stray[indices]).mutual()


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
