"""Smooth a line of bins with a width and degree that adapt along it.

A ladder of local polynomials is fitted, each is scored at each bin by Mallows' unbiased risk under
the given noise, and `shares` mixes them. The automatic curve does this to its response, and the
noise model to squared residuals.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.shares import Rungs, share_out
from nearfit.regression.engines.ladder import (
    Covariance,
    Line,
    blend_ladder,
    fit_ladder,
    make_line,
)
from nearfit.regression.neighborhoods.distances import slide_window
from nearfit.regression.neighborhoods.kernels import GAUSSIANS_PER_WINDOW, KERNELS, Kernel
from nearfit.runtime.arrays import Floats, Ints
from nearfit.runtime.jit import jit

GLOBAL_SPAN = 25.0
"""A span so wide that the fit is the global polynomial."""
_WIDE_SPANS = (1.6, GLOBAL_SPAN)
_STEP = 2**0.5
_FEWEST_BINS, _MOST_BINS = 3, 1536
# The walk's rates were fitted for a line of this many bins.
_WALK_LENGTH = 512
# A window at an end would be twice as wide as elsewhere. This power of that is taken back.
_END_NARROWING = 0.4
# Unbiased risk is noisy, and overfits unless degrees of freedom cost more than they should.
_PENALTY = 1.6
# Rare outcomes have less deviance than their degrees of freedom suggest.
_DEVIANCE_PENALTY = 1.35
# Beyond this many variances a row, the loss levels off, so that an outlier earns no window.
_LEVELLING = 6.25
# The misfit is averaged over this many nodes to each side, so that the band has no spikes.
_EVENING = 1
_NODES_PER_WIDTH, _FEWEST_NODES = 10, 60


class ErrorWeights(NamedTuple):
    """The weights of the three terms of the squared error, set so that 95% bands cover 95%."""

    noise: float
    spread: float
    bias: float


ERROR_WEIGHTS = {
    "gaussian": ErrorWeights(noise=0.88, spread=1.4, bias=1.7),
    "poisson": ErrorWeights(noise=0.92, spread=1.6, bias=1.3),
    # Near 0 and 1 a fit flattens a peak of the logit, and smoothing it again hides much of that.
    "binomial": ErrorWeights(noise=0.85, spread=1.6, bias=3.0),
}


class Style(NamedTuple):
    """What the ladder may use."""

    kernel: Kernel = KERNELS["tricube"]
    degrees: tuple[int, ...] = (1, 2, 3)
    period: float | None = None


class Observations(NamedTuple):
    """Sorted, distinct x with their responses and noise."""

    x: Floats
    responses: Floats
    weights: Floats
    covariance: Covariance
    long_run_factor: float = 1.0
    """How much correlation inflates the variance of a long mean."""
    n_rows: Floats | float = 1.0
    """How many rows each point is the mean of."""


class Candidates:
    """The fits of a ladder at each of some points, by width, degree and point."""

    def __init__(self, points: Observations, style: Style) -> None:
        self.points, self.style = points, style
        self.spans = _spans(len(points.x), style)
        self.line = self.line_of(points.responses)
        self.ladder = fit_ladder(self.line, style.kernel, self._widths())
        self.fits = self.ladder.fits[:, style.degrees, : len(points.x)]
        self.covariances = self.ladder.covariances[:, style.degrees, : len(points.x)]

    def line_of(self, responses: Floats) -> Line:
        """The points with these responses. A line that wraps has a copy on each side."""
        x, weights, covariance = self.points.x, self.points.weights, self.points.covariance
        if (period := self.style.period) is None:
            return make_line(x, weights, responses, covariance)
        return make_line(
            np.concatenate([x - period, x, x + period]),
            np.tile(weights, 3),
            np.tile(responses, 3),
            Covariance(*(np.tile(part, 3) for part in covariance)),
            first_query=len(x),
        )

    def _widths(self) -> Floats:
        """Each span's window at each point: its nearest neighbours, evened out along the line."""
        x, n = self.points.x, len(self.points.x)
        line = self.line.x[: len(self.line.covariance.variances)]
        counts = np.rint(n * self.spans).clip(1, n).astype(np.int64)
        logs = np.empty((len(counts), n))
        _fill_log_radii(line, x, counts, logs)
        if self.style.period is None:
            to_end = np.minimum(np.arange(n), np.arange(n)[::-1]) / counts[:, None]
            logs -= _END_NARROWING * np.log(np.maximum(2 - 2 * to_end, 1.0))
        widths = np.exp(logs) * np.maximum(self.spans, 1.0)[:, None] ** (0.5 + _END_NARROWING / 2)
        if self.style.kernel.is_gaussian:
            widths /= GAUSSIANS_PER_WINDOW
        return widths

    def estimate_scale(self, scatter: float, n_rows: float) -> float:
        """The factor that the covariance lacks, by generalised cross-validation.

        The points are means of `n_rows` rows, whose weighted squares about them sum to `scatter`.
        """
        weights = self.points.weights
        residuals = self.points.responses - self.fits
        squares = scatter + residuals**2 @ weights + 1e-300
        retained = np.maximum(1 - self.covariances @ weights / n_rows, 1e-9)
        scores = np.where(retained > 0.15, np.log(squares) - 2.4 * np.log(retained), np.inf)
        best = np.unravel_index(scores.argmin(), scores.shape) if scores.min() < np.inf else (-1, 0)
        return float(squares[best] / (n_rows * retained[best]))

    def blend(self, scale: float = 1.0, losses: Floats | None = None) -> "Blend":
        """Mix the fits, for noise whose covariance is `scale` times the points'.

        `losses` are the deviances of each fit at each point, where squared errors will not do.
        """
        variances = self.points.covariance.variances
        penalty = _PENALTY if losses is None else _DEVIANCE_PENALTY
        if losses is None:
            losses = (self.points.responses - self.fits) ** 2 / (scale * variances)
        limits = _LEVELLING * self.points.n_rows
        excess = np.maximum(losses / limits, 1.0)
        losses = np.minimum(losses, limits) + 2 * limits * (1 - 1 / np.sqrt(excess))
        risks = losses + 2 * penalty * self.covariances / variances
        risks /= self.points.long_run_factor
        n, length = len(variances), min(len(variances), _WALK_LENGTH)
        rungs = Rungs(tuple(self.spans * (n / length)), self.style.degrees, length)
        shares = share_out(risks, rungs, wraps=self.style.period is not None)
        return Blend(self, shares, risks.mean(axis=2), scale)


class Blend:
    """A mix of the fits of a ladder, at its points."""

    def __init__(
        self, candidates: Candidates, shares: Floats, scores: Floats, scale: float
    ) -> None:
        self.candidates, self.shares, self.scale = candidates, shares, scale
        self.scores = scores
        """Each width and degree's mean risk."""
        self.x = candidates.points.x
        self.fits = self._mix(candidates.ladder.fits)

    def _mix(self, values: Floats) -> Floats:
        return np.einsum("ijk,ijk->k", self.shares, values[..., : len(self.x)])

    @cached_property
    def leverages(self) -> Floats:
        """Each point's weight in its own fit."""
        return self._mix(self.candidates.ladder.duals[:, :, 0]) * self.candidates.points.weights

    @cached_property
    def covariances(self) -> Floats:
        """The covariance of each fit with its point's response."""
        return self.scale * self._mix(self.candidates.ladder.covariances)

    @cached_property
    def width_shares(self) -> Floats:
        """The share of each width at each point, whatever the degree."""
        return self.shares.sum(axis=1)

    @property
    def widths(self) -> Floats:
        """The typical width of the kernel at each point."""
        widths = self.candidates.ladder.widths[:, : len(self.x)]
        return np.exp((self.width_shares * np.log(widths)).sum(axis=0))

    @property
    def spans(self) -> Floats:
        """The typical share of the points that is in each point's window."""
        return np.exp(np.log(self.candidates.spans) @ self.width_shares)

    @property
    def degree(self) -> int:
        """The degree with the greatest share."""
        return int(self.shares.sum(axis=(0, 2)).argmax())

    def errors(self, weights: ErrorWeights = ERROR_WEIGHTS["gaussian"]) -> "Errors":
        """The mean squared errors of the fits, and of the steps between them.

        Three terms add up: the noise that passes through the blend, the spread of the fits that
        were mixed, and the squared bias, which is estimated by smoothing the fit again.
        """
        ladder, n = self.candidates.ladder, len(self.x)
        narrow = 1 / (self.width_shares / ladder.widths[:, :n]).sum(axis=0)
        nodes = spaced_nodes(self.x, narrow)
        again = blend_ladder(self.candidates.line_of(self.fits), ladder, self.shares, nodes)
        shares, fits = self.shares[..., nodes], self.fits[nodes]
        departures, bias = ladder.fits[..., nodes] - fits, again.smoothed - fits
        misfit = (
            weights.spread * np.sum(shares * departures**2, axis=(0, 1)) + weights.bias * bias**2
        )
        evened = np.empty(len(nodes))
        _fill_moving_means(misfit / again.variances, _EVENING, evened)
        step_spread = np.sum(shares[..., 1:] * np.diff(departures) ** 2, axis=(0, 1))
        return Errors(
            nodes=nodes,
            noise_weight=weights.noise,
            noise=self.scale * again.variances,
            misfit=again.variances * np.maximum(evened, 0.0),
            step_noise=self.scale * again.step_variances[1:],
            step_misfit=weights.spread * step_spread + weights.bias * np.diff(bias) ** 2,
        )


class Errors(NamedTuple):
    """Squared errors from noise and from the choice of fit: at each node, and between nodes."""

    nodes: Ints
    """The points that are enough to draw the curve."""
    noise_weight: float
    noise: Floats
    misfit: Floats
    step_noise: Floats
    step_misfit: Floats

    @property
    def of_fits(self) -> Floats:
        return self.noise_weight * self.noise + self.misfit

    @property
    def of_steps(self) -> Floats:
        return self.step_noise + self.step_misfit


def spaced_nodes(x: Floats, widths: Floats) -> Ints:
    """Some of the sorted points: a few to each window, with the ends and the edges of gaps.

    Windows and shares change a little from each point to the next however close they are, so a
    slope between very close points would be mostly that change.
    """
    spacings = np.minimum(widths / _NODES_PER_WIDTH, (x[-1] - x[0]) / _FEWEST_NODES)
    is_edge = np.append(np.diff(x) > 4 * spacings[:-1], True)
    places, nodes = x.tolist(), [0]
    for point, spacing, edge in zip(
        range(1, len(x)), spacings[1:].tolist(), is_edge[1:].tolist(), strict=True
    ):
        distance = places[point] - places[nodes[-1]]
        if distance >= spacing:
            nodes.append(point)
        elif edge and len(nodes) > 1 and not is_edge[nodes[-2]]:
            nodes[-1] = point
        elif edge and distance >= spacing / 4:
            nodes.append(point)
    nodes[-1] = len(x) - 1
    return np.array(nodes)


def _spans(n_points: int, style: Style) -> Floats:
    """From windows that interpolate up to the global polynomial, or to a limit on a long line."""
    widest = min(n_points, _MOST_BINS)
    n_steps = max(int(math.log(widest / _FEWEST_BINS, _STEP)), 0) + 1
    spans = widest / n_points * _STEP ** np.arange(-n_steps, 1.0)
    is_open = style.period is None and widest == n_points
    return np.concatenate([spans, _WIDE_SPANS]) if is_open else spans


@jit
def _fill_log_radii(line: Floats, x: Floats, counts: Ints, logs: Floats) -> None:
    """For each count, the log distance from each of `x` to that many points, evened out."""
    least, radii = 1.0 if len(line) == 1 else np.inf, np.empty(len(x))
    for i in range(1, len(line)):
        least = min(least, (line[i] - line[i - 1]) / 2)
    for rung, count in enumerate(counts):
        slide_window(line, x, count, radii)
        for i, radius in enumerate(radii):
            radii[i] = math.log(max(radius, least))
        _fill_moving_means(radii, count // 8, logs[rung])


@jit
def _fill_moving_means(values: Floats, reach: int, means: Floats) -> None:
    """The mean of the values within `reach` of each position."""
    total, start, stop = 0.0, 0, 0
    for i in range(len(values)):
        while stop <= min(i + reach, len(values) - 1):
            total, stop = total + values[stop], stop + 1
        if i - start > reach:
            total, start = total - values[start], start + 1
        means[i] = total / (stop - start)


def independent(variances: Floats) -> Covariance:
    """The covariance of independent points."""
    zeros = np.zeros(len(variances))
    return Covariance(variances, zeros, zeros, zeros)
