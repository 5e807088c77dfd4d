"""How the time of each feature of the maps and the classifier grows from n rows to 10n.

Growth well above tenfold marks a cliff, unless the job is an exact search in many dimensions.
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import nearfit
from benchmarks.inputs import documents, gaussian, sheet
from benchmarks.measure import duration, header, row
from nearfit import Isomap, LocallyLinearClassifier, LocallyLinearEmbedding, datasets, quality

N_ROWS = 5000
Work = Callable[[], Any]


def roll(n: int) -> np.ndarray:
    return sheet(n, uneven=False)


def noisy_roll(n: int) -> np.ndarray:
    return datasets.swiss_roll(n, noise=1.0, random_state=1)[0]


def ring(n: int) -> np.ndarray:
    angles = np.random.default_rng(1).uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angles), np.sin(angles), 0 * angles] + 0.02 * gaussian(n, 3)


def clusters(n: int) -> np.ndarray:
    """Far clusters of 50 rows, so that their number grows too."""
    return gaussian(n, 3) + 1000 * np.random.default_rng(1).random((n // 50, 3)).repeat(50, axis=0)


def repeated_rows(n: int) -> np.ndarray:
    return roll(n // 5).repeat(5, axis=0) + 1e-12 * gaussian(n, 3)


def wide_roll(n: int) -> np.ndarray:
    return roll(n) @ gaussian(3, 200) + 0.1 * gaussian(n, 200)


def places(n: int) -> np.ndarray:
    return np.random.default_rng(1).uniform(0, 0.5, (n, 2))


def graph(n: int) -> sparse.csr_array:
    return Isomap(n_neighbors=15, n_landmarks=10).fit(roll(n)).neighbor_graph()


def calling(function: Callable[..., Any], data: Callable[[int], Any], **options: Any) -> Any:
    return lambda n: partial(function, data(n), **options)


def fitting(kind: type, data: Callable[[int], Any], **options: Any) -> Callable[[int], Work]:
    return calling(kind(**options).fit, data)


def using(kind: type, use: Callable[[Any, np.ndarray], Any]) -> Callable[[int], Work]:
    """`use` takes a default model of n rows of a roll, and those rows."""

    def make(n: int) -> Work:
        work = partial(use, kind().fit(roll(n)), roll(n))
        # A model builds its search index and its landmarks' paths on first use.
        work()
        return work

    return make


def save_and_load(model: Any, X: np.ndarray) -> None:
    with tempfile.TemporaryDirectory() as folder:
        nearfit.save(model, Path(folder, "model"))
        nearfit.load(Path(folder, "model"))


def labelled(n: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.arange(n) % n_classes
    centers = np.random.default_rng(1).normal(size=(n_classes, n_columns))
    return gaussian(n, n_columns) + 4 * centers[labels] / n_columns**0.5, labels


def training(data: Callable[[int], tuple[Any, np.ndarray]]) -> Callable[[int], Work]:
    return lambda n: partial(LocallyLinearClassifier().fit, *data(n))


def classifying(n: int) -> Work:
    X, labels = labelled(n + 1000, 10, 10)
    return partial(LocallyLinearClassifier().fit(X[:1000], labels[:1000]).classify, X[1000:])


embedding, LLE = partial(calling, nearfit.embed), LocallyLinearEmbedding
FEATURES: dict[str, Callable[[int], Work]] = {
    "`embed`, a roll": embedding(roll),
    "`embed`, a noisy roll": embedding(noisy_roll),
    "`embed`, a ring": embedding(ring),
    "`embed`, far clusters of 50 rows": embedding(clusters),
    "`embed`, near copies": embedding(repeated_rows),
    "`embed`, Gaussian rows of 20 columns": embedding(partial(gaussian, n_columns=20)),
    "`embed`, 200 columns, scaled and reduced": embedding(wide_roll, scale=True, pca=10),
    "`embed`, automatic axes": embedding(roll, n_components="auto"),
    "`embed`, haversine": embedding(places, metric="haversine"),
    "`embed`, a sparse graph of distances": embedding(graph, metric="precomputed"),
    "Default Isomap": fitting(Isomap, roll),
    "Default LLE": fitting(LLE, roll),
    **{
        f'LLE, `method="{method}"`': fitting(LLE, roll, method=method)
        for method in ("standard", "modified", "hessian", "ltsa", "rigid")
    },
    "LLE, k = 12, far clusters of 50 rows": fitting(LLE, clusters, n_neighbors=12),
    "Isomap `transform` of n rows": using(Isomap, lambda model, X: model.transform(X + 0.01)),
    "Isomap `transform` of 50 rows": using(Isomap, lambda model, X: model.transform(X[:50] + 0.01)),
    "LLE `transform` of n rows": using(LLE, lambda model, X: model.transform(X + 0.01)),
    "`inverse_transform`": using(LLE, lambda model, X: model.inverse_transform(model.embedding_)),
    "`neighbor_graph`": using(LLE, lambda model, X: model.neighbor_graph()),
    "`geodesic_distances`": using(LLE, lambda model, X: model.geodesic_distances(range(10))),
    "Saving and loading a map": using(Isomap, save_and_load),
    "`trustworthiness`": using(LLE, lambda model, X: quality.trustworthiness(X, model.embedding_)),
    "`residual_variance`": using(
        LLE, lambda model, X: quality.residual_variance(X, model.embedding_)
    ),
    "`intrinsic_dimension`": calling(nearfit.intrinsic_dimension, noisy_roll),
    "`compare`": calling(nearfit.compare, roll),
    "Classifier fit, 10 columns": training(lambda n: labelled(n, 10, 10)),
    "Classifier fit, 400 columns": training(lambda n: labelled(n, 400, 10)),
    "Classifier fit, 50 rows a class": training(lambda n: labelled(n, 50, n // 50)),
    "Classifier fit, sparse rows": training(lambda n: (documents(n), np.arange(n) % 10)),
    "`classify` of n rows": classifying,
}


def cpu_seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def run(only: str) -> None:
    warnings.simplefilter("ignore")
    header("CPU time", f"{N_ROWS:,} rows", f"{10 * N_ROWS:,} rows", "Growth")
    for name in (name for name in FEATURES if only in name):
        # The first run loads the kernels.
        work = FEATURES[name](N_ROWS)
        small = min(cpu_seconds(work), cpu_seconds(work))
        large = cpu_seconds(FEATURES[name](10 * N_ROWS))
        row(name, duration(small), duration(large), f"{large / small:.1f}x")
