"""One window's design matrix and its normal equations, for the models that work row by row.

The local model is a polynomial in the offsets for the intercept, and another for the coefficient of
each linear column. Terms run through the intercept and those columns for one monomial after
another, so a window that cannot determine them all loses the highest first.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.engines.basis import Basis
from nearfit.regression.neighborhoods.pairs import Pairs
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, load, splat, store, total

# A term whose pivot is below this share of its diagonal is left out.
_PIVOT_SHARE = 1e-11


class Rows(NamedTuple):
    """The rows to fit, in site order."""

    firsts: Ints
    """Each site's first row."""
    stops: Ints
    linear: Floats
    """The standardised linear columns, one a row."""
    weights: Floats
    responses: Floats
    noise: Floats
    """As in `LocalModel.prepare`, or empty."""
    start: Floats
    """Global coefficients of the linear columns, which stand where a window cannot tell."""
    vague: float
    """The variance of such a coefficient."""


class Window(NamedTuple):
    """Working memory. Rows run along the last axis, and end with a lane of rows of no weight."""

    design: Floats
    rows: Ints
    kernel_weights: Floats
    weights: Floats
    responses: Floats
    scaled: Floats
    gram: Floats
    unmixing: Floats
    """L**-1, where the Gram matrix is L D L'. Its rows make the terms orthogonal."""
    inverse_pivots: Floats
    """1 / D, or 0 for a term that is left out."""
    coefficients: Floats


class LocalFits(NamedTuple):
    """For each query, the first few coefficients and two square matrices over them."""

    coefficients: Floats
    inverses: Floats
    """Of the Gram matrix."""
    covariances: Floats


def make_window(n_terms: int, most_rows: int) -> Window:
    """Memory for any window. Pages that narrow windows do not reach are never touched."""
    room = most_rows + 2 * LANES + 1
    kernel_weights, weights, responses, scaled = np.empty((4, room))
    return Window(
        design=np.empty((n_terms, room)),
        rows=np.empty(room, np.uint32),
        kernel_weights=kernel_weights,
        weights=weights,
        responses=responses,
        scaled=scaled,
        gram=np.empty((n_terms, n_terms)),
        unmixing=np.empty((n_terms, n_terms)),
        inverse_pivots=np.empty(n_terms),
        coefficients=np.empty(n_terms),
    )


@jit(inner=True)
def fill_window(window: Window, rows: Rows, basis: Basis, pairs: Pairs, query: int) -> int:
    """Lay out the rows of one query's window, and return their number."""
    design, n_columns = window.design, 1 + len(rows.linear)
    n_axes = len(pairs.offsets) if len(basis.degrees) > 1 else 0
    first, stop = pairs.starts[query], pairs.starts[query + 1]
    sites, n = pairs.sites[first:stop], np.uint64(0)
    for site in sites:
        row = np.uint64(rows.firsts[site])
        while row < np.uint64(rows.stops[site]):
            window.rows[n] = row
            row, n = row + np.uint64(1), n + np.uint64(1)
    size = np.int64(n)
    own = window.rows[:size]
    _repeat_by_row(pairs.weights[first:], sites, rows, window.kernel_weights[:size])
    for axis in range(n_axes):
        offsets = design[(1 + axis) * n_columns, :size]
        _repeat_by_row(pairs.offsets[axis, first:], sites, rows, offsets)
    for column in range(1, n_columns):
        source, target = rows.linear[column - 1], design[column]
        for i in range(size):
            target[i] = source[own[i]]
    for i in range(size):
        window.weights[i] = window.kernel_weights[i] * rows.weights[own[i]]
        window.responses[i] = rows.responses[own[i]]
    for values in (window.kernel_weights, window.weights, window.responses):
        store(values, size, 0.0)
    for term in range(len(design)):
        store(design, (term, size), 0.0)
    for i in range(0, size, LANES):
        store(design, (0, i), 1.0)
    for monomial in range(1, len(basis.degrees)):
        parent, axis = basis.parents[monomial] * n_columns, (1 + basis.axes[monomial]) * n_columns
        for column in range(n_columns):
            for i in range(0, size, LANES):
                product = load(design, (parent + column, i)) * load(design, (axis, i))
                store(design, (monomial * n_columns + column, i), product)
    return int(size)


@jit(inner=True)
def _repeat_by_row(by_site: Floats, sites: Ints, rows: Rows, by_row: Floats) -> None:
    if len(by_row) == len(sites):
        for i in range(len(sites)):
            by_row[i] = by_site[i]
        return
    n = 0
    for i, site in enumerate(sites):
        for _ in range(rows.stops[site] - rows.firsts[site]):
            by_row[n] = by_site[i]
            n += 1


@jit(inner=True)
def multiply(design: Floats, n: int, coefficients: Floats, products: Floats) -> None:
    """The linear predictor of each row."""
    for i in range(0, n, LANES):
        product = splat(0.0)
        for term in range(len(coefficients)):
            product += load(design, (term, i)) * coefficients[term]
        store(products, i, product)


@jit(inner=True)
def dot(first: Floats, second: Floats, n: int) -> float:
    """The dot product of two padded rows."""
    product = splat(0.0)
    for i in range(0, n, LANES):
        product += load(first, i) * load(second, i)
    return total(product)


@jit(inner=True)
def fill_gram(window: Window, n: int, weights: Floats) -> None:
    """X' W X, four entries a pass."""
    design, scaled, gram = window.design, window.scaled, window.gram
    for term in range(len(design)):
        for i in range(0, n, LANES):
            store(scaled, i, load(design, (term, i)) * load(weights, i))
        for a in range(0, term + 1, 4):
            b, c, d = min(a + 1, term), min(a + 2, term), min(a + 3, term)
            with_a = with_b = with_c = with_d = splat(0.0)
            for i in range(0, n, LANES):
                own = load(scaled, i)
                with_a += own * load(design, (a, i))
                with_b += own * load(design, (b, i))
                with_c += own * load(design, (c, i))
                with_d += own * load(design, (d, i))
            for other, lanes in ((a, with_a), (b, with_b), (c, with_c), (d, with_d)):
                gram[term, other] = gram[other, term] = total(lanes)


@jit(inner=True)
def factorize(window: Window) -> int:
    """Orthogonalise the terms in their order, and return how many the window can determine."""
    gram, unmixing, inverse_pivots = window.gram, window.unmixing, window.inverse_pivots
    rank = 0
    for term in range(len(gram)):
        for other in range(len(gram)):
            unmixing[term, other] = 1.0 if other == term else 0.0
        pivot = gram[term, term]
        for earlier in range(term):
            product = 0.0
            for other in range(earlier + 1):
                product += unmixing[earlier, other] * gram[term, other]
            ratio = product * inverse_pivots[earlier]
            pivot -= ratio * product
            for other in range(earlier + 1):
                unmixing[term, other] -= ratio * unmixing[earlier, other]
        is_sound = pivot > _PIVOT_SHARE * gram[term, term] + 1e-290
        inverse_pivots[term] = 1.0 / pivot if is_sound else 0.0
        rank += 1 if is_sound else 0
    return rank


@jit(inner=True)
def solve(window: Window, right_side: Floats, solution: Floats) -> None:
    """Solve the factored normal equations. Terms that were left out get 0."""
    unmixing = window.unmixing
    for term in range(len(solution)):
        solution[term] = 0.0
    for term in range(len(solution)):
        along = 0.0
        for other in range(term + 1):
            along += unmixing[term, other] * right_side[other]
        along *= window.inverse_pivots[term]
        for other in range(term + 1):
            solution[other] += along * unmixing[term, other]


@jit(inner=True, allocates=True)
def report(
    window: Window, n: int, rows: Rows, variances: Floats, fits: LocalFits, query: int
) -> None:
    """Copy out a factored window's coefficients, with their sandwich covariance if it is wanted.

    `variances` holds the factor of each row's noise that follows its mean, and is overwritten.
    """
    n_terms, n_reported = len(window.gram), fits.coefficients.shape[1]
    inverse, unit = np.empty((n_reported, n_terms)), np.zeros(n_terms)
    for term in range(n_reported):
        unit[term] = 1.0
        solve(window, unit, inverse[term])
        unit[term] = 0.0
        fits.coefficients[query, term] = window.coefficients[term]
        for other in range(n_reported):
            fits.inverses[query, term, other] = inverse[term, other]
    if len(rows.noise) == 0:
        return
    for i in range(n):
        variances[i] *= window.kernel_weights[i] ** 2 * rows.noise[window.rows[i]]
    store(variances, n, 0.0)
    fill_gram(window, n, variances)
    for term in range(n_reported):
        for j in range(n_terms):
            unit[j] = 0.0
            for k in range(n_terms):
                unit[j] += window.gram[j, k] * inverse[term, k]
        for other in range(n_reported):
            covariance = 0.0
            for j in range(n_terms):
                covariance += inverse[other, j] * unit[j]
            # A column that was left out leaves a direction in which the window says nothing.
            for lost in range(1 + len(rows.linear)):
                if window.inverse_pivots[lost] == 0:
                    covariance += (
                        rows.vague * window.unmixing[lost, term] * window.unmixing[lost, other]
                    )
            fits.covariances[query, term, other] = covariance
