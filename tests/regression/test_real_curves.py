"""Default curves on real series and tables, and on the awkward shapes that those have."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from nearfit import smooth

close = np.testing.assert_allclose


def chosen(result, column):
    return result.summary()[column][0]


def test_the_nile_falls_once():
    data = sm.datasets.nile.load_pandas().data
    result = smooth(data.year, data.volume)
    assert chosen(result, "degrees_of_freedom") < 12
    close(result.predict([1880, 1940]), [1100, 850], atol=60)


@pytest.mark.parametrize("series", ["realgdp", "unemp", "tbilrate", "cpi"])
def test_economic_series_are_not_interpolated(series):
    y = sm.datasets.macrodata.load_pandas().data[series]
    result = smooth(np.arange(len(y)), y)
    assert "correlated" in chosen(result, "noise")
    assert chosen(result, "degrees_of_freedom") < 40


def test_the_motorcycle_band_is_narrow_before_the_impact(shared):
    data = pd.read_csv(shared / "mcycle.csv")
    result = smooth(data.times, data.accel)
    before, during = np.diff(result.predict_interval([8, 35], kind="prediction"), axis=0)[0]
    assert before < 12 and during > 90
    close(result.predict([8, 21]), [-2, -117], atol=8)


def test_co2_keeps_its_seasons_and_crosses_a_missing_year(shared):
    data = pd.read_csv(shared / "co2_weekly.csv", parse_dates=["date"]).dropna()
    kept, missing = (data[own] for own in (data.date.dt.year != 1980, data.date.dt.year == 1980))
    result = smooth(kept.date, kept.co2)
    lower, upper = result.predict_interval(missing.date)
    assert result.residuals.std() < 0.5
    assert np.abs(result.predict(missing.date) - missing.co2).max() < 5
    assert np.mean((lower < missing.co2) & (missing.co2 < upper)) > 0.85


def test_house_values_stay_in_range_far_from_the_houses(shared):
    data = pd.read_csv(shared / "california_housing.csv.gz")[::4]
    places = data[["longitude", "latitude"]]
    grid = np.stack(np.meshgrid(*np.linspace(places.min(), places.max(), 40).T), axis=-1).reshape(
        -1, 2
    )
    result = smooth(places, data.median_house_value)
    fitted, widths = result.predict(grid), np.diff(result.predict_interval(grid), axis=0)[0]
    assert fitted.min() >= 0 and fitted.max() < 600_000
    assert widths[0] > 2 * np.median(result.upper - result.lower)


@pytest.mark.parametrize("curve", [np.sqrt, np.log1p, lambda x: np.exp(x / 2)])
def test_a_short_table_without_noise_has_a_modest_band(curve):
    x = np.arange(15.0)
    lower, upper = smooth(x, curve(x)).predict_interval(x[:-1] + 0.5)
    assert np.all(upper - lower < 0.3 * np.ptp(curve(x)))


@pytest.mark.parametrize("kind", ["mostly zero", "many decades"])
def test_quantiles_without_a_density_keep_their_range_and_levels(random, kind):
    x, levels = random.lognormal(0, 2.5, 300), np.array([0.05, 0.5, 0.95])
    y = x**0.75 * random.lognormal(0, 0.7, 300)
    if kind == "mostly zero":
        y = np.where(x > 4, random.integers(0, 100, 300), 0)
    fitted = smooth(x, y, quantile=levels).fitted
    assert y.min() - 1e-3 <= fitted.min() and fitted.max() <= y.max() + 1e-3
    assert np.all(np.mean(y[:, None] < fitted - 1e-3, axis=0) < levels + 0.07)
    assert np.all(np.mean(y[:, None] < fitted + 1e-3, axis=0) > levels - 0.07)


def test_proportions_of_trials_are_binomial(random):
    x, trials = np.linspace(-6, 6, 25), random.integers(20, 200, 25)
    shares = random.binomial(trials, 1 / (1 + np.exp(-x))) / trials
    assert chosen(smooth(x, shares, weights=trials), "family") == "binomial"
    assert chosen(smooth(x, shares * 0.99, weights=trials), "family") == "gaussian"


def test_a_median_passes_through_a_heap_of_tied_rows(random):
    x = np.r_[np.zeros(300), random.uniform(10, 100, 200)]
    y = np.r_[np.full(130, 18.1), random.uniform(2, 28, 170), random.uniform(1, 8, 200)]
    result = smooth(x, y, quantile=[0.05, 0.5, 0.95])
    median = result.fitted[:, 1]
    assert np.mean(y < median - 1e-6) < 0.58 and np.mean(y <= median + 1e-6) > 0.42
    assert result.lower.min() >= 0


def test_quantiles_are_described_by_their_whole_curve(random):
    x = random.random(2000)
    result = smooth(x, np.sin(20 * x) + random.normal(0, 0.2, 2000), quantile=[0.1, 0.5, 0.9])
    assert result.summary()["degrees_of_freedom"].min() > 12
