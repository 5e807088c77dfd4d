"""One cell of a comparison: a method at one k, run on one sample, timed, scored and judged."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array

from nearfit.manifold.faithfulness import Judge
from nearfit.manifold.fitting import fit_map
from nearfit.manifold.graph_choice import MOST_NEIGHBORS
from nearfit.manifold.scaling import affine_r2
from nearfit.manifold.settings import Settings
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.ranks import Ranker
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Flags, Floats, Ints, Rows
from nearfit.runtime.checks import is_auto
from nearfit.runtime.clock import Clock
from nearfit.runtime.inputs import as_array_like
from nearfit.runtime.jit import once_compiled
from nearfit.runtime.messages import InputError
from nearfit.study.scoring import make_scorer

STAGES = ("neighbors", "choice", "graph", "paths", "weights", "eigen", "other")
_SCORES = ("trustworthiness", "continuity", "neighbor_retention", "residual_variance")


class Cell(NamedTuple):
    """What to run. With neither an `estimator` nor an `embedding`, `method` is one of nearfit's."""

    method: str
    k: Any = None
    estimator: Any = None
    embedding: Floats | None = None
    """A ready-made map of all the rows."""


class Outcome(NamedTuple):
    """What a cell gave."""

    row: dict[str, Any]
    embedding: Floats | None
    is_labeled_right: Flags | None
    """For each distinct row with a label, whether its nearest in the map shares it."""


class Sample:
    """What all the cells of one size share."""

    def __init__(
        self,
        X: Rows,
        rows: Ints,
        metric: Metric,
        cells: list[Cell],
        *,
        labels: Ints | None,
        truth: Floats | None,
    ) -> None:
        self.rows = rows
        if len(rows) < X.shape[0]:
            X = X[rows][:, rows] if metric.name == "precomputed" else X[rows]
        self.X = X
        self.labels = None if labels is None else labels[rows]
        self.truth = None if truth is None else truth[rows]
        given = [cell.k for cell in cells if isinstance(cell.k, int)]
        self.search, self.search_seconds = once_compiled(lambda: _search(X, metric, given))
        self.scorer = make_scorer(X, metric, self.search)
        self._judges: dict[int, Judge] = {}

    def judge(self, dims: int) -> Judge:
        """The judge of maps with this many axes."""
        if dims not in self._judges:
            self._judges[dims] = Judge(self.search, dims)
        return self._judges[dims]


def run_cell(cell: Cell, sample: Sample, dims: int) -> Outcome:
    """A cell that fails has its reason under "error", and no scores."""
    row = _empty_row(cell, sample)
    try:
        embedding, facts = once_compiled(lambda: _fit(cell, sample, dims))
        scores = sample.scorer.scores(embedding)
    except (ValueError, RuntimeError, MemoryError) as error:
        reason = error.message if isinstance(error, InputError) else str(error)
        return Outcome(row | {"error": reason or type(error).__name__}, None, None)
    verdict = sample.judge(embedding.shape[1]).judge(embedding[sample.search.rows])
    row |= facts | scores
    row |= {
        "is_faithful": verdict.is_faithful,
        "shape_error": verdict.error,
        "finding": verdict.finding,
    }
    if sample.truth is not None:
        row["truth_error"] = 1 - float(affine_r2(embedding, sample.truth).min())
    is_right = None
    if sample.labels is not None:
        is_right = _match_labels(embedding, sample.labels, sample.search.rows)
        row["label_accuracy"] = np.nan if is_right is None else float(is_right.mean())
    return Outcome(row, embedding, is_right)


def _search(X: Rows, metric: Metric, given: list[int]) -> tuple[Search, float]:
    """One search that is wide enough for every cell, and its time."""
    clock = Clock()
    with clock("neighbors"):
        search = Search.of(X, metric)
        k = max((k for k in [MOST_NEIGHBORS, *given] if k < len(search.space)), default=1)
        search = search.without_near_copies(k)
        search.table(min(k, len(search.space) - 1))
    return search, clock.seconds["neighbors"]


def _empty_row(cell: Cell, sample: Sample) -> dict[str, Any]:
    """The table's columns, in order."""
    numbers = ["seconds", "is_faithful", "shape_error", *_SCORES]
    if sample.truth is not None:
        numbers.append("truth_error")
    if sample.labels is not None:
        numbers.append("label_accuracy")
    return {
        "method": cell.method,
        "n_samples": len(sample.rows),
        "n_neighbors": None if is_auto(cell.k) else cell.k,
        "auto": is_auto(cell.k),
        **dict.fromkeys(numbers, np.nan),
        "is_best": False,
        "graph": None,
        "n_pieces": np.nan,
        **{f"{stage}_seconds": np.nan for stage in STAGES},
        "finding": None,
        "error": None,
    }


def _fit(cell: Cell, sample: Sample, dims: int) -> tuple[Floats, dict[str, Any]]:
    """The map, and the columns that describe its fit."""
    if cell.embedding is not None:
        return cell.embedding[sample.rows], {}
    clock = Clock()
    facts: dict[str, Any] = {}
    if cell.estimator is not None:
        with clock("other"):
            found = clone(cell.estimator, safe=False).fit_transform(sample.X)
        embedding = check_array(as_array_like(found), dtype=np.float64)
    elif cell.method == "pca":
        with clock("eigen"):
            # On narrow data, scikit-learn centres the covariance, and loses digits to an offset.
            rows = sample.X if sparse.issparse(sample.X) else sample.X - sample.X[0]
            embedding = PCA(dims, random_state=0).fit_transform(rows)
    else:
        clock.seconds["neighbors"] = sample.search_seconds
        settings = Settings((cell.method,), n_components=dims, n_neighbors=cell.k)
        fitted = fit_map(sample.search, settings, clock)
        embedding = fitted.embedding
        facts = {
            "n_neighbors": fitted.placement.n_neighbors,
            "graph": fitted.choices.graph,
            "n_pieces": fitted.choices.n_pieces,
        }
    stages = {f"{stage}_seconds": clock.seconds.get(stage, 0.0) for stage in STAGES}
    return embedding, facts | stages | {"seconds": sum(stages.values())}


def _match_labels(embedding: Floats, labels: Ints, distinct: Ints) -> Flags | None:
    """Copies of a row would vouch for each other, so only the `distinct` rows count."""
    rows = distinct[labels[distinct] >= 0]
    if len(rows) < 2:
        return None
    nearest = Ranker(embedding[rows], Metric(), np.arange(len(rows))).neighbors(1)[:, 0]
    return np.asarray(labels[rows] == labels[rows[nearest]])
