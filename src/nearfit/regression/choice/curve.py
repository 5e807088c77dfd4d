"""Choose everything about a curve in one predictor: its widths, its degrees and its noise.

The rows are binned and smoothed, the noise is modelled from the residuals, bins are split where the
curve has detail, and that is repeated until nothing changes. A binomial or Poisson response is
smoothed on its link scale by local scoring (Hastie and Tibshirani), and a robust fit smooths
Cleveland's pseudo-values.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfit.regression.choice.bins import Bins, LineRows
from nearfit.regression.choice.blend import (
    ERROR_WEIGHTS,
    Blend,
    Candidates,
    Errors,
    Observations,
    Style,
    independent,
)
from nearfit.regression.engines.ladder import Covariance
from nearfit.regression.median import median
from nearfit.regression.models import robust
from nearfit.regression.models.families import GAUSSIAN, Family
from nearfit.regression.noise import cycles, variance
from nearfit.regression.noise.correlation import (
    Steps,
    bin_covariance,
    fit_correlation,
    long_run_factor,
)
from nearfit.regression.noise.dispersion import is_binary, model_dispersion
from nearfit.regression.noise.model import Noise
from nearfit.regression.noise.serial import (
    CRITICAL_DEVIANCE,
    Suspicion,
    judge_correlation,
    neighbor_likeness,
)
from nearfit.regression.noise.variance import Residuals
from nearfit.runtime.arrays import Flags, Floats, Ints, evenly_spaced

_MOST_ROUNDS, _MOST_SCORING_STEPS = 8, 6
# A round that moves the bins' log variances by less than this is the last.
_SETTLED = 0.12
# Bins are too coarse where a window holds fewer than this many, or a cycle does.
_FEWEST_IN_WINDOW, _FEWEST_IN_CYCLE = 14, 16
# Noise below this share of the response's spread is not worth modelling or resolving.
_NEGLIGIBLE_NOISE = 1e-5
_ROWS_FOR_CORRELATION = 4096
# Each degree of freedom adds this many of each outcome, which keeps a separated fit finite.
_PSEUDO_COUNT = 0.15
_PRECISION_POWER = 0.5


class CurveOptions(NamedTuple):
    """What the user has fixed."""

    family: Family = GAUSSIAN
    style: Style = Style()
    models_noise: bool = True
    robust_rounds: int = 0


class ChosenCurve(NamedTuple):
    """The curve at its bins, on the link scale, and what was learnt on the way."""

    blend: Blend
    errors: Errors
    bins: Bins
    noise: Noise
    missed_cycle: float | None
    """The period of a cycle that is still in the residuals."""
    robustness: Floats | None


class _Round(NamedTuple):
    """One smoothing of the bins under one model of the noise."""

    blend: Blend
    errors: Errors
    bins: Bins
    noise: Noise


def choose_curve(
    rows: LineRows, options: CurveOptions, cleaned: Floats | None = None
) -> ChosenCurve:
    """Fit `rows`. A robust fit starts from a response that is `cleaned` of gross outliers."""
    return _Search(rows if cleaned is None else rows._replace(y=cleaned), options).run(rows.y)


class _Search:
    def __init__(self, rows: LineRows, options: CurveOptions) -> None:
        self._rows, self._options, self._family = rows, options, options.family
        self._sample = evenly_spaced(len(rows.x), variance.MOST_ROWS)
        self._spread = float(self._family.stabilize(rows.y[self._sample]).std())
        self._typical_weight = median(rows.weights[self._sample])
        self._is_binary = is_binary(self._family, rows.y, rows.weights)
        self._shares_of_copies = np.ones(len(rows.x)) if rows.copies is None else 1 / rows.copies
        self._is_series = options.models_noise and options.style.period is None

    def run(self, observed: Floats) -> ChosenCurve:
        rows, robustness = self._rows, None
        suspicion = Suspicion()
        if self._is_series:
            suspicion = judge_correlation(rows._replace(y=self._family.stabilize(rows.y)))
        correlation = suspicion.correlation if suspicion.is_clear else None
        last = self._smooth(Bins.of(rows), Noise(correlation=correlation), None)
        for done in range(1, _MOST_ROUNDS + self._options.robust_rounds):
            is_reweighted = done <= self._options.robust_rounds
            if is_reweighted:
                robustness = self._reweight(observed, last)
            noise, cycle, is_patterned = self._model_noise(last)
            bins = last.bins.split(self._find_coarse(last, cycle, is_patterned))
            change = self._change(last, noise)
            is_same_kind = (noise.correlation is None) == (last.noise.correlation is None)
            is_settled = (
                is_same_kind and bins is last.bins and np.sqrt(np.mean(change**2)) < _SETTLED
            )
            if is_settled and not is_reweighted:
                break
            last = self._smooth(bins, noise, last)
        else:
            change = np.zeros(len(last.bins))
        errors = last.errors._replace(
            noise=last.errors.noise * math.exp(change.mean()),
            step_noise=last.errors.step_noise * math.exp(change.mean()),
        )
        if self._options.models_noise and self._family is GAUSSIAN:
            noise = variance.with_shape(noise, self._residuals(last, self._sample))
            if suspicion.correlation is not None and not suspicion.is_clear:
                errors = self._allow_for_correlation(errors, last, suspicion)
        if self._family is not GAUSSIAN:
            # Where events are too rare to be seen, a fit is no surer than its window's mean.
            exposures = np.minimum(last.blend.spans, 1.0) * last.bins.weights.sum()
            least = 1 / (exposures * self._family.variance(last.blend.fits))[errors.nodes]
            errors = errors._replace(
                noise=np.maximum(errors.noise, min(noise.variance, 1.0) * least)
            )
        if cycle is not None and last.blend.leverages.sum() > 1.5 * np.ptp(last.bins.x) / cycle:
            # The curve follows the cycle, and only a trace of it is left.
            cycle = None
        if cycle is not None:
            left = self._residuals(last, self._run_of_rows(cycles.MOST_ROWS))
            cycle = cycles.strongest_multiple(left.X[:, 0], left.values, cycle)
        return ChosenCurve(last.blend, errors, last.bins, noise, cycle, robustness)

    def _allow_for_correlation(self, errors: Errors, last: _Round, suspicion: Suspicion) -> Errors:
        """Where correlation is only likely, add that share of the errors that it would mean."""
        rival = self._smooth(last.bins, Noise(correlation=suspicion.correlation), None)
        noise = variance.rescale(rival.noise, self._residuals(rival, self._sample))
        rival, nodes = self._smooth(last.bins, noise, rival), errors.nodes
        apart = (rival.blend.fits - last.blend.fits)[nodes]
        if_correlated = apart**2 + np.interp(nodes, rival.errors.nodes, rival.errors.of_fits)
        return errors._replace(
            misfit=errors.misfit + suspicion.chance * np.maximum(if_correlated - errors.of_fits, 0),
            step_misfit=errors.step_misfit + suspicion.chance * np.diff(apart) ** 2,
        )

    def _smooth(self, bins: Bins, noise: Noise, last: _Round | None) -> _Round:
        """Smooth the bins. In the first round the noise's variance is still to be found."""
        family, means = self._family, bins.mean(self._rows.y)
        covariance = self._covariance(bins, noise)
        factor = long_run_factor(covariance) if noise.correlation else 1.0
        weights = bins.weights / noise.trend_factors(bins.x[:, None], means) ** _PRECISION_POWER
        eta, leverages = self._start(bins, means, last)
        scatter, n_rows = None, bins.sum(self._shares_of_copies)
        if last is None and not self._is_binary:
            departures = self._rows.y - bins.repeat(means)
            scatter = bins.sum(self._rows.weights * departures * departures)
        for _ in range(_MOST_SCORING_STEPS):
            slopes = family.variance(eta)
            counted = family.with_pseudo_counts(means, bins.weights, _PSEUDO_COUNT * leverages)
            working = eta + (counted - family.mean(eta)) / slopes
            on_link = _scaled(covariance, 1 / np.sqrt(slopes))
            points = Observations(bins.x, working, weights * slopes, on_link, factor, n_rows)
            candidates, scale = Candidates(points, self._options.style), 1.0
            if scatter is not None:
                scale = candidates.estimate_scale(float(scatter @ (1 / slopes)), len(self._rows.x))
            if family is GAUSSIAN:
                blend = candidates.blend(scale)
                break
            deviances = family.deviance(means, candidates.fits)
            blend = candidates.blend(scale, deviances / (scale * covariance.variances))
            step = np.clip(blend.fits - eta, -3.0, 3.0)
            eta, leverages = eta + step, blend.leverages
            if points.weights @ step**2 < 0.1 * scale * leverages.sum():
                break
        if family is not GAUSSIAN:
            blend.fits = eta
        errors = blend.errors(ERROR_WEIGHTS[family.name])
        return _Round(blend, errors, bins, noise._replace(variance=noise.variance * scale))

    def _start(self, bins: Bins, means: Floats, last: _Round | None) -> tuple[Floats, Floats]:
        """Where local scoring starts on the link scale, and the bins' leverages there."""
        if self._family is GAUSSIAN:
            return np.zeros(len(bins)), np.zeros(len(bins))
        if last is not None:
            influence = np.interp(bins.x, last.bins.x, last.blend.leverages / last.bins.weights)
            eta = np.interp(bins.x, last.bins.x, last.blend.fits)
            return eta, np.minimum(influence * bins.weights, 1.0)
        reach = len(bins) // 24
        weights, totals = (
            np.convolve(values, np.ones(2 * reach + 1))[reach : reach + len(bins)]
            for values in (bins.weights, bins.weights * means)
        )
        local = self._family.with_pseudo_counts(totals / weights, weights, np.array(0.5))
        return self._family.link(local), bins.weights / weights

    def _covariance(self, bins: Bins, noise: Noise) -> Covariance:
        """The covariance of the bins' mean Pearson residuals."""
        rows = self._rows
        trends = noise.variance * noise.trend_factors(bins.x[:, None], bins.x)
        if noise.correlation is not None:
            deviations = np.sqrt(noise.weighting.factors(rows.weights) * bins.repeat(trends))
            return bin_covariance(rows, bins, deviations, noise.correlation)
        if noise.weighting.offset == 0 and rows.copies is None:
            return independent(trends / bins.weights)
        sizes = rows.weights**2 * noise.weighting.factors(rows.weights)
        sizes = sizes if rows.copies is None else sizes * rows.copies
        return independent(trends * bins.sum(sizes) / bins.weights**2)

    def _change(self, last: _Round, noise: Noise) -> Floats:
        """How much a new model of the noise changes the log variance of long means."""

        def long_run(noise: Noise) -> Floats:
            covariance = self._covariance(last.bins, noise)
            return covariance.variances * (long_run_factor(covariance) if noise.correlation else 1)

        return np.nan_to_num(np.log(long_run(noise) / long_run(last.noise)))

    def _fitted(self, last: _Round, x: Floats) -> Floats:
        return np.interp(x, last.bins.x, last.blend.fits)

    def _residuals(self, last: _Round, chosen: Ints) -> Residuals:
        """The residuals of some rows, with the share of their variance that the fit left them."""
        rows, blend, bins = self._rows, last.blend, last.bins
        x, weights, own = rows.x[chosen], rows.weights[chosen], bins.of_rows(chosen)
        fitted = self._fitted(last, x)
        slopes = self._family.variance(fitted)
        own_variances = last.noise.variances(x[:, None], fitted, weights) / slopes
        bin_variances = blend.scale * blend.candidates.points.covariance.variances
        from_others = (blend.covariances - blend.leverages * bin_variances)[own]
        leverages = blend.leverages[own] * weights / bins.weights[own]
        if rows.copies is not None:
            leverages *= rows.copies[chosen]
        of_fits = np.interp(x, bins.x[last.errors.nodes], last.errors.noise)
        retained = 1 - 2 * leverages + (of_fits - 2 * from_others) / own_variances
        values = (rows.y[chosen] - self._family.mean(fitted)) / np.sqrt(slopes)
        return Residuals(values, np.clip(retained, 0.0, 2.0), x[:, None], fitted, weights)

    def _model_noise(self, last: _Round) -> tuple[Noise, float | None, bool]:
        """The noise, any cycle left in the residuals, and whether they show some other pattern."""
        residuals = self._residuals(last, self._sample)
        noise = variance.rescale(Noise(), residuals)
        if not noise.variance > 1e-290:
            return last.noise._replace(degrees_of_freedom=noise.degrees_of_freedom), None, False
        if not self._options.models_noise or self._is_negligible(last):
            return noise if self._family is GAUSSIAN else Noise(), None, False
        cycle, is_patterned = (
            self._find_patterns(last, residuals) if self._is_series else (None, False)
        )
        if cycle is not None:
            values = cycles.without_cycle(residuals.X[:, 0], residuals.values, cycle)
            residuals = residuals._replace(values=values)
        if last.noise.correlation is not None:
            return self._model_correlated(last, residuals, cycle), cycle, is_patterned
        return self._model_variance(residuals), cycle, is_patterned

    def _model_variance(self, residuals: Residuals) -> Noise:
        return Noise() if self._is_binary else model_dispersion(residuals, self._family)

    def _is_negligible(self, last: _Round) -> bool:
        typical = last.noise.variance / self._typical_weight
        return self._family is GAUSSIAN and bool(typical < (_NEGLIGIBLE_NOISE * self._spread) ** 2)

    def _run_of_rows(self, length: int, stride: int = 1) -> Ints:
        """Evenly spaced rows from the middle of the line."""
        n = len(self._rows.x)
        stride = max(min(stride, n // length), 1)
        start = max(n - length * stride, 0) // 2
        return np.arange(start, min(start + length * stride, n), stride)

    def _find_patterns(self, last: _Round, residuals: Residuals) -> tuple[float | None, bool]:
        """A cycle in the residuals, and whether neighbours are alike though the noise is white."""
        if len(residuals.values) < len(self._rows.x):
            residuals = self._residuals(last, self._run_of_rows(cycles.MOST_ROWS))
        values, x = residuals.standardize(last.noise), residuals.X[:, 0]
        if (correlation := last.noise.correlation) is not None:
            values[1:] -= correlation.between_neighbors * values[:-1]
            return cycles.find_cycle(x, values), False
        is_patterned = not last.bins.are_sites and neighbor_likeness(values) > 4
        return cycles.find_cycle(x, values), is_patterned

    def _model_correlated(self, last: _Round, residuals: Residuals, cycle: float | None) -> Noise:
        """Fit the correlation to a run of rows, and the variance to what it leaves unexplained."""
        assert last.noise.correlation is not None
        n = len(self._rows.x)
        noise = Noise()
        if not self._is_binary:
            values = residuals.values.copy()
            decay = last.noise.correlation.between_neighbors ** (n / len(values))
            values[1:] -= decay * residuals.values[:-1]
            values[0] *= math.sqrt(1 - decay**2)
            noise = variance.model_variance(residuals._replace(values=values))
        stride = int(last.noise.correlation.long_run_factor / 8)
        chosen = self._run_of_rows(_ROWS_FOR_CORRELATION, stride)
        values = self._residuals(last, chosen).standardize(noise)
        if cycle is not None:
            values = cycles.without_cycle(self._rows.x[chosen], values, cycle)
        first, stop = last.bins.of_rows(chosen[[0, -1]])
        n_fitted = float(last.blend.leverages[first : stop + 1].sum())
        correlation, gain = fit_correlation(values, Steps.of(self._rows, chosen), n_fitted)
        if gain < CRITICAL_DEVIANCE:
            return self._model_variance(residuals)
        n_free = min(noise.degrees_of_freedom, n / (1.5 * correlation.long_run_factor))
        noise = noise._replace(correlation=correlation)
        if not self._is_binary:
            noise = variance.rescale(noise, residuals)
        return noise._replace(degrees_of_freedom=max(n_free, 4.0))

    def _find_coarse(self, last: _Round, cycle: float | None, is_patterned: bool) -> Flags:
        """The bins that hide detail of the curve."""
        bins = last.bins
        if bins.are_sites or self._is_negligible(last):
            return np.zeros(len(bins), dtype=bool)
        is_narrow = last.blend.spans * len(bins) < _FEWEST_IN_WINDOW
        is_coarse = np.convolve(is_narrow, np.ones(9), "same") > 0
        if cycle is not None:
            spacing = np.gradient(bins.x)
            is_coarse |= spacing * _FEWEST_IN_CYCLE > cycle
        return is_coarse | is_patterned

    def _reweight(self, observed: Floats, last: _Round) -> Floats:
        """Replace the response by pseudo-values, and return the robustness weights."""
        rows = self._rows
        fitted = self._fitted(last, rows.x)
        deviations = np.sqrt(last.noise.trend_factors(rows.x[:, None], fitted))
        residuals = (observed - fitted) / deviations
        min_scale = robust.level_of(observed).min_scale
        robustness = robust.bisquare_weights(np.abs(residuals), min_scale)
        zeros, ones = np.zeros(len(fitted)), np.ones(len(fitted))
        pseudo = robust.pseudo_values(zeros, residuals, ones, robustness, min_scale)
        self._rows = rows._replace(y=fitted + deviations * pseudo)
        return robustness


def _scaled(covariance: Covariance, factors: Floats) -> Covariance:
    """The covariance of the points, each times a factor."""
    variances, outgoing, carried, incoming = covariance
    return Covariance(variances * factors**2, outgoing * factors, carried, incoming * factors)
