import numpy as np
import pytest
import reference
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold

from nearfit import datasets, quality

X, FLAT = datasets.swiss_roll(403)


@pytest.mark.parametrize("n_columns", [3, 40])
@pytest.mark.parametrize("k", [1, 5, 30])
def test_scores_match_the_reference(random, k, n_columns):
    rows, Y = X @ random.normal(size=(3, n_columns)), X[:, :2]
    assert quality.trustworthiness(rows, Y, k) == pytest.approx(
        reference.trustworthiness(rows, Y, k), abs=1e-12
    )
    assert quality.continuity(rows, Y, k) == pytest.approx(
        reference.trustworthiness(Y, rows, k), abs=1e-12
    )
    pairs = zip(reference.neighbors(rows, k)[0], reference.neighbors(Y, k)[0], strict=True)
    assert quality.neighbor_retention(rows, Y, k) == pytest.approx(
        np.mean([len({*a} & {*b}) / k for a, b in pairs])
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "precomputed"])
def test_metrics_match_scikit_learn(metric):
    rows = (
        cdist(X, X) if metric == "precomputed" else sparse.csr_array(np.pad(X, [(0, 0), (0, 40)]))
    )
    assert quality.trustworthiness(rows, FLAT, metric=metric) == pytest.approx(
        manifold.trustworthiness(rows, FLAT, metric=metric)
    )


@pytest.mark.parametrize("n_copies", [1, 4])
@pytest.mark.parametrize(
    "score", [quality.trustworthiness, quality.continuity, quality.neighbor_retention]
)
def test_a_grid_against_itself_is_perfect(score, n_copies):
    grid = np.tile(np.mgrid[:20, :20].reshape(2, -1).T * 0.1, (1, n_copies**2)).repeat(
        n_copies, axis=0
    )
    assert score(grid, grid) == 1


def test_residual_variance_is_isomaps():
    expected = (
        1 - np.corrcoef(squareform(reference.geodesics(X, 7), checks=False), pdist(FLAT))[0, 1] ** 2
    )
    assert quality.residual_variance(X, FLAT, 7) == pytest.approx(expected)
    assert quality.residual_variance(X, FLAT) < 0.01 < 0.5 < quality.residual_variance(X, X[:, :2])


def test_a_sample_estimates_the_whole():
    rows = datasets.swiss_roll(4000)[0]
    sampled, whole = (
        quality.trustworthiness(rows, rows[:, :2], sample_size=size) for size in (1000, None)
    )
    assert sampled != whole
    assert sampled == pytest.approx(whole, abs=0.01)
