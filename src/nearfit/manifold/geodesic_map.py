"""Place new points in a fitted Isomap, from a model whose size is linear in the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearfit.manifold import layout, paths
from nearfit.manifold.scaling import Scaling
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.tree import build_tree
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import blocks, map_blocks

# Distances to the landmarks are kept between calls while there are this few of them.
_MOST_KEPT_VALUES = 4_000_000


@dataclass(frozen=True)
class GeodesicMap:
    """The graph, and for each cluster the `Scaling` that turns distances into coordinates."""

    graph: Graph
    clusters: Ints
    landmarks: Ints
    projector: Floats
    offsets: Floats

    @classmethod
    def of(cls, graph: Graph, clusters: Ints, scalings: list[Scaling]) -> Self:
        pairs = zip(layout.members(clusters), scalings, strict=True)
        landmarks = np.concatenate([part[scaling.landmarks] for part, scaling in pairs])
        projector = np.vstack([scaling.projector for scaling in scalings])
        offsets = np.array([scaling.offset for scaling in scalings])
        return cls(graph, clusters, landmarks, projector, offsets)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def place(self, links: Graph, coordinates: Floats) -> Floats:
        """Coordinates for points with these edges to the nodes, nearest first."""
        nearest = links.heads[links.starts[:-1]]
        own = self.clusters[nearest]
        kept = self.clusters[links.heads] == np.repeat(own, links.degrees)
        links, n, size = links.where(kept), len(self.graph), len(self.landmarks)
        table = self._table if size < n or n * size <= _MOST_KEPT_VALUES else None
        # A new point is one more source, and batches of close sources are quickest.
        order = (
            build_tree(coordinates[nearest], paths.BATCH)[1]
            if table is None
            else np.arange(len(links))
        )
        result = np.empty((len(links), self.projector.shape[1]))

        def place_block(part: slice) -> None:
            rows = order[part]
            if table is None:
                distances = paths.from_batch(self.graph, links.rows(rows))[self.landmarks].T
            else:
                distances = np.empty((len(rows), size))
                _through_links(table, links.rows(rows).arrays, distances)
            if len(self.offsets) > 1:
                distances *= own[rows, None] == self.clusters[self.landmarks]
            result[rows] = (
                np.square(distances, out=distances) @ self.projector - self.offsets[own[rows]]
            )

        block_size = paths.BATCH if table is None else 200_000 // size
        map_blocks(place_block, blocks(len(links), block_size), "Placing")
        return result

    @cached_property
    def _table(self) -> Floats:
        """Each node's distances to the landmarks."""
        return np.ascontiguousarray(paths.from_landmarks(self.graph, self.landmarks).T)


@jit
def _through_links(table: Floats, links: paths.GraphArrays, distances: Floats) -> None:
    starts, heads, lengths = links
    for point in range(len(distances)):
        best = distances[point]
        for landmark in range(len(best)):
            best[landmark] = np.inf
        for link in range(starts[point], starts[point + 1]):
            onward, length = table[heads[link]], lengths[link]
            for landmark in range(len(best)):
                route = onward[landmark] + length
                best[landmark] = route if route < best[landmark] else best[landmark]
