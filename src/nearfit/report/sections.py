"""The sections that show a map or a comparison."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from nearfit import plot
from nearfit.manifold.faithfulness import MOST_ERROR
from nearfit.manifold.registry import METHODS
from nearfit.plot.style import render
from nearfit.report.page import Picture, Section, draw
from nearfit.runtime.arrays import Floats
from nearfit.study.ranking import describe_cell, first_choice, measure_of, title_of
from nearfit.study.survey import Survey

if TYPE_CHECKING:
    from nearfit.study.comparison import Comparison

_SHAPE_ERROR = (
    "The shape error is 0 when each part of the data keeps its shape and its neighbours, and a map "
    f"of a surface with more than {MOST_ERROR} is not faithful."
)


def one_map(survey: Survey, figure: Figure) -> list[Section]:
    """A map's picture, its estimated dimension, and what else was tried."""
    result, choices = survey.making.map, survey.making.fitted.choices
    sections = [
        Section("Map", pictures=[Picture(render(figure), "Each point is a row")]),
        Section(
            "Dimension",
            "The residual variance is how much of the distances along the data an Isomap with that "
            "many axes fails to keep. It stops falling near the data's own dimension. The inset "
            "estimates the dimension from how fast the distance to further neighbours grows.",
            [draw(survey.dimension.plot, "Two estimates of the dimension", 4, 6)],
        ),
    ]
    if len(choices.trials) > 1:
        tried = pd.DataFrame(choices.trials).rename(columns={"error": "shape_error"})
        text = (
            f"{_SHAPE_ERROR} The least error wins, with a handicap for a map that is not in the "
            "data's own proportions, and a larger one for a failed rigid unfolding."
        )
        sections.append(Section("Maps tried", text, table=_tidy(tried)))
    if choices.candidates and METHODS[result.method].follows_paths:
        tried = pd.DataFrame(choices.candidates)[["kind", "n_neighbors", "score"]]
        text = (
            "A lower score is better. A union graph keeps every edge, a mutual one only those that "
            "run both ways, and a pruned one drops those that look like short circuits. "
            f"The map uses the {result.graph} graph with k = {result.n_neighbors}."
        )
        sections.append(Section("Graphs tried", text, table=tried))
    return sections


def map_grids(table: "Comparison", color: Any, key: str | None = None) -> list[Section]:
    """For each size, a strip of maps for each method. `key` names what the colours show."""
    sections = []
    for size, rows in table.rows.items():
        cells, own_color = table[table["n_samples"] == size], None if color is None else color[rows]
        # The best map is drawn again at full size, to carry the key to the colours.
        pictures = []
        if key is not None and cells["is_best"].any():
            best = first_choice(cells)
            paint = partial(plot.embedding, table.embeddings[best], own_color, key=key)
            pictures.append(draw(paint, describe_cell(cells.loc[best]), 4, 6.5))
        text = f"Under each map is its {measure_of(cells).name}."
        sections.append(
            Section(f"Maps of {size:,} rows", text, pictures, map_strips(table, size, color))
        )
    return sections


def map_strips(table: "Comparison", size: int, color: Any) -> list[list[Picture]]:
    """A strip of small maps for each method that has several, and one strip for the rest."""
    cells = table[table["n_samples"] == size]
    color = None if color is None else color[table.rows[size]]
    values = measure_of(cells).values(cells)
    strips, singles = [], []
    for _, group in cells.groupby("method", sort=False):
        strip = [
            _small_map(row, table.embeddings[i], color, values[i]) for i, row in group.iterrows()
        ]
        if len(strip) > 1:
            strips.append(strip)
        else:
            singles += strip
    return [*strips, singles] if singles else strips


def _small_map(row: pd.Series, embedding: Floats | None, color: Any, value: float) -> Picture:
    if embedding is None:
        return Picture(None, describe_cell(row), row["error"])

    # A report has dozens of these, and laying out axes and ticks would take most of their time.
    figure = Figure((3.0, 2.2))
    ax = plot.embedding(embedding, color, figure.add_axes((0.01, 0.01, 0.98, 0.98)), key=None)
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="", frame_on=False)
    details = [f"{value:.3f}"]
    if row["is_best"]:
        details.append("among the best")
    if not row["is_faithful"]:
        details.append("not faithful")
    if pd.notna(row["n_pieces"]) and row["n_pieces"] > 1:
        details.append(f"{row['n_pieces']} pieces")
    return Picture(render(figure), describe_cell(row), ", ".join(details))


def comparison_tables(table: "Comparison") -> list[Section]:
    """The scores, and the time by stage."""
    shown = _tidy(table)
    times = [name for name in shown if name.endswith("seconds")]
    # A phone shows only the first columns, so they name the map and give its rank.
    names = (
        ["method", "n_samples", "n_neighbors"] if len(table.rows) > 1 else ["method", "n_neighbors"]
    )
    first = shown.filter([*names, measure_of(table).column, "auto", "is_best"])
    rest = shown.drop(columns=[*first, *times, "n_samples", "finding"], errors="ignore")
    scores = Section(
        "Scores",
        f"{_SHAPE_ERROR} Trustworthiness falls when far rows are drawn together, and continuity "
        "when neighbours are torn apart; 1 is best for both. Residual variance is 0 when distances "
        "along the data are kept.",
        table=first.join(rest),
    )
    height = 1.3 + 0.24 * len(table) / len(table.rows)
    time = Section(
        "Time",
        "The times leave out compiling. The neighbour search ran once, and is counted in each row.",
        [draw(partial(plot.timings, table), "Time by stage", height, 6.5)],
        table=shown.filter([*names, "seconds", "auto", *times[1:]]),
    )
    return [scores, time]


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    """With methods by their titles, and without the columns that say nothing."""
    shown = table.assign(method=table["method"].map(title_of)).dropna(axis="columns", how="all")
    return shown.drop(
        columns=[name for name in shown.filter(regex="_seconds$|^auto$") if not shown[name].any()]
    )
