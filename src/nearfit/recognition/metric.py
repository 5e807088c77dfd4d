"""The metric of the classifier: features for pixels, and a linear map learned from labels."""

import numpy as np

from nearfit.runtime.arrays import Floats, Ints

# How much the directions between the class means are stretched.
_STRETCH = 2.0
_EMPTY = 1e-12
_WIDEST_SPREAD = 3.0
_FEWEST_INTENSITIES, _SIMILAR = 32, 0.3
# Spreads the dark values, where images hold much of their detail.
_GAMMA = 0.7


def look_like_intensities(rows: Floats) -> bool:
    """Whether there are many columns, none negative, that mostly reach a similar maximum."""
    highest = rows.max(axis=0)
    is_shared = np.median(highest) > _SIMILAR * highest.max()
    return bool(len(highest) >= _FEWEST_INTENSITIES and is_shared and rows.min() >= 0)


def expand_intensities(shares: Floats) -> Floats:
    """Three features for each brightness from 0 to 1.

    They begin the cosine series under which squared distance equals absolute difference. So a
    pixel that an edge or a shadow has changed completely counts for less than it would squared.
    """
    first = np.cos(np.pi * np.clip(shares, 0, 1) ** _GAMMA)
    second = 2 * first**2 - 1
    return np.hstack([first, second / 2, first * (2 * second - 1) / 3])


def oversized_units(rows: Floats) -> Floats:
    """What to divide each column by, so that none drowns the rest merely by its unit."""
    spreads = rows.std(axis=0) * (np.ptp(rows, axis=0) > 0)
    typical = np.quantile(spreads[spreads > 0], 0.5, method="lower") if spreads.any() else 1.0
    return np.maximum(spreads / (_WIDEST_SPREAD * typical), 1.0)


def principal_axes(centered: Floats, most: int | None = None) -> Floats:
    """An orthonormal basis, a column each, of the directions that the rows span, largest first."""
    is_wide = centered.shape[1] > len(centered)
    values, vectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    kept = np.flatnonzero(values > _EMPTY * values[-1])[::-1][:most]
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
