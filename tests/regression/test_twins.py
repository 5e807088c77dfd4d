"""The small fast routines of local regression, each against a plain twin."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from nearfit import smooth
from nearfit.regression.choice import blend
from nearfit.regression.engines.basis import make_basis
from nearfit.regression.median import median
from nearfit.regression.models.least_squares import LeastSquares
from nearfit.regression.neighborhoods.distances import kth_distances
from nearfit.regression.neighborhoods.kernels import KERNELS
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.regression.neighborhoods.windows import Neighborhood, Width
from nearfit.regression.noise import variance
from nearfit.runtime import rows


@pytest.mark.parametrize("n", [1, 2, 7, 100, 140_001, 200_000])
def test_the_median_is_exact(random, n):
    # The sample of the last sees only its zeros, and so misses the median.
    periodic = 1.0 * (np.arange(n) % 20)
    for values in (random.normal(size=n), random.poisson(1.5, n) * 1.0, periodic):
        assert median(values) == np.median(values)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n_axes", "degree"), [(1, 0), (1, 3), (2, 1), (3, 2)])
@pytest.mark.parametrize("width", [Width("span", 0.6), Width("bandwidth", 0.03)])
def test_the_hat_matrix_agrees_with_rotations(random, kernel, n_axes, degree, width):
    sites, weights = Sites(random.random((61, n_axes)) ** 2), random.uniform(0.5, 2, 61)
    model = LeastSquares(
        Neighborhood(sites, KERNELS[kernel], width), make_basis(sites.points, degree)
    )
    expected = model.matrix(sites.points, weights).toarray()
    np.testing.assert_allclose(model.own_matrix(weights), expected, atol=1e-8)


def is_uneven(sizes, starts):
    counts = np.diff(starts, append=len(sizes))
    ranks = np.repeat((starts + counts / 2) / len(sizes), counts)
    waves = np.cos(np.pi * ranks[:, None] * np.arange(min(9, np.count_nonzero(counts))))
    parts = (sizes @ np.linalg.qr(waves)[0])[1:] ** 2
    is_clear = any(
        parts[:n].sum() / sizes.var() > stats.chi2.ppf(0.999, n).round(1) for n in (1, 2, 4, 8)
    )
    return is_clear and parts.sum() / len(sizes) > (0.04 * sizes.mean()) ** 2


def test_the_test_for_uneven_noise(random):
    verdicts = []
    for n_values in [1, 2, 3, 6, 1000] * 40:
        x = np.sort(random.integers(n_values, size=120)) / n_values
        residuals = random.normal(size=120) * np.exp(0.6 * np.cos(random.uniform(0, 20) * x))
        retained, starts = random.uniform(0.5, 1, 120), np.searchsorted(x, x[::3])
        verdicts.append(variance._is_uneven(residuals, retained, starts))
        assert verdicts[-1] == is_uneven(np.abs(residuals) / np.sqrt(retained), starts)
    assert 0.2 < np.mean(verdicts) < 0.8


def test_the_ladders_radii(random):
    x, counts, logs = np.sort(random.random(50)), np.array([1, 7, 20, 50]), np.empty((4, 50))
    blend._fill_log_radii(x, x, counts, logs)
    for count, found in zip(counts, logs, strict=True):
        radii = np.sort(np.abs(x - x[:, None]))[:, count - 1].clip(np.diff(x).min() / 2)
        is_near = np.abs(np.arange(50) - np.arange(50)[:, None]) <= count // 8
        np.testing.assert_allclose(found, is_near @ np.log(radii) / is_near.sum(axis=1))


@pytest.mark.parametrize("decimals", [2, 15])
def test_blocks_of_rows_change_nothing(random, monkeypatch, decimals):
    x, weights = random.random(900).round(decimals), random.uniform(1, 2, 900)
    y = np.sin(6 * x)[:, None] + random.standard_t(3, (900, 2))
    whole = smooth(x, y, weights=weights, span=0.3, robust_iterations=2).predict_interval(
        kind="prediction"
    )
    monkeypatch.setattr(rows, "ROWS_PER_BLOCK", 37)
    in_blocks = smooth(x, y, weights=weights, span=0.3, robust_iterations=2).predict_interval(
        kind="prediction"
    )
    np.testing.assert_array_equal(in_blocks, whole)


@pytest.mark.parametrize("k", [1, 5, 60, 700])
@pytest.mark.parametrize("n_axes", [2, 5])
def test_distances_to_the_kth_row_where_the_density_jumps(random, k, n_axes):
    X = np.vstack([random.random((300, n_axes)), 0.01 * random.normal(size=(400, n_axes))]).round(3)
    queries = Sites(np.vstack([X, 3 * random.normal(size=(50, n_axes))])).points
    expected = np.sort(cdist(queries, X))[:, k - 1]
    np.testing.assert_allclose(kth_distances(Sites(X), queries, k), expected, rtol=1e-12)
