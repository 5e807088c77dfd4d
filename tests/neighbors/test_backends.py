"""Every back end against all the distances, worked out one by one."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nearfit.neighbors.backends import choose_backend, kd_tree, products, tiles
from nearfit.neighbors.backends.general import GeneralIndex
from nearfit.neighbors.backends.inverted import InvertedIndex
from nearfit.neighbors.backends.kd_tree import TreeIndex
from nearfit.neighbors.backends.products import ProductIndex
from nearfit.neighbors.metrics import Metric
from nearfit.runtime.threads import threads


def assert_exact(index, rows, queries, k, metric="euclidean"):
    form = sparse.csr_array if sparse.issparse(index.rows) else np.asarray
    found, expected = index.query(form(queries), k), cdist(queries, rows, metric)
    np.testing.assert_allclose(found.distances, np.sort(expected)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(
        np.take_along_axis(expected, found.indices, axis=1), found.distances, rtol=1e-12
    )
    assert all(len(set(row)) == k for row in found.indices.tolist())
    return found.indices, expected


@pytest.mark.parametrize("k", [1, 9, 203])
@pytest.mark.parametrize(
    ("backend", "metric", "form", "n_columns"),
    [
        (TreeIndex, "euclidean", np.asarray, 5),
        (TreeIndex, "cityblock", np.asarray, 5),
        (TreeIndex, "cityblock", np.asarray, 70),
        (ProductIndex, "euclidean", np.asarray, 70),
        (InvertedIndex, "euclidean", sparse.csr_array, 70),
        (InvertedIndex, "cityblock", sparse.csr_array, 70),
        (GeneralIndex, "chebyshev", np.asarray, 70),
    ],
)
def test_whole_numbers_with_ties_and_empty_rows(
    random, monkeypatch, backend, metric, form, n_columns, k
):
    # Products then serve the smaller k, and all rows are measured for the largest.
    monkeypatch.setattr(products, "_FEWEST_VALUES_SAVED", 0)
    X = random.integers(-3, 4, (260, n_columns)) * (random.random((260, n_columns)) < 0.3) * 1.0
    X[[7, 250]] = 0
    assert choose_backend(form(X), Metric(metric)) is backend
    index = backend(form(X[:203]), Metric(metric))
    indices, distances = assert_exact(index, X[:203], X[190:], k, metric)
    if backend is not GeneralIndex:
        np.testing.assert_array_equal(indices, np.argsort(distances, kind="stable")[:, :k])


@pytest.fixture
def small_tiles(monkeypatch):
    """Lets 1,500 rows take the routes of many more."""
    monkeypatch.setattr(products, "_FEWEST_ROWS_TO_PROJECT", 0)
    monkeypatch.setattr(products, "_FEWEST_QUERIES_TO_PROJECT", 0)
    monkeypatch.setattr(products, "_FEWEST_VALUES_SAVED", 0)
    monkeypatch.setattr(tiles, "_FEWEST_PAIRS_PER_BLOCK", 0)
    monkeypatch.setattr(tiles, "_ROWS_PER_TILE", 256)
    monkeypatch.setattr(tiles, "_ROWS_PER_GROUPED_TILE", 64)
    monkeypatch.setattr(tiles, "_QUERIES_PER_BLOCK", 40)


def sheet_in_noise(random, noise):
    X = random.normal(size=(1500, 3)) @ random.normal(size=(3, 90))
    return X + noise * random.normal(size=X.shape)


WIDE = {
    "flat": lambda r: sheet_in_noise(r, 0),
    "noisy": lambda r: sheet_in_noise(r, 0.05),
    "offset": lambda r: sheet_in_noise(r, 0.01) + 1e8,
    "whole numbers": lambda r: sheet_in_noise(r, 0).round(),
    "tiny": lambda r: sheet_in_noise(r, 0.01) * 1e-80,
}


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("shape", WIDE)
def test_projected_search_is_exact(random, shape):
    X = WIDE[shape](random)
    index = ProductIndex(X, Metric())
    with threads(3):
        assert_exact(index, X, X, 6)
        assert index._projected is not None
        spread = X.std() if shape != "offset" else 1
        for step in (0.1, 30, 1e25):
            assert_exact(index, X, X[:50] + step * spread * random.normal(size=(50, 90)), 6)


@pytest.mark.usefixtures("small_tiles")
def test_rows_that_fill_their_space_are_not_projected(random):
    X = random.normal(size=(1500, 90))
    index = ProductIndex(X, Metric())
    assert_exact(index, X, X, 6)
    assert index._projected is None


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("gap", [1e3, 1e6, 1e12])
def test_clusters_too_tight_for_a_precision_go_on_to_the_next(random, gap):
    X = sheet_in_noise(random, 0.3) + gap * random.normal(size=(2, 90)).repeat(750, axis=0)
    assert_exact(ProductIndex(X, Metric()), X, X, 6)


def test_sparse_rows_that_nearly_cancel(random):
    X = np.where(random.random((200, 80)) < 0.1, random.random((200, 80)), 0)
    X[:, 3] = 1e9
    for metric in ("euclidean", "cityblock"):
        assert_exact(InvertedIndex(sparse.csr_array(X), Metric(metric)), X, X, 5, metric)


def test_a_tree_built_on_many_threads_is_the_same(random):
    X = random.random((60_000, 3)).round(2)
    results = []
    for n_jobs in (1, 4):
        with threads(n_jobs):
            results.append(assert_exact(TreeIndex(X, Metric()), X, X[:30] + 0.001, 4)[0])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(("n_dimensions", "takes_products"), [(2, False), (16, True)])
def test_a_tree_hands_rows_that_fill_their_columns_to_products(
    random, monkeypatch, n_dimensions, takes_products
):
    monkeypatch.setattr(kd_tree, "_FEWEST_PAIRS_TO_TRY", 0)
    X = random.normal(size=(3000, n_dimensions)) @ random.normal(size=(n_dimensions, 16))
    index = TreeIndex(X, Metric())
    assert_exact(index, X, X[:200] + 0.01, 6)
    assert ("_products" in vars(index)) == takes_products
