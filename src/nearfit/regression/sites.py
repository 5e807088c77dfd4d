"""Predictors in the units that distances use, with tied rows merged into sites."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearfit.neighbors.distinct import SortedRows, sort_rows
from nearfit.neighbors.tree import LEAF, Tree, build_tree, padded_columns
from nearfit.runtime.arrays import Floats, Ints, inverse_permutation
from nearfit.runtime.checks import check_magnitude
from nearfit.runtime.jit import jit

_LAST_BITS = 4e-16
_TRIMMED_SHARE = 0.1


class Frame(NamedTuple):
    """The map from the user's columns to the space in which distances are Euclidean."""

    used: Ints
    origin: Floats
    scales: Floats

    def apply(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = (X if len(self.used) == X.shape[1] else X[:, self.used]) - self.origin
            points /= self.scales
        check_magnitude(points)
        return np.ascontiguousarray(points)


def make_frame(X: Floats, scales: Floats | None, standardize: bool, intercept: bool) -> Frame:
    """Drop constant columns and divide the rest by `scales`, or by their spreads if asked."""
    columns = np.ascontiguousarray(X.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    used = (high > low).nonzero()[0] if intercept else np.arange(len(columns))
    if len(used) == 0:
        return Frame(np.zeros(1, dtype=np.int64), low[:1], np.ones(1))
    low, high = low[used], high[used]
    origin, unit = exact_origin(low, high) * intercept, exact_unit((high - low).max())
    if scales is not None:
        return Frame(used, origin, unit * (scales[used] / scales[used].max()))
    if standardize and len(used) > 1:
        spreads = [_spread((columns[i] - at) / unit) for i, at in zip(used, origin, strict=True)]
        return Frame(used, origin, unit * np.array(spreads))
    return Frame(used, origin, np.full(len(used), unit))


@jit(inner=True)
def exact_origin(low: Any, high: Any) -> Any:
    """Shift only where every subtraction is exact: small values must keep their digits."""
    return low * (high / 2 - low / 2 <= abs(low) / 4)


@jit(inner=True)
def exact_unit(extent: float) -> float:
    """A power of two keeps squares in range and changes no digit."""
    return math.ldexp(1.0, math.frexp(min(extent, 1e307))[1])


@jit(inner=True)
def is_lopsided(points: Floats) -> bool:
    """Whether a few far sites squeeze the rest so close together that their offsets underflow."""
    n, spread = len(points), 0.0
    for axis in range(points.shape[1]):
        spread += abs(points[n // 4, axis] - points[n - 1 - n // 4, axis])
    return 0 < spread < 1e-30


def _spread(column: Floats) -> float:
    cut = math.ceil(_TRIMMED_SHARE * len(column))
    for values in (np.sort(column)[cut:-cut], column):
        if len(values) > 1 and values.min() < values.max():
            return float(values.std(ddof=1))
    return 1.0


class Sites:
    """The distinct points of a set of rows, ordered so that near ones sit together.

    Attributes
    ----------
    points : the sites; sorted if they have one axis, else in the order of `tree`.
    order : the rows, site by site.
    starts : where each site's rows begin in `order`, then the number of rows.
    """

    order: Ints

    def __init__(self, rows: Floats) -> None:
        if rows.shape[1] == 1:
            self.order = np.argsort(rows[:, 0])
            self.points, self.starts = np.empty_like(rows), np.empty(len(rows) + 1, np.int64)
            n = merge_ties(rows.ravel().take(self.order), self.points, self.starts)
            self.points, self.starts = self.points[:n], self.starts[: n + 1]
        else:
            self._arrange_in_tree(rows, sort_rows(rows))

    def _arrange_in_tree(self, rows: Floats, by_value: SortedRows) -> None:
        self.tree, order = build_tree(rows.take(by_value.firsts, axis=0))
        self.columns = self.tree.columns
        self.points = np.ascontiguousarray(self.columns[:, :-LEAF].T)
        if len(order) == len(rows):
            self.order, self.starts = by_value.order[order], np.arange(len(rows) + 1)
        else:
            site_of_row = inverse_permutation(order)[by_value.groups]
            self.order = np.argsort(site_of_row, kind="stable")
            self.starts = np.concatenate([[0], np.cumsum(np.bincount(site_of_row))])

    @property
    def n_rows(self) -> int:
        return len(self.order)

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.points)[0]

    @cached_property
    def columns(self) -> Floats:
        return padded_columns(self.points)

    def repeat(self, values: Any) -> Any:
        """Turn a value for each site, along the last axis, into one for each row of `order`."""
        if len(self.points) == self.n_rows:
            return values
        return np.repeat(values, np.diff(self.starts), axis=-1)

    def unsort(self, values: Floats) -> Floats:
        """Turn values for the rows of `order`, one kind a row, into the rows' own order."""
        result = np.zeros(values.shape)
        for row in np.flatnonzero(values.any(axis=1)) if len(values) > 1 else range(len(values)):
            result[row][self.order] = values[row]
        return result

    def sum_rows(self, weights: Floats, responses: Floats | None = None) -> Floats:
        """Each site's total weight, then its weighted total of each response, padded for lanes."""
        responses = np.empty((0, self.n_rows)) if responses is None else responses
        sums = np.empty((1 + len(responses), len(self.points) + LEAF))
        sum_by_site(self.starts, weights, responses, sums)
        return sums


@jit
def merge_ties(values: Floats, points: Floats, starts: Ints) -> int:
    """Values such as 0.3 and 0.1 + 0.2 are one site: a slope between them would be noise."""
    n = 0
    for i in range(len(values)):
        if n == 0 or values[i] - points[n - 1, 0] > _LAST_BITS * abs(values[i]):
            points[n, 0], starts[n] = values[i], i
            n += 1
    starts[n] = len(values)
    return n


@jit
def sum_by_site(starts: Ints, weights: Floats, responses: Floats, sums: Floats) -> None:
    """Fill `sums` as `Sites.sum_rows` describes."""
    for kind in range(len(sums)):
        for site in range(len(starts) - 1, sums.shape[1]):
            sums[kind, site] = 0.0
        if len(starts) > len(weights):
            for row in range(len(weights)):
                sums[kind, row] = weights[row] * (responses[kind - 1, row] if kind else 1.0)
            continue
        row = 0
        for site in range(len(starts) - 1):
            total = 0.0
            while row < starts[site + 1]:
                total += weights[row] * (responses[kind - 1, row] if kind else 1.0)
                row += 1
            sums[kind, site] = total
