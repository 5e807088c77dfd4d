"""Search by a k-d tree: for dense rows with few columns, and for the Manhattan metric.

With many columns a tree rules out little, and Euclidean rows go to `ProductIndex` instead. The
Manhattan metric has no matrix product, so there the tree's eight queries at a time are still best.
Between nine and 24 columns it depends on the rows' own dimension, so a large search first tries a
few queries.
"""

from functools import cached_property

import numpy as np

from nearfit.neighbors.backends.base import Index, Neighbors
from nearfit.neighbors.backends.products import ProductIndex
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.tree import LEAF_SIZE, Tree, build_tree
from nearfit.neighbors.tree_search import search_tree
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced

_FEWEST_AXES_TO_FILL, _FEWEST_PAIRS_TO_TRY = 9, 10_000_000
_TRIED_QUERIES, _TRIED_LEAVES = 16, 250
# A tree is slower than products once a query has this share of the leaves in its reach.
_MOST_IN_REACH = 0.06


class TreeIndex(Index):
    """Give `tree` if the rows are already in its order. A tie goes to the earlier row."""

    def __init__(self, rows: Floats, metric: Metric, tree: Tree | None = None) -> None:
        super().__init__(rows, metric)
        self._is_in_order = tree is not None
        self._labels: Ints
        self._tree, self._labels = (
            build_tree(rows) if tree is None else (tree, np.arange(len(rows)))
        )

    def query(self, queries: Floats, k: int) -> Neighbors:
        is_large = len(queries) * len(self.rows) >= _FEWEST_PAIRS_TO_TRY
        may_fill = self.rows.shape[1] >= _FEWEST_AXES_TO_FILL and not self.metric.is_manhattan
        if is_large and may_fill and self._share_in_reach(queries, k) > _MOST_IN_REACH:
            return self._products.query(queries, k)
        return self._in_metric(self._search(queries, k))

    @cached_property
    def _products(self) -> ProductIndex:
        return ProductIndex(self.rows, self.metric)

    def _share_in_reach(self, queries: Floats, k: int) -> float:
        """The share of the leaves that lie within a typical query's k-th distance."""
        tried = queries[evenly_spaced(len(queries), _TRIED_QUERIES)]
        sizes = self._tree.spans[:, 1] - self._tree.spans[:, 0]
        leaves = np.flatnonzero((sizes > 0) & (sizes <= LEAF_SIZE))
        boxes = self._tree.boxes[leaves[evenly_spaced(len(leaves), _TRIED_LEAVES)], :, None]
        gaps = np.maximum(np.maximum(boxes[:, 0] - tried, tried - boxes[:, 1]), 0)
        return float(np.mean((gaps**2).sum(axis=2) <= self._search(tried, k).distances[:, -1]))

    def _search(self, queries: Floats, k: int) -> Neighbors:
        found = Neighbors.unfilled(len(queries), k)
        search_tree(
            self._tree,
            self._labels,
            queries,
            found.indices,
            found.distances,
            in_order=self._is_in_order and queries is self.rows,
            is_manhattan=self.metric.is_manhattan,
        )
        return found
