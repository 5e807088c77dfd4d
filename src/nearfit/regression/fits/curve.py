"""The automatic curve: one response against one predictor, with no width given.

`choice.curve` finds it at a few hundred nodes. It is kept, and saved, as an interpolant of those,
so a prediction takes no more work for a million rows than for a hundred.
"""

from dataclasses import dataclass

import numpy as np

from nearfit.regression.choice.blend import Blend, Style
from nearfit.regression.choice.curve import ChosenCurve, CurveOptions, choose_curve
from nearfit.regression.fits.base import Description, Estimate, Fit, Queries, Sample, ScoreCurve
from nearfit.regression.fits.fixed import check_robustness
from nearfit.regression.fits.interpolant import Interpolant, Nodes, evaluate, make_interpolant
from nearfit.regression.models.families import BINOMIAL, FAMILIES, GAUSSIAN, Family
from nearfit.regression.models.interface import Target
from nearfit.regression.neighborhoods.geometry import Geometry, wrap
from nearfit.regression.neighborhoods.kernels import KERNELS
from nearfit.regression.neighborhoods.scaling import Scaling
from nearfit.regression.noise.copies import count_copies
from nearfit.regression.noise.given_width import line_rows
from nearfit.regression.noise.model import Noise
from nearfit.regression.settings import Settings
from nearfit.runtime.arrays import Floats, evenly_spaced
from nearfit.runtime.checks import is_auto
from nearfit.runtime.rows import gather
from nearfit.runtime.state import State, require

# A curve through nearly every row leaves a fraction of a degree of freedom, and a t without limit.
_FEWEST_DEGREES = 2.0
# Few trials leave the choice of width in more doubt than the spread of the blend shows.
_TRIALS_PER_DEGREE = 7.0


@dataclass(kw_only=True)
class CurveFit(Fit):
    """A curve along the one column that `scaling` uses."""

    sample: Sample
    family: Family
    description: Description
    scaling: Scaling
    periods: Floats | None
    curve: Interpolant
    noise: Noise
    influences: Floats
    """The nodes' x, and the leverage that a row of weight one has there."""
    robustness_weights: Floats | None = None
    level: float | None = None

    def estimate(self, queries: Queries | None, target: Target, *, variances: bool) -> Estimate:
        queries = queries or self.sample.predictors
        found = evaluate(self.curve, self.noise_columns(queries)[:, 0])
        if target == "gradient":
            values, errors = np.zeros((2, 1 + queries.X.shape[1], len(queries.X)))
            (column,), (scale,) = self.scaling.used, self.scaling.scales
            values[0], values[1 + column] = found.values[0], found.values[1] / scale
            errors[0], errors[1 + column] = found.variances[0], found.variances[1] / scale / scale
        else:
            rows = slice(1) if target == "fit" else [0, 0]
            values, errors = found.values[rows], found.variances[rows]
        return Estimate(values[:, None], errors[:, None] if variances else None)

    def noise_columns(self, queries: Queries) -> Floats:
        return self.scaling.apply(wrap(queries.X, self.periods))

    @property
    def noises(self) -> list[Noise]:
        return [self.noise]

    @property
    def band_degrees_of_freedom(self) -> list[float]:
        count = self.noise.degrees_of_freedom
        if self.family is BINOMIAL:
            count = np.minimum(count, self.sample.prior_weights.sum() / _TRIALS_PER_DEGREE)
        return [float(np.maximum(count, _FEWEST_DEGREES))]

    @property
    def leverages(self) -> Floats:
        x = self.noise_columns(self.sample.predictors)[:, 0]
        return np.interp(x, *self.influences) * self.sample.prior_weights

    @property
    def robustness(self) -> Floats | None:
        return self.robustness_weights

    def save(self, state: State) -> None:
        state.header.update(
            family=self.family.name, level=self.level, description=self.description.to_json()
        )
        state.put("column", self.scaling.used)
        state.put("scaling", np.concatenate([self.scaling.origin, self.scaling.scales]))
        state.put("influences", self.influences)
        state.put("robustness", self.robustness)
        self.curve.save(state)
        self.noise.save(state.part("noise"))

    @classmethod
    def load(cls, state: State, sample: Sample, settings: Settings) -> "CurveFit":
        """The fit that `save` wrote."""
        n_rows, n_columns = sample.predictors.X.shape
        origin, scales = state.take("scaling", "f", [2]).reshape(2, 1)
        require(scales[0] > 0, "its scale is not positive")
        return cls(
            sample=sample,
            family=FAMILIES[state.header["family"]],
            description=Description.from_json(state.header["description"]),
            scaling=Scaling(state.take("column", "i", [1], below=n_columns), origin, scales),
            periods=settings.periods(n_columns),
            curve=Interpolant.load(state),
            noise=Noise.load(state.part("noise"), 1),
            influences=state.take("influences", "f", [2, None]),
            robustness_weights=check_robustness(
                state.take_optional("robustness", "f", [1, n_rows])
            ),
            level=state.header["level"],
        )


def fit_curve(
    sample: Sample, settings: Settings, geometry: Geometry, cleaned: Floats | None = None
) -> CurveFit:
    """Choose and fit a curve. A robust fit starts from a response `cleaned` of gross outliers."""
    chosen = choose_on_line(sample, settings, geometry, cleaned)
    blend, errors = chosen.blend, chosen.errors
    kept = errors.nodes
    nodes = Nodes(
        x=blend.x[kept],
        values=blend.fits[kept],
        variances=errors.of_fits,
        step_variances=errors.of_steps,
        widths=_reaches(blend)[kept],
        gaps=np.maximum.reduceat(np.diff(blend.x), kept[:-1]),
    )
    family, robustness = FAMILIES[settings.family], chosen.robustness
    spread = sample.Y[evenly_spaced(len(sample.Y), 1000), 0].var() if family is GAUSSIAN else 1.0
    return CurveFit(
        sample=sample,
        family=family,
        description=_describe(chosen, settings, geometry),
        scaling=geometry.scaling,
        periods=geometry.periods,
        curve=make_interpolant(
            nodes, blend.candidates.style.period, max(spread, nodes.values.var())
        ),
        noise=chosen.noise,
        influences=np.array([blend.x, blend.leverages / chosen.bins.weights]),
        robustness_weights=None if robustness is None else geometry.sites.unsort(robustness[None]),
    )


def _reaches(blend: Blend) -> Floats:
    """Half of each point's mean window. A global fit's is so wide that its slope simply goes on."""
    widths = blend.candidates.ladder.widths[:, : len(blend.x)]
    widths = widths * np.maximum(blend.candidates.spans, 1.0)[:, None]
    return (blend.width_shares * widths).sum(axis=0) / 2


def choose_on_line(
    sample: Sample,
    settings: Settings,
    geometry: Geometry,
    cleaned: Floats | None = None,
) -> ChosenCurve:
    """`choose_curve` for the sample's rows, along the one axis of the geometry."""
    order = geometry.sites.order
    y = gather(sample.Y[:, 0], order)
    weights = np.ones(len(y)) if sample.weights is None else gather(sample.weights, order)
    rows = line_rows(geometry.sites, y, weights)._replace(
        copies=count_copies(geometry.sites.starts, y)
    )
    period = np.inf if geometry.periods is None else float(geometry.axis_periods[0])
    style = Style(
        kernel=KERNELS[settings.kernel_name],
        degrees=Style().degrees if is_auto(settings.degree) else (settings.degree,),
        period=period if period < np.inf else None,
    )
    family = FAMILIES[settings.family]
    options = CurveOptions(family, style, settings.noise == "auto", settings.robust_iterations)
    return choose_curve(rows, options, None if cleaned is None else cleaned[order])


def _describe(chosen: ChosenCurve, settings: Settings, geometry: Geometry) -> Description:
    blend, scale = chosen.blend, float(geometry.scaling.scales[0])
    row_shares = np.diff(chosen.bins.starts) / chosen.bins.starts[-1]
    kind, widths = "span", blend.candidates.spans
    if blend.candidates.style.kernel.is_gaussian:
        logs = np.log(blend.candidates.ladder.widths[:, : len(blend.x)]) @ row_shares
        kind, widths = "bandwidth", scale * np.exp(logs)
    # The median, so that a curve that is mostly the global polynomial says so.
    typical = float(widths[np.searchsorted(np.cumsum(blend.width_shares @ row_shares), 0.5)])
    width: float | Floats = typical
    if kind == "bandwidth" and geometry.n_columns > 1:
        width = geometry.to_bandwidths(typical / scale)
    return Description(
        kernel=settings.kernel_name,
        degree=blend.degree,
        width_kind=kind,
        width=width,
        scores=ScoreCurve(kind, widths, blend.scores.min(axis=1), typical),
        relative_widths=geometry.to_bandwidths(1 / scale),
        is_adaptive=True,
        missed_cycle=chosen.missed_cycle and chosen.missed_cycle * scale,
    )
