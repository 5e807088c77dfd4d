"""How well each class can rebuild a row, and the settings under which that classifies best."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from nearfit.neighbors.patches import rebuilding_weights
from nearfit.neighbors.space import FeatureSpace
from nearfit.recognition.metric import Scatter
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced
from nearfit.runtime.threads import blocks, map_blocks

_QUERIES_PER_BLOCK = 512
_FOLDS, _MOST_HELD_OUT = 4, 200
_SHARPNESSES = 2.0 ** np.arange(-2, 8, 0.25)
# A setting displaces the default only if it wins by this many standard errors.
_EVIDENCE = 1.5


class Tuning(NamedTuple):
    """The settings of a classifier."""

    shrinkage: float
    n_neighbors: int
    sharpness: float = 4.0
    """A class's probability falls as its error to this power."""


def class_spaces(rows: Floats, labels: Ints, n_classes: int) -> list[FeatureSpace]:
    """The rows of each class, ready to search."""
    return [FeatureSpace(rows[labels == label]) for label in range(n_classes)]


def log_errors(spaces: list[FeatureSpace], queries: Floats, k: int, reg: float) -> Floats:
    """The log of LLE's cost of rebuilding each query from its `k` nearest in each class."""
    errors = np.full((len(queries), len(spaces)), 1e300)

    def rebuild(job: tuple[slice, int]) -> None:
        rows, label = job
        space = spaces[label]
        grams = space.grams(queries[rows], space.nearest(queries[rows], min(k, len(space)))[0])
        # Far neighbours are costly to use, or any class could reach a query by extrapolating.
        np.einsum("ijj->ij", grams)[:] *= 1 + reg
        weights = rebuilding_weights(grams, 0.0)
        errors[rows, label] = np.einsum("ij,ijk,ik->i", weights, grams, weights)

    labels = [label for label, space in enumerate(spaces) if len(space)]
    map_blocks(
        rebuild, list(product(blocks(len(queries), _QUERIES_PER_BLOCK), labels)), "Classifying"
    )
    return np.log(np.maximum(errors, 1e-300))


def tune(rows: Floats, labels: Ints, options: list[Tuning], reg: float) -> Tuning:
    """Cross-validate `options`, whose first is the default, and calibrate the winner."""
    counts = np.bincount(labels)
    by_class = np.argsort(labels, kind="stable")
    by_class = by_class[counts[labels[by_class]] > 1]
    folds = [by_class[i::_FOLDS] for i in range(min(_FOLDS, len(by_class)))]
    if not folds or len(counts) < 2:
        return options[0]
    folds = [fold[evenly_spaced(len(fold), _MOST_HELD_OUT)] for fold in folds]

    def run(held: Ints) -> list[Floats]:
        known, known_labels = np.delete(rows, held, axis=0), np.delete(labels, held)
        scatter, errors = Scatter(known, known_labels), []
        for shrinkage, k, _ in options:
            metric = scatter.metric(shrinkage)
            spaces = class_spaces(known @ metric, known_labels, len(counts))
            errors.append(log_errors(spaces, rows[held] @ metric, k, reg))
        return errors

    errors, truth = np.hstack(map_blocks(run, folds, "Tuning")), labels[np.concatenate(folds)]
    gains = 1.0 * (errors.argmin(axis=2) == truth)
    gains -= gains[0]
    is_better = gains.sum(axis=1) > _EVIDENCE * np.sqrt(np.abs(gains).sum(axis=1))
    best = int(np.argmax(gains.sum(axis=1) * is_better))
    return options[best]._replace(sharpness=_calibrate(errors[best], truth))


def _calibrate(errors: Floats, truth: Ints) -> float:
    """The sharpness of least log loss. One imagined mistake keeps it short of certainty."""
    gaps = np.minimum(errors - errors.min(axis=1, keepdims=True), 10.0)
    rows, runner_up = np.arange(len(truth)), np.argsort(gaps, axis=1)[:, 1]
    logs = (log_softmax(-sharpness * gaps, axis=1) for sharpness in _SHARPNESSES)
    scores = [log[rows, truth].sum() + log[rows, runner_up].mean() for log in logs]
    return float(_SHARPNESSES[np.argmax(scores)])
