"""Search by matrix products: for dense Euclidean rows with too many columns for a tree.

A product of a block of queries with a tile of rows bounds all their distances from below, and only
the rows that the bounds cannot rule out are measured. The cheapest bounds are tried first: on a few
principal axes, if a sample shows that they pay, and then on all columns in single precision. A
query that has had to measure too many rows starts again with the next, and last in double.
"""

from functools import cached_property

import numpy as np

from nearfit.neighbors.backends.base import Index, Neighbors
from nearfit.neighbors.backends.bounds import Bounds, Origin, principal_axes
from nearfit.neighbors.backends.tiles import TiledRows, measure_all
from nearfit.neighbors.metrics import Metric
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced
from nearfit.runtime.products import squared_norms
from nearfit.runtime.threads import blocks, map_blocks

# With the two further coordinates, these fill the product's registers.
_AXIS_COUNTS = (6, 14, 30, 46, 62, 78, 94, 126)
_FEWEST_ROWS_TO_PROJECT, _FEWEST_QUERIES_TO_PROJECT = 4000, 3000
_SAMPLED_QUERIES, _MOST_SAMPLED_ROWS = 48, 16_000
# In multiply-adds of the product: the cost of a column of a measured row, and of testing a bound.
_MEASURING_COST, _BOUND_COST = 24, 10
# Setting up a product takes about as long as measuring this many values.
_FEWEST_VALUES_SAVED = 3_000_000


class ProductIndex(Index):
    """A tie goes to the earlier row."""

    def __init__(self, rows: Floats, metric: Metric) -> None:
        super().__init__(rows, metric)
        self._projected: TiledRows | None = None
        self._has_tried_projecting = False

    def query(self, queries: Floats, k: int) -> Neighbors:
        n_rows, found = len(self.rows), Neighbors.unfilled(len(queries), k)
        # Bounds seldom leave fewer than 2k rows to measure.
        if len(queries) * (n_rows - 2 * k) * self.rows.shape[1] < _FEWEST_VALUES_SAVED:
            measure_all(self.rows, queries, found)
            return self._in_metric(found)
        pending: Ints = np.arange(len(queries))
        is_large = n_rows >= _FEWEST_ROWS_TO_PROJECT and len(queries) >= _FEWEST_QUERIES_TO_PROJECT
        if is_large and not self._has_tried_projecting:
            self._try_projecting(k)
        if len(pending) and self._projected is not None:
            pending = self._projected.search(queries, pending, found, n_rows // 12 + 8 * k)
        if len(pending):
            pending = self._single.search(queries, pending, found, n_rows // 32 + 16 * k + 64)
        if len(pending):
            self._double.search(queries, pending, found, allowance=n_rows)
        return self._in_metric(found)

    @cached_property
    def _origin(self) -> Origin:
        return Origin.of(self.rows)

    @cached_property
    def _single(self) -> TiledRows:
        return TiledRows(self.rows, Bounds(self._origin, np.float32))

    @cached_property
    def _double(self) -> TiledRows:
        return TiledRows(self.rows, Bounds(self._origin, np.float64))

    def _try_projecting(self, k: int) -> None:
        """The first large search decides for all. The choice changes the time, never the answer."""
        axes = _choose_axes(self.rows, self._origin, k)
        if axes is not None:
            self._projected = TiledRows(self.rows, Bounds(self._origin, np.float32, axes))
        self._has_tried_projecting = True


def _choose_axes(rows: Floats, origin: Origin, k: int) -> Floats | None:
    """The principal axes that make the search cheapest, or None if the whole product is cheaper.

    Among a sample of the rows, it counts those that each number of axes fails to rule out.
    """
    n_columns = len(origin.varying)
    counts = [count for count in _AXIS_COUNTS if 2 * count <= n_columns]
    if not counts or 8 * k > len(rows):
        return None
    axes = principal_axes(rows, origin, counts[-1])
    # About two of a row's k nearest should be in the sample.
    sampled = evenly_spaced(len(rows), min(len(rows) // min(max(k // 2, 1), 8), _MOST_SAMPLED_ROWS))
    asked = evenly_spaced(len(sampled), _SAMPLED_QUERIES)
    directions = np.hstack([axes, origin.offsets(rows[sampled[asked]]).T])
    norms, products = np.empty(len(sampled)), np.empty((len(sampled), directions.shape[1]))

    def project(part: slice) -> None:
        offsets = origin.offsets(rows[sampled[part]])
        norms[part], products[part] = squared_norms(offsets), offsets @ directions

    map_blocks(project, blocks(len(sampled), 256), "Searching")
    scores, with_asked = np.hsplit(products, [axes.shape[1]])
    sums, rank = norms[asked, None] + norms, max(1, round(k * len(sampled) / len(rows)))
    kth = np.partition(sums - 2 * with_asked.T, rank, axis=1)[:, rank, None]

    def cost(count: int) -> float:
        kept = scores[:, :count]
        left = np.sqrt(np.maximum(norms - squared_norms(kept), 0))
        short = np.column_stack([kept, left])
        n_measured = np.count_nonzero(sums - 2 * short[asked] @ short.T <= kth) - len(asked)
        return count + _BOUND_COST + _MEASURING_COST * rows.shape[1] * n_measured / sums.size

    least_cost, best_count = min(zip(map_blocks(cost, counts, "Searching"), counts, strict=True))
    is_clear_gain = least_cost < 0.7 * (n_columns + _BOUND_COST)
    return np.ascontiguousarray(axes[:, :best_count]) if is_clear_gain else None
