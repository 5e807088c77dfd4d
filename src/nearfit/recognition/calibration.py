"""Turn reconstruction errors into probabilities, and into a score that exposes strangers.

Both are calibrated on training rows that cross-validation held out.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq

from nearfit.recognition.reconstruction import Reconstruction
from nearfit.recognition.texture import TextureLimits
from nearfit.runtime.arrays import Floats, Ints, Rows

DEFAULT_SHARPNESS = 4.0
_LOG_SHARPNESS_RANGE = (-4.0, 12.0)
# Keeps every class possible, however badly it reconstructs a row.
_LARGEST_GAP = 10.0
_IMAGINED_MISTAKES = 0.5
_MOST_RIVALS = 10
_SHORTEST_TAIL = 0.02


class HeldOut(NamedTuple):
    """Held-out rows' log errors, with a column for each class, and their true classes."""

    errors: Floats
    truth: Ints

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        errors, truths = zip(*parts, strict=True)
        return cls(np.vstack(errors), np.concatenate(truths))

    def first(self, n_rows: int) -> Self:
        return type(self)(self.errors[:n_rows], self.truth[:n_rows])

    @property
    def n_mistakes(self) -> int:
        return int(np.count_nonzero(self.errors.argmin(axis=1) != self.truth))


def probabilities(errors: Floats, sharpness: float) -> Floats:
    """From log errors. A class's probability falls as its error to the power `sharpness`."""
    odds = np.exp(-sharpness * _gaps(errors))
    return odds / odds.sum(axis=1, keepdims=True)


def _gaps(errors: Floats) -> Floats:
    return np.minimum(errors - errors.min(axis=1, keepdims=True), _LARGEST_GAP)


def fit_sharpness(held_out: HeldOut) -> float:
    """The sharpness at which the chosen classes' mean probability equals the accuracy.

    The least log loss would be ruled by a few mislabelled rows, and make all the rest too modest.
    Half an imagined mistake keeps the probabilities short of certainty.
    """
    if held_out.errors.shape[1] < 2:
        return DEFAULT_SHARPNESS
    gaps = _gaps(held_out.errors)
    accuracy = (len(gaps) - held_out.n_mistakes) / (len(gaps) + _IMAGINED_MISTAKES)

    # The root finder starts at the two ends, which are tested first.
    @cache
    def excess(log_sharpness: float) -> float:
        odds = np.exp(-math.exp(log_sharpness) * gaps).sum(axis=1)
        return float((1 / odds).sum()) / len(odds) - accuracy

    lowest, highest = _LOG_SHARPNESS_RANGE
    if excess(lowest) >= 0:
        return float(np.exp(lowest))
    if excess(highest) <= 0:
        return float(np.exp(highest))
    return float(np.exp(brentq(excess, lowest, highest, xtol=1e-6)))


def brier_scores(held_out: HeldOut) -> Floats:
    """Half the squared distance from each row's calibrated probabilities to the truth."""
    misses = probabilities(held_out.errors, fit_sharpness(held_out))
    misses[np.arange(len(misses)), held_out.truth] -= 1
    return (misses**2).sum(axis=1) / 2


def strangeness(errors: Floats) -> Floats:
    """How badly the best class reconstructs each row, allowing for how badly its rivals do.

    A known face in a new pose is far from every class, but much nearer to its own. A stranger is
    about equally far from several. The more rivals there are, the more they count.
    """
    ranked = np.sort(errors, axis=1)
    rivals = ranked[:, 1 : 1 + _MOST_RIVALS]
    return ranked[:, 0] - rivals.sum(axis=1) / (rivals.shape[1] + 1)


def estimate_tail_ratio(class_sizes: Ints) -> float:
    """How many new rows will pass a high level of strangeness, for each held-out row that did.

    Held-out rows met a smaller training set than new rows will, which matters only for small
    classes. The rule is empirical: it was set on faces, objects and digits, at 5 to 200 a class.
    """
    return float(np.mean(class_sizes / (class_sizes + 3)))


class Familiarity(NamedTuple):
    """Says what share of the known classes' own rows would be stranger than a given row."""

    reference: Floats
    """The strangeness of the held-out rows, in rising order."""
    tail_ratio: float
    """See `estimate_tail_ratio`."""
    texture: TextureLimits

    def score(self, rows: Rows, found: Reconstruction) -> Floats:
        """From 0 to 1. For new rows of the known classes it is about uniform."""
        # A row that was seen in training is no stranger, even where its class is sparse.
        reference, values = self.reference, strangeness(np.minimum(found.errors, found.nearest))
        levels, n_below = np.unique(reference, return_index=True)
        ranks = (len(reference) - n_below) / (len(reference) + 1)
        shares = np.interp(values, levels, ranks, left=1.0)
        # Beyond the strangest held-out row, the share goes on falling as an exponential tail.
        scale = (reference[-1] - np.median(reference)) / np.log(len(reference) + 1)
        shares *= np.exp(-np.maximum(values - reference[-1], 0) / max(scale, _SHORTEST_TAIL))
        shares = 1 - (1 - shares) ** self.tail_ratio
        return np.where(self.texture.admit(rows), shares, 0.0)
