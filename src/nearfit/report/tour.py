"""The guided tour's report."""

from functools import partial
from typing import Any

from nearfit import plot
from nearfit.report import sections
from nearfit.report.page import Section, draw, render_page
from nearfit.study.tour import Tour


def render_tour(tour: Tour) -> dict[str, bytes]:
    """The report and a picture of each method, by file name."""
    parts = [regression := _regression(tour)]
    for name, (table, truth) in tour.shapes.items():
        parts += sections.map_grids(table, truth[:, 0], f"2. {name}")
        parts += sections.comparison_tables(table, f"2. {name}: ")
    parts[1] = Section(
        parts[1].title,
        "The experiments of Wang, Liu and Zhang (2013). Colour runs along the sheet, so a good map "
        "is a smooth band. Too small a k breaks the graph into pieces, and too large a k joins the "
        "sheets. Under each map is the R² of the true coordinate that it explains worst.",
        strips=parts[1].strips,
    )
    digits = tour.digits
    names = [f"digit no. {i + 1}" for i in range(len(digits.target))]
    parts.append(sections.recognition_rates(tour.rates, "3. Recognising handwritten digits"))
    parts.append(sections.mistakes(tour.rates, digits.images, digits.target, names))
    notes = [
        tour.rates.finding,
        "The digits are scikit-learn's copy of the UCI set by Alpaydin and Kaynak.",
    ]
    pictures = {
        "lwlr": regression.pictures[-2],
        "isomap": parts[2].strips[0][-1],
        "lle": parts[2].strips[1][-1],
    }
    page = render_page("A tour of nearfit", tour.finding, notes, parts)
    return {"report.html": page} | {
        f"{name}.png": picture.png or b"" for name, picture in pictures.items()
    }


def _regression(tour: Tour) -> Section:
    def paint(fit: Any, ax: Any) -> None:
        plot.smooth(fit, ax).set_ylim(fit.Y.min() - 0.15, fit.Y.max() + 0.15)

    weights = draw(
        partial(plot.kernel_weights, 0.5, [0.5, 0.1, 0.01]), "The weights around x = 0.5", 3, 4.2
    )
    fits = [draw(partial(paint, fit), caption, 3, 4.2) for caption, fit in tour.fits.items()]
    scores = draw(
        partial(plot.score_curve, list(tour.fits.values())[-1]),
        "How the automatic k was chosen",
        3,
        4.2,
    )
    return Section(
        "1. Locally weighted regression",
        "At each x, a line is fitted to the points, weighted by exp(−d² / 2k²) at distance d. "
        "The shading is the 95% confidence band.",
        [weights, *fits, scores],
    )
