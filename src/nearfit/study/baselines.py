"""The methods that the classifier is measured against. Each ends in the nearest training row."""

import copy
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from nearfit.manifold.isomap import Isomap
from nearfit.manifold.lle import LocallyLinearEmbedding
from nearfit.neighbors.space import FeatureSpace
from nearfit.recognition.subspace import principal_axes
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced
from nearfit.runtime.clock import Clock
from nearfit.runtime.products import product, squared_norms
from nearfit.study.splits import Split

BASELINES = ("raw", "pca", "pca+lda", "lle", "isomap")
# These are fixed here, before any data are seen.
_N_COMPONENTS, _N_NEIGHBORS = 40, 10


class Trial(NamedTuple):
    """How one method did on one split."""

    method: str
    accuracy: float
    seconds: float
    n_components: int | None = None
    n_neighbors: int | None = None
    error: str | None = None


class Baselines:
    """One split, in principal coordinates. Test rows only ever pass through a fitted model."""

    def __init__(self, X: Floats, labels: Ints, split: Split, n_jobs: int | None) -> None:
        self._train_labels, self._test_labels = labels[split.train], labels[split.test]
        self._n_jobs = n_jobs
        clock = Clock()
        with clock("axes"):
            center = X[split.train].mean(axis=0)
            train, test = X[split.train] - center, X[split.test] - center
            axes = principal_axes(train)
            # With the distance from their span as one more column, principal coordinates keep
            # every distance to a training row, in far fewer columns.
            inside = product(test, axes)
            outside = np.sqrt(squared_norms(test - product(inside, axes.T)))
            self._train = np.column_stack([product(train, axes), np.zeros(len(train))])
            self._test = np.column_stack([inside, outside])
        self._rank = axes.shape[1]
        self._shared_seconds = clock.seconds["axes"]

    def run(
        self, method: str, *, n_components: int = _N_COMPONENTS, n_neighbors: int = _N_NEIGHBORS
    ) -> Trial:
        """Try a method, with smaller settings if the data are small. A failure is recorded."""
        n_train = len(self._train)
        n_components, n_neighbors = min(n_components, self._rank), min(n_neighbors, n_train - 1)
        if method == "pca+lda":
            # The scatter within classes must be well short of singular.
            n_within = n_train - len(np.unique(self._train_labels))
            n_components = min(n_components, 2 * n_within // 3)
        clock, accuracy, error = Clock(), np.nan, None
        try:
            with clock("all"):
                train, test = self._embed(method, n_components, n_neighbors)
                space = FeatureSpace(np.ascontiguousarray(train))
                nearest = space.nearest(np.ascontiguousarray(test), 1)[0][:, 0]
            accuracy = np.mean(self._train_labels[nearest] == self._test_labels)
        except (ValueError, RuntimeError) as failure:
            error = str(failure)
        return Trial(
            method,
            accuracy=float(accuracy),
            seconds=clock.seconds.get("all", np.nan) + self._shared_seconds,
            n_components=None if method == "raw" else n_components,
            n_neighbors=n_neighbors if method in ("lle", "isomap") else None,
            error=error,
        )

    def with_fewer_tests(self, most: int) -> Self:
        """The same split, with at most this many of its test rows."""
        smaller, kept = copy.copy(self), evenly_spaced(len(self._test), most)
        smaller._test, smaller._test_labels = self._test[kept], self._test_labels[kept]
        return smaller

    def nearest_in_class(self, test_position: int, label: int) -> int:
        """The position among the training rows of a class's nearest to a test row."""
        members = np.flatnonzero(self._train_labels == label)
        offsets = self._train[members] - self._test[test_position]
        return int(members[squared_norms(offsets).argmin()])

    def _embed(self, method: str, n_components: int, n_neighbors: int) -> tuple[Floats, Floats]:
        train, test = self._train, self._test
        if method == "raw":
            return train, test
        if method == "pca":
            return train[:, :n_components], test[:, :n_components]
        model: Any
        settings: dict[str, Any] = {"n_neighbors": n_neighbors, "n_components": n_components}
        if method == "isomap":
            model = Isomap(**settings, n_jobs=self._n_jobs)
        elif method == "lle":
            model = LocallyLinearEmbedding(**settings, method="standard", n_jobs=self._n_jobs)
        elif n_components < 1:
            raise ValueError("LDA needs at least two training samples a class.")
        else:
            model = LinearDiscriminantAnalysis()
            train, test = train[:, :n_components], test[:, :n_components]
        # Classes often split the graph, and the accuracy is the verdict on that.
        with warnings.catch_warnings(action="ignore"):
            return model.fit_transform(train, self._train_labels), model.transform(test)
