"""Saved embeddings. Every index is checked before a kernel can follow it."""

from typing import Any

import numpy as np
from scipy import sparse

from nearfit.io.archive import Archive, require
from nearfit.io.estimator_state import restore_estimator, store_estimator
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.space import FeatureSpace
from nearfit.runtime.arrays import Rows
from nearfit.runtime.checks import check_count

_SHARED = (
    "n_components_",
    "n_neighbors_",
    "n_duplicates_",
    "n_pieces_",
    "repairs_",
    "stage_seconds_",
    "candidates_",
)
_ISOMAP, _LLE = ("n_landmarks_",), ("reconstruction_error_", "n_opened_groups_")


def store_isomap(model: Any, archive: Archive) -> None:
    _store_embedding(model, archive, _ISOMAP)
    own = model._map
    _store_graph(own.graph, archive, "graph")
    archive.arrays.update(
        clusters=own.clusters, landmarks=own.landmarks, projector=own.projector, offsets=own.offsets
    )


def restore_isomap(archive: Archive) -> Any:
    from nearfit.manifold.geodesic_map import GeodesicMap
    from nearfit.manifold.isomap import Isomap

    model = _restore_embedding(Isomap, archive, _ISOMAP)
    n, offsets = len(model._space), archive.take("offsets", "f", [None, None])
    graph, landmarks = (
        _restore_graph(archive, "graph", n),
        archive.take("landmarks", "i", [None], below=n),
    )
    is_whole = graph.degrees.all() and not graph.groups[0].any()
    require(
        is_whole and len(landmarks) and offsets.shape[1] <= model.n_components_, "its map is broken"
    )
    clusters = archive.take("clusters", "i", [n], below=len(offsets))
    projector = archive.take("projector", "f", [len(landmarks), offsets.shape[1]])
    model._map = GeodesicMap(graph, clusters, landmarks, projector, offsets)
    return model


def store_lle(model: Any, archive: Archive) -> None:
    _store_embedding(model, archive, _LLE)


def restore_lle(archive: Archive) -> Any:
    from nearfit.manifold.lle import LocallyLinearEmbedding

    model = _restore_embedding(LocallyLinearEmbedding, archive, _LLE)
    require(model._space.rows.shape[1], "it has no distances")
    return model


def _store_embedding(model: Any, archive: Archive, attributes: tuple[str, ...]) -> None:
    store_estimator(model, archive, *_SHARED, *attributes)
    archive.header["single_precision"] = bool(model.embedding_.dtype == np.float32)
    archive.arrays.update(
        coordinates=model._coordinates, nodes=model._nodes, bridges=model.bridges_
    )
    rows = model._space.rows
    if sparse.issparse(rows):
        _store_graph(Graph(rows.indptr, rows.indices, rows.data), archive, "rows")
    else:
        archive.arrays["rows"] = rows
    if model._pruned is not None:
        _store_graph(model._pruned, archive, "pruned")


def _restore_embedding(kind: Any, archive: Archive, attributes: tuple[str, ...]) -> Any:
    from nearfit.manifold.graph_choice import Candidate

    model = restore_estimator(kind, archive, *_SHARED, *attributes)
    model._check_settings()
    if model.radius is None:
        check_count("n_neighbors_", model.n_neighbors_)
    model.candidates_ = [Candidate(*candidate) for candidate in model.candidates_]
    model._coordinates = archive.take(
        "coordinates", "f", [None, check_count("n_components_", model.n_components_)]
    )
    n = len(model._coordinates)
    model._nodes = archive.take("nodes", "i", [None], below=n)
    require(n > 1 and np.bincount(model._nodes, minlength=n).all(), "its rows are miscounted")
    model.bridges_ = archive.take("bridges", "i", [None, 2], below=len(model._nodes))
    dtype = np.float32 if archive.header["single_precision"] else np.float64
    model.embedding_ = model._coordinates[model._nodes].astype(dtype)
    if model.metric == "precomputed":
        require(len(model._nodes) == model.n_features_in_, "its rows are miscounted")
        model._space = PrecomputedSpace(_restore_rows(archive, n, None), model._nodes)
    else:
        width = model.n_features_in_ + model._metric.is_angle
        model._space = FeatureSpace(_restore_rows(archive, n, width), model._metric)
    model._pruned = (
        _restore_graph(archive, "pruned", n) if "pruned.starts" in archive.arrays else None
    )
    return model


def _restore_rows(archive: Archive, n: int, width: int | None) -> Rows:
    """Rows of features, or distances between the nodes. An Isomap needs none of those."""
    if "rows" in archive.arrays:
        rows = archive.take("rows", "f", [n, width])
        require(width or rows.shape[1] in (0, n), "its distances are not square")
        return rows
    starts, columns, values = _restore_lists(archive, "rows", n, width or n)
    return sparse.csr_array((values, columns, starts), shape=(n, width or n))


def _store_graph(graph: Graph, archive: Archive, name: str) -> None:
    parts = zip(("starts", "indices", "values"), graph.arrays, strict=True)
    archive.arrays.update({f"{name}.{part}": array for part, array in parts})


def _restore_graph(archive: Archive, name: str, n: int) -> Graph:
    graph = Graph(*_restore_lists(archive, name, n, n))
    require(np.all(graph.lengths >= 0), f"{name} has a negative length")
    return graph


def _restore_lists(archive: Archive, name: str, n: int, width: int) -> tuple[Any, Any, Any]:
    indices = archive.take(f"{name}.indices", "i", [None], below=width)
    starts = archive.take(f"{name}.starts", "i", [n + 1], below=len(indices) + 1)
    require(
        starts[0] == 0 and starts[-1] == len(indices) and np.all(np.diff(starts) >= 0),
        f"{name} is out of order",
    )
    return starts, indices, archive.take(f"{name}.values", "f", [len(indices)])
