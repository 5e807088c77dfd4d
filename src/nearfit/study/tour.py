"""The experiments of the guided tour."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from nearfit import datasets
from nearfit.regression.smoothing import Smooth, smooth
from nearfit.runtime.arrays import Floats
from nearfit.study.comparison import Comparison, compare
from nearfit.study.recognition import Recognition, recognize

PAPER_NEIGHBORS = {"isomap": (2, 6, 12, "auto"), "lle": (6, 8, 12, "auto")}
PAPER_SIZES = (800, 1200)


class Tour(NamedTuple):
    """Fits by their captions, comparisons and true coordinates by shape, and the digits."""

    fits: dict[str, Smooth]
    shapes: dict[str, tuple[Comparison, Floats]]
    digits: Any
    rates: Recognition

    @property
    def finding(self) -> str:
        table = self.shapes["Swiss roll"][0]
        cells = table[(table["method"] == "isomap") & (table["n_samples"] == PAPER_SIZES[0])]
        fits = 1 - cells["truth_error"]
        return (
            f"The size of a neighbourhood decides everything. On the {PAPER_SIZES[0]}-point swiss "
            f"roll, Isomap's R² runs from {fits[~cells['auto']].min():.2f} to "
            f"{fits[~cells['auto']].max():.2f} as k changes, and is "
            f"{fits[cells['auto']].iloc[0]:.3f} when nearfit chooses the graph."
        )


def run_tour() -> Tour:
    """Local regression, the four experiments of Wang, Liu and Zhang (2013), and recognition."""
    X, y = datasets.wavy_line()
    x = X[:, 0]
    automatic = smooth(x, y, kernel="gaussian")
    fits = {
        # A window with every row at equal weight is ordinary least squares.
        "Ordinary least squares": smooth(x, y, bandwidth=2 * np.ptp(x), kernel="uniform"),
        "k = 1 underfits": smooth(x, y, bandwidth=1),
        "k = 0.01 follows the ripples": smooth(x, y, bandwidth=0.01),
        "k = 0.003 overfits": smooth(x, y, bandwidth=0.003),
        f"Automatic: k = {automatic.summary()['bandwidth'][0]:.2g}": automatic,
    }
    shapes = {}
    for name, make in [("Swiss roll", datasets.swiss_roll), ("S-curve", datasets.s_curve)]:
        X, truth = make(max(PAPER_SIZES))
        shapes[name] = (
            compare(X, PAPER_NEIGHBORS, PAPER_NEIGHBORS, n_samples=PAPER_SIZES, truth=truth),
            truth,
        )
    digits = load_digits()
    return Tour(
        fits, shapes, digits, recognize(digits.data, digits.target, train_per_class=20, repeats=3)
    )
