"""With no width given: the curve, its band and its noise, on inputs that mislead simpler rules."""

import numpy as np
import pandas as pd
import pytest
import reference
from scipy.signal import lfilter
from scipy.special import expit

from nearfit import LocalRegression, smooth

close = np.testing.assert_allclose
X = np.linspace(0, 1, 300)


def sine(x):
    return np.sin(2 * np.pi * x)


def autoregressive(random, n, lag_one):
    return lfilter([np.sqrt(1 - lag_one**2)], [1, -lag_one], random.normal(size=n + 50))[50:]


def covers(result, truth):
    return (result.lower < truth) & (truth < result.upper)


def chosen(result, column):
    return result.summary()[column][0]


def error(result, truth):
    return np.sqrt(np.mean((result.fitted - truth) ** 2))


def test_the_curve_beats_the_best_single_span_where_the_detail_varies(random):
    truth = 2 * np.sqrt(X * (1 - X)) * np.sin(2.1 * np.pi / (X + 0.15))
    ratios = []
    for y in truth + 0.2 * random.normal(size=(9, 300)):
        best = min(error(smooth(X, y, span=s, degree=2), truth) for s in np.geomspace(0.03, 0.5, 9))
        ratios.append(error(smooth(X, y), truth) / best)
    assert np.median(ratios) < 0.95


@pytest.mark.parametrize("width", [{}, {"span": 0.4, "degree": 2}])
def test_correlated_noise_is_not_followed_and_is_covered(random, width):
    results = [
        smooth(X, sine(X) + 0.3 * autoregressive(random, 300, 0.6), **width) for _ in range(40)
    ]
    assert 4 <= np.median([chosen(own, "degrees_of_freedom") for own in results]) <= 9
    assert 0.9 < np.mean([covers(own, sine(X)) for own in results]) < 0.985


def test_correlation_at_uneven_times(random):
    x = np.sort(random.random(400))
    noise = np.linalg.cholesky(np.exp(-np.abs(x - x[:, None]) / 0.007)) @ random.normal(size=400)
    result = smooth(x, sine(x) + 0.3 * noise)
    assert "correlated" in chosen(result, "noise")
    assert chosen(result, "degrees_of_freedom") < 10


def test_long_correlated_series(random):
    x = np.linspace(0, 1, 50_000)
    result = smooth(x, sine(x) + autoregressive(random, len(x), 0.9))
    assert chosen(result, "noise").startswith(("correlated (0.89", "correlated (0.9"))
    assert chosen(result, "degrees_of_freedom") < 15


@pytest.mark.parametrize("n", [300, 30_000])
def test_seasons_and_jumps_are_signal(random, n):
    rows = np.arange(n)
    for truth in (rows / n + np.sin(rows * np.pi / 12), 3.0 * (rows * 8 // n % 2)):
        result = smooth(rows, truth + 0.3 * random.normal(size=n))
        assert "correlated" not in chosen(result, "noise")
        assert error(result, truth) < 0.2 * truth.std() + 0.05


def test_a_cycle_too_faint_to_draw_is_named(random):
    rows = np.arange(3000)
    result = smooth(rows, 0.3 * np.sin(rows * 2 * np.pi / 7) + random.normal(size=3000))
    assert float(chosen(result, "missed_cycle")) == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize("width", [{}, {"span": 0.4}])
def test_ideal_noise_is_taken_as_such(random, width):
    noises = [
        chosen(smooth(X, sine(X) + 0.3 * random.normal(size=300), **width), "noise")
        for _ in range(40)
    ]
    assert noises.count("constant") >= 38


@pytest.mark.parametrize("width", [{}, {"span": 0.4}])
def test_uneven_skewed_noise_is_covered_at_both_ends(random, width):
    truth, covered, predicted = 20 + 200 * X, [], []
    for y, new in truth * random.gamma(3, 1 / 3, (40, 2, 300)):
        result = smooth(X, y, **width)
        lower, upper = result.predict_interval(X, kind="prediction")
        assert lower.min() >= 0
        covered.append(covers(result, truth))
        predicted.append([new < lower, new > upper])
    assert np.all(np.abs(np.reshape(covered, (40, 2, -1)).mean(axis=(0, 2)) - 0.95) < 0.04)
    misses = np.reshape(predicted, (40, 2, 4, -1)).mean(axis=(0, 3))
    assert np.all(np.abs(misses.sum(axis=0) - 0.05) < 0.03)
    assert misses.max() < 0.05


def test_the_band_covers_a_peak(random):
    truth = np.sin(4 * X) + 2 * np.exp(-((X - 0.5) ** 2) / 0.005)
    covered = np.mean(
        [covers(smooth(X, y), truth) for y in truth + 0.3 * random.normal(size=(60, 300))], axis=0
    )
    assert 0.93 < covered.mean() < 0.975
    assert covered[145:155].mean() > 0.85


def test_slopes_are_covered(random):
    covered = []
    for x in random.random((40, 300)):
        slopes, errors = smooth(x, sine(x) + 0.3 * random.normal(size=300)).gradient(
            X, return_std=True
        )
        covered.append(np.abs(slopes - 2 * np.pi * np.cos(2 * np.pi * X)) < 1.96 * errors)
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_outcomes_and_counts_stay_in_range_and_are_covered(random, family):
    peak, covered = np.exp(-((X - 0.5) ** 2) / 0.01), []
    truth = expit(7 * peak - 3.5) if family == "binomial" else 0.05 + 12 * peak
    for _ in range(30):
        result = smooth(
            X, random.random(300) < truth if family == "binomial" else random.poisson(truth)
        )
        assert chosen(result, "family") == family
        assert result.lower.min() > 0 and (family == "poisson" or result.upper.max() < 1)
        covered.append(covers(result, truth))
    assert np.mean(covered) > 0.92
    assert np.mean(covered, axis=0)[135:165].mean() > 0.8


def test_which_family_is_chosen(random):
    answers = np.where(random.random(300) < X, "Yes", "no")
    assert chosen(smooth(X, answers), "family") == "binomial"
    assert LocalRegression().fit(X[:, None], answers).family_ == "binomial"
    assert chosen(smooth(X, answers, span=0.5), "family") == "gaussian"
    assert chosen(smooth(X, random.poisson(50 + 20 * X)), "family") == "gaussian"
    with pytest.raises(ValueError, match="from 0 to 1"):
        smooth(X, 2 * X, family="binomial")


@pytest.mark.parametrize("width", [{}, {"span": 0.5}])
def test_overdispersion_widens_the_bands(random, width):
    y = random.negative_binomial(4, 0.25, 300)
    result, plain = (
        smooth(X, y, family="poisson", noise=noise, **width) for noise in ("auto", "constant")
    )
    assert chosen(result, "noise").startswith("overdispersed")
    assert chosen(result, "residual_scale") == pytest.approx(2, abs=0.3)
    lower, upper = result.predict_interval(kind="prediction")
    assert 0.93 < np.mean((lower <= y) & (y <= upper)) < 0.995
    assert chosen(plain, "noise") == "constant"


def test_a_gap_in_a_random_walk():
    y, rows = 20 + np.cumsum(np.random.default_rng(0).normal(0, 0.1, 2000)), np.r_[:700, 1300:2000]
    result, gap = smooth(rows, y[rows]), np.arange(699, 1301)
    fitted, (lower, upper) = result.predict(gap), result.predict_interval(gap)
    assert np.abs(np.diff(fitted)).max() < 0.05
    assert fitted[[0, -1]].min() <= fitted.min() and fitted.max() <= fitted[[0, -1]].max()
    assert (upper - lower)[300] > 2 * (upper - lower)[[0, -1]].max()
    beyond = 2000 + np.geomspace(1, 1e5, 20)
    assert np.all(np.abs(result.predict(beyond) - y.mean()) < np.ptp(y))
    assert np.all(np.diff(np.diff(result.predict_interval(beyond), axis=0)) > 0)


def test_a_calibration_curve_between_its_doses(random):
    x = np.repeat(10.0 ** np.arange(-3, 4), 4)
    result = smooth(x, 100 / (1 + x) + random.normal(size=28))
    before, between, after = result.predict([10, 50, 100])
    assert after < between < before
    assert error(result, 100 / (1 + x)) < 1
    assert np.diff(result.predict_interval([50]), axis=0) < 30


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_polynomials_come_back_between_and_beyond_the_data(random, n_columns, degree):
    rows, queries = (
        random.random((90, n_columns)) + 4 * (np.arange(90) % 2)[:, None],
        random.uniform(-3, 8, (20, n_columns)),
    )
    terms = random.normal(size=reference.polynomial(rows, degree).shape[1])
    result = smooth(rows, reference.polynomial(rows, degree) @ terms)
    close(result.predict(queries), reference.polynomial(queries, degree) @ terms, atol=1e-7)


def test_a_noisy_line_goes_on_as_a_line(random):
    close(
        smooth(X, 5 * X + 0.05 * random.normal(size=300)).predict([-0.5, 1.5]),
        [-2.5, 7.5],
        atol=0.25,
    )


@pytest.mark.parametrize("width", [{}, {"span": 0.5}, {"bandwidth": 0.02}])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_x_that_differ_by_rounding(random, width, n_columns):
    x, shifts, y = (
        np.repeat([0.1, 0.2, 0.3, 0.6], 30),
        10.0 ** random.integers(0, 4, 120),
        random.random(120),
    )
    other, queries = (
        np.tile([[0.0], [1.0]], (60, n_columns - 1)),
        np.c_[X, np.zeros((300, n_columns - 1))][30:180],
    )
    found, expected = (
        smooth(np.c_[own, other], y + 5 * x, **width) for own in ((x + shifts) - shifts, x)
    )
    close(found.predict(queries), expected.predict(queries), atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_windows_that_had_to_grow_are_tame(seed):
    random = np.random.default_rng(seed)
    x, y, queries = (
        300_000 * random.random(100),
        4 * random.random(100),
        np.linspace(0, 300_000, 2000),
    )
    queries = queries[np.abs(queries[:, None] - x).min(axis=1) > 1000]
    fitted = smooth(x, y, bandwidth=1000, kernel="tricube").predict(queries)
    assert fitted.min() > -1 and fitted.max() < 5
    close(smooth(x, x, bandwidth=1000, kernel="tricube").predict(queries), queries, atol=1e-6)


def test_rounded_x_give_a_smooth_curve(random):
    x = (2.7 * random.random(50_000)).round(2)
    result = smooth(x, np.sin(3 * x) + 0.3 * random.normal(size=len(x)))
    assert np.std(result.gradient() - 3 * np.cos(3 * x)) < 0.15


@pytest.mark.parametrize("n_junk", [1, 4])
def test_junk_columns_are_left_out_and_named(random, n_junk):
    frame = pd.DataFrame(random.random((500, 1 + n_junk)), columns=list("axcde"[: 1 + n_junk]))
    y = sine(2 * frame.x) + 0.3 * random.normal(size=500)
    result = smooth(frame, y)
    assert chosen(result, "columns_left_out") == ", ".join(frame.columns.drop("x"))
    close(result.fitted, smooth(frame.x, y).fitted, atol=1e-9)


def test_each_column_gets_its_own_width(random):
    rows = random.random((600, 3))
    truth = sine(2 * rows[:, 0]) + 2 * rows[:, 1]
    model = LocalRegression().fit(rows, truth + 0.2 * random.normal(size=600))
    assert (
        model.relative_widths_[0] == 1 < 4 < model.relative_widths_[1] < model.relative_widths_[2]
    )
    lower, upper = model.predict_interval(rows)
    assert np.mean((lower < truth) & (truth < upper)) > 0.9


def test_a_surface_is_scored_by_the_corrected_aic(random):
    rows, y = random.random((80, 2)), random.random(80)
    curve = LocalRegression(degree=1, scale=False).fit(rows, y).score_curve_
    for span, score in zip(curve.widths, curve.scores, strict=True):
        L = reference.smoother_matrix(rows, rows, kernel="tricube", span=span, scale=False)
        penalty = 2 * (np.trace(L) + 1) / (80 - np.trace(L) - 2)
        assert score == pytest.approx(np.log(np.mean((y - L @ y) ** 2)) + 1 + penalty)


def test_a_surfaces_chosen_bandwidth_gives_the_same_fit_when_given(random):
    rows = random.random((300, 2)) * [1, 1000]
    y = np.sin(6 * rows[:, 0]) * np.cos(rows[:, 1] / 300) + 0.1 * random.normal(size=300)
    model = LocalRegression(kernel="gaussian").fit(rows, y)
    given = LocalRegression(bandwidth=model.bandwidth_, degree=model.degree_).fit(rows, y)
    close(given.predict(rows), model.predict(rows))


def test_a_degree_or_a_kernel_alone_fixes_only_that(random):
    y = sine(X) + 0.3 * random.normal(size=300)
    constant, gaussian = (
        LocalRegression(**own).fit(X[:, None], y) for own in ({"degree": 0}, {"kernel": "gaussian"})
    )
    assert (constant.degree_, constant.bandwidth_) == (0, None)
    assert constant.span_ == constant.score_curve_.chosen < 0.4
    assert gaussian.span_ is None and gaussian.bandwidth_ > 0.05 and gaussian.degree_ > 1


def test_weights_that_are_not_precisions(random):
    results = [
        smooth(X, X + 0.3 * random.normal(size=300), weights=random.lognormal(10, 2, 300))
        for _ in range(30)
    ]
    assert np.median([chosen(own, "degrees_of_freedom") for own in results]) < 3.5
    assert np.mean([covers(own, X) for own in results]) > 0.9


def test_prediction_bands_follow_each_rows_weight(random):
    sizes = random.choice([400, 1600, 6400], 300)
    result = smooth(X, 5 * X + 100 / np.sqrt(sizes) * random.normal(size=300), weights=sizes)

    def half(*points, **weights):
        return (
            np.diff(result.predict_interval(*points, kind="prediction", **weights), axis=0)[0] / 2
        )

    close(half(), 196 / np.sqrt(sizes), rtol=0.2)
    close(half([0.5]), 196 / 40, rtol=0.2)
    close(half([0.5], weights=[100]), 19.6, rtol=0.2)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_five_rows_make_an_arch(noise):
    arch = np.array([0, 7.5, 10, 7.5, 0])
    close(
        smooth([1, 2, 3, 4, 5], arch + noise * np.array([1, -1, 0, 1, 1])).fitted,
        arch,
        atol=1e-9 + 3 * noise,
    )


@pytest.mark.parametrize("kind", ["continuous", "tied x", "binary y"])
def test_repeated_rows_do_not_narrow_the_width(random, kind):
    x = random.random(200).round(1 if kind == "tied x" else 12)
    y = np.sin(6 * x) + 0.4 * random.normal(size=200)
    y = 1.0 * (y > 0) if kind == "binary y" else y
    once, thrice = (
        chosen(smooth(np.tile(x, n), np.tile(y, n)), "degrees_of_freedom") for n in (1, 3)
    )
    assert thrice == pytest.approx(once, rel=0.1)


def test_true_replicates_may_be_followed_closely(random):
    x = np.repeat(np.arange(6.0), 200)
    assert error(smooth(x, x % 2 + 0.3 * random.normal(size=len(x))), x % 2) < 0.05


def test_outliers_do_not_widen_a_robust_fit(random):
    x = random.random(500)
    y = np.sin(30 * x) + 0.1 * random.normal(size=500) + 50 * (random.random(500) < 0.05)
    assert error(smooth(x, y, robust_iterations=3), np.sin(30 * x)) < 0.1


def test_given_spans_cover_a_line_at_their_level(random):
    x = np.linspace(0, 1, 50)
    model = LocalRegression(span=0.4).fit(
        x[:, None], x[:, None] + 0.3 * random.normal(size=(50, 1500))
    )
    lower, upper = model.predict_interval(x[:, None])
    shares = np.mean((lower < x[:, None]) & (x[:, None] < upper), axis=1)
    for share in (shares[0], shares[-1], shares.mean()):
        assert 0.93 <= share <= 0.97


@pytest.mark.parametrize("n_columns", [1, 3])
def test_neither_row_order_nor_threads_change_the_answer(random, n_columns):
    rows = random.random((2000, n_columns)).round(3)
    y, order = (
        sine(rows.sum(axis=1)) + rows[:, 0] * random.normal(size=2000),
        random.permutation(2000),
    )
    first, second = smooth(rows, y, n_jobs=1), smooth(rows[order], y[order], n_jobs=3)
    close(second.fitted, first.fitted[order], atol=2e-3)


def test_tied_rows_do_not_widen_the_band_of_a_quantile(random):
    x, y = random.integers(20, 80, 500), random.normal(size=500)
    lower, upper = smooth(x, y, quantile=[0.1, 0.5, 0.9]).predict_interval([50])
    # A straight line's bands are 0.30, 0.22 and 0.30 wide.
    assert np.all(upper - lower < [0.5, 0.4, 0.5])


def test_a_short_series_allows_for_correlation_that_is_only_likely(random):
    x, covered = np.linspace(0, 1, 50), []
    for _ in range(60):
        noise = lfilter([0.26], [1, -0.5], random.normal(size=70))[20:]
        result = smooth(x, np.sin(6 * x) + noise)
        if "correlated" not in result.summary()["noise"][0]:
            covered.append((result.lower < np.sin(6 * x)) & (np.sin(6 * x) < result.upper))
    assert len(covered) > 30 and np.mean(covered) > 0.85


def test_tails_are_named_by_their_extremes(random):
    x, noise = np.linspace(0, 1, 600), random.uniform(-1, 1, 600)
    assert smooth(x, x + noise).summary()["noise"][0] == "light-tailed"
    noise[[100, 300, 301, 500]] = 5, -5, 5, -5
    assert smooth(x, x + noise).summary()["noise"][0] == "heavy-tailed"
