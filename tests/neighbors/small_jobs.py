"""Jobs that reach every compiled function of the searches. See runtime/test_small_jobs.py."""

from unittest.mock import patch

import numpy as np
from scipy import sparse

from nearfit.neighbors import distinct
from nearfit.neighbors.backends import products
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.patches import reconstruction_weights
from nearfit.neighbors.ranks import Ranker
from nearfit.neighbors.repair import drop_short_circuits
from nearfit.neighbors.search import Search, attach
from nearfit.neighbors.select import order_statistics


def run(random):
    narrow = np.c_[random.integers(0, 9, 45), random.random((45, 2))]
    wide = narrow @ random.random((3, 35))
    thin = sparse.csr_array(np.pad(narrow, [(0, 0), (0, 30)]))
    for X, metric in [
        (narrow, "euclidean"),
        (narrow, "manhattan"),
        (wide, "euclidean"),
        (thin, "euclidean"),
        (thin, "manhattan"),
    ]:
        search = Search.of(X, Metric(metric))
        indices, distances = search.table(5)
        yield from (indices, distances)
        yield reconstruction_weights(search.space.grams(search.space.rows[:9], indices[:9]), 1e-3)
    with patch.multiple(
        products, _FEWEST_ROWS_TO_PROJECT=0, _FEWEST_QUERIES_TO_PROJECT=0, _FEWEST_VALUES_SAVED=0
    ):
        yield Search.of(np.pad(wide, [(0, 0), (0, 1)]).repeat(9, axis=1)).table(1)[1]
    with patch.multiple(distinct, _FEWEST_ROWS_FOR_BUCKETS=0, _SAMPLES_PER_BUCKET=2):
        yield distinct.sort_rows(narrow.repeat(3, axis=0)).groups
    search = Search.of(narrow)
    links = attach(search.space, narrow[:4] + 0.3, 9, None)
    yield drop_short_circuits(links, search.nearest(2)).heads
    yield Ranker(narrow, Metric(), np.arange(5)).ranks(random.integers(5, 45, (5, 3)))
    yield order_statistics(np.exp(30 * narrow[:, 1]), 1, np.array([0, 20, 44]))
