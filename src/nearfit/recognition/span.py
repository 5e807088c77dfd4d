"""Stand in for a few very wide rows with their coordinates in their own span.

These keep every distance between the rows, in fewer columns than there are rows. So folds and
variants can be tried on them, and only the subspace that is finally wanted is made at full width.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfit.recognition.encoding import Encoding
from nearfit.recognition.subspace import Subspace, centered_features, singular_pairs
from nearfit.runtime.arrays import Floats, Rows
from nearfit.runtime.products import product

# The span costs the cube of the rows, which pays only up to these limits.
_MOST_ROWS, _FEWEST_FEATURES_PER_ROW = 1500, 4


class Span(NamedTuple):
    """Some rows' features, and the same rows as coordinates."""

    encoding: Encoding
    center: Floats
    features: Floats
    """Less their `center`."""
    weights: Floats
    """Each column combines the rows of `features` into one axis."""
    coordinates: Floats

    @classmethod
    def of(cls, encoding: Encoding, rows: Rows) -> Self | None:
        """The span, or None where working on the rows themselves is cheaper."""
        n_rows = rows.shape[0]
        is_wide = encoding.n_features > _FEWEST_FEATURES_PER_ROW * n_rows
        if sparse.issparse(rows) or n_rows > _MOST_ROWS or not is_wide:
            return None
        features, center = centered_features(encoding, rows, np.arange(n_rows))
        lengths, vectors = singular_pairs(features.T)
        if len(lengths) == 0:
            return None
        coordinates = np.ascontiguousarray(vectors * lengths)
        return cls(encoding, center, features, vectors / lengths, coordinates)

    def widen(self, inner: Subspace) -> Subspace:
        """A subspace of the coordinates, as a subspace of the features."""
        center = self.center + (self.weights @ inner.center) @ self.features
        return Subspace(self.encoding, center, product(self.features.T, self.weights @ inner.basis))
