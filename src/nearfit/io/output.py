"""Files that are written whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nearfit.io.images import IMAGE_SUFFIX


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    targets = [path for path in outputs if path is not None and not _is_stream(path)]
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


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` only if the block finishes."""
    if _is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A device or pipe is written to, never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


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
