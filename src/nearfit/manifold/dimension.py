"""How many dimensions the data really have, for `intrinsic_dimension` and automatic axes.

Three estimates are made. The gap in the variances of patches is exact where it exists, and decides.
Without one, the elbow of Isomap's residual variance and Levina and Bickel's estimate give a range.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from nearfit.manifold import paths
from nearfit.manifold.graph_choice import MOST_NEIGHBORS, usual_choice
from nearfit.manifold.local_dimension import local_dimension
from nearfit.manifold.scaling import scale_table, unexplained
from nearfit.manifold.settings import input_checks
from nearfit.neighbors.metrics import Metric
from nearfit.neighbors.search import Search
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.checks import check_count
from nearfit.runtime.inputs import as_array_like, check_array
from nearfit.runtime.threads import threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALES = (5, 7, 10, 14, 20, 28, 40)
_SAMPLED_NODES, _LANDMARKS = 2000, 100
# The elbow is where all but this share of the residual variance's fall has happened.
_ELBOW, _FLAT = 0.05, 1e-3
# Beyond this many dimensions the likelihood estimate runs low, and cannot overrule the elbow.
_RELIABLE_LOCALLY = 4


@dataclass(frozen=True)
class IntrinsicDimension:
    """What `intrinsic_dimension` returns.

    Attributes
    ----------
    dimension : int
        The best estimate. It is the number of large principal components in a neighbourhood, where
        that is clear, and otherwise the elbow of `residual_variance`.
    dimension_range : (int, int)
        The lowest and the highest that the estimates support. Where the two differ, report both.
    dimensions, residual_variance : ndarray
        Isomap's residual variance in each number of dimensions.
    n_neighbors, levina_bickel : ndarray
        The maximum-likelihood estimate at each size of neighbourhood.
    """

    dimension: int
    dimension_range: tuple[int, int]
    dimensions: Ints
    residual_variance: Floats
    n_neighbors: Ints
    levina_bickel: Floats

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw both curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None

        Returns
        -------
        matplotlib Axes
        """
        from nearfit import plot

        return plot.dimension(self, ax=ax)


def intrinsic_dimension(
    X: ArrayLike, *, max_dimension: int = 20, metric: Any = "euclidean", n_jobs: int | None = -1
) -> IntrinsicDimension:
    """Estimate the dimension of the surface that the rows lie on.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    max_dimension : int, default=20
        The most dimensions to try.
    metric : str or callable, default="euclidean"
        As in `Isomap`.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    IntrinsicDimension

    Examples
    --------
    >>> from nearfit import datasets, intrinsic_dimension
    >>> intrinsic_dimension(datasets.swiss_roll(1000)[0]).dimension
    2
    """
    check_count("max_dimension", max_dimension)
    rows = check_array(as_array_like(X), ensure_min_samples=2, **input_checks(Metric(metric)))
    with threads(n_jobs):
        search = Search.of(rows, Metric(metric)).without_near_copies(MOST_NEIGHBORS)
        return estimate_dimension(search, max_dimension)


def estimate_dimension(search: Search, max_dimension: int = 20) -> IntrinsicDimension:
    """The estimates, and the dimension that they support."""
    most = search.space.rank(max_dimension)
    scales, likeliest = _levina_bickel(search)
    # Noise inflates the small scales, and folds the large ones.
    by_likelihood = max(1, int(np.ceil(likeliest.min(initial=most) - 0.25)))
    curve = _residual_variances(search, by_likelihood, most)
    elbow = _elbow(curve)
    if (local := local_dimension(search, most)) is not None:
        # A higher elbow is no disagreement: a closed surface needs more axes than it has.
        dimension, dimension_range = local.dimension, (min(local.fewest, elbow), local.most)
    else:
        dimension = min(elbow, by_likelihood) if by_likelihood <= _RELIABLE_LOCALLY else elbow
        dimension_range = min(elbow, by_likelihood), max(elbow, by_likelihood)
    return IntrinsicDimension(
        dimension=dimension,
        dimension_range=dimension_range,
        dimensions=np.arange(1, most + 1),
        residual_variance=curve,
        n_neighbors=scales,
        levina_bickel=likeliest,
    )


def _residual_variances(search: Search, likely_dims: int, most: int) -> Floats:
    """Those of landmark Isomap in 1 to `most` dimensions, on a sample of the largest piece."""
    choice = usual_choice(search, likely_dims)
    pieces, nodes = choice.bridging.pieces, search.sample(_SAMPLED_NODES)
    nodes = nodes[pieces[nodes] == np.bincount(pieces[nodes]).argmax()]
    landmarks = np.arange(0, len(nodes), max(1, len(nodes) // _LANDMARKS))
    # A quarter of the landmarks at a time, since each has a distance to every node.
    quarters = np.array_split(nodes[landmarks], 4)
    table = np.vstack([paths.from_landmarks(choice.graph, part)[:, nodes] for part in quarters])
    points = scale_table(table**2, landmarks, most).embedding
    return np.array(
        [unexplained(table, points[landmarks, :d], points[:, :d]) for d in range(1, most + 1)]
    )


def _elbow(curve: Floats) -> int:
    left_to_fall = curve - curve.min()
    return int(np.argmax(left_to_fall <= max(_ELBOW * left_to_fall[0], _FLAT))) + 1


def _levina_bickel(search: Search) -> tuple[Ints, Floats]:
    """Levina and Bickel's estimate. Averaging its inverse over points removes most of its bias."""
    space = search.space
    queries = space.rows[search.sample(_SAMPLED_NODES)]
    distances = space.nearest(queries, min(max(_SCALES) + 1, len(space)))[1][:, 1:]
    scales, estimates = [], []
    for k in (k for k in _SCALES if k <= max(len(space) // 5, 5) and k < len(space)):
        known = distances[(distances[:, 0] > 0) & np.isfinite(distances[:, k - 1])]
        inverse = np.log(known[:, k - 1 : k] / known[:, : k - 1]).mean() if len(known) else 0
        if inverse > 0:
            scales.append(k)
            estimates.append(1 / inverse)
    return np.array(scales, dtype=np.int64), np.array(estimates)
