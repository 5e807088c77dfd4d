import numpy as np
import pytest
import reference

from nearfit import LocalRegression, smooth

CURVES = {
    "smooth": lambda x: np.sin(2 * np.pi * x),
    "bumpy": lambda x: np.exp(-400 * (x - 0.3) ** 2) + x,
    "fast": lambda x: np.sin(40 * x),
    "doppler": lambda x: 2 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
}


def error(x, y, truth, **options):
    return np.sqrt(np.mean((smooth(x, y, **options).fitted - truth) ** 2))


@pytest.mark.parametrize("curve", CURVES)
def test_the_automatic_fit_is_near_the_best_span(random, curve):
    ratios = []
    for _ in range(21):
        x = random.random(300)
        truth = CURVES[curve](x)
        y = truth + 0.2 * random.normal(size=300)
        ratios.append(
            error(x, y, truth) / min(error(x, y, truth, span=s) for s in np.geomspace(0.015, 1, 25))
        )
    assert np.median(ratios) < 1.15


def test_scores_are_the_corrected_aic(random):
    X, y = random.random((80, 2)), random.random(80)
    curve = LocalRegression().fit(X, y).score_curve_
    for span, score in zip(curve.widths[1:], curve.scores[1:], strict=True):
        L = reference.smoother_matrix(X, X, kernel="tricube", span=span)
        penalty = 2 * (np.trace(L) + 1) / (80 - np.trace(L) - 2)
        assert score == pytest.approx(np.log(np.mean((y - L @ y) ** 2)) + 1 + penalty)


@pytest.mark.parametrize("kernel", ["tricube", "gaussian"])
@pytest.mark.parametrize("kind", ["continuous", "tied x", "binary y"])
def test_repeated_rows_do_not_narrow_the_width(random, kind, kernel):
    x = random.random(200).round(1 if kind == "tied x" else 12)
    y = np.sin(6 * x) + 0.4 * random.normal(size=200)
    y = 1.0 * (y > 0) if kind == "binary y" else y
    once, thrice = (smooth(np.tile(x, n), np.tile(y, n), kernel=kernel).summary() for n in (1, 3))
    assert thrice.degrees_of_freedom[0] == pytest.approx(once.degrees_of_freedom[0], rel=0.1)


def test_true_replicates_may_be_followed_closely(random):
    x = np.repeat(np.arange(6.0), 200)
    assert error(x, x % 2 + 0.3 * random.normal(size=len(x)), x % 2) < 0.05


def test_outliers_do_not_widen_a_robust_fit(random):
    x = random.random(500)
    truth = np.sin(30 * x)
    y = truth + 0.1 * random.normal(size=500) + 50 * (random.random(500) < 0.05)
    assert error(x, y, truth, robust_iterations=3) < 0.1


def test_the_chosen_bandwidth_gives_the_same_fit_when_given(random):
    X = random.random((300, 2)) * [1, 1000]
    y = np.sin(6 * X[:, 0]) + 0.1 * random.normal(size=300)
    chosen = LocalRegression(kernel="gaussian").fit(X, y)
    np.testing.assert_allclose(
        LocalRegression(bandwidth=chosen.bandwidth_).fit(X, y).predict(X), chosen.predict(X)
    )


@pytest.mark.parametrize("width", [{"span": 0.4}, {}])
def test_bands_cover_a_line_at_their_level(random, width):
    x, covered = np.linspace(0, 1, 50), []
    for _ in range(2000):
        result = smooth(x, x + 0.3 * random.normal(size=50), **width)
        covered.append((result.lower < x) & (x < result.upper))
    shares = np.mean(covered, axis=0)
    for share in (shares[0], shares[-1], shares.mean()):
        assert 0.93 <= share <= 0.97
