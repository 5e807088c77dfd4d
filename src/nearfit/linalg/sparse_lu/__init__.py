"""A sparse LU for matrices on neighbour graphs. Use SciPy's for any other kind.

Such matrices have nearly symmetric patterns and, almost always, safe diagonals. So the order can
be fixed in advance, the work done in small dense blocks, and eight systems solved at once. The
steps are `ordering`, `fronts`, `factors` and `solves`, and each runs on all threads.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nearfit.linalg.sparse_lu.budget import Budget, TooMuchFill
from nearfit.linalg.sparse_lu.factors import Factors
from nearfit.runtime.arrays import Floats

__all__ = ["TooMuchFill", "factorize"]

_BACKWARD_ERROR = 1e-10


def factorize(
    matrix: sparse.csr_array,
    *,
    shift: float = 0.0,
    most_flops: float = np.inf,
    is_symmetric: bool = False,
) -> Callable[[Floats, bool], Floats]:
    """A function that solves for right-hand sides given as rows, with the transpose if asked.

    It solves with `matrix` plus `shift` times the identity. Raises `TooMuchFill` as soon as it is
    clear that the factors would not fit in memory, or would take more than `most_flops` as an LU.
    A symmetric matrix takes half the memory and arithmetic, and must store a symmetric pattern.
    Entries that are stored twice are added up.
    """
    return _CheckedSolve(matrix, shift, Factors(matrix, Budget(most_flops, is_symmetric), shift))


class _CheckedSolve:
    """Checks the factors in a spare lane of the first solve. If they fail, SuperLU takes over."""

    def __init__(self, matrix: sparse.csr_array, shift: float, factors: Factors) -> None:
        self._unchecked: sparse.csr_array | None = matrix
        self._shift = shift
        self._solve: Callable[[Floats, bool], Floats] = factors.solve

    def __call__(self, vectors: Floats, transposed: bool) -> Floats:
        if (matrix := self._unchecked) is None:
            return self._solve(vectors, transposed)
        self._unchecked, oriented = None, matrix.T if transposed else matrix
        # The error of a solve whose answer is of modest size shows whether a pivot was too small.
        probe = np.cos(np.arange(matrix.shape[0]))
        image = oriented @ probe + self._shift * probe
        solutions = self._solve(np.vstack([vectors, image]), transposed)
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(oriented @ solutions[-1] + self._shift * solutions[-1] - image).max()
        largest = max(matrix.data.max(initial=self._shift), -matrix.data.min(initial=0))
        if error <= _BACKWARD_ERROR * largest:
            return solutions[:-1]
        from scipy.sparse.linalg import splu

        pivoted = splu(sparse.csc_array(matrix + self._shift * sparse.eye_array(len(probe))))
        self._solve = lambda rows, transposed: pivoted.solve(rows.T, "T" if transposed else "N").T
        return self._solve(vectors, transposed)
