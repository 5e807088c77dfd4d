"""The compiled parts of the automatic curve, against dense matrices."""

import numpy as np
import pytest
import reference
from scipy import stats
from scipy.interpolate import CubicHermiteSpline

from nearfit.regression.choice import shares
from nearfit.regression.choice.bins import Bins, LineRows
from nearfit.regression.engines.ladder import blend_ladder, fit_ladder, make_line
from nearfit.regression.fits.interpolant import Nodes, evaluate, make_interpolant
from nearfit.regression.neighborhoods.kernels import KERNELS
from nearfit.regression.noise import correlation
from nearfit.regression.noise.model import Correlation

close = np.testing.assert_allclose


@pytest.mark.parametrize("kernel", ["tricube", "gaussian", "triangular"])
def test_a_blend_of_bins_under_correlated_noise(random, kernel):
    x, (y, weights, deviations) = np.sort(random.random(123)), random.uniform(0.5, 2, (3, 123))
    rows = LineRows(x, y, weights, np.arange(124))
    bins = Bins(rows, np.unique(np.r_[0, random.integers(0, 123, 60), 123]))
    n = len(bins)
    means = (bins.repeat(np.arange(n)) == np.arange(n)[:, None]) * weights / bins.weights[:, None]
    by_row = 0.7 * np.exp(-np.abs(x - x[:, None]) / 0.02) + 0.3 * np.eye(123)
    covariance = means @ (by_row * deviations * deviations[:, None]) @ means.T
    compact = correlation.bin_covariance(rows, bins, deviations, Correlation(0.02, 0.7, False, 0.5))
    scaled = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    close(correlation.long_run_factor(compact), scaled.sum() / n)

    widths = np.array([[0.25], [0.6]]) * random.uniform(1, 1.2, n)
    smoothers = np.array(
        [
            [
                [
                    reference.smoother_matrix(
                        bins.x[:, None],
                        [at],
                        weights=bins.weights,
                        degree=degree,
                        kernel=kernel,
                        bandwidth=width,
                    )[0]
                    for at, width in zip(bins.x, own, strict=True)
                ]
                for degree in range(4)
            ]
            for own in widths
        ]
    )
    line = make_line(bins.x, bins.weights, means @ y, compact)
    ladder = fit_ladder(line, KERNELS[kernel], widths)
    close(ladder.fits[..., :n], smoothers @ means @ y, atol=1e-9)
    close(ladder.covariances[..., :n], np.sum(smoothers * covariance, axis=-1), atol=1e-4)

    mix, nodes = random.dirichlet(np.ones(8), n).T.reshape(2, 4, n).copy(), np.arange(0, n, 3)
    blended = np.einsum("rdi,rdij->ij", mix, smoothers)[nodes]
    found, steps = blend_ladder(line, ladder, mix, nodes), np.diff(blended, axis=0)
    close(found.smoothed, blended @ means @ y, atol=1e-9)
    close(found.variances, np.diag(blended @ covariance @ blended.T), rtol=1e-8)
    close(found.step_variances[1:], np.diag(steps @ covariance @ steps.T), rtol=1e-7)


def test_the_filter_gives_the_normal_likelihood(random):
    x, residuals, innovations = (
        np.sort(random.random(50)).round(2),
        random.normal(size=50),
        np.empty(50),
    )
    matrix = 0.8 * np.exp(-np.abs(x - x[:, None]) / 0.1) + 0.2 * np.eye(50)
    decays = np.exp(-np.diff(x, prepend=-np.inf) / 0.1)
    deviance = correlation._filter(residuals, decays, 0.8, innovations) + innovations @ innovations
    expected = -2 * stats.multivariate_normal(cov=matrix).logpdf(residuals) - 50 * np.log(2 * np.pi)
    close(deviance, expected)


def test_the_walk_sums_over_all_its_paths(random):
    prior, moves = shares._walk(shares.Rungs((0.1, 0.5), (1, 2), 100), 0.05)
    evidence, found = random.random((3, 4)), np.empty((3, 4))
    paths = np.einsum(
        "a,a,ab,b,bc,c->abc", prior, evidence[0], moves, evidence[1], moves, evidence[2]
    )
    close(shares._forward_backward(evidence, prior, moves, found), np.log(paths.sum()))
    close(found * paths.sum(), [paths.sum(axis=axes) for axes in [(1, 2), (0, 2), (0, 1)]])


def test_the_interpolant_is_a_cubic_that_never_overshoots(random):
    x, values, ones = np.cumsum(random.lognormal(0, 2, 30)), random.normal(size=30), np.ones(30)
    curve = make_interpolant(Nodes(x, values, ones, ones[1:], ones, np.diff(x)), None, 4.0)
    at = x[:-1] + random.random((20, 29)) * np.diff(x)
    fitted, slopes = evaluate(curve, at.ravel()).values
    spline = CubicHermiteSpline(x, values, curve.slopes)
    close([fitted, slopes], [spline(at.ravel()), spline(at.ravel(), 1)], atol=1e-9)
    assert np.all(
        (fitted.reshape(20, 29) - values[1:]) * (fitted.reshape(20, 29) - values[:-1]) <= 1e-12
    )
