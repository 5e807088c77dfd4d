"""Find a cycle in residuals. Seasons make neighbours alike, but they are signal and not noise."""

import math

import numpy as np

from nearfit.regression.median import median
from nearfit.runtime.arrays import Floats

MOST_ROWS = 2**15
_FEWEST_ROWS, _FEWEST_CYCLES = 24, 4
_N_HARMONICS = 3
_FREQUENCIES_PER_BLOCK = 40
# Noise reaches log(frequencies) + this many times its mean power about once in a thousand samples.
_MARGIN = 8.5


def find_cycle(x: Floats, residuals: Floats) -> float | None:
    """The period of a clear peak in the periodogram of residuals that should be white."""
    n = len(x)
    steps = x[1:] - x[:-1]
    if n < _FEWEST_ROWS or not steps.any():
        return None
    step = max(median(steps[steps > 0]), (x[-1] - x[0]) / (4 * n))
    cells = np.bincount(np.rint((x - x[0]) / step).astype(np.int64), residuals)
    if len(cells) < _FEWEST_ROWS:
        return None
    # Padding fourfold catches a peak that falls between two frequencies.
    size = 4 * 2 ** math.ceil(math.log2(len(cells)))
    power = np.abs(np.fft.rfft(cells, size)) ** 2
    per_cycle = size / len(cells)
    n_blocks = max(int(len(power) / per_cycle) // _FREQUENCIES_PER_BLOCK, 1)
    by_block = power[: len(power) // n_blocks * n_blocks].reshape(n_blocks, -1)
    ordered = np.sort(by_block[:, :: int(per_cycle)])
    middle = ordered.shape[1] // 2
    background = (ordered[:, middle] + ordered[:, -1 - middle]) / (2 * math.log(2))
    background = np.maximum(background, background.mean())
    ratios = (by_block / (background[:, None] + 1e-300)).ravel()
    ratios[: int(_FEWEST_CYCLES * per_cycle)] = 0.0
    peak = int(ratios.argmax())
    if ratios[peak] < math.log(len(cells) / 2) + _MARGIN:
        return None
    frequencies = (peak + np.linspace(-0.5, 0.5, 9)) / (size * step)
    waves = np.exp(2j * np.pi * frequencies[:, None] * (x - x[0]))
    return float(1 / frequencies[np.abs(waves @ residuals).argmax()])


def strongest_multiple(x: Floats, residuals: Floats, period: float) -> float:
    """The period to report. Whitening favours a cycle's harmonics over the cycle itself."""
    periods = period * np.arange(1, _N_HARMONICS + 2)
    periods = periods[periods <= max(float(np.ptp(x)) / _FEWEST_CYCLES, period)]
    waves = np.exp(2j * np.pi / periods[:, None] * (x - x[0]))
    return float(periods[np.abs(waves @ residuals).argmax()])


def without_cycle(x: Floats, values: Floats, period: float) -> Floats:
    """The values less their least-squares fit by the first harmonics of a period."""
    angles = 2 * np.pi / period * (x - x[0])[:, None] * np.arange(1, _N_HARMONICS + 1)
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    return values - waves @ np.linalg.lstsq(waves, values, rcond=1e-6)[0]
