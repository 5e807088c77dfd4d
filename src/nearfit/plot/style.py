"""What all pictures share."""

import io
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearfit.runtime.arrays import Ints, evenly_spaced

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8a8f98"
MOST_LABELS = 20

_MOST_POINTS = 50_000
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "SimHei",
    "WenQuanYi Zen Hei",
)


def prepare(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new pyplot figure, without the top and right lines."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def palette(n: int) -> list[Any]:
    """`n` distinct colours."""
    if n <= len(COLORS):
        return list(COLORS[:n])
    if n <= MOST_LABELS:
        return [colormaps["tab10" if n <= 10 else "tab20"](i) for i in range(n)]
    return [colormaps["turbo"](i * 0.618 % 1) for i in range(n)]


def thin(n: int) -> tuple[Ints, float]:
    """Which of `n` points to draw, and the size that suits that many."""
    shown = evenly_spaced(n, _MOST_POINTS)
    return shown, min(22.0, max(1.5, 9000 / max(len(shown), 1)))


@cache
def as_text() -> dict[str, Any]:
    """Properties under which users' words are drawn as typed, never as mathematics."""
    installed = set(font_manager.get_font_names())
    return {
        "parse_math": False,
        "fontfamily": ["sans-serif", *(f for f in _CHINESE_FONTS if f in installed)],
    }


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """A legend of users' words. Matplotlib would skip those that start with an underscore."""
    box = ax.legend(handles, ["label"] * len(handles), frameon=False, fontsize="small", **options)
    box.get_title().set(**as_text())
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label)[:40], **as_text())


def new_figure(
    width: float, height: float, panels: Sequence[float] = (1,)
) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot does not know of, so that no window opens. `panels` are widths."""
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(1, len(panels), squeeze=False, width_ratios=panels)[0])


def render(figure: Figure, format: str = "png", dpi: int = 130) -> bytes:
    """The figure as a file's contents."""
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(stream, format=format, dpi=dpi)
    return stream.getvalue()
