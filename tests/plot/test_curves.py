"""Pictures of curves: they compose, and say what they show."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import nearfit

X = np.linspace(0, 10, 120)
Y = np.sin(X) + np.random.default_rng(0).normal(0, 0.2, 120)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_curves_follow_the_cycle_and_share_one_caption(ax):
    ax.set_prop_cycle(color=["red", "green", "blue"])
    ax.set_title("Mine")
    nearfit.smooth(X, Y).plot(ax, label="first")
    nearfit.smooth(X, -Y).plot(ax, label="second", points=False, band=False)
    nearfit.smooth(X, 2 * Y).plot(ax, color="black", points=False)
    assert [to_hex(line.get_color()) for line in ax.lines] == ["#ff0000", "#008000", "#000000"]
    assert ax.get_legend_handles_labels()[1] == ["first", "second"]
    assert len(ax.collections) == 3
    assert [text.get_text() for text in ax.texts] == ["95% confidence band"]
    assert (ax.get_title(), ax.get_title("right")) == ("Mine", "")


@pytest.mark.parametrize("width", [{}, {"span": 0.9}, {"bandwidth": 0.1}])
def test_a_gap_is_dotted_at_any_width(ax, width):
    kept = np.abs(X - 5) > 1
    solid, dotted = nearfit.smooth(X[kept], Y[kept], **width).plot(ax).lines
    x = solid.get_xdata()
    assert np.isnan(solid.get_ydata()[np.abs(x - 5) < 1]).all()
    assert dotted.get_linestyle() == ":"
    assert np.isfinite(dotted.get_ydata()[np.abs(x - 5) < 1]).all()


def test_weights_size_the_points_and_outcomes_show_proportions(ax):
    weights = np.where(X > 5, 4, 1)
    sizes = nearfit.smooth(X, Y, weights=weights).plot(ax, band=False).collections[0].get_sizes()
    np.testing.assert_allclose(sizes / sizes[0], weights)
    ax.clear()
    shares = nearfit.smooth(X, Y > 0.3).plot(ax, band=False).collections[1].get_offsets()[:, 1]
    assert len(shares) == 8 and shares.mean() == pytest.approx(np.mean(Y > 0.3))
    assert "binomial" in ax.texts[0].get_text()


def test_a_map_fades_where_the_band_holds_zero(ax, random):
    places, z = random.random((400, 2)), pd.Series(random.normal(size=400), name="z")
    result = nearfit.smooth(
        places, z * np.maximum(places[:, 0] - 0.5, 0) * 4 + random.normal(0, 0.2, 400), linear=z
    )
    found, errors = (part[:, 1] for part in result.coefficients(return_std=True))
    opacity = nearfit.plot.coefficient(result, "z", ax).collections[0].get_facecolors()[:, 3]
    np.testing.assert_array_equal(opacity == 1, np.abs(found) > 1.959964 * errors)
    assert 0.3 < np.mean(opacity == 1) < 0.8


def test_residuals(ax):
    result = nearfit.smooth(X, Y)
    np.testing.assert_allclose(
        nearfit.plot.residuals(result, ax).collections[0].get_offsets(), np.c_[X, result.residuals]
    )


def test_plotnine_draws_the_curve_and_its_band():
    plotnine = pytest.importorskip("plotnine")
    layer = plotnine.geom_smooth(
        method=nearfit.plot.plotnine_smoother, level=0.9, method_args={"degree": 2}
    )
    picture = plotnine.ggplot(pd.DataFrame({"a": X, "b": Y}), plotnine.aes("a", "b")) + layer
    ax = picture.draw().axes[0]
    (x, y), expected = ax.lines[0].get_data(), nearfit.smooth(X, Y, degree=2, level=0.9)
    np.testing.assert_allclose(y, expected.predict(x))
    outline, (lower, upper) = (
        ax.collections[0].get_paths()[0].vertices[:, 1],
        expected.predict_interval(x),
    )
    np.testing.assert_allclose([outline.min(), outline.max()], [lower.min(), upper.max()])


def test_seaborn_draws_a_curve_and_a_band_for_each_group(ax):
    objects = pytest.importorskip("seaborn.objects")
    frame = pd.DataFrame({"a": X, "b": Y, "g": ["p", "q"] * 60})
    picture = objects.Plot(frame, x="a", y="b", color="g").add(
        objects.Line(), nearfit.plot.seaborn_smoother()
    )
    picture.add(objects.Band(), nearfit.plot.seaborn_smoother()).on(ax).plot()
    x, y = ax.lines[1].get_data()
    np.testing.assert_allclose(y, nearfit.smooth(X[1::2], Y[1::2]).predict(x))
    assert len(ax.patches) == 2


def test_residuals_of_a_yearly_cycle_name_no_year(ax, random):
    days = pd.date_range("2020-01-01", periods=1100)
    nearfit.plot.residuals(nearfit.smooth(days, random.normal(size=1100), period="1 year"), ax)
    ax.figure.draw_without_rendering()
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert "Jan" in labels and not any("202" in label for label in labels)
