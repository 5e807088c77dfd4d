"""An automatic curve between and beyond its nodes.

Between nodes it is Steffen's cubic, which is smooth and never leaves the range of the two nodes
beside it, however long the gap. Beyond the ends it follows its slope for about one window and then
levels off. In both places the variance grows by what the curve has been seen to do over such a
distance elsewhere.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.median import median
from nearfit.regression.sorted_search import count_up_to
from nearfit.runtime.arrays import Floats, evenly_spaced
from nearfit.runtime.jit import jit
from nearfit.runtime.rows import map_rows
from nearfit.runtime.state import State, require

_N_LAGS, _N_ANCHORS = 16, 200


class Nodes(NamedTuple):
    """A curve at sorted, distinct points."""

    x: Floats
    values: Floats
    variances: Floats
    step_variances: Floats
    """Of the step from each node to the next."""
    widths: Floats
    """Of the windows."""
    gaps: Floats
    """The longest stretch without data between each node and the next."""


class Interpolant(NamedTuple):
    """All that is needed to evaluate the curve. The first six have a value for each node."""

    x: Floats
    values: Floats
    slopes: Floats
    variances: Floats
    slope_variances: Floats
    gap_variances: Floats
    """What is added halfway to the next node."""
    reaches: Floats
    """How far the slope is followed beyond each end."""
    lags: Floats
    bends: Floats
    """The root-mean-square distance of the curve from its chord over each lag to either side."""

    def save(self, state: State) -> None:
        state.put("nodes", np.array(self[:6]))
        state.put("reaches", self.reaches)
        state.put("bends", np.array([self.lags, self.bends]))

    @classmethod
    def load(cls, state: State) -> "Interpolant":
        nodes, bends = state.take("nodes", "f", [6, None]), state.take("bends", "f", [2, _N_LAGS])
        require(nodes.shape[1] > 1 and np.all(np.diff(nodes[0]) > 0), "its nodes are out of order")
        return cls._make([*nodes, state.take("reaches", "f", [2]), *bends])


class Evaluated(NamedTuple):
    """The curve and its slope at some points, a row each."""

    values: Floats
    variances: Floats


def make_interpolant(nodes: Nodes, period: float | None, most_variance: float) -> Interpolant:
    """The curve through at least two nodes. No gap adds more than `most_variance`."""
    if period is not None:
        nodes = _wrapped(nodes, period)
    x, values = nodes.x, nodes.values
    steps = np.diff(x)
    chords = np.diff(values) / steps
    slopes = _steffen_slopes(steps, chords)
    # Across a gap a step says little about the slope at its ends, so short steps count most.
    by_step = _with_ends(nodes.step_variances / steps**2)
    nearness = _with_ends(steps.min() / steps)
    slope_variances = (by_step * nearness)[1:] + (by_step * nearness)[:-1]
    slope_variances /= nearness[1:] + nearness[:-1]
    lags, bends = _measure_bends(x, values)
    sags = np.diff(slopes) / steps * nodes.gaps**2 / 8
    from_slopes = (slope_variances[1:] + slope_variances[:-1]) * (nodes.gaps / 8) ** 2
    # Over a whole period a cycle meets its chord, so somewhat shorter lags count too.
    recent = np.where((lags <= lags[:, None]) & (lags >= lags[:, None] / 4), bends, 0.0).max(axis=1)
    # Over short lags, a smooth curve leaves its chord as the square of the lag.
    seen = np.interp(nodes.gaps**2 / 4, [0.0, *lags**2], [0.0, *recent]) ** 2
    gap_variances = np.append(np.minimum(seen + sags**2 + from_slopes, most_variance), 0.0)
    reaches = nodes.widths[[0, -1]]
    return Interpolant(
        x,
        values,
        slopes,
        nodes.variances,
        slope_variances,
        gap_variances,
        reaches,
        lags,
        np.maximum.accumulate(bends),
    )


def add_curves(first: Interpolant, second: Interpolant, uncorrected: float) -> Interpolant:
    """The sum of a curve and of one fitted to what it left, at the nodes of both.

    The second corrects the first's errors, but for the `uncorrected` share of their variance.
    """
    first = first._replace(
        variances=uncorrected * first.variances,
        slope_variances=uncorrected * first.slope_variances,
        gap_variances=uncorrected * first.gap_variances,
    )
    x = np.union1d(first.x, second.x)
    values, variances = np.add(evaluate(first, x), evaluate(second, x))
    middles = evaluate(first, (x[1:] + x[:-1]) / 2), evaluate(second, (x[1:] + x[:-1]) / 2)
    gaps = (
        sum(middle.variances[0] for middle in middles) - (variances[0, 1:] + variances[0, :-1]) / 2
    )
    return first._replace(
        x=x,
        values=values[0],
        slopes=values[1],
        variances=variances[0],
        slope_variances=variances[1],
        gap_variances=np.append(np.maximum(gaps, 0.0), 0.0),
        reaches=np.minimum(first.reaches, second.reaches),
        bends=np.hypot(first.bends, np.interp(first.lags, second.lags, second.bends)),
    )


def _wrapped(nodes: Nodes, period: float) -> Nodes:
    """The nodes with a lap on each side, so that the seam is like any other place."""
    first, last = np.diff(nodes.x)[[0, -1]]
    gaps = np.append(nodes.gaps, nodes.x[0] + period - nodes.x[-1])
    if len(nodes.x) > 2 and gaps[-1] < min(first, last) / 2:
        # The two ends all but meet, and a slope between them would be mostly rounding.
        nodes, gaps = Nodes._make(part[:-1] for part in nodes), gaps[:-1]
    x = np.concatenate([nodes.x - period, nodes.x, nodes.x + period])
    steps = np.append(nodes.step_variances, nodes.step_variances[[0, -1]].mean())
    return Nodes(
        x,
        np.tile(nodes.values, 3),
        np.tile(nodes.variances, 3),
        np.tile(steps, 3)[:-1],
        np.tile(nodes.widths, 3),
        np.tile(gaps, 3)[:-1],
    )


def _with_ends(values: Floats) -> Floats:
    """The values, with the first and the last repeated."""
    return np.concatenate([values[:1], values, values[-1:]])


def _steffen_slopes(steps: Floats, chords: Floats) -> Floats:
    """The slope of the parabola through each node and its neighbours, limited against overshoot."""
    if len(chords) == 1:
        return np.repeat(chords, 2)
    curvatures = np.diff(chords) / (steps[1:] + steps[:-1])
    slopes = np.concatenate(
        [
            chords[:1] - curvatures[:1] * steps[:1],
            chords[:-1] + curvatures * steps[:-1],
            chords[-1:] + curvatures[-1:] * steps[-1:],
        ]
    )
    beside = _with_ends(chords)
    lowest, highest = np.minimum(beside[1:], beside[:-1]), np.maximum(beside[1:], beside[:-1])
    return np.clip(slopes, 2 * np.minimum(highest, 0), 2 * np.maximum(lowest, 0))


def _measure_bends(x: Floats, values: Floats) -> tuple[Floats, Floats]:
    longest = 0.4 * (x[-1] - x[0])
    shortest = min(median(np.diff(x)), longest / 2)
    lags = shortest * (longest / shortest) ** (np.arange(_N_LAGS)[:, None] / (_N_LAGS - 1))
    centers = x[evenly_spaced(len(x), _N_ANCHORS)]
    before, at, after = (np.interp(centers + step, x, values) for step in (-lags, 0.0, lags))
    is_inside = (centers - lags >= x[0]) & (centers + lags <= x[-1])
    squares = np.where(is_inside, (at - (before + after) / 2) ** 2, 0.0).sum(axis=1)
    bends = np.sqrt(squares / np.maximum(is_inside.sum(axis=1), 1))
    # Where the curve is too short to show a lag, the last one that it does show stands in.
    last_seen = np.maximum.accumulate(np.where(is_inside.any(axis=1), np.arange(_N_LAGS), 0))
    return lags.ravel(), bends[last_seen]


def evaluate(curve: Interpolant, x: Floats) -> Evaluated:
    """The curve at any points."""
    found = Evaluated(*np.empty((2, 2, len(x))))
    x = np.ascontiguousarray(x)
    map_rows(lambda part: _evaluate(curve, x, part.start, part.stop, found), len(x))
    return found


@jit
def _evaluate(curve: Interpolant, x: Floats, start: int, stop: int, found: Evaluated) -> None:
    last = len(curve.x) - 1
    for query in range(start, stop):
        if x[query] < curve.x[0]:
            point = _beyond(curve, 0, x[query] - curve.x[0], curve.reaches[0])
        elif x[query] > curve.x[last]:
            point = _beyond(curve, last, x[query] - curve.x[last], curve.reaches[1])
        else:
            point = _between(curve, _interval(curve.x, x[query]), x[query])
        found.values[0, query], found.values[1, query] = point[:2]
        found.variances[0, query], found.variances[1, query] = point[2:]


@jit(inner=True, inline=True)
def _interval(x: Floats, value: float) -> int:
    """The last node but one that is at most `value`, or the first."""
    return count_up_to(x[1:-1], value)


@jit(inner=True, inline=True)
def _between(curve: Interpolant, i: int, x: float) -> tuple[float, float, float, float]:
    """The value and the slope, then their variances."""
    step = curve.x[i + 1] - curve.x[i]
    u, chord = (x - curve.x[i]) / step, (curve.values[i + 1] - curve.values[i]) / step
    first, second = curve.slopes[i] - chord, curve.slopes[i + 1] - chord
    value = curve.values[i] + step * u * (chord + (1 - u) * (first * (1 - u) - second * u))
    slope = chord + first * (1 - u) * (1 - 3 * u) - second * u * (2 - 3 * u)
    added = 4 * u * (1 - u) * curve.gap_variances[i]
    variance = (1 - u) * curve.variances[i] + u * curve.variances[i + 1]
    slope_variance = (1 - u) * curve.slope_variances[i] + u * curve.slope_variances[i + 1]
    return value, slope, variance + added, slope_variance + added * (2 / step) ** 2


@jit(inner=True)
def _beyond(
    curve: Interpolant, end: int, offset: float, reach: float
) -> tuple[float, float, float, float]:
    """As `_between`, at an offset from an end."""
    distance, slope = abs(offset), curve.slopes[end]
    followed = -reach * math.expm1(-distance / reach)
    damped = slope * (1 - followed / reach)
    error = math.sqrt(curve.variances[end]) + followed * math.sqrt(curve.slope_variances[end])
    lag = _interval(curve.lags, distance)
    part = (distance - curve.lags[lag]) / (curve.lags[lag + 1] - curve.lags[lag])
    bend = curve.bends[lag] + part * (curve.bends[lag + 1] - curve.bends[lag])
    if not 0 <= part <= 1:
        nearest = 0 if part < 0 else len(curve.lags) - 1
        bend = curve.bends[nearest] * distance / curve.lags[nearest]
    # Had the trend gone on, it would have added this.
    forgone = 0.5 * slope * min(distance - followed, reach)
    variance = error * error + 4 * bend * bend + forgone * forgone
    slope_variance = curve.slope_variances[end] + (slope - damped) ** 2
    return (
        curve.values[end] + math.copysign(followed, offset) * slope,
        damped,
        variance,
        slope_variance,
    )
