"""Measure how well the classifier and five baselines recognise rows that they have not seen."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_X_y

from nearfit.images.features import describe_images
from nearfit.recognition.classifier import LocallyLinearClassifier
from nearfit.recognition.encoding import ColumnRanges
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.checks import check_count, check_magnitude
from nearfit.runtime.clock import Clock
from nearfit.runtime.inputs import as_array_like
from nearfit.runtime.jit import once_compiled
from nearfit.runtime.messages import InputError, Message, Setting
from nearfit.runtime.threads import threads
from nearfit.runtime.wording import count
from nearfit.study.baselines import BASELINES, Baselines, Trial
from nearfit.study.splits import Pool, Split, count_copied

CLASSIFIER = "locally-linear"
TITLES = {
    "raw": "Raw features",
    "pca": "PCA",
    "pca+lda": "PCA + LDA",
    "lle": "LLE",
    "isomap": "Isomap",
    CLASSIFIER: "Locally linear classifier",
}
_CURVES = {
    "n_components": (("pca", "pca+lda", "lle", "isomap"), (2, 5, 10, 20, 40, 60)),
    "n_neighbors": (("lle", "isomap"), (4, 7, 10, 15, 25, 40)),
}
# The curves take 24 embeddings of each split, so large data give them fewer splits and tests.
_CURVE_SPLITS, _CURVE_SPLITS_IF_LARGE, _MOST_CURVE_TESTS = 3, 1, 3000
# A large test gives a steady rate from few splits.
_REPEATS, _REPEATS_IF_LARGE, _LARGE = 10, 3, 2000
# Below this share of the way from guessing to perfection, a rate is little better than chance.
_NEAR_CHANCE = 0.3


class Mistake(NamedTuple):
    """A row that the classifier got wrong, and the nearest training rows of two classes."""

    row: int
    nearest_predicted: int
    nearest_true: int


class _Curves:
    """The curves cost several times as much as the table, so they wait until they are wanted."""

    def __init__(self, splits: Sequence[Baselines], n_jobs: int | None) -> None:
        self._splits, self._n_jobs = splits, n_jobs

    @cached_property
    def table(self) -> pd.DataFrame:
        points = []
        with threads(self._n_jobs):
            for setting, (methods, values) in _CURVES.items():
                for split, method, value in product(self._splits, methods, values):
                    trial = split.run(method, **{setting: value})
                    points.append((method, setting, getattr(trial, setting), trial.accuracy))
        frame = pd.DataFrame(points, columns=["method", "setting", "value", "accuracy"])
        return frame.groupby(["method", "setting", "value"], sort=False, as_index=False).mean()


class Recognition(pd.DataFrame):
    """What `recognize` returns: a pandas DataFrame with a row for each method.

    Attributes
    ----------
    finding : str
        The result in words.
    notes : list of str
        What was left out or kept together in making the splits.
    curves : DataFrame
        Accuracy as `n_components` or `n_neighbors` varies. It is measured when it is first read,
        on up to 3,000 test rows of the first three splits, or of one if over 2,000 rows train.
    mistakes : list of (row, nearest_predicted, nearest_true)
        The locally linear classifier's mistakes on the first split. The rows of a given test set
        are numbered on from the end of X.
    n_duplicates : int
        How many rows were left out as copies.
    """

    _metadata: ClassVar[list[str]] = ["finding", "notes", "mistakes", "n_duplicates", "_curves"]
    finding: Message
    notes: list[str]
    mistakes: list[Mistake]
    n_duplicates: int
    _curves: _Curves

    @property
    def curves(self) -> pd.DataFrame:
        return self._curves.table


class _Design(NamedTuple):
    """The rows, and the splits on which every method is tried."""

    X: Floats
    labels: Ints
    splits: list[Split]
    description: str
    notes: list[str]
    n_duplicates: int = 0


def recognize(
    X: Any,
    y: ArrayLike,
    *,
    train_per_class: int | None = None,
    train_fraction: float | None = None,
    test: tuple[Any, ArrayLike] | None = None,
    repeats: int | None = None,
    group_copies: bool = True,
    features: str | os.PathLike[str] | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
) -> Recognition:
    """Measure the recognition rate of six methods on the same seeded splits.

    Raw features, PCA, PCA + LDA, LLE and Isomap end in the nearest training row, with 40
    dimensions and 10 neighbours where the data allow. The sixth is `LocallyLinearClassifier`.
    By default they train on half of each class, or on less if that would pass 5,000 rows.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or images if `features` is given
    y : array-like of shape (n_samples,)
        The class of each row. A class with one sample is trained on, but not tested.
    train_per_class : int, default=None
        How many samples of each class to train on. The rest are the test.
    train_fraction : float, default=None
        The share of each class to train on, in place of `train_per_class`.
    test : tuple of (X, y), default=None
        A test set. The methods then train once, on all of `X`.
    repeats : int, default=None
        How many splits. By default 10, or 3 for more than 2,000 rows.
    group_copies : bool, default=True
        Count near copies, such as the frames of a video, as one sample, so that they stay on one
        side of each split. Identical rows always count once.
    features : "dinov2" or path-like, default=None
        Describe the images in `X` with this pretrained network first; see `describe_images`.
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
    check_protocol(
        train_per_class=train_per_class, train_fraction=train_fraction, test=test, repeats=repeats
    )
    check_count("random_state", random_state, 0)
    X, y = _check_data(X, y, features, n_jobs)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("There is only one class. Give at least two to tell apart.")
    with threads(n_jobs):
        if test is not None:
            design = _given_split(X, labels, classes, *_check_data(*test, features, n_jobs))
        else:
            pool = Pool.of(X, labels, group_copies=group_copies)
            sizes = pool.training_sizes(classes, train_per_class, train_fraction)
            repeats = repeats or (_REPEATS if len(pool.rows) <= _LARGE else _REPEATS_IF_LARGE)
            seeds = [np.random.default_rng([random_state, repeat]) for repeat in range(repeats)]
            design = _random_splits(X, labels, pool, sizes, seeds)
        return _run(design, n_jobs)


def check_protocol(*, train_per_class: Any, train_fraction: Any, test: Any, repeats: Any) -> None:
    """Refuse settings of `recognize` that contradict each other."""
    ways = {"test": test, "train_per_class": train_per_class, "train_fraction": train_fraction}
    given = [Setting(name) for name, value in ways.items() if value is not None]
    if repeats is not None:
        check_count("repeats", repeats)
        if test is not None and repeats > 1:
            given.append(Setting("repeats"))
    if len(given) > 1:
        raise InputError(given[0], " and ", given[1], " each say how to split. Give one of them.")


def fit_classifier(X: Floats, y: Any, n_jobs: int | None) -> LocallyLinearClassifier:
    """The classifier with its default settings, for labels that are known to be classes."""
    with warnings.catch_warnings():
        # With one sample a class, scikit-learn suspects that y is a measurement.
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        return LocallyLinearClassifier(n_jobs=n_jobs).fit(X, y)


def _check_data(X: Any, y: Any, features: Any, n_jobs: int | None) -> tuple[Floats, Any]:
    X, y = as_array_like(X), as_array_like(y)
    if np.any(pd.isna(y)):
        raise ValueError("Some labels in y are missing. Leave those rows out.")
    if features is not None:
        X = describe_images(X, features, n_jobs=n_jobs)
    X, y = check_X_y(X, y, dtype=np.float64)
    check_magnitude(X)
    return X, y


def _random_splits(
    X: Floats, labels: Ints, pool: Pool, sizes: Ints, seeds: Sequence[np.random.Generator]
) -> _Design:
    n_duplicates, n_alone = len(X) - len(pool.rows), int(np.sum(pool.class_sizes == 1))
    notes: list[str] = []
    if n_duplicates:
        notes.append(f"Left out {count(n_duplicates, 'sample')} identical to another.")
    if pool.n_near_copies:
        notes.append(
            Message(
                f"Kept {count(pool.n_near_copies, 'near copy', 'near copies')} on the same side "
                "of each split as the original; ",
                Setting("group_copies", False),
                " splits them freely.",
            )
        )
    if n_alone:
        notes.append(f"Trained on {count(n_alone, 'class', 'classes')} of one sample, untested.")
    if np.all(sizes == sizes[0]):
        training = f"{count(sizes[0], 'training sample')} each"
    else:
        training = f"{sizes.sum():,} of {pool.class_sizes.sum():,} samples for training"
    description = f"{len(sizes):,} classes, {training}, {count(len(seeds), 'split')}"
    splits = [pool.draw(sizes, random) for random in seeds]
    return _Design(X, labels, splits, description, notes, n_duplicates)


def _given_split(X: Floats, labels: Ints, classes: Any, test_X: Floats, test_y: Any) -> _Design:
    if test_X.shape[1] != X.shape[1]:
        raise ValueError(
            f"The test set has {test_X.shape[1]:,} columns, and the training set {X.shape[1]:,}. "
            "Give them the same ones."
        )
    test_labels = pd.Index(classes).get_indexer(test_y)
    if np.all(test_labels < 0):
        raise ValueError(
            f"No class of the test set, such as {str(test_y[0])!r}, is in the training set. Label "
            "them alike."
        )
    split = Split(np.arange(len(X)), len(X) + np.flatnonzero(test_labels >= 0))
    X = np.vstack([X, test_X])
    labels = np.concatenate([labels, np.where(test_labels < 0, len(classes), test_labels)])
    notes = []
    if n_foreign := len(test_X) - len(split.test):
        notes.append(f"Left out {count(n_foreign, 'test sample')} of classes not trained on.")
    if n_copied := count_copied(X, labels, split):
        notes.append(
            f"The test set has {count(n_copied, 'copy or near copy', 'copies or near copies')} "
            "of training samples, which flatters every method."
        )
    description = (
        f"{len(classes):,} classes, {len(split.train):,} training samples, "
        f"{count(len(split.test), 'test sample')}"
    )
    return _Design(X, labels, [split], description, notes)


def _run(design: _Design, n_jobs: int | None) -> Recognition:
    trials, curve_splits, mistakes = [], [], []
    for repeat, split in enumerate(design.splits):
        baselines = Baselines(design.X, design.labels, split, n_jobs)
        trials += [once_compiled(partial(baselines.run, method)) for method in BASELINES]
        trial, predicted = once_compiled(partial(_run_classifier, design, split, n_jobs))
        trials.append(trial)
        if repeat < (_CURVE_SPLITS if len(split.train) <= _LARGE else _CURVE_SPLITS_IF_LARGE):
            curve_splits.append(baselines.with_fewer_tests(_MOST_CURVE_TESTS))
        if repeat == 0:
            mistakes = _list_mistakes(baselines, split, predicted, design.labels[split.test])
    table = Recognition(_summarize(pd.DataFrame(trials)))
    table.finding = _describe(table, design)
    table.notes = design.notes
    table.mistakes = mistakes
    table.n_duplicates = design.n_duplicates
    table._curves = _Curves(curve_splits, n_jobs)
    return table


def _run_classifier(design: _Design, split: Split, n_jobs: int | None) -> tuple[Trial, Ints]:
    X, labels, clock = design.X, design.labels, Clock()
    with clock("all"):
        classifier = fit_classifier(X[split.train], labels[split.train], n_jobs)
        predicted = classifier.predict(X[split.test])
    accuracy = float(np.mean(predicted == labels[split.test]))
    return Trial(CLASSIFIER, accuracy, clock.seconds["all"]), predicted


def _list_mistakes(
    baselines: Baselines, split: Split, predicted: Ints, truth: Ints
) -> list[Mistake]:
    return [
        Mistake(
            row=int(split.test[i]),
            nearest_predicted=int(split.train[baselines.nearest_in_class(i, predicted[i])]),
            nearest_true=int(split.train[baselines.nearest_in_class(i, truth[i])]),
        )
        for i in np.flatnonzero(predicted != truth).tolist()
    ]


def _summarize(trials: pd.DataFrame) -> pd.DataFrame:
    raw = trials["accuracy"][trials["method"] == "raw"].to_numpy()
    trials["gain"] = trials["accuracy"] - np.repeat(raw, len(TITLES))
    table = trials.groupby("method", sort=False, as_index=False).agg(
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


def _describe(table: pd.DataFrame, design: _Design) -> Message:
    rates = table.set_index("method")["accuracy"]
    winners = rates.index[np.isclose(rates, rates.max(), rtol=1e-9)]
    text = f"{' and '.join(winners.map(TITLES))} did best: {100 * rates.max():.1f}"
    if len(design.splits) > 1:
        text += f" ± {100 * table['accuracy_std'][table['accuracy'].idxmax()]:.1f}"
    text += "% correct"
    others = {CLASSIFIER: "the classifier", "raw": "raw features"}
    against = [f"{rates[m]:.1%} for {name}" for m, name in others.items() if m not in winners]
    if against:
        text += f", against {' and '.join(against)}"
    text += f" ({design.description})."

    truth = design.labels[design.splits[0].test]
    chance = np.bincount(truth).max() / len(truth)
    if rates.max() >= chance + _NEAR_CHANCE * (1 - chance) or chance == 1:
        return Message(text)
    text += f" That is little better than chance: one fixed answer gets {chance:.1%}."
    if not ColumnRanges.of(design.X).look_like_intensities:
        return Message(text)
    return Message(
        f"{text} Pixels only suit images that are cropped and aligned alike. For photographs, try ",
        Setting("features", "dinov2"),
        ".",
    )
