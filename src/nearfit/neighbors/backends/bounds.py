"""Lower bounds on squared Euclidean distances that a matrix product gives, for `ProductIndex`.

With centred rows, ``|q - x|**2 = |q|**2 + (-2 q, 1) . (x, |x|**2)``. Shrinking both norms by all
that rounding could add makes this a lower bound, even in single precision.

Most of the product can often be skipped. Project the rows on their leading principal axes, and add
the length of what is left as one more coordinate. No distance grows, by the triangle inequality,
so a bound on the short rows is a bound on the true distance.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfit.neighbors.backends.shortlist import whole_chunks
from nearfit.runtime.arrays import Floats, Ints, evenly_spaced
from nearfit.runtime.products import cross_product, product, row_blocks, squared_norms
from nearfit.runtime.threads import blocks, map_blocks

_VALUES_PER_BLOCK = 100_000
_EPSILON = float(np.finfo(np.float64).eps)


class Origin(NamedTuple):
    """Where rows are measured from and in what unit, so that their products stay in range."""

    center: Floats
    unit: float
    varying: Ints
    """The columns that are not constant. The others centre to zero, and need no product."""

    @classmethod
    def of(cls, rows: Floats) -> "Origin":
        def summarize(part: slice) -> tuple[Floats, Floats, Floats]:
            return rows[part].min(axis=0), rows[part].max(axis=0), rows[part].sum(axis=0)

        parts = blocks(len(rows), max(256, 8 * _VALUES_PER_BLOCK // rows.shape[1]))
        lows, highs, sums = zip(*map_blocks(summarize, parts, "Searching"), strict=True)
        low, high = np.min(lows, axis=0), np.max(highs, axis=0)
        center = np.where(high > low, np.sum(sums, axis=0) / len(rows), low)
        return cls(center, 2.0 ** int(np.frexp((high - low).max())[1]), np.flatnonzero(high > low))

    def offsets(self, rows: Floats) -> Floats:
        """The rows from this origin, in its unit."""
        offsets = rows - self.center
        offsets *= 1 / self.unit
        return offsets


class Factors(NamedTuple):
    """Rows as a product sees them. A bound is the product of two, plus their two `norms`."""

    coordinates: Floats
    """The last column is spare, for a one or the norm. Rows of NaN may follow, as padding."""
    norms: Floats

    def take(self, which: Ints) -> "Factors":
        return Factors(self.coordinates[which], self.norms[which])


class Bounds(NamedTuple):
    """One way to bound distances: a precision, and the axes to project on, if any, as columns."""

    origin: Origin
    dtype: type[np.floating[Any]]
    axes: Floats | None = None

    @property
    def n_coordinates(self) -> int:
        return len(self.origin.varying) if self.axes is None else self.axes.shape[1] + 1

    @property
    def slack(self) -> float:
        """Rounding moves a squared distance by less than this times the two squared norms."""
        in_product = (self.n_coordinates + 8) * float(np.finfo(self.dtype).eps)
        in_norm = 2 * (len(self.origin.center) + 8) * _EPSILON
        # The length of what a projection leaves is the square root of a difference of norms.
        return in_product + (in_norm if self.axes is None else 4 * in_norm**0.5)

    def factors(self, rows: Floats) -> Factors:
        """The coordinates of `rows`, and their squared norms less the slack."""
        padded = np.zeros((whole_chunks(len(rows)), self.n_coordinates + 1), self.dtype)
        padded[len(rows) :] = np.nan
        coordinates, norms = padded[: len(rows)], np.empty(len(rows))

        def convert(part: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = self.origin.offsets(rows[part])
                norms[part] = squared_norms(offsets)
                if self.axes is None:
                    coordinates[part, :-1] = offsets.take(self.origin.varying, axis=1)
                    return
                coordinates[part, :-2] = projected = offsets @ self.axes
                left = norms[part] - squared_norms(projected)
                coordinates[part, -2] = np.sqrt(np.maximum(left, 0))

        map_blocks(convert, blocks(len(rows), _VALUES_PER_BLOCK // rows.shape[1]), "Searching")
        limits = np.finfo(self.dtype)
        # A query so far off that its products could overflow gets no bound at all.
        is_far = ~(norms < float(limits.max) ** 0.5)
        coordinates[is_far], norms[is_far] = 0, -np.inf
        # The last term covers products that underflow.
        return Factors(padded, norms * (1 - self.slack) - float(limits.tiny) ** 0.7)


def principal_axes(rows: Floats, origin: Origin, n_axes: int) -> Floats:
    """Orthonormal columns near the leading principal axes, by subspace iteration on a sample.

    A poor estimate only loosens the bounds.
    """
    n_sampled = min(max(len(rows) // 16, 512), 4096)
    sampled = evenly_spaced(len(rows), n_sampled)
    sample = np.empty((len(sampled), rows.shape[1]), np.float32)

    def convert(part: slice) -> None:
        sample[part] = origin.offsets(rows[sampled[part]])

    map_blocks(convert, row_blocks(len(sampled)), "Searching")
    axes = sample[evenly_spaced(len(sample), n_axes + 16)].T
    for _ in range(2):
        axes = np.linalg.qr(cross_product(sample, product(sample, axes)))[0]
    scores = product(sample, axes)
    axes = axes @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :n_axes]
    return np.linalg.qr(axes.astype(np.float64))[0]
