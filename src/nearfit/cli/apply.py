"""nearfit apply: run a saved model on new rows or images, a part at a time."""

import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.options import (
    Band,
    ImageSize,
    Jobs,
    Keep,
    Out,
    Scheduler,
    connect,
    option,
    reads_tables,
    source,
)
from nearfit.cli.smooth import Slope


@reads_tables
def apply(
    model_file: Annotated[Path, source("A model from --save or nearfit.save.", "MODEL")],
    files: Annotated[
        list[Path],
        source(
            "A table, an array, - for standard input, or any number of images and folders of them.",
            "FILE|FOLDER...",
        ),
    ],
    columns: Annotated[
        str | None,
        option(
            "The model's columns, in order. By default they are matched by name.", metavar="COLS"
        ),
    ] = None,
    band: Band = "confidence",
    slope: Slope = None,
    threshold: Annotated[
        float | None,
        option(
            "A classifier answers unknown below this score, which is about the share of known "
            "samples that it will refuse. By default 0.05; 0 always names a class.",
            metavar="SCORE",
        ),
    ] = None,
    image_size: ImageSize = None,
    keep: Keep = None,
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    *,
    reading: Any,
) -> None:
    """Predict, embed or recognise new rows or images with a saved model.

    Text and Parquet files are streamed, so they may be larger than memory.
    """
    import nearfit
    from nearfit.cli.appliers import choose_applier
    from nearfit.runtime import cluster
    from nearfit.tables.write import extend, write_table

    results.check_targets([model_file, *files], out)
    model = nearfit.load(model_file)
    model.n_jobs = jobs
    applier = choose_applier(model, band=band, slope=slope, threshold=threshold)
    parts = _read(applier, model, files, reading=reading, columns=columns, image_size=image_size)
    notes: list[str] = []

    def outputs(client: Any) -> Iterator[Any]:
        n_rows = n_empty = 0
        for table, new in cluster.stream(client, applier.results, parts, model):
            output, renamed = extend(table, new, out, keep)
            n_rows += len(table)
            n_empty += output[-len(new)].null_count
            notes[:] = [
                _describe_reading(files, table, n_rows),
                f"Added {', '.join(output.column_names[-len(new) :])}; {n_empty:,} rows with "
                "missing values got none.",
                *applier.describe(new),
                *renamed,
            ]
            yield output
            # A table and its columns refer to each other, and Python would free them too late.
            gc.collect()

    with connect(scheduler) as client:
        write_table(outputs(client), out, jobs)
    results.summarize(notes, out)


def _describe_reading(paths: list[Path], table: Any, n_rows: int) -> str:
    from nearfit.cli.samples import describe_reading

    if len(paths) == 1:
        return describe_reading(paths[0], table, n_rows)
    return f"Read {n_rows:,} images ({table.describe()})."


def _read(
    applier: Any,
    model: Any,
    paths: list[Path],
    *,
    reading: Any,
    columns: str | None,
    image_size: str | None,
) -> Iterator[tuple[Any, Any]]:
    """Each part of the input, with what the model needs of it."""
    import numpy as np

    from nearfit.cli.images import image_attributes, read_image_samples
    from nearfit.cli.samples import load_samples
    from nearfit.images.folders import is_image_source
    from nearfit.tables.read import read_parts

    attributes = image_attributes(model)
    tables = [path for path in paths if not is_image_source(path)]
    if not tables:
        if not attributes:
            raise ValueError("This model was not fitted on images. Give it a table.")
        images = read_image_samples(paths, like=attributes, n_jobs=model.n_jobs)
        yield images.table, images.X
    elif len(paths) > 1:
        raise ValueError(
            f"{tables[0]} is not an image or a folder. Give one table at a time, or only images."
        )
    elif "image_features_" in attributes:
        samples = load_samples(
            paths[0],
            reading,
            columns=columns,
            label=None,
            features=attributes["image_features_"],
            image_size=image_size,
            n_jobs=model.n_jobs,
        )
        rows = np.full((len(samples.kept), samples.X.shape[1]), np.nan)
        rows[samples.kept] = samples.X
        yield samples.table, rows
    else:
        for table in read_parts(paths[0], reading):
            yield table, applier.inputs(table, model, columns)
