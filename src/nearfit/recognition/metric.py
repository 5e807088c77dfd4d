"""The linear metric that the classifier learns from the labels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.recognition.subspace import Coordinates, principal_axes
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.products import cross_product, product


class Metric(NamedTuple):
    """A map to a space where classes are tight and far apart."""

    matrix: Floats
    outside_weight: float
    """What becomes of a squared distance of one in a direction that leaves the subspace."""

    def apply(self, rows: Coordinates) -> Coordinates:
        return Coordinates(product(rows.inside, self.matrix), self.outside_weight * rows.outside)


class Scatter:
    """How rows vary within their classes and between them. It yields a metric for any settings."""

    def __init__(self, rows: Floats, labels: Ints) -> None:
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        layout = 1 / sizes[codes], codes, np.arange(len(codes) + 1)
        averaging = sparse.csc_array(layout, (len(sizes), len(codes)))
        means = averaging @ rows
        variances, self._axes = np.linalg.eigh(cross_product(rows - means[codes]))
        self._variances = np.maximum(variances, 0)
        self._means = (means - means.mean(axis=0)) @ self._axes

    def metric(self, shrinkage: float, stretch: float) -> Metric:
        """Damp the directions in which a class varies, then `stretch` those between class means.

        Directions with less than `shrinkage` times a typical variance are left alone: few rows
        cannot measure them, and they still tell neighbours apart. So a small shrinkage whitens, and
        a large one keeps Euclidean distance.
        """
        damping = np.ones(len(self._variances))
        if self._variances.any():
            shares = self._variances / self._variances.sum()
            typical_share = shares @ shares
            damping = 1 / np.sqrt(1 + shares / (shrinkage * typical_share))
        between = principal_axes(self._means * damping)
        damped = self._axes * damping
        matrix = damped + (stretch - 1) * (damped @ between) @ between.T
        # Classes vary less outside the subspace than along any of its axes.
        return Metric(matrix, outside_weight=float(damping.max() ** 2))
