"""The guided tour's report."""

from dataclasses import replace
from functools import partial
from typing import Any

from nearfit import plot
from nearfit.maps import title_of
from nearfit.plot.style import COLORS
from nearfit.report import sections
from nearfit.report.page import Picture, Section, draw, render_page
from nearfit.report.recognition import mistakes, recognition_rates
from nearfit.study import ranking
from nearfit.study.tour import CURVE_SAMPLES, Shape, Tour

_WIDTH, _HEIGHT = 4.2, 3.0


def render_tour(tour: Tour) -> dict[str, bytes]:
    """The report and a picture of each method, by file name."""
    curve, sheet_maps = _curve(tour), _sheet_maps(tour.sheet)
    chapters = [
        [curve],
        [_sheet(tour, sheet_maps)],
        [_unfaithful_map(tour)],
        _recognition(tour),
        [_widths(tour)],
        _paper(tour),
    ]
    parts = []
    for number, (first, *others) in enumerate(chapters, start=1):
        parts.append(replace(first, title=f"{number}. {first.title}"))
        parts += [replace(section, is_subsection=True) for section in others]
    notes = ["The digits are scikit-learn's copy of the UCI set by Alpaydin and Kaynak."]
    pictures = {"lwlr": curve.pictures[0], **sheet_maps}
    files = {f"{name}.png": picture.png or b"" for name, picture in pictures.items()}
    return {"report.html": render_page("A tour of nearfit", tour.finding, notes, parts), **files}


def _curve(tour: Tour) -> Section:
    curve = tour.curve

    def paint(ax: Any) -> None:
        curve.fit.plot(ax)
        ax.plot(curve.x, curve.truth, color=COLORS[2], linestyle="--", linewidth=1.2)

    return Section(
        "A curve, with a band that allows for the noise",
        "nearfit.smooth(x, y) chooses everything. It narrows its window at the peak, and widens "
        "its 95% band where the noise grows. "
        f"Over {CURVE_SAMPLES} samples like this one, the band held the true curve at "
        f"{curve.coverage:.0%} of the rows.",
        [draw(paint, "The default fit and its band. The true curve is dashed.", 4, 7.5)],
    )


def _sheet_maps(sheet: Shape) -> dict[str, Picture]:
    """A picture for each method but PCA."""
    pictures = {}
    for i, row in sheet.table[sheet.table["method"] != "pca"].iterrows():
        paint = partial(plot.embedding, sheet.table.embeddings[i], sheet.truth[:, 0], key=None)
        picture = draw(paint, ranking.title_of(row["method"]), _HEIGHT, _WIDTH)
        verdict = "faithful" if row["is_faithful"] else "not faithful"
        pictures[row["method"]] = picture._replace(
            detail=f"R² {1 - row['truth_error']:.3f}, {verdict}"
        )
    return pictures


def _sheet(tour: Tour, maps: dict[str, Picture]) -> Section:
    sheet, color = tour.sheet, tour.sheet.truth[:, 0]

    def paint_roll(ax: Any) -> None:
        plot.embedding(sheet.X[:, [0, 2]] + 0.3 * sheet.X[:, [1]], color, ax, key=None)
        ax.set_axis_off()

    def paint_truth(ax: Any) -> None:
        plot.embedding(sheet.truth, color, ax, key=None).set(xlabel="length", ylabel="height")

    chosen = ranking.title_of(tour.sheet_map.method).lower()
    return Section(
        "A map that keeps the shape of the data",
        f"These rows lie on a rolled-up sheet with a hole. nearfit.embed(X) chooses {chosen} for "
        "them. Isomap's paths must go around the hole, which swells, and standard LLE changes the "
        "sheet's proportions. Under each map, R² says how well it recovers the true length or "
        "height, whichever is worse.",
        [
            draw(paint_roll, "The rows, in three dimensions", _HEIGHT, _WIDTH),
            draw(paint_truth, "The true sheet", _HEIGHT, _WIDTH),
            *maps.values(),
        ],
    )


def _unfaithful_map(tour: Tour) -> Section:
    result = tour.digits_map
    paint = partial(plot.embedding, result.embedding, tour.digits.target, key="digit")
    return Section(
        "A map that cannot be trusted says so",
        "Handwritten digits vary in more ways than two axes can show. Every map comes with a "
        f"finding, and this one reads: “{result.finding}”",
        [draw(paint, title_of(result), 4.5, 6.5)],
    )


def _recognition(tour: Tour) -> list[Section]:
    digits = tour.digits
    names = [f"digit no. {i + 1}" for i in range(len(digits.target))]
    rates = recognition_rates(tour.rates, "Recognising handwritten digits")
    return [
        replace(rates, text=f"{tour.rates.finding} {rates.text}"),
        mistakes(tour.rates, digits.images, digits.target, names, most=6),
    ]


def _widths(tour: Tour) -> Section:
    def paint(fit: Any, ax: Any) -> None:
        fit.plot(ax).set_ylim(2.8, 4.9)

    weights = partial(plot.kernel_weights, 0.5, [0.5, 0.1, 0.01])
    return Section(
        "What the width of a local regression does",
        "The textbook method fits a line at each x. A point at distance d has the weight "
        "exp(−d² / 2k²), so k is the width. The shading is the 95% confidence band.",
        [
            draw(weights, "The weights around x = 0.5", _HEIGHT, _WIDTH),
            *(
                draw(partial(paint, fit), name, _HEIGHT, _WIDTH)
                for name, fit in tour.widths.items()
            ),
        ],
    )


def _paper(tour: Tour) -> list[Section]:
    parts = [
        Section(
            "What the number of neighbours does to a map",
            "These are the four experiments of Wang, Liu and Zhang (2013), with rigid unfolding "
            "and PCA beside their two methods. Colour runs along the sheet, so a good map is a "
            "smooth band. Too small a k breaks the graph into pieces, and too large a k joins the "
            "turns of the roll. Under each map is its R².",
        )
    ]
    for name, shape in tour.paper.items():
        for size in shape.table.rows:
            strips = sections.map_strips(shape.table, size, shape.truth[:, 0])
            parts.append(Section(f"{name}, {size:,} rows", strips=strips))
    return parts
