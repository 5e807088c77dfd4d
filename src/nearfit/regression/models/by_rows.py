"""The general local model: any loss, fitted window by window from the neighbourhood's pairs.

A new loss is a class like `Likelihood` or `Quantile`, and needs nothing else here. Its time is
proportional to the pairs of query and row, so plain least squares has its own faster model.
"""

from typing import NamedTuple, Protocol

import numpy as np

from nearfit.regression.engines.basis import Basis, check_terms, full_basis
from nearfit.regression.engines.interpolation import can_interpolate, interpolate_estimates
from nearfit.regression.engines.solver import Estimates
from nearfit.regression.models.design import LocalFits, Rows, Window, make_window
from nearfit.regression.models.families import GAUSSIAN, Family
from nearfit.regression.models.interface import Places, Target
from nearfit.regression.models.likelihood import Likelihood
from nearfit.regression.neighborhoods.kernels import squared_reach
from nearfit.regression.neighborhoods.pairs import Pairs, pair_blocks
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.regression.neighborhoods.windows import Neighborhood, Windows
from nearfit.runtime.arrays import Floats
from nearfit.runtime.threads import blocks, map_blocks

_MIN_PIVOT = 1e-4
_PRODUCTS_PER_BLOCK, _MOST_QUERIES_PER_BLOCK = 400_000_000, 100
_VALUES_PER_BLOCK = 2_000_000
# The variance of a coefficient that its window cannot determine, in units of the noise.
_VAGUE = 25.0


class Loss(Protocol):
    """What to minimise in a window."""

    family: Family
    merges_ties: bool

    def fit_block(
        self, window: Window, rows: Rows, basis: Basis, pairs: Pairs, fits: LocalFits
    ) -> None: ...


class Form(NamedTuple):
    """The terms of the local model."""

    degree: int
    linear: Floats
    """The linear columns, with the rows in site order."""


class ByRows:
    """A `LocalModel` for one response. With a `tolerance` it may interpolate between exact fits."""

    def __init__(
        self, neighborhood: Neighborhood, loss: Loss, form: Form, tolerance: float = 0.0
    ) -> None:
        self.neighborhood, self._sites, self._loss = neighborhood, neighborhood.sites, loss
        self._linear, self._tolerance = form.linear, tolerance
        self._n_axes = 2 if neighborhood.sphere_radius else self._sites.points.shape[1]
        self._n_columns = 1 + form.linear.shape[1]
        check_terms(self._n_axes, form.degree, self._n_columns)
        self._basis = full_basis(self._n_axes, form.degree)
        self.n_terms = len(self._basis.terms) * self._n_columns
        columns = np.ascontiguousarray(form.linear.T)
        self._centers, spreads = columns.mean(axis=1), np.ptp(columns, axis=1)
        self._spreads = np.where(spreads > 0, spreads / 4, 1.0)
        self._standardized = (columns - self._centers[:, None]) / self._spreads[:, None]

    def prepare(self, weights: Floats, responses: Floats, noise: Floats | None = None) -> Rows:
        (response,), starts = responses, self._sites.starts
        start = self._global_coefficients(weights, response)
        vague = 0.0 if noise is None else _VAGUE * float(noise.sum() / (weights @ weights))
        linear, noise = self._standardized, np.empty(0) if noise is None else noise
        if self._loss.merges_ties and len(linear) == 0 and len(starts) <= len(weights):
            totals = np.add.reduceat(weights * response, starts[:-1])
            weights = np.add.reduceat(weights, starts[:-1])
            response = totals / np.maximum(weights, 1e-300)
            noise = np.add.reduceat(noise, starts[:-1]) if len(noise) else noise
            linear, starts = np.empty((0, len(weights))), np.arange(len(starts))
        sources = self._sites.sources
        firsts, stops = starts[sources], starts[sources + 1]
        response = np.ascontiguousarray(response)
        return Rows(firsts, stops, linear, weights, response, noise, start, vague)

    def _global_coefficients(self, weights: Floats, response: Floats) -> Floats:
        """The linear columns' coefficients over all rows, after one step of Newton's method."""
        if self._n_columns == 1:
            return np.empty(0)
        family, total = self._loss.family, weights.sum()
        mean = family.with_pseudo_counts(response @ weights / total, total, np.array(0.5))
        columns = self._standardized - (self._standardized @ weights / total)[:, None]
        gram, sums = (columns * weights) @ columns.T, columns @ (weights * response)
        return np.linalg.lstsq(gram, sums, rcond=1e-10)[0] / family.variance(family.link(mean))

    def estimate(self, prepared: Rows, places: Places | None, target: Target) -> Estimates:
        if places is None:
            places = Places(self._sites.repeat(self._sites.own_points.T).T, self._linear)
        is_plain = target == "fit" and self._n_columns == 1 and not self.neighborhood.sphere_radius
        if self._tolerance and is_plain and can_interpolate(places.points, self._sites):

            def exact(points: Floats) -> tuple[Estimates, Floats]:
                return self._exactly(prepared, Places(points, np.empty((len(points), 0))), target)

            return interpolate_estimates(exact, places.points, self._sites, self._tolerance)
        return self._exactly(prepared, places, target)[0]

    def _exactly(self, rows: Rows, places: Places, target: Target) -> tuple[Estimates, Floats]:
        """Estimates, and the kernel's width at each place. Places at one point share a fit."""
        queries = Sites(np.ascontiguousarray(places.points))
        windows = self._windows(queries.points, rows)
        linear = (places.linear[queries.order] - self._centers) / self._spreads
        n_targets = {"fit": 1, "gradient": 1 + self._n_axes, "coefficients": 1 + self._n_columns}
        found = Estimates.empty(n_targets[target], 1, len(linear), variances=len(rows.noise) > 0)

        def fit_block(block: slice) -> None:
            fits = self._fit(rows, windows.take(block), with_slopes=target == "gradient")
            starts = queries.starts[block.start : block.stop + 1]
            owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            for part in blocks(len(owners), _VALUES_PER_BLOCK // fits.inverses[0].size):
                own, which = owners[part], slice(starts[0] + part.start, starts[0] + part.stop)
                targets = self._targets(target, linear[which], windows.widths[block][own])
                found.put(which, self._apply(targets, LocalFits(*(a[own] for a in fits)), found))

        map_blocks(fit_block, blocks(len(queries.points), self._block_size(rows)), "Fitting")
        return Estimates(*map(queries.unsort, found)), queries.for_rows(windows.widths)

    def _block_size(self, rows: Rows) -> int:
        """Queries that take well under a second even if every row is in reach."""
        by_time = _PRODUCTS_PER_BLOCK // (len(rows.weights) * (self.n_terms**2 // 2 + 20))
        return min(max(by_time, 8), _MOST_QUERIES_PER_BLOCK)

    def _windows(self, points: Floats, rows: Rows) -> Windows:
        """Repaired windows. Those that had to grow do so until a plain polynomial is stable."""
        sums = np.concatenate([[0.0], np.cumsum(rows.weights > 0)])
        counts, windows = sums[rows.stops] - sums[rows.firsts], self.neighborhood.windows(points)
        repaired = self.neighborhood.repair(windows, counts, self.n_terms)

        def variances(trial: Windows) -> Floats:
            weights = rows.weights / rows.weights.mean()
            plain = rows._replace(weights=weights, noise=weights, vague=0.0)
            return self._fit(plain, trial, loss=Likelihood(GAUSSIAN)).covariances[:, 0, 0]

        return self.neighborhood.stabilize(windows, repaired, variances)

    def _fit(
        self, rows: Rows, windows: Windows, *, with_slopes: bool = False, loss: Loss | None = None
    ) -> LocalFits:
        n, degree = len(windows.points), self._basis.degree
        size = self._n_columns * (1 + self._n_axes if with_slopes and degree > 0 else 1)
        fits = LocalFits(np.empty((n, size)), *np.zeros((2, n, size, size)))
        window = make_window(self.n_terms, int(rows.stops.sum() - rows.firsts.sum()))
        reach = squared_reach(self.neighborhood.kernel, self._sites.n_rows, degree, _MIN_PIVOT)
        for block, pairs in pair_blocks(self.neighborhood, windows, reach):
            part = LocalFits(*(array[block] for array in fits))
            (loss or self._loss).fit_block(window, rows, self._basis, pairs, part)
        return fits

    def _targets(self, target: Target, linear: Floats, widths: Floats) -> Floats:
        """Each target as a combination of the first coefficients: by place, target and term."""
        n, size = len(linear), self._n_columns
        at_place = np.hstack([np.ones((n, 1)), linear])
        if target == "coefficients":
            unscale = np.diag(np.concatenate([[1.0], 1 / self._spreads]))
            unscale[0, 1:] = -self._centers / self._spreads
            return np.hstack([at_place[:, None], np.broadcast_to(unscale, (n, size, size))])
        if target == "fit":
            return at_place[:, None]
        targets = np.einsum("ab,nc->nabc", np.eye(1 + self._n_axes), at_place)
        targets[:, 1:] /= np.where(widths > 0, widths, 1.0)[:, None, None, None]
        return (
            targets[:, :, 0]
            if self._basis.degree == 0
            else targets.reshape(n, 1 + self._n_axes, -1)
        )

    def _apply(self, targets: Floats, fits: LocalFits, like: Estimates) -> Estimates:
        values = np.einsum("ntc,nc->tn", targets, fits.coefficients)
        variances = np.einsum("ntc,ntc->tn", targets @ fits.covariances, targets)
        influence = np.einsum("nc,ncd,nd->n", targets[:, 0], fits.inverses, targets[:, 0])
        influence *= self._loss.family.variance(values[0])
        return Estimates(values[:, None], variances[: len(like.variances)], influence)
