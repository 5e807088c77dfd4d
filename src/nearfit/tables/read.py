"""Read a table from a file or a pipe. Every command starts here.

`formats` finds the reader for the file's contents. This module adds what all formats share:
standard input, and errors that name the file.
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nearfit.images.pages import IMAGE_SUFFIX
from nearfit.runtime.messages import InputError, Setting
from nearfit.tables.formats import find_reader
from nearfit.tables.options import ReadOptions
from nearfit.tables.table import Table

STANDARD_INPUT = Path("-")
_ARCHIVE_NAME = re.compile(r"\.(tar(\.\w+)?|tgz|zip|7z|rar|bz2|xz|zst)$", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions) -> Table:
    """The whole table in a file, or on standard input if `path` is "-"."""
    (table,) = read_parts(path, options, in_parts=False)
    return table


def read_parts(path: Path, options: ReadOptions, in_parts: bool = True) -> Iterator[Table]:
    """Runs of rows of bounded size, for text and Parquet. Other formats come whole."""
    _check_name(path)
    name = "Standard input" if path == STANDARD_INPUT else str(path)
    is_empty = True
    with _as_file(path) as file, _explaining_failures(name, options):
        for table in find_reader(file, name)(file, options, in_parts):
            if len(table):
                is_empty = False
                yield table
    if is_empty:
        raise InputError(f"{name} has no rows of data. Give a table with at least one row.")


def _check_name(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file that holds a table.")
    if IMAGE_SUFFIX.fullmatch(path.suffix):
        raise InputError(f"{path} is an image. Give a file that holds a table.")
    if _ARCHIVE_NAME.search(path.name):
        raise InputError(f"{path} is an archive. Unpack it, and give the table or folder inside.")


@contextmanager
def _explaining_failures(name: str, options: ReadOptions) -> Iterator[None]:
    """On a broken file, the libraries that parse it raise errors of every kind."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        problem = f"not {options.encoding} text"
        if options.encoding is None:
            problem = "not text, or its encoding is in doubt"
        raise InputError(
            f"{name} is {problem}. Save it as UTF-8, or name its encoding, such as ",
            Setting("encoding", "cp1252"),
            " for Western European text from Windows or ",
            Setting("encoding", "gb18030"),
            " for Chinese.",
        ) from None
    except Exception as error:
        # An error with a number comes from the system, and is not the fault of the contents.
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name} is damaged or is not a table ({error}). Save it again."
        ) from error


@contextmanager
def _as_file(path: Path) -> Iterator[Path]:
    """Readers go back to the start, which a pipe cannot."""
    if path != STANDARD_INPUT and (path.is_file() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            copy.open("wb") as target,
            sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as source,
        ):
            shutil.copyfileobj(source, target)
        yield copy
