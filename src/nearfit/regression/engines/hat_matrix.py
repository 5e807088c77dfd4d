"""The equivalent kernels of a small fit as a dense matrix, from the duals that `solver` found.

A site's weight in a fit is its kernel weight times the dual polynomial at that site. This serves
well-conditioned windows, and `givens` the others.
"""

from typing import NamedTuple

from nearfit.regression.engines.moments import Moments, Summation
from nearfit.regression.neighborhoods.kernels import EDGE, inverse_square, weigh
from nearfit.regression.neighborhoods.windows import Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, aligned, load, splat, store, where_less


class Solved(NamedTuple):
    """Windows, with their moments and the duals of their fits, by term and query."""

    windows: Windows
    moments: Moments
    duals: Floats


@jit
def fill_hat_matrix(columns: Floats, solved: Solved, summation: Summation, matrix: Floats) -> None:
    """Fill a row for each query, in whole lanes of sites."""
    (windows, moments, duals), basis = solved, summation.basis
    offsets, monomials = aligned(len(columns), LANES), aligned(len(basis.degrees), LANES)
    store(monomials, (0, 0), 1.0)
    for query in range(len(matrix)):
        inverse, scale = inverse_square(windows.widths[query]), 1.0 / moments.units[query]
        for site in range(0, matrix.shape[1], LANES):
            squared = polynomial = splat(0.0)
            for axis in range(len(columns)):
                step = load(columns, (axis, site)) - windows.points[query, axis]
                squared += step * step * inverse
                store(offsets, (axis, 0), step * scale + moments.offsets[axis, query])
            for i in range(1, len(basis.degrees)):
                parent = load(monomials, (basis.parents[i], 0))
                store(monomials, (i, 0), parent * load(offsets, (basis.axes[i], 0)))
            for i in range(len(basis.terms)):
                polynomial += duals[i, query] * load(monomials, (basis.terms[i], 0))
            # A far site's monomials may have overflowed.
            weights = weigh(summation.kernel, squared) * polynomial
            reach = summation.squared_reach * (1 + 4 * EDGE)
            store(matrix, (query, site), where_less(squared, reach, weights, 0.0))
