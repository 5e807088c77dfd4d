"""Each LLE variant's cost on one patch: a matrix over the centre and then its neighbours.

An embedding's cost is the sum over patches of its quadratic forms with these matrices.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.patches import rebuilding_weights
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Floats, Ints

# A direction with less than this share of a patch's variance is rounding.
_EMPTY = 1e-13
_TIE_BREAK = 1e-3
# A centre is remote if its squared distance from its neighbours is this many times their variance.
_REMOTE = 50.0


class Patches(NamedTuple):
    """Nodes with the same number of neighbours."""

    space: Space
    centers: Ints
    members: Ints

    def weights(self, reg: float) -> Floats:
        """The weights that rebuild each centre from its neighbours."""
        return rebuilding_weights(
            self.space.grams(self.space.rows[self.centers], self.members), reg
        )

    def spectrum(self, about_mean: bool) -> tuple[Floats, Floats]:
        """The leading eigenvalues and eigenvectors of each Gram matrix, largest first.

        That is the Gram matrix of the neighbours about the centre, or of the whole patch about its
        mean. Eigenvectors of empty directions are zero.
        """
        members = np.c_[self.centers, self.members] if about_mean else self.members
        rows = self.space.coordinates
        if rows is not None and rows.shape[1] < members.shape[1]:
            # The covariance is the smaller matrix, and has the same spectrum.
            offsets = rows[members] - rows[self.centers, None]
            offsets -= offsets.mean(axis=1, keepdims=True) if about_mean else 0
            values, axes = np.linalg.eigh(offsets.mT @ offsets)
            vectors = offsets @ axes / np.sqrt(np.maximum(values, 1e-300))[:, None]
        else:
            grams = self.space.grams(self.space.rows[self.centers], members)
            for axis in (1, 2) if about_mean else ():
                grams -= grams.mean(axis=axis, keepdims=True)
            values, vectors = np.linalg.eigh(grams)
        is_real = values > _EMPTY * values[:, -1:]
        return (values * is_real)[:, ::-1], (vectors * is_real[:, None])[:, :, ::-1]


def ltsa_costs(patches: Patches, dims: int) -> Floats:
    """Zhang and Zha 2004: whatever is not affine in the patch's tangent coordinates."""
    tangents = np.ascontiguousarray(patches.spectrum(about_mean=True)[1][:, :, :dims])
    size = tangents.shape[1]
    return np.eye(size) - 1 / size - tangents @ tangents.mT


def hessian_costs(patches: Patches, dims: int) -> Floats:
    """Donoho and Grimes 2003: whatever is quadratic in the patch's tangent coordinates."""
    tangents = list(np.moveaxis(patches.spectrum(about_mean=True)[1][:, :, :dims], 2, 0))
    frame = [np.full_like(tangents[0], tangents[0].shape[1] ** -0.5), *tangents]
    for a, b in combinations_with_replacement(tangents, 2):
        rest = a * b
        for earlier in frame * 2:
            rest -= earlier * np.einsum("ij,ij->i", earlier, rest)[:, None]
        norms = np.linalg.norm(rest, axis=1, keepdims=True)
        frame.append(rest / np.where(norms > _EMPTY**0.5, norms, np.inf))
    quadratics = np.stack(frame[1 + len(tangents) :], axis=2)
    costs = quadratics @ quadratics.mT
    # On a curve that is one constraint a patch, and equal patches would leave free directions.
    return costs + _TIE_BREAK * ltsa_costs(patches, 1) if dims == 1 else costs


def flatness(values: Floats, dims: int) -> Floats:
    """Each patch's variance outside its first `dims` directions, over that inside them."""
    return values[:, dims:].sum(axis=1) / np.maximum(values[:, :dims].sum(axis=1), 1e-300)


def modified_costs(
    weights: Floats, spectrum: tuple[Floats, Floats], dims: int, threshold: float
) -> Floats:
    """Zhang and Wang 2006: the errors of several independent sets of nearly optimal weights.

    The paper's weights are ``(1 - alpha) w 1' + V H``, with V the minor eigenvectors and H a
    reflection. Their cost depends only on the projector ``V V'``, so V is never formed.
    """
    (values, vectors), k = spectrum, weights.shape[1]
    tails = np.cumsum(values[:, ::-1], axis=1)[:, ::-1]
    ranks = np.arange(values.shape[1])
    # A hair below the threshold, so that rounding cannot tip the patch that defines it.
    is_large = tails > threshold * (1 - 1e-9) * (tails[:, :1] - tails)
    # Seen from far off the sheet, a patch looks thin, and a tangent would pass for noise.
    offsets = np.sum(values * vectors.sum(axis=1) ** 2, axis=1, keepdims=True) / k
    is_large |= offsets > _REMOTE * (tails[:, :1] - offsets)
    is_major = ((ranks < dims) | is_large) & (ranks < k - 1) & (values > 0)
    major = vectors * is_major[:, None]
    projector = np.eye(k) - major @ major.mT
    count, sums = k - is_major.sum(axis=1)[:, None], projector.sum(axis=2)
    alpha = np.sqrt(np.maximum(sums.sum(axis=1, keepdims=True), 0) / count)
    # The mean of the weight vectors, with the centre's -1 in front, and their spread about it.
    spread = sums / np.where(alpha > _EMPTY**0.5, alpha * count, np.inf)
    mean = np.c_[-np.ones(len(weights)), (1 - spread.sum(axis=1, keepdims=True)) * weights + spread]
    costs = (count * mean)[:, :, None] * mean[:, None]
    costs[:, 1:, 1:] += projector - (count * spread)[:, :, None] * spread[:, None]
    return costs


FEWEST_NEIGHBORS: dict[str, Callable[[int], int]] = {
    "standard": lambda dims: 1,
    "modified": lambda dims: dims + 1,
    "hessian": lambda dims: dims * (dims + 3) // 2,
    "ltsa": lambda dims: dims + 1,
}
