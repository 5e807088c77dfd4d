"""Draw curves along one predictor: their rows, their bands, and where they have no data."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from nearfit.curves.groups import describe_key
from nearfit.plot.style import COLORS, GREY, MOST_LABELS, as_text, legend, palette, thin
from nearfit.runtime.arrays import Flags, Floats

if TYPE_CHECKING:
    from nearfit.curves.columns import Axis
    from nearfit.curves.curve_set import CurveSet
    from nearfit.curves.table import Points

_CURVE_POINTS, _POINTS_IN_A_CROWD, _MOST_CURVE_POINTS = 600, 40, 8000
_POINTS_PER_DEGREE = 10
# A gap is this share of the range, and this many times the usual step.
_GAP_OF_RANGE, _GAP_IN_STEPS = 0.015, 15
_ROWS_PER_PROPORTION, _MOST_PROPORTIONS = 15, 30
_DATES_PER_INCH = 1.6
_CAPTION = "nearfit caption"


class Look(NamedTuple):
    """What the user asked to see."""

    kind: str = "confidence"
    color: Any = None
    label: str | None = None
    points: bool = True
    band: bool = True


def draw_curves(curves: "CurveSet", column: int, look: Look, ax: Axes) -> None:
    """Draw each group's outputs against one predictor."""
    axis, X = curves.schema.axes[column], curves.table.points.X
    if not ax.has_data() and _spans_decades(axis, X[:, column]):
        ax.set_xscale("log")
    if len(curves.regressions) > MOST_LABELS:
        _draw_crowd(curves, column, look, ax)
    else:
        lines = [
            line
            for key in curves.regressions
            for line in _draw_group(curves, key, column, look, ax)
        ]
        if len(lines) > 1:
            legend(ax, lines, [line.get_gid() for line in lines])
    label_axis(curves, column, ax)
    if len(responses := curves.schema.responses) == 1 and not ax.get_ylabel():
        ax.set_ylabel(responses[0], **as_text(responses[0]))


def _draw_group(
    curves: "CurveSet", key: Hashable, column: int, look: Look, ax: Axes
) -> list[Line2D]:
    axis, levels = curves.schema.axes[column], curves.settings.levels
    grid, gaps = curve_grid(curves, key, column, is_log=ax.get_xscale() == "log")
    x, lines = axis.decode(grid.X[:, column]), []
    fitted, lower, upper = (
        curves.band(grid, kind=look.kind) if look.band else [curves.predict(grid)] * 3
    )
    is_alone = len(curves.regressions) * len(curves.schema.responses) == 1
    color = look.color
    for output, name in enumerate(curves.output_names):
        response, position = divmod(output, max(len(levels), 1))
        is_outer = len(levels) > 1 and levels[position] != sorted(levels)[len(levels) // 2]
        color = look.color if position == 0 else color
        line = draw_line(
            ax, x, fitted[:, output], gaps, color=color, linewidth=1.0 if is_outer else 1.7
        )
        color = line.get_color()
        parts = [
            look.label,
            describe_key(key) if curves.schema.by else None,
            name.replace("_", " "),
        ]
        line.set_gid(", ".join(filter(None, parts)))
        if line.get_gid():
            line.set_label(line.get_gid())
        lines.append(line)
        if look.band:
            ax.fill_between(
                x, lower[:, output], upper[:, output], color=color, alpha=0.2, linewidth=0
            )
        if look.points and position == 0:
            is_grey = is_alone and look.color is None and look.label is None
            _draw_rows(curves, key, (column, response), GREY if is_grey else color, ax)
    return lines


def draw_line(ax: Axes, x: Any, values: Floats, is_gap: Flags, **style: Any) -> Line2D:
    """A solid line where there are data, and a dotted one across the gaps."""
    (line,) = ax.plot(x, np.where(is_gap, np.nan, values), zorder=3, **style)
    if is_gap.any():
        is_shown = np.convolve(is_gap, np.ones(3), "same") > 0
        dotted: dict[str, Any] = style | {"color": line.get_color(), "linestyle": ":", "zorder": 3}
        ax.plot(x, np.where(is_shown, values, np.nan), **dotted)
        caption(ax, "dotted where there are no data")
    return line


def curve_grid(
    curves: "CurveSet", key: Hashable, column: int, *, is_log: bool = False
) -> tuple["Points", Flags]:
    """Points at which to draw a group's curve, and which of them lie in gaps."""
    regression = curves.regressions[key]
    x = np.unique(curves.folded(regression.sample.predictors.X)[:, column])
    detail = _POINTS_PER_DEGREE * max(output.degrees_of_freedom for output in regression.outputs)
    size = int(np.clip(detail, _CURVE_POINTS, _MOST_CURVE_POINTS))
    is_log = is_log and x[0] > 0
    along = np.log(x) if is_log else x
    steps = np.diff(along)
    limit = (
        max(_GAP_OF_RANGE * np.ptp(along), _GAP_IN_STEPS * np.median(steps)) if len(steps) else 0
    )
    before_gaps = np.flatnonzero(steps > limit)
    even = (np.geomspace if is_log else np.linspace)(x[0], x[-1], size)
    at = np.unique(np.concatenate([even, x[before_gaps], x[before_gaps + 1]]))
    grid = curves.grid(len(at), key, [column])
    grid.X[:, column] = at
    following = np.searchsorted(x, at).clip(max=len(x) - 1)
    return grid, np.isin(following - 1, before_gaps) & (at < x[following])


def _draw_rows(
    curves: "CurveSet", key: Hashable, columns: tuple[int, int], color: Any, ax: Axes
) -> None:
    """The rows, sized by their weights. Rows of 0 and 1 also show as proportions."""
    sample, axis = curves.regressions[key].sample, curves.schema.axes[columns[0]]
    x, y, weights = (
        curves.folded(sample.predictors.X)[:, columns[0]],
        sample.Y[:, columns[1]],
        sample.prior_weights,
    )
    shown, size = thin(len(x))[0], thin(len(curves.table.Y))[1]
    if not np.all((y == 0) | (y == 1)) or len(x) < 2 * _ROWS_PER_PROPORTION:
        sizes = size * np.clip(weights[shown] / weights.mean(), 0.1, 12.0)
        ax.scatter(axis.decode(x[shown]), y[shown], sizes, color=color, alpha=0.5, linewidths=0)
        return
    # Leave room for the caption beyond the marks at 0 and 1.
    ax.update_datalim([(0, -0.08), (0, 1.08)], updatex=False)
    ax.scatter(
        axis.decode(x[shown]), y[shown], 30, color=color, alpha=0.25, marker="|", linewidths=0.6
    )
    n_bins = min(len(x) // _ROWS_PER_PROPORTION, _MOST_PROPORTIONS)
    edges = np.unique(np.quantile(x, np.arange(1, n_bins) / n_bins))
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    totals, at, shares = (np.bincount(bins, weights * values) for values in (1.0, x, y))
    ax.scatter(
        axis.decode(at / totals),
        shares / totals,
        32 * totals / totals.mean(),
        color=color,
        linewidths=0,
    )
    caption(ax, "dots are proportions")


def _draw_crowd(curves: "CurveSet", column: int, look: Look, ax: Axes) -> None:
    """Too many groups to tell apart: thin lines, as one artist, with no bands."""
    axis, pieces = curves.schema.axes[column], []
    for key in curves.regressions:
        grid = curves.grid(_POINTS_IN_A_CROWD, key, [column])
        piece = np.column_stack([grid.X[:, column], curves.predict(grid)])
        pieces.append(np.vstack([piece, [piece[-1, 0], *[np.nan] * (piece.shape[1] - 1)]]))
    if look.points:
        shown, size = thin(len(curves.table.Y))
        shown = shown[~np.isnan(curves.table.points.X[shown, column])]
        x = axis.decode(curves.folded(curves.table.points.X[shown])[:, column])
        ax.scatter(x, curves.table.Y[shown, 0], size, color=GREY, alpha=0.25, linewidths=0)
    # One path would not darken where its own lines cross, so there are a few dozen.
    n_paths = min(len(pieces), 60)
    alpha, colors = (
        float(np.clip(6 / len(pieces) ** 0.6, 0.06, 0.7)),
        palette(pieces[0].shape[1] - 1),
    )
    for start in range(n_paths):
        x, *outputs = np.vstack(pieces[start::n_paths]).T
        for values, color in zip(outputs, colors, strict=True):
            ax.plot(axis.decode(x), values, color=look.color or color, alpha=alpha, linewidth=0.7)
    caption(ax, f"a line for each of {len(pieces):,} groups")


def _spans_decades(axis: "Axis", x: Floats) -> bool:
    """Whether most rows would be lost at the left edge of a linear axis."""
    low, middle, high = np.nanquantile(x, [0, 0.5, 1])
    return bool(not axis.is_time and not axis.origin and low > 0 and middle < 0.01 * high)


def label_axis(curves: "CurveSet", column: int, ax: Axes) -> None:
    """Name the horizontal axis, unless it has a name, and write its dates concisely."""
    axis = curves.schema.axes[column]
    if axis.kind in ("date", "zoned date"):
        most_ticks = int(np.clip(ax.bbox.width / ax.figure.dpi * _DATES_PER_INCH, 5, 10))
        locator = AutoDateLocator(axis.zone or None, minticks=2, maxticks=most_ticks)
        ax.xaxis.set_major_locator(locator)
        formatter = ConciseDateFormatter(locator, axis.zone or None)
        if column in curves.folded_columns:
            # The rows of all cycles lie on one, so its own year or day would mislead.
            formatter.show_offset = False
            formatter.formats[2] = formatter.zero_formats[2] = "%a %d"
            formatter.zero_formats[1], formatter.zero_formats[3] = "%b", "%H:%M"
        ax.xaxis.set_major_formatter(formatter)
    if not ax.get_xlabel():
        ax.set_xlabel(axis.name, **as_text(axis.name))


def caption(ax: Axes, *notes: str) -> None:
    """Add notes to a small caption inside the axes, where it leaves any title alone."""
    text = next((text for text in ax.texts if text.get_gid() == _CAPTION), None)
    if text is None:
        box = {"facecolor": ax.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 1}
        text = ax.text(0.995, 0.995, "", transform=ax.transAxes, ha="right", va="top", bbox=box)
        text.set(gid=_CAPTION, fontsize="x-small", color="#555b66", zorder=4, in_layout=False)
    known = [note for line in text.get_text().splitlines() for note in line.split("; ")]
    lines = [""]
    for note in dict.fromkeys([*known, *notes]):
        if lines[-1] and len(lines[-1]) + len(note) > 52:
            lines.append("")
        lines[-1] += f"; {note}" if lines[-1] else note
    text.set(text="\n".join(lines), **as_text(*lines))


def place_caption(ax: Axes) -> None:
    """Move the caption to the corner where it hides least."""
    text = next((text for text in ax.texts if text.get_gid() == _CAPTION), None)
    marks = [dots.get_offsets() for dots in ax.collections if isinstance(dots, PathCollection)]
    marks += [line.get_xydata() for line in ax.lines if line.get_transform() == ax.transData]
    if text is None or not marks:
        return
    # Asking for the limits makes the axes take in what was drawn.
    ax.get_xlim(), ax.get_ylim()
    across, up = (ax.transData + ax.transAxes.inverted()).transform(np.vstack(marks)).T
    corners = [(1, 1), (1, 0), (0, 0), (0, 1)]
    hidden = [np.sum((abs(across - x) < 0.5) & (abs(up - y) < 0.14)) for x, y in corners]
    right, top = corners[int(np.argmin(hidden))]
    text.set(position=(0.01 + 0.985 * right, 0.01 + 0.985 * top))
    text.set(ha="right" if right else "left", va="top" if top else "bottom")


def describe_choices(curves: "CurveSet") -> list[str]:
    """What was chosen, where that is not the textbook's and holds for every curve."""
    notes = []
    for curve in curves.curves():
        output = curve.output
        own = [] if output.family.name == "gaussian" else [output.family.name]
        if (noise := output.describe_noise()) != "constant":
            own.append(f"noise: {noise}")
        if left_out := curves.left_out(output.description):
            own.append(f"without {', '.join(left_out)}"[:60])
        if output.description.missed_cycle is not None:
            own.append(f"a cycle of {curves.describe_cycle(output.description)} is not drawn")
        notes.append(own)
    return [note for note in notes[0] if all(note in own for own in notes)]


def use_own_colors(ax: Axes, n_curves: int) -> None:
    """Give new axes colours that everyone can tell apart."""
    ax.set_prop_cycle(color=palette(n_curves) if n_curves > len(COLORS) else COLORS)
