"""The kernels that turn a distance into a weight."""

import math
from typing import NamedTuple

from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import Lanes, exp2, sqrt, where_less


class Kernel(NamedTuple):
    """The weight ``(1 - u**inner)**outer``, or with `inner` 0, ``exp(-u**2 / 2)**outer``.

    `outer` is at most 3, or twice that in a squared kernel.
    """

    inner: int
    outer: int

    @property
    def is_gaussian(self) -> bool:
        return self.inner == 0

    def squared(self) -> "Kernel":
        """The kernel whose weights are the squares of this one's."""
        return Kernel(self.inner, 2 * self.outer)


KERNELS = {
    "gaussian": Kernel(0, 1),
    "tricube": Kernel(3, 3),
    "epanechnikov": Kernel(2, 1),
    "biweight": Kernel(2, 2),
    "triangular": Kernel(1, 1),
    "uniform": Kernel(2, 0),
}

EDGE = 1e-10
"""Rows this close to a window's edge are on it, so that rounding does not decide who is inside."""

GAUSSIANS_PER_WINDOW = 2.5
"""A window set by a span or a neighbour count is this many Gaussian bandwidths wide."""

FINE_FLOOR = 1e-4
"""The least spread, in sites' weights, that a Gaussian's moments are ever asked to resolve."""

_HALF_LOG2_E = 0.5 / math.log(2)


@jit(inner=True)
def weigh(kernel: Kernel, squared: Lanes) -> Lanes:
    """The weights at squared distances that are measured in window widths."""
    if kernel.inner == 0:
        return exp2(squared * (-_HALF_LOG2_E * kernel.outer))
    return weigh_compactly(kernel, sqrt(squared))


@jit(inner=True)
def weigh_compactly(kernel: Kernel, distance: Lanes) -> Lanes:
    """The weights of a compact kernel, at distances that are measured in window widths."""
    if kernel.outer == 0:
        return where_less(distance, 1.0 + EDGE, 1.0, 0.0)
    power = distance if kernel.inner == 1 else distance * distance
    base = where_less(
        distance, 1.0 - EDGE, 1.0 - (power * distance if kernel.inner == 3 else power), 0.0
    )
    weight = base if kernel.outer == 1 else base * base
    if kernel.outer % 3 == 0:
        weight *= base
    return weight * weight if kernel.outer > 3 else weight


@jit(inner=True)
def inverse_square(width: Lanes) -> Lanes:
    """``1 / width**2``, kept finite so that a window of no width holds the rows at its centre."""
    return 1.0 / (width * width + 1e-290)


@jit(inner=True)
def squared_reach_of(kernel: Kernel, n_rows: int, degree: int, floor: float) -> float:
    """The squared distance, in widths, past which all rows together cannot affect a fit.

    That holds for a Gaussian fit whose own rows have a weighted spread above `floor`. Each
    degree multiplies a far row's pull by its squared distance, which is below e**4.5.
    """
    return 2.0 * (18.0 + 4.5 * degree + math.log(n_rows / floor)) if kernel.inner == 0 else 1.0
