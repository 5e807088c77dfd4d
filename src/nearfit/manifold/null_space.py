"""The bottom eigenvectors of LLE's cost, orthogonal to the constant vector."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from nearfit.manifold.eigen import leading_eigenpairs, random_block
from nearfit.neighbors.graph import Graph
from nearfit.runtime.arrays import Floats
from nearfit.runtime.threads import blocks, map_blocks

# Just enough to lift a singular cost above its own rounding.
_SHIFT = 1e-13
_LEAST_PIN = 1e-5
_THREADED_ROWS = 3000


def of_residuals(graph: Graph, weights: Floats, dims: int) -> tuple[Floats, float]:
    """Minimise ``|(I - W) y|``, where W has these weights on the edges of the graph.

    I - W is factored, not its square: it is sparser, and loses half as many digits. Adding one to
    a diagonal entry pins its null vector, the constant. That entry must be one where the left null
    vector is not tiny, so a second try follows a bad first guess.
    """
    n = len(graph)
    pin, negated = int(np.bincount(graph.heads).argmax()), graph.matrix(-weights)
    groups = graph.pieces("strong")[1]
    if groups.any():
        is_open = np.zeros(groups.max() + 1, dtype=bool)
        tails = groups[graph.edges.tails]
        is_open[tails[tails != groups[graph.heads]]] = True
        pin = int(np.argmax(np.bincount(graph.heads, minlength=n) * ~is_open[groups]))
    for _ in range(2):
        unit = 1.0 * (np.arange(n) == pin)
        transposed = _factor(negated + sparse.diags_array(1 + unit, format="csr"))
        left = transposed.solve(unit)
        pin = int(np.abs(left).argmax())
        if abs(left[pin]) * _LEAST_PIN < 1:
            break
    left /= np.linalg.norm(left)

    def solve(vectors: Floats) -> Floats:
        half = transposed.solve(vectors.T).T
        half -= (half @ left)[:, None] * left
        return transposed.solve(half.T, "T").T

    return _bottom(solve, n, dims)


def of_costs(costs: sparse.csr_array, dims: int) -> tuple[Floats, float]:
    """Minimise ``y' M y``, for a positive semi-definite M."""
    n = costs.shape[0]
    factors = _factor(
        costs + _SHIFT * (costs.diagonal().mean() or 1) * sparse.eye_array(n, format="csr")
    )
    return _bottom(lambda vectors: factors.solve(vectors.T).T, n, dims)


def _factor(matrix: sparse.csr_array) -> SuperLU:
    """The factors of the transpose, which SuperLU can read without a copy."""
    return splu(
        matrix.T,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=1e-3,
        relax=1,
        panel_size=3,
        options={"SymmetricMode": True},
    )


def _bottom(solve: Callable[[Floats], Floats], n: int, dims: int) -> tuple[Floats, float]:
    """The eigenvectors as columns, and the sum of their eigenvalues."""

    def apply(vectors: Floats) -> Floats:
        centered, size = vectors - vectors.mean(axis=1, keepdims=True), max(1, len(vectors) // 4)
        parts = blocks(len(vectors), size if n >= _THREADED_ROWS else len(vectors))
        images = np.vstack(map_blocks(lambda part: solve(centered[part]), parts, "Solving"))
        return images - images.mean(axis=1, keepdims=True)

    start = random_block(dims, n)
    values, vectors = leading_eigenpairs(apply, start - start.mean(axis=1, keepdims=True), dims)
    return vectors.T, float(np.sum(1 / values))
