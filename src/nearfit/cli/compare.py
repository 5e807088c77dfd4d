"""nearfit compare"""

from pathlib import Path
from typing import Annotated, Any

from nearfit.cli import results
from nearfit.cli.flags import spell
from nearfit.cli.options import (
    Columns,
    Features,
    ImageSize,
    Jobs,
    MetricName,
    Out,
    Pca,
    Report,
    Scale,
    Scheduler,
    connect,
    number_or_word,
    option,
    reads_tables,
    source,
)
from nearfit.runtime.checks import check_count
from nearfit.runtime.messages import InputError
from nearfit.runtime.wording import count

_SHAPES = ("swiss-roll", "s-curve", "sphere-cap")
_GENERATED_ROWS = 1200


@reads_tables
def compare(
    file: Annotated[
        Path,
        source(
            "A table, an array, a folder of images, or a generated shape.",
            "FILE|swiss-roll|s-curve|sphere-cap",
        ),
    ],
    methods: Annotated[
        str,
        option("Any of isomap, lle, mlle, hlle, ltsa and rigid. PCA is added.", metavar="NAMES"),
    ] = "isomap,lle,mlle,ltsa,rigid",
    neighbors: Annotated[
        str, option("The numbers of neighbours to try.", metavar="KS")
    ] = "6,12,auto",
    samples: Annotated[
        str | None, option("Sizes to try, such as 800,1200. By default, all rows.", metavar="SIZES")
    ] = None,
    dims: Annotated[int, option("The number of axes.", metavar="D")] = 2,
    metric: MetricName = "euclidean",
    scale: Scale = None,
    pca: Pca = None,
    features: Features = None,
    image_size: ImageSize = None,
    columns: Columns = None,
    label: Annotated[
        str | None,
        option(
            "A column of classes, to measure how well each map separates them.",
            "--label",
            "--labels",
            "--color",
            metavar="COL",
        ),
    ] = None,
    out: Out = None,
    report: Report = None,
    scheduler: Scheduler = None,
    jobs: Jobs = -1,
    *,
    reading: Any,
) -> None:
    """Time, score and judge each embedding method at each k, and recommend one."""
    import nearfit
    from nearfit.cli.samples import load_samples

    results.check_targets([file], out, report)
    sizes = None
    if samples is not None:
        sizes = [check_count("n_samples", number_or_word(size), 3) for size in samples.split(",")]
    labels = truth = key = None
    if str(file) in _SHAPES and not file.exists():
        if features is not None:
            raise ValueError("--features describes images, and this is a generated shape.")
        make = getattr(nearfit.datasets, str(file).replace("-", "_"))
        X, truth = make(max(sizes or [_GENERATED_ROWS]))
        color, notes = truth[:, 0], [f"Generated {len(X):,} rows."]
        scaling: bool | str = bool(scale)
    else:
        data = load_samples(
            file,
            reading,
            columns=columns,
            label=label,
            features=features,
            image_size=image_size,
            n_jobs=jobs,
        )
        X, labels, color, notes = data.X, data.labels, data.colors, data.notes
        scaling = data.choose_scale(scale)
        key = data.label.name if data.label else None
        # A column of measurements colours the maps, but makes no classes.
        if labels is not None and 2 * len(set(labels)) > len(labels):
            labels = None
    with connect(scheduler) as client:
        table = nearfit.compare(
            X,
            [method.strip().lower() for method in methods.split(",")],
            [number_or_word(k) for k in neighbors.split(",")],
            labels,
            n_samples=sizes,
            truth=truth,
            n_components=dims,
            metric=metric,
            scale=scaling,
            pca=pca,
            client=client,
            n_jobs=jobs,
        )
    if table.recommendation.method is None:
        raise InputError("Every cell failed. ", table["error"].iloc[-1])
    notes.append(spell(table.preparation.describe()))
    if n_failed := int(table["error"].count()):
        table["error"] = table["error"].map(spell, na_action="ignore")
        notes.append(f"{count(n_failed, 'cell')} failed; the error column says why.")
    if report is not None:
        from nearfit.report import page, sections

        parts = [*sections.map_grids(table, color, key=key), *sections.comparison_tables(table)]
        title = f"Methods compared on {file.name}"
        results.write_file(
            report, page.render_page(title, table.recommendation.reason, notes, parts)
        )
    results.write_frame(table, out)
    results.summarize([*notes, f"Recommended: {table.recommendation.reason}"], out, report)
