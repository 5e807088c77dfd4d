"""The terms of the local polynomial, and the monomials whose weighted sums determine it.

A fit builds its basis once, and every engine reads it.
"""

import math
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Floats, Ints, evenly_spaced
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import load, store
from nearfit.runtime.messages import InputError, Setting

MAX_TERMS = 1000
DEPENDENT = 1e-9
"""A term adds nothing when the earlier ones explain all but this share of it."""
_CLEARLY_INDEPENDENT, _LOCAL_SAMPLES = 1e-4, 16


class Basis(NamedTuple):
    """Monomials up to twice the degree, lowest first. Each is an earlier one times an axis."""

    parents: Ints
    axes: Ints
    degrees: Ints
    """The degree of each monomial up to the polynomial's degree."""
    products: Ints
    """Which monomial is the product of two of those."""
    terms: Ints
    """The ones that the polynomial uses. The constant, 0, is missing without an intercept."""

    @property
    def degree(self) -> int:
        return int(self.degrees[-1])

    @property
    def has_intercept(self) -> bool:
        return bool(self.terms[0] == 0)


def make_basis(points: Floats, degree: int, *, intercept: bool = True) -> Basis:
    """The basis of the given degree, without the terms that distinct `points` cannot tell apart."""
    n, n_axes = points.shape
    n_terms = check_terms(n_axes, degree)
    if n_axes == 1 and intercept:
        return full_basis(1, min(degree, n - 1))
    basis = full_basis(n_axes, degree)
    wanted = basis.terms if intercept else basis.terms[1:]
    terms = _independent_terms(
        basis, wanted, points[evenly_spaced(n, 4 * n_terms + 200)], DEPENDENT
    )
    if len(terms) < len(wanted):
        terms = _independent_terms(basis, wanted, points, DEPENDENT)
    # Tight clusters far apart can hide a term that each of them needs.
    run_length = 8 * n_terms
    for run in evenly_spaced(n // run_length, _LOCAL_SAMPLES):
        if intercept and len(terms) < len(wanted):
            near = points[run * run_length : (run + 1) * run_length]
            terms = np.union1d(terms, _independent_terms(basis, wanted, near, _CLEARLY_INDEPENDENT))
    return basis._replace(terms=terms if len(terms) else wanted[:1])


def check_terms(n_axes: int, degree: int, n_polynomials: int = 1) -> int:
    """The number of terms of a local model, unless that is too many."""
    n_terms = math.comb(n_axes + degree, degree) * n_polynomials
    if n_terms > MAX_TERMS:
        raise InputError(
            f"A local model of degree {degree} in these predictors has {n_terms:,} terms, and the "
            f"limit is {MAX_TERMS:,}. Lower ",
            Setting("degree"),
            " or use fewer predictors.",
        )
    return n_terms


@lru_cache(maxsize=16)
def full_basis(n_axes: int, degree: int) -> Basis:
    """The basis with every term."""
    monomials = [
        axes
        for size in range(2 * degree + 1)
        for axes in combinations_with_replacement(range(n_axes), size)
    ]
    position = {axes: i for i, axes in enumerate(monomials)}
    low = monomials[: math.comb(n_axes + degree, degree)]
    return Basis(
        parents=np.array([position[axes[:-1]] for axes in monomials]),
        axes=np.array([axes[-1] if axes else 0 for axes in monomials]),
        degrees=np.array([len(axes) for axes in low]),
        products=np.array([[position[tuple(sorted(a + b))] for b in low] for a in low]),
        terms=np.arange(len(low)),
    )


def _independent_terms(basis: Basis, wanted: Ints, points: Floats, share: float) -> Ints:
    """Gram-Schmidt on a design whose rows have equal size, so that far rows hide nothing."""
    if wanted[0] == 0:
        points = points - np.sort(points, axis=0)[len(points) // 2]
    sizes = [np.median(column[column > 0]) if column.any() else 1 for column in np.abs(points.T)]
    design = np.ones((len(basis.degrees), len(points)))
    for i in range(1, len(design)):
        design[i] = design[basis.parents[i]] * points[:, basis.axes[i]] / sizes[basis.axes[i]]
    design /= np.abs(design).max(axis=0)
    kept: list[int] = []
    for term in wanted:
        earlier, rest = design[: len(kept)], design[term]
        for _ in range(2):
            rest = rest - (earlier @ rest) @ earlier
        if np.linalg.norm(rest) > share * np.linalg.norm(design[term]):
            design[len(kept)] = rest / np.linalg.norm(rest)
            kept.append(term)
    return np.array(kept, dtype=np.int64)


@jit(inner=True, inline=True)
def fill_targets(basis: Basis, offsets: Floats, at: int, targets: Floats) -> None:
    """Evaluate the monomials at eight queries into ``targets[0]``, and any slopes after that."""
    for target in range(len(targets)):
        store(targets, (target, 0, 0), 1.0 if target == 0 else 0.0)
        for i in range(1, len(basis.degrees)):
            parent, axis = basis.parents[i], basis.axes[i]
            value = load(targets, (target, parent, 0)) * load(offsets, (axis, at))
            if target == axis + 1:
                value += load(targets, (0, parent, 0))
            store(targets, (target, i, 0), value)
