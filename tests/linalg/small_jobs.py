"""Jobs that reach every compiled function of the solvers. See runtime/test_small_jobs.py."""

from unittest.mock import patch

import numpy as np
from scipy import sparse

from nearfit.linalg.jacobi import semidefinite_eigenpairs
from nearfit.linalg.sparse_lu import factorize, factors, fronts, ordering


def run(random):
    n = 90
    bands = [random.random(n - offset) * (random.random(n - offset) < 0.8) for offset in (1, 2, 4)]
    matrix = sparse.diags_array([np.full(n, 9.0), *bands], offsets=[0, 1, 2, -4], format="csr")
    with (
        patch.object(ordering, "_NODES_PER_DOMAIN", 23),
        patch.object(fronts, "_FEWEST_BRANCH_ENTRIES", 150),
        patch.multiple(factors, _LARGE_FRONT=12, _VALUES_PER_SHARE=60),
    ):
        yield factorize(matrix)(random.random((2, n)), True)
        yield factorize(matrix + matrix.T, is_symmetric=True)(random.random((2, n)), False)
    rows = random.random((11, 4, 9))
    yield semidefinite_eigenpairs(rows @ rows.mT)[0]
    # Wider than a panel.
    yield factorize(sparse.csr_array(random.random((57, 57)) + 20 * np.eye(57)))(
        np.eye(1, 57), False
    )
