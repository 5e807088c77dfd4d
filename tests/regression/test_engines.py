"""Seeded properties that hold every engine to the plain reference."""

from fractions import Fraction

import numpy as np
import pytest
import reference

from nearfit import LocalRegression, smooth

KERNELS = ["gaussian", *reference.COMPACT_KERNELS]


def draw(seed):
    random = np.random.default_rng(seed)
    n_columns, kernel = (1, 1, 2, 3, 1)[seed % 5], KERNELS[seed % 6]
    X = random.random((int(random.integers(150, 260)), n_columns)) ** random.choice([1, 2.5])
    X = X.round(2) if seed % 7 == 0 else X
    widths = [
        {"span": random.uniform(0.35, 1.6)},
        {"n_neighbors": int(random.integers(70, 140))},
        {
            "bandwidth": random.uniform(1, 1.5, n_columns)
            * n_columns
            * (0.07 if kernel == "gaussian" else 0.35)
        },
    ]
    options = {
        "kernel": kernel,
        "degree": int(random.integers(0, 5 - max(n_columns, 1) if n_columns > 1 else 4)),
        **random.choice(widths),
    }
    y = np.sin(5 * X.sum(axis=1)) + 0.2 * random.normal(size=len(X))
    return X, y, random.uniform(0.2, 3, len(X)), random.random((25, n_columns)), options


@pytest.mark.parametrize("seed", range(90))
def test_fits_errors_slopes_and_leverages_match_the_reference(seed):
    X, y, weights, queries, options = draw(seed)
    model = LocalRegression(noise="constant", **options).fit(X, y, weights)
    fit, errors, scale, t = reference.bands(X, y, queries, weights, **options)
    np.testing.assert_allclose(model.predict(queries), fit, rtol=0, atol=1e-8 * y.std())
    np.testing.assert_allclose(model.predict(queries, return_std=True)[1], errors, rtol=1e-6)
    upper = model.predict_interval(queries, kind="prediction")[1]
    np.testing.assert_allclose(upper - fit, t * np.hypot(errors, scale), rtol=1e-6)
    leverages = np.diag(reference.smoother_matrix(X, X[:20], weights=weights, **options))
    np.testing.assert_allclose(model.leverage_[:20], leverages, rtol=1e-7)
    if options["degree"]:
        slopes = reference.gradient(X, y, queries, weights=weights, **options)
        found, deviations = model.gradient(queries, return_std=True)
        np.testing.assert_allclose(found, slopes, rtol=1e-7, atol=1e-7)
        makers = reference.coefficient_makers(X, queries, weights, **options)
        variances = [maker[1 : 1 + X.shape[1]] ** 2 @ (1 / weights) for maker in makers]
        np.testing.assert_allclose(deviations, scale * np.sqrt(variances), rtol=1e-6)


@pytest.mark.parametrize("seed", range(1, 7))
def test_robust_inference_matches_the_reference(seed):
    X, y, weights, queries, options = draw(seed)
    y[::25] += 3
    model = LocalRegression(robust_iterations=2, noise="constant", **options).fit(X, y, weights)
    fit, errors, *_ = reference.bands(X, y, queries, weights, rounds=2, **options)
    np.testing.assert_allclose(
        model.predict(queries, return_std=True), [fit, errors], rtol=1e-6, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(30))
def test_polynomials_come_back_inside_and_beyond_the_data(seed):
    X, _, weights, queries, options = draw(seed)
    queries, degree = 3 * queries - 1, options["degree"]
    if "bandwidth" in options and options["kernel"] != "gaussian":
        # A fixed window that barely touches the data holds too few rows for the polynomial.
        queries = np.vstack([X[:10], queries + 6])
    terms = np.random.default_rng(seed).normal(size=reference.polynomial(X, degree).shape[1])
    model = LocalRegression(**options).fit(X, reference.polynomial(X, degree) @ terms, weights)
    np.testing.assert_allclose(
        model.predict(queries), reference.polynomial(queries, degree) @ terms, rtol=1e-7, atol=1e-8
    )


@pytest.mark.parametrize("seed", range(30))
def test_shift_scale_and_row_order_change_nothing(seed):
    X, y, weights, queries, options = draw(seed)
    expected = LocalRegression(**options).fit(X, y, weights).predict(queries)
    order, scales = (
        np.random.default_rng(seed).permutation(len(X)),
        10.0 ** (seed - 15 + np.arange(X.shape[1])),
    )
    if "bandwidth" in options:
        options["bandwidth"] = options["bandwidth"] * scales
    model = LocalRegression(**options).fit(
        (X[order] + 100) * scales, 1e5 + 3 * y[order], weights[order]
    )
    np.testing.assert_allclose(
        (model.predict((queries + 100) * scales) - 1e5) / 3, expected, atol=1e-8
    )


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize(
    "options", [{"span": 0.3, "kernel": "tricube"}, {"bandwidth": 0.5, "kernel": "gaussian"}]
)
@pytest.mark.parametrize("shape", ["uniform", "lognormal", "clusters"])
def test_long_series_stay_exact(random, shape, options, degree):
    x = {
        "uniform": 30 * random.random(20_000),
        "lognormal": random.lognormal(0, 1, 20_000).clip(max=12),
        "clusters": random.normal(size=20_000) * 0.1 + 3 * random.integers(0, 5, 20_000),
    }[shape]
    y, rows = (
        np.sin(x) + random.normal(size=len(x)),
        np.argsort(x)[[0, 1, 5000, 9999, 15_000, -300, -2, -1]],
    )
    expected = reference.smoother_matrix(x[:, None], x[rows, None], degree=degree, **options) @ y
    np.testing.assert_allclose(
        smooth(x, y, degree=degree, **options).fitted[rows], expected, rtol=0, atol=1e-8
    )


# At the ends of the line, rounding alone moves a cubic by 1e-10.
@pytest.mark.parametrize(("degree", "error"), [(0, 1e-11), (1, 1e-11), (3, 1e-9)])
def test_windows_whose_edges_are_skipped_stay_exact(random, degree, error):
    x = random.random(400_000)
    y, rows = np.sin(6 * x) + random.standard_t(2, len(x)), np.argsort(x)[[0, 90_000, 230_007]]
    options = {"span": 0.7, "kernel": "tricube", "degree": degree}
    expected = reference.smoother_matrix(x[:, None], x[rows, None], **options) @ y
    np.testing.assert_allclose(smooth(x, y, **options).fitted[rows], expected, rtol=0, atol=error)


def test_textbook_formula_without_an_intercept(random):
    X, y, queries = random.random((120, 3)) + 1, random.random(120), random.random((20, 3)) + 1
    model = LocalRegression(bandwidth=0.3, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(
        model.predict(queries), reference.textbook_lwlr(X, y, queries, 0.3), atol=1e-9
    )


@pytest.mark.parametrize("k", [0.003, 0.01, 0.03])
def test_wildly_unequal_weights_match_exact_arithmetic(random, k):
    x, y, queries = random.random(12), random.random(12), random.random(30) * 1.1
    expected = []
    for query in queries:
        logs = -((x - query) ** 2) / (2 * k * k) / np.log(2)
        w = np.array([Fraction(2 ** (log % 1)) * Fraction(2) ** int(log // 1) for log in logs])
        t, v = (
            np.array([Fraction(a) - Fraction(query) for a in x]),
            np.array(list(map(Fraction, y))),
        )
        s0, s1, s2 = w.sum(), w @ t, w @ t**2
        expected.append(float((s2 * (w @ v) - s1 * (w @ (t * v))) / (s0 * s2 - s1 * s1)))
    np.testing.assert_allclose(smooth(x, y, bandwidth=k).predict(queries), expected, rtol=1e-9)


@pytest.mark.parametrize("robust", [0, 2])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_several_outputs_equal_separate_fits(random, n_columns, robust):
    X, Y, queries = (
        random.random((200, n_columns)),
        random.random((200, 4)),
        random.random((9, n_columns)),
    )
    model = LocalRegression(span=0.4, robust_iterations=robust)
    alone = [(*model.fit(X, y).predict_interval(queries), model.gradient(queries)) for y in Y.T]
    together = (*model.fit(X, Y).predict_interval(queries), model.gradient(queries))
    for part, parts in zip(together, zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(part, np.stack(parts, axis=1), atol=1e-10)


@pytest.mark.parametrize("tol", [1e-2, 1e-3])
@pytest.mark.parametrize(("n_columns", "kernel"), [(1, "gaussian"), (2, "tricube"), (3, "tricube")])
def test_interpolation_is_within_its_tolerance(random, n_columns, kernel, tol):
    X = random.normal(size=(12_000, n_columns)) + 4 * (random.random((12_000, 1)) < 0.3)
    y = np.sin(X.sum(axis=1)) + 0.3 * random.normal(size=len(X))
    exact = LocalRegression(span=0.3, kernel=kernel).fit(X, y).predict(X[:1500])
    error = LocalRegression(span=0.3, kernel=kernel, tol=tol).fit(X, y).predict(X)[:1500] - exact
    assert np.abs(error).max() < tol * y.std()


@pytest.mark.parametrize(
    "options", [{"span": 0.01}, {"span": 0.02, "kernel": "uniform"}, {"span": 0.5}]
)
def test_interpolation_along_a_rough_or_smooth_line(random, options):
    x = random.random(6000)
    y = np.sin(5 * x) + 0.2 * random.normal(size=6000)
    exact, near = (smooth(x, y, tol=tol, **options) for tol in (0, 1e-3))
    assert np.abs(near.fitted - exact.fitted).max() < 1e-3 * y.std()
    np.testing.assert_allclose(near.upper - near.lower, exact.upper - exact.lower, rtol=0.02)


def test_bands_beyond_the_exact_limit_barely_move(random):
    X, y, queries = random.random((1100, 1)), random.random(1100), random.random((5, 1))
    fit, errors, _, t = reference.bands(X, y, queries, np.ones(1100), kernel="tricube", span=0.02)
    upper = LocalRegression(span=0.02, noise="constant").fit(X, y).predict_interval(queries)[1]
    np.testing.assert_allclose(upper - fit, t * errors, rtol=1e-4)
