"""Turn moments into fits, slopes, influences and variances, eight queries at a time.

A *target* is what is asked of the local polynomial: its value at the query, or its slope along an
axis. With t the target's value on each term and M the matrix of moments, the *dual* a solves
M a = t. The estimate is then a times the moments of the response, and its variance is a' S a, where
S holds the moments under the squared kernel.
"""

from typing import NamedTuple

import numpy as np

from nearfit.regression.engines.basis import Basis, fill_targets
from nearfit.regression.engines.moments import TILE, Moments, first_sum
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, Lanes, aligned, load, maximum, splat, store, where_less

# Moments square the condition number. A pivot below this share of its diagonal has lost digits
# that the answer needs, and the query is redone from its rows.
_PIVOT_SHARE = 1e-6


class Estimates(NamedTuple):
    """What a local fit says at each query. Queries run along the last axis."""

    values: Floats
    """By target and response. The first target is the fit, and any others are its slopes."""
    variances: Floats
    """By target. It has no rows unless variances were asked for."""
    influence: Floats
    """The leverage that a row of weight one would have at the query."""

    @classmethod
    def empty(cls, n_targets: int, n_responses: int, n: int, *, variances: bool) -> "Estimates":
        """Room for the estimates at `n` queries."""
        return cls(
            np.empty((n_targets, n_responses, n)),
            np.empty((n_targets if variances else 0, n)),
            np.empty(n),
        )

    def take(self, which: slice | Ints) -> "Estimates":
        """The estimates at some of the queries."""
        return Estimates(self.values[:, :, which], self.variances[:, which], self.influence[which])

    def for_rows_of(self, queries: Sites) -> "Estimates":
        """The estimates at each row of `queries`, from those at its sites."""
        return Estimates(*map(queries.for_rows, self))

    def put(self, which: slice | Ints, others: "Estimates") -> None:
        """Replace the estimates at some of the queries."""
        for own, new in zip(self, others, strict=True):
            own[..., which] = new


class Findings(NamedTuple):
    """All that `solve` fills in. Queries run along the last axis, padded for lanes."""

    estimates: Estimates
    is_ill_conditioned: Floats
    """1 where the estimates cannot be trusted, and otherwise 0."""
    duals: Floats = np.empty((0, 0))
    """Of the fits, by term. It has no rows unless they are wanted."""


@jit
def solve(
    moments: Moments,
    squared_moments: Moments,
    basis: Basis,
    found: Findings,
    start: int,
) -> None:
    """Fill `found` from query `start` on, in whole lanes."""
    estimates, is_ill_conditioned, duals = found
    terms, n_terms, n_monomials = basis.terms, len(basis.terms), len(basis.degrees)
    n_targets, n_responses, _ = estimates.values.shape
    factor, dual = aligned(n_terms * n_terms, LANES), aligned(n_terms, LANES)
    targets = aligned(n_targets * n_monomials, LANES).reshape((n_targets, n_monomials, LANES))
    for at in range(0, len(moments.units) - TILE, LANES):
        fill_targets(basis, moments.offsets, at, targets)
        ill_conditioned = _factorize(moments, basis, at, targets, factor)
        for target in range(n_targets):
            influence = _substitute(factor, terms, targets, target, dual)
            if target == 0:
                store(estimates.influence, start + at, influence)
                for i in range(len(duals)):
                    store(duals, (i, start + at), load(dual, (i, 0)))
            per_unit = splat(1.0) if target == 0 else 1.0 / load(moments.units, at)
            for response in range(n_responses):
                first, value = first_sum(basis, response + 1), splat(0.0)
                for i in range(n_terms):
                    value += load(dual, (i, 0)) * load(moments.sums, (first + terms[i], at))
                store(estimates.values, (target, response, start + at), value * per_unit)
            if len(estimates.variances) > 0:
                variance, rounding = _quadratic_form(squared_moments, basis, at, dual)
                store(estimates.variances, (target, start + at), variance * per_unit * per_unit)
                ill_conditioned = where_less(variance, rounding, 1.0, ill_conditioned)
        store(is_ill_conditioned, start + at, ill_conditioned)


@jit(inner=True, inline=True)
def _factorize(moments: Moments, basis: Basis, at: int, targets: Floats, factor: Floats) -> Lanes:
    """Factor M as L D L', and return 1 in the lanes where it is ill-conditioned.

    `factor` gets L below its diagonal, 1 / D on it and L D above it.
    """
    terms, n = basis.terms, len(basis.terms)
    ill_conditioned = where_less(0.0, load(moments.sums, (0, at)), 0.0, 1.0)
    for i in range(n):
        diagonal = entry = splat(0.0)
        for j in range(i + 1):
            diagonal = entry = load(moments.sums, (basis.products[terms[i], terms[j]], at))
            for k in range(j):
                entry -= load(factor, (k * n + i, 0)) * load(factor, (j * n + k, 0))
            if j < i:
                store(factor, (j * n + i, 0), entry)
                store(factor, (i * n + j, 0), entry * load(factor, (j * n + j, 0)))
        min_pivot = load(moments.min_pivots, (basis.degrees[terms[i]], at))
        trusted = maximum(diagonal * _PIVOT_SHARE, min_pivot)
        store(factor, (i * n + i, 0), where_less(trusted, entry, 1.0 / entry, 0.0))
        # A term that is zero on every row drops out, unless rows that were skipped could matter.
        target = load(targets, (0, terms[i], 0))
        needed = splat(1.0) if len(targets) > 1 else target * target
        if_untrusted = where_less(0.0, diagonal + min_pivot * needed, 1.0, ill_conditioned)
        ill_conditioned = where_less(trusted, entry, ill_conditioned, if_untrusted)
    return ill_conditioned


@jit(inner=True, inline=True)
def _substitute(factor: Floats, terms: Ints, targets: Floats, target: int, dual: Floats) -> Lanes:
    """Solve for a target's dual, and return the product of the two."""
    n, product = len(terms), splat(0.0)
    for i in range(n):
        value = load(targets, (target, terms[i], 0))
        for k in range(i):
            value -= load(factor, (i * n + k, 0)) * load(dual, (k, 0))
        store(dual, (i, 0), value)
    for i in range(n - 1, -1, -1):
        value = load(dual, (i, 0)) * load(factor, (i * n + i, 0))
        product += value * load(dual, (i, 0))
        for k in range(i + 1, n):
            value -= load(factor, (k * n + i, 0)) * load(dual, (k, 0))
        store(dual, (i, 0), value)
    return product


@jit(inner=True)
def _quadratic_form(moments: Moments, basis: Basis, at: int, dual: Floats) -> tuple[Lanes, Lanes]:
    """a' S a, and the size below which cancellation has spoiled it."""
    terms, form, rounding = basis.terms, splat(0.0), splat(0.0)
    for i in range(len(terms)):
        own = load(dual, (i, 0))
        for j in range(i):
            moment = load(moments.sums, (basis.products[terms[i], terms[j]], at))
            form += 2.0 * own * load(dual, (j, 0)) * moment
        moment = load(moments.sums, (basis.products[terms[i], terms[i]], at))
        min_pivot = load(moments.min_pivots, (basis.degrees[terms[i]], at))
        form += own * own * moment
        rounding += own * own * (0.1 * _PIVOT_SHARE * moment + min_pivot)
    return form, rounding
