"""Read the rows of features that `embed`, `compare` and `recognize` work on.

They come from the columns of a table that `tables.roles` chooses, or from images.
"""

import math
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfit.cli.images import describe_pictures, read_image_samples
from nearfit.images.features import check_features
from nearfit.images.folders import is_image_source
from nearfit.runtime.arrays import Flags, Floats, complete_rows
from nearfit.runtime.wording import count, list_names
from nearfit.tables import roles
from nearfit.tables.column import Column
from nearfit.tables.options import ReadOptions
from nearfit.tables.read import STANDARD_INPUT, read_table
from nearfit.tables.table import Table
from nearfit.tables.write import NewColumns

_SMALLEST_IMAGE_SIDE = 8
_ROWS_PER_TILE, _COLUMNS_PER_TILE = 4096, 32


@dataclass
class Samples:
    """`X` has the complete rows of `table`, which are those marked in `kept`."""

    table: Table
    X: Floats
    kept: Flags
    label: Column | None
    notes: list[str]
    features: list[str] | None = None
    """The names that a saved model matches its columns by, if they mean anything."""
    pictures: Floats | None = None
    """The rows as grey images, if they are known to be images."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """What a saved model must note, so that new images become rows in the same way."""
    label_pattern: str | None = None
    """What took the labels from the files' names, if they came from there."""

    @property
    def labels(self) -> Any:
        return None if self.label is None else self.label.labels()[self.kept]

    @property
    def colors(self) -> Any:
        if self.label is None or self.label.kind != "number":
            return self.labels
        return self.label.numbers()[self.kept]

    @property
    def names(self) -> list[str]:
        """What to call each row in a report."""
        files = self.table.find("file")
        names = files.labels() if files else np.char.add("row ", self.table.row_numbers.astype(str))
        return names[self.kept].tolist()

    def choose_scale(self, flag: bool | None) -> bool | str:
        """The library's `scale`. Images are in one unit, whatever their values suggest."""
        if flag is not None:
            return flag
        return False if self.pictures is not None else "auto"

    def images(self, size: str | None) -> Floats | None:
        """The rows as images, if their size is given, known or square."""
        n_features = self.X.shape[1]
        if size is not None and "image_features_" not in self.attributes:
            found = re.fullmatch(r"(\d+)[x,](\d+)", size)
            if not found or int(found[1]) * int(found[2]) != n_features:
                raise ValueError(
                    f"--image-size must be WIDTHxHEIGHT with {n_features} pixels; got {size}."
                )
            return self.X.reshape(-1, int(found[2]), int(found[1]))
        side = math.isqrt(n_features)
        if self.pictures is None and side >= _SMALLEST_IMAGE_SIDE and side**2 == n_features:
            return self.X.reshape(-1, side, side)
        return self.pictures

    def describe_to(self, model: Any) -> Any:
        """Note on a fitted model what `nearfit apply` needs to read new input."""
        if self.features is not None:
            model.feature_names_in_ = np.array(self.features, dtype=object)
        for name, value in self.attributes.items():
            setattr(model, name, value)
        return model


def load_samples(
    path: Path,
    reading: ReadOptions,
    columns: str | None,
    label: str | None,
    *,
    needs_label: bool = False,
    features: str | None = None,
    image_size: str | None = None,
    label_pattern: str | None = None,
    n_jobs: int | None = -1,
) -> Samples:
    """The features and the label. Rows with a missing feature, or a needed label, are left out.

    `columns` lists a table's features, and `features` names a network that describes images.
    """
    if is_image_source(path):
        if columns is not None or reading.exclude is not None:
            raise ValueError("--columns and --exclude do not apply to images. Leave them out.")
        images = read_image_samples(
            [path],
            features=features,
            label_pattern=label_pattern,
            needs_label=needs_label,
            n_jobs=n_jobs,
        )
        samples = Samples(
            table=images.table,
            X=images.X,
            kept=complete_rows(images.X),
            label=images.table.column(label) if label else images.table.find("label"),
            notes=[describe_reading(path, images.table)],
            pictures=images.pictures,
            attributes=images.attributes,
            label_pattern=images.label_pattern,
        )
        if needs_label and samples.label is None:
            raise ValueError(
                f"{path} has no subfolders. Put the images of each class in a subfolder of its "
                "own, or give --label-pattern for classes in the files' names."
            )
        return _complete(samples, needs_label)
    samples = _from_table(path, reading, columns=columns, label=label, needs_label=needs_label)
    samples = _complete(samples, needs_label)
    if features is None:
        return samples
    pictures = samples.images(image_size)
    if pictures is None:
        raise ValueError(
            "--features describes images, and these rows are not square images. Give a folder of "
            "images, or the rows' size with --image-size WIDTHxHEIGHT."
        )
    network = check_features(features)
    return replace(
        samples,
        X=describe_pictures(pictures, network, n_jobs),
        notes=[*samples.notes, f"Described each row as an image, by --features {features}."],
        features=None,
        pictures=pictures,
        attributes={"image_features_": network},
    )


def _from_table(
    path: Path, reading: ReadOptions, *, columns: str | None, label: str | None, needs_label: bool
) -> Samples:
    table = read_table(path, reading)
    label_column = table.column(label) if label else None
    if label_column is None and needs_label:
        label_column = roles.label_column(table)
    chosen, passed_over = roles.feature_columns(table, columns, [label_column])
    X, names = stack(chosen), [column.name for column in chosen]
    samples = Samples(
        table=table,
        X=X,
        kept=complete_rows(X),
        label=label_column,
        notes=[describe_reading(path, table), f"Features: {list_names(names)}.", *passed_over],
    )
    # A model of all the columns of a plain matrix takes any other matrix by position.
    if names != [f"column{i + 1}" for i in range(len(table.of_kind("number")))]:
        samples.features = names
    if table.image_shape and math.prod(table.image_shape) == len(names):
        samples.pictures = X.reshape(-1, *table.image_shape)
        samples.attributes = {"image_shape_": table.image_shape}
    return samples


def _complete(samples: Samples, needs_label: bool) -> Samples:
    """The samples without the rows that have a gap, and with notes on those that are left."""
    kept, notes = samples.kept, list(samples.notes)
    if samples.label is not None and needs_label:
        labels = samples.label.labels()
        kept = kept & pd.notna(labels)
        classes = list(dict.fromkeys(labels[kept]))
        notes.append(f"Classes, from {samples.label.name}: {list_names(classes)}.")
        notes += _describe_lookalikes(classes)
    if not kept.any():
        raise ValueError(
            "Every row has a missing value. Leave the emptiest columns out with --exclude."
        )
    n_kept = int(kept.sum())
    notes.append(
        f"Used {count(n_kept, 'row')}; left out {len(kept) - n_kept:,} with missing values."
    )
    if kept.all():
        return replace(samples, notes=notes)
    pictures = None if samples.pictures is None else samples.pictures[kept]
    return replace(samples, X=samples.X[kept], kept=kept, notes=notes, pictures=pictures)


def _describe_lookalikes(classes: list[str]) -> list[str]:
    """A note on the first two classes that may be one, typed in two ways."""
    spellings: dict[str, str] = {}
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first := spellings.setdefault(plain, name)) != name:
            return [
                f"{first!r} and {name!r} are counted as two classes. If they are one, spell them "
                "alike."
            ]
    return []


def stack(columns: list[Column]) -> Floats:
    """Columns of numbers side by side."""
    values = [column.numbers() for column in columns]
    X = np.empty((len(values[0]), len(values)))
    # A few columns of a few rows at a time stay in cache while they are turned.
    for first in range(0, X.shape[1], _COLUMNS_PER_TILE):
        group = values[first : first + _COLUMNS_PER_TILE]
        for start in range(0, len(X), _ROWS_PER_TILE):
            rows = slice(start, start + _ROWS_PER_TILE)
            X[rows, first : first + len(group)] = np.array([own[rows] for own in group]).T
    return X


def spread(values: Any, kept: Flags) -> pa.Array:
    """Results for the kept rows, with gaps for the rest."""
    return pa.array(values).take(pa.array(np.cumsum(kept) - 1, mask=~kept))


def name_axes(embedding: Any) -> NewColumns:
    """An embedding as columns."""
    return [(f"dim{i + 1}", values) for i, values in enumerate(np.asarray(embedding).T)]


def describe_reading(path: Path, table: Table, n_rows: int | None = None) -> str:
    """The first line of a summary. `n_rows` counts all the parts of a stream."""
    name = "standard input" if path == STANDARD_INPUT else path.name
    if is_image_source(path):
        size = count(len(table), "image")
    else:
        size = f"{n_rows or len(table):,} x {len(table.names):,}"
    return f"Read {name}: {size} ({table.describe()})."
