"""Draw a fit over two predictors, and the local coefficients of linear columns."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from nearfit.curves.groups import describe_key
from nearfit.plot.curves import Look, caption, curve_grid, draw_line, label_axis
from nearfit.plot.style import GREY, MOST_LABELS, as_text, legend, thin

if TYPE_CHECKING:
    from nearfit.curves.curve_set import CurveSet

_SURFACE_POINTS = 90
_FADED = 0.16


def _across_and_up(curves: "CurveSet", columns: list[int], ax: Axes) -> list[int]:
    """Label the axes. On the globe, longitude runs across and a degree has its true shape."""
    if curves.settings.metric == "haversine":
        columns = [1, 0]
        latitude = float(np.nanmedian(curves.table.points.X[:, 0]))
        ax.set_aspect(1 / max(math.cos(math.radians(latitude)), 0.2), adjustable="datalim")
    label_axis(curves, columns[0], ax)
    up = curves.schema.axes[columns[1]]
    ax.set_ylabel(up.name, **as_text(up.name))
    return columns


def draw_surface(curves: "CurveSet", columns: list[int], look: Look, ax: Axes) -> None:
    """Filled contours of the first output, left blank far from the data."""
    (key,), shape = curves.regressions, (_SURFACE_POINTS, _SURFACE_POINTS)
    grid, X = (
        curves.grid(_SURFACE_POINTS, key, columns),
        curves.folded(curves.regressions[key].sample.predictors.X),
    )
    values = curves.predict(grid)[:, 0].reshape(shape)
    cells = np.histogram2d(X[:, columns[0]], X[:, columns[1]], bins=_SURFACE_POINTS)[0] > 0
    reach = max(1, round(0.6 * _SURFACE_POINTS / cells.sum() ** 0.5))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(cells, reach), (2 * reach + 1,) * 2)
    is_near = around.any(axis=(2, 3))
    order = [1, 0] if curves.settings.metric == "haversine" else columns
    filled = ax.contourf(
        *(np.asarray(curves.schema.axes[i].decode(grid.X[:, i])).reshape(shape) for i in order),
        np.ma.masked_where(~is_near, values),
        levels=MaxNLocator(16).tick_values(*np.quantile(values[cells], [0.005, 0.995])),
        extend="both",
    )
    if look.points:
        shown, size = thin(len(X))
        at = [curves.schema.axes[i].decode(X[shown, i]) for i in order]
        ax.scatter(at[0], at[1], size / 3, "black", alpha=0.2, linewidths=0)
    _across_and_up(curves, columns, ax)
    levels = curves.settings.levels
    name = f"{f'quantile {levels[0]:g} of' if levels else 'fitted'} {curves.schema.responses[0]}"
    ax.figure.colorbar(filled, ax=ax).set_label(name, **as_text(name))
    if not is_near.all():
        caption(ax, "blank far from the data")


def draw_coefficients(curves: "CurveSet", terms: list[int], look: Look, axes: list[Axes]) -> None:
    """Each of some terms on its own axes: a curve along one predictor, or a map over two."""
    columns = curves.varying
    if len(columns) == 1:
        keys = list(curves.regressions)[:MOST_LABELS]
        for key in keys:
            _draw_along(curves, key, terms, look, axes)
        if len(keys) > 1:
            legend(
                axes[0],
                [line for line in axes[0].lines if line.get_gid()],
                list(map(describe_key, keys)),
            )
    else:
        _draw_maps(curves, columns[:2], terms, axes)
    for term, ax in zip(terms, axes, strict=True):
        name = curves.schema.term_names[term]
        if not ax.get_title():
            ax.set_title(name, fontsize="medium", **as_text(name))


def _z(curves: "CurveSet") -> float:
    return float(ndtri((1 + curves.level) / 2))


def _draw_along(
    curves: "CurveSet", key: Hashable, terms: list[int], look: Look, axes: list[Axes]
) -> None:
    (column,) = curves.varying
    grid, gaps = curve_grid(curves, key, column)
    values, errors = (part[:, 0] for part in curves.estimate(grid, "coefficients", errors=True))
    x = curves.schema.axes[column].decode(grid.X[:, column])
    for term, ax in zip(terms, axes, strict=True):
        line = draw_line(
            ax, x, values[:, term], gaps, color=look.color, label=look.label, gid="curve"
        )
        if look.band:
            half = _z(curves) * errors[:, term]
            ax.fill_between(
                x,
                values[:, term] - half,
                values[:, term] + half,
                color=line.get_color(),
                alpha=0.2,
                linewidth=0,
            )
        if term > 0:
            ax.axhline(0, color=GREY, linewidth=0.7)
        label_axis(curves, column, ax)


def _draw_maps(curves: "CurveSet", columns: list[int], terms: list[int], axes: list[Axes]) -> None:
    values, errors = (part[:, 0] for part in curves.estimate(None, "coefficients", errors=True))
    known = np.flatnonzero(~np.isnan(values[:, 0]))
    shown, size = thin(len(known))
    rows, X = known[shown], curves.folded(curves.table.points.X)
    for term, ax in zip(terms, axes, strict=True):
        own = values[rows, term]
        is_clear = np.abs(own) > _z(curves) * errors[rows, term]
        scale = _color_scale(own)
        colors = scale.to_rgba(own)
        colors[:, 3] = np.where(is_clear, 1.0, _FADED)
        order = [1, 0] if curves.settings.metric == "haversine" else columns
        at = [curves.schema.axes[i].decode(X[rows, i]) for i in order]
        edges: Any = np.where(is_clear[:, None], [0, 0, 0, 0.35], [0, 0, 0, 0.15])
        ax.scatter(
            at[0], at[1], 2.2 * size, colors, edgecolors=edges, linewidths=0.4 if size > 8 else 0
        )
        _across_and_up(curves, columns, ax)
        ax.figure.colorbar(scale, ax=ax, shrink=0.85)
        if not is_clear.all():
            ax.margins(y=0.12)
            caption(ax, f"faded where the {100 * curves.level:g}% band holds zero")


def _color_scale(values: Any) -> ScalarMappable:
    """Two hues about zero if the values have both signs, and otherwise one run of colours."""
    low, high = np.quantile(values, [0.01, 0.99])
    if low < 0 < high:
        return ScalarMappable(Normalize(-max(-low, high), max(-low, high)), colormaps["RdBu_r"])
    return ScalarMappable(Normalize(low, high), colormaps["viridis"])
