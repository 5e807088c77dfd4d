"""nearfit recognize: measure recognition rates, and save a classifier for `nearfit apply`."""

from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.flags import spell
from nearfit.cli.options import (
    Columns,
    Features,
    ImageSize,
    Jobs,
    Out,
    Report,
    Save,
    option,
    reads_tables,
    source,
)
from nearfit.runtime.wording import count


@reads_tables
def recognize(
    file: Annotated[
        Path,
        source(
            "A folder of images, with their classes as subfolders or in their names, or a labelled "
            "table or array.",
            "FOLDER|FILE",
        ),
    ],
    train_per_class: Annotated[
        int | None, option("Train on this many samples of each class.", metavar="N")
    ] = None,
    train_fraction: Annotated[
        float | None,
        option("Train on this share of each class. By default, half.", metavar="SHARE"),
    ] = None,
    test: Annotated[
        Path | None,
        option("Train on all of the input, and test on this.", metavar="FOLDER|FILE"),
    ] = None,
    repeats: Annotated[
        int | None,
        option("How many seeded splits. By default 10, or 3 above 2,000 samples.", metavar="N"),
    ] = None,
    seed: Annotated[int, option("The seed of the splits.", metavar="N")] = 0,
    group_copies: Annotated[
        bool, option("Keep near copies, such as frames of a video, on one side of a split.")
    ] = True,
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
    label_pattern: Annotated[
        str | None,
        option(
            "Take each image's class from its file's name: what this regular expression matches, "
            "or its first group.",
            metavar="REGEX",
        ),
    ] = None,
    features: Features = None,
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

    --save writes the locally linear classifier, trained on all the samples but those of --test.
    """
    import nearfit
    from nearfit.cli.samples import load_samples
    from nearfit.study.recognition import check_protocol
    from nearfit.study.splits import NothingToTest

    protocol: dict[str, Any] = {
        "train_per_class": train_per_class,
        "train_fraction": train_fraction,
        "repeats": repeats,
    }
    check_protocol(test=test, **protocol)
    results.check_targets([file, test], out, report, save)
    samples = load_samples(
        file,
        reading,
        columns=columns,
        label=label,
        needs_label=True,
        features=features,
        image_size=image_size,
        label_pattern=label_pattern,
        n_jobs=jobs,
    )
    parts = [samples]
    if test is not None:
        parts.append(
            _load_test(test, samples, reading, columns=columns, image_size=image_size, n_jobs=jobs)
        )
        protocol["test"] = (parts[1].X, parts[1].labels)
    images = [part.images(image_size) for part in parts]
    notes = [note for part in parts for note in part.notes]

    try:
        table = nearfit.recognize(
            samples.X,
            samples.labels,
            group_copies=group_copies,
            random_state=seed,
            n_jobs=jobs,
            **protocol,
        )
    except NothingToTest:
        # One picture of each person is a usual way to enrol them. In a table it is a wrong column.
        if save is None or out is not None or report is not None or samples.pictures is None:
            raise
        notes.append("Most classes have one image, so no rates were measured.")
        results.summarize([*notes, _save_classifier(samples, save, jobs)], save)
        return
    notes += table.notes
    if report is not None:
        _write_report(table, parts, images, notes, title=f"Recognition on {file.name}", path=report)
    notes.append(table.finding)
    if save is not None:
        notes.append(_save_classifier(samples, save, jobs))
    results.write_frame(table, out)
    results.summarize(notes, out, report, save)


def _load_test(
    path: Path,
    train: Any,
    reading: Any,
    *,
    columns: str | None,
    image_size: str | None,
    n_jobs: int,
) -> Any:
    """A test set, with the same features and kind of labels as the training samples."""
    import pandas as pd

    from nearfit.cli.images import read_image_samples
    from nearfit.cli.samples import Samples, describe_reading, load_samples, stack
    from nearfit.images.folders import is_image_source
    from nearfit.runtime.arrays import complete_rows
    from nearfit.tables import roles
    from nearfit.tables.read import read_table

    pictures = None
    if is_image_source(path):
        if not train.attributes:
            raise ValueError("The training set is a table of features. Give --test a table too.")
        images = read_image_samples(
            [path], label_pattern=train.label_pattern, like=train.attributes, n_jobs=n_jobs
        )
        table, X, pictures = images.table, images.X, images.pictures
        label = table.find("label")
        if label is None:
            raise ValueError(f"{path} has no subfolders. Arrange it as the training images are.")
    elif train.features is not None:
        table = read_table(path, reading)
        X = stack(roles.model_columns(table, train.features, len(train.features)))
        label = table.column(train.label.name)
    else:
        return load_samples(
            path,
            reading,
            columns=columns,
            label=train.label.name,
            needs_label=True,
            features=train.attributes.get("image_features_"),
            image_size=image_size,
            n_jobs=n_jobs,
        )
    kept = complete_rows(X) & pd.notna(label.labels())
    notes = [describe_reading(path, table)]
    if not kept.all():
        notes.append(f"Left out {(~kept).sum():,} of its rows with missing values.")
    pictures = None if pictures is None else pictures[kept]
    return Samples(table=table, X=X[kept], kept=kept, label=label, notes=notes, pictures=pictures)


def _save_classifier(samples: Any, path: Path, n_jobs: int) -> str:
    """Fit on all the samples and save. The result says what the classifier chose."""
    import nearfit
    from nearfit.study.recognition import fit_classifier

    model = fit_classifier(samples.X, samples.labels, n_jobs)
    nearfit.save(samples.describe_to(model), path)
    return (
        f"Trained the classifier on {count(len(samples.X), 'sample')}. It chose the "
        f"{model.encoding_} encoding, shrinkage {model.shrinkage_:g}, stretch {model.stretch_:g} "
        f"and up to {count(model.n_neighbors_, 'neighbour')} a class."
    )


def _write_report(
    table: Any, parts: list[Any], images: list[Any], notes: list[str], *, title: str, path: Path
) -> None:
    """`parts` are the input's samples and those of any test set, and `images` are theirs."""
    import numpy as np

    from nearfit.report.page import render_page
    from nearfit.report.recognition import mistakes, recognition_rates

    has_images = all(own is not None and own.shape[1:] == images[0].shape[1:] for own in images)
    sections = [
        recognition_rates(table),
        mistakes(
            table,
            np.concatenate(images) if has_images else None,
            labels=[label for part in parts for label in part.labels],
            names=[name for part in parts for name in part.names],
        ),
    ]
    page = render_page(title, spell(table.finding), [spell(note) for note in notes], sections)
    results.write_file(path, page)
