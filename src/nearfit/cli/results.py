"""Write a command's results: files first, then the table, then the summary on standard error.

Every command calls `check_targets` before it does any work, and `summarize` last.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nearfit.cli.flags import spell

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_targets(
    inputs: Sequence[Path | None], out: Path | None, *others: Path | None, plot: Path | None = None
) -> None:
    """Refuse bad names for outputs before any work is done."""
    from nearfit.cli.outputs import check_outputs
    from nearfit.tables.write import check_format

    check_outputs([out, plot, *others], inputs)
    check_format(out)
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise ValueError(
            f"{plot} does not name a picture. End it in one of {', '.join(_PICTURES)}."
        )


def write_file(path: Path, contents: bytes) -> None:
    """Write a file whole or not at all."""
    from nearfit.runtime.files import whole_file

    with whole_file(path) as stream:
        stream.write(contents)


def write_figure(path: Path, figure: Any) -> None:
    """Write a picture in the format that its name asks for."""
    from nearfit.plot.style import render

    write_file(path, render(figure, path.suffix[1:].lower()))


def write_frame(frame: Any, path: Path | None) -> None:
    """Write a pandas DataFrame as a command's result."""
    import pyarrow as pa

    from nearfit.tables.write import write_table

    columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
    write_table([pa.table(columns, list(frame.columns))], path)


def summarize(lines: Iterable[str], *written: Path | None) -> None:
    """Tell the user what was done."""
    files = [str(path) for path in written if path is not None]
    if any(name.lower().endswith(".npy") for name in files):
        lines = [*lines, "A .npy file holds only the numeric columns."]
    if files:
        lines = [*lines, f"Wrote {', '.join(files)}."]
    for line in lines:
        say(line)


def say(message: str) -> None:
    """Print one line on standard error, with its settings spelled as flags."""
    # A file's own text must not be able to send commands to the terminal.
    print(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", spell(message)), file=sys.stderr)
