"""Turn users' image files into rows of grey pixels, for the methods that compare pixels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from nearfit.images.folders import Listing, list_images
from nearfit.images.pages import ImageFile, Levels, measure_levels, read_pages
from nearfit.runtime import limits
from nearfit.runtime.arrays import Floats
from nearfit.runtime.threads import map_blocks, threads

MAX_WORKING_PIXELS = 128 * 128


class Images(NamedTuple):
    """Images at one size, in the order of their listing."""

    pixels: Floats
    """A row for each image, from 0 for black to 255 for white."""
    shape: tuple[int, int]
    """The height and the width."""
    listing: Listing
    levels: Levels

    @property
    def names(self) -> list[str]:
        return self.listing.names

    @property
    def labels(self) -> list[str | None]:
        return self.listing.labels

    @property
    def notes(self) -> list[str]:
        """What was done to the files, for a summary."""
        notes = [f"grey images of {self.shape[1]} x {self.shape[0]} pixels"]
        n_resized = sum(shape != self.shape for shape in self.listing.shapes)
        if n_resized:
            notes.append(f"{n_resized:,} resized")
        return notes + self.listing.notes + describe_levels(self.levels)


def read_images(
    source: Path | Sequence[Path],
    shape: tuple[int, int] | None = None,
    *,
    levels: Levels | None = None,
    most_pixels: int = MAX_WORKING_PIXELS,
    n_jobs: int | None = -1,
) -> Images:
    """Every image in some files and folders, upright and at one size.

    The size is `shape`, or else the commonest, shrunk to `most_pixels`. `levels` are those of an
    earlier reading, whose scale of brightness is to be kept.
    """
    listing = list_images([source] if isinstance(source, Path) else source)
    if shape is None:
        height, width = Counter(listing.shapes).most_common(1)[0][0]
        shrink = min(1.0, (most_pixels / (height * width)) ** 0.5)
        shape = max(1, int(height * shrink)), max(1, int(width * shrink))
    limits.check_shape(len(listing.names), shape[0] * shape[1])
    with threads(n_jobs):
        levels = measure_levels(listing.files) | (levels or {})

        def read(file: ImageFile) -> list[Floats]:
            pages = read_pages(file, levels, at_least=2 * max(shape))
            return [_grey_pixels(page, shape) for page in pages]

        by_file = map_blocks(read, listing.files, "Reading")
    pixels = np.array([row for rows in by_file for row in rows], np.float64)
    return Images(pixels, shape, listing, levels)


def describe_levels(levels: Levels) -> list[str]:
    """How the pixels that have no standard white were scaled."""
    return [
        f"{kind} pixels read from black at {black:,.10g} to white at {white:,.10g}"
        for kind, (black, white) in levels.items()
    ]


def _grey_pixels(page: Image.Image, shape: tuple[int, int]) -> Floats:
    grey = page if page.mode == "F" else page.convert("L").convert("F")
    return np.asarray(grey.resize(shape[::-1], Image.Resampling.BILINEAR)).ravel()
