"""`embed`, the front door to the embeddings, and the `Map` that it returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nearfit.features import Preparation
from nearfit.manifold.choice import Trial
from nearfit.manifold.fitted import FittedMap
from nearfit.manifold.fitting import fit_map, search_rows
from nearfit.manifold.registry import METHODS
from nearfit.manifold.settings import Settings, input_checks
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.search import Search
from nearfit.runtime import cluster
from nearfit.runtime.arrays import Floats, Rows
from nearfit.runtime.checks import check_choice, is_auto
from nearfit.runtime.clock import Clock
from nearfit.runtime.inputs import as_array_like, check_array
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.state import State, from_json, require, restore_inputs, store_inputs, to_json
from nearfit.runtime.threads import threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Rigid unfolding goes first, since it is exact wherever it works at all.
_AUTOMATIC_METHODS = ("rigid", "isomap", "mlle", "ltsa")
# The metrics that add up differences across columns, so that a column's unit is its weight.
_METRICS_WITH_UNITS = (
    "euclidean", "l2", "sqeuclidean", "nan_euclidean", "minkowski", "manhattan", "cityblock", "l1",
    "chebyshev",
)  # fmt: skip


class Map:
    """What `embed` returns. It can be saved with `nearfit.save`.

    Attributes
    ----------
    embedding : ndarray of shape (n_samples, n_components)
    is_faithful : bool
        Whether each part of the data keeps its shape and its neighbours in the map.
    finding : str
        That verdict in one sentence, with the likely cause of a failure.
    method : str
        The method in use, as `embed` names it.
    n_neighbors, graph, n_landmarks
        The other choices. Given to `embed` with `method`, they repeat the map.
    is_scaled : bool
        Whether the columns were standardised.
    eigenvalues : ndarray of shape (n_components,)
        As the `eigenvalues_` of `Isomap` or `LocallyLinearEmbedding`.
    trials : list of (method, n_neighbors, graph, n_rows, error)
        The maps that were tried. An error above 0.13 is not faithful.
    repairs : list of str
        What had to be repaired, such as a graph in pieces.
    stage_seconds : dict
        The time of each stage of the fit.
    n_jobs : int or None
        The number of threads that `transform` uses.
    """

    feature_names_in_: Any
    image_features_: str

    def __init__(
        self, fitted: FittedMap, preparation: Preparation, metric: Metric, n_jobs: int | None
    ) -> None:
        self._fitted, self._preparation, self._metric = fitted, preparation, metric
        choices = fitted.choices
        assert choices.verdict is not None
        self.embedding: Floats = fitted.embedding
        self.is_faithful: bool = choices.verdict.is_faithful
        self.finding: str = choices.verdict.finding
        self.method: str = choices.method
        self.n_neighbors: int | None = fitted.placement.n_neighbors
        self.graph: str = choices.graph
        self.n_landmarks: int | None = choices.n_landmarks
        self.is_scaled: bool = preparation.is_scaled
        self.eigenvalues: Floats = np.array(choices.eigenvalues)
        self.trials: list[Trial] = choices.trials
        self.repairs: list[str] = [str(repair) for repair in choices.repairs]
        self.stage_seconds: dict[str, float] = choices.stage_seconds
        self.n_features_in_: int = preparation.n_features
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> Any:
        """Place new rows in the map, after the same scaling. A fitted row gets its own place.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            A DataFrame's columns are matched by name, if the fitted rows had names. A map of
            `features` also takes images. A Dask array or DataFrame gives a lazy result.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X = as_array_like(X)
        if cluster.is_lazy(X):
            names = [f"dim{axis + 1}" for axis in range(self.embedding.shape[1])]
            return cluster.map_lazily(self, "transform", X, names, np.float64)
        if hasattr(self, "image_features_"):
            from nearfit.images.features import as_feature_rows

            X = as_feature_rows(X, self.image_features_, self.n_jobs)
        if hasattr(self, "feature_names_in_") and hasattr(X, "columns"):
            X = _select_columns(X, list(self.feature_names_in_))
        rows = check_array(X, **input_checks(self._metric))
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} columns but the map was made from {self.n_features_in_}. "
                "Give the same columns."
            )
        with threads(self.n_jobs):
            return self._fitted.transform(self._preparation.transform(rows))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Map points back to the data, in its own columns and units, by local linear regression.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        with threads(self.n_jobs):
            rows = self._fitted.inverse_transform(
                as_array_like(X), self._preparation.n_features_out
            )
        return self._preparation.inverse_transform(rows)

    def neighbor_graph(self) -> sparse.csr_array:
        """The graph that the map was made from, as `Isomap.neighbor_graph` gives it.

        Returns
        -------
        sparse matrix of shape (n_samples, n_samples)
        """
        with threads(self.n_jobs):
            return self._fitted.neighbor_graph()

    def geodesic_distances(self, rows: ArrayLike) -> Floats:
        """Shortest paths from `rows` to every row, as `Isomap.geodesic_distances` gives them."""
        with threads(self.n_jobs):
            return self._fitted.geodesic_distances(rows)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        color: ArrayLike | None = None,
        images: ArrayLike | None = None,
    ) -> "Axes":
        """Draw the map, under a title that names the method and says if it is not faithful.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
        color, images
            As in `plot.embedding`.

        Returns
        -------
        matplotlib Axes
        """
        from nearfit import plot

        ax = plot.embedding(self.embedding, color, ax, images=images)
        ax.set_title(title_of(self))
        return ax

    def __repr__(self) -> str:
        n_rows, n_axes = self.embedding.shape
        method = METHODS[self.method].title
        return f"<Map of {n_rows:,} rows in {n_axes} axes, by {method}. {self.finding}>"

    def __nearfit_save__(self, state: State) -> None:
        store_inputs(self, state)
        state.header["metric"] = to_json(self._metric.name)
        self._preparation.save(state)
        self._fitted.save(state)

    @classmethod
    def __nearfit_load__(cls, state: State) -> "Map":
        metric, preparation = Metric(from_json(state.header["metric"])), Preparation.load(state)
        fitted = FittedMap.load(state, metric, preparation.n_features_out)
        require(fitted.choices.verdict, "it has no verdict")
        loaded = cls(fitted, preparation, metric, n_jobs=-1)
        restore_inputs(loaded, state)
        require(loaded.n_features_in_ == preparation.n_features, "its columns are miscounted")
        return loaded


def embed(
    X: Any,
    *,
    n_components: int | str = 2,
    method: str = "auto",
    scale: bool | str = "auto",
    pca: int | None = None,
    n_neighbors: int | str = "auto",
    radius: float | None = None,
    graph: str = "auto",
    n_landmarks: int | str | None = "auto",
    metric: Any = "euclidean",
    features: str | None = None,
    client: Any = None,
    n_jobs: int | None = -1,
) -> Map:
    """Map rows into a few axes with the method that suits them, and say if the map is faithful.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n_components : int or "auto", default=2
        The number of axes. "auto" takes it from `intrinsic_dimension`.
    method : {"auto", "isomap", "rigid", "lle", "mlle", "hlle", "ltsa"}, default="auto"
        "auto" tries those that could suit, and keeps the most faithful map. With a given
        `n_neighbors` or `radius`, it is Isomap.
    scale : bool or "auto", default="auto"
        Whether to standardise the columns. "auto" does so if their units plainly differ.
    pca : int, default=None
        First reduce wider rows to this many principal components.
    n_neighbors, radius, graph, n_landmarks, metric
        As in `Isomap` and `LocallyLinearEmbedding`.
    features : str, default=None
        "dinov2", or a folder that holds a model. X is then images, as `describe_images` takes.
    client : dask.distributed.Client, default=None
        Keep the shortest paths of an exact Isomap on this cluster.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. Results do not depend on it.

    Returns
    -------
    Map

    Examples
    --------
    >>> import nearfit
    >>> X, flat = nearfit.datasets.swiss_roll(1000, hole=True)
    >>> result = nearfit.embed(X)
    >>> result.method, result.is_faithful, result.embedding.shape
    ('rigid', True, (1000, 2))
    """
    settings = settings_for(
        method,
        n_components=n_components,
        n_neighbors=n_neighbors,
        radius=radius,
        graph=graph,
        n_landmarks=n_landmarks,
    )
    reading = RowOptions(metric=Metric(metric), scale=scale, pca=pca, features=features)
    return make_map(X, reading, settings, client=client, n_jobs=n_jobs).map


@dataclass(frozen=True)
class RowOptions:
    """How `embed` and `compare` turn their input into the rows that are searched."""

    metric: Metric
    scale: Any = "auto"
    pca: int | None = None
    features: str | None = None

    def prepare(self, X: Any, *, fewest_rows: int, n_jobs: int | None) -> tuple[Rows, Preparation]:
        """The checked and prepared rows, and what was done to them."""
        if self.features is not None:
            from nearfit.images.features import describe_images

            X = describe_images(X, self.features, n_jobs=n_jobs)
        checks = input_checks(self.metric)
        rows = check_array(as_array_like(X), ensure_min_samples=fewest_rows, **checks)
        scale = self.scale
        if is_auto(scale) and (self.features or self.metric.name not in _METRICS_WITH_UNITS):
            scale = False
        if self.metric.name in ("precomputed", "haversine") and (scale or self.pca is not None):
            raise InputError(
                Setting("scale" if scale else "pca"),
                " would change what the numbers of ",
                Setting("metric", self.metric.name),
                " mean. Leave it out.",
            )
        preparation = Preparation.fit(rows, scale=scale, pca=self.pca)
        return preparation.transform(rows), preparation


class Making(NamedTuple):
    """A map, with what the command line needs to describe and score it on the same search."""

    map: Map
    fitted: FittedMap
    preparation: Preparation
    rows: Rows
    search: Search


def settings_for(method: str, **options: Any) -> Settings:
    """The settings for a method's name, or for "auto"."""
    if check_choice("method", method, [*METHODS, "auto"]) != "auto":
        return Settings((method,), **options)
    isomap = Settings(("isomap",), **options)
    return Settings(_AUTOMATIC_METHODS, **options) if isomap.is_automatic else isomap


def make_map(
    X: Any, reading: RowOptions, settings: Settings, *, client: Any, n_jobs: int | None
) -> Making:
    """What `embed` does, once its options are gathered."""
    X, clock = as_array_like(X), Clock()
    with threads(n_jobs):
        rows, preparation = reading.prepare(X, fewest_rows=2, n_jobs=n_jobs)
        search = search_rows(rows, reading.metric, settings, clock, client, will_judge=True)
        fitted = fit_map(search, settings, clock, client, will_judge=True)
    result = Map(fitted, preparation, reading.metric, n_jobs)
    if reading.features is not None:
        from nearfit.images.features import check_features

        result.image_features_ = check_features(reading.features)
    elif (names := list(getattr(X, "columns", []))) and all(isinstance(n, str) for n in names):
        result.feature_names_in_ = np.array(names, dtype=object)
    return Making(result, fitted, preparation, rows, search)


def title_of(result: Map) -> str:
    """The method and its k, and a doubt if there is one, for the top of a picture."""
    title = METHODS[result.method].title
    if result.n_neighbors is not None:
        title += f", k = {result.n_neighbors}"
    return title if result.is_faithful else f"{title} (not faithful)"


def _select_columns(frame: Any, names: list[str]) -> Any:
    if list(frame.columns) == names:
        return frame
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(
            f"X lacks the column {absent[0]!r}, which the map was made from. Rename the columns to "
            "match, or give an array with them in order."
        )
    return frame[names]
