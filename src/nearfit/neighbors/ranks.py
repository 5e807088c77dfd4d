"""Where given rows stand among all of a row's neighbours, for trustworthiness and continuity."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from nearfit.neighbors.backends.bounds import Origin
from nearfit.neighbors.backends.general import without_openmp
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.precomputed import PrecomputedSpace
from nearfit.neighbors.space import FeatureSpace, Space
from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import LANES, aligned, any_less, load, store, total, where_less
from nearfit.runtime.messages import InputError
from nearfit.runtime.products import squared_norms
from nearfit.runtime.threads import blocks, map_blocks

# Direct distances should stay in cache, while a matrix product needs many rows to be efficient.
_VALUES_PER_BLOCK, _VALUES_PER_PRODUCT, _ROWS_PER_PRODUCT = 500_000, 16_000_000, 320
_MAX_DIRECT_COLUMNS = 8
# Distances this close to each other are tied.
_TIE = 1e-9


class Ranker:
    """Neighbours and ranks for some `queried` rows of X. Copies count as separate rows."""

    def __init__(self, X: Rows, metric: Metric, queried: Ints) -> None:
        self._queried = queried
        self._space: Space
        self._products: _Products | None = None
        if metric.name != "precomputed":
            self._space = space = FeatureSpace.of(X, metric)
            self._points = space.rows if space.coordinates is None else space.coordinates
            is_wide = self._points.shape[1] > _MAX_DIRECT_COLUMNS
            if is_wide and (metric.is_euclidean or metric.is_straightened):
                self._products = _Products(self._points)
        elif sparse.issparse(X) or X.shape[0] != X.shape[1]:
            raise InputError("Ranks need every distance. Give a full, square matrix of them.")
        else:
            self._space = PrecomputedSpace(X, np.arange(len(X)))

    def neighbors(self, k: int) -> Ints:
        """Each queried row's `k` nearest other rows."""
        found = self._space.nearest(self._space.rows[self._queried], k + 1)[0]
        is_own = found == self._queried[:, None]
        is_own[~is_own.any(axis=1), -1] = True
        return found[~is_own].reshape(-1, k)

    def ranks(self, others: Ints) -> Ints:
        """For each queried row's `others`, one more than the number of rows that are closer."""
        space, ranks = self._space, np.ones(others.shape, dtype=np.int64)
        is_wide = isinstance(space, FeatureSpace) and space.rows.shape[1] > _MAX_DIRECT_COLUMNS

        def rank(part: slice) -> None:
            rows = self._queried[part]
            distances = self._distances(rows, others[part])
            limits = np.take_along_axis(distances, others[part], axis=1) * (1 - _TIE)
            distances[np.arange(len(rows)), rows] = np.inf
            _count_closer(distances, limits, limits.max(axis=1), ranks[part])

        size = _VALUES_PER_BLOCK // len(space)
        if is_wide:
            size = min(_VALUES_PER_PRODUCT // len(space), _ROWS_PER_PRODUCT)
        map_blocks(rank, blocks(len(others), size), "Scoring")
        return ranks

    def _distances(self, rows: Ints, others: Ints) -> Floats:
        """Any increasing function of the distances from `rows` to all rows."""
        space = self._space
        if not isinstance(space, FeatureSpace):
            return space.rows[rows]
        if self._products is not None:
            return self._products.squared_distances(rows, others)
        metric = space.fitted_metric
        if metric.is_euclidean or metric.is_straightened:
            return cdist(self._points[rows], self._points, "sqeuclidean")
        from sklearn.metrics import pairwise_distances

        with without_openmp():
            found = pairwise_distances(
                space.rows[rows], space.rows, metric.name, **(metric.parameters or {})
            )
        return np.ascontiguousarray(np.where(np.isnan(found), np.inf, found))


class _Products:
    """Squared distances between wide rows, as ``|q|**2 - 2 q.x + |x|**2``."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._is_sparse = rows, sparse.issparse(rows)
        if self._is_sparse:
            self._offsets, self._columns = rows, rows.T.tocsr()
            self._norms = rows.power(2).sum(axis=1)
        else:
            # Centred rows have smaller norms, and so lose fewer digits.
            origin = Origin.of(rows)
            self._offsets = rows.take(origin.varying, axis=1)
            self._offsets -= origin.center[origin.varying]
            self._columns = self._offsets.T
            self._norms = squared_norms(self._offsets)

    def squared_distances(self, which: Ints, others: Ints) -> Floats:
        """From the rows `which` to all, exact enough to rank each one's `others`."""
        products = self._offsets[which] @ self._columns
        squared = products.toarray() if self._is_sparse else products
        squared *= -2
        squared += self._norms
        squared += self._norms[which, None]
        if not self._is_sparse:
            smallest = np.take_along_axis(squared, others, axis=1).min(axis=1)
            rounding = 2 * (self._rows.shape[1] + 8) * np.finfo(float).eps * self._norms[which]
            is_blurred = rounding > _TIE * smallest
            squared[is_blurred] = cdist(self._rows[which[is_blurred]], self._rows, "sqeuclidean")
        return squared


@jit
def _count_closer(distances: Floats, limits: Floats, largest: Floats, ranks: Ints) -> None:
    whole = distances.shape[1] // LANES * LANES
    counts = aligned(limits.shape[1], LANES)
    for row in range(len(limits)):
        for i in range(len(counts)):
            store(counts, (i, 0), 0.0)
        for start in range(0, whole, LANES):
            values = load(distances, (row, start))
            if any_less(values, largest[row]):
                for i in range(len(counts)):
                    closer = where_less(values, limits[row, i], 1.0, 0.0)
                    store(counts, (i, 0), load(counts, (i, 0)) + closer)
        for i in range(len(counts)):
            ranks[row, i] += int(total(load(counts, (i, 0))))
            for j in range(whole, distances.shape[1]):
                ranks[row, i] += 1 if distances[row, j] < limits[row, i] else 0
