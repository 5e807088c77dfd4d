"""The bottom eigenvectors of LLE's cost, orthogonal to the constant vector."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from nearfit.manifold.eigen import leading_eigenpairs, random_block
from nearfit.neighbors.graph import Graph
from nearfit.runtime.arrays import Floats

_SHIFT = 1e-13
_LEAST_PIN = 1e-5


def of_residuals(graph: Graph, weights: Floats, dims: int) -> tuple[Floats, float]:
    n = len(graph)
    residuals = sparse.eye_array(n, format="csr") - graph.matrix(weights)
    groups = graph.pieces("strong")[1]
    pin = int(np.argmax(np.bincount(graph.heads, minlength=n) * (groups == np.bincount(groups).argmax())))
    for _ in range(3):
        unit = np.zeros(n); unit[pin] = 1
        lu = _factor(residuals + sparse.diags_array(unit))
        left = lu.solve(unit)
        if np.abs(left).max() * _LEAST_PIN < 1:
            break
        pin = int(np.abs(left).argmax())
    left /= np.linalg.norm(left)

    def solve(vectors):
        half = lu.solve(vectors.T)
        half -= np.outer(left, left @ half)
        return lu.solve(half, "T").T

    return _bottom(solve, n, dims)


def of_costs(costs: sparse.csr_array, dims: int) -> tuple[Floats, float]:
    n = costs.shape[0]
    lu = _factor(costs + _SHIFT * costs.diagonal().mean() * sparse.eye_array(n))
    return _bottom(lambda vectors: lu.solve(vectors.T).T, n, dims)


def _factor(matrix):
    return splu(matrix.tocsr().T, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.001, options={"SymmetricMode": True})


def _bottom(solve: Callable[[Floats], Floats], n: int, dims: int) -> tuple[Floats, float]:
    def apply(vectors: Floats) -> Floats:
        images = solve(vectors - vectors.mean(axis=1, keepdims=True))
        return images - images.mean(axis=1, keepdims=True)

    start = random_block(dims, n)
    values, vectors = leading_eigenpairs(apply, start - start.mean(axis=1, keepdims=True), dims)
    return vectors.T, float(np.sum(1 / values))
