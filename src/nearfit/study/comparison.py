"""Which method and which k suit a data set."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from nearfit.features import Preparation
from nearfit.manifold.registry import METHODS
from nearfit.maps import RowOptions
from nearfit.neighbors.metrics import Metric
from nearfit.runtime import cluster
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.checks import check_choice, check_count, check_length, is_auto
from nearfit.runtime.inputs import as_array_like
from nearfit.runtime.messages import InputError
from nearfit.runtime.threads import threads
from nearfit.study.cells import Cell, Outcome, Sample, run_cell
from nearfit.study.ranking import Recommendation, find_best, recommend
from nearfit.study.scoring import FEWEST_ROWS


class Comparison(pd.DataFrame):
    """What `compare` returns: a pandas DataFrame with a row for each method, size and k.

    Attributes
    ----------
    recommendation : (method, n_neighbors, reason)
    embeddings : list of ndarray
        The map of each row of the table, or None where it failed.
    rows : dict
        For each size, which rows of X it used.
    preparation
        What was done to the columns. Its ``describe()`` says so in a sentence.
    """

    _metadata: ClassVar[list[str]] = ["recommendation", "embeddings", "rows", "preparation"]
    recommendation: Recommendation
    embeddings: list[Floats | None]
    rows: dict[int, Ints]
    preparation: Preparation


def compare(
    X: Any,
    methods: Iterable[Any] = ("isomap", "lle", "mlle", "ltsa", "rigid"),
    n_neighbors: Any = (6, 12, "auto"),
    labels: ArrayLike | None = None,
    *,
    n_samples: Iterable[int] | None = None,
    truth: ArrayLike | None = None,
    embeddings: Mapping[str, ArrayLike] | None = None,
    n_components: int = 2,
    metric: Any = "euclidean",
    scale: bool | str = "auto",
    pca: int | None = None,
    features: str | None = None,
    client: Any = None,
    n_jobs: int | None = -1,
) -> Comparison:
    """Embed the rows with each method at each k, then time, score and judge each result.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    methods : sequence of str or estimator, default=("isomap", "lle", "mlle", "ltsa", "rigid")
        Any of those and "hlle", or any object with a `fit_transform`, such as t-SNE or UMAP, which
        runs once with its own settings. PCA is added as the linear baseline.
    n_neighbors : sequence of int or "auto", or a dict of them by method, default=(6, 12, "auto")
        A method that a dict leaves out gets "auto".
    labels : array-like of shape (n_samples,), default=None
        Classes. Adds `label_accuracy`: how often a row's nearest in the map has its class.
    n_samples : sequence of int, default=None
        Sizes of seeded subsamples to try, in place of all the rows.
    truth : array-like of shape (n_samples, n_coordinates), default=None
        True coordinates. Adds `truth_error`: 1 - R**2 of the one that the map explains worst.
    embeddings : dict of array-like of shape (n_samples, n_axes), default=None
        Ready-made maps by name, to be judged beside the others.
    n_components : int, default=2
    metric, scale, pca, features
        As in `embed`.
    client : dask.distributed.Client, default=None
        Spread the cells over this cluster.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    Comparison
        A DataFrame. `is_faithful`, `shape_error` and `finding` are the judgement that `embed` uses,
        and `is_best` marks the best cell of each size and those tied with it. `seconds` leaves out
        compiling, and includes the one shared neighbour search. A cell that fails has its reason
        under `error`.

    Examples
    --------
    >>> from nearfit import compare, datasets
    >>> X, flat = datasets.swiss_roll(600)
    >>> table = compare(X, methods=["isomap"], n_neighbors=[2, "auto"], truth=flat)
    >>> table.recommendation[:2]
    ('isomap', 'auto')
    """
    dims = check_count("n_components", n_components)
    cells = _plan_cells(methods, n_neighbors)
    options = RowOptions(metric=Metric(metric), scale=scale, pca=pca, features=features)
    with threads(n_jobs):
        X, preparation = options.prepare(X, fewest_rows=FEWEST_ROWS, n_jobs=n_jobs)
        X, n = X.astype(np.float64, copy=False), X.shape[0]
        for name, points in (embeddings or {}).items():
            cells.append(Cell(_free_name(str(name), cells), embedding=_as_points(name, points, n)))
        if metric != "precomputed":
            cells.append(Cell("pca"))
        codes = None
        if labels is not None:
            codes = pd.factorize(np.ravel(as_array_like(labels)))[0]
            check_length("labels", len(codes), "X", n)
        known = None if truth is None else _as_points("truth", truth, n)

        wanted = _as_list(n if n_samples is None else n_samples)
        sizes = sorted({check_count("n_samples", size, FEWEST_ROWS, n) for size in wanted})
        shuffled = np.random.default_rng(0).permutation(n)
        rows = {size: np.sort(shuffled[:size]) for size in sizes}
        outcomes: list[Outcome] = []
        for own in rows.values():
            sample = Sample(X, own, options.metric, cells, labels=codes, truth=known)
            outcomes += _run_cells(cells, sample, dims, client)

    frame = pd.DataFrame([outcome.row for outcome in outcomes])
    frame = frame.astype({"n_neighbors": "Int64", "n_pieces": "Int64", "is_faithful": "boolean"})
    frame["is_best"] = pd.concat(find_best(own, outcomes) for _, own in frame.groupby("n_samples"))
    table = Comparison(frame)
    table.embeddings = [outcome.embedding for outcome in outcomes]
    table.rows, table.preparation, table.recommendation = rows, preparation, recommend(frame)
    return table


def _run_cells(cells: list[Cell], sample: Sample, dims: int, client: Any) -> list[Outcome]:
    if client is None:
        return [run_cell(cell, sample, dims) for cell in cells]
    futures = cluster.submit(client, run_cell, cells, cluster.share(client, sample), dims)
    return list(client.gather(futures))


def _plan_cells(methods: Iterable[Any], n_neighbors: Any) -> list[Cell]:
    cells: list[Cell] = []
    for method in _as_list(methods):
        if hasattr(method, "fit_transform"):
            cells.append(Cell(_free_name(type(method).__name__, cells), estimator=method))
        elif check_choice("methods", method, [*METHODS, "pca"]) != "pca":
            is_by_method = isinstance(n_neighbors, Mapping)
            for k in _as_list(n_neighbors.get(method, "auto") if is_by_method else n_neighbors):
                cell = Cell(method, k if is_auto(k) else check_count("n_neighbors", k))
                if cell not in cells:
                    cells.append(cell)
    return cells


def _free_name(name: str, cells: list[Cell]) -> str:
    """`name`, with a number after it if a method already has it."""
    taken, free, number = {*METHODS, "pca", *(cell.method for cell in cells)}, name, 1
    while free in taken:
        number += 1
        free = f"{name} {number}"
    return free


def _as_points(name: str, points: ArrayLike, n_rows: int) -> Floats:
    """One axis may be given as a flat array."""
    array = np.asarray(as_array_like(points))
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must be an array with a row for each row of X.")
    check_length(name, len(array), "X", n_rows)
    return check_array(array.reshape(n_rows, -1), dtype=np.float64, input_name=name)


def _as_list(values: Any) -> list[Any]:
    is_single = isinstance(values, str) or hasattr(values, "fit_transform")
    return [values] if is_single or not isinstance(values, Iterable) else list(values)
