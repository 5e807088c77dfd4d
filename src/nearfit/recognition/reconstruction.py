"""The error with which each class's nearest rows reconstruct a query, using LLE's weights."""

from typing import NamedTuple

import numpy as np

from nearfit.neighbors.patches import reconstruction_weights
from nearfit.neighbors.space import FeatureSpace
from nearfit.recognition.folds import members_by_class
from nearfit.recognition.subspace import Coordinates
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit
from nearfit.runtime.threads import blocks, map_blocks

_QUERIES_PER_BLOCK, _GRAMS_AT_A_TIME = 1900, 256
# A neighbour that equals the query is penalised as if at this share of the mean squared distance.
_LEAST_PENALTY = 0.1
_SMALLEST, _LARGEST = 1e-300, 1e300


class ClassRows(NamedTuple):
    """The distinct training rows of one class, ready to search."""

    space: FeatureSpace
    counts: Ints
    """How often each was seen."""


def split_by_class(rows: Floats, labels: Ints, counts: Ints, n_classes: int) -> list[ClassRows]:
    """The rows of each class, in their order. A class may have none."""
    members = members_by_class(labels, n_classes)
    return [ClassRows(FeatureSpace(rows[own]), counts[own]) for own in members]


class Reconstruction(NamedTuple):
    """Logs of squared lengths, with a row for each query and a column for each class."""

    errors: Floats
    """The cost of reconstructing the query from the class's nearest rows."""
    nearest: Floats
    """The distance to the nearest of them."""


def reconstruct(
    classes: list[ClassRows], queries: Coordinates, n_neighbors: int, reg: float
) -> Reconstruction:
    """Reconstruct each query from each class.

    No class can reconstruct the part of a query that lies outside the subspace. It is counted all
    the same, or a new row would seem better explained than a training row held out to calibrate.
    """
    shape = (len(queries.inside), len(classes))
    errors, nearest = np.full(shape, np.log(_LARGEST)), np.full(shape, np.log(_LARGEST))

    def fill(job: tuple[slice, int]) -> None:
        part, label = job
        inside = _reconstruct_from(classes[label], queries.inside[part], n_neighbors, reg)
        logs = np.log(np.clip(inside + queries.outside[part], _SMALLEST, _LARGEST))
        errors[part, label], nearest[part, label] = logs

    jobs = [
        (part, label)
        for part in blocks(len(errors), _QUERIES_PER_BLOCK)
        for label, own in enumerate(classes)
        if len(own.counts)
    ]
    map_blocks(fill, jobs, "Classifying")
    return Reconstruction(errors, nearest)


def _reconstruct_from(
    own: ClassRows, queries: Floats, n_neighbors: int, reg: float
) -> tuple[Floats, Floats]:
    """Each query's cost of reconstruction, and its squared distance to the nearest row."""
    if n_neighbors < len(own.counts):
        neighbors = own.space.nearest(queries, n_neighbors)[0]
    else:
        neighbors = np.tile(np.arange(len(own.counts), dtype=np.int32), (len(queries), 1))
    costs, nearest = np.empty(len(queries)), np.empty(len(queries))
    for part in blocks(len(queries), _GRAMS_AT_A_TIME):
        grams = own.space.grams(queries[part], neighbors[part])
        _add_penalties(grams, own.counts[neighbors[part]], float(reg), nearest[part])
        _fill_costs(grams, reconstruction_weights(grams, 0.0), costs[part])
    return costs, nearest


@jit
def _add_penalties(grams: Floats, counts: Ints, reg: float, nearest: Floats) -> None:
    """Raise each diagonal, after noting its least entry in `nearest`.

    Far neighbours are costly to use, or any class could reach a query by extrapolating. Copies of a
    row share its cost.
    """
    n_queries, k = counts.shape
    for query in range(n_queries):
        least, total = np.inf, 0.0
        for a in range(k):
            total += grams[query, a, a]
            if grams[query, a, a] < least:
                least = grams[query, a, a]
        nearest[query] = least
        for a in range(k):
            penalty = grams[query, a, a] + _LEAST_PENALTY * total / k
            grams[query, a, a] += reg * penalty / counts[query, a]


@jit
def _fill_costs(grams: Floats, weights: Floats, costs: Floats) -> None:
    """w'Gw for each query."""
    n_queries, k = weights.shape
    for query in range(n_queries):
        cost = 0.0
        for a in range(k):
            row_sum = 0.5 * grams[query, a, a] * weights[query, a]
            for b in range(a):
                row_sum += grams[query, a, b] * weights[query, b]
            cost += 2 * weights[query, a] * row_sum
        costs[query] = cost
