"""Local polynomials by least squares, at any points of one neighbourhood.

This is the fast case of a local model: the fit depends on the rows only through weighted moments,
which the engines sum. It picks the engine for each window.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearfit.regression.engines.basis import Basis, make_basis
from nearfit.regression.engines.direct import sum_directly
from nearfit.regression.engines.givens import equivalent_kernels
from nearfit.regression.engines.hat_matrix import Solved, fill_hat_matrix
from nearfit.regression.engines.interpolation import can_interpolate, interpolate_estimates
from nearfit.regression.engines.moments import (
    NO_MOMENTS,
    TILE,
    Moments,
    Summation,
    count_sums,
    empty_moments,
)
from nearfit.regression.engines.series import has_series, sum_by_series
from nearfit.regression.engines.solver import Estimates, Findings, solve
from nearfit.regression.models.interface import Places, Target
from nearfit.regression.neighborhoods.blocks import queries_per_block
from nearfit.regression.neighborhoods.kernels import KERNELS, Kernel, squared_reach
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.regression.neighborhoods.windows import Neighborhood, Width, Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.lanes import LANES, padded
from nearfit.runtime.threads import blocks, map_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The least pivot, in sites' weights, that a Gaussian's moments must resolve. Most windows are well
# filled, so the direct engine first tries the coarse one, which lets it skip more sites.
_FINE_PIVOT, _COARSE_PIVOT = 1e-4, 0.2
_PRODUCTS_PER_BLOCK = 2_000_000_000
_VALUES_PER_BLOCK = 2_000_000
_SERIES_QUERIES_PER_BLOCK = 2500


class Request(NamedTuple):
    """What to estimate."""

    totals: Floats
    """The sites' weights and weighted responses, from `Sites.totals`."""
    noise: Floats | None = None
    """The variance of each site's weighted response, if variances are wanted."""
    with_slopes: bool = False


class LeastSquares:
    """A `LocalModel` that is the linear smoother of a polynomial basis.

    With a `tolerance`, in the units of the responses, it may interpolate between exact fits.
    """

    def __init__(self, neighborhood: Neighborhood, basis: Basis, tolerance: float = 0.0) -> None:
        self.neighborhood, self.sites, self.basis = neighborhood, neighborhood.sites, basis
        self._kernel, self._tolerance = neighborhood.kernel, tolerance
        self._n_axes = self.sites.points.shape[1]
        self.n_terms = len(basis.terms)
        is_line = self._n_axes == 1 and basis.has_intercept
        self._has_series = is_line and has_series(self._kernel, neighborhood.width)

    def prepare(self, weights: Floats, responses: Floats, noise: Floats | None = None) -> Request:
        totals = self.sites.totals(weights, responses)
        return Request(totals, None if noise is None else self.sites.totals(noise))

    def estimate(self, prepared: Request, places: Places | None, target: Target) -> Estimates:
        request = prepared._replace(with_slopes=True) if target == "gradient" else prepared
        if places is not None:
            return self._at(places.points, request)
        if self._tolerance:
            found = self._at(self.sites.own_points, request)
        else:
            found = self._in_windows(self.neighborhood.site_windows, request)
        has_ties = len(self.sites.own_points) < self.sites.n_rows
        return Estimates(*map(self.sites.repeat, found)) if has_ties else found

    def _at(self, points: Floats, request: Request) -> Estimates:
        """Estimates at points in any order."""

        def exact(points: Floats) -> tuple[Estimates, Floats]:
            queries = Sites(points)
            windows = self.neighborhood.windows(queries.points)
            found = self._in_windows(windows, request)
            return found.for_rows_of(queries), queries.for_rows(windows.widths)

        # Slopes are rougher than the fit, and have no tolerance of their own.
        if self._tolerance and not request.with_slopes and can_interpolate(points, self.sites):
            return interpolate_estimates(exact, points, self.sites, self._tolerance)
        queries = Sites(points)
        found = self._in_windows(self.neighborhood.windows(queries.points), request)
        return found.for_rows_of(queries)

    def _in_windows(self, windows: Windows, request: Request) -> Estimates:
        """Try the quickest engine, then a better-centred one, then the rows themselves."""
        estimates, is_ill_conditioned = self._from_moments(windows, request, is_first_try=True)
        if np.count_nonzero(is_ill_conditioned):
            hard = np.flatnonzero(is_ill_conditioned)
            windows = self._repair(windows.take(hard), request.totals)
            estimates.put(hard, self._in_repaired_windows(windows, request))
        return estimates

    def matrix(self, points: Floats, weights: Floats) -> "csr_array":
        """The matrix that takes the sites' weighted responses to the fits at `points`."""
        from scipy import sparse

        queries = Sites(points)
        matrix = sparse.vstack(list(self._kernels(queries.points, weights)), format="csr")
        site_of_point = queries.for_rows(np.arange(len(queries.points)))
        return matrix[site_of_point.astype(np.int64)]

    def own_matrix(self, weights: Floats) -> Floats:
        """`matrix` at the sites themselves, as a dense array."""
        windows, n = self.neighborhood.site_windows, len(self.sites.points)
        summation = self._summation(self.sites.totals(weights), self._kernel, _FINE_PIVOT)
        moments = self._sum_moments(windows, summation, self._has_series)
        found = Findings(
            estimates=Estimates.empty(1, 0, padded(n), variances=False),
            is_ill_conditioned=np.empty(padded(n)),
            duals=np.empty((self.n_terms, padded(n))),
        )
        solve(moments, NO_MOMENTS, self.basis, found, 0)
        matrix = np.empty((n, padded(n)))
        fill_hat_matrix(
            self.sites.columns, Solved(windows, moments, found.duals), summation, matrix
        )
        (hard,) = found.is_ill_conditioned[:n].nonzero()
        if len(hard):
            batches = self._kernels(windows.points[hard], weights)
            matrix[hard, :n] = np.vstack([batch.toarray() for batch in batches])
        return matrix[:, :n]

    def _kernels(self, points: Floats, weights: Floats) -> Iterator["csr_array"]:
        totals = self.sites.totals(weights)
        windows = self._repair(self.neighborhood.windows(points), totals)
        summation = self._summation(totals, self._kernel, _FINE_PIVOT)
        for (batch,) in equivalent_kernels(self.sites.tree, windows, summation, n_targets=1):
            yield batch

    def _repair(self, windows: Windows, totals: Floats) -> Windows:
        def variances(trial: Windows) -> Floats:
            weights = np.ascontiguousarray(totals[:1])
            return self._in_repaired_windows(trial, Request(weights, weights)).variances[0]

        repaired = self.neighborhood.repair(windows, totals[0], self.n_terms)
        return self.neighborhood.stabilize(windows, repaired, variances)

    def _in_repaired_windows(self, windows: Windows, request: Request) -> Estimates:
        estimates, is_ill_conditioned = self._from_moments(windows, request, is_first_try=False)
        hard = np.flatnonzero(is_ill_conditioned)

        def fit_block(part: slice) -> None:
            estimates.put(hard[part], self._from_rows(windows.take(hard[part]), request))

        parts = blocks(len(hard), self._direct_block_size(request, len(hard)) // 4)
        map_blocks(fit_block, parts, "Fitting thin windows")
        return estimates

    def _empty_estimates(self, request: Request, n: int) -> Estimates:
        n_targets = 1 + self._n_axes if request.with_slopes else 1
        n_responses = len(request.totals) - 1
        return Estimates.empty(n_targets, n_responses, n, variances=request.noise is not None)

    def _from_moments(
        self, windows: Windows, request: Request, *, is_first_try: bool
    ) -> tuple[Estimates, Floats]:
        """Estimates, and a 1 for each that is ill-conditioned."""
        n, by_series = len(windows.points), is_first_try and self._has_series
        min_pivot = _COARSE_PIVOT if is_first_try and not by_series else _FINE_PIVOT
        found = Findings(self._empty_estimates(request, n + LANES), np.empty(n + LANES))

        summation = self._summation(request.totals, self._kernel, min_pivot)

        def fit_block(rows: slice) -> None:
            part = windows.take(rows) if rows.stop - rows.start < n else windows
            moments, squared = self._sum_moments(part, summation, by_series), NO_MOMENTS
            if request.noise is not None:
                of_noise = self._summation(request.noise, self._kernel.squared(), min_pivot)
                squared = self._sum_moments(part, of_noise, by_series)
            solve(moments, squared, self.basis, found, rows.start)

        size = self._series_block_size(n) if by_series else self._direct_block_size(request, n)
        map_blocks(fit_block, blocks(n, size), "Fitting")
        return found.estimates.take(slice(n)), found.is_ill_conditioned[:n]

    def _sum_moments(self, windows: Windows, summation: Summation, by_series: bool) -> Moments:
        moments = empty_moments(summation, windows)
        if by_series:
            sum_by_series(self.sites.columns[0], windows, summation, moments)
        else:
            sum_directly(self.sites.tree, windows, summation, moments)
        return moments

    def _from_rows(self, windows: Windows, request: Request) -> Estimates:
        estimates = self._empty_estimates(request, len(windows.points))
        summation = self._summation(request.totals, self._kernel, _FINE_PIVOT)
        responses = np.ascontiguousarray(request.totals[1:, : len(self.sites.points)].T)
        stop = 0
        for batch in equivalent_kernels(self.sites.tree, windows, summation, len(estimates.values)):
            firsts = batch[0].indptr[:-1]
            queries = slice(stop, stop := stop + len(firsts))
            # At a site this is its own weight. Elsewhere the fit's variance is a lower bound.
            squares = batch[0].data ** 2 * request.totals[0, batch[0].indices]
            nearest, variance = batch[0].data[firsts], np.add.reduceat(squares, firsts)
            estimates.influence[queries] = np.maximum(nearest, variance)
            for target, matrix in enumerate(batch):
                estimates.values[target, :, queries] = (matrix @ responses).T
                if request.noise is not None:
                    terms = matrix.data**2 * request.noise[0, matrix.indices]
                    estimates.variances[target, queries] = np.add.reduceat(terms, firsts)
        return estimates

    def _summation(self, totals: Floats, kernel: Kernel, min_pivot: float) -> Summation:
        if not kernel.is_gaussian:
            return Summation(totals, self.basis, kernel, squared_reach=1.0, min_pivot=0.0)
        reach = squared_reach(kernel, self.sites.n_rows, self.basis.degree, min_pivot)
        return Summation(totals, self.basis, kernel, reach, min_pivot)

    def _series_block_size(self, n_queries: int) -> int:
        """Each block of the series pays once for a whole window, so its blocks are few and long."""
        work = max(n_queries, len(self.sites.points) // 8)
        n_blocks = min(16 if n_queries > 100_000 else 4, work // _SERIES_QUERIES_PER_BLOCK + 1)
        return math.ceil(n_queries / (n_blocks * TILE)) * TILE

    def _direct_block_size(self, request: Request, n_queries: int) -> int:
        """Queries that take well under a second even if every site is in reach."""
        n_sums = count_sums(self.basis, request.totals)
        by_time = _PRODUCTS_PER_BLOCK // (len(self.sites.points) * (n_sums + 20))
        width, n_rows = self.neighborhood.width, self.sites.n_rows
        in_window = n_rows if width.kind == "bandwidth" else width.count(n_rows)
        return queries_per_block(n_queries, in_window, min(by_time, _VALUES_PER_BLOCK // n_sums))


def local_linear_matrix(rows: Floats, points: Floats, rows_per_term: int) -> "csr_array":
    """The matrix that takes any responses at `rows` to their tricube local lines at `points`."""
    from scipy import sparse

    sites = Sites(rows)
    basis = make_basis(sites.points, degree=1, intercept=True)
    width = Width("n_neighbors", rows_per_term * len(basis.terms))
    smoother = LeastSquares(Neighborhood(sites, KERNELS["tricube"], width), basis)
    ones = np.ones(sites.n_rows)
    sum_by_site = sparse.csr_array((ones, sites.order, sites.starts))
    return smoother.matrix(np.ascontiguousarray(points), ones) @ sum_by_site
