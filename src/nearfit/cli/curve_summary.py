"""The summary of `nearfit smooth`: every choice that was made, in words that can repeat it."""

from itertools import islice

import numpy as np

from nearfit.curves.curve_set import Curve, CurveSet
from nearfit.curves.durations import describe_width
from nearfit.curves.groups import describe_key
from nearfit.regression.choice.blend import GLOBAL_SPAN
from nearfit.runtime.messages import Message, Setting
from nearfit.runtime.wording import count, list_names

_MOST_CURVES = 6


def summarize_curves(curves: CurveSet) -> list[str]:
    """What was fitted, and then a line or two for each of the first few curves."""
    schema, settings = curves.schema, curves.settings
    linear = (
        f", with {list_names([own.name for own in schema.linear])} in the local model"
        if schema.linear
        else ""
    )
    robust = ", robust" if settings.robust_iterations else ""
    predictors = list_names([axis.name for axis in schema.axes])
    origin = "as given" if settings.has_width else "chosen from the data"
    lines: list[str] = [
        f"Smoothed {list_names(schema.responses)} against {predictors}"
        f"{linear}: {settings.kernel_name} kernel{robust}, width {origin}.",
        f"Used {count(len(curves.table.Y) - curves.n_left_out, 'row')}; left out "
        f"{curves.n_left_out:,} with missing values or no weight.",
    ]
    for curve in islice(curves.curves(), _MOST_CURVES):
        lines += _describe(curves, curve)
    if (n_hidden := len(curves.regressions) * len(curves.output_names) - _MOST_CURVES) > 0:
        lines.append(f"... and {count(n_hidden, 'more curve')}.")
    return lines


def _describe(curves: CurveSet, curve: Curve) -> list[str]:
    output, description = curve.output, curve.output.description
    names = [describe_key(curve.key)] if curves.schema.by else []
    if len(curves.schema.responses) > 1:
        names.append(curves.schema.responses[output.response])
    if output.level is not None:
        names.append(f"quantile {output.level:g}")
    prefix = "".join(f"{name}: " for name in names)
    kind = description.width_kind.removeprefix("n_")
    width = f"{kind} {describe_width(curves.width_of(description))}"
    if description.scores is not None and description.scores.chosen == GLOBAL_SPAN:
        width += " (the widest: no bend was clearly better)"
    typically = "adapting along x, typically " if description.is_adaptive else ""
    is_least_squares = output.family.name == "gaussian" and output.level is None
    scale = f", residual standard error {output.residual_scale:.4g}" if is_least_squares else ""
    lines = [
        f"{prefix}{typically}{width} and degree {description.degree}, "
        f"{output.degrees_of_freedom:.1f} degrees of freedom{scale}."
    ]
    return lines + [Message(prefix, note) for note in _notes(curves, curve)]


def _notes(curves: CurveSet, curve: Curve) -> list[str]:
    output, description, notes = curve.output, curve.output.description, list[str]()
    if output.family.name != "gaussian":
        override = Message("; ", Setting("family", "gaussian"), " would use least squares")
        notes.append(
            Message(
                f"The family is {output.family.name}",
                override if curves.settings.family == "auto" else "",
                ".",
            )
        )
    if (noise := output.describe_noise()) != "constant":
        notes.append(
            Message(
                f"The noise is {noise}, and the band allows for that; ",
                Setting("noise", "constant"),
                " would not.",
            )
        )
    if left_out := curves.left_out(description):
        notes.append(f"Left out {list_names(left_out)}, which added nothing to the fit.")
    widths = description.relative_widths
    if widths is not None and np.isfinite(widths).sum() > 1:
        pairs = zip(curves.schema.axes, widths, strict=True)
        listed = ", ".join(f"{axis.name} {width:.2g}" for axis, width in pairs if width < np.inf)
        notes.append(f"Relative widths, in each column's standard deviations: {listed}.")
    if description.missed_cycle is not None:
        notes.append(
            Message(
                f"A cycle of about {curves.describe_cycle(description)} is left in the "
                "residuals. Give it as ",
                Setting("period"),
                " to see its shape.",
            )
        )
    return notes
