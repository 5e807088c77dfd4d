"""The noise about a fit whose width is fixed.

Such a fit may be too wide or too narrow, and its residuals then say little about the noise. So on a
line, whenever they look unlike the textbook's noise, the automatic curve is asked instead.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.bins import Bins, LineRows
from nearfit.regression.choice.blend import independent, spaced_nodes
from nearfit.regression.choice.curve import CurveOptions, choose_curve
from nearfit.regression.engines.ladder import N_DEGREES, blend_ladder, fit_ladder, make_line
from nearfit.regression.models.families import GAUSSIAN, Family
from nearfit.regression.models.inference import Diagnostics
from nearfit.regression.models.interface import Target
from nearfit.regression.neighborhoods.geometry import Geometry
from nearfit.regression.neighborhoods.sites import Sites
from nearfit.regression.neighborhoods.windows import Neighborhood
from nearfit.regression.noise import variance
from nearfit.regression.noise.correlation import bin_covariance
from nearfit.regression.noise.dispersion import is_binary, model_dispersion
from nearfit.regression.noise.model import Noise
from nearfit.regression.noise.serial import FEWEST_SITES, judge_correlation, neighbor_likeness
from nearfit.runtime.arrays import Floats, evenly_spaced

# A fit with more degrees of freedom than this share of its rows can hide correlation.
_NARROW = 0.07
_HINT = 2.0
_FEWEST_BINS_IN_WINDOW = 8
# Residuals below this share of the response are rounding.
_ROUNDING = 1e-9


class Evidence(NamedTuple):
    """What a fit knows of its rows, in site order."""

    geometry: Geometry
    family: Family
    diagnostics: Diagnostics
    columns: Floats
    weights: Floats


def _pearson(evidence: Evidence, y: Floats, fitted: Floats) -> Floats:
    if evidence.family is GAUSSIAN:
        return y - fitted
    return (y - evidence.family.mean(fitted)) / np.sqrt(evidence.family.variance(fitted))


def _measure(evidence: Evidence, residuals: Floats) -> Noise:
    trace = evidence.diagnostics.residual_trace
    return Noise(variance=float(residuals**2 @ evidence.weights / trace), degrees_of_freedom=trace)


def textbook_noise(evidence: Evidence, y: Floats, fitted: Floats) -> Noise:
    """Independent noise of variance s**2 / weight, as in R. Other families have dispersion 1."""
    return _measure(evidence, y - fitted) if evidence.family is GAUSSIAN else Noise()


def find_noise(evidence: Evidence, y: Floats, fitted: Floats) -> Noise:
    """The textbook's noise, with the departures from it that the data clearly show."""
    family, diagnostics, weights = evidence.family, evidence.diagnostics, evidence.weights
    values = _pearson(evidence, y, fitted)
    noise, binary = _measure(evidence, values), is_binary(family, y, weights)
    if not np.abs(values).max() > _ROUNDING * np.abs(y).max() or math.isnan(noise.variance):
        return textbook_noise(evidence, y, fitted)
    retained = (1 - 2 * diagnostics.leverages + diagnostics.squared_norms).clip(0.0, 1.0)
    residuals = variance.Residuals(values, retained, evidence.columns, fitted, weights)
    if len(y) > variance.MOST_ROWS:
        residuals = residuals.take(evenly_spaced(len(y), variance.MOST_ROWS))
    found = Noise() if binary else model_dispersion(residuals, family)
    if _needs_second_opinion(evidence, found, y, values):
        found = _ask_automatic_curve(evidence, y, fitted)
    elif family is GAUSSIAN:
        found = variance.with_shape(found, residuals)
    if found.has_textbook_variance and family is GAUSSIAN:
        found = noise._replace(
            quantiles=found.quantiles if found.misfit < 0.1 * noise.variance else None
        )
    return found


def _needs_second_opinion(evidence: Evidence, found: Noise, y: Floats, residuals: Floats) -> bool:
    geometry, n = evidence.geometry, len(residuals)
    if (
        not geometry.is_line
        or evidence.columns.shape[1] > 1
        or len(geometry.sites.points) < FEWEST_SITES
    ):
        return False
    mean_leverage = evidence.diagnostics.leverages.sum() / n
    is_alike = neighbor_likeness(residuals, expected=-mean_leverage) > _HINT
    if is_alike or not found.has_textbook_variance:
        return True
    if mean_leverage <= _NARROW:
        return False
    rows = line_rows(geometry.sites, evidence.family.stabilize(y), evidence.weights)
    return judge_correlation(rows).is_clear


def _ask_automatic_curve(evidence: Evidence, y: Floats, fitted: Floats) -> Noise:
    rows = line_rows(evidence.geometry.sites, y, evidence.weights)
    curve = choose_curve(rows, CurveOptions(evidence.family))
    if evidence.family is not GAUSSIAN:
        return curve.noise
    closer = np.interp(rows.x, curve.bins.x, curve.blend.fits)
    misfit = np.mean((y - fitted) ** 2) - np.mean((y - closer) ** 2)
    return curve.noise._replace(misfit=max(float(misfit), 0.0))


def line_rows(sites: Sites, y: Floats, weights: Floats) -> LineRows:
    """Rows on a line, from a response and weights in site order."""
    return LineRows(sites.repeat(sites.own_points[:, 0]), y, weights, sites.starts)


class Inflation(NamedTuple):
    """How much correlation multiplies the variance of a fit and of its slope, along the line."""

    x: Floats
    of_fits: Floats
    of_slopes: Floats

    def apply(self, variances: Floats, x: Floats, target: Target) -> Floats:
        """Inflate variances that took the rows as independent."""
        factors = [self.of_fits, self.of_slopes] if target == "gradient" else [self.of_fits]
        return variances * np.array([np.interp(x, self.x, own) for own in factors])


def inflation(rows: LineRows, noise: Noise, neighborhood: Neighborhood, degree: int) -> Inflation:
    """Compare the same fit on bins under correlated and under independent noise."""
    assert noise.correlation is not None
    finer = Bins.of(rows)
    bins = None
    while finer is not bins:
        bins = finer
        widths = neighborhood.windows(bins.x[:, None].copy()).widths
        finer = bins.split(widths < _FEWEST_BINS_IN_WINDOW / 2 * np.gradient(bins.x))
    deviations = np.sqrt(noise.variances(rows.x[:, None], rows.y, rows.weights))
    covariances = (
        bin_covariance(rows, bins, deviations, noise.correlation),
        independent(bins.sum((rows.weights * deviations) ** 2) / bins.weights**2),
    )
    lines = [make_line(bins.x, bins.weights, bins.x, covariance) for covariance in covariances]
    ladder = fit_ladder(lines[1], neighborhood.kernel, np.maximum(widths, 1e-30)[None])
    shares = np.zeros((1, N_DEGREES, len(bins)))
    shares[0, degree] = 1.0
    nodes = spaced_nodes(bins.x, widths)
    red, white = (blend_ladder(line, ladder, shares, nodes) for line in lines)
    of_slopes = (red.step_variances + 1e-300) / (white.step_variances + 1e-300)
    of_slopes[0] = of_slopes[1]
    return Inflation(bins.x[nodes], red.variances / white.variances, of_slopes)
