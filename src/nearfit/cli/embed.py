"""nearfit embed"""

from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.flags import spell
from nearfit.cli.options import (
    Columns,
    Features,
    ImageSize,
    Jobs,
    Keep,
    MetricName,
    Out,
    Pca,
    Plot,
    Report,
    Save,
    Scale,
    Scheduler,
    connect,
    number_or_word,
    option,
    reads_tables,
    source,
)


@reads_tables
def embed(
    file: Annotated[
        Path,
        source("A table, an array, a folder of images, or - for standard input.", "FILE|FOLDER"),
    ],
    method: Annotated[
        str,
        option(
            "isomap, rigid, lle, mlle, hlle or ltsa. auto keeps the most faithful map, or "
            "is isomap with --neighbors or --radius.",
            metavar="NAME",
        ),
    ] = "auto",
    neighbors: Annotated[str, option("The number of neighbours, or auto.", metavar="K")] = "auto",
    dims: Annotated[str, option("The number of axes, or auto.", metavar="D")] = "2",
    radius: Annotated[
        float | None,
        option("Join rows within this distance, in place of --neighbors.", metavar="R"),
    ] = None,
    graph: Annotated[
        str,
        option(
            "With --neighbors, repeats an automatic choice: union, mutual or pruned.",
            metavar="KIND",
        ),
    ] = "auto",
    landmarks: Annotated[
        str,
        option(
            "Fit this many rows and place the rest: a number, auto, or none for all.", metavar="N"
        ),
    ] = "auto",
    metric: MetricName = "euclidean",
    scale: Scale = None,
    pca: Pca = None,
    features: Features = None,
    columns: Columns = None,
    keep: Keep = None,
    color: Annotated[
        str | None,
        option("Colour the picture by this column, which is then no feature.", metavar="COL"),
    ] = None,
    thumbnails: Annotated[
        bool, option("Draw the rows as images on the picture.", "--thumbnails")
    ] = False,
    image_size: ImageSize = None,
    out: Out = None,
    plot: Plot = None,
    report: Report = None,
    save: Save = None,
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    *,
    reading: Any,
) -> None:
    """Map rows or images into a few dimensions, and say whether the map is faithful.

    Adds the columns dim1, dim2 and so on.
    """
    import nearfit
    from nearfit.cli.samples import load_samples, name_axes, spread
    from nearfit.maps import RowOptions, settings_for
    from nearfit.neighbors.metrics import Metric
    from nearfit.study.survey import survey
    from nearfit.tables import roles
    from nearfit.tables.write import extend, write_table

    settings = settings_for(
        method.lower(),
        n_components=number_or_word(dims),
        n_neighbors=number_or_word(neighbors),
        radius=radius,
        graph=graph,
        n_landmarks=None if landmarks.lower() == "none" else number_or_word(landmarks),
    )
    if scheduler is not None and "isomap" not in settings.methods:
        raise ValueError("--scheduler is for Isomap's paths. Leave it out for other methods.")
    results.check_targets([file], out, report, save, plot=plot)
    samples = load_samples(
        file,
        reading,
        columns=columns,
        label=color,
        features=features,
        image_size=image_size,
        n_jobs=jobs,
    )
    roles.kept_columns(samples.table, keep)
    images = samples.images(image_size) if thumbnails else None
    if thumbnails and images is None:
        raise ValueError(
            "The rows are not square images. Give their size with --image-size WIDTHxHEIGHT."
        )
    options = RowOptions(metric=Metric(metric), scale=samples.choose_scale(scale), pca=pca)
    with connect(scheduler) as client:
        found = survey(samples.X, options, settings, client=client, n_jobs=jobs)
    result, notes = found.making.map, [*samples.notes, *found.describe()]
    new = [(name, spread(values, samples.kept)) for name, values in name_axes(result.embedding)]
    output, renamed = extend(samples.table, new, out, keep)
    if plot is not None or report is not None:
        figure = _draw(result, samples, images)
    if plot is not None:
        results.write_figure(plot, figure)
    if report is not None:
        from nearfit.report import page, sections

        title, parts = f"A map of {file.name}", sections.one_map(found, figure)
        html = page.render_page(title, result.finding, list(map(spell, notes)), parts)
        results.write_file(report, html)
    if save is not None:
        nearfit.save(samples.describe_to(result), save)
    write_table([output], out, jobs)
    results.summarize([*notes, *renamed, result.finding], out, plot, report, save)


def _draw(result: Any, samples: Any, images: Any) -> Any:
    from nearfit.maps import title_of
    from nearfit.plot.embeddings import embedding_figure

    key = samples.label.name if samples.label else None
    return embedding_figure(
        result.embedding, samples.colors, title_of(result), images=images, key=key
    )
