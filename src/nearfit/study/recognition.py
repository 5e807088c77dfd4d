"""How well each method recognises images that it has not seen."""

import warnings
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.validation import check_X_y

from nearfit.neighbors.distinct import sort_rows
from nearfit.neighbors.space import FeatureSpace
from nearfit.recognition.classifier import LocallyLinearClassifier
from nearfit.recognition.metric import principal_axes
from nearfit.runtime.arrays import Floats, Ints, Rows
from nearfit.runtime.checks import check_count, check_magnitude
from nearfit.runtime.clock import Clock
from nearfit.runtime.jit import once_compiled
from nearfit.runtime.threads import threads
from nearfit.study.methods import make_embedding

TITLES = {
    "raw": "Raw features",
    "pca": "PCA",
    "pca+lda": "PCA + LDA",
    "lle": "LLE",
    "isomap": "Isomap",
    "locally-linear": "Locally linear classifier",
}
# The headline settings are fixed here, before any data are seen.
_DIMS, _NEIGHBORS = 40, 10
_CURVES = {"n_components": (2, 5, 10, 20, 40, 60), "n_neighbors": (4, 7, 10, 15, 25, 40)}
_CURVE_SPLITS = 3


class Mistake(NamedTuple):
    """A row that the classifier got wrong, and the nearest training rows of two classes."""

    row: int
    nearest_predicted: int
    nearest_true: int


class Recognition(pd.DataFrame):
    """What `recognize` returns: a pandas DataFrame with a row for each method.

    Attributes
    ----------
    finding : str
        The result in words.
    curves : DataFrame
        Accuracy as `n_components` or `n_neighbors` varies, over the first three splits.
    mistakes : list of (row, nearest_predicted, nearest_true)
        The locally linear classifier's mistakes on the first split.
    n_duplicates : int
        How many rows were left out as copies.
    """

    _metadata: ClassVar[list[str]] = ["finding", "curves", "mistakes", "n_duplicates"]
    finding: str
    curves: pd.DataFrame
    mistakes: list[Mistake]
    n_duplicates: int


def recognize(
    X: Rows,
    y: ArrayLike,
    *,
    train_per_class: int = 5,
    repeats: int = 10,
    random_state: int = 0,
    n_jobs: int | None = -1,
) -> Recognition:
    """Measure the recognition rate of six methods on the same seeded splits.

    Raw features, PCA, PCA + LDA, LLE and Isomap end in the nearest training row, with 40
    dimensions and 10 neighbours where the data allow. The sixth is `LocallyLinearClassifier`.
    Repeated rows count once, so that no image is on both sides of a split.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        The class of each row.
    train_per_class : int, default=5
        How many rows of each class to train on. The rest are the test.
    repeats : int, default=10
        How many splits.
    random_state : int, default=0
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    Recognition
        A DataFrame: `accuracy` is the mean over splits, from 0 to 1, and `gain` is the mean paired
        difference from raw features. `seconds` is for one split, and counts the principal axes
        that the first five methods share in each of them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearfit import recognize
    >>> recognize(*load_iris(return_X_y=True), repeats=2)["method"].tolist()
    ['raw', 'pca', 'pca+lda', 'lle', 'isomap', 'locally-linear']
    """
    if np.any(pd.isna(y)):
        raise ValueError("Some labels in y are missing. Leave those rows out.")
    X, y = check_X_y(X, y, dtype=np.float64)
    check_count("train_per_class", train_per_class)
    check_count("random_state", random_state, 0)
    check_magnitude(X)
    classes, labels = np.unique(y, return_inverse=True)
    usable = _distinct(X, labels)
    members = [usable[labels[usable] == label] for label in range(len(classes))]
    _check_classes(classes, members, train_per_class)
    rows, curves = [], []
    with threads(n_jobs):
        for repeat in range(check_count("repeats", repeats)):
            random = np.random.default_rng([random_state, repeat])
            train = np.concatenate([random.permutation(own)[:train_per_class] for own in members])
            split = _Split(X, labels, train, np.setdiff1d(usable, train), n_jobs)
            rows += [once_compiled(partial(split.score, method)) for method in TITLES]
            curves += split.curves() if repeat < _CURVE_SPLITS else []
            if repeat == 0:
                mistakes = split.mistakes()
    table = Recognition(_summarize(pd.DataFrame(rows)))
    table.curves = (
        pd.DataFrame(curves)
        .groupby(["method", "setting", "value"], sort=False, as_index=False)
        .mean()
    )
    table.mistakes, table.n_duplicates = mistakes, len(X) - len(usable)
    table.finding = _describe(table, len(classes), train_per_class, repeats)
    return table


def _distinct(X: Floats, labels: Ints) -> Ints:
    """The first of each set of equal rows, unless they disagree on their class."""
    _, firsts, groups = np.unique(sort_rows(X).groups, return_index=True, return_inverse=True)
    return np.sort(np.delete(firsts, groups[labels != labels[firsts][groups]]))


def _check_classes(classes: Any, members: list[Ints], train_per_class: int) -> None:
    if len(classes) < 2:
        raise ValueError("There is only one class. Give at least two to tell apart.")
    sizes = np.array([len(own) for own in members])
    if sizes.min() <= train_per_class:
        remedy = (
            f"Lower train_per_class to {sizes.min() - 1}"
            if sizes.min() > 1
            else "Check which column holds the classes"
        )
        raise ValueError(
            f"Class {str(classes[sizes.argmin()])!r} has {sizes.min()} distinct samples, which "
            f"leaves none to test after training on {train_per_class}. {remedy}, or remove that "
            "class."
        )


class _Split:
    """Fits on the training rows; the test rows only ever pass through a fitted model."""

    def __init__(
        self, X: Floats, labels: Ints, train: Ints, test: Ints, n_jobs: int | None
    ) -> None:
        self._X, self._labels, self._train, self._test, self._n_jobs = (
            X,
            labels,
            train,
            test,
            n_jobs,
        )
        clock = Clock()
        with clock("axes"):
            center = X[train].mean(axis=0)
            axes = principal_axes(X[train] - center)
            # Principal coordinates, and the distance from their span, keep every distance to a
            # training row in far fewer columns.
            self._known = np.c_[(X[train] - center) @ axes, np.zeros(len(train))]
            placed = (X[test] - center) @ axes
            self._unknown = np.c_[
                placed, np.linalg.norm(X[test] - center - placed @ axes.T, axis=1)
            ]
        self._rank, self._n_classes = axes.shape[1], labels.max() + 1
        self._shared_seconds = clock.seconds["axes"]

    def score(self, method: str, dims: int = _DIMS, k: int = _NEIGHBORS) -> dict[str, Any]:
        clock, error, accuracy = Clock(), None, np.nan
        dims, k = min(dims, self._rank), min(k, len(self._train) - 1)
        if method == "pca+lda":
            dims = min(dims, (len(self._train) - self._n_classes) * 2 // 3)
        try:
            with clock("all"):
                accuracy = np.mean(self._predict(method, dims, k) == self._labels[self._test])
        except (ValueError, RuntimeError) as failure:
            error = str(failure)
        return {
            "method": method,
            "accuracy": accuracy,
            "n_components": dims if method not in ("raw", "locally-linear") else None,
            "n_neighbors": k if method in ("lle", "isomap") else None,
            "seconds": clock.seconds.get("all", np.nan)
            + self._shared_seconds * (method != "locally-linear"),
            "error": error,
        }

    def curves(self) -> list[dict[str, Any]]:
        points = [
            (m, "n_components", d, _NEIGHBORS)
            for m in list(TITLES)[1:5]
            for d in _CURVES["n_components"]
        ]
        points += [
            (m, "n_neighbors", _DIMS, k) for m in ("lle", "isomap") for k in _CURVES["n_neighbors"]
        ]
        scores = ((setting, self.score(method, dims, k)) for method, setting, dims, k in points)
        return [
            {
                "method": row["method"],
                "setting": setting,
                "value": row[setting],
                "accuracy": row["accuracy"],
            }
            for setting, row in scores
        ]

    def mistakes(self) -> list[Mistake]:
        predicted, truth = self._predict("locally-linear", 0, 0), self._labels[self._test]

        def nearest(query: int, label: int) -> int:
            own = np.flatnonzero(self._labels[self._train] == label)
            distances = np.linalg.norm(self._known[own] - self._unknown[query], axis=1)
            return int(self._train[own[distances.argmin()]])

        wrong = np.flatnonzero(predicted != truth).tolist()
        return [
            Mistake(int(self._test[i]), nearest(i, predicted[i]), nearest(i, truth[i]))
            for i in wrong
        ]

    def _predict(self, method: str, dims: int, k: int) -> Ints:
        known, unknown, labels = self._known, self._unknown, self._labels[self._train]
        if method == "locally-linear":
            classifier = LocallyLinearClassifier(n_jobs=self._n_jobs)
            return classifier.fit(self._X[self._train], labels).predict(self._X[self._test])
        if method in ("pca", "pca+lda"):
            known, unknown = known[:, :dims], unknown[:, :dims]
        if method == "pca+lda" and dims < 1:
            raise ValueError("LDA needs at least two training samples a class.")
        if method not in ("raw", "pca"):
            settings = {"n_neighbors": k, "n_components": dims, "n_jobs": self._n_jobs}
            model = (
                LinearDiscriminantAnalysis()
                if method == "pca+lda"
                else make_embedding(method, **settings)
            )
            # Classes often split the graph, and the accuracy is the verdict on that.
            with warnings.catch_warnings(action="ignore"):
                known, unknown = model.fit_transform(known, labels), model.transform(unknown)
        known, unknown = np.ascontiguousarray(known), np.ascontiguousarray(unknown)
        return labels[FeatureSpace(known).nearest(unknown, 1)[0][:, 0]]


def _summarize(runs: pd.DataFrame) -> pd.DataFrame:
    raw = runs["accuracy"][runs["method"] == "raw"].to_numpy()
    runs["gain"] = runs["accuracy"] - np.repeat(raw, len(TITLES))
    table = runs.groupby("method", sort=False, as_index=False).agg(
        accuracy=("accuracy", "mean"),
        accuracy_std=("accuracy", "std"),
        gain=("gain", "mean"),
        gain_std=("gain", "std"),
        n_components=("n_components", "first"),
        n_neighbors=("n_neighbors", "first"),
        seconds=("seconds", "mean"),
        error=("error", "first"),
    )
    return table.astype({"n_components": "Int64", "n_neighbors": "Int64"})


def _describe(table: pd.DataFrame, n_classes: int, train_per_class: int, repeats: int) -> str:
    best, raw = table.loc[table["accuracy"].idxmax()], table.iloc[0]
    spread = f" ± {100 * best['accuracy_std']:.1f}" if repeats > 1 else ""
    against = "" if best["method"] == "raw" else f", against {raw['accuracy']:.1%} for raw features"
    winners = table["method"][np.isclose(table["accuracy"], best["accuracy"], rtol=1e-9)]
    return (
        f"{' and '.join(winners.map(TITLES))} did best: {100 * best['accuracy']:.1f}{spread}% "
        f"correct{against} ({n_classes} classes, {train_per_class} training samples each, "
        f"{repeats} split{'s' * (repeats > 1)})."
    )
