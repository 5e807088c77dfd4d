"""Reduce wide rows to their leading principal subspace, where neighbours are cheap to find."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfit.recognition.encoding import Encoding
from nearfit.runtime.arrays import Floats, Ints, Rows, evenly_spaced
from nearfit.runtime.products import cross_product, product, row_blocks, squared_norms
from nearfit.runtime.threads import map_blocks

N_LEADING_AXES = 160
_MOST_EXACT_AXES = 300
# More rows than this barely improve the leading axes.
_MOST_ROWS, _MOST_SPARSE_ROWS = 4000, 20_000
_NEGLIGIBLE_VARIANCE = 1e-12


class Coordinates(NamedTuple):
    """Rows in a subspace."""

    inside: Floats
    outside: Floats
    """Each row's squared distance from the subspace."""

    def put(self, where: Ints | slice, part: "Coordinates") -> None:
        self.inside[where] = part.inside
        self.outside[where] = part.outside


class Subspace(NamedTuple):
    """An encoding, and the part of its feature space in which the training rows mostly lie."""

    encoding: Encoding
    center: Floats
    basis: Floats
    """An axis in each column. They are orthonormal, except in a model of format version 1."""

    def locate(self, rows: Rows) -> Coordinates:
        """Where some rows lie. Their features are made a block at a time, to save memory."""
        n_rows = rows.shape[0]
        coordinates = Coordinates(np.empty((n_rows, self.basis.shape[1])), np.empty(n_rows))

        def locate_block(part: slice) -> None:
            features = self.encoding.apply(rows[part])
            if not sparse.issparse(features):
                features -= self.center
            coordinates.put(part, self.project(features))

        map_blocks(locate_block, row_blocks(n_rows), "Projecting")
        return coordinates

    def project(self, features: Rows) -> Coordinates:
        """Where some features lie. Dense ones must be centred, and sparse ones must not."""
        inside = features @ self.basis
        if sparse.issparse(features):
            inside -= self.center @ self.basis
            squared = (features * features).sum(axis=1) - 2 * (features @ self.center)
            squared += self.center @ self.center
        else:
            squared = squared_norms(features)
        if self.basis.shape[0] == self.basis.shape[1]:
            return Coordinates(inside, np.zeros(len(inside)))
        return Coordinates(inside, np.maximum(squared - squared_norms(inside), 0))


class Reduction(NamedTuple):
    """A subspace, and where some rows lie in it."""

    subspace: Subspace
    coordinates: Coordinates


def is_lossless(encoding: Encoding, n_rows: int) -> bool:
    """Whether the subspace of this many rows will hold them all exactly."""
    return min(encoding.n_features, n_rows) <= _MOST_EXACT_AXES


def fit_subspace(
    encoding: Encoding, rows: Rows, *, fitted_on: Ints | None = None, n_axes: int = N_LEADING_AXES
) -> Reduction:
    """The subspace of the rows, or of those that it is `fitted_on`, and where all of them lie.

    It is the whole of a narrow feature space, the span of few rows, or else about the leading
    `n_axes`.
    """
    n_rows, is_sparse = rows.shape[0], sparse.issparse(rows)
    chosen = np.arange(n_rows) if fitted_on is None else fitted_on
    chosen = chosen[evenly_spaced(len(chosen), _MOST_SPARSE_ROWS if is_sparse else _MOST_ROWS)]
    if is_sparse:
        features = encoding.apply(rows[chosen])
        center = features.mean(axis=0)
    else:
        features, center = centered_features(encoding, rows, chosen)
    basis: Floats
    if encoding.n_features <= min(_MOST_EXACT_AXES, len(chosen)):
        basis = np.eye(encoding.n_features)
    else:
        basis = _leading_basis(features, len(chosen) if is_lossless(encoding, n_rows) else n_axes)
    subspace = Subspace(encoding, center, basis)

    coordinates = Coordinates(np.empty((n_rows, basis.shape[1])), np.empty(n_rows))
    others = np.delete(np.arange(n_rows), chosen)

    def place_chosen(part: slice) -> None:
        coordinates.put(chosen[part], subspace.project(features[part]))

    def place_others(part: slice) -> None:
        coordinates.put(others[part], subspace.locate(rows[others[part]]))

    map_blocks(place_chosen, row_blocks(len(chosen)), "Projecting")
    map_blocks(place_others, row_blocks(len(others)), "Projecting")
    return Reduction(subspace, coordinates)


def principal_axes(centered: Floats) -> Floats:
    """An orthonormal basis, a column each, of the directions that the rows span, largest first."""
    if centered.shape[1] <= len(centered):
        return singular_pairs(centered)[1]
    lengths, weights = singular_pairs(centered.T)
    return product(centered.T, weights / lengths)


def singular_pairs(tall: Floats) -> tuple[Floats, Floats]:
    """The singular values that are not negligible, largest first, and their right vectors."""
    squares, vectors = np.linalg.eigh(cross_product(tall))
    kept = np.flatnonzero(squares > _NEGLIGIBLE_VARIANCE * squares[-1])[::-1]
    return np.sqrt(squares[kept]), vectors[:, kept]


def centered_features(encoding: Encoding, rows: Floats, chosen: Ints) -> tuple[Floats, Floats]:
    """The features of the chosen dense rows less their mean, and that mean."""
    features, parts = np.empty((len(chosen), encoding.n_features)), row_blocks(len(chosen))

    def encode(part: slice) -> Floats:
        features[part] = encoding.apply(rows[chosen[part]])
        return features[part].sum(axis=0)

    center = np.sum(map_blocks(encode, parts, "Encoding"), axis=0) / len(chosen)
    map_blocks(lambda part: np.subtract(features[part], center, features[part]), parts, "Centring")
    return features, center


def _leading_basis(features: Rows, n_axes: int) -> Floats:
    """An orthonormal basis of the centred rows' span, or of about its leading `n_axes`.

    The latter is one round of randomised subspace iteration. Each axis combines the rows with
    weights that sum to zero, which centres sparse rows without making them dense.
    """
    n_rows, n_features = features.shape
    transposed = features.T.tocsr() if sparse.issparse(features) else features.T

    def combine(weights: Floats) -> Floats:
        return product(transposed, weights - weights.mean(axis=0))

    if n_rows <= n_axes:
        spanning = combine(np.eye(n_rows)) if sparse.issparse(features) else transposed
    else:
        start = combine(np.random.default_rng(0).standard_normal((n_rows, n_axes)))
        # Without orthonormal axes here, one wide column would swamp the others' digits.
        scores = product(features, principal_axes(start.T) if start.any() else start)
        spanning = combine(principal_axes((scores - scores.mean(axis=0)).T))
    # Rows that are all equal span nothing.
    return principal_axes(spanning.T) if spanning.any() else np.eye(n_features, 1)
