"""Choose the graph whose shortest paths lie flattest, among those that tear nothing.

A short circuit between two sheets bends many paths, and so does a hole in a graph that is too
thin. Either shows as residual variance in a quick landmark embedding. But a loop also lies flatter
once it is cut, so edges that turn out to be tears go into every graph, and all are scored again.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nearfit.manifold import paths
from nearfit.manifold.scaling import scale_table, unexplained
from nearfit.manifold.short_circuits import find_sound_edges, find_strays
from nearfit.manifold.tears import find_tears
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.repair import Bridging, find_bridges, spanning_edges
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, evenly_spaced
from nearfit.runtime.threads import map_blocks

MOST_NEIGHBORS = 20
GRAPH_KINDS = ("union", "mutual", "pruned")
_SCORED_NODES = 400
# A few rows this many times farther out than nearly all edges reach would take an axis.
_REMOTE = 10.0
# Any shape lies flat once it is shredded. So a graph pays this much for the share of the edges to
# each node's closest few that it breaks, beyond what real short circuits amount to.
_BREAK_COST, _FREE_BREAKS, _CLOSEST = 30.0, 0.005, 6
# Graphs within this share of the best score are as good, and fuller ones give smoother paths.
_MARGIN = 0.1
_MOST_MENDINGS = 3
# The edges of this many nodes show how long nearly all are.
_NODES_FOR_LENGTHS = 20_000


class Candidate(NamedTuple):
    """A graph that was tried. A lower `score` is better."""

    n_neighbors: int
    kind: str
    """A "union" keeps every edge; "mutual" and "pruned" drop those that may be short circuits."""
    score: float


class Plan(NamedTuple):
    """The k and kind of each graph to try, sparsest first, and how many landmarks score them."""

    graphs: list[tuple[int, str]]
    n_landmarks: int


class Choice(NamedTuple):
    """The chosen graph, connected and symmetric, and the evidence for it."""

    graph: Graph
    bridging: Bridging
    best: Candidate
    candidates: list[Candidate]
    distances: Floats
    """From each landmark to every node of the chosen graph."""


class _Scored(NamedTuple):
    candidate: Candidate
    graph: Graph
    distances: Floats


_usual_choices: WeakKeyDictionary[Search, dict[int, Choice]] = WeakKeyDictionary()


def usual_choice(search: Search, dims: int) -> Choice:
    """Isomap's own choice, for the scores and estimates that follow a fit. It is made only once."""
    known = _usual_choices.get(search, {}).get(dims)
    return known or choose_graph(search, dims, plan_for(len(search.space)))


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


def choose_graph(
    search: Search, dims: int, plan: Plan, wanted: tuple[int, str] | None = None
) -> Choice:
    """Score each graph of the plan in `dims` dimensions, and keep the best.

    With `wanted`, keep the graph of that k and kind, built just as if it had been the best.
    """
    n = len(search.space)
    tried = [(k, kind) for k, kind in plan.graphs if k <= n // 2] or [(min(n - 1, 5), "union")]
    contest = _Contest(search, dims, tried, plan.n_landmarks)
    results = contest.run()
    for _ in range(_MOST_MENDINGS):
        if not contest.mend(_best(results)):
            break
        results = contest.run()
    best = _best(results) if wanted is None else contest.score(*wanted)
    choice = Choice(
        graph=best.graph,
        bridging=contest.bridging,
        best=best.candidate,
        candidates=[result.candidate for result in results],
        distances=best.distances,
    )
    if wanted is None and plan == plan_for(n):
        _usual_choices.setdefault(search, {})[dims] = choice
    return choice


def _best(results: list[_Scored]) -> _Scored:
    """The fullest graph that is about as good as any."""
    bound = min(result.candidate.score for result in results) * (1 + _MARGIN)
    good = (result for result in results if result.candidate.score <= bound + 1e-12)
    return max(good, key=lambda result: len(result.graph.heads))


class _Contest:
    """Builds and scores connected, symmetric graphs for a ladder of k, from one search."""

    def __init__(
        self, search: Search, dims: int, tried: list[tuple[int, str]], n_landmarks: int
    ) -> None:
        self._search, self._dims, self._tried = search, dims, tried
        self._widest_k = max(k for k, _ in tried)
        widest = search.nearest(self._widest_k)
        self._landmarks = search.sample(n_landmarks + 2 * dims)
        self._targets = search.sample(_SCORED_NODES)
        self._is_stray = find_strays(*search.table(self._widest_k))
        usual_lengths = widest.rows(evenly_spaced(len(widest), _NODES_FOR_LENGTHS)).lengths
        is_local = widest.lengths <= _REMOTE * np.quantile(usual_lengths, 0.99)
        self.bridging = find_bridges(
            search.space, widest if is_local.all() else widest.where(is_local)
        )
        # The edges that join the sparsest graph join every other too.
        self._sparsest_k = min(k for k, _ in tried)
        self._sparsest = self._mutual(self._sparsest_k)
        pieces = self._sparsest.pieces()
        pool = Edges.stack([widest.edges_between(pieces), self.bridging.bridges])
        self._required = spanning_edges(pieces, pool)
        self._guide: Floats | None = None
        self._scored: dict[tuple[int, str], _Scored] = {}

    def run(self) -> list[_Scored]:
        """Pruned graphs come second: the best of the others tells them which edges to drop."""
        results = self._score_all([(k, kind) for k, kind in self._tried if kind != "pruned"])
        self._guide = _best(results).distances
        return results + self._score_all([(k, kind) for k, kind in self._tried if kind == "pruned"])

    def mend(self, scored: _Scored) -> bool:
        """Put the edges that this graph tears into all later ones. Returns whether it tore any."""
        if scored.candidate[:2] == (self._widest_k, "union"):
            return False
        indices, distances = self._search.table(self._widest_k)
        is_kept = find_sound_edges(scored.distances, indices, distances)
        tears = find_tears(self._search.space, indices, distances, is_kept)
        self._required = Edges.stack([self._required, tears])
        return len(tears.tails) > 0

    def score(self, k: int, kind: str) -> _Scored:
        # A pruned graph changes with its guide. Any other can only gain edges from a mending.
        earlier = None if kind == "pruned" else self._scored.get((k, kind))
        graph = (self._build(k, kind) if earlier is None else earlier.graph).joined_by(
            self._required
        )
        if earlier is not None and len(graph.heads) == len(earlier.graph.heads):
            return earlier
        distances = paths.from_landmarks(graph, self._landmarks)
        score = self._residual_variance(distances)
        if kind != "union":
            closest = self._search.table(min(_CLOSEST, self._widest_k))
            broken_share = 1 - float(find_sound_edges(distances, *closest).mean())
            score += _BREAK_COST * max(0.0, broken_share - _FREE_BREAKS)
        self._scored[k, kind] = _Scored(Candidate(k, kind, score), graph, distances)
        return self._scored[k, kind]

    def _score_all(self, options: list[tuple[int, str]]) -> list[_Scored]:
        # The fullest graphs take longest, and so go first.
        return map_blocks(lambda option: self.score(*option), options[::-1], "Choosing k")[::-1]

    def _build(self, k: int, kind: str) -> Graph:
        if kind == "union":
            return self._search.nearest(k).union()
        if kind == "mutual":
            return self._sparsest if k == self._sparsest_k else self._mutual(k)
        assert self._guide is not None
        table = self._search.table(k)
        return Graph.from_table(*table, find_sound_edges(self._guide, *table)).union()

    def _mutual(self, k: int) -> Graph:
        indices, distances = self._search.table(k)
        return Graph.from_table(indices, distances, ~self._is_stray[indices]).mutual()

    def _residual_variance(self, distances: Floats) -> float:
        """Within pieces: the gaps between them would swamp it."""
        pieces, landmarks, targets = self.bridging.pieces, self._landmarks, self._targets
        large_pieces = np.flatnonzero(np.bincount(pieces[landmarks]) >= 2 * self._dims + 4)
        groups = [pieces[landmarks] == piece for piece in large_pieces]
        scores, sizes = [], []
        for is_own in groups or [np.ones(len(landmarks), dtype=bool)]:
            own_targets = targets[np.isin(pieces[targets], pieces[landmarks[is_own]])]
            table = distances[np.ix_(is_own, np.r_[landmarks[is_own], own_targets])]
            points = scale_table(table**2, np.arange(len(table)), self._dims).embedding
            scores.append(unexplained(table, points[: len(table)], points))
            sizes.append(len(table))
        return float(np.average(scores, weights=sizes))
