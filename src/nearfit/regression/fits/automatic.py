"""The recipe for one response when no width is given: family, columns, and then the fit."""

import math
from dataclasses import replace

import numpy as np

from nearfit.regression.choice.blend import GLOBAL_SPAN
from nearfit.regression.choice.columns import MOST_COLUMNS, choose_columns, informative_columns
from nearfit.regression.choice.quantiles import Guess
from nearfit.regression.choice.scoring import Scorer, in_order_of_value
from nearfit.regression.choice.width import ChosenWidth, choose_width
from nearfit.regression.engines.basis import check_terms
from nearfit.regression.fits.base import Fit, Sample, ScoreCurve
from nearfit.regression.fits.curve import CurveFit, fit_curve
from nearfit.regression.fits.fixed import FixedFit, Known, is_plain
from nearfit.regression.fits.interpolant import add_curves
from nearfit.regression.fits.no_intercept import ConstantColumnFit, constant_columns
from nearfit.regression.fits.quantile_curve import fit_quantile_curve, within_range
from nearfit.regression.fits.surface import SurfaceFit
from nearfit.regression.models import robust
from nearfit.regression.models.polynomial import exact_degree
from nearfit.regression.neighborhoods.geometry import Geometry, Layout, spreads
from nearfit.regression.settings import Settings
from nearfit.runtime.arrays import Floats, evenly_spaced
from nearfit.runtime.checks import is_auto

# About this many pairs of query and row score each width, or half where each costs more.
_PAIRS_PER_SCORE, _FEWEST_SCORED = 12_000_000, 2400
_MOST_QUADRATIC_AXES = 4
# Whole numbers that never fall to this many are prices or the like, and not counts near zero.
_FEW = 10
_FIRST_SPAN, _WIDENING_BY_DEGREE = 0.25, 2.5
_ROWS_CHECKED_FOR_SIGN = 2000


def fit_automatically(sample: Sample, settings: Settings) -> list[Fit]:
    """A fit of the sample's one response, or one for each quantile level."""
    if settings.levels:
        return _fit_quantiles(sample, settings.replace(family="gaussian"))
    if settings.family != "auto":
        return [_fit(sample, settings)]
    y = sample.Y[:, 0]
    may_be_counts = settings.may_have_family and 0 <= y.min() <= _FEW
    are_counts = may_be_counts and y.min() < y.max() and np.array_equal(y, np.rint(y))
    if (are_counts and y.max() == 1) or (may_be_counts and _are_proportions(sample)):
        return [_fit(sample, settings.replace(family="binomial"))]
    fit = _fit(sample, settings.replace(family="gaussian"))
    if are_counts and _goes_below_zero(fit, sample):
        fit = _fit(sample, settings.replace(family="poisson"))
    return [fit]


def _are_proportions(sample: Sample) -> bool:
    """Whether the weights are whole numbers of trials, and y the share of each that succeeded."""
    y, trials = sample.Y[:, 0], sample.weights
    if trials is None or not y.min() < y.max() <= 1:
        return False
    counts = np.array([trials, y * trials])
    return bool(np.abs(counts - np.rint(counts)).max() < 1e-9)


def _goes_below_zero(fit: Fit, sample: Sample) -> bool:
    """Whether a least-squares fit or its 95% band does, by more than rounding."""
    X = sample.predictors.X
    order = np.argsort(X[:, 0], kind="stable")
    rows = np.concatenate(
        [order[evenly_spaced(len(X), _ROWS_CHECKED_FOR_SIGN)], X.argmin(0), X.argmax(0)]
    )
    values, variances = fit.estimate(sample.predictors.take(rows), "fit", variances=True)
    assert variances is not None
    return bool(np.min(values - 2 * np.sqrt(np.nan_to_num(variances))) < -1e-9 * sample.Y.max())


def _fit(sample: Sample, settings: Settings, guess: Guess | None = None) -> Fit:
    """A quantile fit chooses its windows for the working response of its `guess`."""
    X, linear = sample.predictors
    is_centered = settings.fit_intercept or constant_columns(X) is not None
    geometry = Geometry(X, settings, Layout(is_centered=is_centered))
    check_terms(geometry.n_axes, settings.fixed_degree)
    if (fit := _fit_exact_polynomial(sample, settings, geometry)) is not None:
        return fit
    cleaned = _without_outliers(sample, settings, geometry) if settings.robust_iterations else None
    working = None if guess is None else guess.working_response(settings.levels[0])
    guide = next(y for y in (working, cleaned, sample.Y[:, 0]) if y is not None)
    plain = settings.replace(quantile=None, robust_iterations=0, tol=0.0)
    ordered, start = None, _FIRST_SPAN
    if _has_column_choice(settings, geometry, linear):
        stretches = (
            informative_columns(X)
            if settings.period is None
            else np.where(np.ptp(X, axis=0) > 0, 1.0, np.inf)
        )
        units = spreads(X, geometry.periods) * stretches
        if np.isfinite(stretches).sum() > 1:
            ordered = in_order_of_value(sample.with_response(guide))
            units, span, n_rows = choose_columns(ordered, plain, stretches)
            start = span * (n_rows / len(X)) ** 0.5
        geometry = Geometry(X, settings, Layout(units))
    if geometry.n_axes == 1 and settings.fit_intercept and linear.shape[1] == 0:
        if guess is None:
            return fit_curve(sample, settings, geometry, cleaned)
        return fit_quantile_curve(guess, settings, geometry)
    ordered = ordered or in_order_of_value(sample.with_response(guide))
    return _fit_surface(
        sample, settings, geometry, _choose_surface(ordered, plain, geometry, start)
    )


def _has_column_choice(settings: Settings, geometry: Geometry, linear: Floats) -> bool:
    """Coordinates on a map, and columns that are not to be scaled, keep one width."""
    is_free = settings.scale and settings.fit_intercept and not geometry.is_globe
    return is_free and linear.shape[1] == 0 and 1 < geometry.n_axes <= MOST_COLUMNS


def _choose_surface(
    ordered: Sample, settings: Settings, like: Geometry, start: float
) -> ChosenWidth:
    """The best width of the best degree."""
    n_rows = len(ordered.Y)
    n_scored = max(_PAIRS_PER_SCORE // n_rows, _FEWEST_SCORED)
    scorer = Scorer(ordered, settings, n_scored if is_plain(settings, ordered) else n_scored // 2)
    geometry = Geometry(ordered.predictors.X, settings, like.layout)
    degrees = [settings.fixed_degree]
    if is_auto(settings.degree) and ordered.predictors.linear.shape[1]:
        degrees, start = [0, 1], min(start, 150 / n_rows)
    elif (
        is_auto(settings.degree)
        and settings.fit_intercept
        and geometry.n_axes <= _MOST_QUADRATIC_AXES
    ):
        degrees = [1, 2]
    found: list[ChosenWidth] = []
    for degree in degrees:
        rival = found[-1].score if found else math.inf
        found.append(choose_width(scorer, settings.replace(degree=degree), geometry, start, rival))
        start = _WIDENING_BY_DEGREE * found[-1].span
    # A higher degree must earn its place, as a bend must.
    return min(
        found, key=lambda width: width.score + 2 * width.settings.degree / scorer.n_independent
    )


def _fit_surface(sample: Sample, settings: Settings, geometry: Geometry, width: ChosenWidth) -> Fit:
    chosen = settings.replace(
        span=width.settings.span, bandwidth=width.settings.bandwidth, degree=width.settings.degree
    )
    X = sample.predictors.X
    kind = (
        ConstantColumnFit
        if geometry.layout.is_centered and not settings.fit_intercept
        else FixedFit
    )
    # A bandwidth scales the columns itself, and a saved model is rebuilt from it.
    fixed = kind(
        sample,
        chosen,
        Known(geometry if chosen.bandwidth is None else Geometry(X, chosen, geometry.layout)),
    )
    relative = None
    if geometry.layout.units is not None:
        relative = geometry.layout.units / spreads(X, geometry.periods)
    fixed.description = fixed.description._replace(scores=width.scores, relative_widths=relative)
    return SurfaceFit(fixed) if settings.fit_intercept else fixed


def _fit_exact_polynomial(sample: Sample, settings: Settings, geometry: Geometry) -> Fit | None:
    """The global polynomial, if it leaves nothing to smooth. It alone is extended without limit."""
    has_one_site = len(geometry.sites.own_points) == 1
    if not settings.fit_intercept or (sample.predictors.linear.shape[1] and not has_one_site):
        return None
    degree = 0 if has_one_site else None
    if settings.family == "gaussian" and not has_one_site:
        is_flat = geometry.periods is None and not geometry.is_globe
        highest = 3 if is_auto(settings.degree) else settings.degree
        degree = exact_degree(geometry.sites, sample.Y[:, 0], highest if is_flat else 0)
    if degree is None:
        return None
    span = GLOBAL_SPAN if geometry.periods is None else 1.0
    fit = FixedFit(
        sample, settings.replace(span=span, degree=degree, kernel="tricube"), Known(geometry)
    )
    scores = ScoreCurve("span", np.array([span]), np.zeros(1), span)
    fit.description = fit.description._replace(scores=scores)
    return fit


def _without_outliers(sample: Sample, settings: Settings, geometry: Geometry) -> Floats:
    """Replace gross outliers by a narrow robust fit. Left in, they would favour a wide window."""
    n_sites, y = len(geometry.sites.own_points), sample.Y[:, 0]
    n_terms = (1 + geometry.n_axes) * (1 + sample.predictors.linear.shape[1])
    span = min(1.0, max(10 * n_terms, math.sqrt(n_sites)) / n_sites)
    pilot = FixedFit(
        sample, settings.replace(span=span, degree=1, kernel="tricube"), Known(geometry)
    )
    fitted = pilot.estimate(None, "fit", variances=False).values[0, 0]
    sizes = np.abs(y - fitted)
    return np.where(sizes > robust.cutoff(sizes, robust.level_of(y).min_scale), fitted, y)


def _fit_quantiles(sample: Sample, settings: Settings) -> list[Fit]:
    """A fit for each level. Curves are fitted as distances from the one that is known best.

    Quantile curves share most of their shape, and under skewed noise one of them shows it far more
    sharply than the rest. The distances from that anchor are smoother, so their windows are wider.
    """
    center = _fit(sample, settings.replace(quantile=None, noise="auto", robust_iterations=2))
    guess = Guess.of(center, sample)

    def fit_level(level: float, start: Guess = guess) -> Fit:
        return _fit(start.sample, settings.replace(quantile=level), start)

    anchor = fit_level(guess.sharpest_level()) if isinstance(center, CurveFit) else None
    if not isinstance(anchor, CurveFit):
        return [fit_level(level) for level in settings.levels]
    shifted = guess.less(anchor.estimate(None, "fit", variances=False).values[0, 0])

    def fit_from_anchor(level: float) -> Fit:
        distance = fit_level(level, shifted)
        if isinstance(distance, CurveFit) and distance.scaling.used == anchor.scaling.used:
            uncorrected = max(1 - distance.leverages.sum() / anchor.leverages.sum(), 0.0)
            curve = add_curves(anchor.curve, distance.curve, uncorrected)
            # The sum has the detail of the finer of the two, which therefore describes it.
            finer = anchor if uncorrected > 0 else distance
            return replace(finer, sample=sample, curve=curve, level=level)
        return fit_level(level)

    fits = [
        anchor if level == anchor.level else fit_from_anchor(level) for level in settings.levels
    ]
    return [
        replace(fit, curve=within_range(fit.curve, sample.Y)) if isinstance(fit, CurveFit) else fit
        for fit in fits
    ]
