"""Checks of the names of output files, made before any work is done."""

import os
from collections.abc import Sequence
from pathlib import Path

from nearfit.images.pages import IMAGE_SUFFIX
from nearfit.runtime.files import is_stream


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    targets = [path for path in outputs if path is not None and not is_stream(path)]
    for i, target in enumerate(targets):
        for source in (path for path in inputs if path is not None):
            if _overwrites(target, source):
                raise ValueError(
                    f"{target} is an input, and would be overwritten. Choose another name."
                )
        if any(target.resolve() == other.resolve() for other in targets[:i]):
            raise ValueError(f"{target} is named for two outputs. Give each its own file.")
        folder = target.resolve().parent
        if target.is_dir():
            raise ValueError(f"{target} is a folder. Give the name of a file.")
        if not folder.is_dir():
            raise ValueError(f"The folder {folder} does not exist. Create it, or write elsewhere.")
        if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise ValueError(
                f"{target} cannot be written. Check its permissions, or write elsewhere."
            )


def _overwrites(target: Path, source: Path) -> bool:
    if not target.exists():
        return False
    if str(source) == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    if source.is_dir():
        return target.resolve().is_relative_to(source.resolve()) and bool(
            IMAGE_SUFFIX.fullmatch(target.suffix)
        )
    return source.exists() and target.samefile(source)
