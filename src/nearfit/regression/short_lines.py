"""Whole fits of short lines in one compiled call, since Python would cost more than they do.

A line is the rows of one group, with one predictor and one response. These are `Model`'s steps and
kernels on their usual route. A line that needs any other route is left to `Model`.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nearfit.neighbors.distinct import merge_sort
from nearfit.neighbors.tree import LEAF
from nearfit.regression import robust
from nearfit.regression.basis import Basis, full_basis
from nearfit.regression.moments import empty_moments, no_moments
from nearfit.regression.series import has_series, sum_by_series
from nearfit.regression.settings import Settings
from nearfit.regression.sites import exact_origin, exact_unit, is_lopsided, merge_ties, sum_by_site
from nearfit.regression.solver import DOUBT, VALUES, solve
from nearfit.regression.weights import FINE_FLOOR, KERNELS, Kernel, squared_reach_of
from nearfit.regression.windows import Width, Windows, bounded, slide_window
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH
from nearfit.runtime.threads import blocks, map_blocks, threads

_MOST_ROWS = 1000
_ROWS_PER_BLOCK = 5000


class Recipe(NamedTuple):
    """The settings in the form that the kernel takes."""

    basis: Basis
    kernel: Kernel
    bandwidth: float
    """Zero if windows are set by their rows."""
    stretch: float
    rounds: int


class ShortLines(NamedTuple):
    """Lines that are ready to fit. `rows` lists theirs, one line after another."""

    X: Floats
    y: Floats
    weights: Floats
    rows: Ints
    plan: Ints
    """For each line, where it starts and stops in `rows`, and how many rows set a window."""
    recipe: Recipe

    def fit(self, fits: Floats, n_jobs: int | None) -> Flags:
        """Write the fit at each row into `fits`, and return which lines were finished."""
        *data, plan, recipe = self
        finished = np.empty(len(plan), dtype=bool)

        def fit_block(part: slice) -> None:
            _fit_lines(*data, plan[part], recipe, fits, finished[part])  # type: ignore[call-arg, arg-type]

        with threads(n_jobs):
            parts = blocks(len(plan), _ROWS_PER_BLOCK * len(plan) // len(self.rows))
            map_blocks(fit_block, parts, "Fitting")
        return finished


def as_short_lines(
    X: Floats, Y: Floats, weights: Floats | None, lines: list[Ints], settings: Settings
) -> ShortLines | None:
    """The rows of each of `lines` as short lines, if they and the settings allow."""
    sizes, kernel = list(map(len, lines)), KERNELS[settings.kernel_name]
    is_short = settings.fit_intercept and not settings.tol and sum(sizes) <= _MOST_ROWS * len(sizes)
    if not (
        is_short and X.shape[1] == Y.shape[1] == 1 and min(sizes) >= (settings.n_neighbors or 0)
    ):
        return None
    bandwidths = settings.bandwidths(1)
    bandwidth = 0.0 if bandwidths is None else float(bandwidths[0])
    width = Width("bandwidth", bandwidth) if bandwidth else settings.width_in_rows(min(sizes))
    if width is None or not has_series(kernel, width):
        return None
    stops = accumulate(sizes)
    plan = np.array(
        [(stop - n, stop, width.count(n)) for n, stop in zip(sizes, stops, strict=True)]
    )
    basis, rounds = full_basis(1, settings.degree), int(settings.robust_iterations)
    recipe = Recipe(basis, kernel, bandwidth, width.stretch(kernel), rounds)
    weights = np.ones(len(X)) if weights is None else weights
    return ShortLines(X, Y.ravel(), weights, np.concatenate(lines), plan, recipe)


@jit
def _fit_lines(
    X: Floats,
    y: Floats,
    weights: Floats,
    rows: Ints,
    plan: Ints,
    recipe: Recipe,
    fits: Floats,
    finished: Flags,
) -> None:
    for line in range(len(plan)):
        n = plan[line, 1] - plan[line, 0]
        order, starts = np.empty(n, np.int64), np.empty(n + 1, np.int64)
        total = 0.0
        for i in range(n):
            order[i] = rows[plan[line, 0] + i]
            total += weights[order[i]]
        merge_sort(X, order, starts)
        low, high = X[order[0], 0], X[order[n - 1], 0]
        origin, unit = exact_origin(low, high), exact_unit(high - low)
        values = np.empty((3, n))
        for i in range(n):
            values[0, i] = (X[order[i], 0] - origin) / unit
            values[1, i], values[2, i] = weights[order[i]] / (total / n), y[order[i]]
        bandwidth = bounded(recipe.bandwidth / unit) if recipe.bandwidth else 0.0
        windows = _make_windows(values[0], starts, plan[line, 2], bandwidth, recipe.stretch)
        starts = starts[: len(windows.points) + 1]
        finished[line] = _fit_line(windows, starts, values[1], values[2], recipe, values[0])
        for i in range(n):
            fits[order[i]] = values[0, i]


@jit(inner=True, allocates=True)
def _make_windows(x: Floats, starts: Ints, count: int, bandwidth: float, stretch: float) -> Windows:
    """Merge sorted `x` into sites, which fills `starts`, and put a window on each."""
    points = np.empty((len(x), 1))
    n_sites = merge_ties(x, points, starts)
    sites, widths, nearest = np.empty(n_sites), np.empty(n_sites), np.empty(n_sites)
    for site in range(n_sites):
        sites[site] = points[site, 0]
        for row in range(starts[site], starts[site + 1]):
            x[row] = sites[site]
    slide_window(x, sites, count, widths)
    for site in range(n_sites):
        widths[site], nearest[site] = bandwidth if bandwidth else widths[site] * stretch, 0.0
    return Windows(points[:n_sites], widths, points[:n_sites], nearest)


@jit(inner=True, allocates=True)
def _fit_line(
    windows: Windows, starts: Ints, weights: Floats, y: Floats, recipe: Recipe, fits: Floats
) -> bool:
    """Fill `fits`, unless a window is in doubt or a robust fit is flat."""
    basis, kernel, n_sites = recipe.basis, recipe.kernel, len(windows.points)
    if is_lopsided(windows.points):
        return False
    columns, loads = np.empty((1, n_sites + LEAF)), np.empty((2, n_sites + LEAF))
    for site in range(n_sites + LEAF):
        columns[0, site] = windows.points[site, 0] if site < n_sites else np.inf
    center, floor = robust.center_and_floor(y)
    responses, sizes, combined = np.empty((1, len(y))), np.empty(len(y)), np.empty(len(y))
    for row in range(len(y)):
        responses[0, row], combined[row] = y[row] - center, weights[row]
    moments, estimates = (
        empty_moments(basis, loads, windows),
        np.empty((VALUES + 1, n_sites + WIDTH)),
    )
    reach = squared_reach_of(kernel, len(y), basis.degrees[-1], FINE_FLOOR)
    for rounds_left in range(recipe.rounds, -1, -1):
        sum_by_site(starts, combined, responses, loads)
        sum_by_series(
            columns, loads, windows, basis, kernel, reach, FINE_FLOOR * (kernel.inner == 0), moments
        )
        solve(moments, no_moments(), basis, 1, 0, estimates)
        for site in range(n_sites):
            if estimates[DOUBT, site]:
                return False
            for row in range(starts[site], starts[site + 1]):
                fits[row] = estimates[VALUES, site] + center
                sizes[row] = abs(estimates[VALUES, site] - responses[0, row])
        if rounds_left:
            limit = robust.cutoff(sizes, floor)
            if robust.is_flat(limit, floor):
                return False
            robust.fill_bisquare(sizes, limit, weights, sizes, combined)
    return True
