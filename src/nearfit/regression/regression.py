"""A fitted local regression on plain arrays: what `LocalRegression` and `smooth` both hold.

It picks the kind of fit for each response, and turns the fits' estimates into values, slopes and
bands in the user's units. Results have a row for each query and a column for each *output*: each
response, or each quantile level of each response.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nearfit.regression import bands
from nearfit.regression.fits.automatic import fit_automatically
from nearfit.regression.fits.base import Description, Estimate, Fit, Queries, Sample
from nearfit.regression.fits.fixed import FixedFit, Known, is_plain
from nearfit.regression.fits.no_intercept import ConstantColumnFit, constant_columns
from nearfit.regression.models.families import FAMILIES, GAUSSIAN, Family
from nearfit.regression.models.interface import Target
from nearfit.regression.neighborhoods.geometry import Geometry, Layout
from nearfit.regression.neighborhoods.scaling import power_of_two
from nearfit.regression.noise.model import Noise
from nearfit.regression.settings import Settings, conflict
from nearfit.runtime.arrays import Flags, Floats, Ints
from nearfit.runtime.messages import InputError, Setting
from nearfit.runtime.rows import map_rows

# Responses between these sizes can be squared and summed as they are.
_SMALL, _LARGE = 1e-30, 1e30


class WithErrors(NamedTuple):
    values: Floats
    errors: Floats


class Band(NamedTuple):
    fitted: Floats
    lower: Floats
    upper: Floats


class Output(NamedTuple):
    """What there is to say about one output."""

    response: int
    level: float | None
    family: Family
    description: Description
    noise: Noise
    degrees_of_freedom: float
    residual_scale: float

    def describe_noise(self) -> str:
        """A few words for each way in which the noise departs from the textbook's."""
        words, dispersion = self.noise.describe(), self.noise.variance
        if self.family is GAUSSIAN or dispersion == 1:
            return words
        dispersed = (
            f"{'over' if dispersion > 1 else 'under'}dispersed ({self.residual_scale**2:.3g})"
        )
        return dispersed if words == "constant" else f"{dispersed}, {words}"


class Regression:
    """The rows of `sample` may have weight zero. None stands for the other rows, as queries."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.settings = settings
        self.kept: Flags | None = None
        if sample.weights is not None and not sample.weights.all():
            self.kept = sample.weights > 0
            sample = sample.take(self.kept)
        self.sample = sample
        is_gaussian = settings.family in ("auto", "gaussian")
        self._response_units = _units_of(sample.Y) if is_gaussian else np.ones(sample.Y.shape[1])
        self._is_rescaled = any(unit != 1 for unit in self._response_units.tolist())
        self.fits: list[Fit] = []

    @classmethod
    def fit(cls, sample: Sample, settings: Settings) -> "Regression":
        """Fit every response."""
        regression = cls(sample, settings)
        if sample.predictors.linear.shape[1] and not settings.fit_intercept:
            raise conflict(Setting("linear"), Setting("fit_intercept", False))
        FAMILIES.get(settings.family, GAUSSIAN).check(regression.sample.Y)
        scaled = regression.scaled_sample
        if settings.has_width:
            regression.fits += _fit_at_width(scaled, settings)
        else:
            for y in scaled.Y.T:
                regression.fits += fit_automatically(scaled.with_response(y), settings)
        return regression

    @property
    def scaled_sample(self) -> Sample:
        """The sample as the fits see it."""
        if not self._is_rescaled:
            return self.sample
        return self.sample._replace(Y=self.sample.Y / self._response_units)

    @property
    def n_outputs(self) -> int:
        return len(self._units)

    @cached_property
    def _units(self) -> Floats:
        return np.repeat(self._response_units, max(len(self.settings.levels), 1))

    def _estimate(self, queries: Queries | None, target: Target, *, variances: bool) -> Estimate:
        parts = [fit.estimate(queries, target, variances=variances) for fit in self.fits]
        if len(parts) == 1:
            return parts[0]
        values = np.hstack([part.values for part in parts])
        errors = np.hstack([part.variances for part in parts]) if variances else None  # type: ignore[misc]
        if len(self.settings.levels) < 2:
            return Estimate(values, errors)
        order = self._uncrossing(values[0])[None]
        return Estimate(
            np.take_along_axis(values, order, 1),
            None if errors is None else np.take_along_axis(errors, order, 1),
        )

    def _uncrossing(self, fitted: Floats) -> Ints:
        """Which output to use for each, so that at every query the quantiles rise with the level.

        This is the rearrangement of Chernozhukov, Fernández-Val and Galichon.
        """
        ranks = np.argsort(np.argsort(self.settings.levels))
        by_response = fitted.reshape(-1, len(ranks), fitted.shape[1])
        order = np.argsort(by_response, axis=1, kind="stable")[:, ranks]
        order += len(ranks) * np.arange(len(by_response))[:, None, None]
        return order.reshape(fitted.shape)

    @cached_property
    def _fit_of_output(self) -> list[Fit]:
        return self.fits * self.sample.Y.shape[1] if len(self.fits) == 1 else self.fits

    def _links(self) -> Iterator[tuple[int, Family]]:
        """The outputs that have a link, with their families."""
        for output, fit in enumerate(self._fit_of_output):
            if fit.family is not GAUSSIAN:
                yield output, fit.family

    def _in_units(self, values: Floats) -> Floats:
        """Turn an array by target, output and query into one by query, output and target."""
        return values.T * self._units[:, None] if self._is_rescaled else values.T

    def predict(self, queries: Queries | None) -> Floats:
        """The fit."""
        values = self._estimate(queries, "fit", variances=False).values
        for output, family in self._links():
            values[0, output] = family.mean(values[0, output])
        return self._in_units(values)[:, :, 0]

    def estimate(self, queries: Queries | None, target: Target, *, errors: bool) -> WithErrors:
        """The fit, slopes or coefficients by query, output and term, and their standard errors.

        Coefficients stay on the link scale. The errors are NaN unless they are asked for.
        """
        values, variances = self._estimate(queries, target, variances=errors)
        deviations = np.full(values.shape, np.nan) if variances is None else np.sqrt(variances)
        for output, family in self._links() if target != "coefficients" else ():
            slopes = family.variance(values[0, output])
            values[0, output] = family.mean(values[0, output])
            values[1:, output] *= slopes
            deviations[:, output] *= slopes
        wanted = slice(1) if target == "fit" else slice(1, None)
        return WithErrors(self._in_units(values[wanted]), self._in_units(deviations[wanted]))

    def band(
        self, queries: Queries | None, level: float, kind: str, weights: Floats | None = None
    ) -> Band:
        """The fit and its band. A prediction band is for rows of `weights`, or typical ones."""
        bands.check_band(level, kind)
        if kind == "prediction" and self.settings.levels:
            raise InputError(
                "Quantile curves have no prediction band: two of them make one. Use a confidence "
                "band, or leave out ",
                Setting("quantile"),
                ".",
            )
        values, variances = self._estimate(queries, "fit", variances=True)
        assert variances is not None
        counts = [count for fit in self.fits for count in fit.band_degrees_of_freedom]
        fits, noises = self._fit_of_output, self._noises
        result = np.empty((3, *values.shape[1:]))

        def fill(output: int, rows: slice) -> None:
            fit, noise = fits[output], noises[output]
            errors = np.sqrt(variances[0, output, rows])
            fitted = bands.Fitted(fit.family, values[0, output, rows], errors, counts[output])
            if kind == "confidence":
                by_score = fit.description.scores is not None
                lower, upper = bands.confidence_band(fitted, level, by_score=by_score)
            else:
                columns = fit.noise_columns((queries or self.sample.predictors).take(rows))
                own = np.zeros(len(columns)) if weights is None else weights[rows]
                own = np.where(own > 0, own, self.typical_weight)
                lower, upper = bands.prediction_band(fitted, level, noise, columns, own)
            means = fit.family.mean(fitted.values)
            if self._stays_positive(output, noise):
                lower = np.where(means >= 0, np.maximum(lower, 0.0), lower)
            for target, source in zip(result, (means, lower, upper), strict=True):
                target[output, rows] = source

        for output in range(len(fits)):
            map_rows(partial(fill, output), values.shape[2])
        return Band(*self._in_units(result).transpose(2, 0, 1))

    def _stays_positive(self, output: int, noise: Noise) -> bool:
        """Whether a band is kept from going below zero. The textbook's never is."""
        is_chosen_quantile = self.settings.quantile is not None and not self.settings.has_width
        is_textbook = not (noise.trends or noise.quantiles is not None or is_chosen_quantile)
        return not is_textbook and bool(self._is_positive[output])

    @cached_property
    def _is_positive(self) -> Flags:
        """The outputs whose rows are never below zero, such as prices."""
        return np.repeat(self.sample.Y.min(axis=0) >= 0, max(len(self.settings.levels), 1))

    @cached_property
    def typical_weight(self) -> float:
        """That of a new row. It is 1 with constant noise, as in R."""
        if self.sample.weights is None or self.settings.noise == "constant":
            return 1.0
        return float(np.median(self.sample.weights))

    @property
    def _noises(self) -> list[Noise]:
        return [noise for fit in self.fits for noise in fit.noises]

    @cached_property
    def outputs(self) -> list[Output]:
        """How each output was fitted."""
        counts = {id(fit): float(fit.leverages.sum()) for fit in self.fits}
        n_levels = max(len(self.settings.levels), 1)
        return [
            Output(
                response=output // n_levels,
                level=fit.level,
                family=fit.family,
                description=fit.description,
                noise=noise,
                degrees_of_freedom=counts[id(fit)],
                residual_scale=self._residual_scale(fit, noise) * self._units[output],
            )
            for output, (fit, noise) in enumerate(
                zip(self._fit_of_output, self._noises, strict=True)
            )
        ]

    def _residual_scale(self, fit: Fit, noise: Noise) -> float:
        """The root of the mean variance of rows of weight one. A quantile fit has none."""
        if fit.level is not None:
            return np.nan
        factor = float(noise.weighting.factors(np.ones(1))[0])
        if noise.trends:
            fitted = fit.estimate(None, "fit", variances=False).values[0, 0]
            factor *= float(
                noise.trend_factors(fit.noise_columns(self.sample.predictors), fitted).mean()
            )
        return float(np.sqrt(noise.variance * factor + noise.misfit))

    @property
    def leverages(self) -> Floats:
        """Each row's weight in its own fit, averaged over the outputs."""
        return self._with_dropped_rows(np.mean([fit.leverages for fit in self.fits], axis=0))

    @property
    def robustness(self) -> Floats | None:
        """Each row's last robustness weight, by row and output."""
        if not self.settings.robust_iterations:
            return None
        return self._with_dropped_rows(np.vstack([fit.robustness for fit in self.fits]).T)  # type: ignore[misc]

    def _with_dropped_rows(self, values: Floats) -> Floats:
        """Put zeros in for the rows of weight zero."""
        if self.kept is None:
            return values
        filled = np.zeros((len(self.kept), *values.shape[1:]))
        filled[self.kept] = values
        return filled


def _units_of(Y: Floats) -> Floats:
    """A power of two for each response, which keeps its squares in range and changes no digit."""
    units = np.ones(Y.shape[1])
    for column, y in enumerate(Y.T):
        largest = np.abs(y).max()
        if largest > _LARGE or 0 < largest < _SMALL:
            units[column] = power_of_two(
                max(float(np.median(np.abs(y))), 1e-100 * largest) or largest
            )
    return units


def _fit_at_width(sample: Sample, settings: Settings) -> list[Fit]:
    X = sample.predictors.X
    has_constant = not settings.fit_intercept and constant_columns(X) is not None
    layout = Layout(is_centered=settings.fit_intercept or has_constant)
    geometry = Geometry(X, settings, layout)
    if is_plain(settings, sample):
        return [
            (ConstantColumnFit if has_constant else FixedFit)(sample, settings, Known(geometry))
        ]
    known = Known(geometry, geometry.neighborhood(settings))
    return [
        FixedFit(sample.with_response(y), settings.replace(quantile=level), known)
        for y in sample.Y.T
        for level in list[float | None](settings.levels) or [None]
    ]
