"""Recognise a response that is a global polynomial, to within rounding."""

import math
from typing import Any

import numpy as np

from nearfit.regression.engines.basis import full_basis
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.runtime.arrays import Floats, evenly_spaced
from nearfit.runtime.threads import blocks

_MOST_TERMS = 300
_ROUNDING = 1e-11
_ROWS_PER_BLOCK = 10_000


def exact_degree(sites: Sites, y: Floats, highest: int) -> int | None:
    """The lowest degree that gives `y` exactly, if one up to `highest` does.

    Above a plane, a polynomial with as many terms as there are sites proves nothing.
    """
    n_sites, n_axes = sites.own_points.shape
    n_terms = [math.comb(n_axes + degree, degree) for degree in range(highest + 1)]
    degrees = [d for d in range(highest + 1) if d < 2 or n_terms[d] < min(n_sites, _MOST_TERMS)]
    # A few rows at the highest degree rule out nearly every response.
    if not _fits(sites, y, degrees[-1], 2 * n_terms[degrees[-1]] + 10):
        return None
    return next((degree for degree in degrees if _fits(sites, y, degree, len(y))), None)


def _fits(sites: Sites, y: Floats, degree: int, n_rows: int) -> bool:
    """Whether one polynomial passes through an even sample of the rows."""
    rows = evenly_spaced(len(y), n_rows)
    points = sites.own_points[np.searchsorted(sites.starts, rows, side="right") - 1]
    values, spreads = y[sites.order[rows]], np.ptp(points, axis=0)
    points = (points - points[len(points) // 2]) / np.where(spreads > 0, spreads, 1.0)
    basis = full_basis(points.shape[1], degree)
    triangle: Any = np.empty((0, len(basis.terms) + 1))
    for block in blocks(len(rows), _ROWS_PER_BLOCK):
        design = np.ones((block.stop - block.start, len(basis.terms) + 1))
        for term in basis.terms[1:]:
            design[:, term] = design[:, basis.parents[term]] * points[block, basis.axes[term]]
        design[:, -1] = values[block] - values[0]
        triangle = np.vstack([triangle, design])
        if len(triangle) > _ROWS_PER_BLOCK:
            triangle = np.linalg.qr(triangle, mode="r")
    design, rotated = triangle[:, :-1], triangle[:, -1]
    misfit = np.linalg.norm(rotated - design @ np.linalg.lstsq(design, rotated)[0])
    rounding = 8 * np.finfo(float).eps * np.linalg.norm(values)
    return bool(misfit <= _ROUNDING * np.linalg.norm(rotated) + rounding)
