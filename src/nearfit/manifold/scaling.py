"""Classical scaling from landmarks, and the measure of how well it keeps distances."""

from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.threads import blocks, map_blocks

# An eigenvalue below this share of the first is rounding, and its axis is left at zero.
_EMPTY_AXIS = 1e-11
_NODES_PER_BLOCK = 8192


class Scaling(NamedTuple):
    """An embedding that is ``squared distances to the landmarks @ projector - offset``."""

    embedding: Floats
    landmarks: Ints
    projector: Floats
    offset: Floats

    def moved(self, rotation: Floats, shift: Floats) -> "Scaling":
        """The same map, followed by a rotation and a shift."""
        embedding, landmarks, projector, offset = self
        return Scaling(
            embedding @ rotation + shift, landmarks, projector @ rotation, offset @ rotation - shift
        )


def make_projector(values: Floats, vectors: Floats, dims: int) -> Floats:
    """The map from squared distances to coordinates, given eigenvectors as rows."""
    kept = np.flatnonzero(values[:dims] > _EMPTY_AXIS * max(values[0], 0))
    projector = np.zeros((vectors.shape[1], dims))
    projector[:, kept] = -0.5 * vectors[kept].T / np.sqrt(values[kept])
    return projector - projector.mean(axis=0)


def scale_table(squared: Floats, landmarks: Ints, dims: int) -> Scaling:
    """De Silva and Tenenbaum's landmark scaling, from a row of squared distances a landmark."""
    own = squared[:, landmarks]
    own = own - own.mean(axis=0)
    values, vectors = np.linalg.eigh(-0.5 * (own - own.mean(axis=1, keepdims=True)))
    projector = make_projector(values[::-1], vectors.T[::-1], dims)
    placed = np.empty((dims, squared.shape[1]))

    def place(part: slice) -> None:
        placed[:, part] = projector.T @ squared[:, part]

    map_blocks(place, blocks(squared.shape[1], _NODES_PER_BLOCK), "Scaling")
    offset = placed.mean(axis=1)
    placed -= offset[:, None]
    used = np.flatnonzero(projector.any(axis=0))
    rotation = np.eye(dims)
    rotation[np.ix_(used, used)] = np.linalg.eigh(placed[used] @ placed[used].T)[1][:, ::-1]
    return Scaling(placed.T, landmarks, projector, offset).moved(rotation, np.zeros(dims))


def unexplained(distances: Floats, sources: Floats, targets: Floats) -> float:
    """Isomap's residual variance: 1 - r**2 between `distances` and those of two sets of points."""
    squared = (sources**2).sum(axis=1)[:, None] + (targets**2).sum(axis=1) - 2 * sources @ targets.T
    pairs = distances > 0
    wanted, drawn = distances[pairs], np.sqrt(np.maximum(squared[pairs], 0))
    wanted = (wanted - wanted.mean()) / wanted.max()
    drawn = (drawn - drawn.mean()) / (drawn.max() or 1)
    spreads = (wanted @ wanted) * (drawn @ drawn)
    if spreads == 0:
        # Equal distances leave nothing to explain, and a map of equal distances explains nothing.
        return 1.0 if wanted.any() else 0.0
    return max(0.0, float(1 - (wanted @ drawn) ** 2 / spreads))


def affine_r2(embedding: Floats, target: Floats) -> Floats:
    """The share of each column of `target` that an affine map of the embedding explains."""
    embedding, target = embedding - embedding.mean(axis=0), target - target.mean(axis=0)
    residuals = target - embedding @ np.linalg.lstsq(embedding, target)[0]
    return 1 - residuals.var(axis=0) / np.maximum(target.var(axis=0), 1e-300)
