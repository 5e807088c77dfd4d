"""Pictures of comparisons and recognition rates."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nearfit.plot.style import COLORS, GREY, prepare

if TYPE_CHECKING:
    from nearfit.study.comparison import Comparison
    from nearfit.study.recognition import Recognition


def timings(table: "Comparison", ax: Axes | None = None) -> Axes:
    """The time of each cell of the largest size, by stage.

    Parameters
    ----------
    table : Comparison
        What `compare` returned.
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    from nearfit.study.comparison import describe_cell

    ax, size = prepare(ax), table["n_samples"].max()
    cells = table[table["n_samples"] == size].dropna(subset="seconds")
    names, start = [describe_cell(row) for _, row in cells.iterrows()], np.zeros(len(cells))
    for (name, seconds), color in zip(cells.filter(like="_seconds").items(), COLORS, strict=False):
        if seconds.any():
            ax.barh(
                names, seconds, left=start, color=color, label=str(name).removesuffix("_seconds")
            )
            start += seconds.to_numpy()
    ax.invert_yaxis()
    ax.set_xlabel(f"seconds for {size:,} rows")
    ax.locator_params(axis="x", nbins=5)
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


def accuracy(table: "Recognition", ax: Axes | None = None) -> Axes:
    """Each method's recognition rate, with its standard deviation over the splits.

    Parameters
    ----------
    table : Recognition
        What `recognize` returned.
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    from nearfit.study.recognition import TITLES

    ax, names = prepare(ax), table["method"].map(TITLES)
    ax.errorbar(
        table["accuracy"], names, xerr=table["accuracy_std"], fmt="o", color=COLORS[0], capsize=3
    )
    ax.axvline(table["accuracy"].iloc[0], color=GREY, linestyle=":")
    ax.invert_yaxis()
    ax.set_xlabel("recognition rate")
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def accuracy_curves(
    table: "Recognition", setting: str = "n_components", ax: Axes | None = None
) -> Axes:
    """The recognition rate as one setting varies, against the methods that have none.

    Parameters
    ----------
    table : Recognition
        What `recognize` returned.
    setting : {"n_components", "n_neighbors"}, default="n_components"
    ax : matplotlib Axes, default=None

    Returns
    -------
    matplotlib Axes
    """
    from nearfit.study.recognition import TITLES

    ax, curves = prepare(ax), table.curves[table.curves["setting"] == setting]
    for (method, title), color in zip(TITLES.items(), (GREY, *COLORS[:4], COLORS[6]), strict=True):
        own = curves[curves["method"] == method]
        if method in ("raw", "locally-linear"):
            ax.axhline(
                table.set_index("method")["accuracy"][method],
                color=color,
                linestyle="--",
                linewidth=1,
                label=title,
            )
        elif len(own):
            ax.plot(own["value"], own["accuracy"], ".-", color=color, label=title)
    ax.set(
        xlabel="dimensions" if setting == "n_components" else "neighbours, k",
        ylabel="recognition rate",
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax
