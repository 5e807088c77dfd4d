"""The groups of rows that `smooth` fits one by one, and their models."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import compress, pairwise
from typing import Any

import numpy as np

from nearfit.regression.model import Model
from nearfit.regression.settings import Settings
from nearfit.regression.short_lines import as_short_lines
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.checks import check_length
from nearfit.runtime.threads import threads

Groups = dict[Hashable, Any]
"""The rows of each group, as indices, or as a slice if they are all the rows."""


def group_rows(by: Any, n_rows: int) -> Groups:
    """The rows of each group, in order of first appearance. Rows with no group are in none."""
    if by is None:
        return {None: slice(None)}
    import pandas as pd

    codes, keys = pd.factorize(by.to_pandas() if hasattr(by, "to_pandas") else pd.Series(by))
    check_length("by", len(codes), "x", n_rows)
    return numbered_groups(keys.tolist(), codes + 1)


def numbered_groups(keys: list[Hashable], numbers: Ints) -> Groups:
    """The groups of rows whose `numbers` count the `keys` from 1. Zero is no group."""
    # Short integers get a radix sort.
    order = np.argsort(numbers.astype(np.min_scalar_type(len(keys))), kind="stable")
    ends = np.cumsum(np.bincount(numbers, minlength=len(keys) + 1)).tolist()
    return {key: order[start:stop] for key, (start, stop) in zip(keys, pairwise(ends), strict=True)}


def narrow(groups: Groups, keep: Flags) -> Groups:
    """The groups with only the rows to keep, less those that are left with none."""
    if keep.all():
        return groups if len(keep) else {}
    narrowed = {}
    for key, rows in groups.items():
        own = keep[rows]
        if own.all():
            narrowed[key] = rows
        elif own.any():
            narrowed[key] = np.flatnonzero(own) if isinstance(rows, slice) else rows[own]
    return narrowed


class Models(Mapping[Hashable, Model]):
    """A model for each group. Short lines can be fitted without theirs, which wait to be needed."""

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        weights: Floats | None,
        groups: Groups,
        settings: Settings,
        n_jobs: int | None,
    ) -> None:
        self._data, self._groups, self._settings = (X, Y, weights), groups, settings
        self._n_jobs, self._made = n_jobs, dict[Hashable, Model]()
        lines = [np.arange(len(X)) if isinstance(r, slice) else r for r in groups.values()]
        self._short_lines = as_short_lines(X, Y, weights, lines, settings)
        if self._short_lines is None:
            with threads(n_jobs):
                self._made = dict(self)

    def fit_short_lines(self, fits: Floats, wanted: Groups) -> Groups:
        """Fill `fits` where that needs no model, and return the `wanted` groups that remain."""
        if self._short_lines is None:
            return wanted
        finished = set(compress(self._groups, self._short_lines.fit(fits, self._n_jobs).tolist()))
        # Rows that were left out of a line's fit still need values.
        return {
            key: rows
            for key, rows in wanted.items()
            if key not in finished or self._groups[key] is not rows
        }

    def __getitem__(self, key: Hashable) -> Model:
        if key not in self._made:
            (X, Y, weights), rows = self._data, self._groups[key]
            own_weights = None if weights is None else weights[rows]
            try:
                with threads(self._n_jobs):
                    self._made[key] = Model(X[rows], Y[rows], own_weights, self._settings)
            except ValueError as error:
                raise ValueError(f"In group {key!r}: " * (key is not None) + str(error)) from None
        return self._made[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)
