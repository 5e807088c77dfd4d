"""Images as the input of a command: a table of their names, and a row of numbers for each."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from nearfit.images.features import check_features, describe_images, describe_listing
from nearfit.images.folders import find_label_pattern, labels_from_names
from nearfit.images.read import MAX_WORKING_PIXELS, describe_levels, read_images
from nearfit.runtime.arrays import Floats
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table, numbered_rows

# Where the rows are features, pixels are only wanted for small pictures.
_THUMBNAIL_PIXELS = 64 * 64


class ImageSamples(NamedTuple):
    """Images that were read for a command."""

    table: Table
    """The file of each image, and its label if there are any."""
    X: Floats
    """A row of pixels or features for each image."""
    pictures: Floats
    """The images in grey, as an array of three dimensions."""
    attributes: dict[str, Any]
    """What a saved model must note, so that new images become rows in the same way."""
    label_pattern: str | None
    """What took the labels from the files' names, if they came from there."""


def read_image_samples(
    paths: Sequence[Path],
    *,
    features: str | None = None,
    label_pattern: str | None = None,
    needs_label: bool = False,
    like: dict[str, Any] | None = None,
    n_jobs: int | None = -1,
) -> ImageSamples:
    """Read files and folders of images. `like` holds the attributes of an earlier reading.

    Labels come from the subfolders. They come from the files' names if there is a `label_pattern`,
    or if they are needed and the subfolders do not tell classes apart.
    """
    like = like or {}
    features = like.get("image_features_", features)
    network = None if features is None else check_features(features)
    images = read_images(
        paths,
        like.get("image_shape_"),
        levels=like.get("image_levels_"),
        most_pixels=MAX_WORKING_PIXELS if network is None else _THUMBNAIL_PIXELS,
        n_jobs=n_jobs,
    )
    listing, labels = images.listing, images.labels
    if needs_label and label_pattern is None and len(set(labels) - {None}) < 2:
        label_pattern = find_label_pattern(listing.stems)
    if label_pattern is not None:
        labels = labels_from_names(listing.stems, label_pattern)

    attributes: dict[str, Any] = {"image_levels_": images.levels} if images.levels else {}
    if network is None:
        X, notes = images.pixels, images.notes
        attributes["image_shape_"] = images.shape
    else:
        X = describe_listing(listing, network, levels=images.levels, n_jobs=n_jobs)
        notes = [f"{X.shape[1]:,} features each, from --features {network}"]
        notes += [*listing.notes, *describe_levels(images.levels)]
        attributes["image_features_"] = network
    if label_pattern is not None:
        notes.append(f"labels from the files' names, by --label-pattern '{label_pattern}'")
    return ImageSamples(
        table=_table_of_names(listing.names, labels, notes),
        X=X,
        pictures=images.pixels.reshape(-1, *images.shape),
        attributes=attributes,
        label_pattern=label_pattern,
    )


def describe_pictures(pictures: Floats, network: str, n_jobs: int | None) -> Floats:
    """The features of images that a table held as rows of pixels."""
    # A table does not say which value is white, so each image is stretched to the full range.
    darkest = pictures.min(axis=(1, 2), keepdims=True)
    ranges = pictures.max(axis=(1, 2), keepdims=True) - darkest
    ranges[ranges == 0] = 1
    return describe_images((pictures - darkest) / ranges, network, n_jobs=n_jobs)


def image_attributes(model: Any) -> dict[str, Any]:
    """What a model noted of the images that it was fitted on. It is empty if there were none."""
    names = ("image_shape_", "image_features_", "image_levels_")
    attributes = {name: getattr(model, name) for name in names if hasattr(model, name)}
    try:
        for black, white in attributes.get("image_levels_", {}).values():
            if not -math.inf < black < white < math.inf:
                raise ValueError
    except (ValueError, TypeError, AttributeError):
        raise ValueError("The model's scale of brightness is damaged. Fit it again.") from None
    return attributes


def _table_of_names(names: list[str], labels: list[str | None], notes: list[str]) -> Table:
    columns = {"file": names}
    if any(labels):
        columns["label"] = [label or "" for label in labels]
    cells = [pa.array(values, pa.string()) for values in columns.values()]
    return Table(list(columns), cells, numbered_rows(len(names)), ReadOptions(), notes)
