"""The sections of a report that show what `recognize` measured."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from nearfit import plot
from nearfit.report.page import Section, draw, thumbnail
from nearfit.runtime.wording import count
from nearfit.study.recognition import TITLES, Recognition


def recognition_rates(table: Recognition, title: str = "Recognition rates") -> Section:
    """The rates, and their curves."""
    shown = table.assign(method=table["method"].map(TITLES)).dropna(axis="columns", how="all")
    return Section(
        title,
        "Every method saw the same splits, and its gain is its accuracy less that of raw features. "
        "The settings in the table were fixed beforehand. The curves try other settings on the "
        "test samples, so their peaks overstate what a method would do on new ones.",
        [
            draw(partial(plot.accuracy, table), "Mean and standard deviation over the splits"),
            draw(partial(plot.accuracy_curves, table, "n_components"), "By dimension"),
            draw(partial(plot.accuracy_curves, table, "n_neighbors"), "By number of neighbours"),
        ],
        table=shown,
    )


def mistakes(
    table: Recognition,
    images: Any,
    labels: Sequence[Any],
    names: Sequence[str],
    *,
    most: int = 24,
) -> Section:
    """The classifier's mistakes beside training samples: as pictures if there are `images`."""
    title, shown = "Mistakes", table.mistakes[:most]
    if not shown:
        return Section(title, "The locally linear classifier made no mistakes on the first split.")
    n_mistakes = count(len(table.mistakes), "mistake")
    text = f"The locally linear classifier made {n_mistakes} on the first split"
    if len(shown) < len(table.mistakes):
        text += f", and these are the first {len(shown)}"
    text += (
        ". Beside each are the nearest training samples of the class that it chose, and of the "
        "right one."
    )
    if images is None:
        rows = [
            {
                "sample": names[mistake.row],
                "class": labels[mistake.row],
                "taken for": labels[mistake.nearest_predicted],
                "nearest of that class": names[mistake.nearest_predicted],
                "nearest of its own": names[mistake.nearest_true],
            }
            for mistake in shown
        ]
        return Section(title, text, table=pd.DataFrame(rows))
    limits = (images.min(), images.max())
    strips = [
        [
            thumbnail(images[row], limits, f"{role} {labels[row]}", names[row])
            for role, row in zip(("Sample:", "Chosen:", "Right:"), mistake, strict=True)
        ]
        for mistake in shown
    ]
    return Section(title, text, strips=strips, has_thumbnails=True)
