"""nearfit recognize"""

from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.options import (
    Columns,
    ImageSize,
    Jobs,
    Out,
    Report,
    Save,
    option,
    reads_tables,
    source,
)


@reads_tables
def recognize(
    file: Annotated[
        Path,
        source(
            "A folder with a subfolder of images for each class, or a labelled table or array.",
            "FOLDER|FILE",
        ),
    ],
    train_per_class: Annotated[
        int, option("How many samples of each class to train on.", metavar="N")
    ] = 5,
    repeats: Annotated[int, option("How many seeded splits.", metavar="N")] = 10,
    seed: Annotated[int, option("The seed of the splits.", metavar="N")] = 0,
    label: Annotated[
        str | None,
        option(
            "The column of classes. By default, one called label or class, the text column, or "
            "the last.",
            "--label",
            "--labels",
            metavar="COL",
        ),
    ] = None,
    columns: Columns = None,
    image_size: ImageSize = None,
    out: Out = None,
    report: Report = None,
    save: Save = None,
    jobs: Jobs = -1,
    *,
    reading: Any,
) -> None:
    """Measure how well six methods recognise the classes.

    --save writes the locally linear classifier, trained on all the samples.
    """
    import nearfit
    from nearfit.cli.samples import load_samples

    results.check_targets([file], out, report, save)
    samples = load_samples(file, reading, columns, label, needs_label=True)
    images, labels, notes = samples.images(image_size), samples.labels, samples.notes
    table = nearfit.recognize(
        samples.X,
        labels,
        train_per_class=train_per_class,
        repeats=repeats,
        random_state=seed,
        n_jobs=jobs,
    )
    if table.n_duplicates:
        notes.append(
            f"Left out {results.count(table.n_duplicates, 'sample')} identical to another."
        )
    if report is not None:
        from nearfit.report import page, sections

        parts = [
            sections.recognition_rates(table),
            sections.mistakes(table, images, labels, samples.names),
        ]
        results.write_file(
            report, page.render_page(f"Recognition on {file.name}", table.finding, notes, parts)
        )
    if save is not None:
        model = nearfit.LocallyLinearClassifier(n_jobs=jobs).fit(samples.X, labels)
        nearfit.save(samples.describe_to(model), save)
    results.write_frame(table, out)
    results.summarize([*notes, table.finding], out, report, save)
