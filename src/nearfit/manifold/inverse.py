"""From an embedding back to the data."""

import numpy as np
from scipy import sparse

from nearfit.regression.basis import make_basis
from nearfit.regression.sites import Sites
from nearfit.regression.smoother import Smoother
from nearfit.regression.weights import KERNELS
from nearfit.regression.windows import Width
from nearfit.runtime.arrays import Floats, Rows

_ROWS_PER_TERM = 6


def map_back(embedding: Floats, rows: Rows, points: Floats) -> Floats:
    """The local linear regression of `rows` on `embedding`, at `points`."""
    sites = Sites(embedding)
    basis = make_basis(sites.points, degree=1, intercept=True)
    width = Width("n_neighbors", _ROWS_PER_TERM * len(basis.terms))
    smoother = Smoother(sites, basis, KERNELS["tricube"], width)
    ones = np.ones(sites.n_rows)
    site_sums = sparse.csr_array((ones, sites.order, sites.starts))
    result = (
        smoother.shares(np.ascontiguousarray(points), sites.sum_rows(ones)[0]) @ site_sums @ rows
    )
    return result.toarray() if sparse.issparse(result) else result
