"""Pictures of embeddings."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nearfit.plot.style import (
    COLORS,
    GREY,
    MOST_LABELS,
    as_text,
    legend,
    new_figure,
    palette,
    prepare,
    thin,
)
from nearfit.runtime.arrays import Floats

if TYPE_CHECKING:
    from nearfit.manifold.dimension import IntrinsicDimension

_THUMBNAIL_POINTS, _THUMBNAIL_SPACING = 26, 0.085


def embedding(
    Y: ArrayLike,
    color: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    images: ArrayLike | None = None,
    key: str | None = "",
) -> Axes:
    """A scatter plot of an embedding, with the same scale on every axis.

    Parameters
    ----------
    Y : array-like of shape (n_samples, n_components)
        One axis is drawn against the row number. Of three or more, the first three are drawn in
        perspective, unless there are `images` or `ax` is flat.
    color : array-like of shape (n_samples,), default=None
        Numbers, or classes.
    ax : matplotlib Axes, default=None
    images : array-like of shape (n_samples, height, width), default=None
        Draw a spread of these as thumbnails.
    key : str or None, default=""
        The title of the legend or colour bar; None leaves it out.

    Returns
    -------
    matplotlib Axes
    """
    points = np.asarray(Y, dtype=float)
    n_components = points.shape[1]
    if ax is None and n_components >= 3 and images is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot(projection="3d")
    ax = prepare(ax)
    if n_components == 1:
        points = np.c_[points, np.arange(len(points))]
    points = points[:, : 3 if ax.name == "3d" else 2]
    shown, size = thin(len(points))
    # In a fixed order, the last class would cover the others.
    shown = np.random.default_rng(0).permutation(shown)
    if color is None:
        _scatter(ax, points[shown], s=size, c=COLORS[0], alpha=0.7)
    else:
        _scatter_colored(points[shown], pd.Series(np.asarray(color)[shown]), size, key, ax)
    if images is not None:
        spans = np.ptp(points, axis=0)
        if n_components > 1:
            spans[:] = spans.max()
        _add_thumbnails(points, np.asarray(images), spans, ax)
    ax.set(xlabel="dim1", ylabel="row" if n_components == 1 else "dim2")
    if ax.name == "3d":
        ax.set(zlabel="dim3")
    # Matplotlib's own ticks overlap on a small picture of LLE's small coordinates.
    ax.locator_params(nbins=4 if ax.name == "3d" else 5)
    if n_components > 1:
        ax.set_aspect("equal", adjustable="datalim")
    return ax


def embedding_figure(
    Y: Floats, color: Any, title: str, *, images: Any = None, key: str | None = None
) -> Figure:
    """A whole picture of a map. Three axes get a view in perspective, and a view of each pair."""
    if Y.shape[1] < 3:
        figure, (ax,) = new_figure(8, 6)
        embedding(Y, color, ax, images=images, key=key).set_title(title)
        return figure
    figure = Figure((10, 8.5), layout="constrained")
    figure.suptitle(title if Y.shape[1] == 3 else f"{title}: the first three axes")
    for place, (first, second) in [(1, (0, 1)), (2, (0, 2)), (3, (1, 2))]:
        ax = figure.add_subplot(2, 2, place)
        embedding(Y[:, [first, second]], color, ax, images=images, key=key if place == 2 else None)
        ax.set(xlabel=f"dim{first + 1}", ylabel=f"dim{second + 1}")
    embedding(Y, color, figure.add_subplot(2, 2, 4, projection="3d"), key=None)
    return figure


def _scatter(ax: Axes, points: Floats, **style: Any) -> Any:
    """Points with two or three coordinates."""
    return ax.scatter(*points.T, linewidths=0, **style)


def _scatter_colored(
    points: Floats, color: pd.Series, size: float, key: str | None, ax: Axes
) -> None:
    is_number = color.dtype.kind in "fiu"
    if is_number and (color.nunique() > MOST_LABELS or (color.dropna() % 1).any()):
        dots = _scatter(
            ax,
            points,
            s=size,
            c=color.to_numpy(),
            plotnonfinite=True,
            cmap=colormaps["viridis"].with_extremes(bad=GREY),
        )
        if key is not None:
            ax.figure.colorbar(dots, ax=ax).set_label(key, **as_text(key))
        return
    codes, classes = pd.factorize(color, sort=True)
    colors = [*palette(len(classes)), GREY]
    _scatter(ax, points, s=size, c=to_rgba_array(colors)[codes], alpha=0.85)
    if key is not None and len(classes) <= MOST_LABELS:
        handles = [Line2D([], [], marker="o", linestyle="", color=own) for own in colors[:-1]]
        names: Any = [f"{value:g}" for value in classes] if is_number else classes
        legend(ax, handles, names, loc="center left", bbox_to_anchor=(1, 0.5), title=key)


def _add_thumbnails(points: Floats, images: Any, spans: Floats, ax: Axes) -> None:
    """`spans` are the ranges that the two sides of the picture stand for."""
    scaled = points / np.maximum(spans, 1e-300)
    is_free, limits = np.ones(len(points), dtype=bool), Normalize(images.min(), images.max())
    while is_free.any():
        row = int(is_free.argmax())
        is_free &= np.abs(scaled - scaled[row]).max(axis=1) > _THUMBNAIL_SPACING
        picture = OffsetImage(
            images[row], zoom=_THUMBNAIL_POINTS / max(images.shape[1:]), cmap="gray", norm=limits
        )
        ax.add_artist(AnnotationBbox(picture, tuple(points[row]), frameon=False))
    ax.margins(0.07)


def dimension(result: "IntrinsicDimension", ax: Axes | None = None) -> Axes:
    """Residual variance by dimension, with the local estimate across scales as an inset.

    Parameters
    ----------
    result : IntrinsicDimension
        What `intrinsic_dimension` returned.
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    ax, (low, high) = prepare(ax), result.dimension_range
    doubt = f" (estimates range from {low} to {high})" if low < high else ""
    ax.plot(result.dimensions, result.residual_variance, "o-", color=COLORS[0])
    ax.axvline(result.dimension, color=GREY, linestyle=":", ymax=0.4)
    ax.set(
        xlabel="dimensions",
        ylabel="residual variance",
        title=f"Estimated dimension: {result.dimension}{doubt}",
    )
    ax.set_ylim(0, 1.3 * max(result.residual_variance.max(), 1e-3))
    inset = prepare(ax.inset_axes((0.62, 0.6, 0.36, 0.32)))
    inset.plot(result.n_neighbors, result.levina_bickel, ".-", color=COLORS[1])
    inset.set_ylim(0, 1.25 * result.levina_bickel.max(initial=1))
    inset.set_title("Levina–Bickel estimate", fontsize="small")
    inset.set_xlabel("neighbours", fontsize="small")
    inset.tick_params(labelsize="small")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
