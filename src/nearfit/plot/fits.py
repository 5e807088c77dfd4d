"""Pictures of local regressions."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from nearfit.plot.curves import (
    Look,
    caption,
    describe_choices,
    draw_curves,
    label_axis,
    place_caption,
    use_own_colors,
)
from nearfit.plot.style import COLORS, GREY, MOST_LABELS, as_text, palette, prepare, thin
from nearfit.plot.surfaces import draw_coefficients, draw_surface

if TYPE_CHECKING:
    from nearfit.curves import Smooth
    from nearfit.curves.curve_set import CurveSet

_MOST_PANELS = 12


def _curves_of(result: "Smooth") -> "CurveSet":
    from nearfit.curves.result import curves_of

    return curves_of(result)


def smooth(
    result: "Smooth",
    ax: Axes | None = None,
    *,
    kind: str = "confidence",
    color: Any = None,
    label: str | None = None,
    points: bool = True,
    band: bool = True,
) -> Axes:
    """Points, curve and band; a surface for two predictors; else observed against fitted.

    A fit with linear columns shows its coefficients: all of them in a new figure, or the first on
    given axes.

    Parameters
    ----------
    result : Smooth
        What `nearfit.smooth` returned.
    ax : matplotlib Axes, default=None
    kind : {"confidence", "prediction"}, default="confidence"
        The band to draw.
    color : matplotlib colour, default=None
        By default, the next of the axes' cycle.
    label : str, default=None
        The curve's name in a legend.
    points, band : bool, default=True
        Whether to draw the rows, and the band.

    Returns
    -------
    matplotlib Axes
    """
    curves, look = _curves_of(result), Look(kind, color, label, points, band)
    if curves.schema.linear and ax is None:
        from matplotlib import pyplot

        return coefficient_panels(result, pyplot.figure(layout="constrained"), look)[0]
    is_new, ax, varying = ax is None, prepare(ax), curves.varying
    if is_new:
        use_own_colors(ax, len(curves.regressions) * len(curves.schema.responses))
    if curves.schema.linear:
        draw_coefficients(curves, [min(1, len(curves.schema.term_names) - 1)], look, [ax])
        return ax
    is_crowd = len(curves.regressions) > MOST_LABELS
    if len(varying) == 1:
        if band and not is_crowd:
            caption(ax, f"{100 * curves.level:g}% {kind} band")
        draw_curves(curves, varying[0], look, ax)
    elif len(varying) == 2 and not curves.schema.by:
        draw_surface(curves, varying, look, ax)
    else:
        _draw_against_fitted(curves, look, ax)
    if not is_crowd and (notes := describe_choices(curves)):
        caption(ax, *notes)
    place_caption(ax)
    return ax


def coefficient_panels(result: "Smooth", figure: Figure, look: Look) -> list[Axes]:
    """Fill a figure with a panel for each coefficient."""
    curves = _curves_of(result)
    terms = list(range(min(len(curves.schema.term_names), _MOST_PANELS)))
    n_across = 2 if len(terms) == 4 else min(len(terms), 3)
    n_down = math.ceil(len(terms) / n_across)
    figure.set_size_inches(4.6 * n_across, 3.9 * n_down)
    axes = [prepare(figure.add_subplot(n_down, n_across, term + 1)) for term in terms]
    for ax in axes:
        use_own_colors(ax, len(curves.regressions))
    draw_coefficients(curves, terms, look, axes)
    return axes


def coefficient(result: "Smooth", term: str, ax: Axes | None = None) -> Axes:
    """One local coefficient: a map, faded where its band holds zero, or a curve with its band.

    Parameters
    ----------
    result : Smooth
        A fit with linear columns.
    term : str
        "intercept", a linear column, or for a category of one, a name such as "soil[clay]".
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    curves = _curves_of(result)
    if term not in (names := curves.schema.term_names):
        raise ValueError(f"The fit has no coefficient {term!r}. Use one of {', '.join(names)}.")
    ax = prepare(ax)
    draw_coefficients(curves, [names.index(term)], Look(), [ax])
    return ax


def _draw_against_fitted(curves: "CurveSet", look: Look, ax: Axes) -> None:
    shown, size = thin(len(curves.table.Y))
    fitted, name = curves.predict(None)[shown, 0], curves.schema.responses[0]
    ax.scatter(
        fitted,
        curves.table.Y[shown, 0],
        size,
        color=look.color or GREY,
        alpha=0.5,
        linewidths=0,
        label=look.label,
    )
    ax.axline((float(np.nanmean(fitted)),) * 2, slope=1, color=COLORS[0])
    ax.set_xlabel("fitted")
    ax.set_ylabel(name, **as_text(name))


def residuals(result: "Smooth", ax: Axes | None = None) -> Axes:
    """The first response's residuals, along its one predictor or else against the fit.

    Parameters
    ----------
    result : Smooth
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    curves, ax = _curves_of(result), prepare(ax)
    output = int(np.abs(np.array(curves.settings.levels or [0.5]) - 0.5).argmin())
    fitted = result.fitted.reshape(len(curves.table.Y), -1)[:, output]
    known = np.flatnonzero(~np.isnan(fitted + curves.table.Y[:, 0]))
    shown, size = thin(len(known))
    rows, along = known[shown], fitted
    if is_curve := len(curves.varying) == 1 and not curves.schema.linear:
        along = curves.folded(curves.table.points.X)[:, curves.varying[0]]
    axis = curves.schema.axes[curves.varying[0]]
    x = axis.decode(along[rows]) if is_curve else along[rows]
    ax.scatter(
        x, curves.table.Y[rows, 0] - fitted[rows], 0.7 * size, color=GREY, alpha=0.6, linewidths=0
    )
    ax.axhline(0, color=COLORS[0], linewidth=1)
    if is_curve:
        label_axis(curves, curves.varying[0], ax)
    else:
        ax.set_xlabel("fitted")
    ax.set_ylabel("residual")
    return ax


def score_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The score of each width that was tried: overfitting on the left, underfitting on the right.

    Parameters
    ----------
    model : LocalRegression or Smooth
        Fitted without a width. There is a line for each of its first 20 curves.
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    if hasattr(model, "score_curve_"):
        curves = [model.score_curve_]
    else:
        fits = (fit for own in _curves_of(model).regressions.values() for fit in own.fits)
        curves = [fit.description.scores for fit in fits][:MOST_LABELS]
    if curves[0] is None:
        raise ValueError("The width was given, so none were scored. Fit without a width.")
    ax = prepare(ax)
    for curve, color in zip(curves, palette(len(curves)), strict=True):
        scores = np.where(curve.scores < 1e299, curve.scores, np.nan)
        ax.plot(curve.widths, scores, ".-", color=color)
        chosen = scores[np.abs(curve.widths - curve.chosen).argmin()]
        ax.plot(curve.chosen, chosen, "o", color=color, markersize=11, fillstyle="none")
    ax.set(
        xscale="log", xlabel=f"overfits  ←  {curves[0].kind}  →  underfits", ylabel="score per row"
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
