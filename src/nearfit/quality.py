"""The usual scores of an embedding. Each works in blocks, with no n by n array."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearfit.manifold import paths
from nearfit.manifold.graph_choice import MOST_NEIGHBORS, usual_choice
from nearfit.manifold.scaling import unexplained
from nearfit.manifold.settings import input_checks
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.ranks import Ranker
from nearfit.neighbors.repair import find_bridges
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, Ints, Rows, evenly_spaced
from nearfit.runtime.checks import check_count, is_auto
from nearfit.runtime.inputs import as_array_like, check_array
from nearfit.runtime.messages import InputError
from nearfit.runtime.threads import blocks, threads

__all__ = ["continuity", "neighbor_retention", "residual_variance", "trustworthiness"]

_EXACT_ROWS, _SAMPLED_ROWS = 20_000, 2000
_MOST_PATHS = 4_000_000


def trustworthiness(
    X: ArrayLike,
    Y: ArrayLike,
    n_neighbors: int = 5,
    *,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
    n_jobs: int | None = -1,
) -> float:
    """From 0 to 1: are neighbours in the embedding also near in the data?

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data.
    Y : array-like of shape (n_samples, n_components)
        Its embedding.
    n_neighbors : int, default=5
        Less than half of the rows. Rows at equal distance share the best of their ranks.
    metric : str or callable, default="euclidean"
        The metric of `X`; "precomputed" takes a full matrix of distances.
    sample_size : int, "auto" or None, default="auto"
        Average over a seeded sample of rows, each still ranked against all rows. "auto" takes all
        of up to 20,000 rows and 2,000 beyond; None always takes all.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    float

    Examples
    --------
    >>> from nearfit import datasets, quality
    >>> X, flat = datasets.swiss_roll(500)
    >>> quality.trustworthiness(X, flat) > 0.99
    True
    """
    with threads(n_jobs):
        return (
            Scorer(X, n_neighbors, metric=Metric(metric), sample_size=sample_size)
            .intrusions(Y)
            .trustworthiness
        )


def continuity(
    X: ArrayLike,
    Y: ArrayLike,
    n_neighbors: int = 5,
    *,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
    n_jobs: int | None = -1,
) -> float:
    """From 0 to 1: are neighbours in the data still near in the embedding?

    Parameters
    ----------
    X, Y, n_neighbors, metric, sample_size, n_jobs
        As in `trustworthiness`.

    Returns
    -------
    float
    """
    with threads(n_jobs):
        return Scorer(X, n_neighbors, metric=Metric(metric), sample_size=sample_size).continuity(Y)


def neighbor_retention(
    X: ArrayLike,
    Y: ArrayLike,
    n_neighbors: int = 5,
    *,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
    n_jobs: int | None = -1,
) -> float:
    """The share of each row's neighbours that the data and the embedding have in common.

    Parameters
    ----------
    X, Y, n_neighbors, metric, sample_size, n_jobs
        As in `trustworthiness`.

    Returns
    -------
    float
    """
    with threads(n_jobs):
        return (
            Scorer(X, n_neighbors, metric=Metric(metric), sample_size=sample_size)
            .intrusions(Y)
            .retention
        )


def residual_variance(
    X: ArrayLike,
    Y: ArrayLike,
    n_neighbors: int | str = "auto",
    *,
    metric: Any = "euclidean",
    n_jobs: int | None = -1,
) -> float:
    """1 - r**2 between distances along the data and distances in the embedding; 0 is best.

    All pairs count up to 2,000 distinct rows, and a sample of pairs beyond.

    Parameters
    ----------
    X, Y, metric, n_jobs
        As in `trustworthiness`.
    n_neighbors : int or "auto", default="auto"
        The graph that distances are measured along, as in `Isomap`.

    Returns
    -------
    float
    """
    with threads(n_jobs):
        return Scorer(X, 1, metric=Metric(metric)).residual_variance(Y, n_neighbors)


class Intrusions(NamedTuple):
    """The two scores that come from the data's ranks of each row's neighbours in the map."""

    trustworthiness: float
    retention: float


class _Paths(NamedTuple):
    """Distances along the data, from some rows to others."""

    sources: Ints
    targets: Ints
    distances: Floats


class Scorer:
    """Scores any number of embeddings of one data set, and does the data's side of it once."""

    def __init__(
        self,
        X: Rows,
        n_neighbors: int,
        *,
        metric: Metric,
        sample_size: int | str | None = "auto",
        search: Search | None = None,
    ) -> None:
        self._X = check_array(
            as_array_like(X), ensure_min_samples=3, **input_checks(metric)
        ).astype(np.float64, copy=False)
        self._metric, self._search = metric, search
        self._paths: dict[tuple[Any, int], _Paths] = {}
        n = self._X.shape[0]
        self._k = check_count("n_neighbors", n_neighbors, 1, (n - 1) // 2)
        if is_auto(sample_size):
            sample_size = n if n <= _EXACT_ROWS else _SAMPLED_ROWS
        size = n if sample_size is None else min(n, check_count("sample_size", sample_size))
        self._rows = np.sort(np.random.default_rng(0).choice(n, size, replace=False))

    def scores(self, Y: ArrayLike) -> dict[str, float]:
        """All four scores."""
        trust, retention = self.intrusions(Y)
        return {
            "trustworthiness": trust,
            "continuity": self.continuity(Y),
            "neighbor_retention": retention,
            "residual_variance": self.residual_variance(Y, "auto"),
        }

    def intrusions(self, Y: ArrayLike) -> Intrusions:
        ranks = self._ranker.ranks(self._embedded(Y).neighbors(self._k))
        return Intrusions(self._penalize(ranks), float(np.mean(ranks <= self._k)))

    def continuity(self, Y: ArrayLike) -> float:
        return self._penalize(self._embedded(Y).ranks(self._neighbors))

    def residual_variance(self, Y: ArrayLike, n_neighbors: Any) -> float:
        points = self._check(Y)
        key = (n_neighbors, points.shape[1])
        if key not in self._paths:
            self._paths[key] = self._find_paths(*key)
        sources, targets, table = self._paths[key]
        points = points - points.mean(axis=0)
        return unexplained(table, points[sources], points[targets])

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._X, self._metric, self._rows)

    @cached_property
    def _neighbors(self) -> Ints:
        search = self._search
        if search is None or len(search.space) < len(search.nodes):
            return self._ranker.neighbors(self._k)
        return search.rows[search.table(self._k)[0][search.nodes[self._rows]]]

    def _embedded(self, Y: ArrayLike) -> Ranker:
        return Ranker(self._check(Y), Metric(), self._rows)

    def _check(self, Y: ArrayLike) -> Floats:
        points = check_array(as_array_like(Y), dtype=np.float64)
        if len(points) != self._X.shape[0]:
            raise InputError(
                f"X has {self._X.shape[0]} rows but Y has {len(points)}. Give X's own embedding."
            )
        return points

    def _penalize(self, ranks: Ints) -> float:
        n, k = self._X.shape[0], self._k
        return float(1 - 2 * np.maximum(ranks - k, 0).mean() / (2 * n - 3 * k - 1))

    def _find_paths(self, n_neighbors: Any, dims: int) -> _Paths:
        k = MOST_NEIGHBORS if is_auto(n_neighbors) else check_count("n_neighbors", n_neighbors)
        search = self._search or Search.of(self._X, self._metric).without_near_copies(k)
        n = len(search.space)
        if is_auto(n_neighbors):
            graph = usual_choice(search, dims).graph
        else:
            nearest = search.nearest(k)
            graph = nearest.union().joined_by(find_bridges(search.space, nearest).bridges)
        targets = search.sample(_SAMPLED_ROWS)
        n_sources = n if n <= _SAMPLED_ROWS else max(30, min(300, _MOST_PATHS // n))
        sources = targets[evenly_spaced(len(targets), n_sources)]
        parts = [
            paths.from_landmarks(graph, sources[part])[:, targets]
            for part in blocks(len(sources), 32)
        ]
        return _Paths(search.rows[sources], search.rows[targets], np.vstack(parts))
