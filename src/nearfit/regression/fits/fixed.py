"""A local regression whose kernel, width and degree are all fixed: the textbook fit.

It serves a given width, and the automatic surface is built on it. Fits, errors and the noise are
computed when first asked for.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearfit.regression.engines.basis import make_basis
from nearfit.regression.engines.solver import Estimates
from nearfit.regression.fits.base import Description, Estimate, Fit, Queries, Sample
from nearfit.regression.models import inference, robust
from nearfit.regression.models.by_rows import ByRows, Form, Loss
from nearfit.regression.models.families import FAMILIES, GAUSSIAN
from nearfit.regression.models.interface import LocalModel, Places, Target
from nearfit.regression.models.least_squares import LeastSquares
from nearfit.regression.models.likelihood import Likelihood
from nearfit.regression.models.quantile import Quantile
from nearfit.regression.neighborhoods.geometry import Geometry, Layout
from nearfit.regression.neighborhoods.windows import Neighborhood
from nearfit.regression.noise import given_width
from nearfit.regression.noise.model import Noise
from nearfit.regression.settings import Settings
from nearfit.runtime.arrays import Floats
from nearfit.runtime.rows import gather
from nearfit.runtime.state import State, require


class Known(NamedTuple):
    """What a fit need not work out, because a saved model or a like fit has it already."""

    geometry: Geometry | None = None
    neighborhood: Neighborhood | None = None
    robustness: Floats | None = None
    noises: list[Noise] | None = None


class _Pass(NamedTuple):
    """Outputs that share one sweep over the windows."""

    prepared: Any
    outputs: slice
    variance_factors: Floats | None = None
    inflation: given_width.Inflation | None = None


class FixedFit(Fit):
    """`settings` must have a width, and at most one quantile level.

    Several responses need plain least squares: see `is_plain`. Inside, rows are in site order.
    """

    def __init__(self, sample: Sample, settings: Settings, known: Known = Known()) -> None:  # noqa: B008
        self.sample, self.settings = sample, settings
        self.family = FAMILIES.get(settings.family, GAUSSIAN)
        self.level = None if settings.quantile is None else settings.levels[0]
        self.geometry = known.geometry or Geometry(sample.predictors.X, settings, Layout())
        self.neighborhood = known.neighborhood or self.geometry.neighborhood(settings)
        self.description = self._describe()
        self._sites, self._known_noises = self.geometry.sites, known.noises
        self._arrange_rows()
        self.model = self._make_model()
        self._robustness = None
        if known.robustness is not None:
            self._robustness = known.robustness.take(self._sites.order, axis=1)
        elif settings.robust_iterations:
            self._robustness = np.array([self._reweight(i) for i in range(len(self._responses))])

    def _describe(self) -> Description:
        settings = self.settings
        kind, width = self.neighborhood.width
        if (bandwidths := settings.bandwidths(self.geometry.n_columns)) is not None:
            width = float(bandwidths[0]) if (bandwidths == bandwidths[0]).all() else bandwidths  # type: ignore[assignment]
        return Description(settings.kernel_name, settings.fixed_degree, kind, width)

    def _arrange_rows(self) -> None:
        """Put the rows in site order, with weights near 1 and responses near 0 if that is free."""
        order, weights, is_gaussian = (
            self._sites.order,
            self.sample.weights,
            self.family is GAUSSIAN,
        )
        self._weight_unit = float(weights.mean()) if is_gaussian and weights is not None else 1.0
        self._weights = (
            np.ones(len(order)) if weights is None else gather(weights, order) / self._weight_unit
        )
        self._responses = gather(self.sample.Y.T, order)
        self._levels = [robust.level_of(response) for response in self._responses]
        is_centered = is_gaussian and self.geometry.layout.is_centered
        self._centers = np.array([[level.median if is_centered else 0.0] for level in self._levels])
        self._responses -= self._centers

    def _make_model(self) -> LocalModel:
        settings, tolerance = self.settings, 0.0
        if settings.tol:
            spreads = self._responses.std(axis=1) if self.family is GAUSSIAN else np.ones(1)
            tolerance = settings.tol * min(spreads[spreads > 0], default=1.0)
        if is_plain(settings, self.sample):
            intercept = self.geometry.layout.is_centered
            basis = make_basis(self._sites.points, settings.fixed_degree, intercept=intercept)
            return LeastSquares(self.neighborhood, basis, tolerance)
        loss: Loss = Likelihood(self.family) if self.level is None else Quantile(self.level)
        form = Form(settings.fixed_degree, self.sample.predictors.linear[self._sites.order])
        return ByRows(self.neighborhood, loss, form, tolerance)

    def _fit_response(self, weights: Floats, response: Floats) -> Floats:
        prepared = self.model.prepare(weights, response[None])
        return self.model.estimate(prepared, None, "fit").values[0, 0]

    def _reweight(self, output: int) -> Floats:
        min_scale = self._levels[output].min_scale
        rounds = robust.RobustRounds(self.settings.robust_iterations, min_scale, self.model.n_terms)
        return robust.robustness_weights(
            self._fit_response, self._weights, self._responses[output], rounds
        )

    def estimate(self, queries: Queries | None, target: Target, *, variances: bool) -> Estimate:
        return self.estimate_with_influence(queries, target, variances=variances)[0]

    def estimate_with_influence(
        self, queries: Queries | None, target: Target, *, variances: bool
    ) -> tuple[Estimate, Floats]:
        """The estimate, and the first output's influences, which at the rows are in site order."""
        places = None if queries is None else self._places(queries)
        if not variances:
            parts = [self.model.estimate(own.prepared, places, target) for own in self._passes]
        elif queries is None and target == "fit" and self._diagnostics_give_variances:
            parts = [self._from_diagnostics()]
        else:
            parts = [self._with_variances(own, places, target) for own in self._variance_passes]
        values = parts[0].values if len(parts) == 1 else np.hstack([part.values for part in parts])
        arrays = [values, np.hstack([part.variances for part in parts])] if variances else [values]
        values[0] += self._centers
        if target == "coefficients" and len(values) == 1:
            arrays = [array[[0, 0]] for array in arrays]
        elif target == "coefficients":
            values[1] += self._centers
        if queries is None:
            arrays = [self._sites.unsort(array) for array in arrays]
        if target == "gradient":
            factors = self.geometry.slope_factors((queries or self.sample.predictors).X)
            arrays = [
                _along_columns(array, factors**power)
                for array, power in zip(arrays, (1, 2), strict=False)
            ]
        return Estimate(*arrays), parts[0].influence

    def _from_diagnostics(self) -> Estimates:
        """At the rows, with variances by target, output and row."""
        found = self._diagnostics
        factors = np.array([[noise.variance] for noise in self.noises])
        return Estimates(
            found.fits[None].copy(), (factors * found.squared_norms)[None], found.leverages
        )

    def _with_variances(self, own: _Pass, places: Places | None, target: Target) -> Estimates:
        """With variances by target, output and place."""
        found = self.model.estimate(own.prepared, places, target)
        variances = np.maximum(found.variances, 0.0)
        if own.inflation is not None:
            points = self._own_points if places is None else places.points
            variances = own.inflation.apply(variances, points[:, 0], target)
        assert own.variance_factors is not None
        return found._replace(variances=variances[:, None] * own.variance_factors[:, None])

    def estimate_plainly(self, queries: Queries, *, variances: bool = False) -> Estimates:
        """The first output as its model gives it, with the variances of noise of variance one."""
        prepared = self._unit_prepared if variances else self._passes[0].prepared
        found = self.model.estimate(prepared, self._places(queries), "fit")
        found.values[0] += self._centers
        return found._replace(influence=found.influence / self._weight_unit)

    def _places(self, queries: Queries) -> Places:
        return Places(self.geometry.points(queries.X), queries.linear)

    @cached_property
    def _own_points(self) -> Floats:
        return self._sites.repeat(self._sites.own_points.T).T

    @cached_property
    def _passes(self) -> list[_Pass]:
        """Responses share one pass over the rows, unless each has its own robustness weights."""
        if self._robustness is None:
            return [_Pass(self.model.prepare(self._weights, self._responses), slice(None))]
        outputs = [slice(i, i + 1) for i in range(len(self._responses))]
        return [
            _Pass(self.model.prepare(self._fit_weights(own), self._responses[own]), own)
            for own in outputs
        ]

    def _fit_weights(self, outputs: slice) -> Floats:
        return (
            self._weights
            if self._robustness is None
            else self._weights * self._robustness[outputs][0]
        )

    @cached_property
    def _unit_prepared(self) -> Any:
        weights = self._fit_weights(slice(1))
        return self.model.prepare(weights, self._responses[:1], weights**2 / self._weights)

    @property
    def _diagnostics_give_variances(self) -> bool:
        is_unweighted = self._robustness is None and self.sample.weights is None
        is_least_squares = self.family is GAUSSIAN and self.level is None
        return (
            is_unweighted
            and is_least_squares
            and all(noise.has_textbook_variance for noise in self.noises)
        )

    @cached_property
    def _variance_passes(self) -> list[_Pass]:
        """Each output has its own pass, unless all differ only in the size of their noise."""
        noises = self.noises
        groups = [slice(i, i + 1) for i in range(len(noises))]
        if self._robustness is None and all(noise.has_textbook_variance for noise in noises):
            groups = [slice(None)]
        return [self._variance_pass(outputs) for outputs in groups]

    def _variance_pass(self, outputs: slice) -> _Pass:
        noise, weights = self.noises[outputs][0], self._fit_weights(outputs)
        prior = self._weights * self._weight_unit
        relative = noise.weighting.factors(prior) if self.level is None else np.ones(len(prior))
        if noise.trends:
            fitted = self._diagnostics.fits[outputs][0] + self._centers[outputs][0]
            relative = relative * noise.trend_factors(self._own_noise_columns, fitted)
        # The engines judge rounding as if the noise were of the size of the weights.
        unit = float(relative @ self._weights**2) / len(relative)
        prepared = self.model.prepare(
            weights, self._responses[outputs], weights**2 * relative / unit
        )
        factors = unit * np.array([own.variance for own in self.noises[outputs]])
        inflation = None
        if noise.correlation is not None:
            rows = given_width.line_rows(self._sites, self._responses[outputs][0], prior)
            inflation = given_width.inflation(
                rows, noise, self.neighborhood, self.settings.fixed_degree
            )
        return _Pass(prepared, outputs, factors, inflation)

    @cached_property
    def _diagnostics(self) -> inference.Diagnostics:
        return inference.diagnose(self.model, self._weights, self._responses, self.family)

    @cached_property
    def _own_noise_columns(self) -> Floats:
        linear = self.sample.predictors.linear
        return (
            np.hstack([self._own_points, linear[self._sites.order]])
            if linear.size
            else self._own_points
        )

    def noise_columns(self, queries: Queries) -> Floats:
        return np.hstack(self._places(queries))

    @cached_property
    def noises(self) -> list[Noise]:
        if self._known_noises is not None:
            return self._known_noises
        if self.level is not None:
            return [Noise()]
        diagnostics, responses = self._diagnostics, self._responses
        fits = diagnostics.fits
        if self._robustness is not None:
            responses = np.array([self._pseudo_values(own) for own in self._passes])
            fits = np.array([self._fit_response(self._weights, values) for values in responses])
        evidence = given_width.Evidence(
            geometry=self.geometry,
            family=self.family,
            diagnostics=diagnostics,
            columns=self._own_noise_columns,
            weights=self._weights * self._weight_unit,
        )
        find = (
            given_width.textbook_noise
            if self.settings.noise == "constant"
            else given_width.find_noise
        )
        return [
            find(evidence, y + center, fit + center)
            for y, fit, center in zip(responses, fits, self._centers, strict=True)
        ]

    def _pseudo_values(self, own: _Pass) -> Floats:
        assert self._robustness is not None
        fit, i = self.model.estimate(own.prepared, None, "fit").values[0, 0], own.outputs.start
        return robust.pseudo_values(
            fit, self._responses[i], self._weights, self._robustness[i], self._levels[i].min_scale
        )

    @cached_property
    def band_degrees_of_freedom(self) -> list[float]:
        """R's, where the noise is the textbook's."""
        counts = [noise.degrees_of_freedom for noise in self.noises]
        are_textbook = [noise.has_textbook_variance for noise in self.noises]
        if self.family is not GAUSSIAN or self.level is not None or not any(are_textbook):
            return counts
        trace = self._diagnostics.residual_trace
        exact = inference.residual_degrees_of_freedom(self.model, self._weights, trace)
        return [
            exact if is_textbook else count
            for is_textbook, count in zip(are_textbook, counts, strict=True)
        ]

    @property
    def leverages(self) -> Floats:
        return self._sites.unsort(self._diagnostics.leverages)

    @property
    def robustness(self) -> Floats | None:
        return None if self._robustness is None else self._sites.unsort(self._robustness)

    def like(self, y: Floats, **changes: Any) -> "FixedFit":
        """A fit of another response, or with other settings, in the same windows."""
        return FixedFit(
            self.sample.with_response(y), self.settings.replace(**changes), self.known()
        )

    def known(self) -> Known:
        """What a fit in the same windows can take over."""
        return Known(self.geometry, self.neighborhood)

    def save(self, state: State) -> None:
        layout = self.geometry.layout
        state.header.update(
            settings=self.settings.to_json(),
            description=self.description.to_json(),
            is_centered=layout.is_centered,
            is_version_1=layout.is_version_1,
        )
        if layout.units is not None:
            state.put("units", np.where(np.isfinite(layout.units), layout.units, 0.0))
        state.put("robustness", self.robustness)
        if self.settings.noise != "constant":
            for output, noise in enumerate(self.noises):
                noise.save(state.part(f"noise{output}"))

    @classmethod
    def load(cls, state: State, sample: Sample) -> "FixedFit":
        """The fit that `save` wrote. Its sites and trees are rebuilt, so no index can be wrong."""
        header, (X, linear) = state.header, sample.predictors
        settings = Settings.from_json(header["settings"])
        n_outputs = sample.Y.shape[1]
        require(
            settings.has_width and (n_outputs == 1 or is_plain(settings, sample)),
            "its settings are wrong",
        )
        units = state.take_optional("units", "f", [X.shape[1]])
        layout = Layout(
            None if units is None else np.where(units > 0, units, np.inf),
            is_centered=bool(header["is_centered"]),
            is_version_1=bool(header["is_version_1"]),
        )
        geometry, noises = Geometry(X, settings, layout), None
        if settings.noise != "constant":
            n_columns = geometry.sites.points.shape[1] + linear.shape[1]
            noises = [Noise.load(state.part(f"noise{i}"), n_columns) for i in range(n_outputs)]
        robustness = check_robustness(state.take_optional("robustness", "f", [n_outputs, len(X)]))
        fit = cls(sample, settings, Known(geometry, robustness=robustness, noises=noises))
        fit.description = Description.from_json(header["description"])
        return fit


def check_robustness(robustness: Floats | None) -> Floats | None:
    """Return saved robustness weights if they are usable."""
    is_sound = robustness is None or (robustness.min() >= 0 and robustness.any(axis=1).all())
    require(is_sound, "its robustness is wrong")
    return robustness


def is_plain(settings: Settings, sample: Sample) -> bool:
    """Whether the model is least squares on a plain polynomial, which the engines serve."""
    is_least_squares = settings.family in ("auto", "gaussian") and settings.quantile is None
    has_linear = sample.predictors.linear.shape[1] > 0
    return is_least_squares and settings.metric == "euclidean" and not has_linear


def _along_columns(values: Floats, factors: Floats) -> Floats:
    """Keep the fit, and turn its slopes along the axes into slopes along the columns."""
    slopes = np.einsum(
        "aon,nac->con", values[1:], np.broadcast_to(factors, (values.shape[2], *factors.shape[1:]))
    )
    return np.concatenate([values[:1], slopes])
