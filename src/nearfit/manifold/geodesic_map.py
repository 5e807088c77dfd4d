"""Place new points in a fitted Isomap, from a model whose size is linear in the rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearfit.manifold import paths
from nearfit.manifold.scaling import Scaling
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.graph_kernels import GraphArrays
from nearfit.neighbors.tree import build_tree
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.state import State, require
from nearfit.runtime.threads import blocks, map_blocks

# An exact fit keeps its distances between calls while there are this few of them.
_MOST_KEPT_VALUES = 4_000_000
_VALUES_PER_BLOCK = 200_000


@dataclass(frozen=True)
class GeodesicMap:
    """The graph, and for each cluster the `Scaling` that turns distances into coordinates."""

    graph: Graph
    clusters: Ints
    landmarks: Ints
    projector: Floats
    offsets: Floats

    @classmethod
    def of(cls, graph: Graph, clusters: Ints, parts: list[Ints], scalings: list[Scaling]) -> Self:
        """`parts` has the nodes of each cluster."""
        pairs = zip(parts, scalings, strict=True)
        return cls(
            graph=graph,
            clusters=clusters,
            landmarks=np.concatenate([part[scaling.landmarks] for part, scaling in pairs]),
            projector=np.vstack([scaling.projector for scaling in scalings]),
            offsets=np.array([scaling.offset for scaling in scalings]),
        )

    def place(self, links: Graph, coordinates: Floats) -> Floats:
        """Coordinates for points with these edges to the nodes, nearest first."""
        nearest = links.heads[links.starts[:-1]]
        own_clusters = self.clusters[nearest]
        links = links.where(self.clusters[links.heads] == np.repeat(own_clusters, links.degrees))
        n_nodes, n_landmarks = len(self.graph), len(self.landmarks)
        order: Ints
        if n_landmarks < n_nodes or n_nodes * n_landmarks <= _MOST_KEPT_VALUES:
            table, order = self._landmark_distances, np.arange(len(links))
            block_size = _VALUES_PER_BLOCK // n_landmarks
        else:
            # A new point is one more source of paths, and batches of close sources are quickest.
            table, order = None, build_tree(coordinates[nearest], paths.BATCH)[1]
            block_size, batches = paths.BATCH, paths.Batches(self.graph, links.rows(order))
            landmarks = self.landmarks.astype(np.int64)
        result = np.empty((len(links), self.projector.shape[1]))

        def place_block(part: slice) -> None:
            rows = order[part]
            if table is None:
                batch = np.empty((n_landmarks, paths.BATCH))
                batches.fill_squares(part.start, landmarks, batch)
                squared = batch.T[: len(rows)]
            else:
                squared = np.empty((len(rows), n_landmarks))
                _through_links(table, links.rows(rows).arrays, squared)
                np.square(squared, out=squared)
            if len(self.offsets) > 1:
                squared[own_clusters[rows, None] != self.clusters[self.landmarks]] = 0.0
            result[rows] = squared @ self.projector - self.offsets[own_clusters[rows]]

        map_blocks(place_block, blocks(len(links), block_size), "Placing")
        return result

    def save(self, state: State) -> None:
        """Store all but the graph."""
        state.arrays.update(
            clusters=self.clusters,
            landmarks=self.landmarks,
            projector=self.projector,
            offsets=self.offsets,
        )

    @classmethod
    def load(cls, state: State, graph: Graph, n_components: int) -> Self:
        """What `save` stored."""
        offsets = state.take("offsets", "f", [None, None])
        landmarks = state.take("landmarks", "i", [None], below=len(graph))
        groups, _ = graph.groups
        require(graph.degrees.all() and not groups.any(), "its graph is in pieces")
        require(len(landmarks) and offsets.shape[1] <= n_components, "its map is broken")
        return cls(
            graph=graph,
            clusters=state.take("clusters", "i", [len(graph)], below=len(offsets)),
            landmarks=landmarks,
            projector=state.take("projector", "f", [len(landmarks), offsets.shape[1]]),
            offsets=offsets,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Without the distances, so that a pickle is linear in the rows."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _landmark_distances(self) -> Floats:
        """A row for each node."""
        return np.ascontiguousarray(paths.from_landmarks(self.graph, self.landmarks).T)


@jit
def _through_links(table: Floats, links: GraphArrays, distances: Floats) -> None:
    """Each point's shortest way to each landmark, through one of its links."""
    for point in range(len(distances)):
        best = distances[point]
        for landmark in range(len(best)):
            best[landmark] = np.inf
        for link in range(links.starts[point], links.starts[point + 1]):
            onward, length = table[links.heads[link]], links.lengths[link]
            for landmark in range(len(best)):
                route = onward[landmark] + length
                best[landmark] = route if route < best[landmark] else best[landmark]
