import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference

from nearfit import LocalRegression, smooth

close = np.testing.assert_allclose
WIDTHS = pytest.mark.parametrize("width", [{}, {"span": 0.3}, {"bandwidth": 0.1}], ids=str)


@pytest.fixture
def xy(random):
    x = random.random(200)
    return x, np.sin(6 * x) + 0.1 * random.normal(size=200)


@WIDTHS
def test_an_exact_plane(random, width):
    X, queries = random.random((150, 2)), 5 * random.random((40, 2)) - 2
    close(smooth(X, X @ [2, -3] + 1, **width).predict(queries), queries @ [2, -3] + 1, atol=1e-8)


@WIDTHS
def test_a_line_over_log_normal_x(random, width):
    x = random.lognormal(0, 4, 2000)
    close(smooth(x, x, **width).fitted, x, rtol=1e-8, atol=1e-13 * x.std())


@pytest.mark.parametrize("width", [{}, {"span": 0.3}])
@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)])
def test_tiny_or_shifted_x(xy, scale, shift, width):
    x, y = np.round(xy[0] * 4096) / 4096, xy[1]
    close(smooth(x * scale + shift, y, **width).fitted, smooth(x, y, **width).fitted, atol=1e-9)


@pytest.mark.parametrize("kernel", ["tricube", "gaussian", "uniform"])
def test_more_tied_x_than_neighbours(random, kernel):
    x, y = np.repeat([0.1, 0.3, 0.7, 0.8], 50), random.random(200)
    x[60:70] = 0.1 + 0.2
    result = smooth(x, y, n_neighbors=10, kernel=kernel)
    close(result.fitted, y.reshape(4, 50).mean(axis=1).repeat(50))
    if kernel != "gaussian":
        close(result.predict([0.31]), y[50:100].mean())


def test_a_fifth_of_x_at_one_value(xy):
    x, y = xy
    x[:40] = 0
    result = smooth(x, y, span=0.15, degree=2)
    close(result.fitted[:40], y[:40].mean())
    assert np.isfinite(result.upper).all()


@pytest.mark.parametrize("width", [{}, {"span": 0.3}, {"span": 0.5, "degree": 2}])
def test_constant_and_collinear_columns(xy, width):
    x, y = xy
    X = np.c_[np.ones(200), x, 1.8 * x + 32]
    close(smooth(X, y, **width).fitted, smooth(x, y, **width).fitted, atol=1e-8)


@WIDTHS
def test_a_rare_indicator(xy, width):
    X = np.c_[xy[0], np.arange(200) < 4]
    close(smooth(X, X @ [1, 5], degree=2, **width).fitted, X @ [1, 5], atol=1e-8)


@pytest.mark.parametrize("spacing", [0.01, 1, 30])
def test_a_gaussian_query_far_from_the_data(spacing):
    x = spacing * np.arange(50)
    queries = np.array([-60, x[-1] + 60, 1e4])
    close(smooth(x, 2 * x + 1, bandwidth=1).predict(queries), 2 * queries + 1, rtol=1e-8)


@pytest.mark.parametrize("rounds", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("slope", [0, 0.3])
def test_one_spike_in_flat_data(rounds, slope):
    x = np.arange(60.0)
    result = smooth(x, 5 + slope * x + 100 * (x == 30), span=0.2, robust_iterations=rounds)
    close(result.fitted, 5 + slope * x, atol=1e-8)
    assert np.isfinite(result.upper).all()


@pytest.mark.parametrize(
    "width", [{"n_neighbors": 5}, {"bandwidth": 0.01, "kernel": "tricube"}, {}]
)
def test_a_gross_outlier_in_a_narrow_window(xy, width):
    x, y = xy
    y[7] = 1e4
    assert abs(smooth(x, y, robust_iterations=3, **width).fitted[7] - np.sin(6 * x[7])) < 0.6


@pytest.mark.parametrize("degree", [1, 2])
def test_a_wild_value_leaves_no_trace_outside_its_windows(random, degree):
    x, y = np.sort(random.random(5000)), random.random(5000)
    clean = smooth(x, y, span=0.1, degree=degree).fitted
    y[2500] = 1e18
    outside = np.abs(np.arange(5000) - 2500) > 500
    close(smooth(x, y, span=0.1, degree=degree).fitted[outside], clean[outside], atol=1e-12)


@pytest.mark.parametrize("rounds", [1, 3])
def test_a_signal_beside_a_flat_stretch_survives_a_robust_fit(random, rounds):
    x = np.linspace(0, 1, 200)
    truth = 5 * np.maximum(x - 0.7, 0)
    y = truth + 0.05 * random.normal(size=200) * (x > 0.7) + 30 * np.isin(np.arange(200), 170)
    result = smooth(x, y, span=0.15, robust_iterations=rounds + 1)
    close(result.fitted, truth, atol=0.1)
    assert 0.01 < result.summary().residual_scale[0] < 0.1


def test_tight_clusters_far_apart_keep_their_polynomial(random):
    X = random.normal(size=(300, 2)) * 1e-3
    y = (X[:, 1] * 1e3) ** 3
    close(
        smooth(X + 10 * random.integers(0, 3, (300, 1)), y, degree=3, span=0.2).fitted, y, atol=1e-8
    )


def test_a_binary_outcome_keeps_its_rate(random):
    assert smooth(random.random(2000), random.random(2000) < 0.22).fitted.mean() == pytest.approx(
        0.22, abs=0.03
    )


@WIDTHS
def test_zero_and_rescaled_weights(xy, random, width):
    (x, y), weights = xy, random.uniform(0.5, 2, 200)
    expected = (
        LocalRegression(**width).fit(x[1:, None], y[1:], weights[1:]).predict(x[:, None], True)
    )
    weights[0] = 0
    model = LocalRegression(**width).fit(x[:, None], y, 100 * weights)
    close(model.predict(x[:, None], True), expected, rtol=1e-9)
    assert model.leverage_[0] == 0


def test_missing_values(xy):
    x, y = xy
    y[3], x[5] = np.nan, np.nan
    result, known = smooth(x, y, span=0.3), ~np.isnan(x + y)
    assert result.n_left_out == 2
    close(result.fitted, smooth(x[known], y[known], span=0.3).predict(x))
    assert np.flatnonzero(np.isnan(result.fitted)).tolist() == [5]
    with pytest.raises(ValueError, match="NaN"):
        LocalRegression().fit(x[:, None], y)


def test_dates_in_another_unit_and_nat(xy):
    days = np.datetime64("2020-01-01") + np.arange(200)
    days[4] = "NaT"
    result = smooth(days, xy[1], bandwidth=np.timedelta64(5, "D"))
    assert result.n_left_out == 1
    for unit in ("s", "ms", "ns"):
        close(result.predict(days.astype(f"datetime64[{unit}]")), result.fitted)
    with pytest.raises(ValueError, match="fitted on dates"):
        result.predict([1.0])
    with pytest.raises(ValueError, match="holds dates"):
        LocalRegression().fit(pd.DataFrame({"day": days}), xy[1])


@WIDTHS
@pytest.mark.parametrize("n", [1, 2, 3])
def test_very_few_rows(n, width):
    x = np.arange(n) * 1.0
    result = smooth(x, 2 * x + 1, degree=2, robust_iterations=1, **width)
    close(result.fitted, 2 * x + 1)
    assert result.lower.shape == (n,)


def test_no_rows():
    with pytest.raises(ValueError, match="None of the 0 rows"):
        smooth([], [])


@pytest.mark.parametrize("n", [5, 300])
def test_nine_predictors(random, n):
    X = random.random((n, 9))
    close(smooth(X, X.sum(axis=1)).fitted, X.sum(axis=1), atol=1e-8)


def test_too_many_terms_are_refused(random):
    with pytest.raises(ValueError, match="176,851 terms"):
        LocalRegression(degree=3).fit(random.random((50, 100)), random.random(50))


def test_bands_take_memory_linear_in_the_rows(random, xy):
    x = random.random(30_000)
    assert smooth(*xy, span=0.3).lower.shape == (200,)
    tracemalloc.start()
    lower = smooth(x, x + random.normal(size=len(x)), span=0.3).lower
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(lower).all()
    assert peak < 1000 * len(x)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_column_of_ones_is_an_intercept_at_any_offset(xy, degree):
    x, y = np.round(xy[0] * 4096) / 4096, xy[1]
    options = {"bandwidth": 0.05, "degree": degree}
    result = smooth(np.c_[np.ones(200), x + 1.7e9], y, fit_intercept=False, **options)
    close(result.upper, smooth(x, y, **options).upper, atol=1e-9)


def test_queries_without_the_column_of_ones_get_the_textbook_fit(xy, random):
    X, queries = np.c_[np.ones(200), xy[0]], random.random((9, 2))
    model = LocalRegression(bandwidth=0.2, fit_intercept=False).fit(X, xy[1])
    close(model.predict(queries), reference.textbook_lwlr(X, xy[1], queries, 0.2), atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_faint_terms_keep_leverages_below_one(seed):
    random = np.random.default_rng(seed)
    X = 5 * random.normal(size=(3, 2)).repeat(4, axis=0) + 1e-4 * random.normal(size=(12, 2))
    model = LocalRegression(span=0.98, kernel="gaussian", degree=3).fit(X, random.random(12))
    assert model.leverage_.max() < 1.001
