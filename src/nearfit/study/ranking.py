"""Which cells of a comparison are best, and the recommendation that says so in words."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from nearfit.manifold.registry import METHODS

if TYPE_CHECKING:
    from nearfit.study.cells import Outcome

# Differences that another sample of rows could reverse.
_SAME_R2, _SAME_ERROR, _SAME_SHARE, _STANDARD_ERRORS = 0.005, 0.005, 0.1, 2.0
_LEAST_R2 = 0.7


class Recommendation(NamedTuple):
    """The best cell of the largest size. `method` is None if every cell failed."""

    method: str | None
    n_neighbors: int | str | None
    reason: str


class Measure(NamedTuple):
    """What the cells are ranked by."""

    name: str
    meaning: str
    """What the best map does."""
    column: str

    def values(self, table: pd.DataFrame) -> pd.Series:
        """As they are shown."""
        return 1 - table[self.column] if self.column == "truth_error" else table[self.column]

    def losses(self, table: pd.DataFrame) -> pd.Series:
        """The same, with the best lowest."""
        return 1 - table[self.column] if self.column == "label_accuracy" else table[self.column]


def measure_of(table: pd.DataFrame) -> Measure:
    """True coordinates decide if there are any, then labels, and else the judge."""
    if "truth_error" in table:
        return Measure("R²", "recovers the true coordinates", "truth_error")
    if "label_accuracy" in table and table["label_accuracy"].notna().any():
        return Measure("nearest-neighbour accuracy", "tells the classes apart", "label_accuracy")
    return Measure("shape error", "keeps the shape of the data", "shape_error")


def find_best(cells: pd.DataFrame, outcomes: "list[Outcome]") -> pd.Series:
    """Which cells of one size are the best, or too close to it to tell apart."""
    measure = measure_of(cells)
    losses = measure.losses(cells).dropna()
    is_best = pd.Series(False, cells.index)
    if losses.empty:
        return is_best
    for cell, loss in losses.items():
        if measure.column == "label_accuracy":
            # McNemar's test: only the rows on which two maps differ say which is better.
            differs = outcomes[cell].is_labeled_right != outcomes[losses.idxmin()].is_labeled_right
            margin = _STANDARD_ERRORS * np.sqrt(np.sum(differs)) / np.size(differs)
        elif measure.column == "truth_error":
            margin = _SAME_R2
        else:
            margin = _SAME_ERROR + _SAME_SHARE * losses.min()
        is_best[cell] = loss <= losses.min() + margin
    return is_best


def first_choice(cells: pd.DataFrame) -> Any:
    """The index of the cell to use. PCA wins a tie, since it is the simplest."""
    tied = cells[cells["is_best"]]
    if (tied["method"] == "pca").any():
        return tied.index[tied["method"] == "pca"][0]
    return measure_of(cells).losses(tied).idxmin()


def recommend(table: pd.DataFrame) -> Recommendation:
    """The first choice at the largest size, with its ties, its rivals and any doubt."""
    cells = table[table["n_samples"] == table["n_samples"].max()]
    if not cells["is_best"].any():
        return Recommendation(None, None, f"Every cell failed. {table['error'].iloc[-1]}")
    measure, best = measure_of(cells), cells.loc[first_choice(cells)]
    values = measure.values(cells)
    others = cells[cells["method"] != best["method"]]
    others = others.loc[measure.losses(others).dropna().sort_values().index]
    others = others.drop_duplicates("method")

    def listing(rows: pd.DataFrame) -> str:
        return ", ".join(f"{title_of(rows['method'][i])} {values[i]:.3f}" for i in rows.index)

    tied, behind = others[others["is_best"]], others[~others["is_best"]]
    score = f"({measure.name} {values[best.name]:.3f})"
    is_failure = measure.column == "truth_error" and values[best.name] < _LEAST_R2
    if is_failure or (measure.column == "shape_error" and not best["is_faithful"]):
        sentences = [f"No map {measure.meaning}. {describe_cell(best)} comes closest {score}."]
    else:
        rank = "as well as any" if len(tied) else "best"
        sentences = [f"{describe_cell(best)} {measure.meaning} {rank} {score}."]
    if len(tied):
        sentences.append(f"It is tied with {listing(tied)}.")
    if len(behind):
        sentences.append(f"Behind it: {listing(behind)}.")
    if not best["is_faithful"]:
        sentences.append(best["finding"])
    k = None if pd.isna(best["n_neighbors"]) else int(best["n_neighbors"])
    return Recommendation(best["method"], "auto" if best["auto"] else k, " ".join(sentences))


def title_of(method: str) -> str:
    """A method as people call it. An outside one keeps the name that it was given."""
    if method in METHODS:
        return METHODS[method].title
    return "PCA" if method == "pca" else method


def describe_cell(row: Any) -> str:
    """A row of the table in words."""
    title, k = title_of(row["method"]), row["n_neighbors"]
    if row["auto"]:
        return f"{title} with automatic k" + ("" if pd.isna(k) else f" ({k})")
    return title if pd.isna(k) else f"{title} with k = {k}"
