import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

from nearfit.linalg.sparse_lu import (
    TooMuchFill,
    factorize,
    factors,
    fronts,
    minimum_degree,
    ordering,
)
from nearfit.linalg.sparse_lu.budget import Budget
from nearfit.linalg.sparse_lu.dense import TILE_ROWS
from nearfit.linalg.sparse_lu.factors import Factors
from nearfit.neighbors.search import Search
from nearfit.runtime import memory
from nearfit.runtime.threads import threads


@pytest.mark.parametrize("seed", range(40))
def test_solves_match_dense_ones(seed):
    random = np.random.default_rng(seed)
    n, n_columns = int(random.integers(2, 400)), int(random.choice([1, 2, 20]))
    graph = Search.of(random.random((n, n_columns))).nearest(min(n - 1, 1 + seed % 20))
    matrix = graph.matrix(random.normal(size=len(graph.heads))) + 9 * sparse.eye_array(n)
    found, vectors = Factors(matrix.tocsr()), random.normal(size=(1 + seed % 11, n))
    for transposed, dense in [(False, matrix.toarray()), (True, matrix.toarray().T)]:
        expected = np.linalg.solve(dense, vectors.T).T
        np.testing.assert_allclose(found.solve(vectors, transposed), expected, atol=1e-11)


def graph_matrix(random, n, n_columns, is_symmetric=False):
    graph = Search.of(random.random((n, n_columns))).nearest(8)
    matrix = graph.matrix(random.uniform(-1, 1, len(graph.heads)))
    return sparse.csr_array(
        (matrix + matrix.T if is_symmetric else matrix) + 9 * sparse.eye_array(n)
    )


@pytest.fixture
def small_parts(monkeypatch):
    """Lets 2,000 nodes take the routes of many more."""
    monkeypatch.setattr(ordering, "_NODES_PER_DOMAIN", 300)
    monkeypatch.setattr(minimum_degree, "_LISTED_PER_CALL", 500)
    monkeypatch.setattr(fronts, "_FEWEST_BRANCH_ENTRIES", 800)
    monkeypatch.setattr(factors, "_LARGE_FRONT", 40)
    monkeypatch.setattr(factors, "_FLOPS_TO_SHARE", 2000)
    monkeypatch.setattr(factors, "_VALUES_PER_SHARE", 700)
    monkeypatch.setattr(factors, "_FLOPS_PER_CALL", 20_000)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize(("n_columns", "n_pieces"), [(1, 1), (2, 1), (2, 3), (3, 1), (12, 1)])
def test_work_shared_among_threads_gives_the_same_solutions(
    random, n_columns, n_pieces, is_symmetric
):
    pieces = [
        graph_matrix(random, 2100 // n_pieces, n_columns, is_symmetric) for _ in range(n_pieces)
    ]
    matrix, vectors = sparse.block_diag(pieces, "csr"), random.normal(size=(9, 2100))
    solutions = []
    for n_jobs in (1, 4):
        with threads(n_jobs):
            solve = Factors(matrix, Budget(is_symmetric=is_symmetric)).solve
            solutions.append((solve(vectors, False), solve(vectors, True)))
    np.testing.assert_array_equal(*solutions)
    np.testing.assert_allclose(matrix @ solutions[0][0].T, vectors.T, atol=1e-12)
    np.testing.assert_allclose(matrix.T @ solutions[0][1].T, vectors.T, atol=1e-12)


def test_the_order_is_about_as_sparse_as_superlus(random):
    matrix = graph_matrix(random, 20_000, 2)
    pattern = abs(matrix) + abs(matrix.T)
    peer = splu(pattern.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
    assert Factors(matrix).flops < 2.5 * np.sum(2.0 * np.diff(peer.L.indptr) ** 2)


def test_too_much_fill_is_refused_before_the_ordering_ends(random, monkeypatch):
    matrix = graph_matrix(random, 6000, 20)
    monkeypatch.setattr(factors, "make_tree", None)
    with pytest.raises(TooMuchFill) as refusal:
        factorize(matrix, most_flops=1e7)
    assert refusal.value.flops > 1e7
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    with pytest.raises(TooMuchFill):
        factorize(matrix)


def test_an_interrupt_is_seen_within_a_large_front(random, monkeypatch):
    """Compiled code cannot be interrupted, so no one call may do much of the work."""
    flops, update_rows = [], factors.update_rows

    def count_rows(front, first, last, part):
        n_rows = TILE_ROWS * len(range(part.top, part.bottom, part.row_step))
        flops.append(2 * (last - first) * n_rows * (part.right - part.left))
        update_rows(front, first, last, part)

    matrix = graph_matrix(random, 3000, 20)
    # The compiled callers must be built before their callee is replaced.
    Factors(matrix[:50, :50])
    monkeypatch.setattr(factors, "update_rows", count_rows)
    total = Factors(matrix).flops
    assert sum(flops) > 0.9 * total > 100 * max(flops)


def test_a_shift_is_added_to_the_diagonal(random):
    matrix, vectors = graph_matrix(random, 200, 2), random.normal(size=(2, 200))
    solve = factorize(matrix, shift=3.0)
    for _ in ("checked", "unchecked"):
        solutions = solve(vectors, False)
        np.testing.assert_allclose(solutions @ matrix.T + 3 * solutions, vectors, atol=1e-12)


@pytest.mark.parametrize("diagonal", [0, 1e-14])
def test_unsafe_diagonals_get_pivoting(random, diagonal):
    dense, vectors = random.normal(size=(30, 30)), random.normal(size=(2, 30))
    np.fill_diagonal(dense, diagonal)
    solve = factorize(sparse.csr_array(dense))
    np.testing.assert_allclose(solve(vectors, False) @ dense.T, vectors, atol=1e-10)
    np.testing.assert_allclose(solve(vectors, True) @ dense, vectors, atol=1e-10)
