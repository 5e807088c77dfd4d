"""A linear metric learned from labels."""

import numpy as np

from nearfit.runtime.arrays import Floats, Ints

# How much the directions between the class means are stretched.
_STRETCH = 2.5
_EMPTY = 1e-12


def principal_axes(centered: Floats) -> Floats:
    """An orthonormal basis, a column each, of the directions that the rows span, largest first."""
    is_wide = centered.shape[1] > len(centered)
    values, vectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    kept = np.flatnonzero(values > _EMPTY * values[-1])[::-1]
    return centered.T @ (vectors[:, kept] / np.sqrt(values[kept])) if is_wide else vectors[:, kept]


class Scatter:
    """How rows vary within their classes and between them."""

    def __init__(self, rows: Floats, labels: Ints) -> None:
        classes, codes = np.unique(labels, return_inverse=True)
        means = np.array([rows[codes == code].mean(axis=0) for code in range(len(classes))])
        within = rows - means[codes]
        self._variances, self._axes = np.linalg.eigh(within.T @ within)
        self._means = (means - means.mean(axis=0)) @ self._axes

    def metric(self, shrinkage: float) -> Floats:
        """The matrix that takes rows to a space where classes are tight and far apart.

        It damps the directions in which a class varies, then stretches those that separate the
        class means. Directions with less than `shrinkage` times a typical variance are left alone:
        few rows cannot measure them, and they still tell neighbours apart.
        """
        variances = np.maximum(self._variances, 0)
        shares = variances / (variances.sum() or 1)
        damping = 1 / np.sqrt(1 + shares / (shrinkage * (shares @ shares or 1)))
        between = principal_axes(self._means * damping)
        damped = self._axes * damping
        return damped + (_STRETCH - 1) * (damped @ between) @ between.T
