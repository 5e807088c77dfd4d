"""Place separately embedded parts of the data beside each other."""

import numpy as np

from nearfit.manifold.scaling import scale_landmarks
from nearfit.neighbors.graph import Graph
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced

_MOST_SEPARATED = 300
_SEPARATION_ROUNDS = 100
# Clusters are pushed to this multiple of their radii, and left alone within its square root.
_CLEARANCE = 1.7


def members(labels: Ints) -> list[Ints]:
    """The nodes of each label."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def overview(graph: Graph, parts: list[Ints], sample: Ints, dims: int) -> Floats:
    """A rough Isomap of the bridged graph, which says where each part belongs."""
    ends = [parts[i][[0, -1]] for i in evenly_spaced(len(parts), len(sample))]
    return scale_landmarks(graph, np.union1d(sample, np.concatenate(ends)), dims).embedding


def alignment(embedding: Floats, guide: Floats) -> tuple[Floats, Floats]:
    """The rotation and shift that bring a centred embedding closest to `guide`."""
    center, used = guide.mean(axis=0), embedding.any(axis=0)
    overlap = embedding.T @ (guide - center)
    # Where the guide has flattened a part, a slight pull keeps the part's own orientation.
    pull = 1e-6 * np.abs(overlap).max() * np.diag(np.where(used, orientation(embedding), 1))
    left, _, right = np.linalg.svd(overlap + pull)
    return left @ right, center


def separation(embedding: Floats, clusters: Ints) -> Floats:
    """A shift for each cluster that keeps it clear of the others."""
    parts = members(clusters)
    start = np.array([embedding[part].mean(axis=0) for part in parts])
    if len(parts) > _MOST_SEPARATED:
        return 0 * start
    radii = np.array(
        [np.linalg.norm(embedding[p] - c, axis=1).max() for p, c in zip(parts, start, strict=True)]
    )
    wanted = _CLEARANCE * (radii[:, None] + radii) * (1 - np.eye(len(parts)))
    centers = start + 1e-3 * radii[:, None] * np.random.default_rng(0).normal(size=start.shape)
    for rounds in range(_SEPARATION_ROUNDS):
        offsets = centers[:, None] - centers
        distances = np.linalg.norm(offsets, axis=2)
        if np.all(distances * _CLEARANCE**0.5 >= wanted):
            return (centers - start) * (rounds > 0)
        overlaps = np.maximum(wanted - distances, 0) / np.where(distances > 0, distances, 1)
        centers = centers + 0.5 * np.einsum("ij,ijk->ik", overlaps, offsets)
    return centers - start


def orientation(embedding: Floats) -> Floats:
    """The sign for each axis that makes its farthest point positive, as scikit-learn's PCA does."""
    farthest = embedding[np.abs(embedding).argmax(axis=0), np.arange(embedding.shape[1])]
    return np.where(farthest < 0, -1.0, 1.0)
