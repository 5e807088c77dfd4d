"""Decide whether the likeness of neighbouring rows is correlated noise or fine signal.

One fit's residuals cannot say, since a fit that follows the noise hides its correlation. So each
fit of a ladder is scored on a few short runs of sites, with independent noise and with AR(1) noise.
Correlation is believed if it scores clearly better, and if other causes are ruled out: sharp
features, which affect few rows, and cycles or other swings.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.bins import UNBINNED_SITES, LineRows
from nearfit.regression.choice.blend import Candidates, Observations, Style, independent
from nearfit.regression.noise.correlation import Steps, fit_correlation
from nearfit.regression.noise.cycles import find_cycle, without_cycle
from nearfit.regression.noise.model import Correlation
from nearfit.runtime.arrays import Floats, evenly_spaced

CRITICAL_DEVIANCE = 8.0
"""What correlation must gain over independence."""
FEWEST_SITES = 30
# On a short line, a gain from the least up to the critical one leaves the matter open.
_SHORT_LINE, _LEAST_GAIN, _EVEN_ODDS = 300, 1.0, 2.0
_RUN_LENGTH, _MOST_RUNS = 400, 3
_MOVING_MEAN = np.full(21, 1 / 21)
_HINT = 1.5
# A rough signal in white noise fits correlated noise about as well. Signals are taken to be smooth,
# so a degree of freedom costs more here than in AIC.
_COST_PER_DEGREE = 4.0
# A curve that bends every few rows is a poorer account than its score alone says.
_COST_OF_ROUGHNESS = 6.0
_BLOCK, _CALM_SHARE = 15, 0.55
# Innovations whose root mean square is this many times their typical size come in bursts.
_BURSTY = 1.35
# The partial correlation at lag two, which is zero for AR(1) noise.
_SMOOTH = -0.35
# The correlation that swings reach within this many rows.
_SWINGING, _LONGEST_SWING = -0.25, 8


class Suspicion(NamedTuple):
    """The evidence that noise is correlated, and a first estimate of how."""

    gain: float = 0.0
    """In deviance, for correlated noise over independent noise."""
    correlation: Correlation | None = None

    @property
    def is_clear(self) -> bool:
        return self.gain > CRITICAL_DEVIANCE

    @property
    def chance(self) -> float:
        """The probability that the noise is correlated."""
        return 1 / (1 + math.exp((_EVEN_ODDS - self.gain) / 2))


def judge_correlation(rows: LineRows) -> Suspicion:
    """Weigh the evidence. On a long line, only clear evidence counts."""
    if rows.n_sites < FEWEST_SITES:
        return Suspicion()
    length = rows.n_sites if rows.n_sites <= UNBINNED_SITES else _RUN_LENGTH
    n_runs = min(math.ceil(rows.n_sites / length), _MOST_RUNS)
    starts = evenly_spaced(rows.n_sites - length + 1, n_runs).tolist()
    runs = [_site_means(rows, start, start + length) for start in starts]
    if sum(_hint(run.y) for run in runs) < _HINT * math.sqrt(n_runs):
        return Suspicion()
    # Replicates measure the noise by themselves.
    is_short = rows.n_sites == len(rows.x) < _SHORT_LINE
    needed = _LEAST_GAIN if is_short else CRITICAL_DEVIANCE / n_runs
    # The run with the median gain decides, so the judging stops once most runs have failed.
    suspicions: list[Suspicion] = []
    for run in runs:
        suspicions.append(_judge(run, needed))
        if sum(suspicion.correlation is None for suspicion in suspicions) > n_runs // 2:
            return Suspicion()
    middle = sorted(suspicions, key=lambda suspicion: suspicion.gain)[n_runs // 2]
    return middle._replace(gain=middle.gain * n_runs)


def _site_means(rows: LineRows, first: int, stop: int) -> LineRows:
    starts = rows.site_starts[first : stop + 1]
    means = np.add.reduceat(rows.y[: starts[-1]], starts[:-1]) / (starts[1:] - starts[:-1])
    return LineRows(rows.x[starts[:-1]], means, np.ones(len(means)), np.arange(len(means) + 1))


def _hint(y: Floats) -> float:
    """A quick z score of the likeness of neighbours about a moving mean."""
    reach = len(_MOVING_MEAN) // 2
    # The second pass takes out the curvature that the first leaves.
    for _ in range(2):
        reflected = np.concatenate([y[reach:0:-1], y, y[-2 : -reach - 2 : -1]])
        y = y - np.correlate(reflected, _MOVING_MEAN)
    return neighbor_likeness(y, expected=-1.5 / len(_MOVING_MEAN))


def neighbor_likeness(residuals: Floats, expected: float = 0.0) -> float:
    """The z score of the residuals' lag-one correlation, whatever their variance does."""
    products = residuals[1:] * residuals[:-1]
    excess = products.sum() - expected * (residuals @ residuals)
    return float(excess / (math.sqrt(products @ products) + 1e-300))


def _judge(run: LineRows, needed: float, *, may_cycle: bool = True) -> Suspicion:
    """The correlation of a run, if it gains the `needed` deviance and has no other cause."""
    n, ones = len(run.x), run.weights
    candidates = Candidates(
        Observations(run.x, run.y, ones, independent(ones)), Style(degrees=(1, 2))
    )
    residuals = run.y - candidates.fits.reshape(-1, n)
    traces = candidates.covariances.reshape(-1, n).sum(axis=1)
    squares = np.sum(residuals**2, axis=1) + 1e-300
    lag_one = np.clip(np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1) / squares, 0.0, 0.999)
    penalties = np.where(
        traces < n / 2, _COST_PER_DEGREE * traces * n / (n - traces + 1e-9), np.inf
    )
    white = n * np.log(squares) + penalties
    red = white + n * np.log1p(-(lag_one**2))
    best = int(red.argmin())
    own = residuals[best]
    innovations = own[1:] - lag_one[best] * own[:-1]
    if may_cycle and (period := find_cycle(run.x[1:], innovations)):
        rest = run.y - own + without_cycle(run.x, own, period)
        return _judge(run._replace(y=rest), needed, may_cycle=False)
    gain = float(white.min() - red[best])
    if traces[white.argmin()] > n / 6:
        gain += _COST_OF_ROUGHNESS
    about_trend = residuals[np.where(traces < max(n / 25, 2.5), red, np.inf).argmin()]
    if (
        gain <= needed
        or _oscillates(about_trend)
        or _is_from_features(run, innovations, lag_one[best])
    ):
        return Suspicion()
    steps = Steps.of(run, np.arange(n))
    return Suspicion(gain, fit_correlation(own, steps, traces[best], is_pure=True).correlation)


def _oscillates(residuals: Floats) -> bool:
    """Whether residuals swing to and fro, as a fast signal does and AR(1) noise does not."""
    lags = range(1, _LONGEST_SWING + 1)
    correlations = [residuals[lag:] @ residuals[:-lag] / (residuals @ residuals) for lag in lags]
    first, second = correlations[:2]
    is_smooth = second - first**2 < _SMOOTH * (1 - first**2)
    return bool(is_smooth and min(correlations) < _SWINGING)


def _is_from_features(run: LineRows, innovations: Floats, lag_one: float) -> bool:
    """Whether jumps or bursts explain the correlation, since the calmer blocks of rows lack it."""
    n_blocks = len(run.x) // _BLOCK
    sizes = np.abs(innovations)
    largest = np.append(sizes, 0.0)[: n_blocks * _BLOCK].reshape(n_blocks, _BLOCK).max(axis=1)
    calm = np.argsort(largest, kind="stable")[: math.ceil(_CALM_SHARE * n_blocks)]
    rows = calm[:, None] * _BLOCK + np.arange(_BLOCK)
    detrended = np.einsum("bij,bj->bi", _detrending(run.x[rows]), run.y[rows])
    squares = np.sum(detrended**2, axis=1) + 1e-300
    seen = np.mean(np.sum(detrended[:, 1:] * detrended[:, :-1], axis=1) / squares)
    error = 1 / math.sqrt(rows.size)
    from_white, from_red = ((seen - _detrended_lag_one(own)) / error for own in (0.0, lag_one))
    normal_size = np.median(sizes) / 0.6745
    if np.sqrt(np.mean(sizes**2)) > _BURSTY * normal_size:
        return bool(from_white < 3.0)
    return bool(from_white < 1.3 and from_red < -2.0)


def _detrending(x: Floats) -> Floats:
    """For each row of `x`, the matrix that takes a response to its residuals from a parabola."""
    offsets = (x - x.mean(axis=1, keepdims=True)) / np.ptp(x, axis=1, keepdims=True)
    basis = np.linalg.qr(offsets[:, :, None] ** np.arange(3))[0]
    return np.eye(x.shape[1]) - basis @ basis.transpose(0, 2, 1)


def _detrended_lag_one(lag_one: float) -> float:
    """About what a block of AR(1) noise shows once it is detrended."""
    ranks = np.arange(_BLOCK, dtype=np.float64)
    maker = _detrending(ranks[None])[0]
    covariance = maker @ lag_one ** np.abs(ranks - ranks[:, None]) @ maker
    ratio = np.trace(covariance, 1) / np.trace(covariance)
    # The mean of a ratio falls short of the ratio of the means.
    return float(ratio * (1 - 2 / _BLOCK))
