"""Runs of sorted rows that the automatic curve treats as one point.

A few hundred bins hold all that a smooth curve needs, whatever the number of rows. They are split
wherever the curve turns out to have finer detail.
"""

from typing import NamedTuple

import numpy as np

from nearfit.runtime.arrays import Flags, Floats, Ints

UNBINNED_SITES = 640
"""Up to this many sites, each is a bin."""
MAX_BINS = 2**18
_EVEN_COUNTS, _EVEN_LENGTHS = 384, 96
_SPLIT_INTO = 4


class LineRows(NamedTuple):
    """One response against one predictor, in the order of the predictor."""

    x: Floats
    y: Floats
    weights: Floats
    site_starts: Ints
    """The first row at each distinct x, then the number of rows."""
    copies: Floats | None = None
    """How many times each row is repeated, if any is."""

    @property
    def n_sites(self) -> int:
        return len(self.site_starts) - 1


class Bins:
    """Bins of whole sites, which begin at the sites `cuts`. The last cut is their end."""

    def __init__(self, rows: LineRows, cuts: Ints) -> None:
        self._rows, self._cuts = rows, cuts
        self.starts = rows.site_starts[cuts]
        self.weights = self.sum(rows.weights)
        low, high = rows.x[self.starts[:-1]], rows.x[self.starts[1:] - 1]
        self.x = low if self.are_sites else np.clip(self.mean(rows.x), low, high)

    @classmethod
    def of(cls, rows: LineRows) -> "Bins":
        """Bins that are neither full nor long. Sites at an end or beside a gap stand alone."""
        n_sites = rows.n_sites
        if n_sites <= UNBINNED_SITES:
            return cls(rows, np.arange(n_sites + 1))
        x = rows.x if n_sites == len(rows.x) else rows.x[rows.site_starts[:-1]]
        by_count = np.linspace(0, n_sites, _EVEN_COUNTS + 1).astype(np.int64)
        by_length = np.searchsorted(x, np.linspace(x[0], x[-1], _EVEN_LENGTHS + 1)[1:-1])
        length = (x[-1] - x[0]) / _EVEN_LENGTHS
        following = by_count[np.searchsorted(by_count, by_length).clip(1)]
        preceding = by_count[np.searchsorted(by_count, by_length).clip(1) - 1]
        by_length = by_length[x[following - 1] - x[preceding] > length]
        gaps = by_length[x[by_length] - x[by_length - 1] > length / 2]
        cuts = np.concatenate([by_count, by_length, gaps - 1, gaps + 1, [1, n_sites - 1]])
        return cls(rows, np.unique(cuts.clip(0, n_sites)))

    def __len__(self) -> int:
        return len(self._cuts) - 1

    @property
    def are_sites(self) -> bool:
        """Whether no bin holds more than one site."""
        return len(self) == self._rows.n_sites

    def sum(self, values: Floats) -> Floats:
        """Each bin's sum of a value for each row."""
        return values if len(values) == len(self) else np.add.reduceat(values, self.starts[:-1])

    def mean(self, values: Floats) -> Floats:
        """Each bin's weighted mean of a value for each row."""
        return self.sum(self._rows.weights * values) / self.weights

    def repeat(self, values: Floats) -> Floats:
        """Turn a value for each bin into one for each row."""
        return np.repeat(values, np.diff(self.starts))

    def of_rows(self, rows: Ints) -> Ints:
        """The bin of each of some rows."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def split(self, is_coarse: Flags) -> "Bins":
        """These bins with the coarse ones split, or these very bins if none can be."""
        sizes = np.diff(self._cuts)
        chosen = np.flatnonzero(is_coarse & (sizes > 1))
        if len(chosen) == 0 or len(self) + (_SPLIT_INTO - 1) * len(chosen) > MAX_BINS:
            return self
        parts = np.arange(1, _SPLIT_INTO)[:, None]
        new_cuts = self._cuts[chosen] + sizes[chosen] * parts // _SPLIT_INTO
        return Bins(self._rows, np.union1d(self._cuts, new_cuts))
