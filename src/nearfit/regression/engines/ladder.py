"""Every width and degree of a ladder of local polynomials, on a short sorted line.

The automatic curve blends many fits of at most a few thousand bins, and needs each fit's
equivalent kernel to follow correlated noise through the blend. Moments do not give that, so this
engine weighs each window bin by bin. Its queries are the bins themselves.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.neighborhoods.kernels import Kernel, weigh, weigh_compactly
from nearfit.regression.sorted_search import count_up_to
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import (
    LANES,
    Lanes,
    absolute,
    greatest,
    least,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_less,
)

N_DEGREES = 4
# A term whose pivot is below this share of its diagonal is left out. A query is one of its own
# window's bins, so the fit without that term is still sound.
_PIVOT_SHARE = 1e-9
_GAUSSIAN_REACH = 5.0
_NEGLIGIBLE_CORRELATION = 1e-5


class Covariance(NamedTuple):
    """The covariance of the noise in a line of bins, where correlation decays along the line.

    For bins i < j it is ``outgoing[i] * carried[i + 1] * ... * carried[j - 1] * incoming[j]``.
    """

    variances: Floats
    outgoing: Floats
    carried: Floats
    incoming: Floats


class Line(NamedTuple):
    """Sorted bins, padded with a lane of bins that have no weight."""

    x: Floats
    weights: Floats
    responses: Floats
    covariance: Covariance
    first_query: int
    """Fits are made from this bin on. The bins before it are copies, on a line that wraps round."""


class Ladder(NamedTuple):
    """Local polynomials by rung and degree. Queries run along the last axis, padded for lanes."""

    kernel: Kernel
    widths: Floats
    """The kernel's width, by rung."""
    fits: Floats
    covariances: Floats
    """The covariance of each fit with its query's own response."""
    duals: Floats
    """By power: the polynomial that turns a window's weights into its equivalent kernel."""


class Mixture(NamedTuple):
    """What is known of the blended smoother S at each query."""

    variances: Floats
    step_variances: Floats
    """The variance of the step from the previous query's fit to this one's."""
    smoothed: Floats
    """S times the line's responses."""


def make_line(
    x: Floats, weights: Floats, responses: Floats, covariance: Covariance, first_query: int = 0
) -> Line:
    """Pad the bins for lanes."""
    padded = np.zeros((3, len(x) + LANES))
    padded[:, : len(x)] = x, weights, responses
    padded[0, len(x) :] = np.inf
    return Line(padded[0], padded[1], padded[2], covariance, first_query)


def fit_ladder(line: Line, kernel: Kernel, widths: Floats) -> Ladder:
    """Fit each degree at each width. `widths` has a row for each rung, and a column a query."""
    n_rungs, n_queries = widths.shape
    widths = np.hstack([widths, np.repeat(widths[:, -1:], -n_queries % LANES, axis=1)])
    fits, covariances = np.empty((2, n_rungs, N_DEGREES, widths.shape[1]))
    duals = np.empty((n_rungs, N_DEGREES, N_DEGREES, widths.shape[1]))
    ladder = Ladder(kernel, np.ascontiguousarray(widths), fits, covariances, duals)
    _fit_ladder(line, ladder, n_queries)
    return ladder


def blend_ladder(line: Line, ladder: Ladder, shares: Floats, queries: Ints) -> Mixture:
    """Mix the equivalent kernels at some queries. `shares` is by rung, degree and query."""
    blend = Mixture(*np.zeros((len(Mixture._fields), len(queries))))
    _blend_ladder(line, ladder, shares, queries, blend)
    return blend


class _Sums(NamedTuple):
    """For eight queries, by power of the offset: the sums of weights, and of these times others."""

    weights: Floats
    responses: Floats
    covariances: Floats


@jit
def _fit_ladder(line: Line, ladder: Ladder, n_queries: int) -> None:
    own_covariances, row = np.zeros((len(line.x), LANES)), np.zeros(len(line.x))
    sums = _Sums(
        np.empty((2 * N_DEGREES - 1, LANES)),
        np.empty((N_DEGREES, LANES)),
        np.empty((N_DEGREES, LANES)),
    )
    polynomials, inverses = np.empty((N_DEGREES, N_DEGREES, LANES)), np.empty((N_DEGREES, LANES))
    for query in range(0, n_queries, LANES):
        first_own, n_own = line.first_query + query, min(LANES, n_queries - query)
        first = stop = first_own
        for lane in range(n_own):
            low, high = _fill_covariances(line.covariance, first_own + lane, row)
            for other in range(low, high):
                own_covariances[other, lane] = row[other]
            first, stop = min(first, low), max(stop, high)
        for rung in range(len(ladder.widths)):
            _sum_windows(line, ladder, rung, query, n_own, own_covariances, sums)
            _orthogonalize(sums.weights, polynomials, inverses)
            for degree in range(N_DEGREES):
                at_query = load(polynomials, (degree, 0, 0)) * load(inverses, (degree, 0))
                fit = covariance = splat(0.0)
                for power in range(N_DEGREES):
                    dual = at_query * load(polynomials, (degree, power, 0))
                    if degree > 0:
                        dual += load(ladder.duals, (rung, degree - 1, power, query))
                    store(ladder.duals, (rung, degree, power, query), dual)
                    fit += dual * load(sums.responses, (power, 0))
                    covariance += dual * load(sums.covariances, (power, 0))
                store(ladder.fits, (rung, degree, query), fit)
                store(ladder.covariances, (rung, degree, query), covariance)
        for other in range(first, stop):
            store(own_covariances, (other, 0), 0.0)


@jit(inner=True)
def _fill_covariances(covariance: Covariance, own: int, row: Floats) -> tuple[int, int]:
    """Write one bin's covariances with the others, and return the run that is not zero."""
    variances, outgoing, carried, incoming = covariance
    row[own] = variances[own]
    high, decay = own + 1, 1.0 if outgoing[own] > 0 else 0.0
    while high < len(variances) and decay > _NEGLIGIBLE_CORRELATION:
        row[high] = outgoing[own] * decay * incoming[high]
        decay *= carried[high]
        high += 1
    low, decay = own, 1.0 if incoming[own] > 0 else 0.0
    while low > 0 and decay > _NEGLIGIBLE_CORRELATION:
        low -= 1
        row[low] = outgoing[low] * decay * incoming[own]
        decay *= carried[low]
    return low, high


@jit(inner=True)
def _reach(kernel: Kernel) -> float:
    """How far a kernel reaches, in widths."""
    return _GAUSSIAN_REACH if kernel.is_gaussian else 1.001


@jit(inner=True)
def _seek(x: Floats, value: float) -> int:
    """The first bin above `value`."""
    return count_up_to(x[: len(x) - LANES], value)


@jit(inner=True)
def _weigh(kernel: Kernel, offsets: Lanes) -> tuple[Lanes, Lanes]:
    """Offsets in widths, kept from overflowing, and their kernel weights."""
    offsets = minimum(maximum(offsets, -30.0), 30.0)
    if kernel.is_gaussian:
        squares = offsets * offsets
        return offsets, where_less(squares, _GAUSSIAN_REACH**2, weigh(kernel, squares), 0.0)
    return offsets, weigh_compactly(kernel, absolute(offsets))


@jit(inner=True)
def _sum_windows(
    line: Line,
    ladder: Ladder,
    rung: int,
    query: int,
    n_own: int,
    own_covariances: Floats,
    sums: _Sums,
) -> None:
    """Fill `sums` for the windows of `n_own` queries at one rung."""
    own, widths = line.first_query + query, load(ladder.widths, (rung, query))
    x = minimum(load(line.x, own), line.x[own + n_own - 1])
    reach, scale = widths * _reach(ladder.kernel), 1.0 / widths
    first, stop = _seek(line.x, least(x - reach)), _seek(line.x, greatest(x + reach))
    m0 = m1 = m2 = m3 = m4 = m5 = m6 = y0 = y1 = y2 = y3 = c0 = c1 = c2 = c3 = splat(0.0)
    for other in range(np.uint64(min(first, own)), np.uint64(stop)):
        u, w0 = _weigh(ladder.kernel, (line.x[other] - x) * scale)
        y, c = line.responses[other], load(own_covariances, (other, 0))
        w0 *= line.weights[other]
        w1 = w0 * u
        w2 = w1 * u
        w3 = w2 * u
        u3 = u * u * u
        m0, m1, m2, m3 = m0 + w0, m1 + w1, m2 + w2, m3 + w3
        m4, m5, m6 = m4 + w1 * u3, m5 + w2 * u3, m6 + w3 * u3
        y0, y1, y2, y3 = y0 + w0 * y, y1 + w1 * y, y2 + w2 * y, y3 + w3 * y
        c0, c1, c2, c3 = c0 + w0 * c, c1 + w1 * c, c2 + w2 * c, c3 + w3 * c
    for power, lanes in enumerate((m0, m1, m2, m3, m4, m5, m6)):
        store(sums.weights, (power, 0), lanes)
    for power, lanes in enumerate((y0, y1, y2, y3)):
        store(sums.responses, (power, 0), lanes)
    for power, lanes in enumerate((c0, c1, c2, c3)):
        store(sums.covariances, (power, 0), lanes)


@jit(inner=True)
def _orthogonalize(moments: Floats, polynomials: Floats, inverses: Floats) -> None:
    """Each window's orthogonal polynomials, and 1 over their squared norms, or else 0."""
    for degree in range(N_DEGREES):
        for power in range(N_DEGREES):
            store(polynomials, (degree, power, 0), 1.0 if power == degree else 0.0)
        diagonal = norm = load(moments, (2 * degree, 0))
        for lower in range(degree):
            product = splat(0.0)
            for power in range(lower + 1):
                product += load(polynomials, (lower, power, 0)) * load(moments, (power + degree, 0))
            ratio = product * load(inverses, (lower, 0))
            norm -= ratio * product
            for power in range(lower + 1):
                explained = ratio * load(polynomials, (lower, power, 0))
                store(
                    polynomials,
                    (degree, power, 0),
                    load(polynomials, (degree, power, 0)) - explained,
                )
        inverse = where_less(_PIVOT_SHARE * diagonal + 1e-280, norm, 1.0 / norm, 0.0)
        if degree > 0:
            inverse = where_less(0.0, load(inverses, (degree - 1, 0)), inverse, 0.0)
        store(inverses, (degree, 0), inverse)


@jit
def _blend_ladder(
    line: Line, ladder: Ladder, shares: Floats, queries: Ints, blend: Mixture
) -> None:
    n_bins, dual = len(line.covariance.variances), np.empty(N_DEGREES)
    row, previous = np.zeros(len(line.x)), np.zeros(len(line.x))
    previous_first = previous_stop = line.first_query
    for position in range(len(queries)):
        query = queries[position]
        own = line.first_query + query
        first, stop = own, own
        for rung in range(len(shares)):
            if _mix_degrees(ladder.duals[rung], shares[rung], query, dual) == 0:
                continue
            width = ladder.widths[rung, query]
            reach = width * _reach(ladder.kernel)
            low = min(_seek(line.x, line.x[own] - reach), own)
            high = _seek(line.x, line.x[own] + reach)
            for start in range(low, high, LANES):
                u, weights = _weigh(
                    ladder.kernel, (load(line.x, start) - line.x[own]) * (1 / width)
                )
                weights *= load(line.weights, start)
                polynomial = ((dual[3] * u + dual[2]) * u + dual[1]) * u + dual[0]
                store(row, start, load(row, start) + weights * polynomial)
            first, stop = min(first, low), max(stop, min(high + LANES, n_bins))
        blend.variances[position] = _variance(line.covariance, row, first, stop)
        smoothed = splat(0.0)
        for start in range(first, stop, LANES):
            smoothed += load(row, start) * load(line.responses, start)
        blend.smoothed[position] = total(smoothed)
        low, high = min(first, previous_first), max(stop, previous_stop)
        for start in range(low, high, LANES):
            store(previous, start, load(previous, start) - load(row, start))
        blend.step_variances[position] = _variance(line.covariance, previous, low, high)
        for start in range(low, high, LANES):
            store(previous, start, 0.0)
        row, previous, previous_first, previous_stop = previous, row, first, stop


@jit(inner=True)
def _mix_degrees(duals: Floats, shares: Floats, query: int, mixed: Floats) -> float:
    """Mix the duals of one window, and return the share that it has in all."""
    share = shares[0, query] + shares[1, query] + shares[2, query] + shares[3, query]
    for power in range(N_DEGREES if share > 0 else 0):
        mixed[power] = 0.0
        for degree in range(N_DEGREES):
            mixed[power] += shares[degree, query] * duals[degree, power, query]
    return share


@jit(inner=True)
def _variance(covariance: Covariance, row: Floats, first: int, stop: int) -> float:
    """The variance of a weighted sum of the bins from `first` up to `stop`."""
    variances, outgoing, carried, incoming = covariance
    own = shared = earlier = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        own += row[i] * row[i] * variances[i]
        shared += row[i] * incoming[i] * earlier
        earlier = earlier * carried[i] + row[i] * outgoing[i]
    return own + 2.0 * shared
