"""The bottom eigenvectors of LLE's cost, orthogonal to the constant vector."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearfit.manifold.eigen import centered, leading_eigenpairs, random_block
from nearfit.manifold.sparse_lu import factorize
from nearfit.neighbors.graph import Graph
from nearfit.runtime.arrays import Floats

# Just enough to lift a singular cost above its own rounding.
_SHIFT = 1e-13
_LEAST_PIN = 1e-5
_SPARE_VECTORS = 2


def of_residuals(graph: Graph, weights: Floats, dims: int) -> tuple[Floats, float]:
    """Minimise ``|(I - W) y|``, where W has these weights on the edges of the graph.

    I - W is factored, not its square: it is sparser, and loses half as many digits. Adding one to
    a diagonal entry pins its null vector, the constant. That entry must be one where the left null
    vector is not tiny, so a second try follows a bad first guess.
    """
    n, firsts = len(graph), graph.starts[:-1]
    nodes, (groups, is_closed) = np.arange(n), graph.groups
    pin = int(np.argmax(np.bincount(graph.heads, minlength=n) * is_closed[groups]))
    layout = (
        np.insert(graph.heads, firsts, nodes),
        (graph.starts + np.arange(n + 1)).astype(np.int32),
    )
    for _ in range(2):
        unit = 1.0 * (nodes == pin)
        solve = factorize(
            sparse.csr_array((np.insert(-weights, firsts, 1 + unit), *layout), (n, n))
        )
        left = solve(unit[None], True)[0]
        pin = int(np.abs(left).argmax())
        if abs(left[pin]) * _LEAST_PIN < 1:
            break
    left /= np.linalg.norm(left)

    def invert(vectors: Floats) -> Floats:
        half = solve(vectors, True)
        half -= (half @ left)[:, None] * left
        return solve(half, False)

    return _bottom(invert, n, dims)


def of_costs(costs: sparse.csr_array, dims: int) -> tuple[Floats, float]:
    """Minimise ``y' M y``, for a positive semi-definite M."""
    n, shift = costs.shape[0], _SHIFT * (costs.diagonal().mean() or 1)
    solve = factorize(costs + shift * sparse.eye_array(n, format="csr"))
    return _bottom(lambda vectors: solve(vectors, False), n, dims, 1e-3 * shift)


def _bottom(
    invert: Callable[[Floats], Floats], n: int, dims: int, noise: float = 0.0
) -> tuple[Floats, float]:
    """The eigenvectors as columns, and the sum of their eigenvalues."""

    def apply(vectors: Floats) -> Floats:
        return centered(invert(centered(vectors)))

    # One step ahead, the first block is already close, and the basis stays small.
    start = apply(random_block(dims + _SPARE_VECTORS, n))
    values, vectors = leading_eigenpairs(apply, start, dims, noise)
    return vectors.T, float(np.sum(1 / values))
