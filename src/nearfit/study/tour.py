"""The experiments of the guided tour that `nearfit demo` writes."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits

import nearfit
from nearfit import datasets
from nearfit.maps import Map, embed
from nearfit.runtime.arrays import Floats
from nearfit.study.comparison import Comparison, compare
from nearfit.study.recognition import Recognition, recognize

PAPER_NEIGHBORS = {"isomap": (2, 6, 12, "auto"), "lle": (6, 8, 12, "auto")}
PAPER_SIZES = (800, 1200)
CURVE_SAMPLES = 40


class Curve(NamedTuple):
    """The default fit to noisy rows whose true curve is known."""

    fit: Any
    x: Floats
    truth: Floats
    coverage: float
    """The share of the rows at which the band holds the true curve, over `CURVE_SAMPLES` fits."""


class Shape(NamedTuple):
    """Generated rows, their true coordinates, and the methods compared on them."""

    X: Floats
    truth: Floats
    table: Comparison


class Tour(NamedTuple):
    """The results, in the order in which the report shows them."""

    curve: Curve
    sheet: Shape
    sheet_map: Map
    digits: Any
    digits_map: Map
    rates: Recognition
    widths: dict[str, Any]
    """Textbook fits, by their captions."""
    paper: dict[str, Shape]

    @property
    def finding(self) -> str:
        return (
            "nearfit learns from each row's neighbours. With default settings, it draws a curve "
            "whose band allows for uneven noise, unrolls a sheet, says when a map cannot be "
            "trusted, and recognises images."
        )


def run_tour() -> Tour:
    """Run every experiment, on generated data and scikit-learn's bundled digits."""
    X, truth = datasets.swiss_roll(1500, hole=True)
    digits = load_digits()
    return Tour(
        curve=_fit_curve(),
        sheet=Shape(X, truth, compare(X, ["rigid", "isomap", "lle"], "auto", truth=truth)),
        sheet_map=embed(X),
        digits=digits,
        digits_map=embed(digits.data),
        rates=recognize(digits.data, digits.target, train_per_class=20, repeats=3),
        widths=_fit_widths(),
        paper={
            "Swiss roll": _repeat_paper(*datasets.swiss_roll(max(PAPER_SIZES))),
            "S-curve": _repeat_paper(*datasets.s_curve(max(PAPER_SIZES))),
        },
    )


def _fit_curve() -> Curve:
    """A narrow peak on a slow wave, under noise that grows along x."""
    random = np.random.default_rng(0)
    x = np.sort(random.random(300))
    truth = np.sin(4 * x) + 1.5 * np.exp(-((x - 0.3) ** 2) / 0.003)
    samples = truth + (0.1 + 0.5 * x**2) * random.normal(size=(CURVE_SAMPLES, len(x)))
    fits = [nearfit.smooth(x, y) for y in samples]
    coverage = np.mean([(fit.lower <= truth) & (truth <= fit.upper) for fit in fits])
    return Curve(fits[0], x, truth, float(coverage))


def _fit_widths() -> dict[str, Any]:
    X, y = datasets.wavy_line()
    x = X[:, 0]
    return {
        # A window this wide gives every row the same weight.
        "Ordinary least squares": nearfit.smooth(x, y, bandwidth=1e4),
        "k = 1 underfits": nearfit.smooth(x, y, bandwidth=1),
        "k = 0.01 follows the ripples": nearfit.smooth(x, y, bandwidth=0.01),
        "k = 0.003 overfits": nearfit.smooth(x, y, bandwidth=0.003),
        "With no k, nearfit chooses": nearfit.smooth(x, y),
    }


def _repeat_paper(X: Floats, truth: Floats) -> Shape:
    """The experiments of Wang, Liu and Zhang (2013) on one shape, with rigid unfolding added."""
    methods = [*PAPER_NEIGHBORS, "rigid"]
    return Shape(X, truth, compare(X, methods, PAPER_NEIGHBORS, n_samples=PAPER_SIZES, truth=truth))
