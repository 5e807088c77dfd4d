"""The bottom eigenvectors of an LLE's cost, by Lanczos on its inverse.

Each function returns the eigenvectors as columns, and their eigenvalues, smallest first.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearfit.linalg.lanczos import centered, leading_eigenpairs, project_out, random_block
from nearfit.linalg.sparse_lu import factorize
from nearfit.neighbors.graph import Edges, Graph
from nearfit.runtime.arrays import Floats, evenly_spaced

# Just enough to lift a singular cost above its own rounding.
_SHIFT, _ROWS_FOR_SCALE = 1e-13, 1000
_LEAST_PIN = 1e-5
_SPARE_VECTORS = 2


def of_residuals(
    graph: Graph, weights: Floats, dims: int, most_flops: float
) -> tuple[Floats, Floats]:
    """Minimise ``|(I - W) y|`` over centred y, where W has these weights on the graph's edges.

    I - W is factored, not its square: it is sparser, and loses half as many digits. Adding one to
    a diagonal entry pins its null vector, the constant. That entry must be one where the left null
    vector is not tiny, so a second try follows a bad first guess.
    """
    n, (groups, is_closed) = len(graph), graph.groups
    in_degrees = np.bincount(graph.heads, minlength=n)
    pin = int(np.argmax(np.where(is_closed[groups], in_degrees, 0)))
    for _ in range(2):
        unit = np.zeros(n)
        unit[pin] = 1.0
        matrix = _diagonal_less(graph, weights, 1 + unit)
        solve = factorize(matrix, most_flops=most_flops)
        left_null = solve(unit[None], True)[0]
        pin = int(np.abs(left_null).argmax())
        if abs(left_null[pin]) * _LEAST_PIN < 1:
            break
    left_null /= np.linalg.norm(left_null)

    def invert(vectors: Floats) -> Floats:
        half = solve(centered(vectors), True)
        project_out(half, left_null[None])
        return centered(solve(half, False))

    return _smallest(invert, n, dims, rounding=0.0)


def _diagonal_less(graph: Graph, weights: Floats, diagonal: Floats) -> sparse.csr_array:
    """A diagonal matrix less the one that has these weights on the graph's edges."""
    n = len(graph)
    starts = (graph.starts + np.arange(n + 1)).astype(np.int32)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    columns[starts[:-1]], values[starts[:-1]] = np.arange(n), diagonal

    def fill(edges: Edges, part: slice) -> None:
        places = np.arange(part.start + 1, part.stop + 1) + edges.tails
        columns[places], values[places] = edges.heads, -weights[part]

    graph.map_edges(fill, "Adding costs")
    return sparse.csr_array((values, columns, starts), (n, n))


def of_costs(
    costs: sparse.csr_array, dims: int, most_flops: float, *, is_centered: bool = True
) -> tuple[Floats, Floats]:
    """Minimise ``y' M y`` for a positive semi-definite M, by default over centred y."""
    n = costs.shape[0]
    sampled = evenly_spaced(n, _ROWS_FOR_SCALE)
    shift = _SHIFT * (costs[sampled, sampled].mean() or 1)
    solve = factorize(costs, shift=shift, most_flops=most_flops, is_symmetric=True)

    def invert(vectors: Floats) -> Floats:
        return centered(solve(centered(vectors), False)) if is_centered else solve(vectors, False)

    return _smallest(invert, n, dims, rounding=1e-3 * shift)


def _smallest(
    invert: Callable[[Floats], Floats], n: int, dims: int, rounding: float
) -> tuple[Floats, Floats]:
    # One step ahead, the first block is already close, and the basis stays small.
    start = invert(random_block(dims + _SPARE_VECTORS, n))
    values, vectors = leading_eigenpairs(invert, start, dims, rounding)
    return vectors.T, 1 / values
