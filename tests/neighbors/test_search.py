import numpy as np
import pytest
import reference
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from nearfit.neighbors import distinct
from nearfit.neighbors.distinct import sort_rows
from nearfit.neighbors.graph import Edges, Graph
from nearfit.neighbors.patches import local_grams, reconstruction_weights
from nearfit.neighbors.repair import find_bridges, open_closed_groups
from nearfit.neighbors.search import Search
from nearfit.neighbors.space import FeatureSpace, Metric
from nearfit.regression.neighborhoods.distances import kth_distances
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.runtime.threads import threads

SHAPES = {
    "uniform": lambda r, d: r.random((300, d)),
    "skewed": lambda r, d: r.lognormal(0, 4, (300, d)),
    "offset": lambda r, d: r.random((300, d)) + 1e8,
    "tiny": lambda r, d: r.random((300, d)) * 1e-60,
    "ties": lambda r, d: 1.0 * r.integers(0, 3 if d > 3 else 40, (300, d)),
    "tight clusters far apart": lambda r, d: (
        r.normal(size=(300, d)) * 1e-4 + 1e4 * r.normal(size=(3, d)).repeat(100, 0)
    ),
    "clusters beyond double precision": lambda r, d: (
        r.normal(size=(300, d)) + 1e10 * (np.arange(300) % 2)[:, None]
    ),
}


@pytest.mark.parametrize("n_columns", [1, 3, 20, 100])
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbours_are_exact_and_ties_go_to_the_first_node(random, shape, n_columns):
    X = SHAPES[shape](random, n_columns)
    search = Search.of(X)
    np.testing.assert_array_equal(search.space.rows[search.nodes], X)
    indices, distances = search.table(7)
    expected = reference.neighbors(search.space.rows, 7)
    np.testing.assert_allclose(distances, expected[1], rtol=1e-13)
    if shape != "skewed":
        np.testing.assert_array_equal(indices, expected[0])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "metric", ["euclidean", "cosine", "correlation", "sqeuclidean", "cityblock"]
)
def test_every_back_end_keeps_the_same_contract(random, metric, form):
    X = random.random((230, 60)) * (random.random((230, 60)) < 0.2)
    space = FeatureSpace.of(form(X[:200]), Metric(metric))
    indices, distances = space.nearest(space.prepare(form(X[200:])), 5)
    expected = cdist(X[200:], X[:200], metric)
    np.testing.assert_array_equal(indices, np.argsort(expected)[:, :5])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :5], rtol=1e-10)


def test_a_radius_graph_has_exactly_the_pairs_within_it(random):
    search = Search.of(random.normal(size=(400, 2)))
    distances = cdist(search.space.rows, search.space.rows)
    np.testing.assert_allclose(
        search.within(0.9).matrix().toarray(), distances * (distances <= 0.9)
    )


def test_union_and_mutual_graphs_match_dense_ones(random, monkeypatch):
    monkeypatch.setattr("nearfit.neighbors.graph._FEWEST_NODES_PER_BLOCK", 40)
    graph = Search.of(random.random((300, 2))).nearest(5)
    dense = graph.matrix().toarray()
    np.testing.assert_array_equal(graph.union().matrix().toarray(), np.maximum(dense, dense.T))
    np.testing.assert_array_equal(graph.mutual().matrix().toarray(), np.minimum(dense, dense.T))


def test_graphs_cannot_be_changed(random):
    for array in Search.of(random.random((20, 2))).nearest(3).arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize("seed", range(20))
def test_kth_distances_match_sorting(seed):
    random = np.random.default_rng(seed)
    X = list(SHAPES.values())[seed % len(SHAPES)](random, 1 + seed % 3)
    sites, queries, k = Sites(X), Sites(X[:40] * 1.01), int(random.integers(1, 301))
    expected = np.sort(cdist(queries.points, X))[:, k - 1]
    np.testing.assert_allclose(kth_distances(sites, queries.points, k), expected, rtol=1e-12)


@pytest.mark.parametrize(("n", "n_values"), [(500, 3), (200_000, 3), (200_000, 5000)])
def test_rows_sort_as_numpy_sorts_them(random, n, n_values):
    X = 1.0 * random.integers(0, [n_values, 3, 3], (n, 3))
    distinct, groups = np.unique(X, axis=0, return_inverse=True)
    np.testing.assert_array_equal(X[sort_rows(X).firsts], distinct)
    np.testing.assert_array_equal(sort_rows(X).groups, groups.ravel())


@pytest.mark.parametrize(("k", "n_columns"), [(1, 2), (5, 3), (12, 3), (9, 37)])
def test_weights_match_the_plain_solution(random, k, n_columns):
    X = random.random((43, n_columns))
    members = reference.neighbors(X, k)[0]
    expected = [reference.lle_weights(x, X[own], 1e-3) for x, own in zip(X, members, strict=True)]
    for rows in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(
            reconstruction_weights(local_grams(rows, rows, members), 1e-3), expected, atol=1e-10
        )


@pytest.mark.parametrize("n_columns", [2, 30])
@pytest.mark.parametrize("k", [1, 2])
def test_bridges_are_the_fewest_and_shortest(random, k, n_columns):
    search = Search.of(random.random((300, 2)) @ random.random((2, n_columns)))
    bridging = find_bridges(search.space, search.nearest(k))
    distances, pieces = cdist(search.space.rows, search.space.rows), bridging.pieces
    gaps = [
        [distances[np.ix_(pieces == a, pieces == b)].min() for a in set(pieces)]
        for b in set(pieces)
    ]
    assert bridging.n_pieces > 5
    np.testing.assert_allclose(
        np.sort(bridging.bridges.lengths), np.sort(minimum_spanning_tree(gaps).data)
    )


def test_one_closed_group_is_left(random):
    tight = np.vstack([random.normal(size=(6, 2)) * 0.001 + at for at in (0.3, 0.7)])
    graph = Search.of(np.vstack([random.random((200, 2)), tight])).nearest(5)
    opened, n_opened = open_closed_groups(graph)

    def null_vectors(graph):
        walk = graph.matrix(np.repeat(1 / graph.degrees, graph.degrees)).toarray()
        return len(graph) - np.linalg.matrix_rank(np.eye(len(graph)) - walk)

    assert null_vectors(graph) > 1
    assert null_vectors(opened) == 1
    assert n_opened >= null_vectors(graph) - 1


@pytest.mark.parametrize("n_columns", [1, 4])
@pytest.mark.parametrize("n_levels", [1, 3, 1000])
def test_rows_sorted_in_buckets_are_in_lexicographic_order(
    random, monkeypatch, n_columns, n_levels
):
    monkeypatch.setattr(distinct, "_FEWEST_ROWS_FOR_BUCKETS", 0)
    monkeypatch.setattr(distinct, "_ROWS_PER_BLOCK", 700)
    rows = random.integers(0, [n_levels, 2, 9, 9], (3000, 4))[:, :n_columns].astype(float)
    with threads(3):
        found = distinct.sort_rows(rows)
    expected, groups = np.unique(rows, axis=0, return_inverse=True)
    np.testing.assert_array_equal(rows[found.firsts], expected)
    np.testing.assert_array_equal(found.groups, groups.ravel())


@pytest.mark.parametrize("share_kept", [0.0, 0.2, 0.4, 1.0])
def test_pieces_found_in_blocks_match_scipys(random, monkeypatch, share_kept):
    monkeypatch.setattr("nearfit.neighbors.graph._FEWEST_NODES_PER_BLOCK", 70)
    table = Search.of(random.random((900, 2))).table(4)
    is_kept = random.random((900, 4)) < share_kept
    with threads(3):
        graph = Graph.from_table(*table, is_kept)
        pieces = graph.pieces()
    np.testing.assert_array_equal(graph.heads, table[0][is_kept])
    np.testing.assert_array_equal(pieces, connected_components(graph.matrix(), directed=False)[1])


def test_graphs_combined_in_blocks_match_dense_matrices(random, monkeypatch):
    monkeypatch.setattr("nearfit.neighbors.graph._FEWEST_NODES_PER_BLOCK", 30)
    indices, distances = Search.of(random.random((200, 2))).table(6)
    graph = Graph.from_table(indices, random.random(distances.shape), random.random((200, 6)) < 0.7)
    dense = graph.matrix().toarray()
    np.testing.assert_array_equal(graph.union().matrix().toarray(), np.maximum(dense, dense.T))
    np.testing.assert_array_equal(graph.mutual().matrix().toarray(), np.minimum(dense, dense.T))
    # An edge that is listed from both its ends keeps its length.
    joined = graph.joined_by(Edges(np.array([0, 199]), np.array([199, 0]), np.array([2.0, 2.0])))
    dense[0, 199] = dense[199, 0] = 2
    np.testing.assert_array_equal(joined.matrix().toarray(), dense)
