"""Pictures of embeddings."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nearfit.plot.style import COLORS, GREY, MOST_LABELS, as_text, legend, palette, prepare, thin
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
    """A map of the first two axes of an embedding.

    Parameters
    ----------
    Y : array-like of shape (n_samples, n_components)
        One axis is drawn against the row number.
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
    ax, points = prepare(ax), np.asarray(Y, dtype=float)
    is_line = points.shape[1] == 1
    points = np.c_[points, np.arange(len(points))] if is_line else points[:, :2]
    shown, size = thin(len(points))
    # In a fixed order, the last class would cover the others.
    shown = np.random.default_rng(0).permutation(shown)
    if color is None:
        ax.scatter(points[shown, 0], points[shown, 1], size, COLORS[0], alpha=0.7, linewidths=0)
    else:
        _scatter_colored(points[shown], pd.Series(np.asarray(color)[shown]), size, key, ax)
    if images is not None:
        _add_thumbnails(points, np.asarray(images), ax)
    ax.set(xlabel="dim1", ylabel="row" if is_line else "dim2")
    return ax


def _scatter_colored(
    points: Floats, color: pd.Series, size: float, key: str | None, ax: Axes
) -> None:
    is_number = color.dtype.kind in "fiu"
    if is_number and (color.nunique() > MOST_LABELS or (color.dropna() % 1).any()):
        dots = ax.scatter(
            points[:, 0],
            points[:, 1],
            size,
            color,
            linewidths=0,
            plotnonfinite=True,
            cmap=colormaps["viridis"].with_extremes(bad=GREY),
        )
        if key is not None:
            ax.figure.colorbar(dots, ax=ax).set_label(key, **as_text())
        return
    codes, classes = pd.factorize(color, sort=True)
    colors = [*palette(len(classes)), GREY]
    ax.scatter(
        points[:, 0], points[:, 1], size, to_rgba_array(colors)[codes], alpha=0.85, linewidths=0
    )
    if key is not None and len(classes) <= MOST_LABELS:
        handles = [Line2D([], [], marker="o", linestyle="", color=own) for own in colors[:-1]]
        names: Any = [f"{value:g}" for value in classes] if is_number else classes
        legend(ax, handles, names, loc="center left", bbox_to_anchor=(1, 0.5), title=key)


def _add_thumbnails(points: Floats, images: Any, ax: Axes) -> None:
    scaled = points / np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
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
    ax = prepare(ax)
    ax.plot(result.dimensions, result.residual_variance, "o-", color=COLORS[0])
    ax.axvline(result.dimension, color=GREY, linestyle=":", ymax=0.4)
    ax.set(
        xlabel="dimensions",
        ylabel="residual variance",
        title=f"Estimated dimension: {result.dimension}",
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
