"""nearfit smooth: fit a curve or a surface to a table."""

from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.options import (
    Band,
    Jobs,
    Keep,
    Out,
    Plot,
    Save,
    number_or_word,
    option,
    reads_tables,
    source,
)
from nearfit.runtime.messages import InputError, Setting

_MOST_GRID_POINTS = 10_000_000

Slope = Annotated[
    str | None,
    option("Add slopes and their errors; along dates, per day or per UNIT.", metavar="[UNIT]"),
]


@reads_tables
def smooth(
    file: Annotated[Path, source("A table, or - for standard input.", "FILE")],
    x: Annotated[
        str | None,
        option(
            "The predictors, by name or number. By default, a date, or the other measurements.",
            metavar="COLS",
        ),
    ] = None,
    y: Annotated[
        str | None, option("The responses. By default, the last measurement.", metavar="COLS")
    ] = None,
    bandwidth: Annotated[
        str | None,
        option(
            "The width in x's units: one, one for each predictor, or a duration such as 30d.",
            metavar="K",
        ),
    ] = None,
    span: Annotated[
        float | None, option("The width as a share of the rows.", metavar="SHARE")
    ] = None,
    neighbors: Annotated[int | None, option("The width as a number of rows.", metavar="N")] = None,
    kernel: Annotated[
        str,
        option("gaussian, tricube, epanechnikov, biweight, triangular or uniform.", metavar="NAME"),
    ] = "auto",
    degree: Annotated[
        str, option("The local polynomial's degree: 1 with a given width.", metavar="0-3")
    ] = "auto",
    family: Annotated[str, option("gaussian, binomial or poisson.", metavar="NAME")] = "auto",
    noise: Annotated[
        str, option("constant takes the noise as even and independent.", metavar="auto|constant")
    ] = "auto",
    quantile: Annotated[
        str | None, option("Fit these quantiles, such as 0.05,0.5,0.95.", metavar="LEVELS")
    ] = None,
    period: Annotated[
        str | None,
        option(
            "x wraps round after this, such as 24 or '1 year'; none for an x that does not.",
            metavar="LENGTHS",
        ),
    ] = None,
    linear: Annotated[
        str | None,
        option("Columns with local coefficients, which set no distances.", metavar="COLS"),
    ] = None,
    metric: Annotated[
        str, option("haversine takes x as latitude,longitude, and widths in km.", metavar="NAME")
    ] = "euclidean",
    robust: Annotated[int, option("Weight outliers down, in 3 rounds or in N.", metavar="[N]")] = 0,
    weights: Annotated[
        str | None, option("A column of precisions, trials or exposures.", metavar="COL")
    ] = None,
    by: Annotated[
        str | None, option("Fit a curve for each value of these columns.", metavar="COLS")
    ] = None,
    level: Annotated[float, option("The level of the band.", metavar="SHARE")] = 0.95,
    band: Band = "confidence",
    slope: Slope = None,
    at: Annotated[
        Path | None, option("Give the fit at the rows of this table.", metavar="FILE")
    ] = None,
    grid: Annotated[
        int | None, option("Give the fit at N even steps along each predictor.", metavar="N")
    ] = None,
    intercept: Annotated[bool, option("Whether the polynomial has a constant term.")] = True,
    scale: Annotated[bool, option("Whether to standardise several predictors.")] = True,
    tol: Annotated[
        float,
        option(
            "Allow an error of this share of y's standard deviation, for speed.", metavar="SHARE"
        ),
    ] = 0.0,
    keep: Keep = None,
    out: Out = None,
    plot: Plot = None,
    save: Save = None,
    jobs: Jobs = -1,
    *,
    reading: Any,
) -> None:
    """Fit a smooth curve or surface, with a band.

    Adds the columns fitted, lower and upper. With no width given, everything is chosen from the
    data, and the summary says what was.
    """
    import pandas as pd

    import nearfit
    from nearfit.cli.curve_summary import summarize_curves
    from nearfit.cli.regressions import (
        Wanted,
        as_frame,
        curve_columns,
        labels_or_values,
        read_points,
    )
    from nearfit.cli.samples import describe_reading
    from nearfit.curves.result import curves_of
    from nearfit.tables import roles
    from nearfit.tables.column import Column
    from nearfit.tables.read import read_table
    from nearfit.tables.write import extend, write_table

    if at is not None and grid is not None:
        raise InputError(
            Setting("at"),
            " and ",
            Setting("grid"),
            " each say where to give the fit. Use one of them.",
        )
    results.check_targets([file, at], out, save, plot=plot)
    table = read_table(file, reading)
    weight = table.column(weights) if weights else None
    groups, terms = (table.pick(names) if names else [] for names in (by, linear))
    predictors, responses, column_notes = roles.curve_columns(
        table, x, y, [weight, *groups, *terms]
    )
    if at is None and grid is None:
        roles.kept_columns(table, keep)
    fit = nearfit.smooth(
        as_frame(predictors, _predictor_values),
        as_frame(responses, Column.numbers),
        weights=weight and pd.Series(weight.numbers(), name=weight.name),
        by={group.name: pd.Series(group.labels(), dtype=object) for group in groups} or None,
        linear=as_frame(terms, labels_or_values) if terms else None,
        level=level,
        n_jobs=jobs,
        bandwidth=_parse_list(bandwidth),
        span=span,
        n_neighbors=neighbors,
        kernel=kernel,
        degree=number_or_word(degree),
        family=family,
        noise=noise,
        quantile=_parse_list(quantile),
        period=_parse_list(period),
        metric=metric,
        robust_iterations=robust,
        fit_intercept=intercept,
        scale=scale,
        tol=tol,
    )
    curves, wanted = curves_of(fit), Wanted(band, slope)
    notes = [describe_reading(file, table), *column_notes, *summarize_curves(curves)]
    if slope is not None and any(axis.is_time for axis in curves.schema.axes):
        notes.append(f"Slopes along time are per {slope}.")
    points = None
    if at is not None:
        table = read_table(at, table.options_for_others())
        points = read_points(table, curves)
    elif grid is not None:
        table, points = _grid(curves, grid)
    output, renamed = extend(table, curve_columns(curves, points, wanted), out, keep)
    if plot is not None:
        results.write_figure(plot, _draw(fit, band))
    if save is not None:
        nearfit.save(fit, save)
    write_table([output], out, jobs)
    results.summarize(notes + renamed, out, plot, save)


def _predictor_values(column: Any) -> Any:
    from nearfit.regression.inputs import text_predictor

    if column.kind == "text" and not column.has_some_numbers and not column.is_yes_no:
        raise text_predictor(column.name)
    return column.values()


def _parse_list(text: str | None) -> Any:
    """One value or a list of them: numbers, durations, or none."""
    if text is None:
        return None
    values = [number_or_word(part, float) for part in text.split(",")]
    values = [None if str(value).lower() in ("none", "") else value for value in values]
    return values[0] if len(values) == 1 else values


def _grid(curves: Any, size: int) -> tuple[Any, Any]:
    """Even steps across each group: as a table to write, and as points to fit."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from nearfit.curves.table import Points
    from nearfit.tables.options import ReadOptions
    from nearfit.tables.table import Table, numbered_rows

    n_each = size ** len(curves.not_constant)
    if size < 1 or n_each * len(curves.regressions) > _MOST_GRID_POINTS:
        raise InputError(
            Setting("grid"),
            f" must be at least 1, and give at most {_MOST_GRID_POINTS:,} points in all.",
        )
    grids = [curves.grid(size, key, curves.not_constant) for key in curves.regressions]
    points = Points(
        X=np.vstack([grid.X for grid in grids]),
        linear=np.vstack([grid.linear for grid in grids]),
        groups={key: np.arange(n_each) + i * n_each for i, key in enumerate(curves.regressions)},
    )
    names, columns = zip(*curves.frame_of(points), strict=True)
    cells = [pa.array(pd.Series(column)) for column in columns]
    return Table(list(names), cells, numbered_rows(len(points.X)), ReadOptions(), []), points


def _draw(fit: Any, band: str) -> Any:
    """The fit, with its residuals and the scores of the widths beside it; or its coefficients."""
    from matplotlib.figure import Figure

    from nearfit import plot
    from nearfit.curves.result import curves_of
    from nearfit.plot.curves import Look, use_own_colors
    from nearfit.plot.fits import coefficient_panels

    curves, figure = curves_of(fit), Figure((11, 5), layout="constrained")
    if curves.schema.linear:
        coefficient_panels(fit, figure, Look())
        return figure
    lower = "residuals" if curves.settings.has_width else "scores"
    axes = figure.subplot_mosaic([["fit", "residuals"], ["fit", lower]], width_ratios=[2.2, 1])
    use_own_colors(axes["fit"], len(curves.regressions) * len(curves.schema.responses))
    plot.smooth(fit, axes["fit"], kind=band)
    plot.residuals(fit, axes["residuals"])
    if axes["fit"].get_xscale() == "log":
        axes["residuals"].set_xscale("log")
    if "scores" in axes:
        plot.score_curve(fit, axes["scores"])
    return figure
