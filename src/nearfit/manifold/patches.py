"""A patch is a node with its neighbours. Every method but Isomap works from their geometry."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nearfit.linalg.jacobi import semidefinite_eigenpairs
from nearfit.manifold.recipe import Piece
from nearfit.neighbors.patches import reconstruction_weights
from nearfit.neighbors.space import Space
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.threads import map_blocks

Block = TypeVar("Block")
Result = TypeVar("Result")

NEGLIGIBLE = 1e-13
"""A direction with less than this share of a patch's variance is rounding."""


class IncompletePatches(InputError):
    """A sparse graph of distances lacks some that a method needs."""


class Spectrum(NamedTuple):
    """The eigenpairs of each patch's Gram matrix, largest first. Negligible ones are zero."""

    values: Floats
    vectors: Floats
    """Indexed by patch, then by node of the patch, then by eigenvalue."""

    def coordinates(self, dims: int) -> Floats:
        """The nodes' first `dims` principal coordinates, which span the tangent space."""
        found = self.vectors[:, :, :dims] * np.sqrt(self.values[:, None, :dims])
        return np.pad(found, [(0, 0), (0, 0), (0, dims - found.shape[2])])


class Patches(NamedTuple):
    """A block of patches of one size."""

    piece: Piece
    centers: Ints
    """Nodes of the piece's graph."""
    edges: Ints
    """For each centre, the positions of its edges in the graph."""

    @property
    def members(self) -> Ints:
        """Each centre, and then its neighbours."""
        return np.column_stack([self.centers, self.piece.graph.heads.take(self.edges)])

    def weights(self, reg: float) -> Floats:
        """The weights that rebuild each centre from its neighbours."""
        space, members = self.piece.search.space, self.piece.nodes[self.members]
        return reconstruction_weights(space.grams(space.rows[members[:, 0]], members[:, 1:]), reg)

    def spectrum(self, *, about_mean: bool) -> Spectrum:
        """That of the whole patch about its mean, or else of the neighbours about the centre."""
        members = self.piece.nodes[self.members]
        return patch_spectrum(self.piece.search.space, members, about_mean=about_mean)


def patches_of(piece: Piece) -> list[Patches]:
    """All the patches of a piece, in blocks."""
    return [Patches(piece, centers, edges) for centers, edges in piece.graph.patches()]


def whole_patches_of(piece: Piece) -> list[Patches]:
    """The same, for a method that needs every distance within a patch."""
    blocks, space = patches_of(piece), piece.search.space
    neighbors = (piece.nodes[patches.members[:, 1:]] for patches in blocks)
    if not (space.is_complete or all(map(space.knows_pairs, neighbors))):
        # Paths are too long a stand-in: they bend the tangent spaces, and the map collapses.
        raise IncompletePatches(
            "This method needs the distance between every two neighbours of a row, and the sparse "
            "graph lacks some. Give a dense matrix, or a small ",
            Setting("n_neighbors"),
            " and a graph with about ten times as many, or use Isomap.",
        )
    return blocks


def map_patches(work: Callable[[Block], Result], blocks: Sequence[Block]) -> list[Result]:
    """Apply `work` to each block, on all threads."""
    return map_blocks(work, blocks, "Fitting patches")


def patch_spectrum(space: Space, members: Ints, *, about_mean: bool) -> Spectrum:
    """As `Patches.spectrum`, for rows of nodes that each start with their centre."""
    centers, rows = members[:, 0], space.coordinates
    if not about_mean:
        members = members[:, 1:]
    if rows is not None and rows.shape[1] < members.shape[1]:
        # The covariance is the smaller matrix, and has the same spectrum.
        offsets = rows.take(members, axis=0)
        offsets -= rows[centers, None]
        if about_mean:
            offsets -= np.einsum("ijk->ik", offsets)[:, None] / members.shape[1]
        values, axes = semidefinite_eigenpairs(offsets.mT @ offsets)
        vectors: Floats = offsets @ (axes / np.sqrt(np.maximum(values, 1e-300))[:, None])
    else:
        grams = space.grams(space.rows[centers], members)
        if about_mean:
            grams -= grams.mean(axis=1, keepdims=True)
            grams -= grams.mean(axis=2, keepdims=True)
        values, vectors = semidefinite_eigenpairs(grams)
    is_real = values > NEGLIGIBLE * values[:, :1]
    return Spectrum(np.where(is_real, values, 0.0), np.where(is_real[:, None], vectors, 0.0))
