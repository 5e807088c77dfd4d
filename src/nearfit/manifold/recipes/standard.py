"""Standard LLE (Roweis and Saul, 2000): keep the weights that rebuild each row from its neighbours.

It is the textbook method, and warps even a smooth sheet. `modified` and `ltsa` warp far less.
"""

import numpy as np

from nearfit.manifold import null_space
from nearfit.manifold.patches import Patches, map_patches, patches_of
from nearfit.manifold.recipe import Job, Method, Piece, PieceMap
from nearfit.neighbors.repair import open_closed_groups


def embed(piece: Piece, job: Job) -> PieceMap:
    with job.clock("graph"):
        graph, n_opened = open_closed_groups(piece.graph)
    with job.clock("weights"):
        weights = np.empty(len(graph.heads))

        def weigh(patches: Patches) -> None:
            weights[patches.edges] = patches.weights(job.reg)

        map_patches(weigh, patches_of(piece._replace(graph=graph)))
    with job.clock("eigen"):
        coordinates, eigenvalues = null_space.of_residuals(graph, weights, job.dims, job.most_flops)
    return PieceMap(coordinates, eigenvalues, n_opened_groups=n_opened)


METHOD = Method(
    name="lle",
    title="LLE",
    embed=embed,
    fewest_neighbors=lambda dims: 1,
    variant="standard",
    warps=True,
)
