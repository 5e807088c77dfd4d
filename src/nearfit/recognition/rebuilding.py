"""How well each class can rebuild a row, and the settings under which that classifies best."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from nearfit.neighbors.patches import rebuilding_weights
from nearfit.neighbors.space import FeatureSpace
from nearfit.recognition.metric import Scatter
from nearfit.runtime.arrays import Flags, Floats, Ints, evenly_spaced
from nearfit.runtime.threads import blocks, map_blocks

_QUERIES_PER_BLOCK = 512
_FOLDS, _MOST_HELD_OUT = 4, 200
_SHARPNESSES = 2.0 ** np.arange(-2, 8, 0.25)
# A setting displaces the default only if it wins by this many standard errors.
_EVIDENCE = 1.5
_BLUR, _LARGEST_GAP = 0.1, 10.0


class Tuning(NamedTuple):
    """The settings of a classifier."""

    shrinkage: float
    n_neighbors: int
    sharpness: float = 4.0
    """A class's probability falls as its error to this power."""


class Examples(NamedTuple):
    """The distinct pairs of row and label, and how often each was seen."""

    rows: Floats
    labels: Ints
    counts: Ints

    def take(self, which: Ints | Flags) -> "Examples":
        return Examples(self.rows[which], self.labels[which], self.counts[which])

    def mapped(self, matrix: Floats) -> "Examples":
        return self._replace(rows=self.rows @ matrix)

    def by_class(self, n_classes: int) -> list["Class"]:
        parts = (self.take(self.labels == label) for label in range(n_classes))
        return [Class(FeatureSpace(part.rows), part.counts) for part in parts]


class Class(NamedTuple):
    """The examples of one class, ready to search."""

    space: FeatureSpace
    counts: Ints


def log_errors(classes: list[Class], queries: Floats, k: int, reg: float) -> Floats:
    """The log of LLE's cost of rebuilding each query from its `k` nearest in each class."""
    errors = np.full((len(queries), len(classes)), 1e300)

    def rebuild(job: tuple[slice, int]) -> None:
        rows, label = job
        space, counts = classes[label]
        members = space.nearest(queries[rows], min(k, len(space)))[0]
        grams = space.grams(queries[rows], members)
        # Far neighbours are costly to use, or any class could reach a query by extrapolating. So,
        # a little, is one that equals the query. Copies of a row share its cost.
        squared = np.einsum("ijj->ij", grams)
        squared += reg * (squared + _BLUR * squared.mean(axis=1, keepdims=True)) / counts[members]
        weights = rebuilding_weights(grams, 0.0)
        errors[rows, label] = np.einsum(
            "ij,ij->i", np.einsum("ijk,ik->ij", grams, weights), weights
        )

    labels = [label for label, own in enumerate(classes) if len(own.space)]
    map_blocks(
        rebuild, list(product(blocks(len(queries), _QUERIES_PER_BLOCK), labels)), "Classifying"
    )
    return np.log(np.maximum(errors, 1e-300))


def gaps(errors: Floats) -> Floats:
    """How far each class's log error is above the best, up to a bound that keeps it possible."""
    return np.minimum(errors - errors.min(axis=1, keepdims=True), _LARGEST_GAP)


def tune(examples: Examples, is_disputed: Flags, options: list[Tuning], reg: float) -> Tuning:
    """Cross-validate `options`, whose first is the default, and calibrate the winner.

    Copies would vouch for each other, so they are held out together. But where a row `is_disputed`
    between classes, its copies are separate observations, and are held out one by one.
    """
    rows, labels, counts = examples
    sizes, shares = np.bincount(labels), np.where(is_disputed, 1, counts)
    units = np.repeat(by_class := np.argsort(labels, kind="stable"), (counts // shares)[by_class])
    units = units[sizes[labels[units]] > 1]
    folds = [units[i::_FOLDS] for i in range(min(_FOLDS, len(units)))]
    if not folds or len(sizes) < 2:
        return options[0]
    folds = [fold[evenly_spaced(len(fold), _MOST_HELD_OUT)] for fold in folds]

    def run(held: Ints) -> list[Floats]:
        left = counts - shares * np.bincount(held, minlength=len(counts))
        known = Examples(rows, labels, left.astype(np.int64)).take(left > 0)
        scatter, errors = Scatter(known.rows, known.labels), []
        for shrinkage, k, _ in options:
            metric = scatter.metric(shrinkage)
            classes = known.mapped(metric).by_class(len(sizes))
            errors.append(log_errors(classes, rows[held] @ metric, k, reg))
        return errors

    errors, truth = np.hstack(map_blocks(run, folds, "Tuning")), labels[np.concatenate(folds)]
    gains = 1.0 * (errors.argmin(axis=2) == truth)
    gains -= gains[0]
    is_better = gains.sum(axis=1) > _EVIDENCE * np.sqrt(np.abs(gains).sum(axis=1))
    best = int(np.argmax(gains.sum(axis=1) * is_better))
    return options[best]._replace(sharpness=_calibrate(errors[best], truth))


def _calibrate(errors: Floats, truth: Ints) -> float:
    """The sharpness of least log loss. One imagined mistake keeps it short of certainty."""
    rows, runner_up = np.arange(len(truth)), np.argsort(errors, axis=1)[:, 1]
    logs = (log_softmax(-sharpness * gaps(errors), axis=1) for sharpness in _SHARPNESSES)
    scores = [log[rows, truth].sum() + log[rows, runner_up].mean() for log in logs]
    return float(_SHARPNESSES[np.argmax(scores)])
