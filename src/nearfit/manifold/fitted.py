"""A fitted map: the record that the estimators and `embed` both keep, and how it is saved."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nearfit.manifold import paths
from nearfit.manifold.choice import Trial
from nearfit.manifold.faithfulness import Verdict
from nearfit.manifold.geodesic_map import GeodesicMap
from nearfit.manifold.graph_choice import Candidate
from nearfit.manifold.neighborhoods import textbook_neighborhoods
from nearfit.manifold.placement import JOINS, Placement
from nearfit.manifold.recipe import Job
from nearfit.manifold.registry import METHODS
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.search import Search
from nearfit.neighbors.space import Space
from nearfit.neighbors.state import restore_graph, restore_space, store_graph, store_space
from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.checks import check_choice, check_count, check_positive
from nearfit.runtime.clock import Clock
from nearfit.runtime.inputs import check_array
from nearfit.runtime.memory import check_memory
from nearfit.runtime.messages import InputError
from nearfit.runtime.state import State, require


class Choices(NamedTuple):
    """What a fit chose and repaired. The estimators' attributes of the same names explain each."""

    method: str
    graph: str
    n_landmarks: int | None
    candidates: list[Candidate]
    trials: list[Trial]
    verdict: Verdict | None
    eigenvalues: list[float]
    cost: float
    """The sum of the eigenvalues, which is all that an LLE of format version 1 kept."""
    n_pieces: int
    n_opened_groups: int
    repairs: list[str]
    stage_seconds: dict[str, float]

    @property
    def doubts(self) -> list[str]:
        """What an estimator warns of: the repairs, and the finding if the map is not faithful."""
        if self.verdict is None or self.verdict.is_faithful:
            return self.repairs
        return [*self.repairs, self.verdict.finding]


@dataclass(frozen=True)
class FittedMap:
    """The coordinates of the distinct rows, called nodes, and the ways back and forth."""

    space: Space
    nodes: Ints
    """The node of each fitted row."""
    coordinates: Floats
    """A row for each node."""
    bridges: Ints
    """The pairs of rows that were joined to connect the graph."""
    placement: Placement
    choices: Choices

    @property
    def embedding(self) -> Floats:
        """The coordinates of each fitted row."""
        return self.coordinates.take(self.nodes, axis=0)

    @property
    def n_duplicates(self) -> int:
        return len(self.nodes) - len(self.coordinates)

    def transform(self, X: Rows) -> Floats:
        """The coordinates of checked rows."""
        return self.placement.place(self.space, self.coordinates, self.space.prepare(X))

    def inverse_transform(self, X: ArrayLike, n_features: int) -> Floats:
        """The rows that points of the map stand for."""
        # Imported here, so that a plain fit does not wait for the regression kernels to load.
        from nearfit.manifold.inverse import map_back

        if isinstance(self.space, PrecomputedSpace):
            raise InputError(
                "Precomputed distances leave no features to go back to. Fit on features."
            )
        points, n_components = check_array(X, dtype=np.float64), self.coordinates.shape[1]
        if points.shape[1] != n_components:
            raise InputError(
                f"X has {points.shape[1]} columns but the embedding has {n_components}. "
                "Give points of the embedding, as transform returns them."
            )
        return map_back(self.coordinates, self.space.rows, points)[:, :n_features]

    def neighbor_graph(self) -> sparse.csr_array:
        """The lengths of the edges between rows. Only the first of a row's copies has any."""
        edges, rows = self._graph().edges, np.unique(self.nodes, return_index=True)[1]
        entries = edges.lengths, (rows[edges.tails], rows[edges.heads])
        return sparse.csr_array(entries, shape=(len(self.nodes), len(self.nodes)))

    def geodesic_distances(self, rows: ArrayLike) -> Floats:
        """The shortest paths from each of these rows to every row."""
        chosen, n_rows = np.atleast_1d(rows), len(self.nodes)
        is_valid = chosen.ndim == 1 and chosen.dtype.kind in "iu"
        if not (is_valid and np.all((chosen >= -n_rows) & (chosen < n_rows))):
            raise InputError(f"rows must be positions of fitted rows, from 0 to {n_rows - 1}.")
        check_memory(16 * len(chosen) * n_rows, "These distances", "Ask for fewer rows at a time.")
        return paths.from_landmarks(self._graph().union(), self.nodes[chosen])[:, self.nodes]

    def _graph(self) -> Graph:
        """The fitted graph, with the links of any nodes that were placed in a sample's map."""
        placement, sample = self.placement, self.placement.sample
        space = self.space if sample is None else self.space.subset(sample)
        graph = placement.graph
        if graph is None:
            job = Job(dims=int(self.coordinates.any(axis=0).sum()), clock=Clock())
            search, method = Search(space, np.arange(len(space))), METHODS[self.choices.method]
            graph = textbook_neighborhoods(
                search, method, job, placement.n_neighbors, placement.radius
            ).graph
        if sample is None:
            return graph
        others = np.delete(np.arange(len(self.space)), sample)
        fitted, links = (
            graph.edges,
            placement.links(space, self.space.queries_for(others, sample)).edges,
        )
        edges = Edges.stack(
            [
                Edges(sample[fitted.tails], sample[fitted.heads], fitted.lengths),
                Edges(others[links.tails], sample[links.heads], links.lengths),
            ]
        )
        return Graph.from_edges(edges, len(self.space))

    def save(self, state: State) -> None:
        """Store all but the metric, which is among the owner's settings."""
        placement = self.placement
        state.header["choices"] = self.choices._asdict()
        state.header["placement"] = {
            "join": placement.join,
            "n_neighbors": placement.n_neighbors,
            "radius": None if placement.radius is None else float(placement.radius),
            "reg": float(placement.reg),
        }
        state.arrays.update(coordinates=self.coordinates, nodes=self.nodes, bridges=self.bridges)
        store_space(self.space, state)
        if placement.sample is not None:
            state.arrays["sample"] = placement.sample
        if placement.reaches is not None:
            state.arrays["reaches"] = placement.reaches
        if placement.graph is not None:
            store_graph(placement.graph, state, "graph")
        if placement.geodesic_map is not None:
            placement.geodesic_map.save(state)

    @classmethod
    def load(cls, state: State, metric: Metric, n_features: int) -> Self:
        """What `save` stored. Every index is checked before compiled code can follow it."""
        coordinates = state.take("coordinates", "f", [None, None])
        n_nodes, n_components = coordinates.shape
        nodes = state.take("nodes", "i", [None], below=n_nodes)
        is_whole = n_nodes > 1 and n_components > 0 and np.bincount(nodes, minlength=n_nodes).all()
        require(is_whole, "its rows are miscounted")
        space = restore_space(state, metric, nodes, n_features)
        placement = _load_placement(state, n_nodes, n_components)
        require(space.rows.shape[1] or placement.geodesic_map, "it has no distances")
        return cls(
            space=space,
            nodes=nodes,
            coordinates=coordinates,
            bridges=state.take("bridges", "i", [None, 2], below=len(nodes)),
            placement=placement,
            choices=_load_choices(state),
        )


def _load_choices(state: State) -> Choices:
    stored = Choices(**state.header["choices"])
    check_choice("method", stored.method, METHODS)
    return stored._replace(
        candidates=[Candidate(*candidate) for candidate in stored.candidates],
        trials=[Trial(*trial) for trial in stored.trials],
        verdict=None if stored.verdict is None else Verdict(*stored.verdict),
    )


def _load_placement(state: State, n_nodes: int, n_components: int) -> Placement:
    stored: dict[str, Any] = state.header["placement"]
    check_choice("join", stored["join"], JOINS)
    check_positive("reg", stored["reg"], zero=True)
    if stored["radius"] is None:
        check_count("n_neighbors", stored["n_neighbors"])
    else:
        check_positive("radius", stored["radius"])
    graph = geodesic_map = sample = None
    if "sample" in state.arrays:
        sample = state.take("sample", "i", [None], below=n_nodes)
        require(len(sample) > 1 and "projector" not in state.arrays, "its sample is broken")
        n_nodes = len(sample)
    if stored["join"] != "nearest" or "projector" in state.arrays:
        graph = restore_graph(state, "graph", n_nodes)
        require(stored["join"] == "nearest" or stored["radius"] is None, "its join is broken")
        if "projector" in state.arrays:
            geodesic_map = GeodesicMap.load(state, graph, n_components)
    reaches = state.take("reaches", "f", [n_nodes]) if stored["join"] == "mutual" else None
    return Placement(
        **stored, graph=graph, geodesic_map=geodesic_map, sample=sample, reaches=reaches
    )
