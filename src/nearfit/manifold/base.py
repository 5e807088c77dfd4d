"""What Isomap and LLE share: checks, the neighbour search, repairs, and the ways back and forth."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearfit.manifold.dimension import estimate_dimension
from nearfit.manifold.graph_choice import MOST_NEIGHBORS, Candidate
from nearfit.neighbors.graph import Graph
from nearfit.neighbors.repair import Bridging, drop_short_circuits
from nearfit.neighbors.search import SAME_POINT, Search, attach
from nearfit.neighbors.space import Metric, Space
from nearfit.runtime import cluster
from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.checks import check_count, check_positive, is_auto, warn
from nearfit.runtime.clock import Clock
from nearfit.runtime.threads import threads

_FLOATS = [np.float64, np.float32]


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A method embeds the distinct rows, called nodes; this class does the rest."""

    n_neighbors: Any
    n_components: Any
    radius: float | None
    metric: str | Callable[..., float]
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    embedding_: Floats
    bridges_: Ints
    n_neighbors_: int | None
    candidates_: list[Candidate]
    _space: Space
    _pruned: Graph | None
    """The graph, if short circuits were dropped from it, so that new points do not make them."""

    @abstractmethod
    def _embed(
        self, search: Search, dims: int, clock: Clock, client: Any
    ) -> tuple[Floats, Bridging]:
        """Coordinates for the nodes. Also sets `n_neighbors_` and `candidates_`."""

    @abstractmethod
    def _place(self, queries: Rows, links: Graph) -> Floats:
        """Coordinates for new rows, given their edges to the nodes, nearest first."""

    def transform(self, X: Rows) -> Any:
        """Place new rows in the embedding. A fitted row gets its row of `embedding_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            With a precomputed metric, distances to the fitted rows. A Dask array or DataFrame
            gives a lazy result.

        Returns
        -------
        ndarray of shape (n_queries, n_components_)
        """
        check_is_fitted(self, "embedding_")
        if cluster.is_lazy(X):
            names = self.get_feature_names_out()
            return cluster.map_lazily(self, "transform", X, names, self.embedding_.dtype)
        X = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)
        with threads(self.n_jobs):
            queries = self._space.prepare(X)
            links = attach(self._space, queries, self.n_neighbors_, self.radius)
            nearest, farthest = links.starts[:-1], links.starts[1:] - 1
            is_new = links.lengths[nearest] > SAME_POINT * links.lengths[farthest]
            result = self._coordinates[links.heads[nearest]]
            if is_new.any():
                new = np.flatnonzero(is_new)
                queries, links = (
                    (queries, links) if is_new.all() else (queries[new], links.rows(new))
                )
                if self._pruned is not None:
                    links = drop_short_circuits(links, self._pruned)
                placed = self._place(queries, links)
                result[new, : placed.shape[1]] = placed
        return result.astype(X.dtype, copy=False)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Map points of the embedding back to the data, by local linear regression.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components_)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
            With the cosine or correlation metric, rows come back normalised.
        """
        # Imported here, so that a plain fit does not wait for the regression kernels to load.
        from nearfit.manifold.inverse import map_back

        check_is_fitted(self, "embedding_")
        if self.metric == "precomputed":
            raise ValueError(
                "Precomputed distances leave no features to go back to. Fit on features."
            )
        points = check_array(X, dtype=np.float64)
        if points.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {points.shape[1]} columns but the embedding has {self.n_components_}. "
                "Give points of the embedding, as transform returns them."
            )
        with threads(self.n_jobs):
            return map_back(self._coordinates, self._space.rows, points)[:, : self.n_features_in_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def _metric(self) -> Metric:
        parameters = dict(self.metric_params or {})
        if self.metric == "minkowski":
            parameters.setdefault("p", self.p)
        return Metric(self.metric, parameters or None)

    @property
    def _chooses_graph(self) -> bool:
        return self.radius is None and is_auto(self.n_neighbors)

    def _check_settings(self) -> None:
        if not is_auto(self.n_components):
            check_count("n_components", self.n_components)
        if self.p != np.inf:
            check_positive("p", self.p)
        if self.radius is not None:
            check_positive("radius", self.radius)
            if not (self.n_neighbors is None or is_auto(self.n_neighbors)):
                raise ValueError(
                    "n_neighbors and radius each set the neighbourhood. Give one of them."
                )
        elif not is_auto(self.n_neighbors):
            check_count("n_neighbors", self.n_neighbors)

    def _check_size(self, n_nodes: int, client: Any) -> None:
        """Refuse, before any search, a fit that cannot be held."""

    def _fit(self, X: ArrayLike, client: Any = None) -> Self:
        self.fit_quietly(X, client)
        if self.repairs_:
            warn(" ".join(self.repairs_))
        return self

    def fit_quietly(self, X: ArrayLike, client: Any = None) -> Search:
        """Fit without warning of repairs, and return the search for further use."""
        self._check_settings()
        rows = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, ensure_min_samples=2)
        clock = Clock()
        with threads(self.n_jobs):
            with clock("neighbors"):
                search = Search.of(rows, self._metric)
                self._check_size(len(search.space), client)
                is_given = self.radius is None and not self._chooses_graph
                search = search.without_near_copies(
                    self.n_neighbors if is_given else MOST_NEIGHBORS
                )
            self.fit_search(search, clock, client)
        self.embedding_ = self.embedding_.astype(rows.dtype, copy=False)
        return search

    def fit_search(self, search: Search, clock: Clock, client: Any = None) -> None:
        """Fit on a search that may be shared with other fits. Repairs are listed, not warned of."""
        self.repairs_: list[str] = []
        self._pruned = None
        wanted = (
            estimate_dimension(search).dimension
            if is_auto(self.n_components)
            else self.n_components
        )
        found, bridging = self._embed(search, search.space.rank(wanted), clock, client)
        self._space, self._nodes = search.space, search.nodes
        self._coordinates = np.pad(found, [(0, 0), (0, wanted - found.shape[1])])
        self.embedding_ = self._coordinates[search.nodes]
        self.n_components_, self.stage_seconds_ = int(wanted), clock.seconds
        self.n_duplicates_, self.n_pieces_ = len(search.nodes) - len(found), bridging.n_pieces
        self.bridges_ = np.empty((0, 2), dtype=np.int64)
        if bridging.n_pieces > 1:
            self.bridges_ = search.rows[np.column_stack(bridging.bridges[:2])]
            self.repairs_.insert(0, self._describe_pieces(bridging.n_pieces))
        n_used = int(found.any(axis=0).sum())
        if n_used < wanted:
            self.repairs_.append(
                f"The data span only {n_used} of the {wanted} dimensions asked for, so the other "
                "axes are zero. Lower n_components."
            )

    def _given_graph(self, search: Search, clock: Clock) -> Graph:
        """The textbook graph for an explicit `n_neighbors` or `radius`."""
        self.n_neighbors_ = self.n_neighbors if self.radius is None else None
        self.candidates_ = []
        with clock("neighbors"):
            if self.radius is None:
                return search.nearest(self.n_neighbors)
            return search.within(self.radius)

    def _describe_pieces(self, n_pieces: int) -> str:
        setting = "n_neighbors" if self.radius is None else "radius"
        return (
            f"The neighbour graph falls into {n_pieces} pieces. They were joined by the shortest "
            f"bridges, so distances between pieces mean little. Raise {setting}, or if the pieces "
            "are real clusters, embed each by itself."
        )
