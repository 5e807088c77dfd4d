"""Run a recipe on each piece of a graph, and lay the results out as one map.

Mapped together, far pieces would spoil each other: an LLE shrinks each to a point, and in Isomap
the gap takes the first axis from all of them.
"""

from typing import NamedTuple

import numpy as np

from nearfit.manifold import paths
from nearfit.manifold.geodesic_map import GeodesicMap
from nearfit.manifold.neighborhoods import Neighborhoods
from nearfit.manifold.recipe import Job, Method, Piece, PieceMap
from nearfit.manifold.scaling import Scaling, scale_table
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced

_OVERVIEW_LANDMARKS = 100
_MOST_SEPARATED = 300
_SEPARATION_ROUNDS = 100
# Clusters are pushed to this multiple of their radii, and left alone within its square root.
_CLEARANCE = 1.7


class Layout(NamedTuple):
    """The map of all the nodes."""

    coordinates: Floats
    eigenvalues: Floats
    """Summed over the pieces."""
    geodesic_map: GeodesicMap | None
    n_opened_groups: int


class _Motion(NamedTuple):
    """Takes a piece's own coordinates to ``coordinates @ matrix + shift``."""

    matrix: Floats
    shift: Floats

    def then(self, matrix: Floats, shift: Floats) -> "_Motion":
        return _Motion(self.matrix @ matrix, self.shift @ matrix + shift)


def embed_pieces(method: Method, search: Search, neighborhoods: Neighborhoods, job: Job) -> Layout:
    """The centred map, with each axis's farthest point on its positive side."""
    graph, bridging = neighborhoods.graph, neighborhoods.bridging
    # Paths may cross a short bridge, but no patch does.
    labels = bridging.clusters if method.follows_paths else bridging.pieces
    parts = _members(labels)
    maps = [
        _embed_piece(method, Piece(search, part, graph.among(part) if labels.any() else graph), job)
        for part in parts
    ]
    # A piece with few nodes has fewer axes than the map.
    motions = [
        _Motion(np.eye(own.coordinates.shape[1], job.dims), np.zeros(job.dims)) for own in maps
    ]
    if len(parts) > 1:
        with job.clock("graph"):
            overview = _overview(method, search, neighborhoods, parts, job.dims)
            motions = [
                _match(own.coordinates, overview[part], may_resize=not method.keeps_distances)
                for own, part in zip(maps, parts, strict=True)
            ]
            shifts = _separate(_assemble(maps, motions, parts), bridging.clusters)
            motions = [
                motion.then(np.eye(job.dims), shifts[bridging.clusters[part[0]]])
                for motion, part in zip(motions, parts, strict=True)
            ]
    coordinates = _assemble(maps, motions, parts)
    center = coordinates.mean(axis=0)
    matrix = np.diag(_orientation(coordinates - center))
    if len(parts) > 1 and not method.keeps_distances:
        matrix *= job.dims**0.5 / np.linalg.norm(coordinates - center)
    motions = [motion.then(matrix, -center @ matrix) for motion in motions]

    geodesic_map = None
    if method.follows_paths:
        scalings = [
            own.scaling.moved(*motion)
            for own, motion in zip(maps, motions, strict=True)
            if own.scaling is not None
        ]
        if len(scalings) == len(parts):
            geodesic_map = GeodesicMap.of(graph, labels, parts, scalings)
    eigenvalues = np.zeros(job.dims)
    for own in maps:
        eigenvalues[: len(own.eigenvalues)] += own.eigenvalues
    n_opened = sum(own.n_opened_groups for own in maps)
    return Layout((coordinates - center) @ matrix, eigenvalues, geodesic_map, n_opened)


def _embed_piece(method: Method, piece: Piece, job: Job) -> PieceMap:
    if len(piece.nodes) == 1:
        point, no_axes = np.zeros((1, 0)), np.zeros(0)
        return PieceMap(point, no_axes, Scaling(point, np.array([0]), point, no_axes))
    return method.embed(piece, job._replace(dims=min(job.dims, len(piece.nodes) - 1)))


def _members(labels: Ints) -> list[Ints]:
    """The nodes of each label."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _assemble(maps: list[PieceMap], motions: list[_Motion], parts: list[Ints]) -> Floats:
    if len(parts) == 1:
        return maps[0].coordinates @ motions[0].matrix + motions[0].shift
    coordinates = np.empty((sum(map(len, parts)), len(motions[0].shift)))
    for own, motion, part in zip(maps, motions, parts, strict=True):
        coordinates[part] = own.coordinates @ motion.matrix + motion.shift
    return coordinates


def _overview(
    method: Method, search: Search, neighborhoods: Neighborhoods, parts: list[Ints], dims: int
) -> Floats:
    """A rough Isomap of the bridged graph, which says where each part belongs."""
    graph, bridging = neighborhoods.graph, neighborhoods.bridging
    if not method.follows_paths:
        # No patch measures a gap, so long ones are shortened to keep the pieces visible.
        lengths = np.minimum(bridging.bridges.lengths, bridging.far)
        graph = graph.union().joined_by(bridging.bridges._replace(lengths=lengths))
    sample = search.sample(_OVERVIEW_LANDMARKS)
    ends = [parts[i][[0, -1]] for i in evenly_spaced(len(parts), len(sample))]
    landmarks = np.union1d(sample, np.concatenate(ends))
    distances = paths.from_landmarks(graph, landmarks)
    return scale_table(np.square(distances, out=distances), landmarks, dims).embedding


def _match(coordinates: Floats, target: Floats, *, may_resize: bool) -> _Motion:
    """The turn and shift that bring centred coordinates closest to `target`."""
    padding = np.eye(coordinates.shape[1], target.shape[1])
    padded, center = coordinates @ padding, target.mean(axis=0)
    overlap = padded.T @ (target - center)
    # Where the target has flattened a part, a slight preference keeps the part's own orientation.
    preference = 1e-6 * np.abs(overlap).max() * np.diag(_orientation(padded))
    left, _, right = np.linalg.svd(overlap + preference)
    matrix = padding @ left @ right
    if may_resize and padded.any():
        matrix *= np.linalg.norm(target - center) / np.linalg.norm(padded)
    return _Motion(matrix, center)


def _separate(coordinates: Floats, clusters: Ints) -> Floats:
    """A shift for each cluster that keeps it clear of the others."""
    points = [coordinates[part] for part in _members(clusters)]
    start = np.array([own.mean(axis=0) for own in points])
    if len(points) > _MOST_SEPARATED:
        return np.zeros_like(start)
    radii = np.array([np.linalg.norm(own - own.mean(axis=0), axis=1).max() for own in points])
    wanted = _CLEARANCE * (radii[:, None] + radii)
    np.fill_diagonal(wanted, 0.0)
    centers = start + 1e-3 * radii[:, None] * np.random.default_rng(0).normal(size=start.shape)
    for n_rounds in range(_SEPARATION_ROUNDS):
        offsets = centers[:, None] - centers
        distances = np.linalg.norm(offsets, axis=2)
        if np.all(distances * _CLEARANCE**0.5 >= wanted):
            return centers - start if n_rounds > 0 else np.zeros_like(start)
        overlaps = np.maximum(wanted - distances, 0) / np.where(distances > 0, distances, 1)
        centers = centers + 0.5 * np.einsum("ij,ijk->ik", overlaps, offsets)
    return centers - start


def _orientation(coordinates: Floats) -> Floats:
    """The sign for each axis that makes its farthest point positive, as scikit-learn's PCA does."""
    farthest = coordinates[np.abs(coordinates).argmax(axis=0), np.arange(coordinates.shape[1])]
    return np.where(farthest < 0, -1.0, 1.0)
