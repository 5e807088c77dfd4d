"""Pictures of local regressions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from nearfit.plot.style import COLORS, GREY, MOST_LABELS, as_text, legend, palette, prepare, thin

if TYPE_CHECKING:
    from nearfit.regression.smoothing import Smooth

_CURVE_POINTS, _SURFACE_POINTS = 800, 90


def smooth(result: "Smooth", ax: Axes | None = None, *, kind: str = "confidence") -> Axes:
    """Points, curve and band; a surface for two predictors; else observed against fitted.

    Parameters
    ----------
    result : Smooth
        What `nearfit.smooth` returned.
    ax : matplotlib Axes, default=None
    kind : {"confidence", "prediction"}, default="confidence"
        The band to draw.

    Returns
    -------
    matplotlib Axes
    """
    ax, varying = prepare(ax), result.varying
    if len(varying) == 1:
        _curves(result, varying[0], kind, ax)
    elif len(varying) == 2 and not result.is_grouped:
        _surface(result, varying, ax)
    else:
        shown, size = thin(len(result.X))
        fitted = result.fitted.reshape(result.Y.shape)[shown, 0]
        ax.scatter(fitted, result.Y[shown, 0], size, GREY, alpha=0.5, linewidths=0)
        ax.axline((np.nanmean(fitted),) * 2, slope=1, color=COLORS[0])
        ax.set_xlabel("fitted")
        ax.set_ylabel(result.y_names[0], **as_text())
    return ax


def _curves(result: "Smooth", column: int, kind: str, ax: Axes) -> None:
    axis, n_outputs = result.axes[column], len(result.y_names)
    colors, names = palette(len(result.models) * n_outputs), []
    lines: list[Any] = []
    size = thin(len(result.X))[1]
    for key in result.models:
        grid = result.grid(_CURVE_POINTS, key)
        x = grid[axis.name]
        bands = result.predict_with_band(grid, key, kind=kind).reshape(3, len(grid), -1)
        X, Y = result.X[result.groups[key]], result.Y[result.groups[key]]
        shown = thin(len(X))[0]
        shown = shown[~np.isnan(X[shown, column])]
        for output, (fit, lower, upper) in enumerate(np.moveaxis(bands, 2, 0)):
            color = colors[len(lines)]
            dots = GREY if len(colors) == 1 else color
            ax.scatter(
                axis.decode(X[shown, column]),
                Y[shown, output],
                size,
                color=dots,
                alpha=0.5,
                linewidths=0,
            )
            ax.fill_between(x, lower, upper, color=color, alpha=0.22, linewidth=0)
            lines += ax.plot(x, fit, color=color, linewidth=1.6)
            parts = [str(key)] * result.is_grouped + [result.y_names[output]] * (n_outputs > 1)
            names.append(", ".join(parts))
    if 1 < len(lines) <= MOST_LABELS:
        legend(ax, lines, names)
    if axis.origin:
        ax.xaxis.set_major_formatter(
            ConciseDateFormatter(ax.xaxis.get_major_locator(), axis.zone or None)
        )
    ax.set_title(f"{100 * result.level:g}% {kind} band", loc="right", fontsize="small", color=GREY)
    ax.set_xlabel(axis.name, **as_text())
    ax.set_ylabel(result.y_names[0] if n_outputs == 1 else "", **as_text())


def _surface(result: "Smooth", columns: Sequence[int], ax: Axes) -> None:
    grid, shape = result.grid(_SURFACE_POINTS), (_SURFACE_POINTS, _SURFACE_POINTS)
    values = result.predict(grid).reshape(*shape, -1)[:, :, 0]
    known = ~np.isnan(result.X).any(axis=1)
    X, (across, up) = result.X[known][:, columns], (result.axes[i] for i in columns)
    # Far from the data a fit is extrapolation, which would take over the colour scale.
    cells = np.histogram2d(X[:, 0], X[:, 1], bins=_SURFACE_POINTS)[0] > 0
    reach = max(1, round(0.6 * _SURFACE_POINTS / cells.sum() ** 0.5))
    is_near = np.lib.stride_tricks.sliding_window_view(
        np.pad(cells, reach), (2 * reach + 1,) * 2
    ).any(axis=(2, 3))
    filled = ax.contourf(
        *(grid[axis.name].to_numpy().reshape(shape) for axis in (across, up)),
        np.ma.masked_where(~is_near, values),
        levels=MaxNLocator(16).tick_values(*np.quantile(values[cells], [0.005, 0.995])),
        extend="both",
    )
    shown, size = thin(len(X))
    ax.scatter(
        across.decode(X[shown, 0]),
        up.decode(X[shown, 1]),
        size / 3,
        "black",
        alpha=0.2,
        linewidths=0,
    )
    ax.figure.colorbar(filled, ax=ax).set_label(f"fitted {result.y_names[0]}", **as_text())
    if not is_near.all():
        ax.set_title("blank far from the data", loc="right", fontsize="small", color=GREY)
    ax.set_xlabel(across.name, **as_text())
    ax.set_ylabel(up.name, **as_text())


def score_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The score of each width that was tried: overfitting on the left, underfitting on the right.

    Parameters
    ----------
    model : LocalRegression or Smooth
        Fitted without a width. With groups, there is a line for each.
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    curves = (
        [own.curve for own in model.models.values()]
        if hasattr(model, "models")
        else [model.score_curve_]
    )
    if curves[0] is None:
        raise ValueError("The width was given, so none were scored. Fit without a width.")
    ax = prepare(ax)
    for curve, color in zip(curves, palette(len(curves)), strict=True):
        ax.plot(curve.widths, curve.scores, ".-", color=color)
        ax.plot(
            curve.chosen,
            curve.scores[np.abs(curve.widths - curve.chosen).argmin()],
            "o",
            color=color,
            markersize=11,
            fillstyle="none",
        )
    ax.set(
        xscale="log",
        xlabel=f"overfits  ←  {curves[0].kind}  →  underfits",
        ylabel="corrected AIC per row",
    )
    ax.xaxis.set(
        major_locator=LogLocator(numticks=6),
        major_formatter=StrMethodFormatter("{x:g}"),
        minor_formatter=NullFormatter(),
    )
    return ax


def kernel_weights(at: float, bandwidths: Sequence[float], ax: Axes | None = None) -> Axes:
    """The Gaussian weights around one query, for each bandwidth.

    Parameters
    ----------
    at : float
        The query.
    bandwidths : sequence of float
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    ax, offsets = prepare(ax), np.linspace(-1, 1, 1001) * max(bandwidths)
    for k, color in zip(bandwidths, palette(len(bandwidths)), strict=True):
        ax.plot(at + offsets, np.exp(-((offsets / k) ** 2) / 2), color=color, label=f"k = {k:g}")
    ax.set(xlabel="x", ylabel="weight")
    ax.legend(frameon=False)
    return ax
