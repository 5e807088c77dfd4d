"""The kernels that turn a distance, measured in window widths, into a weight."""

import math
from typing import NamedTuple

from nearfit.runtime.jit import jit
from nearfit.runtime.lanes import Lanes, exp2, sqrt, where_less


class Kernel(NamedTuple):
    """The weight ``(1 - u**distance_power)**power`` up to u = 1, or ``exp(-u**2 / 2)**power``.

    `power` is at most 3, or twice that in a squared kernel.
    """

    distance_power: int
    power: int
    is_gaussian: bool = False

    @property
    def is_uniform(self) -> bool:
        return self.power == 0

    def squared(self) -> "Kernel":
        """The kernel whose weights are the squares of this one's."""
        return Kernel(self.distance_power, 2 * self.power, self.is_gaussian)


KERNELS = {
    "gaussian": Kernel(distance_power=2, power=1, is_gaussian=True),
    "tricube": Kernel(distance_power=3, power=3),
    "epanechnikov": Kernel(distance_power=2, power=1),
    "biweight": Kernel(distance_power=2, power=2),
    "triangular": Kernel(distance_power=1, power=1),
    "uniform": Kernel(distance_power=2, power=0),
}

EDGE = 1e-10
"""Rows this close to a window's edge are on it, so that rounding does not decide who is inside."""

GAUSSIANS_PER_WINDOW = 2.5
"""A window set by a span or a neighbour count is this many Gaussian bandwidths wide."""

_HALF_LOG2_E = 0.5 / math.log(2)


@jit(inner=True)
def log2_per_square(kernel: Kernel) -> float:
    """A Gaussian's weight is 2 to the power of this times the squared distance."""
    return -_HALF_LOG2_E * kernel.power


@jit(inner=True)
def weigh(kernel: Kernel, squared_distance: Lanes) -> Lanes:
    """The weights of any kernel, at squared distances."""
    if kernel.is_gaussian:
        return exp2(squared_distance * log2_per_square(kernel))
    return weigh_compactly(kernel, sqrt(squared_distance))


@jit(inner=True)
def weigh_compactly(kernel: Kernel, distance: Lanes) -> Lanes:
    """The weights of a compact kernel, at distances."""
    if kernel.power == 0:
        return where_less(distance, 1.0 + EDGE, 1.0, 0.0)
    raised = distance if kernel.distance_power == 1 else distance * distance
    if kernel.distance_power == 3:
        raised *= distance
    base = where_less(distance, 1.0 - EDGE, 1.0 - raised, 0.0)
    # The powers that occur are 1, 2, 3, 4 and 6.
    weight = base if kernel.power == 1 else base * base
    if kernel.power % 3 == 0:
        weight *= base
    return weight * weight if kernel.power > 3 else weight


@jit(inner=True)
def inverse_square(width: Lanes) -> Lanes:
    """``1 / width**2``, kept finite so that a window of no width holds the rows at its centre."""
    return 1.0 / (width * width + 1e-290)


def squared_reach(kernel: Kernel, n_rows: int, degree: int, min_pivot: float) -> float:
    """The squared distance past which all rows together cannot affect a fit.

    That holds for a Gaussian fit whose pivots are above `min_pivot`. Each degree multiplies a far
    row's effect by its squared distance, which is below e**4.5.
    """
    if not kernel.is_gaussian:
        return 1.0
    return 2.0 * (18.0 + 4.5 * degree + math.log(n_rows / min_pivot))
