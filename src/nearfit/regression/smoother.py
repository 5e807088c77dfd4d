"""Local fits at any points, for one choice of sites, kernel, width and polynomial."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearfit.regression.basis import Basis
from nearfit.regression.direct import sum_directly
from nearfit.regression.interpolation import LINE_NODES, MAX_AXES, interpolate, interpolate_line
from nearfit.regression.moments import TILE, Moments, empty_moments, n_sums, no_moments
from nearfit.regression.rotations import fill_shares, make_workspace
from nearfit.regression.series import has_series, sum_by_series
from nearfit.regression.sites import Sites
from nearfit.regression.solver import DOUBT, INFLUENCE, VALUES, VARIANCE, solve
from nearfit.regression.weights import FINE_FLOOR, Kernel, squared_reach_of
from nearfit.regression.windows import Width, Windows, make_windows, settle_windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.lanes import WIDTH
from nearfit.runtime.threads import blocks, map_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Most Gaussian windows are well filled, so a first try need not reach as far as `FINE_FLOOR` does.
_FIRST_FLOOR = 0.2
_PRODUCTS_PER_BLOCK = 2_000_000_000
_VALUES_PER_BLOCK = 2_000_000
_ERROR_IN_BANDS = 0.04


class Request(NamedTuple):
    """What to estimate."""

    loads: Floats
    """Each site's weight and weighted responses, from `Sites.sum_rows`."""
    noise: Floats | None = None
    """The variance of each site's weighted response, if the variance of the fit is wanted."""
    n_targets: int = 1
    """1 for the fit, and one more for each axis to get its slopes too."""

    @property
    def n_estimates(self) -> int:
        return VALUES + self.n_targets * (len(self.loads) - 1)


class Smoother:
    """Estimates come as arrays with a column for each point and the rows that `solver` names."""

    def __init__(
        self, sites: Sites, basis: Basis, kernel: Kernel, width: Width, tolerance: float = 0.0
    ) -> None:
        self.sites, self.basis, self.kernel, self.width = sites, basis, kernel, width
        n_axes = sites.points.shape[1]
        self.is_linear_time = bool(
            n_axes == 1 and basis.terms[0] == 0 and has_series(kernel, width)
        )
        self._tolerance = 0.0 if n_axes > MAX_AXES else tolerance

    def at_sites(self, request: Request) -> Floats:
        """Estimates at the sites themselves."""
        if self._tolerance:
            return self.at(self.sites.points, request)
        return self.in_windows(self._site_windows, request)

    def at(self, points: Floats, request: Request) -> Floats:
        """Estimates at points in any order."""
        is_short_line = (
            points.shape[1] == 1 and min(len(points), len(self.sites.points)) <= 2 * LINE_NODES
        )
        # Slopes are rougher than the fit, and have no tolerance of their own.
        if not self._tolerance or is_short_line or request.n_targets > 1:
            return self._exactly_at(points, request)
        # Leverages and variances are interpolated as logarithms, to a relative error.
        logged = [INFLUENCE, VARIANCE] * (request.noise is not None)
        rows, unit = (
            [*logged, *range(VALUES, request.n_estimates)],
            self._tolerance / _ERROR_IN_BANDS,
        )

        def exact(at: Floats) -> tuple[Floats, Floats]:
            estimates = self._exactly_at(at, request, with_widths=True)
            estimates[logged] = unit * np.log(np.maximum(estimates[logged], 1e-300))
            return estimates[rows], estimates[-1]

        estimates = np.zeros((request.n_estimates, len(points)))
        if points.shape[1] > 1:
            estimates[rows] = interpolate(exact, points, self._tolerance)
        else:
            nodes = np.linspace(0, len(self.sites.points) - 1, LINE_NODES).astype(np.int64)
            estimates[rows] = interpolate_line(
                exact, points, self.sites.points[nodes], self._tolerance
            )
        estimates[logged] = np.exp(estimates[logged] / unit)
        return estimates

    def windows(self, points: Floats) -> Windows:
        """Windows at points that are ordered as sites are."""
        return make_windows(self.sites, points, self.width, self.kernel)

    def in_windows(self, windows: Windows, request: Request) -> Floats:
        """Try the quickest engine, then a better-centred one, then the rows themselves."""
        estimates = self._from_moments(windows, request, is_first=True)
        doubtful = (estimates[DOUBT] != 0).nonzero()[0]
        if len(doubtful):
            windows = self._settle(windows.take(doubtful), request.loads[0])
            second = self._from_moments(windows, request, is_first=False)
            hard = np.flatnonzero(second[DOUBT])
            if len(hard):
                parts = blocks(len(hard), self._block_size(request) // 4)
                second[:, hard] = np.hstack(
                    map_blocks(
                        lambda part: self._from_rows(windows.take(hard[part]), request),
                        parts,
                        "Fitting thin windows",
                    )
                )
            estimates[:, doubtful] = second
        return estimates

    def shares(self, points: Floats, weights: Floats) -> "csr_array":
        """The matrix that takes the sites' weighted responses to the fits at `points`."""
        from scipy import sparse

        queries = Sites(points)
        windows = self._settle(self.windows(queries.points), weights)
        matrix = sparse.vstack(
            [part[0] for part in self._shares(windows, weights, 1)], format="csr"
        )
        site_of_point = queries.unsort(queries.repeat(np.arange(len(queries.points)))[None])[0]
        return matrix[site_of_point.astype(np.int64)]

    @cached_property
    def _site_windows(self) -> Windows:
        return self.windows(self.sites.points)

    def _exactly_at(self, points: Floats, request: Request, with_widths: bool = False) -> Floats:
        """Estimates, and if asked for, a last row of the kernel's width at each point."""
        queries = Sites(points)
        windows = self.windows(queries.points)
        estimates = self.in_windows(windows, request)
        # Nobody reads these, and rows of zeros cost nothing to move.
        estimates[[DOUBT] if request.noise is not None else [DOUBT, INFLUENCE]] = 0.0
        if with_widths:
            estimates = np.vstack([estimates, windows.widths])
        return queries.unsort(queries.repeat(estimates))

    def _settle(self, windows: Windows, weights: Floats) -> Windows:
        return settle_windows(self.sites, weights, windows, self.kernel, len(self.basis.terms))

    def _reach(self, floor: float) -> float:
        """The squared distance, in widths, within which rows count."""
        return squared_reach_of(self.kernel, self.sites.n_rows, self.basis.degree, floor)

    def _block_size(self, request: Request) -> int:
        """Queries that take well under a second even if every site is in reach."""
        sums = n_sums(self.basis, request.loads)
        size = _PRODUCTS_PER_BLOCK // (len(self.sites.points) * (sums + 20))
        return max(1, min(size, _VALUES_PER_BLOCK // sums, 1024) // TILE) * TILE

    def _from_moments(self, windows: Windows, request: Request, is_first: bool) -> Floats:
        n, by_series = len(windows.points), is_first and self.is_linear_time
        estimates = np.empty((request.n_estimates, n + WIDTH))

        def fit_block(rows: slice) -> None:
            part = windows.take(rows) if rows.stop - rows.start < n else windows
            moments = self._sum(part, request.loads, self.kernel, is_first)
            squared = no_moments()
            if request.noise is not None:
                squared = self._sum(part, request.noise, self.kernel.squared(), is_first)
            solve(moments, squared, self.basis, request.n_targets, rows.start, estimates)

        # Each block of the series pays once for a whole window, so its blocks are long.
        n_blocks = min(8 if n > 100_000 else 4, max(n, len(self.sites.points) // 8) // 2500 + 1)
        size = -(-n // (n_blocks * TILE)) * TILE if by_series else self._block_size(request)
        map_blocks(fit_block, blocks(n, size), "Fitting")
        return estimates[:, :n]

    def _sum(self, windows: Windows, loads: Floats, kernel: Kernel, is_first: bool) -> Moments:
        moments = empty_moments(self.basis, loads, windows)
        by_series = is_first and self.is_linear_time
        floor = _FIRST_FLOOR if is_first and not by_series else FINE_FLOOR
        reach, floor = self._reach(floor), floor * kernel.is_gaussian
        arguments = (loads, windows, self.basis, kernel, reach, floor, moments)
        if by_series:
            sum_by_series(self.sites.columns, *arguments)
        else:
            sum_directly(self.sites.tree, *arguments)
        return moments

    def _from_rows(self, windows: Windows, request: Request) -> Floats:
        n_sites, parts = len(self.sites.points), []
        responses = np.ascontiguousarray(request.loads[1:, :n_sites].T)
        for shares in self._shares(windows, request.loads[0], request.n_targets):
            fit = shares[0]
            part = np.zeros((VALUES, fit.shape[0]))
            part[INFLUENCE] = fit.data[fit.indptr[:-1]]
            parts.append(np.vstack([part, *((matrix @ responses).T for matrix in shares)]))
            if request.noise is not None:
                terms = fit.data**2 * request.noise[0, fit.indices]
                parts[-1][VARIANCE] = np.add.reduceat(terms, fit.indptr[:-1])
        return np.hstack(parts)

    def _shares(
        self, windows: Windows, weights: Floats, n_targets: int
    ) -> Iterator[list["csr_array"]]:
        """For one batch of queries after another, a sparse matrix of shares for each target."""
        from scipy.sparse import csr_array

        tree, n_sites = self.sites.tree, len(self.sites.points)
        work = make_workspace(tree, self.basis, n_targets)
        while len(windows.points):
            room = min(len(windows.points) * n_sites, max(n_sites, _VALUES_PER_BLOCK // n_targets))
            starts, sites = np.empty(len(windows.points) + 1, np.int64), np.empty(room, np.int64)
            shares = np.empty((n_targets, room))
            n = fill_shares(
                tree,
                weights,
                windows,
                self.basis,
                self.kernel,
                self._reach(FINE_FLOOR),
                work,
                starts,
                sites,
                shares,
            )
            layout = (sites[: starts[n]], starts[: n + 1])
            yield [csr_array((row[: starts[n]], *layout), shape=(n, n_sites)) for row in shares]
            windows = windows.take(slice(n, None))
