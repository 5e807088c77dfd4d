"""Turn moments into fits, slopes, leverages and variances, eight queries at a time."""

from nearfit.regression.basis import Basis, fill_targets
from nearfit.regression.moments import TILE, Moments
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import WIDTH, Lanes, aligned, load, maximum, splat, store, where_less

# Moments square the condition number. A pivot below this share of its diagonal has lost digits
# that the answer needs, and the query is redone from its rows.
_PIVOT_SHARE = 1e-6

DOUBT, INFLUENCE, VARIANCE, VALUES = range(4)
"""The rows of an array of estimates. `VALUES` starts a row for each response, and then the same
again for the slope along each axis. `INFLUENCE` is the leverage of a unit weight at the query."""


@jit
def solve(
    moments: Moments, squared: Moments, basis: Basis, n_targets: int, start: int, estimates: Floats
) -> None:
    """Fill `estimates` from column `start` on, in whole lanes.

    `squared` holds the moments under the squared kernel, or no sums if no variance is wanted.
    `n_targets` is 1 for the fit alone, and one more for each axis to get slopes too.
    """
    terms, n_low, sums = basis.terms, len(basis.degrees), moments.sums
    p, n_outputs = len(terms), (len(estimates) - VALUES) // n_targets
    factor, dual = aligned(p * p, WIDTH), aligned(p, WIDTH)
    targets = aligned(n_targets * n_low, WIDTH).reshape((n_targets, n_low, WIDTH))
    for at in range(0, len(moments.units) - TILE, WIDTH):
        fill_targets(basis, moments.offsets, at, targets)
        doubt = _factorize(moments, basis, at, targets, factor)
        variance = splat(0.0)
        for target in range(n_targets):
            influence = _substitute(factor, terms, targets, target, dual)
            for output in range(n_outputs):
                first, value = len(basis.parents) + output * n_low, splat(0.0)
                for i in range(p):
                    value += load(dual, (i, 0)) * load(sums, (first + terms[i], at))
                if target:
                    value = value / load(moments.units, at)
                store(estimates, (VALUES + target * n_outputs + output, start + at), value)
            if target == 0:
                store(estimates, (INFLUENCE, start + at), influence)
                if len(squared.sums):
                    variance, noise = _quadratic_form(squared, basis, at, dual)
                    doubt = where_less(variance, noise, 1.0, doubt)
        store(estimates, (VARIANCE, start + at), variance)
        store(estimates, (DOUBT, start + at), doubt)


@jit(inner=True)
def _factorize(moments: Moments, basis: Basis, at: int, targets: Floats, factor: Floats) -> Lanes:
    """L below the diagonal of `factor`, 1 / D on it and L D above it. Returns 1 where in doubt."""
    terms, p = basis.terms, len(basis.terms)
    doubt = where_less(0.0, load(moments.sums, (0, at)), 0.0, 1.0)
    for i in range(p):
        diagonal = entry = splat(0.0)
        for j in range(i + 1):
            diagonal = entry = load(moments.sums, (basis.products[terms[i], terms[j]], at))
            for k in range(j):
                entry -= load(factor, (k * p + i, 0)) * load(factor, (j * p + k, 0))
            if j < i:
                store(factor, (j * p + i, 0), entry)
                store(factor, (i * p + j, 0), entry * load(factor, (j * p + j, 0)))
        floor = load(moments.floors, (basis.degrees[terms[i]], at))
        trusted = maximum(diagonal * _PIVOT_SHARE, floor)
        store(factor, (i * p + i, 0), where_less(trusted, entry, 1.0 / entry, 0.0))
        # A term that is zero on every row drops out, unless rows that were skipped could matter.
        target = load(targets, (0, terms[i], 0))
        needed = splat(1.0) if len(targets) > 1 else target * target
        unsettled = where_less(0.0, diagonal + floor * needed, 1.0, doubt)
        doubt = where_less(trusted, entry, doubt, unsettled)
    return doubt


@jit(inner=True)
def _substitute(factor: Floats, terms: Ints, targets: Floats, target: int, dual: Floats) -> Lanes:
    """Solve the normal equations for a target, and return its product with the solution."""
    p, product = len(terms), splat(0.0)
    for i in range(p):
        value = load(targets, (target, terms[i], 0))
        for k in range(i):
            value -= load(factor, (i * p + k, 0)) * load(dual, (k, 0))
        store(dual, (i, 0), value)
    for i in range(p - 1, -1, -1):
        value = load(dual, (i, 0)) * load(factor, (i * p + i, 0))
        product += value * load(dual, (i, 0))
        for k in range(i + 1, p):
            value -= load(factor, (k * p + i, 0)) * load(dual, (k, 0))
        store(dual, (i, 0), value)
    return product


@jit(inner=True)
def _quadratic_form(squared: Moments, basis: Basis, at: int, dual: Floats) -> tuple[Lanes, Lanes]:
    """The variance of the fit, and the size below which cancellation has spoiled it."""
    terms, variance, noise = basis.terms, splat(0.0), splat(0.0)
    for i in range(len(terms)):
        own = load(dual, (i, 0))
        for j in range(i):
            moment = load(squared.sums, (basis.products[terms[i], terms[j]], at))
            variance += 2.0 * own * load(dual, (j, 0)) * moment
        moment = load(squared.sums, (basis.products[terms[i], terms[i]], at))
        floor = load(squared.floors, (basis.degrees[terms[i]], at))
        variance += own * own * moment
        noise += own * own * (0.1 * _PIVOT_SHARE * moment + floor)
    return variance, noise
