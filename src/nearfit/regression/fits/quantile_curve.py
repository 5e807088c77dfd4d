"""The automatic curve of one quantile against one predictor."""

import math
from dataclasses import replace

import numpy as np

from nearfit.regression.choice.blend import Blend
from nearfit.regression.choice.quantiles import Guess
from nearfit.regression.fits.base import Queries
from nearfit.regression.fits.curve import CurveFit, choose_on_line, fit_curve
from nearfit.regression.fits.fixed import FixedFit, Known
from nearfit.regression.fits.interpolant import Interpolant, Nodes, evaluate, make_interpolant
from nearfit.regression.neighborhoods.geometry import Geometry, wrap
from nearfit.regression.neighborhoods.windows import Neighborhood, Windows
from nearfit.regression.noise.model import Noise
from nearfit.regression.settings import Settings
from nearfit.runtime.arrays import Floats
from nearfit.runtime.checks import is_auto

# A window for a quantile holds at least this many rows beyond it.
_FEWEST_IN_TAIL = 10
# The smooth curve stands unless its check loss is this many times that of the exact fits.
_MOST_LOSS = 1.25
_N_STRETCHES = 4


def fit_quantile_curve(guess: Guess, settings: Settings, geometry: Geometry) -> CurveFit:
    """Fit exact local quantiles, and then the automatic curve of a Newton step from them.

    That is as accurate as they are, and has none of their jitter. But the step needs a density,
    which a response with many ties or a very long tail may lack. There the exact fits stand.
    """
    (level,), plain = settings.levels, settings.replace(quantile=None)
    x = geometry.scaling.apply(wrap(guess.sample.predictors.X, geometry.periods))[:, 0]
    exact = _local_quantiles(guess, settings, geometry)
    better = guess._replace(fitted=evaluate(exact, x).values[0])
    fit = fit_curve(guess.sample.with_response(better.working_response(level)), plain, geometry)
    stepped = guess._replace(fitted=evaluate(fit.curve, x).values[0])
    order = geometry.sites.order
    is_sound = stepped.holds_level(level) and all(
        stepped.losses(level)[rows].sum() <= _MOST_LOSS * better.losses(level)[rows].sum()
        for rows in np.array_split(order, _N_STRETCHES)
    )
    curve = fit.curve if is_sound else exact
    return replace(fit, sample=guess.sample, curve=curve, level=level, noise=Noise())


def _local_quantiles(guess: Guess, settings: Settings, geometry: Geometry) -> Interpolant:
    """Exact fits, in the windows that suit the working response."""
    (level,), plain = settings.levels, settings.replace(quantile=None, noise="auto")
    working = guess.sample.with_response(guess.working_response(level))
    chosen = choose_on_line(working, plain, geometry)
    if is_auto(settings.degree):
        plain = plain.replace(degree=chosen.blend.degree)
        chosen = choose_on_line(working, plain, geometry)
    blend, kept, scaling = chosen.blend, chosen.errors.nodes, geometry.scaling
    fewest = min(math.ceil(_FEWEST_IN_TAIL / min(level, 1 - level)), len(working.Y))
    fixed = plain.replace(quantile=level, n_neighbors=fewest)
    neighborhood = _Adapted(geometry.neighborhood(fixed), blend)
    exact = FixedFit(guess.sample, fixed, Known(geometry, neighborhood))
    X = np.zeros((len(kept), geometry.n_columns))
    X[:, scaling.used] = blend.x[kept, None] * scaling.scales + scaling.origin
    values, variances = exact.estimate(Queries(X, X[:, :0]), "fit", variances=True)
    assert variances is not None
    y, x, variances = guess.sample.Y, blend.x[kept], np.nan_to_num(variances[0, 0])
    widths = neighborhood.windows(x[:, None].copy()).widths
    nodes = Nodes(
        x=x,
        values=np.clip(values[0, 0], y.min(), y.max()),
        variances=variances,
        step_variances=variances[1:] * np.minimum(3 * np.diff(x) / widths[1:], 1.4) ** 2,
        widths=widths / 2,
        gaps=np.maximum.reduceat(np.diff(blend.x), kept[:-1]),
    )
    return make_interpolant(nodes, blend.candidates.style.period, float(y.var()))


def within_range(curve: Interpolant, y: Floats) -> Interpolant:
    """The curve with its nodes held to the range of the response, as a quantile of it must be."""
    values = np.clip(curve.values, y.min(), y.max())
    is_held = np.convolve(values != curve.values, np.ones(3))[1:-1] > 0
    return curve._replace(
        values=values,
        slopes=np.where(is_held, 0.0, curve.slopes),
        variances=np.minimum(curve.variances, (np.ptp(y) / 2) ** 2),
    )


class _Adapted(Neighborhood):
    """Windows whose widths follow those of a blend, and are no narrower than the `least`."""

    def __init__(self, least: Neighborhood, blend: Blend) -> None:
        super().__init__(least.sites, least.kernel, least.width)
        self._least, self._x, self._widths = least, blend.x, blend.widths

    def windows(self, points: Floats) -> Windows:
        widths = np.interp(points[:, 0], self._x, self._widths)
        widths = np.maximum(widths, self._least.windows(points).widths)
        return Windows(points, widths, centers=points, nearest=np.zeros(len(points)))
