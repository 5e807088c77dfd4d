"""Rigid unfolding: flatten each patch, turn the patches to agree, and stitch them together.

Use it on a sheet that can be laid flat. It keeps distances even around holes and notches, and needs
no shortest paths. On a sheet that is curved in itself, use `isomap`.

The three steps are those of Cucuringu, Lipman and Singer's sensor network localization, applied to
tangent coordinates. The turns come from Singer and Wu's connection Laplacian.
"""

import numpy as np
from scipy import sparse

from nearfit.linalg.sparse_lu import factorize
from nearfit.manifold import null_space
from nearfit.manifold.laplacian import Incidence
from nearfit.manifold.patches import Patches, map_patches, whole_patches_of
from nearfit.manifold.recipe import Job, Method, Piece, PieceMap
from nearfit.manifold.transport import find_overlaps, nearest_orthogonal
from nearfit.neighbors.graph import Edges, Graph
from nearfit.runtime.arrays import Floats
from nearfit.runtime.products import squared_norms

# Powers of an overlap's share and agreement in an edge's weight. Both are steep, since the patches
# at the ends of a short circuit still share a few nodes.
_SHARE_POWER, _AGREEMENT_POWER = 3, 30
_LEAST_WEIGHT = 1e-6
_MOST_STITCHINGS = 6


def embed(piece: Piece, job: Job) -> PieceMap:
    graph, dims = piece.graph, job.dims
    with job.clock("weights"):
        incidence, steps = Incidence(graph), _flatten_patches(piece, dims)
        laplacian, weights = _connect_patches(graph, incidence, steps)
    with job.clock("eigen"):
        # On a flat sheet it has a null vector for each axis: that axis as every patch sees it.
        fields, eigenvalues = null_space.of_costs(
            laplacian, dims, job.most_flops, is_centered=False
        )
        del laplacian
        turns = nearest_orthogonal(fields.reshape(len(graph), dims, dims))

        def turn(edges: Edges, part: slice) -> None:
            steps[part] = np.einsum("ed,edf->ef", steps[part], turns.take(edges.tails, axis=0))

        graph.map_edges(turn, "Joining patches")
        coordinates = _stitch(graph, incidence, steps, weights, job)
    coordinates -= coordinates.mean(axis=0)
    axes = np.linalg.eigh(coordinates.T @ coordinates)[1][:, ::-1]
    return PieceMap(coordinates @ axes, eigenvalues)


def _flatten_patches(piece: Piece, dims: int) -> Floats:
    """Each edge as a vector in the tangent space of its tail."""
    offsets = np.empty((len(piece.graph.heads), dims))

    def flatten(patches: Patches) -> None:
        coordinates = patches.spectrum(about_mean=True).coordinates(dims)
        offsets[patches.edges] = coordinates[:, 1:] - coordinates[:, :1]

    map_patches(flatten, whole_patches_of(piece))
    return offsets


def _connect_patches(
    graph: Graph, incidence: Incidence, offsets: Floats
) -> tuple[sparse.csr_array, Floats]:
    """The normalised connection Laplacian, and the weights of the edges in it."""
    transports, shares, agreements = find_overlaps(graph, offsets)
    weights = np.empty(len(shares))

    def weigh(_: Edges, part: slice) -> None:
        weights[part] = shares[part] ** _SHARE_POWER * agreements[part] ** _AGREEMENT_POWER

    graph.map_edges(weigh, "Joining patches")
    weights += _LEAST_WEIGHT * (weights.mean() or 1.0)
    degrees = incidence.sums(weights[:, None]).ravel()

    def normalize(edges: Edges, part: slice) -> None:
        scales = weights[part] / np.sqrt(degrees.take(edges.tails) * degrees.take(edges.heads))
        transports[part] *= scales[:, None, None]

    graph.map_edges(normalize, "Joining patches")
    return incidence.laplacian(np.ones(len(graph)), transports), weights


def _stitch(graph: Graph, incidence: Incidence, steps: Floats, weights: Floats, job: Job) -> Floats:
    """The positions whose differences come closest to `steps`.

    A short circuit asks for a step that the rest of the sheet contradicts. So an edge that misses
    its step by more than the size of its patch loses weight, and the sheet is stitched again.
    """

    def measure(edges: Edges, part: slice) -> Floats:
        firsts = graph.starts[edges.tails[0] : edges.tails[-1] + 1] - part.start
        return np.sqrt(np.maximum.reduceat(squared_norms(steps[part]), firsts))

    patch_sizes = np.concatenate(graph.map_edges(measure, "Joining patches"))
    patch_sizes = np.maximum(patch_sizes, _LEAST_WEIGHT * patch_sizes.mean())
    trust = np.ones(len(weights))

    def revise_trust(edges: Edges, part: slice) -> float:
        """Returns the largest change, as a share."""
        drawn = positions.take(edges.heads, axis=0) - positions.take(edges.tails, axis=0)
        misses = np.sqrt(squared_norms(drawn - steps[part])) / patch_sizes.take(edges.tails)
        revised = np.maximum(np.maximum(misses, 1.0) ** -4, _LEAST_WEIGHT)
        change, trust[part] = np.abs(revised / trust[part] - 1).max(), revised
        return float(change)

    for _ in range(_MOST_STITCHINGS):
        positions = _solve_poisson(incidence, steps, weights * trust, job)
        if max(graph.map_edges(revise_trust, "Joining patches")) < 0.5:
            break
    return positions


def _solve_poisson(incidence: Incidence, steps: Floats, weights: Floats, job: Job) -> Floats:
    """Weighted least squares, whose normal equations have the graph's Laplacian."""
    degrees = incidence.sums(weights[:, None]).ravel()
    # Tying one node to the origin takes away the free shift.
    degrees[degrees.argmax()] *= 2
    laplacian = incidence.laplacian(degrees, weights[:, None, None])
    divergence = incidence.sums(weights[:, None] * steps, leaving_sign=-1.0)
    solve = factorize(laplacian, most_flops=job.most_flops, is_symmetric=True)
    return np.ascontiguousarray(solve(divergence.T, False).T)


METHOD = Method(
    name="rigid",
    title="Rigid unfolding",
    embed=embed,
    fewest_neighbors=lambda dims: dims + 1,
    variant="rigid",
    needs_sheet=True,
    keeps_distances=True,
)
