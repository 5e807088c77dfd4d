"""Tied rows merged into sites, so that a search or a sum meets each distinct point once."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from nearfit.neighbors.distinct import sort_rows
from nearfit.neighbors.tree import LEAF_SIZE, Tree, build_tree, padded_columns
from nearfit.regression.neighborhoods.rounding import merge_rounding
from nearfit.runtime.arrays import Floats, Ints, inverse_permutation
from nearfit.runtime.jit import jit
from nearfit.runtime.rows import ROWS_PER_BLOCK, gather, map_rows, scatter

_LAST_BITS = 4e-16
_UNDERFLOWING_SPREAD = 1e-30
NO_RESPONSES = np.empty((0, 0))


class Sites:
    """The distinct points of a set of rows, ordered so that near ones sit together.

    Arrays are in *site order* when they follow `order`.

    Attributes
    ----------
    points : the sites; sorted if they have one axis, else in the order of `tree`.
    own_points : the sites at which the rows stand. Only `PeriodicSites` has others.
    order : the rows, site by site.
    starts : where each site's rows begin in `order`, then the number of rows.
    """

    points: Floats
    order: Ints
    starts: Ints

    def __init__(self, rows: Floats, *, merges_rounding: bool = False) -> None:
        if rows.shape[1] == 1:
            self._arrange_on_line(rows, merges_rounding)
        else:
            self._arrange_in_tree(rows)
        self.n_rows, self.own_points = len(rows), self.points

    def _arrange_on_line(self, rows: Floats, merges_rounding: bool) -> None:
        self.order = sort_rows(rows).order if len(rows) > ROWS_PER_BLOCK else rows[:, 0].argsort()
        values, starts = gather(rows.ravel(), self.order), np.empty(len(rows) + 1, np.int64)
        if merges_rounding:
            merge_rounding(values)
        n_sites = _merge_ties(values, starts)
        self.points, self.starts = values[:n_sites].reshape(-1, 1), starts[: n_sites + 1]

    def _arrange_in_tree(self, rows: Floats) -> None:
        by_value = sort_rows(rows)
        self.tree, order = build_tree(rows.take(by_value.firsts, axis=0))
        self.columns = self.tree.columns
        self.points = np.ascontiguousarray(self.columns[:, :-LEAF_SIZE].T)
        if len(order) == len(rows):
            self.order, self.starts = by_value.order[order], np.arange(len(rows) + 1)
        else:
            site_of_row = inverse_permutation(order)[by_value.groups]
            self.order = np.argsort(site_of_row, kind="stable")
            self.starts = np.concatenate([[0], np.cumsum(np.bincount(site_of_row))])

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.points)[0]

    @cached_property
    def columns(self) -> Floats:
        """The sites with an axis a row, padded for lanes."""
        return padded_columns(self.points)

    @property
    def line(self) -> Floats:
        """Sites with one axis, each as many times as it has rows."""
        return self.repeat(self.points.ravel())

    @property
    def sources(self) -> Ints:
        """Which of `own_points` each of `points` has its rows from."""
        return np.arange(len(self.points))

    @property
    def is_lopsided(self) -> bool:
        """Whether a few far sites squeeze the rest so close that their offsets underflow."""
        quarter = len(self.points) // 4
        spread = math.dist(self.points[quarter].tolist(), self.points[-1 - quarter].tolist())
        return 0 < spread < _UNDERFLOWING_SPREAD

    def repeat(self, values: Any) -> Any:
        """Turn a value for each site, along the last axis, into one for each row in site order."""
        if len(self.own_points) == self.n_rows:
            return values
        return np.repeat(values, np.diff(self.starts), axis=-1)

    def unsort(self, values: Floats) -> Floats:
        """Put the last axis of `values` from site order back into the rows' own order."""
        return scatter(values, self.order)

    def for_rows(self, values: Any) -> Floats:
        """Turn a value for each site, along the last axis, into one for each row."""
        return self.unsort(self.repeat(values))

    def totals(self, weights: Floats, responses: Floats = NO_RESPONSES) -> Floats:
        """Each site's weighted total of the constant 1, then of each response, padded for lanes.

        `weights` and the rows of `responses` are in site order.
        """
        totals = np.empty((1 + len(responses), len(self.points) + LEAF_SIZE))
        totals[:, -LEAF_SIZE:] = 0.0
        map_rows(
            lambda part: _sum_by_site(
                self.starts, part.start, part.stop, weights, responses, totals
            ),
            len(self.points),
        )
        return totals


@jit
def _merge_ties(values: Floats, starts: Ints) -> int:
    """Move the distinct values to the front, and return their number.

    Values such as 0.3 and 0.1 + 0.2 are one site: a slope between them would be noise.
    """
    n_sites, site = np.uint64(0), -np.inf
    for row, value in enumerate(values):
        if value - site > _LAST_BITS * abs(value):
            values[n_sites], starts[n_sites], site = value, row, value
            n_sites += np.uint64(1)
    starts[n_sites] = len(values)
    return int(np.int64(n_sites))


@jit
def _sum_by_site(
    starts: Ints, first: int, stop: int, weights: Floats, responses: Floats, totals: Floats
) -> None:
    has_ties = len(starts) - 1 < len(weights)
    for kind in range(len(totals)):
        if not has_ties:
            for row in range(np.uint64(first), np.uint64(stop)):
                totals[kind, row] = weights[row] * (responses[kind - 1, row] if kind > 0 else 1.0)
            continue
        for site in range(first, stop):
            total = 0.0
            for row in range(starts[site], starts[site + 1]):
                total += weights[row] * (responses[kind - 1, row] if kind > 0 else 1.0)
            totals[kind, site] = total
